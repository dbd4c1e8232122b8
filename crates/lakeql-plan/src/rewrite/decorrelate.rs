//! Turns joins whose right side reads the left side's columns into ordinary joins.
//!
//! Most subqueries read outer columns only in conditions, which can move up into the join. The
//! others go to [`domain`].

use std::collections::HashMap;

use lakeql_table::Comparison;
use polars::prelude::DataType;

use super::domain;
use super::pushdown::sides;
use crate::error::Result;
use crate::limits::with_stack;
use crate::scalar::{self, logic};
use crate::tree::{
    Calls, ColumnId, ColumnSet, Expr, Join, JoinKind, Keys, Node, Op, Operator, Tree, WindowCall,
    WindowFunction,
};

pub(super) fn decorrelate(tree: &mut Tree, mut node: Node) -> Result<Node> {
    for input in &mut node.inputs {
        *input = with_stack(|| decorrelate(tree, input.take()))?;
    }
    match node.operator.clone() {
        Operator::Join(Join {
            kind,
            on,
            lateral: true,
        }) => {
            let (left, right) = node.take_sides();
            join(tree, left, right, kind, on)
        }
        _ => Ok(node),
    }
}

fn join(
    tree: &mut Tree,
    left: Node,
    mut right: Node,
    mut kind: JoinKind,
    mut on: Vec<Expr>,
) -> Result<Node> {
    let outer = left.outputs();
    if matches!(kind, JoinKind::Inner)
        && matches!(&right.operator, Operator::Rows(rows, columns) if rows.height() == 1 && columns.is_empty())
    {
        return Ok(left.filter(on));
    }
    if !right.depends_on(&outer) {
        return Ok(left.join(right, kind, on));
    }
    match (&right.operator, &mut kind) {
        (Operator::Filter(_) | Operator::Extend(_) | Operator::Unnest(_), JoinKind::Inner) => {
            let input = right.take_input();
            return Ok(with_stack(|| join(tree, left, input, kind, Vec::new()))?
                .then(right.operator)
                .filter(on));
        }
        (Operator::Filter(conditions), _) => on.extend(
            conditions
                .iter()
                .flat_map(|condition| condition.operands(&Op::And)),
        ),
        (Operator::Extend(items), kind) if !kind.keeps_right_columns() => {
            let values = items.iter().cloned().collect();
            let test = if let JoinKind::Mark { test, .. } = kind {
                test.as_mut()
            } else {
                None
            };
            on.iter_mut()
                .chain(test)
                .for_each(|value| *value = scalar::substitute(value, &values));
        }
        (Operator::Sort(_), _) => {}
        (
            Operator::Limit {
                offset: 0,
                count: Some(1..),
            },
            JoinKind::Mark { test: None, .. },
        ) if on.is_empty() => {}
        (Operator::Aggregate { keys, calls }, JoinKind::Inner)
            if keys.is_empty() && right.operator.reads().is_disjoint(&outer) =>
        {
            let grouped = pull(tree, right.inputs[0].clone(), &outer)
                .and_then(|(input, conditions)| Some((input, by_keys(tree, conditions, &outer)?)));
            let Some((input, (keys, conditions))) = grouped else {
                return domain::join(tree, left, right, kind, on);
            };
            let (calls, counts) = counts_from_zero(tree, calls.clone());
            return Ok(left
                .join(
                    input.then(Operator::Aggregate { keys, calls }),
                    JoinKind::Left,
                    conditions,
                )
                .extend(counts)
                .filter(on));
        }
        _ => {
            return match pull(tree, right.clone(), &outer) {
                Some((right, conditions)) => Ok(left.join(right, kind, [conditions, on].concat())),
                None => domain::join(tree, left, right, kind, on),
            };
        }
    }
    with_stack(|| join(tree, left, right.take_input(), kind, on))
}

/// A count over no rows is 0, where a join that finds no group gives NULL. Returns the calls with
/// new columns for the counts, and what to compute after the join to get the old columns.
pub(super) fn counts_from_zero(
    tree: &mut Tree,
    mut calls: Calls,
) -> (Calls, Vec<(ColumnId, Expr)>) {
    let counts = calls
        .iter_mut()
        .filter(|(_, call)| call.function.is_count())
        .map(|(id, _)| {
            let old = std::mem::replace(id, tree.columns.add_like(*id));
            (
                old,
                logic::coalesce_alike(vec![tree.columns.read(*id), Expr::literal(0_i64)]),
            )
        });
    let counts = counts.collect();
    (calls, counts)
}

