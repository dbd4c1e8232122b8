//! Where the paths in a table's metadata lead, given where the table was found.

use lakeql_source::Location;

use super::metadata::Metadata;
use crate::{AllowedRoots, LakehouseError};

pub(super) struct Paths {
    /// The table's folder.
    pub root: Location,
    /// The location as the metadata spells it, with a closing slash.
    stated: String,
    metadata_file: Location,
    allowed: AllowedRoots,
}

impl Paths {
    pub fn new(
        metadata_file: &Location,
        metadata: &Metadata,
        allowed: &AllowedRoots,
    ) -> Result<Self, LakehouseError> {
        let stated = format!("{}/", metadata.location.trim_end_matches('/'));
        let subfolder = match metadata.property("write.metadata.path") {
            Some(path) => path
                .strip_prefix(&stated)
                .map(|it| it.trim_end_matches('/')),
            None => Some("metadata"),
        };
        let found = subfolder.and_then(|subfolder| {
            let mut parts = subfolder.rsplit('/');
            parts.try_fold(metadata_file.parent()?, |folder, part| {
                folder.parent().filter(|_| folder.file_name() == part)
            })
        });
        Ok(Self {
            root: match found {
                Some(root) => root,
                None => allowed.follow(metadata_file, Location::parse(&stated)?)?,
            },
            stated,
            metadata_file: metadata_file.clone(),
            allowed: allowed.clone(),
        })
    }

    /// Whatever lay in the table's folder has moved with it.
    pub fn locate(&self, path: &str) -> Result<Location, LakehouseError> {
        let location = match path.strip_prefix(&self.stated) {
            Some(relative) => self.root.join(relative),
            None => {
                // One place has many spellings, such as `file:/a` and `/a`.
                let (location, stated) = (Location::parse(path)?, Location::parse(&self.stated)?);
                let is_absolute = path.starts_with('/') || path.contains(":/");
                match location.relative_to(&stated) {
                    Some(relative) => self.root.join(relative),
                    None if is_absolute => location,
                    None => self.root.join(path),
                }
            }
        };
        self.allowed.follow(&self.metadata_file, location)
    }
}
