//! Catalogs beside folders.

use std::sync::Arc;

use lakeql::polars::df;
use lakeql::{Engine, ErrorKind, RegisterOptions};
use lakeql_fixtures::{
    IcebergWriter, RestServer, iceberg_fields, register_in_sqlite, write_sample_lake,
};

use crate::lake::{Lake, csv, error, names};

/// Adds a table whose one row has `id` 7 to the warehouse's catalog, and returns the catalog's URI.
fn add_table(warehouse: &Lake, name: &str) -> String {
    let rows = df!("id" => [7i64]).unwrap();
    let mut table =
        IcebergWriter::create(&warehouse.path(name), iceberg_fields(rows.schema()), 2).unwrap();
    table.append(&rows).unwrap();
    register_in_sqlite(
        &warehouse.path("catalog.db"),
        "ice",
        name,
        &table.metadata_file(),
    )
    .unwrap()
}

fn register(engine: &Engine, uri: &str) {
    engine
        .register_catalog("ice", uri, &[], RegisterOptions::new())
        .unwrap();
}

fn warnings_during(work: impl FnOnce()) -> String {
    let log = tempfile::NamedTempFile::new().unwrap();
    let writer = Arc::new(log.reopen().unwrap());
    let subscriber = tracing_subscriber::fmt().with_writer(writer).finish();
    tracing::subscriber::with_default(subscriber, work);
    std::fs::read_to_string(log).unwrap()
}

#[test]
fn every_kind_of_table_joins_by_its_short_name() {
    let (lake, warehouse) = (Lake::with(&[]), Lake::with(&[]));
    write_sample_lake(lake.root()).unwrap();
    let engine = lake.engine();
    register(&engine, &add_table(&warehouse, "crm.watched"));
    let sql = "SELECT name, region, product FROM sales.orders JOIN ice.crm.watched ON id = order_id \
        JOIN customers USING (customer_id) JOIN regions USING (region_id) JOIN products USING (product_id)";
    assert_eq!(
        csv(&engine, sql),
        "name,region,product|Elm Electric,Americas,lamp"
    );
}

#[test]
fn sql_reaches_earlier_versions_and_lists_them() {
    let lake = Lake::with(&[]);
    write_sample_lake(lake.root()).unwrap();
    let engine = lake.engine();
    assert_eq!(engine.query("DESCRIBE HISTORY orders").unwrap().height(), 3);
    assert_eq!(
        engine.query("DESCRIBE HISTORY customers").unwrap().height(),
        2
    );
    let since =
        "SELECT count(*) AS n FROM orders ANTI JOIN orders VERSION AS OF 0 old USING (order_id)";
    assert_eq!(csv(&engine, since), "n|40");
    let early = error(&engine, "FROM orders TIMESTAMP AS OF '1990-01-01'");
    assert_eq!(early.table().unwrap().to_string(), "sales.orders");
    let by_path = format!(
        "SELECT count(*) AS n FROM delta_scan('{}')",
        lake.path("sales/orders").display()
    );
    assert_eq!(csv(&engine, &by_path), "n|60");
}

#[test]
fn a_table_made_from_outside_appears_after_a_flush() {
    let (warehouse, engine) = (Lake::with(&[]), Engine::new());
    register(&engine, &add_table(&warehouse, "s.old"));
    add_table(&warehouse, "s.new");
    assert_eq!(error(&engine, "FROM new").kind(), ErrorKind::UnknownTable);
    engine.query("FLUSH TABLES").unwrap();
    assert_eq!(csv(&engine, "FROM new"), "id|7");
}

#[test]
fn a_local_name_wins_with_a_warning_in_either_order() {
    let (lake, warehouse) = (Lake::with(&[("ice/s/t.csv", "id\n1\n")]), Lake::with(&[]));
    let uri = ["s.t", "s.beside", "other.t"].map(|name| add_table(&warehouse, name))[0].clone();
    for catalog_first in [true, false] {
        let engine = Engine::new();
        let warnings = warnings_during(|| {
            catalog_first.then(|| register(&engine, &uri));
            engine
                .register_lake(lake.root(), RegisterOptions::new())
                .unwrap();
            register(&engine, &uri);
        });
        assert!(warnings.contains("table `ice.s.t` is hidden"), "{warnings}");
        assert!(
            warnings.contains("namespace `ice.s` is hidden"),
            "{warnings}"
        );
        for _ in 0..2 {
            assert_eq!(names(&engine), ["ice.other.t", "ice.s.t"]);
            assert_eq!(csv(&engine, "FROM s.t"), "id|1");
            engine.flush_tables().unwrap();
        }
    }
}

#[test]
fn a_namespace_without_tables_is_a_schema() {
    let (server, engine) = (RestServer::start().unwrap(), Engine::new());
    let nested = (vec!["s".into(), "inner".into()], "t".into());
    server.state().tables.insert(nested, Default::default());
    register(&engine, server.uri());
    for _ in 0..2 {
        assert_eq!(
            csv(&engine, "SHOW SCHEMAS"),
            "name,tables|ice.s,0|ice.s.inner,1"
        );
        engine.flush_tables().unwrap();
    }
}
