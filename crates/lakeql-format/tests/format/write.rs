//! Each output format, and files that appear whole or not at all.

use lakeql_format::{OutputFormat, ResultWriter, TableStyle, WriteOptions};
use polars::prelude::{DataFrame, DataType, df};

use crate::scratch::{Scratch, assert_has, encode, rows, show};

fn text(rows: &DataFrame, options: impl Into<WriteOptions>) -> String {
    String::from_utf8(encode(rows, options)).unwrap()
}

#[test]
fn text_formats() {
    let rows =
        df!("n" => [Some(1.5), None, Some(f64::NAN)], "s" => [Some("a,\"b\"|<i>"), Some(""), None])
            .unwrap();
    assert_eq!(
        text(&rows, OutputFormat::Csv),
        "n,s\n1.5,\"a,\"\"b\"\"|<i>\"\n,\"\"\nnan,\n"
    );
    let objects = [
        r#"{"n":1.5,"s":"a,\"b\"|<i>"}"#,
        r#"{"n":null,"s":""}"#,
        r#"{"n":"NaN","s":null}"#,
    ];
    assert_eq!(text(&rows, OutputFormat::Jsonl), objects.join("\n") + "\n");
    assert_eq!(
        text(&rows, OutputFormat::Json),
        format!("[\n{}\n]\n", objects.join(",\n"))
    );
    assert_eq!(
        text(&rows.head(Some(1)), OutputFormat::Markdown),
        "| n | s |\n| ---: | --- |\n| 1.5 | a,\"b\"\\|\\<i\\> |\n"
    );
    assert_eq!(text(&rows.clear(), OutputFormat::Json), "[]\n");
    assert_eq!(text(&rows.clear(), OutputFormat::Csv), "n,s\n");
}

#[test]
fn a_terminal_table_fits_and_says_what_it_left_out() {
    let notes = [
        "NULL",
        "\u{1b}[2J",
        "x",
        "日本語の長い文章がここに入りますが収まりません",
    ]
    .map(Some);
    let rows = df!("id" => [1, 2, 3, 4, 5], "note" => [&notes[..], &[None]].concat()).unwrap();
    let mut options = WriteOptions::new(OutputFormat::Table);
    options.table = TableStyle {
        width: Some(32),
        max_rows: Some(4),
        types: vec!["INT".into(), "TEXT".into()],
        color: false,
    };
    let expected = r#"┌─────┬────────────────────────┐
│  id │ note                   │
│ INT │ TEXT                   │
├─────┼────────────────────────┤
│   1 │ "NULL"                 │
│   2 │ \e[2J                  │
│   ⋮ │ ⋮                      │
│   4 │ 日本語の長い文章がこ…  │
│   5 │ NULL                   │
└─────┴────────────────────────┘
5 rows (4 shown), cut at …
"#;
    assert_eq!(text(&rows, options), expected);
}

#[test]
fn every_file_format_reads_back() {
    let source = r#"{"n":1,"sum":99999999999999.99,"at":"2024-01-02T03:04:05.5Z","tags":[{"d":"2024-01-02"}]} {"n":2}"#;
    let scratch = Scratch::with(&[("source.json", source)]);
    let table = rows(&*scratch.open("source.json", &[]).unwrap()).unwrap();
    for name in [
        "t.parquet",
        "t.arrow",
        "t.json",
        "t.jsonl.zst",
        "t.csv",
        "t.tsv.gz",
    ] {
        let table = if name.contains("sv") {
            table.drop("tags").unwrap()
        } else {
            table.clone()
        };
        let options = WriteOptions::for_path(&scratch.path(name), None).unwrap();
        let mut writer =
            ResultWriter::create(scratch.path(name), table.schema(), &options).unwrap();
        writer.write(&table.slice(0, 1)).unwrap();
        writer.write(&table.slice(1, 1)).unwrap();
        writer.finish().unwrap();
        assert_eq!(scratch.read(name, &[]), show(&table), "{name}");
    }
}

#[test]
fn huge_integers_are_written_as_decimals() {
    let mut sums = df!("n" => [i64::MAX]).unwrap();
    sums.apply("n", |it| it.cast(&DataType::Int128).unwrap())
        .unwrap();
    for format in [OutputFormat::Parquet, OutputFormat::Arrow] {
        let read = crate::scratch::read_file("piped", encode(&sums, format), &[]);
        assert_eq!(read, "n:decimal[38,0] / 9223372036854775807");
    }
}

#[test]
fn an_unfinished_write_leaves_the_old_file() {
    let scratch = Scratch::with(&[("t.csv", "old")]);
    let rows = df!("a" => [1]).unwrap();
    let mut writer = ResultWriter::create(
        scratch.path("t.csv"),
        rows.schema(),
        &OutputFormat::Csv.into(),
    )
    .unwrap();
    writer.write(&rows).unwrap();
    assert_eq!(std::fs::read(scratch.path("t.csv")).unwrap(), b"old");
    drop(writer);
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 1);
}

#[test]
fn a_full_destination_is_an_error() {
    let rows = df!("a" => [1, 2, 3]).unwrap();
    for format in OutputFormat::ALL {
        let mut room = [0u8; 4];
        let mut writer = ResultWriter::new(&mut room[..], rows.schema(), &format.into()).unwrap();
        let error = writer
            .write(&rows)
            .and_then(|()| writer.finish())
            .unwrap_err();
        assert_has(&error.to_string(), &["cannot write"]);
    }
}
