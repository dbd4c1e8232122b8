//! One file that a format handler parses on its own.

use chrono::{DateTime, Utc};
use object_store::ObjectMeta;

use crate::Location;

/// A file as a listing saw it. Two units are equal only while the file is unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParseUnit {
    /// Where the file is.
    pub location: Location,
    /// Its size in bytes, as stored.
    pub size: u64,
    /// When it was last written.
    pub modified: DateTime<Utc>,
    /// A token that changes whenever the content does. A local one is only good for comparing.
    pub etag: Option<String>,
}

impl ParseUnit {
    /// The unit for an object that the store of `store` has listed.
    pub fn from_object(store: &Location, object: ObjectMeta) -> Self {
        Self {
            location: store.root().join(object.location.as_ref()),
            size: object.size,
            modified: object.last_modified,
            etag: object.e_tag,
        }
    }
}
