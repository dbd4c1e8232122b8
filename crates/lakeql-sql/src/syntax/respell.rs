//! Respells the tokens of DuckDB syntax that the parser lacks or would misread.
//!
//! An operator that the parser lacks becomes a custom one, which `normalize` turns into its node.

use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::lexeme::{Lexeme, keyword};
use crate::error::Result;
use crate::limits::too_nested;
use crate::{MAX_NESTING, SqlError};

/// The parser's own `IS DISTINCT FROM` takes all that follows, `AND` included, as its operand.
pub(super) const IS_DISTINCT_FROM: &str = "IS DISTINCT FROM";
pub(super) const IS_NOT_DISTINCT_FROM: &str = "IS NOT DISTINCT FROM";
pub(super) const GLOB: &str = "GLOB";
pub(super) const JSON_ARROW: &str = "->";
pub(super) const OVERLAP: &str = "&&";
pub(super) const STARTS_WITH: &str = "^@";

/// Starts a placeholder that stands for a string where the parser takes only numbers.
pub(super) const STRING_MARK: char = '\'';

/// Keywords of other dialects that the parser acts on in any dialect. Here they are plain names.
const FOREIGN_KEYWORDS: &[Keyword] = &[
    BEFORE,
    CHANGES,
    CLUSTER,
    CONNECT,
    CONVERT,
    DISTRIBUTE,
    GLOBAL,
    MINUS,
    SAFE_CAST,
    SORT,
    START,
    STRAIGHT_JOIN,
    TOP,
    VALUE,
];

/// Clauses that would otherwise be read as an alias, or fail with a message about something else.
const REFUSED: &[&[&str]] = &[
    &["POSITIONAL", "JOIN"],
    &["ASOF", "JOIN"],
    &["ASOF", "LEFT"],
    &["USING", "SAMPLE"],
    &["EXCLUDE", "CURRENT", "ROW"],
    &["EXCLUDE", "NO", "OTHERS"],
    &["EXCLUDE", "GROUP"],
];

/// An open bracket.
struct Bracket {
    /// Whether it holds the arguments of a function that takes a lambda.
    takes_lambda: bool,
    /// Whether the list that such a function works on has been given.
    after_list: bool,
}

#[derive(Default)]
struct Respeller {
    tokens: Vec<TokenWithSpan>,
    brackets: Vec<Bracket>,
    question_marks: usize,
    /// The length of the current run of `[][]`, and the number of `ARRAY<`: the parser nests
    /// these types without counting.
    array_suffixes: usize,
    array_prefixes: usize,
}

pub(super) fn respell(lexemes: &[Lexeme]) -> Result<Vec<TokenWithSpan>> {
    let mut respeller = Respeller::default();
    let mut at = 0;
    while at < lexemes.len() {
        let (before, rest) = lexemes.split_at(at);
        respeller.track_nesting(before, rest)?;
        at += respeller.step(before, rest)?;
    }
    Ok(respeller.tokens)
}

impl Respeller {
    /// Respells the start of `rest`, and says how many lexemes that took.
    fn step(&mut self, before: &[Lexeme], rest: &[Lexeme]) -> Result<usize> {
        let previous = before.last().map(|lexeme| &lexeme.token);
        let next = rest.get(1).map(|lexeme| &lexeme.token);
        let operator = |name: &str| Token::CustomBinaryOperator(name.to_owned());
        let (token, taken) = match &rest[0].token {
            Token::Word(word)
                if previous == Some(&Token::Period) || FOREIGN_KEYWORDS.contains(&word.keyword) =>
            {
                let mut word = word.clone();
                word.keyword = NoKeyword;
                (Token::Word(word), 1)
            }
            Token::Word(_) => return self.word(previous, rest),
            Token::Mul if next == Some(&Token::Mul) && rest[0].bytes.end == rest[1].bytes.start => {
                (Token::Caret, 2)
            }
            Token::Overlap => (operator(OVERLAP), 1),
            Token::CaretAt => (operator(STARTS_WITH), 1),
            Token::Arrow if self.is_json_arrow(next) => (operator(JSON_ARROW), 1),
            Token::Number(digits, long) => (Token::Number(digits.replace('_', ""), *long), 1),
            Token::Placeholder(mark) if mark.starts_with('?') => {
                self.question_marks += 1;
                let number = mark[1..].parse().unwrap_or(self.question_marks);
                (Token::Placeholder(format!("${number}")), 1)
            }
            Token::SingleQuotedString(text)
                if before.len() >= 3
                    && starts_with(&before[before.len() - 3..], &["VERSION", "AS", "OF"]) =>
            {
                (Token::Placeholder(format!("{STRING_MARK}{text}")), 1)
            }
            Token::SingleQuotedString(_) => continued_string(rest),
            Token::EscapedStringLiteral(text)
            | Token::UnicodeStringLiteral(text)
            | Token::NationalStringLiteral(text) => (Token::SingleQuotedString(text.clone()), 1),
            Token::DollarQuotedString(text) => (Token::SingleQuotedString(text.value.clone()), 1),
            other => (other.clone(), 1),
        };
        Ok(self.emit([token], &rest[..taken]))
    }

