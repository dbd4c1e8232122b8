//! Finishes a parsed tree: gives respelled syntax its proper nodes, balances long chains and
//! bounds the depth.

use std::mem;
use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArgOperator, FunctionArguments,
    Query, SetExpr, SetOperator, SetQuantifier, TableFactor, TableVersion, Value, ValueWithSpan,
    Values, VisitMut, VisitorMut,
};

use super::respell::{
    IS_DISTINCT_FROM, IS_NOT_DISTINCT_FROM, JSON_ARROW, OVERLAP, STARTS_WITH, STRING_MARK,
};
use crate::error::Result;
use crate::{MAX_DEPTH, SqlError};

/// Shorter chains keep the shape that the parser gave them.
const LONG_CHAIN: usize = 32;

pub(super) fn normalize(query: &mut Query) -> Result<()> {
    match query.visit(&mut Normalizer::default()) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(SqlError::limit(
            MAX_DEPTH,
            "operators applied one after another",
        )
        .with_help("group the terms with parentheses")),
    }
}

#[derive(Default)]
struct Normalizer {
    /// The depth inside each open node, innermost last.
    depths: Vec<usize>,
}

impl Normalizer {
    fn enter(&mut self, levels: usize) -> ControlFlow<()> {
        let depth = self.depths.last().unwrap_or(&0) + levels;
        self.depths.push(depth);
        if depth > MAX_DEPTH {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn leave(&mut self) -> ControlFlow<()> {
        self.depths.pop();
        ControlFlow::Continue(())
    }
}

impl VisitorMut for Normalizer {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let mut deepest = 0;
        let mut pending = vec![(&mut *query.body, 1)];
        while let Some((body, depth)) = pending.pop() {
            deepest = deepest.max(depth);
            balance(body);
            if let SetExpr::SetOperation { left, right, .. } = body {
                pending.extend([(&mut **left, depth + 1), (&mut **right, depth + 1)]);
            }
        }
        self.enter(deepest)
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.leave()
    }

    fn pre_visit_table_factor(&mut self, source: &mut TableFactor) -> ControlFlow<()> {
        match source {
            TableFactor::Table {
                args: Some(args), ..
            } => args.args.iter_mut().for_each(name_argument),
            TableFactor::Function { args, .. } => args.iter_mut().for_each(name_argument),
            TableFactor::Table {
                version: Some(version),
                ..
            } => standardize_version(version),
            _ => {}
        }
        self.enter(1)
    }

    fn post_visit_table_factor(&mut self, _: &mut TableFactor) -> ControlFlow<()> {
        self.leave()
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        balance(expr);
        restore_operator(expr);
        self.enter(1)
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<()> {
        self.leave()
    }
}

fn restore_operator(expr: &mut Expr) {
    let Expr::BinaryOp { left, op, right } = expr else {
        return;
    };
    match op {
        BinaryOperator::BitwiseXor => *op = BinaryOperator::PGExp,
        BinaryOperator::Custom(name) => match name.as_str() {
            JSON_ARROW => *op = BinaryOperator::Arrow,
            OVERLAP => *op = BinaryOperator::PGOverlap,
            STARTS_WITH => *op = BinaryOperator::PGStartsWith,
            IS_DISTINCT_FROM => {
                *expr = Expr::IsDistinctFrom(left.take().into(), right.take().into())
            }
            IS_NOT_DISTINCT_FROM => {
                *expr = Expr::IsNotDistinctFrom(left.take().into(), right.take().into())
            }
            _ => {}
        },
        _ => {}
    }
}

/// In a table function, `name = value` names an argument.
fn name_argument(argument: &mut FunctionArg) {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::BinaryOp {
        left,
        op: BinaryOperator::Eq,
        right,
    })) = argument
        && let Expr::Identifier(name) = &**left
    {
        *argument = FunctionArg::Named {
            name: name.clone(),
            arg: FunctionArgExpr::Expr(right.take()),
            operator: FunctionArgOperator::Equals,
        };
    }
}

