//! How large and how deep a statement may be, and the stack that those limits need.

use crate::SqlError;

/// The most bytes in one statement.
pub const MAX_SQL_BYTES: usize = 4 << 20;

/// The most levels of brackets, calls and subqueries inside one another.
pub const MAX_NESTING: usize = 128;

/// The most levels in a parsed tree, where `a + b + c` has two.
///
/// Chains of `AND`, `OR` and `UNION` are balanced first, so their length hardly counts.
pub const MAX_DEPTH: usize = 1000;

/// What cloning, printing or measuring a tree of [`MAX_DEPTH`] takes without optimization,
/// with room to spare. The pages are reserved, and only those that get used cost memory.
const TREE_STACK: usize = 64 << 20;

/// Runs `work` on a stack on which no recursion over a parsed query can overflow.
///
/// Dropping a parsed query needs no such care.
pub fn with_deep_stack<R>(work: impl FnOnce() -> R) -> R {
    with_extra_stack(0, work)
}

pub(crate) fn with_extra_stack<R>(extra: usize, work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(TREE_STACK + extra, 2 * TREE_STACK + extra, work)
}

pub(crate) fn too_nested() -> SqlError {
    SqlError::limit(MAX_NESTING, "levels of nesting")
        .with_help("move inner parts into a WITH clause")
}
