//! What an engine can say of its tables without opening one.

use std::sync::Arc;

use lakeql_name::{TableName, WrittenPart};
use lakeql_sql::WrittenName;
use lakeql_table::Table;

use super::Entry;
use crate::{Engine, Error, ErrorKind, Result};

/// A table or a view, as `SHOW TABLES` lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableInfo {
    /// The canonical name.
    pub name: TableName,
    /// The format's key, such as `delta` or `csv`; else `memory` or `view`.
    pub format: String,
    /// Where it is stored, without credentials.
    pub location: Option<String>,
}

impl TableInfo {
    pub(crate) fn new(name: &TableName, entry: &Entry) -> Self {
        let format = match entry {
            Entry::Stored(stored) => &stored.descriptor.format,
            Entry::Memory { .. } => "memory",
            Entry::View(_) => "view",
        };
        Self {
            name: name.clone(),
            format: format.to_owned(),
            location: entry.stored().map(|it| it.descriptor.source.clone()),
        }
    }
}

impl Engine {
    /// Every table and view, in the order of their names.
    pub fn tables(&self) -> Vec<TableInfo> {
        let info = |(name, entry): &(TableName, Entry)| TableInfo::new(name, entry);
        self.entries().iter().map(info).collect()
    }

    /// The canonical name that a dotted name means in SQL.
    pub fn resolve(&self, name: &str) -> Result<TableName> {
        let (parts, span) = (WrittenPart::split(name)?, 0..name.len());
        Ok(self.find(&WrittenName { parts, span })?.0)
    }

    pub(crate) fn find(&self, written: &WrittenName) -> Result<(TableName, Entry)> {
        match self.0.registry.read().index.resolve(&written.parts) {
            Ok((name, entry)) => Ok((name.clone(), entry.clone())),
            Err(error) => Err(error.at(written.span.clone()).into()),
        }
    }

    pub(crate) fn entry(&self, name: &TableName) -> Result<Entry> {
        let entry = self.0.registry.read().index.get(name).cloned();
        entry.ok_or_else(|| Error::new(ErrorKind::UnknownTable, format!("`{name}` was dropped")))
    }

    pub(crate) fn entries(&self) -> Vec<(TableName, Entry)> {
        let registry = self.0.registry.read();
        let entries = registry.index.iter().map(|it| (it.0.clone(), it.1.clone()));
        let mut entries: Vec<_> = entries.collect();
        drop(registry);
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    /// The entry's table, if it is open already.
    pub(crate) fn open_table(&self, entry: &Entry) -> Option<Arc<dyn Table>> {
        match entry {
            Entry::Stored(stored) => self.0.snapshots.last(stored),
            Entry::Memory { table, .. } => Some(table.clone()),
            Entry::View(_) => None,
        }
    }
}
