//! Converts columns between types, rounding and failing as DuckDB does.

use lakeql_table::write_value;
use polars::prelude::*;

use super::arithmetic::{power_of_ten, rounded_division, to_float};
use super::calendar::{self, MICROS_PER_DAY};
use super::rows::{Cell, logical, map_rows};
use super::types::{digits, is_moment, sql_type};
use super::{cast, failure, interval, lists};
use crate::type_name;

/// `series` as `to`. A value that does not fit is NULL if `lenient`, and else an error naming it.
pub(super) fn convert(series: &Series, to: &DataType, lenient: bool) -> PolarsResult<Series> {
    let converted = attempt(series, to, lenient)?;
    if lenient || converted.null_count() == series.null_count() {
        return Ok(converted);
    }
    let lost = series.filter(&(converted.is_null() & series.is_not_null()))?;
    let mut value = String::new();
    write_value(&mut value, &lost.get(0)?);
    let value: String = value.chars().take(100).collect();
    Err(failure(if series.dtype().is_string() {
        format!(
            "cannot convert '{value}' to {}; TRY_CAST gives NULL for such values",
            type_name(to)
        )
    } else {
        format!("{value} is out of range for {}", type_name(to))
    }))
}

fn attempt(series: &Series, to: &DataType, lenient: bool) -> PolarsResult<Series> {
    use DataType::*;
    let from = series.dtype();
    let args = std::slice::from_ref(series);
    match (from, to) {
        _ if from == to => Ok(series.clone()),
        (Null, _) => Ok(Series::full_null(PlSmallStr::EMPTY, series.len(), to)),
        (Array(item, _), _) => attempt(&series.cast(&List(item.clone()))?, to, lenient),
        _ if interval::has_months(from) || interval::has_months(to) => {
            interval::convert(series, to)
        }
        (List(_), List(item)) => {
            // Dropping hidden items first keeps them from failing the conversion.
            let lists = lists::Lists::new(series)?;
            let visible = lists::Lists::gather(&lists.items, series.len(), |row, picked| {
                Ok(lists.range(row).map(|range| picked.extend(range)).is_some())
            })?;
            Ok(visible
                .list()?
                .apply_to_inner(&|items| convert(&items, item, lenient))?
                .into_series())
        }
        (Struct(from), Struct(to)) => {
            let sources = series.struct_()?.fields_as_series();
            let fields = cast::matching_fields(from, to)
                .into_iter()
                .flatten()
                .zip(to);
            let fields = fields.map(|(at, field)| {
                Ok(convert(&sources[at], &field.dtype, lenient)?.with_name(field.name.clone()))
            });
            let fields = fields.collect::<PolarsResult<Vec<_>>>()?;
            let result =
                StructChunked::from_series(PlSmallStr::EMPTY, series.len(), fields.iter())?
                    .rechunk()
                    .into_owned();
            Ok(result
                .with_outer_validity(series.rechunk_validity())
                .into_series())
        }
        (Categorical(..) | Enum(..) | Float16, _) => {
            attempt(&series.cast(&sql_type(from))?, to, lenient)
        }
        (_, String) if from.is_integer() || from.is_bool() => series.cast(to),
        (_, String) => map_rows(args, to, true, &|row| {
            let mut text = std::string::String::new();
            write_value(&mut text, &row.value(0)?);
            Ok(text.into())
        }),
        (String, List(item)) => {
            let texts = map_rows(args, &List(Box::new(String)), true, &|row| {
                Ok(split_list(row.text(0)))
            })?;
            attempt(&texts, &List(item.clone()), lenient)
        }
        (String, _) => parse(series, to),
        (Date | Datetime(..), _) => between_moments(series, to),
        (_, Boolean) => Ok(attempt(series, &Float64, lenient)?
            .f64()?
            .not_equal(0.0)
            .into_series()),
        (Boolean, _) => attempt(&series.cast(&Int8)?, to, lenient),
        (Decimal(_, scale), Float32 | Float64) => {
            let divisor = power_of_ten(*scale) as f64;
            let floats: Float64Chunked =
                arity::unary_elementwise_values(series.decimal()?.physical(), |value| {
                    to_float(value) / divisor
                });
            floats.into_series().cast(to)
        }
        (Float64, Float32) => map_rows(args, to, true, &|row| {
            let value = row.float(0);
            Ok(((value as f32).is_finite() || !value.is_finite())
                .then_some(value)
                .into())
        }),
        (Float32 | Float64, Decimal(precision, scale)) => map_rows(args, to, true, &|row| {
            let scaled = (row.float(0) * power_of_ten(*scale) as f64).round();
            Ok((scaled.abs() < power_of_ten(*precision) as f64)
                .then_some(scaled as i128)
                .into())
        }),
        (Float32 | Float64, _) if to.is_integer() => map_rows(args, &Float64, true, &|row| {
            Ok(row.float(0).round_ties_even().into())
        })?
        .cast(to),
        (Decimal(..), _) | (_, Decimal(..)) => rescale(series, to),
        _ => series.cast(to),
    }
}

