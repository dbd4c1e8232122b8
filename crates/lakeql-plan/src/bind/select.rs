//! One `SELECT`: its clauses are bound first, then stacked in the order in which SQL runs them.

use sqlparser::ast::{self, Distinct};

use super::grouping::{Grouping, Regroup};
use super::ordering::Tail;
use super::pending::{Phase, Work};
use super::scope::Level;
use super::select_list::Item;
use super::{Binder, Bound, refuse};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::{self, logic};
use crate::tree::{ColumnSet, Expr, Operator, SortKey, WindowCall, WindowFunction};

struct Clauses {
    items: Vec<Item>,
    filter: Option<Expr>,
    grouping: Option<Grouping>,
    having: Option<Expr>,
    qualify: Option<Expr>,
    distinct_on: Option<Vec<Expr>>,
    order: Vec<SortKey>,
}

impl Clauses {
    /// The expressions that are computed last.
    fn output(&mut self) -> impl Iterator<Item = &mut Expr> {
        let items = self.items.iter_mut().map(|item| &mut item.value);
        items
            .chain(self.distinct_on.iter_mut().flatten())
            .chain(self.order.iter_mut().map(|key| &mut key.value))
    }
}

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, tail: &Tail<'_>) -> Result<Bound> {
        refuse_foreign_clauses(select).map_err(|error| error.at(select.select_token.0.span))?;
        let (mut node, scope) = self.from(&select.from)?;
        let (mut clauses, mut level) =
            self.in_level(scope, |binder| binder.clauses(select, tail))?;

        if let Some(filter) = &clauses.filter {
            node = level.filter(node, filter, Phase::Rows, "WHERE")?;
        }
        let aggregates = level
            .pending
            .iter()
            .any(|pending| pending.work.is_aggregate());
        if let Some(grouping) = clauses
            .grouping
            .take()
            .or_else(|| (aggregates || clauses.having.is_some()).then(Grouping::whole))
        {
            let regroup;
            (node, regroup) = self.aggregate(node, &mut level, &grouping)?;
            regroup_clauses(&mut clauses, &mut level, &regroup)
                .map_err(|error| error.at(select.select_token.0.span))?;
        }
        if let Some(having) = &clauses.having {
            node = level.filter(node, having, Phase::Rows, "HAVING")?;
        }
        // Every window sees the rows from before QUALIFY.
        let windows: ColumnSet = level
            .pending
            .iter()
            .filter(|pending| matches!(pending.work, Work::Window(_)))
            .map(|pending| pending.makes[0])
            .collect();
        node = level.attach(node, &windows, Phase::Windows, "a window")?;
        if let Some(qualify) = &clauses.qualify {
            node = level.filter(node, qualify, Phase::Windows, "QUALIFY")?;
        }
        let needed = clauses.output().flat_map(|value| value.columns()).collect();
        node = level.attach(node, &needed, Phase::Output, "the select list")?;

        let Clauses {
            items,
            distinct_on,
            mut order,
            ..
        } = clauses;
        let mut values: Vec<_> = items.iter().map(|item| item.value.clone()).collect();
        let sorts_by_items = order.iter().all(|key| values.contains(&key.value));
        let on = match select.distinct {
            Some(Distinct::Distinct) if sorts_by_items => {
                let keys: Vec<_> = values
                    .iter()
                    .map(|value| (self.tree.columns.add_for(value), value.clone()))
                    .collect();
                let regrouped = |value: &Expr| {
                    keys.iter()
                        .find(|(_, key)| key == value)
                        .map_or_else(|| value.clone(), |(id, _)| self.read(*id))
                };
                order
                    .iter_mut()
                    .for_each(|key| key.value = regrouped(&key.value));
                values = keys.iter().map(|(id, _)| self.read(*id)).collect();
                node = node.then(Operator::Aggregate {
                    keys,
                    calls: Vec::new(),
                });
                None
            }
            Some(Distinct::Distinct) => Some(values.clone()),
            _ => distinct_on,
        };
        if let Some(on) = on {
            node = self.ranked_within(
                node,
                WindowCall::ranking(WindowFunction::RowNumber, on, order.clone()),
                1,
            );
        }
        let bound = self.project(
            node,
            items.into_iter().map(|item| item.name).zip(values.clone()),
        );
        for key in &mut order {
            let computed = |part: &Expr| {
                values
                    .iter()
                    .position(|value| value == part && !value.is_constant())
                    .map(|at| self.read(bound.columns[at].1))
            };
            key.value = scalar::replace(&key.value, &mut { computed });
        }
        Ok(Bound {
            node: self.sort_and_limit(bound.node, order, tail)?,
            columns: bound.columns,
        })
    }

    /// The select list comes first, since the other clauses may use its aliases.
    fn clauses(&mut self, select: &ast::Select, tail: &Tail<'_>) -> Result<Clauses> {
        self.level().windows.clone_from(&select.named_window);
        let items = self.select_list(&select.projection)?;
        let filter = select
            .selection
            .as_ref()
            .map(|filter| self.condition(filter))
            .transpose()?;
        let grouping = self.grouping(&select.group_by, &items)?;
        let qualify = select
            .qualify
            .as_ref()
            .map(|qualify| self.condition(qualify))
            .transpose()?;
        if let Some(qualify) = &select.qualify
            && !self
                .level()
                .pending
                .iter()
                .any(|pending| matches!(pending.work, Work::Window(_)))
        {
            return Err(PlanError::invalid("QUALIFY needs a window function")
                .with_help("use WHERE or HAVING")
                .at(super::span_of(qualify)));
        }
        if grouping.is_some() || select.having.is_some() {
            self.level().grouped = Some(
                grouping
                    .as_ref()
                    .map(|grouping| grouping.keys.clone())
                    .unwrap_or_default(),
            );
        }
        let having = select
            .having
            .as_ref()
            .map(|having| self.condition(having))
            .transpose()?;
        let distinct_on = match &select.distinct {
            Some(Distinct::On(keys)) => Some(
                keys.iter()
                    .map(|key| self.item_or_expr(key, &items, "DISTINCT ON"))
                    .collect::<Result<_>>()?,
            ),
            _ => None,
        };
        let order = self.result_order(tail, &items)?;
        Ok(Clauses {
            items,
            filter,
            grouping,
            having,
            qualify,
            distinct_on,
            order,
        })
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        logic::condition(self.expr(expr)?).map_err(|error| error.at(super::span_of(expr)))
    }
}

