//! Decodes stored columns from bytes, and puts a file's columns together as the table's rows.

use std::io::Cursor;
use std::ops::Range;

use bytes::Bytes;
use polars::prelude::*;
use polars_buffer::Buffer;
use polars_core::utils::accumulate_dataframes_vertical;
use polars_parquet::read::{
    BasicDecompressor, FileMetadata, PageReader, RowGroupMetadata, column_iter_to_arrays,
};
use rayon::prelude::*;

use super::projection::{Output, Projection, Stored};
use crate::DataFile;

/// Files whose rows are joined into one chunk.
const FILES_PER_CHUNK: usize = 256;
/// A frame of this many rows is worth a chunk of its own.
const LONG_FRAME: usize = 1 << 14;

pub(super) fn filled_groups(metadata: &FileMetadata) -> impl Iterator<Item = &RowGroupMetadata> {
    metadata.row_groups.iter().filter(|it| it.num_rows() > 0)
}

/// The bytes of the file that hold a column's part of a row group.
pub(super) fn span_of(group: &RowGroupMetadata, column: &str) -> Range<u64> {
    let chunks = group.columns_under_root_iter(column).into_iter().flatten();
    let ranges = chunks.map(|chunk| chunk.byte_range());
    let join = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
    ranges.reduce(join).unwrap_or_default()
}

/// A column's part of a row group, from `bytes` that start at `offset` in the file.
pub(super) fn decode_group(
    bytes: &Bytes,
    offset: u64,
    group: &RowGroupMetadata,
    field: &ArrowField,
) -> PolarsResult<Vec<ArrayRef>> {
    let (mut pages, mut types) = (Vec::new(), Vec::new());
    let chunks = group.columns_under_root_iter(&field.name);
    for chunk in chunks.into_iter().flatten() {
        let Range { start, end } = chunk.byte_range();
        polars_ensure!(
            offset <= start && start <= end && end - offset <= bytes.len() as u64,
            ComputeError: "column `{}` lies outside the file", field.name
        );
        let bytes = bytes.slice((start - offset) as usize..(end - offset) as usize);
        let bytes = Cursor::new(Buffer::from_owner(bytes));
        let reader = PageReader::new(bytes, chunk, Vec::new(), usize::MAX);
        pages.push(BasicDecompressor::new(reader, Vec::new()));
        types.push(&chunk.descriptor().descriptor.primitive_type);
    }
    Ok(column_iter_to_arrays(pages, types, field.clone(), None)?.0)
}

/// A column of a file that is wholly in memory.
pub(super) fn decode_column(
    file: &Bytes,
    metadata: &FileMetadata,
    field: &ArrowField,
) -> PolarsResult<Series> {
    let mut arrays = Vec::new();
    for group in filled_groups(metadata) {
        arrays.extend(decode_group(file, 0, group, field)?);
    }
    series_of(field, arrays)
}

pub(super) fn series_of(field: &ArrowField, arrays: Vec<ArrayRef>) -> PolarsResult<Series> {
    if arrays.is_empty() {
        let dtype = DataType::from_arrow_field(field);
        return Ok(Series::new_empty(field.name.clone(), &dtype));
    }
    Series::try_from((field, arrays))
}

/// The outputs for `height` rows of a file. `stored` supplies the values behind an output.
pub(super) fn assemble(
    projection: &Projection,
    file: &DataFile,
    origins: &[Option<Stored>],
    height: usize,
    stored: impl Fn(usize, &Stored) -> PolarsResult<Series>,
) -> PolarsResult<DataFrame> {
    let column = |(at, (output, origin)): (usize, (&Output, &Option<Stored>))| {
        let name = output.name.clone();
        let Some(origin) = origin else {
            return Ok(Column::new_scalar(name, output.constant(file), height));
        };
        let values = origin.conversion.apply(stored(at, origin)?)?;
        Ok(values.with_name(name).into_column())
    };
    let columns = projection.outputs.iter().zip(origins).enumerate();
    DataFrame::new(height, columns.map(column).collect::<PolarsResult<_>>()?)
}

/// The frames one after another. Short ones are copied together, as Polars is slow on tiny chunks.
pub(super) fn stack(mut frames: Vec<DataFrame>) -> PolarsResult<DataFrame> {
    if frames.len() == 1 {
        return Ok(frames.remove(0));
    }
    let join = |frames: Vec<DataFrame>| {
        let count = frames.len();
        let mut chunk = accumulate_dataframes_vertical(frames)?;
        if chunk.height() < count * LONG_FRAME {
            chunk.rechunk_mut();
        }
        Ok(chunk)
    };
    if frames.len() <= FILES_PER_CHUNK {
        return join(frames);
    }
    let chunks = frames.into_par_iter().chunks(FILES_PER_CHUNK).map(join);
    accumulate_dataframes_vertical(chunks.collect::<PolarsResult<Vec<_>>>()?)
}
