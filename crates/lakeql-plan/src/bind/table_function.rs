//! Functions in `FROM`, and `VALUES`.

use std::sync::Arc;

use polars::prelude::{DataFrame, DataType, IntoColumn, Series};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::calls::plain_arguments;
use super::from::Source;
use super::pending::Phase;
use super::scope::Scope;
use super::{Binder, Bound};
use crate::error::Result;
use crate::limits::{self, MAX_ROWS};
use crate::scalar::functions::{self, Call, Param, list, series};
use crate::scalar::{self, types};
use crate::series_table::SeriesTable;
use crate::tree::{Expr, Node, Operator, Scan};
use crate::{Argument, PlanError, RelationRequest};

impl Binder<'_> {
    pub(super) fn table_function(
        &mut self,
        name: &ast::ObjectName,
        args: &[FunctionArg],
        ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Source> {
        let name = name.to_string().to_lowercase();
        let Some(own) = ["unnest", "range", "generate_series"]
            .into_iter()
            .find(|own| *own == name)
        else {
            super::refuse(&[(ordinality, "WITH ORDINALITY on this function")])?;
            let arguments = args
                .iter()
                .map(|arg| self.table_argument(arg, &name))
                .collect::<Result<_>>()?;
            return self.relation(
                RelationRequest::Function {
                    name: &name,
                    arguments,
                },
                &name,
                || PlanError::unknown("table function", &name),
            );
        };
        let (args, mut level) = self.in_level(Scope::default(), |binder| {
            binder.exprs(plain_arguments(args)?)
        })?;
        let column_name = alias
            .filter(|alias| alias.columns.is_empty())
            .map_or(own, |alias| &alias.name.value)
            .to_owned();
        let call = Call::new(
            own,
            args,
            &(1..=if own == "unnest" { usize::MAX } else { 3 }),
        )?;
        let mut lists = if own == "unnest" {
            call.typed(&[Param::List])?
        } else if let Some((start, stop, step)) =
            series::as_integers(&series::bounds(&call)?).filter(|_| !ordinality)
        {
            let length = usize::try_from(series::length(start, stop, step, own != "range"))
                .unwrap_or(usize::MAX);
            limits::check(length, MAX_ROWS, "the series has", "rows")?;
            let id = self.new_column(own, DataType::Int64);
            let scan = Scan::new(
                own.to_owned(),
                Arc::new(SeriesTable {
                    start,
                    step,
                    length,
                }),
                vec![(id, SeriesTable::COLUMN)],
            );
            return Ok((
                Node::leaf(Operator::Scan(scan)),
                function_scope(own, [(column_name, self.read(id))]),
            ));
        } else {
            vec![functions::call(own, call.args)?]
        };
        let mut names = vec![column_name; lists.len()];
        if ordinality {
            let lengths = lists
                .iter()
                .map(|list| functions::call("array_length", vec![list.clone()]))
                .collect::<Result<_>>()?;
            lists.push(functions::call(
                "generate_series",
                vec![Expr::literal(1), functions::call("greatest", lengths)?],
            )?);
            names.push("ordinality".to_owned());
        }
        let node = level.attach(
            Node::one_row(),
            &lists.iter().flat_map(Expr::columns).collect(),
            Phase::Rows,
            "FROM",
        )?;
        let items: Vec<_> = lists
            .into_iter()
            .map(|list| {
                (
                    self.new_column(own, list::item_type(list.data_type())),
                    list,
                )
            })
            .collect();
        let scope = function_scope(
            own,
            super::distinct_names(names)
                .into_iter()
                .zip(items.iter().map(|(id, _)| self.read(*id))),
        );
        Ok((node.then(Operator::Unnest(items)), scope))
    }

    fn table_argument(&mut self, arg: &FunctionArg, function: &str) -> Result<Argument> {
        let (name, expr) = match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => (None, expr),
            FunctionArg::Named {
                name,
                arg: FunctionArgExpr::Expr(expr),
                ..
            }
            | FunctionArg::ExprNamed {
                name: ast::Expr::Identifier(name),
                arg: FunctionArgExpr::Expr(expr),
                ..
            } => (Some(name.value.to_lowercase()), expr),
            other => return Err(PlanError::unsupported(format!("the argument `{other}`"))),
        };
        Ok(Argument {
            name,
            value: self
                .constant(expr, &format!("the arguments of {function}"))?
                .into_value(),
        })
    }

    pub(super) fn values(&mut self, values: &ast::Values) -> Result<Bound> {
        let width = values.rows.first().map_or(0, |row| row.content.len());
        if width == 0 || values.rows.iter().any(|row| row.content.len() != width) {
            return Err(PlanError::invalid(
                "every row of VALUES must have the same number of values, and at least one",
            ));
        }
        let (mut rows, mut levels) = (Vec::new(), Vec::new());
        for row in &values.rows {
            let (row, level) =
                self.in_level(Scope::default(), |binder| binder.exprs(&row.content))?;
            rows.push(row);
            levels.push(level);
        }
        let mut columns = Vec::new();
        for at in 0..width {
            let column = types::unify(
                rows.iter().map(|row| row[at].clone()).collect(),
                "a column of VALUES",
            )?;
            columns.push((
                format!("col{at}"),
                self.new_column(&format!("col{at}"), column[0].data_type().clone()),
            ));
            rows.iter_mut()
                .zip(column)
                .for_each(|(row, value)| row[at] = value);
        }
        let ids = columns.iter().map(|(_, id)| *id);
        if rows.iter().flatten().all(Expr::is_constant) {
            let mut data = Vec::new();
            for (at, id) in ids.clone().enumerate() {
                let mut column = Series::new_empty(id.physical(), self.tree.columns.data_type(id));
                for row in &rows {
                    column
                        .append(&scalar::evaluate_constant(&row[at])?.into_series(id.physical()))?;
                }
                data.push(column.rechunk().into_column());
            }
            return Ok(Bound {
                node: Node::leaf(Operator::Rows(
                    DataFrame::new(rows.len(), data)?,
                    ids.zip(0..).collect(),
                )),
                columns,
            });
        }
        let inputs = levels.iter_mut().zip(&rows).map(|(level, row)| {
            level.attach(
                Node::one_row(),
                &row.iter().flat_map(Expr::columns).collect(),
                Phase::Rows,
                "VALUES",
            )
        });
        Ok(Bound {
            node: Node {
                inputs: inputs.collect::<Result<_>>()?,
                operator: Operator::Union {
                    columns: ids.collect(),
                    sources: rows,
                },
            },
            columns,
        })
    }
}

fn function_scope(function: &str, columns: impl IntoIterator<Item = (String, Expr)>) -> Scope {
    let mut scope = Scope::of(Some(function), columns);
    scope.columns[0].function = Some(function.to_owned());
    scope
}
