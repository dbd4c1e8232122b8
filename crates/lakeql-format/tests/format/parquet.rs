//! Parquet and Arrow files as one table.

use lakeql_format::{FileReader, OutputFormat, ParquetOptions};
use polars::prelude::{IpcStreamWriter, SerWriter, df};

use crate::scratch::{Scratch, assert_has, encode, rows, show};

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
    assert_eq!(
        crate::scratch::read_file("piped", bytes, &[]),
        "a:i32 / 1 / 2"
    );
}

#[test]
fn a_cut_file_is_named() {
    for (format, name) in [
        (OutputFormat::Parquet, "t.parquet"),
        (OutputFormat::Arrow, "t.arrow"),
    ] {
        let bytes = encode(&df!("a" => [1]).unwrap(), format);
        for len in [0, 7, bytes.len() - 1] {
            assert_has(
                &crate::scratch::read_file(name, &bytes[..len], &[]),
                &["error", name],
            );
        }
    }
}
