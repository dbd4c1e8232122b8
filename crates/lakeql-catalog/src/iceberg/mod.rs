//! Iceberg tables. The `iceberg` crate supplies types, literals, name mappings and transforms.
//! Manifests are read here, lazily and only in the fields that a scan needs.

mod avro;
mod deletes;
mod files;
mod folder;
mod manifest;
mod manifest_list;
mod metadata;
mod origin;
mod partition_tuples;
mod partitions;
mod paths;
mod schema_map;
mod table;
mod values;

pub(crate) use folder::FolderOrigin;
pub(crate) use origin::{Loaded, Origin, Revision};
pub(crate) use table::IcebergTable;
