//! Serves a scan from the [`ColumnCache`](crate::ColumnCache), filling it first if that is due.

use std::ops::Range;
use std::sync::Arc;

use lakeql_table::Filter;
use polars::prelude::*;
use polars_parquet::read::{FileMetadata, RowGroupMetadata};
use rayon::prelude::*;

use super::decode::{
    assemble, decode_column, decode_group, filled_groups, series_of, span_of, stack,
};
use super::footer::decoding;
use super::projection::{Projection, Stored};
use super::reader::Demand;
use super::small_files::SMALL_FILE;
use crate::cache::{CachedColumn, FileColumns, FileKey};
use crate::conversion::Conversion;
use crate::deletes::{DeletedRows, without_deleted};
use crate::fetch::{Part, fetch_each};
use crate::{Bounds, DataFile, Footer, ParquetReader, PruningIndex, ScanError, Value};

/// The rows that a filter keeps or skips together, as it does a row group on disk.
const BLOCK_ROWS: usize = 1 << 16;
/// About how much the bytes of a file grow when they are decoded.
const EXPANSION: u64 = 4;
/// The parts of row groups that are fetched and decoded together, if a column has fewer.
const PIECES_PER_TURN: usize = 32;
/// Below this many files, handing them to other threads costs more than it saves.
const FILES_PER_TASK: usize = 64;

/// A column's part of one row group of a large file.
struct Piece<'a> {
    file: usize,
    output: usize,
    group: &'a RowGroupMetadata,
    field: &'a ArrowField,
}

impl ParquetReader {
    /// The live rows of `files` from memory, or nothing if they are to be read from storage.
    pub(super) fn scan_cached(
        &self,
        projection: &Projection,
        files: &[Arc<DataFile>],
        demand: Demand<'_>,
    ) -> Result<Option<DataFrame>, ScanError> {
        let cache = &self.options().cache;
        let key = |file: &Arc<DataFile>| FileKey::of(file, self.options().int96_unit);
        let Some(first) = files.first().filter(|_| cache.capacity() > 0).and_then(key) else {
            return Ok(None);
        };
        let names = projection.outputs.iter().map(|it| &it.name);
        // A few leading rows are no reason to decode whole files.
        let may_admit = !demand.is_limited && cache.note_use(&first, names);

        let (mut keys, mut held, mut lacking) = (Vec::new(), Vec::new(), Vec::new());
        for (at, file) in files.iter().enumerate() {
            let Some(key) = key(file) else {
                return Ok(None);
            };
            let mut is_complete = false;
            let mut found = None;
            if let Some(footer) = cache.footer(&key) {
                let origins = projection.origins(file, &footer.layout)?;
                let names = origins.iter().map(|it| it.as_ref().map(|it| &it.name));
                let columns = cache.columns(&key, names);
                is_complete = origins.iter().flatten().count() == columns.iter().flatten().count();
                found = Some(FileColumns { footer, columns });
            }
            if !is_complete && !may_admit {
                return Ok(None);
            }
            lacking.extend((!is_complete).then_some(at));
            keys.push(key);
            held.push(found);
        }
        if !lacking.is_empty() {
            if !self.load(projection, files, &lacking, &mut held, demand)? {
                return Ok(None);
            }
            let loaded = |&at: &usize| {
                let held = held[at].as_ref()?;
                Some((&keys[at], Some(&held.footer), &*held.columns))
            };
            cache.admit(lacking.iter().filter_map(loaded));
        }

        let held: Vec<_> = held.into_iter().flatten().collect();
        let deleted = self.deleted_rows(files)?;
        let rows = |at: usize| {
            live_rows(
                projection,
                &files[at],
                &held[at],
                &deleted[at],
                demand.filter,
            )
        };
        let each = (0..files.len())
            .into_par_iter()
            .with_min_len(FILES_PER_TASK);
        let frames = each.map(rows).collect::<Result<Vec<_>, _>>()?;
        Ok(Some(stack(frames.into_iter().flatten().collect())?))
    }

