//! Iceberg catalogs: their tables as descriptors, with the catalog as the only source of truth.

#[cfg(any(feature = "rest", feature = "sqlite", feature = "postgres"))]
mod loading;
#[cfg(any(feature = "rest", feature = "sqlite", feature = "postgres"))]
mod properties;
#[cfg(feature = "rest")]
mod rest;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lakeql_name::{NamePrefix, display_parts};
use url::Url;

use crate::{
    Discovery, LakehouseError, MAX_TABLES, OnError, OpenContext, RegisterOptions, Skipped,
    TableDescriptor, TableOpener,
};

/// A table as its catalog names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct TableId {
    namespace: Vec<String>,
    name: String,
}

#[derive(Default)]
struct Listing {
    tables: Vec<TableId>,
    namespaces: Vec<Vec<String>>,
    /// The namespaces that could not be listed.
    failures: Vec<(Vec<String>, LakehouseError)>,
}

/// One kind of catalog.
trait Client: Send + Sync {
    /// The tables, which may leave out those below a namespace that is not `wanted`.
    fn list(&self, wanted: &dyn Fn(&[String]) -> bool) -> Result<Listing, LakehouseError>;

    fn exists(&self, table: &TableId) -> Result<bool, LakehouseError>;

    fn opener(self: Arc<Self>, table: TableId) -> Arc<dyn TableOpener>;
}

/// What a client is made from.
#[cfg_attr(
    not(all(feature = "rest", feature = "sqlite", feature = "postgres")),
    allow(dead_code)
)]
struct Settings<'a> {
    name: &'a str,
    uri: &'a str,
    /// The URI without credentials.
    source: &'a str,
    options: BTreeMap<String, String>,
    context: &'a OpenContext,
}

/// A connection to a REST, SQLite or PostgreSQL catalog. It only ever reads. Clones are cheap.
#[derive(Clone)]
pub struct IcebergCatalog {
    name: String,
    source: String,
    client: Arc<dyn Client>,
}

impl IcebergCatalog {
    /// Connects to `sqlite:///abs/catalog.db`, `postgres://...` or a REST `http(s)://...`.
    ///
    /// The options have PyIceberg's names, such as `warehouse`, `token` and `s3.endpoint`.
    pub fn connect(
        name: &str,
        uri: &str,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
        context: &OpenContext,
    ) -> Result<Self, LakehouseError> {
        let uri = uri.strip_prefix("jdbc:").unwrap_or(uri);
        let scheme = uri.split([':', '+']).next().unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let source = match Url::parse(uri) {
            _ if scheme == "sqlite" => uri.split('?').next().unwrap_or(uri).to_owned(),
            Ok(url) if url.has_authority() && !url.path().contains('@') => {
                let place = &url[url::Position::BeforeHost..url::Position::AfterPath];
                format!("{}://{}", url.scheme(), place.trim_end_matches('/'))
            }
            // Text that is no URL may hide a password anywhere.
            _ => format!("`{name}`"),
        };
        let options = options.into_iter();
        let settings = Settings {
            name,
            uri,
            source: &source,
            options: options.map(|(k, v)| (k.into(), v.into())).collect(),
            context,
        };
        Ok(Self {
            client: connect(&scheme, settings)?,
            name: name.into(),
            source,
        })
    }

    /// The name that it was given, which is the default prefix of its tables.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its URI, without credentials.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether the catalog has this table. The table is not loaded.
    pub fn table_exists(&self, namespace: &[String], table: &str) -> Result<bool, LakehouseError> {
        self.client.exists(&TableId {
            namespace: namespace.to_vec(),
            name: table.into(),
        })
    }

    /// Lists the tables in every namespace, and loads none of them.
    pub fn discover(&self, options: &RegisterOptions) -> Result<Discovery, LakehouseError> {
        let prefix = match options.prefix {
            Some(_) => options.name_prefix()?,
            None => self
                .name
                .parse()
                .or_else(|_| NamePrefix::new([&self.name]))?,
        };
        let filter = options.name_filter()?;
        let parts = |below: &[String]| [prefix.parts(), below].concat();
        let mut listing = (self.client).list(&|it| filter.may_match_below(&parts(it)))?;
        listing.tables.sort();
        listing.tables.dedup();

        let mut discovery = Discovery::default();
        let schemas = listing.namespaces.iter().map(|it| parts(it));
        // With include patterns, the user has asked for tables, and for no other namespace.
        let is_shown = |it: &Vec<String>| options.include.is_empty() && filter.may_match_below(it);
        discovery.schemas.extend(schemas.filter(is_shown));
        discovery.schemas.sort();
        for table in listing.tables {
            let path = [&table.namespace[..], std::slice::from_ref(&table.name)].concat();
            if !filter.matches(&parts(&path)) {
                continue;
            }
            match prefix.join(&path) {
                Ok(name) => discovery.tables.push(TableDescriptor {
                    name,
                    format: "iceberg".into(),
                    source: format!("{}#{}", self.source, display_parts(&path)),
                    opener: self.client.clone().opener(table),
                }),
                Err(error) => {
                    let pattern = display_parts(&parts(&table.namespace));
                    let reason = format!("{error}; to leave it out, use --exclude '{pattern}.**'");
                    listing
                        .failures
                        .push((path, catalog_error(&self.source, reason)));
                }
            }
        }
        if discovery.tables.len() > MAX_TABLES {
            let reason =
                format!("it has more than {MAX_TABLES} tables; choose some with --include");
            return Err(catalog_error(&self.source, reason));
        }
        for (path, error) in listing.failures {
            if matches!(options.on_error, OnError::Raise) {
                return Err(error);
            }
            discovery.skipped.push(Skipped {
                path: display_parts(&parts(&path)),
                reason: error.to_string(),
            });
        }
        discovery.tables.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(discovery)
    }
}

fn connect(scheme: &str, settings: Settings<'_>) -> Result<Arc<dyn Client>, LakehouseError> {
    let feature = match scheme {
        "http" | "https" => "rest",
        "sqlite" => "sqlite",
        "postgres" | "postgresql" => "postgres",
        _ => {
            let reason = "its URI must start with sqlite:///, postgres://, http:// or https://";
            return Err(catalog_error(settings.source, reason));
        }
    };
    match feature {
        #[cfg(feature = "rest")]
        "rest" => Ok(Arc::new(rest::RestCatalog::connect(settings)?)),
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Arc::new(sql::SqlCatalog::sqlite(settings)?)),
        #[cfg(feature = "postgres")]
        "postgres" => Ok(Arc::new(sql::SqlCatalog::postgres(settings)?)),
        _ => Err(LakehouseError::FeatureOff {
            place: format!("the catalog {}", settings.source),
            feature,
        }),
    }
}

fn catalog_error(source: &str, reason: impl ToString) -> LakehouseError {
    LakehouseError::Catalog {
        catalog: source.into(),
        reason: reason.to_string(),
    }
}

impl fmt::Display for TableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.namespace[..], std::slice::from_ref(&self.name)].concat();
        f.write_str(&display_parts(&parts))
    }
}

impl fmt::Debug for IcebergCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IcebergCatalog")
            .field("name", &self.name)
            .field("source", &self.source)
            .finish_non_exhaustive()
    }
}
