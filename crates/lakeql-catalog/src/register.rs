//! What a caller asks of a registration, and what discovery answers.

use lakeql_name::{NameError, NameFilter, NamePrefix};
use lakeql_source::Location;

use crate::TableDescriptor;

/// The most tables that one registration can hold.
pub const MAX_TABLES: usize = 1_000_000;

/// What to do about a folder or table that cannot be registered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnError {
    /// Fail, and register nothing.
    #[default]
    Raise,
    /// Register the rest, and list it in the report.
    Skip,
}

/// How to name and choose the tables of a root or a catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegisterOptions {
    /// The dotted parts that go in front of every name.
    pub prefix: Option<String>,
    /// If there are any, only tables that match one of these patterns are registered.
    pub include: Vec<String>,
    /// Tables that match one of these patterns are left out, and raise no errors.
    pub exclude: Vec<String>,
    /// What to do about errors.
    pub on_error: OnError,
    /// Whether the tables are to be opened at once rather than on first use.
    pub preload: bool,
    /// Format options, each as a pattern of table names, a key and a value. Later ones win.
    pub read_options: Vec<(String, String, String)>,
}

impl RegisterOptions {
    /// Every table, with no prefix, raising errors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the prefix, such as `prod` or `prod.eu`.
    #[must_use]
    pub fn logical_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = Some(prefix.into());
        self
    }

    /// Adds an include pattern, such as `sales.*`.
    #[must_use]
    pub fn include(mut self, pattern: impl Into<String>) -> Self {
        self.include.push(pattern.into());
        self
    }

    /// Adds an exclude pattern, such as `**.tmp_*`.
    #[must_use]
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.exclude.push(pattern.into());
        self
    }

    /// Sets what to do about errors.
    #[must_use]
    pub fn on_error(mut self, on_error: OnError) -> Self {
        self.on_error = on_error;
        self
    }

    /// Sets whether the tables are opened at once.
    #[must_use]
    pub fn preload(mut self, preload: bool) -> Self {
        self.preload = preload;
        self
    }

    /// Sets a format option for the file tables whose names match `pattern`.
    #[must_use]
    pub fn read_option(
        mut self,
        pattern: impl Into<String>,
        key: impl Into<String>,
        value: impl Into<String>,
    ) -> Self {
        self.read_options
            .push((pattern.into(), key.into(), value.into()));
        self
    }

    /// The prefix, parsed.
    pub fn name_prefix(&self) -> Result<NamePrefix, NameError> {
        self.prefix.as_deref().unwrap_or("").parse()
    }

    /// The include and exclude patterns, parsed.
    pub fn name_filter(&self) -> Result<NameFilter, NameError> {
        NameFilter::new(&self.include, &self.exclude)
    }
}

/// The tables that were found, and what was passed over.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// The tables, sorted by their names, which are distinct.
    pub tables: Vec<TableDescriptor>,
    /// A catalog's namespaces with the prefix in front, sorted. They need hold no table.
    pub schemas: Vec<Vec<String>>,
    /// The files and folders that hold them.
    pub roots: Vec<Location>,
    /// Whether there is one table, under a name that the user chose.
    pub named_by_user: bool,
    /// What could not be registered, under [`OnError::Skip`].
    pub skipped: Vec<Skipped>,
    /// The files that belong to no table.
    pub unclaimed: Vec<Location>,
}

/// Something that could not be registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// Its path, or its name in a catalog.
    pub path: String,
    /// Why.
    pub reason: String,
}
