//! Prints the figures as Markdown tables. A ratio is the fastest peer's time over lakeql's.

use super::contestants::{Round, Sample};
use super::trial::{Outcome, Samples};

type Queries = [(String, Vec<Samples>)];

impl Outcome {
    /// The sum of times and requests, and the highest peak. Where a peer has no right answer, it
    /// gets the time of the fastest peer that has, so that its failure is never lakeql's gain.
    fn total(&self, queries: &Queries, contestant: usize, round: Round) -> Option<Sample> {
        let own = |samples: &[Samples], at: usize| samples[at][round as usize];
        queries
            .iter()
            .find_map(|(_, samples)| own(samples, contestant))?;
        queries
            .iter()
            .try_fold(Sample::default(), |total, (_, samples)| {
                let fastest = || {
                    self.peers()
                        .filter_map(|at| own(samples, at))
                        .min_by(by_time)
                };
                let sample = own(samples, contestant).or_else(fastest)?;
                Some(Sample {
                    seconds: total.seconds + sample.seconds,
                    peak_bytes: total.peak_bytes.max(sample.peak_bytes),
                    requests: total.requests + sample.requests,
                })
            })
    }

    fn peers(&self) -> impl Iterator<Item = usize> {
        (0..self.contestants.len()).filter(|at| self.contestants[*at].is_peer())
    }

    fn fastest_peer(&self, queries: &Queries, round: Round) -> Option<(&str, Sample)> {
        let total = |at: usize| {
            Some((
                self.contestants[at].label(),
                self.total(queries, at, round)?,
            ))
        };
        self.peers()
            .filter_map(total)
            .min_by(|a, b| by_time(&a.1, &b.1))
    }

    /// The command line against the fastest peer.
    fn comparison(&self, name: &str, queries: &Queries) -> Vec<String> {
        let mut cells = vec![name.to_owned()];
        for round in [Round::First, Round::Again] {
            let (ours, peer) = (
                self.total(queries, 0, round),
                self.fastest_peer(queries, round),
            );
            cells.extend([
                time(ours),
                peer.map_or(String::new(), |(label, it)| {
                    format!("{} ({label})", time(Some(it)))
                }),
                ratio(ours, peer.map(|it| it.1)),
            ]);
        }
        let ours = self.total(queries, 0, Round::First).unwrap_or_default();
        let peer = self
            .fastest_peer(queries, Round::First)
            .unwrap_or_default()
            .1;
        cells.push(format!("{} / {}", megabytes(ours), megabytes(peer)));
        cells.push(match ours.requests {
            0 => String::new(),
            requests => format!("{requests} / {}", peer.requests),
        });
        cells
    }
}

const COMPARISON: &str = "|first|fastest peer|ratio|again|fastest peer|ratio|peak MB, ours / peer's|requests, ours / peer's";

pub fn print_workload(outcome: &Outcome, each_query: bool) {
    let queries = &outcome.queries[..];
    let row = |at: usize| {
        let contestant = outcome.contestants[at];
        let total = |round| outcome.total(queries, at, round);
        let against_peers = |round| {
            let peer = outcome
                .fastest_peer(queries, round)
                .filter(|_| !contestant.is_peer());
            ratio(total(round), peer.map(|it| it.1))
        };
        let first = total(Round::First);
        vec![
            contestant.label().to_owned(),
            time(first),
            against_peers(Round::First),
            time(total(Round::Again)),
            against_peers(Round::Again),
            time(total(Round::AgainByDefault)),
            time(total(Round::AgainUncached)),
            time(total(Round::AgainInMemory)),
            first.map(megabytes).unwrap_or_default(),
            first
                .filter(|it| it.requests > 0)
                .map(|it| it.requests.to_string())
                .unwrap_or_default(),
        ]
    };
    println!("\n## {}", outcome.workload);
    print_table(
        "|first|ratio|again|ratio|again, not pinned|again, no cache|again, in memory|peak MB|requests",
        (0..outcome.contestants.len()).map(row),
    );
    if each_query && queries.len() > 1 {
        print_table(
            COMPARISON,
            queries.chunks(1).map(|it| outcome.comparison(&it[0].0, it)),
        );
    }
    outcome.notes.iter().for_each(|note| println!("- {note}"));
}

pub fn print_summary(outcomes: &[Outcome]) {
    println!("\n## The command line against the fastest peer");
    print_table(
        COMPARISON,
        outcomes
            .iter()
            .map(|it| it.comparison(&it.workload, &it.queries)),
    );
}

fn print_table(headings: &str, rows: impl Iterator<Item = Vec<String>>) {
    let headings: Vec<_> = headings.split('|').map(str::to_owned).collect();
    let rule = vec!["---".to_owned(); headings.len()];
    let rows: Vec<_> = [headings, rule].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    println!();
    for row in &rows {
        let cells = row
            .iter()
            .enumerate()
            .map(|(at, cell)| format!("{cell:0$}", width(at)));
        println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
    }
}

fn by_time(a: &Sample, b: &Sample) -> std::cmp::Ordering {
    a.seconds.total_cmp(&b.seconds)
}

fn time(sample: Option<Sample>) -> String {
    match sample.map(|it| it.seconds) {
        None => String::new(),
        Some(seconds @ 1.0..) => format!("{seconds:.2} s"),
        Some(seconds @ 0.01..) => format!("{:.0} ms", seconds * 1e3),
        Some(seconds) => format!("{:.2} ms", seconds * 1e3),
    }
}

fn ratio(ours: Option<Sample>, peer: Option<Sample>) -> String {
    let both = ours.zip(peer);
    both.map_or(String::new(), |(ours, peer)| {
        format!("{:.2}x", peer.seconds / ours.seconds)
    })
}

fn megabytes(sample: Sample) -> String {
    (sample.peak_bytes / 1_000_000).to_string()
}
