//! The handler for Arrow IPC files and streams, on Polars' readers.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lakeql_scan::PolarsSources;
use lakeql_table::Table;
use polars::prelude::{IntoLazy, IpcStreamReader, LazyFrame, SerReader, UnifiedScanArgs};
use polars_io::HiveOptions;

use crate::{FormatError, FormatHandler, ReadRequest};

const FILE_MAGIC: &[u8] = b"ARROW1";
const STREAM_MAGIC: &[u8] = &[0xff; 4];

pub(crate) struct ArrowHandler;

impl FormatHandler for ArrowHandler {
    fn key(&self) -> &str {
        "arrow"
    }

    fn extensions(&self) -> &[&str] {
        &["arrow", "arrows", "feather", "ipc"]
    }

    fn recognizes(&self, head: &[u8]) -> bool {
        head.starts_with(FILE_MAGIC) || head.starts_with(STREAM_MAGIC)
    }

    fn open(&self, request: ReadRequest) -> Result<Arc<dyn Table>, FormatError> {
        request.options.refuse_rest("arrow", &[])?;
        request.join_frames(read)
    }
}

fn read(request: &ReadRequest, at: usize) -> Result<LazyFrame, FormatError> {
    let (unit, stores) = (&request.units[at], &request.stores);
    let unreadable = |reason: String| FormatError::unreadable(&unit.location, reason);
    let head = stores.read_unit(unit, 0..FILE_MAGIC.len() as u64)?;
    if head.starts_with(STREAM_MAGIC) {
        // A stream has no index, so it is read whole.
        let reader = IpcStreamReader::new(Cursor::new(stores.read_unit(unit, 0..unit.size)?));
        return match catch_unwind(AssertUnwindSafe(|| reader.finish())) {
            Ok(rows) => Ok(rows.map_err(|it| unreadable(it.to_string()))?.lazy()),
            Err(_) => Err(unreadable("the Arrow stream is damaged".into())),
        };
    }
    if head != FILE_MAGIC {
        return Err(unreadable("it is no Arrow IPC file or stream".into()));
    }
    let sources = PolarsSources::new(stores, &request.files[at..=at])?;
    let arguments = UnifiedScanArgs {
        cloud_options: sources.cloud_options.clone(),
        hive_options: HiveOptions::new_disabled(),
        glob: false,
        ..UnifiedScanArgs::default()
    };
    Ok(LazyFrame::scan_ipc_sources(
        sources.scan_sources(),
        Default::default(),
        arguments,
    )?)
}