    fn word(&mut self, previous: Option<&Token>, rest: &[Lexeme]) -> Result<usize> {
        if let Some(words) = REFUSED.iter().find(|words| starts_with(rest, words)) {
            let bytes = rest[0].bytes.start..rest[words.len() - 1].bytes.end;
            return Err(SqlError::unsupported(words.join(" ")).at(bytes));
        }
        let is_at =
            |at: usize, token: &Token| rest.get(at).is_some_and(|lexeme| lexeme.token == *token);
        let operator = |name: &str| [Token::CustomBinaryOperator(name.to_owned())];
        let this = rest[0].token.clone();
        Ok(if starts_with(rest, &["IS", "DISTINCT", "FROM"]) {
            self.emit(operator(IS_DISTINCT_FROM), &rest[..3])
        } else if starts_with(rest, &["IS", "NOT", "DISTINCT", "FROM"]) {
            self.emit(operator(IS_NOT_DISTINCT_FROM), &rest[..4])
        } else if starts_with(rest, &["AS", "MATERIALIZED"]) && is_at(2, &Token::LParen) {
            self.emit([this], &rest[..2])
        } else if starts_with(rest, &["AS", "NOT", "MATERIALIZED"]) {
            self.emit([this], &rest[..3])
        } else if starts_with(rest, &["FOR", "VERSION", "AS"])
            || starts_with(rest, &["FOR", "TIMESTAMP", "AS"])
        {
            self.emit([], &rest[..1])
        } else if rest[0].is_word("FILTER")
            && previous == Some(&Token::RParen)
            && is_at(1, &Token::LParen)
            && !starts_with(&rest[2..], &["WHERE"])
        {
            self.brackets.push(Bracket {
                takes_lambda: false,
                after_list: false,
            });
            self.emit(
                [this, Token::LParen, Token::make_keyword("WHERE")],
                &rest[..2],
            )
        } else if rest[0].is_word("ISNULL")
            && !is_at(1, &Token::LParen)
            && previous.map(keyword) != Some(AS)
        {
            self.emit(["IS", "NULL"].map(Token::make_keyword), &rest[..1])
        } else if rest[0].is_word(GLOB)
            && matches!(
                rest.get(1).map(|next| &next.token),
                Some(Token::SingleQuotedString(_))
            )
        {
            self.emit(operator(GLOB), &rest[..1])
        } else {
            self.emit([this], &rest[..1])
        })
    }

    /// Puts `tokens` in the place of `replaced`, and returns the number of those.
    fn emit<const N: usize>(&mut self, tokens: [Token; N], replaced: &[Lexeme]) -> usize {
        let span = replaced[0].span.union(&replaced[replaced.len() - 1].span);
        self.tokens
            .extend(tokens.map(|token| TokenWithSpan { token, span }));
        replaced.len()
    }

    /// `x -> 'a'` is a lambda only where a function expects one.
    fn is_json_arrow(&self, next: Option<&Token>) -> bool {
        let expects_lambda = self
            .brackets
            .last()
            .is_some_and(|b| b.takes_lambda && b.after_list);
        let before_path = matches!(
            next,
            Some(Token::SingleQuotedString(_) | Token::Number(..) | Token::Placeholder(_))
        );
        before_path && !expects_lambda
    }

    fn track_nesting(&mut self, before: &[Lexeme], rest: &[Lexeme]) -> Result<()> {
        let back = |steps: usize| before.len().checked_sub(steps).map(|at| &before[at].token);
        match &rest[0].token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                let continues_run = back(1) == Some(&Token::RBracket);
                self.array_suffixes = if continues_run {
                    self.array_suffixes + 1
                } else {
                    0
                };
                self.brackets.push(Bracket {
                    takes_lambda: back(1).is_some_and(takes_lambda),
                    after_list: back(2) == Some(&Token::Period),
                });
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                self.brackets.pop();
            }
            Token::Comma => {
                if let Some(bracket) = self.brackets.last_mut() {
                    bracket.after_list = true;
                }
            }
            Token::Lt if back(1).map(keyword) == Some(ARRAY) => self.array_prefixes += 1,
            _ => {}
        }
        if self
            .brackets
            .len()
            .max(self.array_suffixes)
            .max(self.array_prefixes)
            > MAX_NESTING
        {
            return Err(too_nested().at(rest[0].bytes.clone()));
        }
        Ok(())
    }
}

fn takes_lambda(function: &Token) -> bool {
    let Token::Word(word) = function else {
        return false;
    };
    let verb = word.value.rsplit('_').next().unwrap_or_default();
    ["transform", "apply", "filter", "reduce"]
        .iter()
        .any(|known| verb.eq_ignore_ascii_case(known))
}

/// Strings with only a line break between them are one string.
fn continued_string(rest: &[Lexeme]) -> (Token, usize) {
    let mut whole = String::new();
    let mut taken = 0;
    while let Some(Lexeme {
        token: Token::SingleQuotedString(text),
        span,
        ..
    }) = rest.get(taken)
        && (taken == 0 || rest[taken - 1].span.end.line < span.start.line)
    {
        whole.push_str(text);
        taken += 1;
    }
    (Token::SingleQuotedString(whole), taken)
}

fn starts_with(lexemes: &[Lexeme], words: &[&str]) -> bool {
    lexemes.len() >= words.len()
        && lexemes
            .iter()
            .zip(words)
            .all(|(lexeme, word)| lexeme.is_word(word))
}
