//! The registry, the choice of a handler, and confinement.

#[path = "../../examples/key_value.rs"]
mod key_value;

use std::sync::Arc;

use lakeql_format::{
    FileReader, FormatError, FormatHandler, FormatRegistry, ReadOptions, ReadRequest,
};
use lakeql_source::{Location, ParseUnitExpansion};
use lakeql_table::Table;

use crate::scratch::{Scratch, assert_has, show};

#[test]
fn a_third_party_handler() {
    assert_eq!(
        show(&key_value::settings().unwrap()),
        "host:str|port:str / db|5432 / web|NULL"
    );
}

#[test]
fn keys_are_checked() {
    let mut formats = FormatRegistry::default();
    assert!(formats.keys().eq(["csv", "parquet", "json", "arrow"]));
    assert!(matches!(
        formats.get("orc").err(),
        Some(FormatError::UnknownFormat { .. })
    ));
    formats.register(Arc::new(key_value::KeyValue)).unwrap();
    let again = formats.register(Arc::new(key_value::KeyValue));
    assert!(matches!(again, Err(FormatError::DuplicateFormat { .. })));
}

#[test]
fn a_handler_can_refuse_an_expansion() {
    struct OneFile;
    impl FormatHandler for OneFile {
        fn key(&self) -> &str {
            "one"
        }
        fn extensions(&self) -> &[&str] {
            &[]
        }
        fn supports(&self, expansion: ParseUnitExpansion) -> bool {
            expansion == ParseUnitExpansion::Single
        }
        fn open(&self, request: ReadRequest) -> Result<Arc<dyn Table>, FormatError> {
            key_value::KeyValue.open(request)
        }
    }
    let (scratch, mut reader) = (Scratch::with(&[("a", "k=v")]), FileReader::default());
    reader.formats.register(Arc::new(OneFile)).unwrap();
    let read = |name: &str| reader.read_format("one", scratch.path(name), ReadOptions::new());
    assert!(read("a").is_ok());
    assert_has(
        &read("").err().unwrap().to_string(),
        &["one format cannot read"],
    );
}

#[test]
fn targets() {
    let scratch = Scratch::with(&[
        ("[foo].csv", "a\n1\n"),
        ("f.csv", "a\n2\n"),
        ("g.json", "{\"a\":3}"),
    ]);
    assert_eq!(scratch.read("[foo].csv", &[]), "a:i64 / 1");
    assert_eq!(scratch.read("[fg].csv", &[]), "a:i64 / 2");
    assert_eq!(scratch.read("", &[("format", "csv")]), "a:i64 / 1 / 2");
    assert_has(&scratch.read("", &[]), &["g.json", "one format"]);
    assert_has(&scratch.read("*.parquet", &[]), &["no files match"]);
    assert_has(&scratch.read("h.csv", &[]), &["h.csv does not exist"]);
}

#[cfg(unix)]
#[test]
fn confinement() {
    let scratch = Scratch::with(&[("lake/a.csv", "a\n1\n"), ("lake2/b.csv", "a\n2\n")]);
    std::os::unix::fs::symlink(scratch.path("lake2"), scratch.path("lake/link")).unwrap();
    let confinement = Some(vec![Location::from_path(scratch.path("lake")).unwrap()]);
    let reader = FileReader {
        confinement,
        ..FileReader::default()
    };
    let read = |name: &str| reader.read(scratch.path(name), ReadOptions::new());
    assert!(read("lake/*.csv").is_ok());
    for outside in [
        "lake2/b.csv",
        "lake2/none.csv",
        "lake/../lake2/b.csv",
        "lake*/*.csv",
        "lake/link/b.csv",
        "lake/link/none.csv",
        "lake/**/*.csv",
    ] {
        assert!(
            matches!(read(outside).err(), Some(FormatError::Outside { .. })),
            "{outside}"
        );
    }
}
