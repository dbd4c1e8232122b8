//! Builds a typed column from text, and refuses any value that the type would change.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use polars::prelude::{DataType, PlSmallStr, PolarsResult, Series, TimeUnit};
use polars_arrow::array::{Array, MutableArray, MutableBooleanArray};

use super::arrays::{Nullable, Texts};
use super::moment::{Moment, iso_days, parse_time};
use super::number::{Numeral, short_double, short_integer, special_double};
use super::{Spelling, ValueType};

enum Values {
    Text(Texts),
    Boolean(MutableBooleanArray),
    Integer(Nullable<i64>),
    /// Decimals by their scale, and the integers that are not `BIGINT`, within their range.
    Scaled(Nullable<i128>, usize, RangeInclusive<i128>),
    Double(Nullable<f64>),
    Date(Nullable<i32>),
    Time(Nullable<i64>),
    Timestamp(Nullable<i64>, TimeUnit, bool),
}

pub(crate) struct ColumnBuilder<'a> {
    values: Values,
    reader: Reader<'a>,
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    value_type: &'a ValueType,
    spelling: &'a Spelling,
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(value_type: &'a ValueType, spelling: &'a Spelling, rows: usize) -> Self {
        let scaled = |scale, range| Values::Scaled(Nullable::new(rows), scale, range);
        let integers = || Nullable::new(rows);
        let limit =
            |limit: PolarsResult<polars::prelude::Scalar>| limit.ok()?.value().extract::<i128>();
        let values = match &value_type.dtype {
            DataType::Boolean => Values::Boolean(MutableBooleanArray::with_capacity(rows)),
            DataType::Int64 => Values::Integer(integers()),
            &DataType::Decimal(precision, scale) => {
                let most = 10i128.pow(precision as u32) - 1;
                scaled(scale, -most..=most)
            }
            dtype if dtype.is_integer() => scaled(
                0,
                limit(dtype.min()).unwrap_or(0)..=limit(dtype.max()).unwrap_or(i128::MAX),
            ),
            dtype if dtype.is_float() => Values::Double(Nullable::new(rows)),
            DataType::Date => Values::Date(Nullable::new(rows)),
            DataType::Time => Values::Time(integers()),
            DataType::Datetime(unit, zone) => Values::Timestamp(integers(), *unit, zone.is_some()),
            _ => Values::Text(Texts::new(rows)),
        };
        let reader = Reader {
            value_type,
            spelling,
        };
        Self { values, reader }
    }

    /// Appends a value or NULL, and says whether it fits.
    pub fn push(&mut self, text: Option<&str>) -> bool {
        self.extend(&[text], |text| text.map(Cow::from)).is_ok()
    }

    /// Appends the text of each item, or NULL. Stops at the first that does not fit.
    #[inline]
    pub fn extend<'i, 't, T>(
        &mut self,
        items: &'i [T],
        text_of: impl Fn(&T) -> Option<Cow<'t, str>>,
    ) -> Result<(), &'i T> {
        let reader = self.reader;
        // One loop for each type, with the commonest spelling tried first.
        macro_rules! append {
            ($values:ident, $parse:expr) => {
                for item in items {
                    let text = text_of(item);
                    let value = text.as_deref().and_then($parse);
                    if value.is_none() && !reader.is_blank(text.as_deref()) {
                        return Err(item);
                    }
                    $values.push(value);
                }
            };
        }
        let (spelling, mark) = (reader.spelling, reader.value_type.numbers.mark);
        match &mut self.values {
            Values::Text(values) => {
                for item in items {
                    values.push(text_of(item).as_deref());
                }
            }
            Values::Boolean(values) => append!(values, |it| spelling.boolean(spelling.trim(it))),
            Values::Integer(values) => {
                append!(values, |it| short_integer(it)
                    .or_else(|| reader.integer(it)))
            }
            Values::Scaled(values, scale, range) => {
                append!(values, |it| reader
                    .scaled(it, *scale)
                    .filter(|it| range.contains(it)))
            }
            Values::Double(values) => append!(values, |it| match short_double(it, mark) {
                Some((value, _)) => Some(value),
                None => reader.double(it),
            }),
            Values::Date(values) => append!(values, |it| match iso_days(it.as_bytes()) {
                Some(days) if spelling.formats.is_empty() => Some(days),
                _ => reader.date(it),
            }),
            Values::Time(values) => append!(values, |it| parse_time(spelling.trim(it))),
            Values::Timestamp(values, unit, is_zoned) => append!(values, |it| {
                let moment = reader.moment(it)?;
                let fits = moment.offset.is_some() == *is_zoned || reader.value_type.is_declared;
                moment.ticks(*unit).filter(|_| fits)
            }),
        }
        Ok(())
    }

    pub fn finish(self, name: PlSmallStr) -> PolarsResult<Series> {
        let dtype = &self.reader.value_type.dtype;
        let array: Box<dyn Array> = match self.values {
            Values::Text(values) => values.finish()?,
            Values::Boolean(mut values) => values.as_box(),
            Values::Integer(values) | Values::Time(values) | Values::Timestamp(values, ..) => {
                values.finish()
            }
            Values::Scaled(values, ..) => values.finish(),
            Values::Double(values) => values.finish(),
            Values::Date(values) => values.finish(),
        };
        let physical = Series::from_arrow(name, array)?;
        match dtype {
            &DataType::Decimal(precision, scale) => physical.into_decimal(precision, scale),
            DataType::Datetime(unit, zone) => Ok(physical.into_datetime(*unit, zone.clone())),
            _ if physical.dtype() == dtype => Ok(physical),
            _ => physical.strict_cast(dtype),
        }
    }
}

impl Reader<'_> {
    fn is_blank(&self, text: Option<&str>) -> bool {
        text.is_none_or(|text| !self.spelling.strict && text.trim_ascii().is_empty())
    }

    fn numeral<T>(&self, text: &str, read: impl Fn(&Numeral<'_>, &str) -> Option<T>) -> Option<T> {
        let plain = self.value_type.numbers.plain(self.spelling.trim(text))?;
        let numeral = Numeral::parse(&plain)?;
        read(&numeral, &plain).filter(|_| self.value_type.is_declared || !numeral.is_code())
    }

    fn scaled(&self, text: &str, scale: usize) -> Option<i128> {
        // A whole-file inference would make `2.0` a double, and a sample must not differ.
        let may_have_mark = scale > 0 || self.value_type.is_declared;
        self.numeral(text, |it, _| {
            it.scaled(scale).filter(|_| may_have_mark || !it.has_mark)
        })
    }

    fn integer(&self, text: &str) -> Option<i64> {
        self.scaled(text, 0)?.try_into().ok()
    }

    fn date(&self, text: &str) -> Option<i32> {
        let moment = self.moment(text)?;
        let is_midnight = moment.nanos == Some(0) && moment.offset.is_none();
        let fits = moment.nanos.is_none() || is_midnight && self.value_type.is_declared;
        fits.then_some(moment.days)
    }

    fn double(&self, text: &str) -> Option<f64> {
        let value = self.numeral(text, |numeral, plain| match self.value_type.is_declared {
            true => plain.parse().ok(),
            false => numeral.exact_double(),
        });
        value.or_else(|| special_double(self.spelling.trim(text)))
    }

    #[inline]
    fn moment(&self, text: &str) -> Option<Moment> {
        let moment = self
            .spelling
            .moment(self.spelling.trim(text), self.value_type.dates);
        moment.filter(|it| !it.has_short_year)
    }
}
