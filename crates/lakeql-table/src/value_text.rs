//! Values as text. `CAST(x AS VARCHAR)` and every text output share this one spelling.

use std::fmt::{LowerExp, Write};

use chrono::{DateTime, Datelike, NaiveDate};
use polars::prelude::{AnyValue, Series, TimeUnit};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// Appends `value` as DuckDB spells it. Times with a zone are shown in UTC; a NULL is `NULL`.
///
/// ```
/// use polars::prelude::AnyValue;
///
/// let mut text = String::new();
/// lakeql_table::write_value(&mut text, &AnyValue::Float64(1e16));
/// assert_eq!(text, "1e+16");
/// ```
pub fn write_value(out: &mut String, value: &AnyValue<'_>) {
    match value {
        AnyValue::Null => out.push_str("NULL"),
        AnyValue::Float16(number) => write_float(out, f32::from(*number)),
        AnyValue::Float32(number) => write_float(out, *number),
        AnyValue::Float64(number) => write_float(out, *number),
        AnyValue::Decimal(unscaled, _, scale) => write_decimal(out, *unscaled, *scale),
        AnyValue::Binary(bytes) => write_bytes(out, bytes),
        AnyValue::BinaryOwned(bytes) => write_bytes(out, bytes),
        AnyValue::Date(days) => write_date(out, i128::from(*days)),
        AnyValue::Time(nanos) => write_time(out, i128::from(*nanos)),
        AnyValue::Datetime(ticks, unit, zone) => {
            write_timestamp(out, nanos(*ticks, *unit), zone.is_some());
        }
        AnyValue::DatetimeOwned(ticks, unit, zone) => {
            write_timestamp(out, nanos(*ticks, *unit), zone.is_some());
        }
        AnyValue::Duration(ticks, unit) => write_interval(out, 0, nanos(*ticks, *unit)),
        AnyValue::List(items) | AnyValue::Array(items, _) => write_list(out, items),
        AnyValue::Struct(..) => write_value(out, &value.clone().into_static()),
        AnyValue::StructOwned(parts) => {
            out.push('{');
            for (index, (value, field)) in parts.0.iter().zip(&parts.1).enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_quoted(out, &field.name);
                out.push_str(": ");
                write_member(out, value);
            }
            out.push('}');
        }
        other => match other.get_str() {
            Some(text) => out.push_str(text),
            None => _ = write!(out, "{other}"),
        },
    }
}

/// Appends an interval of whole months and a fixed length of time: `1 year 2 days 03:00:00`.
pub fn write_interval(out: &mut String, months: i32, nanos: i128) {
    let start = out.len();
    let months = i128::from(months);
    for (count, unit) in [
        (months / 12, "year"),
        (months % 12, "month"),
        (nanos / NANOS_PER_DAY, "day"),
    ] {
        if count != 0 {
            let gap = if out.len() > start { " " } else { "" };
            let plural = if count.abs() == 1 { "" } else { "s" };
            _ = write!(out, "{gap}{count} {unit}{plural}");
        }
    }
    let rest = nanos % NANOS_PER_DAY;
    if rest != 0 || out.len() == start {
        out.push_str(if out.len() > start { " " } else { "" });
        out.push_str(if rest < 0 { "-" } else { "" });
        write_time(out, rest.abs());
    }
}

fn nanos(ticks: i64, unit: TimeUnit) -> i128 {
    i128::from(ticks)
        * match unit {
            TimeUnit::Nanoseconds => 1,
            TimeUnit::Microseconds => 1_000,
            TimeUnit::Milliseconds => 1_000_000,
        }
}

fn write_float<F: Into<f64> + std::fmt::Debug + LowerExp + Copy>(out: &mut String, number: F) {
    if number.into().is_nan() {
        return out.push_str("nan");
    }
    let start = out.len();
    // `Debug` switches to an exponent at the same sizes as DuckDB, but spells it more tersely.
    _ = write!(out, "{number:?}");
    if let Some(at) = out[start..].find('e').map(|at| start + at + 1) {
        let exponent: i32 = out[at..].parse().unwrap_or_default();
        out.truncate(at);
        _ = write!(out, "{exponent:+03}");
    }
}

fn write_decimal(out: &mut String, unscaled: i128, scale: usize) {
    out.push_str(if unscaled < 0 { "-" } else { "" });
    _ = write!(
        out,
        "{:0width$}",
        unscaled.unsigned_abs(),
        width = scale + 1
    );
    if scale > 0 {
        out.insert(out.len() - scale, '.');
    }
}

fn write_bytes(out: &mut String, bytes: &[u8]) {
    for &byte in bytes {
        if (b' '..=b'~').contains(&byte) && !b"\\'\"".contains(&byte) {
            out.push(char::from(byte));
        } else {
            _ = write!(out, "\\x{byte:02X}");
        }
    }
}

fn write_date(out: &mut String, days: i128) {
    // The calendar repeats every 400 years, which brings any year into chrono's range.
    const DAYS_PER_CYCLE: i128 = 146_097;
    let seconds = (days.rem_euclid(DAYS_PER_CYCLE) * 86_400) as i64;
    let date = DateTime::from_timestamp(seconds, 0).map_or(NaiveDate::MIN, |at| at.date_naive());
    let year = i128::from(date.year()) + days.div_euclid(DAYS_PER_CYCLE) * 400;
    let (year, era) = if year > 0 {
        (year, "")
    } else {
        (1 - year, " (BC)")
    };
    _ = write!(out, "{year:04}-{:02}-{:02}{era}", date.month(), date.day());
}

fn write_time(out: &mut String, nanos: i128) {
    let (seconds, fraction) = (
        (nanos / NANOS_PER_SECOND) as u64,
        (nanos % NANOS_PER_SECOND) as u32,
    );
    _ = write!(
        out,
        "{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    );
    if fraction != 0 {
        _ = write!(out, ".{fraction:09}");
        out.truncate(out.trim_end_matches('0').len());
    }
}

fn write_timestamp(out: &mut String, nanos: i128, zoned: bool) {
    write_date(out, nanos.div_euclid(NANOS_PER_DAY));
    out.push(' ');
    write_time(out, nanos.rem_euclid(NANOS_PER_DAY));
    out.push_str(if zoned { "+00" } else { "" });
}

fn write_list(out: &mut String, items: &Series) {
    out.push('[');
    for (index, item) in items.rechunk().iter().enumerate() {
        out.push_str(if index == 0 { "" } else { ", " });
        write_member(out, &item);
    }
    out.push(']');
}

/// Writes a member of a list or struct, in quotes if it could be mistaken for punctuation or NULL.
fn write_member(out: &mut String, value: &AnyValue<'_>) {
    let start = out.len();
    write_value(out, value);
    let text = &out[start..];
    let unclear = text.is_empty()
        || text.trim() != text
        || text.eq_ignore_ascii_case("null")
        || text.contains([',', '\'', '"', ':', '=', '(', ')', '[', ']', '{', '}']);
    if unclear && !value.is_null() && !value.dtype().is_nested() {
        let text = out.split_off(start);
        write_quoted(out, &text);
    }
}

fn write_quoted(out: &mut String, text: &str) {
    out.push('\'');
    for character in text.chars() {
        if matches!(character, '\'' | '\\') {
            out.push('\\');
        }
        out.push(character);
    }
    out.push('\'');
}
