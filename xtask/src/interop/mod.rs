//! Runs lakeql against real servers, which it starts on loopback and stops again.

mod catalogs;
mod postgres;
mod s3;
mod seaweed;

use std::path::PathBuf;

use crate::Result;

type Check = fn(&Args) -> Result;

const CHECKS: &[(&str, Check)] = &[
    ("s3", s3::check),
    ("rest", catalogs::check_rest),
    ("postgres", catalogs::check_postgres),
];

#[derive(clap::Args)]
pub struct Args {
    /// The SeaweedFS program.
    #[arg(long, default_value = "weed")]
    weed: PathBuf,
    /// The folder of PostgreSQL's `initdb` and `pg_ctl`, if they are not on the path.
    #[arg(long)]
    postgres: Option<PathBuf>,
    /// A Python that has the packages of `xtask/interop/requirements.txt`.
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Run only the checks whose name contains this text.
    #[arg(long, default_value = "", hide_default_value = true)]
    only: String,
}

pub fn run(args: &Args) -> Result {
    let chosen: Vec<_> = CHECKS
        .iter()
        .filter(|(name, _)| name.contains(&args.only))
        .collect();
    if chosen.is_empty() {
        return Err(format!("no check matches `{}`", args.only).into());
    }
    for (name, check) in chosen {
        println!("== {name}");
        check(args)?;
    }
    Ok(())
}
