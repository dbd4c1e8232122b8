//! Schemas, partitions and snapshots, as Iceberg's specification has them evolve.

use ::iceberg::spec::{DataContentType, DataFileBuilder, DataFileFormat};
use lakeql_fixtures::commit_millis;
use serde_json::{Value as Json, json};
use tempfile::tempdir;

use super::*;

fn field(id: i32, name: &str, dtype: impl Into<Json>) -> Json {
    json!({"id": id, "name": name, "required": false, "type": dtype.into()})
}

#[test]
fn every_format_version_reads_and_forgets_removed_files() -> Result {
    for version in 1..=3 {
        let folder = tempdir()?;
        let mut table = iceberg_like(folder.path(), &ids([]), version)?;
        table.save()?;
        assert!(rows(folder.path())?.is_empty());
        let first = table.add(&ids([1]))?;
        table.append(&ids([2, 3]))?;
        table.remove(&first[0])?;
        table.append(&ids([4]))?;
        assert_eq!(rows(folder.path())?, ["2", "3", "4"], "v{version}");
        assert_eq!(open(folder.path())?.exact_rows()?, Some(3));
    }
    Ok(())
}

#[test]
fn columns_follow_their_ids_through_renames_drops_and_promotions() -> Result {
    let folder = tempdir()?;
    let list = |fields: Json| {
        let element = json!({"type": "struct", "fields": fields});
        json!({"type": "list", "element-id": 5, "element-required": false, "element": element})
    };
    let old = json!([
        field(1, "n", "int"),
        field(2, "gone", "string"),
        field(3, "price", "decimal(5,2)"),
        field(
            4,
            "items",
            list(json!([field(6, "a", "float"), field(7, "b", "int")]))
        ),
    ]);
    let mut table = IcebergWriter::create(folder.path(), old, 2)?;
    let item = df!("a" => [1.5f32], "b" => [2])?
        .into_struct("".into())
        .into_series();
    table.append(&df!("n" => [7], "gone" => ["old"], "price" => [12], "items" => [item])?)?;
    table.set_schema(json!([
        field(
            4,
            "lines",
            list(json!([
                field(7, "a", "long"),
                field(8, "new", "int"),
                field(6, "b", "double")
            ]))
        ),
        field(3, "price", "decimal(20,2)"),
        field(9, "gone", "string"),
        field(1, "number", "long"),
    ]));
    table.save()?;

    assert_eq!(
        rows(folder.path())?,
        ["[{'a': 2, 'new': NULL, 'b': 1.5}],12.00,NULL,7"]
    );
    let table = open(folder.path())?;
    let number = |value: i64| Filter::compare("number", Comparison::Equal, value);
    assert_eq!(filtered(&*table, number(7))?.1, 1);
    assert_eq!(filtered(&*table, number(8))?.1, 0);
    assert_eq!(filtered(&*table, Filter::IsNull("gone".into()))?.0.len(), 1);
    Ok(())
}

#[test]
fn initial_defaults_fill_old_files_only() -> Result {
    let folder = tempdir()?;
    let mut table = iceberg_like(folder.path(), &ids([]), 3)?;
    table.append(&ids([1]))?;
    let with_default = |mut field: Json, default: Json| {
        field["initial-default"] = default;
        field
    };
    let inner = json!({"type": "struct", "fields": [with_default(field(5, "x", "int"), json!(4))]});
    table.set_schema(json!([
        field(1, "id", "long"),
        with_default(field(2, "state", "string"), json!("new")),
        with_default(field(3, "at", "time"), json!("01:02:03")),
        with_default(field(4, "inner", inner), json!({})),
    ]));
    let inner = df!("x" => [9])?.into_struct("inner".into()).into_series();
    let no_time = Series::full_null("at".into(), 1, &DataType::Time);
    table.append(
        &df!("id" => [2i64], "state" => [None::<&str>], "at" => no_time, "inner" => inner)?,
    )?;

    assert_eq!(
        rows(folder.path())?,
        ["1,new,01:02:03,{'x': 4}", "2,NULL,NULL,{'x': 9}"]
    );
    let is_new = Filter::compare("state", Comparison::Equal, PlSmallStr::from("new"));
    assert_eq!(filtered(&*open(folder.path())?, is_new)?.0.len(), 1);
    Ok(())
}

