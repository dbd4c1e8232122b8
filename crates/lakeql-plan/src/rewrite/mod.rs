//! The second stage: the tree is made runnable, then cheaper.

mod decorrelate;
mod domain;
mod estimate;
mod hints;
mod join_order;
mod marks;
mod metadata;
mod prune;
mod pushdown;
mod sharing;
mod simplify;

pub(crate) use estimate::Estimator;
pub(crate) use join_order::JoinGroup;
pub(crate) use pushdown::{add_conditions, sides};
pub(crate) use simplify::conjuncts;

use crate::error::Result;
use crate::tree::{ColumnSet, Node, Operator, Tree};

/// Rewrites `root`, of which only the columns `needed` are read.
pub(crate) fn rewrite(
    tree: &mut Tree,
    root: Node,
    needed: &ColumnSet,
    optimize: bool,
) -> Result<Node> {
    let mut root = sharing::inline(tree, root, optimize);
    // A pass may share further subtrees, which this loop then reaches.
    let mut done = Vec::new();
    root = improve(tree, root, optimize)?;
    while let Some(id) = tree
        .shared_below(&root)
        .into_iter()
        .find(|id| !done.contains(id))
    {
        done.push(id);
        let wanted = if optimize {
            sharing::wanted_rows(tree, &root, id)
        } else {
            Vec::new()
        };
        let node = tree.shared[id].take().filter(wanted);
        tree.shared[id] = improve(tree, node, optimize)?;
    }
    root = prune::prune(tree, root, needed);

    let estimator = Estimator::new(tree, &root, optimize);
    let mut scans = 0..;
    let mut finish = |node: Node| {
        let mut node = join_order::order(
            if optimize {
                metadata::answer_counts(node)?
            } else {
                node
            },
            &estimator,
        );
        node.for_each_operator(|operator| {
            if let Operator::Scan(scan) = operator {
                scan.number = scans.next().unwrap_or_default();
            }
        });
        Result::Ok(node)
    };
    for id in tree.shared_below(&root) {
        tree.shared[id] = finish(tree.shared[id].take())?;
    }
    finish(root)
}

fn improve(tree: &mut Tree, node: Node, optimize: bool) -> Result<Node> {
    let node = pushdown::push_all(decorrelate::decorrelate(tree, node)?);
    let mut changed = false;
    let node = marks::expand(tree, node, optimize, &mut changed);
    Ok(if changed {
        pushdown::push_all(node)
    } else {
        node
    })
}
