//! Opens a table that a walk has found.

use std::fmt;
use std::sync::Arc;

use lakeql_format::{FileReader, FormatRegistry, ReadOptions};
use lakeql_source::{Folder, Location, ParseUnit, SourceError, SourceTarget, concurrently};
use lakeql_table::{Table, TableError, TimeTravel};

use super::DiscoveryError;
use super::shard::{Foreign, unreadable_extension};
use super::tree::{Node, Walk};
use crate::table_formats::{open_delta, open_iceberg};
use crate::{OpenContext, TableOpener};

pub(super) enum Source {
    Delta(Location),
    /// The table's folder, or a metadata file.
    Iceberg(Location),
    Foreign(Location, Foreign),
    File(Location),
    /// A folder of shards, and the key of their format if their names tell it.
    Shards(Location, Option<String>),
    /// Whatever files the user has named.
    Target(SourceTarget),
}

impl Source {
    pub fn format(&self, formats: &FormatRegistry) -> String {
        let of_name = |name: &str| formats.claim(name).map(|(_, handler)| handler.key());
        let key = match self {
            Self::Delta(_) => Some("delta"),
            Self::Iceberg(_) => Some("iceberg"),
            Self::Foreign(_, format) => Some(format.key),
            Self::File(file) => of_name(file.file_name()),
            Self::Shards(_, format) => format.as_deref(),
            Self::Target(target) => of_name(&target.to_string()),
        };
        key.unwrap_or("files").to_owned()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delta(it)
            | Self::Iceberg(it)
            | Self::Foreign(it, _)
            | Self::File(it)
            | Self::Shards(it, _) => it.fmt(f),
            Self::Target(target) => target.fmt(f),
        }
    }
}

pub(super) struct Opener {
    pub source: Source,
    pub options: ReadOptions,
    pub context: Arc<OpenContext>,
}

impl TableOpener for Opener {
    fn open(&self, at: Option<&TimeTravel>) -> Result<Arc<dyn Table>, TableError> {
        let (reader, options) = (&self.context.reader, self.options.clone());
        match &self.source {
            Source::Delta(folder) => open_delta(folder, at, &self.context),
            Source::Iceberg(location) => open_iceberg(location, at, &self.context),
            Source::Foreign(location, format) => {
                let (location, what) = (location.clone(), format.description.to_owned());
                Err(DiscoveryError::Unsupported { location, what }.into())
            }
            files if at.is_some() => Err(DiscoveryError::NoHistory {
                location: files.to_string(),
            }
            .into()),
            Source::Target(target) => Ok(reader.read(target.clone(), options)?),
            Source::File(file) => {
                let (stores, listed) = (reader.stores.clone(), file.clone());
                reader.read_discovered(
                    file,
                    Arc::new(move || Ok(vec![stores.stat(&listed)?])),
                    options,
                )
            }
            Source::Shards(folder, _) => {
                let (lister, listed) = (reader.clone(), folder.clone());
                reader.read_discovered(
                    folder,
                    Arc::new(move || Ok(list_shards(&listed, &lister)?)),
                    options,
                )
            }
        }
    }
}

/// Lists the folder anew, by the rules that made it a table.
fn list_shards(folder: &Location, reader: &FileReader) -> Result<Vec<ParseUnit>, DiscoveryError> {
    let changed = || DiscoveryError::NoLongerOneTable {
        folder: folder.clone(),
    };
    let walk = Walk {
        reader,
        filter: &Default::default(),
    };
    let contents = match walk.visit(
        &Folder::new(folder.clone()).prefetched(&reader.stores)?,
        &[],
    ) {
        Node::Plain(contents) => contents,
        Node::Unlisted(error) => return Err(error.into()),
        Node::Table(_) | Node::Excluded => return Err(changed()),
    };
    let shards = contents
        .shards(folder.file_name(), &reader.formats)
        .ok_or_else(changed)?;
    if let Some(partition) = shards.failure {
        Folder::new(partition.clone()).list(&reader.stores)?;
        return Err(changed());
    }
    for file in &shards.unclaimed {
        if let Some(extension) = unreadable_extension(file.name(), folder.file_name()) {
            let (location, what) = (
                file.location.clone(),
                format!("part of a table as `.{extension}`"),
            );
            return Err(DiscoveryError::Unsupported { location, what });
        }
    }
    let units = concurrently(false, &shards.files, |file| file.unit());
    let mut units = units.into_iter().collect::<Result<Vec<_>, SourceError>>()?;
    units.retain(|unit| unit.size > 0 || !FormatRegistry::is_bare(unit.location.file_name()));
    units.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    Ok(units)
}
