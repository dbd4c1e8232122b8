//! Runs the parser within the limits, and turns its failures into errors with a place.

use sqlparser::ast::Query;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

use super::dialect::LakeDialect;
use super::from_first::put_select_first;
use super::lexeme::{Lexeme, keyword, lex};
use super::normalize::normalize;
use super::respell::respell;
use crate::error::Result;
use crate::limits::{too_nested, with_extra_stack};
use crate::{MAX_NESTING, SqlError};

/// The parser counts a subquery up to three times on its way down.
const RECURSION_LIMIT: usize = 3 * MAX_NESTING + 8;

/// Until it is normalized, a tree can be as deep as half its tokens, and may have to be dropped so.
const STACK_PER_TOKEN: usize = 192;

/// Parses one query, which may end in `;`.
///
/// The tree is `sqlparser`'s, in these normal forms:
///
/// - `FROM t` and `TABLE t` are a standard `SELECT`, and a list comprehension is a call of
///   `list_transform`.
/// - `^` and `**` are `PGExp`, and `GLOB` is `Custom("GLOB")`.
/// - Every string is `SingleQuotedString`, and every `?` is numbered as `$1`, `$2`, ...
/// - Time travel is `VersionAsOf`, with a number or a string, or `TimestampAsOf`.
/// - `name = value` is a named argument in a table function, and a comparison elsewhere.
/// - A long chain of `AND`, `OR` or `UNION` is a balanced tree with its operands in order.
///
/// ```
/// let query = lakeql_sql::parse_query("FROM orders WHERE id = ?")?;
/// assert_eq!(query.to_string(), "SELECT * FROM orders WHERE id = $1");
/// # Ok::<(), lakeql_sql::SqlError>(())
/// ```
pub fn parse_query(sql: &str) -> Result<Box<Query>> {
    parse_lexemes(&lex(sql)?)
}

/// Like [`parse_query`] with every span empty, for a query that will stand inside another text's.
pub fn parse_query_without_spans(sql: &str) -> Result<Box<Query>> {
    let lexemes = lex(sql)?;
    let mut tokens = prepare(&lexemes)?;
    tokens
        .iter_mut()
        .for_each(|token| token.span = Span::empty());
    parse_tokens(&lexemes, tokens)
}

pub(crate) fn parse_lexemes(lexemes: &[Lexeme]) -> Result<Box<Query>> {
    parse_tokens(lexemes, prepare(lexemes)?)
}

/// Where the time travel clause that starts `lexemes` ends, as a byte offset.
pub(crate) fn version_clause_end(lexemes: &[Lexeme]) -> Result<usize> {
    const LONGEST: usize = 200;
    let window = &lexemes[..lexemes.len().min(LONGEST)];
    let dialect = dialect_for(window.len());
    let mut parser = parser(&dialect, prepare(window)?);
    let parsed = parser.maybe_parse_table_version();
    let end = parser.get_current_token().span.end;
    match window.iter().position(|lexeme| lexeme.span.end == end) {
        Some(last) if parsed.is_ok() && last + 2 < LONGEST => Ok(window[last].bytes.end),
        _ => Err(SqlError::limit(LONGEST, "tokens in a time travel clause")),
    }
}

fn prepare(lexemes: &[Lexeme]) -> Result<Vec<TokenWithSpan>> {
    let last = lexemes
        .iter()
        .rposition(|lexeme| lexeme.token != Token::SemiColon);
    respell(&lexemes[..last.map_or(0, |at| at + 1)]).map(put_select_first)
}

fn dialect_for(tokens: usize) -> LakeDialect {
    LakeDialect::new(10_000 + 16 * tokens)
}

fn parser(dialect: &LakeDialect, tokens: Vec<TokenWithSpan>) -> Parser<'_> {
    Parser::new(dialect)
        .with_recursion_limit(RECURSION_LIMIT)
        .with_tokens_with_locations(tokens)
}

fn parse_whole(parser: &mut Parser) -> std::result::Result<Box<Query>, ParserError> {
    let query = parser.parse_query()?;
    match parser.peek_token_ref() {
        end if end.token == Token::EOF => Ok(query),
        extra => parser.expected_ref("the end of the statement", extra),
    }
}

fn parse_tokens(lexemes: &[Lexeme], tokens: Vec<TokenWithSpan>) -> Result<Box<Query>> {
    with_extra_stack(tokens.len() * STACK_PER_TOKEN, || {
        let dialect = dialect_for(tokens.len());
        let mut parser = parser(&dialect, tokens);
        let message = match parse_whole(&mut parser) {
            Ok(mut query) if !dialect.gave_up() => return normalize(&mut query).map(|()| query),
            Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
                message
            }
            _ => return Err(too_nested()),
        };
        Err(locate(
            lexemes,
            &subquery_fault(&parser.into_tokens()).unwrap_or(message),
        ))
    })
}

/// The fault in the first subquery that fails by itself. Where a subquery fails, the parser tries
/// to read it as something else, and would report that attempt instead.
fn subquery_fault(tokens: &[TokenWithSpan]) -> Option<String> {
    let mut open = Vec::new();
    let mut budget = 8 * tokens.len();
    for (at, token) in tokens.iter().enumerate() {
        match token.token {
            Token::LParen => open.push(at),
            Token::RParen => {
                let subquery = &tokens[open.pop()?..=at];
                if matches!(keyword(&subquery[1].token), Keyword::SELECT | Keyword::WITH) {
                    budget = budget.checked_sub(subquery.len())?;
                    let dialect = dialect_for(subquery.len());
                    if let Err(ParserError::ParserError(message)) =
                        parse_whole(&mut parser(&dialect, subquery.to_vec()))
                    {
                        return Some(message);
                    }
                }
            }
            _ => {}
        }
    }
    None
}

/// Splits the parser's `Expected: x, found: y at Line: 1, Column: 2` into a message and a place.
fn locate(lexemes: &[Lexeme], message: &str) -> SqlError {
    let located = message
        .rsplit_once(" at Line: ")
        .and_then(|(message, place)| {
            let (line, column) = place.split_once(", Column: ")?;
            Some((
                message,
                Location::new(line.parse().ok()?, column.parse().ok()?),
            ))
        });
    let (message, culprit) = match located {
        Some((message, location)) => (
            message,
            lexemes.iter().find(|lexeme| lexeme.span.end > location),
        ),
        None => (message, lexemes.last().filter(|_| message.ends_with("EOF"))),
    };
    let expectation = message
        .strip_prefix("Expected: ")
        .and_then(|rest| rest.split_once(", found: "));
    let mut error = SqlError::syntax(match expectation {
        Some((expected, "EOF")) => format!("expected {expected}, but the statement ends"),
        Some((expected, found)) => format!("expected {expected}, found `{found}`"),
        None => message.to_owned(),
    });
    error.span = culprit.map(|lexeme| lexeme.bytes.clone());
    // Folders and files are often called `2024` or `my-data`.
    if culprit.is_some_and(|lexeme| match lexeme.token {
        Token::Number(..) => message.contains("identifier"),
        Token::Minus => lexemes.iter().any(|before| {
            before.bytes.end == lexeme.bytes.start && matches!(before.token, Token::Word(_))
        }),
        _ => false,
    }) {
        return error
            .with_help(r#"a name that is not a plain word needs double quotes: "my-data""#);
    }
    error
}
