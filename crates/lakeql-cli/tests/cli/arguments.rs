//! Where tables and SQL come from.

use crate::command::{Folder, assert_has};

const NAMES: &str = "SELECT full_name FROM information_schema.tables ORDER BY 1";

#[test]
fn sql_comes_from_arguments_and_files_in_order_or_from_standard_input() {
    let folder = Folder::new();
    folder.write(
        "b.sql",
        "\u{feff}-- two\r\nSELECT 2 AS b;\r\nSELECT ';' AS c",
    );
    let run = folder.run(&[
        "-c",
        "-- one\nSELECT 1 AS a",
        "-f",
        "b.sql",
        "-c",
        "SELECT 4 AS d;;",
    ]);
    assert_eq!(run.ok(), "a\n1\nb\n2\nc\n;\nd\n4\n");
    assert_eq!(
        folder
            .pipe("CREATE VIEW v AS FROM eu.items; FROM v", &["lake"])
            .ok(),
        "id\n1\n"
    );
    assert_eq!(folder.pipe("", &["lake"]).ok(), "");
}

#[test]
fn a_prefix_goes_before_names_unless_the_path_exists() {
    let folder = Folder::new();
    folder.write("dt=2024/events.csv", "id\n1\n");
    let run = folder.run(&[
        "co.prod=lake/eu",
        "dt=2024/",
        "--table",
        "all=lake/*/items.csv",
        "-c",
        NAMES,
    ]);
    assert_eq!(run.ok(), "full_name\nall\nco.prod.items\nevents\n");
}

#[test]
fn include_and_exclude_choose_tables() {
    let run = Folder::new().run(&[
        "lake",
        "--include",
        "items",
        "--exclude",
        "us.*",
        "-c",
        NAMES,
    ]);
    assert_eq!(run.ok(), "full_name\neu.items\n");
}

#[test]
fn a_read_option_reaches_the_tables_that_match() {
    let folder = Folder::new();
    let arguments = ["lake", "--read-option", "eu.*:header=false", "-c"];
    let count = |table| {
        folder.run(
            &[
                &arguments[..],
                &[&format!("SELECT count(*) AS n FROM {table}")],
            ]
            .concat(),
        )
    };
    assert_eq!(
        [count("eu.items").ok(), count("us.items").ok()],
        ["n\n2\n", "n\n1\n"]
    );
}

#[test]
fn skip_reports_what_it_left_out() {
    let folder = Folder::new();
    folder.write("lake/a/b/c/d/deep.csv", "id\n1\n");
    folder.write("lake/report.xlsx", "x");
    assert_has(
        &folder.run(&["lake", "-c", "FROM orders"]).failed(1),
        &["deep", "--exclude"],
    );
    let run = folder.run(&["lake", "--on-error", "skip", "-c", "FROM eu.items"]);
    assert_eq!((run.status, run.out.as_str()), (0, "id\n1\n"));
    assert_has(&run.err, &["skipped: ", "deep.csv", "report.xlsx"]);
}

#[test]
fn piped_data_is_the_table_stdin() {
    let folder = Folder::new();
    folder
        .run(&["lake", "-c", "FROM orders", "-o", "orders.parquet"])
        .ok();
    let parquet = std::fs::read(folder.path("orders.parquet")).unwrap();
    let inputs = [
        &b"id;total\n1;10\n2;20\n"[..],
        b"{\"total\": 10}\n{\"total\": 20}\n",
        &parquet,
    ];
    for input in inputs {
        let run = folder.pipe(
            input,
            &[
                "-c",
                "SELECT sum(total) AS n FROM stdin; SELECT count(*) AS n FROM STDIN",
            ],
        );
        assert_eq!(run.ok(), "n\n30\nn\n2\n");
    }
    assert_has(
        &folder
            .pipe("a,b\n1,2\n3\n", &["-c", "FROM stdin"])
            .failed(1),
        &["`stdin`", "line 3"],
    );
    assert_has(
        &folder.run(&["-c", "FROM stdin"]).failed(1),
        &["the input is empty"],
    );
    assert_eq!(
        folder.run(&["-c", "SHOW TABLES"]).ok(),
        "name,format,location\n"
    );
}

#[test]
fn the_timer_and_the_log_go_to_standard_error() {
    let folder = Folder::new();
    let timed = folder.run(&["lake", "--timer", "-c", "FLUSH TABLES; FROM eu.items"]);
    assert!(
        regex::Regex::new(r"^(time: \d+\.\d{6} s\n){2}$")
            .unwrap()
            .is_match(&timed.err),
        "{timed:?}"
    );
    let logged = folder.run(&["lake", "-v", "-c", "FROM eu.items"]);
    assert_has(
        &logged.err,
        &[
            "discover",
            "resolve",
            "bind{table=eu.items}",
            "plan",
            "execute",
        ],
    );
    assert_eq!([timed.out, logged.out], ["id\n1\n"; 2]);

    let mut command = folder.command(&["lake", "-c", "FROM eu.items"]);
    let chosen = command
        .env("RUST_LOG", "lakeql_sql=debug")
        .output()
        .unwrap()
        .stderr;
    let chosen = String::from_utf8(chosen).unwrap();
    assert!(
        chosen.contains("resolve") && !chosen.contains("execute"),
        "{chosen}"
    );
}

#[test]
fn help_has_examples_and_completions_name_the_options() {
    let folder = Folder::new();
    assert_has(
        &folder.run(&["--help"]).ok(),
        &["Examples:", "--catalog <NAME=URI>"],
    );
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&folder.run(&["--completions", shell]).ok(), &["cache-size"]);
    }
}
