//! What can go wrong in finding and fetching files.

use std::io;

use crate::Location;

/// A failure to find, list or fetch files. No variant holds a credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// The text is no path or URL.
    #[error("`{location}` is not a valid path or URL: {reason}")]
    InvalidLocation {
        /// The text, less anything that could be a secret.
        location: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A glob or a file filter is malformed.
    #[error("`{pattern}` is not a valid glob: {reason}")]
    InvalidGlob {
        /// The pattern.
        pattern: String,
        /// What is wrong with it.
        reason: String,
    },
    /// Nothing is there.
    #[error("{location} does not exist")]
    NotFound {
        /// The missing file or folder.
        location: Location,
    },
    /// The store or the file system refused access.
    #[error("access to {location} was denied: {reason}")]
    Denied {
        /// What was asked for.
        location: Location,
        /// The refusal.
        reason: String,
    },
    /// The target holds no files, or none that pass the filters.
    #[error("no files match {target}")]
    NoUnits {
        /// The target.
        target: String,
    },
    /// The store or the target cannot honour the request.
    #[error("cannot read {target}: {reason}")]
    Unsupported {
        /// The target.
        target: String,
        /// What cannot be done, and what to do instead.
        reason: String,
    },
    /// The settings do not describe a usable store.
    #[error("cannot connect to {store}: {reason}")]
    Configuration {
        /// The bucket or host.
        store: String,
        /// What is wrong with the settings.
        reason: String,
    },
    /// A request failed, after any retries.
    #[error("cannot read {location}: {reason}")]
    Io {
        /// What was asked for.
        location: Location,
        /// The cause.
        reason: String,
    },
}

impl SourceError {
    /// Classifies the file system's error for `location`.
    pub fn io(location: &Location, error: io::Error) -> Self {
        let (location, reason) = (location.clone(), error.to_string());
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::NotFound { location },
            io::ErrorKind::PermissionDenied => Self::Denied { location, reason },
            _ => Self::Io { location, reason },
        }
    }

    /// Classifies a store's error for `location`.
    pub fn store(location: &Location, error: object_store::Error) -> Self {
        use object_store::Error;
        let (location, reason) = (location.clone(), error.to_string());
        match error {
            Error::NotFound { .. } => Self::NotFound { location },
            Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => {
                Self::Denied { location, reason }
            }
            // A failed listing is always `Generic`.
            _ if reason.contains("403 Forbidden") => Self::Denied { location, reason },
            _ if reason.contains("404 Not Found") => Self::NotFound { location },
            _ => Self::Io { location, reason },
        }
    }
}
