//! Restates the joins that ask whether a match exists, so that hash joins can run them.

use lakeql_table::Comparison;
use polars::prelude::DataType;

use super::pushdown::{comparison, sides};
use crate::scalar::{self, logic};
use crate::tree::{
    Aggregate, AggregateCall, ColumnId, Expr, Join, JoinKind, Node, Op, Operator, Tree,
};

pub(super) fn expand(tree: &mut Tree, node: Node, optimize: bool, changed: &mut bool) -> Node {
    let mut node = node.map_inputs(|input| expand(tree, input, optimize, changed));
    let Operator::Join(Join { kind, on, .. }) = &node.operator else {
        return node;
    };
    let (kind, on) = (kind.clone(), on.clone());
    let (left, right) = node.take_sides();
    match kind {
        JoinKind::Mark {
            mark,
            test: Some(test),
        } => {
            *changed = true;
            three_valued(tree, left, right, &on, mark, &test, optimize)
        }
        _ => exists(tree, left, right, kind, on, optimize, changed),
    }
}

/// `ANY` is true if the test is true for some match, else NULL if it is NULL for one, else false.
fn three_valued(
    tree: &mut Tree,
    mut left: Node,
    right: Node,
    on: &[Expr],
    mark: ColumnId,
    test: &Expr,
    optimize: bool,
) -> Node {
    let left_columns = left.outputs();
    let parts = test.operands(&Op::And);
    let split = |part: &Expr| {
        sides(part, &left_columns)
            .filter(|sides| sides.op != Op::Same)
            .map(|sides| (logic::is_null(sides.own), logic::is_null(sides.other)))
    };
    let mut questions = vec![parts.clone()];
    // A comparison is NULL only if an operand is, and few rows have NULLs.
    match parts
        .iter()
        .map(split)
        .collect::<Option<(Vec<_>, Vec<_>)>>()
    {
        Some(nulls) => {
            let exact = (parts.len() > 1).then(|| logic::is_null(test.clone()));
            questions.extend([nulls.0, nulls.1].map(|nulls| {
                [logic::or(nulls)]
                    .into_iter()
                    .chain(exact.clone())
                    .collect()
            }));
        }
        None => questions.push(vec![logic::is_null(test.clone())]),
    }
    let (right, mut answers) = (tree.share(right), Vec::new());
    for question in questions {
        let (copy, renamed) = tree.copy(&right);
        let reads = renamed
            .iter()
            .map(|(old, new)| (*old, tree.columns.read(*new)))
            .collect();
        let on = on
            .iter()
            .chain(&question)
            .map(|condition| scalar::substitute(condition, &reads))
            .collect();
        let answer = tree.columns.add("", DataType::Boolean);
        left = exists(
            tree,
            left,
            copy,
            JoinKind::Mark {
                mark: answer,
                test: None,
            },
            on,
            optimize,
            &mut false,
        );
        answers.push(tree.columns.read(answer));
    }
    let unknown = logic::and(vec![
        logic::or(answers.split_off(1)),
        Expr::null(DataType::Boolean),
    ]);
    left.extend(vec![(mark, logic::or(vec![answers.remove(0), unknown]))])
}

/// Where one inequality is all that a match needs beyond equal keys, only the least and greatest
/// value for each key matter, and no pairs of rows need forming.
fn exists(
    tree: &mut Tree,
    left: Node,
    right: Node,
    kind: JoinKind,
    on: Vec<Expr>,
    optimize: bool,
    changed: &mut bool,
) -> Node {
    if !optimize || kind.keeps_right_columns() {
        return left.join(right, kind, on);
    }
    let left_columns = left.outputs();
    let split: Option<Vec<_>> = on
        .iter()
        .map(|condition| sides(condition, &left_columns))
        .collect();
    let (equal, unequal): (Vec<_>, Vec<_>) = split
        .into_iter()
        .flatten()
        .partition(|sides| sides.op.is_equality());
    let [inequality] = &unequal[..] else {
        return left.join(right, kind, on);
    };
    let Some(comparison) = comparison(&inequality.op)
        .filter(|_| !inequality.own.data_type().is_nested() && !inequality.other.is_fallible())
    else {
        return left.join(right, kind, on);
    };
    *changed = true;
    let (mut keys, mut calls, mut on) = (Vec::new(), Vec::new(), Vec::new());
    for key in equal {
        let id = tree.columns.add_for(&key.other);
        on.push(scalar::apply(
            key.op,
            vec![key.own, tree.columns.read(id)],
            DataType::Boolean,
        ));
        keys.push((id, key.other));
    }
    let extremes: &[_] = match comparison {
        Comparison::Less | Comparison::LessOrEqual => &[Aggregate::Max],
        Comparison::Greater | Comparison::GreaterOrEqual => &[Aggregate::Min],
        _ => &[Aggregate::Min, Aggregate::Max],
    };
    let passes = extremes.iter().map(|extreme| {
        let id = tree.columns.add_for(&inequality.other);
        calls.push((
            id,
            AggregateCall::new(*extreme, vec![inequality.other.clone()]),
        ));
        logic::compare_alike(comparison, inequality.own.clone(), tree.columns.read(id))
    });
    let found = logic::is_true(logic::or(passes.collect()));
    let joined = left.join(
        right.then(Operator::Aggregate { keys, calls }),
        JoinKind::Left,
        on,
    );
    match kind {
        JoinKind::Mark { mark, .. } => joined.extend(vec![(mark, found)]),
        _ => joined.filter(vec![logic::not_if(matches!(kind, JoinKind::Anti), found)]),
    }
}
