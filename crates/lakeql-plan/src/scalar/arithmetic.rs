//! `+ - * / // %`: exact on integers and decimals, with overflow as an error.

use lakeql_table::write_value;
use polars::prelude::{
    self as pl, ChunkedArray, DataType, IntoSeries, PolarsNumericType, PolarsResult, Series,
};

use super::calendar::{self, MICROS_PER_DAY};
use super::interval::{self, is_interval};
use super::rows::{broadcast, height, logical};
use super::types::{
    DURATION, MAX_DIGITS, TIMESTAMP, TIMESTAMP_UTC, common_type, digits, is_moment, is_number,
};
use super::{Function, cast, failure};
use crate::error::Result;
use crate::tree::Expr;
use crate::{PlanError, type_name};

/// The most digits that a 64-bit integer always holds.
const NARROW_DIGITS: usize = 18;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideWhole,
    Remainder,
}

use Arithmetic::*;

impl Arithmetic {
    fn symbol(self) -> &'static str {
        match self {
            Add => "+",
            Subtract => "-",
            Multiply => "*",
            Divide => "/",
            DivideWhole => "//",
            Remainder => "%",
        }
    }

    pub fn of(self, left: Expr, right: Expr) -> Result<Expr> {
        let (left, right) = (adopt(left, &right, self)?, right);
        let right = adopt(right, &left, self)?;
        let (a, b) = (left.data_type().clone(), right.data_type().clone());
        let result = if is_number(&a) && is_number(&b) {
            Some(self.numeric(left, right)?)
        } else {
            self.temporal(left, right)?
        };
        result.ok_or_else(|| {
            PlanError::invalid(format!(
                "there is no operator {} {} {}",
                type_name(&a),
                self.symbol(),
                type_name(&b)
            ))
            .with_help("cast one side")
        })
    }

    fn numeric(self, left: Expr, right: Expr) -> Result<Expr> {
        let common = common_type(left.data_type(), right.data_type()).unwrap_or(DataType::Float64);
        let operands = |data_type: &DataType| {
            Result::Ok(vec![
                cast(left.clone(), data_type)?,
                cast(right.clone(), data_type)?,
            ])
        };
        if common.is_float() || self == Divide || (self == DivideWhole && common.is_decimal()) {
            let data_type = if common == DataType::Float32 {
                common
            } else {
                DataType::Float64
            };
            return Ok(self.floating(operands(&data_type)?, data_type));
        }
        let DataType::Decimal(precision, scale) = common else {
            return Ok(self.exact(operands(&common)?, common, true));
        };
        if self != Multiply {
            let needed = precision + usize::from(self != Remainder);
            let data_type = DataType::Decimal(needed.min(MAX_DIGITS), scale);
            return Ok(self.exact(
                operands(&data_type)?,
                data_type,
                needed > MAX_DIGITS || self == Remainder,
            ));
        }
        let shapes = [&left, &right].map(|operand| digits(operand.data_type()).unwrap_or_default());
        let (needed, scale) = (shapes[0].0 + shapes[1].0, shapes[0].1 + shapes[1].1);
        if scale > MAX_DIGITS {
            return Err(PlanError::invalid(format!(
                "the product needs {scale} decimal places, and a DECIMAL holds {MAX_DIGITS}"
            ))
            .with_help("cast one side to DOUBLE"));
        }
        let narrow = shapes
            .iter()
            .all(|(precision, _)| *precision <= NARROW_DIGITS)
            && scale < NARROW_DIGITS;
        let precision = needed.min(if narrow { NARROW_DIGITS } else { MAX_DIGITS });
        let operands = [left, right]
            .into_iter()
            .zip(shapes)
            .map(|(operand, (p, s))| cast(operand, &DataType::Decimal(p, s)));
        Ok(self.exact(
            operands.collect::<Result<_>>()?,
            DataType::Decimal(precision, scale),
            needed > precision,
        ))
    }

    fn floating(self, args: Vec<Expr>, data_type: DataType) -> Expr {
        let function = Function::new(self.symbol(), data_type.clone());
        let operator = match self {
            Add => pl::Operator::Plus,
            Subtract => pl::Operator::Minus,
            Multiply => pl::Operator::Multiply,
            // Polars divides by a constant by multiplying with its inverse, which rounds twice.
            Divide if data_type == DataType::Float64 => {
                return function.kernel(args, |args| {
                    Ok(combine::<pl::Float64Type>(args, |a, b| Some(a / b))?
                        .0
                        .into_series())
                });
            }
            Divide => return function.rows(args, |row| Ok((row.float(0) / row.float(1)).into())),
            Remainder => {
                return function.rows(args, |row| Ok((row.float(0) % row.float(1)).into()));
            }
            DivideWhole => {
                return function.fallible().rows(args, |row| match row.float(1) {
                    0.0 => Err(failure("division by zero")),
                    divisor => Ok((row.float(0) / divisor).into()),
                });
            }
        };
        function.polars(args, move |args| {
            pl::binary_expr(args[0].clone(), operator, args[1].clone())
        })
    }

    /// Arithmetic on the physical integers of `args`, giving those of `data_type`.
    fn exact(self, args: Vec<Expr>, data_type: DataType, fallible: bool) -> Expr {
        let divides = matches!(self, DivideWhole | Remainder);
        let safe_divisor = divides && args[1].as_integer().is_some_and(|divisor| divisor > 0);
        Function::new(self.symbol(), data_type.clone())
            .fallible_if(fallible && !safe_divisor)
            .kernel(args, move |args| {
                let (result, failed) = self.checked(args, &data_type)?;
                let Some(row) = failed else {
                    return logical(result, &data_type);
                };
                let mut operands = [String::new(), String::new()];
                for (text, arg) in operands.iter_mut().zip(args) {
                    write_value(text, &broadcast(arg, height(args)).get(row)?);
                }
                let cause = if divides && operands[1].parse() == Ok(0.0) {
                    "division by zero".to_owned()
                } else {
                    format!("overflow of {}", type_name(&data_type))
                };
                Err(failure(format!(
                    "{cause} in {} {} {}",
                    operands[0],
                    self.symbol(),
                    operands[1]
                )))
            })
    }

    fn checked(
        self,
        args: &[Series],
        data_type: &DataType,
    ) -> PolarsResult<(Series, Option<usize>)> {
        macro_rules! run {
            ($type:ty, $fits:expr, $multiply:expr) => {{
                let (values, failed) = match self {
                    Add => combine::<$type>(args, |a, b| a.checked_add(b).filter($fits)),
                    Subtract => combine::<$type>(args, |a, b| a.checked_sub(b).filter($fits)),
                    Multiply => combine::<$type>(args, |a, b| $multiply(a, b).filter($fits)),
                    Divide | DivideWhole => combine::<$type>(args, |a, b| a.checked_div(b)),
                    Remainder => combine::<$type>(args, |a, b| a.checked_rem(b)),
                }?;
                (values.into_series(), failed)
            }};
        }
        Ok(match (data_type, data_type.to_physical()) {
            (DataType::Decimal(precision, _), _) => {
                let bound = power_of_ten(*precision).unsigned_abs();
                run!(
                    pl::Int128Type,
                    |value: &i128| value.unsigned_abs() < bound,
                    multiply_wide
                )
            }
            (_, DataType::Int8) => run!(pl::Int8Type, |_| true, i8::checked_mul),
            (_, DataType::Int16) => run!(pl::Int16Type, |_| true, i16::checked_mul),
            (_, DataType::Int32) => run!(pl::Int32Type, |_| true, i32::checked_mul),
            (_, DataType::Int64) => run!(pl::Int64Type, |_| true, i64::checked_mul),
            (_, DataType::UInt8) => run!(pl::UInt8Type, |_| true, u8::checked_mul),
            (_, DataType::UInt16) => run!(pl::UInt16Type, |_| true, u16::checked_mul),
            (_, DataType::UInt32) => run!(pl::UInt32Type, |_| true, u32::checked_mul),
            (_, DataType::UInt64) => run!(pl::UInt64Type, |_| true, u64::checked_mul),
            (_, DataType::UInt128) => run!(pl::UInt128Type, |_| true, u128::checked_mul),
            _ => run!(pl::Int128Type, |_| true, multiply_wide),
        })
    }

    fn temporal(self, left: Expr, right: Expr) -> Result<Option<Expr>> {
        use DataType::{Date, Float64, Int32, Int64, Time};
        let (a, b) = (left.data_type().clone(), right.data_type().clone());
        let rank = |data_type: &DataType| {
            [
                is_moment(data_type),
                *data_type == Time,
                is_interval(data_type),
                true,
            ]
            .iter()
            .position(|is| *is)
        };
        if matches!(self, Add | Multiply) && rank(&b) < rank(&a) {
            return self.temporal(right, left);
        }
        let sign = if self == Subtract { -1 } else { 1 };
        Ok(Some(match self {
            Add | Subtract if a == Date && b.is_integer() => {
                self.exact(vec![left, cast(right, &Int32)?], Date, true)
            }
            Subtract if a == Date && b == Date => {
                cast(self.exact(vec![left, right], Int32, true), &Int64)?
            }
            Subtract if is_moment(&a) && is_moment(&b) => self.exact(
                vec![cast(left, &TIMESTAMP)?, cast(right, &TIMESTAMP)?],
                DURATION,
                true,
            ),
            Add if a == Date && b == Time => Function::new("+", TIMESTAMP).fallible().rows(
                vec![cast(left, &TIMESTAMP)?, right],
                |row| {
                    Ok(row
                        .integer(0)
                        .checked_add(row.integer(1) / 1_000)
                        .ok_or_else(calendar::out_of_range)?
                        .into())
                },
            ),
            Add | Subtract if is_moment(&a) && is_interval(&b) => {
                let data_type = if matches!(a, DataType::Datetime(_, Some(_))) {
                    TIMESTAMP_UTC
                } else {
                    TIMESTAMP
                };
                let (mut moment, (months, micros)) =
                    (cast(left, &data_type)?, interval::parts(&right));
                if interval::has_months(&b) {
                    let name = if self == Add {
                        "add_months"
                    } else {
                        "subtract_months"
                    };
                    let function = Function::new(name, data_type.clone()).fallible();
                    moment = function.rows(vec![moment, months], move |row| {
                        Ok(calendar::add_months(
                            row.integer(0),
                            row.integer(1).saturating_mul(sign),
                        )?
                        .into())
                    });
                }
                self.exact(
                    vec![moment, interval::build(Expr::literal(0_i64), micros)],
                    data_type,
                    true,
                )
            }
            Add | Subtract if a == Time && is_interval(&b) => Function::new(self.symbol(), Time)
                .rows(vec![left, interval::parts(&right).1], move |row| {
                    Ok(
                        ((row.integer(0) / 1_000 + sign * (row.integer(1) % MICROS_PER_DAY))
                            .rem_euclid(MICROS_PER_DAY)
                            * 1_000)
                            .into(),
                    )
                }),
            Add | Subtract if is_interval(&a) && is_interval(&b) => {
                let (left, right) = (interval::parts(&left), interval::parts(&right));
                interval::build(self.of(left.0, right.0)?, self.of(left.1, right.1)?)
            }
            Multiply if is_interval(&a) && is_number(&b) => {
                interval::scale(&left, cast(right, &Float64)?)
            }
            Divide if is_interval(&a) && is_number(&b) => {
                interval::scale(&left, Divide.of(Expr::literal(1.0), right)?)
            }
            _ => return Ok(None),
        }))
    }
}

