//! Decodes files straight from their bytes. For a small file, starting a streaming reader costs
//! far more than the decoding does.

use std::sync::Arc;

use bytes::Bytes;
use polars::prelude::*;
use polars_parquet::read::FileMetadata;
use rayon::prelude::*;

use super::decode::{assemble, decode_column, stack};
use super::footer::decoding;
use super::projection::{Origins, Projection, Stored};
use crate::deletes::{DeletedRows, without_deleted};
use crate::fetch::{Fetched, Part, fetch_each};
use crate::{DataFile, Footer, ScanError};

/// The size up to which a file is fetched whole.
pub(super) const SMALL_FILE: u64 = 256 << 10;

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
            let live = |at: usize, frame, _: &Origins| Ok(without_deleted(frame, &deleted[at], 0)?);
            stack(reader.decode_each(&projection, &files, live)?)
        };
        let schema = Arc::new(move |_: &Schema| Ok(schema.clone()));
        let label = Some("SCAN SMALL PARQUET FILES");
        let nothing = DataFrame::empty().lazy();
        nothing.map(read, OptFlags::empty(), Some(schema), label)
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
        let decode = |at: usize, fetched: Fetched| {
            let (footer, metadata) = self.decode_footer(&files[at], &fetched)?;
            Ok::<_, ScanError>((at, decode(at, &fetched.bytes, footer, &metadata)?))
        };
        let (mut held, mut wanted) = (Vec::new(), Vec::new());
        for (at, file) in files.iter().enumerate() {
            match file.footer.get().and_then(|it| it.whole_file()) {
                Some(fetched) => held.push((at, fetched)),
                None => wanted.push(at),
            }
        }
        let whole = |&at: &usize| (&files[at].location, Part::Whole);
        let requests: Vec<_> = wanted.iter().map(whole).collect();
        let mut results = fetch_each(self.stores(), &requests, |at, it| decode(wanted[at], it))?;
        if !held.is_empty() {
            let held = held.into_par_iter().map(|(at, it)| decode(at, it));
            results.extend(held.collect::<Result<Vec<_>, _>>()?);
            results.sort_by_key(|(at, _)| *at);
        }
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
