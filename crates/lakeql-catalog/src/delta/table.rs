//! One version of a Delta table.

use std::sync::Arc;

use delta_kernel::arrow::array::RecordBatch;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::history_manager::{HistoryCommitType, latest_version_as_of};
use delta_kernel::scan::ScanMetadata;
use delta_kernel::schema::StructType;
use deltalake::kernel::{Scan as LogScan, Snapshot};
use futures::TryStreamExt;
use lakeql_name::display_part;
use lakeql_scan::{ParquetReader, ParquetTable};
use lakeql_source::{Location, ParseUnit, block_on};
use lakeql_table::{
    ColumnStatistics, Scan, ScanRequest, Table, TableDetails, TableError, TimeTravel,
};
use polars::prelude::{DataFrame, PolarsError, SchemaRef};

use super::engine::LogEngine;
use super::files::{FileSetBuilder, folder_url};
use super::history::commits;
use super::log::{Change, Log};
use super::schema_map::{Column, map_schema};
use crate::lakehouse::history;
use crate::{LakehouseError, OpenContext};

pub(crate) struct DeltaTable {
    folder: Location,
    context: OpenContext,
    snapshot: Arc<Snapshot>,
    /// The live `add` actions, from which a later version starts.
    adds: Vec<RecordBatch>,
    /// The log file that recorded this version. Time travel has none, and never moves on.
    newest_file: Option<ParseUnit>,
    columns: Vec<Column>,
    rows: ParquetTable,
}

/// Reads a table's log, and keeps its files for as long as that takes.
struct Replay<'a> {
    engine: Arc<LogEngine>,
    context: &'a OpenContext,
}

impl DeltaTable {
    pub fn open(
        folder: &Location,
        at: Option<&TimeTravel>,
        context: &OpenContext,
    ) -> Result<Self, LakehouseError> {
        let replay = Replay::new(folder, context);
        let Some(at) = at else {
            return replay.table(replay.snapshot(None)?, None);
        };
        let snapshot = replay.snapshot_at(at)?;
        Ok(Self {
            newest_file: None,
            ..replay.table(snapshot, None)?
        })
    }
}

impl<'a> Replay<'a> {
    fn new(folder: &Location, context: &'a OpenContext) -> Self {
        let engine = Arc::new(LogEngine(Arc::new(Log::new(folder, context))));
        Self { engine, context }
    }

    fn log(&self) -> &Log {
        &self.engine.0
    }

    fn snapshot(&self, version: Option<u64>) -> Result<Arc<Snapshot>, LakehouseError> {
        self.log().look_ahead();
        let url = folder_url(&self.log().table);
        let snapshot = block_on(Snapshot::try_new_with_engine(
            self.engine.clone(),
            url,
            version,
        ));
        snapshot
            .map(Arc::new)
            .map_err(|error| self.engine.explain(&error))
    }

    fn snapshot_at(&self, at: &TimeTravel) -> Result<Arc<Snapshot>, LakehouseError> {
        let missing = |reason: String| LakehouseError::no_snapshot(&self.log().table, at, reason);
        let version = match at {
            TimeTravel::Version(version) => u64::try_from(*version).ok(),
            TimeTravel::Reference(_) => return Err(missing("Delta tables have none".into())),
            TimeTravel::Timestamp(micros) => {
                let latest = self.snapshot(None)?.scan_builder().build();
                let latest = latest.map_err(|error| self.engine.explain(&error))?;
                let (millis, kind) = (micros.div_euclid(1000), HistoryCommitType::Recreatable);
                let found = latest_version_as_of(latest.snapshot(), &*self.engine, millis, kind);
                found.ok().map(|commit| commit.version)
            }
        };
        let cause = match version.map(|it| self.snapshot(Some(it))) {
            Some(Ok(snapshot)) => return Ok(snapshot),
            Some(Err(cause)) => Some(cause),
            None => None,
        };
        let commits = commits(self.log(), u64::MAX)?;
        let range = commits.last().zip(commits.first());
        let Some((oldest, newest)) = range else {
            return Err(cause.unwrap_or_else(|| missing("its log holds no commit".into())));
        };
        let is_in_log = |it: u64| (oldest.version..=newest.version).contains(&(it as i64));
        Err(match cause.filter(|_| version.is_some_and(is_in_log)) {
            Some(cause) => cause,
            None => missing(format!(
                "its log runs from version {} at {} to version {}",
                oldest.version,
                history::time(oldest.millis.saturating_mul(1000)),
                newest.version
            )),
        })
    }

