//! Tables of plain files in SQL, where a sample must never decide an answer.

use crate::lake::{Lake, csv, error};

#[test]
fn a_late_value_runs_the_query_again() {
    let note = "x".repeat(2000);
    let row = |at| format!("{},{note}\n", if at == 1000 { "02134" } else { "10001" });
    let rows: String = (0..17_000).map(row).collect();
    let lake = Lake::with(&[("t.csv", &format!("zip,note\n{rows}"))]);
    let engine = lake.engine();
    assert_eq!(
        csv(&engine, "SELECT typeof(zip) AS t FROM t LIMIT 1"),
        "t|BIGINT"
    );
    assert_eq!(csv(&engine, "SELECT min(zip) AS z FROM t"), "z|02134");
}

#[test]
fn a_column_outside_the_sample_of_files_is_found() {
    let lake = Lake::with(&[("t/k=150/0.csv", "n,extra\n0.5,x\n")]);
    (100..200)
        .filter(|k| *k != 150)
        .for_each(|k| lake.write(&format!("t/k={k}/0.csv"), "n\n1\n"));
    assert_eq!(csv(&lake.engine(), "SELECT max(extra) AS e FROM t"), "e|x");
    assert_eq!(csv(&lake.engine(), "SELECT sum(n) AS n FROM t"), "n|99.5");
    assert!(csv(&lake.engine(), "DESCRIBE t").contains("extra"));
    assert!(
        error(&lake.engine(), "SELECT none FROM t")
            .to_string()
            .contains("none")
    );
}

#[test]
fn null_and_empty_partitions() {
    let lake = Lake::with(&[
        ("t/k=1/0.csv", "n\n1\n"),
        ("t/k=__HIVE_DEFAULT_PARTITION__/0.csv", "n\n2\n"),
        ("u/k=/0.csv", "n\n1\n"),
        ("u/k=a/0.csv", "n\n2\n"),
    ]);
    let engine = lake.engine();
    assert_eq!(csv(&engine, "SELECT n FROM t WHERE k = 1"), "n|1");
    assert_eq!(csv(&engine, "SELECT n FROM t WHERE k <> 1"), "n");
    assert_eq!(csv(&engine, "SELECT n FROM t WHERE k IS NULL"), "n|2");
    assert_eq!(
        csv(&engine, "SELECT DISTINCT k FROM u ORDER BY k"),
        "k|\"\"|a"
    );
    assert_eq!(csv(&engine, "SELECT n FROM u WHERE k IS NULL"), "n");
}

#[test]
fn options_may_be_lists_and_structs() {
    let lake = Lake::with(&[("t.csv", "a,b\n007,?\n")]);
    let path = lake.path("t.csv").display().to_string();
    let sql = format!(
        "FROM read_csv('{path}', types => {{'a': 'INT'}}, nullstr => ['?'], filename => true)"
    );
    assert_eq!(csv(&lake.engine(), &sql), format!("a,b,filename|7,,{path}"));
}
