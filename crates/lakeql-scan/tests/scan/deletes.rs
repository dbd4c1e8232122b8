//! Deletes by position in files that Polars streams.

use lakeql_scan::{DeletionVector, PositionDeletes};
use roaring::RoaringTreemap;
use tempfile::tempdir;

use super::*;

const MAGIC: [u8; 4] = 1_681_511_377u32.to_le_bytes();

pub fn vector(file: &DataFile, rows: impl IntoIterator<Item = u32>) -> Result<PositionDeletes> {
    let rows: RoaringTreemap = rows.into_iter().map(u64::from).collect();
    let mut bytes = MAGIC.to_vec();
    rows.serialize_into(&mut bytes)?;
    let vector = DeletionVector::inline(file.location.clone(), bytes.into(), rows.len());
    Ok(PositionDeletes::Vector(vector.into()))
}

#[test]
fn skipping_row_groups_does_not_shift_the_deleted_positions() -> Result {
    let folder = tempdir()?;
    let mut files = Vec::new();
    for first in [0, 150_000] {
        let mut file = write(
            &folder.path().join(first.to_string()),
            ids(first..first + 150_000),
        )?;
        file.deletes.push(vector(&file, [0, 149_999])?);
        files.push(file);
    }
    let table = table(&[id_field()], &files, &ScanOptions::default());
    let scan = || table.scan(&ScanRequest::columns(["id"])).map(|it| it.frame);
    assert_eq!(
        scan()?.filter(col("id").gt_eq(lit(250_000))).run()?,
        ids(250_000..299_999)
    );
    assert_eq!(scan()?.limit(2).run()?, ids([1, 2]));
    assert_eq!(scan()?.slice(149_997, 2).run()?, ids([149_998, 150_001]));
    let totals = [
        len().cast(DataType::Int64),
        col("id").min().alias("min"),
        col("id").max(),
    ];
    let expected = df!("len" => [299_996i64], "min" => [1i64], "id" => [299_998i64])?;
    assert_eq!(scan()?.select(totals).run()?, expected);
    assert_eq!(table.exact_rows()?, Some(299_996));
    Ok(())
}

#[test]
fn two_states_of_one_file_stay_apart_in_one_plan() -> Result {
    let folder = tempdir()?;
    for rows in [3, 50_000] {
        let file = write(&folder.path().join("data"), ids(0..rows))?;
        let state = |deleted| -> Result<LazyFrame> {
            let mut file = file.clone();
            file.deletes.push(vector(&file, [deleted])?);
            let table = table(&[id_field()], &[file], &ScanOptions::default());
            Ok(table
                .scan(&ScanRequest::columns(["id"]))?
                .frame
                .filter(col("id").lt(lit(2))))
        };
        assert_eq!(
            concat([state(0)?, state(1)?], UnionArgs::default())?.run()?,
            ids([1, 0])
        );
    }
    Ok(())
}

#[test]
fn a_vector_that_is_not_what_metadata_says_is_an_error() -> Result {
    let folder = tempdir()?;
    let empty = [&MAGIC[..], &[0; 8]].concat();
    for (bytes, reason) in [
        (empty, "0 rows, not the stated 1"),
        (vec![1; 12], "magic number"),
    ] {
        let mut file = write(&folder.path().join("data"), ids(0..3))?;
        let vector = DeletionVector::inline(file.location.clone(), bytes.into(), 1);
        file.deletes.push(PositionDeletes::Vector(vector.into()));
        let error =
            read(&table(&[id_field()], &[file], &ScanOptions::default())).expect_err("damage");
        assert!(error.to_string().contains(reason), "{error}");
    }
    Ok(())
}
