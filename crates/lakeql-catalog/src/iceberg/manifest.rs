//! The entries of manifest lists and manifests, in all format versions.

use std::ops::Range;
use std::sync::Arc;

use iceberg::spec::PrimitiveType;
use lakeql_scan::{Bounds, Value};

use super::avro::{AvroFile, Cursor, Item, Kind, Result};
use super::values::{bounds_between, value_of_item};

/// The status of an entry whose file has left the table.
const DELETED: i64 = 2;
/// The field id of `file_path` in a position delete file.
const DELETED_PATH_ID: i32 = 2_147_483_546;

/// What a manifest list says of one manifest.
#[derive(Default)]
pub(super) struct ManifestSummary {
    pub path: String,
    pub spec_id: i32,
    pub has_deletes: bool,
    pub is_encrypted: bool,
    pub sequence: i64,
    pub snapshot_id: Option<i64>,
    /// The files that are added or existing, and their rows.
    pub live_files: Option<u64>,
    pub live_rows: Option<u64>,
    /// One for each field of the partition spec, or none.
    pub partitions: Vec<PartitionSummary>,
}

#[derive(Default)]
pub(super) struct PartitionSummary {
    has_nulls: Option<bool>,
    has_nans: Option<bool>,
    lower: Option<Vec<u8>>,
    upper: Option<Vec<u8>>,
}

impl PartitionSummary {
    pub fn bounds(&self, primitive: &PrimitiveType) -> Bounds {
        let bounds = bounds_between(self.lower.as_deref(), self.upper.as_deref(), primitive);
        Bounds {
            nulls: self.has_nulls != Some(false),
            nans: bounds.nans && self.has_nans != Some(false),
            ..bounds
        }
    }
}

pub(super) fn read_manifest_list(bytes: &[u8]) -> Result<Vec<ManifestSummary>> {
    AvroFile::read(bytes)?.each(|cursor, kind| {
        let mut manifest = ManifestSummary::default();
        let (mut files, mut rows) = ([None; 2], [None; 2]);
        cursor.record(kind, |cursor, field| {
            if field.name == "partitions" {
                return cursor.elements(&field.kind, |cursor, kind| {
                    manifest
                        .partitions
                        .push(read_partition_summary(cursor, kind)?);
                    Ok(())
                });
            }
            let item = cursor.item(&field.kind)?;
            match field.name.as_str() {
                "manifest_path" => manifest.path = item.text().unwrap_or_default().into(),
                "partition_spec_id" => manifest.spec_id = item.integer().unwrap_or(0) as i32,
                "content" => manifest.has_deletes = item.integer().unwrap_or(0) != 0,
                "key_metadata" => manifest.is_encrypted = is_key(item),
                "sequence_number" => manifest.sequence = item.integer().unwrap_or(0),
                "added_snapshot_id" => manifest.snapshot_id = item.integer(),
                "added_files_count" | "added_data_files_count" => files[0] = item.count(),
                "existing_files_count" | "existing_data_files_count" => files[1] = item.count(),
                "added_rows_count" => rows[0] = item.count(),
                "existing_rows_count" => rows[1] = item.count(),
                _ => {}
            }
            Ok(())
        })?;
        let sum = |[added, existing]: [Option<u64>; 2]| added?.checked_add(existing?);
        (manifest.live_files, manifest.live_rows) = (sum(files), sum(rows));
        match manifest.path.is_empty() {
            true => Err("an entry has no `manifest_path`".into()),
            false => Ok(manifest),
        }
    })
}

fn is_key(item: Item<'_>) -> bool {
    item.bytes().is_some_and(|key| !key.is_empty())
}

fn read_partition_summary<'a>(cursor: &mut Cursor<'a>, kind: &'a Kind) -> Result<PartitionSummary> {
    let mut summary = PartitionSummary::default();
    cursor.record(kind, |cursor, field| {
        let item = cursor.item(&field.kind)?;
        match field.name.as_str() {
            "contains_null" => summary.has_nulls = item.integer().map(|it| it != 0),
            "contains_nan" => summary.has_nans = item.integer().map(|it| it != 0),
            "lower_bound" => summary.lower = item.bytes().map(Into::into),
            "upper_bound" => summary.upper = item.bytes().map(Into::into),
            _ => {}
        }
        Ok(())
    })?;
    Ok(summary)
}

/// The live entries of a manifest. Their column statistics stay encoded.
pub(super) struct Manifest {
    pub entries: Vec<Entry>,
    /// The field id of each value in an entry's partition.
    pub partition_ids: Vec<Option<i32>>,
    records: Vec<u8>,
    statistics_kinds: [Option<Arc<Kind>>; 4],
}

/// A data file or a delete file.
#[derive(Default)]
pub(super) struct Entry {
    pub content: i64,
    pub path: String,
    /// The file format, unless it is Parquet.
    pub other_format: Option<String>,
    pub is_encrypted: bool,
    pub partition: Vec<Option<Value>>,
    pub rows: Option<u64>,
    pub size: Option<u64>,
    pub sequence: Option<i64>,
    pub snapshot_id: Option<i64>,
    pub equality_ids: Vec<i32>,
    pub referenced_file: Option<String>,
    pub content_offset: Option<u64>,
    pub content_size: Option<u64>,
    /// Where each of [`STATISTICS`] lies in the manifest's records.
    statistics: [Range<usize>; 4],
}

