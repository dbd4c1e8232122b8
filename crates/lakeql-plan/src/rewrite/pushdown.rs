//! Moves each condition as close to the tables as it can go.

use std::collections::HashMap;

use lakeql_table::Comparison;

use super::hints;
use super::simplify::conjuncts;
use crate::limits::with_stack;
use crate::scalar::{self, logic};
use crate::tree::{ColumnId, ColumnSet, Expr, Join, JoinKind, Node, Op, Operator, WindowFunction};

/// A condition passes a computation only while it stays this small with the computation inside.
const LARGEST_SUBSTITUTED: usize = 256;

pub(super) fn push_all(node: Node) -> Node {
    Pushdown { everywhere: true }.push(node, Vec::new())
}

/// Filters a subtree whose own conditions are already in place.
pub(crate) fn add_conditions(node: Node, conditions: &[Expr]) -> Node {
    Pushdown { everywhere: false }.push(node, conditions.iter().flat_map(conjuncts).collect())
}

/// A comparison between a value of some columns and a value of others.
pub(crate) struct Sides {
    /// As it reads with `own` on the left.
    pub op: Op,
    pub own: Expr,
    pub other: Expr,
}

/// Splits `condition` if one operand reads only `columns` and the other none of them.
pub(crate) fn sides(condition: &Expr, columns: &ColumnSet) -> Option<Sides> {
    let (op @ (Op::Compare(_) | Op::Same), [a, b]) = condition.as_call()? else {
        return None;
    };
    let splits = |own: &Expr, other: &Expr| {
        !own.is_constant()
            && !other.is_constant()
            && own.reads_only(columns)
            && !other.reads_any(columns)
    };
    let swapped = if let Op::Compare(comparison) = op {
        Op::Compare(comparison.swapped())
    } else {
        op.clone()
    };
    let orders = [(op.clone(), a, b), (swapped, b, a)];
    let found = orders
        .into_iter()
        .find(|(_, own, other)| splits(own, other) && !logic::checks_row_count(condition));
    found.map(|(op, own, other)| Sides {
        op,
        own: own.clone(),
        other: other.clone(),
    })
}

#[derive(Clone, Copy)]
struct Pushdown {
    /// Whether to go on below where the given conditions end, to move those found there.
    everywhere: bool,
}

/// Removes and returns the conditions that pass `test` and need no others as their guards.
fn take(conditions: &mut Vec<Expr>, test: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    conditions
        .extract_if(.., |condition| {
            !logic::needs_guards(condition) && test(condition)
        })
        .collect()
}

/// Removes the conditions that can be checked before `values` are computed, and restates them so.
fn take_through(
    conditions: &mut Vec<Expr>,
    values: &HashMap<ColumnId, Expr>,
    test: impl Fn(&Expr) -> bool,
) -> Vec<Expr> {
    let mut below = Vec::new();
    conditions.retain(|condition| {
        let restated = (!logic::needs_guards(condition) && test(condition))
            .then(|| scalar::substitute(condition, values));
        let restated =
            restated.filter(|restated| restated.size() <= condition.size() + LARGEST_SUBSTITUTED);
        below.extend(restated.iter().flat_map(conjuncts));
        restated.is_none()
    });
    below
}

fn distinct(conditions: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
    /// Comparing with only this many keeps a long chain from taking quadratic time.
    const MOST_COMPARED: usize = 64;
    let mut kept: Vec<Expr> = Vec::new();
    for condition in conditions {
        if !kept
            .iter()
            .take(MOST_COMPARED)
            .any(|known| *known == condition)
        {
            kept.push(condition);
        }
    }
    kept
}

