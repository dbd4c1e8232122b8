//! Deletes by value: a streaming join against the newest delete of each key.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use lakeql_table::exact_column;
use polars::prelude::*;
use polars_core::utils::accumulate_dataframes_vertical;

use crate::parquet::{Demand, Projection};
use crate::{DataFile, FieldMapping, ScanError, Selection, Shape};

const SEQUENCE: &str = "__lakeql_sequence";
const SCOPE: &str = "__lakeql_scope";
const DELETED_AT: &str = "__lakeql_deleted_at";

/// A Parquet file of keys. Each deletes the rows with that key, NULLs included, from the data files
/// with a smaller [`sequence`](DataFile::sequence) number.
pub struct EqualityDeleteFile {
    file: Arc<DataFile>,
    key: Arc<[FieldMapping]>,
    is_global: bool,
    rows: OnceLock<DataFrame>,
}

impl EqualityDeleteFile {
    /// The deletes in `file`, which reach only its own [`scope`](DataFile::scope) unless they are
    /// global. A key field inside a struct is given as that struct with no other field.
    pub fn new(file: DataFile, key: Arc<[FieldMapping]>, is_global: bool) -> Self {
        Self {
            file: file.into(),
            key,
            is_global,
            rows: OnceLock::new(),
        }
    }

    fn scope(&self) -> Option<&[u8]> {
        (!self.is_global).then_some(&*self.file.scope)
    }
}

/// Delete files with the same key and reach, which one join applies.
type Group = Vec<Arc<EqualityDeleteFile>>;

impl crate::ParquetReader {
    /// The rows of the selection that no delete of any kind has removed.
    pub(crate) fn scan_live_rows(
        &self,
        projection: Projection,
        selection: Selection,
        demand: Demand<'_>,
    ) -> Result<LazyFrame, ScanError> {
        let (groups, newest) = applicable(&selection);
        let (affected, untouched): (Vec<_>, Vec<_>) =
            selection.files.iter().cloned().partition(|file| {
                let mut scopes = [None, Some(&*file.scope)].into_iter();
                scopes.any(|scope| newest.get(&scope).is_some_and(|it| *it > file.sequence))
            });
        if affected.is_empty() {
            return self.scan_files(projection, untouched, demand);
        }

        let mut with_keys = projection.extended();
        add_bookkeeping(&mut with_keys, SEQUENCE);
        let keys = groups.iter().enumerate();
        let keys: Vec<_> = keys
            .map(|(at, it)| add_key(&mut with_keys, at, &it[0].key))
            .collect();
        let mut frame = self.scan_files(with_keys, affected, demand)?;
        for (at, (group, key)) in groups.iter().zip(keys).enumerate() {
            frame = self.remove_deleted(frame, group, at, key)?;
        }
        let outputs = projection
            .outputs
            .iter()
            .map(|it| exact_column(it.name.clone()));
        let frame = frame.select(outputs.collect::<Vec<_>>());
        if untouched.is_empty() {
            return Ok(frame);
        }
        let rest = self.scan_files(projection, untouched, demand)?;
        Ok(concat([frame, rest], UnionArgs::default())?)
    }

    fn remove_deleted(
        &self,
        rows: LazyFrame,
        group: &Group,
        nth: usize,
        mut key: Vec<Expr>,
    ) -> Result<LazyFrame, ScanError> {
        let deletes = self.read_keys(group)?.lazy();
        let mut delete_key = add_key(&mut Projection::new(Arc::default()), 0, &group[0].key);
        if !group[0].is_global {
            key.push(col(SCOPE));
            delete_key.push(col(SCOPE));
        }
        // The join gets columns of its own on both sides, so that no name clashes.
        let names: Vec<_> = (0..key.len())
            .map(|at| format!("__lakeql_on_{nth}_{at}"))
            .collect();
        let named = |key: Vec<Expr>| key.into_iter().zip(&names).map(|(it, name)| it.alias(name));
        let on: Vec<_> = names.iter().map(col).collect();
        let deleted_at = format!("{DELETED_AT}_{nth}");
        let newest = deletes
            .group_by(named(delete_key).collect::<Vec<_>>())
            .agg([col(DELETED_AT).max().alias(&deleted_at)]);
        let arguments = JoinArgs {
            nulls_equal: true,
            build_side: Some(JoinBuildSide::ForceRight),
            ..JoinArgs::new(JoinType::Left)
        };
        let is_live = col(&deleted_at)
            .is_null()
            .or(col(&deleted_at).lt_eq(col(SEQUENCE)));
        let rows = rows.with_columns(named(key).collect::<Vec<_>>());
        Ok(rows.join(newest, &on, &on, arguments).filter(is_live))
    }

