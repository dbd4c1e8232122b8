//! SQL catalogs, on SQLite. `cargo xtask interop` runs the same client against PostgreSQL.

use std::fs;

use lakeql_catalog::{IcebergCatalog, RegisterOptions};
use lakeql_fixtures::{register_in_sqlite, write_test_lakes};
use lakeql_source::block_on;
use sqlx::{Connection, SqliteConnection};
use tempfile::tempdir;

use super::*;

fn connect(name: &str, database: &Path, options: &[(&str, &str)]) -> Result<IcebergCatalog> {
    let (uri, context) = (
        format!("sqlite://{}", database.display()),
        OpenContext::default(),
    );
    Ok(IcebergCatalog::connect(
        name,
        &uri,
        options.iter().copied(),
        &context,
    )?)
}

fn names(catalog: &IcebergCatalog) -> Result<Vec<String>> {
    let found = catalog.discover(&RegisterOptions::new())?;
    Ok(found.tables.iter().map(|it| it.name.to_string()).collect())
}

fn execute(database: &Path, sql: &str) -> Result {
    Ok(block_on(async {
        let mut connection =
            SqliteConnection::connect(&format!("sqlite://{}", database.display())).await?;
        sqlx::query(sql).execute(&mut connection).await?;
        connection.close().await
    })?)
}

#[test]
fn the_name_picks_one_of_a_databases_catalogs() -> Result {
    let root = tempdir()?;
    write_test_lakes(root.path())?;
    let database = root.path().join("catalog.db");
    let ice = connect("ice", &database, &[])?;
    assert_eq!(names(&ice)?, ["ice.crm.customers", "ice.sales.eu.orders"]);
    assert!(ice.table_exists(&["sales".into(), "eu".into()], "orders")?);
    assert!(!ice.table_exists(&["sales".into()], "orders")?);
    assert!(!ice.table_exists(&["crm".into()], "' OR ''='")?);
    assert_fails(
        connect("old", &database, &[]),
        &["`catalog-name`", "archive, ice"],
    );
    let old = connect("old", &database, &[("catalog-name", "archive")])?;
    assert_eq!(names(&old)?, ["old.sales.orders"]);

    execute(
        &database,
        "DELETE FROM iceberg_tables WHERE catalog_name = 'archive'",
    )?;
    execute(
        &database,
        "UPDATE iceberg_tables SET iceberg_type = 'VIEW' WHERE table_name = 'orders'",
    )?;
    assert_eq!(
        names(&connect("only", &database, &[])?)?,
        ["only.crm.customers"]
    );
    execute(
        &database,
        "ALTER TABLE iceberg_tables DROP COLUMN iceberg_type",
    )?;
    assert_eq!(names(&ice)?.len(), 2);
    execute(&database, "DELETE FROM iceberg_tables")?;
    let schemas = ice
        .discover(&RegisterOptions::new().exclude("sales.**"))?
        .schemas;
    assert_eq!(schemas, [["ice", "crm"]]);
    Ok(())
}

#[test]
fn the_catalog_alone_says_what_is_current() -> Result {
    let root = tempdir()?;
    let database = root.path().join("catalog.db");
    let mut writer = iceberg_like(&root.path().join("t"), &ids([]), 2)?;
    writer.append(&ids([1]))?;
    register_in_sqlite(&database, "ice", "a.t", &writer.metadata_file())?;
    writer.append(&ids([2]))?;
    let found = connect("ice", &database, &[])?.discover(&RegisterOptions::new())?;
    let table = found.tables[0].opener.open(None)?;
    assert_eq!(rows_of(&*table)?, ["1"]);
    assert!(table.refresh()?.is_none());
    register_in_sqlite(&database, "ice", "a.t", &writer.metadata_file())?;
    assert_eq!(
        rows_of(&*table.refresh()?.expect("a new snapshot"))?,
        ["1", "2"]
    );
    Ok(())
}

#[test]
fn a_database_with_a_write_ahead_log_gains_no_files() -> Result {
    let root = tempdir()?;
    write_test_lakes(root.path())?;
    let database = root.path().join("copy.db");
    fs::copy(root.path().join("catalog.db"), &database)?;
    execute(&database, "PRAGMA journal_mode = WAL")?;
    let before = contents(root.path())?;
    assert_eq!(names(&connect("ice", &database, &[])?)?.len(), 2);
    assert!(contents(root.path())? == before);
    Ok(())
}

#[test]
fn what_is_no_catalog_is_refused_and_left_alone() -> Result {
    let root = tempdir()?;
    let database = root.path().join("catalog.db");
    assert_fails(
        connect("ice", &database, &[]),
        &["there is no file", "catalog.db"],
    );
    fs::write(&database, "")?;
    assert_fails(
        connect("ice", &database, &[]),
        &["no such table: iceberg_tables"],
    );
    assert_eq!(contents(root.path())?, [(database, Vec::new())]);

    for uri in ["mysql://me:hunter2@localhost/db", "me:hunter2@localhost"] {
        let refusal = IcebergCatalog::connect("ice", uri, [("a", "b"); 0], &OpenContext::default());
        let refusal = refusal.expect_err("an unknown scheme").to_string();
        assert!(
            refusal.contains("must start with") && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }
    Ok(())
}
