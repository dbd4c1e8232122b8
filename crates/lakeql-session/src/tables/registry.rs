//! The names of an engine, and the rules for two things that claim one name. No I/O.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lakeql_catalog::TableDescriptor;
use lakeql_name::{TableName, display_parts};
use lakeql_source::Location;
use lakeql_sql::{NameOrigin, SuffixIndex};
use lakeql_table::Table;
use sqlparser::ast::Query;

use crate::{Error, ErrorKind, Result};

/// What a name stands for.
#[derive(Clone)]
pub(crate) enum Entry {
    Stored(Arc<Stored>),
    Memory {
        table: Arc<dyn Table>,
        /// Whether SQL made it, and so may drop it.
        from_sql: bool,
    },
    View(Arc<View>),
}

/// A table that discovery found.
pub(crate) struct Stored {
    /// The key of its snapshots. A later table of the same name has another.
    pub id: u64,
    pub descriptor: TableDescriptor,
    pub origin: NameOrigin,
    pub in_catalog: bool,
}

pub(crate) struct View {
    /// The definition as the user wrote it.
    pub sql: String,
    /// The definition over private aliases, so that its names keep their meaning.
    pub query: Arc<Query>,
    pub reads: Vec<TableName>,
    pub columns: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Registry {
    pub index: SuffixIndex<Entry>,
    /// The folders and files that registrations named.
    pub roots: Vec<Location>,
    /// The catalogs' namespaces, which exist even without tables.
    pub namespaces: HashSet<Vec<String>>,
}

impl Stored {
    pub fn new(descriptor: TableDescriptor, origin: NameOrigin, in_catalog: bool) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            descriptor,
            origin,
            in_catalog,
        })
    }

    pub fn name(&self) -> &TableName {
        &self.descriptor.name
    }
}

impl Entry {
    pub fn stored(&self) -> Option<&Arc<Stored>> {
        match self {
            Self::Stored(stored) => Some(stored),
            _ => None,
        }
    }

    fn is_in_catalog(&self) -> bool {
        self.stored().is_some_and(|stored| stored.in_catalog)
    }
}

impl Registry {
    /// The registered table with the name and the source of `table`, or else `table`.
    pub fn known_or(&self, table: Arc<Stored>) -> Arc<Stored> {
        let known = self.index.get(table.name()).and_then(Entry::stored);
        let same = known.filter(|known| known.descriptor.source == table.descriptor.source);
        same.cloned().unwrap_or(table)
    }

    /// Adds every table or none.
    pub fn add_stored(&mut self, tables: &[Arc<Stored>]) -> Result<()> {
        let mut added = Vec::with_capacity(tables.len());
        for table in tables {
            match self.index.get(table.name()) {
                None => added.push(table),
                Some(Entry::Stored(old)) if old.descriptor.source == table.descriptor.source => {}
                Some(old) if old.is_in_catalog() == table.in_catalog => {
                    return Err(name_taken(table.name(), old)
                        .with_help("register one of the two under a prefix, or exclude it"));
                }
                Some(_) => {
                    warn_hidden("table", table.name().parts());
                    added.extend((!table.in_catalog).then_some(table));
                }
            }
        }
        for table in added {
            let entry = Entry::Stored(table.clone());
            self.index.insert(table.name().clone(), table.origin, entry);
        }
        Ok(())
    }

    /// Adds a table of the host's under a name that only a catalog may have used.
    pub fn add_memory(&mut self, name: TableName, table: Arc<dyn Table>) -> Result<()> {
        match self.index.get(&name) {
            Some(old) if old.is_in_catalog() => warn_hidden("table", name.parts()),
            Some(Entry::Memory { table: old, .. }) if Arc::ptr_eq(old, &table) => {}
            Some(old) => return Err(name_taken(&name, old)),
            None => {}
        }
        let from_sql = false;
        let entry = Entry::Memory { table, from_sql };
        self.index.insert(name, NameOrigin::Chosen, entry);
        Ok(())
    }

    /// Takes out the catalogs' namespaces that have the name of a folder of tables.
    pub fn hide_shadowed_namespaces(&mut self) {
        let stored = || self.index.iter().filter_map(|(_, entry)| entry.stored());
        let local: HashSet<_> = stored()
            .filter(|table| !table.in_catalog && table.origin == NameOrigin::Discovered)
            .map(|table| table.name().schema())
            .collect();
        let hidden: Vec<_> = stored()
            .filter(|table| table.in_catalog && local.contains(table.name().schema()))
            .map(|table| table.name().clone())
            .collect();
        let mut warned = HashSet::new();
        for name in &hidden {
            if warned.insert(name.schema()) {
                warn_hidden("namespace", name.schema());
            }
            self.index.remove(name);
        }
    }
}

fn warn_hidden(what: &str, name: &[String]) {
    let name = display_parts(name);
    tracing::warn!("the catalog's {what} `{name}` is hidden by a local one of the same name");
}

pub(crate) fn name_taken(name: &TableName, by: &Entry) -> Error {
    let holder = match by {
        Entry::Stored(stored) => format!("the table at {}", stored.descriptor.source),
        Entry::Memory { .. } => "a table in memory".to_owned(),
        Entry::View(_) => "a view".to_owned(),
    };
    let message = format!("the name `{name}` is taken by {holder}");
    Error::new(ErrorKind::NameTaken, message)
}
