//! The one error type of an engine, which points into the SQL as the user wrote it.

use std::fmt;
use std::ops::Range;

use lakeql_format::WriteError;
use lakeql_name::{NameError, TableName};
use lakeql_plan::{PlanError, PlanErrorKind};
use lakeql_sql::{SqlError, SqlErrorKind};
use lakeql_table::TableError;
use polars::prelude::PolarsError;

/// The outcome of a call on an engine.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed statement or registration. Its text is the whole message, causes included.
pub struct Error(Box<Report>);

#[derive(Debug)]
struct Report {
    kind: ErrorKind,
    message: String,
    span: Option<Range<usize>>,
    help: Option<String>,
    table: Option<TableName>,
    cause: Option<TableError>,
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not SQL.
    Syntax,
    /// No table has the name.
    UnknownTable,
    /// Several tables have the name.
    AmbiguousTable,
    /// The statement or an argument has no meaning, such as a column that does not exist.
    Invalid,
    /// The statement has a meaning, and is refused rather than answered wrongly.
    Unsupported,
    /// The input is past a stated limit.
    Limit,
    /// Another table or view already has the name.
    NameTaken,
    /// A folder or a catalog could not be listed.
    Discovery,
    /// A table or a file could not be opened.
    Table,
    /// SQL names a path outside the roots that the host allows.
    Forbidden,
    /// The query failed while it ran.
    Execution,
    /// The result could not be written.
    Write,
    /// The caller cancelled the statement.
    Cancelled,
    /// lakeql or a library below it panicked. The engine can still be used.
    Internal,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self(Box::new(Report {
            kind,
            message: message.to_string(),
            span: None,
            help: None,
            table: None,
            cause: None,
        }))
    }

    /// A layer's error as `kind`, unless it is one of ours on its way back from that layer.
    pub(crate) fn caused_by(kind: ErrorKind, cause: impl Into<TableError>) -> Self {
        let cause = match cause.into().downcast::<Self>() {
            Ok(own) => return *own,
            Err(cause) => cause,
        };
        let mut error = Self::new(kind, &cause);
        error.0.cause = Some(cause);
        error
    }

    pub(crate) fn in_table(name: &TableName, cause: TableError) -> Self {
        let mut error = Self::caused_by(ErrorKind::Table, cause);
        error.0.table = Some(name.clone());
        error.reworded(|message| format!("cannot read table `{name}`: {message}"))
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the statement was cancelled")
    }

    pub(crate) fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(
            ErrorKind::Unsupported,
            format!("{feature} is not supported"),
        )
    }

    /// Polars counts rows in 32 bits, and says so by an error or by a panic.
    pub(crate) fn from_row_limit(message: &str) -> Option<Self> {
        let reworded = format!("a count or a result has more than {} rows", u32::MAX);
        (message.contains("compiling with") && message.contains("bigidx"))
            .then(|| Self::new(ErrorKind::Limit, reworded).with_help("work on one part at a time"))
    }

    /// Leaves out the span, which counts in rewritten text.
    pub(crate) fn from_plan(error: PlanError) -> Self {
        let mut converted = match error.kind {
            PlanErrorKind::Relation(cause) => Self::caused_by(ErrorKind::Table, cause),
            PlanErrorKind::Evaluation(cause) => Self::from(*cause),
            kind @ PlanErrorKind::Unsupported(_) => Self::new(ErrorKind::Unsupported, kind),
            kind @ PlanErrorKind::Limit(_) => Self::new(ErrorKind::Limit, kind),
            kind => Self::caused_by(ErrorKind::Invalid, kind),
        };
        converted.0.help = converted.0.help.take().or(error.help);
        converted
    }

    pub(crate) fn at(mut self, span: impl Into<Option<Range<usize>>>) -> Self {
        self.0.span = span.into();
        self
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub(crate) fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self
    }

    /// Applies `restore` to every text that may quote rewritten SQL.
    pub(crate) fn restored(mut self, restore: impl Fn(&str) -> String) -> Self {
        self.0.help = self.0.help.as_deref().map(&restore);
        self.reworded(restore)
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The bytes of the statement that are at fault.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }

    /// What to do next.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The table that could not be opened.
    pub fn table(&self) -> Option<&TableName> {
        self.0.table.as_ref()
    }

    /// The error of the layer below, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.as_ref()?.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.0.kind)
            .field("message", &self.0.message)
            .field("span", &self.0.span)
            .field("help", &self.0.help)
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Error {}

impl From<SqlError> for Error {
    fn from(error: SqlError) -> Self {
        let kind = match error.kind {
            SqlErrorKind::Unsupported { .. } => ErrorKind::Unsupported,
            SqlErrorKind::Limit { .. } => ErrorKind::Limit,
            SqlErrorKind::UnknownTable { .. } => ErrorKind::UnknownTable,
            SqlErrorKind::AmbiguousTable { .. } => ErrorKind::AmbiguousTable,
            _ => ErrorKind::Syntax,
        };
        let (span, help) = (error.span.clone(), error.help.clone());
        let mut converted = Self::caused_by(kind, error).at(span);
        converted.0.help = help;
        converted
    }
}

impl From<PolarsError> for Error {
    fn from(error: PolarsError) -> Self {
        // Polars' context is a print of its own plan, which holds none of the user's names.
        let mut root = &error;
        while let PolarsError::Context { error, .. } | PolarsError::ExprContext { error, .. } = root
        {
            root = error;
        }
        let message = root.to_string();
        let limit = Self::from_row_limit(&message);
        let mut converted = limit.unwrap_or_else(|| Self::new(ErrorKind::Execution, message));
        converted.0.cause = Some(error.into());
        converted
    }
}

impl From<NameError> for Error {
    fn from(error: NameError) -> Self {
        Self::caused_by(ErrorKind::Invalid, error)
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        Self::caused_by(ErrorKind::Write, error)
    }
}
