//! Formats, files and pipes.

use std::io::Read;

use crate::command::{ENDLESS, Folder, assert_has};

const ROW: &str = "SELECT 1.50 AS d, 'a|b' AS s, NULL::INT AS n, [1, 2] AS l";

#[test]
fn each_text_format_goes_to_standard_output() {
    let folder = Folder::new();
    let shown = |format| folder.run(&["--format", format, "-c", ROW]).ok();
    assert_eq!(shown("csv"), "d,s,n,l\n1.50,a|b,,\"[1, 2]\"\n");
    assert_eq!(
        shown("jsonl"),
        "{\"d\":1.50,\"s\":\"a|b\",\"n\":null,\"l\":[1,2]}\n"
    );
    assert_has(&shown("json"), &["[", shown("jsonl").trim(), "]\n"]);
    assert_has(&shown("markdown"), &["| 1.50 | a\\|b |"]);
    assert_has(&shown("table"), &["VARCHAR", "INTEGER[]", "NULL", "1 row"]);
}

#[test]
fn a_file_gets_the_last_result_in_the_format_of_its_name() {
    let folder = Folder::new();
    for name in [
        "o.csv",
        "o.TSV",
        "o.csv.gz",
        "o.json",
        "o.jsonl",
        "o.parquet",
        "o.arrow",
    ] {
        let run = folder.run(&[
            "lake",
            "-o",
            name,
            "-c",
            "FROM eu.items; FROM orders; FLUSH TABLES",
        ]);
        assert_eq!(run.ok(), "id\n1\n");
        assert_eq!(
            folder.run(&["-c", &format!("FROM '{name}'")]).ok(),
            "id,total\n1,10\n2,20\n"
        );
    }
    folder
        .run(&["-o", "o.txt", "--format", "jsonl", "-c", "SELECT 1 AS n"])
        .ok();
    assert_eq!(folder.read("o.txt"), "{\"n\":1}\n");
}

#[test]
fn a_failed_query_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("old.csv", "old");
    folder
        .run(&[
            "lake",
            "-o",
            "old.csv",
            "-c",
            "SELECT ('x' || id)::INT FROM orders",
        ])
        .failed(1);
    assert_eq!(folder.read("old.csv"), "old");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::new();
    let mut child = folder.command(&["-c", ENDLESS]).spawn().unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 100])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_behind_standard_output_is_an_error() {
    let folder = Folder::new();
    for sql in ["SELECT 1", "EXPLAIN SELECT 1"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let output = folder.command(&["-c", sql]).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&output.stderr), &["No space left"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn copying_to_standard_output_adds_to_the_file_behind_it() {
    let mut log = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut log, b"old\n").unwrap();
    let appended = std::fs::File::options()
        .append(true)
        .open(log.path())
        .unwrap();
    let sql = "COPY (SELECT 1 AS a) TO '/dev/stdout' (FORMAT csv)";
    assert!(
        Folder::new()
            .command(&["-c", sql])
            .stdout(appended)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(std::fs::read_to_string(log.path()).unwrap(), "old\na\n1\n");
}
