//! Why some SQL could not be read or resolved, and where in its text.

use std::ops::Range;

use lakeql_name::TableName;

/// SQL that cannot be parsed, or that names no single table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}")]
pub struct SqlError {
    /// What is wrong.
    pub kind: SqlErrorKind,
    /// The bytes of the text that are at fault.
    pub span: Option<Range<usize>>,
    /// What to do next.
    pub help: Option<String>,
}

/// The causes of a [`SqlError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SqlErrorKind {
    /// The text is not SQL.
    #[error("syntax error: {message}")]
    Syntax {
        /// What was expected and what was found.
        message: String,
    },
    /// The text is SQL of a kind that the dialect leaves out.
    #[error("{feature} is not supported")]
    Unsupported {
        /// The statement or clause.
        feature: String,
    },
    /// The text is past one of the stated limits.
    #[error("the statement has more than {limit} {unit}")]
    Limit {
        /// The most that is allowed.
        limit: usize,
        /// What was counted.
        unit: &'static str,
    },
    /// No table's name ends in these parts.
    #[error("unknown table `{name}`")]
    UnknownTable {
        /// The name as written.
        name: String,
    },
    /// Several tables' names end in these parts.
    #[error("`{name}` is ambiguous: it could be {}", list_matches(matches))]
    AmbiguousTable {
        /// The name as written.
        name: String,
        /// Every table that it could mean, in order.
        matches: Vec<TableName>,
    },
}

pub(crate) type Result<T> = std::result::Result<T, SqlError>;

impl SqlError {
    pub(crate) fn syntax(message: impl Into<String>) -> Self {
        let message = message.into();
        SqlErrorKind::Syntax { message }.into()
    }

    pub(crate) fn unsupported(feature: impl Into<String>) -> Self {
        let feature = feature.into();
        SqlErrorKind::Unsupported { feature }.into()
    }

    pub(crate) fn limit(limit: usize, unit: &'static str) -> Self {
        SqlErrorKind::Limit { limit, unit }.into()
    }

    /// Points the error at these bytes.
    #[must_use]
    pub fn at(mut self, span: Range<usize>) -> Self {
        self.span = Some(span);
        self
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

impl From<SqlErrorKind> for SqlError {
    fn from(kind: SqlErrorKind) -> Self {
        Self {
            kind,
            span: None,
            help: None,
        }
    }
}

fn list_matches(matches: &[TableName]) -> String {
    const SHOWN: usize = 10;
    let mut items: Vec<_> = matches
        .iter()
        .take(SHOWN)
        .map(|name| format!("`{name}`"))
        .collect();
    if matches.len() > SHOWN {
        items.push(format!("{} more", matches.len() - SHOWN));
    }
    either(&items)
}

/// `a`, `a or b`, `a, b or c`.
pub(crate) fn either(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        _ => items.concat(),
    }
}
