//! Read options as text, the form in which SQL and the command line give them.

use indexmap::IndexMap;
use lakeql_source::SourceDiscovery;
use lakeql_table::write_value;
use polars::prelude::{AnyValue, DataType, PlSmallStr};

use crate::FormatError;
use crate::values::parse_type;

/// Options for any format, by name. The handler refuses those that it does not know.
///
/// A list is a JSON array, and a map is a JSON object or `name TYPE, name TYPE`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReadOptions {
    values: IndexMap<String, String>,
    pub(crate) discovery: SourceDiscovery,
}

impl ReadOptions {
    /// No options: everything is inferred.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an option, replacing any earlier one of that name.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<String>) -> Self {
        self.set(key, value);
        self
    }

    /// Like [`ReadOptions::with`], in place.
    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        self.values.insert(key.to_ascii_lowercase(), value.into());
    }

    /// Sets an option to a SQL value, which may be a list or a struct.
    pub fn set_value(&mut self, key: &str, value: &AnyValue<'_>) {
        let spell = |value: &AnyValue<'_>| {
            let mut text = String::new();
            write_value(&mut text, value);
            text
        };
        let text = match value.clone().into_static() {
            AnyValue::List(items) => list_text(items.rechunk().iter().map(|it| spell(&it))),
            AnyValue::StructOwned(parts) => {
                let names = parts.1.iter().map(|field| field.name.to_string());
                map_text(names.zip(parts.0.iter().map(spell)))
            }
            plain => spell(&plain),
        };
        self.set(key, text);
    }

    /// Overrides the way in which the target expands to files.
    #[must_use]
    pub fn discovery(mut self, discovery: SourceDiscovery) -> Self {
        self.discovery = discovery;
        self
    }

    /// The options in the order in which they were first set, with keys in lower case.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(k, v)| (k.as_str(), v.as_str()))
    }

    /// Whether no option is set.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Removes and parses the option with one of these names.
    pub fn take<T>(
        &mut self,
        names: &[&str],
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, FormatError> {
        let mut taken = None;
        for name in names {
            if let Some(text) = self.values.shift_remove(*name) {
                taken = Some(parse(&text).map_err(|reason| FormatError::option(name, reason))?);
            }
        }
        Ok(taken)
    }

    /// Fails on any option that has not been taken. The error lists the `known` ones.
    pub fn refuse_rest(&self, format: &str, known: &[&str]) -> Result<(), FormatError> {
        const SHARED: [&str; 4] = [
            "filename",
            "hive_partitioning",
            "hive_types",
            "merge_schemas",
        ];
        self.values.keys().next().map_or(Ok(()), |key| {
            let known = [known, &SHARED].concat().join(", ");
            let reason = format!("the options for {format} are {known}");
            Err(FormatError::option(key, reason))
        })
    }

    pub(crate) fn set_some(&mut self, key: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.set(key, value.to_string());
        }
    }
}

pub(crate) fn list_text(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    serde_json::Value::from_iter(items.into_iter().map(Into::<String>::into)).to_string()
}

pub(crate) fn map_text(pairs: impl IntoIterator<Item = (String, String)>) -> String {
    let quote = |text: String| serde_json::Value::from(text);
    let pairs = pairs.into_iter();
    let pairs: Vec<_> = pairs
        .map(|(k, v)| format!("{}:{}", quote(k), quote(v)))
        .collect();
    format!("{{{}}}", pairs.join(","))
}

pub(crate) fn parse_text(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

pub(crate) fn parse_bool(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err("it must be true or false".into()),
    }
}

pub(crate) fn parse_count(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| "it must be a whole number".into())
}

pub(crate) fn parse_byte(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        br"\t" | b"tab" => Ok(b'\t'),
        [byte] if !matches!(byte, b'\r' | b'\n' | 0) => Ok(*byte),
        _ => Err(r"it must be one ASCII character, or `\t`".into()),
    }
}

/// A JSON array, or else one item.
pub(crate) fn parse_list(text: &str) -> Result<Vec<String>, String> {
    Ok(serde_json::from_str(text).unwrap_or_else(|_| vec![text.to_owned()]))
}

/// Names with types, in order.
pub(crate) fn parse_types(text: &str) -> Result<Vec<(PlSmallStr, DataType)>, String> {
    const FORM: &str = "write it as `name TYPE, name TYPE` or {'name': 'TYPE'}";
    let mut pairs = Vec::new();
    if text.trim_start().starts_with('{') {
        for (name, value) in crate::json::members(text).map_err(|_| FORM)? {
            let dtype: String = serde_json::from_str(value).map_err(|_| FORM)?;
            pairs.push((name.as_ref().into(), parse_type(&dtype)?));
        }
        return Ok(pairs);
    }
    let mut in_brackets = false;
    let ends_pair = |character| {
        in_brackets = character == '(' || in_brackets && character != ')';
        character == ',' && !in_brackets
    };
    for pair in text.split(ends_pair) {
        let (name, dtype) = pair.trim().split_once([' ', ':']).ok_or(FORM)?;
        pairs.push((name.into(), parse_type(dtype)?));
    }
    Ok(pairs)
}
