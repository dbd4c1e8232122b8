//! Lists a root down to its tables, and tells which folders are one table of shards.

use lakeql_format::{FileReader, FormatRegistry};
use lakeql_name::NameFilter;
use lakeql_source::{Folder, ListedFile, Listing, Location, SourceError, concurrently, is_hidden};

use super::opener::Source;
use super::shard::{foreign_format, is_iceberg_metadata, is_partition, is_shard};

const DELTA_LOG: &str = "_delta_log";

pub(super) enum Node {
    /// A folder with the marks of a table format.
    Table(Source),
    Plain(Contents),
    Unlisted(SourceError),
    /// A folder that was not listed, since nothing in it is wanted.
    Excluded,
}

/// What a folder holds, less hidden names.
pub(super) struct Contents {
    pub files: Vec<ListedFile>,
    pub folders: Vec<(Location, Node)>,
    /// Whether a job has left its `_SUCCESS` here.
    pub is_job_output: bool,
}

pub(super) struct Walk<'a> {
    pub reader: &'a FileReader,
    pub filter: &'a NameFilter,
}

/// The part of a name that a folder gives: Spark calls the folder of `sales` `sales.db`.
pub(super) fn name_part(folder: &str) -> &str {
    folder
        .strip_suffix(".db")
        .filter(|it| !it.is_empty())
        .unwrap_or(folder)
}

impl Walk<'_> {
    /// The tree of `folder`, whose tables' names would start with `parts`.
    pub fn visit(&self, folder: &Folder, parts: &[String]) -> Node {
        self.try_visit(folder, parts).unwrap_or_else(Node::Unlisted)
    }

    fn try_visit(&self, folder: &Folder, parts: &[String]) -> Result<Node, SourceError> {
        let location = folder.location();
        // One system call, where listing takes four or, in a large table, many.
        if location
            .as_path()
            .is_some_and(|path| path.join(DELTA_LOG).is_dir())
        {
            return Ok(Node::Table(Source::Delta(location.clone())));
        }
        // A large Iceberg table shows its `data` first, so its `metadata` is asked for at once.
        let mut wanted = vec![folder.clone()];
        if folder.needs_request()
            && folder.is_known_to_hold("data")
            && !folder.is_known_to_hold(DELTA_LOG)
        {
            wanted.push(Folder::new(location.join("metadata")));
        }
        let list = |it: &Folder| it.list_until(&self.reader.stores, |name| name == DELTA_LOG);
        let mut listings = concurrently(true, &wanted, list).into_iter();
        let listing = listings.next().transpose()?.unwrap_or_default();
        if let Some(source) = self.table_format(location, &listing, listings.next())? {
            return Ok(Node::Table(source));
        }
        let Listing {
            mut folders,
            mut files,
        } = listing;
        let is_job_output = files.iter().any(|file| file.name() == "_SUCCESS");
        files.retain(|file| !is_hidden(file.name()));
        folders.retain(|folder| !is_hidden(folder.name()));

        let is_remote = folders.iter().any(Folder::needs_request);
        // One deep listing of a partitioned table beats a request for each partition.
        if is_remote && folders.len() > 8 && folders.iter().all(|it| it.name().contains('=')) {
            return self.try_visit(&folder.clone().prefetched(&self.reader.stores)?, parts);
        }
        let visit = |folder: &Folder| {
            let parts = [parts, &[name_part(folder.name()).to_owned()]].concat();
            let is_wanted = self.filter.may_match_below(&parts) || self.filter.matches(&parts);
            (
                folder.location().clone(),
                if is_wanted {
                    self.visit(folder, &parts)
                } else {
                    Node::Excluded
                },
            )
        };
        let folders = concurrently(is_remote, &folders, visit);
        // Hive keeps the marks of an ACID table in each partition.
        for (partition, node) in &folders {
            if let Node::Table(Source::Foreign(_, format)) = node
                && partition.file_name().contains('=')
            {
                return Ok(Node::Table(Source::Foreign(location.clone(), *format)));
            }
        }
        Ok(Node::Plain(Contents {
            files,
            folders,
            is_job_output,
        }))
    }

    fn table_format(
        &self,
        location: &Location,
        listing: &Listing,
        metadata_listing: Option<Result<Listing, SourceError>>,
    ) -> Result<Option<Source>, SourceError> {
        if listing.folder(DELTA_LOG).is_some() {
            return Ok(Some(Source::Delta(location.clone())));
        }
        if let Some(metadata) = listing.folder("metadata") {
            let files = metadata_listing
                .unwrap_or_else(|| metadata.list(&self.reader.stores))?
                .files;
            if files.iter().any(|file| is_iceberg_metadata(file.name())) {
                return Ok(Some(Source::Iceberg(location.clone())));
            }
        }
        let foreign = foreign_format(listing.folders.iter().map(Folder::name));
        Ok(foreign.map(|format| Source::Foreign(location.clone(), format)))
    }
}

