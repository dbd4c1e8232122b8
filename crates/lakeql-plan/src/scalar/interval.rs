//! Intervals. One of fixed length is a Polars duration; one that may hold months, which Polars has
//! no type for, is a private struct of months and microseconds.

use lakeql_table::write_interval;
use polars::prelude::{
    self as pl, DataType, Field, IntoSeries, PolarsResult, Series, StructChunked,
};

use super::calendar::{
    self, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
};
use super::rows::{broadcast, height, logical, map_rows};
use super::types::DURATION;
use super::{Function, cast, failure};
use crate::error::Result;
use crate::tree::Expr;

const MONTHS: &str = "interval months";
const MICROS: &str = "interval microseconds";
/// What a month counts for where an interval must have one length.
pub(crate) const MICROS_PER_MONTH: i64 = 30 * MICROS_PER_DAY;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Interval {
    pub months: i64,
    pub micros: i64,
}

impl Interval {
    /// One of the unit with this name.
    pub fn unit(name: &str) -> Option<Self> {
        let (months, micros) = match name.to_ascii_lowercase().as_str() {
            "millennium" | "millennia" | "millenniums" | "millenium" | "mil" => (12_000, 0),
            "century" | "centuries" | "cent" | "c" => (1_200, 0),
            "decade" | "decades" | "dec" => (120, 0),
            "year" | "years" | "yr" | "yrs" | "y" => (12, 0),
            "quarter" | "quarters" => (3, 0),
            "month" | "months" | "mon" | "mons" => (1, 0),
            "week" | "weeks" | "w" => (0, 7 * MICROS_PER_DAY),
            "day" | "days" | "d" => (0, MICROS_PER_DAY),
            "hour" | "hours" | "hr" | "hrs" | "h" => (0, MICROS_PER_HOUR),
            "minute" | "minutes" | "min" | "mins" | "m" => (0, MICROS_PER_MINUTE),
            "second" | "seconds" | "sec" | "secs" | "s" => (0, MICROS_PER_SECOND),
            "millisecond" | "milliseconds" | "msec" | "msecs" | "ms" => (0, 1_000),
            "microsecond" | "microseconds" | "usec" | "usecs" | "us" => (0, 1),
            _ => return None,
        };
        Some(Self { months, micros })
    }

    pub fn in_micros(self) -> Option<i64> {
        self.months
            .checked_mul(MICROS_PER_MONTH)?
            .checked_add(self.micros)
    }

    /// The interval times `factor`. What is left of a month becomes days.
    pub fn times(self, factor: f64) -> Option<Self> {
        if factor.fract() == 0.0 && factor.abs() < 9e18 {
            return Some(Self {
                months: self.months.checked_mul(factor as i64)?,
                micros: self.micros.checked_mul(factor as i64)?,
            });
        }
        let months = self.months as f64 * factor;
        let micros =
            (self.micros as f64 * factor + months.fract() * MICROS_PER_MONTH as f64).round();
        (months.abs() < 2e9 && micros.abs() < 9e18).then_some(Self {
            months: months as i64,
            micros: micros as i64,
        })
    }

    pub fn literal(self) -> Expr {
        build(Expr::literal(self.months), Expr::literal(self.micros))
    }
}

/// Reads text such as `1 year 2.5 days 03:00:00` or `3 hours ago`.
pub(crate) fn parse(text: &str) -> Option<Interval> {
    let text = text.trim().trim_start_matches('@').trim_start();
    let (mut rest, sign) = text
        .strip_suffix(" ago")
        .map_or((text, 1.0), |rest| (rest, -1.0));
    let mut total = (!rest.is_empty()).then(Interval::default)?;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(
            rest.find(|c: char| !c.is_ascii_digit() && !"+-.:".contains(c))
                .unwrap_or(rest.len()),
        );
        let after = after.trim_start();
        let part = if number.contains(':') {
            rest = after;
            let micros = calendar::parse_clock(number.trim_start_matches(['+', '-']))? / 1_000;
            Interval {
                months: 0,
                micros: if number.starts_with('-') {
                    -micros
                } else {
                    micros
                },
            }
        } else {
            let (unit, after) = after.split_at(
                after
                    .find(|c: char| !c.is_ascii_alphabetic())
                    .unwrap_or(after.len()),
            );
            let unit = if unit.is_empty() && number == text {
                "second"
            } else {
                unit
            };
            rest = after.trim_start_matches([' ', ',']);
            Interval::unit(unit)?.times(number.parse().ok()?)?
        };
        total = Interval {
            months: total.months.checked_add(part.months)?,
            micros: total.micros.checked_add(part.micros)?,
        };
    }
    total.times(sign)
}

pub(crate) fn with_months() -> DataType {
    DataType::Struct(vec![
        Field::new(MONTHS.into(), DataType::Int64),
        Field::new(MICROS.into(), DataType::Int64),
    ])
}

pub(crate) fn has_months(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(fields) if fields.len() == 2 && fields[0].name == MONTHS)
}

