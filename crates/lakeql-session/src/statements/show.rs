//! `SHOW SCHEMAS` and `SHOW TABLES`, which open no table.

use lakeql_name::display_parts;
use lakeql_sql::WrittenName;
use polars::df;
use polars::prelude::DataFrame;
use regex::{Regex, RegexBuilder};

use crate::{Engine, Error, ErrorKind, Result, TableInfo};

/// Each schema that holds a table, with the number of its tables.
pub(super) fn schema_sizes(tables: &[TableInfo]) -> impl Iterator<Item = (&[String], i64)> {
    let mut sizes = std::collections::BTreeMap::new();
    for table in tables
        .iter()
        .filter(|table| !table.name.schema().is_empty())
    {
        *sizes.entry(table.name.schema()).or_default() += 1;
    }
    sizes.into_iter()
}

pub(super) fn schemas(engine: &Engine) -> Result<DataFrame> {
    let tables = engine.tables();
    let sizes = schema_sizes(&tables).map(|(schema, size)| (display_parts(schema), size));
    let (names, sizes): (Vec<_>, Vec<_>) = sizes.unzip();
    Ok(df!("name" => names, "tables" => sizes)?)
}

pub(super) fn tables(
    engine: &Engine,
    schema: Option<&WrittenName>,
    like: Option<&str>,
) -> Result<DataFrame> {
    let mut tables = engine.tables();
    if let Some(written) = schema {
        let is_written = |run: &[String]| written.parts.iter().zip(run).all(|(a, b)| a.matches(b));
        tables.retain(|it| {
            it.name
                .schema()
                .windows(written.parts.len())
                .any(is_written)
        });
        if tables.is_empty() {
            return Err(
                Error::new(ErrorKind::Invalid, format!("unknown schema `{written}`"))
                    .at(written.span.clone())
                    .with_help("SHOW SCHEMAS lists the schemas"),
            );
        }
    }
    if let Some(pattern) = like.map(like_pattern).transpose()? {
        tables.retain(|table| {
            let parts = table.name.parts();
            (0..parts.len()).any(|first| pattern.is_match(&parts[first..].join(".")))
        });
    }
    Ok(df!(
        "name" => tables.iter().map(|it| it.name.to_string()).collect::<Vec<_>>(),
        "format" => tables.iter().map(|it| it.format.as_str()).collect::<Vec<_>>(),
        "location" => tables.iter().map(|it| it.location.as_deref()).collect::<Vec<_>>(),
    )?)
}

/// As in a name, a wildcard stays inside one part.
fn like_pattern(pattern: &str) -> Result<Regex> {
    let wildcards = regex::escape(pattern)
        .replace('%', "[^.]*")
        .replace('_', "[^.]");
    let built = RegexBuilder::new(&format!("^{wildcards}$"))
        .case_insensitive(true)
        .build();
    built.map_err(|_| Error::new(ErrorKind::Limit, "the pattern after LIKE is too long"))
}
