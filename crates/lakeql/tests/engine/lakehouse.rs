//! Delta and Iceberg metadata as SQL, and that querying leaves a lake as it was.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lakeql::polars::df;
use lakeql::{Engine, EngineOptions, RegisterOptions, TypeProfile};
use lakeql_fixtures::{
    DeltaWriter, IcebergWriter, RestServer, Result, delta_fields, iceberg_fields, write_test_lakes,
};

use crate::lake::{Lake, csv, error, names};

/// `in_delta` and `in_iceberg`: the same partitioned table, with comments and a required column.
fn described() -> Result<Lake> {
    let lake = Lake::with(&[]);
    let rows = df!("id" => [1i64, 2, 3, 4], "the part" => ["a", "a", "b", "b"])?;
    let mut fields = delta_fields(rows.schema());
    fields[0]["nullable"] = false.into();
    fields[0]["metadata"]["comment"] = "the row's id".into();
    let mut table = DeltaWriter::create(&lake.path("s/in_delta"), fields, &["the part"])?;
    table.metadata["description"] = "Four rows".into();
    table.set_property("delta.enableDeletionVectors", "true");
    table.require(&["deletionVectors"]);
    let files = table.append(&rows)?;
    table.delete_rows(&files[0], &[0], true)?;
    table.delete_rows(&files[1], &[1], false)?;
    table.commit("DELETE")?;

    let mut fields = iceberg_fields(rows.schema());
    fields[0]["required"] = true.into();
    fields[0]["doc"] = "the row's id".into();
    let mut table = IcebergWriter::create(&lake.path("s/in_iceberg"), fields, 3)?;
    table.metadata["properties"]["comment"] = "Four rows".into();
    table.partition_by(&[("the part", "identity"), ("id", "truncate[10]")])?;
    let files = table.append(&rows)?;
    table.metadata["refs"]["first"] = table.metadata["refs"]["main"].clone();
    table.delete_by_vector(&files[0], &[0])?;
    table.delete_by_vector(&files[1], &[1])?;
    table.commit("delete")?;
    Ok(lake)
}

#[test]
fn show_create_has_types_nullability_comments_partitioning_and_location() -> Result {
    let lake = described()?;
    let engine = lake.engine();
    for (format, partitioning) in [("delta", ""), ("iceberg", ", truncate(10, id)")] {
        let statement = engine.query(&format!("SHOW CREATE TABLE in_{format}"))?;
        let statement = statement.columns()[0].str()?.get(0).unwrap_or_default();
        for part in [
            "id BIGINT NOT NULL COMMENT 'the row''s id'",
            "\"the part\" VARCHAR",
            &format!("USING {format}"),
            &format!("PARTITIONED BY (\"the part\"{partitioning})"),
            "COMMENT 'Four rows'",
            &format!(
                "LOCATION '{}'",
                lake.path(&format!("s/in_{format}")).display()
            ),
        ] {
            assert!(statement.contains(part), "{part} in {statement}");
        }
    }
    Ok(())
}

#[test]
fn describe_history_and_information_schema_show_both_formats() -> Result {
    let lake = described()?;
    let engine = lake.engine();
    assert!(csv(&engine, "SHOW SCHEMAS").contains("|s"));
    for format in ["delta", "iceberg"] {
        assert!(csv(&engine, "SHOW TABLES FROM s").contains(&format!("in_{format},{format}")));
        let columns = csv(&engine, &format!("DESCRIBE in_{format}"));
        assert!(columns.contains("|id,BIGINT,NO,the row's id"), "{columns}");
        assert!(columns.contains("|the part,VARCHAR,YES,"), "{columns}");
        let sql = format!(
            "SELECT column_name, data_type, is_nullable FROM information_schema.columns \
             WHERE table_name = 'in_{format}' ORDER BY ordinal_position"
        );
        assert!(csv(&engine, &sql).ends_with("|id,BIGINT,NO|the part,VARCHAR,YES"));
        let history = csv(&engine, &format!("DESCRIBE HISTORY in_{format}")).to_lowercase();
        let lines: Vec<_> = history.split('|').collect();
        assert_eq!(
            (lines[0], lines.len()),
            ("version,timestamp,operation,details", 3)
        );
        assert!(
            lines[1].contains(",2024-01-01 01:00:00+00,delete,"),
            "{history}"
        );
    }
    Ok(())
}

