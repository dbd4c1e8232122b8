//! `OVER (...)`: window definitions, frames, and the functions that only windows have.

use lakeql_table::Comparison;
use polars::prelude::DataType;
use sqlparser::ast::{self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowType};

use super::calls::{Written, plain_arguments};
use super::pending::Work;
use super::{Binder, aggregates, same_name};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::arithmetic::{Arithmetic, negate};
use crate::scalar::functions::{Call, Param};
use crate::scalar::{Function, cast, failure, interval, logic, types};
use crate::tree::{
    Aggregate, AggregateCall, Expr, Frame, FrameBound, FrameUnits, SortKey, WindowCall,
    WindowFunction,
};

pub(super) const NAMES: [&str; 11] = [
    "row_number",
    "rank",
    "dense_rank",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
];

pub(super) fn takes_null_treatment(name: &str) -> bool {
    matches!(
        name,
        "lag" | "lead" | "first_value" | "last_value" | "nth_value"
    )
}

impl Binder<'_> {
    pub(super) fn window(&mut self, call: &Written<'_>, over: &WindowType) -> Result<Expr> {
        let spec = match over {
            WindowType::WindowSpec(spec) => self.inherit(spec.clone())?,
            WindowType::NamedWindow(name) => self.named_window(name)?,
        };
        let mut window = WindowCall::ranking(
            WindowFunction::RowNumber,
            self.exprs(&spec.partition_by)?,
            self.sort_keys(&spec.order_by)?,
        );
        let frame = self.frame(spec.window_frame.as_ref(), &mut window.order)?;
        let Some(name) = NAMES.into_iter().find(|name| *name == call.name) else {
            let (args, modifiers) = self.aggregate_arguments(call)?;
            return aggregates::build(&call.name, args, modifiers, &mut |primitive, data_type| {
                self.defer(
                    Work::Window(WindowCall {
                        function: WindowFunction::Aggregate(primitive),
                        frame: frame.clone(),
                        ..window.clone()
                    }),
                    data_type,
                    call.span,
                )
            });
        };
        call.refuse_aggregate_clauses()?;
        let counts = match name {
            "lag" | "lead" => 1..=3,
            "ntile" | "first_value" | "last_value" => 1..=1,
            "nth_value" => 2..=2,
            _ => 0..=0,
        };
        let args = Call::new(name, self.exprs(plain_arguments(call.args)?)?, &counts)?;
        let mut emit = |function, args: Vec<Expr>, frame| {
            let data_type = args
                .first()
                .map_or(DataType::Int64, |value| value.data_type().clone());
            self.defer(
                Work::Window(WindowCall {
                    function,
                    args,
                    frame,
                    ..window.clone()
                }),
                data_type,
                call.span,
            )
        };
        let count =
            || WindowFunction::Aggregate(AggregateCall::new(Aggregate::CountRows, Vec::new()));
        let ignore_nulls = call.ignore_nulls;
        Ok(match name {
            "row_number" => emit(WindowFunction::RowNumber, Vec::new(), Frame::WHOLE),
            "rank" => emit(WindowFunction::Rank, Vec::new(), Frame::WHOLE),
            "dense_rank" => emit(WindowFunction::DenseRank, Vec::new(), Frame::WHOLE),
            "cume_dist" => Arithmetic::Divide.of(
                emit(count(), Vec::new(), Frame::UP_TO_PEERS),
                emit(count(), Vec::new(), Frame::WHOLE),
            )?,
            "percent_rank" => {
                let args = vec![
                    emit(WindowFunction::Rank, Vec::new(), Frame::WHOLE),
                    emit(count(), Vec::new(), Frame::WHOLE),
                ];
                Function::new(name, DataType::Float64).rows(args, |row| {
                    Ok(((row.integer(0) - 1) as f64 / (row.integer(1) - 1).max(1) as f64).into())
                })
            }
            "ntile" => tile(
                emit(WindowFunction::RowNumber, Vec::new(), Frame::WHOLE),
                emit(count(), Vec::new(), Frame::WHOLE),
                args.arg(0, Param::Integer)?,
            ),
            "lag" | "lead" => {
                let steps = if args.args.len() > 1 {
                    args.arg(1, Param::Integer)?
                } else {
                    Expr::literal(1_i64)
                };
                let mut values = types::unify(
                    vec![
                        args.args[0].clone(),
                        args.args
                            .get(2)
                            .cloned()
                            .unwrap_or(Expr::null(DataType::Null)),
                    ],
                    name,
                )?;
                values.insert(1, if name == "lag" { negate(steps)? } else { steps });
                emit(
                    WindowFunction::Offset { ignore_nulls },
                    values,
                    Frame::WHOLE,
                )
            }
            _ => {
                let position = match name {
                    "first_value" => Expr::literal(1_i64),
                    "last_value" => Expr::literal(-1_i64),
                    _ => logic::only_if(
                        logic::compare(
                            Comparison::Greater,
                            args.arg(1, Param::Integer)?,
                            Expr::literal(0),
                        )?,
                        args.arg(1, Param::Integer)?,
                    ),
                };
                emit(
                    WindowFunction::Nth { ignore_nulls },
                    vec![args.args[0].clone(), position],
                    frame,
                )
            }
        })
    }

    fn named_window(&mut self, name: &ast::Ident) -> Result<ast::WindowSpec> {
        let windows = &self.level().windows;
        let unknown = || {
            PlanError::unknown("window", &name.value)
                .suggesting(
                    &name.value,
                    windows.iter().map(|window| window.0.value.as_str()),
                )
                .at(name.span)
        };
        let definition = windows
            .iter()
            .find(|window| same_name(&window.0.value, &name.value))
            .ok_or_else(unknown)?
            .1
            .clone();
        self.nested(|binder| match definition {
            NamedWindowExpr::NamedWindow(other) => binder.named_window(&other),
            NamedWindowExpr::WindowSpec(spec) => binder.inherit(spec),
        })
    }

    /// Fills in what `spec` takes from the window that it names.
    fn inherit(&mut self, spec: ast::WindowSpec) -> Result<ast::WindowSpec> {
        let Some(name) = &spec.window_name else {
            return Ok(spec);
        };
        let mut base = self.named_window(name)?;
        if !spec.partition_by.is_empty()
            || (!spec.order_by.is_empty() && !base.order_by.is_empty())
            || (spec.window_frame.is_some() && base.window_frame.is_some())
        {
            return Err(PlanError::invalid(format!(
                "cannot override a clause of the window `{}`",
                name.value
            ))
            .at(name.span));
        }
        base.order_by.extend(spec.order_by);
        base.window_frame = spec.window_frame.or(base.window_frame);
        Ok(base)
    }

    /// For `RANGE` with an offset, this also converts the order key to the type of the bounds.
    fn frame(&mut self, frame: Option<&ast::WindowFrame>, order: &mut [SortKey]) -> Result<Frame> {
        let Some(frame) = frame else {
            return Ok(if order.is_empty() {
                Frame::WHOLE
            } else {
                Frame::UP_TO_PEERS
            });
        };
        let units = match frame.units {
            WindowFrameUnits::Rows => FrameUnits::Rows,
            WindowFrameUnits::Range => FrameUnits::Range,
            WindowFrameUnits::Groups => FrameUnits::Groups,
        };
        let end = frame
            .end_bound
            .as_ref()
            .unwrap_or(&WindowFrameBound::CurrentRow);
        if frame.start_bound == WindowFrameBound::Following(None)
            || *end == WindowFrameBound::Preceding(None)
        {
            return Err(PlanError::invalid(
                "a frame cannot start at UNBOUNDED FOLLOWING or end at UNBOUNDED PRECEDING",
            ));
        }
        let mut bounds = [
            self.bound(&frame.start_bound, units, order)?,
            self.bound(end, units, order)?,
        ];
        let mut keys: Vec<_> = bounds
            .iter_mut()
            .filter_map(|bound| {
                if let FrameBound::Key(key) = bound {
                    Some(key)
                } else {
                    None
                }
            })
            .collect();
        if let [key] = order {
            keys.push(&mut key.value);
            let met = types::unify(
                keys.iter().map(|key| (**key).clone()).collect(),
                "a RANGE frame",
            )?;
            keys.into_iter().zip(met).for_each(|(key, met)| *key = met);
        }
        let [start, end] = bounds;
        Ok(
            if start == FrameBound::Unbounded && end == FrameBound::Unbounded {
                Frame::WHOLE
            } else {
                Frame { units, start, end }
            },
        )
    }

    fn bound(
        &mut self,
        bound: &WindowFrameBound,
        units: FrameUnits,
        order: &[SortKey],
    ) -> Result<FrameBound> {
        let (offset, before) = match bound {
            WindowFrameBound::CurrentRow => return Ok(FrameBound::Current),
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => {
                return Ok(FrameBound::Unbounded);
            }
            WindowFrameBound::Preceding(Some(offset)) => (self.expr(offset)?, true),
            WindowFrameBound::Following(Some(offset)) => (self.expr(offset)?, false),
        };
        if units != FrameUnits::Range {
            let steps = Call {
                name: "the frame",
                args: vec![offset],
            }
            .arg(0, Param::Integer)?;
            if steps.as_integer().is_some_and(|steps| steps < 0) {
                return Err(PlanError::invalid(
                    "the offset of a frame must not be negative",
                ));
            }
            return Ok(FrameBound::Steps(if before {
                negate(steps)?
            } else {
                steps
            }));
        }
        let [key] = order else {
            return Err(PlanError::invalid(
                "a RANGE frame with an offset needs exactly one ORDER BY key",
            ));
        };
        let size = if interval::is_interval(offset.data_type()) {
            cast(offset.clone(), &types::DURATION).map(|length| interval::parts(&length).1)?
        } else {
            offset.clone()
        };
        if size.is_null()
            || logic::compare(Comparison::Less, size, Expr::literal(0))
                .is_ok_and(|negative| negative.as_boolean() == Some(true))
        {
            return Err(PlanError::invalid(
                "the offset of a RANGE frame must not be negative or NULL",
            ));
        }
        // The bound may lie beyond the key's own type.
        let value = if key.value.data_type().is_integer() && offset.data_type().is_integer() {
            cast(key.value.clone(), &DataType::Int128)?
        } else {
            key.value.clone()
        };
        Ok(FrameBound::Key(
            if before == key.descending {
                Arithmetic::Add
            } else {
                Arithmetic::Subtract
            }
            .of(value, offset)?,
        ))
    }
}

/// The first tiles take one row more where the rows do not divide evenly.
fn tile(row_number: Expr, rows: Expr, tiles: Expr) -> Expr {
    Function::new("ntile", DataType::Int64)
        .fallible()
        .rows(vec![row_number, rows, tiles], |row| {
            let (at, rows, tiles) = (row.integer(0) - 1, row.integer(1), row.integer(2));
            if tiles < 1 {
                return Err(failure("ntile needs at least one tile"));
            }
            let (size, larger) = (rows / tiles, rows % tiles);
            Ok((1 + if at < larger * (size + 1) {
                at / (size + 1)
            } else {
                (at - larger) / size
            })
            .into())
        })
}
