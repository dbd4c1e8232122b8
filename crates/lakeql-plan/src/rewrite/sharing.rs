//! Shared subtrees: which to put back in place, and which of their rows no reader wants.

use std::collections::{BTreeMap, HashMap};

use crate::limits::with_stack;
use crate::scalar::{logic, substitute};
use crate::tree::{ColumnId, Expr, Node, Operator, SharedId, Tree};

/// A cheap subtree is repeated only up to this many operators, which bounds the growth.
const MOST_REPEATED: usize = 16;

/// Inlines each subtree that has one reader and, with `optimize`, each that only reads tables:
/// every copy of those gets its own reader's filters.
pub(super) fn inline(tree: &mut Tree, root: Node, optimize: bool) -> Node {
    let order = tree.shared_below(&root);
    let mut readers = vec![0; tree.shared.len()];
    for node in order
        .iter()
        .map(|id| &tree.shared[*id])
        .chain([&root])
        .flat_map(Node::descendants)
    {
        if let Operator::Shared(id, _) = node.operator {
            readers[id] += 1;
        }
    }
    let mut chosen = vec![false; readers.len()];
    for id in order.into_iter().rev() {
        let node = tree.shared[id].take();
        tree.shared[id] = replace(tree, node, &chosen);
        let node = &tree.shared[id];
        let is_cheap = |node: &Node| {
            matches!(
                node.operator,
                Operator::Scan(_)
                    | Operator::Rows(..)
                    | Operator::Filter(_)
                    | Operator::Extend(_)
                    | Operator::Union { .. }
            )
        };
        let cheap = optimize
            && node.descendants().all(is_cheap)
            && node.descendants().count() <= MOST_REPEATED;
        chosen[id] = cheap || (readers[id] == 1 && node.height() < crate::limits::MAX_NESTING);
    }
    replace(tree, root, &chosen)
}

fn replace(tree: &mut Tree, node: Node, chosen: &[bool]) -> Node {
    match &node.operator {
        Operator::Shared(id, columns) if chosen[*id] => {
            let definition = tree.shared[*id].take();
            let (copy, renamed) = tree.copy(&definition);
            tree.shared[*id] = definition;
            copy.renamed(
                &columns
                    .iter()
                    .map(|(here, there)| (renamed[there], *here))
                    .collect(),
                &tree.columns,
            )
        }
        _ => node.map_inputs(|input| with_stack(|| replace(tree, input, chosen))),
    }
}

/// Conditions that hold for every row of a shared subtree that any of its readers keeps.
pub(super) fn wanted_rows(tree: &Tree, root: &Node, id: SharedId) -> Vec<Expr> {
    let readers = tree
        .shared_below(root)
        .into_iter()
        .map(|other| &tree.shared[other])
        .chain([root]);
    let (mut count, mut choices) = (0, BTreeMap::<ColumnId, Vec<Expr>>::new());
    for node in readers.flat_map(Node::descendants) {
        count += usize::from(matches!(node.operator, Operator::Shared(read, _) if read == id));
        if let Operator::Filter(conditions) = &node.operator
            && let Operator::Shared(read, columns) = &node.inputs[0].operator
            && *read == id
        {
            for (here, source) in columns {
                let renamed = HashMap::from([(*here, tree.columns.read(*source))]);
                let own = conditions.iter().filter(|condition| {
                    !condition.is_fallible() && condition.columns() == [*here].into()
                });
                let own: Vec<_> = own
                    .map(|condition| substitute(condition, &renamed))
                    .collect();
                choices
                    .entry(*source)
                    .or_default()
                    .extend((!own.is_empty()).then(|| logic::and(own)));
            }
        }
    }
    choices
        .into_values()
        .filter(|choices| choices.len() == count)
        .map(logic::or)
        .collect()
}
