//! The live `add` actions of a snapshot as a file set.

use std::collections::HashMap;
use std::sync::Arc;

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, MapArray, RecordBatch, StringArray, StructArray,
};
use delta_kernel::arrow::datatypes::{Int32Type, Int64Type};
use delta_kernel::engine::arrow_expression::evaluate_expression::to_json;
use delta_kernel::expressions::Scalar as DeltaScalar;
use delta_kernel::schema::PrimitiveType;
use lakeql_scan::{DataFile, DeletionVector, FileSet, PartitionValues, PositionDeletes, Value};
use lakeql_source::Location;
use percent_encoding::percent_decode_str;
use polars::prelude::{DataType, NamedFrom, Scalar, Series};
use rayon::prelude::*;
use url::Url;

use super::log::Log;
use super::schema_map::Column;
use super::statistics::{FileStatistics, stored_rows};
use crate::LakehouseError;

/// The length before a stored deletion vector and the checksum after it.
const VECTOR_FRAME: u64 = 8;

/// Turns the kernel's scan rows into files.
pub(super) struct FileSetBuilder<'a> {
    pub log: &'a Log,
    pub table_id: &'a str,
    pub columns: &'a [Column],
}

/// The columns of a batch of scan rows.
struct Adds<'a> {
    paths: &'a StringArray,
    sizes: &'a Int64Array,
    times: &'a Int64Array,
    statistics: StringArray,
    partitions: &'a MapArray,
    vectors: &'a StructArray,
}

impl<'a> Adds<'a> {
    fn of(batch: &'a RecordBatch) -> Option<Self> {
        let column = |name| batch.column_by_name(name);
        let constants = column("fileConstantValues")?.as_struct_opt()?;
        let statistics: ArrayRef = match column("stats_parsed") {
            Some(parsed) => to_json(parsed).ok()?,
            None => column("stats")?.clone(),
        };
        Some(Self {
            paths: column("path")?.as_string_opt()?,
            sizes: column("size")?.as_primitive_opt()?,
            times: column("modificationTime")?.as_primitive_opt()?,
            statistics: statistics.as_string_opt()?.clone(),
            partitions: constants.column_by_name("partitionValues")?.as_map_opt()?,
            vectors: column("deletionVector")?.as_struct_opt()?,
        })
    }

    /// The text of a file's partition value; none for NULL.
    fn partition_text(&self, row: usize, key: &str) -> Option<&'a str> {
        let keys = self.partitions.keys().as_string_opt::<i32>()?;
        let values = self.partitions.values().as_string_opt::<i32>()?;
        let offsets = self.partitions.value_offsets();
        let mut entries = offsets[row] as usize..offsets[row + 1] as usize;
        let at = entries.find(|&at| keys.value(at).eq_ignore_ascii_case(key))?;
        Some(values.value(at)).filter(|text| values.is_valid(at) && !text.is_empty())
    }

    fn vector(&self, row: usize) -> Option<DeletionVectorDescriptor> {
        let field = |name| (self.vectors.column_by_name(name)).filter(|it| it.is_valid(row));
        let text = |name| Some(field(name)?.as_string_opt::<i32>()?.value(row));
        let int = |name| Some(field(name)?.as_primitive_opt::<Int32Type>()?.value(row));
        Some(DeletionVectorDescriptor {
            storage_type: text("storageType")?.parse().ok()?,
            path_or_inline_dv: text("pathOrInlineDv")?.into(),
            offset: int("offset"),
            size_in_bytes: int("sizeInBytes")?,
            cardinality: (field("cardinality")?.as_primitive_opt::<Int64Type>()?).value(row),
        })
    }
}

