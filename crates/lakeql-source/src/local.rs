//! The local file system, used directly: `object_store` would stat every entry of a listing and
//! move each call to another thread.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::{Location, ParseUnit, SourceError};

/// What a folder's entry is, with links followed.
pub(crate) enum Entry {
    File,
    Folder,
    /// A link to a folder, which may lead back to one above it.
    LinkedFolder,
}

fn on_path<T>(
    location: &Location,
    action: impl FnOnce(&Path) -> io::Result<T>,
) -> Result<T, SourceError> {
    let path = location.as_path().ok_or(io::ErrorKind::InvalidInput.into());
    path.and_then(action)
        .map_err(|error| SourceError::io(location, error))
}

pub(crate) fn stat(location: &Location) -> Result<ParseUnit, SourceError> {
    on_path(location, |path| {
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return Err(io::Error::other("it is a folder, not a file"));
        }
        Ok(ParseUnit {
            location: location.clone(),
            size: metadata.len(),
            modified: metadata.modified()?.into(),
            etag: identity(&metadata),
        })
    })
}

/// Tells apart files of equal size and modification time, as `cp -p` and `rsync` leave them.
#[cfg(unix)]
fn identity(metadata: &Metadata) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let (inode, seconds, nanos) = (metadata.ino(), metadata.ctime(), metadata.ctime_nsec());
    Some(format!("{inode:x}-{seconds:x}-{nanos:x}"))
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> Option<String> {
    None
}

pub(crate) fn read(location: &Location, range: Option<Range<u64>>) -> Result<Bytes, SourceError> {
    on_path(location, |path| {
        let Some(range) = range else {
            return fs::read(path).map(Bytes::from);
        };
        let mut file = File::open(path)?;
        let length = range
            .end
            .min(file.metadata()?.len())
            .saturating_sub(range.start);
        let mut bytes = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(range.start))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    })
}

/// The entries of a folder in no order. Only links cost a system call of their own.
pub(crate) fn entries(location: &Location) -> Result<Vec<(String, Entry)>, SourceError> {
    on_path(location, |path| {
        let mut entries = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let file_type = entry.file_type()?;
            let kind = if file_type.is_dir() {
                Entry::Folder
            } else if file_type.is_file() {
                Entry::File
            } else {
                match entry.path().metadata() {
                    Ok(target) if target.is_dir() => Entry::LinkedFolder,
                    // Pipes and sockets hold no data, and opening one may never return.
                    Ok(target) if !target.is_file() => continue,
                    // A broken link stays, so that reading it fails instead of losing rows.
                    _ => Entry::File,
                }
            };
            // A name that is not UTF-8 cannot be opened again, so it fails when it is read.
            let name = entry.file_name().into_string();
            let name = name.unwrap_or_else(|raw| raw.to_string_lossy().into_owned());
            entries.push((name, kind));
        }
        Ok(entries)
    })
}

pub(crate) fn real_path(location: &Location) -> Result<PathBuf, SourceError> {
    on_path(location, Path::canonicalize)
}
