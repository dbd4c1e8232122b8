//! Many threads on one engine, while the lake changes under them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use lakeql::polars::df;
use lakeql::polars::prelude::DataFrame;
use lakeql_fixtures::{DeltaWriter, IcebergWriter, delta_fields, iceberg_fields};

use crate::lake::{Lake, csv};

const COMMITS: usize = 20;

#[test]
fn queries_race_a_flush_and_new_files() {
    let lake = Lake::with(&[]);
    race(&lake, |n| {
        lake.write(&format!("s/t/part-{n}.csv"), &format!("n\n{n}\n-{n}\n"))
    });
}

#[test]
fn queries_race_a_flush_and_delta_commits() {
    let lake = Lake::with(&[]);
    let fields = delta_fields(pair(0).schema());
    let mut table = DeltaWriter::create(&lake.path("s/t"), fields, &["n"]).unwrap();
    race(&lake, |n| _ = table.append(&pair(n)).unwrap());
}

#[test]
fn queries_race_a_flush_and_iceberg_commits() {
    let lake = Lake::with(&[]);
    let fields = iceberg_fields(pair(0).schema());
    let mut table = IcebergWriter::create(&lake.path("s/t"), fields, 2).unwrap();
    race(&lake, |n| _ = table.append(&pair(n)).unwrap());
}

fn pair(n: usize) -> DataFrame {
    df!("n" => [n as i64, -(n as i64)], "m" => [0, 0]).unwrap()
}

/// `write` commits two rows that sum to zero, in the table `s.t`.
fn race(lake: &Lake, mut write: impl FnMut(usize)) {
    write(0);
    let engine = lake.engine();
    let (committed, queries, done) = (
        AtomicUsize::new(1),
        AtomicUsize::new(0),
        AtomicBool::new(false),
    );
    let sql = "SELECT count(*), sum(n), (SELECT count(*) FROM s.t) AS again FROM t";
    std::thread::scope(|threads| {
        let readers: Vec<_> = (0..32)
            .map(|_| {
                threads.spawn(|| {
                    while !done.load(SeqCst) {
                        let least = committed.load(SeqCst);
                        let result = csv(&engine, sql);
                        let row: Vec<_> = result.rsplit('|').next().unwrap().split(',').collect();
                        // Whole commits only, one snapshot for both mentions, and none stale.
                        assert_eq!((row[1], row[2]), ("0", row[0]));
                        assert!(row[0].parse::<usize>().unwrap() >= 2 * least);
                        queries.fetch_add(1, SeqCst);
                    }
                })
            })
            .collect();
        threads.spawn(|| {
            while !done.load(SeqCst) {
                engine.query("FLUSH TABLES").unwrap();
            }
        });
        for commit in 1..COMMITS {
            write(commit);
            committed.fetch_add(1, SeqCst);
            while queries.load(SeqCst) < 8 * commit && !readers.iter().any(|it| it.is_finished()) {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        }
        done.store(true, SeqCst);
    });
    assert_eq!(
        csv(&engine, "SELECT count(*) AS n FROM t"),
        format!("n|{}", 2 * COMMITS)
    );
}
