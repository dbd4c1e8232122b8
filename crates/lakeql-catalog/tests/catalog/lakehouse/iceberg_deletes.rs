//! Position deletes, deletion vectors and equality deletes, and the rows that each may reach.

use serde_json::json;
use tempfile::tempdir;

use super::*;

#[test]
fn one_position_delete_file_can_name_several_data_files() -> Result {
    let folder = tempdir()?;
    let mut table = iceberg_like(folder.path(), &ids([]), 2)?;
    let first = table.append(&ids(1..4))?.remove(0);
    let second = table.add(&ids(4..7))?.remove(0);
    table.delete_positions(&[(&first, &[0]), (&second, &[1, 2])])?;
    table.commit("overwrite")?;
    table.delete_positions(&[(&first, &[0, 2])])?;
    table.commit("delete")?;
    assert_eq!(rows(folder.path())?, ["2", "4"]);
    assert_eq!(open(folder.path())?.exact_rows()?, Some(2));
    Ok(())
}

#[test]
fn a_vector_replaces_earlier_deletes_of_its_file() -> Result {
    let folder = tempdir()?;
    let mut table = iceberg_like(folder.path(), &ids([]), 3)?;
    let first = table.append(&ids(1..5))?.remove(0);
    let second = table.append(&ids(5..7))?.remove(0);
    table.delete_positions(&[(&first, &[0]), (&second, &[0])])?;
    table.commit("delete")?;
    let old = table.delete_by_vector(&first, &[0, 1])?;
    table.commit("delete")?;
    assert_eq!(rows(folder.path())?, ["3", "4", "6"]);

    table.remove(&old)?;
    table.delete_by_vector(&first, &[0, 1, 3])?;
    table.commit("delete")?;
    assert_eq!(rows(folder.path())?, ["3", "6"]);
    assert_eq!(open(folder.path())?.exact_rows()?, Some(2));
    Ok(())
}

#[test]
fn equality_deletes_can_remove_nearly_every_row() -> Result {
    let folder = tempdir()?;
    let mut table = iceberg_like(folder.path(), &ids([]), 2)?;
    table.append(&ids(0..50_000))?;
    table.delete_equal(&ids((0..50_000).filter(|id| id % 10_000 != 1)), &["id"])?;
    table.commit("delete")?;
    assert_eq!(
        rows(folder.path())?,
        ["1", "10001", "20001", "30001", "40001"]
    );

    let limited = ScanRequest {
        limit: Some(3),
        ..ScanRequest::columns(["id"])
    };
    assert_eq!(
        open(folder.path())?
            .scan(&limited)?
            .frame
            .limit(3)
            .run()?
            .height(),
        3
    );
    Ok(())
}

#[test]
fn an_equality_delete_stays_in_its_partition_unless_it_has_none() -> Result {
    let folder = tempdir()?;
    let frame = df!("id" => [1i64, 1, 2, 2], "part" => ["a", "b", "a", "b"])?;
    let mut table = iceberg_like(folder.path(), &frame, 2)?;
    table.partition_by(&[("part", "identity")])?;
    table.append(&frame)?;
    table.delete_equal(&frame.slice(0, 1), &["id"])?;
    table.commit("delete")?;
    assert_eq!(rows(folder.path())?, ["1,b", "2,a", "2,b"]);

    table.partition_by(&[])?;
    table.delete_equal(&ids([2]), &["id"])?;
    table.commit("delete")?;
    assert_eq!(rows(folder.path())?, ["1,b"]);
    Ok(())
}

#[test]
fn an_equality_delete_reaches_only_older_rows_and_matches_null() -> Result {
    let folder = tempdir()?;
    let row = |id: Option<i64>, tag: Option<&str>, note: &str| df!("id" => [id], "tag" => [tag], "note" => [note]);
    let mut table = iceberg_like(folder.path(), &row(None, None, "")?, 2)?;
    let rewritten = table.add(&row(Some(9), None, "removed")?)?;
    table.add(&row(Some(1), None, "old")?)?;
    table.add(&row(None, None, "old")?)?;
    table.append(&row(Some(1), Some("x"), "other key")?)?;
    table.delete_equal(&row(Some(1), None, "")?.drop("note")?, &["id", "tag"])?;
    table.append(&row(Some(1), None, "same commit")?)?;
    table.delete_equal(&df!("id" => [None::<i64>])?, &["id"])?;
    table.commit("delete")?;
    // The rewritten manifest is newer than the deletes, but its entries are not.
    table.remove(&rewritten[0])?;
    table.append(&row(None, None, "later")?)?;

    let expected = ["1,NULL,same commit", "1,x,other key", "NULL,NULL,later"];
    assert_eq!(rows(folder.path())?, expected);
    let notes = open(folder.path())?
        .scan(&ScanRequest::columns(["note"]))?
        .frame
        .run()?;
    assert_eq!(spell(&notes)?, ["later", "other key", "same commit"]);
    Ok(())
}

#[test]
fn an_equality_key_may_be_nested_or_since_dropped() -> Result {
    let folder = tempdir()?;
    let inner = df!("k" => [1, 2, 3], "other" => [7, 8, 9])?.into_struct("inner".into());
    let frame =
        df!("id" => [1i64, 2, 3], "inner" => inner.into_series(), "note" => ["a", "b", "c"])?;
    let mut table = iceberg_like(folder.path(), &frame, 2)?;
    table.append(&frame)?;
    table.delete_equal(&frame.slice(0, 1), &["inner.k"])?;
    table.delete_equal(&ids([2]), &["id"])?;
    table.commit("delete")?;
    assert_eq!(rows(folder.path())?, ["3,{'k': 3, 'other': 9},c"]);

    table.set_schema(json!([table.metadata["schemas"][0]["fields"][2]]));
    table.save()?;
    assert_eq!(rows(folder.path())?, ["c"]);
    Ok(())
}