/// Leaves `VERSION AS OF` and `TIMESTAMP AS OF` as the only spellings of time travel.
fn standardize_version(version: &mut TableVersion) {
    match version {
        TableVersion::VersionAsOf(Expr::Value(ValueWithSpan { value, .. })) => {
            if let Value::Placeholder(marked) = value
                && let Some(text) = marked.strip_prefix(STRING_MARK)
            {
                *value = Value::SingleQuotedString(text.to_owned());
            }
        }
        TableVersion::ForSystemTimeAsOf(time) => {
            *version = TableVersion::TimestampAsOf(time.take())
        }
        TableVersion::Function(Expr::Function(at)) => {
            if let FunctionArguments::List(list) = &mut at.args
                && let [
                    FunctionArg::Named {
                        name,
                        arg: FunctionArgExpr::Expr(value),
                        ..
                    },
                ] = &mut list.args[..]
            {
                if name.value.eq_ignore_ascii_case("version") {
                    *version = TableVersion::VersionAsOf(value.take());
                } else if name.value.eq_ignore_ascii_case("timestamp") {
                    *version = TableVersion::TimestampAsOf(value.take());
                }
            }
        }
        _ => {}
    }
}

/// A node that may be one link of a chain whose grouping does not matter.
trait Link: Sized {
    type Operator: PartialEq;

    /// The operator and the left operand, if the operator is associative.
    fn link(&self) -> Option<(Self::Operator, &Self)>;
    fn take_operands(&mut self) -> Option<(Self, Self)>;
    fn join(operator: &Self::Operator, left: Self, right: Self) -> Self;
    fn take(&mut self) -> Self;
}

/// Regroups a long left-leaning chain as a tree of logarithmic depth, keeping the operands' order.
fn balance<T: Link>(node: &mut T) {
    let Some((operator, _)) = node.link() else {
        return;
    };
    let links = std::iter::successors(Some(&*node), |node| {
        node.link()
            .filter(|(next, _)| *next == operator)
            .map(|(_, left)| left)
    });
    let length = links.count();
    if length <= LONG_CHAIN {
        return;
    }
    let mut operands = Vec::with_capacity(length);
    let mut rest = node.take();
    while operands.len() + 1 < length
        && let Some((left, right)) = rest.take_operands()
    {
        operands.push(right);
        rest = left;
    }
    operands.push(rest);
    operands.reverse();
    while operands.len() > 1 {
        let mut level = mem::take(&mut operands).into_iter();
        while let Some(left) = level.next() {
            operands.push(match level.next() {
                Some(right) => T::join(&operator, left, right),
                None => left,
            });
        }
    }
    *node = operands.remove(0);
}

impl Link for Expr {
    type Operator = BinaryOperator;

    fn link(&self) -> Option<(BinaryOperator, &Self)> {
        match self {
            Self::BinaryOp {
                left,
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                ..
            } => Some((op.clone(), left)),
            _ => None,
        }
    }

    fn take_operands(&mut self) -> Option<(Self, Self)> {
        match self {
            Self::BinaryOp { left, right, .. } => Some((left.take(), right.take())),
            _ => None,
        }
    }

    fn join(operator: &BinaryOperator, left: Self, right: Self) -> Self {
        Self::BinaryOp {
            left: left.into(),
            op: operator.clone(),
            right: right.into(),
        }
    }

    fn take(&mut self) -> Self {
        mem::replace(self, Self::value(Value::Null))
    }
}

impl Link for SetExpr {
    type Operator = SetQuantifier;

    fn link(&self) -> Option<(SetQuantifier, &Self)> {
        match self {
            Self::SetOperation {
                left,
                op: SetOperator::Union,
                set_quantifier,
                ..
            } => Some((*set_quantifier, left)),
            _ => None,
        }
    }

    fn take_operands(&mut self) -> Option<(Self, Self)> {
        match self {
            Self::SetOperation { left, right, .. } => Some((left.take(), right.take())),
            _ => None,
        }
    }

    fn join(quantifier: &SetQuantifier, left: Self, right: Self) -> Self {
        Self::SetOperation {
            left: left.into(),
            op: SetOperator::Union,
            set_quantifier: *quantifier,
            right: right.into(),
        }
    }

    fn take(&mut self) -> Self {
        let nothing = Values {
            explicit_row: false,
            value_keyword: false,
            rows: Vec::new(),
        };
        mem::replace(self, Self::Values(nothing))
    }
}
