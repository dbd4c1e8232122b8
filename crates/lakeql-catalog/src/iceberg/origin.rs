//! Whatever says which metadata of a table is current: a folder or a catalog.

use std::time::SystemTime;

use bytes::Bytes;
use lakeql_source::{Location, Stores};

use crate::LakehouseError;

pub(crate) trait Origin: Send + Sync {
    /// The table's current metadata, unless it is still the `known` one.
    fn load(&self, known: Option<&Revision>) -> Result<Option<Loaded>, LakehouseError>;
}

pub(crate) struct Loaded {
    pub file: Location,
    pub content: Bytes,
    /// The stores that reach the table's files.
    pub stores: Stores,
    pub revision: Revision,
}

/// Tells one state of a table's metadata from another.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Revision {
    pub identity: String,
    /// The tag of a catalog's answer.
    pub etag: Option<String>,
    /// When credentials that came with the metadata are to be asked for again.
    pub renew_at: Option<SystemTime>,
}

impl Loaded {
    /// Reads `file`, unless `identity` shows that it is the `known` one.
    pub fn read(
        stores: &Stores,
        file: Location,
        identity: String,
        known: Option<&Revision>,
    ) -> Result<Option<Self>, LakehouseError> {
        if known.is_some_and(|it| it.identity == identity) {
            return Ok(None);
        }
        Ok(Some(Self {
            content: stores.read(&file)?,
            file,
            stores: stores.clone(),
            revision: Revision {
                identity,
                ..Revision::default()
            },
        }))
    }
}
