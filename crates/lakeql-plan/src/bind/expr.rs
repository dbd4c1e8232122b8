//! Expressions: each form of syntax is sent to the scalar operation that it means.

use lakeql_table::Comparison;
use polars::prelude::DataType;
use sqlparser::ast::{
    self, AccessExpr, CastKind, CeilFloorKind, DateTimeField, Subscript, TrimWhereField,
};

use super::operators::comparison;
use super::{Binder, literal, refuse, span_of, type_syntax};
use crate::PlanError;
use crate::error::Result;
use crate::limits::{self, MAX_EXPRESSION_SIZE};
use crate::scalar::functions::{self, list, structure};
use crate::scalar::{interval, logic};
use crate::tree::Expr;

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let bound = self
            .nested(|binder| binder.any_expr(expr))
            .and_then(|value| {
                limits::check(
                    value.size(),
                    MAX_EXPRESSION_SIZE,
                    "an expression has",
                    "operations",
                )?;
                limits::check_nesting(value.depth() / 4)?;
                Ok(value)
            });
        bound.map_err(|error| {
            if error.span.is_some() {
                error
            } else {
                error.at(span_of(expr))
            }
        })
    }

    pub(super) fn exprs<'q>(
        &mut self,
        exprs: impl IntoIterator<Item = &'q ast::Expr>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn call<'q>(
        &mut self,
        function: &str,
        args: impl IntoIterator<Item = &'q ast::Expr>,
    ) -> Result<Expr> {
        functions::call(function, self.exprs(args)?)
    }

    fn any_expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        use logic::not_if;
        Ok(match expr {
            Identifier(name) => self.column(std::slice::from_ref(name))?.0,
            CompoundIdentifier(parts) => self.column(parts)?.0,
            CompoundFieldAccess { root, access_chain } => self.access(root, access_chain)?,
            Nested(inner) => self.expr(inner)?,
            Value(value) => literal::value(&value.value, self.parameters)?,
            TypedString(typed) => type_syntax::cast(
                literal::value(&typed.value.value, self.parameters)?,
                &typed.data_type,
                false,
            )?,
            Cast {
                kind,
                expr,
                data_type,
                array,
                format,
            } => {
                refuse(&[
                    (*array, "CAST with ARRAY"),
                    (format.is_some(), "CAST with FORMAT"),
                ])?;
                type_syntax::cast(
                    self.expr(expr)?,
                    data_type,
                    matches!(kind, CastKind::TryCast | CastKind::SafeCast),
                )?
            }
            Interval(interval) => self.interval(interval)?,
            UnaryOp { op, expr } => self.unary(*op, expr)?,
            BinaryOp { left, op, right } => self.binary(left, op, right)?,
            IsNull(value) | IsNotNull(value) => not_if(
                matches!(expr, IsNotNull(_)),
                logic::is_null(self.expr(value)?),
            ),
            IsUnknown(value) | IsNotUnknown(value) => not_if(
                matches!(expr, IsNotUnknown(_)),
                logic::is_null(self.condition(value)?),
            ),
            IsTrue(value) | IsNotTrue(value) => not_if(
                matches!(expr, IsNotTrue(_)),
                logic::is_true(self.condition(value)?),
            ),
            IsFalse(value) | IsNotFalse(value) => not_if(
                matches!(expr, IsNotFalse(_)),
                logic::is_true(logic::not(self.condition(value)?)),
            ),
            IsDistinctFrom(a, b) | IsNotDistinctFrom(a, b) => not_if(
                matches!(expr, IsDistinctFrom(..)),
                logic::same(self.expr(a)?, self.expr(b)?)?,
            ),
            Between {
                expr,
                negated,
                low,
                high,
            } => {
                let value = self.expr(expr)?;
                let above =
                    logic::compare(Comparison::GreaterOrEqual, value.clone(), self.expr(low)?)?;
                not_if(
                    *negated,
                    logic::and(vec![
                        above,
                        logic::compare(Comparison::LessOrEqual, value, self.expr(high)?)?,
                    ]),
                )
            }
            InList {
                expr,
                list,
                negated,
            } => not_if(*negated, self.in_list(expr, list)?),
            InSubquery {
                expr,
                subquery,
                negated,
            } => not_if(*negated, self.any_row(expr, Comparison::Equal, subquery)?),
            InUnnest {
                expr,
                array_expr,
                negated,
            } => not_if(*negated, self.any(expr, Comparison::Equal, array_expr)?),
            AnyOp {
                left,
                compare_op,
                right,
                ..
            }
            | AllOp {
                left,
                compare_op,
                right,
            } => {
                let comparison = comparison(compare_op).ok_or_else(|| {
                    PlanError::unsupported(format!("{compare_op} with ANY or ALL"))
                })?;
                let all = matches!(expr, AllOp { .. });
                not_if(
                    all,
                    self.any(
                        left,
                        if all {
                            comparison.negated()
                        } else {
                            comparison
                        },
                        right,
                    )?,
                )
            }
            Exists { subquery, negated } => not_if(*negated, self.exists(subquery)?),
            Subquery(query) => self.single_row(query, 1)?.remove(0),
            Like {
                negated,
                any,
                expr: text,
                pattern,
                escape_char,
            }
            | ILike {
                negated,
                any,
                expr: text,
                pattern,
                escape_char,
            } => {
                refuse(&[(*any, "LIKE ANY")])?;
                let mut args = self.exprs([&**text, pattern])?;
                args.extend(
                    escape_char
                        .as_ref()
                        .map(|escape| literal::value(&escape.value, self.parameters))
                        .transpose()?,
                );
                not_if(
                    *negated,
                    functions::call(
                        if matches!(expr, Like { .. }) {
                            "like"
                        } else {
                            "ilike"
                        },
                        args,
                    )?,
                )
            }
            SimilarTo {
                negated,
                expr,
                pattern,
                escape_char: None,
            } => not_if(
                *negated,
                self.call("regexp_full_match", [&**expr, pattern])?,
            ),
            Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref())?,
            Function(function) => self.function(function)?,
            AtTimeZone {
                timestamp,
                time_zone,
            } => self.call("timezone", [&**time_zone, timestamp])?,
            Extract { field, expr, .. } => functions::call(
                "date_part",
                vec![Expr::text(&unit_name(field)), self.expr(expr)?],
            )?,
            Ceil {
                expr,
                field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
            } => self.call("ceil", [&**expr])?,
            Floor {
                expr,
                field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
            } => self.call("floor", [&**expr])?,
            Position { expr, r#in } => self.call("strpos", [&**r#in, expr])?,
            Substring {
                expr,
                substring_from,
                substring_for,
                ..
            } => {
                let mut args = vec![
                    self.expr(expr)?,
                    self.expr_or(substring_from.as_deref(), 1)?,
                ];
                args.extend(self.exprs(substring_for.as_deref())?);
                functions::call("substring", args)?
            }
            Trim {
                trim_where,
                trim_what,
                expr,
                trim_characters,
            } => {
                let function = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                self.call(
                    function,
                    [&**expr]
                        .into_iter()
                        .chain(trim_what.as_deref())
                        .chain(trim_characters.iter().flatten()),
                )?
            }
            Tuple(values) => self.call("row", values)?,
            Array(array) => list::make(self.exprs(&array.elem)?)?,
            Dictionary(fields) => structure::pack(
                fields
                    .iter()
                    .map(|field| Ok((field.key.value.as_str().into(), self.expr(&field.value)?)))
                    .collect::<Result<_>>()?,
            )?,
            Map(map) => {
                let keys = list::make(self.exprs(map.entries.iter().map(|entry| &*entry.key))?)?;
                functions::call(
                    "map",
                    vec![
                        keys,
                        list::make(self.exprs(map.entries.iter().map(|entry| &*entry.value))?)?,
                    ],
                )?
            }
            Collate { .. } => {
                return Err(PlanError::unsupported("COLLATE")
                    .with_help("compare lower(...) to ignore case"));
            }
            other => return Err(PlanError::unsupported(format!("`{other}`"))),
        })
    }

    fn expr_or(&mut self, expr: Option<&ast::Expr>, default: i64) -> Result<Expr> {
        expr.map_or(Ok(Expr::literal(default)), |expr| self.expr(expr))
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;
        let mut bound = Vec::new();
        for branch in branches {
            let when = self.expr(&branch.condition)?;
            let when = match &operand {
                Some(operand) => logic::compare(Comparison::Equal, operand.clone(), when)?,
                None => when,
            };
            bound.push((when, self.expr(&branch.result)?));
        }
        logic::case(
            bound,
            otherwise.map_or(Ok(Expr::null(DataType::Null)), |otherwise| {
                self.expr(otherwise)
            })?,
        )
    }

    fn interval(&mut self, interval: &ast::Interval) -> Result<Expr> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = interval;
        refuse(&[
            (last_field.is_some(), "an interval with TO"),
            (
                leading_precision
                    .or(*fractional_seconds_precision)
                    .is_some(),
                "an interval's precision",
            ),
        ])?;
        match leading_field {
            Some(unit) => interval::count_of(&unit_name(unit), self.expr(value)?),
            None => interval::from_value(self.expr(value)?, false),
        }
    }

    /// `root.field[index][from:to].function(...)`
    fn access(&mut self, root: &ast::Expr, mut chain: &[AccessExpr]) -> Result<Expr> {
        let mut value = match root {
            ast::Expr::Identifier(first) => {
                let mut parts = vec![first.clone()];
                while let [AccessExpr::Dot(ast::Expr::Identifier(part)), rest @ ..] = chain {
                    parts.push(part.clone());
                    chain = rest;
                }
                self.column(&parts)?.0
            }
            _ => self.expr(root)?,
        };
        for step in chain {
            value = match step {
                AccessExpr::Dot(ast::Expr::Identifier(field)) => {
                    structure::field(&value, &field.value).map_err(|error| error.at(field.span))?
                }
                AccessExpr::Dot(ast::Expr::Function(function)) => {
                    self.function_on(Some(value), function)?
                }
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    structure::subscript(value, self.expr(index)?)?
                }
                AccessExpr::Subscript(Subscript::Slice {
                    lower_bound,
                    upper_bound,
                    stride: None,
                }) => functions::call(
                    "list_slice",
                    vec![
                        value,
                        self.expr_or(lower_bound.as_ref(), 1)?,
                        self.expr_or(upper_bound.as_ref(), -1)?,
                    ],
                )?,
                other => return Err(PlanError::unsupported(format!("`{other}`"))),
            };
        }
        Ok(value)
    }
}

fn unit_name(field: &DateTimeField) -> String {
    match field {
        DateTimeField::Custom(name) => name.value.clone(),
        other => other.to_string(),
    }
}
