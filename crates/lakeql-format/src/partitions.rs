//! The columns that paths give: values of `key=value` folders, and the file's name.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use lakeql_scan::DataFile;
use lakeql_source::{Location, ParseUnit};
use percent_encoding::percent_decode_str;
use polars::prelude::{Column, DataType, IntoColumn, PlSmallStr, Scalar, Schema};

use crate::error::excerpt;
use crate::options::{parse_bool, parse_types};
use crate::values::{ColumnBuilder, Profile, Spelling, ValueType};
use crate::{FormatError, ReadOptions};

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

pub(crate) struct PathColumns {
    pub schema: Schema,
    pub partitioning: Vec<String>,
    pub files: Vec<Arc<DataFile>>,
}

/// One key with its value for each file.
type Key<'a> = (Cow<'a, str>, Vec<Option<Cow<'a, str>>>);

impl PathColumns {
    pub fn new(
        units: &[ParseUnit],
        bases: &[Location],
        options: &mut ReadOptions,
    ) -> Result<Self, FormatError> {
        let is_on = options.take(&["hive_partitioning"], parse_bool)?;
        let declared = options
            .take(&["hive_types"], parse_types)?
            .unwrap_or_default();
        let name_column = |text: &str| match parse_bool(text) {
            Ok(wanted) => Ok(wanted.then(|| PlSmallStr::from("filename"))),
            Err(_) => Ok(Some(text.into())),
        };
        let name_column = options.take(&["filename"], name_column)?.flatten();

        let keys = match is_on {
            Some(false) => IndexMap::new(),
            _ => keys(units, bases),
        };
        if let Some((name, _)) = declared
            .iter()
            .find(|it| !keys.contains_key(&it.0.to_lowercase()))
        {
            let reason = format!("no folder is named `{name}=...`");
            return Err(FormatError::option("hive_types", reason));
        }
        let typed = keys.into_values().map(|key| typed(key, &declared, units));
        let mut columns = typed.collect::<Result<Vec<_>, _>>()?;
        let partitioning: Vec<_> = columns.iter().map(|it| it.name().to_string()).collect();
        if let Some(name) = name_column {
            if partitioning
                .iter()
                .any(|key| key.eq_ignore_ascii_case(&name))
            {
                return Err(name_taken(&name));
            }
            let paths: Vec<_> = units.iter().map(|it| it.location.to_string()).collect();
            columns.push(Column::new(name, paths));
        }

        let file = |(at, unit): (usize, &ParseUnit)| {
            let value = |column: &Column| {
                let value = column.get(at).unwrap_or_default().into_static();
                (
                    column.name().clone(),
                    Scalar::new(column.dtype().clone(), value),
                )
            };
            let mut file = DataFile::from(unit);
            file.partition = columns.iter().map(value).collect();
            Arc::new(file)
        };
        Ok(Self {
            schema: columns.iter().map(|it| it.field().into_owned()).collect(),
            files: units.iter().enumerate().map(file).collect(),
            partitioning,
        })
    }
}

pub(crate) fn name_taken(name: &str) -> FormatError {
    let reason =
        format!("the table has a column `{name}`; give another name, as in `filename=path`");
    FormatError::option("filename", reason)
}

/// The keys by their names in lower case, outermost first.
fn keys<'a>(units: &'a [ParseUnit], bases: &[Location]) -> IndexMap<String, Key<'a>> {
    let unescape = |text: &'a str| {
        percent_decode_str(text)
            .decode_utf8()
            .unwrap_or(text.into())
    };
    let bases: HashSet<_> = bases.iter().map(Location::key).collect();
    let mut keys: IndexMap<String, Key<'a>> = IndexMap::new();
    for (at, unit) in units.iter().enumerate() {
        let path = unit.location.key();
        let ends = path.match_indices('/').map(|(end, _)| end);
        let mut ends = [0].into_iter().chain(ends);
        let below = ends.find(|&end| bases.contains(&path[..end]));
        let folders = below.and_then(|end| path[end..].rsplit_once('/'));
        for folder in folders.map_or("", |it| it.0).split('/') {
            let Some((key, value)) = folder.split_once('=').filter(|it| !it.0.is_empty()) else {
                continue;
            };
            let key = unescape(key);
            let entry = keys.entry(key.to_lowercase());
            let (_, values) = entry.or_insert_with(|| (key, vec![None; units.len()]));
            values[at] = (value != HIVE_NULL).then(|| unescape(value));
        }
    }
    keys
}

fn typed(
    (name, values): Key<'_>,
    declared: &[(PlSmallStr, DataType)],
    units: &[ParseUnit],
) -> Result<Column, FormatError> {
    // Some writers spell NULL so, which is beyond doubt only among values that are not text.
    let is_null = |value: &str| value == "NULL";
    let value_type = match declared
        .iter()
        .find(|it| it.0.to_lowercase() == name.to_lowercase())
    {
        Some((_, dtype)) => ValueType::declared(dtype.clone()),
        None => {
            let mut profile = Profile::default();
            let present = values.iter().flatten().filter(|it| !is_null(it));
            present
                .clone()
                .for_each(|it| profile.observe(it, Spelling::strict()));
            // `1.1` and `1.10` name different partitions.
            let is_exact = |it: &Cow<'_, str>| {
                it.parse::<f64>()
                    .is_ok_and(|n| format!("{n:?}") == **it || n.to_string() == **it)
            };
            let inferred = profile.plain_type();
            match inferred.dtype.is_float() && !present.clone().all(is_exact) {
                true => ValueType::text(),
                false => inferred,
            }
        }
    };
    let mut builder = ColumnBuilder::new(&value_type, Spelling::strict(), values.len());
    for (value, unit) in values.iter().zip(units) {
        let value = value.as_deref();
        let value =
            value.filter(|it| value_type.dtype.is_string() || !is_null(it) && !it.is_empty());
        if !builder.push(value) {
            let (value, dtype) = (excerpt(value.unwrap_or("")), value_type.name());
            let reason = format!("its partition value {value} for `{name}` is no {dtype}");
            return Err(FormatError::unreadable(&unit.location, reason));
        }
    }
    Ok(builder.finish(name.as_ref().into())?.into_column())
}
