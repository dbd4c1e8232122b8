//! Writes results, batch by batch, in every output format.

mod cells;
mod columnar;
mod delimited;
mod destination;
mod json;
mod options;
mod terminal;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use polars::prelude::{DataFrame, PolarsError, PolarsResult, Schema};

pub use cells::visible;
use destination::{Destination, Replacement};
pub use options::{OutputFormat, TableStyle, WriteOptions};

/// Large frames are encoded in slices of this many rows, which bounds the memory for bytes.
const SLICE_ROWS: usize = 1 << 14;

/// A failure to write a result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// No output format has this name or extension.
    #[error(
        "`{name}` names no output format; use table, csv, json, jsonl, markdown, parquet or arrow"
    )]
    UnknownFormat {
        /// The name given.
        name: String,
    },
    /// An option is unknown, malformed or of no use to the format.
    #[error("cannot use the option `{key}`: {reason}")]
    Option {
        /// The option.
        key: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The destination refused the bytes.
    #[error("cannot write {}: {cause}", path.as_deref().unwrap_or("the result".as_ref()).display())]
    Io {
        /// The file, if the destination is one.
        path: Option<PathBuf>,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The format cannot hold a value.
    #[error("cannot write the result as {format}: {cause}")]
    Encode {
        /// The output format.
        format: OutputFormat,
        /// Polars' error.
        cause: PolarsError,
    },
}

impl WriteError {
    /// Whether the reader has gone away, as `head` does.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::BrokenPipe)
    }
}

/// Turns rows into the bytes of one format.
trait Encoder: Send {
    fn encode(&mut self, rows: &DataFrame, out: &mut Vec<u8>) -> PolarsResult<()>;
    fn finish(&mut self, out: &mut Vec<u8>) -> PolarsResult<()>;
}

/// Streams one result. Nothing is written before the first row or [`ResultWriter::finish`].
pub struct ResultWriter<'a> {
    format: OutputFormat,
    encoder: Box<dyn Encoder>,
    destination: Destination<'a>,
    path: Option<PathBuf>,
    replacement: Option<Replacement>,
    bytes: Vec<u8>,
    rows: u64,
}

impl<'a> ResultWriter<'a> {
    /// Writes rows of `schema` to `out`, which need not be buffered.
    pub fn new(
        out: impl Write + Send + 'a,
        schema: &Schema,
        options: &WriteOptions,
    ) -> Result<Self, WriteError> {
        let format = options.format;
        let compression = options.stream_compression()?;
        let encoder: PolarsResult<Box<dyn Encoder>> = match format {
            OutputFormat::Table => Ok(Box::new(terminal::Table::new(schema, options))),
            OutputFormat::Csv => Ok(Box::new(delimited::Lines::csv(schema, options))),
            OutputFormat::Markdown => Ok(Box::new(delimited::Lines::markdown(schema, options))),
            OutputFormat::Json | OutputFormat::Jsonl => Ok(Box::new(json::Json::new(options))),
            OutputFormat::Parquet | OutputFormat::Arrow => columnar::encoder(schema, options),
        };
        Ok(Self {
            format,
            encoder: encoder.map_err(|cause| WriteError::Encode { format, cause })?,
            destination: Destination::new(Box::new(out), compression)
                .map_err(|cause| WriteError::Io { path: None, cause })?,
            path: None,
            replacement: None,
            bytes: Vec::new(),
            rows: 0,
        })
    }

    /// Writes to a file that appears, or replaces an old one, only when the writer finishes.
    pub fn create(
        path: impl AsRef<Path>,
        schema: &Schema,
        options: &WriteOptions,
    ) -> Result<Self, WriteError> {
        let opened = Replacement::open(path.as_ref());
        let path = Some(path.as_ref().to_owned());
        match opened {
            Ok((file, replacement)) => Ok(Self {
                path,
                replacement,
                ..Self::new(file, schema, options)?
            }),
            Err(cause) => Err(WriteError::Io { path, cause }),
        }
    }

    /// Appends rows.
    pub fn write(&mut self, batch: &DataFrame) -> Result<(), WriteError> {
        for offset in (0..batch.height()).step_by(SLICE_ROWS) {
            let rows = batch.slice(offset as i64, SLICE_ROWS);
            let encoded = self.encoder.encode(&rows, &mut self.bytes);
            self.send(encoded)?;
        }
        self.rows += batch.height() as u64;
        Ok(())
    }

    /// Completes the output and returns the number of rows.
    pub fn finish(mut self) -> Result<u64, WriteError> {
        let encoded = self.encoder.finish(&mut self.bytes);
        self.send(encoded)?;
        let (path, replacement) = (self.path, self.replacement);
        (self.destination.finish())
            .and_then(|()| replacement.map_or(Ok(()), Replacement::commit))
            .map_err(|cause| WriteError::Io { path, cause })?;
        Ok(self.rows)
    }

    fn send(&mut self, encoded: PolarsResult<()>) -> Result<(), WriteError> {
        let format = self.format;
        encoded.map_err(|cause| WriteError::Encode { format, cause })?;
        let sent = self.destination.write_all(&self.bytes);
        self.bytes.clear();
        sent.map_err(|cause| WriteError::Io {
            path: self.path.clone(),
            cause,
        })
    }
}
