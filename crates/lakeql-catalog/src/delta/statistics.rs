//! The JSON statistics of `add` actions as bounds, widened wherever writers round or cut them.

use std::collections::HashMap;
use std::fmt;

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use delta_kernel::arrow::array::{Array, StringArray};
use lakeql_scan::{Bounds, Statistics, Value};
use polars::prelude::{DataType, PlSmallStr};
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// 1973, before which some zones had offsets with seconds, which writers leave out.
const WHOLE_MINUTE_OFFSETS: i64 = 94_694_400_000_000;
/// 1583, before which writers disagree on the calendar.
const GREGORIAN_DAYS: i64 = -141_349;
const DAY_MICROS: i64 = 86_400_000_000;

pub(super) struct FileStatistics {
    /// One text for each file, in the order of the file set.
    pub texts: Vec<StringArray>,
    /// Each column's key in the statistics, and its type.
    pub columns: HashMap<PlSmallStr, (String, DataType)>,
}

impl Statistics for FileStatistics {
    fn bounds(&self, column: &str) -> Option<Vec<Bounds>> {
        let (key, dtype) = self.columns.get(column).filter(|it| !it.1.is_nested())?;
        let parse = |text: Option<&str>| {
            let mut json = serde_json::Deserializer::from_str(text?);
            Some(json.deserialize_map(ColumnOf(key)).ok()?.bounds(dtype))
        };
        let files = self.texts.par_iter().flat_map(|texts| {
            let text = |row| texts.is_valid(row).then(|| texts.value(row));
            let rows = (0..texts.len()).into_par_iter().with_min_len(256);
            rows.map(move |row| parse(text(row)).unwrap_or_default())
        });
        Some(files.collect())
    }
}

/// How many rows the file stores, deleted ones included.
pub(super) fn stored_rows(text: &str) -> Option<u64> {
    #[derive(Deserialize)]
    struct Count {
        #[serde(rename = "numRecords")]
        rows: u64,
    }
    // Nearly every writer puts the count first, which spares reading the rest.
    let leading = text.strip_prefix("{\"numRecords\":");
    let leading = leading.and_then(|rest| rest.split([',', '}']).next()?.parse().ok());
    leading.or_else(|| Some(serde_json::from_str::<Count>(text).ok()?.rows))
}

#[derive(Default)]
struct Found<'a> {
    rows: Option<u64>,
    min: Option<&'a RawValue>,
    max: Option<&'a RawValue>,
    nulls: Option<&'a RawValue>,
}

impl Found<'_> {
    fn bounds(&self, dtype: &DataType) -> Bounds {
        let nulls = self.nulls.and_then(|it| it.get().parse::<u64>().ok());
        let values = nulls.is_none() || nulls != self.rows;
        Bounds {
            min: self.min.and_then(|it| limit(it.get(), dtype, -1)),
            max: self.max.and_then(|it| limit(it.get(), dtype, 1)),
            values,
            nulls: nulls != Some(0),
            nans: values && dtype.is_float(),
        }
    }
}

/// A limit that is surely no narrower than the values. `outward` is -1 for a minimum, else 1.
fn limit(json: &str, dtype: &DataType, outward: i64) -> Option<Value> {
    let text = || serde_json::from_str::<String>(json).ok();
    let number = || json.trim_matches('"').parse::<f64>().ok();
    Some(match dtype {
        DataType::Boolean => Value::Integer(json.parse::<bool>().ok()?.into()),
        // The column may have been single precision when this was written.
        DataType::Float32 | DataType::Float64 => match number()? as f32 {
            near if outward < 0 => Value::Float(near.next_down().into()),
            near => Value::Float(near.next_up().into()),
        },
        // Some writers pass decimals through a double.
        DataType::Decimal(_, scale) => {
            let unscaled = number().filter(|it| it.is_finite())? * 10f64.powi(*scale as i32);
            let slack = (unscaled.abs() * 1e-14).round();
            Value::Integer((unscaled.round() + outward as f64 * slack) as i128)
        }
        // Long text is cut to a prefix, with or without a last character that makes up for it.
        DataType::String => {
            let mut bytes = text()?.into_bytes();
            if outward > 0 {
                let tie_breakers = ["\u{7f}", "\u{fffd}"];
                let cut = tie_breakers
                    .iter()
                    .find(|it| bytes.ends_with(it.as_bytes()));
                bytes.truncate(bytes.len() - cut.map_or(0, |it| it.len()));
                bytes.push(0xff);
            }
            Value::Bytes(bytes)
        }
        DataType::Date => {
            let days = i64::from(text()?.parse::<NaiveDate>().ok()?.to_epoch_days());
            Value::Integer((days >= GREGORIAN_DAYS).then_some(days)?.into())
        }
        // Times are cut to milliseconds.
        DataType::Datetime(..) => {
            let micros = timestamp(&text()?).filter(|it| *it >= GREGORIAN_DAYS * DAY_MICROS)?;
            let slack = if micros < WHOLE_MINUTE_OFFSETS {
                60_000_000
            } else {
                999
            };
            Value::Integer((micros + outward * slack).into())
        }
        _ if dtype.is_integer() => Value::Integer(json.parse().ok()?),
        _ => return None,
    })
}

fn timestamp(text: &str) -> Option<i64> {
    if let Ok(moment) = DateTime::parse_from_rfc3339(text) {
        return Some(moment.timestamp_micros());
    }
    let local: NaiveDateTime = text.replacen(' ', "T", 1).parse().ok()?;
    Some(local.and_utc().timestamp_micros())
}

/// Reads what a file's statistics say of one column, and builds nothing of the others.
struct ColumnOf<'k>(&'k str);

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Section {
    NumRecords,
    MinValues,
    MaxValues,
    NullCount,
    #[serde(other)]
    Other,
}

impl<'de> Visitor<'de> for ColumnOf<'_> {
    type Value = Found<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a file's statistics")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Found<'de>, A::Error> {
        let mut found = Found::default();
        while let Some(section) = map.next_key()? {
            match section {
                Section::NumRecords => found.rows = map.next_value()?,
                Section::MinValues => found.min = map.next_value_seed(Member(self.0))?,
                Section::MaxValues => found.max = map.next_value_seed(Member(self.0))?,
                Section::NullCount => found.nulls = map.next_value_seed(Member(self.0))?,
                Section::Other => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(found)
    }
}

/// Picks the value under one key of an object.
struct Member<'k>(&'k str);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Member<'_> {
    type Value = Option<&'de RawValue>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of columns")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(Key(key)) = map.next_key()? {
            match key == self.0 {
                true => found = Some(map.next_value()?),
                false => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(found)
    }
}
