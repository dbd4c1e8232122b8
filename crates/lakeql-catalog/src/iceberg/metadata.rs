//! The parts of a table's metadata file that a reader needs.
//!
//! Schemas stay as JSON until one is chosen, so that a type or a transform that only an old schema
//! or spec uses does not refuse the table, and a refusal can name its column.

use std::collections::HashMap;
use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use lakeql_source::Location;
use lakeql_table::TimeTravel;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};

use crate::LakehouseError;
use crate::lakehouse::history::{self, Commit};

const NEWEST_FORMAT: u64 = 3;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// The most bytes that a compressed metadata file may expand to.
const SIZE_LIMIT: u64 = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Metadata {
    pub table_uuid: Option<String>,
    pub location: String,
    schema: Option<Schema>,
    schemas: Option<Vec<Schema>>,
    current_schema_id: Option<i32>,
    partition_spec: Option<Vec<PartitionField>>,
    partition_specs: Option<Vec<PartitionSpec>>,
    default_spec_id: Option<i32>,
    properties: Option<Map<String, Json>>,
    current_snapshot_id: Option<i64>,
    snapshots: Option<Vec<Snapshot>>,
    snapshot_log: Option<Vec<LogEntry>>,
    refs: Option<HashMap<String, Reference>>,
    statistics: Option<Vec<Json>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Schema {
    schema_id: Option<i32>,
    pub fields: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PartitionSpec {
    spec_id: i32,
    fields: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionField {
    pub source_id: Option<i32>,
    pub field_id: Option<i32>,
    pub name: String,
    pub transform: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Snapshot {
    pub snapshot_id: i64,
    timestamp_ms: i64,
    pub manifest_list: Option<String>,
    /// The first format version could list the manifests here.
    pub manifests: Option<Vec<String>>,
    pub key_id: Option<String>,
    schema_id: Option<i32>,
    summary: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LogEntry {
    snapshot_id: i64,
    timestamp_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Reference {
    snapshot_id: i64,
    r#type: String,
}

impl Metadata {
    pub fn parse(file: &Location, bytes: &[u8]) -> Result<Self, LakehouseError> {
        #[derive(Deserialize)]
        struct Version {
            #[serde(rename = "format-version")]
            number: u64,
        }
        let mut expanded = Vec::new();
        if bytes.starts_with(&GZIP_MAGIC) {
            let read = MultiGzDecoder::new(bytes)
                .take(SIZE_LIMIT)
                .read_to_end(&mut expanded);
            read.map_err(|error| LakehouseError::metadata(file, error))?;
        }
        let json = if expanded.is_empty() {
            bytes
        } else {
            &expanded
        };
        let damaged = |error| LakehouseError::metadata(file, error);
        match serde_json::from_slice::<Version>(json)
            .map_err(damaged)?
            .number
        {
            1..=NEWEST_FORMAT => serde_json::from_slice(json).map_err(damaged),
            other => Err(LakehouseError::unsupported(
                file,
                format!("Iceberg format version {other}"),
            )),
        }
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.as_ref()?.get(key)?.as_str()
    }

    /// Every schema, the newest first.
    pub fn schemas(&self) -> impl Iterator<Item = &Schema> {
        self.schemas.iter().flatten().rev().chain(&self.schema)
    }

    fn schema_by_id(&self, id: Option<i32>) -> Option<&Schema> {
        match id.or(self.current_schema_id) {
            Some(id) => self.schemas().find(|it| it.schema_id.unwrap_or(0) == id),
            None => self.schema.as_ref(),
        }
    }

    /// Each partition spec's id and fields.
    pub fn specs(&self) -> impl Iterator<Item = (i32, &[PartitionField])> {
        let specs = self.partition_specs.iter().flatten();
        let only = self
            .partition_spec
            .iter()
            .filter(|_| self.partition_specs.is_none());
        (specs.map(|it| (it.spec_id, &*it.fields))).chain(only.map(|it| (0, &**it)))
    }

    pub fn default_spec_id(&self) -> i32 {
        self.default_spec_id.unwrap_or(0)
    }

    fn snapshots(&self) -> &[Snapshot] {
        self.snapshots.as_deref().unwrap_or_default()
    }

    /// The snapshot to read, if the table has one, and the schema to read it with: the table's for
    /// the head of a branch, and the snapshot's own for any fixed point.
    pub fn choose(
        &self,
        table: &Location,
        at: Option<&TimeTravel>,
    ) -> Result<(Option<&Snapshot>, &Schema), LakehouseError> {
        let by_id = |id: i64| self.snapshots().iter().find(|it| it.snapshot_id == id);
        let current = self.current_snapshot_id.filter(|id| *id != -1);
        let (id, is_head) = match at {
            None => (current, true),
            Some(at) => {
                let missing = |reason: String| LakehouseError::no_snapshot(table, at, reason);
                let (id, is_head) = self.find(at, current).map_err(missing)?;
                if id.is_some_and(|id| by_id(id).is_none()) {
                    return Err(missing("no such snapshot exists, or it has expired".into()));
                }
                (id, is_head)
            }
        };
        let lacks = |what: &str| LakehouseError::metadata(table, format!("it lacks its {what}"));
        let snapshot = id.map(|id| by_id(id).ok_or_else(|| lacks(&format!("snapshot {id}"))));
        let snapshot = snapshot.transpose()?;
        let schema_id = snapshot.filter(|_| !is_head).and_then(|it| it.schema_id);
        Ok((
            snapshot,
            self.schema_by_id(schema_id)
                .ok_or_else(|| lacks("schema"))?,
        ))
    }

    fn find(&self, at: &TimeTravel, current: Option<i64>) -> Result<(Option<i64>, bool), String> {
        match at {
            TimeTravel::Version(id) => Ok((Some(*id), false)),
            TimeTravel::Reference(name) => match self.refs.as_ref().and_then(|it| it.get(name)) {
                Some(found) => Ok((Some(found.snapshot_id), found.r#type == "branch")),
                None if name == "main" => Ok((current, true)),
                None => {
                    let mut names: Vec<_> = self.refs.iter().flatten().map(|it| &**it.0).collect();
                    names.sort_unstable();
                    Err(format!("it has [{}]", names.join(", ")))
                }
            },
            TimeTravel::Timestamp(micros) => {
                let log = self.snapshot_log.as_deref().unwrap_or_default();
                let found = log
                    .iter()
                    .rfind(|it| it.timestamp_ms <= micros.div_euclid(1000));
                match (found, log.first()) {
                    (Some(entry), _) => Ok((Some(entry.snapshot_id), false)),
                    (None, Some(first)) => Err(format!(
                        "its history starts at {}",
                        history::time(first.timestamp_ms.saturating_mul(1000))
                    )),
                    (None, None) => Err("it has no history".into()),
                }
            }
        }
    }

    /// Every snapshot that the table keeps, newest first.
    pub fn commits(&self) -> Vec<Commit> {
        let commit = |snapshot: &Snapshot| {
            let mut summary = snapshot.summary();
            Commit {
                version: snapshot.snapshot_id,
                millis: snapshot.timestamp_ms,
                operation: (summary.remove("operation")).and_then(|it| Some(it.as_str()?.into())),
                details: Some(Json::Object(summary).to_string()),
            }
        };
        let mut commits: Vec<_> = self.snapshots().iter().map(commit).collect();
        commits.sort_by_key(|it| it.millis);
        commits.reverse();
        commits
    }

    /// The newest estimate of how many different values a field has.
    pub fn distinct_values(&self, field_id: i32) -> Option<u64> {
        let files = self.statistics.iter().flatten().rev();
        let mut blobs = files
            .filter_map(|it| it["blob-metadata"].as_array())
            .flatten();
        let blob = blobs.find(|it| it["fields"] == Json::from(vec![field_id]))?;
        blob["properties"]["ndv"].as_str()?.parse().ok()
    }
}

impl Snapshot {
    fn summary(&self) -> Map<String, Json> {
        let summary = self
            .summary
            .as_ref()
            .map(|it| serde_json::from_str(it.get()));
        summary.and_then(Result::ok).unwrap_or_default()
    }

    /// The data files and rows that its writer counted.
    pub fn stated_totals(&self) -> Option<(u64, u64)> {
        let summary = self.summary();
        let total = |key| summary.get(key)?.as_str()?.parse().ok();
        total("total-data-files").zip(total("total-records"))
    }
}
