//! From a target and options to a table: discovers the files and picks their handler.

use std::fmt;
use std::sync::Arc;

use lakeql_scan::ScanOptions;
use lakeql_source::{Location, ParseUnit, ParseUnitExpansion, SourceError, SourceTarget, Stores};
use lakeql_table::{Table, TableError};

use crate::file_table::{FileTable, Origin};
use crate::options::parse_text;
use crate::text::TextFile;
use crate::{FormatError, FormatHandler, FormatRegistry, ReadOptions};

/// Lists the files of a table that a folder holds. It is called again to check for changes.
pub type FolderFiles = Arc<dyn Fn() -> Result<Vec<ParseUnit>, TableError> + Send + Sync>;

/// Reads files as tables. Clones are cheap.
#[derive(Clone, Default)]
pub struct FileReader {
    /// The handlers.
    pub formats: FormatRegistry,
    /// Where the files are fetched.
    pub stores: Stores,
    /// Which shortcuts scans may take.
    pub scan: ScanOptions,
    /// If set, the only files and folders that may be read. Links may not lead out of them.
    pub confinement: Option<Vec<Location>>,
}

impl FileReader {
    /// A reader of the built-in formats in `stores`.
    pub fn new(stores: Stores) -> Self {
        Self {
            stores,
            ..Self::default()
        }
    }

    /// Reads a target in the format that the option `format` names, or else the files'
    /// extensions, or else their first bytes.
    pub fn read(
        &self,
        target: impl Into<SourceTarget>,
        options: impl Into<ReadOptions>,
    ) -> Result<Arc<dyn Table>, FormatError> {
        let (target, mut options) = (target.into(), options.into());
        self.confine(&target.roots()?)?;
        let target = target.resolve(&self.stores)?;
        let roots = target.roots()?;
        self.confine(&roots)?;
        let named = self.named_handler(&mut options)?;
        let (reader, discovery) = (self.clone(), options.discovery.clone());
        let (listed, wanted) = (target.clone(), named.clone());
        let list = move || {
            let units = discovery.discover(&listed, &reader.stores)?;
            reader.confine(units.iter().map(|unit| &unit.location))?;
            Ok::<_, FormatError>(match listed {
                SourceTarget::Directory(_) => reader.data_files(units, wanted.as_deref()),
                _ => units,
            })
        };
        let units = list()?;
        let handler = named.map_or_else(|| self.identify(&units), Ok)?;
        if !handler.supports(ParseUnitExpansion::default_for(&target)) {
            let reason = format!(
                "the {} format cannot read this kind of target",
                handler.key()
            );
            let target = target.to_string();
            return Err(SourceError::Unsupported { target, reason }.into());
        }
        let origin = Origin {
            reader: self.clone(),
            handler,
            options,
            location: target.to_string(),
            bases: roots.iter().map(above_partitions).collect(),
            is_discovered: false,
            list: Arc::new(move || Ok(list()?)),
        };
        FileTable::open(origin.into(), units.into())
    }

    /// Reads a target with the handler registered under `key`.
    pub fn read_format(
        &self,
        key: &str,
        target: impl Into<SourceTarget>,
        options: impl Into<ReadOptions>,
    ) -> Result<Arc<dyn Table>, FormatError> {
        self.formats.get(key)?;
        self.read(target, options.into().with("format", key))
    }

    /// Reads a target as CSV. The options may be [`CsvOptions`](crate::CsvOptions).
    pub fn read_csv(
        &self,
        target: impl Into<SourceTarget>,
        options: impl Into<ReadOptions>,
    ) -> Result<Arc<dyn Table>, FormatError> {
        self.read_format("csv", target, options)
    }

    /// Reads a target as Parquet. The options may be [`ParquetOptions`](crate::ParquetOptions).
    pub fn read_parquet(
        &self,
        target: impl Into<SourceTarget>,
        options: impl Into<ReadOptions>,
    ) -> Result<Arc<dyn Table>, FormatError> {
        self.read_format("parquet", target, options)
    }

