//! Files named by path: by the host, which may name any, or in SQL, which is confined.

use std::path::PathBuf;
use std::sync::Arc;

use lakeql_catalog::{OpenContext, open_path};
use lakeql_format::{FormatError, ReadOptions};
use lakeql_plan::Argument;
use lakeql_source::{Location, SourceTarget};
use lakeql_table::{ScanRequest, Table, TableError};
use polars::prelude::{AnyValue, LazyFrame};

use crate::run::on_worker;
use crate::{Engine, Error, ErrorKind, Result};

/// Table functions that are not called `read_` and a format's key.
const OTHER_SPELLINGS: &[(&str, &str)] = &[
    ("parquet_scan", "parquet"),
    ("read_ndjson", "json"),
    ("read_ipc", "arrow"),
];

impl Engine {
    /// Reads files of one format, without registering them.
    pub fn read_format(
        &self,
        key: &str,
        target: impl Into<SourceTarget>,
        options: impl Into<ReadOptions>,
    ) -> Result<LazyFrame> {
        let reader = self.0.options.context.reader.clone();
        let (key, target, options) = (key.to_owned(), target.into(), options.into());
        on_worker(move || {
            let table = reader.read_format(&key, target, options).map_err(unread)?;
            whole_frame(&*table).map_err(unread)
        })
    }

    /// [`read_format`](Self::read_format) for CSV.
    pub fn read_csv(
        &self,
        target: impl Into<SourceTarget>,
        options: impl Into<ReadOptions>,
    ) -> Result<LazyFrame> {
        self.read_format("csv", target, options)
    }

    /// [`read_format`](Self::read_format) for Parquet.
    pub fn read_parquet(
        &self,
        target: impl Into<SourceTarget>,
        options: impl Into<ReadOptions>,
    ) -> Result<LazyFrame> {
        self.read_format("parquet", target, options)
    }

    /// The context whose paths must stay within the roots, unless any path is allowed.
    fn context_for_sql(&self) -> OpenContext {
        let options = &self.0.options;
        let roots = || [&self.0.registry.read().roots, &options.allowed_roots[..]].concat();
        let mut context = options.context.clone();
        context.reader.confinement = (!options.any_path).then(roots);
        context
    }

    /// `FROM 'path'`
    pub(crate) fn open_sql_path(&self, path: &str) -> Result<Arc<dyn Table>> {
        open_path(path, None, &self.context_for_sql()).map_err(unread)
    }

    /// `FROM read_csv('path', delimiter => ';')` and its siblings.
    pub(crate) fn open_function(
        &self,
        name: &str,
        arguments: &[Argument],
    ) -> Result<Option<Arc<dyn Table>>> {
        let context = self.context_for_sql();
        let plain = name.strip_suffix("_auto").unwrap_or(name);
        let other = OTHER_SPELLINGS.iter().find(|(other, _)| *other == plain);
        let key = other.map(|(_, key)| *key).or(plain.strip_prefix("read_"));
        let key = key.filter(|key| context.reader.formats.get(key).is_ok());
        let lakehouse = ["delta", "iceberg"]
            .into_iter()
            .find(|format| name.strip_suffix("_scan") == Some(format));
        if key.is_none() && lakehouse.is_none() {
            return Ok(None);
        }
        let usage = || {
            let message = format!("{name} takes a path or a list of paths, then named options");
            Error::new(ErrorKind::Invalid, message)
                .with_help("for example: read_csv('sales/*.csv', delimiter => ';')")
        };
        let (first, named) = arguments.split_first().ok_or_else(usage)?;
        let target = target_of(&first.value).filter(|_| first.name.is_none());
        let (target, mut options) = (target.ok_or_else(usage)?, ReadOptions::new());
        for argument in named {
            options.set_value(argument.name.as_deref().ok_or_else(usage)?, &argument.value);
        }
        let table = match key {
            Some(key) => context
                .reader
                .read_format(key, target, options)
                .map_err(unread)?,
            None if !named.is_empty() => {
                return Err(Error::unsupported(format!("an option of {name}"))
                    .with_help("for time travel, register the table and use VERSION AS OF"));
            }
            None => open_path(target.clone(), None, &context)
                .and_then(
                    |table| match table.details().format.as_deref() == lakehouse {
                        true => Ok(table),
                        false => Err(format!("{target} is not a table that {name} reads").into()),
                    },
                )
                .map_err(unread)?,
        };
        Ok(Some(table))
    }

    /// The file that `COPY ... TO 'path'` writes.
    pub(crate) fn output_path(&self, path: &str) -> Result<PathBuf> {
        let invalid = |cause| Error::caused_by(ErrorKind::Write, cause);
        let location = Location::parse(path).map_err(invalid)?;
        let Some(file) = location.as_path() else {
            return Err(Error::unsupported("COPY to a remote store")
                .with_help("write a local file, and upload that"));
        };
        self.context_for_sql()
            .reader
            .confine([&location])
            .map_err(unread)?;
        Ok(file.to_owned())
    }
}

fn target_of(value: &AnyValue<'_>) -> Option<SourceTarget> {
    let AnyValue::List(paths) = value else {
        return value.get_str().map(SourceTarget::from);
    };
    let paths = paths
        .str()
        .ok()?
        .iter()
        .map(|it| it.map(SourceTarget::from));
    paths.collect::<Option<_>>().map(SourceTarget::Union)
}

fn unread(cause: impl Into<TableError>) -> Error {
    let cause = cause.into();
    match cause.downcast_ref() {
        Some(FormatError::Outside { .. }) => Error::caused_by(ErrorKind::Forbidden, cause)
            .with_help("the host can allow it with EngineOptions::allow_root"),
        _ => Error::caused_by(ErrorKind::Table, cause),
    }
}

/// Every row and column of a table.
pub(crate) fn whole_frame(table: &dyn Table) -> std::result::Result<LazyFrame, TableError> {
    let request = ScanRequest::columns(table.schema().iter_names().cloned());
    Ok(table.scan(&request)?.frame)
}