/// Between exact numbers, of which at least one is a decimal.
fn rescale(series: &Series, to: &DataType) -> PolarsResult<Series> {
    let scale_of = |data_type| digits(data_type).map_or(0, |(_, scale)| scale);
    let (old, new) = (scale_of(series.dtype()), scale_of(to));
    let unscaled = series.to_physical_repr().cast(&DataType::Int128)?;
    let factor = power_of_ten(old.abs_diff(new));
    if cast::widens(series.dtype(), to) {
        let scaled = if factor == 1 {
            unscaled
        } else {
            unscaled
                .i128()?
                .apply_values(|value| value.wrapping_mul(factor))
                .into_series()
        };
        return logical(scaled, to);
    }
    let bound = if let DataType::Decimal(precision, _) = to {
        power_of_ten(*precision).unsigned_abs()
    } else {
        u128::MAX
    };
    let scaled = unscaled.i128()?.apply(|value| {
        let scaled = if new >= old {
            value?.checked_mul(factor)?
        } else {
            rounded_division(value?, factor)
        };
        (scaled.unsigned_abs() < bound).then_some(scaled)
    });
    if to.is_decimal() {
        logical(scaled.into_series(), to)
    } else {
        scaled.into_series().cast(to)
    }
}

fn nanos_per_tick(data_type: &DataType) -> i64 {
    match data_type {
        DataType::Date => MICROS_PER_DAY * 1_000,
        DataType::Datetime(TimeUnit::Milliseconds, _) => 1_000_000,
        DataType::Datetime(TimeUnit::Microseconds, _) | DataType::Duration(_) => 1_000,
        _ => 1,
    }
}

fn between_moments(series: &Series, to: &DataType) -> PolarsResult<Series> {
    let (old, new) = (nanos_per_tick(series.dtype()), nanos_per_tick(to));
    let ticks = series.to_physical_repr().cast(&DataType::Int64)?;
    let ticks = ticks.i64()?;
    let ticks = if !is_moment(to) {
        ticks.apply_values(|ticks| ticks.rem_euclid(nanos_per_tick(&DataType::Date) / old) * old)
    } else if old > new {
        ticks.apply(|ticks| ticks?.checked_mul(old / new))
    } else {
        ticks.apply_values(|ticks| ticks.div_euclid(new / old))
    };
    logical(ticks.into_series(), to)
}

fn parse(series: &Series, to: &DataType) -> PolarsResult<Series> {
    let args = std::slice::from_ref(series);
    if to.is_integer() {
        return map_rows(args, &DataType::Int128, true, &|row| {
            Ok(parse_integer(row.text(0).trim()).into())
        })?
        .cast(to);
    }
    map_rows(args, to, true, &|row| {
        let text = row.text(0).trim();
        Ok(match to {
            DataType::Boolean => {
                let is_one_of =
                    |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
                let truth = is_one_of(["true", "t", "yes", "y", "1"]);
                (truth || is_one_of(["false", "f", "no", "n", "0"]))
                    .then_some(truth)
                    .into()
            }
            DataType::Float32 => without_underscores(text)
                .parse::<f32>()
                .ok()
                .map(f64::from)
                .into(),
            DataType::Float64 => without_underscores(text).parse::<f64>().ok().into(),
            DataType::Decimal(precision, scale) => parse_scaled(text, *scale)
                .filter(|value| value.abs() < power_of_ten(*precision))
                .into(),
            DataType::Binary => parse_bytes(row.text(0)).into(),
            DataType::Duration(_) => interval::parse(text)
                .and_then(interval::Interval::in_micros)
                .into(),
            DataType::Time => calendar::parse_time(text).into(),
            DataType::Date => calendar::parse_timestamp(text)
                .map(|moment| moment.days)
                .into(),
            _ => {
                let nanos = calendar::parse_timestamp(text)
                    .map(|moment| moment.nanos(matches!(to, DataType::Datetime(_, Some(_)))));
                nanos
                    .and_then(|nanos| {
                        i64::try_from(nanos.div_euclid(nanos_per_tick(to).into())).ok()
                    })
                    .into()
            }
        })
    })
}

