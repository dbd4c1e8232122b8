//! DuckDB's syntax and precedence.

use std::ops::ControlFlow;

use lakeql_sql::parse_query;
use sqlparser::ast::{Expr, visit_expressions, visit_expressions_mut};

fn printed(sql: &str) -> String {
    parse_query(sql)
        .unwrap_or_else(|error| panic!("{sql}: {error}"))
        .to_string()
}

/// The expression with brackets around every operation.
fn grouped(expression: &str) -> String {
    let mut query = parse_query(&format!("SELECT {expression}")).unwrap();
    let _ = visit_expressions_mut(&mut query, |expr| {
        if !matches!(
            expr,
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) | Expr::Function(_)
        ) {
            *expr = Expr::Nested(Box::new(expr.clone()));
        }
        ControlFlow::<()>::Continue(())
    });
    query.to_string()["SELECT ".len()..].to_owned()
}

#[test]
fn operators_bind_as_in_duckdb() {
    for (expression, expected) in [
        ("-2 ^ 2", "((-2) ^ 2)"),
        ("2 ** 3 ^ 2", "((2 ^ 3) ^ 2)"),
        ("2 * 3 ^ 2", "(2 * (3 ^ 2))"),
        ("1 | 2 & 4", "((1 | 2) & 4)"),
        ("1 + 1 << 2", "((1 + 1) << 2)"),
        ("a || 1 + 2", "(a || (1 + 2))"),
        ("a || b ~ c", "((a || b) ~ c)"),
        ("7 // 2 * 3", "((7 // 2) * 3)"),
        ("a = b IS NULL", "((a = b) IS NULL)"),
        ("a = b IN (1)", "(a = (b IN (1)))"),
        ("a = b LIKE c || d", "(a = (b LIKE (c || d)))"),
        ("a BETWEEN 0 AND 2 = b", "((a BETWEEN 0 AND 2) = b)"),
        (
            "a IS DISTINCT FROM b AND c",
            "((a IS DISTINCT FROM b) AND c)",
        ),
        (
            "a IS NOT DISTINCT FROM b = c OR d",
            "((a IS NOT DISTINCT FROM (b = c)) OR d)",
        ),
        ("NOT a IS NULL AND b", "((NOT (a IS NULL)) AND b)"),
        ("~1 + 1", "(~(1 + 1))"),
        ("-a::INT", "(-(a::INT))"),
        ("j ->> 'a' = '1'", "((j ->> 'a') = '1')"),
        ("j -> 'a' -> 0 IS NULL", "(((j -> 'a') -> 0) IS NULL)"),
        ("t.j -> 'a' = b", "((t.j -> 'a') = b)"),
        ("a + b AT TIME ZONE 'UTC'", "(a + (b AT TIME ZONE 'UTC'))"),
        ("a ISNULL", "(a IS NULL)"),
        ("count_if(a = 1)", "count_if((a = 1))"),
    ] {
        assert_eq!(grouped(expression), expected);
    }
}

#[test]
fn duckdb_syntax_parses_to_itself() {
    for sql in [
        "SELECT [1, 2][1], l[2:3], {'a': 1}.a, MAP {'k': 1}, x::STRUCT(a INT, b TEXT[])",
        "SELECT list_transform(l, x -> 1), list_reduce(l, (a, b) -> a + b), f(lambda x : x)",
        "SELECT * EXCLUDE (a) REPLACE (b + 1 AS b) FROM t GROUP BY ALL ORDER BY ALL DESC",
        "SELECT sum(x) FILTER (WHERE y), lag(x IGNORE NULLS) OVER w FROM t WINDOW w AS (ORDER BY x)",
        "SELECT 1 FROM a SEMI JOIN b USING(k) ANTI JOIN `c d` ON true",
        "SELECT 1 FROM a UNION ALL BY NAME SELECT $1, $name",
        "SELECT 1 FROM read_csv('x', a => 1, b := 2, c = 3)",
        "SELECT 1 FROM t VERSION AS OF 3, t VERSION AS OF 'main', t TIMESTAMP AS OF '2024-01-01'",
        "SELECT top, sort, view, value, minus, interval, t.order, t.from FROM start t, global, format",
        "SELECT a FROM t GROUP BY ROLLUP (a, b), GROUPING SETS ((a), ()) QUALIFY rank() OVER () = 1",
        "SELECT INTERVAL 3 DAY, DATE '2024-01-01', EXTRACT(YEAR FROM d), percentile_cont(0.5) WITHIN GROUP (ORDER BY x)",
    ] {
        assert_eq!(printed(sql), sql);
    }
}