    fn read_keys(&self, group: &Group) -> Result<DataFrame, ScanError> {
        let key = &group[0].key;
        let mut projection = Projection::new(Arc::default());
        add_key(&mut projection, 0, key);
        add_bookkeeping(&mut projection, DELETED_AT);
        let unread: Vec<_> = group.iter().filter(|it| it.rows.get().is_none()).collect();
        let files: Vec<_> = unread.iter().map(|it| it.file.clone()).collect();
        self.decode_each(&projection, &files, |at, frame, origins| {
            if let Some((field, _)) = key.iter().zip(origins.iter()).find(|it| it.1.is_none()) {
                let reason = format!("the file lacks its key column `{}`", field.name);
                return Err(ScanError::deletes(&files[at].location, reason));
            }
            unread[at].rows.get_or_init(|| frame);
            Ok(())
        })?;
        let frames = group.iter().filter_map(|it| it.rows.get().cloned());
        Ok(accumulate_dataframes_vertical(frames)?)
    }
}

/// The deletes that reach a selected file, and the newest of them in each scope.
fn applicable(selection: &Selection) -> (Vec<Group>, HashMap<Option<&[u8]>, i64>) {
    let (mut groups, mut newest) = (Vec::<Group>::new(), HashMap::new());
    if selection.equality_deletes.is_empty() {
        return (groups, newest);
    }
    let mut oldest = HashMap::new();
    for file in &selection.files {
        for scope in [None, Some(&*file.scope)] {
            let sequence = oldest.entry(scope).or_insert(file.sequence);
            *sequence = file.sequence.min(*sequence);
        }
    }
    for delete in &selection.equality_deletes {
        let sequence = delete.file.sequence;
        if oldest
            .get(&delete.scope())
            .is_none_or(|oldest| *oldest >= sequence)
        {
            continue;
        }
        let known = newest.entry(delete.scope()).or_insert(sequence);
        *known = sequence.max(*known);
        let is_alike =
            |it: &&mut Group| it[0].is_global == delete.is_global && it[0].key == delete.key;
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.push(delete.clone()),
            None => groups.push(vec![delete.clone()]),
        }
    }
    (groups, newest)
}

fn add_bookkeeping(projection: &mut Projection, sequence: &str) {
    projection.add_constant(sequence, DataType::Int64, |file| file.sequence.into());
    projection.add_constant(SCOPE, DataType::Binary, |file| {
        Scalar::new(DataType::Binary, AnyValue::BinaryOwned(file.scope.to_vec()))
    });
}

/// Adds a key's fields under private names, and returns the expression of each.
fn add_key(projection: &mut Projection, nth: usize, key: &[FieldMapping]) -> Vec<Expr> {
    let add = |(at, field): (usize, &FieldMapping)| {
        let name = format!("__lakeql_key_{nth}_{at}");
        projection.add_field(name.as_str().into(), field);
        let (mut value, mut shape) = (col(name), &field.shape);
        while let Shape::Struct(fields) = shape
            && let [inner] = fields.as_slice()
        {
            (value, shape) = (value.struct_().field_by_index(0), &inner.shape);
        }
        value
    };
    key.iter().enumerate().map(add).collect()
}
