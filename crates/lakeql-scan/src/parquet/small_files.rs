//! Decodes files straight from their bytes. For a small file, starting a streaming reader costs
//! far more than the decoding does.

use std::io::Cursor;
use std::sync::Arc;

use bytes::Bytes;
use polars::prelude::*;
use polars_buffer::Buffer;
use polars_core::utils::accumulate_dataframes_vertical;
use polars_parquet::read::{BasicDecompressor, FileMetadata, PageReader, column_iter_to_arrays};
use rayon::prelude::*;

use super::footer::decoding;
use super::projection::{Origins, Output, Projection, Stored};
use crate::deletes::{DeletedRows, live_mask};
use crate::fetch::{Fetched, Part, fetch_each};
use crate::{DataFile, ScanError};

/// The size up to which a file is fetched whole.
pub(super) const SMALL_FILE: u64 = 256 << 10;
/// Files whose rows are joined into one chunk.
const FILES_PER_CHUNK: usize = 256;

impl crate::ParquetReader {
    /// A frame that reads the files when it runs.
    pub(super) fn scan_small_files(
        &self,
        projection: &Arc<Projection>,
        files: Vec<(Arc<DataFile>, DeletedRows)>,
    ) -> LazyFrame {
        let schema = Arc::new(projection.schema());
        let (reader, projection) = (self.clone(), projection.clone());
        let (files, deleted): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        let read = move |_| {
            let frames = reader.decode_each(&projection, &files, |at, frame, _| {
                let Some(deleted) = &deleted[at] else {
                    return Ok(frame);
                };
                Ok(frame.filter(&live_mask(deleted, 0, frame.height()))?)
            })?;
            let join = |frames: Vec<DataFrame>| {
                let mut chunk = accumulate_dataframes_vertical(frames)?;
                chunk.rechunk_mut();
                Ok(chunk)
            };
            let chunks = frames.into_par_iter().chunks(FILES_PER_CHUNK).map(join);
            accumulate_dataframes_vertical(chunks.collect::<PolarsResult<Vec<_>>>()?)
        };
        let schema = Arc::new(move |_: &Schema| Ok(schema.clone()));
        let nothing = DataFrame::empty().lazy();
        nothing.map(
            read,
            OptFlags::empty(),
            Some(schema),
            Some("SCAN SMALL PARQUET FILES"),
        )
    }

    /// Reads each file whole, and hands its position, rows and origins to `finish`.
    pub(crate) fn decode_each<T: Send>(
        &self,
        projection: &Projection,
        files: &[Arc<DataFile>],
        finish: impl Fn(usize, DataFrame, &Origins) -> Result<T, ScanError> + Sync,
    ) -> Result<Vec<T>, ScanError> {
        let decode = |at: usize, fetched: Fetched| {
            let file = &files[at];
            let (footer, metadata) = self.decode_footer(file, &fetched)?;
            let origins = projection.origins(file, &footer.layout)?;
            let height = footer.rows() as usize;
            let column = |(output, origin): (&Output, &Option<Stored>)| {
                let name = output.name.clone();
                let Some(stored) = origin else {
                    return Ok(Column::new_scalar(name, output.constant(file), height));
                };
                let field = footer.layout.arrow.try_get(&stored.name)?;
                let values = decode_column(&fetched.bytes, &metadata, field)?;
                Ok(stored
                    .conversion
                    .apply(values)?
                    .with_name(name)
                    .into_column())
            };
            let frame = decoding(&file.location, || {
                let columns = projection.outputs.iter().zip(origins.iter()).map(column);
                DataFrame::new(height, columns.collect::<PolarsResult<_>>()?)
            })?;
            Ok::<_, ScanError>((at, finish(at, frame, &origins)?))
        };

        let (mut held, mut wanted) = (Vec::new(), Vec::new());
        for (at, file) in files.iter().enumerate() {
            match file
                .footer
                .get()
                .and_then(|it| it.retained(&(0..it.file_size)))
            {
                Some(bytes) => held.push((at, bytes)),
                None => wanted.push(at),
            }
        }
        let requests: Vec<_> = wanted
            .iter()
            .map(|&at| (&files[at].location, Part::Whole))
            .collect();
        let mut results = fetch_each(self.stores(), &requests, |at, it| decode(wanted[at], it))?;
        let decode_held = |(at, bytes): (usize, Bytes)| {
            let size = bytes.len() as u64;
            decode(
                at,
                Fetched {
                    bytes,
                    size,
                    etag: None,
                },
            )
        };
        results.extend(
            held.into_par_iter()
                .map(decode_held)
                .collect::<Result<Vec<_>, _>>()?,
        );
        results.sort_by_key(|(at, _)| *at);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

fn decode_column(
    file: &Bytes,
    metadata: &FileMetadata,
    field: &ArrowField,
) -> PolarsResult<Series> {
    let mut arrays = Vec::new();
    for group in metadata.row_groups.iter().filter(|it| it.num_rows() > 0) {
        let (mut pages, mut types) = (Vec::new(), Vec::new());
        for chunk in group
            .columns_under_root_iter(&field.name)
            .into_iter()
            .flatten()
        {
            let range = chunk.byte_range();
            polars_ensure!(
                range.end <= file.len() as u64,
                ComputeError: "column `{}` lies outside the file", field.name
            );
            let bytes = Buffer::from_owner(file.slice(range.start as usize..range.end as usize));
            let reader = PageReader::new(Cursor::new(bytes), chunk, Vec::new(), usize::MAX);
            pages.push(BasicDecompressor::new(reader, Vec::new()));
            types.push(&chunk.descriptor().descriptor.primitive_type);
        }
        arrays.extend(column_iter_to_arrays(pages, types, field.clone(), None)?.0);
    }
    if arrays.is_empty() {
        return Ok(Series::new_empty(
            field.name.clone(),
            &DataType::from_arrow_field(field),
        ));
    }
    Series::try_from((field, arrays))
}
