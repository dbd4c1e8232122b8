//! A Parquet schema as Polars should decode it, shared by all the files that have it.

use std::sync::Arc;

use parking_lot::RwLock;
use polars::prelude::{DataType, Field, PolarsResult, Schema, SchemaRef, TimeUnit};
use polars_arrow::datatypes::{
    ArrowDataType, ArrowSchema, Field as ArrowField, TimeUnit as ArrowTimeUnit,
};
use polars_parquet::parquet::schema::Repetition;
use polars_parquet::parquet::schema::types::{
    GroupConvertedType, ParquetType, PhysicalType, PrimitiveLogicalType,
};
use polars_parquet::read::{FileMetadata, infer_schema};
use polars_parquet::write::schema_to_metadata_key;

use crate::conversion::StoredField;

const ARROW_SCHEMA_KEY: &str = "ARROW:schema";
/// Bounds the search when nearly every file has a schema of its own.
const RECENT_LAYOUTS: usize = 32;

pub(crate) struct Layout {
    pub arrow: ArrowSchema,
    pub schema: SchemaRef,
    pub fields: Vec<StoredField>,
    pub has_int96: bool,
    /// Where Polars would misread the file: a Thrift field that, added to the footer, gives it
    /// the right schema.
    pub repair: Option<Vec<u8>>,
    parquet: Vec<ParquetType>,
    embedded: Option<String>,
}

/// The layouts seen lately.
#[derive(Default)]
pub(crate) struct Layouts(RwLock<Vec<Arc<Layout>>>);

impl Layouts {
    pub fn of(&self, metadata: &FileMetadata, int96: TimeUnit) -> PolarsResult<Arc<Layout>> {
        let mut pairs = metadata.key_value_metadata.iter().flatten();
        let embedded = pairs.rfind(|pair| pair.key == ARROW_SCHEMA_KEY);
        let embedded = embedded.and_then(|pair| pair.value.as_deref());
        let parquet = metadata.schema().fields();
        let is_same =
            |it: &&Arc<Layout>| it.embedded.as_deref() == embedded && it.parquet == parquet;
        if let Some(known) = self
            .0
            .read()
            .iter()
            .rev()
            .take(RECENT_LAYOUTS)
            .find(is_same)
        {
            return Ok(known.clone());
        }

        let inferred = infer_schema(metadata)?;
        let mut arrow = inferred.clone();
        let mut fields = Vec::with_capacity(arrow.len());
        for (at, field) in arrow.iter_values_mut().enumerate() {
            let in_place = parquet.get(at).filter(|it| it.name() == field.name);
            let stored = in_place.or_else(|| parquet.iter().find(|it| it.name() == field.name));
            fields.push(describe(field, stored, false, int96));
        }
        let field = |it: &StoredField| Field::new(it.name.clone(), it.dtype.clone());
        let mut leaves = metadata.schema().columns().iter();
        let layout = Arc::new(Layout {
            repair: (arrow != inferred).then(|| schema_override(&arrow)),
            has_int96: leaves
                .any(|it| it.descriptor.primitive_type.physical_type == PhysicalType::Int96),
            schema: Arc::new(Schema::from_iter(fields.iter().map(field))),
            fields,
            arrow,
            parquet: parquet.to_vec(),
            embedded: embedded.map(Into::into),
        });
        self.0.write().push(layout.clone());
        Ok(layout)
    }
}

