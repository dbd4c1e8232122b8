//! Cuts a script into statements at the semicolons outside strings and comments.

use std::ops::Range;

use sqlparser::tokenizer::Token;

use crate::MAX_SQL_BYTES;
use crate::syntax::lex_leniently;

/// The bytes of each statement of `script`, without its `;` or the blanks and comments around it.
///
/// This never fails: from a malformed or overlong statement on, the rest is one statement, and
/// parsing that gives the error.
///
/// ```
/// let script = "SELECT ';'; -- done;\n;FROM t";
/// let statements = lakeql_sql::split_statements(script);
/// assert_eq!(statements, [0..10, 22..28]);
/// ```
pub fn split_statements(script: &str) -> Vec<Range<usize>> {
    let mut statements = Vec::new();
    // A window at a time, since tokens take far more memory than their text.
    let mut start = 0;
    loop {
        let end = script.floor_char_boundary(start + MAX_SQL_BYTES + 1);
        if end < script.len() && !script[start..end].contains(';') {
            statements.push(start..script.len());
            return statements;
        }
        let (lexemes, error) = lex_leniently(&script[start..end]);
        let lexed = start + lexemes.last().map_or(0, |last| last.bytes.end);
        let mut next_window = start;
        let mut open: Option<Range<usize>> = None;
        for lexeme in lexemes.iter().filter(|lexeme| !lexeme.is_blank()) {
            let bytes = start + lexeme.bytes.start..start + lexeme.bytes.end;
            if lexeme.token == Token::SemiColon {
                statements.extend(open.take());
                next_window = bytes.end;
            } else {
                open = Some(open.map_or(bytes.start, |open| open.start)..bytes.end);
            }
        }
        if end < script.len() && next_window > start {
            start = next_window;
            continue;
        }
        if end < script.len() || error.is_some() {
            let first = open.map_or(if end < script.len() { start } else { lexed }, |open| {
                open.start
            });
            open = Some(first..script.len());
        }
        statements.extend(open);
        return statements;
    }
}

/// Whether `text` ends in a semicolon outside strings and comments, or holds only those and blanks.
pub fn ends_statement(text: &str) -> bool {
    let (lexemes, error) = lex_leniently(text);
    let last = lexemes.iter().rfind(|lexeme| !lexeme.is_blank());
    error.is_none() && last.is_none_or(|last| last.token == Token::SemiColon)
}