#[test]
fn other_spellings_become_standard() {
    for (sql, expected) in [
        ("FROM t", "SELECT * FROM t"),
        ("TABLE s.t ORDER BY 1", "SELECT * FROM s.t ORDER BY 1"),
        ("FROM t SELECT a, b WHERE c", "SELECT a, b FROM t WHERE c"),
        (
            "WITH c AS NOT MATERIALIZED (FROM t LIMIT 1) FROM c UNION FROM d",
            "WITH c AS (SELECT * FROM t LIMIT 1) SELECT * FROM c UNION SELECT * FROM d",
        ),
        (
            "SELECT (FROM t SELECT max(a)), 1 IN (FROM u)",
            "SELECT (SELECT max(a) FROM t), 1 IN (SELECT * FROM u)",
        ),
        (
            "SELECT a, b, FROM t, GROUP BY a, b,;",
            "SELECT a, b FROM t GROUP BY a, b",
        ),
        (
            "SELECT ?, ?, 1_000, E'a\\tb', $$it's$$",
            "SELECT $1, $2, 1000, 'a\tb', 'it''s'",
        ),
        ("SELECT 'a'\n'b'", "SELECT 'ab'"),
        ("SELECT date \"Day\"", "SELECT date AS \"Day\""),
        (
            "SELECT count(*) FILTER (x > 1)",
            "SELECT count(*) FILTER (WHERE x > 1)",
        ),
        (
            "SELECT [x + 1 FOR x IN l IF x > 0]",
            "SELECT list_transform(list_filter(l, x -> x > 0), x -> x + 1)",
        ),
        (
            "FROM t AT (VERSION => 2)",
            "SELECT * FROM t VERSION AS OF 2",
        ),
        (
            "FROM t FOR VERSION AS OF 2",
            "SELECT * FROM t VERSION AS OF 2",
        ),
    ] {
        assert_eq!(printed(sql), expected);
    }
}

#[test]
fn an_arrow_is_a_lambda_only_where_one_is_expected() {
    let lambdas = |sql: &str| {
        let mut count = 0;
        let _ = visit_expressions(&parse_query(sql).unwrap(), |expr| {
            count += usize::from(matches!(expr, Expr::Lambda(_)));
            ControlFlow::<()>::Continue(())
        });
        count
    };
    assert_eq!(lambdas("SELECT j -> 'a', coalesce(a, j -> 'b')"), 0);
    assert_eq!(lambdas("SELECT list_transform(j -> 'a', x -> 'b')"), 1);
    assert_eq!(lambdas("SELECT l.list_filter(x -> 1 < x)"), 1);
}

#[test]
fn a_syntax_error_points_at_its_cause() {
    for (sql, culprit, message) in [
        (
            "SELECT 'é',\r\n 1 + FROM t",
            "FROM",
            "expected an expression, found `FROM`",
        ),
        (
            "SELECT * FROM (SELECT a FROM t WHERE ORDER BY 1) x",
            "ORDER",
            "expected an expression",
        ),
        ("SELECT CASE WHEN a THEN b FROM t", "FROM", "expected END"),
        ("SELECT 1 +", "+", "the statement ends"),
        ("SELECT 'open", "'open", "a string is never closed"),
        ("SELECT 1 a b", "b", "expected the end of the statement"),
        (
            "FROM a POSITIONAL JOIN b",
            "POSITIONAL JOIN",
            "POSITIONAL JOIN is not supported",
        ),
    ] {
        let error = parse_query(sql).unwrap_err();
        assert!(error.to_string().contains(message), "{sql}: {error}");
        assert_eq!(&sql[error.span.unwrap()], culprit, "{sql}");
    }
}
