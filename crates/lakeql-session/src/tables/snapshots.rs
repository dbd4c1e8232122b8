//! Opens each stored table once, and keeps its snapshot as fresh as the settings ask.

use std::sync::Arc;

use lakeql_sql::Bindings;
use lakeql_table::{Table, TimeTravel};

use super::Stored;
use crate::run::map_on_workers;
use crate::{Engine, Error, Freshness, Result};

pub(crate) struct Snapshots {
    freshness: Freshness,
    bindings: Bindings<(u64, Option<TimeTravel>), Arc<dyn Table>>,
}

impl Snapshots {
    pub fn new(freshness: Freshness) -> Self {
        Self {
            freshness,
            bindings: Bindings::new(),
        }
    }

    /// The snapshot that a statement starting now reads.
    pub fn get(&self, stored: &Stored, at: Option<&TimeTravel>) -> Result<Arc<dyn Table>> {
        let _span = tracing::debug_span!("bind", table = %stored.name()).entered();
        let failed = |cause| Error::in_table(stored.name(), cause);
        let open = || stored.descriptor.opener.open(at).map_err(failed);
        let key = (stored.id, at.cloned());
        if self.freshness == Freshness::Pinned {
            return self.bindings.get_or_bind(&key, open);
        }
        if at.is_some() {
            // A branch moves, a time may lie ahead, and a table may be made anew.
            return open();
        }
        let mut opened_here = false;
        let table = self.bindings.get_or_bind(&key, || {
            opened_here = true;
            open()
        })?;
        if opened_here {
            return Ok(table);
        }
        match table.refresh().map_err(failed)? {
            Some(newer) => {
                self.bindings.rebind(&key, newer.clone());
                Ok(newer)
            }
            None => Ok(table),
        }
    }

    /// The snapshot last read, without any I/O.
    pub fn last(&self, stored: &Stored) -> Option<Arc<dyn Table>> {
        self.bindings.get(&(stored.id, None))
    }

    pub fn replace(&self, stored: &Stored, table: Arc<dyn Table>) {
        self.bindings.rebind(&(stored.id, None), table);
    }

    pub fn retain(&self, keep: impl Fn(u64) -> bool) {
        self.bindings.retain(|(id, _)| keep(*id));
    }
}

impl Engine {
    /// The current snapshots of `tables`, read side by side since each may wait for a store.
    pub(crate) fn snapshots_of(
        &self,
        tables: Vec<Arc<Stored>>,
        are_joined: bool,
    ) -> Vec<Result<Arc<dyn Table>>> {
        let snapshots = &self.0.snapshots;
        let is_settled = |table: &Arc<Stored>| snapshots.last(table).is_some();
        if snapshots.freshness == Freshness::Pinned && tables.iter().all(is_settled) {
            return tables.iter().map(|it| snapshots.get(it, None)).collect();
        }
        let engine = self.clone();
        map_on_workers(tables, move |table| {
            let snapshot = engine.0.snapshots.get(table, None)?;
            if are_joined {
                snapshot.prepare();
            }
            Ok(snapshot)
        })
    }
}
