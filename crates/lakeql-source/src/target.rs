//! What a caller asks to read.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Location, SourceError, Stores, glob};

/// A file, a folder, a glob or a list of files. The kind decides how it expands by default.
#[derive(Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SourceTarget {
    /// One file or object.
    File(Location),
    /// The files in a folder or under a prefix, at any depth.
    Directory(Location),
    /// The files whose paths match. `*`, `?`, `[a-z]` and `{a,b}` stay within one part of the
    /// path, and `**` spans any number of folders.
    Glob {
        /// The folder to search. Its own name is literal.
        base: Location,
        /// The pattern for paths below `base`.
        pattern: String,
    },
    /// Exactly these files.
    Files(Vec<Location>),
    /// Every file of several targets, each once.
    Union(Vec<SourceTarget>),
    /// A path or URL whose kind [`SourceTarget::resolve`] has yet to find.
    Text(String),
}

impl SourceTarget {
    /// The file at a path or URL.
    pub fn file(text: &str) -> Result<Self, SourceError> {
        Location::parse(text).map(Self::File)
    }

    /// The folder or prefix at a path or URL.
    pub fn directory(text: &str) -> Result<Self, SourceError> {
        Location::parse(text).map(Self::Directory)
    }

    /// The files that match a path or URL with wildcards.
    pub fn glob(text: &str) -> Result<Self, SourceError> {
        if text.starts_with("http://") || text.starts_with("https://") {
            let link = Location::parse(text)?;
            let (base, pattern) = (link.root(), link.key().to_owned());
            return Ok(Self::Glob { base, pattern });
        }
        // Parsed alone, so that a `[` in the working directory's name stays literal.
        let wildcard = text.find(glob::WILDCARDS).unwrap_or(text.len());
        let (base, pattern) = text.split_at(text[..wildcard].rfind('/').map_or(0, |at| at + 1));
        Ok(Self::Glob {
            base: Location::parse(if base.is_empty() { "." } else { base })?,
            pattern: pattern.to_owned(),
        })
    }

    /// The files at these paths or URLs.
    pub fn files(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, SourceError> {
        let locations = texts.into_iter().map(|it| Location::parse(it.as_ref()));
        locations.collect::<Result<_, _>>().map(Self::Files)
    }

    /// Asks the store what each [`SourceTarget::Text`] is. A path that exists beats a glob.
    pub fn resolve(&self, stores: &Stores) -> Result<Self, SourceError> {
        let text = match self {
            Self::Text(text) => text,
            Self::Union(targets) => {
                let resolved = targets.iter().map(|target| target.resolve(stores));
                return resolved.collect::<Result<_, _>>().map(Self::Union);
            }
            settled => return Ok(settled.clone()),
        };
        let location = Location::parse(text)?;
        let has_wildcard =
            text.contains(glob::WILDCARDS) && location.key().contains(glob::WILDCARDS);
        match stores.is_folder(&location, text.ends_with('/')) {
            Ok(true) => Ok(Self::Directory(location)),
            Ok(false) => Ok(Self::File(location)),
            Err(SourceError::NotFound { .. } | SourceError::Denied { .. }) if has_wildcard => {
                Ok(Self::glob(text)?.with_literal_folders(stores))
            }
            Err(error) => Err(error),
        }
    }

    /// Moves leading folders such as `[2024]/` from a glob's pattern to its base, if they exist.
    fn with_literal_folders(mut self, stores: &Stores) -> Self {
        while let Self::Glob { base, pattern } = &mut self
            && let Some((name, rest)) = pattern.split_once('/')
            && !name.contains('*')
            && name != ".."
            && matches!(stores.is_folder(&base.join(name), false), Ok(true))
        {
            (*base, *pattern) = (base.join(name), rest.to_owned());
        }
        self
    }

    /// The files and folders that hold every unit of the target, found without any request.
    pub fn roots(&self) -> Result<Vec<Location>, SourceError> {
        Ok(match self {
            Self::File(root) | Self::Directory(root) | Self::Glob { base: root, .. } => {
                vec![root.clone()]
            }
            Self::Files(files) => files.clone(),
            Self::Text(text) => vec![Location::parse(text)?],
            Self::Union(targets) => {
                let roots: Result<Vec<_>, _> = targets.iter().map(Self::roots).collect();
                roots?.concat()
            }
        })
    }
}

impl From<&str> for SourceTarget {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for SourceTarget {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&String> for SourceTarget {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<&Path> for SourceTarget {
    fn from(path: &Path) -> Self {
        Self::Text(path.to_string_lossy().into_owned())
    }
}

impl From<&PathBuf> for SourceTarget {
    fn from(path: &PathBuf) -> Self {
        path.as_path().into()
    }
}

impl From<PathBuf> for SourceTarget {
    fn from(path: PathBuf) -> Self {
        path.as_path().into()
    }
}

impl fmt::Display for SourceTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn list(items: &[impl ToString]) -> String {
            let items: Vec<_> = items.iter().map(ToString::to_string).collect();
            format!("[{}]", items.join(", "))
        }
        match self {
            Self::File(location) | Self::Directory(location) => location.fmt(f),
            Self::Glob { base, pattern } => {
                write!(f, "{}/{pattern}", base.to_string().trim_end_matches('/'))
            }
            Self::Files(files) => f.write_str(&list(files)),
            Self::Union(targets) => f.write_str(&list(targets)),
            Self::Text(text) => match Location::parse(text) {
                Ok(location) => location.fmt(f),
                Err(_) => f.write_str("an invalid path"),
            },
        }
    }
}

impl fmt::Debug for SourceTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SourceTarget({:?})", self.to_string())
    }
}