#[test]
fn aggregates_see_only_live_rows_at_each_point_in_time() -> Result {
    let lake = described()?;
    let engine = lake.engine();
    let first = IcebergWriter::snapshot_id(1);
    for (table, expected) in [
        ("in_delta", "2,2,3"),
        ("in_iceberg", "2,2,3"),
        ("in_delta VERSION AS OF 0", "4,1,4"),
        (&format!("in_iceberg VERSION AS OF {first}"), "4,1,4"),
        ("in_iceberg VERSION AS OF 'first'", "4,1,4"),
        ("in_delta TIMESTAMP AS OF '2024-01-01 00:59:59'", "4,1,4"),
        ("in_iceberg TIMESTAMP AS OF '2024-01-01 01:00:00'", "2,2,3"),
    ] {
        let sql = format!("SELECT count(*) AS n, min(id) AS a, max(id) AS b FROM {table}");
        assert_eq!(csv(&engine, &sql), format!("n,a,b|{expected}"));
        let count = csv(&engine, &format!("SELECT count(*) AS n FROM {table}"));
        assert_eq!(count, format!("n|{}", &expected[..1]));
    }
    Ok(())
}

#[test]
fn a_refused_table_names_its_column_and_leaves_the_rest_alone() -> Result {
    let lake = Lake::with(&[]);
    write_test_lakes(lake.root())?;
    let engine = Engine::with_options(EngineOptions::new().type_profile(TypeProfile::Flat));
    engine.register_lake(lake.path("lake"), RegisterOptions::new())?;
    for table in ["types.in_delta", "types.in_iceberg"] {
        let message = error(&engine, &format!("SELECT an_int FROM {table}")).to_string();
        assert!(message.contains(table), "{message}");
        assert!(
            message.contains("column `a_list` has the type list"),
            "{message}"
        );
    }
    assert_eq!(csv(&engine, "SELECT count(*) AS n FROM returns"), "n|5");
    Ok(())
}

#[test]
fn show_tables_asks_a_catalog_only_for_listings() -> Result {
    let (server, engine) = (RestServer::start()?, Engine::new());
    let tables = (0..1000).map(|nth| ((vec!["s".into()], format!("t{nth}")), Default::default()));
    server.state().tables.extend(tables);
    server.state().page_size = Some(100);
    engine.register_catalog("ice", server.uri(), &[], RegisterOptions::new())?;
    assert_eq!(engine.query("SHOW TABLES")?.height(), 1000);
    assert!(
        server
            .take_requests()
            .iter()
            .all(|it| !it.contains("/tables/"))
    );
    Ok(())
}

/// Each file and folder at or below `path`, with its time and content.
fn state(path: &Path) -> Result<Vec<(PathBuf, SystemTime, Vec<u8>)>> {
    let content = fs::read(path).unwrap_or_default();
    let mut all = vec![(path.to_owned(), path.metadata()?.modified()?, content)];
    for entry in path.read_dir().into_iter().flatten() {
        all.extend(state(&entry?.path())?);
    }
    all.sort();
    Ok(all)
}

#[test]
fn a_lake_and_its_catalog_are_untouched_by_queries_and_work_when_read_only() -> Result {
    let lake = Lake::with(&[]);
    write_test_lakes(lake.root())?;
    let before = state(lake.root())?;
    for is_read_only in [false, true] {
        let mut writable = Vec::new();
        for (path, ..) in before.iter().filter(|_| is_read_only) {
            let mut permissions = path.metadata()?.permissions();
            writable.push((path, permissions.clone()));
            permissions.set_readonly(true);
            fs::set_permissions(path, permissions)?;
        }
        let engine = Engine::new();
        engine.register_lake(
            lake.path("lake"),
            RegisterOptions::new().logical_prefix("prod"),
        )?;
        let uri = format!("sqlite://{}", lake.path("catalog.db").display());
        engine.register_catalog("ice", &uri, &[], RegisterOptions::new())?;
        engine.query("FLUSH TABLES")?;
        assert_eq!(names(&engine).len(), 12);
        for name in names(&engine) {
            assert!(engine.query(&format!("SELECT * FROM {name}"))?.height() > 0);
            engine.query(&format!("SHOW CREATE TABLE {name}"))?;
        }
        for (path, permissions) in writable {
            fs::set_permissions(path, permissions)?;
        }
        assert!(state(lake.root())? == before);
    }
    Ok(())
}
