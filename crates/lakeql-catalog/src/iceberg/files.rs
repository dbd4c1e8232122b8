//! The files of one snapshot. A manifest is read when a filter first fails to rule it out.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use iceberg::spec::PrimitiveType;
use lakeql_scan::{Bounds, DataFile, FieldMapping, FileSet, PruningIndex, Selection, read_each};
use lakeql_source::Stores;
use lakeql_table::Filter;
use polars::prelude::PlSmallStr;
use rayon::prelude::*;

use super::deletes::DeleteIndex;
use super::manifest::{Entry, Manifest, ManifestSummary};
use super::manifest_list::list_manifests;
use super::metadata::{Metadata, Snapshot};
use super::partition_tuples::PartitionReader;
use super::partitions::{Partitioning, Spec};
use super::paths::Paths;
use super::schema_map::{Column, SchemaMap, narrowed_to};
use super::values::typed;
use crate::{LakehouseError, TypeProfile};

/// What a snapshot's files are read against.
pub(super) struct Layout {
    pub metadata: Metadata,
    pub paths: Paths,
    pub stores: Stores,
    pub schema_map: SchemaMap,
    pub columns: Vec<Column>,
}

pub(super) struct SnapshotFiles {
    layout: Arc<Layout>,
    partitioning: Arc<Partitioning>,
    /// The id and type of each column that can have statistics.
    primitives: Arc<HashMap<PlSmallStr, (i32, PrimitiveType)>>,
    data: Arc<[Slot]>,
    deletes: Vec<Slot>,
    index: PruningIndex,
    delete_index: OnceLock<DeleteIndex>,
}

/// A manifest, and what has been read of it.
struct Slot {
    summary: ManifestSummary,
    entries: OnceLock<Arc<Manifest>>,
    files: OnceLock<FileSet>,
}

impl SnapshotFiles {
    /// Reads the manifest list. Manifests that an `earlier` snapshot has read are taken over.
    pub fn new(
        layout: &Arc<Layout>,
        snapshot: Option<&Snapshot>,
        earlier: Option<&Self>,
    ) -> Result<Self, LakehouseError> {
        let earlier =
            earlier.filter(|it| it.layout.metadata.table_uuid == layout.metadata.table_uuid);
        let known: HashMap<_, _> = (earlier.iter())
            .flat_map(|it| it.data.iter().chain(&it.deletes))
            .filter_map(|it| {
                Some((
                    (&it.summary.path, it.summary.snapshot_id?),
                    it.entries.get()?,
                ))
            })
            .collect();
        let slot = |summary: ManifestSummary| {
            let entries = summary
                .snapshot_id
                .and_then(|id| known.get(&(&summary.path, id)).copied().cloned());
            Slot {
                entries: entries.map_or_else(OnceLock::new, OnceLock::from),
                files: OnceLock::new(),
                summary,
            }
        };
        let summaries = snapshot.map(|it| list_manifests(layout, it)).transpose()?;
        // Writers put the newest manifest first.
        let (deletes, data): (Vec<_>, Vec<_>) = (summaries.into_iter().flatten().rev())
            .filter(|it| it.live_files != Some(0))
            .map(slot)
            .partition(|it| it.summary.has_deletes);

        let partitioning = Arc::new(Partitioning::new(&layout.metadata, &layout.columns));
        let data: Arc<[Slot]> = data.into();
        let (indexed, specs) = (data.clone(), partitioning.clone());
        let index = PruningIndex::new(data.len(), move |name: &str| {
            let bounds = |slot: &Slot| {
                let fields = &specs.spec(slot.summary.spec_id)?.fields;
                let mut pairs = fields.iter().zip(&slot.summary.partitions);
                pairs.find_map(|(field, summary)| {
                    let derived = field.derived.as_ref().filter(|it| it.name == name)?;
                    Some(summary.bounds(&derived.result))
                })
            };
            Some(
                indexed
                    .iter()
                    .map(|it| bounds(it).unwrap_or_default())
                    .collect(),
            )
        });
        let primitive =
            |it: &Column| Some((it.mapping.name.clone(), (it.id, it.primitive.clone()?)));
        Ok(Self {
            primitives: Arc::new(layout.columns.iter().filter_map(primitive).collect()),
            layout: layout.clone(),
            partitioning,
            data,
            deletes,
            index,
            delete_index: OnceLock::new(),
        })
    }

