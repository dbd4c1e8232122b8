//! Dates and times as people write them.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{NaiveDate, Timelike};
use polars::prelude::TimeUnit;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// How to read `03/04/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    /// Such a date is refused.
    Unknown,
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub days: i32,
    /// Since midnight.
    pub nanos: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
    pub is_iso: bool,
    /// The separator of a date that depends on the order of day and month.
    pub ordered_by: Option<u8>,
    /// The century is a guess, so the value is not to be used.
    pub has_short_year: bool,
}

impl Moment {
    #[inline]
    pub fn parse(text: &str, order: DateOrder) -> Option<Self> {
        let mut rest = Rest(text.as_bytes());
        let mut moment = rest.iso_date().or_else(|| rest.other_date(order))?;
        if !rest.0.is_empty() {
            moment.is_iso &= !rest.skip(b",");
            rest.skip(b"T ").then_some(())?;
            moment.nanos = Some(rest.time()?);
            if !rest.0.is_empty() {
                moment.offset = Some(rest.offset()?);
            }
        }
        rest.0.is_empty().then_some(moment)
    }

    pub fn parse_with(text: &str, format: &str) -> Option<Self> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
        let mut nanos = None;
        if parsed.hour_mod_12().is_some() {
            _ = parsed.set_minute(0);
            let time = parsed.to_naive_time().ok()?;
            let seconds = i64::from(time.num_seconds_from_midnight());
            nanos = Some(seconds * NANOS_PER_SECOND + i64::from(time.nanosecond()));
        }
        Some(Self {
            days: parsed.to_naive_date().ok()?.to_epoch_days(),
            nanos,
            offset: parsed.offset(),
            ..Self::default()
        })
    }

    /// The time since the epoch, in UTC if there is an offset, unless `unit` cannot hold it.
    pub fn ticks(&self, unit: TimeUnit) -> Option<i64> {
        let nanos_per_tick = match unit {
            TimeUnit::Nanoseconds => 1,
            TimeUnit::Microseconds => 1_000,
            TimeUnit::Milliseconds => 1_000_000,
        };
        let nanos = Some(self.nanos.unwrap_or(0)).filter(|it| it % nanos_per_tick == 0)?;
        let midnight = i64::from(self.days) * 86_400 - i64::from(self.offset.unwrap_or(0));
        let midnight = midnight.checked_mul(NANOS_PER_SECOND / nanos_per_tick)?;
        midnight.checked_add(nanos / nanos_per_tick)
    }

    #[inline]
    fn on(year: u32, month: u32, day: u32) -> Option<Self> {
        Some(Self {
            days: NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days(),
            ..Self::default()
        })
    }
}

/// The days since the epoch of `YYYY-MM-DD`.
#[inline(always)]
pub(super) fn iso_days(text: &[u8]) -> Option<i32> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text else {
        return None;
    };
    let digits = u64::from_le_bytes([a, b, c, d, e, f, g, h]) ^ 0x3030_3030_3030_3030;
    if (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    // Each pair of digits becomes its value, in the pair's first byte.
    let [century, _, year, _, month, _, day, _] = (digits * 10 + (digits >> 8)).to_le_bytes();
    let year = i32::from(century) * 100 + i32::from(year);
    Some(NaiveDate::from_ymd_opt(year, month.into(), day.into())?.to_epoch_days())
}

/// Nanoseconds since midnight. `3:16` is more often a verse or a score, so it is refused.
pub(super) fn parse_time(text: &str) -> Option<i64> {
    let mut rest = Rest(text.as_bytes());
    rest.time().filter(|_| rest.0.is_empty() && text.len() >= 5)
}

