//! The features of Delta's protocol.

use std::fs;

use lakeql_fixtures::commit_millis;
use serde_json::{Value as Json, json};
use tempfile::tempdir;

use super::*;

fn mapped(name: &str, dtype: impl Into<Json>, id: i32) -> Json {
    let mapping = json!({
        "delta.columnMapping.id": id,
        "delta.columnMapping.physicalName": format!("col-{id}"),
    });
    json!({"name": name, "type": dtype.into(), "nullable": true, "metadata": mapping})
}

#[test]
fn escaped_partition_values_come_back_as_written() -> Result {
    let folder = tempdir()?;
    let keys = ["100%", "a b", "a%20b", "a/", "a?", "aé"].map(Some);
    let frame = df!(
        "id" => [1i64, 2, 3, 4, 5, 6, 7],
        "key" => [&keys[..], &[None]].concat(),
        "at" => instants("at", &[45_296_000_007; 7]),
    )?;
    delta_like(folder.path(), &frame, &["key", "at"])?.append(&frame)?;
    assert_eq!(rows(folder.path())?, spell(&frame)?);

    let table = open(folder.path())?;
    let slash = Filter::compare("key", Comparison::Equal, PlSmallStr::from("a/"));
    assert_eq!(filtered(&*table, slash)?, (spell(&frame.slice(3, 1))?, 1));
    assert_eq!(
        filtered(&*table, Filter::IsNull("key".into()))?,
        (spell(&frame.slice(6, 1))?, 1)
    );
    Ok(())
}

#[test]
fn mapped_columns_follow_renames_at_any_depth() -> Result {
    for mode in ["name", "id"] {
        let folder = tempdir()?;
        let fields = |part: &str, a: &str, b: &str, note_id| {
            let pair =
                json!({"type": "struct", "fields": [mapped(a, "long", 3), mapped(b, "long", 4)]});
            json!([
                mapped(part, "string", 1),
                mapped("pair", pair, 2),
                mapped("note", "string", note_id)
            ])
        };
        let mut table = DeltaWriter::create(folder.path(), fields("part", "a", "b", 5), &["part"])?;
        table.require(&["columnMapping"]);
        table.set_property("delta.columnMapping.mode", mode);
        let pair = df!("a" => [1i64, 3], "b" => [2i64, 4])?.into_struct("pair".into());
        table.append(
            &df!("part" => ["x", "y"], "pair" => pair.into_series(), "note" => ["old", "old"])?,
        )?;
        table.metadata["partitionColumns"] = json!(["region"]);
        table.set_schema(fields("region", "b", "a", 6));
        table.commit("RENAME COLUMN")?;

        let expected = ["x,{'b': 1, 'a': 2},NULL", "y,{'b': 3, 'a': 4},NULL"];
        assert_eq!(rows(folder.path())?, expected, "{mode}");
        let table = open(folder.path())?;
        let in_y = Filter::compare("region", Comparison::Equal, PlSmallStr::from("y"));
        assert_eq!(filtered(&*table, in_y)?.1, 1);
        assert_eq!(table.details().columns[2].field_id, Some(6));
    }
    Ok(())
}

#[test]
fn widened_and_added_columns_read_in_old_files() -> Result {
    let folder = tempdir()?;
    let old = df!("n" => [7i32], "x" => [0.1f32], "part" => [5i32])?;
    let mut table = delta_like(folder.path(), &old, &["part"])?;
    table.require(&["typeWidening"]);
    table.append(&old)?;
    let part = Series::new("part".into(), [6]).cast(&DataType::Decimal(12, 2))?;
    let new = df!("n" => [1i64 << 40], "x" => [2.5f64], "part" => part, "extra" => ["e"])?;
    table.set_schema(delta_fields(new.schema()));
    table.append(&new)?;

    let old_row = "7,0.10000000149011612,5.00,NULL";
    assert_eq!(rows(folder.path())?, ["1099511627776,2.5,6.00,e", old_row]);
    let widened = Filter::compare("x", Comparison::Equal, f64::from(0.1f32));
    assert_eq!(
        filtered(&*open(folder.path())?, widened)?,
        (vec![old_row.into()], 1)
    );
    Ok(())
}

