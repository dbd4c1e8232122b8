//! What the planner promises beyond answers: limits, names, errors, and shortcuts that change nothing.

use lakeql::polars::df;
use lakeql::{Engine, EngineOptions, ErrorKind, Parameters, RegisterOptions};
use lakeql_fixtures::{TextRows, text_rows};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

fn rows(engine: &Engine, sql: &str) -> TextRows {
    text_rows(&engine.query(sql).unwrap()).unwrap()
}

fn joined(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(separator)
}

#[test]
fn long_lists_and_chains_are_answered() {
    let count = |condition: String| {
        rows(
            &Engine::new(),
            &format!("SELECT count(*) FROM range(50) t(i) WHERE {condition}"),
        )
    };
    assert_eq!(
        count(format!(
            "i IN ({})",
            joined(10_000, ", ", |at| (at * 2).to_string())
        )),
        [["25"]]
    );
    assert_eq!(
        count(joined(10_000, " OR ", |at| format!("i = {}", at * 5))),
        [["10"]]
    );
    assert_eq!(
        count(joined(10_000, " OR ", |at| format!("i > {}", at + 39))),
        [["10"]]
    );
    assert_eq!(
        count(joined(10_000, " AND ", |at| format!("i <> {}", at + 7))),
        [["7"]]
    );
    assert_eq!(
        count(format!(
            "CASE {} END < 3",
            joined(2_000, " ", |at| format!("WHEN i = {at} THEN {at}"))
        )),
        [["3"]]
    );
    let union = joined(1_000, " UNION ALL ", |at| format!("SELECT {at} AS n"));
    assert_eq!(
        rows(&Engine::new(), &format!("SELECT sum(n) FROM ({union})")),
        [["499500"]]
    );
}

#[test]
fn nesting_is_answered_up_to_the_limit_and_refused_past_it() {
    let engine = Engine::new();
    let sum = |terms| {
        format!(
            "SELECT {} FROM range(1, 2) t(i)",
            joined(terms, " + ", |_| "i".into())
        )
    };
    assert_eq!(rows(&engine, &sum(900)), [["900"]]);
    let nested = |depth| {
        format!(
            "{}SELECT 0 AS n{}",
            "SELECT n + 1 AS n FROM (".repeat(depth),
            ")".repeat(depth)
        )
    };
    assert_eq!(rows(&engine, &nested(40)), [["40"]]);
    let doubling = joined(40, ", ", |at| format!("c{at} + c{at} AS c{}", at + 1));
    let endless = "FROM range(9000000000)";
    for sql in [
        &sum(5_000),
        &nested(5_000),
        &format!("SELECT {doubling} FROM range(1) t(c0)"),
        endless,
    ] {
        assert_eq!(engine.query(sql).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn ctes_that_each_use_the_last_twice_stay_small() {
    let ctes = joined(40, ", ", |at| {
        format!(
            "t{} AS (SELECT max(n) + 1 AS n FROM (FROM t{at} UNION ALL FROM t{at}))",
            at + 1
        )
    });
    assert_eq!(
        rows(
            &Engine::new(),
            &format!("WITH t0 AS (SELECT 0 AS n), {ctes} FROM t40")
        ),
        [["40"]]
    );
}

#[test]
fn result_columns_get_distinct_names() {
    let frame = Engine::new()
        .query("SELECT I, i, count(*), SUM(i), i + 1, 2 AS i_1 FROM range(1) t(i) GROUP BY i")
        .unwrap();
    assert_eq!(
        frame.get_column_names(),
        ["i", "i_2", "count_star()", "sum(i)", "(i + 1)", "i_1"]
    );
}

#[test]
fn an_unknown_name_is_underlined_and_a_near_one_suggested() {
    let engine = Engine::new();
    engine
        .register_table("sales.orders", df!("total" => [1]).unwrap())
        .unwrap();
    for (sql, written, meant) in [
        (
            "SELECT 'é',\r\n 1 FROM sales.orders WHERE totl > 1",
            "totl",
            "`total`",
        ),
        ("SELECT sume(total) FROM orders", "sume", "`sum`"),
    ] {
        let error = engine.query(sql).unwrap_err();
        assert_eq!(&sql[error.span().unwrap()], written);
        assert!(error.help().unwrap().contains(meant), "{error:?}");
    }
}

#[test]
fn parameters_are_values_in_any_clause() {
    let parameters = Parameters::new()
        .push(2)
        .set("word", lakeql::polars::prelude::PlSmallStr::from("'; --"));
    let frame = Engine::new()
        .sql("SELECT $word, i FROM range(9) t(i) WHERE i > $1 ORDER BY i LIMIT $1")
        .parameters(parameters)
        .collect()
        .unwrap();
    assert_eq!(text_rows(&frame).unwrap(), [["'; --", "3"], ["'; --", "4"]]);
}

#[test]
fn join_keys_and_subquery_results_skip_files() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), Engine::new());
    for day in 0..10 {
        let partition = folder.path().join(format!("sales/day={day}"));
        std::fs::create_dir_all(&partition).unwrap();
        std::fs::write(
            partition.join("part-0.csv"),
            format!("amount\n{}", "5\n".repeat(200)),
        )
        .unwrap();
    }
    engine
        .register_lake(folder.path(), RegisterOptions::new())
        .unwrap();
    engine
        .register_table("holidays", df!("day" => [2, 7]).unwrap())
        .unwrap();
    for (sql, total, files) in [
        (
            "SELECT sum(amount) FROM sales JOIN holidays USING (day)",
            "2000",
            "files: 2 read, 8 skipped",
        ),
        (
            "SELECT sum(amount) FROM sales WHERE day IN (SELECT day FROM holidays)",
            "2000",
            "files: 2 read, 8 skipped",
        ),
        (
            "SELECT sum(amount) FROM sales WHERE day = (SELECT max(day) FROM holidays)",
            "1000",
            "files: 1 read, 9 skipped",
        ),
        (
            "SELECT sum(amount) FROM (SELECT day + 0 AS d, * FROM sales) WHERE NOT day >= 3",
            "3000",
            "files: 3 read, 7 skipped",
        ),
    ] {
        assert_eq!(rows(&engine, sql), [[total]]);
        let plan = rows(&engine, &format!("EXPLAIN ANALYZE {sql}")).concat();
        assert!(plan.iter().any(|line| line == files), "{sql}: {plan:?}");
    }
}

