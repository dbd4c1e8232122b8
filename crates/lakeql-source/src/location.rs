//! Where a file or folder is: a local path or a URL.

use std::borrow::Cow;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Position, Url};

use crate::SourceError;

/// What may stand unescaped in the path of a URL.
const URL_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'=');

/// An absolute local path, or an object or prefix in a store.
///
/// - The path is literal: `%`, `#`, `?`, `[` and spaces are ordinary characters.
/// - It has no empty, `.` or `..` part and no trailing slash.
/// - Locations of one store are ordered by the bytes of their paths.
/// - `Display` and `Debug` leave out a URL's user, password and query.
///
/// ```
/// use lakeql_source::Location;
///
/// let table = Location::parse("s3://lake/100% [new]/")?;
/// let file = table.join("#1.csv");
/// assert_eq!(file.to_string(), "s3://lake/100% [new]/#1.csv");
/// assert_eq!(file.to_url().as_str(), "s3://lake/100%25%20%5Bnew%5D/%231.csv");
/// assert_eq!(Location::from_url(&file.to_url())?, file);
/// assert!(table.contains(&file) && !table.contains(&table.join("../other")));
/// # Ok::<(), lakeql_source::SourceError>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    /// `scheme://authority`, or nothing for a local path.
    origin: Option<Arc<str>>,
    /// Each part with a slash before it, so the root is empty.
    path: Arc<str>,
    /// The HTTP link as given, if it says more than the origin and the path do.
    access: Option<Arc<str>>,
}

impl Location {
    /// Reads a path or URL as a person or a table's metadata writes it.
    ///
    /// A relative path starts at the working directory, and `~/` at the home directory. Only
    /// HTTP(S) URLs are percent-decoded; use [`Location::from_url`] for any other escaped URL.
    pub fn parse(text: &str) -> Result<Self, SourceError> {
        if let Some(path) = strip_file_scheme(text) {
            return Self::from_path(path);
        }
        let Some((scheme, rest)) = split_scheme(text) else {
            return match (text.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => Self::from_path(home.join(rest)),
                _ => Self::from_path(text),
            };
        };
        let scheme = scheme.to_ascii_lowercase();
        if scheme == "http" || scheme == "https" {
            let url = Url::parse(text).map_err(|error| invalid_url(&scheme, error))?;
            return Self::from_url(&url);
        }
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if text.contains('@') && authority.contains(':') {
            let reason = "it holds a password; give credentials as storage options";
            return Err(invalid_url(&scheme, reason));
        }
        Self::remote(&scheme, authority, path)
    }