    /// Decodes what the `lacking` files lack, unless the scan's columns would not fit the cache.
    fn load(
        &self,
        projection: &Projection,
        files: &[Arc<DataFile>],
        lacking: &[usize],
        held: &mut [Option<FileColumns>],
        demand: Demand<'_>,
    ) -> Result<bool, ScanError> {
        let cache = &self.options().cache;
        let row_bytes: u64 = projection.outputs.iter().map(|it| width(&it.dtype)).sum();
        let share = demand.share_of(projection);
        let guess = |file: &Arc<DataFile>| match file.stored_rows() {
            Some(rows) => rows.saturating_mul(row_bytes),
            None => (file.size.saturating_mul(EXPANSION) as f64 * share) as u64,
        };
        let fixed_bytes = files.iter().map(guess).fold(0, u64::saturating_add);
        let Some(_fixed) = cache.reserve(fixed_bytes) else {
            return Ok(false);
        };
        let (small, large): (Vec<usize>, Vec<usize>) =
            (lacking.iter()).partition(|&&at| files[at].size <= SMALL_FILE);

        let large_files: Vec<_> = large.iter().map(|&at| &files[at]).collect();
        let metadata = self.read_metadata(&large_files, |footer, metadata| (footer, metadata))?;
        let mut pieces = Vec::new();
        for (&file, (footer, metadata)) in large.iter().zip(&metadata) {
            let held = held[file].get_or_insert_with(|| FileColumns::none(footer, projection));
            let origins = projection.origins(&files[file], &footer.layout)?;
            for (output, origin) in origins.iter().enumerate() {
                if let (Some(stored), None) = (origin, &held.columns[output]) {
                    pieces.push((
                        file,
                        output,
                        footer.layout.arrow.try_get(&stored.name)?,
                        metadata,
                    ));
                }
            }
        }
        let text_bytes = pieces.iter().map(|it| variable_bytes(it.2, it.3));
        let Some(_text) = cache.reserve(text_bytes.fold(0, u64::saturating_add)) else {
            return Ok(false);
        };
        // A column is decoded in pieces and then joined, so only a few are worked on at a time.
        let per_turn = PIECES_PER_TURN.div_ceil(
            metadata
                .first()
                .map_or(1, |it| it.1.row_groups.len().max(1)),
        );
        for columns in pieces.chunks(per_turn) {
            self.load_large(files, columns, held)?;
        }

        let small_files: Vec<_> = small.iter().map(|&at| files[at].clone()).collect();
        let loaded = self.read_whole(&small_files, |nth, bytes, footer, metadata| {
            let (file, known) = (&small_files[nth], &held[small[nth]]);
            let mut all = (known.clone()).unwrap_or_else(|| FileColumns::none(&footer, projection));
            let origins = projection.origins(file, &footer.layout)?;
            for (origin, column) in origins.iter().zip(&mut all.columns) {
                if let (Some(stored), None) = (origin, &column) {
                    let field = footer.layout.arrow.try_get(&stored.name)?;
                    let values = decoding(&file.location, || decode_column(bytes, metadata, field));
                    *column = Some(CachedColumn::new(values?));
                }
            }
            Ok(all)
        })?;
        for (at, loaded) in small.into_iter().zip(loaded) {
            held[at] = Some(loaded);
        }
        Ok(true)
    }

