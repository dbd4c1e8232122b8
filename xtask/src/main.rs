//! Automation for the workspace: `cargo xtask --help` lists the tasks, each of which is a module.

mod bench;
mod conformance;
mod fixtures;
mod install;
mod interop;
mod oracle;
mod programs;

use std::process::ExitCode;

use clap::Parser;

/// The outcome of a task. An error is printed and makes the exit status 1.
type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Automation for the lakeql workspace.
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Times lakeql beside DuckDB, Polars and DataFusion.
    Bench(bench::Args),
    /// Checks the answers on public test data.
    Conformance(conformance::Args),
    /// Builds the test lakes.
    Fixtures(fixtures::Args),
    /// Packages the crates, and installs and uses them outside the checkout.
    Install(install::Args),
    /// Reads lakes and catalogs from real servers, started on loopback.
    Interop(interop::Args),
    /// Checks SQL answers against DuckDB's.
    Oracle(oracle::Args),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Conformance(args) => conformance::run(&args),
        Task::Fixtures(args) => fixtures::run(&args),
        Task::Install(args) => install::run(&args),
        Task::Interop(args) => interop::run(&args),
        Task::Oracle(args) => oracle::run(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