    /// A local path, made absolute. Links are resolved only as far as a `..` needs.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, SourceError> {
        let path = path.as_ref();
        let invalid = |reason: String| SourceError::InvalidLocation {
            location: path.display().to_string(),
            reason,
        };
        let absolute = std::path::absolute(path).map_err(|error| invalid(error.to_string()))?;
        let mut resolved = PathBuf::new();
        for component in absolute.components() {
            if component == Component::ParentDir {
                resolved = resolved.canonicalize().unwrap_or(resolved);
                resolved.pop();
            } else {
                resolved.push(component);
            }
        }
        let text = resolved
            .to_str()
            .ok_or_else(|| invalid("the name is not valid UTF-8".into()))?;
        let root = Self {
            origin: None,
            path: "".into(),
            access: None,
        };
        Ok(root.join(&text.replace(std::path::MAIN_SEPARATOR, "/")))
    }

    /// The location of a URL whose path is percent-encoded.
    pub fn from_url(url: &Url) -> Result<Self, SourceError> {
        let scheme = url.scheme();
        if scheme == "file" {
            let path = url.to_file_path();
            return Self::from_path(path.map_err(|()| invalid_url(scheme, "it names a host"))?);
        }
        let path = percent_decode_str(url.path())
            .decode_utf8()
            .map_err(|error| invalid_url(scheme, error))?;
        let host = &url[Position::BeforeHost..Position::AfterPort];
        if scheme != "http" && scheme != "https" {
            // Azure writes the container where other URLs have a user.
            return match url.username() {
                "" => Self::remote(scheme, host, &path),
                container => Self::remote(scheme, &format!("{container}@{host}"), &path),
            };
        }
        let mut location = Self::remote(scheme, host, &path)?;
        let escapes_slash = url.path().to_ascii_lowercase().contains("%2f");
        if url.query().is_some() || url.authority() != host || escapes_slash {
            let mut access = url.clone();
            access.set_fragment(None);
            location.access = Some(access.as_str().into());
        }
        Ok(location)
    }

    fn remote(scheme: &str, authority: &str, path: &str) -> Result<Self, SourceError> {
        let scheme = match scheme {
            "s3a" | "s3n" => "s3",
            "gcs" => "gs",
            other => other,
        };
        let origin = format!("{scheme}://{authority}");
        let url = Url::parse(&origin).map_err(|error| invalid_url(scheme, error))?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(invalid_url(scheme, "`?` or `#` follows the bucket"));
        }
        let root = Self {
            origin: Some(origin.into()),
            path: "".into(),
            access: None,
        };
        Ok(root.join(path))
    }

    /// The location at a literal, slash-separated path below this one.
    ///
    /// `..` moves up, so check untrusted text with [`Location::contains`].
    #[must_use]
    pub fn join(&self, relative: &str) -> Self {
        let mut path = String::with_capacity(self.path.len() + relative.len() + 1);
        path.push_str(&self.path);
        for part in relative.split('/') {
            match part {
                "" | "." => {}
                ".." => path.truncate(path.rfind('/').unwrap_or(0)),
                _ => path.extend(["/", part]),
            }
        }
        self.with_path(&path)
    }

    /// The folder that holds this location; nothing for the root of a store.
    pub fn parent(&self) -> Option<Self> {
        Some(self.with_path(self.path.rsplit_once('/')?.0))
    }

    /// The root of this location's store: its bucket, its host or the file system's `/`.
    #[must_use]
    pub fn root(&self) -> Self {
        self.with_path("")
    }

    fn with_path(&self, path: &str) -> Self {
        Self {
            origin: self.origin.clone(),
            path: path.into(),
            access: self.access.clone(),
        }
    }

    /// The last part of the path; empty for the root of a store.
    pub fn file_name(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(_, name)| name)
    }

    /// The literal path within the store, with no leading slash.
    pub fn key(&self) -> &str {
        self.path.strip_prefix('/').unwrap_or("")
    }

    /// The URL scheme in lower case; `file` for a local path.
    pub fn scheme(&self) -> &str {
        self.origin_parts().0
    }

    /// The bucket, container or host; empty for a local path.
    pub fn authority(&self) -> &str {
        self.origin_parts().1
    }

    fn origin_parts(&self) -> (&str, &str) {
        let parts = self.origin.as_deref().and_then(|it| it.split_once("://"));
        parts.unwrap_or(("file", ""))
    }

    /// Whether this is a path on this machine.
    pub fn is_local(&self) -> bool {
        self.origin.is_none()
    }

    /// The file system path of a local location.
    pub fn as_path(&self) -> Option<&Path> {
        self.is_local().then(|| match &*self.path {
            "" => Path::new("/"),
            _ if cfg!(windows) => Path::new(self.key()),
            path => Path::new(path),
        })
    }

    /// Whether both have the same scheme and bucket or host.
    pub fn same_store(&self, other: &Self) -> bool {
        self.origin == other.origin
    }

    /// Whether `other` is this location or lies below it. Links are not followed.
    pub fn contains(&self, other: &Self) -> bool {
        other.relative_to(self).is_some()
    }

    /// The path from `base` down to this location; empty if they are the same.
    pub fn relative_to(&self, base: &Self) -> Option<&str> {
        if !self.same_store(base) {
            return None;
        }
        match self.path.strip_prefix(&*base.path)? {
            "" => Some(""),
            rest => rest.strip_prefix('/'),
        }
    }

    /// The same place with local links resolved. Fails if a local path does not exist.
    pub fn canonical(&self) -> Result<Self, SourceError> {
        match self.as_path().map(Path::canonicalize) {
            Some(path) => Self::from_path(path.map_err(|error| SourceError::io(self, error))?),
            None => Ok(self.clone()),
        }
    }

    /// The percent-encoded URL, without credentials.
    pub fn to_url(&self) -> Url {
        let origin = self.origin.as_deref().unwrap_or("file://");
        let path = utf8_percent_encode(self.key(), URL_PATH);
        Url::parse(&format!("{origin}/{path}")).expect("the origin was parsed when it was stored")
    }

    /// The URL that identifies a client: the store's root, or a link with its secrets.
    pub(crate) fn store_url(&self) -> Cow<'_, str> {
        match self.access.as_deref().or(self.origin.as_deref()) {
            Some(url) => url.into(),
            None => "file://".into(),
        }
    }
}

/// The path of `file:/a`, `file:///a` or `file://a`.
fn strip_file_scheme(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("file:")?;
    let path = rest.strip_prefix("//localhost/").map(|_| &rest[11..]);
    path.or(rest.strip_prefix("//"))
        .or(rest.starts_with('/').then_some(rest))
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

/// Names only the scheme, since text that did not parse may hide a secret anywhere.
fn invalid_url(scheme: &str, reason: impl ToString) -> SourceError {
    SourceError::InvalidLocation {
        location: format!("{scheme}://..."),
        reason: reason.to_string(),
    }
}

impl FromStr for Location {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        Self::parse(text)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_path(), &self.origin) {
            (Some(path), _) => path.display().fmt(f),
            (None, origin) => write!(f, "{}{}", origin.as_deref().unwrap_or(""), self.path),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Location({:?})", self.to_string())
    }
}
