//! Subqueries, aggregates, windows and `unnest`. An expression reads each as a column, and the
//! operator that makes that column joins the tree when a clause first needs it.

use sqlparser::tokenizer::Span;

use super::Binder;
use super::scope::Level;
use crate::PlanError;
use crate::error::Result;
use crate::tree::{
    AggregateCall, ColumnId, ColumnSet, Expr, JoinKind, Node, Operator, WindowCall, WindowFunction,
};

pub(super) struct Pending {
    pub makes: Vec<ColumnId>,
    pub work: Work,
    pub span: Span,
}

pub(super) enum Work {
    Subquery(Node, JoinKind),
    Aggregate(AggregateCall),
    /// `GROUPING(keys)`
    Grouping(Vec<Expr>),
    Window(WindowCall),
    Unnest(Expr),
}

/// How far evaluation has come, which decides what a clause may use.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Phase {
    Rows,
    Windows,
    Output,
}

impl Work {
    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Aggregate(_) | Self::Grouping(_))
    }

    /// The columns that it reads from outside itself.
    pub fn reads(&self) -> ColumnSet {
        match self {
            Self::Subquery(
                node,
                JoinKind::Mark {
                    test: Some(test), ..
                },
            ) => &node.outer_columns() | &(&test.columns() - &node.outputs()),
            Self::Subquery(node, _) => node.outer_columns(),
            Self::Aggregate(call) => call.expressions().flat_map(Expr::columns).collect(),
            Self::Grouping(keys) => keys.iter().flat_map(Expr::columns).collect(),
            Self::Window(call) => call.expressions().iter().flat_map(Expr::columns).collect(),
            Self::Unnest(list) => list.columns(),
        }
    }

    pub fn for_each_expr(&mut self, mut change: impl FnMut(&mut Expr)) {
        match self {
            Self::Subquery(node, kind) => {
                node.for_each_operator(|operator| {
                    operator.expressions_mut().into_iter().for_each(&mut change)
                });
                if let JoinKind::Mark {
                    test: Some(test), ..
                } = kind
                {
                    change(test);
                }
            }
            Self::Aggregate(call) => call.expressions_mut().for_each(change),
            Self::Grouping(keys) => keys.iter_mut().for_each(change),
            Self::Window(call) => call.expressions_mut().into_iter().for_each(change),
            Self::Unnest(list) => change(list),
        }
    }

    fn repeats(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Aggregate(a), Self::Aggregate(b)) => a == b,
            (Self::Grouping(a), Self::Grouping(b)) => a == b,
            (Self::Window(a), Self::Window(b)) => a == b && a.function != WindowFunction::Random,
            (Self::Unnest(a), Self::Unnest(b)) => a == b,
            _ => false,
        }
    }
}

impl Level {
    /// Whether any of `columns` waits for work that passes `test`, directly or not.
    pub fn waits_for(&self, columns: &ColumnSet, test: &dyn Fn(&Work) -> bool) -> bool {
        let mut needed = self
            .pending
            .iter()
            .filter(|pending| pending.makes.iter().any(|id| columns.contains(id)));
        needed.any(|pending| test(&pending.work) || self.waits_for(&pending.work.reads(), test))
    }

    /// Puts on top of `node` whatever `columns` wait for.
    pub fn attach(
        &mut self,
        mut node: Node,
        columns: &ColumnSet,
        phase: Phase,
        clause: &str,
    ) -> Result<Node> {
        let (needed, waiting): (Vec<_>, Vec<_>) = std::mem::take(&mut self.pending)
            .into_iter()
            .partition(|pending| pending.makes.iter().any(|id| columns.contains(id)));
        self.pending = waiting;
        let (mut windows, mut lists) = (Vec::new(), Vec::new());
        let mut needed = std::collections::VecDeque::from(needed);
        // Work only reads what was bound before it, so this order has each part's inputs ready.
        while let Some(Pending { makes, work, span }) = needed.pop_front() {
            let reads = work.reads();
            let misplaced = |what| {
                Err(PlanError::invalid(format!("{what} is not allowed in {clause}")).at(span))
            };
            if windows.iter().any(|(id, _)| reads.contains(id)) {
                node = node.then(Operator::Window(std::mem::take(&mut windows)));
            }
            if lists.iter().any(|(id, _)| reads.contains(id)) {
                node = node.then(Operator::Unnest(std::mem::take(&mut lists)));
            }
            node = self.attach(node, &reads, phase, clause)?;
            match work {
                Work::Subquery(right, kind) => node = node.lateral_join(right, kind, Vec::new()),
                Work::Aggregate(_) | Work::Grouping(_) => return misplaced("an aggregate"),
                Work::Window(call)
                    if phase < Phase::Windows && call.function != WindowFunction::Random =>
                {
                    return misplaced("a window function").map_err(|error: PlanError| {
                        error.with_help("QUALIFY filters by window functions")
                    });
                }
                Work::Window(call) => windows.push((makes[0], call)),
                Work::Unnest(_) if phase < Phase::Output => return misplaced("unnest"),
                Work::Unnest(list) => lists.push((makes[0], list)),
            }
            crate::limits::check_nesting(node.height())?;
        }
        Ok(node
            .then(Operator::Window(windows))
            .then(Operator::Unnest(lists)))
    }

    /// Keeps the rows of `node` that pass `condition`. Parts without subqueries come first, so
    /// that the subqueries run for fewer rows.
    pub fn filter(
        &mut self,
        node: Node,
        condition: &Expr,
        phase: Phase,
        clause: &str,
    ) -> Result<Node> {
        let (late, early): (Vec<_>, Vec<_>) = condition
            .operands(&crate::tree::Op::And)
            .into_iter()
            .partition(|part| self.waits_for(&part.columns(), &|_| true));
        let mut node = if phase == Phase::Rows {
            node.filter(early.clone())
        } else {
            node
        };
        node = self.attach(node, &condition.columns(), phase, clause)?;
        Ok(node.filter(if phase == Phase::Rows {
            late
        } else {
            [early, late].concat()
        }))
    }
}

impl Binder<'_> {
    /// The column that `work` will make, at the level with this index.
    pub(super) fn defer_at(
        &mut self,
        level: usize,
        work: Work,
        data_type: polars::prelude::DataType,
        span: Span,
    ) -> Expr {
        let known = self.levels[level]
            .pending
            .iter()
            .find(|pending| pending.work.repeats(&work))
            .map(|pending| pending.makes[0]);
        let id = known.unwrap_or_else(|| {
            let id = self.new_column("", data_type);
            self.levels[level].pending.push(Pending {
                makes: vec![id],
                work,
                span,
            });
            id
        });
        self.read(id)
    }

    pub(super) fn level_index(&self) -> usize {
        self.levels
            .iter()
            .rposition(|level| !level.is_lambda)
            .unwrap_or_default()
    }

    pub(super) fn defer(
        &mut self,
        work: Work,
        data_type: polars::prelude::DataType,
        span: Span,
    ) -> Expr {
        self.defer_at(self.level_index(), work, data_type, span)
    }
}
