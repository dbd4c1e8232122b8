//! Where a table's metadata may send a reader.

use std::sync::Arc;

use lakeql_source::Location;
use parking_lot::RwLock;

use crate::LakehouseError;

/// Places outside a table's own store that its metadata may point to. Clones share one list.
#[derive(Clone, Debug, Default)]
pub struct AllowedRoots(Arc<RwLock<Vec<Location>>>);

impl AllowedRoots {
    /// Allows `root` and everything below it.
    pub fn allow(&self, root: Location) {
        let mut roots = self.0.write();
        if !roots.contains(&root) {
            roots.push(root);
        }
    }

    /// Whether `location` lies in an allowed root.
    pub fn contains(&self, location: &Location) -> bool {
        self.0.read().iter().any(|root| root.contains(location))
    }

    /// Returns `path`, which the metadata of `table` names, if it may be read.
    pub fn follow(&self, table: &Location, path: Location) -> Result<Location, LakehouseError> {
        if table.same_store(&path) || self.contains(&path) {
            return Ok(path);
        }
        Err(LakehouseError::OutsideStore {
            origin: table.to_string(),
            path,
        })
    }
}
