//! Relational operators, and what every pass asks of them: which columns they make and read.

use std::collections::HashMap;
use std::sync::Arc;

use lakeql_table::{Filter, Table};
use polars::prelude::{DataFrame, PlSmallStr};

use super::{AggregateCall, ColumnId, ColumnSet, Columns, Expr, SortKey, WindowCall};
use crate::limits::with_stack;
use crate::scalar;

/// The index of a subtree in [`Tree::shared`].
pub(crate) type SharedId = usize;

pub(crate) type Keys = Vec<(ColumnId, Expr)>;
pub(crate) type Calls = Vec<(ColumnId, AggregateCall)>;

/// What a query's nodes refer to by number.
#[derive(Clone, Default)]
pub(crate) struct Tree {
    pub columns: Columns,
    /// Subtrees that are computed once and read in several places. They read no outer columns.
    pub shared: Vec<Node>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub operator: Operator,
    pub inputs: Vec<Node>,
}

#[derive(Clone)]
pub(crate) enum Operator {
    Scan(Scan),
    /// Rows in memory: each column is the frame's column at that index.
    Rows(DataFrame, Vec<(ColumnId, usize)>),
    /// Reads a shared subtree; each pair is a column here and its source there.
    Shared(SharedId, Vec<(ColumnId, ColumnId)>),
    /// Keeps the rows for which every condition is true.
    Filter(Vec<Expr>),
    /// Adds columns, each computed from the input alone.
    Extend(Vec<(ColumnId, Expr)>),
    /// Drops every other column.
    Keep(Vec<ColumnId>),
    Join(Join),
    /// With no keys, gives exactly one row.
    Aggregate {
        keys: Keys,
        calls: Calls,
    },
    /// Adds one column for each call.
    Window(Vec<(ColumnId, WindowCall)>),
    /// Repeats each row for each item of its lists, side by side and padded with NULLs.
    Unnest(Vec<(ColumnId, Expr)>),
    Sort(Vec<SortKey>),
    Limit {
        offset: u64,
        count: Option<u64>,
    },
    /// `UNION ALL`: `sources[i]` computes the columns from input `i`.
    Union {
        columns: Vec<ColumnId>,
        sources: Vec<Vec<Expr>>,
    },
    /// A union of an anchor and of a step that runs on its own last rows until there are none.
    Recursive {
        name: String,
        id: usize,
        distinct: bool,
        columns: Vec<ColumnId>,
        sources: Vec<Vec<Expr>>,
    },
    /// The last rows of the recursion `id`: each column is the one at that position.
    LastStep {
        id: usize,
        columns: Vec<(ColumnId, usize)>,
    },
}

#[derive(Clone)]
pub(crate) struct Scan {
    pub name: String,
    pub table: Arc<dyn Table>,
    pub columns: Vec<(ColumnId, PlSmallStr)>,
    /// Hints for the table, which the operators above apply again.
    pub filter: Option<Filter>,
    pub limit: Option<u64>,
    /// Tells the scans of a finished plan apart.
    pub number: usize,
}

#[derive(Clone)]
pub(crate) struct Join {
    pub kind: JoinKind,
    /// Two rows match when every condition is true.
    pub on: Vec<Expr>,
    /// Whether the right input reads columns of the left. Decorrelation clears it.
    pub lateral: bool,
}

#[derive(Clone)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
    /// Adds `mark` to each left row: the `OR`, over its matches, of `test`, or of true without one.
    Mark {
        mark: ColumnId,
        test: Option<Expr>,
    },
}

impl Scan {
    pub fn new(name: String, table: Arc<dyn Table>, columns: Vec<(ColumnId, PlSmallStr)>) -> Self {
        Self {
            name,
            table,
            columns,
            filter: None,
            limit: None,
            number: 0,
        }
    }
}

impl JoinKind {
    pub fn keeps_right_columns(&self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Full)
    }
}

