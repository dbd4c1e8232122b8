//! CSV options: their typed form, and their reading from text.

use chrono::format::StrftimeItems;
use polars::prelude::{DataType, PlSmallStr};

use crate::options::{
    list_text, parse_bool, parse_byte, parse_count, parse_list, parse_text, parse_types,
};
use crate::text::TextOptions;
use crate::values::{DateOrder, Grouping, Spelling, types_text};
use crate::{FormatError, ReadOptions};

/// How to read CSV files. What is left open is inferred.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CsvOptions {
    /// How the text splits into rows and fields.
    pub dialect: CsvDialect,
    /// What the fields mean.
    pub interpretation: CsvInterpretation,
    /// What to do with a row that does not fit.
    pub malformed_rows: MalformedRows,
}

/// How CSV text splits into rows and fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CsvDialect {
    /// What separates fields.
    pub delimiter: Option<u8>,
    /// What encloses a field; `"` by default. `Some(None)` turns quoting off.
    pub quote: Option<Option<u8>>,
    /// What stands before a quote inside a quoted field; by default another quote.
    pub escape: Option<u8>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// How many lines stand above the header.
    pub skip: Option<usize>,
    /// What starts a line that is ignored.
    pub comment: Option<u8>,
    /// A WHATWG label such as `windows-1252`. A byte-order mark wins over it.
    pub encoding: Option<String>,
    /// Whether spaces around a field are dropped.
    pub trim: Option<bool>,
}

/// What CSV fields mean.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CsvInterpretation {
    /// Names for the leading columns, in place of the header's.
    pub names: Vec<String>,
    /// Types for columns, by name.
    pub types: Vec<(PlSmallStr, DataType)>,
    /// Reads every other column as text.
    pub all_text: bool,
    /// What means NULL, beside an empty field.
    pub null: Vec<String>,
    /// What means true, in place of `true`.
    pub true_values: Vec<String>,
    /// What means false, in place of `false`.
    pub false_values: Vec<String>,
    /// `.` or `,`.
    pub decimal_mark: Option<char>,
    /// What groups digits: `.`, `,`, `'` or a space.
    pub thousands: Option<char>,
    /// Whether `03/04/2024` is in April.
    pub day_first: Option<bool>,
    /// A `strftime` pattern for dates.
    pub date_format: Option<String>,
    /// A `strftime` pattern for timestamps.
    pub timestamp_format: Option<String>,
}

/// What to do with a row that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MalformedRows {
    /// Fail, naming the file and the line.
    #[default]
    Error,
    /// Fill a short row with NULLs. A long one is still an error.
    Pad,
    /// Leave out rows of the wrong length, with a stray quote, or with a value that a given type
    /// cannot hold. A warning counts them.
    Skip,
}

impl From<CsvOptions> for ReadOptions {
    fn from(typed: CsvOptions) -> Self {
        let (dialect, meaning) = (typed.dialect, typed.interpretation);
        let list = |items: Vec<String>| (!items.is_empty()).then(|| list_text(items));
        let mut options = Self::new();
        options.set_some("delimiter", dialect.delimiter.map(char::from));
        options.set_some(
            "quote",
            dialect
                .quote
                .map(|it| String::from_iter(it.map(char::from))),
        );
        options.set_some("escape", dialect.escape.map(char::from));
        options.set_some("header", dialect.header);
        options.set_some("skip", dialect.skip);
        options.set_some("comment", dialect.comment.map(char::from));
        options.set_some("encoding", dialect.encoding);
        options.set_some("trim", dialect.trim);
        options.set_some("names", list(meaning.names));
        options.set_some("types", types_text(&meaning.types));
        options.set_some("all_text", meaning.all_text.then_some(true));
        options.set_some("null", list(meaning.null));
        options.set_some("true_values", list(meaning.true_values));
        options.set_some("false_values", list(meaning.false_values));
        options.set_some("decimal", meaning.decimal_mark);
        options.set_some("thousands", meaning.thousands);
        options.set_some(
            "date_order",
            meaning.day_first.map(|it| if it { "dmy" } else { "mdy" }),
        );
        options.set_some("date_format", meaning.date_format);
        options.set_some("timestamp_format", meaning.timestamp_format);
        match typed.malformed_rows {
            MalformedRows::Error => options,
            MalformedRows::Pad => options.with("malformed_rows", "pad"),
            MalformedRows::Skip => options.with("malformed_rows", "skip"),
        }
    }
}

