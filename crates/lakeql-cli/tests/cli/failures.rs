//! Errors and exit statuses.

use crate::command::{Folder, assert_has};

#[test]
fn what_cannot_be_found_or_read_is_named_with_status_1() {
    let folder = Folder::new();
    folder.write(
        "lake/broken/_delta_log/00000000000000000000.json",
        "{\"add\": ",
    );
    let cases: [(&[&str], &[&str]); 5] = [
        (&["nowhere", "-c", "SELECT 1"], &["nowhere does not exist"]),
        (&["-f", "missing.sql"], &["missing.sql"]),
        (
            &["lake", "-c", "FROM broken"],
            &["cannot read table `broken`"],
        ),
        (
            &["lake", "-c", "FROM ordres"],
            &["unknown table `ordres`", "^^^^^^", "`sales.orders`"],
        ),
        (&["lake", "-c", "FROM items"], &["`eu.items` or `us.items`"]),
    ];
    for (arguments, parts) in cases {
        assert_has(&folder.run(arguments).failed(1), parts);
    }
}

#[test]
fn the_help_of_an_error_gets_past_it() {
    let folder = Folder::new();
    folder.write("lake/my-data/2024 q1.csv", "a,b\n1,2\n3\n");
    for sql in ["FROM my-data.x", "FROM 2024"] {
        assert_has(
            &folder.run(&["lake", "-c", sql]).failed(1),
            &["needs double quotes"],
        );
    }
    let sql = r#"SELECT sum(a) AS a FROM "2024 q1""#;
    assert_has(&folder.run(&["lake", sql]).failed(2), &["put -c before it"]);
    let option = r#""my-data"."2024 q1":malformed_rows=pad"#;
    assert_has(
        &folder.run(&["lake", "-c", sql]).failed(1),
        &[&format!("--read-option '{option}'")],
    );
    assert_eq!(
        folder
            .run(&["lake", "--read-option", option, "-c", sql])
            .ok(),
        "a\n4\n"
    );
}

#[test]
fn a_script_stops_at_its_first_failure_and_says_where() {
    let folder = Folder::new();
    folder.write(
        "job.sql",
        "SELECT 1 AS n;\n\n\nSELECT 'é',\r\n\tnothing FROM orders;\nSELECT 3",
    );
    let run = folder.run(&["lake", "-f", "job.sql"]);
    assert_eq!((run.status, run.out.as_str()), (1, "n\n1\n"));
    assert_has(
        &run.err,
        &["job.sql:5:", "5 |     nothing FROM", ":     ^^^^^^^\n"],
    );
}

#[test]
fn an_error_stays_short_and_steers_no_terminal() {
    let sql = format!(
        "SELECT '\x1b[2J', {} 1 FROM \"a\x1b[2J\" -- \x07",
        "1, ".repeat(20_000)
    );
    let message = Folder::new().pipe(sql, &[]).failed(1);
    assert!(
        message.len() < 1000 && !message.contains(['\x1b', '\x07']),
        "{message}"
    );
}

#[test]
fn bad_usage_has_status_2_and_repeats_no_secret() {
    let folder = Folder::new();
    let cases: [&[&str]; 13] = [
        &["--nothing"],
        &["--format", "xml"],
        &["--cache-size", "much"],
        &["--catalog", "postgres://me:hunter2@127.0.0.1/db"],
        &[
            "--catalog",
            "postgres://me:hunter2@127.0.0.1/db?sslmode=disable",
        ],
        &["--catalog-option", "token=hunter2"],
        &["--storage-option", "hunter2"],
        &["--read-option", "delimiter=;"],
        &["--exclude", "a**b"],
        &["--table", "lake"],
        &["prod="],
        &["-o", "out.unknown"],
        &["--format", "parquet", "-c", "SELECT 2"],
    ];
    for arguments in cases {
        let message = folder
            .run(&[arguments, &["-c", "SELECT 1"]].concat())
            .failed(2);
        assert!(
            message.starts_with("error: ") && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = Folder::new();
    let nested = format!("SELECT {}1{}", "(".repeat(100_000), ")".repeat(100_000));
    assert_has(
        &folder.pipe(nested, &[]).failed(1),
        &["128 levels of nesting"],
    );
    let long = format!("SELECT '{}'", "x".repeat(5 << 20));
    assert_has(
        &folder.pipe(long, &[]).failed(1),
        &["more than 4194304 bytes"],
    );
}
