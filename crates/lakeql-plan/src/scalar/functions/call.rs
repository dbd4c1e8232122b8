//! The arguments of one function call, and their conversion to what the function takes.

use std::ops::RangeInclusive;

use polars::prelude::{DataType, PolarsResult};

use crate::error::Result;
use crate::scalar::rows::{Cell, Row};
use crate::scalar::types::{TIMESTAMP, TIMESTAMP_UTC, is_moment, is_number, list_of};
use crate::scalar::{Function, cast, interval};
use crate::tree::Expr;
use crate::{PlanError, type_name};

/// What a function takes in one place. NULL and string literals convert to any of these.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Param {
    Text,
    /// Any integer, as `BIGINT`.
    Integer,
    /// Any number, as `DOUBLE`.
    Float,
    /// Any number, as it is.
    Number,
    /// Text or a blob, as it is.
    Bytes,
    /// A date or timestamp, in microseconds.
    Moment,
    Interval,
    List,
}

pub(crate) struct Call {
    /// The name that the query used.
    pub name: &'static str,
    pub args: Vec<Expr>,
}

impl Call {
    pub fn new(
        name: &'static str,
        args: Vec<Expr>,
        counts: &RangeInclusive<usize>,
    ) -> Result<Self> {
        if counts.contains(&args.len()) {
            return Ok(Self { name, args });
        }
        let wanted = match (*counts.start(), *counts.end()) {
            (1, 1) => "1 argument".to_owned(),
            (fewest, usize::MAX) => format!("{fewest} or more arguments"),
            (fewest, most) if fewest == most => format!("{most} arguments"),
            (fewest, most) => format!("{fewest} to {most} arguments"),
        };
        Err(PlanError::invalid(format!(
            "{name} takes {wanted}, not {}",
            args.len()
        )))
    }

    pub fn data_type(&self, at: usize) -> &DataType {
        self.args[at].data_type()
    }

    /// The argument at `at`, converted.
    pub fn arg(&self, at: usize, param: Param) -> Result<Expr> {
        let (value, own) = (self.args[at].clone(), self.data_type(at).clone());
        let (fits, to, wanted) = match param {
            Param::Text => (own.is_string(), DataType::String, "VARCHAR"),
            Param::Integer => (own.is_integer(), DataType::Int64, "an integer"),
            Param::Float => (is_number(&own), DataType::Float64, "a number"),
            Param::Number if is_number(&own) => return Ok(value),
            Param::Number => (
                false,
                if own.is_null() {
                    DataType::Int64
                } else {
                    DataType::Float64
                },
                "a number",
            ),
            Param::Bytes if own.is_binary() => return Ok(value),
            Param::Bytes => (own.is_string(), DataType::String, "VARCHAR or BLOB"),
            Param::Moment if matches!(own, DataType::Datetime(_, Some(_))) => {
                (true, TIMESTAMP_UTC, "")
            }
            Param::Moment => (is_moment(&own), TIMESTAMP, "a date or timestamp"),
            Param::Interval
                if interval::is_interval(&own) || own.is_null() || value.as_text().is_some() =>
            {
                return interval::from_value(value, false);
            }
            Param::Interval => return Err(self.mismatch(at, "an interval")),
            Param::List if own.is_list() => return Ok(value),
            Param::List => (
                false,
                list_of(if own.is_null() {
                    DataType::Null
                } else {
                    DataType::String
                }),
                "a list",
            ),
        };
        if fits || own.is_null() || value.as_text().is_some() {
            cast(value, &to)
        } else {
            Err(self.mismatch(at, wanted))
        }
    }

    /// Every argument, converted. The last of `params` stands for all further ones.
    pub fn typed(&self, params: &[Param]) -> Result<Vec<Expr>> {
        (0..self.args.len())
            .map(|at| self.arg(at, params[at.min(params.len() - 1)]))
            .collect()
    }

    pub fn mismatch(&self, at: usize, wanted: &str) -> PlanError {
        let found = type_name(self.data_type(at));
        PlanError::invalid(format!(
            "argument {} of {} must be {wanted}, not {found}",
            at + 1,
            self.name
        ))
        .with_help("cast it")
    }

    /// The argument at `at`, which must be a string known at planning.
    pub fn constant_text(&self, at: usize) -> Result<&str> {
        self.args[at].as_text().ok_or_else(|| self.not_constant(at))
    }

    /// Like [`Call::constant_text`], for an argument that may be left out.
    pub fn optional_text<'a>(&'a self, at: usize, default: &'a str) -> Result<&'a str> {
        if at < self.args.len() {
            self.constant_text(at)
        } else {
            Ok(default)
        }
    }

    pub fn not_constant(&self, at: usize) -> PlanError {
        PlanError::unsupported(format!(
            "{} with anything but a constant as argument {}",
            self.name,
            at + 1
        ))
    }

    pub fn function(&self, returns: DataType) -> Function {
        Function::new(self.name, returns)
    }

    /// A function that differs from its namesakes by `setting`, which is not among its arguments.
    pub fn function_with(&self, setting: impl std::fmt::Debug, returns: DataType) -> Function {
        Function::new(format!("{}[{setting:?}]", self.name), returns)
    }

    /// A function of each row's converted arguments that cannot fail.
    pub fn rows(
        &self,
        params: &[Param],
        returns: DataType,
        compute: impl for<'a> Fn(Row<'a>) -> Cell<'a> + Send + Sync + 'static,
    ) -> Result<Expr> {
        Ok(self
            .function(returns)
            .rows(self.typed(params)?, move |row| Ok(compute(row))))
    }

    /// A function of each row's converted arguments that may fail.
    pub fn try_rows(
        &self,
        params: &[Param],
        returns: DataType,
        compute: impl for<'a> Fn(Row<'a>) -> PolarsResult<Cell<'a>> + Send + Sync + 'static,
    ) -> Result<Expr> {
        Ok(self
            .function(returns)
            .fallible()
            .rows(self.typed(params)?, compute))
    }
}