/// Drops underscores that stand between digits.
fn without_underscores(text: &str) -> std::borrow::Cow<'_, str> {
    let digit_at = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let grouped = text.contains('_')
        && text
            .match_indices('_')
            .all(|(at, _)| digit_at(at.wrapping_sub(1)) && digit_at(at + 1));
    if grouped {
        text.replace('_', "").into()
    } else {
        text.into()
    }
}

fn parse_integer(text: &str) -> Option<i128> {
    match text.get(..2) {
        Some("0x" | "0X") => u64::from_str_radix(&text[2..], 16).ok().map(i128::from),
        Some("0b" | "0B") => u64::from_str_radix(&text[2..], 2).ok().map(i128::from),
        _ => text.parse().ok().or_else(|| parse_scaled(text, 0)),
    }
}

/// A decimal numeral times `10^scale`, rounded half away from zero.
fn parse_scaled(text: &str, scale: usize) -> Option<i128> {
    let text = without_underscores(text);
    let (mantissa, exponent) = text
        .split_once(['e', 'E'])
        .map_or(Some((&*text, 0)), |(mantissa, exponent)| {
            Some((mantissa, exponent.parse::<i16>().ok()?))
        })?;
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes());
    if whole.len() + fraction.len() == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent) + scale as i64;
    let mut value = 0_i128;
    for _ in 0..kept {
        value = value
            .checked_mul(10)?
            .checked_add(digits.next().map_or(0, |digit| i128::from(digit - b'0')))?;
    }
    let value = value.checked_add(i128::from(
        kept >= 0 && digits.next().is_some_and(|digit| digit >= b'5'),
    ))?;
    Some(if mantissa.starts_with('-') {
        -value
    } else {
        value
    })
}

/// ASCII text in which `\xNN` stands for any byte.
fn parse_bytes(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.is_ascii().then(|| text.split('\\'))?;
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(piece.strip_prefix('x')?.get(..2)?, 16).ok()?);
        bytes.extend(&piece.as_bytes()[3..]);
    }
    Some(bytes)
}

/// The items of `[a, 'b', NULL]`, or NULL for text that is no flat list.
fn split_list(text: &str) -> Cell<'_> {
    let Some(inner) = text
        .trim()
        .strip_prefix('[')
        .and_then(|text| text.strip_suffix(']'))
    else {
        return Cell::Null;
    };
    let (mut items, mut rest) = (Vec::new(), inner.trim());
    while !rest.is_empty() {
        let Some((item, after)) = first_item(rest) else {
            return Cell::Null;
        };
        items.push(item.map(Into::into));
        rest = after.trim_start();
    }
    Cell::Texts(items)
}

fn first_item(text: &str) -> Option<(Option<String>, &str)> {
    let Some(quote) = text
        .chars()
        .next()
        .filter(|first| ['\'', '"'].contains(first))
    else {
        let (item, rest) = text.split_once(',').unwrap_or((text, ""));
        let plain = !item.contains(['[', ']', '{', '}', '(', ')', '\'', '"']);
        return plain.then(|| {
            (
                Some(item.trim().to_owned()).filter(|item| !item.eq_ignore_ascii_case("null")),
                rest,
            )
        });
    };
    let (mut item, mut characters) = (String::new(), text[1..].chars());
    loop {
        match characters.next()? {
            '\\' => item.push(characters.next()?),
            character if character == quote => break,
            character => item.push(character),
        }
    }
    let rest = characters.as_str().trim_start();
    Some((
        Some(item),
        if rest.is_empty() {
            rest
        } else {
            rest.strip_prefix(',')?
        },
    ))
}
