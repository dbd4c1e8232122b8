//! Checks answers against DuckDB's.

mod duckdb;
mod generator;
mod random;

use std::path::{Path, PathBuf};

use lakeql_fixtures::{sql_files, sql_runner};
use sqllogictest::{
    Record, default_column_validator, default_normalizer, default_validator,
    update_record_with_output,
};

use self::duckdb::DuckDb;
use crate::Result;

#[derive(clap::Args)]
pub struct Args {
    /// A Python that has the `duckdb` package, at version 2.0.
    #[arg(long, default_value = "python3", global = true)]
    python: PathBuf,
    #[command(subcommand)]
    check: Check,
}

#[derive(clap::Subcommand)]
enum Check {
    /// Runs the `.slt` files on DuckDB.
    Slt {
        /// Write DuckDB's results into the files' queries.
        #[arg(long)]
        complete: bool,
    },
    /// Runs seeded random queries on DuckDB, and on lakeql with its shortcuts on and off.
    Random(random::Args),
}

pub fn run(args: &Args) -> Result {
    match &args.check {
        Check::Random(random) => random::run(random, &args.python),
        Check::Slt { complete } => {
            let mut failures = 0;
            for file in sql_files()? {
                failures += check_file(&file, &args.python, *complete)?;
            }
            if failures > 0 {
                Err(format!("DuckDB disagrees with {failures} records").into())
            } else {
                Ok(())
            }
        }
    }
}

fn check_file(file: &Path, python: &Path, complete: bool) -> Result<usize> {
    let mut duckdb = DuckDb::start(python)?;
    let mut runner = sql_runner("duckdb", move |sql| duckdb.answer(sql));
    let (mut failures, mut checked, mut text) = (0, 0, String::new());
    for mut record in sqllogictest::parse_file(file)? {
        let mut check = record.clone();
        // An error's wording is each engine's own.
        if let Record::Statement {
            expected: sqllogictest::StatementExpect::Error(expected),
            ..
        } = &mut check
        {
            *expected = sqllogictest::ExpectedError::Empty;
        }
        checked += usize::from(matches!(
            record,
            Record::Statement { .. } | Record::Query { .. }
        ));
        if complete && matches!(record, Record::Query { .. }) {
            let output = pollster::block_on(runner.apply_record(check));
            record = update_record_with_output(
                &record,
                &output,
                " ",
                default_validator,
                default_normalizer,
                default_column_validator,
            )
            .unwrap_or(record);
        } else if let Err(error) = runner.run(check) {
            println!("{error}");
            failures += 1;
        }
        text += &format!("{record}\n");
    }
    if complete {
        std::fs::write(file, text.trim_end().to_owned() + "\n")?;
    }
    println!(
        "{}: {checked} records, {failures} differ",
        file.file_name().unwrap_or_default().display()
    );
    Ok(failures)
}