/// The text that has not been read yet.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    /// Skips one byte if it is among `any`.
    fn skip(&mut self, any: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|it| any.contains(it));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self
            .0
            .split_at(self.0.iter().take_while(|it| wanted(it)).count());
        taken
    }

    /// A number and its count of digits.
    fn number(&mut self) -> Option<(u32, usize)> {
        let digits = self.take_while(u8::is_ascii_digit);
        (1..=9)
            .contains(&digits.len())
            .then(|| (value_of(digits), digits.len()))
    }

    fn two_digits(&mut self, below: u32) -> Option<u32> {
        let (digits, rest) = self.0.split_at_checked(2)?;
        self.0 = rest;
        let value = digits
            .iter()
            .all(u8::is_ascii_digit)
            .then(|| value_of(digits));
        value.filter(|value| *value < below)
    }

    #[inline]
    fn iso_date(&mut self) -> Option<Moment> {
        let (date, rest) = self.0.split_at_checked(10)?;
        let days = iso_days(date)?;
        self.0 = rest;
        Some(Moment {
            days,
            is_iso: true,
            ..Moment::default()
        })
    }

    fn month_name(&mut self) -> Option<u32> {
        let word = self.take_while(u8::is_ascii_alphabetic);
        let names = |month: &&str| {
            let start = month
                .as_bytes()
                .get(..word.len())
                .filter(|it| it.len() >= 3);
            start.is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        Some(MONTHS.iter().position(names)? as u32 + 1)
    }

    fn other_date(&mut self, order: DateOrder) -> Option<Moment> {
        let Some((first, first_len)) = self.number() else {
            let month = self.month_name()?;
            self.skip(b".");
            self.skip(b" -").then_some(())?;
            let day = self.number()?.0;
            self.skip(b",");
            self.skip(b" -").then_some(())?;
            return self.ending_in_year(month, day);
        };
        let separator = *self.0.first()?;
        self.skip(b"-/. ").then_some(())?;
        let Some((second, second_len)) = self.number() else {
            let month = self.month_name()?;
            self.skip(&[separator]).then_some(())?;
            return self.ending_in_year(month, first);
        };
        (separator != b' ' && second_len <= 2 && self.skip(&[separator])).then_some(())?;
        // `2024.1.5` and `1.2.10` are versions.
        let is_padded = separator != b'.' || first_len >= 2 && second_len == 2;
        if first_len == 4 {
            let (day, day_len) = self.number()?;
            return Moment::on(first, second, day).filter(|_| is_padded && day_len <= 2);
        }
        let moment = match order {
            _ if first_len > 2 => None,
            DateOrder::DayFirst => self.ending_in_year(second, first),
            DateOrder::MonthFirst => self.ending_in_year(first, second),
            DateOrder::Unknown => None,
        };
        let moment = moment.filter(|it| is_padded || !it.has_short_year)?;
        Some(Moment {
            ordered_by: Some(separator),
            ..moment
        })
    }

    fn ending_in_year(&mut self, month: u32, day: u32) -> Option<Moment> {
        match self.number()? {
            (year, 4) => Moment::on(year, month, day),
            (year, 2) => Some(Moment {
                has_short_year: true,
                ..Moment::on(2000 + year, month, day)?
            }),
            _ => None,
        }
    }

    fn time(&mut self) -> Option<i64> {
        let (mut hour, _) = self.number().filter(|&(hour, len)| hour < 24 && len <= 2)?;
        self.skip(b":").then_some(())?;
        let (minute, mut second, mut nanos) = (self.two_digits(60)?, 0, 0);
        if self.skip(b":") {
            second = self.two_digits(60)?;
            if self.skip(b".,") {
                let (digits, len) = self.number()?;
                nanos = digits * 10u32.pow(9 - len as u32);
            }
        }
        let spaced = ["\u{202f}", " ", ""]
            .iter()
            .find_map(|it| self.0.strip_prefix(it.as_bytes()));
        if let Some([half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', rest @ ..]) = spaced {
            (1..=12).contains(&hour).then_some(())?;
            hour = hour % 12
                + if half.eq_ignore_ascii_case(&b'p') {
                    12
                } else {
                    0
                };
            self.0 = rest;
        }
        let seconds = i64::from(hour * 3600 + minute * 60 + second);
        Some(seconds * NANOS_PER_SECOND + i64::from(nanos))
    }

    fn offset(&mut self) -> Option<i32> {
        self.skip(b" ");
        if matches!(self.0, b"Z" | b"z" | b"UTC" | b"GMT") {
            self.0 = &[];
            return Some(0);
        }
        let sign = if self.0.starts_with(b"-") { -1 } else { 1 };
        self.skip(b"+-").then_some(())?;
        let hours = self.two_digits(24)?;
        let has_minutes = self.skip(b":") || !self.0.is_empty();
        let minutes = if has_minutes { self.two_digits(60)? } else { 0 };
        Some(sign * (hours * 3600 + minutes * 60) as i32)
    }
}

#[inline]
fn value_of(digits: &[u8]) -> u32 {
    digits
        .iter()
        .fold(0, |sum, it| sum * 10 + u32::from(it - b'0'))
}
