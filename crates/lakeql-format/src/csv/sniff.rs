//! Works out a file's delimiter, titles and header from its start.

use std::collections::{HashMap, HashSet};

use polars::prelude::PlSmallStr;

use super::inference::declared_type;
use super::layout::Layout;
use super::options::Csv;
use super::rows::Rows;
use super::tokenizer::{Record, Syntax, Tokens, is_break};
use crate::text::{BYTE_ORDER_MARK, Flaw, MAX_COLUMNS, utf8};
use crate::values::{MarkHint, Profile, Spelling};

/// In order of preference between readings that are equally good.
const DELIMITERS: [u8; 4] = *b"\t;,|";
/// The rows below a possible header that are compared with it.
const COMPARED_ROWS: usize = 50;
const MOST_TITLES: usize = 100;

pub(super) fn sniff(csv: &Csv, head: &[u8], is_whole: bool) -> Result<Option<Layout>, Flaw> {
    let mut start = if head.starts_with(BYTE_ORDER_MARK) {
        BYTE_ORDER_MARK.len()
    } else {
        0
    };
    let mut delimiter = csv.dialect.delimiter;
    let mut lines = csv.dialect.skip.unwrap_or(0);
    // Excel reads the delimiter from such a first line.
    if let [
        b's' | b'S',
        b'e' | b'E',
        b'p' | b'P',
        b'=',
        named,
        b'\r' | b'\n',
        ..,
    ] = head[start..]
        && named.is_ascii()
        && !is_break(named)
    {
        (delimiter, lines) = (delimiter.or(Some(named)), lines.max(1));
    }
    for _ in 0..lines {
        match head[start..].iter().position(|byte| is_break(*byte)) {
            Some(end) => start += end + 1 + usize::from(head[start + end..].starts_with(b"\r\n")),
            None if is_whole => {
                start = head.len();
                break;
            }
            None => return Ok(None),
        }
    }
    let text = &head[start..];
    let end = if is_whole {
        text.len()
    } else {
        text.iter()
            .rposition(|it| is_break(*it))
            .map_or(0, |at| at + 1)
    };
    let text = utf8(&text[..end]).map_err(|it| Flaw {
        at: start + it.at,
        ..it
    })?;

    let is_present = |it: &u8| *it == b',' || memchr::memchr(*it, text.as_bytes()).is_some();
    let candidates = delimiter.map_or_else(
        || DELIMITERS.into_iter().filter(is_present).collect(),
        |it| vec![it],
    );
    let readings = candidates
        .into_iter()
        .map(|it| Reading::best(csv, text, it, is_whole));
    let Some(reading) = readings.rev().max_by_key(Reading::rank) else {
        return Ok(None);
    };
    if reading.rows.len() < reading.first + 2 && reading.tokens.len < text.len().max(1) && !is_whole
        || end == 0 && !is_whole
    {
        return Ok(None);
    }
    reading.layout(start, lines).map(Some)
}

/// What a row is, judged by the rows below it.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    /// It is text above typed values.
    Header,
    /// It resembles the typed values below it.
    Data,
    /// Everything is text.
    Unknown,
}

/// The start of the file as one syntax splits it.
struct Reading<'a> {
    csv: &'a Csv,
    text: &'a str,
    syntax: Syntax,
    tokens: Tokens,
    /// The records that are neither blank nor comments.
    rows: Vec<Record>,
    /// The commonest number of fields.
    usual: usize,
    /// The first of `rows` that is not a title.
    first: usize,
}

