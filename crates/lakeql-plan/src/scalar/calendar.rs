//! Dates and times as numbers: reading them from text, and moving them by months.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;
use polars::prelude::PolarsResult;

use super::failure;

pub(crate) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(crate) const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub(crate) const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub(crate) const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

pub(crate) fn out_of_range() -> polars::prelude::PolarsError {
    failure("the date or time is out of range")
}

/// The civil time of a timestamp in microseconds.
pub(crate) fn civil(micros: i64) -> PolarsResult<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros)
        .map(|moment| moment.naive_utc())
        .ok_or_else(out_of_range)
}

pub(crate) fn micros(moment: NaiveDateTime) -> i64 {
    moment.and_utc().timestamp_micros()
}

/// Days since the Unix epoch.
pub(crate) fn days(date: NaiveDate) -> i32 {
    date.num_days_from_ce() - 719_163
}

/// Months since the year 0.
pub(crate) fn month_number(moment: NaiveDateTime) -> i64 {
    i64::from(moment.year()) * 12 + i64::from(moment.month0())
}

/// The first instant of the month that [`month_number`] calls `months`.
pub(crate) fn month_start(months: i64) -> PolarsResult<i64> {
    let year = i32::try_from(months.div_euclid(12)).map_err(|_| out_of_range())?;
    let date = NaiveDate::from_ymd_opt(year, months.rem_euclid(12) as u32 + 1, 1)
        .ok_or_else(out_of_range)?;
    Ok(i64::from(days(date)) * MICROS_PER_DAY)
}

/// Moves a timestamp by whole months, to the month's last day if it has no such day.
pub(crate) fn add_months(timestamp: i64, months: i64) -> PolarsResult<i64> {
    if months == 0 {
        return Ok(timestamp);
    }
    let (moment, step) = (
        civil(timestamp)?,
        Months::new(u32::try_from(months.unsigned_abs()).map_err(|_| out_of_range())?),
    );
    let moved = if months > 0 {
        moment.checked_add_months(step)
    } else {
        moment.checked_sub_months(step)
    };
    moved.map(micros).ok_or_else(out_of_range)
}

/// The zone of this IANA name, in any letter case.
pub(crate) fn time_zone(name: &str) -> Option<Tz> {
    name.parse().ok().or_else(|| {
        chrono_tz::TZ_VARIANTS
            .into_iter()
            .find(|zone| zone.name().eq_ignore_ascii_case(name))
    })
}

/// How many seconds a zone's clocks are ahead of UTC when they show `local`. A repeated hour is
/// read as its second pass, and a skipped one by the clocks before the change.
pub(crate) fn local_offset(zone: Tz, local: NaiveDateTime) -> i64 {
    let offset = zone.offset_from_local_datetime(&local).latest();
    let before = || {
        zone.offset_from_utc_datetime(
            &local
                .checked_sub_signed(TimeDelta::days(1))
                .unwrap_or(local),
        )
    };
    offset.unwrap_or_else(before).fix().local_minus_utc().into()
}

/// A date with a time of day, as written.
pub(crate) struct Moment {
    pub days: i32,
    nanos: i64,
    offset_seconds: i64,
}

impl Moment {
    /// The instant if `zoned`, and else the clock time as written.
    pub fn nanos(&self, zoned: bool) -> i128 {
        let seconds = i128::from(self.days) * 86_400
            - i128::from(if zoned { self.offset_seconds } else { 0 });
        seconds * i128::from(NANOS_PER_SECOND) + i128::from(self.nanos)
    }
}

/// Reads `YYYY-MM-DD[ HH:MM[:SS[.fraction]]][Z | +HH[:MM] | zone]`.
pub(crate) fn parse_timestamp(text: &str) -> Option<Moment> {
    let mut cursor = Cursor(text);
    let year = cursor.number(2, 6)?;
    let separator = ['-', '/', ' ']
        .into_iter()
        .find(|separator| cursor.skip(*separator))?;
    let month = cursor.number(1, 2)?;
    let day = cursor.skip(separator).then(|| cursor.number(1, 2))??;
    let days = days(NaiveDate::from_ymd_opt(
        year as i32,
        month as u32,
        day as u32,
    )?);
    if cursor.0.is_empty() {
        return Some(Moment {
            days,
            nanos: 0,
            offset_seconds: 0,
        });
    }
    cursor.0 = cursor.0.strip_prefix([' ', 'T'])?.trim_start();
    let nanos = cursor
        .clock()
        .filter(|nanos| *nanos <= MICROS_PER_DAY * 1_000)?;
    let offset_seconds = match cursor.0.trim_start() {
        "" | "Z" | "z" => 0,
        zone if zone.starts_with(['+', '-']) => parse_offset(zone)?,
        zone => local_offset(
            time_zone(zone)?,
            civil(i64::from(days) * MICROS_PER_DAY + nanos / 1_000).ok()?,
        ),
    };
    Some(Moment {
        days,
        nanos,
        offset_seconds,
    })
}

/// Reads a time of day, or that of a timestamp, as nanoseconds.
pub(crate) fn parse_time(text: &str) -> Option<i64> {
    let nanos = parse_clock(text).or_else(|| Some(parse_timestamp(text)?.nanos))?;
    (nanos < MICROS_PER_DAY * 1_000).then_some(nanos / 1_000 * 1_000)
}

/// Reads `H:MM[:SS[.fraction]]`, with any number of hours, as nanoseconds.
pub(crate) fn parse_clock(text: &str) -> Option<i64> {
    let mut cursor = Cursor(text);
    cursor.clock().filter(|_| cursor.0.is_empty())
}

fn parse_offset(text: &str) -> Option<i64> {
    let mut cursor = Cursor(&text[1..]);
    let hours = cursor.number(2, 2)?;
    cursor.skip(':');
    let minutes = if cursor.0.is_empty() {
        0
    } else {
        cursor.number(2, 2)?
    };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    cursor
        .0
        .is_empty()
        .then_some(sign * (hours * 3_600 + minutes * 60))
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn skip(&mut self, character: char) -> bool {
        self.0
            .strip_prefix(character)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let length = self
            .0
            .bytes()
            .take(most)
            .take_while(u8::is_ascii_digit)
            .count();
        let (digits, rest) = self.0.split_at(length);
        self.0 = rest;
        digits.parse().ok().filter(|_| length >= fewest)
    }

    fn clock(&mut self) -> Option<i64> {
        let hours = self.number(1, 6)?;
        let minutes = self.skip(':').then(|| self.number(1, 2))??;
        let seconds = if self.skip(':') {
            self.number(1, 2)?
        } else {
            0
        };
        let mut nanos = 0;
        if self.skip('.') {
            let before = self.0.len();
            nanos = self.number(1, 9)? * 10_i64.pow(9 - (before - self.0.len()) as u32);
            self.0 = self
                .0
                .trim_start_matches(|character: char| character.is_ascii_digit());
        }
        (minutes < 60 && seconds < 60)
            .then_some((hours * 3_600 + minutes * 60 + seconds) * NANOS_PER_SECOND + nanos)
    }
}