#[test]
fn files_without_ids_need_the_name_mapping() -> Result {
    let folder = tempdir()?;
    let mut table = IcebergWriter::create(folder.path(), json!([field(1, "renamed", "long")]), 2)?;
    let path = folder.path().join("imported.parquet");
    let size = ParquetWriter::new(std::fs::File::create(&path)?).finish(&mut ids([5]))?;
    let file = DataFileBuilder::default()
        .content(DataContentType::Data)
        .file_path(path.display().to_string())
        .file_format(DataFileFormat::Parquet)
        .record_count(1)
        .file_size_in_bytes(size)
        .build()?;
    table.add_existing(file);
    table.commit("append")?;
    assert_fails(
        rows(folder.path()),
        &["imported.parquet", "`renamed`", "no name mapping"],
    );

    let mapping = json!([{"field-id": 1, "names": ["renamed", "id"]}]);
    table.metadata["properties"]["schema.name-mapping.default"] = mapping.to_string().into();
    table.save()?;
    assert_eq!(rows(folder.path())?, ["5"]);
    Ok(())
}

#[test]
fn an_identity_partition_supplies_a_column_that_files_lack() -> Result {
    let folder = tempdir()?;
    let frame = df!("id" => [1i64, 2, 3], "region" => [Some("eu"), Some("us"), None])?;
    let mut table = iceberg_like(folder.path(), &frame, 2)?;
    table.partition_by(&[("region", "identity")])?;
    table.add_without(&frame, &["region"])?;
    table.commit("append")?;
    assert_eq!(rows(folder.path())?, ["1,eu", "2,us", "3,NULL"]);
    Ok(())
}

#[test]
fn every_transform_skips_files_that_have_no_column_bounds() -> Result {
    const DAY: i64 = 86_400_000_000;
    let moments = instants("v", &[19_000 * DAY, 19_400 * DAY, 19_800 * DAY]);
    let texts = Series::new("v".into(), ["apple", "melon", "peach"]);
    let numbers = Series::new("v".into(), [-15i64, 5, 34]);
    let cases = [
        ("identity", texts.clone()),
        ("truncate[2]", texts.clone()),
        ("bucket[1000]", texts.cast(&DataType::Binary)?),
        ("truncate[10]", numbers.clone()),
        ("truncate[100]", numbers.cast(&DataType::Decimal(9, 2))?),
        ("bucket[1000]", numbers.clone()),
        ("bucket[1000]", numbers.cast(&DataType::Decimal(9, 2))?),
        ("bucket[1000]", texts),
        ("bucket[1000]", moments.clone()),
        ("year", moments.cast(&DataType::Date)?),
        ("month", moments.clone()),
        ("day", moments.clone()),
        ("hour", moments),
    ];
    for (transform, values) in cases {
        let (scratch, folder) = (tempdir()?, tempdir()?);
        let frame = values.clone().into_frame();
        let mut written = iceberg_like(scratch.path(), &frame, 2)?;
        let mut table = iceberg_like(folder.path(), &frame, 2)?;
        written.partition_by(&[("v", transform)])?;
        table.partition_by(&[("v", transform)])?;
        for file in written.add(&frame)? {
            let bare = DataFileBuilder::default()
                .content(DataContentType::Data)
                .file_path(file.file_path().into())
                .file_format(DataFileFormat::Parquet)
                .partition(file.partition().clone())
                .record_count(1)
                .file_size_in_bytes(file.file_size_in_bytes())
                .build()?;
            table.add_existing(bare);
        }
        table.commit("append")?;

        let table = open(folder.path())?;
        let middle = |comparison| Filter::compare("v", comparison, values.slice(1, 1).first());
        let expected = (spell(&frame.slice(1, 1))?, 1);
        assert_eq!(
            filtered(&*table, middle(Comparison::Equal))?,
            expected,
            "{transform}"
        );
        let kept = if transform.starts_with("bucket") {
            3
        } else {
            2
        };
        let expected = (spell(&frame.slice(1, 2))?, kept);
        assert_eq!(
            filtered(&*table, middle(Comparison::GreaterOrEqual))?,
            expected,
            "{transform}"
        );
    }
    Ok(())
}

