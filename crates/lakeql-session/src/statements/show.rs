//! `SHOW SCHEMAS` and `SHOW TABLES`, which open no table.

use std::collections::BTreeMap;

use lakeql_name::display_parts;
use lakeql_sql::WrittenName;
use polars::df;
use polars::prelude::DataFrame;
use regex::{Regex, RegexBuilder};

use crate::{Engine, Error, ErrorKind, Result};

/// Each catalog's namespace and each folder of tables, with the number of its tables.
pub(super) fn schema_sizes(engine: &Engine) -> BTreeMap<Vec<String>, i64> {
    let registry = engine.0.registry.read();
    let mut sizes: BTreeMap<_, _> = registry
        .namespaces
        .iter()
        .map(|it| (it.clone(), 0))
        .collect();
    for (name, _) in registry
        .index
        .iter()
        .filter(|(name, _)| !name.schema().is_empty())
    {
        *sizes.entry(name.schema().to_vec()).or_default() += 1;
    }
    sizes
}

pub(super) fn schemas(engine: &Engine) -> Result<DataFrame> {
    let sizes = schema_sizes(engine)
        .into_iter()
        .map(|(schema, size)| (display_parts(&schema), size));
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
        let is_inside = |schema: &[String]| schema.windows(written.parts.len()).any(is_written);
        tables.retain(|table| is_inside(table.name.schema()));
        if !schema_sizes(engine).keys().any(|schema| is_inside(schema)) {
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
