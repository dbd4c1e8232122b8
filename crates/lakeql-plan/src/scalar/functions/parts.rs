//! The parts of dates, times and intervals: `year(d)`, `extract(year FROM d)` and `date_part`.

use chrono::{Datelike, NaiveDateTime, Timelike};
use polars::prelude::DataType::{self, Float64, Int64};

use super::Param::Moment;
use super::{Call, Entry};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::calendar::{
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, civil,
};
use crate::scalar::interval::{self, Interval, MICROS_PER_MONTH};
use crate::scalar::types::TIMESTAMP;
use crate::scalar::{Function, logical};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("date_part datepart", 2..=2, |call| {
        part(
            &Call {
                name: call.name,
                args: vec![call.args[1].clone()],
            },
            &call.constant_text(0)?.to_ascii_lowercase(),
        )
    }),
    (
        "millennium century decade year quarter month week day hour minute second millisecond microsecond epoch \
         dayofmonth dayofweek weekday isodow dayofyear weekofyear isoyear yearweek",
        1..=1,
        |call| part(call, call.name),
    ),
    ("dayname", 1..=1, |call| {
        call.try_rows(&[Moment], DataType::String, |row| {
            Ok(civil(row.integer(0))?.format("%A").to_string().into())
        })
    }),
    ("monthname", 1..=1, |call| {
        call.try_rows(&[Moment], DataType::String, |row| {
            Ok(civil(row.integer(0))?.format("%B").to_string().into())
        })
    }),
];

fn part(call: &Call, name: &str) -> Result<Expr> {
    let unknown = || {
        PlanError::invalid(format!(
            "{} has no part `{name}`",
            crate::type_name(call.data_type(0))
        ))
    };
    let unit = Interval::unit(name).map(|unit| (unit.months, unit.micros));
    let function = |returns| Function::new(name.to_owned(), returns);
    let args = match call.data_type(0) {
        DataType::Time => vec![function(TIMESTAMP).kernel(call.args.clone(), |args| {
            logical(&args[0].to_physical_repr().into_owned() / 1_000, &TIMESTAMP)
        })],
        data_type if interval::is_interval(data_type) => {
            <[Expr; 2]>::from(interval::parts(&call.args[0])).into()
        }
        _ => vec![call.arg(0, Moment)?],
    };
    if name == "epoch" {
        return Ok(function(Float64).rows(args, |row| {
            let (months, micros) = if row.count() == 2 {
                (row.integer(0), row.integer(1))
            } else {
                (0, row.integer(0))
            };
            let month_days = (months / 12) as f64 * 365.25
                + (months % 12 * MICROS_PER_MONTH / MICROS_PER_DAY) as f64;
            Ok((month_days * 86_400.0 + micros as f64 / 1e6).into())
        }));
    }
    if args.len() == 2 {
        let unit = unit.ok_or_else(unknown)?;
        return Ok(function(Int64).rows(args, move |row| {
            Ok(interval_part(row.integer(0), row.integer(1), unit).into())
        }));
    }
    if *call.data_type(0) == DataType::Time
        && !unit.is_some_and(|(months, micros)| months == 0 && micros < MICROS_PER_DAY)
    {
        return Err(unknown());
    }
    let read = moment_part(name, unit).ok_or_else(unknown)?;
    Ok(function(Int64).rows(args, move |row| Ok(read(civil(row.integer(0))?).into())))
}

fn interval_part(months: i64, micros: i64, unit: (i64, i64)) -> i64 {
    match unit {
        (1, _) => months % 12,
        (3, _) => months % 12 / 3 + 1,
        (0, unit @ MICROS_PER_DAY..) => micros / unit,
        (0, MICROS_PER_HOUR) => micros % MICROS_PER_DAY / MICROS_PER_HOUR,
        (0, MICROS_PER_MINUTE) => micros % MICROS_PER_HOUR / MICROS_PER_MINUTE,
        (0, unit) => micros % MICROS_PER_MINUTE / unit,
        (unit, _) => months / unit,
    }
}

fn moment_part(name: &str, unit: Option<(i64, i64)>) -> Option<fn(NaiveDateTime) -> i64> {
    const MICROS_PER_WEEK: i64 = 7 * MICROS_PER_DAY;
    /// Centuries and millennia start with the year 1, and there is no zeroth.
    fn era(at: NaiveDateTime, years: i64) -> i64 {
        let year = i64::from(at.year());
        if year > 0 {
            (year - 1) / years + 1
        } else {
            year / years - 1
        }
    }
    fn micros(at: NaiveDateTime) -> i64 {
        i64::from(at.second()) * MICROS_PER_SECOND + i64::from(at.nanosecond()) / 1_000
    }
    Some(match (name, unit) {
        (_, Some((12_000, _))) => |at| era(at, 1_000),
        (_, Some((1_200, _))) => |at| era(at, 100),
        (_, Some((120, _))) => |at| (at.year() / 10).into(),
        (_, Some((12, _))) => |at| at.year().into(),
        (_, Some((3, _))) => |at| (at.month0() / 3 + 1).into(),
        (_, Some((1, _))) => |at| at.month().into(),
        ("weekofyear" | "isoweek", _) | (_, Some((_, MICROS_PER_WEEK))) => {
            |at| at.iso_week().week().into()
        }
        ("dayofmonth", _) | (_, Some((_, MICROS_PER_DAY))) => |at| at.day().into(),
        (_, Some((_, MICROS_PER_HOUR))) => |at| at.hour().into(),
        (_, Some((_, MICROS_PER_MINUTE))) => |at| at.minute().into(),
        (_, Some((_, MICROS_PER_SECOND))) => |at| at.second().into(),
        (_, Some((_, 1_000))) => |at| micros(at) / 1_000,
        (_, Some((_, 1))) => micros,
        ("dayofweek" | "weekday" | "dow", _) => |at| at.weekday().num_days_from_sunday().into(),
        ("isodow", _) => |at| at.weekday().number_from_monday().into(),
        ("dayofyear" | "doy", _) => |at| at.ordinal().into(),
        ("isoyear", _) => |at| at.iso_week().year().into(),
        ("yearweek", _) => {
            |at| i64::from(at.iso_week().year()) * 100 + i64::from(at.iso_week().week())
        }
        _ => return None,
    })
}
