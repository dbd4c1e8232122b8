//! Where encoded bytes go: through a compressor, and into a file that appears whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use crate::compression::Compression;

type Out<'a> = Box<dyn Write + Send + 'a>;

pub(super) enum Destination<'a> {
    Plain(Out<'a>),
    Gzip(GzEncoder<Out<'a>>),
    Zstd(zstd::Encoder<'static, Out<'a>>),
}

impl<'a> Destination<'a> {
    pub(super) fn new(out: Out<'a>, compression: Option<Compression>) -> io::Result<Self> {
        Ok(match compression {
            None => Self::Plain(out),
            Some(Compression::Gzip) => Self::Gzip(GzEncoder::new(out, Default::default())),
            Some(Compression::Zstd) => Self::Zstd(zstd::Encoder::new(out, 0)?),
        })
    }

    pub(super) fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(out) => out.write_all(bytes),
            Self::Gzip(out) => out.write_all(bytes),
            Self::Zstd(out) => out.write_all(bytes),
        }
    }

    pub(super) fn finish(self) -> io::Result<()> {
        match self {
            Self::Plain(mut out) => out.flush(),
            Self::Gzip(out) => out.finish()?.flush(),
            Self::Zstd(out) => out.finish()?.flush(),
        }
    }
}

/// A hidden file beside the target, which is deleted unless it is committed.
pub(super) struct Replacement {
    draft: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    /// The file to write. A device or a pipe cannot be replaced, so it is written directly.
    pub(super) fn open(path: &Path) -> io::Result<(File, Option<Self>)> {
        // The shell may have pointed such a descriptor at a file that it wants added to.
        if ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
            .iter()
            .any(|open| path.starts_with(open))
        {
            return Ok((File::options().append(true).open(path)?, None));
        }
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok((File::options().write(true).open(path)?, None));
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // A link keeps pointing at the new content.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        // Created here, as `tempfile` would make it private and name it in errors.
        let create = |path: &Path| File::create_new(path);
        let draft = tempfile::Builder::new()
            .prefix(".lakeql-")
            .make_in(folder, create)?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok((draft.as_file().try_clone()?, Some(Self { draft, target })))
    }

    pub(super) fn commit(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        self.draft.persist(&self.target)?;
        Ok(())
    }
}