    pub fn has_deletes(&self) -> bool {
        !self.deletes.is_empty()
    }

    /// The rows that the data files store, deleted ones included, if the manifest list says.
    pub fn stored_rows(&self) -> Option<u64> {
        let mut rows = self.data.iter().map(|it| it.summary.live_rows);
        rows.try_fold(0u64, |sum, rows| sum.checked_add(rows?))
    }

    /// The files that may hold a row that passes `filter`; with a `limit`, enough for that many.
    pub fn select(
        &self,
        filter: Option<&Filter>,
        limit: Option<u64>,
    ) -> Result<Selection, LakehouseError> {
        let filter = filter.map(|it| self.partitioning.extend(it));
        let mut kept = self.index.keep(filter.as_ref());
        if let Some(mut missing) = limit.filter(|_| filter.is_none() && !self.has_deletes()) {
            kept.retain(|&at| {
                let is_needed = missing > 0;
                missing = missing.saturating_sub(self.data[at].summary.live_rows.unwrap_or(0));
                is_needed
            });
        }
        let sets = self.file_sets(&kept)?.into_par_iter().with_min_len(32);
        let parts: Vec<_> = sets.map(|files| files.select(filter.as_ref())).collect();

        let mut all = Selection::default();
        for part in parts {
            all.files.extend(part.files);
            all.files_skipped += part.files_skipped;
            all.bytes_skipped = all.bytes_skipped.saturating_add(part.bytes_skipped);
        }
        // The sizes of files in a manifest that was never opened are not known.
        let skipped = (0..self.data.len()).filter(|at| kept.binary_search(at).is_err());
        let skipped = skipped.filter_map(|at| self.data[at].summary.live_files);
        all.files_skipped = skipped.fold(all.files_skipped, u64::saturating_add);
        if let Some(deletes) = self.delete_index.get() {
            all.equality_deletes.clone_from(&deletes.by_value);
        }
        Ok(all)
    }

    /// The file sets of up to `count` evenly spaced manifests, from the first to the last.
    pub fn sample(&self, count: usize) -> Result<Vec<&FileSet>, LakehouseError> {
        let (len, count) = (self.data.len(), count.min(self.data.len()));
        let picked = (0..count).map(|nth| nth * (len - 1) / (count - 1).max(1));
        self.file_sets(&picked.collect::<Vec<_>>())
    }

    fn file_sets(&self, positions: &[usize]) -> Result<Vec<&FileSet>, LakehouseError> {
        let slots = || positions.iter().map(|&at| &self.data[at]);
        let unbuilt: Vec<_> = slots().filter(|it| it.files.get().is_none()).collect();
        if !unbuilt.is_empty() {
            self.read_manifests(unbuilt.iter().copied().chain(&self.deletes))?;
            let deletes = self.delete_index()?;
            unbuilt.into_par_iter().try_for_each(|slot| {
                let _ = slot.files.set(self.file_set(slot, deletes)?);
                Ok::<_, LakehouseError>(())
            })?;
        }
        Ok(slots().filter_map(|it| it.files.get()).collect())
    }

