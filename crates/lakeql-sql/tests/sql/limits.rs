//! Long statements work, and those past a limit are refused, on an ordinary thread's stack.

use lakeql_sql::{
    MAX_DEPTH, MAX_NESTING, MAX_SQL_BYTES, SqlErrorKind, parse_query, rewrite, with_deep_stack,
};
use sqlparser::ast::Spanned;

fn chain(term: impl Fn(usize) -> String, operator: &str, length: usize) -> String {
    (0..length).map(term).collect::<Vec<_>>().join(operator)
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("SELECT {}{core}{}", open.repeat(depth), close.repeat(depth))
}

fn assert_usable(sql: &str) {
    let query = parse_query(sql).unwrap();
    with_deep_stack(|| {
        assert_eq!(query.clone().to_string(), sql);
        assert_eq!(query.span().start.line, 1);
    });
    assert_eq!(rewrite(sql, &crate::index(&[])).unwrap().sql(), sql);
}

fn assert_past_a_limit(sql: &str) {
    let error = parse_query(sql).unwrap_err();
    assert!(
        matches!(error.kind, SqlErrorKind::Limit { .. }),
        "{}: {error}",
        &sql[..40]
    );
}

#[test]
fn long_lists_and_chains_keep_their_order() {
    assert_usable(&format!(
        "SELECT x IN ({})",
        chain(|n| n.to_string(), ", ", 10_000)
    ));
    assert_usable(&format!(
        "SELECT {}",
        chain(|n| format!("x = {n} AND y"), " OR ", 10_000)
    ));
    assert_usable(&chain(|n| format!("SELECT {n}"), " UNION ALL ", 10_000));
}

#[test]
fn trees_at_the_limits_can_be_used_and_dropped() {
    assert_usable(&format!(
        "SELECT {}",
        chain(|n| n.to_string(), " + ", MAX_DEPTH - 1)
    ));
    assert_usable(&chain(|n| format!("SELECT {n}"), " EXCEPT ", MAX_DEPTH - 1));
    assert_usable(&nested("f(", "1", ")", MAX_NESTING));
    assert_usable(&nested("* FROM (SELECT ", "1", ")", MAX_NESTING));
    assert_usable(&nested("(SELECT 1 + ", "1", ")", MAX_NESTING));
}

#[test]
fn whatever_is_deeper_or_larger_is_refused() {
    assert_past_a_limit(&format!("SELECT '{}'", "x".repeat(MAX_SQL_BYTES)));
    assert_past_a_limit(&nested("(", "1", ")", MAX_NESTING + 1));
    for (open, close) in [
        ("NOT ", ""),
        ("- ", ""),
        ("", "+1"),
        ("", "::INT"),
        ("", " IS NULL"),
        ("", " EXCEPT SELECT 1"),
    ] {
        assert_past_a_limit(&nested(open, "1", close, 50_000));
    }
    assert_past_a_limit(&nested("", "1::INT", "[]", 50_000));
    assert_past_a_limit(&format!("SELECT 1::{}INT", "ARRAY<".repeat(50_000)));
}

#[test]
fn a_deep_tree_that_ends_in_an_error_is_dropped_safely() {
    assert!(parse_query(&nested("", "1", "+1", 200_000).replace("SELECT", "SELECT (")).is_err());
    assert!(parse_query(&nested("INTERVAL ", "", "", 50_000)).is_err());
}

#[test]
fn backtracking_is_bounded() {
    for open in [
        "position(",
        "ceil(",
        "f(a => ",
        "1 IN (SELECT ",
        "substring(",
        "INTERVAL (",
    ] {
        assert!(
            parse_query(&nested(open, "1 +", ")", 100)).is_err(),
            "{open}"
        );
    }
}