/// `node` without the conditions that read `outer`, and those conditions, if nothing else does.
fn pull(tree: &mut Tree, mut node: Node, outer: &ColumnSet) -> Option<(Node, Vec<Expr>)> {
    if !node.depends_on(outer) {
        return Some((node, Vec::new()));
    }
    let correlated = |conditions: &mut Vec<Expr>| {
        let all: Vec<_> = conditions
            .iter()
            .flat_map(|condition| condition.operands(&Op::And))
            .collect();
        let pulled;
        (pulled, *conditions) = all
            .into_iter()
            .partition(|condition| condition.reads_any(outer));
        pulled
    };
    let mut conditions: Vec<Expr> = match &mut node.operator {
        Operator::Filter(conditions)
        | Operator::Join(Join {
            kind: JoinKind::Inner,
            on: conditions,
            ..
        }) => correlated(conditions),
        Operator::Union { .. }
        | Operator::Recursive { .. }
        | Operator::Keep(_)
        | Operator::Join(Join {
            kind: JoinKind::Full,
            ..
        }) => return None,
        Operator::Join(_) if node.inputs[1].depends_on(outer) => return None,
        _ => Vec::new(),
    };
    if !node.operator.reads().is_disjoint(outer) {
        return None;
    }
    let order = match (
        &node.operator,
        node.inputs.first().map(|input| &input.operator),
    ) {
        (Operator::Limit { .. }, Some(Operator::Sort(keys)))
            if !keys.iter().any(|key| key.value.reads_any(outer)) =>
        {
            let keys = keys.clone();
            node.inputs[0] = node.inputs[0].take_input();
            keys
        }
        _ => Vec::new(),
    };
    for input in &mut node.inputs {
        let (free, below) = with_stack(|| pull(tree, input.take(), outer))?;
        *input = free;
        conditions.splice(..0, below);
    }
    match &mut node.operator {
        Operator::Aggregate { keys, .. } if keys.is_empty() => return None,
        Operator::Aggregate { keys, .. } => {
            let more;
            (more, conditions) = by_keys(tree, conditions, outer)?;
            keys.extend(more);
        }
        Operator::Window(calls) => {
            let partition = inner_sides(&conditions, outer)?;
            calls
                .iter_mut()
                .for_each(|(_, call)| call.partition.extend(partition.clone()));
        }
        Operator::Limit { offset, count } => {
            let (offset, count) = (*offset, *count);
            node = limit_each(
                tree,
                node.take_input(),
                WindowCall::ranking(
                    WindowFunction::RowNumber,
                    inner_sides(&conditions, outer)?,
                    order,
                ),
                offset,
                count,
            );
        }
        _ => {}
    }
    Some((node, conditions))
}

/// `LIMIT` within each partition of `numbering`.
pub(super) fn limit_each(
    tree: &mut Tree,
    node: Node,
    numbering: WindowCall,
    offset: u64,
    count: Option<u64>,
) -> Node {
    let number = tree.columns.add("", DataType::Int64);
    let bound = |comparison, rows: u64| {
        logic::compare_alike(
            comparison,
            tree.columns.read(number),
            Expr::literal(i64::try_from(rows).unwrap_or(i64::MAX)),
        )
    };
    let within = vec![
        bound(Comparison::Greater, offset),
        bound(
            Comparison::LessOrEqual,
            offset.saturating_add(count.unwrap_or(u64::MAX)),
        ),
    ];
    let order = numbering.order.clone();
    node.then(Operator::Window(vec![(number, numbering)]))
        .filter(within)
        .then(Operator::Sort(order))
}

/// The inner operand of each condition, if each is `inner = outer` or reads only outer columns.
fn inner_sides(conditions: &[Expr], outer: &ColumnSet) -> Option<Vec<Expr>> {
    let mixed = conditions
        .iter()
        .filter(|condition| !condition.reads_only(outer));
    mixed
        .map(|condition| {
            sides(condition, outer)
                .filter(|key| key.op.is_equality())
                .map(|key| key.other)
        })
        .collect()
}

/// Keys to group by, and the conditions as they read after that grouping.
fn by_keys(tree: &mut Tree, conditions: Vec<Expr>, outer: &ColumnSet) -> Option<(Keys, Vec<Expr>)> {
    let keys: Vec<_> = inner_sides(&conditions, outer)?
        .into_iter()
        .map(|key| (tree.columns.add_for(&key), key))
        .collect();
    let reads: HashMap<_, _> = keys
        .iter()
        .map(|(id, _)| (*id, tree.columns.read(*id)))
        .collect();
    let regrouped = |condition: &Expr| {
        scalar::replace(condition, &mut |part| {
            keys.iter()
                .find(|(_, key)| key == part)
                .map(|(id, _)| reads[id].clone())
        })
    };
    let conditions = conditions.iter().map(regrouped).collect();
    (!keys.is_empty()).then_some((keys, conditions))
}
