//! Loads the smaller sides of joins first, and lets their keys filter the larger sides.

use std::collections::HashMap;

use lakeql_table::Comparison;
use polars::prelude::{DataFrame, IntoLazy, LazyFrame, PolarsResult, Scalar};

use super::key_filter::KeyFilter;
use super::{Lowering, computed, filter};
use crate::rewrite::{JoinGroup, add_conditions, conjuncts, sides};
use crate::scalar::{self, Evaluator, logic};
use crate::tree::{ColumnId, ColumnSet, Expr, Join, JoinKind, Node, Op, Operator};

/// A filter that more than this share of rows would pass costs more than it saves.
const MOST_PASSING: f64 = 0.75;

/// The operands of `a = b`, if neither can fail for want of a guard.
fn equality(condition: &Expr) -> Option<[&Expr; 2]> {
    match condition.as_call()? {
        (Op::Compare(Comparison::Equal), [a, b])
            if !logic::needs_guards(condition) && !a.is_constant() && !b.is_constant() =>
        {
            Some([a, b])
        }
        _ => None,
    }
}

/// `value` and every value that `conditions` make equal to it.
fn equals(value: &Expr, conditions: &[Expr]) -> Vec<Expr> {
    let (mut found, mut next) = (vec![value.clone()], 0);
    while let Some(known) = found.get(next).cloned() {
        for other in conditions
            .iter()
            .filter_map(equality)
            .filter(|operands| operands.contains(&&known))
            .flatten()
        {
            if !found.contains(other) {
                found.push(other.clone());
            }
        }
        next += 1;
    }
    found
}

/// A join group that is being loaded.
struct Stages {
    loaded: Vec<Node>,
    open: Vec<Node>,
    conditions: Vec<Expr>,
    /// The columns of members that had one row, and so have left the group.
    constants: Vec<(ColumnId, Expr)>,
}

