//! The typed relational tree that binding builds, rewriting improves and lowering consumes.
//!
//! Columns are known by number, never by name, and each number is made in one place in a tree.

mod calls;
mod column;
mod explain;
mod expr;
mod node;

pub(crate) use calls::{
    Aggregate, AggregateCall, Frame, FrameBound, FrameUnits, SortKey, WindowCall, WindowFunction,
};
pub(crate) use column::{ColumnId, ColumnSet, Columns};
pub(crate) use explain::explain;
pub(crate) use expr::{Body, Expr, Kernel, Kind, Op, Routine};
pub(crate) use node::{Calls, Join, JoinKind, Keys, Node, Operator, Scan, SharedId, Tree};
