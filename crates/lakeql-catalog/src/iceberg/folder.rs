//! The current metadata file of a table that has no catalog.

use lakeql_source::{Folder, ListedFile, Location, ParseUnit, Stores};

use super::{Loaded, Origin, Revision};
use crate::LakehouseError;

const HINT: &str = "version-hint.text";
const ENDINGS: [&str; 3] = [".gz.metadata.json", ".metadata.json", ".metadata.json.gz"];

/// A table's folder, or one of its metadata files.
pub(crate) struct FolderOrigin {
    pub location: Location,
    pub stores: Stores,
}

impl Origin for FolderOrigin {
    fn load(&self, known: Option<&Revision>) -> Result<Option<Loaded>, LakehouseError> {
        let unit = match stem(self.location.file_name()) {
            Some(_) => self.stores.stat(&self.location)?,
            None => self.current_file()?,
        };
        Loaded::read(
            &self.stores,
            unit.location.clone(),
            format!("{unit:?}"),
            known,
        )
    }
}

impl FolderOrigin {
    fn current_file(&self) -> Result<ParseUnit, LakehouseError> {
        let folder = Folder::new(self.location.join("metadata"));
        let mut files = folder.list(&self.stores)?.files;
        let failure = |reason: String| LakehouseError::metadata(folder.location(), reason);
        let hint = match files.iter().find(|it| it.name() == HINT) {
            Some(hint) => Some(self.stores.read(&hint.location)?),
            None => None,
        };
        let hint = hint.map(|it| String::from_utf8_lossy(&it).trim().to_owned());
        if hint
            .as_ref()
            .is_some_and(|it| hinted(&files, it).is_empty())
        {
            // A writer may have committed between the listing and the reading of the hint.
            files = folder.list(&self.stores)?.files;
        }
        let chosen = match &hint {
            Some(hint) => hinted(&files, hint),
            None => highest(&files),
        };
        match (chosen.as_slice(), hint) {
            ([only], _) => Ok(only.unit()?),
            ([], None) => Err(failure("it holds no metadata file".into())),
            ([], Some(hint)) => Err(failure(format!(
                "{HINT} names the version `{}`, which has no metadata file",
                hint.chars().take(80).collect::<String>().escape_debug()
            ))),
            (tied, _) => {
                let names: Vec<_> = tied.iter().map(|it| it.name()).collect();
                Err(failure(format!(
                    "{} have the same version; give the path of the one to read, or use the catalog",
                    names.join(" and ")
                )))
            }
        }
    }
}

fn stem(name: &str) -> Option<&str> {
    let stem = ENDINGS.iter().find_map(|it| name.strip_suffix(it));
    stem.filter(|_| !name.starts_with('.'))
}

/// The version in `v7` or in `00007-<uuid>`.
fn version(stem: &str) -> Option<u64> {
    match stem.strip_prefix('v') {
        Some(number) => number.parse().ok(),
        None if uuid::Uuid::try_parse(stem).is_ok() => None,
        None => stem.split('-').next()?.parse().ok(),
    }
}

/// The files that a hint names: by their name, their stem or their version.
fn hinted<'a>(files: &'a [ListedFile], hint: &str) -> Vec<&'a ListedFile> {
    let is_hinted = |file: &&ListedFile| {
        stem(file.name()).is_some_and(|stem| {
            let is_version = hint.parse().is_ok_and(|it| Some(it) == version(stem));
            is_version || [file.name(), stem, stem.trim_start_matches('v')].contains(&hint)
        })
    };
    files.iter().filter(is_hinted).collect()
}

fn highest(files: &[ListedFile]) -> Vec<&ListedFile> {
    let version = |file: &ListedFile| stem(file.name()).map(version);
    let highest = files.iter().filter_map(version).max();
    let is_highest = |file: &&ListedFile| highest.is_some() && version(file) == highest;
    files.iter().filter(is_highest).collect()
}
