//! Builds the test lakes, or the sample lake that the README queries.

use std::path::PathBuf;

use crate::Result;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that is new or empty.
    #[arg(default_value = "target/fixtures")]
    dir: PathBuf,
    /// Build only the sample lake, as it is kept in `fixtures/sample-lake`.
    #[arg(long)]
    sample: bool,
}

pub fn run(args: &Args) -> Result {
    let dir = &args.dir;
    if dir == "target/fixtures" && dir.exists() {
        std::fs::remove_dir_all(dir)?;
    }
    if dir.read_dir().is_ok_and(|mut it| it.next().is_some()) {
        return Err(format!("{} is not empty", dir.display()).into());
    }
    if args.sample {
        lakeql_fixtures::write_sample_lake(dir)?;
        println!("lakeql {}", dir.display());
    } else {
        lakeql_fixtures::write_test_lakes(dir)?;
        let dir = std::path::absolute(dir)?;
        println!(
            "lakeql {0}/lake --catalog ice=sqlite://{0}/catalog.db",
            dir.display()
        );
    }
    Ok(())
}