impl<'a> Reading<'a> {
    fn best(csv: &'a Csv, text: &'a str, delimiter: u8, is_whole: bool) -> Self {
        let dialect = &csv.dialect;
        let quote = dialect.quote.unwrap_or(Some(b'"'));
        let syntax = Syntax {
            delimiter,
            quote,
            escape: dialect.escape.filter(|it| Some(*it) != quote),
            comment: dialect.comment,
            trim: dialect.trim.unwrap_or(false),
        };
        let mut best = Self::new(csv, text, syntax, is_whole);
        if dialect.escape.is_none() && best.has_bad_quotes() && text.contains("\\\"") {
            let escaped = Self::new(
                csv,
                text,
                Syntax {
                    escape: Some(b'\\'),
                    ..syntax
                },
                is_whole,
            );
            best = if escaped.has_bad_quotes() {
                best
            } else {
                escaped
            };
        }
        if dialect.trim.is_none() && text.contains(&format!("{} ", char::from(delimiter))) {
            let trimmed = Self::new(
                csv,
                text,
                Syntax {
                    trim: true,
                    ..best.syntax
                },
                is_whole,
            );
            best = if trimmed.is_padded() { trimmed } else { best };
        }
        best
    }

    fn new(csv: &'a Csv, text: &'a str, syntax: Syntax, is_whole: bool) -> Self {
        let mut tokens = Tokens::default();
        syntax.split(text.as_bytes(), is_whole, &mut tokens);
        let mut reading = Self {
            csv,
            text,
            syntax,
            tokens,
            rows: Vec::new(),
            usual: 0,
            first: 0,
        };
        let view = reading.view();
        let rows = view
            .records
            .iter()
            .filter(|it| !view.is_comment(it) && !view.is_blank(it));
        reading.rows = rows.copied().collect();
        let mut counts: HashMap<u32, (usize, usize)> = HashMap::new();
        for (at, row) in reading.rows.iter().enumerate() {
            let entry = counts.entry(row.fields).or_default();
            *entry = (entry.0 + 1, at);
        }
        reading.usual = counts
            .into_iter()
            .max_by_key(|it| it.1)
            .map_or(0, |it| it.0 as usize);
        if csv.dialect.skip.is_none() && csv.dialect.header != Some(false) {
            reading.first = reading.count_titles();
        }
        reading
    }

