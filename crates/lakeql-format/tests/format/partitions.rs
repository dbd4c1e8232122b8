//! Columns from `key=value` folders, and the files that they rule out.

use lakeql_fixtures::S3Server;
use lakeql_format::{FileReader, OutputFormat, ReadOptions};
use lakeql_table::{Comparison, Filter, ScanRequest};
use polars::prelude::{PolarsError, df};

use crate::scratch::{Scratch, assert_has, collect, encode, rows, show};

fn partitioned(folders: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for (at, folder) in folders.iter().enumerate() {
        scratch.put(&format!("{folder}/data.csv"), format!("n\n{at}\n"));
    }
    scratch
}

fn where_k_is(value: i64) -> ScanRequest {
    ScanRequest::columns(["n", "k"]).with_filter(Filter::compare("k", Comparison::Equal, value))
}

#[test]
fn values_are_typed_without_change() {
    for (folders, expected) in [
        (&["p=123", "p=abc"][..], "p:str / 0|123 / 1|abc"),
        (&["zip=02134"], "zip:str / 0|02134"),
        (&["k=", "k=a"], "k:str / 0| / 1|a"),
        (
            &["k=1", "k=NULL", "k=__HIVE_DEFAULT_PARTITION__"],
            "k:i64 / 0|1 / 1|NULL / 2|NULL",
        ),
        (&["v=1.1", "v=1.10"], "v:str / 0|1.1 / 1|1.10"),
        (
            &["_d=2024-01-02/t=a%2Fb 100%"],
            "_d:date|t:str / 0|2024-01-02|a/b 100%",
        ),
        (
            &["t=2024-01-02 03%3A04%3A05"],
            "t:datetime[μs] / 0|2024-01-02 03:04:05",
        ),
    ] {
        assert_eq!(
            partitioned(folders).read("", &[]),
            format!("n:i64|{expected}")
        );
    }
}

#[test]
fn options() {
    let scratch = partitioned(&["m=01"]);
    assert_eq!(
        scratch.read("", &[("hive_types", "m INTEGER")]),
        "n:i64|m:i32 / 0|1"
    );
    assert_eq!(
        scratch.read("", &[("hive_partitioning", "false")]),
        "n:i64 / 0"
    );
    let path = scratch.path("m=01/data.csv");
    assert_eq!(
        scratch.read("m=01/data.csv", &[("filename", "true")]),
        format!("n:i64|m:str|filename:str / 0|01|{}", path.display())
    );
    assert_has(
        &scratch.read("", &[("filename", "n")]),
        &["has a column `n`"],
    );
    assert_has(
        &scratch.read("", &[("hive_types", "m DATE")]),
        &["`01`", "DATE"],
    );
}

#[test]
fn a_filter_spares_other_partitions() {
    let scratch = partitioned(&["k=1", "k=2", "k=__HIVE_DEFAULT_PARTITION__"]);
    scratch.put("k=3/data.csv", "n\n1,2,3\n");
    let table = scratch.open("", &[]).unwrap();
    assert_eq!(table.scan(&where_k_is(1)).unwrap().report.files_skipped, 3);
    assert_eq!(
        show(&collect(&*table, &where_k_is(1)).unwrap()),
        "n:i64|k:i64 / 0|1"
    );
    assert_eq!(collect(&*table, &where_k_is(9)).unwrap().shape(), (0, 2));
    assert_has(&rows(&*table).unwrap_err().to_string(), &["k=3", "line 2"]);
}

#[test]
fn a_large_table_opens_a_sample_and_the_matching_files() {
    for format in [
        OutputFormat::Parquet,
        OutputFormat::Csv,
        OutputFormat::Jsonl,
    ] {
        let server = S3Server::start();
        for k in 100..300i64 {
            let rows = if k == 150 {
                df!("n" => [0.5], "extra" => ["x"])
            } else {
                df!("n" => [k as i32])
            };
            server.put(
                &format!("lake/t/k={k}/part-0.{format}"),
                encode(&rows.unwrap(), format),
            );
        }
        let table = FileReader::new(server.stores())
            .read("s3://lake/t/", ReadOptions::new())
            .unwrap();
        assert!(server.requests().len() <= 8);
        assert_eq!(collect(&*table, &where_k_is(200)).unwrap().height(), 1);
        assert_eq!(server.requests().len(), 1);

        let leading = ScanRequest {
            limit: Some(3),
            ..ScanRequest::columns(["n"])
        };
        assert!(collect(&*table, &leading).unwrap().height() >= 3);
        assert!(server.requests().len() <= 4);

        // A file outside the sample never loses a column or a digit.
        let error = table.scan(&where_k_is(150)).err().unwrap();
        assert_has(&error.to_string(), &["k=150", "merge_schemas"]);
        let merged = table
            .recover(&PolarsError::NoData("".into()))
            .unwrap()
            .unwrap();
        assert_eq!(rows(&*merged).unwrap().shape(), (200, 3));
        assert_eq!(
            show(&collect(&*merged, &where_k_is(150)).unwrap()),
            "n:f64|k:i64 / 0.5|150"
        );
    }
}
