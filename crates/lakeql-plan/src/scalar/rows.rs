//! Runs a function of one row's values over whole columns.

use std::borrow::Cow;

use polars::prelude::*;
use polars_arrow::array::{BinaryViewArray, PrimitiveArray, Utf8ViewArray};
use polars_arrow::bitmap::Bitmap;

/// One result. Dates, times and decimals are given in their physical form.
pub(crate) enum Cell<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Wide(i128),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Texts(Vec<Option<Cow<'a, str>>>),
}

macro_rules! cell_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Cell<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

cell_from!(bool => Boolean, i64 => Integer, i32 => Integer, u32 => Integer, i128 => Wide, f64 => Float, &'a str => Text, String => Text, Cow<'a, str> => Text, Vec<u8> => Bytes);

impl From<usize> for Cell<'_> {
    fn from(count: usize) -> Self {
        Self::Integer(count as i64)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

enum Values {
    Integer(PrimitiveArray<i64>),
    Wide(PrimitiveArray<i128>),
    Float(PrimitiveArray<f64>),
    Text(Utf8ViewArray),
    Bytes(BinaryViewArray),
    Other,
}

struct Input {
    series: Series,
    values: Values,
    validity: Option<Bitmap>,
    /// All ones, or zero for an input whose single value stands for every row.
    index_mask: usize,
}

impl Input {
    fn new(series: &Series) -> PolarsResult<Self> {
        let series = series.rechunk();
        let physical = series.to_physical_repr();
        let values = match physical.dtype() {
            DataType::String => Values::Text(physical.str()?.downcast_as_array().clone()),
            DataType::Binary => Values::Bytes(physical.binary()?.downcast_as_array().clone()),
            DataType::Int128 | DataType::UInt64 | DataType::UInt128 => Values::Wide(
                physical
                    .strict_cast(&DataType::Int128)?
                    .i128()?
                    .downcast_as_array()
                    .clone(),
            ),
            other if other.is_integer() => Values::Integer(
                physical
                    .cast(&DataType::Int64)?
                    .i64()?
                    .downcast_as_array()
                    .clone(),
            ),
            other if other.is_float() => Values::Float(
                physical
                    .cast(&DataType::Float64)?
                    .f64()?
                    .downcast_as_array()
                    .clone(),
            ),
            _ => Values::Other,
        };
        let validity = series
            .has_nulls()
            .then(|| series.is_not_null().downcast_as_array().values().clone());
        let index_mask = if series.len() == 1 { 0 } else { usize::MAX };
        Ok(Self {
            series,
            values,
            validity,
            index_mask,
        })
    }

    fn is_null(&self, row: usize) -> bool {
        self.validity
            .as_ref()
            .is_some_and(|validity| !validity.get_bit(row & self.index_mask))
    }
}

/// The arguments of one row. Asking for an argument as a type that it lacks is a bug in binding.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    inputs: &'a [Input],
    index: usize,
}

macro_rules! accessor {
    ($name:ident -> $output:ty: $($variant:ident),*) => {
        pub fn $name(self, arg: usize) -> $output {
            let input = &self.inputs[arg];
            match &input.values {
                $(Values::$variant(array) => array.value(self.index & input.index_mask).into(),)*
                _ => unreachable!("argument {arg} is {}", input.series.dtype()),
            }
        }
    };
}