    /// Fetches and decodes each column one row group at a time, on every core.
    fn load_large(
        &self,
        files: &[Arc<DataFile>],
        columns: &[(usize, usize, &ArrowField, &FileMetadata)],
        held: &mut [Option<FileColumns>],
    ) -> Result<(), ScanError> {
        let mut pieces = Vec::new();
        for &(file, output, field, metadata) in columns {
            pieces.extend(filled_groups(metadata).map(|group| Piece {
                file,
                output,
                group,
                field,
            }));
        }
        let span = |piece: &Piece<'_>| span_of(piece.group, &piece.field.name);
        let requests: Vec<_> = (pieces.iter())
            .map(|piece| (&files[piece.file].location, Part::Range(span(piece))))
            .collect();
        let decoded = fetch_each(self.stores(), &requests, |at, fetched| {
            let piece = &pieces[at];
            let decode =
                || decode_group(&fetched.bytes, span(piece).start, piece.group, piece.field);
            decoding(requests[at].0, decode)
        })?;
        let mut decoded = pieces.iter().zip(decoded).peekable();
        for &(file, output, field, _) in columns {
            let mut arrays = Vec::new();
            let is_own = |it: &(&Piece<'_>, _)| (it.0.file, it.0.output) == (file, output);
            while let Some((_, part)) = decoded.next_if(is_own) {
                arrays.extend(part);
            }
            let values = decoding(&files[file].location, || series_of(field, arrays))?;
            // Polars copies any batch that spans two chunks, and its batches ignore their bounds.
            let values = values.rechunk();
            if let Some(held) = &mut held[file] {
                held.columns[output] = Some(CachedColumn::new(values));
            }
        }
        Ok(())
    }
}

impl FileColumns {
    fn none(footer: &Arc<Footer>, projection: &Projection) -> Self {
        Self {
            footer: footer.clone(),
            columns: vec![None; projection.outputs.len()],
        }
    }
}

/// The bytes that each row of a decoded column takes, not counting text and nested values.
fn width(dtype: &DataType) -> u64 {
    match dtype.to_physical() {
        DataType::Boolean | DataType::Int8 | DataType::UInt8 => 1,
        DataType::Int16 | DataType::UInt16 => 2,
        DataType::Int32 | DataType::UInt32 | DataType::Float32 => 4,
        DataType::Int64 | DataType::UInt64 | DataType::Float64 => 8,
        _ => 16,
    }
}

/// About the bytes that [`width`] leaves out.
fn variable_bytes(field: &ArrowField, metadata: &FileMetadata) -> u64 {
    let dtype = DataType::from_arrow_field(field);
    if !(dtype.is_string() || dtype.is_binary() || dtype.is_nested()) {
        return 0;
    }
    let groups = filled_groups(metadata).filter_map(|it| it.columns_under_root_iter(&field.name));
    let bytes = groups.flatten().map(|chunk| {
        let values = if dtype.is_nested() {
            chunk.num_values()
        } else {
            0
        };
        chunk
            .uncompressed_size()
            .saturating_add(values.saturating_mul(8))
            .max(0) as u64
    });
    bytes.fold(0, u64::saturating_add)
}

/// A file's live rows in the blocks that may pass `filter`; at least one frame.
fn live_rows(
    projection: &Projection,
    file: &DataFile,
    held: &FileColumns,
    deleted: &DeletedRows,
    filter: Option<&Filter>,
) -> Result<Vec<DataFrame>, ScanError> {
    let origins = projection.origins(file, &held.footer.layout)?;
    let height = held.footer.rows() as usize;
    let ranges = match filter.filter(|_| height > BLOCK_ROWS) {
        Some(filter) => passing_ranges(filter, projection, &origins, held),
        None => std::iter::once(0..height).collect(),
    };
    let rows = |range: Range<usize>| {
        let stored = |at: usize, stored: &Stored| match &held.columns[at] {
            Some(column) if column.values.len() != height => {
                polars_bail!(ComputeError: "column `{}` has the wrong number of rows", stored.name)
            }
            Some(column) if range.len() == height => Ok(column.values.clone()),
            Some(column) => Ok(column.values.slice(range.start as i64, range.len())),
            None => polars_bail!(ComputeError: "column `{}` was not loaded", stored.name),
        };
        let frame = assemble(projection, file, &origins, range.len(), stored)?;
        without_deleted(frame, deleted, range.start as u32)
    };
    decoding(&file.location, || ranges.into_iter().map(rows).collect())
}

/// The runs of blocks that may hold a row that passes; one empty run if none does.
fn passing_ranges(
    filter: &Filter,
    projection: &Projection,
    origins: &[Option<Stored>],
    held: &FileColumns,
) -> Vec<Range<usize>> {
    let height = held.footer.rows() as usize;
    let outputs = projection.outputs.iter().zip(origins).zip(&held.columns);
    let unconverted: Vec<_> = outputs
        .filter(|((_, origin), _)| matches!(origin, Some(it) if it.conversion == Conversion::Keep))
        .filter_map(|((output, _), column)| Some((output.name.clone(), column.clone()?)))
        .collect();
    let index = PruningIndex::new(height.div_ceil(BLOCK_ROWS), move |name: &str| {
        let (_, column) = unconverted.iter().find(|it| it.0 == name)?;
        if column.blocks.get().is_none() {
            // Computed outside the cell, since this thread may run other work while it waits.
            let starts = (0..column.values.len()).into_par_iter().step_by(BLOCK_ROWS);
            let block = |start| bounds_of(&column.values.slice(start as i64, BLOCK_ROWS));
            let _ = column.blocks.set(starts.map(block).collect());
        }
        column.blocks.get().cloned()
    });
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for block in index.keep(Some(filter)) {
        let (start, end) = (block * BLOCK_ROWS, height.min((block + 1) * BLOCK_ROWS));
        match ranges.last_mut().filter(|last| last.end == start) {
            Some(last) => last.end = end,
            None => ranges.push(start..end),
        }
    }
    if ranges.is_empty() {
        ranges.push(0..0);
    }
    ranges
}

fn bounds_of(values: &Series) -> Bounds {
    let dtype = values.dtype();
    let is_ordered = dtype.is_primitive_numeric() || dtype.is_temporal() || dtype.is_decimal();
    if !is_ordered && !dtype.is_string() {
        return Bounds::default();
    }
    let limit = |found: PolarsResult<Scalar>| Value::of(&found.ok()?);
    Bounds {
        min: limit(values.min_reduce()),
        max: limit(values.max_reduce()),
        values: values.null_count() < values.len(),
        nulls: values.has_nulls(),
        nans: dtype.is_float(),
    }
}
