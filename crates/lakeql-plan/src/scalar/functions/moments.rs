//! Making, truncating, subtracting and shifting dates and timestamps.

use chrono::{Datelike, NaiveDate, Offset, TimeZone};
use polars::prelude::DataType::{self, Date, Int64, Time};
use polars::prelude::{PolarsResult, TimeUnit};

use super::Param::{Float, Integer, Interval as IntervalParam, Moment, Text};
use super::{Call, Entry};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::arithmetic::Arithmetic;
use crate::scalar::calendar::{
    self, MICROS_PER_DAY, MICROS_PER_SECOND, add_months, civil, month_number, month_start,
    out_of_range,
};
use crate::scalar::interval::{self, Interval};
use crate::scalar::rows::Row;
use crate::scalar::types::{TIMESTAMP, TIMESTAMP_UTC};
use crate::scalar::{cast, failure, logical};
use crate::tree::Expr;

/// Monday 2000-01-03, from which weeks and buckets are counted.
const FIRST_MONDAY: i64 = 10_959 * MICROS_PER_DAY;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("date_trunc datetrunc", 2..=2, |call| {
        let (unit, moment) = (unit(call)?, call.arg(1, Moment)?);
        let function = call.function(moment.data_type().clone());
        Ok(
            function.rows(vec![call.args[0].clone(), moment], move |row| {
                Ok(bucket(row.integer(1), unit, 0, FIRST_MONDAY)?.into())
            }),
        )
    }),
    ("time_bucket", 2..=3, time_bucket),
    ("date_diff datediff", 3..=3, |call| {
        let unit = unit(call)?;
        call.rows(&[Text, Moment], Int64, move |row| {
            boundaries_crossed(row.integer(1), row.integer(2), unit)
                .ok()
                .into()
        })
    }),
    ("date_sub datesub", 3..=3, |call| {
        let unit = unit(call)?;
        call.rows(&[Text, Moment], Int64, move |row| {
            whole_units(row.integer(1), row.integer(2), unit)
                .ok()
                .into()
        })
    }),
    ("date_add", 2..=2, |call| {
        Arithmetic::Add.of(call.args[0].clone(), call.args[1].clone())
    }),
    ("age", 2..=2, |call| {
        let part = |name, pick: fn((i64, i64)) -> i64| {
            Result::Ok(
                call.function_with(name, Int64)
                    .rows(call.typed(&[Moment])?, move |row| {
                        Ok(pick(age(row.integer(0), row.integer(1))?).into())
                    }),
            )
        };
        Ok(interval::build(
            part("months", |age| age.0)?,
            part("microseconds", |age| age.1)?,
        ))
    }),
    ("last_day", 1..=1, |call| {
        call.try_rows(&[Moment], Date, |row| {
            Ok(
                (month_start(month_number(civil(row.integer(0))?) + 1)? / MICROS_PER_DAY - 1)
                    .into(),
            )
        })
    }),
    ("date", 1..=1, |call| cast(call.args[0].clone(), &Date)),
    ("make_date", 3..=3, |call| {
        call.try_rows(&[Integer], Date, |row| Ok(date(row)?.into()))
    }),
    ("make_time", 3..=3, |call| {
        call.try_rows(&[Integer, Integer, Float], Time, |row| {
            Ok((clock(row, 0)? * 1_000).into())
        })
    }),
    ("make_timestamp", 1..=6, |call| match call.args.len() {
        1 => call.rows(&[Integer], TIMESTAMP, |row| row.integer(0).into()),
        6 => call.try_rows(
            &[Integer, Integer, Integer, Integer, Integer, Float],
            TIMESTAMP,
            |row| Ok((date(row)? * MICROS_PER_DAY + clock(row, 3)?).into()),
        ),
        _ => Err(PlanError::invalid("make_timestamp takes 1 or 6 arguments")),
    }),
    ("to_timestamp", 1..=1, |call| {
        call.try_rows(&[Float], TIMESTAMP_UTC, |row| {
            Ok((Some((row.float(0) * 1e6).round())
                .filter(|micros| micros.abs() < 9e18)
                .ok_or_else(out_of_range)? as i64)
                .into())
        })
    }),
    ("epoch_ms make_timestamp_ms", 1..=1, |call| {
        match call.data_type(0).is_integer() {
            true => call.try_rows(
                &[Integer],
                TIMESTAMP,
                |row| Ok((row.wide(0) * 1_000).into()),
            ),
            false => call.rows(&[Moment], Int64, |row| {
                row.integer(0).div_euclid(1_000).into()
            }),
        }
    }),
    ("epoch_us", 1..=1, |call| {
        call.rows(&[Moment], Int64, |row| row.integer(0).into())
    }),
    ("epoch_ns", 1..=1, |call| {
        let nanos = cast(
            call.args[0].clone(),
            &DataType::Datetime(TimeUnit::Nanoseconds, None),
        )?;
        Ok(call.function(Int64).kernel(vec![nanos], |args| {
            logical(args[0].to_physical_repr().into_owned(), &Int64)
        }))
    }),
    ("timezone", 2..=2, at_time_zone),
    (
        "to_centuries to_decades to_years to_quarters to_months to_weeks to_days to_hours to_minutes to_seconds to_milliseconds to_microseconds",
        1..=1,
        |call| interval::count_of(&call.name["to_".len()..], call.args[0].clone()),
    ),
];

fn unit(call: &Call) -> Result<Interval> {
    let name = call.constant_text(0)?;
    Interval::unit(name).ok_or_else(|| PlanError::unknown("unit of time", name))
}

