//! What an engine knows by name, and how a name or a path becomes a snapshot.

mod flush;
mod inspection;
mod paths;
mod registration;
mod registry;
mod snapshots;
mod sources;

pub use inspection::TableInfo;
pub(crate) use paths::whole_frame;
pub use registration::{IntoTable, Registration};
pub(crate) use registry::{Entry, Registry, Stored, View, name_taken};
pub(crate) use snapshots::Snapshots;
pub(crate) use sources::Source;
