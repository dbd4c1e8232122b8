//! The kernel's errors as ours.

use std::error::Error;
use std::sync::Arc;

use delta_kernel::arrow::array::{AsArray, RecordBatch};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::schema::{DataType, StructField, StructType};
use delta_kernel::{Error as KernelError, FileMeta, JsonHandler, ParquetHandler};
use deltalake::DeltaTableError;
use lakeql_source::Location;
use serde_json::Value as Json;

use super::engine::LogEngine;
use crate::LakehouseError;
use crate::lakehouse::unknown_type;

impl LogEngine {
    /// Our own error if the libraries only passed it on, else theirs with the table's location.
    pub fn explain(&self, error: &(dyn Error + 'static)) -> LakehouseError {
        let place = format!("the Delta table at {}", self.0.table);
        let mut error = match error.downcast_ref() {
            Some(DeltaTableError::KernelError(error)) => error,
            Some(DeltaTableError::NotATable(_)) => {
                return LakehouseError::metadata(place, "its log holds no commit");
            }
            _ => match error.downcast_ref() {
                Some(error) => error,
                None => return LakehouseError::metadata(place, error),
            },
        };
        while let KernelError::Backtraced { source, .. } = error {
            error = source;
        }
        let own = match error {
            KernelError::GenericError { source } => source.downcast_ref(),
            KernelError::Schema(_) | KernelError::MalformedJson(_) => match self.unknown_type() {
                Some(refusal) => return refusal,
                None => None,
            },
            KernelError::Generic(reason) => {
                // The kernel spells a gap as two whole structs.
                let gap = self
                    .0
                    .last_missing_commit()
                    .filter(|_| reason.contains("contiguous"));
                let gap = gap.map(|version| format!("its log lacks the commit {version:020}.json"));
                return LakehouseError::metadata(place, gap.as_ref().unwrap_or(reason));
            }
            _ => None,
        };
        match own {
            Some(LakehouseError::Metadata { place, reason }) => {
                LakehouseError::metadata(place, reason)
            }
            Some(LakehouseError::OutsideStore { origin, path }) => LakehouseError::OutsideStore {
                origin: origin.clone(),
                path: path.clone(),
            },
            Some(own) => LakehouseError::metadata(place, own),
            None => LakehouseError::metadata(place, error),
        }
    }

    /// The kernel names a type that it does not know, but not its column.
    fn unknown_type(&self) -> Option<LakehouseError> {
        let files = self.0.fetched_files();
        let schema = files.iter().rev().find_map(|file| self.schema_in(file))?;
        let mut fields = schema["fields"].as_array()?.iter();
        fields.find_map(unknown_type::<DataType>)
    }

    fn schema_in(&self, file: &Location) -> Option<Json> {
        let only =
            |name: &str, dtype| StructType::try_new([StructField::nullable(name, dtype)]).ok();
        let wanted = Arc::new(only(
            "metaData",
            only("schemaString", DataType::STRING)?.into(),
        )?);
        let files = [FileMeta::new(file.to_url(), 0, 0)];
        let batches = match file.file_name().ends_with(".parquet") {
            true => self.read_parquet_files(&files, wanted, None),
            false => self.read_json_files(&files, wanted, None),
        };
        batches.ok()?.find_map(|batch| {
            let batch = RecordBatch::from(ArrowEngineData::try_from_engine_data(batch.ok()?).ok()?);
            let texts = batch
                .column(0)
                .as_struct_opt()?
                .column(0)
                .as_string_opt::<i32>()?;
            texts
                .iter()
                .flatten()
                .find_map(|text| serde_json::from_str(text).ok())
        })
    }
}
