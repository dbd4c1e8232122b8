//! The forms of a result, and what happens when a statement is stopped or fails midway.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures::TryStreamExt;
use lakeql::polars::df;
use lakeql::polars::prelude::{DataFrame, IntoLazy, OptFlags, PolarsResult, polars_ensure};
use lakeql::{CancellationToken, Engine, EngineOptions, ErrorKind, OutputFormat, Sql};

use crate::binding::register;
use crate::lake::{Lake, csv, error};

const ROWS: i64 = 500_000;

fn numbers() -> DataFrame {
    df!("n" => (0..ROWS).collect::<Vec<_>>()).unwrap()
}

/// An engine whose table `t` passes each batch of [`numbers`] through `step`.
fn engine_with_step(
    step: impl Fn(&DataFrame) -> PolarsResult<()> + Send + Sync + 'static,
) -> Engine {
    let engine = Engine::with_options(EngineOptions::new().allow_any_path());
    let stepped = move |rows| step(&rows).map(|()| rows);
    let frame = numbers()
        .lazy()
        .map(stepped, OptFlags::STREAMING, None, None);
    engine.register_table("t", frame).unwrap();
    engine
}

/// 250 billion pairs: far more than any test waits for.
fn endless() -> Sql {
    let engine = Engine::new();
    engine.register_table("t", numbers()).unwrap();
    engine.sql("SELECT max(a.n + b.n) FROM t a, t b")
}

fn joined(batches: Vec<DataFrame>) -> DataFrame {
    batches
        .into_iter()
        .reduce(|all, batch| all.vstack(&batch).unwrap())
        .unwrap()
}

#[test]
fn every_form_holds_the_same_rows() {
    let engine = engine_with_step(|_| Ok(()));
    assert_eq!(engine.query("FROM t").unwrap(), numbers());
    assert_eq!(
        engine.execute_sql("FROM t").unwrap().collect().unwrap(),
        numbers()
    );
    let batches: Vec<_> = engine
        .sql("FROM t")
        .batches()
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert!(batches.len() > 1);
    assert_eq!(joined(batches), numbers());

    let mut empty = engine.sql("FROM t WHERE n < 0").batches().unwrap();
    assert_eq!(empty.schema(), numbers().schema());
    assert!(empty.next().is_none());
}

#[test]
fn every_form_works_inside_either_tokio_runtime() {
    use tokio::runtime::Builder;
    for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let task = async {
            let lake = Lake::sample();
            let engine = lake.engine();
            let sql = "SELECT id FROM orders ORDER BY id";
            let blocking = engine.query(sql).unwrap();
            assert_eq!(engine.sql(sql).collect_async().await.unwrap(), blocking);
            let stream = engine.sql(sql).batches_async().await.unwrap();
            assert_eq!(joined(stream.try_collect().await.unwrap()), blocking);
            assert!(engine.sql(sql).lazy_async().await.is_ok());
        };
        let runtime = runtime.build().unwrap();
        runtime.block_on(runtime.spawn(task)).unwrap();
    }
}

#[test]
fn batches_are_computed_as_they_are_asked_for() {
    let engine = Engine::new();
    engine.register_table("t", numbers()).unwrap();
    let mut batches = engine
        .sql("SELECT a.n + b.n FROM t a, t b")
        .batches()
        .unwrap();
    assert!(batches.next().unwrap().unwrap().height() > 0);
}

