//! When tables are opened, and which snapshot a statement sees.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use lakeql::catalog::{TableDescriptor, TableOpener};
use lakeql::polars::df;
use lakeql::table::{FrameTable, TableError, TimeTravel};
use lakeql::{Engine, EngineOptions, ErrorKind, Freshness, RegisterOptions, Table};
use lakeql_fixtures::{S3Server, write_sample_lake};

use crate::lake::{Lake, csv, error, underlined};

type Opened = Result<Arc<dyn Table>, TableError>;

struct Opener<F>(F);

impl<F: Fn(Option<&TimeTravel>) -> Opened + Send + Sync> TableOpener for Opener<F> {
    fn open(&self, at: Option<&TimeTravel>) -> Opened {
        self.0(at)
    }
}

pub fn register(
    engine: &Engine,
    name: &str,
    open: impl Fn(Option<&TimeTravel>) -> Opened + Send + Sync + 'static,
) {
    let descriptor = TableDescriptor {
        name: name.parse().unwrap(),
        format: "test".into(),
        source: name.into(),
        opener: Arc::new(Opener(open)),
    };
    engine.register_descriptor(descriptor).unwrap();
}

fn one_row(n: i64) -> Opened {
    Ok(Arc::new(FrameTable::from_data(df!("n" => [n])?)))
}

#[test]
fn racing_threads_open_a_table_once() {
    let (engine, opens) = (Engine::new(), Arc::new(AtomicUsize::new(0)));
    let counted = opens.clone();
    register(&engine, "t", move |_| {
        one_row(counted.fetch_add(1, SeqCst) as i64)
    });
    for listing in [
        "SHOW TABLES",
        "SHOW SCHEMAS",
        "FROM information_schema.tables",
    ] {
        engine.query(listing).unwrap();
    }
    assert_eq!(opens.load(SeqCst), 0);

    let start = Barrier::new(32);
    std::thread::scope(|threads| {
        for _ in 0..32 {
            threads.spawn(|| {
                start.wait();
                assert_eq!(csv(&engine, "SELECT a.n FROM t a, t b"), "n|0");
            });
        }
    });
    assert_eq!(opens.load(SeqCst), 1);
}

#[test]
fn a_slow_table_holds_up_no_other() {
    let engine = Engine::new();
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    register(&engine, "slow", move |_| {
        entered.send(())?;
        one_row(released.lock().unwrap().recv()?)
    });
    register(&engine, "quick", |_| one_row(1));
    std::thread::scope(|threads| {
        let slow = threads.spawn(|| csv(&engine, "FROM slow"));
        has_entered.recv().unwrap();
        assert_eq!(csv(&engine, "FROM quick"), "n|1");
        engine.flush_tables().unwrap();
        release.send(2).unwrap();
        assert_eq!(slow.join().unwrap(), "n|2");
    });
}

#[test]
fn a_failed_open_names_the_table_and_is_tried_again() {
    let (engine, tries) = (Engine::new(), AtomicUsize::new(0));
    register(&engine, "a.t", move |_| match tries.fetch_add(1, SeqCst) {
        0 | 1 => Err("offline".into()),
        _ => one_row(1),
    });
    assert_eq!(
        error(&engine, "FROM t").to_string(),
        "cannot read table `a.t`: offline"
    );
    assert!(underlined(&engine, "SELECT 1 FROM a.t").contains("a.t"));
    assert_eq!(csv(&engine, "FROM t"), "n|1");
}

#[test]
fn a_change_shows_unless_the_engine_is_pinned() {
    let lake = Lake::with(&[("t/part-0.csv", "n\n1\n")]);
    let pinned = lake.engine_with(EngineOptions::new().freshness(Freshness::Pinned));
    let current = lake.engine();
    let sum = "SELECT sum(n) AS n FROM t";
    assert_eq!([csv(&current, sum), csv(&pinned, sum)], ["n|1", "n|1"]);
    lake.write("t/part-1.csv", "n\n2\n");
    assert_eq!([csv(&current, sum), csv(&pinned, sum)], ["n|3", "n|1"]);
    pinned.flush_tables().unwrap();
    assert_eq!(csv(&pinned, sum), "n|1");
}

#[test]
fn each_point_in_time_is_a_snapshot_of_its_own() {
    let engine = Engine::new();
    register(&engine, "t", |at| match at {
        None => one_row(0),
        Some(TimeTravel::Version(n) | TimeTravel::Timestamp(n)) => one_row(*n),
        Some(TimeTravel::Reference(tag)) => one_row(tag.len() as i64),
    });
    let sql = "FROM t UNION ALL FROM t VERSION AS OF 7 UNION ALL FROM t VERSION AS OF 'tag' \
        UNION ALL FROM t TIMESTAMP AS OF '1970-01-01 00:00:01' ORDER BY n";
    assert_eq!(csv(&engine, sql), "n|0|3|7|1000000");

    engine.query("CREATE TABLE kept AS FROM t").unwrap();
    assert_eq!(
        error(&engine, "FROM kept VERSION AS OF 1").kind(),
        ErrorKind::Invalid
    );
}

#[test]
fn information_schema_opens_only_the_tables_asked_for() {
    let (engine, opens) = (Engine::new(), Arc::new(AtomicUsize::new(0)));
    for name in ["s.a", "s.b", "s.c"] {
        let counted = opens.clone();
        register(&engine, name, move |_| {
            one_row(counted.fetch_add(1, SeqCst) as i64)
        });
    }
    let sql =
        "SELECT full_name, column_name FROM information_schema.columns WHERE table_name = 'b'";
    assert_eq!(csv(&engine, sql), "full_name,column_name|s.b,n");
    assert_eq!(opens.load(SeqCst), 1);
}

#[test]
fn a_store_sees_only_listings_at_registration_and_one_open_for_32_threads() {
    let (lake, server) = (Lake::with(&[]), S3Server::start());
    write_sample_lake(lake.root()).unwrap();
    server.upload(lake.root(), "lake/shop");
    let options = EngineOptions::new()
        .stores(server.stores())
        .freshness(Freshness::Pinned);
    let engine = Engine::with_options(options);
    let found = engine
        .register_lake("s3://lake/shop/", RegisterOptions::new())
        .unwrap();
    assert_eq!(found.names.len(), 4);
    engine.query("SHOW TABLES").unwrap();
    let listings = server.requests();
    assert!(
        listings.iter().all(|it| it.contains("list-type=2")),
        "{listings:?}"
    );

    let start = Barrier::new(32);
    std::thread::scope(|threads| {
        for _ in 0..32 {
            threads.spawn(|| {
                start.wait();
                assert_eq!(
                    csv(&engine, "SELECT count(DISTINCT order_id) AS n FROM orders"),
                    "n|60"
                );
            });
        }
    });
    let requests = server.requests();
    let first_commit =
        |it: &&String| it.starts_with("GET") && it.ends_with("/00000000000000000000.json");
    assert_eq!(
        requests.iter().filter(first_commit).count(),
        1,
        "{requests:?}"
    );
    assert!(
        requests.iter().all(|it| it.contains("orders")),
        "{requests:?}"
    );
}
