//! `ORDER BY`, `LIMIT`, `FETCH` and `DISTINCT ON`.

use lakeql_table::Comparison;
use polars::prelude::DataType;
use sqlparser::ast::{self, LimitClause, OrderByKind};

use super::pending::Phase;
use super::select_list::Item;
use super::{Binder, Bound, refuse, same_name, span_of};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::{self, logic};
use crate::tree::{Expr, Node, Operator, SortKey, WindowCall, WindowFunction};

/// The clauses after a query's body.
pub(super) struct Tail<'q> {
    order: Option<&'q ast::OrderBy>,
    offset: u64,
    count: Option<u64>,
    with_ties: bool,
}

impl Tail<'_> {
    pub const NONE: Self = Self {
        order: None,
        offset: 0,
        count: None,
        with_ties: false,
    };
}

pub(super) fn sort_key(value: Expr, options: ast::OrderByOptions) -> Result<SortKey> {
    let months = scalar::interval::has_months(value.data_type());
    let value = if months {
        scalar::cast(value, &scalar::types::DURATION)?
    } else {
        value
    };
    Ok(SortKey {
        value,
        descending: options.asc == Some(false),
        nulls_first: options.nulls_first == Some(true),
    })
}

impl Binder<'_> {
    pub(super) fn tail<'q>(
        &mut self,
        order: Option<&'q ast::OrderBy>,
        limit: Option<&LimitClause>,
        fetch: Option<&ast::Fetch>,
    ) -> Result<Tail<'q>> {
        let (count, offset) = match limit {
            Some(LimitClause::LimitOffset {
                limit,
                offset,
                limit_by,
            }) => {
                refuse(&[(!limit_by.is_empty(), "LIMIT BY")])?;
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            None => (None, None),
        };
        refuse(&[
            (
                order.is_some_and(|order| order.interpolate.is_some()),
                "INTERPOLATE",
            ),
            (
                fetch.is_some_and(|fetch| fetch.percent),
                "FETCH with PERCENT",
            ),
            (
                fetch.is_some() && count.is_some(),
                "LIMIT together with FETCH",
            ),
        ])?;
        let count = match fetch {
            Some(ast::Fetch { quantity: None, .. }) => Some(1),
            Some(fetch) => self.row_count(fetch.quantity.as_ref(), "FETCH")?,
            None => self.row_count(count, "LIMIT")?,
        };
        let offset = self.row_count(offset, "OFFSET")?.unwrap_or(0);
        crate::limits::check(
            offset as usize,
            crate::limits::MAX_ROWS,
            "OFFSET skips",
            "rows",
        )?;
        Ok(Tail {
            order,
            count,
            offset,
            with_ties: fetch.is_some_and(|fetch| fetch.with_ties),
        })
    }

    fn row_count(&mut self, expr: Option<&ast::Expr>, clause: &str) -> Result<Option<u64>> {
        let Some(expr) = expr else {
            return Ok(None);
        };
        let count = scalar::evaluate_constant(&scalar::cast(
            Expr::literal(self.constant(expr, clause)?),
            &DataType::Int64,
        )?)?;
        let negative =
            |_| PlanError::invalid(format!("{clause} must not be negative")).at(span_of(expr));
        count
            .value()
            .extract::<i64>()
            .map(|count| u64::try_from(count).map_err(negative))
            .transpose()
    }

    /// Keys of windows and aggregates, where a number is a number and an alias is no first choice.
    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        refuse(&[(keys.iter().any(|key| key.with_fill.is_some()), "WITH FILL")])?;
        keys.iter()
            .map(|key| sort_key(self.expr(&key.expr)?, key.options))
            .collect()
    }

    pub(super) fn result_order(&mut self, tail: &Tail<'_>, items: &[Item]) -> Result<Vec<SortKey>> {
        match tail.order.map(|order| &order.kind) {
            None => Ok(Vec::new()),
            Some(OrderByKind::All(options)) => items
                .iter()
                .map(|item| sort_key(item.value.clone(), *options))
                .collect(),
            Some(OrderByKind::Expressions(keys)) => {
                refuse(&[(keys.iter().any(|key| key.with_fill.is_some()), "WITH FILL")])?;
                keys.iter()
                    .map(|key| {
                        sort_key(
                            self.item_or_expr(&key.expr, items, "ORDER BY")?,
                            key.options,
                        )
                    })
                    .collect()
            }
        }
    }

    /// A result column by its number or name, or else any expression.
    pub(super) fn item_or_expr(
        &mut self,
        expr: &ast::Expr,
        items: &[Item],
        clause: &str,
    ) -> Result<Expr> {
        if let Some(item) = by_position(expr, items, clause)? {
            return Ok(item.value.clone());
        }
        let named = |name: &ast::Ident| {
            self.levels
                .last()
                .and_then(|level| level.alias(name))
                .or_else(|| {
                    items
                        .iter()
                        .find(|item| same_name(&item.name, &name.value))
                        .map(|item| &item.value)
                })
        };
        match expr {
            ast::Expr::Identifier(name) if let Some(value) = named(name) => Ok(value.clone()),
            // After a set operation, `t.a` can only mean the result's `a`.
            ast::Expr::CompoundIdentifier(parts)
                if let [_, name] = &parts[..]
                    && let Some(value) = named(name).cloned()
                    && self
                        .level()
                        .scope
                        .columns
                        .iter()
                        .all(|column| column.table.is_none()) =>
            {
                self.expr(expr).or(Ok(value))
            }
            _ => self.expr(expr),
        }
    }

    /// Orders and limits a result that is not a plain `SELECT`.
    pub(super) fn order_result(&mut self, bound: Bound, tail: &Tail<'_>) -> Result<Bound> {
        let items: Vec<_> = bound
            .columns
            .iter()
            .map(|(name, id)| Item {
                name: name.clone(),
                value: self.read(*id),
            })
            .collect();
        let (keys, mut level) = self.in_level(self.scope_of(None, &bound), |binder| {
            binder.result_order(tail, &items)
        })?;
        let node = level.attach(
            bound.node,
            &keys.iter().flat_map(|key| key.value.columns()).collect(),
            Phase::Windows,
            "this ORDER BY",
        )?;
        Ok(Bound {
            node: self.sort_and_limit(node, keys, tail)?,
            columns: bound.columns,
        })
    }

    pub(super) fn sort_and_limit(
        &mut self,
        mut node: Node,
        mut keys: Vec<SortKey>,
        tail: &Tail<'_>,
    ) -> Result<Node> {
        let mut count = tail.count;
        if tail.with_ties {
            if keys.is_empty() {
                return Err(PlanError::invalid("WITH TIES needs ORDER BY"));
            }
            let last = count.take().map_or(u64::MAX, |count| {
                if count == 0 {
                    0
                } else {
                    count.saturating_add(tail.offset)
                }
            });
            node = self.ranked_within(
                node,
                WindowCall::ranking(WindowFunction::Rank, Vec::new(), keys.clone()),
                last,
            );
        }
        keys.retain(|key| key.value.as_literal().is_none());
        Ok(node.then(Operator::Sort(keys)).then(Operator::Limit {
            offset: tail.offset,
            count,
        }))
    }

    /// Keeps the rows to which `ranking` gives at most `last`.
    pub(super) fn ranked_within(&mut self, node: Node, ranking: WindowCall, last: u64) -> Node {
        let rank = self.new_column("", DataType::Int64);
        let within = logic::compare_alike(
            Comparison::LessOrEqual,
            self.read(rank),
            Expr::literal(i64::try_from(last).unwrap_or(i64::MAX)),
        );
        node.then(Operator::Window(vec![(rank, ranking)]))
            .filter(vec![within])
    }
}

/// The result column that a bare number stands for.
pub(super) fn by_position<'i>(
    expr: &ast::Expr,
    items: &'i [Item],
    clause: &str,
) -> Result<Option<&'i Item>> {
    let ast::Expr::Value(ast::ValueWithSpan { value, span }) = expr else {
        return Ok(None);
    };
    match value {
        ast::Value::Number(digits, _) => {
            let item = digits
                .parse::<usize>()
                .ok()
                .and_then(|position| items.get(position.checked_sub(1)?));
            item.map(Some).ok_or_else(|| {
                PlanError::invalid(format!(
                    "{clause} {digits} is not a position from 1 to {}",
                    items.len()
                ))
                .at(*span)
            })
        }
        ast::Value::SingleQuotedString(_) if clause == "ORDER BY" => {
            Err(PlanError::invalid("ORDER BY a string has no effect")
                .with_help("put a column's name in double quotes")
                .at(*span))
        }
        _ => Ok(None),
    }
}