#[test]
fn a_token_cancels_a_running_statement() {
    let token = CancellationToken::new();
    let statement = endless().cancel_on(&token);
    let progress = statement.progress();
    let running = std::thread::spawn(|| statement.collect());
    while progress.rows_scanned() == 0 {
        std::thread::sleep(Duration::from_millis(1));
    }
    token.cancel();
    assert_eq!(
        running.join().unwrap().unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    assert_eq!(
        endless().cancel_on(&token).batches().err().unwrap().kind(),
        ErrorKind::Cancelled
    );
}

#[test]
fn dropping_a_future_ends_the_work() {
    let batches = Arc::new(AtomicUsize::new(0));
    let counted = batches.clone();
    let engine = engine_with_step(move |_| Ok(_ = counted.fetch_add(1, SeqCst)));
    let mut future = Box::pin(
        engine
            .sql("SELECT max(a.n + b.n) FROM t a, t b")
            .collect_async(),
    );
    assert!(futures::FutureExt::now_or_never(&mut future).is_none());
    while batches.load(SeqCst) == 0 {
        std::thread::sleep(Duration::from_millis(1));
    }
    drop((future, engine));
    // The statement holds the engine, and so the counter, for as long as it works.
    while Arc::strong_count(&batches) > 1 {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_panic_is_an_error_and_the_engine_lives_on() {
    let engine = engine_with_step(|_| panic!("in a step"));
    register(&engine, "u", |_| panic!("in an opener"));
    for (sql, place) in [("FROM t", "in a step"), ("FROM u", "in an opener")] {
        for failure in [
            error(&engine, sql),
            engine.sql(sql).batches().err().unwrap(),
        ] {
            assert_eq!(failure.kind(), ErrorKind::Internal);
            assert!(failure.to_string().contains(place), "{failure}");
        }
    }
    assert_eq!(csv(&engine, "SELECT 1 AS n"), "n|1");
}

#[test]
fn a_late_failure_ends_the_batches_and_keeps_the_old_file() {
    let engine = engine_with_step(|rows| {
        let last = rows.column("n")?.i64()?.last();
        polars_ensure!(last != Some(ROWS - 1), ComputeError: "late");
        Ok(())
    });
    let batches = engine
        .sql("FROM t")
        .batches()
        .and_then(Iterator::collect::<Result<Vec<_>, _>>);
    assert_eq!(batches.unwrap_err().to_string(), "late");

    let folder = Lake::with(&[("out.csv", "old")]);
    let copy = format!("COPY t TO '{}'", folder.path("out.csv").display());
    assert_eq!(error(&engine, &copy).to_string(), "late");
    assert_eq!(
        std::fs::read_to_string(folder.path("out.csv")).unwrap(),
        "old"
    );
    assert_eq!(std::fs::read_dir(folder.root()).unwrap().count(), 1);
}

#[test]
fn copy_keeps_nested_types_decimals_and_zones() {
    let lake = Lake::sample();
    let engine = lake.engine();
    let query = "SELECT [1, NULL] AS l, {'a': 'x', 'b': [1.5]} AS s, 12345678901234567890.12 AS d, \
        TIMESTAMPTZ '2024-01-02 03:04:05.000006+02' AS z";
    let expected = engine.query(query).unwrap();
    for name in ["out.parquet", "out.arrow"] {
        let path = lake.path(name).display().to_string();
        engine
            .query(&format!("COPY ({query}) TO '{path}'"))
            .unwrap();
        let read = engine.query(&format!("FROM '{path}'")).unwrap();
        assert!(
            read.schema() == expected.schema() && read.equals_missing(&expected),
            "{read}"
        );
    }
}

#[test]
fn copy_takes_options_and_can_replace_its_own_source() {
    let lake = Lake::sample();
    let (engine, path) = (lake.engine(), lake.path("crm/customers.csv"));
    let copy = |options: &str| format!("COPY customers TO '{}' {options}", path.display());
    assert_eq!(
        error(&engine, &copy("(NOTHING 1)")).kind(),
        ErrorKind::Write
    );
    engine.query(&copy("(DELIMITER ';', FORMAT csv)")).unwrap();
    assert_eq!(
        std::fs::read_to_string(&path).unwrap(),
        "customer_id;name\n1;Ada\n2;Bo\n"
    );
}

#[test]
fn a_count_past_32_bits_is_right_or_refused() {
    let sql = "SELECT count(*) FROM range(70000) a, range(70000) b";
    match Engine::new().query(sql) {
        Ok(rows) => assert_eq!(
            rows[0].get(0).unwrap().extract::<i64>(),
            Some(4_900_000_000)
        ),
        Err(refused) => assert_eq!(refused.kind(), ErrorKind::Limit, "{refused}"),
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let engine = engine_with_step(|_| Ok(()));
    for format in OutputFormat::ALL {
        let failure = engine
            .sql("FROM t LIMIT 9")
            .save("/dev/full", &format.into())
            .unwrap_err();
        assert!(failure.to_string().contains("No space left"), "{failure}");
    }
}