impl FileSetBuilder<'_> {
    /// The files of batches that run from the newest commit back. They come out oldest first.
    pub fn build(&self, batches: &[RecordBatch]) -> Result<FileSet, LakehouseError> {
        let parts = batches.par_iter().rev().map(|batch| {
            let adds =
                Adds::of(batch).ok_or_else(|| self.damaged("an `add` action is malformed"))?;
            Ok((self.files_of(&adds)?, adds.statistics))
        });
        let parts = parts.collect::<Result<Vec<_>, LakehouseError>>()?;
        let (files, texts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let keyed = |it: &Column| {
            let known = (it.physical_name.clone(), it.mapping.shape.dtype());
            (it.mapping.name.clone(), known)
        };
        let columns = self.columns.iter().map(keyed).collect();
        let statistics = FileStatistics { texts, columns };
        Ok(FileSet::with_statistics(
            files.into_iter().flatten(),
            statistics,
        ))
    }

    fn damaged(&self, reason: impl ToString) -> LakehouseError {
        LakehouseError::metadata(self.log.folder(), reason)
    }

    fn files_of(&self, adds: &Adds<'_>) -> Result<Vec<Arc<DataFile>>, LakehouseError> {
        let keys: Vec<_> = (self.columns.iter())
            .filter_map(|column| Some((column, column.partition_type.as_ref()?)))
            .collect();
        let mut partitions: HashMap<Vec<Option<&str>>, PartitionValues> = HashMap::new();
        let mut files = Vec::with_capacity(adds.paths.len());
        for row in 0..adds.paths.len() {
            let size = adds.sizes.value(row).max(0) as u64;
            let mut file = DataFile::new(self.locate(adds.paths.value(row))?, size)
                .with_version((self.table_id, adds.times.value(row)));
            if adds.statistics.is_valid(row) {
                file.rows = stored_rows(adds.statistics.value(row));
            }
            if !keys.is_empty() {
                let text = |it: &(&Column, _)| adds.partition_text(row, &it.0.physical_name);
                let texts: Vec<_> = keys.iter().map(text).collect();
                file.partition = match partitions.get(&texts) {
                    Some(known) => known.clone(),
                    None => {
                        let values = self.partition_values(&keys, &texts)?;
                        partitions.entry(texts).or_insert(values).clone()
                    }
                };
            }
            if adds.vectors.is_valid(row) {
                let vector = self.deletion_vector(&file.location, adds.vector(row))?;
                file.deletes.push(PositionDeletes::Vector(vector.into()));
            }
            files.push(Arc::new(file));
        }
        Ok(files)
    }

    /// A path in the log is a URI: escaped, and relative to the table unless it is absolute.
    fn locate(&self, uri: &str) -> Result<Location, LakehouseError> {
        let Log { table, allowed, .. } = self.log;
        let decoded = percent_decode_str(uri).decode_utf8();
        let path = decoded.map_err(|_| self.damaged(format!("the path `{uri}` is not UTF-8")))?;
        let first = uri.split('/').next().unwrap_or_default();
        if first.is_empty() {
            return Ok(table.root().join(&path));
        }
        match first.ends_with(':').then(|| Url::parse(uri)) {
            Some(Ok(url)) => allowed.follow(table, Location::from_url(&url)?),
            _ => Ok(table.join(&path)),
        }
    }

    fn partition_values(
        &self,
        keys: &[(&Column, &PrimitiveType)],
        texts: &[Option<&str>],
    ) -> Result<PartitionValues, LakehouseError> {
        let value = |(&(column, primitive), text): (&(&Column, &PrimitiveType), &Option<&str>)| {
            let (name, dtype) = (column.mapping.name.clone(), column.mapping.shape.dtype());
            let Some(text) = text else {
                return Ok((name, Scalar::null(dtype)));
            };
            match partition_value(text, primitive, &dtype).and_then(|it| it.into_scalar(&dtype)) {
                Some(value) => Ok((name, value)),
                None => Err(self.damaged(format!(
                    "the partition value `{text}` of column `{name}` is no {primitive}"
                ))),
            }
        };
        keys.iter().zip(texts).map(value).collect()
    }

    fn deletion_vector(
        &self,
        owner: &Location,
        descriptor: Option<DeletionVectorDescriptor>,
    ) -> Result<DeletionVector, LakehouseError> {
        let malformed = || self.damaged(format!("the deletion vector of {owner} is malformed"));
        let vector = descriptor.ok_or_else(malformed)?;
        let size = u64::try_from(vector.size_in_bytes).map_err(|_| malformed())?;
        let len = u64::try_from(vector.cardinality).map_err(|_| malformed())?;
        let path = vector.absolute_path(&folder_url(&self.log.table));
        let Some(url) = path.map_err(|_| malformed())? else {
            let mut bytes = z85::decode(&vector.path_or_inline_dv).map_err(|_| malformed())?;
            bytes.truncate(size as usize);
            return Ok(DeletionVector::inline(owner.clone(), bytes.into(), len));
        };
        let file = (self.log.allowed).follow(&self.log.table, Location::from_url(&url)?)?;
        // The first vector of a file comes after one byte of version.
        let offset = u64::try_from(vector.offset.unwrap_or(1)).map_err(|_| malformed())?;
        Ok(DeletionVector::stored(
            file,
            offset,
            size + VECTOR_FRAME,
            len,
        ))
    }
}

/// The URL of a folder, with the closing slash that relative paths resolve against.
pub(super) fn folder_url(folder: &Location) -> Url {
    let mut url = folder.to_url();
    if !url.path().ends_with('/') {
        url.set_path(&format!("{}/", url.path()));
    }
    url
}

fn partition_value(text: &str, primitive: &PrimitiveType, dtype: &DataType) -> Option<Value> {
    if dtype.is_decimal() {
        // The kernel insists on the column's own scale, which a widened column's old values lack.
        let values = Series::new("".into(), [text]).strict_cast(dtype).ok()?;
        return Value::of(&values.first());
    }
    Some(match primitive.parse_scalar(text).ok()? {
        DeltaScalar::Boolean(value) => Value::Integer(value.into()),
        DeltaScalar::Byte(value) => Value::Integer(value.into()),
        DeltaScalar::Short(value) => Value::Integer(value.into()),
        DeltaScalar::Integer(value) | DeltaScalar::Date(value) => Value::Integer(value.into()),
        DeltaScalar::Long(value)
        | DeltaScalar::Timestamp(value)
        | DeltaScalar::TimestampNtz(value) => Value::Integer(value.into()),
        DeltaScalar::Float(value) => Value::Float(value.into()),
        DeltaScalar::Double(value) => Value::Float(value),
        DeltaScalar::String(text) => Value::Bytes(text.into_bytes()),
        DeltaScalar::Binary(bytes) => Value::Bytes(bytes),
        _ => return None,
    })
}
