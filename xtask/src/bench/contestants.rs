//! Who is timed, and how one process of each is started and measured.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use wait4::Wait4;

use super::setup::{Environment, script};
use super::trial::Trial;
use super::workloads::{Queries, Workload};
use crate::Result;

#[derive(Clone, Copy)]
pub enum Contestant {
    CommandLine,
    Library,
    Peer {
        label: &'static str,
        engine: &'static str,
        environment: Environment,
    },
}

/// What a process is started to measure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    First,
    /// The best of two repeats, on pinned snapshots.
    Again,
    AgainByDefault,
    AgainUncached,
    /// A peer's repeats on tables that it has loaded.
    AgainInMemory,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub peak_bytes: u64,
    pub requests: u64,
}

impl Contestant {
    /// lakeql's command line first, and then the rest that can read the lake.
    pub fn all_for(workload: &Workload, with_library: bool) -> Vec<Self> {
        let peer = |label, engine, environment| Self::Peer {
            label,
            engine,
            environment,
        };
        let is_plain = matches!(workload.format, "parquet" | "csv");
        let mut all = vec![Self::CommandLine];
        all.extend(with_library.then_some(Self::Library));
        all.push(match is_plain && !workload.on_s3 {
            true => peer("DuckDB 2.0", "duckdb", Environment::Current),
            false => peer("DuckDB 1.5", "duckdb", Environment::Extensions),
        });
        if matches!(workload.queries, Queries::Own(_)) {
            return all;
        }
        all.push(peer("Polars", "polars", Environment::Current));
        all.extend(is_plain.then_some(peer("DataFusion", "datafusion", Environment::Current)));
        all
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::CommandLine => "lakeql",
            Self::Library => "lakeql library",
            Self::Peer { label, .. } => label,
        }
    }

    pub fn is_peer(self) -> bool {
        matches!(self, Self::Peer { .. })
    }

    pub fn takes_part_in(self, round: Round) -> bool {
        match round {
            Round::First | Round::Again => true,
            Round::AgainByDefault | Round::AgainUncached => matches!(self, Self::CommandLine),
            Round::AgainInMemory => self.is_peer(),
        }
    }

    /// Runs one process, with its results going to the file `answers`.
    pub fn measure(self, trial: &Trial, round: Round, sql: &str, answers: &Path) -> Result<Sample> {
        let log = answers.with_extension("log");
        let mut command = self.command(trial, round, sql)?;
        command
            .stdin(Stdio::null())
            .stdout(File::create(answers)?)
            .stderr(File::create(&log)?);
        let requests = || trial.bucket.as_ref().map_or(0, |bucket| bucket.requests());
        let (before, started) = (requests(), Instant::now());
        let usage = command.spawn()?.wait4()?;
        let whole = started.elapsed().as_secs_f64();

        let log = fs::read_to_string(log)?;
        if !usage.status.success() {
            let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
            let last = &lines[lines
                .len()
                .saturating_sub(if self.is_peer() { 1 } else { 8 })..];
            return Err(format!("{}: {}", usage.status, last.join("\n")).into());
        }
        let time = |line: &str| {
            line.strip_prefix("time: ")?
                .strip_suffix(" s")?
                .parse()
                .ok()
        };
        let mut times = log.lines().filter_map(time);
        let seconds = match (self, round) {
            (Self::CommandLine, Round::First) => Some(whole),
            (_, Round::First) => times.next(),
            _ => times.skip(1).reduce(f64::min),
        };
        Ok(Sample {
            seconds: seconds.ok_or("it printed no time")?,
            peak_bytes: usage.rusage.maxrss,
            requests: requests() - before,
        })
    }

    fn command(self, trial: &Trial, round: Round, sql: &str) -> Result<Command> {
        let (root, runs) = (trial.root(), round.runs());
        let mut command = Command::new(match self {
            Self::CommandLine => trial.setup.lakeql.clone(),
            Self::Library => trial.setup.lakeql.with_file_name("examples").join("timed"),
            Self::Peer { environment, .. } => trial.setup.python(environment)?,
        });
        match self {
            Self::CommandLine => command
                .args([&root, "--timer"])
                .args(["-c", sql].repeat(runs))
                .args(match round {
                    Round::Again => &["--pin"][..],
                    Round::AgainUncached => &["--pin", "--cache-size=0"],
                    _ => &[],
                }),
            Self::Library => command.args([&root, &runs.to_string(), sql]),
            Self::Peer { engine, .. } => command
                .arg(script("peer.py"))
                .args([engine, trial.workload.format, &root])
                .arg(&trial.folder)
                .arg(runs.to_string())
                .args([
                    if round == Round::AgainInMemory {
                        "memory"
                    } else {
                        "files"
                    },
                    sql,
                ])
                // Installed packages are compiled once, and not again in each timed process.
                .env_remove("PYTHONDONTWRITEBYTECODE"),
        };
        if let Some(bucket) = &trial.bucket {
            bucket.configure(&mut command);
        }
        Ok(command)
    }
}

impl Round {
    pub const ALL: [Self; 5] = [
        Self::First,
        Self::Again,
        Self::AgainByDefault,
        Self::AgainUncached,
        Self::AgainInMemory,
    ];

    /// How often the process runs its query.
    pub fn runs(self) -> usize {
        if self == Self::First { 1 } else { 3 }
    }
}
