//! Turns expressions into Polars expressions, and evaluates them outside any query.

use std::sync::{Arc, OnceLock};

use lakeql_table::{Comparison, exact_column};
use polars::prelude::{
    self as pl, Column, DataFrame, DataType, Field, IntoColumn, IntoLazy, PlSmallStr, PolarsResult,
    Series,
};
use polars_expr::prelude::PhysicalExpr;
use polars_expr::state::ExecutionState;
use polars_expr::{ExpressionConversionState, create_physical_expr};
use polars_plan::plans::IR;

use super::rows::{broadcast, height};
use super::{cast, convert, failure, short_circuit};
use crate::limits::with_stack;
use crate::tree::{Body, ColumnId, Expr, Kernel, Kind, Op};

/// Polars recurses on its workers' small stacks, so it is handed at most this many levels at once.
const DEEPEST_PART: usize = 48;

/// Up to this many values, comparing with each beats building a hash set.
const SHORT_LIST: usize = 3;

/// The Polars expression for `expr`, over columns with their physical names.
pub(crate) fn compile(expr: &Expr) -> pl::Expr {
    compile_at(expr, 0)
}

fn compile_at(expr: &Expr, depth: usize) -> pl::Expr {
    let (op, args) = match expr.kind() {
        Kind::Column(id) => return exact_column(id.physical()),
        Kind::Literal(value) => return pl::lit(value.clone()),
        Kind::Call(op, args) => (op, args),
    };
    if depth == DEEPEST_PART {
        let part = Evaluator::new(expr);
        return over_columns(expr, move |rows| part.evaluate(rows));
    }
    if let Some(lazy) = short_circuit::Steps::needed_for(op, args) {
        let data_type = expr.data_type().clone();
        return over_columns(expr, move |rows| lazy.evaluate(rows, &data_type));
    }
    let operand_type = args
        .first()
        .map(Expr::data_type)
        .cloned()
        .unwrap_or(DataType::Null);
    if *op == Op::In {
        return membership(compile_at(&args[0], depth + 1), &args[1..], &operand_type);
    }
    let mut args: Vec<_> =
        with_stack(|| args.iter().map(|arg| compile_at(arg, depth + 1)).collect());
    match op {
        Op::And => balanced(args, &pl::Expr::and),
        Op::Or => balanced(args, &pl::Expr::or),
        Op::Not => args.remove(0).not(),
        Op::IsNull => args.remove(0).is_null(),
        Op::Coalesce => pl::coalesce(&args),
        Op::Case => {
            let otherwise = args.pop().unwrap_or_default();
            (args.rchunks(2)).fold(otherwise, |rest, pair| {
                pl::ternary_expr(pair[0].clone(), pair[1].clone(), rest)
            })
        }
        Op::Same | Op::Compare(_) | Op::In => {
            let mut operands = args.into_iter().map(|arg| comparable(arg, &operand_type));
            let (left, right) = (
                operands.next().unwrap_or_default(),
                operands.next().unwrap_or_default(),
            );
            match op {
                Op::Compare(Comparison::Equal) => left.eq(right),
                Op::Compare(Comparison::NotEqual) => left.neq(right),
                Op::Compare(Comparison::Less) => left.lt(right),
                Op::Compare(Comparison::LessOrEqual) => left.lt_eq(right),
                Op::Compare(Comparison::Greater) => left.gt(right),
                Op::Compare(Comparison::GreaterOrEqual) => left.gt_eq(right),
                _ => left.eq_missing(right),
            }
        }
        Op::Cast { .. } if cast::is_native(&operand_type, expr.data_type()) => {
            args.remove(0).cast(expr.data_type().clone())
        }
        Op::Cast { lenient } => {
            let (to, lenient) = (expr.data_type().clone(), *lenient);
            kernel_expr(
                args,
                to.clone(),
                Arc::new(move |args| convert::convert(&args[0], &to, lenient)),
            )
        }
        Op::Routine(routine) => match &routine.body {
            Body::Polars(build) => build(args),
            Body::Kernel(kernel) => kernel_expr(args, expr.data_type().clone(), kernel.clone()),
        },
    }
}

/// Lists and structs compare as their ordering keys do, which gives inner NULLs SQL's place.
pub(crate) fn comparable(value: pl::Expr, data_type: &DataType) -> pl::Expr {
    if data_type.is_nested() {
        kernel_expr(
            vec![value],
            DataType::Binary,
            Arc::new(|args| comparable_series(&args[0])),
        )
    } else {
        value
    }
}

pub(crate) fn comparable_series(values: &Series) -> PolarsResult<Series> {
    super::lists::with_keys(values, |keys| {
        Ok(pl::IntoSeries::into_series(
            keys.iter().copied().collect::<pl::BinaryChunked>(),
        ))
    })
}

