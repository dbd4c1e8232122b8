//! The columns that one scan yields, and where each comes from in a given file.

use std::sync::Arc;

use parking_lot::RwLock;
use polars::prelude::{DataType, Field, PlSmallStr, Scalar, Schema};

use super::layout::Layout;
use crate::conversion::{Conversion, Matcher, StoredField};
use crate::{DataFile, FieldMapping, ScanError};

/// A column that a file stores.
#[derive(Clone, PartialEq)]
pub(crate) struct Stored {
    pub name: PlSmallStr,
    pub dtype: DataType,
    pub conversion: Conversion,
}

/// For each output, the stored column; without one, the output is constant in the file.
pub(crate) type Origins = Arc<[Option<Stored>]>;

#[derive(Clone)]
enum Source {
    Field(FieldMapping),
    File(fn(&DataFile) -> Scalar),
}

#[derive(Clone)]
pub(crate) struct Output {
    pub name: PlSmallStr,
    pub dtype: DataType,
    source: Source,
}

impl Output {
    /// The value in a file that does not store this column.
    pub fn constant(&self, file: &DataFile) -> Scalar {
        match &self.source {
            Source::File(value) => value(file),
            Source::Field(field) => match file.partition_value(&field.name) {
                Some(value) => value.clone(),
                None => field.default_or_null(),
            },
        }
    }
}

pub(crate) struct Projection {
    table: Arc<[FieldMapping]>,
    pub outputs: Vec<Output>,
    resolved: RwLock<Vec<(Arc<Layout>, Origins)>>,
}

impl Projection {
    /// No columns yet, of a table with these fields.
    pub fn new(table: Arc<[FieldMapping]>) -> Self {
        Self {
            table,
            outputs: Vec::new(),
            resolved: RwLock::default(),
        }
    }

    /// The same columns, to add more to.
    pub fn extended(&self) -> Self {
        Self {
            outputs: self.outputs.clone(),
            ..Self::new(self.table.clone())
        }
    }

    pub fn add_field(&mut self, name: PlSmallStr, field: &FieldMapping) {
        let (dtype, source) = (field.shape.dtype(), Source::Field(field.clone()));
        self.outputs.push(Output {
            name,
            dtype,
            source,
        });
    }

    pub fn add_constant(&mut self, name: &str, dtype: DataType, value: fn(&DataFile) -> Scalar) {
        let (name, source) = (name.into(), Source::File(value));
        self.outputs.push(Output {
            name,
            dtype,
            source,
        });
    }

    pub fn schema(&self) -> Schema {
        let field = |it: &Output| Field::new(it.name.clone(), it.dtype.clone());
        self.outputs.iter().map(field).collect()
    }

    /// Where the outputs come from in `file`, which has this layout.
    pub(super) fn origins(
        &self,
        file: &DataFile,
        layout: &Arc<Layout>,
    ) -> Result<Origins, ScanError> {
        let is_same = |known: &&(Arc<Layout>, Origins)| Arc::ptr_eq(&known.0, layout);
        if let Some((_, origins)) = self.resolved.read().iter().rev().take(64).find(is_same) {
            return Ok(origins.clone());
        }
        let matcher = Matcher::new(&layout.fields, &self.table);
        let origin = |output: &Output| {
            let Source::Field(field) = &output.source else {
                return Ok(None);
            };
            let found = matcher.find(field).map_err(|reason| ScanError::Column {
                file: file.location.clone(),
                column: field.name.to_string(),
                reason,
            })?;
            Ok(found.map(|(at, conversion)| {
                let StoredField { name, dtype, .. } = layout.fields[at].clone();
                Stored {
                    name,
                    dtype,
                    conversion,
                }
            }))
        };
        let origins = self
            .outputs
            .iter()
            .map(origin)
            .collect::<Result<Origins, ScanError>>()?;
        self.resolved
            .write()
            .push((layout.clone(), origins.clone()));
        Ok(origins)
    }
}
