//! Joins the columns of several files by name.

use std::collections::{HashMap, HashSet};

use lakeql_scan::widen;
use lakeql_source::Location;
use polars::prelude::{DataType, PlSmallStr, Schema};

use crate::partitions::name_taken;
use crate::{FormatError, ReadRequest};

/// The names of a table's stored columns, in order of first appearance.
///
/// A name matches exactly, or else in another letter case unless its file has both.
#[derive(Default)]
pub(crate) struct ColumnNames {
    names: Vec<PlSmallStr>,
    exact: HashMap<PlSmallStr, usize>,
    folded: HashMap<String, usize>,
}

impl ColumnNames {
    /// The position in the table of each of one file's columns, which are added if new.
    pub fn place<'a>(&mut self, names: impl IntoIterator<Item = &'a PlSmallStr>) -> Vec<usize> {
        let names: Vec<_> = names.into_iter().collect();
        if self.names.iter().eq(names.iter().copied()) {
            return (0..names.len()).collect();
        }
        let exact = names.iter().filter_map(|name| self.exact.get(*name));
        let mut taken: HashSet<usize> = exact.copied().collect();
        let place = |name: &PlSmallStr| {
            if let Some(&at) = self.exact.get(name) {
                return at;
            }
            let next = self.names.len();
            let similar = *self.folded.entry(name.to_lowercase()).or_insert(next);
            if taken.insert(similar) && similar != next {
                return similar;
            }
            self.exact.insert(name.clone(), next);
            self.names.push(name.clone());
            next
        };
        names.into_iter().map(place).collect()
    }

    pub fn names(&self) -> &[PlSmallStr] {
        &self.names
    }
}

/// The columns of all the files, each in a type that holds its values in all of them.
pub(crate) fn merge_schemas<'a>(
    files: impl IntoIterator<Item = (&'a Location, &'a Schema)>,
    must_overlap: bool,
) -> Result<Schema, FormatError> {
    let mut names = ColumnNames::default();
    let mut columns: Vec<(DataType, &Location)> = Vec::new();
    let (mut placed, mut previous) = (Vec::new(), None);
    for (file, schema) in files {
        if previous
            .replace(schema)
            .is_some_and(|it| std::ptr::eq(it, schema))
        {
            continue;
        }
        let places = names.place(schema.iter_names());
        for (&at, (name, dtype)) in places.iter().zip(schema.iter()) {
            let Some((known, witness)) = columns.get_mut(at) else {
                columns.push((dtype.clone(), file));
                continue;
            };
            let wider = widen(known, dtype).ok_or_else(|| FormatError::Conflict {
                column: name.to_string(),
                files: [(*witness).clone(), file.clone()].into(),
                types: [known.clone(), dtype.clone()].into(),
            })?;
            if wider != *known {
                (*known, *witness) = (wider, file);
            }
        }
        placed.push((file, places));
    }
    if must_overlap {
        check_overlap(placed.iter().map(|(file, places)| (*file, &places[..])))?;
    }
    let types = columns.into_iter().map(|(dtype, _)| dtype);
    Ok(names.names.into_iter().zip(types).collect())
}

/// Fails unless shared columns link every file, directly or through others, to the first.
pub(crate) fn check_overlap<'a>(
    files: impl IntoIterator<Item = (&'a Location, &'a [usize])>,
) -> Result<(), FormatError> {
    let mut apart: Vec<_> = files.into_iter().filter(|it| !it.1.is_empty()).collect();
    let Some(&(first, places)) = apart.first() else {
        return Ok(());
    };
    let mut linked: HashSet<_> = places.iter().collect();
    while let Some(&(stray, _)) = apart.first() {
        let before = apart.len();
        apart.retain(|(_, places)| {
            let shares = places.iter().any(|at| linked.contains(at));
            linked.extend(places.iter().filter(|_| shares));
            !shares
        });
        if apart.len() == before {
            let files = [first.clone(), stray.clone()].into();
            return Err(FormatError::Unrelated { files });
        }
    }
    Ok(())
}

impl ReadRequest {
    /// The table's schema: the stored columns and then the path columns. A partition column
    /// that the files store too keeps its place, and takes its values from the paths.
    pub(crate) fn table_schema(&self, stored: &Schema) -> Result<Schema, FormatError> {
        let mut schema = Schema::with_capacity(stored.len() + self.path_columns.len());
        for (name, dtype) in stored.iter() {
            let Some((at, key, dtype)) = self.path_column(name) else {
                schema.insert(name.clone(), dtype.clone());
                continue;
            };
            if at >= self.partition_count {
                return Err(name_taken(key));
            }
            let marker = format!("{}=", key.to_lowercase());
            let mut nulls = self
                .files
                .iter()
                .filter(|file| file.partition[at].1.is_null());
            if let Some(file) = nulls.find(|it| !it.location.key().to_lowercase().contains(&marker))
            {
                let reason = format!(
                    "`{key}` is a stored column, and a folder for other files but not for this \
                     one; set `hive_partitioning=false`"
                );
                return Err(FormatError::unreadable(&file.location, reason));
            }
            schema.insert(key.clone(), dtype.clone());
        }
        schema.merge_from_ref(&self.path_columns);
        Ok(schema)
    }

    fn path_column(&self, name: &str) -> Option<(usize, &PlSmallStr, &DataType)> {
        let mut columns = self.path_columns.iter().enumerate();
        let (at, (key, dtype)) = columns.find(|(_, (key, _))| key.eq_ignore_ascii_case(name))?;
        Some((at, key, dtype))
    }
}
