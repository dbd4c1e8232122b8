//! Drops the columns that nothing reads.

use std::collections::HashMap;

use crate::limits::with_stack;
use crate::tree::{ColumnId, ColumnSet, Join, JoinKind, Node, Operator, SharedId, Tree};

pub(super) fn prune(tree: &mut Tree, root: Node, needed: &ColumnSet) -> Node {
    let mut pruner = Pruner {
        needed: needed.clone(),
        shared: HashMap::new(),
    };
    let root = pruner.node(root);
    for id in tree.shared_below(&root) {
        if let Some(needed) = pruner.shared.remove(&id) {
            pruner.needed.extend(&needed);
            tree.shared[id] = pruner
                .node(tree.shared[id].take())
                .then(Operator::Keep(needed.into_iter().collect()));
        }
    }
    root
}

struct Pruner {
    /// What the operators visited so far read. Each column is made in one place, below all its
    /// readers, so one set serves the whole walk.
    needed: ColumnSet,
    shared: HashMap<SharedId, ColumnSet>,
}

impl Pruner {
    fn keep<T>(&self, items: &mut Vec<(ColumnId, T)>) {
        items.retain(|(id, _)| self.needed.contains(id));
    }

    fn node(&mut self, mut node: Node) -> Node {
        match &mut node.operator {
            Operator::Scan(scan) => self.keep(&mut scan.columns),
            Operator::Rows(_, columns) | Operator::LastStep { columns, .. } => self.keep(columns),
            Operator::Shared(id, columns) => {
                self.keep(columns);
                self.shared
                    .entry(*id)
                    .or_default()
                    .extend(columns.iter().map(|(_, source)| source));
            }
            Operator::Extend(items) => self.keep(items),
            Operator::Window(calls) => self.keep(calls),
            Operator::Aggregate { keys, calls } => {
                self.keep(calls);
                if keys.is_empty() && calls.is_empty() {
                    return Node::one_row();
                }
            }
            Operator::Union { columns, sources } => {
                for values in sources {
                    let mut columns = columns.iter();
                    values.retain(|_| columns.next().is_some_and(|id| self.needed.contains(id)));
                }
                columns.retain(|id| self.needed.contains(id));
            }
            Operator::Join(Join {
                kind: JoinKind::Mark { mark, .. },
                ..
            }) if !self.needed.contains(mark) => {
                return with_stack(|| self.node(node.take_input()));
            }
            _ => {}
        }
        self.needed.extend(node.operator.reads());
        let mut node = node.map_inputs(|input| self.node(input));
        if node.inputs.len() == 1 {
            node.take_input().then(node.operator)
        } else {
            node
        }
    }
}