/// The start of the span of length `width` that holds `moment`. Spans start at the month number
/// `first_month` if they are months long, and else at the timestamp `first_moment`.
fn bucket(moment: i64, width: Interval, first_month: i64, first_moment: i64) -> PolarsResult<i64> {
    match (width.months, width.micros) {
        (0, 1..) => moment
            .checked_sub(
                (i128::from(moment) - i128::from(first_moment)).rem_euclid(width.micros.into())
                    as i64,
            )
            .ok_or_else(out_of_range),
        (1.., 0) => {
            let month = month_number(civil(moment)?);
            month_start(month - (month - first_month).rem_euclid(width.months))
        }
        _ => Err(failure(
            "the width of a bucket must be positive, and either whole months or less",
        )),
    }
}

fn time_bucket(call: &Call) -> Result<Expr> {
    let (months, micros) = interval::parts(&call.arg(0, IntervalParam)?);
    let moment = call.arg(1, Moment)?;
    let function = call.function(moment.data_type().clone()).fallible();
    let mut args = vec![months, micros, moment];
    if call.args.len() == 3 {
        args.push(call.arg(2, Moment)?);
    }
    let start = function.rows(args, |row| {
        let first = if row.count() == 4 {
            row.integer(3)
        } else {
            FIRST_MONDAY
        };
        Ok(bucket(
            row.integer(2),
            Interval {
                months: row.integer(0),
                micros: row.integer(1),
            },
            month_number(civil(first)?),
            first,
        )?
        .into())
    });
    if *call.data_type(1) == Date {
        cast(start, &Date)
    } else {
        Ok(start)
    }
}

fn boundaries_crossed(from: i64, to: i64, unit: Interval) -> PolarsResult<i64> {
    Ok(match unit.micros {
        0 => {
            month_number(civil(to)?).div_euclid(unit.months)
                - month_number(civil(from)?).div_euclid(unit.months)
        }
        week if week > MICROS_PER_DAY => {
            (to.div_euclid(MICROS_PER_DAY) - from.div_euclid(MICROS_PER_DAY)) / 7
        }
        micros => to
            .div_euclid(micros)
            .checked_sub(from.div_euclid(micros))
            .ok_or_else(out_of_range)?,
    })
}

fn whole_units(from: i64, to: i64, unit: Interval) -> PolarsResult<i64> {
    if unit.months == 0 {
        return Ok(to.checked_sub(from).ok_or_else(out_of_range)? / unit.micros);
    }
    if to < from {
        return Ok(-whole_units(to, from, unit)?);
    }
    let months = month_number(civil(to)?) - month_number(civil(from)?);
    Ok((months - i64::from(add_months(from, months)? > to)) / unit.months)
}

/// `later - earlier` field by field, as months and microseconds, borrowing the earlier month's days.
fn age(later: i64, earlier: i64) -> PolarsResult<(i64, i64)> {
    if later < earlier {
        return age(earlier, later).map(|(months, micros)| (-months, -micros));
    }
    let (to, from) = (month_number(civil(later)?), month_number(civil(earlier)?));
    let micros = (later - month_start(to)?) - (earlier - month_start(from)?);
    let borrowed = i64::from(civil(earlier)?.num_days_in_month()) * MICROS_PER_DAY;
    Ok(if micros < 0 {
        (to - from - 1, micros + borrowed)
    } else {
        (to - from, micros)
    })
}

fn date(row: Row<'_>) -> PolarsResult<i64> {
    let [year, month, day] = [0, 1, 2].map(|at| row.integer(at));
    let date = || {
        NaiveDate::from_ymd_opt(
            year.try_into().ok()?,
            month.try_into().ok()?,
            day.try_into().ok()?,
        )
    };
    Ok(calendar::days(
        date().ok_or_else(|| failure(format!("there is no date {year}-{month}-{day}")))?,
    )
    .into())
}

fn clock(row: Row<'_>, first: usize) -> PolarsResult<i64> {
    let (hour, minute, second) = (
        row.integer(first),
        row.integer(first + 1),
        row.float(first + 2),
    );
    if !(0..24).contains(&hour) || !(0..60).contains(&minute) || !(0.0..60.0).contains(&second) {
        return Err(failure(format!(
            "there is no time {hour}:{minute}:{second}"
        )));
    }
    Ok((hour * 60 + minute) * 60 * MICROS_PER_SECOND + (second * 1e6).round() as i64)
}

/// An instant as a zone's clocks show it, or a zone's clock time as an instant.
fn at_time_zone(call: &Call) -> Result<Expr> {
    let to_local = matches!(call.data_type(1), DataType::Datetime(_, Some(_)));
    let find = |name: &str| {
        calendar::time_zone(name).ok_or_else(|| failure(format!("unknown time zone '{name}'")))
    };
    let constant = call.args[0].as_text().map(find).transpose()?;
    let function = call
        .function(if to_local { TIMESTAMP } else { TIMESTAMP_UTC })
        .fallible_if(constant.is_none());
    Ok(function.rows(call.typed(&[Text, Moment])?, move |row| {
        let (zone, moment) = (
            constant.map_or_else(|| find(row.text(0)), Ok)?,
            civil(row.integer(1))?,
        );
        let seconds = if to_local {
            zone.offset_from_utc_datetime(&moment)
                .fix()
                .local_minus_utc()
                .into()
        } else {
            -calendar::local_offset(zone, moment)
        };
        Ok((row.integer(1) + seconds * MICROS_PER_SECOND).into())
    }))
}
