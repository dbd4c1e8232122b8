//! A box that fits a terminal and says what it left out.

use polars::prelude::{AnyValue, DataFrame, PolarsResult, Schema};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::cells::{Cells, visible, write_plain};
use super::{Encoder, TableStyle, WriteOptions};

/// Columns are dropped rather than squeezed below this width.
const NARROWEST: usize = 20;
/// A border and a space on each side of a cell, with borders shared.
const PADDING: usize = 3;
const NULL: &str = "NULL";
const BOLD: &str = "1";
const DIM: &str = "2";

pub(super) struct Table {
    style: TableStyle,
    headings: Vec<String>,
    numeric: Vec<bool>,
    /// The first and the last rows so far.
    head: DataFrame,
    tail: DataFrame,
    rows: usize,
}

/// A column in the box: the result's column at `index`, or the gap for those left out.
#[derive(Clone, Copy)]
struct Slot {
    index: Option<usize>,
    width: usize,
}

impl Table {
    pub(super) fn new(schema: &Schema, options: &WriteOptions) -> Self {
        let shown = |texts: &[String]| texts.iter().map(|it| visible(it).into_owned()).collect();
        Self {
            style: TableStyle {
                types: shown(&options.table.types),
                ..options.table.clone()
            },
            headings: shown(&options.headings_for(schema)),
            numeric: schema.iter_values().map(|it| it.is_numeric()).collect(),
            head: DataFrame::empty_with_schema(schema),
            tail: DataFrame::empty_with_schema(schema),
            rows: 0,
        }
    }

    fn type_of(&self, index: usize) -> &str {
        self.style.types.get(index).map_or("", String::as_str)
    }

    fn line<'a>(&self, slots: &[Slot], style: &str, cell: impl Fn(usize) -> &'a str) -> String {
        let mut line = String::new();
        for slot in slots {
            let full = slot.index.map_or("…", &cell);
            let text = cut(full, slot.width);
            let gap = " ".repeat(slot.width.saturating_sub(text.width()));
            let style = if style.is_empty() && full == NULL {
                DIM
            } else {
                style
            };
            let text = match self.style.color && !style.is_empty() {
                true => format!("\x1b[{style}m{text}\x1b[0m"),
                false => text,
            };
            match slot.index.is_some_and(|index| self.numeric[index]) {
                true => line.extend(["│ ", &gap, &text, " "]),
                false => line.extend(["│ ", &text, &gap, " "]),
            }
        }
        line + "│\n"
    }

    fn footer(&self, rows: usize, columns: usize, cut: bool) -> String {
        let count = |total: usize, shown: usize, noun: &str| {
            let plural = if total == 1 { "" } else { "s" };
            match total == shown {
                true => format!("{total} {noun}{plural}"),
                false => format!("{total} {noun}{plural} ({shown} shown)"),
            }
        };
        let mut notes = vec![count(self.rows, rows, "row")];
        if columns < self.headings.len() {
            notes.push(count(self.headings.len(), columns, "column"));
        }
        notes.extend(cut.then(|| "cut at …".to_owned()));
        let fits = self
            .style
            .width
            .is_none_or(|width| notes.join(", ").width() <= width);
        notes.join(if fits { ", " } else { "\n" }) + "\n"
    }
}

impl Encoder for Table {
    fn encode(&mut self, rows: &DataFrame, _: &mut Vec<u8>) -> PolarsResult<()> {
        let limit = self.style.max_rows.unwrap_or(usize::MAX);
        let room = (limit.div_ceil(2) - self.head.height()).min(rows.height());
        let (first, rest) = rows.split_at(room as i64);
        self.head.vstack_mut_owned(first)?;
        self.tail.vstack_mut_owned(rest)?;
        self.tail = self.tail.tail(Some((limit / 2).min(self.tail.height())));
        self.rows += rows.height();
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> PolarsResult<()> {
        let kept = self.head.vstack(&self.tail)?;
        let cells: Vec<_> = kept
            .columns()
            .iter()
            .map(|it| Cells::new(it, spell))
            .collect();
        let natural = cells.iter().enumerate().map(|(index, cells)| {
            let texts = (0..kept.height()).map(|row| cells.get(row));
            let texts = texts.chain([self.headings[index].as_str(), self.type_of(index)]);
            texts.map(UnicodeWidthStr::width).max().unwrap_or(0).max(1)
        });
        let natural: Vec<_> = natural.collect();
        let slots = fit(
            &natural,
            &self.numeric,
            self.style.width.unwrap_or(usize::MAX),
        );
        let rule = |[left, middle, right]: [&str; 3]| {
            let spans: Vec<_> = slots.iter().map(|it| "─".repeat(it.width + 2)).collect();
            format!("{left}{}{right}\n", spans.join(middle))
        };

        let mut text = rule(["┌", "┬", "┐"]);
        text += &self.line(&slots, BOLD, |index| &self.headings[index]);
        if !self.style.types.is_empty() {
            text += &self.line(&slots, DIM, |index| self.type_of(index));
        }
        if self.rows > 0 {
            text += &rule(["├", "┼", "┤"]);
        }
        for row in 0..=kept.height() {
            if row == self.head.height() && kept.height() < self.rows {
                text += &self.line(&slots, DIM, |_| "⋮");
            }
            if row < kept.height() {
                text += &self.line(&slots, "", |index| cells[index].get(row));
            }
        }
        text += &rule(["└", "┴", "┘"]);

        let shown = slots
            .iter()
            .filter_map(|it| Some((natural[it.index?], it.width)));
        let cut = shown.clone().any(|(natural, width)| width < natural);
        text += &self.footer(kept.height(), shown.count(), cut);
        out.extend(text.into_bytes());
        Ok(())
    }
}

fn spell(out: &mut String, value: &AnyValue<'_>) {
    let mut text = String::new();
    write_plain(&mut text, value);
    match text == NULL && !value.is_null() {
        true => out.push_str("\"NULL\""),
        false => out.push_str(&visible(&text)),
    }
}

/// Narrows the widest columns, and then drops columns from the middle, until the box fits.
/// A number loses its meaning when it is cut, so it is narrowed only if it stands alone.
fn fit(natural: &[usize], numeric: &[bool], width: usize) -> Vec<Slot> {
    let slots = |kept: usize, cap: usize| {
        let slot = |index: usize| Slot {
            index: Some(index),
            width: natural[index].min(if numeric[index] && kept > 1 {
                usize::MAX
            } else {
                cap
            }),
        };
        let gap = (kept < natural.len()).then_some(Slot {
            index: None,
            width: 1,
        });
        let right = (natural.len() - kept / 2..natural.len()).map(slot);
        (0..kept.div_ceil(2))
            .map(slot)
            .chain(gap)
            .chain(right)
            .collect::<Vec<_>>()
    };
    let fits = |kept, cap| {
        slots(kept, cap)
            .iter()
            .map(|it| it.width + PADDING)
            .sum::<usize>()
            < width
    };
    let most = natural.len().min(width / PADDING).max(natural.len().min(1));
    let kept = (2..=most).rev().find(|&kept| fits(kept, NARROWEST));
    let kept = kept.unwrap_or(most.min(1));
    let widest = natural.iter().copied().max().unwrap_or(1).min(width);
    slots(
        kept,
        (1..=widest).rev().find(|&cap| fits(kept, cap)).unwrap_or(1),
    )
}

fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fitting = text.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used < width
    });
    let mut kept: String = fitting.collect();
    // An emoji sequence can be wider than its characters.
    while kept.width() >= width && kept.pop().is_some() {}
    kept + "…"
}