const STATISTICS: [&str; 4] = [
    "lower_bounds",
    "upper_bounds",
    "null_value_counts",
    "nan_value_counts",
];

impl Manifest {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let file = AvroFile::read(bytes)?;
        let mut manifest = Self {
            entries: Vec::with_capacity(file.count.min(1 << 16)),
            partition_ids: Vec::new(),
            records: Vec::new(),
            statistics_kinds: Default::default(),
        };
        file.each(|cursor, kind| {
            let (mut entry, mut status) = (Entry::default(), None);
            cursor.record(kind, |cursor, field| {
                if field.name == "data_file" {
                    return manifest.read_file(cursor, &field.kind, file.records.len(), &mut entry);
                }
                let number = cursor.item(&field.kind)?.integer();
                match field.name.as_str() {
                    "status" => status = number,
                    "snapshot_id" => entry.snapshot_id = number,
                    "sequence_number" => entry.sequence = number,
                    _ => {}
                }
                Ok(())
            })?;
            match status {
                _ if entry.path.is_empty() => return Err("an entry has no `file_path`".into()),
                Some(DELETED) => {}
                Some(0 | 1) => manifest.entries.push(entry),
                _ => return Err(format!("the entry of {} has an unknown status", entry.path)),
            }
            Ok(())
        })?;
        manifest.records = file.records;
        Ok(manifest)
    }

    fn read_file<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        kind: &'a Kind,
        total: usize,
        entry: &mut Entry,
    ) -> Result<()> {
        cursor.record(kind, |cursor, field| {
            let name = field.name.as_str();
            if name == "partition" {
                return cursor.record(&field.kind, |cursor, field| {
                    if self.partition_ids.len() == entry.partition.len() {
                        self.partition_ids.push(field.id);
                    }
                    entry
                        .partition
                        .push(value_of_item(cursor.item(&field.kind)?));
                    Ok(())
                });
            }
            if name == "equality_ids" {
                return cursor.elements(&field.kind, |cursor, kind| {
                    let id = cursor.item(kind)?.integer();
                    entry.equality_ids.extend(id.map(|it| it as i32));
                    Ok(())
                });
            }
            let start = total - cursor.0.len();
            let item = cursor.item(&field.kind)?;
            match name {
                "content" => entry.content = item.integer().unwrap_or(0),
                "file_path" => entry.path = item.text().unwrap_or_default().into(),
                "file_format" => {
                    let format = item.text().filter(|it| !it.eq_ignore_ascii_case("parquet"));
                    entry.other_format = format.map(str::to_uppercase);
                }
                "key_metadata" => entry.is_encrypted = is_key(item),
                "record_count" => entry.rows = item.count(),
                "file_size_in_bytes" => entry.size = item.count(),
                "referenced_data_file" => entry.referenced_file = item.text().map(Into::into),
                "content_offset" => entry.content_offset = item.count(),
                "content_size_in_bytes" => entry.content_size = item.count(),
                _ => {
                    if let Some(at) = STATISTICS.iter().position(|it| *it == name) {
                        entry.statistics[at] = start..total - cursor.0.len();
                        self.statistics_kinds[at].get_or_insert_with(|| field.kind.clone());
                    }
                }
            }
            Ok(())
        })
    }

    /// What each of [`STATISTICS`] holds for one field.
    fn statistics(&self, entry: &Entry, field_id: i32) -> [Item<'_>; 4] {
        std::array::from_fn(|at| {
            let mut cursor = Cursor(&self.records[entry.statistics[at].clone()]);
            let map = (self.statistics_kinds[at].as_ref()).and_then(|it| cursor.item(it).ok());
            map.and_then(|it| it.get(field_id)).unwrap_or(Item::Null)
        })
    }

    /// The bounds of a top-level column in an entry's file.
    pub fn bounds(&self, entry: &Entry, field_id: i32, primitive: &PrimitiveType) -> Bounds {
        let [lower, upper, nulls, nans] = self.statistics(entry, field_id);
        let bounds = bounds_between(lower.bytes(), upper.bytes(), primitive);
        let is_all_null = nulls.count().is_some() && nulls.count() == entry.rows;
        // A writer that gives limits has seen values, whatever it says of the count.
        let values = !is_all_null || lower.bytes().is_some();
        Bounds {
            values,
            nulls: nulls.count() != Some(0),
            nans: values && bounds.nans && nans.count() != Some(0),
            ..bounds
        }
    }

    /// The one data file that a position delete file or a deletion vector applies to, if known.
    pub fn only_target<'a>(&'a self, entry: &'a Entry) -> Option<&'a str> {
        entry.referenced_file.as_deref().or_else(|| {
            let [lower, upper, ..] = self.statistics(entry, DELETED_PATH_ID);
            // Limits that a writer has cut short are not a path, even if they are equal.
            lower
                .text()
                .filter(|it| Some(*it) == upper.text() && it.ends_with(".parquet"))
        })
    }
}
