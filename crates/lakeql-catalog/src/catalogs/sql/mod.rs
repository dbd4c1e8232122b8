//! Catalogs in a SQL database, in the layout that PyIceberg and Iceberg's JDBC catalog share.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::collections::BTreeSet;
use std::sync::Arc;

use lakeql_source::Stores;
use sqlx::{ColumnIndex, Decode, Row, Type};

use super::loading::{self, Loader, Reach};
use super::properties::{check_options, storage_options};
use super::{Client, Listing, Settings, TableId};
use crate::iceberg::{Loaded, Revision};
use crate::{LakehouseError, TableOpener};

const OPTIONS: [&str; 4] = ["catalog-name", "warehouse", "user", "password"];
/// Only the newer layout has `iceberg_type`, so the columns are not named.
const ENTRIES: &str = "SELECT * FROM iceberg_tables WHERE catalog_name = $1";
const NAMESPACES: &str = "SELECT DISTINCT namespace AS table_namespace \
    FROM iceberg_namespace_properties WHERE catalog_name = $1";

trait Database: Send + Sync {
    fn query(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Entry>, sqlx::Error>;
}

/// A row of `iceberg_tables`, as far as a query selects it.
struct Entry {
    catalog: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    metadata_location: Option<String>,
    is_table: bool,
}

impl Entry {
    fn of<R: Row>(row: &R) -> Self
    where
        for<'a> &'a str: ColumnIndex<R>,
        for<'r> String: Decode<'r, R::Database> + Type<R::Database>,
    {
        let text = |column: &str| row.try_get::<Option<String>, _>(column).ok().flatten();
        Self {
            catalog: text("catalog_name"),
            namespace: text("table_namespace"),
            name: text("table_name"),
            metadata_location: text("metadata_location"),
            is_table: text("iceberg_type").is_none_or(|it| it == "TABLE"),
        }
    }
}

pub(super) struct SqlCatalog {
    database: Box<dyn Database>,
    /// The name under which the database files this catalog's tables, once it has any.
    stored_name: std::sync::OnceLock<String>,
    given_name: String,
    stores: Stores,
    reach: Reach,
}

impl SqlCatalog {
    fn new(settings: &Settings<'_>, database: Box<dyn Database>) -> Result<Self, LakehouseError> {
        check_options(settings, &OPTIONS)?;
        let stores = &settings.context.reader.stores;
        let catalog = Self {
            database,
            stored_name: std::sync::OnceLock::new(),
            given_name: settings.name.into(),
            stores: stores.with_options(storage_options(&settings.options)),
            reach: Reach::new(settings),
        };
        catalog.settle_name(settings.options.get("catalog-name"))?;
        Ok(catalog)
    }

    fn query(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Entry>, LakehouseError> {
        let entries = self.database.query(sql, parameters);
        entries.map_err(|error| self.reach.failure(error))
    }

    /// A database can hold several catalogs. With only one, the user's name for it need not match.
    fn settle_name(&self, chosen: Option<&String>) -> Result<&str, LakehouseError> {
        if let Some(name) = self.stored_name.get() {
            return Ok(name);
        }
        let entries = self.query("SELECT DISTINCT catalog_name FROM iceberg_tables", &[])?;
        let names: BTreeSet<_> = entries.into_iter().filter_map(|it| it.catalog).collect();
        let wanted = chosen.unwrap_or(&self.given_name);
        let name = match names.first() {
            None if chosen.is_none() => return Ok(&self.given_name),
            Some(only) if names.len() == 1 && chosen.is_none() => only,
            Some(_) if !names.contains(wanted) => {
                let names = Vec::from_iter(names).join(", ");
                return Err(self.reach.failure(format!(
                    "it holds no catalog `{wanted}`; set the option `catalog-name` to one of: {names}"
                )));
            }
            _ => wanted,
        };
        Ok(self.stored_name.get_or_init(|| name.clone()))
    }

    fn entry(&self, table: &TableId) -> Result<Option<Entry>, LakehouseError> {
        let sql = format!("{ENTRIES} AND table_namespace = $2 AND table_name = $3");
        let parameters = [
            self.settle_name(None)?,
            &table.namespace.join("."),
            &table.name,
        ];
        Ok(self
            .query(&sql, &parameters)?
            .into_iter()
            .find(|it| it.is_table))
    }
}

impl Client for SqlCatalog {
    fn list(&self, _: &dyn Fn(&[String]) -> bool) -> Result<Listing, LakehouseError> {
        let name = [self.settle_name(None)?];
        let levels = |dotted: String| Vec::from_iter(dotted.split_terminator('.').map(Into::into));
        let id = |entry: Entry| {
            Some(TableId {
                namespace: levels(entry.namespace?),
                name: entry.name?,
            })
        };
        let tables = self
            .query(ENTRIES, &name)?
            .into_iter()
            .filter(|it| it.is_table);
        let namespaces = self.query(NAMESPACES, &name)?.into_iter();
        Ok(Listing {
            tables: tables.filter_map(id).collect(),
            namespaces: namespaces
                .filter_map(|it| it.namespace)
                .map(levels)
                .collect(),
            failures: Vec::new(),
        })
    }

    fn exists(&self, table: &TableId) -> Result<bool, LakehouseError> {
        Ok(self.entry(table)?.is_some())
    }

    fn opener(self: Arc<Self>, table: TableId) -> Arc<dyn TableOpener> {
        loading::opener(self, table)
    }
}

impl Loader for SqlCatalog {
    fn reach(&self) -> &Reach {
        &self.reach
    }

    fn load(
        &self,
        table: &TableId,
        known: Option<&Revision>,
    ) -> Result<Option<Loaded>, LakehouseError> {
        let location = self.entry(table)?.and_then(|it| it.metadata_location);
        let location = location.ok_or_else(|| self.reach.no_such_table(table))?;
        Loaded::read(&self.stores, self.reach.locate(&location)?, location, known)
    }
}
