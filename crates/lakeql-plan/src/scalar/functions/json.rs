//! JSON held as text.

use lakeql_table::write_value;
use polars::prelude::{AnyValue, DataType, PolarsResult};
use serde_json::Value;

use super::Param::Text;
use super::{Call, Entry};
use crate::error::Result;
use crate::scalar::failure;
use crate::scalar::rows::Cell;
use crate::scalar::types::list_of;
use crate::tree::Expr;

const VARCHAR: DataType = DataType::String;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("json", 1..=1, |call| {
        call.try_rows(&[Text], VARCHAR, |row| {
            Ok(parse(row.text(0))?.to_string().into())
        })
    }),
    ("json_valid", 1..=1, |call| {
        call.rows(&[Text], DataType::Boolean, |row| {
            parse(row.text(0)).is_ok().into()
        })
    }),
    ("json_extract json_extract_path", 2..=2, |call| {
        extract(call, |value| Some(value.to_string()))
    }),
    (
        "json_extract_string json_extract_path_text",
        2..=2,
        |call| {
            extract(call, |value| {
                (!value.is_null()).then(|| {
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned)
                })
            })
        },
    ),
    ("json_type", 1..=2, |call| {
        extract(call, |value| Some(kind(value).to_owned()))
    }),
    ("json_exists", 2..=2, |call| {
        at_path(call, DataType::Boolean, |found| (!found.is_empty()).into())
    }),
    ("json_array_length", 1..=2, |call| {
        at_path(call, DataType::Int64, |found| {
            found
                .first()
                .map(|value| value.as_array().map_or(0, Vec::len))
                .into()
        })
    }),
    ("json_keys", 1..=2, |call| {
        at_path(call, list_of(VARCHAR), |found| match found.first() {
            Some(value) => Cell::Texts(
                value
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, _)| Some(key.clone().into()))
                    .collect(),
            ),
            None => Cell::Null,
        })
    }),
    ("to_json", 1..=1, |call| {
        Ok(call.function(VARCHAR).rows(call.args.clone(), |row| {
            Ok(to_json(row.value(0)?).to_string().into())
        }))
    }),
];

fn parse(text: &str) -> PolarsResult<Value> {
    serde_json::from_str(text).map_err(|error| {
        failure(format!(
            "malformed JSON ({error}): {}",
            text.chars().take(100).collect::<String>()
        ))
    })
}

enum Step {
    Key(String),
    /// From the end if negative.
    Index(i64),
    /// A step of a JSON pointer: a key or an index, whichever fits.
    Pointer(String),
    EveryItem,
    EveryField,
}

/// Reads `$.key[0]`, a JSON pointer or a bare key.
fn parse_path(path: &str) -> Option<Vec<Step>> {
    if let Some(pointer) = path.strip_prefix('/') {
        return Some(
            pointer
                .split('/')
                .map(|step| Step::Pointer(step.replace("~1", "/").replace("~0", "~")))
                .collect(),
        );
    }
    let Some(mut rest) = path.strip_prefix('$') else {
        return Some(
            (!path.is_empty())
                .then(|| Step::Key(path.to_owned()))
                .into_iter()
                .collect(),
        );
    };
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some(quoted) = rest.strip_prefix(".\"") {
            quoted
                .split_once('"')
                .map(|(key, rest)| (Step::Key(key.to_owned()), rest))?
        } else if let Some(plain) = rest.strip_prefix('.') {
            match plain.split_at(plain.find(['.', '[']).unwrap_or(plain.len())) {
                ("" | "**", _) => return None,
                ("*", rest) => (Step::EveryField, rest),
                (key, rest) => (Step::Key(key.to_owned()), rest),
            }
        } else {
            match rest.strip_prefix('[')?.split_once(']')? {
                ("*", rest) => (Step::EveryItem, rest),
                (index, rest) => (
                    Step::Index(index.trim_start_matches('#').parse().ok()?),
                    rest,
                ),
            }
        };
        steps.push(step);
    }
    Some(steps)
}

