//! Decorrelates any subquery, by running it for all the distinct outer values at once.
//!
//! Those values, the domain, are joined in at the subquery's leaves and carried up as columns:
//! groups, windows and limits are split by them, and the outer rows join on them at the top.

use std::collections::HashMap;

use super::decorrelate::{counts_from_zero, limit_each};
use crate::PlanError;
use crate::error::Result;
use crate::limits::with_stack;
use crate::scalar::logic;
use crate::tree::{
    ColumnId, ColumnSet, Expr, JoinKind, Node, Operator, Tree, WindowCall, WindowFunction,
};

struct Domain<'t> {
    tree: &'t mut Tree,
    outer: ColumnSet,
    node: Node,
    /// The column of `node` for each of `outer`.
    columns: Vec<ColumnId>,
}

/// A subtree, and its column for each outer column.
type Carried = (Node, Vec<Expr>);

pub(super) fn join(
    tree: &mut Tree,
    left: Node,
    right: Node,
    kind: JoinKind,
    on: Vec<Expr>,
) -> Result<Node> {
    let outer = &right.outer_columns() & &left.outputs();
    let left = tree.share(left);
    let (copy, renamed) = tree.copy(&left);
    let keys: Vec<_> = outer
        .iter()
        .map(|id| (tree.columns.add_like(*id), tree.columns.read(renamed[id])))
        .collect();
    let columns = keys.iter().map(|(id, _)| *id).collect();
    let node = tree.share(copy.then(Operator::Aggregate {
        keys,
        calls: Vec::new(),
    }));
    let originals: Vec<_> = outer.iter().map(|id| tree.columns.read(*id)).collect();
    let (right, carried) = Domain {
        tree,
        outer,
        node,
        columns,
    }
    .push(right)?;
    Ok(left.join(
        right,
        kind,
        [pairwise_same(&originals, &carried), on].concat(),
    ))
}

fn pairwise_same(a: &[Expr], b: &[Expr]) -> Vec<Expr> {
    a.iter()
        .zip(b)
        .map(|(a, b)| logic::same_alike(a.clone(), b.clone()))
        .collect()
}

impl Domain<'_> {
    fn instance(&mut self) -> Result<Carried> {
        let (node, renamed) = self.tree.copy(&self.node);
        self.tree.check_size()?;
        Ok((
            node,
            self.columns
                .iter()
                .map(|id| self.tree.columns.read(renamed[id]))
                .collect(),
        ))
    }

    fn replacements(&self, carried: &[Expr]) -> HashMap<ColumnId, Expr> {
        self.outer
            .iter()
            .copied()
            .zip(carried.iter().cloned())
            .collect()
    }

    /// New columns for `values`: their definitions, and reads of them.
    fn define(&mut self, values: Vec<Expr>) -> (Vec<(ColumnId, Expr)>, Vec<Expr>) {
        let items: Vec<_> = values
            .into_iter()
            .map(|value| (self.tree.columns.add_for(&value), value))
            .collect();
        let reads = items
            .iter()
            .map(|(id, _)| self.tree.columns.read(*id))
            .collect();
        (items, reads)
    }

    fn push(&mut self, node: Node) -> Result<Carried> {
        if !node.depends_on(&self.outer) {
            let (domain, carried) = self.instance()?;
            return Ok((node.join(domain, JoinKind::Inner, Vec::new()), carried));
        }
        with_stack(|| match node.operator {
            Operator::Join(_) => self.push_join(node),
            Operator::Union { .. } => self.push_union(node),
            Operator::Recursive { .. } => Err(PlanError::unsupported(
                "a recursive CTE that reads columns of an outer query",
            )),
            _ => self.push_unary(node),
        })
    }

    fn push_unary(&mut self, mut node: Node) -> Result<Carried> {
        let (mut input, carried) = self.push(node.take_input())?;
        node.operator.substitute(&self.replacements(&carried));
        Ok(match node.operator {
            Operator::Aggregate { mut keys, calls } => {
                let whole = keys.is_empty();
                let (more, grouped) = self.define(carried);
                keys.extend(more);
                if !whole {
                    return Ok((input.then(Operator::Aggregate { keys, calls }), grouped));
                }
                let ((calls, counts), (domain, carried)) =
                    (counts_from_zero(self.tree, calls), self.instance()?);
                (
                    domain
                        .join(
                            input.then(Operator::Aggregate { keys, calls }),
                            JoinKind::Left,
                            pairwise_same(&carried, &grouped),
                        )
                        .extend(counts),
                    carried,
                )
            }
            Operator::Window(mut calls) => {
                calls
                    .iter_mut()
                    .for_each(|(_, call)| call.partition.extend(carried.clone()));
                (input.then(Operator::Window(calls)), carried)
            }
            Operator::Limit { offset, count } => {
                let mut order = Vec::new();
                if let Operator::Sort(keys) = &mut input.operator {
                    order = std::mem::take(keys);
                    input = input.take_input();
                }
                (
                    limit_each(
                        self.tree,
                        input,
                        WindowCall::ranking(WindowFunction::RowNumber, carried.clone(), order),
                        offset,
                        count,
                    ),
                    carried,
                )
            }
            operator => (input.then(operator), carried),
        })
    }

    fn push_join(&mut self, mut node: Node) -> Result<Carried> {
        let (left, right) = node.take_sides();
        let Operator::Join(join) = &node.operator else {
            return Ok((node, Vec::new()));
        };
        let (inner, full) = (
            matches!(join.kind, JoinKind::Inner),
            matches!(join.kind, JoinKind::Full),
        );
        let (left_depends, right_depends) =
            (left.depends_on(&self.outer), right.depends_on(&self.outer));
        let (left, on_left) = if inner && right_depends && !left_depends {
            (left, Vec::new())
        } else {
            self.push(left)?
        };
        let (right, on_right) = if full || right_depends {
            self.push(right)?
        } else {
            (right, Vec::new())
        };
        let carried = if on_left.is_empty() {
            &on_right
        } else {
            &on_left
        };
        node.operator.substitute(&self.replacements(carried));
        if let Operator::Join(join) = &mut node.operator {
            join.on.extend(pairwise_same(&on_left, &on_right));
        }
        node.inputs = vec![left, right];
        if !full {
            return Ok((node, carried.clone()));
        }
        let (items, carried) = self.define(
            on_left
                .into_iter()
                .zip(on_right)
                .map(|(a, b)| logic::coalesce_alike(vec![a, b]))
                .collect(),
        );
        Ok((node.extend(items), carried))
    }

    fn push_union(&mut self, mut node: Node) -> Result<Carried> {
        let added: Vec<_> = self
            .outer
            .iter()
            .map(|id| self.tree.columns.add_like(*id))
            .collect();
        if let Operator::Union { columns, sources } = &mut node.operator {
            for (input, values) in node.inputs.iter_mut().zip(sources) {
                let carried;
                (*input, carried) = self.push(input.take())?;
                let replacements = self.replacements(&carried);
                *values = values
                    .iter()
                    .map(|value| crate::scalar::substitute(value, &replacements))
                    .chain(carried)
                    .collect();
            }
            columns.extend(&added);
        }
        Ok((
            node,
            added
                .into_iter()
                .map(|id| self.tree.columns.read(id))
                .collect(),
        ))
    }
}
