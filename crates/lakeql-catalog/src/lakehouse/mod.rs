//! What the Delta and Iceberg adapters share.

mod allowed_roots;
mod error;
#[cfg(any(feature = "delta", feature = "iceberg"))]
pub(crate) mod history;
mod type_profile;

pub use allowed_roots::AllowedRoots;
pub use error::LakehouseError;
pub use type_profile::TypeProfile;
