//! Skipping files changes no result, and does skip them.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use tempfile::tempdir;

use super::*;

const COMPARISONS: [Comparison; 6] = [
    Comparison::Equal,
    Comparison::NotEqual,
    Comparison::Less,
    Comparison::LessOrEqual,
    Comparison::Greater,
    Comparison::GreaterOrEqual,
];

/// For each column, values at which statistics tend to go wrong.
fn awkward_values() -> Result<Vec<Series>> {
    let long = |end: &str| format!("{}{end}", "é".repeat(70));
    let texts = [
        "a".into(),
        "ab".into(),
        "b\u{7f}".into(),
        "\u{10ffff}".into(),
        long(""),
        long("a"),
        long("z"),
    ];
    let floats = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        -0.0,
        0.0,
        0.1,
        1.0,
    ];
    let big = 12_345_678_901_234_567_890_123;
    let decimals = Int128Chunked::from_slice("decimal".into(), &[-150, -1, 0, 99, big, big + 1]);
    let midnight = 1_700_006_400_000_000;
    Ok(vec![
        Series::new(
            "int".into(),
            [-11i64, -10, -1, 0, 9, 10, (1 << 53) + 1, i64::MAX],
        ),
        Series::new("double".into(), floats),
        Series::new("float".into(), floats.map(|it| it as f32)),
        Series::new("text".into(), texts),
        Series::new("flag".into(), [true, false]),
        Series::new("date".into(), [-32, -1, 0, 30, 31, 19_000]).cast(&DataType::Date)?,
        instants(
            "at",
            &[-1_500, -1, 0, midnight - 1, midnight, midnight + 500],
        ),
        decimals.into_decimal_unchecked(30, 2).into_series(),
    ])
}

fn random_rows(random: &mut StdRng, values: &[Series]) -> Result<DataFrame> {
    let height = random.random_range(1..4);
    let mut column = |values: &Series| {
        let pick = |_| {
            random
                .random_bool(0.8)
                .then(|| random.random_range(0..values.len()) as IdxSize)
        };
        Ok(values.take(&(0..height).map(pick).collect())?.into_column())
    };
    Ok(DataFrame::new(
        height,
        values.iter().map(&mut column).collect::<Result<_>>()?,
    )?)
}

fn random_filter(random: &mut StdRng, values: &[Series], depth: u32) -> Filter {
    let pool = values.choose(random).expect("a column");
    let column = pool.name().clone();
    let value = |random: &mut StdRng| {
        pool.slice(random.random_range(0..pool.len()) as i64, 1)
            .first()
    };
    match random.random_range(0..if depth == 0 { 8 } else { 11 }) {
        0 => Filter::IsNull(column),
        1 => Filter::IsNotNull(column),
        2 => Filter::In {
            column,
            values: vec![value(random), value(random)],
        },
        3..8 => Filter::compare(
            column,
            *COMPARISONS.choose(random).expect("one"),
            value(random),
        ),
        kind => {
            let parts = (0..2)
                .map(|_| random_filter(random, values, depth - 1))
                .collect();
            if kind == 8 {
                Filter::Or(parts)
            } else {
                Filter::And(parts)
            }
        }
    }
}

#[test]
fn random_filters_give_the_same_rows_with_pruning_on_and_off() -> Result {
    let (root, values) = (tempdir()?, awkward_values()?);
    let mut random = StdRng::seed_from_u64(7);
    let shape = random_rows(&mut random, &values)?;
    let folders = ["delta", "partitioned", "iceberg"].map(|it| root.path().join(it));
    let mut delta = delta_like(&folders[0], &shape, &[])?;
    let mut partitioned = delta_like(&folders[1], &shape, &["date", "flag"])?;
    let mut iceberg = iceberg_like(&folders[2], &shape, 2)?;
    let specs: [&[_]; 6] = [
        &[],
        &[("int", "truncate[10]"), ("date", "month")],
        &[("text", "truncate[1]"), ("at", "day")],
        &[("int", "bucket[3]"), ("text", "bucket[2]"), ("at", "hour")],
        &[
            ("double", "identity"),
            ("flag", "identity"),
            ("date", "year"),
        ],
        &[("decimal", "truncate[100]"), ("at", "identity")],
    ];
    for spec in specs.iter().chain(&specs) {
        let rows = random_rows(&mut random, &values)?;
        delta.append(&rows)?;
        partitioned.append(&rows)?;
        iceberg.partition_by(spec)?;
        iceberg.append(&rows)?;
    }

    for folder in folders {
        let mut unpruned = OpenContext::default();
        unpruned.reader.scan.pruning = false;
        unpruned.reader.scan.cache = ColumnCache::new(1 << 30);
        let mut streamed = OpenContext::default();
        streamed.reader.scan.direct_decoding = false;
        let (direct, plain) = (open(&folder)?, open_path(&*folder, None, &unpruned)?);
        let streamed = open_path(&*folder, None, &streamed)?;
        let mut skipped = 0;
        for nth in 0..300 {
            let filter = random_filter(&mut random, &values, 2);
            let pruned = if nth % 4 == 0 { &streamed } else { &direct };
            let (rows, kept) = filtered(&**pruned, filter.clone())?;
            let (expected, all) = filtered(&*plain, filter.clone())?;
            assert_eq!(rows, expected, "{} under {filter:?}", folder.display());
            skipped += all - kept;
        }
        assert!(skipped > 600, "only {skipped} files were skipped");
    }
    Ok(())
}

#[test]
fn estimates_come_from_metadata_alone() -> Result {
    let root = tempdir()?;
    let frame = df!("id" => [3i64, 9, 20, 14], "part" => ["a", "a", "b", "c"])?;
    let folders = ["delta", "iceberg"].map(|it| root.path().join(it));
    delta_like(&folders[0], &frame, &["part"])?.append(&frame)?;
    let mut iceberg = iceberg_like(&folders[1], &frame, 2)?;
    iceberg.partition_by(&[("part", "identity")])?;
    iceberg.append(&frame)?;
    for (file, _) in contents(root.path())? {
        if file.extension().is_some_and(|it| it == "parquet") {
            std::fs::remove_file(file)?;
        }
    }
    for folder in folders {
        let table = open(&folder)?;
        assert_eq!(
            (table.exact_rows()?, table.estimated_rows()),
            (Some(4), Some(4))
        );
        let id = table.column_statistics("id");
        assert_eq!((id.min, id.max), (Some(3i64.into()), Some(20i64.into())));
        assert_eq!(table.column_statistics("part").distinct, Some(3));
    }
    Ok(())
}
