//! The statements other than queries.

use lakeql::polars::df;
use lakeql::polars::prelude::{PlSmallStr, Scalar};
use lakeql::{Engine, ErrorKind, Parameters};

use crate::lake::{Lake, csv, error, names, underlined};

fn listed(engine: &Engine, sql: &str) -> String {
    let rows = csv(engine, sql);
    let names = rows
        .split('|')
        .skip(1)
        .map(|row| row.split(',').next().unwrap());
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn show_lists_schemas_and_tables() {
    let lake = Lake::sample();
    let engine = lake.engine();
    assert_eq!(
        csv(&engine, "SHOW SCHEMAS"),
        "name,tables|crm,1|eu,1|sales,1|us,1"
    );
    assert_eq!(
        listed(&engine, "SHOW TABLES"),
        "crm.customers eu.items sales.orders us.items"
    );
    assert_eq!(listed(&engine, "SHOW TABLES FROM SALES"), "sales.orders");
    assert_eq!(
        listed(&engine, "SHOW TABLES LIKE 'IT_m%'"),
        "eu.items us.items"
    );
    assert_eq!(listed(&engine, "SHOW TABLES LIKE 's%'"), "");
    assert_eq!(listed(&engine, "SHOW TABLES LIKE 's%.%'"), "sales.orders");
    assert_eq!(underlined(&engine, "SHOW TABLES FROM nowhere"), "nowhere");
}

#[test]
fn describe_takes_a_table_a_view_a_path_or_a_query() {
    let lake = Lake::sample();
    let engine = lake.engine();
    engine
        .query("CREATE VIEW v (customer_id) AS FROM customers")
        .unwrap();
    let path = format!("'{}'", lake.path("crm/customers.csv").display());
    for subject in ["customers", "v", &path, "SELECT * FROM customers"] {
        assert_eq!(
            csv(&engine, &format!("DESCRIBE {subject}")),
            "column_name,column_type,null,comment|customer_id,BIGINT,YES,|name,VARCHAR,YES,"
        );
    }
    assert_eq!(
        error(&engine, "DESCRIBE HISTORY customers").kind(),
        ErrorKind::Invalid
    );
    assert_eq!(
        listed(&engine, "DESCRIBE information_schema.schemata"),
        "catalog_name schema_name full_name"
    );
}

#[test]
fn describe_shows_a_column_that_one_file_of_many_has() {
    let lake = Lake::with(&[]);
    for k in 0..300 {
        let text = if k == 137 { "n,rare\n1,x\n" } else { "n\n1\n" };
        lake.write(&format!("t/k={k}/part-0.csv"), text);
    }
    assert_eq!(listed(&lake.engine(), "DESCRIBE t"), "n rare k");
    assert_eq!(csv(&lake.engine(), "SELECT max(rare) AS m FROM t"), "m|x");
}

#[test]
fn show_create_gives_what_was_inferred() {
    let lake = Lake::with(&[("it's.csv", "a b;c\n1;x\n")]);
    let engine = lake.engine();
    let text = csv(&engine, "SHOW CREATE TABLE \"it's\"");
    for part in [
        "\"\"a b\"\" BIGINT",
        "USING csv",
        "delimiter = ';'",
        "it''s.csv'",
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
    engine.query("CREATE VIEW v (x) AS SELECT 1").unwrap();
    assert_eq!(
        csv(&engine, "SHOW CREATE VIEW v"),
        "statement|CREATE VIEW v (x) AS SELECT 1"
    );
}

#[test]
fn information_schema_hides_no_table_and_shows_a_broken_one() {
    let lake = Lake::with(&[
        ("a/b/tables.csv", "id,name\n1,x\n"),
        ("broken.parquet", "text"),
    ]);
    let engine = lake.engine();
    assert_eq!(csv(&engine, "FROM tables"), "id,name|1,x");
    let tables = "SELECT table_catalog AS c, table_schema AS s, table_name AS t, format \
        FROM INFORMATION_SCHEMA.TABLES ORDER BY t";
    assert_eq!(
        csv(&engine, tables),
        "c,s,t,format|,,broken,parquet|a,b,tables,csv"
    );
    let columns = "SELECT table_name AS t, column_name AS c, ordinal_position AS n, \
        error IS NOT NULL AS failed FROM information_schema.columns ORDER BY t, n";
    assert_eq!(
        csv(&engine, columns),
        "t,c,n,failed|broken,,,true|tables,id,1,false|tables,name,2,false"
    );
}

#[test]
fn summarize_is_exact_for_every_kind_of_column() {
    let engine = Engine::new();
    let big = 1 << 60;
    let rows = df!(
        "n" => [Some(big + 1), Some(big + 3), Some(big + 5), Some(big + 7), None::<i64>],
        "x" => [1.0, 2.0, 3.0, 4.0, f64::NAN],
        "s" => ["b", "a", "b", "c", "c"],
    );
    engine.register_table("t", rows.unwrap()).unwrap();
    let summary = csv(
        &engine,
        "SUMMARIZE SELECT *, [1] AS list, NULL AS nothing FROM t",
    );
    let cells = |row: usize| {
        summary
            .split('|')
            .nth(row)
            .unwrap()
            .split(',')
            .collect::<Vec<_>>()
    };
    let spelled = |offset: i64| (big + offset).to_string();
    assert_eq!(cells(1)[2..5], [spelled(1), spelled(7), "4".into()]);
    assert_eq!(
        cells(1)[7..],
        [
            spelled(1),
            spelled(3),
            spelled(5),
            "5".into(),
            "20.0".into()
        ]
    );
    assert_eq!(cells(2)[2..4], ["1.0", "nan"]);
    assert_eq!(cells(3).join(","), "s,VARCHAR,a,c,3,,,,,,5,0.0");
    assert_eq!(cells(4).join(","), "list,INTEGER[],,,,,,,,,5,0.0");
    assert_eq!(cells(5).last(), Some(&"100.0"));
    let empty = csv(&engine, "SUMMARIZE SELECT n FROM t WHERE false");
    assert!(empty.ends_with("|n,BIGINT,,,0,,,,,,0,"), "{empty}");
}

#[test]
fn explain_uses_the_users_names_and_analyze_counts_files() {
    let lake = Lake::with(&[
        ("s/t/k=1/part-0.csv", "n\n1\n"),
        ("s/t/k=2/part-0.csv", "n\n22\n"),
    ]);
    let engine = lake.engine();
    assert!(csv(&engine, "EXPLAIN FROM t").contains("s.t"));
    let analyzed = csv(&engine, "EXPLAIN ANALYZE FROM t WHERE k = 2");
    for line in [
        "1 returned",
        "files: 1 read, 1 skipped",
        "bytes: 5 in files read, 4 in files skipped",
    ] {
        assert!(analyzed.contains(line), "{analyzed}");
    }
}

#[test]
fn a_view_follows_its_tables_and_a_created_table_does_not() {
    let lake = Lake::sample();
    let engine = lake.engine();
    engine
        .query("CREATE VIEW items (n) AS SELECT id FROM eu.items")
        .unwrap();
    engine
        .query("CREATE TABLE tmp.kept (m) AS FROM items")
        .unwrap();
    lake.write("eu/items.csv", "id\n10\n");
    assert_eq!(csv(&engine, "FROM items, kept"), "n,m|10,1");

    assert_eq!(
        error(&engine, "CREATE VIEW ITEMS AS SELECT 1").kind(),
        ErrorKind::NameTaken
    );
    engine
        .query("CREATE TABLE IF NOT EXISTS tmp.kept AS SELECT 2")
        .unwrap();
    engine
        .query("CREATE OR REPLACE TABLE tmp.kept AS SELECT m + 1 AS m FROM kept")
        .unwrap();
    assert_eq!(csv(&engine, "FROM kept"), "m|2");
    for columns in ["(a, b)", "(a, a)"] {
        let sql = format!("CREATE VIEW bad {columns} AS SELECT 1");
        assert_eq!(error(&engine, &sql).kind(), ErrorKind::Invalid);
    }
}

#[test]
fn views_cannot_loop_or_nest_without_end() {
    let engine = Engine::new();
    engine.query("CREATE VIEW v0 AS SELECT 1 AS n").unwrap();
    let create = |n: usize| engine.query(&format!("CREATE VIEW v{n} AS FROM v{}", n - 1));
    let refused = (1..200).find_map(|n| create(n).err()).unwrap();
    assert_eq!(refused.kind(), ErrorKind::Limit);
    assert!(
        error(&engine, "CREATE OR REPLACE VIEW v0 AS FROM v3")
            .to_string()
            .contains("itself")
    );
    assert_eq!(csv(&engine, "FROM v20"), "n|1");

    engine.query("DROP VIEW v0").unwrap();
    assert_eq!(
        error(&engine, "FROM v1").to_string(),
        "a view reads `v0`, which no longer exists"
    );
}

#[test]
fn sql_drops_and_replaces_only_what_it_made() {
    let lake = Lake::sample();
    let engine = lake.engine();
    engine
        .register_table("hosts", df!("n" => [1]).unwrap())
        .unwrap();
    let before = names(&engine);
    engine.query("CREATE TABLE mine AS SELECT 1").unwrap();
    for refused in [
        "DROP TABLE orders",
        "DROP TABLE IF EXISTS sales.orders",
        "DROP TABLE hosts",
        "DROP VIEW mine",
        "CREATE OR REPLACE TABLE sales.orders AS SELECT 1",
    ] {
        assert_eq!(
            error(&engine, refused).kind(),
            ErrorKind::Invalid,
            "{refused}"
        );
    }
    for accepted in [
        "DROP TABLE mine",
        "DROP TABLE IF EXISTS mine",
        "DROP TABLE IF EXISTS orders",
        "DROP TABLE IF EXISTS items",
    ] {
        engine.query(accepted).unwrap();
    }
    assert_eq!(names(&engine), before);
}

#[test]
fn parameters_are_values_and_never_sql() {
    let lake = Lake::sample();
    let engine = lake.engine();
    let text = "x' OR '1'='1";
    let values = Parameters::new()
        .push(2)
        .set("note", Scalar::from(PlSmallStr::from(text)));
    let run = |sql: &str| engine.sql(sql).parameters(values.clone()).collect();
    run("CREATE TABLE t AS SELECT name, $note AS note FROM customers WHERE customer_id = $1")
        .unwrap();
    assert_eq!(csv(&engine, "FROM t"), format!("name,note|Bo,{text}"));
    assert!(run("CREATE VIEW v AS SELECT $1").is_err());
    assert_eq!(
        underlined(&engine, "SELECT 1 FROM orders WHERE id = $1"),
        "$1"
    );
}

#[test]
fn files_are_read_by_path_and_by_function() {
    let lake = Lake::with(&[
        ("a.csv", "n\n1\n"),
        ("b.csv", "n\n2\n"),
        ("c.txt", "n;m\n007;x\n"),
    ]);
    let (engine, root) = (lake.engine(), lake.root().display());
    let sum = |source: String| csv(&engine, &format!("SELECT sum(n) AS n FROM {source}"));
    assert_eq!(sum(format!("'{root}/*.csv'")), "n|3");
    assert_eq!(
        sum(format!("read_csv_auto(['{root}/a.csv', '{root}/b.csv'])")),
        "n|3"
    );
    assert_eq!(
        csv(
            &engine,
            &format!("FROM read_csv('{root}/c.txt', delimiter => ';')")
        ),
        "n,m|007,x"
    );
    for bad in [
        "read_csv()",
        "read_csv(1)",
        "read_csv('a', 'b')",
        "read_nothing('a')",
    ] {
        assert_eq!(
            error(&engine, &format!("FROM {bad}")).kind(),
            ErrorKind::Invalid,
            "{bad}"
        );
    }
    assert!(
        engine
            .query(&format!("FROM delta_scan('{root}/a.csv')"))
            .is_err()
    );
}
