//! Turns files, folders, globs and buckets into parse units.
//!
//! Discovery decides which files make up a source, and in what order. It reads none of their
//! bytes and knows no format.
//!
//! ```
//! use lakeql_source::{SourceDiscovery, SourceTarget, Stores};
//!
//! let folder = tempfile::tempdir()?;
//! for name in ["b.csv", "a.csv", "_SUCCESS"] {
//!     std::fs::write(folder.path().join(name), "id\n1\n")?;
//! }
//!
//! let target = SourceTarget::from(folder.path());
//! let units = SourceDiscovery::new().discover(&target, &Stores::default())?;
//! let names: Vec<_> = units.iter().map(|unit| unit.location.file_name()).collect();
//! assert_eq!(names, ["a.csv", "b.csv"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clients;
mod discovery;
mod error;
mod glob;
mod listing;
mod local;
mod location;
mod options;
mod runtime;
mod stores;
mod target;
mod unit;

pub use discovery::{ParseUnitExpansion, SourceDiscovery, is_hidden};
pub use error::SourceError;
pub use listing::{Folder, ListedFile, Listing};
pub use location::Location;
pub use object_store;
pub use options::StorageOptions;
pub use runtime::{block_on, concurrently, runtime};
pub use stores::Stores;
pub use target::SourceTarget;
pub use unit::ParseUnit;
