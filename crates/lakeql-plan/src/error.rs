//! Why a query could not be planned, and where in its text.

use lakeql_table::TableError;
use polars::prelude::PolarsError;
use sqlparser::tokenizer::Span;

/// A query that cannot be planned.
#[derive(Debug, thiserror::Error)]
#[error("{kind}")]
pub struct PlanError {
    /// What is wrong.
    pub kind: PlanErrorKind,
    /// The part of the parsed text that is at fault, in the parser's lines and columns.
    pub span: Option<Span>,
    /// What to do next, such as a name that was probably meant.
    pub help: Option<String>,
}

/// The causes of a [`PlanError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanErrorKind {
    /// A column, table alias, function, window or parameter that does not exist.
    #[error("unknown {what} `{name}`")]
    Unknown {
        /// The kind of thing that was named.
        what: &'static str,
        /// The name as written.
        name: String,
    },
    /// SQL that has no meaning.
    #[error("{0}")]
    Invalid(String),
    /// Meaningful SQL that the planner refuses rather than answer wrongly.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A query past a stated limit.
    #[error("{0}")]
    Limit(String),
    /// The caller or a table could not supply a relation.
    #[error("{0}")]
    Relation(TableError),
    /// Polars failed while part of the query was evaluated during planning.
    #[error("{0}")]
    Evaluation(Box<PolarsError>),
}

pub(crate) type Result<T> = std::result::Result<T, PlanError>;

impl PlanError {
    pub(crate) fn unknown(what: &'static str, name: impl ToString) -> Self {
        let name = name.to_string();
        PlanErrorKind::Unknown { what, name }.into()
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        PlanErrorKind::Invalid(message.into()).into()
    }

    pub(crate) fn unsupported(feature: impl Into<String>) -> Self {
        PlanErrorKind::Unsupported(feature.into()).into()
    }

    /// Points the error at `span`, unless it already points somewhere more exact.
    pub(crate) fn at(mut self, span: Span) -> Self {
        if self.span.is_none() && span != Span::empty() {
            self.span = Some(span);
        }
        self
    }

    /// Offers those of `known` that are spelled much like `written`.
    pub(crate) fn suggesting<'a>(
        self,
        written: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let written = written.to_lowercase();
        let likeness = |name: &str| strsim::jaro_winkler(&written, &name.to_lowercase());
        let mut near: Vec<_> = known
            .into_iter()
            .map(|name| (likeness(name), name))
            .filter(|(likeness, _)| *likeness >= 0.75)
            .collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        near.dedup();
        let near: Vec<_> = near
            .iter()
            .take(3)
            .map(|(_, name)| format!("`{name}`"))
            .collect();
        if near.is_empty() {
            self
        } else {
            self.with_help(format!("did you mean {}?", near.join(" or ")))
        }
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

impl From<PlanErrorKind> for PlanError {
    fn from(kind: PlanErrorKind) -> Self {
        Self {
            kind,
            span: None,
            help: None,
        }
    }
}

impl From<PolarsError> for PlanError {
    fn from(error: PolarsError) -> Self {
        PlanErrorKind::Evaluation(Box::new(error)).into()
    }
}

impl From<TableError> for PlanError {
    fn from(error: TableError) -> Self {
        PlanErrorKind::Relation(error).into()
    }
}