impl Node {
    /// Whether the folder surely exists. A remote prefix that does not is listed as empty.
    pub fn exists(&self) -> bool {
        match self {
            Self::Table(_) => true,
            Self::Plain(contents) => !contents.files.is_empty() || !contents.folders.is_empty(),
            Self::Unlisted(_) | Self::Excluded => false,
        }
    }

    /// A table of a table format, at or below this folder.
    pub fn first_table(&self) -> Option<&Source> {
        match self {
            Self::Table(source) => Some(source),
            Self::Plain(contents) => contents.folders.iter().find_map(|(_, it)| it.first_table()),
            Self::Unlisted(_) | Self::Excluded => None,
        }
    }
}

/// The files of a folder that is one table.
#[derive(Default)]
pub(super) struct Shards<'a> {
    /// The key of their format, unless none has an extension.
    pub format: Option<&'a str>,
    pub files: Vec<&'a ListedFile>,
    pub unclaimed: Vec<&'a ListedFile>,
    /// Whether any of them lies in a partition.
    pub is_partitioned: bool,
    /// A partition that could not be listed.
    pub failure: Option<&'a Location>,
}

impl Contents {
    /// The shards of the table that this folder is, if it holds nothing else.
    pub fn shards<'a>(&'a self, folder: &str, formats: &'a FormatRegistry) -> Option<Shards<'a>> {
        let mut shards = Shards::default();
        let place = Place {
            folder,
            formats,
            within: false,
            is_job_output: false,
        };
        self.gather(place, &mut shards)?;
        (!shards.files.is_empty()).then_some(shards)
    }

    fn gather<'a>(&'a self, mut place: Place<'_, 'a>, shards: &mut Shards<'a>) -> Option<()> {
        place.is_job_output |= self.is_job_output;
        for file in &self.files {
            let name = file.name();
            if let Some((stem, handler)) = place.formats.claim(name) {
                let is_alike = *shards.format.get_or_insert(handler.key()) == handler.key();
                (is_alike && is_shard(stem, place.folder)).then_some(())?;
            } else if !(is_bare_shard(name, place.folder)
                || place.is_job_output && is_job_file(name))
            {
                shards.unclaimed.push(file);
                continue;
            }
            shards.files.push(file);
            shards.is_partitioned |= place.within;
        }
        for (location, node) in &self.folders {
            let divides = is_partition(location.file_name(), place.within);
            match node {
                Node::Plain(contents) => {
                    let before = shards.files.len();
                    contents.gather(
                        Place {
                            within: true,
                            ..place
                        },
                        shards,
                    )?;
                    (divides || shards.files.len() == before).then_some(())?;
                }
                Node::Unlisted(_) if divides => shards.failure = Some(location),
                Node::Excluded if divides => {}
                Node::Table(_) | Node::Unlisted(_) | Node::Excluded => return None,
            }
        }
        Some(())
    }
}

#[derive(Clone, Copy)]
struct Place<'f, 'a> {
    /// The name of the table's folder.
    folder: &'f str,
    formats: &'a FormatRegistry,
    within: bool,
    is_job_output: bool,
}

/// Whether a file without an extension is named as a shard.
pub(super) fn is_bare_shard(name: &str, folder: &str) -> bool {
    FormatRegistry::is_bare(name) && is_shard(name.split('.').next().unwrap_or(name), folder)
}

/// Beside `_SUCCESS`, whatever has no extension is the job's, unless it is a `README` or the like.
fn is_job_file(name: &str) -> bool {
    FormatRegistry::is_bare(name) && !name.bytes().all(|it| it.is_ascii_uppercase())
}