#[test]
fn deletion_vectors_apply_inline_and_from_files() -> Result {
    for is_inline in [true, false] {
        let folder = tempdir()?;
        let mut table = delta_like(folder.path(), &ids([]), &[])?;
        table.require(&["deletionVectors"]);
        let add = table.append(&ids(1..5))?.remove(0);
        let add = table.delete_rows(&add, &[0], is_inline)?;
        table.commit("DELETE")?;
        table.delete_rows(&add, &[0, 3], is_inline)?;
        table.commit("DELETE")?;

        assert_eq!(rows(folder.path())?, ["2", "3"]);
        assert_eq!(open(folder.path())?.exact_rows()?, Some(2));
        assert_eq!(
            rows_of(&*open_at(folder.path(), TimeTravel::Version(1))?)?,
            ["2", "3", "4"]
        );
        table.checkpoint()?;
        assert_eq!(rows(folder.path())?, ["2", "3"]);
    }
    Ok(())
}

#[test]
fn statistics_that_a_writer_has_cut_lose_no_row() -> Result {
    let folder = tempdir()?;
    let second = 1_700_000_000_000_000;
    let long = format!("{}z", "a".repeat(40));
    let frame = df!("at" => instants("at", &[second + 500]), "text" => [&*long])?;
    let mut table = delta_like(folder.path(), &frame, &[])?;
    let mut add = table.write_files(&frame)?.remove(0);
    let limits = json!({"at": "2023-11-14T22:13:20.000Z", "text": "a".repeat(32)});
    add["stats"] = json!({"numRecords": 1, "minValues": limits, "maxValues": limits})
        .to_string()
        .into();
    table.action("add", add);
    table.commit("WRITE")?;

    let table = open(folder.path())?;
    let after =
        |micros| Filter::compare("at", Comparison::Greater, instants("", &[micros]).first());
    assert_eq!(filtered(&*table, after(second + 100))?.0.len(), 1);
    assert_eq!(filtered(&*table, after(second + 1000))?, (vec![], 0));
    let is_long = Filter::compare("text", Comparison::Equal, PlSmallStr::from(long));
    assert_eq!(filtered(&*table, is_long)?.0.len(), 1);
    Ok(())
}

#[test]
fn files_without_statistics_are_counted_and_kept() -> Result {
    let folder = tempdir()?;
    let mut table = delta_like(folder.path(), &ids([]), &[])?;
    let mut add = table.write_files(&ids(0..3))?.remove(0);
    add["stats"] = Json::Null;
    table.action("add", add);
    table.append(&ids(10..12))?;

    let table = open(folder.path())?;
    assert_eq!(table.exact_rows()?, Some(5));
    let one = Filter::compare("id", Comparison::Equal, 1i64);
    assert_eq!(filtered(&*table, one)?, (vec!["1".into()], 1));
    Ok(())
}

#[test]
fn checkpoints_prune_whether_their_statistics_are_text_or_columns() -> Result {
    for as_json in [true, false] {
        let folder = tempdir()?;
        let mut table = delta_like(folder.path(), &ids([]), &[])?;
        table.set_property("delta.checkpoint.writeStatsAsJson", &as_json.to_string());
        table.set_property(
            "delta.checkpoint.writeStatsAsStruct",
            &(!as_json).to_string(),
        );
        let first = table.append(&ids([1]))?;
        table.append(&ids([2]))?;
        table.append(&ids([3]))?;
        table.checkpoint()?;
        table.remove(&first[0]);
        table.append(&ids([4]))?;
        (0..3).try_for_each(|version| fs::remove_file(table.commit_file(version)))?;

        assert_eq!(rows(folder.path())?, ["2", "3", "4"]);
        let three = Filter::compare("id", Comparison::Equal, 3i64);
        assert_eq!(filtered(&*open(folder.path())?, three)?.1, 1, "{as_json}");
        assert_fails(
            open_at(folder.path(), TimeTravel::Version(0)),
            &["no version 0"],
        );
    }
    Ok(())
}

