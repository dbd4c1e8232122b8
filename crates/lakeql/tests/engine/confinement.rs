//! Paths in SQL stay inside the registered roots, unless the host allows more.

use lakeql::{Engine, EngineOptions, ErrorKind, Location};

use crate::lake::{Lake, csv, error};

fn lakes() -> (Lake, Lake) {
    (
        Lake::sample(),
        Lake::with(&[("private.csv", "word\nhidden\n")]),
    )
}

/// Ways to write the path of `private.csv` beside the lake.
fn spellings(lake: &Lake, outside: &Lake, file: &str) -> Vec<String> {
    let neighbour = outside.root().file_name().unwrap().display();
    let mut paths = vec![
        outside.path(file).display().to_string(),
        format!("file://{}", outside.path(file).display()),
        format!("{}/../{neighbour}/{file}", lake.root().display()),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(outside.root(), lake.path("link")).unwrap();
        paths.push(lake.path("link").join(file).display().to_string());
    }
    paths
}

#[test]
fn sql_reads_nothing_outside() {
    let (lake, outside) = lakes();
    let engine = lake.engine();
    for path in spellings(&lake, &outside, "private.csv") {
        let glob = path.replace("private", "*");
        for source in [
            format!("'{path}'"),
            format!("'{glob}'"),
            format!("read_csv(['{path}'])"),
        ] {
            for statement in ["FROM", "DESCRIBE", "SUMMARIZE", "CREATE VIEW v AS FROM"] {
                let refused = error(&engine, &format!("{statement} {source}"));
                assert_eq!(refused.kind(), ErrorKind::Forbidden, "{refused}");
            }
        }
    }
    let inside = format!("FROM '{}'", lake.path("eu/items.csv").display());
    assert_eq!(csv(&engine, &inside), "id|1");
    assert_eq!(error(&Engine::new(), &inside).kind(), ErrorKind::Forbidden);
}

#[test]
fn sql_writes_nothing_outside() {
    let (lake, outside) = lakes();
    let engine = lake.engine();
    for path in spellings(&lake, &outside, "private.csv") {
        for path in [path.replace("private", "new"), path] {
            let refused = error(&engine, &format!("COPY orders TO '{path}'"));
            assert_eq!(refused.kind(), ErrorKind::Forbidden, "{path}");
        }
    }
    assert_eq!(std::fs::read_dir(outside.root()).unwrap().count(), 1);
    let inside = format!("COPY orders TO '{}'", lake.path("new.csv").display());
    assert_eq!(csv(&engine, &inside), "count|3");
}

#[test]
fn the_host_can_allow_a_root_or_any_path() {
    let (lake, outside) = lakes();
    let root = Location::from_path(outside.root()).unwrap();
    let sql = format!("FROM '{}'", outside.path("private.csv").display());
    for options in [
        EngineOptions::new().allow_root(root),
        EngineOptions::new().allow_any_path(),
    ] {
        assert_eq!(csv(&lake.engine_with(options), &sql), "word|hidden");
    }
    let own = lake
        .engine()
        .read_csv(outside.path("private.csv"), lakeql::ReadOptions::new());
    assert_eq!(own.unwrap().collect().unwrap().height(), 1);
}
