//! One table from a Polars frame for each file.

use std::sync::Arc;

use lakeql_scan::{FileSet, ScanError};
use lakeql_table::{Scan, ScanRequest, Table, TableError, exact_column};
use polars::prelude::{
    DataFrame, DataType, Expr, IntoLazy, LazyFrame, PlSmallStr, Scalar, SchemaRef, UnionArgs,
    concat, lit,
};

use crate::columns::{ColumnNames, merge_schemas};
use crate::{FormatError, ReadRequest};

impl ReadRequest {
    /// The table whose rows `read` gives for the file at each position in
    /// [`units`](Self::units). Columns are joined by name, path columns are added, and filters
    /// on those rule out files.
    pub fn join_frames(
        self,
        read: impl Fn(&Self, usize) -> Result<LazyFrame, FormatError> + Send + Sync,
    ) -> Result<Arc<dyn Table>, FormatError> {
        let open = |&at: &usize| {
            let mut frame = read(&self, at)?;
            let unreadable = |error| FormatError::unreadable(&self.units[at].location, error);
            Ok((frame.collect_schema().map_err(unreadable)?, frame))
        };
        let positions: Vec<_> = (0..self.units.len()).collect();
        // Polars resolves a schema on its own threads, so ours only wait.
        let frames = lakeql_source::concurrently(true, &positions, open);
        let frames = frames
            .into_iter()
            .collect::<Result<Vec<_>, FormatError>>()?;
        let schemas = self.units.iter().zip(&frames);
        let schemas = schemas.map(|(unit, (schema, _))| (&unit.location, &**schema));
        let mut stored = merge_schemas(schemas, self.must_overlap)?;
        for dtype in stored.iter_values_mut() {
            if dtype.is_categorical() || dtype.is_enum() {
                *dtype = DataType::String;
            }
        }
        let mut names = ColumnNames::default();
        let renamed = |(schema, frame): (SchemaRef, LazyFrame)| {
            let places = names.place(schema.iter_names());
            let in_table = places.into_iter().map(|at| names.names()[at].clone());
            (in_table.zip(schema.iter_names_cloned()).collect(), frame)
        };
        Ok(Arc::new(Frames {
            schema: self.table_schema(&stored)?.into(),
            frames: frames.into_iter().map(renamed).collect(),
            files: FileSet::new(self.files.clone()),
            request: self,
        }))
    }
}

/// For each of the table's columns that a file stores, the file's name for it.
type StoredNames = std::collections::HashMap<PlSmallStr, PlSmallStr>;

struct Frames {
    request: ReadRequest,
    schema: SchemaRef,
    frames: Vec<(StoredNames, LazyFrame)>,
    files: FileSet,
}

impl Table for Frames {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan, TableError> {
        let first = self.schema.iter_names_cloned().take(1);
        let columns: Vec<_> = match request.columns.is_empty() {
            true => first.collect(),
            false => request.columns.clone(),
        };
        let schema = self.schema.try_project(&columns).map_err(ScanError::from)?;
        let filter = request
            .filter
            .as_ref()
            .filter(|_| self.request.scan.pruning);
        let selection = self.files.select(filter);
        let frame = |file: &Arc<lakeql_scan::DataFile>| {
            let (stored, frame) = &self.frames[self.request.position(file)];
            let column = |(name, dtype): (&PlSmallStr, &DataType)| {
                let values = match (file.partition_value(name), stored.get(name)) {
                    (Some(value), _) => lit(value.clone()),
                    (None, Some(name)) => exact_column(name.clone()).strict_cast(dtype.clone()),
                    (None, None) => lit(Scalar::null(dtype.clone())),
                };
                values.alias(name.clone())
            };
            // Added before they are selected, so that constants take the file's height.
            let added: Vec<Expr> = schema.iter().map(column).collect();
            let selected: Vec<_> = columns.iter().cloned().map(exact_column).collect();
            frame.clone().with_columns(added).select(selected)
        };
        let frames: Vec<_> = selection.files.iter().map(frame).collect();
        Ok(Scan {
            frame: match frames.is_empty() {
                true => DataFrame::empty_with_schema(&schema).lazy(),
                false => concat(frames, UnionArgs::default())?,
            },
            report: selection.report(),
        })
    }
}
