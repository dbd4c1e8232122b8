//! The `.slt` files in `tests/sql`, with the planner's shortcuts on and off.

use lakeql::{Engine, EngineOptions};
use lakeql_fixtures::{sql_files, sql_runner, text_rows};

fn run_every_file(optimize: bool) {
    let (files, mut failures) = (sql_files().unwrap(), Vec::new());
    assert!(!files.is_empty());
    for file in files {
        let engine = Engine::with_options(EngineOptions::new().optimize(optimize));
        let mut runner = sql_runner("lakeql", move |sql| text_rows(&engine.query(sql)?));
        let records = sqllogictest::parse_file(&file).unwrap().into_iter();
        failures.extend(records.filter_map(|record| Some(runner.run(record).err()?.to_string())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn answers_are_right_with_shortcuts() {
    run_every_file(true);
}

#[test]
fn answers_are_right_without_shortcuts() {
    run_every_file(false);
}
