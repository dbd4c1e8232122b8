//! Gives an engine its tables.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use lakeql_catalog::{IcebergCatalog, OnError, RegisterOptions, Skipped, TableDescriptor};
use lakeql_name::TableName;
use lakeql_source::{Location, SourceTarget};
use lakeql_table::{FrameTable, Table};
use polars::prelude::{DataFrame, LazyFrame};

use super::sources::{Place, failed};
use super::{Entry, Source, Stored};
use crate::run::on_worker;
use crate::{Engine, Error, ErrorKind, Result};

/// What a registration found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Registration {
    /// The canonical names of the tables, in order.
    pub names: Vec<TableName>,
    /// What [`OnError::Skip`] left out, and why.
    pub skipped: Vec<Skipped>,
    /// Files that belong to no table.
    pub unclaimed: Vec<Location>,
}

/// What [`Engine::register_table`] takes: a `DataFrame`, a `LazyFrame` or an `Arc<dyn Table>`.
pub trait IntoTable: Send + 'static {
    /// The table.
    fn into_table(self) -> Result<Arc<dyn Table>>;
}

impl IntoTable for DataFrame {
    fn into_table(self) -> Result<Arc<dyn Table>> {
        Ok(Arc::new(FrameTable::from_data(self)))
    }
}

impl IntoTable for LazyFrame {
    fn into_table(self) -> Result<Arc<dyn Table>> {
        Ok(Arc::new(on_worker(move || Ok(FrameTable::new(self)?))?))
    }
}

impl IntoTable for Arc<dyn Table> {
    fn into_table(self) -> Result<Arc<dyn Table>> {
        Ok(self)
    }
}

impl Engine {
    /// Finds the tables below a folder or a URL, and opens none unless `options` say `preload`.
    ///
    /// If it fails, nothing is registered.
    pub fn register_lake(
        &self,
        root: impl AsRef<Path>,
        options: RegisterOptions,
    ) -> Result<Registration> {
        let not_text = || Error::new(ErrorKind::Invalid, "the path is not valid UTF-8");
        let root = root.as_ref().to_str().ok_or_else(not_text)?;
        // A flush must find the same folder, whatever the working directory is by then.
        let root = match Location::parse(root) {
            Ok(found) if found.as_path().is_some_and(Path::exists) => found.to_string(),
            _ => root.to_owned(),
        };
        self.register(options, |_| Ok(Place::Lake(root)))
    }

    /// Makes one table of a file, a glob, a set of files, or a Delta or Iceberg folder.
    pub fn register_files(
        &self,
        name: &str,
        target: impl Into<SourceTarget>,
        options: RegisterOptions,
    ) -> Result<Registration> {
        let (name, target) = (name.parse()?, target.into());
        self.register(options, move |engine| {
            let resolved = target.resolve(&engine.0.options.context.reader.stores);
            Ok(Place::Files(name, resolved.unwrap_or(target)))
        })
    }

    /// Lists the tables of an Iceberg catalog, under its name unless `options` give a prefix.
    ///
    /// `uri` is `sqlite:///path`, `postgres://...` or a REST catalog's `http(s)://...`, and
    /// `settings` are the catalog's own, such as `warehouse` or `token`.
    pub fn register_catalog(
        &self,
        name: &str,
        uri: &str,
        settings: &[(&str, &str)],
        options: RegisterOptions,
    ) -> Result<Registration> {
        let (name, uri) = (name.to_owned(), uri.to_owned());
        let settings = settings.iter().map(|&(k, v)| (k.to_owned(), v.to_owned()));
        let settings: Vec<_> = settings.collect();
        self.register(options, move |engine| {
            let catalog = IcebergCatalog::connect(&name, &uri, settings, &engine.0.options.context);
            catalog.map(Place::Catalog).map_err(failed)
        })
    }

    /// Adds a table that the caller's own opener opens on first use.
    pub fn register_descriptor(&self, descriptor: TableDescriptor) -> Result<()> {
        self.register(RegisterOptions::new(), |_| {
            Ok(Place::Descriptor(descriptor))
        })
        .map(drop)
    }

