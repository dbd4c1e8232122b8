//! The statements of the dialect. A query inside one stays text, so that it can be rewritten.

mod cursor;
mod grammar;
mod script;

use std::ops::Range;

pub use self::grammar::parse_statement;
pub use self::script::{ends_statement, split_statements};
use crate::WrittenName;

/// One statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// `SELECT`, `WITH`, `VALUES`, `FROM` or `TABLE`
    Query(QueryText),
    /// `EXPLAIN [ANALYZE] query`
    Explain {
        /// Whether to run the query too.
        analyze: bool,
        /// The query.
        query: QueryText,
    },
    /// `DESCRIBE subject`
    Describe(Subject),
    /// `DESCRIBE HISTORY table`
    DescribeHistory(Subject),
    /// `SHOW CREATE TABLE table`
    ShowCreate(Subject),
    /// `SUMMARIZE subject`
    Summarize(QueryText),
    /// `SHOW SCHEMAS`
    ShowSchemas,
    /// `SHOW TABLES [FROM schema] [LIKE pattern]`
    ShowTables {
        /// The schema to list.
        schema: Option<WrittenName>,
        /// The pattern, with `%` and `_` as wildcards.
        like: Option<String>,
    },
    /// `FLUSH TABLES`
    FlushTables,
    /// `CREATE VIEW` or `CREATE TABLE ... AS`
    Create(Create),
    /// `DROP VIEW` or `DROP TABLE`
    Drop {
        /// Which of the two.
        kind: ObjectKind,
        /// What to drop.
        name: WrittenName,
        /// Whether an unknown name is no error.
        if_exists: bool,
    },
    /// `COPY (query) TO 'path' (options)` or `COPY table TO ...`
    Copy {
        /// The rows to write.
        query: QueryText,
        /// The file to write.
        path: String,
        /// Names in lower case, with their values. An option without a value has `true`.
        options: Vec<(String, String)>,
    },
}

/// `CREATE [OR REPLACE] VIEW|TABLE [IF NOT EXISTS] name [(columns)] AS query`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Create {
    /// Whether the query is kept, or its rows.
    pub kind: ObjectKind,
    /// The new name.
    pub name: WrittenName,
    /// New names for the query's leading columns.
    pub columns: Vec<String>,
    /// What to do if the name is taken.
    pub if_taken: IfTaken,
    /// The definition.
    pub query: QueryText,
}

/// What SQL can create and drop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    /// Rows in memory.
    Table,
    /// A named query.
    View,
}

/// What `CREATE` does about a name that is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfTaken {
    /// Fail.
    Fail,
    /// `OR REPLACE`
    Replace,
    /// `IF NOT EXISTS`
    Keep,
}

/// What a statement describes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A table or view by its name alone.
    Named(WrittenName),
    /// A path, a table function or a table's earlier state, as the query `FROM source`.
    Source(QueryText),
    /// A query.
    Query(QueryText),
}

/// A query inside a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueryText {
    sql: String,
    /// The bytes of the statement with which `sql` ends. Before them may stand an implied `FROM`.
    written: Range<usize>,
}

impl QueryText {
    fn new(implied: &str, statement: &str, written: Range<usize>) -> Self {
        let sql = [implied, &statement[written.clone()]].concat();
        Self { sql, written }
    }

    /// The query by itself.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// Where these bytes of [`sql`](Self::sql) stand in the statement.
    pub fn statement_span(&self, bytes: Range<usize>) -> Range<usize> {
        let implied = self.sql.len() - self.written.len();
        let shift = |at: usize| self.written.start + at.saturating_sub(implied);
        shift(bytes.start)..shift(bytes.end)
    }
}
