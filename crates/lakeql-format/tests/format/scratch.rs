//! A temporary folder of files, and tables as text.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use lakeql_format::{FileReader, FormatError, OutputFormat, ReadOptions, ResultWriter};
use lakeql_table::{ScanRequest, Table, TableError, write_value};
use polars::prelude::{DataFrame, Engine};
use tempfile::TempDir;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self::new();
        for (name, content) in files {
            scratch.put(name, content);
        }
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn put_parquet(&self, name: &str, rows: &DataFrame) {
        self.put(name, encode(rows, OutputFormat::Parquet));
    }

    pub fn open(
        &self,
        target: &str,
        options: &[(&str, &str)],
    ) -> Result<Arc<dyn Table>, FormatError> {
        let options = options
            .iter()
            .fold(ReadOptions::new(), |all, (key, value)| {
                all.with(key, *value)
            });
        FileReader::default().read(self.path(target), options)
    }

    /// The table as [`show`] gives it, or the error.
    pub fn read(&self, target: &str, options: &[(&str, &str)]) -> String {
        let rows = self
            .open(target, options)
            .map_err(TableError::from)
            .and_then(|it| rows(&*it));
        rows.map_or_else(|error| format!("error: {error}"), |rows| show(&rows))
    }
}

pub fn read_file(name: &str, content: impl AsRef<[u8]>, options: &[(&str, &str)]) -> String {
    let scratch = Scratch::new();
    scratch.put(name, content);
    scratch.read(name, options)
}

pub fn collect(table: &dyn Table, request: &ScanRequest) -> Result<DataFrame, TableError> {
    Ok(table
        .scan(request)?
        .frame
        .collect_with_engine(Engine::Streaming)?
        .unwrap_single())
}

pub fn rows(table: &dyn Table) -> Result<DataFrame, TableError> {
    collect(
        table,
        &ScanRequest::columns(table.schema().iter_names_cloned()),
    )
}

/// `name:type|name:type / value|value / ...`
pub fn show(rows: &DataFrame) -> String {
    let heading: Vec<_> = rows
        .schema()
        .iter()
        .map(|(name, dtype)| format!("{name}:{dtype}"))
        .collect();
    let mut text = heading.join("|");
    for row in 0..rows.height() {
        for (at, column) in rows.columns().iter().enumerate() {
            text.push_str(if at == 0 { " / " } else { "|" });
            write_value(&mut text, &column.get(row).unwrap());
        }
    }
    text
}

pub fn encode(rows: &DataFrame, options: impl Into<lakeql_format::WriteOptions>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = ResultWriter::new(&mut bytes, rows.schema(), &options.into()).unwrap();
    writer.write(rows).unwrap();
    assert_eq!(writer.finish().unwrap(), rows.height() as u64);
    bytes
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

/// What `work` returns, and the warnings that it logs on this thread.
pub fn with_warnings<T>(work: impl FnOnce() -> T) -> (T, String) {
    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<Vec<u8>>>);
    impl Write for Log {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    // With a lone subscriber, `tracing` would cache another thread's lack of interest.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let log = Log::default();
    let sink = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_writer(move || sink.clone());
    let outcome = tracing::subscriber::with_default(subscriber.finish(), work);
    let text = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    (outcome, text)
}
