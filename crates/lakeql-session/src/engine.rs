//! The engine, and the ways to run a statement on it.

use std::fmt;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use polars::prelude::{DataFrame, LazyFrame};

use crate::tables::{Registry, Snapshots, Source};
use crate::{EngineOptions, Result, Sql};

/// Registered tables, and SQL over them.
///
/// Clones share everything. Any number of threads may call it at once, inside an async runtime
/// or not; the methods that are not `async` block until they are done.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<State>);

pub(crate) struct State {
    pub options: EngineOptions,
    /// Never held during I/O.
    pub registry: RwLock<Registry>,
    /// What `FLUSH TABLES` lists again. It is locked first, and for the whole of a flush.
    pub sources: Mutex<Vec<Source>>,
    pub snapshots: Snapshots,
}

impl Engine {
    /// An engine with no tables and the default settings.
    pub fn new() -> Self {
        Self::with_options(EngineOptions::new())
    }

    /// An engine with no tables.
    pub fn with_options(options: EngineOptions) -> Self {
        Self(Arc::new(State {
            snapshots: Snapshots::new(options.freshness),
            registry: RwLock::default(),
            sources: Mutex::default(),
            options: options.for_new_engine(),
        }))
    }

    /// Starts a statement that takes parameters, can be cancelled, or is read in another form.
    pub fn sql(&self, sql: impl Into<String>) -> Sql {
        Sql::new(self.clone(), sql.into())
    }

    /// Runs one statement, and returns all of its rows. See [`Sql::collect`].
    pub fn query(&self, sql: &str) -> Result<DataFrame> {
        self.sql(sql).collect()
    }

    /// Plans one query as a lazy frame, or runs any other statement. See [`Sql::lazy`].
    pub fn execute_sql(&self, sql: &str) -> Result<LazyFrame> {
        self.sql(sql).lazy()
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("tables", &self.0.registry.read().index.len())
            .field("freshness", &self.0.options.freshness)
            .finish_non_exhaustive()
    }
}