fn membership(value: pl::Expr, list: &[Expr], data_type: &DataType) -> pl::Expr {
    let literals = list.iter().filter_map(Expr::as_literal);
    if list.len() <= SHORT_LIST && matches!(value, pl::Expr::Column(_)) {
        return balanced(
            literals
                .map(|item| value.clone().eq(pl::lit(item.clone())))
                .collect(),
            &pl::Expr::or,
        );
    }
    let values: Vec<_> = literals.map(|item| item.value().clone()).collect();
    let set = Series::from_any_values_and_dtype(PlSmallStr::EMPTY, &values, data_type, true)
        .expect("the items of an IN list have its operand's type");
    value.is_in(pl::lit(pl::Scalar::new_list(set)), false)
}

/// Joins a chain as a balanced tree, whose depth stays small however long the chain is.
fn balanced(mut parts: Vec<pl::Expr>, join: &dyn Fn(pl::Expr, pl::Expr) -> pl::Expr) -> pl::Expr {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let right = parts.split_off(parts.len() / 2);
    join(balanced(parts, join), balanced(right, join))
}

/// An elementwise Polars expression that runs `kernel`.
pub(crate) fn kernel_expr(args: Vec<pl::Expr>, returns: DataType, kernel: Kernel) -> pl::Expr {
    let data_type = returns.clone();
    let run = move |columns: &mut [Column]| {
        let name = columns[0].name().clone();
        let rows = columns
            .iter()
            .map(Column::len)
            .find(|length| *length != 1)
            .unwrap_or(1);
        if rows == 0 {
            return Ok(Series::new_empty(name, &data_type).into_column());
        }
        let args: Vec<_> = columns
            .iter()
            .map(Column::as_materialized_series_maintain_scalar)
            .collect();
        let result = kernel(&args)?.with_name(name).into_column();
        Ok(if result.len() == rows {
            result
        } else {
            result.new_from_index(0, rows)
        })
    };
    pl::map_multiple(run, args, move |_, fields| {
        Ok(Field::new(fields[0].name.clone(), returns.clone()))
    })
}

/// An expression that hands `compute` a frame of the columns that `expr` reads.
fn over_columns(
    expr: &Expr,
    compute: impl Fn(&DataFrame) -> PolarsResult<Series> + Send + Sync + 'static,
) -> pl::Expr {
    let names: Vec<_> = expr.columns().into_iter().map(ColumnId::physical).collect();
    let mut args: Vec<_> = names.iter().cloned().map(exact_column).collect();
    if args.is_empty() {
        args.push(pl::lit(true));
    }
    let kernel = move |args: &[Series]| {
        let rows = height(args);
        let columns = names
            .iter()
            .zip(args)
            .map(|(name, arg)| broadcast(arg, rows).with_name(name.clone()).into_column());
        compute(&DataFrame::new(rows, columns.collect())?)
    };
    kernel_expr(args, expr.data_type().clone(), Arc::new(kernel))
}

/// Computes an expression on rows in memory.
pub(crate) struct Evaluator {
    expr: Expr,
    names: Vec<PlSmallStr>,
    physical: OnceLock<PolarsResult<Arc<dyn PhysicalExpr>>>,
}

impl Evaluator {
    pub fn new(expr: &Expr) -> Self {
        let names = expr.columns().into_iter().map(ColumnId::physical).collect();
        Self {
            expr: expr.clone(),
            names,
            physical: OnceLock::new(),
        }
    }

    /// The columns of `rows` that the expression reads.
    pub fn inputs(&self, rows: &DataFrame) -> PolarsResult<DataFrame> {
        let columns = self.names.iter().map(|name| rows.column(name).cloned());
        DataFrame::new(rows.height(), columns.collect::<PolarsResult<_>>()?)
    }

    /// One value for each of `rows`, whose columns have their physical names.
    pub fn evaluate(&self, rows: &DataFrame) -> PolarsResult<Series> {
        let result = match self.expr.kind() {
            Kind::Literal(value) => value.clone().into_series(PlSmallStr::EMPTY),
            Kind::Column(id) => rows
                .column(&id.physical())?
                .as_materialized_series()
                .clone(),
            Kind::Call(..) => with_stack(|| {
                let physical = self.physical.get_or_init(|| self.prepare(rows)).clone()?;
                PolarsResult::Ok(
                    physical
                        .evaluate(rows, &ExecutionState::new())?
                        .take_materialized_series(),
                )
            })?,
        };
        Ok(broadcast(&result, rows.height()))
    }

    fn prepare(&self, rows: &DataFrame) -> PolarsResult<Arc<dyn PhysicalExpr>> {
        let query = rows
            .clear()
            .lazy()
            .select([compile(&self.expr)])
            .with_comm_subexpr_elim(false);
        let mut plan = query.to_alp()?;
        let IR::Select { expr, .. } = plan.lp_arena.get(plan.lp_top) else {
            return Err(failure("an expression did not compile to a projection"));
        };
        create_physical_expr(
            &expr[0],
            &mut plan.expr_arena,
            rows.schema(),
            &mut ExpressionConversionState::new(false),
        )
    }
}
