//! CSV files of many blocks, and those that are too large to be inferred whole.

use std::fmt::Write;

use lakeql_format::{FileReader, ReadOptions};
use lakeql_scan::ColumnCache;
use lakeql_table::{Comparison, Filter, ScanRequest};
use polars::prelude::{DataType, Engine, PolarsError, UnionArgs, concat};

use crate::scratch::{Scratch, assert_has, collect, gzip, rows};

/// About `megabytes` of numbered rows, whose quoted notes hold what looks like more rows.
fn numbered(megabytes: usize) -> (String, usize) {
    let note = format!(
        "\"{}\"",
        "7,\"\"x\"\",and some more words to fill the line\r\n".repeat(20)
    );
    let mut text = String::from("id,note,late\n");
    let count = (megabytes << 20) / note.len();
    (0..count).for_each(|id| writeln!(text, "{id},{note},").unwrap());
    (text, count)
}

#[test]
fn blocks_agree_however_they_are_read() {
    let (text, count) = numbered(9);
    let scratch = Scratch::with(&[("t.csv", &text)]);
    scratch.put("t.csv.gz", gzip(text.as_bytes()));
    let in_order = rows(&*scratch.open("t.csv", &[("parallel", "false")]).unwrap()).unwrap();
    assert!(
        in_order["id"]
            .i64()
            .unwrap()
            .iter()
            .flatten()
            .eq(0..count as i64)
    );
    for name in ["t.csv", "t.csv.gz"] {
        let table = scratch.open(name, &[]).unwrap();
        assert!(rows(&*table).unwrap().equals_missing(&in_order));

        let request = ScanRequest {
            limit: Some(2000),
            ..ScanRequest::columns(["id"])
        };
        let leading = collect(&*table, &request).unwrap();
        assert!((2000..count).contains(&leading.height()));
        assert_eq!(leading["id"], in_order["id"].head(Some(leading.height())));

        // The same frame, stopped early, run again, and run twice at once.
        let frame = table.scan(&ScanRequest::columns(["id"])).unwrap().frame;
        let twice = concat([frame.clone(), frame.clone()], UnionArgs::default()).unwrap();
        let run = |frame: polars::prelude::LazyFrame, engine| {
            frame.collect_with_engine(engine).unwrap().unwrap_single()
        };
        assert_eq!(run(frame.clone().limit(3), Engine::Streaming).height(), 3);
        assert_eq!(run(frame, Engine::InMemory)["id"], in_order["id"]);
        assert_eq!(
            run(twice.with_comm_subplan_elim(false), Engine::Streaming).height(),
            2 * count
        );
    }
}

#[test]
fn a_field_that_spans_blocks_is_read_whole() {
    let field = "1,looks like a row, but is not one\n".repeat(260_000);
    let scratch = Scratch::with(&[("t.csv", &format!("id,note\n0,a\n1,\"{field}\"\n2,b\n"))]);
    let table = rows(&*scratch.open("t.csv", &[]).unwrap()).unwrap();
    assert_eq!(table.height(), 3);
    assert_eq!(table["note"].str().unwrap().get(1), Some(&*field));
}

#[test]
fn late_values_and_late_flaws() {
    let (text, count) = numbered(33);
    let line = |id: usize| format!("line {}", 2 + id * 21);
    let id = count / 16;
    let scratch = Scratch::new();

    // A value that the samples miss, and the only one in its column.
    let late = text.replacen(&format!(",\n{id},"), ",5\n007,", 1);
    scratch.put("late.csv", late);
    let table = scratch.open("late.csv", &[]).unwrap();
    assert_eq!(table.schema().get("late"), Some(&DataType::Int64));
    assert_eq!(table.exact_rows().unwrap(), None);
    let error = collect(&*table, &ScanRequest::columns(["id"])).unwrap_err();
    assert_has(
        &error.to_string(),
        &["late.csv", &line(id), "`007`", "`id`", "infer_whole"],
    );
    let better = table
        .recover(error.downcast_ref::<PolarsError>().unwrap())
        .unwrap()
        .unwrap();
    let ids = collect(&*better, &ScanRequest::columns(["id"])).unwrap();
    assert_eq!(
        (ids.height(), ids["id"].str().unwrap().get(id)),
        (count, Some("007"))
    );

    scratch.put(
        "long.csv",
        text.replacen(&format!("\n{id},"), &format!("\n{id},,"), 1),
    );
    let table = scratch.open("long.csv", &[]).unwrap();
    let error = collect(&*table, &ScanRequest::default()).unwrap_err();
    assert_has(&error.to_string(), &[&line(id), "4 fields"]);
}

#[test]
fn a_file_that_changes_under_a_scan_is_an_error() {
    let scratch = Scratch::with(&[("t.csv", "a\n1\n2\n")]);
    let table = scratch.open("t.csv", &[]).unwrap();
    assert!(table.refresh().unwrap().is_none());
    scratch.put("t.csv", "a\n3\n");
    assert_has(
        &rows(&*table).unwrap_err().to_string(),
        &["t.csv", "changed"],
    );
    assert_eq!(
        rows(&*table.refresh().unwrap().unwrap()).unwrap().height(),
        1
    );
}

#[test]
fn the_cache_changes_no_result() {
    let (text, _) = numbered(3);
    let scratch = Scratch::with(&[("k=1/t.csv", &text), ("k=2/t.csv", "id\n7\n")]);
    let mut reader = FileReader::default();
    reader.scan.cache = ColumnCache::new(1 << 30);
    let open = |options| reader.read(scratch.path(""), options).unwrap();
    let (cached, plain) = (open(ReadOptions::new()), scratch.open("", &[]).unwrap());
    let from = |k: i64| {
        ScanRequest::columns(["k", "id"]).with_filter(Filter::compare(
            "k",
            Comparison::GreaterOrEqual,
            k,
        ))
    };
    for request in [
        from(1),
        from(2),
        ScanRequest::columns(["note", "id"]),
        ScanRequest::default(),
    ] {
        let (expected, before) = (
            collect(&*plain, &request).unwrap(),
            reader.scan.cache.used_bytes(),
        );
        for _ in 0..3 {
            assert!(
                collect(&*cached, &request)
                    .unwrap()
                    .equals_missing(&expected)
            );
        }
        assert!(reader.scan.cache.used_bytes() > before);
    }
    let as_text = open(ReadOptions::new().with("all_text", "true"));
    assert!(
        collect(&*as_text, &from(1)).unwrap()["id"]
            .dtype()
            .is_string()
    );
}
