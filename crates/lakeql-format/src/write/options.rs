//! The output formats and their settings.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use polars::prelude::Schema;

use super::WriteError;
use crate::compression::Compression;
use crate::options::{parse_bool, parse_byte};

/// A way to write a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OutputFormat {
    /// A box for people to read, which may leave out rows and columns.
    Table,
    /// Comma-separated values. NULL is an empty field, and empty text is `""`.
    Csv,
    /// One JSON array of objects.
    Json,
    /// One JSON object on each line.
    Jsonl,
    /// A Markdown table.
    Markdown,
    /// A Parquet file.
    Parquet,
    /// An Arrow IPC file.
    Arrow,
}

impl OutputFormat {
    /// Every format.
    pub const ALL: [Self; 7] = [
        Self::Table,
        Self::Csv,
        Self::Json,
        Self::Jsonl,
        Self::Markdown,
        Self::Parquet,
        Self::Arrow,
    ];

    /// The name that `--format` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Jsonl => "jsonl",
            Self::Markdown => "markdown",
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
        }
    }

    /// Whether the output is not text, and so is unfit for a terminal.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }
}

impl FromStr for OutputFormat {
    type Err = WriteError;

    /// Reads a format's name or one of its extensions, in any case.
    fn from_str(name: &str) -> Result<Self, WriteError> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "table" => Self::Table,
            "csv" | "tsv" => Self::Csv,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::Jsonl,
            "markdown" | "md" => Self::Markdown,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "ipc" | "feather" => Self::Arrow,
            _ => return Err(WriteError::UnknownFormat { name: name.into() }),
        })
    }
}

impl fmt::Display for OutputFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How [`OutputFormat::Table`] looks. By default it leaves nothing out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableStyle {
    /// The most columns of the terminal that a line may take.
    pub width: Option<usize>,
    /// The most rows to show: half from the start and half from the end.
    pub max_rows: Option<usize>,
    /// The type to show under each column's name; none if empty.
    pub types: Vec<String>,
    /// Whether to set off names, types and NULLs with ANSI styles.
    pub color: bool,
}

/// A format with its settings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The format.
    pub format: OutputFormat,
    /// Headings for table, CSV and Markdown in place of the schema's names, which cannot repeat.
    pub headings: Option<Vec<String>>,
    /// Whether CSV starts with the column names.
    pub header: bool,
    /// What separates CSV fields.
    pub delimiter: u8,
    /// What CSV writes for NULL.
    pub null: String,
    /// `gzip`, `zstd` or `none`; for Parquet also `snappy`, its default, `lz4` and `brotli`.
    pub compression: Option<String>,
    /// The number of rows at which a Parquet row group is closed.
    pub row_group_size: usize,
    /// Whether the output goes to a terminal, where CSV must show control characters too.
    pub terminal: bool,
    /// The look of a table.
    pub table: TableStyle,
}

impl WriteOptions {
    /// The defaults of `format`.
    pub fn new(format: OutputFormat) -> Self {
        Self {
            format,
            headings: None,
            header: true,
            delimiter: b',',
            null: String::new(),
            compression: None,
            row_group_size: 122_880,
            terminal: false,
            table: TableStyle::default(),
        }
    }

    /// The options that a file's name implies, such as tabs and gzip for `a.tsv.gz`.
    ///
    /// `format` wins over the extension, and is needed where that names no format.
    pub fn for_path(path: &Path, format: Option<OutputFormat>) -> Result<Self, WriteError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (plain, compression) = Compression::split_name(&name);
        let extension = plain
            .rsplit_once('.')
            .map_or("", |(_, extension)| extension);
        let unknown = || WriteError::UnknownFormat {
            name: name.to_string(),
        };
        let mut options = Self::new(format.or(extension.parse().ok()).ok_or_else(unknown)?);
        if extension.eq_ignore_ascii_case("tsv") {
            options.delimiter = b'\t';
        }
        options.compression = compression.map(|it| it.name().to_owned());
        Ok(options)
    }

    /// Sets an option by the name that `COPY` gives it: `format`, `header`, `delimiter`, `null`,
    /// `compression`, `row_group_size` or `array`. Set `format` first.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), WriteError> {
        use OutputFormat::{Csv, Json, Jsonl, Parquet};
        let invalid = |reason: String| WriteError::Option {
            key: key.to_owned(),
            reason,
        };
        match (key.to_ascii_lowercase().as_str(), self.format) {
            ("format", _) => self.format = value.parse()?,
            ("header", Csv) => self.header = parse_bool(value).map_err(invalid)?,
            ("delimiter" | "delim" | "sep", Csv) => {
                self.delimiter = parse_byte(value).map_err(invalid)?;
            }
            ("null" | "nullstr", Csv) => self.null = value.to_owned(),
            ("array", Json | Jsonl) => {
                self.format = if parse_bool(value).map_err(invalid)? {
                    Json
                } else {
                    Jsonl
                };
            }
            ("compression" | "codec", _) => self.compression = Some(value.to_ascii_lowercase()),
            ("row_group_size", Parquet) => {
                let size = value.parse().ok().filter(|size| *size > 0);
                self.row_group_size =
                    size.ok_or_else(|| invalid("it must be above zero".into()))?;
            }
            (_, format) => return Err(invalid(format!("{format} output has no such option"))),
        }
        Ok(())
    }

    /// The compression around a text format. Binary formats compress inside.
    pub(super) fn stream_compression(&self) -> Result<Option<Compression>, WriteError> {
        match self.compression.as_deref() {
            Some(name) if !self.format.is_binary() => {
                Compression::from_name(name).map_err(|reason| WriteError::Option {
                    key: "compression".into(),
                    reason,
                })
            }
            _ => Ok(None),
        }
    }

    pub(super) fn headings_for(&self, schema: &Schema) -> Vec<String> {
        let headings = self.headings.clone().filter(|it| it.len() == schema.len());
        headings.unwrap_or_else(|| schema.iter_names().map(ToString::to_string).collect())
    }
}

impl From<OutputFormat> for WriteOptions {
    fn from(format: OutputFormat) -> Self {
        Self::new(format)
    }
}