impl Lowering<'_> {
    /// Loads every member but the largest, always the smallest next, then orders the joins anew.
    pub(super) fn staged_inner_joins(
        &mut self,
        node: Node,
        needed: &ColumnSet,
    ) -> PolarsResult<LazyFrame> {
        let outputs = &node.outputs() & needed;
        let JoinGroup {
            members,
            conditions,
        } = JoinGroup::new(node);
        let mut stages = Stages {
            loaded: Vec::new(),
            open: members,
            conditions,
            constants: Vec::new(),
        };
        while stages.open.len() > 1 {
            let sizes: Vec<_> = stages
                .open
                .iter()
                .map(|member| self.estimator.rows(member))
                .collect();
            let smallest = (0..sizes.len())
                .min_by(|a, b| sizes[*a].total_cmp(&sizes[*b]))
                .unwrap_or_default();
            let member = self.load(
                stages.open.remove(smallest),
                &(needed | &stages.conditions.iter().flat_map(Expr::columns).collect()),
            )?;
            let rows = self.loaded(&member)?;
            match rows.height() {
                0 => return self.no_rows(&outputs),
                1 => self.use_constants(&mut stages, &member, &rows)?,
                _ => self.use_keys(&mut stages, member, &rows, needed)?,
            }
        }
        let Stages {
            mut loaded,
            open,
            conditions,
            mut constants,
        } = stages;
        loaded.extend(open);
        let mut node = JoinGroup {
            members: loaded,
            conditions,
        }
        .assemble(&self.estimator);
        let last = match &node.operator {
            Operator::Filter(conditions) if JoinGroup::starts_at(&node) => conditions.clone(),
            _ => Vec::new(),
        };
        if !last.is_empty() {
            node = node.take_input();
        }
        let below = needed | &last.iter().flat_map(Expr::columns).collect();
        let frame = match node.operator.clone() {
            Operator::Join(
                join @ Join {
                    kind: JoinKind::Inner,
                    ..
                },
            ) => {
                let (left, right) = node.take_sides();
                self.join(left, right, &join, &below)?
            }
            _ => self.frame(node, &below)?,
        };
        constants.retain(|(id, _)| needed.contains(id));
        Ok(filter(frame, &last, &mut self.tree.columns).with_columns(computed(&constants)))
    }

    fn no_rows(&mut self, columns: &ColumnSet) -> PolarsResult<LazyFrame> {
        let empty = columns.iter().map(|id| {
            polars::prelude::Column::new_empty(id.physical(), self.tree.columns.data_type(*id))
        });
        Ok(self
            .rows(
                &DataFrame::new(0, empty.collect())?,
                &columns.iter().copied().zip(0..).collect::<Vec<_>>(),
            )?
            .lazy())
    }

    /// Puts the values of a member's only row in place of its columns.
    fn use_constants(
        &mut self,
        stages: &mut Stages,
        member: &Node,
        rows: &DataFrame,
    ) -> PolarsResult<()> {
        let value = |id: ColumnId| {
            Ok((
                id,
                Expr::literal(Scalar::new(
                    self.tree.columns.data_type(id).clone(),
                    rows.column(&id.physical())?.get(0)?.into_static(),
                )),
            ))
        };
        let values = member
            .outputs()
            .into_iter()
            .map(value)
            .collect::<PolarsResult<HashMap<_, _>>>()?;
        let mut conditions: Vec<_> = stages
            .conditions
            .iter()
            .flat_map(|condition| conjuncts(&scalar::substitute(condition, &values)))
            .collect();
        for member in stages.open.iter_mut().chain(&mut stages.loaded) {
            let columns = member.outputs();
            let own: Vec<_> = conditions
                .extract_if(.., |condition| {
                    !logic::needs_guards(condition) && condition.reads_only(&columns)
                })
                .collect();
            *member = add_conditions(member.take(), &own);
        }
        stages.conditions = conditions;
        stages.constants.extend(values);
        Ok(())
    }

    /// Filters the open members by a loaded member's keys. If that is all that its join would
    /// do, the member leaves the group.
    fn use_keys(
        &mut self,
        stages: &mut Stages,
        member: Node,
        rows: &DataFrame,
        needed: &ColumnSet,
    ) -> PolarsResult<()> {
        let columns = member.outputs();
        let own: Vec<_> = stages
            .conditions
            .iter()
            .filter(|condition| condition.reads_any(&columns))
            .cloned()
            .collect();
        let only_filters = own.len() == 1 && columns.is_disjoint(needed);
        let mut done = Vec::new();
        for key in own
            .iter()
            .filter(|condition| equality(condition).is_some())
            .filter_map(|condition| sides(condition, &columns))
        {
            if done.contains(&key.own) {
                continue;
            }
            done.push(key.own.clone());
            let Some(keys) = KeyFilter::new(&Evaluator::new(&key.own).evaluate(rows)?)? else {
                continue;
            };
            self.estimator.learn(&key.own, keys.count as f64);
            let mut replaces_join = false;
            for target in equals(&key.own, &stages.conditions) {
                let Some(open) = stages
                    .open
                    .iter_mut()
                    .find(|open| target.reads_only(&open.outputs()))
                else {
                    continue;
                };
                let replaces = only_filters
                    && keys.is_exact()
                    && keys.count == rows.height()
                    && target == key.other;
                *open = self.restrict(open.take(), &target, &key.own, &keys, replaces);
                replaces_join |= replaces;
            }
            if replaces_join {
                stages.conditions.retain(|condition| *condition != own[0]);
                return Ok(());
            }
        }
        stages.loaded.push(member);
        Ok(())
    }

    /// `node` without the rows whose `target` is not among the `keys` of `source`, if that seems
    /// worth the work or is `required`.
    fn restrict(
        &mut self,
        node: Node,
        target: &Expr,
        source: &Expr,
        keys: &KeyFilter,
        required: bool,
    ) -> Node {
        let share = self
            .estimator
            .domain(target, source)
            .map_or(0.5, |domain| (keys.count as f64 / domain).min(1.0));
        if share > MOST_PASSING && !required {
            return node;
        }
        self.estimator.learn(target, keys.count as f64);
        add_conditions(node, &keys.conditions(target, share))
    }

    /// A join of any other kind. A side can be filtered only if its unmatched rows are dropped.
    pub(super) fn staged_join(
        &mut self,
        mut left: Node,
        mut right: Node,
        join: Join,
        needed: &ColumnSet,
    ) -> PolarsResult<LazyFrame> {
        let left_columns = left.outputs();
        let keys: Vec<_> = join
            .on
            .iter()
            .filter(|condition| equality(condition).is_some())
            .filter_map(|condition| sides(condition, &left_columns))
            .collect();
        if !self.options.optimize
            || keys.is_empty()
            || matches!(join.kind, JoinKind::Inner | JoinKind::Full)
        {
            return self.join(left, right, &join, needed);
        }
        let below = needed | &join.on.iter().flat_map(Expr::columns).collect();
        if self.estimator.rows(&left) < self.estimator.rows(&right) {
            left = self.load(left, &below)?;
            let rows = self.loaded(&left)?;
            for key in &keys {
                if let Some(filter) = KeyFilter::new(&Evaluator::new(&key.own).evaluate(&rows)?)? {
                    right = self.restrict(right, &key.other, &key.own, &filter, false);
                }
            }
        } else if matches!(join.kind, JoinKind::Semi) {
            right = self.load(right, &below)?;
            let rows = self.loaded(&right)?;
            for key in &keys {
                if let Some(filter) = KeyFilter::new(&Evaluator::new(&key.other).evaluate(&rows)?)?
                {
                    let replaces_join = filter.is_exact() && join.on.len() == 1;
                    left = self.restrict(left, &key.own, &key.other, &filter, replaces_join);
                    if replaces_join {
                        return self.frame(left, needed);
                    }
                }
            }
        }
        self.join(left, right, &join, needed)
    }
}
