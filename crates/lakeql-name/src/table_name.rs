//! The canonical name of a table.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::{NameError, WrittenPart, display_parts};

/// The most parts that a table name can have.
pub const MAX_PARTS: usize = 4;

/// One to four non-empty parts. Case is kept, and names order by their parts' bytes.
///
/// Cloning is cheap. The text from `to_string` parses back to the same name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName(Arc<[String]>);

impl TableName {
    /// The name with exactly these parts. A dot inside a part does not split it.
    pub fn new(parts: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, NameError> {
        let parts: Vec<String> = parts.into_iter().map(Into::into).collect();
        if parts.is_empty() || parts.iter().any(String::is_empty) {
            return Err(NameError::Empty);
        }
        if parts.len() > MAX_PARTS {
            return Err(NameError::TooManyParts { parts });
        }
        Ok(Self(parts.into()))
    }

    /// Every part, outermost first.
    pub fn parts(&self) -> &[String] {
        &self.0
    }

    /// The last part.
    pub fn table(&self) -> &str {
        &self.0[self.0.len() - 1]
    }

    /// Every part but the last.
    pub fn schema(&self) -> &[String] {
        &self.0[..self.0.len() - 1]
    }
}

impl FromStr for TableName {
    type Err = NameError;

    /// Reads a dotted name such as `sales."v1.2".orders`.
    fn from_str(text: &str) -> Result<Self, NameError> {
        Self::new(WrittenPart::split(text)?.into_iter().map(|part| part.text))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&display_parts(&self.0))
    }
}

impl fmt::Debug for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TableName({self})")
    }
}