impl Operator {
    /// The columns that this operator makes.
    pub fn definitions_mut(&mut self) -> Vec<&mut ColumnId> {
        fn firsts<T>(pairs: &mut [(ColumnId, T)]) -> Vec<&mut ColumnId> {
            pairs.iter_mut().map(|(id, _)| id).collect()
        }
        match self {
            Self::Scan(scan) => firsts(&mut scan.columns),
            Self::Rows(_, columns) | Self::LastStep { columns, .. } => firsts(columns),
            Self::Shared(_, columns) => firsts(columns),
            Self::Extend(items) | Self::Unnest(items) => firsts(items),
            Self::Window(calls) => firsts(calls),
            Self::Aggregate { keys, calls } => {
                firsts(keys).into_iter().chain(firsts(calls)).collect()
            }
            Self::Union { columns, .. } | Self::Recursive { columns, .. } | Self::Keep(columns) => {
                columns.iter_mut().collect()
            }
            Self::Join(Join {
                kind: JoinKind::Mark { mark, .. },
                ..
            }) => vec![mark],
            Self::Join(_) | Self::Filter(_) | Self::Sort(_) | Self::Limit { .. } => Vec::new(),
        }
    }

    pub fn definitions(&self) -> Vec<ColumnId> {
        fn firsts<T>(pairs: &[(ColumnId, T)]) -> Vec<ColumnId> {
            pairs.iter().map(|(id, _)| *id).collect()
        }
        match self {
            Self::Scan(scan) => firsts(&scan.columns),
            Self::Rows(_, columns) | Self::LastStep { columns, .. } => firsts(columns),
            Self::Shared(_, columns) => firsts(columns),
            Self::Extend(items) | Self::Unnest(items) => firsts(items),
            Self::Window(calls) => firsts(calls),
            Self::Aggregate { keys, calls } => [firsts(keys), firsts(calls)].concat(),
            Self::Union { columns, .. } | Self::Recursive { columns, .. } | Self::Keep(columns) => {
                columns.clone()
            }
            Self::Join(Join {
                kind: JoinKind::Mark { mark, .. },
                ..
            }) => vec![*mark],
            Self::Join(_) | Self::Filter(_) | Self::Sort(_) | Self::Limit { .. } => Vec::new(),
        }
    }

    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Filter(conditions) => conditions.iter_mut().collect(),
            Self::Extend(items) | Self::Unnest(items) => {
                items.iter_mut().map(|(_, value)| value).collect()
            }
            Self::Join(Join {
                kind: JoinKind::Mark { test, .. },
                on,
                ..
            }) => on.iter_mut().chain(test).collect(),
            Self::Join(join) => join.on.iter_mut().collect(),
            Self::Aggregate { keys, calls } => {
                let args = calls
                    .iter_mut()
                    .flat_map(|(_, call)| call.expressions_mut());
                keys.iter_mut().map(|(_, key)| key).chain(args).collect()
            }
            Self::Window(calls) => calls
                .iter_mut()
                .flat_map(|(_, call)| call.expressions_mut())
                .collect(),
            Self::Sort(keys) => keys.iter_mut().map(|key| &mut key.value).collect(),
            Self::Union { sources, .. } | Self::Recursive { sources, .. } => {
                sources.iter_mut().flatten().collect()
            }
            Self::Scan(_)
            | Self::Rows(..)
            | Self::Shared(..)
            | Self::Keep(_)
            | Self::Limit { .. }
            | Self::LastStep { .. } => Vec::new(),
        }
    }

    /// The columns that this operator's own expressions read.
    pub fn reads(&self) -> ColumnSet {
        let mut found = ColumnSet::new();
        if !matches!(self, Self::Scan(_) | Self::Rows(..) | Self::Shared(..)) {
            for expr in self.clone().expressions_mut() {
                expr.collect_columns(&mut found);
            }
        }
        found
    }

    /// Replaces reads of columns in this operator's own expressions.
    pub fn substitute(&mut self, values: &HashMap<ColumnId, Expr>) {
        for expr in self.expressions_mut() {
            *expr = scalar::substitute(expr, values);
        }
    }
}

impl Node {
    pub fn leaf(operator: Operator) -> Self {
        Self {
            operator,
            inputs: Vec::new(),
        }
    }