#[test]
fn files_of_every_spec_are_read_and_unknown_transforms_ignored() -> Result {
    let folder = tempdir()?;
    let mut table = iceberg_like(folder.path(), &ids([]), 2)?;
    table.append(&ids([1, 12]))?;
    table.partition_by(&[("id", "truncate[10]")])?;
    table.append(&ids([2, 13]))?;
    table.partition_by(&[("id", "bucket[2]")])?;
    table.append(&ids([3, 14]))?;
    assert_eq!(
        open(folder.path())?.details().partitioning,
        ["bucket(2, id)"]
    );
    table.metadata["partition-specs"][2]["fields"][0]["transform"] = "zorder".into();
    table.save()?;

    let small = Filter::compare("id", Comparison::Less, 10i64);
    assert_eq!(filtered(&*open(folder.path())?, small)?.0, ["1", "2", "3"]);
    Ok(())
}

#[test]
fn time_travel_goes_by_snapshot_time_branch_and_tag() -> Result {
    let folder = tempdir()?;
    let mut table = iceberg_like(folder.path(), &ids([]), 2)?;
    table.append(&ids([1]))?;
    let wider = df!("id" => [2i64], "name" => ["b"])?;
    table.set_schema(iceberg_fields(wider.schema()));
    table.append(&wider)?;
    let first = IcebergWriter::snapshot_id(1);
    table.metadata["refs"]["v1"] = json!({"snapshot-id": first, "type": "tag"});
    table.metadata["refs"]["audit"] = json!({"snapshot-id": first, "type": "branch"});
    table.save()?;

    let at = |at| rows_of(&*open_at(folder.path(), at)?);
    let named = |name: &str| at(TimeTravel::Reference(name.into()));
    let second = commit_millis(1) * 1000;
    assert_eq!(at(TimeTravel::Version(first))?, ["1"]);
    assert_eq!(at(TimeTravel::Timestamp(second - 1))?, ["1"]);
    assert_eq!(at(TimeTravel::Timestamp(second))?, ["1,NULL", "2,b"]);
    assert_eq!(named("v1")?, ["1"]);
    assert_eq!(
        named("audit")?,
        ["1,NULL"],
        "a branch has the table's schema"
    );
    assert_eq!(named("main")?, ["1,NULL", "2,b"]);
    assert_fails(named("v2"), &["branch or tag `v2`", "audit, main, v1"]);
    assert_fails(at(TimeTravel::Version(5)), &["no version 5"]);
    assert_fails(
        at(TimeTravel::Timestamp(0)),
        &["no state at 1970", "starts at 2024-01-01"],
    );

    let history = open(folder.path())?.history()?.expect("a history");
    let versions = history.column("version")?.i64()?.to_vec();
    assert_eq!(versions, [Some(IcebergWriter::snapshot_id(2)), Some(first)]);
    Ok(())
}

#[test]
fn a_first_version_snapshot_may_list_its_own_manifests() -> Result {
    let folder = tempdir()?;
    let mut table = iceberg_like(folder.path(), &ids([]), 1)?;
    table.append(&ids([1, 2]))?;
    let metadata = table.metadata.take();
    let manifest = format!(
        "file://{}/metadata/00001-manifest.avro",
        folder.path().display()
    );
    table.metadata = json!({
        "format-version": 1, "location": metadata["location"], "partition-spec": [],
        "schema": {"type": "struct", "fields": metadata["schemas"][0]["fields"]},
        "current-snapshot-id": 1,
        "snapshots": [{"snapshot-id": 1, "timestamp-ms": 0, "manifests": [manifest]}],
    });
    table.save()?;
    assert_eq!(rows(folder.path())?, ["1", "2"]);
    assert_eq!(open(folder.path())?.estimated_rows(), Some(2));
    Ok(())
}
