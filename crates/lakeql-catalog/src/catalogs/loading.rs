//! From a catalog's entry to an open table.

use std::sync::Arc;

use lakeql_source::Location;
use lakeql_table::{Table, TableError, TimeTravel};
use url::{Host, Url};

use super::{Settings, TableId, catalog_error};
use crate::iceberg::{IcebergTable, Loaded, Origin, Revision};
use crate::{LakehouseError, OpenContext, TableOpener};

/// A catalog that can say where a table's metadata is.
pub(super) trait Loader: Send + Sync + 'static {
    fn reach(&self) -> &Reach;

    /// The table's current metadata, unless it is still the `known` one.
    fn load(
        &self,
        table: &TableId,
        known: Option<&Revision>,
    ) -> Result<Option<Loaded>, LakehouseError>;
}

/// Where a catalog may send a reader, and with what settings.
pub(super) struct Reach {
    pub source: String,
    pub context: OpenContext,
    is_on_this_machine: bool,
    warehouse: Option<Location>,
}

impl Reach {
    pub fn new(settings: &Settings<'_>) -> Self {
        let url = Url::parse(settings.uri).ok();
        let is_on_this_machine = match url.as_ref().and_then(Url::host) {
            _ if settings.uri.starts_with("sqlite") => true,
            Some(Host::Domain(name)) => ["localhost", "127.0.0.1"].contains(&name),
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => true,
        };
        let warehouse = settings.options.get("warehouse");
        let warehouse = warehouse.filter(|it| it.starts_with('/') || it.contains(":/"));
        Self {
            source: settings.source.into(),
            context: settings.context.clone(),
            warehouse: warehouse.and_then(|it| Location::parse(it).ok()),
            is_on_this_machine,
        }
    }

    pub fn failure(&self, reason: impl ToString) -> LakehouseError {
        catalog_error(&self.source, reason)
    }

    pub fn no_such_table(&self, table: &TableId) -> LakehouseError {
        self.failure(format!(
            "it no longer has the table {table}; FLUSH TABLES lists it again"
        ))
    }

    /// A catalog may name any bucket. Only one on this machine may name a local file, and none a
    /// web address, unless the user has named that place too.
    pub fn locate(&self, metadata_location: &str) -> Result<Location, LakehouseError> {
        let path = Location::parse(metadata_location)?;
        let is_usual = match path.scheme() {
            "file" => self.is_on_this_machine,
            "http" | "https" => false,
            _ => true,
        };
        let is_in_warehouse = self.warehouse.as_ref().is_some_and(|it| it.contains(&path));
        if is_usual || is_in_warehouse || self.context.allowed.contains(&path) {
            return Ok(path);
        }
        Err(LakehouseError::OutsideStore {
            origin: format!("the catalog {}", self.source),
            path,
        })
    }
}

#[derive(Clone)]
struct CatalogEntry {
    catalog: Arc<dyn Loader>,
    table: TableId,
}

pub(super) fn opener(catalog: Arc<dyn Loader>, table: TableId) -> Arc<dyn TableOpener> {
    Arc::new(CatalogEntry { catalog, table })
}

impl Origin for CatalogEntry {
    fn load(&self, known: Option<&Revision>) -> Result<Option<Loaded>, LakehouseError> {
        self.catalog.load(&self.table, known)
    }
}

impl TableOpener for CatalogEntry {
    fn open(&self, at: Option<&TimeTravel>) -> Result<Arc<dyn Table>, TableError> {
        let context = &self.catalog.reach().context;
        Ok(Arc::new(IcebergTable::open(
            Arc::new(self.clone()),
            at,
            context,
        )?))
    }
}
