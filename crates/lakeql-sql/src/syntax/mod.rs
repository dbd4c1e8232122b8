//! Text to syntax tree. `sqlparser` does the parsing; the steps around it make it read DuckDB's SQL.
//!
//! Text becomes [`lexeme`]s, [`respell`] and [`from_first`] put those in a form that the parser
//! knows, the parser runs with the [`dialect`], and [`normalize`] finishes the tree. Every token
//! keeps its place in the text throughout.

mod dialect;
mod from_first;
mod lexeme;
mod normalize;
mod parse;
mod respell;

pub(crate) use lexeme::{Lexeme, lex, lex_leniently};
pub use lexeme::{TokenKind, byte_range, classify_tokens};
pub(crate) use parse::{parse_lexemes, version_clause_end};
pub use parse::{parse_query, parse_query_without_spans};
