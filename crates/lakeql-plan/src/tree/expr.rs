//! Typed scalar expressions. They hold no aggregates, windows or subqueries: those are operators,
//! whose results expressions read as columns.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use lakeql_table::Comparison;
use polars::prelude::{self as pl, AnyValue, DataType, PolarsResult, Scalar, Series};

use super::{ColumnId, ColumnSet};
use crate::limits::with_stack;

/// An immutable expression; clones share their parts.
#[derive(Clone, Debug)]
pub(crate) struct Expr(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    kind: Kind,
    data_type: DataType,
    size: usize,
    depth: usize,
    fallible: bool,
    constant: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Kind {
    Column(ColumnId),
    Literal(Scalar),
    Call(Op, Vec<Expr>),
}

/// The operations that rewrites reason about, and [`Op::Routine`] for all the others.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    And,
    Or,
    Not,
    Compare(Comparison),
    /// `IS NOT DISTINCT FROM`
    Same,
    IsNull,
    /// The first argument against the others, which are literals and not NULL.
    In,
    /// Conditions and results in turn, then the `ELSE` result.
    Case,
    Coalesce,
    /// A conversion to the expression's type. A lenient one gives NULL in place of an error.
    Cast {
        lenient: bool,
    },
    Routine(Arc<Routine>),
}

impl Op {
    /// Whether any NULL argument makes the result NULL.
    pub fn is_strict(&self) -> bool {
        match self {
            Self::Routine(routine) => routine.strict,
            other => matches!(
                other,
                Self::Cast { .. } | Self::Not | Self::Compare(_) | Self::In
            ),
        }
    }

    /// Whether a hash join can check it.
    pub fn is_equality(&self) -> bool {
        matches!(self, Self::Same | Self::Compare(Comparison::Equal))
    }
}

/// A function of its arguments alone. Two routines with one name are the same function.
pub(crate) struct Routine {
    pub name: Cow<'static, str>,
    /// Whether some input makes it fail, so that it must not run on rows that SQL skips.
    pub fallible: bool,
    /// Whether any NULL argument makes the result NULL.
    pub strict: bool,
    pub body: Body,
}

/// Computes a column from arguments that each have its length, or one value for every row.
pub(crate) type Kernel = Arc<dyn Fn(&[Series]) -> PolarsResult<Series> + Send + Sync>;

pub(crate) enum Body {
    Kernel(Kernel),
    Polars(Box<dyn Fn(Vec<pl::Expr>) -> pl::Expr + Send + Sync>),
}

impl PartialEq for Routine {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.size() == other.size()
                && self.data_type() == other.data_type()
                && with_stack(|| self.kind() == other.kind()))
    }
}

impl Expr {
    pub fn column(id: ColumnId, data_type: DataType) -> Self {
        Self::new(Kind::Column(id), data_type, false)
    }

    pub fn literal(value: impl Into<Scalar>) -> Self {
        let value = value.into();
        let data_type = value.dtype().clone();
        Self::new(Kind::Literal(value), data_type, false)
    }

    pub fn text(text: &str) -> Self {
        Self::literal(pl::PlSmallStr::from_str(text))
    }

    pub fn null(data_type: DataType) -> Self {
        Self::literal(Scalar::null(data_type))
    }

    /// Builds exactly this node. `scalar::apply` is the way in that also folds constants.
    pub fn new(kind: Kind, data_type: DataType, fallible: bool) -> Self {
        let args = match &kind {
            Kind::Call(_, args) => args.as_slice(),
            _ => &[],
        };
        Self(Arc::new(Inner {
            size: args
                .iter()
                .fold(1, |size, arg| size.saturating_add(arg.size())),
            depth: 1 + args.iter().map(Self::depth).max().unwrap_or(0),
            fallible: fallible || args.iter().any(Self::is_fallible),
            constant: !matches!(kind, Kind::Column(_)) && args.iter().all(Self::is_constant),
            kind,
            data_type,
        }))
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn data_type(&self) -> &DataType {
        &self.0.data_type
    }

    /// The number of nodes, counting shared parts each time they are used.
    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn depth(&self) -> usize {
        self.0.depth
    }

    pub fn is_fallible(&self) -> bool {
        self.0.fallible
    }

    /// Whether it reads no column. Only a constant that fails is anything but a literal.
    pub fn is_constant(&self) -> bool {
        self.0.constant
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        match self.kind() {
            Kind::Column(id) => Some(*id),
            _ => None,
        }
    }

    pub fn as_literal(&self) -> Option<&Scalar> {
        match self.kind() {
            Kind::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_call(&self) -> Option<(&Op, &[Expr])> {
        match self.kind() {
            Kind::Call(op, args) => Some((op, args)),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        self.as_literal()?.value().get_str()
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.as_literal()
            .filter(|value| value.dtype().is_integer())?
            .value()
            .extract()
    }

    pub fn as_boolean(&self) -> Option<bool> {
        match self.as_literal()?.value() {
            AnyValue::Boolean(value) => Some(*value),
            _ => None,
        }
    }

    /// Whether it is NULL on every row.
    pub fn is_null(&self) -> bool {
        self.data_type().is_null() || self.as_literal().is_some_and(Scalar::is_null)
    }

    pub fn args(&self) -> &[Expr] {
        self.as_call().map_or(&[], |(_, args)| args)
    }

    /// The operands of a chain of `op`, or the expression itself.
    pub fn operands(&self, op: &Op) -> Vec<Expr> {
        match self.as_call() {
            Some((own, args)) if own == op => {
                with_stack(|| args.iter().flat_map(|arg| arg.operands(op)).collect())
            }
            _ => vec![self.clone()],
        }
    }

    /// Adds the columns that it reads to `found`.
    pub fn collect_columns(&self, found: &mut ColumnSet) {
        let mut pending = vec![self];
        while let Some(expr) = pending.pop() {
            found.extend(expr.as_column());
            pending.extend(expr.args().iter().filter(|arg| !arg.is_constant()));
        }
    }

    pub fn columns(&self) -> ColumnSet {
        let mut found = ColumnSet::new();
        self.collect_columns(&mut found);
        found
    }

    pub fn reads_any(&self, columns: &ColumnSet) -> bool {
        !self.columns().is_disjoint(columns)
    }

    pub fn reads_only(&self, columns: &ColumnSet) -> bool {
        self.columns().is_subset(columns)
    }

    /// Whether the two are the very same allocation, which tells cheaply that nothing changed.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