    /// Adds a frame, or a table of the caller's own, under a name of one to four dotted parts.
    pub fn register_table(&self, name: &str, table: impl IntoTable) -> Result<()> {
        let (name, table) = (name.parse()?, table.into_table()?);
        self.0.registry.write().add_memory(name, table)
    }

    /// Takes out a table that [`register_table`](Self::register_table) added, if there is one.
    pub fn unregister_table(&self, name: &str) -> Result<bool> {
        let name = name.parse()?;
        let index = &mut self.0.registry.write().index;
        let is_in_memory = matches!(index.get(&name), Some(Entry::Memory { .. }));
        Ok(is_in_memory && index.remove(&name).is_some())
    }

    fn register(
        &self,
        options: RegisterOptions,
        place: impl FnOnce(&Self) -> Result<Place> + Send + 'static,
    ) -> Result<Registration> {
        let engine = self.clone();
        on_worker(move || {
            let place = place(&engine)?;
            engine.add_source(Source { place, options })
        })
    }

    fn add_source(&self, source: Source) -> Result<Registration> {
        let context = &self.0.options.context;
        let (tables, mut found) = source.discover(context)?;
        let tables = self.preloaded(self.known_or(tables), &source.options, &mut found.skipped)?;

        let mut sources = self.0.sources.lock();
        let mut registry = self.0.registry.write();
        registry.add_stored(&tables).inspect_err(|_| {
            let new = tables
                .iter()
                .filter(|table| !is_registered(&registry, table));
            self.forget(new);
        })?;
        registry.namespaces.extend(found.schemas);
        if !sources.iter().any(|known| known.repeats(&source)) {
            sources.push(source);
            for root in found.roots {
                // Local tables reach local files anyway, and remote ones must not.
                if !root.is_local() {
                    context.allowed.allow(root.clone());
                }
                registry.roots.push(root);
            }
        }
        if sources.iter().any(Source::is_catalog) {
            registry.hide_shadowed_namespaces();
        }
        let kept = tables
            .iter()
            .filter(|table| is_registered(&registry, table));
        Ok(Registration {
            names: kept.map(|table| table.name().clone()).collect(),
            skipped: found.skipped,
            unclaimed: found.unclaimed,
        })
    }

    /// Puts the registered table in the place of each one that repeats it.
    pub(super) fn known_or(&self, tables: Vec<Arc<Stored>>) -> Vec<Arc<Stored>> {
        let registry = self.0.registry.read();
        tables.into_iter().map(|it| registry.known_or(it)).collect()
    }

    /// Opens the tables if `options` ask for that, and returns those that are to be registered.
    pub(super) fn preloaded(
        &self,
        tables: Vec<Arc<Stored>>,
        options: &RegisterOptions,
        skipped: &mut Vec<Skipped>,
    ) -> Result<Vec<Arc<Stored>>> {
        if !options.preload {
            return Ok(tables);
        }
        let mut opened = Vec::with_capacity(tables.len());
        for (table, outcome) in tables.iter().zip(self.snapshots_of(tables.clone(), false)) {
            match (outcome, options.on_error) {
                (Ok(_), _) => opened.push(table.clone()),
                (Err(error), OnError::Skip) => skipped.push(Skipped {
                    path: table.descriptor.source.clone(),
                    reason: error.to_string(),
                }),
                (Err(error), OnError::Raise) => {
                    let registry = self.0.registry.read();
                    self.forget(tables.iter().filter(|it| !is_registered(&registry, it)));
                    return Err(error);
                }
            }
        }
        Ok(opened)
    }

    fn forget<'a>(&self, tables: impl Iterator<Item = &'a Arc<Stored>>) {
        let ids: HashSet<_> = tables.map(|table| table.id).collect();
        self.0.snapshots.retain(|id| !ids.contains(&id));
    }
}

fn is_registered(registry: &super::Registry, table: &Stored) -> bool {
    let known = registry.index.get(table.name()).and_then(Entry::stored);
    known.is_some_and(|known| known.descriptor.source == table.descriptor.source)
}
