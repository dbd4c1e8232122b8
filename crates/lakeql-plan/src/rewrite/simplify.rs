//! Gives conditions the shapes that moving them and skipping files need.

use lakeql_table::Comparison;

use crate::limits::with_stack;
use crate::scalar::{self, logic};
use crate::tree::{Expr, Op};

/// The parts of `condition` that must all be true, each simplified.
pub(crate) fn conjuncts(condition: &Expr) -> Vec<Expr> {
    let mut parts = simplify(condition, false).operands(&Op::And);
    parts.retain(|part| part.as_boolean() != Some(true));
    parts
}

/// The same value as `expr` or, if `negated`, as `NOT expr`, with negations moved inward.
fn simplify(expr: &Expr, negated: bool) -> Expr {
    let Some((op, args)) = expr.as_call() else {
        return logic::not_if(negated, expr.clone());
    };
    match (op, args) {
        (Op::Not, [inner]) => with_stack(|| simplify(inner, !negated)),
        (Op::And | Op::Or, _) => {
            let own = if (*op == Op::And) != negated {
                Op::And
            } else {
                Op::Or
            };
            let parts = with_stack(|| {
                args.iter()
                    .flat_map(|arg| simplify(arg, negated).operands(&own))
                    .collect()
            });
            if own == Op::And {
                logic::and(parts)
            } else {
                factor(parts)
            }
        }
        (Op::Compare(comparison), [left, right]) => {
            let comparison = if negated {
                comparison.negated()
            } else {
                *comparison
            };
            let (comparison, left, right) = if left.is_constant() {
                (comparison.swapped(), right, left)
            } else {
                (comparison, left, right)
            };
            let (left, mut right) = without_cast(left, std::slice::from_ref(right));
            logic::compare_alike(comparison, left, right.remove(0))
        }
        (Op::In, [value, items @ ..]) => {
            let (value, items) = without_cast(value, items);
            logic::not_if(negated, logic::in_literals(value, items))
        }
        _ => logic::not_if(negated, expr.clone()),
    }
}

/// Moves a widening cast from `value` to the literals, if they all fit the narrow type exactly.
fn without_cast(value: &Expr, literals: &[Expr]) -> (Expr, Vec<Expr>) {
    if let Some((Op::Cast { .. }, [inner])) = value.as_call()
        && scalar::widens(inner.data_type(), value.data_type())
    {
        let narrow = |literal: &Expr| {
            let narrowed = scalar::try_cast(
                literal.as_literal().map(|_| literal.clone())?,
                inner.data_type(),
            )
            .ok()?;
            (scalar::cast(narrowed.clone(), value.data_type()).ok()? == *literal)
                .then_some(narrowed)
        };
        if let Some(narrowed) = literals.iter().map(narrow).collect::<Option<Vec<_>>>() {
            return without_cast(inner, &narrowed);
        }
    }
    (value.clone(), literals.to_vec())
}

/// The `OR` of `choices`, with what they all require taken out in front.
fn factor(choices: Vec<Expr>) -> Expr {
    let lists: Vec<_> = choices
        .iter()
        .map(|choice| choice.operands(&Op::And))
        .collect();
    let mut common = lists.first().cloned().unwrap_or_default();
    common.retain(|part| !part.is_fallible() && lists[1..].iter().all(|list| list.contains(part)));
    if common.is_empty() {
        return merge_equalities(choices);
    }
    let rest = lists
        .into_iter()
        .map(|list| {
            logic::and(
                list.into_iter()
                    .filter(|part| !common.contains(part))
                    .collect(),
            )
        })
        .collect();
    common.push(merge_equalities(rest));
    logic::and(common)
}

/// The `OR` of `choices`, with `x = 1 OR x = 2` as `x IN (1, 2)`.
fn merge_equalities(choices: Vec<Expr>) -> Expr {
    const MOST_OPERANDS: usize = 16;
    let (mut lists, mut others) = (Vec::<(Expr, Vec<Expr>)>::new(), Vec::new());
    for choice in choices {
        match choice.as_call() {
            Some((Op::Compare(Comparison::Equal) | Op::In, [value, items @ ..]))
                if logic::is_listable(&items[0])
                    && !value.is_fallible()
                    && lists.len() < MOST_OPERANDS =>
            {
                match lists.iter_mut().find(|(known, _)| known == value) {
                    Some((_, known)) => known.extend_from_slice(items),
                    None => lists.push((value.clone(), items.to_vec())),
                }
            }
            _ => others.push(choice),
        }
    }
    logic::or(
        lists
            .into_iter()
            .map(|(value, items)| logic::in_literals(value, items))
            .chain(others)
            .collect(),
    )
}
