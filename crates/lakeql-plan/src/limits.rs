//! The stated limits on a query's shape, which keep planning and execution off the stack's end.

use crate::error::Result;
use crate::{PlanError, PlanErrorKind};

/// How deeply queries, views and expressions may nest. `AND`, `OR`, `IN` and `UNION ALL` chains
/// count as one level however long they are.
pub const MAX_NESTING: usize = 1_000;

/// How many operations one expression may hold once its aliases are expanded.
pub const MAX_EXPRESSION_SIZE: usize = 1_000_000;

/// How many columns all the tables and subqueries of a query may have together.
pub const MAX_COLUMNS: usize = 2_000_000;

/// How many tables one `FROM` clause may join.
pub const MAX_JOINED_TABLES: usize = 256;

/// How many grouping sets one `GROUP BY` may expand to.
pub const MAX_GROUPING_SETS: usize = 4_096;

/// How many times a recursive CTE may run its step.
pub const MAX_RECURSION_STEPS: usize = 10_000;

/// How many rows `OFFSET` may skip, and `range` and `generate_series` may make in `FROM`.
pub const MAX_ROWS: usize = 4_000_000_000;

/// How many items `range` and `generate_series` may put in one list.
pub const MAX_LIST_LENGTH: usize = 100_000_000;

/// How many bytes long `repeat`, `lpad` and `rpad` may make a string.
pub const MAX_TEXT_LENGTH: usize = 1_000_000_000;

/// Fails once `count` is past `limit`. The message reads "`subject` more than `limit` `unit`".
pub(crate) fn check(count: usize, limit: usize, subject: &str, unit: &str) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(PlanError::from(PlanErrorKind::Limit(format!(
        "{subject} more than {limit} {unit}"
    ))))
}

pub(crate) fn check_nesting(depth: usize) -> Result<()> {
    check(depth, MAX_NESTING, "the query nests", "levels deep")
}

/// Runs one step of a recursion, on a fresh stack if this one is nearly used up.
pub(crate) fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 * 1024, 8 * 1024 * 1024, step)
}
