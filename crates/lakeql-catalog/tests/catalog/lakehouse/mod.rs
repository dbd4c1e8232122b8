//! Delta and Iceberg tables and catalogs, as the format libraries write them.

mod damage;
mod delta;
mod freshness;
mod iceberg;
mod iceberg_deletes;
mod iceberg_folder;
mod pruning;
mod remote;
mod rest;
mod schema_map;
mod sql_catalog;

use std::path::Path;
use std::sync::Arc;

use lakeql_catalog::{OpenContext, open_path};
use lakeql_fixtures::{DeltaWriter, IcebergWriter, Result, delta_fields, iceberg_fields};
use lakeql_scan::ColumnCache;
use lakeql_table::{Comparison, Filter, ScanRequest, Table, TimeTravel, write_value};
use polars::prelude::*;

/// Collects on the streaming engine, as lakeql's queries do.
trait Run {
    fn run(self) -> PolarsResult<DataFrame>;
}

impl Run for LazyFrame {
    fn run(self) -> PolarsResult<DataFrame> {
        Ok(self.collect_with_engine(Engine::Streaming)?.unwrap_single())
    }
}

fn open(folder: &Path) -> Result<Arc<dyn Table>> {
    open_path(folder, None, &OpenContext::default())
}

fn open_at(folder: &Path, at: TimeTravel) -> Result<Arc<dyn Table>> {
    open_path(folder, Some(&at), &OpenContext::default())
}

fn ids(values: impl IntoIterator<Item = i64>) -> DataFrame {
    df!("id" => Vec::from_iter(values)).expect("one column")
}

fn delta_like(folder: &Path, frame: &DataFrame, partition_by: &[&str]) -> Result<DeltaWriter> {
    DeltaWriter::create(folder, delta_fields(frame.schema()), partition_by)
}

fn iceberg_like(folder: &Path, frame: &DataFrame, version: u8) -> Result<IcebergWriter> {
    IcebergWriter::create(folder, iceberg_fields(frame.schema()), version)
}

fn instants(name: &str, micros: &[i64]) -> Series {
    let ticks = Int64Chunked::from_slice(name.into(), micros);
    ticks
        .into_datetime(TimeUnit::Microseconds, Some(TimeZone::UTC))
        .into_series()
}

/// Each row as its values joined by commas, sorted.
fn spell(frame: &DataFrame) -> Result<Vec<String>> {
    let mut rows = vec![String::new(); frame.height()];
    for (nth, column) in frame.columns().iter().enumerate() {
        for (at, row) in rows.iter_mut().enumerate() {
            row.extend((nth > 0).then_some(','));
            write_value(row, &column.get(at)?);
        }
    }
    rows.sort();
    Ok(rows)
}

fn everything(table: &dyn Table) -> ScanRequest {
    ScanRequest::columns(table.schema().iter_names_cloned())
}

fn rows_of(table: &dyn Table) -> Result<Vec<String>> {
    let frame = table.scan(&everything(table))?.frame.run()?;
    assert_eq!(frame.schema(), &table.schema());
    spell(&frame)
}

/// The rows of a table, which must be the same by every way of reading and counting them.
fn rows(folder: &Path) -> Result<Vec<String>> {
    let table = open(folder)?;
    let rows = rows_of(&*table)?;
    let in_memory = table.scan(&everything(&*table))?.frame.collect()?;
    assert_eq!(spell(&in_memory)?, rows);
    let count = table.exact_rows()?;
    assert!(count.is_none_or(|it| it == rows.len() as u64), "{count:?}");
    let no_columns = table.scan(&ScanRequest::default())?.frame.run()?;
    assert_eq!(no_columns.height(), rows.len());

    let mut context = OpenContext::default();
    context.reader.scan.direct_decoding = false;
    context.reader.scan.cache = ColumnCache::new(1 << 30);
    let table = open_path(folder, None, &context)?;
    for path in ["streamed", "entering the cache", "cached"] {
        assert_eq!(rows_of(&*table)?, rows, "{path}");
    }
    Ok(rows)
}

fn predicate(filter: &Filter) -> Expr {
    let literal = |value: &Scalar| lit(value.clone());
    match filter {
        Filter::And(parts) => parts.iter().map(predicate).fold(lit(true), Expr::and),
        Filter::Or(parts) => parts.iter().map(predicate).fold(lit(false), Expr::or),
        Filter::IsNull(column) => col(column.clone()).is_null(),
        Filter::IsNotNull(column) => col(column.clone()).is_not_null(),
        Filter::In { column, values } => {
            let equal = values.iter().map(|it| col(column.clone()).eq(literal(it)));
            equal.fold(lit(false), Expr::or)
        }
        Filter::Compare {
            column,
            comparison,
            value,
        } => {
            let (column, value) = (col(column.clone()), literal(value));
            match comparison {
                Comparison::Equal => column.eq(value),
                Comparison::NotEqual => column.neq(value),
                Comparison::Less => column.lt(value),
                Comparison::LessOrEqual => column.lt_eq(value),
                Comparison::Greater => column.gt(value),
                Comparison::GreaterOrEqual => column.gt_eq(value),
            }
        }
    }
}

/// The rows that pass `filter`, as a planner gets them, and how many files the scan kept.
fn filtered(table: &dyn Table, filter: Filter) -> Result<(Vec<String>, u64)> {
    let condition = predicate(&filter);
    let scan = table.scan(&everything(table).with_filter(filter))?;
    Ok((
        spell(&scan.frame.filter(condition).run()?)?,
        scan.report.files_read,
    ))
}

#[track_caller]
fn assert_fails<T>(outcome: std::result::Result<T, impl ToString>, parts: &[&str]) {
    let Err(error) = outcome else {
        panic!("it did not fail, though it should have with {parts:?}");
    };
    let message = error.to_string();
    assert!(
        parts.iter().all(|it| message.contains(it)),
        "{parts:?} not in: {message}"
    );
}

/// The bytes of every file below a folder.
fn contents(folder: &Path) -> Result<Vec<(std::path::PathBuf, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        match path.is_dir() {
            true => files.extend(contents(&path)?),
            false => files.push((path.clone(), std::fs::read(path)?)),
        }
    }
    files.sort();
    Ok(files)
}