impl<'a> Row<'a> {
    accessor!(integer -> i64: Integer);
    accessor!(wide -> i128: Wide, Integer);
    accessor!(float -> f64: Float);
    accessor!(text -> &'a str: Text);
    accessor!(bytes -> &'a [u8]: Bytes);

    /// An argument of any type, at the price of some speed.
    pub fn value(self, arg: usize) -> PolarsResult<AnyValue<'a>> {
        let input = &self.inputs[arg];
        input.series.get(self.index & input.index_mask)
    }

    pub fn count(self) -> usize {
        self.inputs.len()
    }

    pub fn is_null(self, arg: usize) -> bool {
        self.inputs[arg].is_null(self.index)
    }
}

type RowFunction<'f> = dyn for<'a> Fn(Row<'a>) -> PolarsResult<Cell<'a>> + 'f;

/// The number of rows that a kernel's arguments stand for.
pub(super) fn height(args: &[Series]) -> usize {
    args.iter()
        .map(|arg| arg.len())
        .find(|length| *length != 1)
        .unwrap_or(1)
}

/// `series` with `height` rows, repeating a single value.
pub(super) fn broadcast(series: &Series, height: usize) -> Series {
    if series.len() == height {
        series.clone()
    } else {
        series.new_from_index(0, height)
    }
}

pub(super) fn map_rows(
    args: &[Series],
    returns: &DataType,
    strict: bool,
    compute: &RowFunction<'_>,
) -> PolarsResult<Series> {
    let inputs = args
        .iter()
        .map(Input::new)
        .collect::<PolarsResult<Vec<_>>>()?;
    let nullable: Vec<_> = inputs
        .iter()
        .filter(|input| strict && input.validity.is_some())
        .collect();
    let cells = (0..height(args)).map(|index| {
        if nullable.iter().any(|input| input.is_null(index)) {
            Ok(Cell::Null)
        } else {
            compute(Row {
                inputs: &inputs,
                index,
            })
        }
    });
    macro_rules! gather {
        ($chunked:ty, $($pattern:pat => $value:expr),*) => {{
            let values = cells.map(|cell| Ok(match cell? {
                $($pattern => Some($value),)*
                Cell::Null => None,
                _ => unreachable!("a result is not {returns}"),
            }));
            values.collect::<PolarsResult<$chunked>>()?.into_series()
        }};
    }
    let physical = match returns.to_physical() {
        DataType::Boolean => gather!(BooleanChunked, Cell::Boolean(value) => value),
        DataType::String => gather!(StringChunked, Cell::Text(value) => value),
        DataType::Binary => gather!(BinaryChunked, Cell::Bytes(value) => value),
        DataType::Float32 | DataType::Float64 => {
            gather!(Float64Chunked, Cell::Float(value) => value)
        }
        DataType::Int128 | DataType::UInt64 | DataType::UInt128 => {
            gather!(Int128Chunked, Cell::Wide(value) => value, Cell::Integer(value) => i128::from(value))
        }
        DataType::List(_) => text_lists(cells)?,
        _ => {
            gather!(Int64Chunked, Cell::Integer(value) => value, Cell::Wide(value) => i64::try_from(value).map_err(|_| super::failure(format!("{value} is out of range")))?)
        }
    };
    logical(physical, returns)
}

fn text_lists<'a>(cells: impl Iterator<Item = PolarsResult<Cell<'a>>>) -> PolarsResult<Series> {
    let mut items = StringChunkedBuilder::new(PlSmallStr::EMPTY, 0);
    let mut lengths = Vec::new();
    for cell in cells {
        let Cell::Texts(texts) = cell? else {
            lengths.push(None);
            continue;
        };
        lengths.push(Some(texts.len()));
        texts.into_iter().for_each(|text| items.append_option(text));
    }
    super::lists::from_lengths(&items.finish().into_series(), &lengths)
}

/// Gives numbers in physical form the type `data_type`.
pub(crate) fn logical(physical: Series, data_type: &DataType) -> PolarsResult<Series> {
    if physical.dtype() == data_type {
        return Ok(physical);
    }
    let physical = physical.strict_cast(&data_type.to_physical())?;
    Ok(match data_type {
        DataType::Decimal(precision, scale) => physical
            .i128()?
            .clone()
            .into_decimal_unchecked(*precision, *scale)
            .into_series(),
        DataType::Date => physical.into_date(),
        DataType::Time => physical.into_time(),
        DataType::Datetime(unit, zone) => physical.into_datetime(*unit, zone.clone()),
        DataType::Duration(unit) => physical.into_duration(*unit),
        _ => physical,
    })
}

/// `test` of each value, packed a word at a time so that the loop has no branches.
pub(crate) fn bitmap_of<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> Bitmap {
    let word = |values: &[T]| {
        values.iter().enumerate().fold(0_u64, |word, (at, value)| {
            word | u64::from(test(*value)) << at
        })
    };
    let (whole, rest) = values.as_chunks::<64>();
    let words: Vec<_> = whole
        .iter()
        .map(|values| word(values).to_le_bytes())
        .chain([word(rest).to_le_bytes()])
        .collect();
    Bitmap::from_u8_vec(words.into_flattened(), values.len())
}

/// `test` of each value, and NULL for each NULL.
pub(crate) fn test_each<T: PolarsNumericType>(
    values: &ChunkedArray<T>,
    test: impl Fn(T::Native) -> bool,
) -> Series {
    let chunks = values.downcast_iter().map(|chunk| {
        polars_arrow::array::BooleanArray::from_data_default(
            bitmap_of(chunk.values(), &test),
            chunk.validity().cloned(),
        )
    });
    BooleanChunked::from_chunk_iter(PlSmallStr::EMPTY, chunks).into_series()
}