    /// Reads a table that a walk has found at `location`, and whose files the walk's own rules
    /// list. Only folders below `location` give partition columns.
    pub fn read_discovered(
        &self,
        location: &Location,
        list: FolderFiles,
        mut options: ReadOptions,
    ) -> Result<Arc<dyn Table>, TableError> {
        let named = self.named_handler(&mut options)?;
        let units = list()?;
        if units.is_empty() {
            let target = location.to_string();
            return Err(SourceError::NoUnits { target }.into());
        }
        let origin = Origin {
            reader: self.clone(),
            handler: named.map_or_else(|| self.identify(&units), Ok)?,
            options,
            location: location.to_string(),
            bases: vec![location.clone()],
            is_discovered: true,
            list,
        };
        Ok(FileTable::open(origin.into(), units.into())?)
    }

    /// Fails if a location is outside the [`confinement`](Self::confinement). Makes no request.
    pub fn confine<'a>(
        &self,
        locations: impl IntoIterator<Item = &'a Location>,
    ) -> Result<(), FormatError> {
        let Some(roots) = &self.confinement else {
            return Ok(());
        };
        let roots: Vec<_> = roots.iter().map(real_location).collect();
        for location in locations {
            let real = real_location(location);
            if !roots.iter().any(|root| root.contains(&real)) {
                let location = location.clone();
                return Err(FormatError::Outside { location });
            }
        }
        Ok(())
    }

    fn named_handler(
        &self,
        options: &mut ReadOptions,
    ) -> Result<Option<Arc<dyn FormatHandler>>, FormatError> {
        let key = options.take(&["format"], parse_text)?;
        key.map(|key| self.formats.get(&key).cloned()).transpose()
    }

    /// Leaves out a directory's notes and scripts, unless it holds nothing else.
    fn data_files(
        &self,
        units: Vec<ParseUnit>,
        only: Option<&dyn FormatHandler>,
    ) -> Vec<ParseUnit> {
        let is_data = |unit: &ParseUnit| {
            let name = unit.location.file_name();
            match self.formats.claim(name) {
                Some((_, handler)) => only.is_none_or(|only| only.key() == handler.key()),
                // `README` and `LICENSE` are not shards.
                None => {
                    FormatRegistry::is_bare(name) && !name.bytes().all(|it| it.is_ascii_uppercase())
                }
            }
        };
        match units.iter().any(is_data) {
            true => units.into_iter().filter(is_data).collect(),
            false => units,
        }
    }

    fn identify(&self, units: &[ParseUnit]) -> Result<Arc<dyn FormatHandler>, FormatError> {
        let mut claimed = units.iter().filter_map(|unit| {
            let (_, handler) = self.formats.claim(unit.location.file_name())?;
            Some((&unit.location, handler))
        });
        let Some((first, handler)) = claimed.next() else {
            let unit = units.iter().find(|it| it.size > 0).unwrap_or(&units[0]);
            let head = TextFile::new(unit, &self.stores, None)?.head(1024)?;
            let known = self.formats.recognize(&head);
            return known.map_or_else(|| self.formats.get("csv"), Ok).cloned();
        };
        match claimed.find(|(_, other)| other.key() != handler.key()) {
            None => Ok(handler.clone()),
            Some((file, other)) => {
                let (this, that) = (other.key(), handler.key());
                let reason = format!("it is {this} and {first} is {that}; a table has one format");
                Err(FormatError::unreadable(file, reason))
            }
        }
    }
}

/// The location with links resolved as far as it exists, so that the answer to "may I read
/// this?" does not tell whether it does.
fn real_location(location: &Location) -> Location {
    match (location.canonical(), location.parent()) {
        (Ok(real), _) => real,
        (Err(_), Some(parent)) => real_location(&parent).join(location.file_name()),
        (Err(_), None) => location.clone(),
    }
}

/// The folder above any `key=value` folders in which `root` directly lies.
fn above_partitions(root: &Location) -> Location {
    let mut base = root.clone();
    while let Some(parent) = base.parent()
        && (base.file_name().contains('=') || parent.file_name().contains('='))
    {
        base = parent;
    }
    base
}

impl fmt::Debug for FileReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileReader")
            .field("formats", &self.formats)
            .field("stores", &self.stores)
            .field("confinement", &self.confinement)
            .finish_non_exhaustive()
    }
}
