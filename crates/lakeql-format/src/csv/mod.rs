//! The CSV handler. Polars' own reader pads and cuts rows silently, so the text is split here,
//! every row is checked, and only the selected columns are parsed.

mod inference;
mod layout;
mod options;
mod rows;
mod sniff;
mod tokenizer;

use std::sync::Arc;

use lakeql_source::Location;
use lakeql_table::Table;
use polars::prelude::{PlSmallStr, Series};

pub use options::{CsvDialect, CsvInterpretation, CsvOptions, MalformedRows};

use crate::error::excerpt;
use crate::text::{Block, Flaw, Settled, TextFormat, TextOptions, TextTable};
use crate::values::{ColumnBuilder, Profile, ValueType};
use crate::{FormatError, FormatHandler, ReadRequest};
use inference::{FileProfile, Plan};
use layout::Layout;
use options::Csv;
use rows::Rows;

pub(crate) struct CsvHandler;

impl FormatHandler for CsvHandler {
    fn key(&self) -> &str {
        "csv"
    }

    fn extensions(&self) -> &[&str] {
        &["csv", "tsv", "psv"]
    }

    fn open(&self, mut request: ReadRequest) -> Result<Arc<dyn Table>, FormatError> {
        TextTable::open(Csv::take(&mut request.options)?, request)
    }
}

impl TextFormat for Csv {
    type Layout = Layout;
    type Profile = FileProfile;
    type Plan = Plan;

    const HAS_LATE_COLUMNS: bool = false;

    fn options(&self) -> TextOptions {
        self.text
    }

    fn layout(&self, head: &[u8], is_whole: bool) -> Result<Option<Layout>, Flaw> {
        sniff::sniff(self, head, is_whole)
    }

    fn profile(
        &self,
        layout: &Layout,
        block: &Block,
        focus: Option<&[PlSmallStr]>,
    ) -> Result<(FileProfile, u64), Flaw> {
        let mut profile = FileProfile::default();
        profile
            .columns
            .resize(layout.names.len(), Profile::default());
        let is_wanted = |name: &PlSmallStr| {
            focus.is_none_or(|it| it.iter().any(|it| it.eq_ignore_ascii_case(name)))
        };
        let wanted: Vec<_> = layout.names.iter().map(is_wanted).collect();
        let tally = rows::read(self, layout, block, |rows| {
            for (at, column) in profile
                .columns
                .iter_mut()
                .enumerate()
                .filter(|(at, _)| wanted[*at])
            {
                for row in rows.records {
                    if column.is_text() {
                        break;
                    }
                    if let Some(cell) = rows.cell(row, at) {
                        column.observe(&cell, &self.spelling);
                        profile.repeats_header |= column.is_text() && is_header(rows, row, layout);
                    }
                }
            }
            if let Some(last) = rows.records.last().filter(|_| block.is_last) {
                profile.ends_in_total = is_total(rows, last);
            }
            Ok(())
        })?;
        profile.skipped = if focus.is_none() { tally.skipped } else { 0 };
        Ok((profile, tally.rows as u64))
    }

    fn merge(profile: &mut FileProfile, other: &FileProfile) {
        profile.merge(other);
    }

    fn settle(
        &self,
        files: &[(&Location, &Layout, &FileProfile)],
        must_overlap: bool,
    ) -> Result<Settled<Plan>, FormatError> {
        inference::settle(self, files, must_overlap)
    }

    fn parse(
        &self,
        layout: &Layout,
        plan: &Plan,
        block: &Block,
        columns: &[PlSmallStr],
    ) -> Result<(usize, Vec<Option<Series>>), Flaw> {
        let sources: Vec<_> = columns.iter().map(|name| plan.columns.get(name)).collect();
        let mut builders = Vec::new();
        let tally = rows::read(self, layout, block, |rows| {
            if builders.is_empty() {
                let expected =
                    rows.records.len() * block.bytes.len() / rows.text.len().max(1) * 17 / 16;
                let types = sources.iter().flatten().map(|(_, value_type)| value_type);
                builders = types
                    .map(|it| ColumnBuilder::new(it, &self.spelling, expected))
                    .collect();
            }
            for ((at, value_type), builder) in sources.iter().flatten().zip(&mut builders) {
                let filled = builder.extend(
                    rows.records,
                    #[inline(always)]
                    |row| rows.cell(row, *at),
                );
                filled.map_err(|row| misfit(rows, row, *at, &layout.names[*at], value_type))?;
            }
            check_blank(rows, &plan.blank)
        })?;
        let mut builders = builders.into_iter();
        let finish = |(name, source): (&PlSmallStr, Option<_>)| {
            let builder = source.and_then(|_| builders.next());
            builder.map(|it| it.finish(name.clone())).transpose()
        };
        let values: Result<_, _> = columns
            .iter()
            .zip(sources.iter().copied())
            .map(finish)
            .collect();
        Ok((tally.rows, values.map_err(|error| Flaw::new(0, error))?))
    }
}

fn is_header(rows: &Rows<'_>, row: &tokenizer::Record, layout: &Layout) -> bool {
    let mut names = layout.names.iter().enumerate();
    layout.has_header && names.all(|(at, name)| rows.field(row, at).0.trim() == name.as_str())
}

/// Whether a row has the label that reports give to their sums.
fn is_total(rows: &Rows<'_>, row: &tokenizer::Record) -> bool {
    const LABELS: [&str; 7] = [
        "total",
        "totals",
        "grand total",
        "sum",
        "summe",
        "gesamt",
        "totale",
    ];
    let label = (0..row.fields as usize)
        .find_map(|at| rows.cell(row, at))
        .unwrap_or_default();
    row.fields > 1
        && LABELS
            .iter()
            .any(|it| it.eq_ignore_ascii_case(label.trim_matches([' ', ':'])))
}

fn misfit(
    rows: &Rows<'_>,
    row: &tokenizer::Record,
    at: usize,
    name: &str,
    value_type: &ValueType,
) -> Flaw {
    let value = excerpt(&rows.cell(row, at).unwrap_or_default());
    let (column, dtype) = (excerpt(name), value_type.name());
    let fault = format!("{value} in column {column} cannot be read as {dtype}");
    let position = rows.position(row, at);
    match value_type.is_declared {
        true => Flaw::new(
            position,
            format!(
                "{fault}; change its type, or set `null`, `decimal`, `date_format` or `malformed_rows=skip`"
            ),
        ),
        false => Flaw::misfit(
            position,
            format!(
                "{fault}, which a sample suggested; set `infer_whole=true`, or give its type in `types`"
            ),
        ),
    }
}

/// Checks that the unnamed columns that were left out for being empty are so.
fn check_blank(rows: &Rows<'_>, columns: &[usize]) -> Result<(), Flaw> {
    for &at in columns {
        let is_filled = |row: &&_| {
            rows.cell(row, at)
                .is_some_and(|it| !it.trim_ascii().is_empty())
        };
        if let Some(row) = rows.records.iter().find(is_filled) {
            let reason = format!(
                "field {} was empty in a sample, but is not here; set `infer_whole=true`",
                at + 1
            );
            return Err(Flaw::misfit(rows.position(row, at), reason));
        }
    }
    Ok(())
}
