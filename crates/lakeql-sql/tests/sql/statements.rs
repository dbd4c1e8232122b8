//! Scripts, and the statements other than queries.

use lakeql_sql::{
    IfTaken, MAX_SQL_BYTES, Statement, Subject, ends_statement, parse_statement, split_statements,
};

fn split(script: &str) -> Vec<&str> {
    split_statements(script)
        .into_iter()
        .map(|bytes| &script[bytes])
        .collect()
}

#[test]
fn a_script_splits_at_semicolons_outside_strings_and_comments() {
    assert_eq!(
        split("a 'é;' /* ; */ b;;\n-- c;\n\"d;\" -- end"),
        ["a 'é;' /* ; */ b", "\"d;\""]
    );
    assert_eq!(split("a; b 'open; c"), ["a", "b 'open; c"]);
    assert_eq!(split("a; 'open"), ["a", "'open"]);
    assert!(split(" -- nothing").is_empty());
}

#[test]
fn a_script_may_be_longer_than_a_statement() {
    let statement = format!("SELECT '{}'", "é;".repeat(MAX_SQL_BYTES / 8));
    assert_eq!(
        split(&format!("{statement};").repeat(4)),
        [statement.as_str(); 4]
    );
}

#[test]
fn a_statement_ends_at_its_semicolon() {
    assert!(ends_statement("SELECT 1; -- done"));
    for text in ["SELECT 1", "SELECT ';", "SELECT 1 -- ;", "SELECT 1; /*"] {
        assert!(!ends_statement(text), "{text}");
    }
}

#[test]
fn history_can_be_a_table() {
    let parsed = |sql| parse_statement(sql).unwrap();
    assert!(matches!(
        parsed("DESCRIBE history"),
        Statement::Describe(Subject::Named(_))
    ));
    assert!(matches!(
        parsed("DESCRIBE history.t"),
        Statement::Describe(Subject::Named(_))
    ));
    assert!(matches!(
        parsed("DESCRIBE HISTORY t"),
        Statement::DescribeHistory(Subject::Named(_))
    ));
    assert!(matches!(
        parsed("DESC 'a.csv'"),
        Statement::Describe(Subject::Source(_))
    ));
}

#[test]
fn an_inner_query_knows_its_place() {
    let sql = "COPY sales.orders TO 'o.csv' (HEADER, DELIMITER ';', format csv)";
    let Ok(Statement::Copy {
        query,
        path,
        options,
    }) = parse_statement(sql)
    else {
        panic!()
    };
    assert_eq!((query.sql(), path.as_str()), ("FROM sales.orders", "o.csv"));
    assert_eq!(&sql[query.statement_span(5..10)], "sales");
    let options: Vec<_> = options
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    assert_eq!(options, ["header=true", "delimiter=;", "format=csv"]);
}

#[test]
fn create_takes_its_clauses() {
    let Ok(Statement::Create(create)) =
        parse_statement("create or replace temp view s.v (a, \"B\") as from t;")
    else {
        panic!()
    };
    assert_eq!(create.if_taken, IfTaken::Replace);
    assert_eq!(
        (create.name.to_string(), create.query.sql()),
        ("s.v".to_owned(), "from t")
    );
    assert_eq!(create.columns, ["a", "B"]);
}

#[test]
fn other_statements_are_refused_by_name() {
    for (sql, message) in [
        ("insert into t values (1)", "INSERT is not supported"),
        ("CREATE INDEX i ON t (a)", "CREATE INDEX is not supported"),
        (
            "CREATE TABLE t (a INT)",
            "CREATE with column types is not supported",
        ),
        ("COPY t FROM 'a.csv'", "COPY ... FROM is not supported"),
        (
            "SELEC 1",
            "syntax error: expected a statement, found `SELEC`",
        ),
        (
            "SHOW TABLES extra",
            "syntax error: expected the end of the statement, found `extra`",
        ),
        (
            "SELECT 1; SELECT 2",
            "syntax error: expected one statement, but another follows",
        ),
    ] {
        assert_eq!(parse_statement(sql).unwrap_err().to_string(), message);
    }
}
