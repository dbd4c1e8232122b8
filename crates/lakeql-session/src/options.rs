//! The settings of an engine.

use lakeql_catalog::{OpenContext, TypeProfile};
use lakeql_format::FormatRegistry;
use lakeql_scan::{ColumnCache, ScanOptions};
use lakeql_source::{Location, Stores};

/// Which snapshot of a table a statement reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Freshness {
    /// The current one: each statement first checks whether the table has changed.
    #[default]
    Current,
    /// The first one that the engine read.
    Pinned,
}

/// The settings of an [`Engine`](crate::Engine).
#[derive(Clone)]
#[must_use]
pub struct EngineOptions {
    pub(crate) context: OpenContext,
    pub(crate) freshness: Freshness,
    pub(crate) optimize: bool,
    pub(crate) allowed_roots: Vec<Location>,
    pub(crate) any_path: bool,
    cache_size: Option<u64>,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self {
            context: OpenContext::default(),
            freshness: Freshness::default(),
            optimize: true,
            allowed_roots: Vec::new(),
            any_path: false,
            cache_size: None,
        }
    }
}

impl EngineOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets which snapshot of a table each statement reads.
    pub fn freshness(mut self, freshness: Freshness) -> Self {
        self.freshness = freshness;
        self
    }

    /// Sets the memory for decoded columns kept between queries. Zero keeps none.
    pub fn cache_size(mut self, bytes: u64) -> Self {
        self.cache_size = Some(bytes);
        self
    }

    /// Sets the credentials and endpoints, as [`Stores`] or as
    /// [`StorageOptions`](lakeql_source::StorageOptions).
    pub fn stores(mut self, stores: impl Into<Stores>) -> Self {
        self.context.reader.stores = stores.into();
        self
    }

    /// Sets the format handlers, such as the built-in ones and one of the caller's own.
    pub fn formats(mut self, formats: FormatRegistry) -> Self {
        self.context.reader.formats = formats;
        self
    }

    /// Sets how Parquet files are scanned. The cache is set by [`cache_size`](Self::cache_size).
    pub fn scan(mut self, scan: ScanOptions) -> Self {
        self.context.reader.scan = scan;
        self
    }

    /// Sets which column types a Delta or Iceberg table may have.
    pub fn type_profile(mut self, types: TypeProfile) -> Self {
        self.context.types = types;
        self
    }

    /// Turns the planner's shortcuts on or off. Answers are the same either way.
    pub fn optimize(mut self, optimize: bool) -> Self {
        self.optimize = optimize;
        self
    }

    /// Lets paths in SQL and in tables' metadata lead below `root`, as if it were registered.
    pub fn allow_root(mut self, root: Location) -> Self {
        self.allowed_roots.push(root);
        self
    }

    /// Lets SQL read and write any path. Paths in tables' metadata stay confined.
    pub fn allow_any_path(mut self) -> Self {
        self.any_path = true;
        self
    }

    /// Makes the parts that engines built from clones of these options must not share.
    pub(crate) fn for_new_engine(mut self) -> Self {
        let bytes = self.cache_size.unwrap_or_else(ColumnCache::default_size);
        self.context.reader.scan.cache = ColumnCache::new(bytes);
        self.context.allowed = Default::default();
        for root in &self.allowed_roots {
            self.context.allowed.allow(root.clone());
        }
        self
    }
}
