//! Decodes files straight from their bytes. For a small file, starting a streaming reader costs
//! far more than the decoding does.

use std::sync::Arc;

use bytes::Bytes;
use polars::prelude::*;
use polars_parquet::read::FileMetadata;

use super::decode::{assemble, decode_column, stack};
use super::footer::decoding;
use super::projection::{Origins, Projection, Stored};
use super::reader::Demand;
use crate::deletes::{DeletedRows, without_deleted};
use crate::fetch::{Part, fetch_each};
use crate::file_set::total_size;
use crate::{DataFile, Footer, ScanError};

/// The size up to which a file is fetched whole.
pub(super) const SMALL_FILE: u64 = 256 << 10;
/// About the most stored bytes that are decoded before any row is passed on.
const DECODED_AT_ONCE: u64 = 2 << 20;
/// A part of remote files has at least this many, so that little time passes with few in flight.
const FETCHED_AT_ONCE: usize = 1024;

impl crate::ParquetReader {
    /// A frame that reads the files when it runs, a bounded part of them at a time.
    pub(super) fn scan_small_files(
        &self,
        projection: &Arc<Projection>,
        files: Vec<(Arc<DataFile>, DeletedRows)>,
        demand: Demand<'_>,
    ) -> PolarsResult<LazyFrame> {
        let (files, deleted): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        let bytes = total_size(&files) as f64 * demand.share_of(projection);
        let count = (bytes / DECODED_AT_ONCE as f64).ceil().max(1.0) as usize;
        let is_local = files.iter().all(|it| it.location.is_local());
        let fewest = if is_local {
            4 * rayon::current_num_threads()
        } else {
            FETCHED_AT_ONCE
        };
        let part_len = files.len().div_ceil(count).max(fewest);

        let schema = Arc::new(projection.schema());
        let (reader, projection) = (self.clone(), projection.clone());
        let starts = (0..files.len()).step_by(part_len);
        // Each frame of a union is a morsel of its own, so Polars asks for the parts one by one.
        let parts = starts.map(|start| Ok(df!("start" => [start as u64])?.lazy()));
        let mut parts = parts.collect::<PolarsResult<Vec<_>>>()?;
        let read = move |starts: DataFrame| {
            let mut frames = Vec::new();
            for start in starts.column("start")?.u64()?.into_no_null_iter() {
                let part = start as usize..files.len().min(start as usize + part_len);
                let deleted = &deleted[part.clone()];
                let live =
                    |at: usize, rows, _: &Origins| Ok(without_deleted(rows, &deleted[at], 0)?);
                frames.push(stack(reader.decode_each(
                    &projection,
                    &files[part],
                    live,
                )?)?);
            }
            match frames.is_empty() {
                true => Ok(DataFrame::empty_with_schema(&projection.schema())),
                false => stack(frames),
            }
        };
        let starts = match parts.len() {
            1 => parts.remove(0),
            _ => concat(parts, UnionArgs::default())?,
        };
        let schema = Arc::new(move |_: &Schema| Ok(schema.clone()));
        let label = Some("SCAN SMALL PARQUET FILES");
        Ok(starts.map(read, OptFlags::STREAMING, Some(schema), label))
    }

    /// Reads each file whole, and hands its position, rows and origins to `finish`.
    pub(crate) fn decode_each<T: Send>(
        &self,
        projection: &Projection,
        files: &[Arc<DataFile>],
        finish: impl Fn(usize, DataFrame, &Origins) -> Result<T, ScanError> + Sync,
    ) -> Result<Vec<T>, ScanError> {
        self.read_whole(files, |at, bytes, footer, metadata| {
            let file = &files[at];
            let origins = projection.origins(file, &footer.layout)?;
            let decode = |_, stored: &Stored| {
                decode_column(bytes, metadata, footer.layout.arrow.try_get(&stored.name)?)
            };
            let height = footer.rows() as usize;
            let rows = || assemble(projection, file, &origins, height, decode);
            finish(at, decoding(&file.location, rows)?, &origins)
        })
    }

    /// Hands each file's position, bytes and metadata to `decode`.
    pub(super) fn read_whole<T: Send>(
        &self,
        files: &[Arc<DataFile>],
        decode: impl Fn(usize, &Bytes, Arc<Footer>, &FileMetadata) -> Result<T, ScanError> + Sync,
    ) -> Result<Vec<T>, ScanError> {
        let part = |file: &DataFile| {
            let ending = file.footer.get().and_then(|it| it.ending());
            let whole = ending.filter(|it| it.bytes.len() as u64 == it.size);
            whole.map_or(Part::Whole, Part::Known)
        };
        let requests: Vec<_> = files.iter().map(|it| (&it.location, part(it))).collect();
        fetch_each(self.stores(), &requests, |at, fetched| {
            let (footer, metadata) = self.decode_footer(&files[at], &fetched, false)?;
            decode(at, &fetched.bytes, footer, &metadata)
        })
    }
}