    /// The table at `snapshot`. Given an `earlier` version, only the commits since are read.
    fn table(
        &self,
        snapshot: Arc<Snapshot>,
        earlier: Option<&DeltaTable>,
    ) -> Result<DeltaTable, LakehouseError> {
        let (log, metadata) = (self.log(), snapshot.metadata());
        if metadata.format_provider() != "parquet" {
            let feature = format!("data files of the format `{}`", metadata.format_provider());
            return Err(LakehouseError::unsupported(&log.table, feature));
        }
        let mode = snapshot.table_configuration().column_mapping_mode();
        let partitioning = metadata.partition_columns();
        let columns = map_schema(&snapshot.schema(), partitioning, mode, self.context.types)?;

        let scan = plan(&snapshot, &columns).map_err(|error| self.engine.explain(&*error))?;
        let adds = self.live_adds(&scan, earlier.filter(|_| has_json_statistics(&snapshot)));
        let adds = adds.map_err(|error| self.engine.explain(&*error))?;
        let builder = FileSetBuilder {
            log,
            table_id: metadata.id(),
            columns: &columns,
        };
        let files = builder.build(&adds)?;

        let segment = &scan.snapshot().log_segment().listed;
        let newest = (segment.latest_commit_file.as_ref()).or(segment.checkpoint_parts.first());
        let options = self.context.reader.scan.clone();
        let fields: Vec<_> = columns.iter().map(|it| it.mapping.clone()).collect();
        Ok(DeltaTable {
            folder: log.table.clone(),
            context: self.context.clone(),
            newest_file: Some(
                (newest.and_then(|file| log.listed(&file.filename)))
                    .ok_or_else(|| LakehouseError::metadata(log.folder(), "it has no commit"))?,
            ),
            rows: ParquetTable::new(
                ParquetReader::new(log.stores.clone(), options),
                fields,
                files,
            ),
            snapshot,
            adds,
            columns,
        })
    }

    fn live_adds(
        &self,
        scan: &LogScan,
        earlier: Option<&DeltaTable>,
    ) -> Result<Vec<RecordBatch>, TableError> {
        let engine = self.engine.clone();
        let batches: Vec<ScanMetadata> = block_on(async {
            let batches = match earlier.filter(|it| has_json_statistics(&it.snapshot)) {
                Some(earlier) => {
                    let adds = Box::new(earlier.adds.clone().into_iter());
                    scan.scan_metadata_from(engine, earlier.snapshot.version(), adds, None)
                }
                None => scan.scan_metadata(engine),
            };
            batches.try_collect().await
        })?;
        let live = |batch: ScanMetadata| {
            let rows = batch.scan_files.apply_selection_vector()?;
            Ok(ArrowEngineData::try_from_engine_data(rows)?.into())
        };
        batches.into_iter().map(live).collect()
    }
}

/// Some tables checkpoint their statistics only as typed columns, which cost more to ask for.
fn has_json_statistics(snapshot: &Snapshot) -> bool {
    snapshot.table_properties().checkpoint_write_stats_as_json != Some(false)
}

fn plan(snapshot: &Snapshot, columns: &[Column]) -> Result<LogScan, TableError> {
    let builder = snapshot.scan_builder();
    if !has_json_statistics(snapshot) {
        return Ok(builder.with_kernel_all_struct_stats().build()?);
    }
    // Asked for partition columns, the kernel would prepare an expression for every file.
    let schema = snapshot.schema();
    let stored = (schema.fields().zip(columns)).find(|it| it.1.partition_type.is_none());
    let narrow = stored.map(|(field, _)| StructType::try_new([field.clone()]).map(Arc::new));
    Ok(builder.with_schema_opt(narrow.transpose()?).build()?)
}

impl Table for DeltaTable {
    fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        self.rows.scan(request)
    }

    fn exact_rows(&self) -> Result<Option<u64>, TableError> {
        self.rows.exact_rows()
    }

    fn prepare(&self) {
        self.rows.prepare();
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.rows.estimated_rows()
    }

    fn column_statistics(&self, column: &str) -> ColumnStatistics {
        self.rows.column_statistics(column)
    }

    fn recover(&self, error: &PolarsError) -> Result<Option<Arc<dyn Table>>, TableError> {
        self.rows.recover(error)
    }

    fn details(&self) -> TableDetails {
        let metadata = self.snapshot.metadata();
        let partitioning = metadata.partition_columns().iter();
        TableDetails {
            format: Some("delta".into()),
            location: Some(self.folder.to_string()),
            comment: metadata.description().map(Into::into),
            columns: self.columns.iter().map(|it| it.details.clone()).collect(),
            partitioning: partitioning.map(|it| display_part(it).into()).collect(),
            options: Vec::new(),
        }
    }

    fn history(&self) -> Result<Option<DataFrame>, TableError> {
        let log = Log::new(&self.folder, &self.context);
        let commits = commits(&log, self.snapshot.version())?;
        Ok(Some(history::frame(&commits)?))
    }

    fn refresh(&self) -> Result<Option<Arc<dyn Table>>, TableError> {
        let Some(newest_file) = &self.newest_file else {
            return Ok(None);
        };
        let replay = Replay::new(&self.folder, &self.context);
        let table = match (replay.log()).change_since(self.snapshot.version(), newest_file)? {
            Change::None => return Ok(None),
            Change::Replaced => replay.table(replay.snapshot(None)?, None)?,
            Change::Appended => {
                let snapshot = block_on(self.snapshot.clone().update(replay.engine.clone(), None));
                replay.table(
                    snapshot.map_err(|it| replay.engine.explain(&it))?,
                    Some(self),
                )?
            }
        };
        Ok(Some(Arc::new(table)))
    }
}