    fn view(&self) -> Rows<'_> {
        Rows {
            text: self.text,
            records: &self.tokens.records,
            tokens: &self.tokens,
            syntax: self.syntax,
            null: &self.csv.null,
            quoted_nulls: true,
            base: 0,
        }
    }

    fn body(&self) -> &[Record] {
        &self.rows[self.first..]
    }

    fn width(&self) -> usize {
        self.body().first().map_or(0, |row| row.fields as usize)
    }

    fn line(&self, row: &Record) -> &str {
        &self.text[self.tokens.start(row)..self.tokens.end(row)]
    }

    fn filled(&self, row: &Record) -> usize {
        (0..row.fields as usize)
            .filter(|&at| !self.view().field(row, at).0.trim_ascii().is_empty())
            .count()
    }

    fn has_bad_quotes(&self) -> bool {
        self.tokens.open_quote.is_some() || !self.tokens.stray_quotes.is_empty()
    }

    /// Whether a space follows every delimiter, as in `a, b, c`.
    fn is_padded(&self) -> bool {
        let fields = self
            .body()
            .iter()
            .flat_map(|row| row.first + 1..row.first + row.fields);
        let starts = &self.tokens.starts;
        let mut fields = fields.map(|at| {
            &self.text[starts[at as usize] as usize..starts[at as usize + 1] as usize - 1]
        });
        fields.clone().next().is_some_and(|it| it.starts_with(' '))
            && fields.all(|it| it.is_empty() || it.starts_with([' ', '"']))
    }

    /// Greater is better: splitting the header, splitting more rows alike, into more columns.
    fn rank(&self) -> (bool, usize, bool, usize) {
        let width = self.width();
        if width < 2 {
            // Under a title that could not be recognized, the rows should fail and not be one column.
            let is_titled = self.usual > 1
                && self
                    .rows
                    .first()
                    .is_some_and(|it| self.line(it).contains(' '));
            return (
                false,
                usize::from(is_titled),
                self.syntax.delimiter == b',',
                0,
            );
        }
        let alike = self
            .body()
            .iter()
            .filter(|it| it.fields as usize == width)
            .count();
        let splits_number = |row: &Record| {
            let is_digit = |at: u32| {
                self.text
                    .as_bytes()
                    .get(at as usize)
                    .is_some_and(u8::is_ascii_digit)
            };
            let starts = &self.tokens.starts[row.first as usize..][1..row.fields as usize];
            starts
                .iter()
                .all(|&at| is_digit(at) && is_digit(at.wrapping_sub(2)))
        };
        let last = self.body().iter().rev().take(self.body().len().max(2) - 1);
        let is_decimal_mark =
            self.syntax.delimiter == b',' && last.take(COMPARED_ROWS).all(splits_number);
        (true, alike, !is_decimal_mark, width)
    }

    /// How many leading rows are titles. A short header above longer rows is none.
    fn count_titles(&self) -> usize {
        let is_title = |row: &&Record| {
            let is_empty = |at: usize| self.view().field(row, at).0.trim_ascii().is_empty();
            row.fields as usize != self.usual
                || self.usual > 1
                    && !is_empty(0)
                    && is_empty(self.usual - 1)
                    && self.filled(row) * 2 <= self.usual
        };
        let count = self
            .rows
            .iter()
            .take(MOST_TITLES)
            .take_while(is_title)
            .count();
        let (titles, Some(header)) = (&self.rows[..count], self.rows.get(count)) else {
            return 0;
        };
        let Some(last) = titles.last().filter(|_| self.usual > 1) else {
            return 0;
        };
        let has_gap = self.tokens.start(header) > self.tokens.end(last) + 2
            || self.text[self.tokens.end(last)..].starts_with("\n\n")
            || self.text[self.tokens.end(last)..].starts_with("\r\r");
        let is_remark = |row: &Record| self.line(row).starts_with('#');
        let are_titles = match self.verdict(count) {
            Verdict::Data => false,
            Verdict::Header => {
                has_gap
                    || titles
                        .iter()
                        .all(|it| it.fields as usize <= self.usual || is_remark(it))
            }
            Verdict::Unknown => titles.iter().all(|row| {
                let is_wordy = row.fields as usize == self.usual || self.line(row).contains(' ');
                self.line(row).starts_with("# ")
                    || self.filled(row) == 1 && (has_gap || self.usual > 2 && is_wordy)
            }),
        };
        if are_titles { count } else { 0 }
    }

    fn profile(&self, rows: &[Record], at: usize, spelling: &Spelling) -> Profile {
        let mut profile = Profile::default();
        for cell in rows.iter().filter_map(|row| self.view().cell(row, at)) {
            profile.observe(&cell, spelling);
        }
        profile
    }

    /// Like `profile`, but `02134` counts as a number, since it is surely no name.
    fn kind(&self, rows: &[Record], at: usize) -> Profile {
        let mut profile = Profile::default();
        for cell in rows.iter().filter_map(|row| self.view().cell(row, at)) {
            let is_code = !cell.is_empty() && cell.bytes().all(|it| it.is_ascii_digit());
            profile.observe(if is_code { "1" } else { &cell }, &self.csv.spelling);
        }
        profile
    }

    fn verdict(&self, at: usize) -> Verdict {
        let (row, below) = (&self.rows[at..=at], &self.rows[at + 1..]);
        let below: Vec<_> = below
            .iter()
            .filter(|it| it.fields == row[0].fields)
            .take(COMPARED_ROWS)
            .copied()
            .collect();
        let is_year = |row: &Record, at: usize| {
            self.view()
                .cell(row, at)
                .is_none_or(|it| matches!(it.trim_ascii().parse(), Ok(1900..=2100)))
        };
        let (mut alike, mut years, mut words) = (0, 0, 0);
        for at in 0..(row[0].fields as usize).min(MAX_COLUMNS) {
            let (own, others) = (self.kind(row, at), self.kind(&below, at));
            if own.resembles(if below.is_empty() { &own } else { &others }) {
                alike += 1;
                years +=
                    usize::from(is_year(&row[0], at) && !below.iter().all(|it| is_year(it, at)));
            } else if others.resembles(&others) && (own.is_text() || own.resembles(&own)) {
                return Verdict::Header;
            } else {
                words += usize::from(own.is_text());
            }
        }
        match alike {
            0 => Verdict::Unknown,
            // `country,2023,2024`
            _ if years == alike && words > 0 => Verdict::Header,
            _ => Verdict::Data,
        }
    }

    /// The layout, given that this text starts at `offset`, after `lines` lines.
    fn layout(&self, offset: usize, lines: usize) -> Result<Layout, Flaw> {
        let (csv, view, body) = (self.csv, self.view(), self.body());
        let begin = body
            .first()
            .map_or(self.tokens.len, |row| self.tokens.start(row));
        let has_header = !body.is_empty()
            && csv
                .dialect
                .header
                .unwrap_or_else(|| self.verdict(self.first) != Verdict::Data);
        let width = if csv.names_all {
            csv.names.len()
        } else {
            self.width()
        };
        if width > MAX_COLUMNS {
            return Err(Flaw::new(
                offset + begin,
                format!(
                    "the row has {width} fields, and a table has at most {MAX_COLUMNS} columns"
                ),
            ));
        }
        if csv.names.len() > width && width > 0 {
            return Err(Flaw::new(
                offset + begin,
                format!("the row has {width} fields, fewer than `names` gives"),
            ));
        }
        let header = body.first().filter(|_| has_header);
        let end = header.map_or(begin, |row| self.tokens.end(row));
        if let Some(at) = self
            .tokens
            .stray_quotes
            .iter()
            .find(|at| (begin..end).contains(at))
        {
            return Err(Flaw::new(
                offset + at,
                "text follows a closing quote in the header; set `escape` or `quote=`",
            ));
        }
        let (mut names, mut unnamed, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
        let mut repeats: HashMap<String, usize> = HashMap::new();
        for at in 0..width {
            let written = header.map(|row| view.field(row, at).0.trim().to_owned());
            let written = csv
                .names
                .get(at)
                .cloned()
                .or(written)
                .filter(|it| !it.is_empty());
            unnamed.extend((written.is_none() && has_header).then_some(at));
            let written = written.unwrap_or_else(|| format!("column{at}"));
            let mut name = written.clone();
            while !taken.insert(name.to_lowercase()) {
                let repeat = repeats.entry(written.to_lowercase()).or_default();
                *repeat += 1;
                name = format!("{written}_{repeat}");
            }
            names.push(PlSmallStr::from(name));
        }

        let data = &body[usize::from(has_header)..];
        let hint = MarkHint {
            delimiter: self.syntax.delimiter,
            ..MarkHint::default()
        };
        let declared = |(at, name): (usize, &PlSmallStr)| {
            let dtype = csv.declared_type(name)?;
            Some((
                at,
                declared_type(
                    dtype,
                    &self.profile(data, at, &csv.spelling),
                    hint,
                    &csv.spelling,
                ),
            ))
        };
        let is_quoted = |row: &Record| {
            (0..row.fields as usize)
                .all(|at| view.field(row, at).1 || unnamed.binary_search(&at).is_ok())
        };
        let line_break = if self.text[end..].starts_with("\r\n") {
            2
        } else {
            1
        };
        let above = self.text[..begin].replace("\r\n", "\n");
        Ok(Layout {
            syntax: self.syntax,
            start: offset + header.map_or(begin, |_| (end + line_break).min(self.text.len())),
            declared: names.iter().enumerate().filter_map(declared).collect(),
            skipped_lines: lines + above.matches(['\r', '\n']).count(),
            skips_fields: self.rows[..self.first]
                .iter()
                .any(|it| self.filled(it) > 1 && !self.line(it).starts_with('#')),
            quoted_nulls: csv
                .quoted_nulls
                .unwrap_or_else(|| body.iter().all(is_quoted)),
            names,
            unnamed,
            has_header,
        })
    }
}