impl Pushdown {
    fn push(self, mut node: Node, mut conditions: Vec<Expr>) -> Node {
        if conditions.is_empty() && !self.everywhere {
            return node;
        }
        let below = match &mut node.operator {
            Operator::Filter(own) => {
                let all = distinct(own.iter().flat_map(conjuncts).chain(conditions));
                return with_stack(|| self.push(node.take_input(), all));
            }
            Operator::Join(_) => return with_stack(|| self.join(node, conditions)),
            Operator::Union { .. } => return self.union(node, conditions),
            Operator::Scan(scan) => {
                scan.filter = hints::filter(scan, &conditions);
                Vec::new()
            }
            Operator::Extend(items) => {
                take_through(&mut conditions, &items.iter().cloned().collect(), |_| true)
            }
            Operator::Aggregate { keys, .. } if !keys.is_empty() => {
                let columns = keys.iter().map(|(id, _)| *id).collect();
                take_through(
                    &mut conditions,
                    &keys.iter().cloned().collect(),
                    |condition| condition.reads_only(&columns),
                )
            }
            Operator::Window(calls) => {
                let partitions = |id: &ColumnId| {
                    calls.iter().all(|(_, call)| {
                        call.function != WindowFunction::Random
                            && call
                                .partition
                                .iter()
                                .any(|key| key.as_column() == Some(*id))
                    })
                };
                take(&mut conditions, |condition| {
                    condition.columns().iter().all(partitions)
                })
            }
            Operator::Unnest(items) => {
                let columns = items.iter().map(|(id, _)| *id).collect();
                take(&mut conditions, |condition| !condition.reads_any(&columns))
            }
            Operator::Sort(_) | Operator::Keep(_) => take(&mut conditions, |_| true),
            _ => Vec::new(),
        };
        let mut node = node.map_inputs(|input| self.push(input, below.clone()));
        if let Operator::Limit {
            offset,
            count: Some(count),
        } = node.operator
        {
            hints::limit(&mut node.inputs[0], offset.saturating_add(count));
        }
        node.filter(conditions)
    }

    fn union(self, mut node: Node, mut conditions: Vec<Expr>) -> Node {
        let movable = take(&mut conditions, |_| true);
        if let Operator::Union { columns, sources } = &mut node.operator {
            let (branches, count) = (
                std::mem::take(&mut node.inputs)
                    .into_iter()
                    .zip(std::mem::take(sources)),
                columns.len(),
            );
            let last = branches.len() - 1;
            for (at, (input, values)) in branches.enumerate() {
                let replacements = columns
                    .iter()
                    .copied()
                    .zip(values.iter().cloned())
                    .take(if movable.is_empty() { 0 } else { count })
                    .collect();
                let own: Vec<_> = movable
                    .iter()
                    .flat_map(|condition| conjuncts(&scalar::substitute(condition, &replacements)))
                    .collect();
                if !own.iter().any(|condition| condition.as_literal().is_some())
                    || (at == last && sources.is_empty())
                {
                    node.inputs.push(with_stack(|| self.push(input, own)));
                    sources.push(values);
                }
            }
        }
        node.filter(conditions)
    }

    fn join(self, mut node: Node, mut above: Vec<Expr>) -> Node {
        let (mut left, mut right) = node.take_sides();
        let Operator::Join(Join { mut kind, on, .. }) = node.operator else {
            return node;
        };
        let mut on: Vec<_> = on.iter().flat_map(conjuncts).collect();
        let (mut left_columns, mut right_columns) = (left.outputs(), right.outputs());
        let rejects = |above: &[Expr], columns: &ColumnSet| {
            above
                .iter()
                .any(|condition| rejects_nulls(condition, columns))
        };
        if matches!(kind, JoinKind::Full)
            && (rejects(&above, &left_columns) || rejects(&above, &right_columns))
        {
            kind = JoinKind::Left;
            if rejects(&above, &right_columns) {
                (left, right, left_columns, right_columns) =
                    (right, left, right_columns, left_columns);
            }
        }
        if matches!(kind, JoinKind::Left) && rejects(&above, &right_columns) {
            kind = JoinKind::Inner;
        }
        if let JoinKind::Mark { mark, test } = &kind {
            let is_mark = |condition: &Expr| condition.as_column() == Some(*mark);
            let is_unmarked = |condition: &Expr| {
                test.is_none()
                    && matches!(condition.as_call(), Some((Op::Not, [inner])) if is_mark(inner))
            };
            if let Some(at) = above
                .iter()
                .position(|condition| is_mark(condition) || is_unmarked(condition))
            {
                let marked = is_mark(&above.remove(at));
                on.extend(test.iter().flat_map(conjuncts));
                let join = left.join(
                    right,
                    if marked {
                        JoinKind::Semi
                    } else {
                        JoinKind::Anti
                    },
                    on,
                );
                return Self { everywhere: true }
                    .push(join.extend(vec![(*mark, Expr::literal(marked))]), above);
            }
        }

        let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
        if matches!(kind, JoinKind::Inner) {
            above = distinct(std::mem::take(&mut on).into_iter().chain(above));
            to_left = take(&mut above, |condition| condition.reads_only(&left_columns));
            to_right = take(&mut above, |condition| condition.reads_only(&right_columns));
            on = above
                .extract_if(.., |condition| {
                    !logic::needs_guards(condition)
                        || sides(condition, &left_columns).is_some_and(|key| key.op.is_equality())
                })
                .collect();
            to_left.extend(
                on.iter()
                    .filter_map(|condition| implied_for(condition, &left_columns)),
            );
        } else if !matches!(kind, JoinKind::Full) {
            to_left = take(&mut above, |condition| condition.reads_only(&left_columns));
            to_right = take(&mut on, |condition| condition.reads_only(&right_columns));
            if matches!(kind, JoinKind::Semi) {
                to_left.extend(take(&mut on, |condition| {
                    condition.reads_only(&left_columns)
                }));
            }
        }
        if !matches!(kind, JoinKind::Full) {
            let keys: Vec<_> = on
                .iter()
                .filter_map(|condition| sides(condition, &left_columns))
                .filter(|key| key.op.is_equality())
                .collect();
            let for_right: Vec<_> = keys
                .iter()
                .flat_map(|key| carried_over(&to_left, &key.own, &key.other))
                .collect();
            if matches!(kind, JoinKind::Inner | JoinKind::Semi) {
                to_left.extend(
                    keys.iter()
                        .flat_map(|key| carried_over(&to_right, &key.other, &key.own))
                        .collect::<Vec<_>>(),
                );
            }
            to_right.extend(
                for_right.into_iter().chain(
                    on.iter()
                        .filter_map(|condition| implied_for(condition, &right_columns)),
                ),
            );
        }
        self.push(left, distinct(to_left))
            .join(self.push(right, distinct(to_right)), kind, on)
            .filter(above)
    }
}