/// Gives a bare NULL, or a string literal beside a date, the type that fits its neighbour.
fn adopt(value: Expr, other: &Expr, op: Arithmetic) -> Result<Expr> {
    let other = other.data_type();
    match value.as_text() {
        Some(text)
            if is_moment(other)
                && op == Arithmetic::Subtract
                && calendar::parse_timestamp(text).is_some() =>
        {
            cast(value, other)
        }
        Some(_) if is_moment(other) => interval::from_value(value, false),
        _ if !value.data_type().is_null() => Ok(value),
        _ if is_number(other) || (is_interval(other) && matches!(op, Add | Subtract)) => {
            cast(value, other)
        }
        _ if matches!(other, DataType::Datetime(..) | DataType::Time) => cast(value, &DURATION),
        _ => cast(value, &DataType::Int32),
    }
}

/// `-value`
pub(crate) fn negate(value: Expr) -> Result<Expr> {
    let data_type = value.data_type().clone();
    if data_type.is_float() {
        return Ok(
            Function::new("negate", data_type).rows(vec![value], |row| Ok((-row.float(0)).into()))
        );
    }
    if is_interval(&data_type) {
        return Ok(interval::scale(&value, Expr::literal(-1.0)));
    }
    if !is_number(&data_type) && !data_type.is_null() {
        return Err(PlanError::invalid(format!(
            "cannot negate {}",
            type_name(&data_type)
        )));
    }
    let zero = if data_type.is_null() {
        value.clone()
    } else {
        cast(Expr::literal(0), &data_type)?
    };
    Ok(Subtract.exact(
        vec![zero, value],
        data_type.clone(),
        !data_type.is_decimal(),
    ))
}