/// Makes everything that is computed after grouping read the groups.
fn regroup_clauses(clauses: &mut Clauses, level: &mut Level, regroup: &Regroup) -> Result<()> {
    let mut read = ColumnSet::new();
    for item in &mut clauses.items {
        item.value = regroup.whole(&item.value);
    }
    for key in &mut clauses.order {
        key.value = regroup.whole(&key.value);
    }
    let mut conditions = [clauses.having.take(), clauses.qualify.take()];
    for value in clauses.output().chain(conditions.iter_mut().flatten()) {
        *value = regroup.apply(value);
        value.collect_columns(&mut read);
    }
    [clauses.having, clauses.qualify] = conditions;
    // Later work reads earlier work. Some has no reader left, once constants are folded.
    for pending in level.pending.iter_mut().rev() {
        if !pending.makes.iter().any(|id| read.contains(id)) {
            continue;
        }
        pending
            .work
            .for_each_expr(|value| *value = regroup.apply(value));
        read.extend(pending.work.reads());
    }
    let Some(ungrouped) = read.intersection(&regroup.inputs).next() else {
        return Ok(());
    };
    let column = level
        .scope
        .columns
        .iter()
        .find(|column| column.value.columns().contains(ungrouped));
    let name = column.map_or_else(
        || "a subquery's result".to_owned(),
        |column| format!("the column `{}`", column.name),
    );
    Err(
        PlanError::invalid(format!("{name} must be in GROUP BY or inside an aggregate"))
            .with_help("any_value(...) takes a value from any row of the group"),
    )
}

fn refuse_foreign_clauses(select: &ast::Select) -> Result<()> {
    // Naming every field makes a clause that a newer parser adds an error here, not a silence.
    let ast::Select {
        select_modifiers,
        top,
        exclude,
        into,
        lateral_views,
        prewhere,
        connect_by,
        cluster_by,
        distribute_by,
        sort_by,
        value_table_mode,
        select_token: _,
        optimizer_hints: _,
        distinct: _,
        top_before_distinct: _,
        projection: _,
        from: _,
        selection: _,
        group_by: _,
        having: _,
        named_window: _,
        qualify: _,
        window_before_qualify: _,
        flavor: _,
    } = select;
    refuse(&[
        (select_modifiers.is_some(), "a SELECT modifier"),
        (top.is_some(), "TOP"),
        (exclude.is_some(), "EXCLUDE after the select list"),
        (into.is_some(), "SELECT INTO"),
        (!lateral_views.is_empty(), "LATERAL VIEW"),
        (prewhere.is_some(), "PREWHERE"),
        (!connect_by.is_empty(), "CONNECT BY"),
        (!cluster_by.is_empty(), "CLUSTER BY"),
        (!distribute_by.is_empty(), "DISTRIBUTE BY"),
        (!sort_by.is_empty(), "SORT BY"),
        (value_table_mode.is_some(), "SELECT AS VALUE or AS STRUCT"),
    ])
}
