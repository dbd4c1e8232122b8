//! Aggregate and window calls, reduced to the few primitives that lowering knows.

use super::Expr;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SortKey {
    pub value: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(value: Expr) -> Self {
        Self {
            value,
            descending: false,
            nulls_first: false,
        }
    }
}

/// Over no rows the counts are 0 and all the others are NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aggregate {
    CountRows,
    Count,
    /// The sum of counts.
    AddCounts,
    Sum,
    Min,
    Max,
    /// The first argument where the second is least or greatest.
    AtExtreme {
        greatest: bool,
    },
    /// The first value, even a NULL.
    First,
    /// The last value, even a NULL.
    Last,
    /// Every value, NULLs included.
    List,
    Product,
    Variance {
        sample: bool,
    },
    Covariance {
        sample: bool,
    },
    Quantile(f64),
    Skewness,
    Kurtosis,
    BitAnd,
    BitOr,
    BitXor,
}

impl Aggregate {
    pub fn is_count(self) -> bool {
        matches!(self, Self::CountRows | Self::Count | Self::AddCounts)
    }

    /// Whether NULL inputs and the order of inputs show in the result.
    pub fn is_positional(self) -> bool {
        matches!(self, Self::First | Self::Last | Self::List)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AggregateCall {
    pub function: Aggregate,
    pub args: Vec<Expr>,
    pub distinct: bool,
    /// Only positional aggregates have a filter or an order; the others see a filter as NULLs.
    pub filter: Option<Expr>,
    pub order: Vec<SortKey>,
}

impl AggregateCall {
    pub fn new(function: Aggregate, args: Vec<Expr>) -> Self {
        Self {
            function,
            args,
            distinct: false,
            filter: None,
            order: Vec::new(),
        }
    }

    /// The aggregate that makes this one's result out of its results for parts of the rows.
    pub fn combiner(&self) -> Option<Aggregate> {
        match self.function {
            _ if self.distinct => None,
            count if count.is_count() => Some(Aggregate::AddCounts),
            same @ (Aggregate::Sum | Aggregate::Min | Aggregate::Max) => Some(same),
            _ => None,
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.args
            .iter()
            .chain(&self.filter)
            .chain(self.order.iter().map(|key| &key.value))
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let order = self.order.iter_mut().map(|key| &mut key.value);
        self.args.iter_mut().chain(&mut self.filter).chain(order)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    /// `[value, rows ahead, default]`: `lead`, or `lag` with the offset negated.
    Offset {
        ignore_nulls: bool,
    },
    /// `[value, position]` within the frame, counted from 1, or backward from -1.
    Nth {
        ignore_nulls: bool,
    },
    Aggregate(AggregateCall),
    /// A window function only so that no rewrite moves or repeats it.
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FrameUnits {
    Rows,
    Range,
    Groups,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FrameBound {
    Unbounded,
    Current,
    /// This many rows or peer groups after the current one; negative for before.
    Steps(Expr),
    /// For `RANGE`: the value of the one order key at which the frame starts or ends.
    Key(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
}

impl Frame {
    pub const WHOLE: Self = Self {
        units: FrameUnits::Rows,
        start: FrameBound::Unbounded,
        end: FrameBound::Unbounded,
    };
    pub const UP_TO_PEERS: Self = Self {
        units: FrameUnits::Range,
        start: FrameBound::Unbounded,
        end: FrameBound::Current,
    };
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub frame: Frame,
}

impl WindowCall {
    /// A call that takes neither arguments nor a frame.
    pub fn ranking(function: WindowFunction, partition: Vec<Expr>, order: Vec<SortKey>) -> Self {
        Self {
            function,
            args: Vec::new(),
            partition,
            order,
            frame: Frame::WHOLE,
        }
    }

    pub fn expressions(&self) -> Vec<Expr> {
        self.clone()
            .expressions_mut()
            .into_iter()
            .map(|expr| expr.clone())
            .collect()
    }

    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        let mut all: Vec<_> = self.args.iter_mut().chain(&mut self.partition).collect();
        all.extend(self.order.iter_mut().map(|key| &mut key.value));
        if let WindowFunction::Aggregate(call) = &mut self.function {
            all.extend(call.expressions_mut());
        }
        for bound in [&mut self.frame.start, &mut self.frame.end] {
            if let FrameBound::Steps(value) | FrameBound::Key(value) = bound {
                all.push(value);
            }
        }
        all
    }
}
