//! Resolves qualified table names in SQL text, in front of any engine that knows only flat names.
//!
//! The crate holds lakeql's SQL dialect ([`parse_statement`], [`parse_query`]), the
//! [`SuffixIndex`] of table names, the [`rewrite`] that puts private aliases in their place, and
//! the [`Bindings`] that open each table once. It does no I/O and knows nothing of Polars.
//!
//! ```
//! use lakeql_sql::{NameOrigin, SuffixIndex, rewrite};
//!
//! let mut index = SuffixIndex::new();
//! index.insert("prod.sales.orders".parse()?, NameOrigin::Discovered, ());
//!
//! let rewritten = rewrite("SELECT sales.orders.id FROM orders -- all of them", &index)?;
//! let alias = &rewritten.tables()[0].alias;
//! assert_eq!(
//!     rewritten.sql(),
//!     format!(r#"SELECT orders.id FROM "{alias}" AS orders -- all of them"#)
//! );
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bindings;
mod error;
mod limits;
mod rewrite;
mod statement;
mod suffix_index;
mod syntax;
mod written_name;

pub use bindings::Bindings;
pub use error::{SqlError, SqlErrorKind};
pub use limits::{MAX_DEPTH, MAX_NESTING, MAX_SQL_BYTES, with_deep_stack};
pub use rewrite::{Rewrite, TableReference, private_alias, restore_names, rewrite, rewrite_with};
pub use statement::{
    Create, IfTaken, ObjectKind, QueryText, Statement, Subject, ends_statement, parse_statement,
    split_statements,
};
pub use suffix_index::{NameOrigin, SuffixIndex};
pub use syntax::{TokenKind, byte_range, classify_tokens, parse_query, parse_query_without_spans};
pub use written_name::{WrittenName, written_part};
