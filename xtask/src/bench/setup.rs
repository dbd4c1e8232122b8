//! Makes what the benchmark needs, once: the release build, the peers, the lakes and the queries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::workloads::Queries;
use crate::Result;
use crate::programs::{succeed, workspace};

/// A Python environment, named as its list of requirements is.
#[derive(Clone, Copy)]
pub enum Environment {
    Current,
    Extensions,
}

pub struct Setup {
    pub dir: PathBuf,
    pub lakeql: PathBuf,
}

pub fn script(name: &str) -> PathBuf {
    workspace().join("xtask/bench").join(name)
}

impl Setup {
    pub fn new(dir: &Path, lakeql: Option<&Path>) -> Result<Self> {
        fs::create_dir_all(dir)?;
        Ok(Self {
            dir: dir.canonicalize()?,
            lakeql: lakeql.map_or_else(release_build, |given| Ok(given.canonicalize()?))?,
        })
    }

    pub fn python(&self, environment: Environment) -> Result<PathBuf> {
        let name = match environment {
            Environment::Current => "current",
            Environment::Extensions => "extensions",
        };
        let (folder, list) = (
            self.dir.join("peers").join(name),
            script(&format!("{name}.txt")),
        );
        let python = folder.join("bin/python");
        once(&folder, &fs::read_to_string(&list)?, || {
            succeed(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
            succeed(
                Command::new(&python)
                    .args(["-m", "pip", "install", "--quiet", "-r"])
                    .arg(&list),
            )
        })?;
        Ok(python)
    }

    pub fn lake(&self, name: &str) -> Result<PathBuf> {
        let lakes = self.dir.join("lakes");
        let folder = lakes.join(name);
        once(&folder, "", || {
            if name.starts_with("tpcds") {
                return self.generate(name, &folder);
            }
            if name.starts_with("tpch") && name != "tpch-parquet" {
                self.lake("tpch-parquet")?;
            }
            let python = self.python(Environment::Current)?;
            succeed(
                Command::new(python)
                    .arg(script("lakes.py"))
                    .arg(&lakes)
                    .arg(name),
            )
        })?;
        Ok(folder)
    }

    /// Each query's name and text.
    pub fn queries(&self, queries: Queries) -> Result<Vec<(String, String)>> {
        let folder = match queries {
            Queries::One(sql) => return Ok(vec![("query".to_owned(), sql.to_owned())]),
            Queries::Own(folder) => script(folder),
            Queries::Suite(suite) => {
                let folder = self.dir.join("queries");
                once(&folder, "", || self.generate("queries", &folder))?;
                folder.join(suite)
            }
        };
        let mut queries = Vec::new();
        for file in fs::read_dir(folder)? {
            let path = file?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let sql = fs::read_to_string(&path)?;
            queries.push((
                name.into_owned(),
                sql.trim().trim_end_matches(';').to_owned(),
            ));
        }
        queries.sort();
        Ok(queries)
    }

    fn generate(&self, what: &str, folder: &Path) -> Result {
        let python = self.python(Environment::Extensions)?;
        succeed(
            Command::new(python)
                .arg(script("tpc.py"))
                .arg(what)
                .arg(folder),
        )
    }
}

/// Runs `make`, unless a mark beside `folder` says that it was finished from the same `recipe`.
fn once(folder: &Path, recipe: &str, make: impl FnOnce() -> Result) -> Result {
    let mark = folder.with_extension("done");
    if !fs::read_to_string(&mark).is_ok_and(|made| made == recipe) {
        eprintln!("making {}", folder.display());
        make()?;
        fs::write(mark, recipe)?;
    }
    Ok(())
}

/// The build that `cargo install` makes.
fn release_build() -> Result<PathBuf> {
    let build = "build --release --locked --package lakeql-cli --bins --examples";
    succeed(
        Command::new(env!("CARGO"))
            .current_dir(workspace())
            .args(build.split(' ')),
    )?;
    let xtask = std::env::current_exe()?;
    let target = xtask
        .ancestors()
        .nth(2)
        .ok_or("xtask is outside a target folder")?;
    Ok(target.join("release/lakeql"))
}
