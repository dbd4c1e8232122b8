//! Names as the engine gives and resolves them.

use lakeql::polars::df;
use lakeql::{Engine, ErrorKind, OnError, RegisterOptions};

use crate::lake::{Lake, csv, error, names, underlined};

#[test]
fn every_unique_suffix_names_the_table() {
    let (lake, engine) = (Lake::sample(), Engine::new());
    let found = engine.register_lake(
        lake.root(),
        RegisterOptions::new().logical_prefix("co.prod"),
    );
    assert_eq!(found.unwrap().names[2].to_string(), "co.prod.sales.orders");
    for name in [
        "orders",
        "SALES.Orders",
        "prod.sales.orders",
        "co.prod.\"sales\".`orders`",
    ] {
        let sql = format!("SELECT max(sales.orders.id) AS n FROM {name}");
        assert_eq!(csv(&engine, &sql), "n|3");
    }
    assert_eq!(
        error(&engine, "FROM \"Orders\"").kind(),
        ErrorKind::UnknownTable
    );
}

#[test]
fn errors_about_names_point_into_the_users_text() {
    let lake = Lake::sample();
    let engine = lake.engine();
    let ambiguous = error(&engine, "FROM items");
    assert_eq!(ambiguous.kind(), ErrorKind::AmbiguousTable);
    assert!(ambiguous.to_string().contains("`eu.items` or `us.items`"));
    assert_eq!(
        error(&engine, "FROM ordres").help(),
        Some("did you mean `sales.orders`?")
    );
    assert_eq!(
        underlined(&engine, "EXPLAIN SELECT 'é'\r\nFROM sales.ordres"),
        "sales.ordres"
    );
    assert_eq!(underlined(&engine, "SUMMARIZE ordres"), "ordres");
    let out = format!("'{}'", lake.path("out.csv").display());
    assert_eq!(
        underlined(&engine, &format!("COPY (FROM orders, nothing) TO {out}")),
        "nothing"
    );
    assert_eq!(
        underlined(&engine, "SELECT 1 FROM sales.orders WHERE totl > 1"),
        "totl"
    );
}

#[test]
fn namesakes_can_share_a_query_and_ctes_shadow_them() {
    let lake = Lake::sample();
    let engine = lake.engine();
    let both = "SELECT eu.items.id AS eu, us.items.id AS us FROM eu.items, us.items";
    assert_eq!(csv(&engine, both), "eu,us|1,2");
    assert_eq!(
        csv(&engine, "WITH ORDERS AS (SELECT 7 AS n) FROM orders"),
        "n|7"
    );
}

#[test]
fn private_aliases_never_show() {
    let lake = Lake::sample();
    let engine = lake.engine();
    let texts = [
        csv(&engine, "SELECT (SELECT max(id) FROM sales.orders)"),
        csv(
            &engine,
            "DESCRIBE SELECT (SELECT max(id) FROM sales.orders)",
        ),
        csv(
            &engine,
            "EXPLAIN SELECT (SELECT max(id) FROM orders) FROM eu.items, us.items",
        ),
        format!(
            "{:?}",
            error(&engine, "SELECT (SELECT id, total FROM orders)")
        ),
        format!(
            "{:?}",
            error(&engine, "FROM orders PIVOT (sum(nothing) FOR id IN (1))")
        ),
    ];
    for text in texts {
        assert!(!text.contains("__lakeql"), "{text}");
    }
}

#[test]
fn registering_again_does_nothing_and_a_clash_registers_nothing() {
    let lake = Lake::sample();
    let engine = lake.engine();
    let before = names(&engine);
    let again = engine
        .register_lake(lake.root(), RegisterOptions::new())
        .unwrap();
    assert_eq!(again.names.len(), 4);

    let other = Lake::with(&[("a/first.csv", "id\n1\n"), ("sales/orders.csv", "id\n9\n")]);
    let clash = engine
        .register_lake(other.root(), RegisterOptions::new())
        .unwrap_err();
    assert_eq!(clash.kind(), ErrorKind::NameTaken);
    engine.flush_tables().unwrap();
    assert_eq!(names(&engine), before);
    let path = other.path("a/first.csv");
    assert!(engine.query(&format!("FROM '{}'", path.display())).is_err());
}

#[test]
fn a_chosen_name_beats_a_suffix_and_a_stray_file_does_not() {
    let lake = Lake::sample();
    lake.write("orders.csv", "id\n99\n");
    let engine = lake.engine();
    assert_eq!(
        error(&engine, "FROM orders").kind(),
        ErrorKind::AmbiguousTable
    );

    engine
        .register_table("items", df!("id" => [5]).unwrap())
        .unwrap();
    assert_eq!(csv(&engine, "FROM items"), "id|5");
    let twice = engine.register_table("items", df!("id" => [6]).unwrap());
    assert_eq!(twice.unwrap_err().kind(), ErrorKind::NameTaken);
    assert!(engine.unregister_table("items").unwrap());
    assert!(!engine.unregister_table("eu.items").unwrap());
    assert_eq!(
        error(&engine, "FROM items").kind(),
        ErrorKind::AmbiguousTable
    );
}

#[test]
fn preload_raises_or_skips_a_broken_table() {
    let lake = Lake::with(&[("good.csv", "id\n1\n"), ("broken.parquet", "not Parquet")]);
    let engine = Engine::new();
    let preload = RegisterOptions::new().preload(true);
    let raised = engine
        .register_lake(lake.root(), preload.clone())
        .unwrap_err();
    assert_eq!(raised.table().unwrap().to_string(), "broken");
    assert!(names(&engine).is_empty());

    let report = engine
        .register_lake(lake.root(), preload.on_error(OnError::Skip))
        .unwrap();
    assert_eq!(names(&engine), ["good"]);
    assert!(report.skipped[0].path.ends_with("broken.parquet"));
}

#[test]
fn flush_finds_new_and_dropped_tables_and_keeps_views() {
    let lake = Lake::sample();
    let engine = lake.engine();
    engine
        .query("CREATE VIEW big AS FROM orders WHERE total > 10")
        .unwrap();
    lake.write("archive/orders.csv", "id\n0\n");
    std::fs::remove_file(lake.path("us/items.csv")).unwrap();
    assert_eq!(
        error(&engine, "FROM archive.orders").kind(),
        ErrorKind::UnknownTable
    );

    engine.query("FLUSH TABLES").unwrap();
    assert_eq!(csv(&engine, "FROM archive.orders"), "id|0");
    assert_eq!(csv(&engine, "FROM items"), "id|1");
    // `orders` has become ambiguous, and the view still means the table that it meant.
    assert_eq!(csv(&engine, "SELECT id FROM big"), "id|2");
}

#[test]
fn rewritten_sql_runs_on_polars_own_context() {
    let lake = Lake::sample();
    let engine = lake.engine();
    engine
        .register_table("extra", df!("id" => [1, 2]).unwrap())
        .unwrap();
    let sql = engine
        .rewrite_sql("SELECT orders.id FROM sales.orders WHERE total = 20")
        .unwrap();
    let mut context = engine.sql_context().unwrap();
    let mut height = |sql: &str| context.execute(sql).unwrap().collect().unwrap().height();
    assert_eq!((height(&sql), height("SELECT * FROM extra")), (1, 2));
    // `extra` twice, and of the lake only what has been used.
    assert_eq!(context.get_tables().len(), 3);
}