#[test]
fn a_compacted_log_reads_the_same() -> Result {
    let folder = tempdir()?;
    let mut table = delta_like(folder.path(), &ids([]), &[])?;
    table.append(&ids([1]))?;
    let second = table.append(&ids([2]))?;
    table.remove(&second[0]);
    let third = table.append(&ids([3]))?;
    let compacted = folder
        .path()
        .join(format!("_delta_log/{:020}.{:020}.compacted.json", 1, 2));
    fs::write(compacted, json!({"add": third[0]}).to_string())?;
    assert_eq!(rows(folder.path())?, ["1", "3"]);
    Ok(())
}

#[test]
fn time_travel_goes_by_version_and_by_time() -> Result {
    let folder = tempdir()?;
    let mut table = delta_like(folder.path(), &ids([]), &[])?;
    table.append(&ids([1]))?;
    let wider = df!("id" => [2i64], "name" => ["b"])?;
    table.set_schema(delta_fields(wider.schema()));
    table.append(&wider)?;

    let at = |at| rows_of(&*open_at(folder.path(), at)?);
    let second = commit_millis(1) * 1000;
    assert_eq!(at(TimeTravel::Version(0))?, ["1"]);
    assert_eq!(at(TimeTravel::Timestamp(second - 1))?, ["1"]);
    assert_eq!(at(TimeTravel::Timestamp(second))?, ["1,NULL", "2,b"]);
    assert_eq!(at(TimeTravel::Timestamp(second * 2))?, ["1,NULL", "2,b"]);
    let too_early = TimeTravel::Timestamp(commit_millis(0) * 1000 - 1);
    assert_fails(
        at(too_early),
        &["no state at 2023-12-31", "version 0 at 2024-01-01"],
    );
    assert_fails(
        at(TimeTravel::Version(2)),
        &["no version 2", "to version 1"],
    );
    assert_fails(at(TimeTravel::Version(-1)), &["no version -1"]);
    assert_fails(
        at(TimeTravel::Reference("main".into())),
        &["branch or tag `main`"],
    );

    let history = open(folder.path())?.history()?.expect("a history");
    let expected = [
        "0,2024-01-01 00:00:00+00,WRITE,{}",
        "1,2024-01-01 01:00:00+00,WRITE,{}",
    ];
    assert_eq!(spell(&history)?, expected);
    assert_eq!(history.column("version")?.get(0)?, AnyValue::Int64(1));
    Ok(())
}

#[test]
fn a_table_with_no_files_is_empty() -> Result {
    let folder = tempdir()?;
    delta_like(folder.path(), &ids([]), &[])?.commit("CREATE TABLE")?;
    assert!(rows(folder.path())?.is_empty());
    assert_eq!(open(folder.path())?.estimated_rows(), Some(0));
    Ok(())
}

#[test]
fn absolute_paths_are_followed_within_the_store() -> Result {
    let folder = tempdir()?;
    let (source, clone) = (
        folder.path().join("the source"),
        folder.path().join("clone"),
    );
    let mut add = delta_like(&source, &ids([]), &[])?
        .append(&ids([1, 2]))?
        .remove(0);
    let name = add["path"].as_str().expect("a path");
    add["path"] = format!("file:{}/the%20source/{name}", folder.path().display()).into();
    let mut table = delta_like(&clone, &ids([]), &[])?;
    table.action("add", add);
    table.commit("CLONE")?;
    assert_eq!(rows(&clone)?, ["1", "2"]);
    Ok(())
}