/// Describes a field from its Parquet type, and corrects what Polars infers wrongly: the unit of
/// INT96, half floats, extension types, and the levels of lists in the older encodings.
///
/// A repeated type stands for both a list and its element; `is_element` says which is meant.
fn describe(
    field: &mut ArrowField,
    stored: Option<&ParquetType>,
    is_element: bool,
    int96: TimeUnit,
) -> StoredField {
    if let ArrowDataType::Extension(extension) = &field.dtype {
        field.dtype = extension.inner.clone();
        field.metadata = None;
    }
    if let (ArrowDataType::Struct(fields), Some(ParquetType::GroupType { converted_type, .. })) =
        (&field.dtype, stored)
        && let ([list], Some(GroupConvertedType::List)) = (fields.as_slice(), converted_type)
        && is_element
    {
        field.dtype = list.dtype.clone();
    }
    let repetition = stored.map(|it| it.get_field_info().repetition);
    if let Some(repetition) = repetition {
        field.is_nullable = repetition == Repetition::Optional;
    }

    let mut is_int96 = false;
    let children = match &mut field.dtype {
        ArrowDataType::Struct(fields) => {
            let stored = members(stored).filter(|it| it.len() == fields.len());
            let describe = |(at, it)| describe(it, stored.map(|all| &all[at]), false, int96);
            fields.iter_mut().enumerate().map(describe).collect()
        }
        ArrowDataType::List(element)
        | ArrowDataType::LargeList(element)
        | ArrowDataType::FixedSizeList(element, _)
        | ArrowDataType::Map(element, _) => {
            let (stored, is_element) = match repetition {
                Some(Repetition::Repeated) if !is_element => (stored, true),
                _ => stored.map_or((None, false), element_of),
            };
            vec![describe(element, stored, is_element, int96)]
        }
        ArrowDataType::Timestamp(unit @ ArrowTimeUnit::Nanosecond, _) => {
            if matches!(stored, Some(ParquetType::PrimitiveType(it)) if it.physical_type == PhysicalType::Int96)
            {
                *unit = int96.to_arrow();
                is_int96 = true;
            }
            Vec::new()
        }
        ArrowDataType::FixedSizeBinary(2) if is_half_float(stored) => {
            field.dtype = ArrowDataType::Float16;
            Vec::new()
        }
        _ => Vec::new(),
    };
    StoredField {
        name: field.name.clone(),
        id: stored.and_then(|it| it.get_field_info().id),
        dtype: DataType::from_arrow_field(field),
        children,
        is_int96,
    }
}

fn is_half_float(stored: Option<&ParquetType>) -> bool {
    let half = Some(PrimitiveLogicalType::Float16);
    matches!(stored, Some(ParquetType::PrimitiveType(it)) if it.logical_type == half)
}

fn members(group: Option<&ParquetType>) -> Option<&[ParquetType]> {
    match group? {
        ParquetType::GroupType { fields, .. } => Some(fields),
        ParquetType::PrimitiveType(_) => None,
    }
}

/// The element of a `LIST` or `MAP` group, by the format's rules for backward compatibility, and
/// whether it is the repeated type itself.
fn element_of(list: &ParquetType) -> (Option<&ParquetType>, bool) {
    let repeated = members(Some(list)).and_then(<[_]>::first);
    let is_tuple = |name: &str| name == "array" || name.strip_suffix("_tuple") == Some(list.name());
    match (repeated, members(repeated)) {
        (Some(group), Some([element])) if !is_tuple(group.name()) => (Some(element), false),
        _ => (repeated, true),
    }
}

/// `FileMetaData.key_value_metadata` in Thrift's compact protocol, holding only this schema.
fn schema_override(schema: &ArrowSchema) -> Vec<u8> {
    const LIST_IN_FIELD_5: [u8; 2] = [0x09, 0x0a];
    const ONE_STRUCT: u8 = 0x1c;
    const NEXT_FIELD_IS_TEXT: u8 = 0x18;
    let pair = schema_to_metadata_key(schema);
    let mut thrift = [&LIST_IN_FIELD_5[..], &[ONE_STRUCT]].concat();
    for text in [pair.key, pair.value.unwrap_or_default()] {
        thrift.push(NEXT_FIELD_IS_TEXT);
        let mut length = text.len();
        while length >= 0x80 {
            thrift.push(length as u8 | 0x80);
            length >>= 7;
        }
        thrift.push(length as u8);
        thrift.extend(text.as_bytes());
    }
    thrift.push(0);
    thrift
}
