//! Compares the engines on random queries.

use std::path::Path;

use lakeql::{Engine, EngineOptions};
use lakeql_fixtures::{TextRows, text_rows};

use super::duckdb::DuckDb;
use super::generator::Generator;
use crate::Result;

/// New tables are made after this many queries.
const QUERIES_PER_SEED: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// How many queries DuckDB must answer.
    #[arg(long, default_value_t = 10_000)]
    count: usize,
    /// The seed of the first tables and their queries.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn sorted(mut rows: TextRows) -> TextRows {
    rows.sort();
    rows
}

pub fn run(args: &Args, python: &Path) -> Result {
    let (mut compared, mut with_rows, mut refused, mut outvoted, mut different) = (0, 0, 0, 0, 0);
    for seed in args.seed.. {
        let (mut generator, mut duckdb) = (Generator::new(seed), DuckDb::start(python)?);
        let engines = [true, false]
            .map(|optimize| Engine::with_options(EngineOptions::new().optimize(optimize)));
        let tables = generator.tables();
        for table in &tables {
            duckdb.answer(table)?;
            engines
                .iter()
                .try_for_each(|engine| engine.query(table).map(drop))?;
        }
        let mut shown = false;
        for _ in 0..QUERIES_PER_SEED.min(args.count - compared) {
            let sql = generator.query();
            let expected = match duckdb.answer(&sql) {
                Ok(rows) => sorted(rows),
                Err(error) => {
                    refused += 1;
                    if error.to_string().contains("FATAL") || error.to_string().contains("INTERNAL")
                    {
                        break;
                    }
                    continue;
                }
            };
            compared += 1;
            with_rows += usize::from(!expected.is_empty());
            let answers = engines
                .each_ref()
                .map(|engine| Result::Ok(sorted(text_rows(&engine.query(&sql)?)?)));
            let agree = |expected: &TextRows| {
                answers
                    .iter()
                    .all(|answer| answer.as_ref().is_ok_and(|rows| rows == expected))
            };
            if agree(&expected) {
                continue;
            }
            // Where DuckDB's optimizer changes its own answer, the plain one counts.
            duckdb.answer("PRAGMA disable_optimizer")?;
            let plain = duckdb.answer(&sql).map(sorted);
            duckdb.answer("PRAGMA enable_optimizer")?;
            if plain.is_ok_and(|plain| agree(&plain)) {
                outvoted += 1;
                continue;
            }
            different += 1;
            if !std::mem::replace(&mut shown, true) {
                println!("-- seed {seed}\n{};", tables.join(";\n"));
            }
            println!(
                "{sql};\n-- DuckDB: {expected:?}\n-- shortcuts on: {:?}\n-- shortcuts off: {:?}\n",
                answers[0], answers[1]
            );
        }
        if compared == args.count {
            break;
        }
    }
    println!("{compared} queries compared, {with_rows} with rows: {different} differ");
    println!("DuckDB refused {refused} more, and on {outvoted} agreed only with its optimizer off");
    if different > 0 {
        Err("some answers differ".into())
    } else {
        Ok(())
    }
}
