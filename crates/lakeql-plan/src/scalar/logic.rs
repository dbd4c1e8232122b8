//! Comparisons, conditions and choices, in three-valued logic.

use lakeql_table::Comparison;
use polars::prelude::DataType;

use super::types::{DURATION, common_type, is_number, meeting_type, unify};
use super::{apply, cast, interval};
use crate::error::Result;
use crate::tree::{Expr, Op};
use crate::{PlanError, type_name};

fn boolean(op: Op, args: Vec<Expr>) -> Expr {
    apply(op, args, DataType::Boolean)
}

/// `value` as a condition.
pub(crate) fn condition(value: Expr) -> Result<Expr> {
    let data_type = value.data_type();
    if data_type.is_bool() || data_type.is_null() || data_type.is_string() || is_number(data_type) {
        return cast(value, &DataType::Boolean);
    }
    Err(PlanError::invalid(format!(
        "a condition must be BOOLEAN, not {}",
        type_name(data_type)
    )))
}

pub(crate) fn and(parts: Vec<Expr>) -> Expr {
    chain(Op::And, parts, true)
}

pub(crate) fn or(parts: Vec<Expr>) -> Expr {
    chain(Op::Or, parts, false)
}

fn chain(op: Op, mut parts: Vec<Expr>, neutral: bool) -> Expr {
    parts.retain(|part| part.as_boolean() != Some(neutral));
    match parts.len() {
        _ if parts.iter().any(|part| part.as_boolean().is_some()) => Expr::literal(!neutral),
        0 => Expr::literal(neutral),
        1 => parts.remove(0),
        _ => boolean(op, parts),
    }
}

pub(crate) fn not(value: Expr) -> Expr {
    boolean(Op::Not, vec![value])
}

pub(crate) fn not_if(negated: bool, value: Expr) -> Expr {
    if negated { not(value) } else { value }
}

pub(crate) fn is_null(value: Expr) -> Expr {
    if value.is_null() {
        Expr::literal(true)
    } else {
        boolean(Op::IsNull, vec![value])
    }
}

pub(crate) fn is_not_null(value: Expr) -> Expr {
    not(is_null(value))
}

/// `condition IS TRUE`
pub(crate) fn is_true(condition: Expr) -> Expr {
    boolean(Op::Coalesce, vec![condition, Expr::literal(false)])
}

/// Converts values to the type in which they are compared. For equality, text meets any type.
fn comparable(values: Vec<Expr>, equality: bool) -> Result<Vec<Expr>> {
    let is_text = |value: &&Expr| value.data_type().is_string();
    let typed: Vec<_> = values
        .iter()
        .filter(|value| !(equality && is_text(value)))
        .cloned()
        .collect();
    let met = match meeting_type(&typed, "a comparison")? {
        DataType::Null if values.iter().any(|value| is_text(&value)) => DataType::String,
        met if interval::has_months(&met) => DURATION,
        met => met,
    };
    values.into_iter().map(|value| cast(value, &met)).collect()
}

pub(crate) fn compare(comparison: Comparison, left: Expr, right: Expr) -> Result<Expr> {
    let equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    Ok(boolean(
        Op::Compare(comparison),
        comparable(vec![left, right], equality)?,
    ))
}

/// A comparison of two values that already have one type.
pub(crate) fn compare_alike(comparison: Comparison, left: Expr, right: Expr) -> Expr {
    boolean(Op::Compare(comparison), vec![left, right])
}

/// `left IS NOT DISTINCT FROM right`
pub(crate) fn same(left: Expr, right: Expr) -> Result<Expr> {
    let mut values = comparable(vec![left, right], true)?;
    Ok(same_alike(values.remove(0), values.remove(0)))
}

pub(crate) fn same_alike(left: Expr, right: Expr) -> Expr {
    match (left.is_null(), right.is_null()) {
        (true, _) => is_null(right),
        (_, true) => is_null(left),
        _ => boolean(Op::Same, vec![left, right]),
    }
}

/// Compares two rows of values, field by field from the left.
pub(crate) fn compare_rows(comparison: Comparison, left: &[Expr], right: &[Expr]) -> Result<Expr> {
    if left.len() != right.len() {
        return Err(PlanError::invalid(format!(
            "cannot compare {} values with {}",
            left.len(),
            right.len()
        )));
    }
    let each = |comparison| {
        left.iter()
            .zip(right)
            .map(|(a, b)| compare(comparison, a.clone(), b.clone()))
            .collect::<Result<Vec<_>>>()
    };
    let strictly = match comparison {
        Comparison::Equal => return Ok(and(each(comparison)?)),
        Comparison::NotEqual => return Ok(or(each(comparison)?)),
        Comparison::Less | Comparison::LessOrEqual => Comparison::Less,
        Comparison::Greater | Comparison::GreaterOrEqual => Comparison::Greater,
    };
    let last = each(comparison)?.pop().unwrap_or(Expr::literal(true));
    let earlier = each(strictly)?
        .into_iter()
        .zip(each(Comparison::Equal)?)
        .rev()
        .skip(1);
    Ok(earlier.fold(last, |rest, (decides, ties)| {
        or(vec![decides, and(vec![ties, rest])])
    }))
}

