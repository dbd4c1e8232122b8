//! Tokens with their places in the text, as bytes.

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{
    Location, Span, Token, TokenWithSpan, Tokenizer, TokenizerError, Whitespace,
};

use super::dialect::LakeDialect;
use crate::error::Result;
use crate::{MAX_SQL_BYTES, SqlError};

/// A token and the bytes that spell it.
#[derive(Clone, Debug)]
pub(crate) struct Lexeme {
    pub token: Token,
    pub span: Span,
    pub bytes: Range<usize>,
}

impl Lexeme {
    /// Whether this is the unquoted word `word`, in any case.
    pub fn is_word(&self, word: &str) -> bool {
        matches!(&self.token, Token::Word(w) if w.quote_style.is_none() && w.value.eq_ignore_ascii_case(word))
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.token, Token::Whitespace(_))
    }
}

/// The tokens of one statement, without blanks and comments.
pub(crate) fn lex(sql: &str) -> Result<Vec<Lexeme>> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(SqlError::limit(MAX_SQL_BYTES, "bytes")
            .with_help("put long lists of values in a file and join with that"));
    }
    let (mut lexemes, error) = lex_leniently(sql);
    if let Some(error) = error {
        let start = lexemes.last().map_or(0, |last| last.bytes.end);
        let line = sql[start..].lines().next().unwrap_or_default();
        let message = match sql[start..].chars().next() {
            Some('"' | '`') => "a quoted name is never closed".to_owned(),
            Some('\'') => "a string is never closed".to_owned(),
            Some('/') => "a comment is never closed".to_owned(),
            _ => error.message.to_lowercase(),
        };
        return Err(SqlError::syntax(message).at(start..start + line.len()));
    }
    lexemes.retain(|lexeme| !lexeme.is_blank());
    Ok(lexemes)
}

/// Every token up to the first that is malformed, blanks and comments included.
pub(crate) fn lex_leniently(sql: &str) -> (Vec<Lexeme>, Option<TokenizerError>) {
    let mut tokens = Vec::new();
    let outcome =
        Tokenizer::new(&LakeDialect::new(0), sql).tokenize_with_location_into_buf(&mut tokens);
    let mut walk = Walk::new(sql);
    let lexemes = tokens.into_iter().map(|TokenWithSpan { token, span }| {
        let bytes = walk.advance_to(span.start)..walk.advance_to(span.end);
        Lexeme { token, span, bytes }
    });
    (lexemes.collect(), outcome.err())
}

/// The bytes of `sql` that a parser's span covers. Spans count lines and characters from 1.
pub fn byte_range(sql: &str, span: Span) -> Option<Range<usize>> {
    let mut walk = Walk::new(sql);
    (span.start.line > 0).then(|| walk.advance_to(span.start)..walk.advance_to(span.end))
}

/// Turns ascending locations into byte offsets in one pass over the text.
struct Walk<'a> {
    text: &'a str,
    offset: usize,
    location: Location,
}

impl<'a> Walk<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            offset: 0,
            location: Location::new(1, 1),
        }
    }

    fn advance_to(&mut self, target: Location) -> usize {
        let mut chars = self.text[self.offset..].chars();
        while self.location < target
            && let Some(c) = chars.next()
        {
            self.offset += c.len_utf8();
            self.location = match c {
                '\n' => Location::new(self.location.line + 1, 1),
                _ => Location::new(self.location.line, self.location.column + 1),
            };
        }
        self.offset
    }
}

/// What a stretch of SQL is, for an editor's purposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenKind {
    /// An unquoted word, which may be a keyword or a name.
    Word,
    /// A name in double quotes or backticks.
    QuotedName,
    /// A string.
    Text,
    /// A number.
    Number,
    /// A comment.
    Comment,
    /// Spaces and line ends.
    Blank,
    /// An operator or punctuation.
    Symbol,
    /// A string, name or comment that is still open where the text ends.
    Unclosed,
}

/// Cuts any text, finished or not, into adjacent stretches that cover all of it.
pub fn classify_tokens(sql: &str) -> Vec<(TokenKind, Range<usize>)> {
    let classify = |lexeme: Lexeme| {
        let kind = match lexeme.token {
            Token::Word(word) if word.quote_style.is_some() => TokenKind::QuotedName,
            Token::Word(_) => TokenKind::Word,
            Token::Number(..) => TokenKind::Number,
            Token::SingleQuotedString(_)
            | Token::EscapedStringLiteral(_)
            | Token::UnicodeStringLiteral(_)
            | Token::DollarQuotedString(_) => TokenKind::Text,
            Token::Whitespace(
                Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_),
            ) => TokenKind::Comment,
            Token::Whitespace(_) => TokenKind::Blank,
            _ => TokenKind::Symbol,
        };
        (kind, lexeme.bytes)
    };
    let mut stretches: Vec<_> = lex_leniently(sql).0.into_iter().map(classify).collect();
    let end = stretches.last().map_or(0, |(_, bytes)| bytes.end);
    if end < sql.len() {
        stretches.push((TokenKind::Unclosed, end..sql.len()));
    }
    stretches
}

/// The keyword that a token is, if any.
pub(super) fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}