const KEYS: [&str; 23] = [
    "delimiter",
    "quote",
    "escape",
    "header",
    "skip",
    "comment",
    "trim",
    "names",
    "types",
    "columns",
    "all_text",
    "null",
    "quoted_nulls",
    "true_values",
    "false_values",
    "decimal",
    "thousands",
    "date_order",
    "date_format",
    "timestamp_format",
    "malformed_rows",
    "keep_empty_rows",
    "format",
];

/// The checked options of one table.
pub(super) struct Csv {
    pub text: TextOptions,
    pub dialect: CsvDialect,
    pub names: Vec<String>,
    /// Whether `names` are all of the columns.
    pub names_all: bool,
    pub types: Vec<(PlSmallStr, DataType)>,
    pub all_text: bool,
    pub null: Vec<String>,
    pub quoted_nulls: Option<bool>,
    pub keep_empty_rows: bool,
    pub spelling: Spelling,
    pub malformed_rows: MalformedRows,
}

impl Csv {
    pub fn take(options: &mut ReadOptions) -> Result<Self, FormatError> {
        let mut list = |names: &[&str]| {
            options
                .take(names, parse_list)
                .map(Option::unwrap_or_default)
        };
        let (mut names, null) = (
            list(&["names", "column_names"])?,
            list(&["null", "nullstr"])?,
        );
        let mut types = options
            .take(&["types", "dtypes", "column_types"], parse_types)?
            .unwrap_or_default();
        let columns = options.take(&["columns"], parse_types)?;
        if let Some(columns) = &columns {
            names = columns.iter().map(|(name, _)| name.to_string()).collect();
            types.clone_from(columns);
        }
        let mut csv = Self {
            text: TextOptions::take(options)?,
            dialect: take_dialect(options)?,
            all_text: options
                .take(&["all_text", "all_varchar"], parse_bool)?
                .unwrap_or(false),
            quoted_nulls: options.take(&["quoted_nulls", "allow_quoted_nulls"], parse_bool)?,
            keep_empty_rows: options
                .take(&["keep_empty_rows"], parse_bool)?
                .unwrap_or(false),
            spelling: take_spelling(options)?,
            malformed_rows: take_policy(options)?,
            names_all: columns.is_some(),
            names,
            types,
            null,
        };
        // The rows that are skipped are counted as the table is opened.
        csv.text.infer_whole |= csv.malformed_rows == MalformedRows::Skip;
        options.take(&["auto_detect"], parse_bool)?;
        options.refuse_rest("csv", &[&KEYS[..], &TextOptions::KEYS].concat())?;
        Ok(csv)
    }

    pub fn declared_type(&self, column: &str) -> Option<&DataType> {
        let mut types = self.types.iter();
        types
            .find(|(name, _)| name.eq_ignore_ascii_case(column))
            .map(|it| &it.1)
    }
}

