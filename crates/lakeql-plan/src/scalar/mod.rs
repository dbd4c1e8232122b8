//! Scalar operations with DuckDB's meaning: how each is typed, folded and computed.

pub(crate) mod arithmetic;
pub(crate) mod calendar;
mod cast;
mod compile;
mod convert;
pub(crate) mod functions;
pub(crate) mod interval;
mod lists;
pub(crate) mod logic;
mod rows;
mod short_circuit;
pub(crate) mod types;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use polars::prelude::{self as pl, DataType, PolarsResult, Scalar, Series};

pub(crate) use cast::{cast, try_cast, widens};
pub(crate) use compile::{Evaluator, comparable, comparable_series, compile, kernel_expr};
pub(crate) use lists::{Lists, ordering_keys};
pub(crate) use rows::{bitmap_of, logical, test_each};

use crate::limits::with_stack;
use crate::tree::{Body, ColumnId, Expr, Kind, Op, Routine};

/// Builds a call, or its value if that is already known.
pub(crate) fn apply(op: Op, args: Vec<Expr>, data_type: DataType) -> Expr {
    let fallible = match &op {
        Op::Routine(routine) => routine.fallible,
        Op::Cast { lenient } => !lenient && cast::can_fail(args[0].data_type(), &data_type),
        _ => false,
    };
    if data_type.is_null() || (op.is_strict() && args.iter().any(Expr::is_null)) {
        return Expr::null(data_type);
    }
    let call = Expr::new(Kind::Call(op, args), data_type, fallible);
    // A constant that fails stays as it is: it may stand in a branch that no row takes.
    match call.is_constant().then(|| evaluate_constant(&call)) {
        Some(Ok(value)) => Expr::literal(value),
        _ => call,
    }
}

/// The value of an expression that reads no column.
pub(crate) fn evaluate_constant(expr: &Expr) -> PolarsResult<Scalar> {
    let literals: Option<Vec<_>> = (expr.args().iter())
        .map(|arg| Some(arg.as_literal()?.clone().into_series("".into())))
        .collect();
    let series = match (expr.kind(), literals) {
        (Kind::Literal(value), _) => return Ok(value.clone()),
        (Kind::Call(Op::Cast { lenient }, _), Some(args)) => {
            convert::convert(&args[0], expr.data_type(), *lenient)?
        }
        (Kind::Call(Op::Routine(routine), _), Some(args))
            if let Body::Kernel(kernel) = &routine.body =>
        {
            kernel(&args)?
        }
        _ => Evaluator::new(expr).evaluate(&pl::DataFrame::empty_with_height(1))?,
    };
    Ok(Scalar::new(
        expr.data_type().clone(),
        series.get(0)?.into_static(),
    ))
}

/// Rebuilds `expr` from the top, putting `replace`'s answer in place of each part that has one.
pub(crate) fn replace(expr: &Expr, replace_part: &mut dyn FnMut(&Expr) -> Option<Expr>) -> Expr {
    replace_part(expr).unwrap_or_else(|| map_args(expr, |arg| replace(arg, replace_part)))
}

/// The same call on rewritten arguments.
pub(crate) fn map_args(expr: &Expr, rewrite: impl FnMut(&Expr) -> Expr) -> Expr {
    let Some((op, old)) = expr.as_call() else {
        return expr.clone();
    };
    let new: Vec<_> = with_stack(|| old.iter().map(rewrite).collect());
    if old.iter().zip(&new).all(|(old, new)| old.is(new)) {
        return expr.clone();
    }
    apply(op.clone(), new, expr.data_type().clone())
}

/// Replaces each read of a column in `values`.
pub(crate) fn substitute(expr: &Expr, values: &HashMap<ColumnId, Expr>) -> Expr {
    replace(expr, &mut |part| values.get(&part.as_column()?).cloned())
}

/// A routine on its way to being called. Unless told otherwise it is strict and cannot fail.
pub(crate) struct Function {
    name: Cow<'static, str>,
    returns: DataType,
    fallible: bool,
    strict: bool,
}

impl Function {
    pub fn new(name: impl Into<Cow<'static, str>>, returns: DataType) -> Self {
        Self {
            name: name.into(),
            returns,
            fallible: false,
            strict: true,
        }
    }

    pub fn fallible(self) -> Self {
        self.fallible_if(true)
    }

    pub fn fallible_if(self, fallible: bool) -> Self {
        Self { fallible, ..self }
    }

    /// Lets the routine see NULL arguments.
    pub fn sees_nulls(self) -> Self {
        Self {
            strict: false,
            ..self
        }
    }

    /// Computes it with Polars expressions.
    pub fn polars(
        self,
        args: Vec<Expr>,
        build: impl Fn(Vec<pl::Expr>) -> pl::Expr + Send + Sync + 'static,
    ) -> Expr {
        self.call(args, Body::Polars(Box::new(build)))
    }

    /// Computes it with a Polars expression of its one argument.
    pub fn unary(
        self,
        arg: Expr,
        build: impl Fn(pl::Expr) -> pl::Expr + Send + Sync + 'static,
    ) -> Expr {
        self.polars(vec![arg], move |mut args| build(args.remove(0)))
    }

    /// Computes it a column at a time.
    pub fn kernel(
        self,
        args: Vec<Expr>,
        kernel: impl Fn(&[Series]) -> PolarsResult<Series> + Send + Sync + 'static,
    ) -> Expr {
        self.call(args, Body::Kernel(Arc::new(kernel)))
    }

    /// Computes it a row at a time. A strict routine never sees a row with a NULL.
    pub fn rows(
        self,
        args: Vec<Expr>,
        compute: impl for<'a> Fn(rows::Row<'a>) -> PolarsResult<rows::Cell<'a>> + Send + Sync + 'static,
    ) -> Expr {
        let (returns, strict) = (self.returns.clone(), self.strict);
        self.kernel(args, move |args| {
            rows::map_rows(args, &returns, strict, &compute)
        })
    }

    fn call(self, args: Vec<Expr>, body: Body) -> Expr {
        let Self {
            name,
            returns,
            fallible,
            strict,
        } = self;
        apply(
            Op::Routine(Arc::new(Routine {
                name,
                fallible,
                strict,
                body,
            })),
            args,
            returns,
        )
    }
}

/// An error in the values that a query met, as opposed to its text.
pub(crate) fn failure(message: impl Into<String>) -> pl::PolarsError {
    pl::PolarsError::ComputeError(message.into().into())
}