    /// One row with no columns: what a `SELECT` without `FROM` reads.
    pub fn one_row() -> Self {
        Self::leaf(Operator::Rows(DataFrame::empty_with_height(1), Vec::new()))
    }

    /// Puts `operator` on top of this node, unless it has nothing to do.
    pub fn then(self, operator: Operator) -> Self {
        let idle = match &operator {
            Operator::Filter(conditions) => conditions.is_empty(),
            Operator::Extend(items) | Operator::Unnest(items) => items.is_empty(),
            Operator::Window(calls) => calls.is_empty(),
            Operator::Sort(keys) => keys.is_empty(),
            Operator::Limit { offset, count } => *offset == 0 && count.is_none(),
            _ => false,
        };
        if idle {
            self
        } else {
            Self {
                operator,
                inputs: vec![self],
            }
        }
    }

    pub fn filter(self, conditions: Vec<Expr>) -> Self {
        self.then(Operator::Filter(conditions))
    }

    pub fn extend(self, items: Vec<(ColumnId, Expr)>) -> Self {
        self.then(Operator::Extend(items))
    }

    pub fn join(self, right: Self, kind: JoinKind, on: Vec<Expr>) -> Self {
        Self {
            operator: Operator::Join(Join {
                kind,
                on,
                lateral: false,
            }),
            inputs: vec![self, right],
        }
    }

    /// A join whose right side may read the left side's columns.
    pub fn lateral_join(self, right: Self, kind: JoinKind, on: Vec<Expr>) -> Self {
        let lateral = right.depends_on(&self.outputs());
        Self {
            operator: Operator::Join(Join { kind, on, lateral }),
            inputs: vec![self, right],
        }
    }

    /// Takes the node out, for a pass that rebuilds it in place.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::leaf(Operator::Keep(Vec::new())))
    }

    /// Takes the only input out.
    pub fn take_input(&mut self) -> Self {
        self.inputs[0].take()
    }

    /// Takes both inputs of a join out.
    pub fn take_sides(&mut self) -> (Self, Self) {
        (self.inputs[0].take(), self.inputs[1].take())
    }

    pub fn map_inputs(mut self, mut rewrite: impl FnMut(Self) -> Self) -> Self {
        for input in &mut self.inputs {
            *input = with_stack(|| rewrite(input.take()));
        }
        self
    }

    /// This node and all below it.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(&node.inputs);
            Some(node)
        })
    }

    pub fn for_each_operator(&mut self, mut visit: impl FnMut(&mut Operator)) {
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            visit(&mut node.operator);
            pending.extend(&mut node.inputs);
        }
    }

    /// Gives columns other numbers, where they are made and where they are read.
    pub fn renamed(mut self, numbers: &HashMap<ColumnId, ColumnId>, columns: &Columns) -> Self {
        let reads = numbers
            .iter()
            .map(|(old, new)| (*old, columns.read(*new)))
            .collect();
        self.for_each_operator(|operator| {
            operator
                .definitions_mut()
                .into_iter()
                .for_each(|id| *id = *numbers.get(id).unwrap_or(id));
            operator.substitute(&reads);
        });
        self
    }

    /// The length of the longest path down to a leaf.
    pub fn height(&self) -> usize {
        1 + with_stack(|| self.inputs.iter().map(Self::height).max().unwrap_or(0))
    }

    /// The fewest and, if known, the most rows that the node can give.
    pub fn row_bounds(&self) -> (u64, Option<u64>) {
        let input = |at: usize| with_stack(|| self.inputs[at].row_bounds());
        match &self.operator {
            Operator::Rows(frame, _) => (frame.height() as u64, Some(frame.height() as u64)),
            Operator::Aggregate { keys, .. } if keys.is_empty() => (1, Some(1)),
            Operator::Extend(_)
            | Operator::Keep(_)
            | Operator::Sort(_)
            | Operator::Window(_)
            | Operator::Join(Join {
                kind: JoinKind::Mark { .. },
                ..
            }) => input(0),
            Operator::Filter(_) | Operator::Aggregate { .. } => (0, input(0).1),
            Operator::Limit { count, .. } => (0, input(0).1.into_iter().chain(*count).min()),
            Operator::Join(Join {
                kind: JoinKind::Inner,
                on,
                ..
            }) if on.is_empty() && input(1) == (1, Some(1)) => input(0),
            _ => (0, None),
        }
    }

    /// The columns that the operator above can read.
    pub fn outputs(&self) -> ColumnSet {
        let mut found = Vec::new();
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            found.extend(node.operator.definitions());
            match &node.operator {
                Operator::Aggregate { .. }
                | Operator::Union { .. }
                | Operator::Recursive { .. }
                | Operator::Keep(_) => {}
                Operator::Join(join) if !join.kind.keeps_right_columns() => {
                    pending.push(&node.inputs[0])
                }
                _ => pending.extend(&node.inputs),
            }
        }
        found.into_iter().collect()
    }

    /// The columns of enclosing queries that this subtree reads.
    pub fn outer_columns(&self) -> ColumnSet {
        let mut read: ColumnSet = self
            .descendants()
            .flat_map(|node| node.operator.reads())
            .collect();
        for id in self
            .descendants()
            .flat_map(|node| node.operator.definitions())
        {
            read.remove(&id);
        }
        read
    }

    /// Whether any expression in this subtree reads one of `columns`.
    pub fn depends_on(&self, columns: &ColumnSet) -> bool {
        self.descendants()
            .any(|node| !node.operator.reads().is_disjoint(columns))
    }

    /// Whether the subtree reads the last step of a recursion that lies outside it.
    pub fn is_inside_recursion(&self) -> bool {
        self.descendants().any(|node| match node.operator {
            Operator::LastStep { id, .. } => !self.descendants().any(
                |other| matches!(other.operator, Operator::Recursive { id: own, .. } if own == id),
            ),
            _ => false,
        })
    }

    /// Whether the subtree means the same wherever in the query it stands.
    pub fn is_self_contained(&self) -> bool {
        self.outer_columns().is_empty() && !self.is_inside_recursion()
    }
}

