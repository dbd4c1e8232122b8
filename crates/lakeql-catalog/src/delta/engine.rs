//! The Delta kernel's view of a [`Log`]: read-only, through our stores, and parsing on every core.

use std::io::Cursor;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::arrow::json::ReaderBuilder;
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::engine::arrow_utils::{
    build_json_reorder_indices, fixup_json_read, fixup_parquet_read, json_arrow_schema,
    parquet_read_plan,
};
use delta_kernel::engine::{parse_json, reader_options};
use delta_kernel::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReaderBuilder,
};
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::{
    DeltaResult, DeltaResultIterator, DeltaResultIteratorStatic, Engine, EngineData, Error,
    EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSize, FileSlice,
    FilteredEngineData, JsonHandler, ParquetFooter, ParquetHandler, PredicateRef, StorageHandler,
};
use lakeql_source::{Location, ParseUnit, SourceError};
use memchr::memmem::Finder;
use rayon::prelude::*;
use url::Url;

use super::log::Log;
use crate::LakehouseError;

/// The actions of a commit that one task parses.
const JSON_BATCH: usize = 1024;
const CHECKPOINT_BATCH: usize = 8192;

#[derive(Clone)]
pub(super) struct LogEngine(pub Arc<Log>);

impl LogEngine {
    /// A checkpoint may name its sidecars by any URL, so each is checked.
    fn locate(&self, url: &Url) -> DeltaResult<Location> {
        let location = Location::from_url(url).map_err(failure)?;
        let Log { allowed, table, .. } = &*self.0;
        allowed.follow(table, location).map_err(failure)
    }

    fn read(&self, files: &[FileMeta]) -> DeltaResult<Vec<(Location, Bytes)>> {
        let locations = files.iter().map(|file| self.locate(&file.location));
        let locations = locations.collect::<DeltaResult<Vec<_>>>()?;
        let contents = self.0.read(&locations).map_err(failure)?;
        Ok(locations.into_iter().zip(contents).collect())
    }
}

fn failure(error: impl Into<LakehouseError>) -> Error {
    match error.into() {
        LakehouseError::Source(SourceError::NotFound { location }) => {
            Error::file_not_found(location)
        }
        other => Error::generic_err(other),
    }
}

fn damaged(file: &Location, reason: impl ToString) -> Error {
    failure(LakehouseError::metadata(file, reason))
}

fn read_only<T>() -> DeltaResult<T> {
    Err(Error::unsupported("lakeql never writes to a table"))
}

fn file_meta(unit: &ParseUnit) -> FileMeta {
    let millis = unit.modified.timestamp_millis();
    FileMeta::new(unit.location.to_url(), millis, unit.size)
}

impl Engine for LogEngine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for LogEngine {
    fn list_from(&self, url: &Url) -> DeltaResult<Box<dyn Iterator<Item = DeltaResult<FileMeta>>>> {
        let location = self.locate(url)?;
        let units = match location.parent().filter(|_| !url.path().ends_with('/')) {
            Some(folder) => self.0.list(&folder, location.file_name()),
            None => self.0.list(&location, ""),
        };
        let units = units.map_err(failure)?.into_iter();
        Ok(Box::new(units.map(|unit| Ok(file_meta(&unit)))))
    }

    fn read_files(
        &self,
        files: Vec<FileSlice>,
    ) -> DeltaResult<Box<dyn Iterator<Item = DeltaResult<Bytes>>>> {
        let engine = self.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| {
            let (stores, location) = (&engine.0.stores, engine.locate(&url)?);
            let bytes = match range {
                Some(range) => stores.read_range(&location, range),
                None => engine.0.read_once(&location),
            };
            bytes.map_err(failure)
        })))
    }

    fn head(&self, url: &Url) -> DeltaResult<FileMeta> {
        let unit = self.0.stores.stat(&self.locate(url)?);
        Ok(file_meta(&unit.map_err(failure)?))
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> DeltaResult<()> {
        read_only()
    }

    fn put(&self, _: &Url, _: Bytes, _: bool) -> DeltaResult<()> {
        read_only()
    }

    fn delete(&self, _: &Url) -> DeltaResult<()> {
        read_only()
    }
}