pub(crate) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Duration(_)) || has_months(data_type)
}

/// An interval from two `BIGINT`s.
pub(crate) fn build(months: Expr, micros: Expr) -> Expr {
    if months.as_integer() == Some(0) {
        return Function::new("to_microseconds", DURATION)
            .kernel(vec![micros], |args| logical(args[0].clone(), &DURATION));
    }
    Function::new("interval", with_months()).kernel(vec![months, micros], pack)
}

/// The months and the microseconds of an interval, as `BIGINT`s.
pub(crate) fn parts(interval: &Expr) -> (Expr, Expr) {
    let part = |name, at: usize| {
        Function::new(name, DataType::Int64).kernel(vec![interval.clone()], move |args| {
            Ok(unpack(&args[0])?[at].clone())
        })
    };
    let months = if has_months(interval.data_type()) {
        part("months", 0)
    } else {
        Expr::literal(0_i64)
    };
    (months, part("microseconds", 1))
}

/// `CAST(value AS INTERVAL)`, as a duration where the value is known to hold no months.
pub(crate) fn from_value(value: Expr, lenient: bool) -> Result<Expr> {
    if is_interval(value.data_type()) {
        return Ok(value);
    }
    if let Some(interval) = value.as_text().and_then(parse) {
        return Ok(interval.literal());
    }
    let to = if value.is_null() {
        DURATION
    } else {
        with_months()
    };
    if lenient {
        super::try_cast(value, &to)
    } else {
        cast(value, &to)
    }
}

/// `INTERVAL (count) unit`
pub(crate) fn count_of(unit: &str, count: Expr) -> Result<Expr> {
    let one =
        Interval::unit(unit).ok_or_else(|| crate::PlanError::unknown("unit of time", unit))?;
    let count = cast(count, &DataType::Float64)?;
    // Only seconds and their parts keep a fraction.
    let whole = one.months > 0 || one.micros > MICROS_PER_SECOND;
    Ok(scale(
        &one.literal(),
        if whole {
            super::functions::call("trunc", vec![count])?
        } else {
            count
        },
    ))
}

/// The interval times a `DOUBLE`.
pub(crate) fn scale(interval: &Expr, factor: Expr) -> Expr {
    let (months, micros) = parts(interval);
    let part = |name, pick: fn(Interval) -> i64| {
        Function::new(name, DataType::Int64).fallible().rows(
            vec![months.clone(), micros.clone(), factor.clone()],
            move |row| {
                let scaled = Interval {
                    months: row.integer(0),
                    micros: row.integer(1),
                }
                .times(row.float(2));
                Ok(pick(scaled.ok_or_else(|| failure("the interval is out of range"))?).into())
            },
        )
    };
    let scaled_months = if has_months(interval.data_type()) {
        part("scaled_months", |scaled| scaled.months)
    } else {
        months.clone()
    };
    build(
        scaled_months,
        part("scaled_microseconds", |scaled| scaled.micros),
    )
}

fn pack(parts: &[Series]) -> PolarsResult<Series> {
    let rows = height(parts);
    let fields = [
        broadcast(&parts[0], rows).with_name(MONTHS.into()),
        broadcast(&parts[1], rows).with_name(MICROS.into()),
    ];
    let present = (fields[0].is_not_null() & fields[1].is_not_null())
        .rechunk()
        .downcast_as_array()
        .values()
        .clone();
    let packed = StructChunked::from_series(pl::PlSmallStr::EMPTY, rows, fields.iter())?
        .rechunk()
        .into_owned();
    Ok(packed.with_outer_validity(Some(present)).into_series())
}

fn unpack(series: &Series) -> PolarsResult<Vec<Series>> {
    Ok(match series.dtype() {
        DataType::Struct(_) => series.struct_()?.fields_as_series(),
        _ => vec![
            pl::Scalar::from(0_i64).into_series(pl::PlSmallStr::EMPTY),
            series.to_physical_repr().into_owned(),
        ],
    })
}

/// Converts to or from the type that holds months.
pub(super) fn convert(series: &Series, to: &DataType) -> PolarsResult<Series> {
    if series.dtype().is_string() {
        let part = |pick: fn(Interval) -> i64| {
            map_rows(
                std::slice::from_ref(series),
                &DataType::Int64,
                true,
                &|row| Ok(parse(row.text(0)).map(pick).into()),
            )
        };
        return pack(&[
            part(|interval| interval.months)?,
            part(|interval| interval.micros)?,
        ]);
    }
    let parts = unpack(series)?;
    if has_months(to) {
        return pack(&parts);
    }
    map_rows(&parts, to, true, &|row| {
        let interval = Interval {
            months: row.integer(0),
            micros: row.integer(1),
        };
        if !to.is_string() {
            return Ok(interval.in_micros().into());
        }
        let mut text = String::new();
        let months =
            i32::try_from(interval.months).map_err(|_| failure("the interval is out of range"))?;
        write_interval(&mut text, months, i128::from(interval.micros) * 1_000);
        Ok(text.into())
    })
}
