//! The one shape in which both formats show their commits.

use chrono::DateTime;
use polars::prelude::*;

/// A Delta commit or an Iceberg snapshot.
pub(crate) struct Commit {
    /// What `VERSION AS OF` takes.
    pub version: i64,
    /// What `TIMESTAMP AS OF` is compared with.
    pub millis: i64,
    pub operation: Option<String>,
    /// The rest of what the writer recorded, as JSON.
    pub details: Option<String>,
}

/// One row for each commit, in the order given.
pub(crate) fn frame(commits: &[Commit]) -> PolarsResult<DataFrame> {
    let micros = commits.iter().map(|it| it.millis.saturating_mul(1000));
    let times = Int64Chunked::from_iter_values("timestamp".into(), micros);
    df!(
        "version" => commits.iter().map(|it| it.version).collect::<Vec<_>>(),
        "timestamp" => times.into_datetime(TimeUnit::Microseconds, Some(TimeZone::UTC)).into_series(),
        "operation" => commits.iter().map(|it| it.operation.as_deref()).collect::<Vec<_>>(),
        "details" => commits.iter().map(|it| it.details.as_deref()).collect::<Vec<_>>(),
    )
}

/// A moment as messages show it.
pub(crate) fn time(micros: i64) -> String {
    let moment = DateTime::from_timestamp_micros(micros);
    moment.map_or_else(|| format!("{micros} µs"), |it| it.to_string())
}
