//! Prefix and infix operators, on single values and on rows.

use lakeql_table::Comparison;
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::{Binder, literal};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::arithmetic::{self, Arithmetic};
use crate::scalar::functions::{Call, Param};
use crate::scalar::logic;
use crate::tree::Expr;

pub(super) fn comparison(op: &BinaryOperator) -> Option<Comparison> {
    Some(match op {
        BinaryOperator::Eq => Comparison::Equal,
        BinaryOperator::NotEq => Comparison::NotEqual,
        BinaryOperator::Lt => Comparison::Less,
        BinaryOperator::LtEq => Comparison::LessOrEqual,
        BinaryOperator::Gt => Comparison::Greater,
        BinaryOperator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

impl Binder<'_> {
    pub(super) fn unary(&mut self, op: UnaryOperator, operand: &ast::Expr) -> Result<Expr> {
        match (op, operand) {
            (UnaryOperator::Minus, ast::Expr::Value(value))
                if let ast::Value::Number(digits, _) = &value.value =>
            {
                literal::number(&format!("-{digits}"))
            }
            (UnaryOperator::Minus, _) => arithmetic::negate(self.expr(operand)?),
            (UnaryOperator::Plus, _) => Call {
                name: "+",
                args: vec![self.expr(operand)?],
            }
            .arg(0, Param::Number),
            (UnaryOperator::Not, _) => Ok(logic::not(self.condition(operand)?)),
            (UnaryOperator::BitwiseNot, _) => self.call("~", [operand]),
            _ => Err(PlanError::unsupported(format!("the operator {op}"))),
        }
    }

    pub(super) fn binary(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Expr> {
        use BinaryOperator::*;
        if let Some(comparison) = comparison(op) {
            let (left, right) = self.rows_alike(left, right)?;
            return logic::compare_rows(comparison, &left, &right);
        }
        let mut compute = |operator: Arithmetic| operator.of(self.expr(left)?, self.expr(right)?);
        let function = match op {
            Plus => return compute(Arithmetic::Add),
            Minus => return compute(Arithmetic::Subtract),
            Multiply => return compute(Arithmetic::Multiply),
            Divide => return compute(Arithmetic::Divide),
            DuckIntegerDivide => return compute(Arithmetic::DivideWhole),
            Modulo => return compute(Arithmetic::Remainder),
            And | Or => return self.chain(left, op, right),
            ArrowAt => return self.call("list_has_all", [right, left]),
            AtArrow => "list_has_all",
            PGOverlap => "list_has_any",
            StringConcat => "||",
            BitwiseAnd => "&",
            BitwiseOr => "|",
            PGBitwiseShiftLeft => "<<",
            PGBitwiseShiftRight => ">>",
            PGExp => "pow",
            PGStartsWith => "starts_with",
            PGLikeMatch | PGNotLikeMatch => "like",
            PGILikeMatch | PGNotILikeMatch => "ilike",
            PGRegexMatch | PGRegexNotMatch => "regexp_matches",
            Arrow => "json_extract",
            LongArrow => "json_extract_string",
            Custom(word) if word == "GLOB" => "glob",
            _ => return Err(PlanError::unsupported(format!("the operator {op}"))),
        };
        Ok(logic::not_if(
            matches!(op, PGNotLikeMatch | PGNotILikeMatch | PGRegexNotMatch),
            self.call(function, [left, right])?,
        ))
    }

    /// A run of `AND` or of `OR`, which is one level deep however long it is.
    fn chain(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Result<Expr> {
        let (mut parts, mut operands) = (Vec::new(), vec![right, left]);
        while let Some(operand) = operands.pop() {
            match operand {
                ast::Expr::BinaryOp {
                    left,
                    op: inner,
                    right,
                } if inner == op => operands.extend([&**right, &**left]),
                _ => parts.push(self.condition(operand)?),
            }
        }
        Ok(if *op == BinaryOperator::And {
            logic::and(parts)
        } else {
            logic::or(parts)
        })
    }

    /// The values of `(a, b, ...)`, or the one value of anything else.
    pub(super) fn row(&mut self, expr: &ast::Expr) -> Result<Vec<Expr>> {
        match expr {
            ast::Expr::Tuple(values) => self.exprs(values),
            _ => self.exprs([expr]),
        }
    }

    /// Both sides as rows if both can be, and else as single values.
    fn rows_alike(
        &mut self,
        left: &ast::Expr,
        right: &ast::Expr,
    ) -> Result<(Vec<Expr>, Vec<Expr>)> {
        use ast::Expr::{Subquery, Tuple};
        Ok(match (left, right) {
            (Tuple(left), Tuple(right)) => (self.exprs(left)?, self.exprs(right)?),
            (Tuple(left), Subquery(right)) => {
                (self.exprs(left)?, self.single_row(right, left.len())?)
            }
            (Subquery(left), Tuple(right)) => {
                (self.single_row(left, right.len())?, self.exprs(right)?)
            }
            _ => (self.exprs([left])?, self.exprs([right])?),
        })
    }

    pub(super) fn in_list(&mut self, value: &ast::Expr, items: &[ast::Expr]) -> Result<Expr> {
        if !matches!(value, ast::Expr::Tuple(_)) {
            return logic::in_list(self.expr(value)?, self.exprs(items)?);
        }
        let row = self.row(value)?;
        Ok(logic::or(
            items
                .iter()
                .map(|item| logic::compare_rows(Comparison::Equal, &row, &self.row(item)?))
                .collect::<Result<_>>()?,
        ))
    }
}
