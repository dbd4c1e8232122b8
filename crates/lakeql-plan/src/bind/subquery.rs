//! Subqueries in expressions. Each becomes a join that adds its answer as a column.

use lakeql_table::Comparison;
use polars::prelude::DataType;
use sqlparser::ast::{self, Spanned};

use super::pending::{Pending, Work};
use super::{Binder, Bound, refuse};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::functions::list;
use crate::scalar::{logic, types};
use crate::tree::{Aggregate, AggregateCall, ColumnId, Expr, JoinKind, Node, Operator};

impl Binder<'_> {
    fn subquery(&mut self, query: &ast::Query, width: Option<usize>) -> Result<Bound> {
        refuse(&[(
            self.levels.last().is_some_and(|level| level.is_lambda),
            "a subquery inside a lambda",
        )])?;
        let bound = self.query(query)?;
        match width {
            Some(width) if width != bound.columns.len() => Err(PlanError::invalid(format!(
                "the subquery has {} columns, not {width}",
                bound.columns.len()
            ))
            .at(query.span())),
            _ => Ok(bound),
        }
    }

    fn add_subquery(&mut self, node: Node, kind: JoinKind, makes: Vec<ColumnId>) {
        self.level().pending.push(Pending {
            makes,
            work: Work::Subquery(node, kind),
            span: sqlparser::tokenizer::Span::empty(),
        });
    }

    /// The values of the subquery's only row: NULLs if it has none, and an error if it has several.
    pub(super) fn single_row(&mut self, query: &ast::Query, width: usize) -> Result<Vec<Expr>> {
        let Bound { node, columns } = self.subquery(query, Some(width))?;
        let values: Vec<_> = columns.iter().map(|(_, id)| self.read(*id)).collect();
        let rows = node.row_bounds();
        if rows == (1, Some(1)) {
            self.add_subquery(
                node,
                JoinKind::Inner,
                columns.into_iter().map(|(_, id)| id).collect(),
            );
            return Ok(values);
        }
        let mut calls: Vec<_> = values
            .into_iter()
            .map(|value| {
                (
                    self.tree.columns.add_for(&value),
                    AggregateCall::new(Aggregate::First, vec![value]),
                )
            })
            .collect();
        let mut values: Vec<_> = calls.iter().map(|(id, _)| self.read(*id)).collect();
        if rows.1.is_none_or(|most| most > 1) {
            let count = self.new_column("", DataType::Int64);
            calls.push((count, AggregateCall::new(Aggregate::CountRows, Vec::new())));
            values = values
                .into_iter()
                .map(|value| logic::only_row(value, self.read(count)))
                .collect();
        }
        let makes = calls.iter().map(|(id, _)| *id).collect();
        self.add_subquery(
            node.then(Operator::Aggregate {
                keys: Vec::new(),
                calls,
            }),
            JoinKind::Inner,
            makes,
        );
        Ok(values)
    }

    /// `ARRAY(subquery)`
    pub(super) fn list_of_rows(&mut self, query: &ast::Query) -> Result<Expr> {
        let Bound { node, columns } = self.subquery(query, Some(1))?;
        let value = self.read(columns[0].1);
        let id = self.new_column("", types::list_of(value.data_type().clone()));
        let mut call = AggregateCall::new(Aggregate::List, vec![value]);
        let sorted = if let Operator::Limit { .. } = node.operator {
            &node.inputs[0]
        } else {
            &node
        };
        if let Operator::Sort(keys) = &sorted.operator {
            call.order.clone_from(keys);
        }
        self.add_subquery(
            node.then(Operator::Aggregate {
                keys: Vec::new(),
                calls: vec![(id, call)],
            }),
            JoinKind::Inner,
            vec![id],
        );
        logic::coalesce(vec![self.read(id), list::make(Vec::new())?])
    }

    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Expr> {
        let bound = self.subquery(query, None)?;
        Ok(self.mark(bound.node, None))
    }

    /// `left <comparison> ANY (subquery or list)`
    pub(super) fn any(
        &mut self,
        left: &ast::Expr,
        comparison: Comparison,
        right: &ast::Expr,
    ) -> Result<Expr> {
        if let ast::Expr::Subquery(query) = right {
            return self.any_row(left, comparison, query);
        }
        let (left, list) = (self.expr(left)?, self.expr(right)?);
        let list = crate::scalar::functions::Call {
            name: "ANY",
            args: vec![list],
        }
        .arg(0, crate::scalar::functions::Param::List)?;
        let item = self.new_column("", list::item_type(list.data_type()));
        let test = logic::compare(comparison, left, self.read(item))?;
        refuse(&[(
            self.levels.last().is_some_and(|level| level.is_lambda),
            "ANY or ALL inside a lambda",
        )])?;
        Ok(self.mark(
            Node::one_row().then(Operator::Unnest(vec![(item, list)])),
            Some(test),
        ))
    }

    pub(super) fn any_row(
        &mut self,
        left: &ast::Expr,
        comparison: Comparison,
        query: &ast::Query,
    ) -> Result<Expr> {
        let left = self.row(left)?;
        let bound = self.subquery(query, Some(left.len()))?;
        let right: Vec<_> = bound.columns.iter().map(|(_, id)| self.read(*id)).collect();
        Ok(self.mark(
            bound.node,
            Some(logic::compare_rows(comparison, &left, &right)?),
        ))
    }

    fn mark(&mut self, node: Node, test: Option<Expr>) -> Expr {
        let mark = self.new_column("", DataType::Boolean);
        self.add_subquery(node, JoinKind::Mark { mark, test }, vec![mark]);
        self.read(mark)
    }
}
