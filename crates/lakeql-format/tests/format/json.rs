//! JSON as lines, as an array, and nested.

use std::fmt::Write;

use polars::prelude::PolarsError;

use crate::scratch::{Scratch, assert_has, gzip, read_file, rows};

fn json(text: &str) -> String {
    read_file("t.json", text, &[])
}

#[test]
fn every_layout_gives_the_same_rows() {
    for text in [
        "{\"a\":1}\n{\"b\":\"x\",\"a\":2.5}\n",
        "\u{feff}{\"a\":1}\r\n\r\n{\"b\":\"x\",\"a\":2.5}",
        " [{\"a\":1},\n {\"b\":\"x\",\"a\":2.5}]\n",
        "{\n \"a\": 1\n}{\n \"b\": \"\\u0078\", \"a\": 2.5\n}",
    ] {
        assert_eq!(json(text), "a:f64|b:str / 1.0|NULL / 2.5|x");
        assert_eq!(read_file("piped", gzip(text.as_bytes()), &[]), json(text));
    }
}

#[test]
fn values_are_kept() {
    for (text, expected) in [
        (
            r#"{"a":1234567890123456789012345,"b":"02134","c":"12"}"#,
            "a:str|b:str|c:str / 1234567890123456789012345|02134|12",
        ),
        (r#"{"a":1} {"a":"x"} {"a":[1]}"#, "a:str / 1 / x / [1]"),
        (
            r#"{"a":"2024-01-02","b":"03/04/2024"}"#,
            "a:date|b:str / 2024-01-02|03/04/2024",
        ),
        (
            r#"{"a":[]} {"a":null} {"a":[1,null]}"#,
            "a:list[i64] / [] / NULL / [1, NULL]",
        ),
        (
            r#"{"a":{"x":1}} {"a":null} {"a":{"y":[{"d":"2024-01-02"}]}}"#,
            "a:struct[2] / {'x': 1, 'y': NULL} / NULL / {'x': NULL, 'y': [{'d': 2024-01-02}]}",
        ),
        ("[1, 2]", "value:i64 / 1 / 2"),
    ] {
        assert_eq!(json(text), expected);
    }
    let deep = format!("{{\"a\":{}1{}}}", "[".repeat(50_000), "]".repeat(50_000));
    assert!(json(&deep).starts_with("a:list[list["));
}

#[test]
fn malformed_json_names_the_line() {
    assert_has(&json("{\"a\":1}\n{\"a\":}\n"), &["t.json, line 2"]);
    assert_has(&json("{\"a\":1}\n{\"a\":2"), &["line 2", "EOF"]);
    assert_has(&json("[{\"a\":1},\n{\"a\":2}"), &["never closed"]);
    assert_has(&json("[{\"a\":1}]\n[{\"a\":2}]"), &["line 2", "follows"]);
}

#[test]
fn a_long_array_is_cut_between_its_records() {
    let texts: Vec<_> = (0..60_000)
        .map(|it| format!("{}\"}},{{{}", "x".repeat(it % 67), "\\".repeat(it % 4)))
        .collect();
    let table = polars::df!("a" => texts).unwrap();
    let scratch = Scratch::new();
    scratch.put(
        "t.json",
        crate::scratch::encode(&table, lakeql_format::OutputFormat::Json),
    );
    assert_eq!(rows(&*scratch.open("t.json", &[]).unwrap()).unwrap(), table);
}

#[test]
fn a_late_key_is_recovered() {
    let (mut text, padding) = (String::new(), "x".repeat(2000));
    for id in 0..17_000 {
        let late = if id == 1000 { ",\"late\":true" } else { "" };
        writeln!(text, "{{\"id\":{id},\"note\":\"{padding}\"{late}}}").unwrap();
    }
    let scratch = Scratch::with(&[("t.jsonl", &text)]);
    let table = scratch.open("t.jsonl", &[]).unwrap();
    let error = rows(&*table).unwrap_err();
    assert_has(&error.to_string(), &["line 1001", "`late`", "infer_whole"]);
    let better = table
        .recover(error.downcast_ref::<PolarsError>().unwrap())
        .unwrap()
        .unwrap();
    assert_eq!(rows(&*better).unwrap()["late"].null_count(), 16_999);

    let lines: Vec<_> = text.lines().take(4000).collect();
    scratch.put("t.json", format!("[{}]", lines.join(",")));
    assert_eq!(
        rows(&*scratch.open("t.json", &[]).unwrap())
            .unwrap()
            .shape(),
        (4000, 3)
    );
}
