//! Small CSV files: dialects, types, options and malformed rows.

use lakeql_format::{CsvDialect, CsvInterpretation, CsvOptions, FileReader, MalformedRows};
use lakeql_table::ScanRequest;
use polars::prelude::DataType;

use crate::scratch::{Scratch, assert_has, collect, gzip, read_file, rows, show, with_warnings};

fn csv(text: &str) -> String {
    read_file("t.csv", text, &[])
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let wrong = cases
        .iter()
        .filter(|(text, expected)| csv(text) != *expected);
    let wrong: Vec<_> = wrong
        .map(|(text, expected)| format!("{text:?}\n  is  {}\n  not {expected}", csv(text)))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn quotes() {
    check(&[
        (
            "a,b\n\"x,\"\"y\"\"\",\"1\n2\"\n",
            "a:str|b:str / x,\"y\"|1\n2",
        ),
        ("a,b\n5\" disk,x\n", "a:str|b:str / 5\" disk|x"),
        ("a,b\n\"\",\nx,y", "a:str|b:str / |NULL / x|y"),
        (
            "\"a\",\"b\"\n\"\",\"1\"\n\"x\",\"\"\n",
            "a:str|b:i64 / NULL|1 / x|NULL",
        ),
        (
            "a,b\n\"say \\\"hi\\\", c:\\d\",1\n",
            "a:str|b:i64 / say \"hi\", c:\\d|1",
        ),
        ("a,b\n\"c:\\\",1\n", "a:str|b:i64 / c:\\|1"),
        ("a, b\nx, \"y, z\"\n", "a:str|b:str / x|y, z"),
        ("a,b\nx, y\n", "a:str|b:str / x| y"),
    ]);
}

#[test]
fn headers() {
    check(&[
        ("a,b\n", "a:str|b:str"),
        ("1,x\n2,y\n", "column0:i64|column1:str / 1|x / 2|y"),
        (
            "02134,x\n10001,y\n",
            "column0:str|column1:str / 02134|x / 10001|y",
        ),
        (
            "land,2023,2024\nfr,5,6\n",
            "land:str|2023:i64|2024:i64 / fr|5|6",
        ),
        ("a,A,a\n1,2,3\n", "a:i64|A_1:i64|a_2:i64 / 1|2|3"),
        (",a\n0,x\n", "column0:i64|a:str / 0|x"),
        ("a,b,\n1,x,\n", "a:i64|b:str / 1|x"),
        ("sep=;\na;b\n1,5;x\n", "a:f64|b:str / 1.5|x"),
        (
            "Staff list\n\nname,town\nAl,Rome\n",
            "name:str|town:str / Al|Rome",
        ),
        (
            "Sales, by town\nid,town,n\n1,Rome,2\n2,Oslo,3\n",
            "id:i64|town:str|n:i64 / 1|Rome|2 / 2|Oslo|3",
        ),
        (
            "Report,,,\nMade:,today,,\nid,a,b,c\n1,x,y,z\n",
            "id:i64|a:str|b:str|c:str / 1|x|y|z",
        ),
        ("x\n1\n\n2\n", "x:i64 / 1 / NULL / 2"),
        ("x\r\n1\r\n2\r\n", "x:i64 / 1 / 2"),
        ("tags\na|b\nc;d\n", "tags:str / a|b / c;d"),
        ("*,^a$\n1,2\n", "*:i64|^a$:i64 / 1|2"),
    ]);
}

#[test]
fn inference_keeps_every_value() {
    check(&[
        ("a\n02134\n10001\n", "a:str / 02134 / 10001"),
        (
            "a\n1234567890123456789012345\n",
            "a:str / 1234567890123456789012345",
        ),
        ("a\n+4930123456\n", "a:str / +4930123456"),
        (
            "a\n-9223372036854775808\n9223372036854775807\n",
            "a:i64 / -9223372036854775808 / 9223372036854775807",
        ),
        (
            "a\n9007199254740993\n0.5\n",
            "a:decimal[38,1] / 9007199254740993.0 / 0.5",
        ),
        (
            "a\n99999999999999.99\n",
            "a:decimal[38,2] / 99999999999999.99",
        ),
        (
            "a\n0.30000000000000004\n1e-3\nNaN\n-inf\n",
            "a:f64 / 0.30000000000000004 / 0.001 / nan / -inf",
        ),
        ("a\n1e999\n", "a:str / 1e999"),
        ("a\nNan\nInf\n", "a:str / Nan / Inf"),
        ("a\nTRUE\nfalse\n", "a:bool / true / false"),
        ("a\nNA\nFR\n", "a:str / NA / FR"),
        ("a\n1.2.10\n2024.1.5\n", "a:str / 1.2.10 / 2024.1.5"),
        (
            "a,b\n192.168.100.200,1.250\n",
            "a:str|b:f64 / 192.168.100.200|1.25",
        ),
        ("a\n2023-02-29\n", "a:str / 2023-02-29"),
        (
            "a\n2024-01-02\n2024-01-02T03:04\n",
            "a:datetime[μs] / 2024-01-02 00:00:00 / 2024-01-02 03:04:00",
        ),
        (
            "a\n2024-01-02 03:04:05+02:00\n",
            "a:datetime[μs, UTC] / 2024-01-02 01:04:05+00",
        ),
        (
            "a\n2024-01-02 03:04Z\n2024-01-02 03:04\n",
            "a:str / 2024-01-02 03:04Z / 2024-01-02 03:04",
        ),
        (
            "a\n2024-01-02 03:04:05.123456789\n",
            "a:datetime[ns] / 2024-01-02 03:04:05.123456789",
        ),
        (
            "a\n1/13/2024 12:05 AM\n",
            "a:datetime[μs] / 2024-01-13 00:05:00",
        ),
        ("a\n09:30:00\n", "a:time / 09:30:00"),
        ("a;b\n1.234;2,5\n", "a:i64|b:f64 / 1234|2.5"),
        ("a,b\n\"1,234\",2.5\n", "a:i64|b:f64 / 1234|2.5"),
    ]);
}

#[test]
fn doubts_stay_text_and_name_their_option() {
    for (text, option, settled) in [
        (
            "a\n03/04/2024\n",
            ("date_order", "dmy"),
            "a:date / 2024-04-03",
        ),
        (
            "a\n03/14/24\n",
            ("date_format", "%m/%d/%y"),
            "a:date / 2024-03-14",
        ),
        ("a\n\"1,234\"\n", ("decimal", "."), "a:i64 / 1234"),
        ("a;b\n1.234;x\n", ("decimal", ","), "a:i64|b:str / 1234|x"),
        (
            "a\n612 345 678\n",
            ("thousands", "space"),
            "a:i64 / 612345678",
        ),
        ("a\n1\nN/A\n", ("null", "N/A"), "a:i64 / 1 / NULL"),
    ] {
        let (table, warnings) = with_warnings(|| csv(text));
        assert!(table.starts_with("a:str"), "{table}");
        assert_has(&warnings, &["t.csv", "column `a`", option.0]);
        assert_eq!(
            with_warnings(|| read_file("t.csv", text, &[option])),
            (settled.into(), String::new())
        );
    }
}

#[test]
fn what_looks_wrong_is_kept_with_a_warning() {
    for (text, warning) in [
        ("a\n$5\n$7.50\n", "signs such as `$`"),
        ("a\n5\n(7.25)\n", "signs such as `$`"),
        ("a,b\nx,1\nTotal:,1\n", "looks like a total"),
        ("a,b\n1,2\na,b\n", "repeats the header"),
    ] {
        let (table, warnings) = with_warnings(|| csv(text));
        assert!(
            table.starts_with("a:str") && table.matches(" / ").count() == 2,
            "{table}"
        );
        assert_has(&warnings, &[warning]);
    }
    let plain = with_warnings(|| csv("a,b,c\n−1.5,12\u{a0}000,1.2.3\n"));
    assert_eq!(
        plain,
        ("a:f64|b:i64|c:str / -1.5|12000|1.2.3".into(), String::new())
    );
}

#[test]
fn malformed_rows_name_the_line() {
    for (text, parts) in [
        ("a,b\n1,2\n3\n", ["t.csv, line 3", "malformed_rows=pad"]),
        ("a,b\r\n\"x\r\ny\",2\r\n3,4,5\r\n", ["line 4", "3 fields"]),
        ("a,b\r1,2\r3,4,\r", ["line 3", "3 fields"]),
        ("a,b\n1,2,3\n4,5,6\n", ["line 2", "the header has 2"]),
        ("a,b\n1,2\n3,\"x\n4,y\n", ["line 3", "never closed"]),
        ("\"a,b\n1,2\n", ["line 1", "never closed"]),
        ("a,b\n1,\"x\"y\n", ["line 2", "closing quote"]),
        ("name\nSmith, Al\nDoe, Jo\n", ["line 2", "delimiter"]),
        ("", ["t.csv", "empty"]),
    ] {
        assert_has(&csv(text), &parts);
    }
}

#[test]
fn malformed_rows_can_be_padded_or_skipped() {
    let text = "a,b\n1,x\n2\n3,y,z\nq,w\n";
    assert_has(
        &read_file("t.csv", text, &[("malformed_rows", "pad")]),
        &["line 4"],
    );
    assert_eq!(
        read_file("t.csv", &text[..10], &[("malformed_rows", "pad")]),
        "a:i64|b:str / 1|x / 2|NULL"
    );

    let scratch = Scratch::with(&[("t.csv", text)]);
    let options = [("malformed_rows", "skip"), ("types", "a INTEGER")];
    let (table, warnings) = with_warnings(|| scratch.open("t.csv", &options).unwrap());
    assert_has(&warnings, &["skipped 3 malformed rows"]);
    assert_eq!(
        show(&collect(&*table, &ScanRequest::columns(["b"])).unwrap()),
        "b:str / x"
    );
    assert_eq!(table.exact_rows().unwrap(), Some(1));
}

#[test]
fn encodings_and_compression() {
    assert_has(
        &read_file("t.csv", b"a\nx\ncaf\xe9\n", &[]),
        &["line 3", "encoding"],
    );
    assert_eq!(
        read_file("t.csv", b"a\ncaf\xe9\n", &[("encoding", "latin-1")]),
        "a:str / café"
    );
    assert_eq!(
        read_file("t.csv", "\u{feff}a\né\n", &[("encoding", "latin1")]),
        "a:str / é"
    );
    assert_has(&read_file("t.csv", b"a\0\n\0x\0", &[]), &["utf-16le"]);
    assert_eq!(
        read_file("t.csv", b"a\0\n\0x\0", &[("encoding", "utf-16le")]),
        "a:str / x"
    );
    assert_has(&read_file("t.csv", b"PK\x03\x04rest", &[]), &["zip"]);

    let members = [gzip(b"a\n1\n"), gzip(b"2\n")].concat();
    assert_eq!(read_file("T.CSV.GZ", &members, &[]), "a:i64 / 1 / 2");
    assert_has(
        &read_file("t.csv.gz", &members[..members.len() - 3], &[]),
        &["t.csv.gz", "cut short"],
    );
    let packed = zstd::encode_all(&b"a\n1\n2\n"[..], 0).unwrap();
    assert_has(
        &read_file("t.csv.zst", &packed[..packed.len() - 2], &[]),
        &["cut short"],
    );
}

#[test]
fn options() {
    let with = |text: &str, options: &[(&str, &str)]| read_file("t.csv", text, options);
    assert_eq!(
        with("a,b\n# it's \"x\n1,2\n#end", &[("comment", "#")]),
        "a:i64|b:i64 / 1|2"
    );
    assert_eq!(
        with("a,b\n'x,y',\"z\n", &[("quote", "'")]),
        "a:str|b:str / x,y|\"z"
    );
    assert_eq!(with("a\n\"x\n", &[("quote", "")]), "a:str / \"x");
    assert_eq!(
        with("a,b\n,\n1,2\n", &[("keep_empty_rows", "true")]),
        "a:i64|b:i64 / NULL|NULL / 1|2"
    );
    assert_eq!(
        with(
            "a\nJa\nnein\n",
            &[("true_values", "ja"), ("false_values", "nein")]
        ),
        "a:bool / true / false"
    );
    assert_eq!(
        with("007,1.50\n", &[("columns", "a SMALLINT, b DECIMAL(4, 2)")]),
        "a:i16|b:decimal[4,2] / 7|1.50"
    );
    assert_has(
        &with("a\n1\n300\n", &[("types", "a TINYINT")]),
        &["line 3", "`300`", "`a`", "TINYINT"],
    );
    assert_has(
        &with("a\n1.005\n", &[("types", "a DECIMAL(9,2)")]),
        &["line 2", "`1.005`"],
    );
    assert_has(&with("a\n1\n", &[("types", "b INT")]), &["no column `b`"]);
    assert_has(
        &with("a\n1\n", &[("delimeter", ";")]),
        &["`delimeter`", "delimiter"],
    );
    assert_has(
        &with("a\n1\n", &[("delimiter", ";;")]),
        &["one ASCII character"],
    );
}

#[test]
fn typed_options_and_details() {
    let scratch = Scratch::with(&[("t.txt", "junk\n1:1.234,5:03/04/2024\n2:?\n")]);
    let options = CsvOptions {
        dialect: CsvDialect {
            delimiter: Some(b':'),
            skip: Some(1),
            header: Some(false),
            ..Default::default()
        },
        interpretation: CsvInterpretation {
            names: vec!["id".into(), "sum".into(), "day".into()],
            types: vec![("id".into(), DataType::UInt8)],
            null: vec!["?".into()],
            thousands: Some('.'),
            day_first: Some(false),
            ..Default::default()
        },
        malformed_rows: MalformedRows::Pad,
    };
    let table = FileReader::default()
        .read_csv(scratch.path("t.txt"), options)
        .unwrap();
    assert_eq!(
        show(&rows(&*table).unwrap()),
        "id:u8|sum:f64|day:date / 1|1234.5|2024-03-04 / 2|NULL|NULL"
    );
    let shown = table.details().options;
    assert!(shown.contains(&("decimal".into(), ",".into())), "{shown:?}");
}

#[test]
fn files_join_by_name() {
    let joined = |first: &str, second: &str| {
        Scratch::with(&[("1.csv", first), ("2.csv", second)]).read("*.csv", &[])
    };
    assert_eq!(
        joined("a,b\n1,x\n", "b,a\ny,2\n"),
        "a:i64|b:str / 1|x / 2|y"
    );
    assert_eq!(joined("b\nx\n", "a,b\n2,y\n"), "b:str|a:i64 / x|NULL / y|2");
    assert_eq!(joined("id\n1\n", "ID\n2.5\n"), "id:f64 / 1.0 / 2.5");
    assert_eq!(joined("a\n10001\n", "a\n02134\n"), "a:str / 10001 / 02134");
    assert_eq!(
        joined("a,b\n1.5,x\n", "a;b\n2,5;y\n"),
        "a:f64|b:str / 1.5|x / 2.5|y"
    );
    assert_eq!(
        joined("d\n03/04/2024\n", "d\n13/04/2024\n"),
        "d:date / 2024-04-03 / 2024-04-13"
    );
    assert_eq!(joined("", "a\n1\n"), "a:i64 / 1");
}

#[test]
fn limits_are_refused() {
    let long = format!("a,b\n1,2\n3,{}\n", "x".repeat(2000));
    assert_has(
        &read_file("t.csv", &long, &[("max_line_size", "1000")]),
        &["line 3", "max_line_size"],
    );
    let endless = gzip(format!("a,b\n1,2\n3,\"{}", "x".repeat(9 << 20)).as_bytes());
    assert_has(
        &read_file("t.csv.gz", endless, &[("max_line_size", "1000")]),
        &["line 3", "max_line_size"],
    );
    assert_has(
        &csv(&"a,".repeat(lakeql_format::MAX_COLUMNS)),
        &["at most 100000 columns"],
    );
}
