//! Numbers: rounding, logarithms and bits.

use polars::prelude::DataType::{self, Boolean, Float64, Int8, Int64, Int128};

use super::Param::{Float, Integer, Number};
use super::{Call, Entry};
use crate::error::Result;
use crate::scalar::arithmetic::{Arithmetic, power_of_ten, rounded_division};
use crate::scalar::types::{self, MAX_DIGITS};
use crate::scalar::{cast, failure};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("abs", 1..=1, absolute),
    ("sign", 1..=1, |call| {
        call.rows(&[Float], Int8, |row| {
            (i64::from(row.float(0) > 0.0) - i64::from(row.float(0) < 0.0)).into()
        })
    }),
    ("round", 1..=2, |call| {
        round(call, f64::round, rounded_division)
    }),
    ("round_even roundbankers", 1..=2, |call| {
        round(call, f64::round_ties_even, divide_ties_even)
    }),
    ("trunc", 1..=2, |call| {
        round(call, f64::trunc, |value, unit| value / unit)
    }),
    ("floor", 1..=1, |call| {
        round(&integers_as_floats(call)?, f64::floor, i128::div_euclid)
    }),
    ("ceil ceiling", 1..=1, |call| {
        round(&integers_as_floats(call)?, f64::ceil, |value, unit| {
            -(-value).div_euclid(unit)
        })
    }),
    ("even", 1..=1, |call| {
        float(call, |value| {
            ((value.abs() / 2.0).ceil() * 2.0).copysign(value)
        })
    }),
    ("ln", 1..=1, |call| float(call, f64::ln)),
    ("log2", 1..=1, |call| float(call, f64::log2)),
    ("log10", 1..=1, |call| float(call, f64::log10)),
    ("log", 1..=2, |call| match call.args.len() {
        1 => float(call, f64::log10),
        _ => call.rows(&[Float], Float64, |row| {
            (row.float(1).log10() / row.float(0).log10()).into()
        }),
    }),
    ("sinh", 1..=1, |call| float(call, f64::sinh)),
    ("cosh", 1..=1, |call| float(call, f64::cosh)),
    ("tanh", 1..=1, |call| float(call, f64::tanh)),
    ("asinh", 1..=1, |call| float(call, f64::asinh)),
    ("acosh", 1..=1, |call| float(call, f64::acosh)),
    ("atanh", 1..=1, |call| float(call, f64::atanh)),
    ("pow power", 2..=2, |call| {
        call.rows(&[Float], Float64, |row| {
            row.float(0).powf(row.float(1)).into()
        })
    }),
    ("pi", 0..=0, |_| Ok(Expr::literal(std::f64::consts::PI))),
    ("isnan", 1..=1, |call| {
        call.rows(&[Float], Boolean, |row| row.float(0).is_nan().into())
    }),
    ("isinf", 1..=1, |call| {
        call.rows(&[Float], Boolean, |row| row.float(0).is_infinite().into())
    }),
    ("isfinite", 1..=1, |call| {
        call.rows(&[Float], Boolean, |row| row.float(0).is_finite().into())
    }),
    ("add", 2..=2, |call| operator(call, Arithmetic::Add)),
    ("subtract", 2..=2, |call| {
        operator(call, Arithmetic::Subtract)
    }),
    ("multiply", 2..=2, |call| {
        operator(call, Arithmetic::Multiply)
    }),
    ("divide", 2..=2, |call| {
        operator(call, Arithmetic::DivideWhole)
    }),
    ("mod", 2..=2, |call| operator(call, Arithmetic::Remainder)),
    ("gcd greatest_common_divisor", 2..=2, |call| {
        call.try_rows(&[Integer], Int64, |row| {
            Ok(gcd(row.wide(0), row.wide(1)).into())
        })
    }),
    ("lcm least_common_multiple", 2..=2, |call| {
        call.try_rows(&[Integer], Int64, |row| {
            Ok(((row.wide(0) * row.wide(1)).abs() / gcd(row.wide(0), row.wide(1)).max(1)).into())
        })
    }),
    ("factorial", 1..=1, |call| {
        call.try_rows(&[Integer], Int128, |row| {
            let product = (1..=row.wide(0))
                .try_fold(1, i128::checked_mul)
                .filter(|_| row.wide(0) >= 0);
            Ok(product
                .ok_or_else(|| {
                    failure(format!("the factorial of {} is out of range", row.wide(0)))
                })?
                .into())
        })
    }),
    ("&", 2..=2, |call| bits(call, false, |a, b| Some(a & b))),
    ("|", 2..=2, |call| bits(call, false, |a, b| Some(a | b))),
    ("xor", 2..=2, |call| bits(call, false, |a, b| Some(a ^ b))),
    (">>", 2..=2, |call| {
        bits(call, false, |a, b| {
            Some(
                u32::try_from(b)
                    .ok()
                    .and_then(|b| a.checked_shr(b))
                    .unwrap_or(0),
            )
        })
    }),
    ("<<", 2..=2, |call| {
        bits(call, true, |a, b| {
            a.checked_mul(2_i128.checked_pow(b.try_into().ok()?)?)
                .filter(|_| a >= 0)
        })
    }),
    ("~", 1..=1, |call| {
        let (_, ones) = types::integer_range(call.data_type(0))
            .ok_or_else(|| call.mismatch(0, "an integer"))?;
        let ones = if call.data_type(0).is_signed_integer() {
            -1
        } else {
            ones as i128
        };
        Ok(call
            .function(call.data_type(0).clone())
            .rows(
                call.args.clone(),
                move |row| Ok((row.wide(0) ^ ones).into()),
            ))
    }),
    ("bit_count", 1..=1, |call| {
        let (least, most) = types::integer_range(call.data_type(0))
            .ok_or_else(|| call.mismatch(0, "an integer"))?;
        let mask = most | least.unsigned_abs();
        Ok(call
            .function(DataType::Int16)
            .rows(call.args.clone(), move |row| {
                Ok((row.wide(0) as u128 & mask).count_ones().into())
            }))
    }),
];

