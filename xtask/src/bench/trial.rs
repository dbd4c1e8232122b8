//! Runs one workload: every query on every contestant, each answer checked.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Args;
use super::answers::{self, Answer};
use super::bucket::{self, Bucket};
use super::contestants::{Contestant, Round, Sample};
use super::setup::Setup;
use super::workloads::Workload;
use crate::Result;

pub struct Trial<'a> {
    pub args: &'a Args,
    pub setup: &'a Setup,
    pub workload: &'a Workload,
    pub folder: PathBuf,
    pub bucket: Option<Bucket>,
}

/// One contestant's best sample of one query, by [`Round`].
pub type Samples = [Option<Sample>; Round::ALL.len()];

pub struct Outcome {
    pub workload: String,
    pub contestants: Vec<Contestant>,
    /// For each query, its name and each contestant's samples.
    pub queries: Vec<(String, Vec<Samples>)>,
    /// The queries on which a peer failed or gave another answer.
    pub notes: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    samples: Samples,
    answer: Answer,
    failure: Option<String>,
}

impl Trial<'_> {
    /// The lake's path or URL.
    pub fn root(&self) -> String {
        match &self.bucket {
            Some(_) => format!("s3://{}/{}", bucket::NAME, self.workload.lake),
            None => self.folder.display().to_string(),
        }
    }

    pub fn run(&self) -> Result<Outcome> {
        for file in bucket::files_below(&self.folder)? {
            // Warms the file cache.
            io::copy(&mut fs::File::open(file)?, &mut io::sink())?;
        }
        let mut outcome = Outcome {
            workload: self.workload.name.clone(),
            contestants: Contestant::all_for(self.workload, !self.args.quick),
            queries: Vec::new(),
            notes: Vec::new(),
        };
        let mut queries = self.setup.queries(self.workload.queries)?;
        if queries.len() > 1 && !self.args.queries.is_empty() {
            queries.retain(|(name, _)| self.args.queries.contains(name));
        }
        let mut failures = Vec::new();
        for (name, sql) in queries {
            let records = outcome
                .contestants
                .iter()
                .map(|it| self.record(*it, &name, &sql));
            let mut records: Vec<_> = records.collect::<Result<_>>()?;
            match judge(&outcome.contestants, &mut records) {
                Ok(notes) => outcome
                    .notes
                    .extend(notes.iter().map(|it| format!("{name}: {it}"))),
                Err(error) => failures.push(format!("{name}: {error}")),
            }
            outcome
                .queries
                .push((name, records.iter().map(|it| it.samples).collect()));
        }
        match failures.is_empty() {
            true => Ok(outcome),
            false => Err(failures.join("\n").into()),
        }
    }

    fn record(&self, contestant: Contestant, query: &str, sql: &str) -> Result<Record> {
        let folder = self
            .setup
            .dir
            .join("results")
            .join(&self.workload.name)
            .join(query);
        fs::create_dir_all(&folder)?;
        let file = |extension| folder.join(format!("{}.{extension}", contestant.label()));
        if self.args.quick && contestant.is_peer() && file("json").exists() {
            return Ok(serde_json::from_slice(&fs::read(file("json"))?)?);
        }
        let record = self.best_of_tries(contestant, sql, &file("csv"));
        let record = record.unwrap_or_else(|error| Record {
            failure: Some(error.to_string()),
            ..Record::default()
        });
        fs::write(file("json"), serde_json::to_vec(&record)?)?;
        Ok(record)
    }

    fn best_of_tries(&self, contestant: Contestant, sql: &str, answers: &Path) -> Result<Record> {
        let mut record = Record::default();
        let rounds = &Round::ALL[..if self.args.quick { 2 } else { Round::ALL.len() }];
        for &round in rounds
            .iter()
            .filter(|round| contestant.takes_part_in(**round))
        {
            // A round of repeats is the best of two already.
            for _ in 0..if round == Round::First {
                self.args.tries
            } else {
                1
            } {
                let sample = contestant.measure(self, round, sql, answers)?;
                let best = &mut record.samples[round as usize];
                *best = best
                    .filter(|best| best.seconds < sample.seconds)
                    .or(Some(sample));
            }
            let mut results = answers::read(answers, round.runs())?;
            if round == Round::First {
                record.answer = results.remove(0);
            }
            if !contestant.is_peer() && !results.iter().all(|it| answers::agree(it, &record.answer))
            {
                return Err("a repeat gave another answer than the first run".into());
            }
        }
        Ok(record)
    }
}

/// Fails unless a peer confirms lakeql's answer. A peer that does not is left without samples.
fn judge(contestants: &[Contestant], records: &mut [Record]) -> Result<Vec<String>> {
    let expected = records[0].answer.clone();
    let (mut notes, mut is_confirmed) = (Vec::new(), false);
    for (contestant, record) in contestants.iter().zip(records) {
        let differs = !answers::agree(&record.answer, &expected);
        let fault = record
            .failure
            .take()
            .or(differs.then(|| "its answer differs".to_owned()));
        let Some(fault) = fault else {
            is_confirmed |= contestant.is_peer();
            continue;
        };
        let note = format!("{}: {fault}", contestant.label());
        if !contestant.is_peer() {
            return Err(note.into());
        }
        record.samples = Samples::default();
        notes.push(note);
    }
    match is_confirmed {
        true => Ok(notes),
        false => Err(format!("no peer confirms the answer ({})", notes.join("; ")).into()),
    }
}
