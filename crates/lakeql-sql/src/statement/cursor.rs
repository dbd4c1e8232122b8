//! Reads the tokens of a statement from left to right.

use std::ops::Range;

use lakeql_name::WrittenPart;
use sqlparser::tokenizer::Token;

use crate::error::Result;
use crate::syntax::Lexeme;
use crate::{SqlError, WrittenName};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub sql: &'a str,
    pub rest: &'a [Lexeme],
}

impl<'a> Cursor<'a> {
    pub fn peek(&self) -> Option<&'a Token> {
        self.rest.first().map(|lexeme| &lexeme.token)
    }

    pub fn is_at(&self, word: &str) -> bool {
        self.rest.first().is_some_and(|lexeme| lexeme.is_word(word))
    }

    /// Takes these space-separated words if all of them come next.
    pub fn take(&mut self, words: &str) -> bool {
        let mut ahead = *self;
        for word in words.split(' ') {
            if !ahead.is_at(word) {
                return false;
            }
            ahead.advance(1);
        }
        *self = ahead;
        true
    }

    pub fn take_token(&mut self, token: &Token) -> bool {
        let is_next = self.peek() == Some(token);
        self.advance(usize::from(is_next));
        is_next
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        self.take(words)
            .then_some(())
            .ok_or_else(|| self.expected(words))
    }

    pub fn expect_token(&mut self, token: &Token) -> Result<()> {
        self.take_token(token)
            .then_some(())
            .ok_or_else(|| self.expected(&token.to_string()))
    }

    pub fn expect_end(&self) -> Result<()> {
        self.rest
            .is_empty()
            .then_some(())
            .ok_or_else(|| self.expected("the end of the statement"))
    }

    /// Takes `count` tokens, and returns the bytes that they cover.
    pub fn advance(&mut self, count: usize) -> Range<usize> {
        let (taken, rest) = self.rest.split_at(count);
        self.rest = rest;
        match taken {
            [first, .., last] => first.bytes.start..last.bytes.end,
            [only] => only.bytes.clone(),
            [] => self.sql.len()..self.sql.len(),
        }
    }

    pub fn part(&mut self) -> Result<WrittenPart> {
        let Some(Token::Word(word)) = self.peek() else {
            return Err(self.expected("a name"));
        };
        self.advance(1);
        Ok(WrittenPart {
            text: word.value.clone(),
            quoted: word.quote_style.is_some(),
        })
    }

    pub fn name(&mut self) -> Result<WrittenName> {
        let mut start = *self;
        let mut parts = vec![self.part()?];
        while self.take_token(&Token::Period) {
            parts.push(self.part()?);
        }
        let span = start.advance(start.rest.len() - self.rest.len());
        Ok(WrittenName { parts, span })
    }

    pub fn string(&mut self, what: &str) -> Result<String> {
        let Some(Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text)) = self.peek()
        else {
            return Err(self.expected(&format!("{what} in single quotes")));
        };
        self.advance(1);
        Ok(text.clone())
    }

    /// Reads `(item, item, ...)` if a bracket comes next.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        if self.take_token(&Token::LParen) {
            loop {
                items.push(item(self)?);
                if !self.take_token(&Token::Comma) || self.peek() == Some(&Token::RParen) {
                    break;
                }
            }
            self.expect_token(&Token::RParen)?;
        }
        Ok(items)
    }

    pub fn expected(&self, what: &str) -> SqlError {
        match self.rest.first() {
            Some(found) => {
                let text = &self.sql[found.bytes.clone()];
                SqlError::syntax(format!("expected {what}, found `{text}`")).at(found.bytes.clone())
            }
            None => {
                let end = self.sql.trim_end().len();
                SqlError::syntax(format!("expected {what}, but the statement ends")).at(end..end)
            }
        }
    }
}
