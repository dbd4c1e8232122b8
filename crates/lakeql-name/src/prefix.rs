//! The parts that go in front of every name found under one root.

use std::fmt;
use std::str::FromStr;

use crate::part::is_plain;
use crate::{NameError, TableName, WrittenPart};

/// Zero to four leading parts. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NamePrefix(Option<TableName>);

impl NamePrefix {
    /// The prefix with exactly these parts.
    pub fn new(parts: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, NameError> {
        let mut parts = parts.into_iter().peekable();
        match parts.peek() {
            None => Ok(Self(None)),
            Some(_) => TableName::new(parts).map(Self::from),
        }
    }

    /// Every part, outermost first.
    pub fn parts(&self) -> &[String] {
        self.0.as_ref().map_or(&[], TableName::parts)
    }

    /// Whether there are no parts.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The prefix as the whole name of a table, unless it is empty.
    pub fn as_name(&self) -> Option<&TableName> {
        self.0.as_ref()
    }

    /// The name made of the prefix and then `parts`.
    pub fn join(
        &self,
        parts: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<TableName, NameError> {
        let parts = parts.into_iter().map(Into::into);
        TableName::new(self.parts().iter().cloned().chain(parts))
    }
}

impl From<TableName> for NamePrefix {
    fn from(name: TableName) -> Self {
        Self(Some(name))
    }
}

impl FromStr for NamePrefix {
    type Err = NameError;

    /// Reads a dotted identifier. Empty text is the empty prefix.
    fn from_str(text: &str) -> Result<Self, NameError> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        let parts = WrittenPart::split(text)?;
        if !parts.iter().all(|part| part.quoted || is_plain(&part.text)) {
            let reason = "a part that is not a plain word needs double quotes";
            return Err(NameError::syntax(text, reason));
        }
        Self::new(parts.into_iter().map(|part| part.text))
    }
}

impl fmt::Display for NamePrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |name| name.fmt(f))
    }
}
