//! Columns as text, shared by every text format.

use std::borrow::Cow;

use lakeql_table::write_value;
use polars::prelude::{AnyValue, Column, DataFrame};
use rayon::prelude::*;

/// The rows that one thread spells at a time.
const TASK_ROWS: usize = 1024;

/// The text with control characters as escapes, so that it cannot steer a terminal.
///
/// ```
/// assert_eq!(lakeql_format::visible("a\n\u{1b}[2J"), r"a\n\e[2J");
/// ```
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            '\u{1b}' => shown.push_str(r"\e"),
            '\0' => shown.push_str(r"\0"),
            _ if steers_terminal(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown.into()
}

/// Control characters, line separators, and the marks that reverse the direction of text.
pub(super) fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One column's cells, end to end.
pub(super) struct Cells {
    text: String,
    /// Where each cell starts, and at last where the text ends.
    bounds: Vec<usize>,
}

impl Cells {
    pub(super) fn new(column: &Column, spell: impl Fn(&mut String, &AnyValue<'_>)) -> Self {
        let mut text = String::with_capacity(column.len() * 8);
        let mut bounds = Vec::with_capacity(column.len() + 1);
        bounds.push(0);
        for value in column.as_materialized_series().rechunk().iter() {
            spell(&mut text, &value);
            bounds.push(text.len());
        }
        Self { text, bounds }
    }

    pub(super) fn get(&self, row: usize) -> &str {
        &self.text[self.bounds[row]..self.bounds[row + 1]]
    }
}

/// [`write_value`], with a shorter way for the commonest values.
pub(super) fn write_plain(out: &mut String, value: &AnyValue<'_>) {
    match value {
        AnyValue::String(text) => out.push_str(text),
        AnyValue::Int64(number) => out.push_str(itoa::Buffer::new().format(*number)),
        AnyValue::Int32(number) => out.push_str(itoa::Buffer::new().format(*number)),
        other => write_value(out, other),
    }
}

/// How one row's cells are put together.
pub(super) struct RowLayout {
    /// What stands before each cell.
    pub(super) before: Vec<String>,
    /// What ends the row.
    pub(super) end: String,
}

impl RowLayout {
    /// Appends every row, spelled on all cores.
    pub(super) fn write(
        &self,
        rows: &DataFrame,
        spell: impl Fn(&mut String, &AnyValue<'_>) + Sync,
        out: &mut Vec<u8>,
    ) {
        let write_slice = |offset: usize| {
            let rows = rows.slice(offset as i64, TASK_ROWS);
            let columns = rows.columns().iter();
            let columns: Vec<_> = columns.map(|column| Cells::new(column, &spell)).collect();
            let size: usize = columns.iter().map(|cells| cells.text.len()).sum();
            let mut text = String::with_capacity(size + rows.height() * (columns.len() + 1));
            for row in 0..rows.height() {
                for (before, cells) in self.before.iter().zip(&columns) {
                    text.push_str(before);
                    text.push_str(cells.get(row));
                }
                text.push_str(&self.end);
            }
            text
        };
        if rows.height() <= TASK_ROWS {
            return out.extend_from_slice(write_slice(0).as_bytes());
        }
        let offsets = (0..rows.height()).into_par_iter().step_by(TASK_ROWS);
        for text in offsets.map(write_slice).collect::<Vec<_>>() {
            out.extend_from_slice(text.as_bytes());
        }
    }
}
