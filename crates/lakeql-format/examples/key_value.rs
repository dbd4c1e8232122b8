//! A third-party format: files of `key=value` lines, each read as one row.

use std::sync::Arc;

use lakeql_format::{FileReader, FormatError, FormatHandler, ReadOptions, ReadRequest};
use lakeql_table::{ScanRequest, Table, TableError};
use polars::prelude::{Column, DataFrame, IntoLazy};

/// Reads `.properties` files.
pub struct KeyValue;

impl FormatHandler for KeyValue {
    fn key(&self) -> &str {
        "properties"
    }

    fn extensions(&self) -> &[&str] {
        &["properties"]
    }

    fn open(&self, request: ReadRequest) -> Result<Arc<dyn Table>, FormatError> {
        request.options.refuse_rest(self.key(), &[])?;
        request.join_frames(|request, at| {
            let file = &request.units[at].location;
            let bytes = request.stores.read(file)?;
            let text = str::from_utf8(&bytes).map_err(|it| FormatError::unreadable(file, it))?;
            let pairs = text.lines().filter_map(|line| line.split_once('='));
            let columns = pairs.map(|(key, value)| Column::new(key.into(), [value]));
            Ok(DataFrame::new(1, columns.collect())?.lazy())
        })
    }
}

/// Reads two such files as one table.
pub fn settings() -> Result<DataFrame, TableError> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("db.properties"), "host=db\nport=5432\n")?;
    std::fs::write(folder.path().join("web.properties"), "host=web\n")?;

    let mut reader = FileReader::default();
    reader.formats.register(Arc::new(KeyValue))?;
    let table = reader.read(folder.path(), ReadOptions::new())?;
    Ok(table
        .scan(&ScanRequest::columns(["host", "port"]))?
        .frame
        .collect()?)
}

#[cfg(not(test))]
fn main() -> Result<(), TableError> {
    println!("{}", settings()?);
    Ok(())
}
