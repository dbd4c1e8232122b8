//! The registered tables for those who want Polars' own SQL dialect.

use lakeql_sql::{private_alias, rewrite};
use polars_sql::SQLContext;

use crate::run::on_worker;
use crate::tables::{Entry, whole_frame};
use crate::{Engine, Error, Result};

impl Engine {
    /// A Polars SQL context that holds each table opened so far under its private alias, and
    /// each table in memory under its own name too.
    ///
    /// Call [`rewrite_sql`](Self::rewrite_sql) first, or register with `preload`, so that the
    /// tables are open.
    pub fn sql_context(&self) -> Result<SQLContext> {
        let engine = self.clone();
        on_worker(move || {
            let context = SQLContext::new();
            for (name, entry) in engine.entries() {
                let Some(table) = engine.open_table(&entry) else {
                    continue;
                };
                let frame = whole_frame(&*table).map_err(|cause| Error::in_table(&name, cause))?;
                if let Entry::Memory { .. } = entry {
                    context.register(&name.parts().join("."), frame.clone());
                }
                context.register(&private_alias(&name), frame);
            }
            Ok(context)
        })
    }

    /// Opens the tables that a query names, and returns the query with their private aliases,
    /// to be run on a [`sql_context`](Self::sql_context) made afterwards.
    pub fn rewrite_sql(&self, sql: &str) -> Result<String> {
        let (engine, sql) = (self.clone(), sql.to_owned());
        on_worker(move || {
            let rewritten = rewrite(&sql, &engine.0.registry.read().index)?;
            for table in rewritten.tables() {
                let refuse = |what| Error::unsupported(format!("{what} in Polars' dialect"));
                let opened = match engine.entry(&table.name)? {
                    _ if table.time_travel => Err(refuse("time travel")),
                    Entry::View(_) => Err(refuse("a view")),
                    Entry::Stored(stored) => engine.0.snapshots.get(&stored, None).map(drop),
                    Entry::Memory { .. } => Ok(()),
                };
                opened.map_err(|error| error.at(table.span.clone()))?;
            }
            Ok(rewritten.sql().to_owned())
        })
    }
}