/// The conditions on `from` alone, restated for a column that equals it.
fn carried_over(conditions: &[Expr], from: &Expr, to: &Expr) -> Vec<Expr> {
    // Equal floats can differ, as 0.0 and -0.0 do.
    let Some(from) = from
        .as_column()
        .filter(|_| to.as_column().is_some() && !to.data_type().is_float())
    else {
        return Vec::new();
    };
    let (only, values) = (ColumnSet::from([from]), HashMap::from([(from, to.clone())]));
    conditions
        .iter()
        .filter(|condition| !condition.is_fallible() && condition.columns() == only)
        .map(|condition| scalar::substitute(condition, &values))
        .collect()
}

/// What an `OR` requires of `columns` alone, if each of its choices requires something.
fn implied_for(condition: &Expr, columns: &ColumnSet) -> Option<Expr> {
    let (Op::Or, choices) = condition.as_call()? else {
        return None;
    };
    let required = |choice: &Expr| {
        let mut parts = choice.operands(&Op::And);
        parts.retain(|part| part.reads_only(columns) && !part.is_fallible());
        (!parts.is_empty()).then(|| logic::and(parts))
    };
    Some(logic::and(conjuncts(&logic::or(
        choices.iter().map(required).collect::<Option<_>>()?,
    ))))
}

/// Whether `condition` cannot be true while all of `columns` are NULL.
fn rejects_nulls(condition: &Expr, columns: &ColumnSet) -> bool {
    match condition.as_call() {
        Some((Op::And, parts)) => {
            with_stack(|| parts.iter().any(|part| rejects_nulls(part, columns)))
        }
        Some((Op::Or, parts)) => {
            with_stack(|| parts.iter().all(|part| rejects_nulls(part, columns)))
        }
        Some((Op::Not, [inner])) if let Some((Op::IsNull, [value])) = inner.as_call() => {
            is_null_with(value, columns)
        }
        _ => is_null_with(condition, columns),
    }
}

fn is_null_with(value: &Expr, columns: &ColumnSet) -> bool {
    match value.as_call() {
        Some((op, args)) => {
            op.is_strict() && with_stack(|| args.iter().any(|arg| is_null_with(arg, columns)))
        }
        None => value.as_column().is_some_and(|id| columns.contains(&id)),
    }
}

/// The comparison, if `op` is one.
pub(super) fn comparison(op: &Op) -> Option<Comparison> {
    if let Op::Compare(comparison) = op {
        Some(*comparison)
    } else {
        None
    }
}
