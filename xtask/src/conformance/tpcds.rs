//! TPC-DS: the tables in `data/`, and for each of `queries/` its rows in `answers/`.

use std::fs::{self, File};
use std::path::Path;

use lakeql::{Engine, EngineOptions, RegisterOptions};
use lakeql_fixtures::text_rows;
use polars::prelude::{ParquetReader, SerReader};

use crate::Result;
use crate::bench::answers::agree;

pub fn check(folder: &Path) -> Result {
    let mut queries = fs::read_dir(folder.join("queries"))?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    queries.sort();
    let mut all_right = true;
    for (optimize, shortcuts) in [(true, "on"), (false, "off")] {
        let engine = Engine::with_options(EngineOptions::new().optimize(optimize));
        engine.register_lake(folder.join("data"), RegisterOptions::new())?;
        let mut right = 0;
        for query in &queries {
            let answer = folder
                .join("answers")
                .join(query.file_name().unwrap_or_default())
                .with_extension("parquet");
            match check_query(&engine, query, &answer) {
                Ok(()) => right += 1,
                Err(error) => println!("{}: {error}", query.display()),
            }
        }
        println!(
            "{right} of {} queries are right with shortcuts {shortcuts}",
            queries.len()
        );
        all_right &= right == queries.len();
    }
    if all_right {
        Ok(())
    } else {
        Err("some queries are wrong".into())
    }
}

fn check_query(engine: &Engine, query: &Path, answer: &Path) -> Result {
    let rows = text_rows(&engine.query(&fs::read_to_string(query)?)?)?;
    let expected = text_rows(&ParquetReader::new(File::open(answer)?).finish()?)?;
    if agree(&rows, &expected) {
        return Ok(());
    }
    Err(format!(
        "{} rows from {:?}, expected {} from {:?}",
        rows.len(),
        rows.first(),
        expected.len(),
        expected.first()
    )
    .into())
}
