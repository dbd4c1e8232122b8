//! From a target to its parse units.

use crate::glob::{PathGlob, Progress, name_matcher};
use crate::{Folder, Location, ParseUnit, SourceError, SourceTarget, Stores, concurrently};

/// Above this many subfolders to search, one deep listing beats a request for each.
const MANY_FOLDERS: usize = 64;

/// How a target becomes parse units. Files are never concatenated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParseUnitExpansion {
    /// Exactly one unit. The default for a file; any other target must then hold just one file.
    Single,
    /// One unit for each file. The default for every other target.
    PerFile,
    /// One unit for each member of an archive. No store can do this yet, so it is refused.
    ArchiveMembers,
}

impl ParseUnitExpansion {
    /// The default for a resolved target.
    pub fn default_for(target: &SourceTarget) -> Self {
        match target {
            SourceTarget::File(_) => Self::Single,
            _ => Self::PerFile,
        }
    }
}

/// Overrides of the way in which a target's kind expands. The default overrides nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceDiscovery {
    expansion: Option<ParseUnitExpansion>,
    recursive: Option<bool>,
    file_filter: Option<String>,
    hidden: bool,
}

/// Whether listings skip a file or folder of this name: it starts with `.` or `_`, and is not
/// a `_key=value` partition.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

impl SourceDiscovery {
    /// The defaults of the target's kind.
    pub fn new() -> Self {
        Self::default()
    }

    /// Demands this expansion.
    #[must_use]
    pub fn expansion(mut self, expansion: ParseUnitExpansion) -> Self {
        self.expansion = Some(expansion);
        self
    }

    /// Whether a directory's subfolders are searched, as they are by default. Other targets
    /// refuse this.
    #[must_use]
    pub fn recursive(mut self, recursive: bool) -> Self {
        self.recursive = Some(recursive);
        self
    }

    /// Keeps only files whose own names match this glob.
    #[must_use]
    pub fn file_filter(mut self, glob: impl Into<String>) -> Self {
        self.file_filter = Some(glob.into());
        self
    }

    /// Whether to take names that start with `.` or `_`.
    #[must_use]
    pub fn hidden_files(mut self, hidden: bool) -> Self {
        self.hidden = hidden;
        self
    }

    /// The units of `target`, each once, in byte order of their paths. There is at least one.
    pub fn discover(
        &self,
        target: &SourceTarget,
        stores: &Stores,
    ) -> Result<Vec<ParseUnit>, SourceError> {
        let _span = tracing::debug_span!("list", %target).entered();
        if self.expansion == Some(ParseUnitExpansion::ArchiveMembers) {
            return Err(refuse(
                target,
                "archives cannot be expanded; unpack it first",
            ));
        }
        let mut units = self.expand(target, stores)?;
        units.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        units.dedup_by(|a, b| a.location == b.location);
        if self.expansion == Some(ParseUnitExpansion::Single) && units.len() > 1 {
            let reason = format!("one unit was asked for, and it holds {} files", units.len());
            return Err(refuse(target, reason));
        }
        Ok(units)
    }

    fn expand(
        &self,
        target: &SourceTarget,
        stores: &Stores,
    ) -> Result<Vec<ParseUnit>, SourceError> {
        let filter = self.file_filter.as_deref().map(name_matcher).transpose()?;
        let mut units = match target {
            SourceTarget::Text(_) => return self.expand(&target.resolve(stores)?, stores),
            SourceTarget::Union(targets) => {
                let expanded = targets.iter().map(|target| self.expand(target, stores));
                expanded.collect::<Result<Vec<_>, _>>()?.concat()
            }
            SourceTarget::Directory(folder) if self.recursive == Some(false) => {
                self.search(folder, "*", stores)?
            }
            SourceTarget::Directory(folder) => self.search(folder, "**", stores)?,
            _ if self.recursive.is_some() => {
                return Err(refuse(target, "recursion can be set only for a directory"));
            }
            SourceTarget::Glob { base, pattern } => self.search(base, pattern, stores)?,
            SourceTarget::File(file) => vec![stores.stat(file)?],
            SourceTarget::Files(files) => {
                let remote = !files.iter().all(Location::is_local);
                let units = concurrently(remote, files, |file| stores.stat(file));
                units.into_iter().collect::<Result<_, _>>()?
            }
        };
        if let Some(filter) = filter {
            units.retain(|unit| filter.is_match(unit.location.file_name()));
        }
        if units.is_empty() {
            let target = target.to_string();
            return Err(SourceError::NoUnits { target });
        }
        Ok(units)
    }

    fn search(
        &self,
        base: &Location,
        pattern: &str,
        stores: &Stores,
    ) -> Result<Vec<ParseUnit>, SourceError> {
        let glob = PathGlob::new(pattern, self.hidden)?;
        if base.as_path().is_some_and(|path| path.is_file()) {
            return Err(refuse(base, "it is a file, not a directory"));
        }
        let mut units = search(&Folder::new(base.clone()), &glob, &glob.start(), stores)?;
        units.retain(|unit| self.hidden || !is_marker(unit));
        Ok(units)
    }
}

fn search(
    folder: &Folder,
    glob: &PathGlob,
    progress: &Progress,
    stores: &Stores,
) -> Result<Vec<ParseUnit>, SourceError> {
    let search_prefetched = || search(&folder.clone().prefetched(stores)?, glob, progress, stores);
    if folder.needs_request() && glob.is_recursive(progress) {
        return search_prefetched();
    }
    let listing = folder.list(stores)?;
    let mut entered: Vec<_> = (listing.folders.iter())
        .map(|folder| (folder, glob.enter(progress, folder.name())))
        .collect();
    entered.retain(|(_, progress)| !progress.is_empty());
    let remote = entered.iter().any(|(folder, _)| folder.needs_request());
    if remote && entered.len() > MANY_FOLDERS {
        return search_prefetched();
    }
    let mut files = listing.files;
    files.retain(|file| glob.accepts(progress, file.name()));
    let units = concurrently(false, &files, |file| file.unit());
    let mut units = units.into_iter().collect::<Result<Vec<_>, _>>()?;
    for below in concurrently(remote, &entered, |(it, at)| search(it, glob, at, stores)) {
        units.extend(below?);
    }
    Ok(units)
}

/// An empty file without an extension marks a folder or a finished job, and holds no data.
fn is_marker(unit: &ParseUnit) -> bool {
    unit.size == 0 && !unit.location.file_name().contains('.')
}

fn refuse(target: &impl ToString, reason: impl Into<String>) -> SourceError {
    SourceError::Unsupported {
        target: target.to_string(),
        reason: reason.into(),
    }
}
