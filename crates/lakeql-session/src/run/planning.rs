//! Takes a query from the user's text to a plan, and errors from the plan back to that text.

use std::sync::Arc;

use lakeql_plan::{Plan, PlanErrorKind, PlanOptions, plan_query};
use lakeql_sql::{QueryText, Rewrite, parse_query};
use polars::prelude::{PolarsError, Schema};
use sqlparser::ast::Query;

use super::{Scope, Sql};
use crate::{Error, ErrorKind, Result};

/// A plan with what it was made from.
pub(crate) struct Planned<'a> {
    pub plan: Plan,
    pub scope: &'a Scope<'a>,
    pub rewritten: &'a Rewrite,
}

impl Sql {
    /// Plans `query` and calls `run`. If a table can be read better after a failure, such as a
    /// CSV file with a late value that its sample did not foresee, both are done again for as long
    /// as `may_repeat` allows.
    pub(crate) fn with_plan<T>(
        &self,
        query: &QueryText,
        may_repeat: impl Fn() -> bool,
        mut run: impl FnMut(Planned<'_>) -> Result<T>,
    ) -> Result<T> {
        let in_statement = |error: Error| {
            let span = error.span().map(|span| query.statement_span(span));
            error.at(span)
        };
        let (scope, rewritten) = Scope::resolve(self, query.sql()).map_err(in_statement)?;
        let parsed = parse_query(rewritten.sql()).map_err(|error| Error::from(error).at(None))?;
        scope.open_ahead(&rewritten);
        let mut repeats = 0;
        loop {
            let plan = self.plan(&parsed, &scope, &rewritten).map_err(in_statement);
            let (scope, rewritten) = (&scope, &rewritten);
            let error = match plan.and_then(|plan| {
                run(Planned {
                    plan,
                    scope,
                    rewritten,
                })
            }) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            self.check_cancellation()?;
            repeats += 1;
            match as_scan_failure(&error) {
                Some(cause)
                    if repeats <= scope.table_count()
                        && may_repeat()
                        && scope.recover(&cause)? => {}
                _ => return Err(error.restored(|text| scope.restore(text))),
            }
        }
    }

    fn plan(&self, query: &Query, scope: &Scope, rewritten: &Rewrite) -> Result<Plan> {
        let _span = tracing::debug_span!("plan").entered();
        let watched = self.clone();
        let options = PlanOptions {
            parameters: self.parameters.clone(),
            optimize: self.engine.0.options.optimize,
            collect: Arc::new(move |frame| watched.collect_frame(frame)),
        };
        let mut plan = plan_query(query, scope, &options).map_err(|error| {
            let span = error.span.and_then(|span| rewritten.original_span(span));
            let error = Error::from_plan(error);
            let mut tables = rewritten.tables().iter();
            let named = tables.find(|table| Some(&table.name) == error.table());
            error.at(span.or(named.map(|table| table.span.clone())))
        })?;
        restore_headings(&mut plan, scope);
        Ok(plan)
    }
}

/// The error as tables are told of it, if a better reading of one could mend it. An unknown column
/// is such an error, since a large table takes its schema from a sample of its files.
fn as_scan_failure(error: &Error) -> Option<PolarsError> {
    if let Some(PlanErrorKind::Unknown {
        what: "column",
        name,
    }) = error.downcast_ref()
    {
        return Some(PolarsError::ColumnNotFound(name.clone().into()));
    }
    let unread = || PolarsError::ComputeError(error.to_string().into());
    error
        .downcast_ref()
        .cloned()
        .or((error.kind() == ErrorKind::Table).then(unread))
}

/// A subquery without an alias is headed by its own text, which names tables.
fn restore_headings(plan: &mut Plan, scope: &Scope) {
    let columns = plan.schema.iter();
    let restored: Schema = columns
        .map(|(name, data_type)| (scope.restore(name).into(), data_type.clone()))
        .collect();
    if restored != *plan.schema {
        let names = plan.schema.iter_names().zip(restored.iter_names());
        let renamed =
            names.map(|(old, new)| lakeql_table::exact_column(old.clone()).alias(new.clone()));
        plan.frame = plan.frame.clone().select(renamed.collect::<Vec<_>>());
        plan.schema = restored.into();
    }
}
