//! Runs public test data through lakeql. Each corpus is a module with an entry in [`CORPORA`].

mod csv_spectrum;
mod parquet;
pub mod tables;
mod tpcds;

use std::path::{Path, PathBuf};

use crate::Result;

/// Checks the corpus in the given folder, printing what it finds. Any wrong case is an error.
type Check = fn(&Path) -> Result;

/// Each corpus: its folder below the data's root, and its check.
const CORPORA: &[(&str, Check)] = &[
    ("corpus/csv-spectrum", csv_spectrum::check),
    ("corpus/parquet", parquet::check),
    ("corpus/delta", tables::check),
    ("corpus/iceberg", tables::check),
    ("tpcds", tpcds::check),
];

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds `corpus/` and `tpcds/`.
    dir: PathBuf,
    /// Check only the corpora whose folder contains this text.
    #[arg(long, default_value = "", hide_default_value = true)]
    only: String,
}

pub fn run(args: &Args) -> Result {
    let chosen: Vec<_> = CORPORA
        .iter()
        .filter(|(folder, _)| folder.contains(&args.only))
        .collect();
    if chosen.is_empty() {
        return Err(format!("no corpus matches `{}`", args.only).into());
    }
    let mut failed = Vec::new();
    for (folder, check) in chosen {
        println!("== {folder}");
        if let Err(error) = check(&args.dir.join(folder)) {
            eprintln!("{folder}: {error}");
            failed.push(*folder);
        }
    }
    if failed.is_empty() {
        Ok(())
    } else {
        Err(format!("wrong results in {}", failed.join(", ")).into())
    }
}
