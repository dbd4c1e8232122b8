//! Delta and Iceberg test tables: `CASE/table`, with `CASE/expected.parquet` or `CASE/must_fail`.

use std::fs::{self, File};
use std::path::Path;

use lakeql_catalog::{OpenContext, open_path};
use lakeql_scan::ColumnCache;
use lakeql_table::{Comparison, Filter, ScanRequest, Table};
use polars::prelude::*;

use crate::Result;

/// How many rows of each table lend their values to filters.
const PROBED_ROWS: usize = 8;
/// Its log was edited to count no NULLs in `ts_col`, a column that none of its files has.
const FALSE_STATISTICS: &str = "parsed-stats";

pub fn check(corpus: &Path) -> Result {
    let cases = fs::read_dir(corpus)?.map(|entry| Ok(entry?.path()));
    let mut cases = cases.collect::<Result<Vec<_>>>()?;
    cases.sort();
    let mut wrong = 0;
    for case in &cases {
        if let Err(error) = check_case(case) {
            println!(
                "{}: {error}",
                case.file_name().unwrap_or_default().display()
            );
            wrong += 1;
        }
    }
    println!(
        "{} of {} tables are right",
        cases.len() - wrong,
        cases.len()
    );
    match wrong {
        0 => Ok(()),
        _ => Err(format!("{wrong} tables are wrong").into()),
    }
}

fn check_case(case: &Path) -> Result {
    let folder = case.join("table");
    let plain = open_path(&*folder, None, &OpenContext::default());
    if case.join("must_fail").exists() {
        return match plain.and_then(|table| read(&*table)) {
            Ok(_) => Err("it was read, but must fail".into()),
            Err(_) => Ok(()),
        };
    }
    let table = plain?;
    let expected = ParquetReader::new(File::open(case.join("expected.parquet"))?).finish()?;
    let rows = read(&*table)?;
    compare("its rows", &rows, &expected)?;
    if table
        .exact_rows()?
        .is_some_and(|it| it != rows.height() as u64)
    {
        return Err("its metadata gives another count than its rows do".into());
    }
    if !case.ends_with(FALSE_STATISTICS) {
        check_pruning(&*table, &rows)?;
    }

    let mut context = OpenContext::default();
    context.reader.scan.direct_decoding = false;
    context.reader.scan.cache = ColumnCache::new(1 << 30);
    let table = open_path(&*folder, None, &context)?;
    for path in ["streamed", "as they enter the cache", "from the cache"] {
        compare(&format!("its rows {path}"), &read(&*table)?, &expected)?;
    }
    Ok(())
}

pub(super) fn read(table: &dyn Table) -> Result<DataFrame> {
    let request = ScanRequest::columns(table.schema().iter_names_cloned());
    Ok(table
        .scan(&request)?
        .frame
        .collect_with_engine(Engine::Streaming)?
        .unwrap_single())
}

/// Whatever a real writer put in its statistics, a search for a value must keep all its rows.
fn check_pruning(table: &dyn Table, rows: &DataFrame) -> Result {
    for column in rows.columns().iter().filter(|it| !it.dtype().is_nested()) {
        let name = column.name();
        for row in (0..rows.height()).step_by(rows.height().div_ceil(PROBED_ROWS).max(1)) {
            let value = Scalar::new(column.dtype().clone(), column.get(row)?.into_static());
            let matches = |values: &Column| {
                let wanted = Column::new_scalar(name.clone(), value.clone(), 1);
                Ok::<_, PolarsError>(values.equal_missing(&wanted)?.num_trues())
            };
            let filter = match value.is_null() {
                true => Filter::IsNull(name.clone()),
                false => Filter::compare(name.clone(), Comparison::Equal, value.clone()),
            };
            let request = ScanRequest::columns([name.clone()]).with_filter(filter.clone());
            let kept = table
                .scan(&request)?
                .frame
                .collect_with_engine(Engine::Streaming)?
                .unwrap_single();
            if matches(&kept.columns()[0])? != matches(column)? {
                return Err(format!("rows are lost under {filter:?}").into());
            }
        }
    }
    Ok(())
}

pub fn compare(what: &str, found: &DataFrame, expected: &DataFrame) -> Result {
    let (found, expected) = (sorted_rows(found)?, sorted_rows(expected)?);
    if found.len() != expected.len() {
        return Err(format!("{what} number {}, not {}", found.len(), expected.len()).into());
    }
    match found.iter().zip(&expected).find(|(a, b)| a != b) {
        Some((a, b)) => Err(format!("{what} differ:\n  found    {a}\n  expected {b}").into()),
        None => Ok(()),
    }
}

fn sorted_rows(frame: &DataFrame) -> Result<Vec<String>> {
    let row = |at: usize| {
        let values = frame.columns().iter().map(|it| Ok(spell(&it.get(at)?)));
        Ok(values.collect::<Result<Vec<_>>>()?.join(" | "))
    };
    let mut rows = (0..frame.height()).map(row).collect::<Result<Vec<_>>>()?;
    rows.sort();
    Ok(rows)
}

/// A value's text, whatever the width, the unit or the field names of its type.
fn spell(value: &AnyValue<'_>) -> String {
    let all = |values: Vec<String>| format!("[{}]", values.join(", "));
    match value.clone().into_static() {
        AnyValue::Float32(number) => format!("{number:.6e}"),
        AnyValue::Float64(number) => format!("{number:.6e}"),
        AnyValue::DatetimeOwned(ticks, unit, _) => {
            let nanos_per_tick = match unit {
                TimeUnit::Nanoseconds => 1,
                TimeUnit::Microseconds => 1_000,
                TimeUnit::Milliseconds => 1_000_000,
            };
            format!("{} ns", i128::from(ticks) * nanos_per_tick)
        }
        AnyValue::List(items) => all(items.rechunk().iter().map(|it| spell(&it)).collect()),
        AnyValue::StructOwned(parts) => all(parts.0.iter().map(spell).collect()),
        AnyValue::StringOwned(text) => format!("{text:?}"),
        other => {
            let mut text = String::new();
            lakeql_table::write_value(&mut text, &other);
            text
        }
    }
}