    fn read_manifests<'a>(
        &self,
        slots: impl Iterator<Item = &'a Slot>,
    ) -> Result<(), LakehouseError> {
        let unread: Vec<_> = slots.filter(|it| it.entries.get().is_none()).collect();
        let locations = unread
            .iter()
            .map(|it| self.layout.paths.locate(&it.summary.path));
        let locations = locations.collect::<Result<Vec<_>, _>>()?;
        let files: Vec<_> = locations.iter().collect();
        read_each(&self.layout.stores, &files, |at, bytes| {
            let damaged = |reason: String| LakehouseError::metadata(files[at], reason);
            let manifest = Manifest::read(&bytes).map_err(damaged)?;
            // A file that is cut between two blocks is still valid Avro.
            let found = manifest.entries.len() as u64;
            if let Some(stated) = unread[at].summary.live_files.filter(|it| *it > found) {
                return Err(damaged(format!("it lists {found} of its {stated} files")));
            }
            let _ = unread[at].entries.set(manifest.into());
            Ok(())
        })?;
        Ok(())
    }

    /// The manifest's entries, with its partition spec.
    fn opened<'a>(
        &'a self,
        slot: &'a Slot,
    ) -> Result<(&'a Arc<Manifest>, &'a Spec), LakehouseError> {
        let ManifestSummary { path, spec_id, .. } = &slot.summary;
        let found = slot.entries.get().zip(self.partitioning.spec(*spec_id));
        found.ok_or_else(|| {
            LakehouseError::metadata(path, format!("the table has no partition spec {spec_id}"))
        })
    }

    fn delete_index(&self) -> Result<&DeleteIndex, LakehouseError> {
        if let Some(index) = self.delete_index.get() {
            return Ok(index);
        }
        let mut index = DeleteIndex::default();
        for slot in &self.deletes {
            let (manifest, spec) = self.opened(slot)?;
            let partition = PartitionReader::new(manifest, spec, &slot.summary)?;
            for entry in &manifest.entries {
                let mut file = self.data_file(slot, entry)?;
                file.scope = partition.scope(entry);
                index.add(manifest, entry, file, spec.is_unpartitioned, |id| {
                    self.key_field(id)
                })?;
            }
        }
        Ok(self.delete_index.get_or_init(|| index))
    }

    /// An equality delete still applies after its key has been dropped from the schema.
    fn key_field(&self, id: i32) -> Option<FieldMapping> {
        let layout = &*self.layout;
        let current = layout
            .columns
            .iter()
            .find_map(|it| narrowed_to(&it.mapping, id));
        current.or_else(|| {
            let fields = layout.metadata.schemas().flat_map(|it| &it.fields);
            let mut columns = fields.flat_map(|it| layout.schema_map.column(it, TypeProfile::Full));
            let mut dropped = columns.find_map(|it| narrowed_to(&it.mapping, id))?;
            // A newer column may have taken its name, and with it the partition values.
            dropped.name = format!("{} (field {id})", dropped.name).into();
            Some(dropped)
        })
    }

    fn data_file(&self, slot: &Slot, entry: &Entry) -> Result<DataFile, LakehouseError> {
        let location = self.layout.paths.locate(&entry.path)?;
        if entry.is_encrypted {
            return Err(LakehouseError::unsupported(location, "encryption"));
        }
        let added_by = entry.snapshot_id.or(slot.summary.snapshot_id);
        let mut file = DataFile::new(location, entry.size.unwrap_or(0))
            .with_version((&self.layout.metadata.table_uuid, added_by));
        file.rows = entry.rows;
        file.sequence = entry.sequence.unwrap_or(slot.summary.sequence);
        Ok(file)
    }

    fn file_set(&self, slot: &Slot, deletes: &DeleteIndex) -> Result<FileSet, LakehouseError> {
        let (manifest, spec) = self.opened(slot)?;
        let partition = PartitionReader::new(manifest, spec, &slot.summary)?;
        let file = |entry: &Entry| {
            let mut file = self.data_file(slot, entry)?;
            if let Some(format) = &entry.other_format {
                return Err(LakehouseError::unsupported(
                    file.location,
                    format!("the file format {format}"),
                ));
            }
            if entry.content != 0 {
                return Err(LakehouseError::metadata(
                    &slot.summary.path,
                    "it lists a delete file as data",
                ));
            }
            file.partition = partition.identity_values(entry, &file.location)?;
            if self.has_deletes() {
                file.scope = partition.scope(entry);
                file.deletes = deletes.by_position(&entry.path, &file);
            }
            Ok(file)
        };
        let files = manifest
            .entries
            .iter()
            .map(file)
            .collect::<Result<Vec<_>, _>>()?;

        let (manifest, primitives) = (manifest.clone(), self.primitives.clone());
        Ok(FileSet::with_statistics(files, move |name: &str| {
            let entries = manifest.entries.iter();
            if let Some((id, primitive)) = primitives.get(name) {
                return Some(
                    entries
                        .map(|it| manifest.bounds(it, *id, primitive))
                        .collect(),
                );
            }
            let (at, derived) = partition.derived().find(|it| it.1.name == name)?;
            let bounds = |entry: &Entry| match entry.partition.get(at)? {
                Some(stored) => Some(Bounds::constant(Some(typed(stored, &derived.result)?))),
                None => Some(Bounds::constant(None)),
            };
            Some(entries.map(|it| bounds(it).unwrap_or_default()).collect())
        }))
    }
}
