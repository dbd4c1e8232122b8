//! Lists every source again, so that new tables appear and dropped ones go.

use std::collections::HashSet;

use lakeql_sql::NameOrigin;

use super::{Entry, Registration, Registry};
use crate::run::on_worker;
use crate::{Engine, Freshness, Result};

impl Engine {
    /// Lists every lake and catalog again, as `FLUSH TABLES` does. If one fails, nothing changes.
    ///
    /// Views and tables in memory stay, and so do pinned snapshots.
    pub fn flush_tables(&self) -> Result<Registration> {
        let engine = self.clone();
        on_worker(move || engine.flush())
    }

    pub(crate) fn flush(&self) -> Result<Registration> {
        let sources = self.0.sources.lock();
        let (mut next, mut report) = (Registry::default(), Registration::default());
        for source in sources.iter() {
            let (mut tables, found) = source.discover(&self.0.options.context)?;
            if self.0.options.freshness == Freshness::Pinned {
                tables = self.known_or(tables);
            }
            next.namespaces.extend(found.schemas);
            report.skipped.extend(found.skipped);
            report.unclaimed.extend(found.unclaimed);
            next.add_stored(&self.preloaded(tables, &source.options, &mut report.skipped)?)?;
        }
        next.hide_shadowed_namespaces();

        let mut registry = self.0.registry.write();
        let unlisted = registry.index.iter().filter(|it| it.1.stored().is_none());
        for (name, entry) in unlisted {
            let hidden = next
                .index
                .insert(name.clone(), NameOrigin::Chosen, entry.clone());
            if let Some(Entry::Stored(table)) = hidden {
                let source = &table.descriptor.source;
                tracing::warn!("the table at {source} is hidden by `{name}` in memory");
            }
        }
        let stored = || next.index.iter().filter_map(|(_, entry)| entry.stored());
        let live: HashSet<_> = stored().map(|table| table.id).collect();
        report.names = stored().map(|table| table.name().clone()).collect();
        registry.namespaces = next.namespaces;
        let old = std::mem::replace(&mut registry.index, next.index);
        drop((registry, old));
        self.0.snapshots.retain(|id| live.contains(&id));
        report.names.sort();
        Ok(report)
    }
}
