//! The column cache: when it admits, that it is bounded, and that it changes no result.

use std::fs;

use lakeql_scan::ColumnCache;
use lakeql_table::{Comparison, Filter};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::tempdir;

use super::*;

fn cached(bytes: u64) -> ScanOptions {
    ScanOptions {
        cache: ColumnCache::new(bytes),
        ..ScanOptions::default()
    }
}

#[test]
fn a_column_is_admitted_by_its_second_statement_and_then_needs_no_file() -> Result {
    for rows in [10, 120_000] {
        let (folder, options) = (tempdir()?, cached(1 << 30));
        let path = folder.path().join("a.parquet");
        let files = [write(&path, ids(0..rows))?];
        let bind = || table(&[id_field()], &files, &options);
        let statement = options.cache.statement();
        read(&bind())?;
        read(&bind())?;
        drop(statement);
        assert_eq!(options.cache.used_bytes(), 0);

        read(&bind())?;
        assert!(options.cache.used_bytes() >= rows as u64 * 8);
        fs::remove_file(&path)?;
        assert_eq!(read(&bind())?, ids(0..rows));
        options.cache.clear();
        assert!(read(&bind()).is_err());
    }
    Ok(())
}

#[test]
fn a_rewritten_file_of_the_same_size_and_time_is_read_again() -> Result {
    let (folder, options) = (tempdir()?, cached(1 << 30));
    let path = folder.path().join("a.parquet");
    let old = write(&path, ids([1]))?;
    let modified = fs::metadata(&path)?.modified()?;
    (0..3).try_for_each(|_| {
        read(&table(&[id_field()], std::slice::from_ref(&old), &options)).map(drop)
    })?;

    let draft = folder.path().join("draft");
    write(&draft, ids([2]))?;
    File::options()
        .write(true)
        .open(&draft)?
        .set_modified(modified)?;
    fs::rename(draft, &path)?;
    let new = DataFile::from(&Stores::default().stat(&old.location)?);
    assert_eq!(new.size, old.size);
    assert_eq!(read(&table(&[id_field()], &[new], &options))?, ids([2]));
    Ok(())
}

#[test]
fn it_stays_within_its_size_and_keeps_what_was_used_last() -> Result {
    const ROWS: i64 = 40_000;
    let (folder, options) = (tempdir()?, cached(ROWS as u64 * 8 * 5 / 2));
    let bind = |name: &str, rows| {
        let file = write(&folder.path().join(name), ids(0..rows));
        file.map(|file| table(&[id_field()], &[file], &options))
    };
    let (a, b, c, huge) = (
        bind("a", ROWS)?,
        bind("b", ROWS)?,
        bind("c", ROWS)?,
        bind("huge", ROWS * 3)?,
    );
    for table in [&a, &a, &b, &b, &a, &c, &c, &huge, &huge, &huge] {
        read(table)?;
        assert!(options.cache.used_bytes() <= options.cache.capacity());
    }
    folder.close()?;
    assert_eq!(
        [&a, &b, &c, &huge].map(|it| read(it).is_ok()),
        [true, false, true, false]
    );
    Ok(())
}

#[test]
fn nothing_is_admitted_at_size_zero_under_a_limit_or_without_a_version() -> Result {
    let folder = tempdir()?;
    let file = write(&folder.path().join("a"), ids(0..10))?;
    let unversioned = DataFile::new(file.location.clone(), file.size);
    for (bytes, limit, file) in [
        (0, None, &file),
        (1 << 30, Some(1), &file),
        (1 << 30, None, &unversioned),
    ] {
        let options = cached(bytes);
        let table = table(&[id_field()], std::slice::from_ref(file), &options);
        let request = ScanRequest {
            limit,
            ..ScanRequest::columns(["id"])
        };
        for _ in 0..3 {
            assert_eq!(table.scan(&request)?.frame.run()?.height(), 10);
        }
        assert_eq!(options.cache.used_bytes(), 0);
    }
    Ok(())
}

#[test]
fn random_scans_give_the_same_rows_with_the_cache_on_and_off() -> Result {
    let folder = tempdir()?;
    let mut files = Vec::new();
    for (nth, rows) in [0..140_000i64, 140_000..140_010].into_iter().enumerate() {
        let rising = rows
            .clone()
            .map(|id| (id < 66_000).then_some(id as i32 / 1000));
        let ratio = rows
            .clone()
            .map(|id| if id == 70_000 { f64::NAN } else { id as f64 });
        let frame = df!(
            "id" => Vec::from_iter(rows.clone()),
            "narrow" => Vec::from_iter(rising),
            "ratio" => Vec::from_iter(ratio),
        )?;
        let mut file = write(&folder.path().join(nth.to_string()), frame)?;
        file.partition = [("part".into(), Scalar::from(nth as i64))].into();
        file.deletes.push(deletes::vector(
            &file,
            [0, 5, 65_536, 139_999]
                .into_iter()
                .filter(|it| i64::from(*it) < rows.end - rows.start),
        )?);
        files.push(file);
    }
    let fields = [
        id_field(),
        FieldMapping::by_name("narrow", &DataType::Int64),
        FieldMapping::by_name("ratio", &DataType::Float64),
        FieldMapping::partition("part", DataType::Int64),
    ];
    let options = cached(1 << 30);
    let (on, plain) = (
        table(&fields, &files, &options),
        read(&table(&fields, &files, &cached(0)))?,
    );
    let mut random = StdRng::seed_from_u64(3);
    let mut was_any_block_skipped = false;
    for _ in 0..30 {
        let bound = random.random_range(-1_000..150_000i64);
        let (filter, condition) = match random.random_range(0..4) {
            0 => (
                Filter::compare("id", Comparison::Equal, bound),
                col("id").eq(lit(bound)),
            ),
            1 => (
                Filter::compare("id", Comparison::Greater, bound),
                col("id").gt(lit(bound)),
            ),
            2 => (Filter::IsNull("narrow".into()), col("narrow").is_null()),
            _ => (
                Filter::compare("ratio", Comparison::Greater, 1e9),
                col("ratio").gt(lit(1e9)),
            ),
        };
        let mut names = vec![filter.columns()[0].clone()];
        let others = fields.iter().map(|it| it.name.clone());
        names.extend(Vec::from_iter(
            others.filter(|it| *it != names[0] && random.random()),
        ));
        let rows = on
            .scan(&ScanRequest::columns(names.clone()).with_filter(filter))?
            .frame
            .run()?;
        was_any_block_skipped |= rows.height() < plain.height();
        let expected = plain
            .select(names)?
            .lazy()
            .filter(condition.clone())
            .run()?;
        assert!(
            rows.lazy()
                .filter(condition)
                .run()?
                .equals_missing(&expected)
        );
    }
    assert!(was_any_block_skipped && options.cache.used_bytes() > 0);
    Ok(())
}