#[test]
fn tables_written_in_a_bad_order_form_no_cross_product() {
    let sql = "EXPLAIN SELECT 1 FROM range(9) a(x), range(9) b(y), range(9) c(z) WHERE (x = z AND y = 1 OR x = z AND y = 2) AND y = z";
    let plan = rows(&Engine::new(), sql).concat().join("\n");
    assert_eq!(
        (
            plan.matches("Inner join").count(),
            plan.matches("Cross join").count()
        ),
        (2, 0),
        "{plan}"
    );
}

/// Enough rows for several batches and threads, with keys that are dense, sparse, huge and textual.
#[test]
fn grouping_and_joining_agree_with_the_plain_path() {
    let mut random = StdRng::seed_from_u64(7);
    let mut column = |spread: i64, step: i64| -> Vec<_> {
        (0..30_000)
            .map(|_| {
                random
                    .random_bool(0.95)
                    .then(|| random.random_range(-spread..spread) * step)
            })
            .collect()
    };
    let (dense, sparse, huge, few) = (
        column(3_000, 1),
        column(9_000, 3_001),
        column(500, i64::MAX / 501),
        column(25, 1),
    );
    let text: Vec<_> = dense
        .iter()
        .map(|key| key.map(|key| key.to_string().repeat(key.unsigned_abs() as usize % 5)))
        .collect();
    let table =
        df!("dense" => dense, "sparse" => sparse, "huge" => huge, "few" => few, "text" => text)
            .unwrap();
    let engines =
        [true, false].map(|optimize| Engine::with_options(EngineOptions::new().optimize(optimize)));
    for engine in &engines {
        engine.register_table("t", table.clone()).unwrap();
    }
    for keys in [
        "dense",
        "sparse",
        "huge",
        "text",
        "few, dense",
        "text, few, huge",
    ] {
        let groups = format!(
            "SELECT {keys}, count(*) AS n, count(few) AS c, sum(huge) AS s, min(dense) AS low, max(sparse) AS high FROM t GROUP BY ALL"
        );
        let totals = "count(*), sum(n * c), sum(s * n), sum(low * n), sum(high), count(s)";
        let mut queries = vec![format!("SELECT {totals} FROM ({groups})")];
        for join in ["JOIN", "LEFT JOIN"] {
            queries.push(format!(
                "SELECT {totals} FROM t {join} ({groups} HAVING low % 3 = 0) USING ({keys})"
            ));
        }
        for join in ["SEMI JOIN", "ANTI JOIN"] {
            queries.push(format!(
                "SELECT count(*), sum(dense) FROM t {join} (FROM t WHERE few = 3) USING ({keys})"
            ));
        }
        for sql in queries {
            assert_eq!(rows(&engines[0], &sql), rows(&engines[1], &sql), "{sql}");
        }
    }
}

#[test]
fn an_endless_recursion_is_stopped_by_name() {
    let sql = "WITH RECURSIVE ring(n) AS (SELECT 1 UNION ALL SELECT n FROM ring) FROM ring";
    let message = Engine::new().query(sql).unwrap_err().to_string();
    assert!(
        message.contains("`ring` did not end within 10000 steps"),
        "{message}"
    );
}
