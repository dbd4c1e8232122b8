//! The rows of a block: records with blank lines and comments left out, each checked.

use std::borrow::Cow;

use super::MalformedRows;
use super::layout::Layout;
use super::options::Csv;
use super::tokenizer::{Record, Syntax, Tokens};
use crate::text::{Block, Flaw, utf8};
use crate::values::ColumnBuilder;

/// A batch of rows.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub text: &'a str,
    pub records: &'a [Record],
    pub tokens: &'a Tokens,
    pub syntax: Syntax,
    pub null: &'a [String],
    pub quoted_nulls: bool,
    /// Where `text` starts in the block.
    pub base: usize,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub fn field(&self, row: &Record, at: usize) -> (Cow<'a, str>, bool) {
        let first = row.first as usize + at;
        match at < row.fields as usize {
            true => {
                let (start, next) = (self.tokens.starts[first], self.tokens.starts[first + 1]);
                self.syntax
                    .unquote(&self.text[start as usize..next as usize - 1])
            }
            false => ("".into(), false),
        }
    }

    /// The value in a row's field, or nothing for NULL.
    #[inline(always)]
    pub fn cell(&self, row: &Record, at: usize) -> Option<Cow<'a, str>> {
        if self.null.is_empty() && !self.syntax.trim && at < row.fields as usize {
            let bounds = &self.tokens.starts[row.first as usize + at..][..2];
            let text = self.text.get(bounds[0] as usize..bounds[1] as usize - 1)?;
            if Some(*text.as_bytes().first()?) != self.syntax.quote {
                return Some(text.into());
            }
        }
        self.any_cell(row, at)
    }

    fn any_cell(&self, row: &Record, at: usize) -> Option<Cow<'a, str>> {
        let (text, is_quoted) = self.field(row, at);
        let is_token = || self.null.iter().any(|token| *token == text.trim_ascii());
        let is_null = (text.is_empty() || is_token()) && (!is_quoted || self.quoted_nulls);
        (!is_null).then_some(text)
    }

    /// The position of a field in the block.
    pub fn position(&self, row: &Record, at: usize) -> usize {
        self.base
            + self.tokens.starts[row.first as usize + at.min(row.fields as usize - 1)] as usize
    }

    /// Whether the row holds nothing but delimiters and spaces.
    #[inline]
    pub fn is_blank(&self, row: &Record) -> bool {
        let first = self.text.as_bytes().get(self.tokens.start(row));
        if first.is_some_and(|&it| {
            it > b' ' && it != self.syntax.delimiter && Some(it) != self.syntax.quote
        }) {
            return false;
        }
        (0..row.fields as usize).all(|at| match self.field(row, at) {
            (text, true) => text.is_empty() && self.quoted_nulls,
            (text, false) => text.trim_ascii_start().is_empty(),
        })
    }

    #[inline]
    pub fn is_comment(&self, row: &Record) -> bool {
        let first = || self.text.as_bytes().get(self.tokens.start(row));
        self.syntax
            .comment
            .is_some_and(|mark| first() == Some(&mark))
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub rows: usize,
    pub skipped: u64,
}

/// Hands each batch of a block's rows to `visit`.
pub(super) fn read(
    csv: &Csv,
    layout: &Layout,
    block: &Block,
    mut visit: impl FnMut(&Rows<'_>) -> Result<(), Flaw>,
) -> Result<Tally, Flaw> {
    let (mut tokens, mut kept) = (Tokens::default(), Vec::new());
    let (mut tally, mut base) = (Tally::default(), 0);
    while base < block.bytes.len() {
        let rest = &block.bytes[base..];
        layout.syntax.split(rest, true, &mut tokens);
        let mut rows = Rows {
            text: utf8(&rest[..tokens.len]).map_err(|it| Flaw {
                at: base + it.at,
                ..it
            })?,
            records: &[],
            tokens: &tokens,
            syntax: layout.syntax,
            null: &csv.null,
            quoted_nulls: layout.quoted_nulls,
            base,
        };
        kept.clear();
        let mut strays = tokens.stray_quotes.iter().peekable();
        for row in &tokens.records {
            let (start, end) = (tokens.start(row), tokens.end(row));
            if end - start > csv.text.record_limit {
                return Err(Flaw::too_long(base + start, csv.text.record_limit));
            }
            let stray = std::iter::from_fn(|| strays.next_if(|at| **at < end)).min();
            if stray.is_none() && is_ignored(csv, layout, &rows, row) {
                continue;
            }
            let (fields, width) = (row.fields as usize, layout.names.len());
            let fits =
                fields == width || fields < width && csv.malformed_rows == MalformedRows::Pad;
            match stray {
                None if fits && holds_declared_types(csv, layout, &rows, row) => kept.push(*row),
                _ if csv.malformed_rows == MalformedRows::Skip => tally.skipped += 1,
                Some(at) => return Err(stray_quote(&rows, start, *at)),
                None => return Err(wrong_length(base + start, fields, layout)),
            }
        }
        if let Some(at) = tokens.open_quote {
            let reason = "a quote is never closed; if quotes are plain text here, set `quote=`";
            return Err(Flaw::new(base + at, reason));
        }
        rows.records = &kept;
        visit(&rows)?;
        tally.rows += kept.len();
        base += tokens.len;
    }
    Ok(tally)
}

#[inline]
fn is_ignored(csv: &Csv, layout: &Layout, rows: &Rows<'_>, row: &Record) -> bool {
    // In a file of one column, an empty line is how every writer spells NULL.
    let width = layout.names.len();
    let is_null_row = row.fields as usize == width && (width == 1 || csv.keep_empty_rows);
    rows.is_comment(row) || !is_null_row && rows.is_blank(row)
}

/// Rows are skipped alike whichever columns a query selects. Under other policies, a value
/// fails when its column is read.
#[inline]
fn holds_declared_types(csv: &Csv, layout: &Layout, rows: &Rows<'_>, row: &Record) -> bool {
    csv.malformed_rows != MalformedRows::Skip
        || layout.declared.iter().all(|(at, value_type)| {
            ColumnBuilder::new(value_type, &csv.spelling, 1).push(rows.cell(row, *at).as_deref())
        })
}

fn stray_quote(rows: &Rows<'_>, start: usize, at: usize) -> Flaw {
    let spans_lines = rows.text[start..at].contains(['\r', '\n']);
    let fault = if spans_lines {
        "a quote is left open, or text follows a closing quote"
    } else {
        "text follows a closing quote"
    };
    let reason = format!(
        "{fault}; double each quote inside a field, or set `escape`, `quote=` or `malformed_rows=skip`"
    );
    Flaw::new(rows.base + start, reason)
}

fn wrong_length(at: usize, fields: usize, layout: &Layout) -> Flaw {
    let width = layout.names.len();
    let (model, plural) = (
        if layout.has_header {
            "header"
        } else {
            "first row"
        },
        if fields == 1 { "" } else { "s" },
    );
    let remedy = match fields < width {
        true => "set `malformed_rows=pad` to fill it with NULLs, or `malformed_rows=skip`",
        false => {
            "quote any field that holds the delimiter, or set `delimiter`, `skip` (for titles above the header) or `malformed_rows=skip`"
        }
    };
    let delimiter = char::from(layout.syntax.delimiter).escape_default();
    let fault = format!(
        "the row has {fields} field{plural} and the {model} has {width} (split at `{delimiter}`)"
    );
    Flaw::new(at, format!("{fault}; {remedy}"))
}
