//! Runs lakeql and its peers side by side on the same lakes, after checking that they agree.

pub mod answers;
mod bucket;
mod contestants;
mod report;
mod setup;
mod trial;
mod workloads;

use std::path::PathBuf;

use self::bucket::Bucket;
use self::setup::Setup;
use self::trial::Trial;
use crate::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the workloads whose names start so, such as `tpch` or `delta/count`
    workloads: Vec<String>,
    /// Where the lakes and the peers are kept between runs (about 5 GB)
    #[arg(long, default_value = "target/bench")]
    dir: PathBuf,
    /// Run only these queries of a suite, such as `q01,q09`
    #[arg(long, value_delimiter = ',')]
    queries: Vec<String>,
    /// How many new processes each figure is the best of
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    tries: u32,
    /// Time only the command line's first and pinned runs, against the peers' last figures
    #[arg(long)]
    quick: bool,
    /// Time this binary, and `examples/timed` beside it, rather than make a release build
    #[arg(long, value_name = "FILE")]
    lakeql: Option<PathBuf>,
    /// Print each query of a suite too
    #[arg(long)]
    each: bool,
    /// Print the workloads' names
    #[arg(long)]
    list: bool,
}

pub fn run(args: &Args) -> Result {
    let mut chosen = workloads::all();
    let is_named = |name: &str| args.workloads.iter().any(|start| name.starts_with(start));
    chosen.retain(|workload| args.workloads.is_empty() || is_named(&workload.name));
    if chosen.is_empty() {
        return Err("no workload has such a name; --list prints them".into());
    }
    if args.list {
        chosen.iter().for_each(|it| println!("{}", it.name));
        return Ok(());
    }

    let setup = Setup::new(&args.dir, args.lakeql.as_deref())?;
    let (mut outcomes, mut failed) = (Vec::new(), Vec::new());
    for workload in &chosen {
        let folder = setup.lake(&workload.lake)?;
        let bucket = workload.on_s3.then(|| Bucket::serve(&folder)).transpose()?;
        let trial = Trial {
            args,
            setup: &setup,
            workload,
            folder,
            bucket,
        };
        match trial.run() {
            Ok(outcome) => {
                report::print_workload(&outcome, args.each);
                outcomes.push(outcome);
            }
            Err(error) => {
                eprintln!("{}: {error}", workload.name);
                failed.push(workload.name.as_str());
            }
        }
    }
    report::print_summary(&outcomes);
    match failed.is_empty() {
        true => Ok(()),
        false => Err(format!("lakeql failed on {}", failed.join(", ")).into()),
    }
}