/// Applies `operation` to two columns' physical values. Also gives the first row that it fails on.
fn combine<T: PolarsNumericType>(
    args: &[Series],
    operation: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> PolarsResult<(ChunkedArray<T>, Option<usize>)> {
    let rows = height(args);
    let physical = [&args[0], &args[1]].map(|arg| arg.to_physical_repr().rechunk());
    let (left, right) = (
        physical[0].unpack::<T>()?.downcast_as_array(),
        physical[1].unpack::<T>()?.downcast_as_array(),
    );
    if [left, right]
        .iter()
        .any(|side| side.len() == 1 && side.validity().is_some_and(|valid| !valid.get_bit(0)))
    {
        return Ok((
            pl::ChunkFullNull::full_null(pl::PlSmallStr::EMPTY, rows),
            None,
        ));
    }
    // One flag for the whole loop keeps it free of branches; the row is looked for only on failure.
    let mut sound = true;
    let mut step = |a, b| {
        let result = operation(a, b);
        sound &= result.is_some();
        result.unwrap_or_default()
    };
    let (a, b) = (left.values().as_slice(), right.values().as_slice());
    let (values, validity) = match (a, b) {
        (_, [b]) => (
            a.iter().map(|a| step(*a, *b)).collect(),
            left.validity().cloned(),
        ),
        ([a], _) => (
            b.iter().map(|b| step(*a, *b)).collect(),
            right.validity().cloned(),
        ),
        _ => (
            a.iter().zip(b).map(|(a, b)| step(*a, *b)).collect(),
            polars_arrow::compute::utils::combine_validities_and(left.validity(), right.validity()),
        ),
    };
    let fails = |row: &usize| {
        validity.as_ref().is_none_or(|valid| valid.get_bit(*row))
            && operation(a[row % a.len()], b[row % b.len()]).is_none()
    };
    let failed = if sound { None } else { (0..rows).find(fails) };
    Ok((
        ChunkedArray::from_vec_validity(pl::PlSmallStr::EMPTY, values, validity),
        failed,
    ))
}

/// A checked product that takes the cheap way for the usual small factors.
fn multiply_wide(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

pub(crate) fn power_of_ten(exponent: usize) -> i128 {
    10_i128.pow(exponent as u32)
}

/// `value / divisor`, rounded half away from zero. The divisor is positive.
pub(crate) fn rounded_division(value: i128, divisor: i128) -> i128 {
    let away = (value % divisor).unsigned_abs() * 2 >= divisor.unsigned_abs();
    value / divisor + if away { value.signum() } else { 0 }
}

/// The nearest float, without the slow 128-bit conversion where 64 bits do.
pub(crate) fn to_float(value: i128) -> f64 {
    i64::try_from(value).map_or_else(|_| value as f64, |narrow| narrow as f64)
}