fn follow<'a>(value: &'a Value, path: &[Step], found: &mut Vec<&'a Value>) {
    let Some((step, rest)) = path.split_first() else {
        return found.push(value);
    };
    let next = |value| follow(value, rest, found);
    match (step, value) {
        (Step::Key(key) | Step::Pointer(key), Value::Object(fields)) => {
            fields.get(key).into_iter().for_each(next)
        }
        (Step::Pointer(index), Value::Array(items)) => index
            .parse::<usize>()
            .ok()
            .and_then(|at| items.get(at))
            .into_iter()
            .for_each(next),
        (Step::Index(index), Value::Array(items)) => {
            let at = if *index < 0 {
                items.len() as i64 + index
            } else {
                *index
            };
            usize::try_from(at)
                .ok()
                .and_then(|at| items.get(at))
                .into_iter()
                .for_each(next);
        }
        (Step::EveryItem, Value::Array(items)) => items.iter().for_each(next),
        (Step::EveryField, Value::Object(fields)) => fields.values().for_each(next),
        _ => {}
    }
}

fn has_wildcard(path: &[Step]) -> bool {
    path.iter()
        .any(|step| matches!(step, Step::EveryItem | Step::EveryField))
}

/// One text for a plain path, and a list of them for a path with `*`.
fn extract(call: &Call, show: fn(&Value) -> Option<String>) -> Result<Expr> {
    if call
        .args
        .get(1)
        .and_then(Expr::as_text)
        .and_then(parse_path)
        .is_some_and(|path| has_wildcard(&path))
    {
        return find(call, true, list_of(VARCHAR), move |found| {
            Cell::Texts(
                found
                    .iter()
                    .map(|value| show(value).map(Into::into))
                    .collect(),
            )
        });
    }
    at_path(call, VARCHAR, move |found| {
        found.first().and_then(|value| show(value)).into()
    })
}

fn at_path(
    call: &Call,
    returns: DataType,
    result: impl Fn(&[&Value]) -> Cell<'static> + Send + Sync + 'static,
) -> Result<Expr> {
    find(call, false, returns, result)
}

fn find(
    call: &Call,
    wildcards: bool,
    returns: DataType,
    result: impl Fn(&[&Value]) -> Cell<'static> + Send + Sync + 'static,
) -> Result<Expr> {
    let by_index = call.args.len() == 2 && call.data_type(1).is_integer();
    let read_path = move |text: &str| {
        parse_path(text)
            .filter(|path| wildcards || !has_wildcard(path))
            .ok_or_else(|| failure(format!("the JSON path '{text}' is not supported here")))
    };
    let constant = call
        .args
        .get(1)
        .map_or(Some("$"), Expr::as_text)
        .map(read_path)
        .transpose()?;
    call.try_rows(
        &[
            Text,
            if by_index {
                super::Param::Integer
            } else {
                Text
            },
        ],
        returns,
        move |row| {
            let (document, mut found) = (parse(row.text(0))?, Vec::new());
            match &constant {
                Some(path) => follow(&document, path, &mut found),
                None if by_index => follow(&document, &[Step::Index(row.integer(1))], &mut found),
                None => follow(&document, &read_path(row.text(1))?, &mut found),
            }
            Ok(result(&found))
        },
    )
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "NULL",
        Value::Bool(_) => "BOOLEAN",
        Value::Number(number) if number.is_u64() => "UBIGINT",
        Value::Number(number) if number.is_i64() => "BIGINT",
        Value::Number(_) => "DOUBLE",
        Value::String(_) => "VARCHAR",
        Value::Array(_) => "ARRAY",
        Value::Object(_) => "OBJECT",
    }
}

fn to_json(value: AnyValue<'_>) -> Value {
    let text = |value: &AnyValue<'_>| {
        let mut text = String::new();
        write_value(&mut text, value);
        text
    };
    match value.into_static() {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(truth) => truth.into(),
        AnyValue::List(entries)
            if super::structure::map_types(&list_of(entries.dtype().clone())).is_some() =>
        {
            let entries = entries.rechunk();
            let pairs = entries
                .iter()
                .filter_map(|entry| match entry.into_static() {
                    AnyValue::StructOwned(pair) => {
                        Some((text(&pair.0[0]), to_json(pair.0[1].clone())))
                    }
                    _ => None,
                });
            Value::Object(pairs.collect())
        }
        AnyValue::List(items) => items.rechunk().iter().map(to_json).collect(),
        AnyValue::StructOwned(parts) => Value::Object(
            parts
                .1
                .iter()
                .map(|field| field.name.to_string())
                .zip(parts.0.into_iter().map(to_json))
                .collect(),
        ),
        number if crate::scalar::types::is_number(&number.dtype()) => text(&number)
            .parse()
            .map_or_else(|_| text(&number).into(), Value::Number),
        other => text(&other).into(),
    }
}
