//! The sources in `FROM`: tables, views, CTEs and subqueries.

use lakeql_table::TimeTravel;
use polars::prelude::DataType;
use sqlparser::ast::{self, Ident, TableFactor, TableVersion};

use super::scope::Scope;
use super::{Binder, name_parts, refuse, span_of};
use crate::error::Result;
use crate::scalar::{self, types};
use crate::tree::{Expr, Node, Operator, Scan};
use crate::{PlanError, Relation, RelationRequest};

pub(super) type Source = (Node, Scope);

impl Binder<'_> {
    pub(super) fn source(&mut self, source: &TableFactor) -> Result<Source> {
        let ((node, scope), alias) = match source {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_hints,
            } => {
                refuse(&[
                    (
                        !with_hints.is_empty() || !index_hints.is_empty(),
                        "a table hint",
                    ),
                    (!partitions.is_empty(), "PARTITION after a table"),
                    (json_path.is_some(), "a path after a table"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (
                        args.as_ref().is_some_and(|args| args.settings.is_some()),
                        "SETTINGS",
                    ),
                    (
                        args.is_some() && version.is_some(),
                        "time travel on a table function",
                    ),
                    (
                        args.is_none() && *with_ordinality,
                        "WITH ORDINALITY on a table",
                    ),
                ])?;
                let span = ast::Spanned::span(name);
                let source = match args {
                    Some(args) => {
                        self.table_function(name, &args.args, *with_ordinality, alias.as_ref())
                    }
                    None => self.table(&name_parts(name)?, version.as_ref()),
                };
                (source.map_err(|error| error.at(span))?, alias)
            }
            TableFactor::Function {
                lateral: _,
                name,
                args,
                with_ordinality,
                alias,
            } => (
                self.table_function(name, args, *with_ordinality, alias.as_ref())?,
                alias,
            ),
            TableFactor::Derived {
                lateral: _,
                subquery,
                alias,
                sample,
            } => {
                refuse(&[(sample.is_some(), "TABLESAMPLE")])?;
                let bound = self.query(subquery)?;
                let scope = self.scope_of(Some("unnamed_subquery"), &bound);
                ((bound.node, scope), alias)
            }
            TableFactor::NestedJoin {
                table_with_joins,
                alias,
            } => (
                self.nested(|binder| binder.joined(table_with_joins))?,
                alias,
            ),
            TableFactor::Pivot { .. } => {
                return Err(PlanError::unsupported("PIVOT").with_help("use aggregates with FILTER"));
            }
            TableFactor::Unpivot { .. } => {
                return Err(PlanError::unsupported("UNPIVOT")
                    .with_help("use UNION ALL, or unnest over lists"));
            }
            other => {
                return Err(PlanError::unsupported(format!("`{other}` in FROM"))
                    .at(ast::Spanned::span(other)));
            }
        };
        let function = scope
            .columns
            .first()
            .and_then(|column| column.function.clone());
        let mut scope = scope.aliased(alias.as_ref())?;
        if let Some(first) = scope
            .columns
            .first_mut()
            .filter(|_| alias.as_ref().is_some_and(|alias| alias.columns.is_empty()))
        {
            first.function = function;
        }
        Ok((node, scope))
    }

    fn table(&mut self, name: &[Ident], version: Option<&TableVersion>) -> Result<Source> {
        let last = name.last().map_or("", |part| part.value.as_str());
        if let [path] = name
            && path.quote_style == Some('\'')
        {
            refuse(&[(version.is_some(), "time travel on a path")])?;
            let stem = last
                .rsplit(['/', '\\'])
                .next()
                .and_then(|file| file.split('.').next())
                .unwrap_or_default();
            return self.relation(RelationRequest::Path(last), stem, || {
                PlanError::unknown("path", last)
            });
        }
        if name.len() == 1
            && let Some(bound) = self.cte(last)?
        {
            refuse(&[(version.is_some(), "time travel on a CTE")])?;
            let scope = self.scope_of(Some(last), &bound);
            return Ok((bound.node, scope));
        }
        let at = version
            .map(|version| self.time_travel(version))
            .transpose()?;
        self.relation(RelationRequest::Named { name, at }, last, || {
            PlanError::unknown("table", ast::ObjectName::from(name.to_vec()))
        })
    }

    fn time_travel(&mut self, version: &TableVersion) -> Result<TimeTravel> {
        let (expr, to) = match version {
            TableVersion::VersionAsOf(expr) => (expr, DataType::Int64),
            TableVersion::TimestampAsOf(expr) => (expr, types::TIMESTAMP_UTC),
            other => return Err(PlanError::unsupported(format!("`{other}`"))),
        };
        let value = Expr::literal(self.constant(expr, "time travel")?);
        if let Some(reference) = value.as_text().filter(|_| to.is_integer()) {
            return Ok(TimeTravel::Reference(reference.to_owned()));
        }
        let number = scalar::evaluate_constant(&scalar::cast(value, &to)?)?
            .value()
            .extract::<i64>();
        let number =
            number.ok_or_else(|| PlanError::invalid("cannot travel to NULL").at(span_of(expr)))?;
        Ok(if to.is_integer() {
            TimeTravel::Version(number)
        } else {
            TimeTravel::Timestamp(number)
        })
    }

    /// What the caller supplies for `request`, known to the query as `alias`.
    pub(super) fn relation(
        &mut self,
        request: RelationRequest<'_>,
        alias: &str,
        unknown: impl FnOnce() -> PlanError,
    ) -> Result<Source> {
        match self.relations.relation(request)?.ok_or_else(unknown)? {
            Relation::Table { name, table } => {
                let (mut columns, mut values) = (Vec::new(), Vec::new());
                for (name, stored) in table.schema().iter() {
                    let id = self.new_column(name, stored.clone());
                    columns.push((id, name.clone()));
                    values.push((
                        name.to_string(),
                        scalar::cast(self.read(id), &types::sql_type(stored))?,
                    ));
                }
                self.tree.check_size()?;
                Ok((
                    Node::leaf(Operator::Scan(Scan::new(name, table, columns))),
                    Scope::of(Some(alias), values),
                ))
            }
            Relation::View {
                name,
                query,
                columns,
            } => {
                if self.views.contains(&name) {
                    return Err(PlanError::invalid(format!(
                        "the view `{name}` is defined by itself"
                    )));
                }
                // A view sees neither the columns nor the CTEs of the query that uses it.
                self.views.push(name);
                let hidden = (
                    std::mem::take(&mut self.levels),
                    std::mem::take(&mut self.ctes),
                );
                let bound = self.query(&query);
                (self.levels, self.ctes) = hidden;
                let name = self.views.pop().unwrap_or_default();
                let mut bound = bound?;
                if columns.len() > bound.columns.len() {
                    return Err(PlanError::invalid(format!(
                        "the view `{name}` names more columns than its query has"
                    )));
                }
                bound
                    .columns
                    .iter_mut()
                    .zip(columns)
                    .for_each(|((own, _), name)| *own = name);
                let scope = self.scope_of(Some(alias), &bound);
                Ok((bound.node, scope))
            }
        }
    }
}
