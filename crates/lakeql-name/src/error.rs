//! Why some text or some parts make no name.

use crate::{MAX_PARTS, display_parts};

/// A name, prefix or pattern that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// There are no parts, or one of them is empty.
    #[error("a table name needs at least one part, and no part may be empty")]
    Empty,
    /// There are more than [`MAX_PARTS`] parts.
    #[error("`{}` has {} parts, and a table name has at most {MAX_PARTS}", display_parts(parts), parts.len())]
    TooManyParts {
        /// All of the parts.
        parts: Vec<String>,
    },
    /// The text is no dotted name or pattern.
    #[error("cannot read `{text}`: {reason}")]
    Syntax {
        /// The text as given.
        text: String,
        /// What is wrong with it.
        reason: &'static str,
    },
}

impl NameError {
    pub(crate) fn syntax(text: &str, reason: &'static str) -> Self {
        let text = text.to_owned();
        Self::Syntax { text, reason }
    }
}