impl Tree {
    /// Refuses a query whose views or CTEs multiply beyond reason.
    pub fn check_size(&self) -> crate::error::Result<()> {
        crate::limits::check(
            self.columns.count(),
            crate::limits::MAX_COLUMNS,
            "the query expands to",
            "columns",
        )
    }

    /// A copy of `node` that makes new columns, and the new number of each old one.
    pub fn copy(&mut self, node: &Node) -> (Node, HashMap<ColumnId, ColumnId>) {
        let mut renamed = HashMap::new();
        for id in node
            .descendants()
            .flat_map(|node| node.operator.definitions())
        {
            renamed
                .entry(id)
                .or_insert_with(|| self.columns.add_like(id));
        }
        (
            with_stack(|| node.clone()).renamed(&renamed, &self.columns),
            renamed,
        )
    }

    /// Lets `node` be read in several places. Returns what to use in its place, with the same
    /// columns; [`Tree::copy`] of that gives further readers.
    pub fn share(&mut self, node: Node) -> Node {
        if matches!(node.operator, Operator::Shared(..)) || !node.is_self_contained() {
            return node;
        }
        let (definition, renamed) = self.copy(&node);
        self.shared.push(definition);
        let columns = node
            .outputs()
            .into_iter()
            .map(|id| (id, renamed[&id]))
            .collect();
        Node::leaf(Operator::Shared(self.shared.len() - 1, columns))
    }

    /// The shared subtrees that `root` uses, each after all those that read it.
    pub fn shared_below(&self, root: &Node) -> Vec<SharedId> {
        fn visit(tree: &Tree, node: &Node, order: &mut Vec<SharedId>) {
            for node in node.descendants() {
                if let Operator::Shared(id, _) = node.operator
                    && !order.contains(&id)
                {
                    with_stack(|| visit(tree, &tree.shared[id], order));
                    order.push(id);
                }
            }
        }
        let mut order = Vec::new();
        visit(self, root, &mut order);
        order.reverse();
        order
    }
}
