//! Rows that a table has deleted without rewriting their files: by position, or by value.

mod deletion_vector;
mod equality;
mod position;

pub use deletion_vector::DeletionVector;
pub use equality::EqualityDeleteFile;
pub(crate) use position::{DeletedRows, is_live, without_deleted};
pub use position::{PositionDeleteFile, PositionDeletes};
