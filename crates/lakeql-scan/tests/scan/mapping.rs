//! Files that store a table's columns in different ways, read by either route.

use tempfile::tempdir;

use super::*;

fn routes() -> [ScanOptions; 2] {
    [true, false].map(|direct_decoding| ScanOptions {
        direct_decoding,
        ..ScanOptions::default()
    })
}

#[test]
fn columns_are_matched_by_name_widened_and_filled_in() -> Result {
    let folder = tempdir()?;
    let frames = [
        df!("id" => [1i32], "name" => ["a"])?,
        df!("NAME" => ["b"], "id" => [2i64], "extra" => [true])?,
        ids([3]),
    ];
    let mut files = Vec::new();
    for (nth, frame) in frames.into_iter().enumerate() {
        let mut file = write(&folder.path().join(format!("[{nth}]*.parquet")), frame)?;
        let part = if nth == 1 {
            Scalar::null(DataType::Int32)
        } else {
            Scalar::from(nth as i32)
        };
        file.partition = [("part".into(), part)].into();
        files.push(file);
    }
    let mut name = FieldMapping::by_name("name", &DataType::String);
    name.default = Some(PlSmallStr::from("unnamed").into());
    let fields = [
        id_field(),
        name,
        FieldMapping::partition("part", DataType::Int32),
    ];
    let expected = df!("id" => [1i64, 2, 3], "name" => ["a", "b", "unnamed"], "part" => [Some(0), None, Some(2)])?;
    for options in routes() {
        let table = table(&fields, &files, &options);
        assert!(read(&table)?.equals_missing(&expected));
        let rows = table.scan(&ScanRequest::columns(["id", "part"]))?.frame;
        assert_eq!(rows.filter(col("part").neq(lit(0))).run()?.height(), 1);
    }
    Ok(())
}

#[test]
fn a_column_of_another_type_is_an_error_that_names_the_file() -> Result {
    let folder = tempdir()?;
    let files = [write(
        &folder.path().join("odd.parquet"),
        df!("id" => ["1"])?,
    )?];
    for options in routes() {
        let error = read(&table(&[id_field()], &files, &options))
            .expect_err("a conflict")
            .to_string();
        assert!(
            error.contains("column `id` of") && error.contains("odd.parquet"),
            "{error}"
        );
    }
    Ok(())
}

#[test]
fn damage_that_polars_finds_while_streaming_is_traced_to_its_file() -> Result {
    let folder = tempdir()?;
    let path = folder.path().join("damaged.parquet");
    let files = [
        write(&folder.path().join("whole"), ids(0..50_000))?,
        write(&path, ids(0..50_000))?,
    ];
    let mut bytes = std::fs::read(&path)?;
    bytes[4..40].fill(0xff);
    std::fs::write(&path, bytes)?;

    let table = table(&[id_field()], &files, &ScanOptions::default());
    let error = table
        .scan(&ScanRequest::columns(["id"]))?
        .frame
        .run()
        .expect_err("damage");
    let blamed = table.recover(&error).err().expect("a file").to_string();
    assert!(blamed.contains("damaged.parquet"), "{blamed}");
    Ok(())
}

#[test]
fn many_small_files_stream_in_order_and_a_limit_stops_early() -> Result {
    let folder = tempdir()?;
    let rows = |nth: i64| ids(nth * 25_000..(nth + 1) * 25_000);
    let files = (0..4).map(|nth| write(&folder.path().join(nth.to_string()), rows(nth)));
    let mut files: Vec<_> = files
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .cycle()
        .take(200)
        .collect();
    let scan = |files: &[DataFile]| {
        let table = table(&[id_field()], files, &ScanOptions::default());
        table.scan(&ScanRequest::columns(["id"])).map(|it| it.frame)
    };
    let all = scan(&files)?.run()?;
    assert_eq!(all.height(), 200 * 25_000);
    assert!((0..200).all(|nth| all.slice(nth * 25_000, 25_000) == rows(nth % 4)));

    files.extend(files.clone());
    files.push(DataFile::new(
        Location::from_path(folder.path().join("missing"))?,
        1,
    ));
    assert_eq!(scan(&files)?.limit(3).run()?, ids(0..3));
    assert!(scan(&files)?.run().is_err());
    Ok(())
}

#[test]
fn row_groups_count_where_the_footers_total_disagrees() -> Result {
    let folder = tempdir()?;
    let path = folder.path().join("miscounted.parquet");
    let files = [write(&path, ids(0..6))?];
    let mut bytes = std::fs::read(&path)?;
    // In Thrift, `num_rows` = 6 and then the start of the list of one row group.
    let total = bytes.windows(4).position(|it| it == [0x16, 12, 0x19, 0x1c]);
    bytes[total.expect("the total") + 1] = 0;
    std::fs::write(&path, bytes)?;
    for options in routes() {
        assert_eq!(read(&table(&[id_field()], &files, &options))?, ids(0..6));
    }
    Ok(())
}

#[test]
fn footers_stand_in_for_statistics() -> Result {
    let folder = tempdir()?;
    let files = [
        write(&folder.path().join("a"), ids(5..10))?,
        write(&folder.path().join("b"), ids(20..25))?,
    ];
    let table = table(&[id_field()], &files, &ScanOptions::default());
    assert_eq!(
        (table.estimated_rows(), table.exact_rows()?),
        (Some(10), Some(10))
    );
    let statistics = table.column_statistics("id");
    assert_eq!(
        (statistics.min, statistics.max),
        (Some(5i64.into()), Some(24i64.into()))
    );
    Ok(())
}
