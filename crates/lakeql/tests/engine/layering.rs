//! The layers point one way, and the light ones stay light. `docs/architecture.md` has the map.

use std::process::Command;

/// Each crate, with the layers that it may depend on directly.
const LAYERS: &[(&str, &[&str])] = &[
    ("name", &[]),
    ("source", &[]),
    ("table", &[]),
    ("sql", &["name"]),
    ("scan", &["source", "table"]),
    ("plan", &["table"]),
    ("format", &["scan", "source", "table"]),
    ("catalog", &["format", "name", "scan", "source", "table"]),
    (
        "session",
        &[
            "catalog", "format", "name", "plan", "scan", "source", "sql", "table",
        ],
    ),
    ("cli", &[""]),
];

/// What must not be built for a project that uses one of these crates alone.
const KEPT_OUT: &[(&str, &[&str])] = &[
    ("name", &["polars", "sqlparser", "tokio"]),
    ("sql", &["polars", "tokio", "object_store"]),
    ("source", &["polars", "sqlparser", "arrow"]),
    ("table", &["deltalake", "iceberg"]),
    ("plan", &["deltalake", "iceberg"]),
    ("scan", &["deltalake", "iceberg", "arrow"]),
    ("format", &["deltalake", "iceberg"]),
];

/// The names of the crates that `layer` is built from.
fn dependencies(layer: &str, depth: &str) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args([
            "tree",
            "--offline",
            "--edges=normal",
            "--prefix=none",
            "--depth",
            depth,
        ])
        .args(["--package", &format!("lakeql-{layer}")])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let lines = String::from_utf8(output.stdout).unwrap();
    let names = lines
        .lines()
        .skip(1)
        .map(|line| line.split(' ').next().unwrap());
    names.map(str::to_owned).collect()
}

#[test]
fn each_crate_depends_only_on_the_layers_below_it() {
    let crates = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap();
    assert_eq!(
        crates.count(),
        LAYERS.len() + 1,
        "each crate but the facade is listed"
    );
    for (layer, allowed) in LAYERS {
        for name in dependencies(layer, "1") {
            let used = name
                .strip_prefix("lakeql")
                .map(|it| it.trim_start_matches('-'));
            assert!(
                used.is_none_or(|it| allowed.contains(&it)),
                "{layer} depends on {name}"
            );
        }
    }
}

#[test]
fn a_layer_alone_brings_no_library_of_another() {
    for (layer, libraries) in KEPT_OUT {
        for name in dependencies(layer, "99") {
            let family = name.split('-').next().unwrap();
            assert!(!libraries.contains(&family), "{layer} is built from {name}");
        }
    }
}
