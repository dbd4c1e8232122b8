//! What a scan may tell its table, so that the table can skip files.

use lakeql_table::{Comparison, Filter};
use polars::prelude::{PlSmallStr, Scalar};

use crate::limits::with_stack;
use crate::tree::{Expr, Node, Op, Operator, Scan};

/// A filter that every row passing `conditions` passes.
pub(super) fn filter(scan: &Scan, conditions: &[Expr]) -> Option<Filter> {
    let mut parts: Vec<_> = conditions
        .iter()
        .filter_map(|condition| translate(scan, condition))
        .collect();
    if parts.len() > 1 {
        Some(Filter::And(parts))
    } else {
        parts.pop()
    }
}

fn translate(scan: &Scan, condition: &Expr) -> Option<Filter> {
    let column = |value: &Expr| {
        scan.columns
            .iter()
            .find(|(id, _)| Some(*id) == value.as_column())
            .map(|(_, name)| name.clone())
    };
    let value = |literal: &Expr| {
        literal
            .as_literal()
            .filter(|value| !value.is_null() && !value.dtype().is_nested())
            .cloned()
    };
    let Some(call) = condition.as_call() else {
        return match condition.as_literal() {
            Some(_) => (condition.as_boolean() != Some(true)).then(|| Filter::Or(Vec::new())),
            None => Some(Filter::compare(column(condition)?, Comparison::Equal, true)),
        };
    };
    match call {
        (Op::And, parts) => with_stack(|| filter(scan, parts)),
        (Op::Or, parts) => Some(Filter::Or(with_stack(|| {
            parts
                .iter()
                .map(|part| translate(scan, part))
                .collect::<Option<_>>()
        })?)),
        (Op::Compare(comparison), [left, right]) => {
            Some(Filter::compare(column(left)?, *comparison, value(right)?))
        }
        (Op::In, [left, items @ ..]) => Some(Filter::In {
            column: column(left)?,
            values: items.iter().map(value).collect::<Option<_>>()?,
        }),
        (Op::IsNull, [tested]) => Some(Filter::IsNull(column(tested)?)),
        (Op::Not, [inner]) => match inner.as_call() {
            Some((Op::IsNull, [tested])) => Some(Filter::IsNotNull(column(tested)?)),
            Some((Op::In, [left, items @ ..])) => {
                let differs = |item| {
                    Some(Filter::compare(
                        column(left)?,
                        Comparison::NotEqual,
                        value(item)?,
                    ))
                };
                Some(Filter::And(
                    items.iter().take(64).map(differs).collect::<Option<_>>()?,
                ))
            }
            _ => Some(Filter::compare(column(inner)?, Comparison::Equal, false)),
        },
        (Op::Routine(routine), [text, prefix]) if routine.name == "starts_with" => {
            let (column, prefix) = (column(text)?, prefix.as_text()?);
            let bound = |comparison, text: &str| {
                Filter::compare(
                    column.clone(),
                    comparison,
                    Scalar::from(PlSmallStr::from_str(text)),
                )
            };
            let mut after = prefix.to_owned();
            let next = char::from_u32(u32::from(after.pop()?) + 1)?;
            after.push(next);
            Some(Filter::And(vec![
                bound(Comparison::GreaterOrEqual, prefix),
                bound(Comparison::Less, &after),
            ]))
        }
        _ => None,
    }
}

/// Tells the scans whose leading rows are all that `node` needs.
pub(super) fn limit(node: &mut Node, rows: u64) {
    match &mut node.operator {
        Operator::Scan(scan) => scan.limit = Some(rows),
        Operator::Extend(_) | Operator::Union { .. } => node
            .inputs
            .iter_mut()
            .for_each(|input| with_stack(|| limit(input, rows))),
        _ => {}
    }
}
