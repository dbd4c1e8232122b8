//! Turns `FROM t`, `FROM t SELECT a` and `TABLE t` into the standard order, wherever a query can stand.

use sqlparser::keywords::Keyword::*;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::lexeme::keyword;

/// How far the tokens at one level of brackets have come.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// A query may start here.
    Start,
    /// In a `WITH` list, after which a query starts.
    With,
    /// In a query that began with the `FROM` at index `from`.
    FromFirst { from: usize, select: Option<usize> },
    /// In anything else.
    Other,
}

pub(super) fn put_select_first(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut out: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut outer = Vec::new();
    let mut progress = Progress::Start;
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        let previous = out.last().map_or(NoKeyword, |token| keyword(&token.token));
        let next = tokens.peek().map_or(&Token::EOF, |token| &token.token);
        let word = if previous == AS {
            NoKeyword
        } else {
            keyword(&token.token)
        };
        progress = match (&token.token, word, progress) {
            (Token::LParen | Token::LBracket | Token::LBrace, _, _) => {
                outer.push(if progress == Progress::Start {
                    Progress::Other
                } else {
                    progress
                });
                if previous == TRIM {
                    Progress::Other
                } else {
                    Progress::Start
                }
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _, _) => {
                finish(&mut out, progress);
                outer.pop().unwrap_or(Progress::Other)
            }
            (_, UNION | EXCEPT | INTERSECT, _) => {
                finish(&mut out, progress);
                Progress::Start
            }
            (_, ALL | DISTINCT | BY, Progress::Start) => Progress::Start,
            (_, NAME, Progress::Start) if previous == BY => Progress::Start,
            (_, WITH, Progress::Start) => Progress::With,
            (_, FROM | TABLE, Progress::Start | Progress::With)
                if word == FROM || *next != Token::LParen =>
            {
                token.token = Token::make_keyword("FROM");
                Progress::FromFirst {
                    from: out.len(),
                    select: None,
                }
            }
            (_, SELECT, Progress::FromFirst { from, select: None }) => Progress::FromFirst {
                from,
                select: Some(out.len()),
            },
            (_, GROUP, _) if previous == WITHIN => progress,
            (_, WHERE | GROUP | HAVING | WINDOW | QUALIFY | ORDER | LIMIT | OFFSET | FETCH, _) => {
                finish(&mut out, progress);
                Progress::Other
            }
            (_, SELECT | VALUES, Progress::With) | (_, _, Progress::Start) => Progress::Other,
            _ => progress,
        };
        out.push(token);
    }
    finish(&mut out, progress);
    out
}

/// Moves the select list, which ends `out`, in front of its `FROM`; or writes `SELECT *` there.
fn finish(out: &mut Vec<TokenWithSpan>, progress: Progress) {
    let Progress::FromFirst { from, select } = progress else {
        return;
    };
    let select = select.unwrap_or_else(|| {
        let span = out[from].span;
        out.extend(
            [Token::make_keyword("SELECT"), Token::Mul].map(|token| TokenWithSpan { token, span }),
        );
        out.len() - 2
    });
    out[from..].rotate_left(select - from);
}
