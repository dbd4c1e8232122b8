//! What the Delta and Iceberg adapters share.

mod allowed_roots;
mod error;
#[cfg(any(feature = "delta", feature = "iceberg"))]
pub(crate) mod history;
mod type_profile;
#[cfg(any(feature = "delta", feature = "iceberg"))]
mod unknown_type;

pub use allowed_roots::AllowedRoots;
pub use error::LakehouseError;
pub use type_profile::TypeProfile;
#[cfg(any(feature = "delta", feature = "iceberg"))]
pub(crate) use unknown_type::unknown_type;
