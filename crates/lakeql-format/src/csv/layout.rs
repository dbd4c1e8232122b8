//! How one CSV file is laid out, and where its records can be cut apart.

use polars::prelude::PlSmallStr;

use super::tokenizer::{Syntax, Tokens, is_break};
use crate::text::Framing;
use crate::values::ValueType;

pub(super) struct Layout {
    pub syntax: Syntax,
    /// The position of the first row of data.
    pub start: usize,
    /// One distinct name for each field.
    pub names: Vec<PlSmallStr>,
    /// The fields that the header leaves without a name.
    pub unnamed: Vec<usize>,
    pub has_header: bool,
    pub skipped_lines: usize,
    /// Whether the lines above the header might have been data.
    pub skips_fields: bool,
    /// Whether `""` is NULL, as in a file that quotes every field.
    pub quoted_nulls: bool,
    /// The fields whose types the caller gave, as the start of the file spells them.
    pub declared: Vec<(usize, ValueType)>,
}

impl Framing for Layout {
    fn start(&self) -> u64 {
        self.start as u64
    }

    fn whole_records(&self, text: &[u8]) -> usize {
        let (mut tokens, mut len) = (Tokens::default(), 0);
        loop {
            self.syntax.split(&text[len..], false, &mut tokens);
            if tokens.len == 0 {
                return len;
            }
            len += tokens.len;
        }
    }

    /// A line break is either inside quotes or not. Where the two readings first agree that a
    /// record ends, it does. If they never do, no quote closes nearby, so it was most likely not.
    fn resume(&self, text: &[u8]) -> Option<usize> {
        let line_end = text.iter().position(|byte| is_break(*byte))?;
        let next = *text.get(line_end + 1)?;
        let line = line_end + 1 + usize::from(text[line_end] == b'\r' && next == b'\n');
        let rest = &text[line..];
        if self
            .syntax
            .quote
            .is_none_or(|quote| memchr::memchr(quote, rest).is_none())
        {
            return Some(line);
        }
        // A short search nearly always settles it.
        let near = &rest[..rest.len().min(1024)];
        Some(
            line + self
                .agreed_start(near)
                .or_else(|| self.agreed_start(rest))
                .unwrap_or(0),
        )
    }
}

impl Layout {
    fn agreed_start(&self, text: &[u8]) -> Option<usize> {
        let (mut outside, mut inside) = (Tokens::default(), Tokens::default());
        self.syntax.split(text, false, &mut outside);
        self.syntax.split_quoted(text, &mut inside);
        let starts = |tokens: &Tokens| {
            let starts = tokens.records.iter().skip(1).map(|it| tokens.start(it));
            starts
                .chain((tokens.len > 0).then_some(tokens.len))
                .collect::<Vec<_>>()
        };
        let if_outside = starts(&outside);
        starts(&inside)
            .into_iter()
            .find(|it| if_outside.binary_search(it).is_ok())
    }
}
