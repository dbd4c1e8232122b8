//! What was registered, in a form that can be listed again.

use std::sync::Arc;

use lakeql_catalog::{
    Discovery, IcebergCatalog, OpenContext, RegisterOptions, TableDescriptor, describe_table,
    discover_lake,
};
use lakeql_name::TableName;
use lakeql_source::SourceTarget;
use lakeql_sql::NameOrigin;

use super::Stored;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Source {
    pub place: Place,
    pub options: RegisterOptions,
}

pub(crate) enum Place {
    Lake(String),
    Files(TableName, SourceTarget),
    Catalog(IcebergCatalog),
    Descriptor(TableDescriptor),
}

impl Source {
    /// The tables as they are now, and the rest of the report.
    pub fn discover(&self, context: &OpenContext) -> Result<(Vec<Arc<Stored>>, Discovery)> {
        let options = &self.options;
        let mut found = match &self.place {
            Place::Lake(root) => discover_lake(root, options, context).map_err(failed)?,
            Place::Files(name, target) => {
                describe_table(name.clone(), target.clone(), options, context).map_err(failed)?
            }
            Place::Catalog(catalog) => tracing::info_span!("discover", catalog = catalog.name())
                .in_scope(|| catalog.discover(options))
                .map_err(failed)?,
            Place::Descriptor(descriptor) => Discovery {
                tables: vec![descriptor.clone()],
                named_by_user: true,
                ..Discovery::default()
            },
        };
        let origin = match found.named_by_user {
            true => NameOrigin::Chosen,
            false => NameOrigin::Discovered,
        };
        let tables = found.tables.drain(..);
        let tables = tables.map(|table| Stored::new(table, origin, self.is_catalog()));
        Ok((tables.collect(), found))
    }

    pub fn is_catalog(&self) -> bool {
        matches!(self.place, Place::Catalog(_))
    }

    /// Whether both would list the same tables under the same names.
    pub fn repeats(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.options, &other.options);
        let same_place = match (&self.place, &other.place) {
            (Place::Lake(a), Place::Lake(b)) => a == b,
            (Place::Files(a, files), Place::Files(b, others)) => a == b && files == others,
            (Place::Catalog(a), Place::Catalog(b)) => {
                (a.name(), a.source()) == (b.name(), b.source())
            }
            (Place::Descriptor(a), Place::Descriptor(b)) => a.name == b.name,
            _ => false,
        };
        same_place
            && (&ours.prefix, &ours.include, &ours.exclude)
                == (&theirs.prefix, &theirs.include, &theirs.exclude)
    }
}

pub(super) fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::caused_by(ErrorKind::Discovery, cause)
}
