//! The aggregate functions, each as an expression over a few primitives.

use std::ops::RangeInclusive;

use lakeql_table::Comparison;
use polars::prelude::{AnyValue, DataType};

use crate::PlanError;
use crate::error::Result;
use crate::scalar::arithmetic::Arithmetic::{Divide, Multiply, Subtract};
use crate::scalar::functions::{self, Call, Param, list, list_summary};
use crate::scalar::{self, cast, interval, logic, types};
use crate::tree::{Aggregate, AggregateCall, Expr, SortKey};

#[derive(Clone)]
pub(super) struct Modifiers {
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub order: Vec<SortKey>,
}

/// Has a primitive computed, for a group or over a window, and gives its column.
type Emit<'e> = &'e mut dyn FnMut(AggregateCall, DataType) -> Expr;

struct Recipe<'e> {
    call: Call,
    modifiers: Modifiers,
    emit: Emit<'e>,
}

type Entry = (
    &'static str,
    RangeInclusive<usize>,
    fn(&mut Recipe<'_>) -> Result<Expr>,
);

const AGGREGATES: &[Entry] = &[
    ("count count_star", 0..=1, |recipe| {
        Ok(recipe.count(recipe.call.args.first().cloned()))
    }),
    ("approx_count_distinct", 1..=1, |recipe| {
        recipe.modifiers.distinct = true;
        Ok(recipe.count(Some(recipe.value())))
    }),
    ("count_if countif", 1..=1, |recipe| {
        recipe.sum(logic::condition(recipe.value())?)
    }),
    ("sum fsum kahan_sum", 1..=1, |recipe| {
        recipe.sum(recipe.value())
    }),
    ("avg mean favg", 1..=1, |recipe| {
        recipe.average(recipe.value())
    }),
    ("geomean geometric_mean", 1..=1, |recipe| {
        functions::call(
            "exp",
            vec![recipe.average(functions::call("ln", vec![recipe.value()])?)?],
        )
    }),
    ("min", 1..=1, |recipe| recipe.extreme(recipe.value(), false)),
    ("max", 1..=1, |recipe| recipe.extreme(recipe.value(), true)),
    ("bool_and every", 1..=1, |recipe| {
        recipe.extreme(logic::condition(recipe.value())?, false)
    }),
    ("bool_or", 1..=1, |recipe| {
        recipe.extreme(logic::condition(recipe.value())?, true)
    }),
    ("first arbitrary", 1..=1, |recipe| {
        Ok(recipe.same_type(Aggregate::First, recipe.value()))
    }),
    ("last", 1..=1, |recipe| {
        Ok(recipe.same_type(Aggregate::Last, recipe.value()))
    }),
    ("any_value", 1..=1, |recipe| {
        let value = recipe.value();
        Ok(recipe
            .without_nulls(value.clone())
            .same_type(Aggregate::First, value))
    }),
    ("arg_min argmin min_by arg_min_null", 2..=2, |recipe| {
        recipe.at_extreme(false)
    }),
    ("arg_max argmax max_by arg_max_null", 2..=2, |recipe| {
        recipe.at_extreme(true)
    }),
    ("list array_agg", 1..=1, |recipe| {
        Ok(recipe.list(recipe.value()))
    }),
    ("string_agg group_concat listagg", 1..=2, |recipe| {
        let separator = match recipe.call.args.get(1) {
            Some(separator) if !separator.is_constant() => return Err(recipe.call.not_constant(1)),
            separator => separator.cloned().unwrap_or(Expr::text(",")),
        };
        functions::call(
            "list_string_agg",
            vec![
                recipe.list(cast(recipe.value(), &DataType::String)?),
                separator,
            ],
        )
    }),
    ("mode", 1..=1, |recipe| {
        functions::call("list_mode", vec![recipe.list(recipe.value())])
    }),
    ("median", 1..=1, |recipe| {
        recipe.quantile(
            0.5,
            types::is_number(recipe.call.data_type(0)) || recipe.call.data_type(0).is_temporal(),
        )
    }),
    ("quantile_cont percentile_cont", 2..=2, |recipe| {
        recipe.quantiles(true)
    }),
    (
        "quantile quantile_disc percentile_disc approx_quantile",
        2..=2,
        |recipe| recipe.quantiles(false),
    ),
    ("product", 1..=1, |recipe| {
        recipe.of_floats(Aggregate::Product)
    }),
    ("variance var_samp", 1..=1, |recipe| {
        recipe.of_floats(Aggregate::Variance { sample: true })
    }),
    ("var_pop", 1..=1, |recipe| {
        recipe.of_floats(Aggregate::Variance { sample: false })
    }),
    ("stddev stddev_samp", 1..=1, |recipe| {
        functions::call(
            "sqrt",
            vec![recipe.of_floats(Aggregate::Variance { sample: true })?],
        )
    }),
    ("stddev_pop", 1..=1, |recipe| {
        functions::call(
            "sqrt",
            vec![recipe.of_floats(Aggregate::Variance { sample: false })?],
        )
    }),
    ("skewness", 1..=1, |recipe| {
        recipe.of_floats(Aggregate::Skewness)
    }),
    ("kurtosis", 1..=1, |recipe| {
        recipe.of_floats(Aggregate::Kurtosis)
    }),
    ("covar_samp", 2..=2, |recipe| {
        recipe
            .pairs()?
            .of_floats(Aggregate::Covariance { sample: true })
    }),
    ("covar_pop", 2..=2, |recipe| {
        recipe
            .pairs()?
            .of_floats(Aggregate::Covariance { sample: false })
    }),
    ("corr", 2..=2, |recipe| recipe.correlation()),
    ("regr_count", 2..=2, |recipe| {
        Ok(recipe.pairs()?.count(None))
    }),
    ("regr_avgy", 2..=2, |recipe| recipe.pairs()?.centre(0)),
    ("regr_avgx", 2..=2, |recipe| recipe.pairs()?.centre(1)),
    ("regr_slope", 2..=2, |recipe| recipe.slope()),
    ("regr_intercept", 2..=2, |recipe| {
        let rise = Multiply.of(recipe.slope()?, recipe.centre(1)?)?;
        let intercept = Subtract.of(recipe.centre(0)?, rise)?;
        Ok(logic::only_if(
            logic::compare(Comparison::NotEqual, recipe.spread(1)?, Expr::literal(0.0))?,
            intercept,
        ))
    }),
    ("bit_and", 1..=1, |recipe| recipe.bits(Aggregate::BitAnd)),
    ("bit_or", 1..=1, |recipe| recipe.bits(Aggregate::BitOr)),
    ("bit_xor", 1..=1, |recipe| recipe.bits(Aggregate::BitXor)),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    AGGREGATES.iter().flat_map(|entry| entry.0.split(' '))
}

pub(super) fn exists(name: &str) -> bool {
    names().any(|known| known == name)
}

/// Whether `WITHIN GROUP (ORDER BY x)` gives the function its value.
pub(super) fn takes_value_from_order(name: &str) -> bool {
    matches!(name, "percentile_cont" | "percentile_disc" | "mode")
}

pub(super) fn build(
    name: &str,
    args: Vec<Expr>,
    modifiers: Modifiers,
    emit: Emit<'_>,
) -> Result<Expr> {
    let found = AGGREGATES
        .iter()
        .find_map(|entry| Some((entry.0.split(' ').find(|known| *known == name)?, entry)));
    let (name, (_, counts, build)) = found.ok_or_else(|| {
        PlanError::unknown("aggregate or window function", name)
            .suggesting(name, names().chain(super::window::NAMES))
    })?;
    build(&mut Recipe {
        call: Call::new(name, args, counts)?,
        modifiers,
        emit,
    })
}

impl Recipe<'_> {
    fn value(&self) -> Expr {
        self.call.args[0].clone()
    }

    fn primitive(&mut self, function: Aggregate, args: Vec<Expr>, returns: DataType) -> Expr {
        if returns.is_null() {
            // The count keeps the query an aggregate.
            return logic::only_if(logic::is_null(self.count(None)), Expr::null(returns));
        }
        let Modifiers {
            distinct,
            filter,
            order,
        } = self.modifiers.clone();
        let call = match filter {
            filter if function.is_positional() => AggregateCall {
                function,
                args,
                distinct: distinct && function == Aggregate::List,
                filter,
                order,
            },
            filter => {
                let args = args
                    .into_iter()
                    .map(|arg| {
                        filter
                            .iter()
                            .fold(arg, |arg, filter| logic::only_if(filter.clone(), arg))
                    })
                    .collect();
                AggregateCall {
                    distinct: distinct && !matches!(function, Aggregate::Min | Aggregate::Max),
                    ..AggregateCall::new(function, args)
                }
            }
        };
        (self.emit)(call, returns)
    }

    fn same_type(&mut self, function: Aggregate, value: Expr) -> Expr {
        let returns = value.data_type().clone();
        self.primitive(function, vec![value], returns)
    }

    fn of_floats(&mut self, function: Aggregate) -> Result<Expr> {
        Ok(self.primitive(
            function,
            self.call.typed(&[Param::Float])?,
            DataType::Float64,
        ))
    }

    /// Leaves out the rows where `value` is NULL.
    fn without_nulls(&mut self, value: Expr) -> &mut Self {
        let conditions = self
            .modifiers
            .filter
            .take()
            .into_iter()
            .chain([logic::is_not_null(value)]);
        self.modifiers.filter = Some(logic::and(conditions.collect()));
        self
    }

    /// Leaves out the rows where either argument is NULL.
    fn pairs(&mut self) -> Result<&mut Self> {
        super::refuse(&[(
            self.modifiers.distinct,
            "DISTINCT on an aggregate of two values",
        )])?;
        let [y, x] = [0, 1].map(|at| self.call.args[at].clone());
        Ok(self.without_nulls(y).without_nulls(x))
    }

    fn count(&mut self, value: Option<Expr>) -> Expr {
        match value {
            None if self.modifiers.filter.is_none() => {
                self.primitive(Aggregate::CountRows, Vec::new(), DataType::Int64)
            }
            Some(value)
                if value.as_literal().is_some() && !value.is_null() && !self.modifiers.distinct =>
            {
                self.count(None)
            }
            Some(value) if value.is_null() => self.primitive(
                Aggregate::Count,
                vec![Expr::null(DataType::Boolean)],
                DataType::Int64,
            ),
            value => self.primitive(
                Aggregate::Count,
                vec![value.unwrap_or(Expr::literal(true))],
                DataType::Int64,
            ),
        }
    }

    fn sum(&mut self, value: Expr) -> Result<Expr> {
        if interval::is_interval(value.data_type()) {
            let (months, micros) = interval::parts(&value);
            super::refuse(&[(
                self.modifiers.distinct && interval::has_months(value.data_type()),
                "a DISTINCT sum of intervals with months",
            )])?;
            let months = if interval::has_months(value.data_type()) {
                cast(self.sum(months)?, &DataType::Int64)?
            } else {
                months
            };
            return Ok(interval::build(
                months,
                cast(self.sum(micros)?, &DataType::Int64)?,
            ));
        }
        let returns =
            types::sum_type(value.data_type()).ok_or_else(|| self.call.mismatch(0, "a number"))?;
        let summed = match value.data_type() {
            DataType::Null | DataType::Boolean => &DataType::Int32,
            DataType::Float32 => &DataType::Float64,
            own => own,
        };
        Ok(self.primitive(Aggregate::Sum, vec![cast(value.clone(), summed)?], returns))
    }

    fn average(&mut self, value: Expr) -> Result<Expr> {
        if types::is_moment(value.data_type()) {
            let micros = self.average(functions::call("epoch_us", vec![value.clone()])?)?;
            let moment = functions::call("make_timestamp", vec![cast(micros, &DataType::Int64)?])?;
            return if *value.data_type() == DataType::Date {
                Ok(moment)
            } else {
                cast(moment, value.data_type())
            };
        }
        let (sum, count) = (self.sum(value.clone())?, self.count(Some(value)));
        let DataType::Decimal(_, scale) = *sum.data_type() else {
            return Divide.of(sum, count);
        };
        // One division rounds once, where scaling the sum first would round twice.
        let unit = scalar::arithmetic::power_of_ten(scale) as f64;
        Ok(
            scalar::Function::new("average", DataType::Float64).rows(
                vec![sum, count],
                move |row| {
                    Ok(
                        (scalar::arithmetic::to_float(row.wide(0))
                            / (row.integer(1) as f64 * unit))
                            .into(),
                    )
                },
            ),
        )
    }

    fn extreme(&mut self, value: Expr, greatest: bool) -> Result<Expr> {
        if !value.data_type().is_nested() {
            return Ok(self.same_type(
                if greatest {
                    Aggregate::Max
                } else {
                    Aggregate::Min
                },
                value,
            ));
        }
        self.call.args = vec![value.clone(), value];
        self.at_extreme(greatest)
    }

    /// The first argument, on the row where the second is least or greatest.
    fn at_extreme(&mut self, greatest: bool) -> Result<Expr> {
        let (value, key) = (self.value(), self.call.args[1].clone());
        let is_plain = |value: &Expr| {
            (value.data_type().to_physical().is_integer() || value.data_type().is_string())
                && !value.is_null()
        };
        if is_plain(&key)
            && (is_plain(&value) || value.data_type().is_float())
            && self.modifiers.order.is_empty()
            && !self.call.name.ends_with("_null")
        {
            self.modifiers.distinct = false;
            let (returns, args) = (value.data_type().clone(), vec![value.clone(), key.clone()]);
            return Ok(self.without_nulls(value).without_nulls(key).primitive(
                Aggregate::AtExtreme { greatest },
                args,
                returns,
            ));
        }
        let options = sqlparser::ast::OrderByOptions {
            asc: Some(!greatest),
            nulls_first: None,
        };
        self.modifiers
            .order
            .insert(0, super::ordering::sort_key(key.clone(), options)?);
        if !self.call.name.ends_with("_null") {
            self.without_nulls(value.clone());
        }
        Ok(self.without_nulls(key).same_type(Aggregate::First, value))
    }

    fn list(&mut self, value: Expr) -> Expr {
        let returns = types::list_of(value.data_type().clone());
        self.primitive(Aggregate::List, vec![value], returns)
    }

    fn quantiles(&mut self, continuous: bool) -> Result<Expr> {
        let several = self.call.data_type(1).is_list();
        let fractions = if several {
            self.call.args[1].clone()
        } else {
            list::make(vec![self.call.args[1].clone()])?
        };
        let fractions = cast(fractions, &types::list_of(DataType::Float64))?;
        let Some(AnyValue::List(fractions)) = fractions.as_literal().map(|literal| literal.value())
        else {
            return Err(self.call.not_constant(1));
        };
        let mut results = Vec::new();
        for fraction in fractions.f64()?.iter() {
            results.push(
                self.quantile(
                    fraction
                        .filter(|fraction| (0.0..=1.0).contains(fraction))
                        .ok_or_else(|| PlanError::invalid("a quantile must be from 0 to 1"))?,
                    continuous,
                )?,
            );
        }
        let Some(first) = results.first().cloned() else {
            return Err(PlanError::invalid("the list of quantiles is empty"));
        };
        if several {
            Ok(logic::only_if(
                logic::is_not_null(first),
                list::make(results)?,
            ))
        } else {
            Ok(first)
        }
    }

    fn quantile(&mut self, fraction: f64, continuous: bool) -> Result<Expr> {
        let descending = takes_value_from_order(self.call.name)
            && self
                .modifiers
                .order
                .first()
                .is_some_and(|key| key.descending);
        let value = self.value();
        let function = Aggregate::Quantile(if descending { 1.0 - fraction } else { fraction });
        // A float holds 15 digits exactly.
        if let returns @ DataType::Decimal(..=15, _) = value.data_type().clone()
            && continuous
        {
            let unscaled = scalar::Function::new("unscaled", DataType::Float64)
                .unary(value, |value| value.to_physical().cast(DataType::Float64));
            let found = self.primitive(function, vec![unscaled], DataType::Float64);
            return Ok(scalar::Function::new("rescaled", returns)
                .rows(vec![found], |row| Ok((row.float(0) as i128).into())));
        }
        if continuous && (value.data_type().is_primitive_numeric() || value.is_null()) {
            return Ok(self.primitive(
                function,
                vec![cast(value, &DataType::Float64)?],
                DataType::Float64,
            ));
        }
        if continuous && !value.data_type().is_decimal() && !value.data_type().is_temporal() {
            return Err(self.call.mismatch(0, "a number or a time"));
        }
        let order = std::mem::take(&mut self.modifiers.order);
        let values = self.list(value);
        self.modifiers.order = order;
        list_summary::quantile(values, fraction, continuous, descending)
    }

    /// The mean of one argument.
    fn centre(&mut self, at: usize) -> Result<Expr> {
        self.average(self.call.arg(at, Param::Float)?)
    }

    /// The population variance of one argument.
    fn spread(&mut self, at: usize) -> Result<Expr> {
        Ok(self.primitive(
            Aggregate::Variance { sample: false },
            vec![self.call.arg(at, Param::Float)?],
            DataType::Float64,
        ))
    }

    fn slope(&mut self) -> Result<Expr> {
        Divide.of(
            self.pairs()?
                .of_floats(Aggregate::Covariance { sample: false })?,
            self.spread(1)?,
        )
    }

    fn correlation(&mut self) -> Result<Expr> {
        let covariance = self
            .pairs()?
            .of_floats(Aggregate::Covariance { sample: false })?;
        let deviations = [
            functions::call("sqrt", vec![self.spread(0)?])?,
            functions::call("sqrt", vec![self.spread(1)?])?,
        ];
        let [y, x] = deviations;
        Divide.of(covariance, Multiply.of(y, x)?)
    }

    fn bits(&mut self, function: Aggregate) -> Result<Expr> {
        if !self.call.data_type(0).is_integer() {
            return Err(self.call.mismatch(0, "an integer"));
        }
        Ok(self.same_type(function, self.value()))
    }
}
