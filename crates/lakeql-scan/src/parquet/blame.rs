//! Finds the file behind a decoding error of Polars' streaming reader, which names none.

use std::sync::Arc;

use polars::prelude::PolarsError;

use super::Projection;
use crate::{DataFile, ParquetReader, ScanError};

/// How many of a reader's latest scans are remembered. One query may scan a table several times.
const REMEMBERED_SCANS: usize = 8;

pub(super) type StreamedScan = (Arc<Projection>, Vec<Arc<DataFile>>);

impl ParquetReader {
    pub(super) fn remember(&self, scan: StreamedScan) {
        let mut scans = self.streamed().lock();
        scans.truncate(REMEMBERED_SCANS - 1);
        scans.push_front(scan);
    }

    /// If `error` may come from damage in a file that was streamed lately, decodes those files one
    /// at a time and fails with the first that is damaged.
    pub fn blame(&self, error: &PolarsError) -> Result<(), ScanError> {
        if !error.to_string().contains("parquet: ") {
            return Ok(());
        }
        let scans = self.streamed().lock().clone();
        for (projection, files) in scans {
            for file in files.chunks(1) {
                self.decode_each(&projection, file, |_, _, _| Ok(()))?;
            }
        }
        Ok(())
    }
}
