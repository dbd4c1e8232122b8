//! Sends each statement to the code that answers it.

mod copy;
mod create;
mod describe;
mod explain;
mod information_schema;
mod show;
mod summarize;

use lakeql_sql::{Statement, parse_statement};
use polars::prelude::{DataFrame, IntoLazy, LazyFrame, SchemaRef};

pub(crate) use self::information_schema::InformationSchema;
use crate::{Result, Sql};

/// What a statement gives back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultKind {
    /// The rows of a query.
    Rows,
    /// Rows about tables or columns: `SHOW`, `DESCRIBE` or `SUMMARIZE`.
    Listing,
    /// One column of text to be read as it stands: `EXPLAIN` or `SHOW CREATE TABLE`.
    Text,
    /// Nothing but its effect: `CREATE`, `DROP`, `FLUSH TABLES`, or `COPY`, which counts its rows.
    Effect,
}

impl ResultKind {
    pub(crate) fn of(sql: &str) -> Result<Self> {
        Ok(match parse_statement(sql)? {
            Statement::Explain { .. } | Statement::ShowCreate(_) => Self::Text,
            Statement::Create(_)
            | Statement::Drop { .. }
            | Statement::FlushTables
            | Statement::Copy { .. } => Self::Effect,
            Statement::Query(_) => Self::Rows,
            _ => Self::Listing,
        })
    }
}

impl Sql {
    /// Runs the statement, and hands its result to `deliver`. See [`Sql::with_plan`] for when
    /// that is called again.
    pub(crate) fn run<T>(
        &self,
        may_repeat: impl Fn() -> bool,
        mut deliver: impl FnMut(LazyFrame, SchemaRef) -> Result<T>,
    ) -> Result<T> {
        self.check_cancellation()?;
        let _one_use = self.engine.0.options.context.reader.scan.cache.statement();
        let done = |()| DataFrame::empty();
        let rows = match parse_statement(&self.text)? {
            Statement::Query(query) => {
                return self.with_plan(&query, may_repeat, |it| {
                    deliver(it.plan.frame, it.plan.schema)
                });
            }
            Statement::Explain { analyze, query } => self.explain(&query, analyze),
            Statement::Describe(subject) => self.describe(&subject),
            Statement::DescribeHistory(subject) => self.describe_history(&subject),
            Statement::ShowCreate(subject) => self.show_create(&subject),
            Statement::Summarize(query) => self.summarize(&query),
            Statement::ShowSchemas => show::schemas(&self.engine),
            Statement::ShowTables { schema, like } => {
                show::tables(&self.engine, schema.as_ref(), like.as_deref())
            }
            Statement::FlushTables => self.engine.flush().map(warn_of_skipped).map(done),
            Statement::Create(create) => self.create(&create).map(done),
            Statement::Drop {
                kind,
                name,
                if_exists,
            } => self.drop(kind, &name, if_exists).map(done),
            Statement::Copy {
                query,
                path,
                options,
            } => self.copy(&query, &path, &options),
        }?;
        let schema = rows.schema().clone();
        deliver(rows.lazy(), schema)
    }
}

fn warn_of_skipped(report: crate::Registration) {
    for skipped in report.skipped {
        tracing::warn!("skipped {}: {}", skipped.path, skipped.reason);
    }
}
