//! Answers `count(*)` of a whole table from its metadata.

use crate::error::Result;
use crate::limits::with_stack;
use crate::tree::{Aggregate, Expr, Node, Operator};

pub(super) fn answer_counts(mut node: Node) -> Result<Node> {
    if let Operator::Aggregate { keys, calls } = &node.operator
        && keys.is_empty()
        && calls
            .iter()
            .all(|(_, call)| call.function == Aggregate::CountRows)
        && let Operator::Scan(scan) = &node.inputs[0].operator
        && let Some(rows) = scan
            .table
            .exact_rows()?
            .and_then(|rows| i64::try_from(rows).ok())
    {
        return Ok(Node::one_row().extend(
            calls
                .iter()
                .map(|(id, _)| (*id, Expr::literal(rows)))
                .collect(),
        ));
    }
    for input in &mut node.inputs {
        *input = with_stack(|| answer_counts(input.take()))?;
    }
    Ok(node)
}
