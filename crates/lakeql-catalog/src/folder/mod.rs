//! Finds the tables in a folder or under a prefix, by names alone.

mod error;
mod naming;
mod opener;
mod shard;
mod tree;

use std::sync::Arc;

use lakeql_name::TableName;
use lakeql_source::{Folder, Location, SourceTarget};
use lakeql_table::{Table, TableError, TimeTravel};

pub use error::DiscoveryError;

use crate::{Discovery, OpenContext, RegisterOptions, TableOpener};
use naming::Namer;
use opener::{Opener, Source};
use shard::is_iceberg_metadata;
use tree::{Node, Walk};

/// The tables under `root`, a path or URL. No table is opened.
///
/// A root that is itself a table or a file is named by the prefix, or else by its own name.
pub fn discover_lake(
    root: &str,
    options: &RegisterOptions,
    context: &OpenContext,
) -> Result<Discovery, DiscoveryError> {
    let location = Location::parse(root)?;
    let _span = tracing::info_span!("discover", root = %location).entered();
    let (prefix, filter) = (options.name_prefix()?, options.name_filter()?);
    let walk = Walk {
        reader: &context.reader,
        filter: &filter,
    };
    let visit = |root: &Location| walk.visit(&Folder::new(root.clone()), prefix.parts());
    // A remote name without an extension is nearly always a prefix, and asking costs a round trip.
    let is_likely_prefix = !location.is_local() && !location.file_name().contains(['.', '*']);
    let tree = is_likely_prefix
        .then(|| visit(&location))
        .filter(Node::exists);
    let target = match tree {
        Some(_) => SourceTarget::Directory(location),
        None => SourceTarget::from(root).resolve(&context.reader.stores)?,
    };
    let mut namer = Namer::new(options, context, target.roots()?)?;
    match target {
        SourceTarget::Directory(root) => {
            namer.add_root(&root, tree.unwrap_or_else(|| visit(&root)), &prefix)?;
        }
        SourceTarget::File(file) => {
            let (name, source) = file_root(file, context);
            namer.add_only(&prefix, &name, source)?;
        }
        glob if prefix.is_empty() => {
            return Err(DiscoveryError::UnnamedGlob {
                glob: glob.to_string(),
            });
        }
        glob => namer.add_only(&prefix, "", Source::Target(glob))?,
    }
    namer.finish()
}

/// One table of this name, from a file, a glob, a folder of files, a Delta or Iceberg folder or
/// an Iceberg metadata file. Of the options, only the read options apply.
pub fn describe_table(
    name: TableName,
    target: impl Into<SourceTarget>,
    options: &RegisterOptions,
    context: &OpenContext,
) -> Result<Discovery, DiscoveryError> {
    let target = target.into().resolve(&context.reader.stores)?;
    let options = RegisterOptions {
        read_options: options.read_options.clone(),
        ..RegisterOptions::new()
    };
    let mut namer = Namer::new(&options, context, target.roots()?)?;
    namer.add_only(&name.into(), "", one_table(target, context)?)?;
    namer.finish()
}

/// Opens what [`describe_table`] would describe, within the reader's confinement.
pub fn open_path(
    target: impl Into<SourceTarget>,
    at: Option<&TimeTravel>,
    context: &OpenContext,
) -> Result<Arc<dyn Table>, TableError> {
    let target = target.into();
    context.reader.confine(&target.roots()?)?;
    let source = one_table(target.resolve(&context.reader.stores)?, context)?;
    Opener {
        source,
        options: Default::default(),
        context: context.clone().into(),
    }
    .open(at)
}

fn one_table(target: SourceTarget, context: &OpenContext) -> Result<Source, DiscoveryError> {
    let folder = match &target {
        SourceTarget::File(file) if is_iceberg_metadata(file.file_name()) => {
            return Ok(Source::Iceberg(file.clone()));
        }
        SourceTarget::Directory(folder) => folder,
        _ => return Ok(Source::Target(target)),
    };
    let walk = Walk {
        reader: &context.reader,
        filter: &Default::default(),
    };
    match walk.visit(&Folder::new(folder.clone()), &[]) {
        Node::Table(source) => Ok(source),
        // Read as plain files, such a table would show deleted and replaced rows.
        tree => match tree.first_table() {
            Some(table) => Err(DiscoveryError::HoldsTable {
                folder: folder.clone(),
                table: table.to_string(),
            }),
            None => Ok(Source::Target(target)),
        },
    }
}

fn file_root(file: Location, context: &OpenContext) -> (String, Source) {
    let name = file.file_name();
    if is_iceberg_metadata(name) {
        let folder = file.parent().unwrap_or_else(|| file.clone());
        let table = folder.parent().filter(|_| folder.file_name() == "metadata");
        return (
            naming::own_name(&table.unwrap_or(folder)),
            Source::Iceberg(file),
        );
    }
    let claimed = context.reader.formats.claim(name).map(|(stem, _)| stem);
    let stem = claimed
        .or(name.split('.').next())
        .filter(|it| !it.is_empty());
    (stem.unwrap_or(name).to_owned(), Source::File(file))
}
