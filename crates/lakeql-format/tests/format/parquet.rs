//! Parquet and Arrow files as one table.

use iceberg_parquet::data_type::{Int32Type, Int96, Int96Type};
use iceberg_parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use iceberg_parquet::schema::parser::parse_message_type;
use lakeql_format::{FileReader, OutputFormat, ParquetOptions};
use polars::prelude::{IpcStreamWriter, SerWriter, df};

use crate::scratch::{Scratch, assert_has, encode, read_file, rows, show};

#[test]
fn files_join_by_name_and_widen() {
    for (format, extension) in [
        (OutputFormat::Parquet, "parquet"),
        (OutputFormat::Arrow, "arrow"),
    ] {
        let scratch = Scratch::new();
        let put =
            |name: &str, rows| scratch.put(&format!("{name}.{extension}"), encode(&rows, format));
        put("k=1/1", df!("a" => [1i32], "b" => ["x"]).unwrap());
        put("k=2/2", df!("c" => [true], "A" => [1i64 << 40]).unwrap());
        scratch.put("README.md", "notes");
        assert_eq!(
            scratch.read("", &[]),
            "a:i64|b:str|c:bool|k:i64 / 1|x|NULL|1 / 1099511627776|NULL|true|2"
        );

        put("k=3/3", df!("b" => [1]).unwrap());
        assert_has(
            &scratch.read("", &[]),
            &["`b`", &format!("1.{extension}"), &format!("3.{extension}")],
        );
    }
}

#[test]
fn files_without_an_extension() {
    let scratch = Scratch::with(&[
        ("_SUCCESS", ""),
        (".000000_0.crc", "x"),
        ("_temporary/0/part", "x"),
    ]);
    scratch.put_parquet("000000_0", &df!("a" => [1]).unwrap());
    assert_eq!(scratch.read("", &[]), "a:i32 / 1");
    let table =
        FileReader::default().read_parquet(scratch.path("000000_0"), ParquetOptions::default());
    assert_eq!(table.unwrap().exact_rows().unwrap(), Some(1));
}

#[test]
fn binary_as_text() {
    let scratch = Scratch::new();
    scratch.put_parquet("t.parquet", &df!("a" => ["é".as_bytes()]).unwrap());
    let options = ParquetOptions {
        binary_as_string: true,
        ..Default::default()
    };
    let table = FileReader::default()
        .read_parquet(scratch.path("t.parquet"), options)
        .unwrap();
    assert_eq!(show(&rows(&*table).unwrap()), "a:str / é");
}

#[test]
fn an_arrow_stream() {
    let mut bytes = Vec::new();
    IpcStreamWriter::new(&mut bytes)
        .finish(&mut df!("a" => [1, 2]).unwrap())
        .unwrap();
    assert_eq!(read_file("piped", bytes, &[]), "a:i32 / 1 / 2");
}

#[test]
fn a_cut_file_is_named() {
    for (format, name) in [
        (OutputFormat::Parquet, "t.parquet"),
        (OutputFormat::Arrow, "t.arrow"),
    ] {
        let bytes = encode(&df!("a" => [1]).unwrap(), format);
        for len in [0, 7, bytes.len() - 1] {
            assert_has(&read_file(name, &bytes[..len], &[]), &["error", name]);
        }
    }
}

/// A file of one row group, for the layouts that Polars does not write.
fn written(message: &str, fill: impl Fn(&mut SerializedRowGroupWriter<'_, Vec<u8>>)) -> Vec<u8> {
    let schema = parse_message_type(message).unwrap().into();
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    fill(&mut group);
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn an_int96_timestamp_reaches_the_year_9999() {
    const JULIAN_DAY: u32 = 5_373_484;
    let bytes = written("message m { required int96 at; }", |group| {
        let mut column = group.next_column().unwrap().unwrap();
        let values = [Int96::from(vec![0, 0, JULIAN_DAY])];
        column
            .typed::<Int96Type>()
            .write_batch(&values, None, None)
            .unwrap();
        column.close().unwrap();
    });
    assert_eq!(
        read_file("t.parquet", &bytes, &[]),
        "at:datetime[μs] / 9999-12-31 00:00:00"
    );
    assert_has(
        &read_file("t.parquet", &bytes, &[("int96_unit", "ns")]),
        &["`at`", "out of range"],
    );
}

#[test]
fn an_empty_map_is_not_null() {
    let message = "message m { optional group m (MAP) { repeated group key_value { required int32 key; required int32 value; } } }";
    let bytes = written(message, |group| {
        while let Some(mut column) = group.next_column().unwrap() {
            column
                .typed::<Int32Type>()
                .write_batch(&[7], Some(&[1, 0, 2]), Some(&[0, 0, 0]))
                .unwrap();
            column.close().unwrap();
        }
    });
    assert_eq!(
        read_file("t.parquet", bytes, &[]),
        "m:list[struct[2]] / [] / NULL / [{'key': 7, 'value': 7}]"
    );
}
