//! One scan of Polars' streaming reader, over files that store the requested columns alike.

use std::collections::HashMap;
use std::sync::Arc;

use lakeql_source::Stores;
use lakeql_table::exact_column;
use polars::prelude::*;
use polars_io::{HiveOptions, RowIndex};
use polars_plan::dsl::DslBuilder;
use roaring::RoaringBitmap;

use super::projection::{Output, Projection, Stored};
use crate::conversion::Conversion;
use crate::deletes::{DeletedRows, is_live};
use crate::{DataFile, PolarsSources, ScanError};

const PATH: &str = "__lakeql_path";
const ROW: &str = "__lakeql_row";

/// Scans files whose footers have been read. With deletes, they hold under 2^32 rows together.
pub(super) fn scan(
    stores: &Stores,
    projection: &Projection,
    origins: &[Option<Stored>],
    files: Vec<(Arc<DataFile>, DeletedRows)>,
) -> Result<LazyFrame, ScanError> {
    let deleted = deleted_rows(&files);
    let files: Vec<_> = files.into_iter().map(|(file, _)| file).collect();
    let sources = PolarsSources::new(stores, &files)?;
    let stored = origins.iter().flatten();
    let schema = stored.map(|it| Field::new(it.name.clone(), it.dtype.clone()));
    let mut footers = files.iter().filter_map(|file| file.footer.get());
    let options = ParquetOptions {
        schema: Some(Arc::new(schema.collect())),
        // INT96 has no defined order, and Polars reads its statistics in the wrong unit.
        use_statistics: !footers.any(|footer| footer.layout.has_int96),
        ..ParquetOptions::default()
    };
    let arguments = UnifiedScanArgs {
        cloud_options: sources.cloud_options.clone(),
        hive_options: HiveOptions::new_disabled(),
        glob: false,
        extra_columns_policy: ExtraColumnsPolicy::Ignore,
        include_file_paths: origins.iter().any(Option::is_none).then(|| PATH.into()),
        row_index: (!deleted.is_empty()).then(|| RowIndex {
            name: ROW.into(),
            offset: 0,
        }),
        ..UnifiedScanArgs::default()
    };
    let plan = DslBuilder::scan_parquet(sources.scan_sources(), options, arguments)?;
    let mut frame = LazyFrame::from(plan.build());
    if !deleted.is_empty() {
        let keep = move |rows: Column| Ok(is_live(&deleted, rows.idx()?).into_column());
        frame = frame.filter(mapped(ROW, "is_live", DataType::Boolean, keep));
    }

    let paths = sources.paths.iter().map(|path| path.as_str().to_owned());
    let positions = Arc::new(paths.zip(0..).collect());
    let column = |(output, origin): (&Output, &Option<Stored>)| {
        let values = match origin.clone() {
            None => constant(output, &files, &positions)?,
            Some(stored) if stored.conversion == Conversion::Keep => exact_column(stored.name),
            Some(Stored {
                name, conversion, ..
            }) => {
                let convert = move |it: Column| conversion.apply(it.take_materialized_series());
                mapped(&name, "convert", output.dtype.clone(), move |it| {
                    Ok(convert(it)?.into())
                })
            }
        };
        Ok(values.alias(output.name.clone()))
    };
    let columns = projection.outputs.iter().zip(origins).map(column);
    Ok(frame.select(columns.collect::<PolarsResult<Vec<_>>>()?))
}

/// The deleted rows, numbered through all the files as Polars' row index is.
fn deleted_rows(files: &[(Arc<DataFile>, DeletedRows)]) -> RoaringBitmap {
    let (mut all, mut first) = (RoaringBitmap::new(), 0);
    for (file, deleted) in files {
        let rows = file.footer.get().map_or(0, |footer| footer.rows());
        if let Some(deleted) = deleted {
            let shifted = deleted.range(..rows as u32).map(|row| first as u32 + row);
            // Files come in order, so every row is above those before it.
            _ = all.append(shifted);
        }
        first += rows;
    }
    all
}

/// A column with one value for each file, looked up by the path that Polars reports.
///
/// Polars' own partition columns are no use here: where a predicate on one is NULL, Polars may
/// keep the file's rows.
fn constant(
    output: &Output,
    files: &[Arc<DataFile>],
    positions: &Arc<HashMap<String, IdxSize>>,
) -> PolarsResult<Expr> {
    let values: Vec<_> = files
        .iter()
        .map(|it| output.constant(it).into_value())
        .collect();
    let values = Series::from_any_values_and_dtype(PATH.into(), &values, &output.dtype, true)?;
    let (values, positions) = (values.into_column(), positions.clone());
    let look_up = move |paths: Column| {
        let position = |path: Option<&str>| {
            let position = path.and_then(|path| positions.get(path).copied());
            position.ok_or_else(|| polars_err!(ComputeError: "{path:?} is not a file of this scan"))
        };
        if paths.is_empty() {
            return Ok(values.clear());
        }
        if let Some(path) = paths.as_scalar_column() {
            let at = position(path.scalar().value().extract_str())?;
            return Ok(values.new_from_index(at as usize, paths.len()));
        }
        let positions = paths.str()?.iter().map(position);
        values.take_slice(&positions.collect::<PolarsResult<Vec<_>>>()?)
    };
    Ok(mapped(PATH, "file_value", output.dtype.clone(), look_up))
}

/// A row-by-row function of one column, which leaves the plan open to pushdown.
fn mapped(
    column: &str,
    label: &'static str,
    dtype: DataType,
    function: impl Fn(Column) -> PolarsResult<Column> + Send + Sync + 'static,
) -> Expr {
    let field = move |_: &Schema, input: &Field| Ok(Field::new(input.name.clone(), dtype.clone()));
    let named = move |input: Column| {
        let name = input.name().clone();
        Ok(function(input)?.with_name(name))
    };
    exact_column(column).map_with_fmt_str(named, field, label)
}