impl JsonHandler for LogEngine {
    fn parse_json(
        &self,
        texts: Box<dyn EngineData>,
        schema: SchemaRef,
    ) -> DeltaResult<Box<dyn EngineData>> {
        parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> DeltaResult<FileDataReadResultIterator> {
        let contents = self.read(files)?;
        let wanted = WantedActions::of(&schema);
        let mut batches = Vec::new();
        for ((location, bytes), file) in contents.iter().zip(files) {
            if bytes.is_empty() {
                return Err(damaged(location, "the file is empty"));
            }
            let actions = wanted.among(bytes);
            batches.extend(
                actions
                    .chunks(JSON_BATCH)
                    .map(|it| (location, file, it.to_vec())),
            );
        }
        let arrow_schema = Arc::new(json_arrow_schema(&schema)?);
        let order = build_json_reorder_indices(&schema)?;
        let parse = |(location, file, actions): (&Location, &FileMeta, Vec<&[u8]>)| {
            let reader = ReaderBuilder::new(arrow_schema.clone())
                .with_batch_size(actions.len())
                .with_coerce_primitive(true)
                .build(Cursor::new(actions.concat()))?;
            let fix = |batch: Result<_, _>| {
                let batch = batch.map_err(|error| damaged(location, error))?;
                let data = fixup_json_read(batch, &order, file.location.as_str())?;
                Ok(Box::new(data) as Box<dyn EngineData>)
            };
            reader.map(fix).collect::<DeltaResult<Vec<_>>>()
        };
        let parsed = batches.into_par_iter().map(parse);
        let parsed = parsed.collect::<DeltaResult<Vec<_>>>()?;
        Ok(Box::new(parsed.into_iter().flatten().map(Ok)))
    }

    fn write_json_file(
        &self,
        _: &Url,
        _: DeltaResultIterator<'_, FilteredEngineData>,
        _: bool,
    ) -> DeltaResult<FileSize> {
        read_only()
    }
}

/// Spares the search for a table's protocol and schema from parsing every file action. The pass
/// that wants file actions takes every line, so damage anywhere still shows.
struct WantedActions(Option<Vec<Finder<'static>>>);

impl WantedActions {
    fn of(schema: &StructType) -> Self {
        let key = |name: &String| Finder::new(&format!("\"{name}\"")).into_owned();
        let keys = schema.fields().map(|field| key(field.name()));
        Self((!schema.contains("add")).then(|| keys.collect()))
    }

    fn among<'a>(&self, commit: &'a [u8]) -> Vec<&'a [u8]> {
        let is_wanted = |text: &[u8]| match &self.0 {
            Some(keys) => keys.iter().any(|key| key.find(text).is_some()),
            None => true,
        };
        if !is_wanted(commit) {
            return Vec::new();
        }
        let starts = memchr::memmem::find_iter(commit, "\n{\"").map(|newline| newline + 1);
        let mut start = 0;
        let actions = (starts.chain([commit.len()]))
            .map(|end| &commit[std::mem::replace(&mut start, end)..end]);
        actions.filter(|action| is_wanted(action)).collect()
    }
}

impl ParquetHandler for LogEngine {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> DeltaResult<FileDataReadResultIterator> {
        let mut readers = Vec::new();
        for (location, bytes) in self.read(files)? {
            let metadata = parquet_metadata(&location, &bytes)?;
            let (order, mask) = parquet_read_plan(&schema, &metadata)?;
            let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata);
            if let Some(mask) = mask {
                builder = builder.with_projection(mask);
            }
            let (schema, url) = (schema.clone(), location.to_url());
            let batches = builder.with_batch_size(CHECKPOINT_BATCH).build()?;
            readers.push(batches.map(move |batch| {
                let batch = batch.map_err(|error| damaged(&location, error))?;
                let data =
                    fixup_parquet_read(batch, &order, None, Some(url.as_str()), Some(&schema));
                Ok(Box::new(data?) as Box<dyn EngineData>)
            }));
        }
        Ok(Box::new(readers.into_iter().flatten()))
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> DeltaResult<ParquetFooter> {
        let (location, bytes) = self.read(std::slice::from_ref(file))?.remove(0);
        let metadata = parquet_metadata(&location, &bytes)?;
        let schema = Arc::new(StructType::try_from_arrow(metadata.schema().as_ref())?);
        Ok(ParquetFooter { schema })
    }

    fn write_parquet_file(
        &self,
        _: Url,
        _: DeltaResultIteratorStatic<Box<dyn EngineData>>,
    ) -> DeltaResult<()> {
        read_only()
    }
}

fn parquet_metadata(file: &Location, bytes: &Bytes) -> DeltaResult<ArrowReaderMetadata> {
    ArrowReaderMetadata::load(bytes, reader_options()).map_err(|error| damaged(file, error))
}