fn float(call: &Call, compute: fn(f64) -> f64) -> Result<Expr> {
    call.rows(&[Float], Float64, move |row| compute(row.float(0)).into())
}

fn operator(call: &Call, operator: Arithmetic) -> Result<Expr> {
    operator.of(call.args[0].clone(), call.args[1].clone())
}

fn absolute(call: &Call) -> Result<Expr> {
    let value = call.arg(0, Number)?;
    let function = call.function(value.data_type().clone());
    if !value.data_type().is_signed_integer() {
        return Ok(function.unary(value, polars::prelude::Expr::abs));
    }
    let least = types::integer_range(value.data_type()).map_or(0, |(least, _)| least);
    Ok(function
        .fallible()
        .rows(vec![value], move |row| match row.wide(0) {
            value if value == least => Err(failure(format!("overflow in abs({value})"))),
            value => Ok(value.abs().into()),
        }))
}

fn integers_as_floats(call: &Call) -> Result<Call> {
    let value = call.arg(0, Number)?;
    let value = if value.data_type().is_integer() {
        cast(value, &Float64)?
    } else {
        value
    };
    Ok(Call {
        name: call.name,
        args: vec![value],
    })
}

/// Rounds to a number of places: floats with `whole`, exact numbers with `divide`.
fn round(call: &Call, whole: fn(f64) -> f64, divide: fn(i128, i128) -> i128) -> Result<Expr> {
    let value = call.arg(0, Number)?;
    let places = if call.args.len() == 2 {
        call.arg(1, Integer)?
    } else {
        Expr::literal(0_i64)
    };
    let data_type = value.data_type().clone();
    if data_type.is_float() {
        return Ok(call
            .function(data_type)
            .rows(vec![value, places], move |row| {
                let (value, places) = (row.float(0), row.integer(1).clamp(-400, 400) as i32);
                let unit = 10_f64.powi(places.abs());
                let rounded = if places < 0 {
                    whole(value / unit) * unit
                } else {
                    whole(value * unit) / unit
                };
                Ok(if rounded.is_finite() || !value.is_finite() {
                    rounded
                } else if places < 0 {
                    0.0
                } else {
                    value
                }
                .into())
            }));
    }
    let (old, new, returns) = match data_type {
        DataType::Decimal(precision, scale) if !places.is_null() => {
            let places = places
                .as_integer()
                .ok_or_else(|| call.not_constant(1).with_help("cast the DECIMAL to DOUBLE"))?;
            let new = places.clamp(0, scale as i64);
            let carry = usize::from(places < 0 && scale == 0);
            (
                scale as i64,
                new,
                DataType::Decimal((precision + carry).min(MAX_DIGITS), new as usize),
            )
        }
        other => (0, 0, other),
    };
    Ok(call
        .function(returns)
        .fallible_if(old == 0)
        .rows(vec![value, places], move |row| {
            let dropped = old.saturating_sub(row.integer(1)).max(0);
            if dropped > MAX_DIGITS as i64 {
                return Ok(0.into());
            }
            let restored = divide(row.wide(0), power_of_ten(dropped as usize))
                .checked_mul(power_of_ten((dropped - (old - new)) as usize));
            Ok(restored
                .ok_or_else(|| failure("overflow in rounding"))?
                .into())
        }))
}

fn divide_ties_even(value: i128, unit: i128) -> i128 {
    let away = rounded_division(value, unit);
    let tie = (value % unit).unsigned_abs() * 2 == unit.unsigned_abs();
    if tie && away % 2 != 0 {
        value / unit
    } else {
        away
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn bits(call: &Call, fallible: bool, compute: fn(i128, i128) -> Option<i128>) -> Result<Expr> {
    let args = types::unify(call.typed(&[Number])?, call.name)?;
    let (name, data_type) = (call.name, args[0].data_type().clone());
    let Some((_, most)) = types::integer_range(&data_type) else {
        return Err(call.mismatch(usize::from(call.data_type(0).is_integer()), "an integer"));
    };
    Ok(call
        .function(data_type)
        .fallible_if(fallible)
        .rows(args, move |row| {
            let result = compute(row.wide(0), row.wide(1))
                .filter(|result| *result < 0 || result.unsigned_abs() <= most);
            Ok(result
                .ok_or_else(|| {
                    failure(format!(
                        "overflow in {} {name} {}",
                        row.wide(0),
                        row.wide(1)
                    ))
                })?
                .into())
        }))
}