/// `value IN (items)`
pub(crate) fn in_list(value: Expr, items: Vec<Expr>) -> Result<Expr> {
    let mut items = comparable([vec![value], items].concat(), true)?;
    let value = items.remove(0);
    let (literals, others): (Vec<_>, Vec<_>) = items.into_iter().partition(is_listable);
    let mut parts = vec![in_literals(value.clone(), literals)];
    parts.extend(
        others
            .into_iter()
            .map(|item| compare_alike(Comparison::Equal, value.clone(), item)),
    );
    Ok(or(parts))
}

/// Whether `item` may stand in the list of an [`Op::In`].
pub(crate) fn is_listable(item: &Expr) -> bool {
    item.as_literal().is_some() && !item.is_null() && !item.data_type().is_nested()
}

/// `value IN (literals)`, where the literals have its type and none is NULL.
pub(crate) fn in_literals(value: Expr, mut literals: Vec<Expr>) -> Expr {
    match literals.len() {
        0 => Expr::literal(false),
        1 => compare_alike(Comparison::Equal, value, literals.remove(0)),
        _ => boolean(Op::In, [vec![value], literals].concat()),
    }
}

/// `CASE WHEN ... THEN ... ELSE otherwise END`
pub(crate) fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Result<Expr> {
    let (conditions, mut results): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    results.push(otherwise);
    let mut results = unify(results, "the results of a CASE")?;
    let mut otherwise = results.pop().unwrap_or(Expr::null(DataType::Null));
    let mut args = Vec::new();
    for (when, then) in conditions.into_iter().zip(results) {
        let when = condition(when)?;
        if when.as_boolean() == Some(true) {
            otherwise = then;
            break;
        }
        if when.as_literal().is_none() {
            args.extend([when, then]);
        }
    }
    if args.is_empty() {
        return Ok(otherwise);
    }
    let data_type = otherwise.data_type().clone();
    args.push(otherwise);
    Ok(apply(Op::Case, args, data_type))
}

/// `value` where `condition` is true, and NULL elsewhere.
pub(crate) fn only_if(condition: Expr, value: Expr) -> Expr {
    let data_type = value.data_type().clone();
    apply(
        Op::Case,
        vec![condition, value, Expr::null(data_type.clone())],
        data_type,
    )
}

pub(crate) fn coalesce(values: Vec<Expr>) -> Result<Expr> {
    Ok(coalesce_alike(unify(values, "COALESCE")?))
}

/// `COALESCE` of one or more values that already have one type.
pub(crate) fn coalesce_alike(mut values: Vec<Expr>) -> Expr {
    let data_type = values[0].data_type().clone();
    values.retain(|value| !value.is_null());
    values.truncate(
        values
            .iter()
            .position(|value| value.as_literal().is_some())
            .map_or(usize::MAX, |at| at + 1),
    );
    match values.len() {
        0 => Expr::null(data_type),
        1 => values.remove(0),
        _ => apply(Op::Coalesce, values, data_type),
    }
}

/// The type of a set operation's column. Unlike elsewhere, text there meets any type.
pub(crate) fn union_type(a: &DataType, b: &DataType) -> Result<DataType> {
    let met =
        common_type(a, b).or_else(|| (a.is_string() || b.is_string()).then_some(DataType::String));
    met.ok_or_else(|| {
        PlanError::invalid(format!(
            "cannot mix {} and {} in one column",
            type_name(a),
            type_name(b)
        ))
        .with_help("cast one of them")
    })
}

const ONLY_ROW: &str = "only_row";

/// A scalar subquery's value: `first`, or an error if `count` shows that there were more rows.
pub(crate) fn only_row(first: Expr, count: Expr) -> Expr {
    super::Function::new(ONLY_ROW, first.data_type().clone())
        .sees_nulls()
        .fallible()
        .kernel(vec![first, count], |args| {
            if args[1].i64()?.iter().any(|count| count > Some(1)) {
                return Err(super::failure(
                    "a subquery used as a value gave more than one row",
                ));
            }
            Ok(args[0].clone())
        })
}

fn calls(expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    expr.is_fallible()
        && (test(expr)
            || crate::limits::with_stack(|| expr.args().iter().any(|arg| calls(arg, test))))
}

/// Whether `expr` checks a subquery's row count, which only the rows that ask for it may do.
pub(crate) fn checks_row_count(expr: &Expr) -> bool {
    calls(
        expr,
        &|part| matches!(part.as_call(), Some((Op::Routine(routine), _)) if routine.name == ONLY_ROW),
    )
}

/// Whether `expr` may fail by more than overflow, so that other conditions may be its guards.
pub(crate) fn needs_guards(expr: &Expr) -> bool {
    calls(expr, &|part| match part.as_call() {
        Some((Op::Routine(routine), _)) => {
            routine.fallible && !["+", "-", "*", "abs", "round"].contains(&&*routine.name)
        }
        Some((Op::Cast { lenient }, [value])) => {
            !lenient
                && cast::can_fail(value.data_type(), part.data_type())
                && !(part.data_type().is_decimal() && value.data_type().is_decimal())
        }
        _ => false,
    })
}
