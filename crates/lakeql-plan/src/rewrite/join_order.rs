//! Orders inner joins: the pair with the smallest result is joined first, again and again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Estimator;
use super::pushdown::sides;
use crate::scalar::logic;
use crate::tree::{ColumnId, Expr, Join, JoinKind, Node, Operator};

/// The inputs of a run of inner joins, which may be joined in any order, and its conditions.
pub(crate) struct JoinGroup {
    pub members: Vec<Node>,
    pub conditions: Vec<Expr>,
}

pub(super) fn order(mut node: Node, estimator: &Estimator) -> Node {
    if let Operator::Join(Join {
        kind: JoinKind::Semi,
        on,
        ..
    }) = &node.operator
        && JoinGroup::starts_at(&node.inputs[0])
    {
        // A small set of keys filters the one member that it is about, before that is joined.
        let (reads, on) = (
            &node.operator.reads() - &node.inputs[1].outputs(),
            on.clone(),
        );
        let (left, right) = node.take_sides();
        let mut group = JoinGroup::new(left);
        let Some(member) = group.members.iter_mut().find(|member| {
            reads.is_subset(&member.outputs())
                && estimator.rows(&right) <= 2.0 * estimator.rows(member)
        }) else {
            return group
                .ordered(estimator)
                .join(order(right, estimator), JoinKind::Semi, on);
        };
        *member = member.take().join(right, JoinKind::Semi, on);
        return group.ordered(estimator);
    }
    if JoinGroup::starts_at(&node) {
        JoinGroup::new(node).ordered(estimator)
    } else {
        node.map_inputs(|input| order(input, estimator))
    }
}

impl JoinGroup {
    pub fn starts_at(node: &Node) -> bool {
        let join = if let Operator::Filter(_) = node.operator {
            &node.inputs[0]
        } else {
            node
        };
        matches!(
            join.operator,
            Operator::Join(Join {
                kind: JoinKind::Inner,
                ..
            })
        )
    }

    pub fn new(node: Node) -> Self {
        let (mut group, mut pending) = (
            Self {
                members: Vec::new(),
                conditions: Vec::new(),
            },
            vec![node],
        );
        while let Some(mut node) = pending.pop() {
            if !Self::starts_at(&node) {
                group.members.push(node);
                continue;
            }
            // Inner conditions go first, since they may guard outer ones.
            group.conditions.splice(
                ..0,
                node.operator
                    .expressions_mut()
                    .into_iter()
                    .map(|condition| condition.clone()),
            );
            pending.extend(node.inputs.into_iter().rev());
        }
        group
    }

    fn ordered(mut self, estimator: &Estimator) -> Node {
        for member in &mut self.members {
            *member = crate::limits::with_stack(|| order(member.take(), estimator));
        }
        self.assemble(estimator)
    }

    /// Joins the members, with the smaller side of each join on the right.
    pub fn assemble(self, estimator: &Estimator) -> Node {
        let owners: HashMap<ColumnId, usize> = self
            .members
            .iter()
            .enumerate()
            .flat_map(|(at, member)| member.outputs().into_iter().map(move |id| (id, at)))
            .collect();
        let sizes: Vec<_> = self
            .members
            .iter()
            .map(|member| estimator.rows(member))
            .collect();
        let (mut links, mut last) = (Vec::<Link>::new(), Vec::new());
        for condition in self.conditions {
            let members: BTreeSet<_> = condition
                .columns()
                .iter()
                .filter_map(|id| owners.get(id).copied())
                .collect();
            let first = members.first().map(|first| {
                owners
                    .iter()
                    .filter(|(_, owner)| *owner == first)
                    .map(|(id, _)| *id)
                    .collect()
            });
            let key = first
                .and_then(|first| sides(&condition, &first))
                .filter(|key| key.op.is_equality() && members.len() == 2)
                .map(|key| (key.own, key.other));
            if members.len() < 2 || (key.is_none() && logic::needs_guards(&condition)) {
                last.push(condition);
                continue;
            }
            let at = links
                .iter()
                .position(|link| link.members == members)
                .unwrap_or_else(|| {
                    links.push(Link {
                        members,
                        keys: Vec::new(),
                        conditions: Vec::new(),
                    });
                    links.len() - 1
                });
            links[at].keys.extend(key);
            links[at].conditions.push(condition);
        }
        let mut links: Vec<_> = links
            .into_iter()
            .map(|link| (link.share(estimator, &sizes), link))
            .collect();

        let mut parts: BTreeMap<_, _> = self.members.into_iter().zip(sizes).enumerate().collect();
        while let Some((a, b, rows)) = best_pair(&parts, &links) {
            let (Some(mut left), Some(mut right)) = (parts.remove(&a), parts.remove(&b)) else {
                break;
            };
            for (_, link) in links
                .iter_mut()
                .filter(|(_, link)| link.members.contains(&b))
            {
                link.members.remove(&b);
                link.members.insert(a);
            }
            let on = links
                .extract_if(.., |(_, link)| link.members.len() == 1)
                .flat_map(|(_, link)| link.conditions)
                .collect();
            if left.1 < right.1 {
                std::mem::swap(&mut left, &mut right);
            }
            parts.insert(a, (left.0.join(right.0, JoinKind::Inner, on), rows));
        }
        parts
            .pop_first()
            .map_or_else(Node::one_row, |(_, (node, _))| node)
            .filter(last)
    }
}

/// The conditions that need exactly these members.
struct Link {
    members: BTreeSet<usize>,
    keys: Vec<(Expr, Expr)>,
    conditions: Vec<Expr>,
}

impl Link {
    fn share(&self, estimator: &Estimator, sizes: &[f64]) -> f64 {
        let size = |member: Option<&usize>| member.map_or(1.0, |member| sizes[*member]);
        estimator.key_share(
            &self.keys,
            (size(self.members.first()), size(self.members.last())),
        ) * 0.5_f64.powi((self.conditions.len() - self.keys.len()) as i32)
    }
}

/// The two parts to join next, and the rows that gives. Linked parts come before any others.
fn best_pair(
    parts: &BTreeMap<usize, (Node, f64)>,
    links: &[(f64, Link)],
) -> Option<(usize, usize, f64)> {
    let mut pairs = BTreeMap::<_, (f64, bool)>::new();
    for (share, link) in links.iter().filter(|(_, link)| link.members.len() == 2) {
        let (all, keyed) = pairs
            .entry((*link.members.first()?, *link.members.last()?))
            .or_insert((1.0, false));
        *all *= share;
        *keyed |= !link.keys.is_empty();
    }
    if pairs.is_empty() {
        let mut smallest: Vec<_> = parts.keys().copied().collect();
        smallest.sort_by(|a, b| parts[a].1.total_cmp(&parts[b].1));
        pairs.insert(
            (
                smallest[0].min(*smallest.get(1)?),
                smallest[0].max(smallest[1]),
            ),
            (1.0, false),
        );
    }
    let costed = pairs.into_iter().map(|((a, b), (share, keyed))| {
        let product = parts[&a].1 * parts[&b].1;
        (
            if keyed { product * share } else { product },
            (a, b, (product * share).clamp(1.0, 1e30)),
        )
    });
    costed
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, pair)| pair)
}