fn take_dialect(options: &mut ReadOptions) -> Result<CsvDialect, FormatError> {
    let optional = |text: &str| (!text.is_empty()).then(|| parse_byte(text)).transpose();
    let dialect = CsvDialect {
        delimiter: options.take(&["delimiter", "delim", "sep"], parse_byte)?,
        quote: options.take(&["quote"], optional)?,
        escape: options.take(&["escape"], optional)?.flatten(),
        header: options.take(&["header"], parse_bool)?,
        skip: options.take(&["skip"], parse_count)?,
        comment: options.take(&["comment"], optional)?.flatten(),
        trim: options.take(&["trim"], parse_bool)?,
        encoding: None,
    };
    let quote = dialect.quote.unwrap_or(Some(b'"'));
    let others = [quote, dialect.escape, dialect.comment];
    if dialect.delimiter.is_some() && others.contains(&dialect.delimiter) {
        let reason = "it must differ from the quote, the escape and the comment mark";
        return Err(FormatError::option("delimiter", reason));
    }
    if dialect.comment.is_some() && others[..2].contains(&dialect.comment) {
        return Err(FormatError::option(
            "comment",
            "it must differ from the quote and the escape",
        ));
    }
    Ok(dialect)
}

fn take_spelling(options: &mut ReadOptions) -> Result<Spelling, FormatError> {
    let mark = |text: &str| match text {
        "." | "," => Ok(text.as_bytes()[0]),
        _ => Err("it must be `.` or `,`".into()),
    };
    let order = |text: &str| match text.to_ascii_lowercase().as_str() {
        "dmy" => Ok(DateOrder::DayFirst),
        "mdy" => Ok(DateOrder::MonthFirst),
        _ => Err("it must be dmy or mdy".into()),
    };
    let pattern = |text: &str| match StrftimeItems::new(text).parse() {
        Ok(_) if text.contains('%') => Ok(text.to_owned()),
        _ => Err("it must be a strftime pattern, such as `%d/%m/%Y`".into()),
    };
    let mut decimal_mark = options.take(&["decimal", "decimal_separator"], mark)?;
    let thousands = options.take(&["thousands"], parse_text)?;
    let grouping = thousands.map(|text| match text.as_str() {
        "" | "none" => Ok(Grouping::None),
        " " | "space" => Ok(Grouping::Space),
        "'" => Ok(Grouping::Apostrophe),
        "." if *decimal_mark.get_or_insert(b',') == b',' => Ok(Grouping::OtherMark),
        "," if *decimal_mark.get_or_insert(b'.') == b'.' => Ok(Grouping::OtherMark),
        _ => {
            let reason =
                "it must be `.`, `,`, `'`, space or none, and differ from the decimal mark";
            Err(FormatError::option("thousands", reason))
        }
    });
    let formats = [
        options.take(&["date_format", "dateformat"], pattern)?,
        options.take(&["timestamp_format", "timestampformat"], pattern)?,
    ];
    Ok(Spelling {
        strict: false,
        grouping: grouping.transpose()?,
        decimal_mark,
        true_values: options
            .take(&["true_values"], parse_list)?
            .unwrap_or_default(),
        false_values: options
            .take(&["false_values"], parse_list)?
            .unwrap_or_default(),
        date_order: options.take(&["date_order"], order)?,
        formats: formats.into_iter().flatten().collect(),
    })
}

fn take_policy(options: &mut ReadOptions) -> Result<MalformedRows, FormatError> {
    let policy = |text: &str| match text.to_ascii_lowercase().as_str() {
        "error" => Ok(MalformedRows::Error),
        "pad" => Ok(MalformedRows::Pad),
        "skip" => Ok(MalformedRows::Skip),
        _ => Err("it must be error, pad or skip".into()),
    };
    let pads = options.take(&["null_padding"], parse_bool)? == Some(true);
    let skips = options.take(&["ignore_errors"], parse_bool)? == Some(true);
    match (options.take(&["malformed_rows"], policy)?, pads, skips) {
        (policy, false, false) => Ok(policy.unwrap_or_default()),
        (None, true, false) => Ok(MalformedRows::Pad),
        (None, false, true) => Ok(MalformedRows::Skip),
        _ => {
            let reason = "give only one of it, `null_padding` and `ignore_errors`";
            Err(FormatError::option("malformed_rows", reason))
        }
    }
}
