//! Compares results as text. Polars is kept out of this process, since a child's peak memory
//! starts from its parent's.

use std::path::Path;

use crate::Result;

pub type Answer = Vec<Vec<String>>;

/// The `count` results of a CSV file, each of which has a heading and as many rows as the others.
pub fn read(file: &Path, count: usize) -> Result<Vec<Answer>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_path(file)?;
    let mut lines = Vec::new();
    for record in reader.records() {
        lines.push(record?.iter().map(str::to_owned).collect::<Vec<_>>());
    }
    // A lone NULL is an empty line in one engine's CSV, and `""` in another's.
    lines.retain(|line| line != &[""]);
    if lines.is_empty() || lines.len() % count != 0 {
        return Err("the runs gave different numbers of rows".into());
    }
    Ok(lines
        .chunks(lines.len() / count)
        .map(|result| result[1..].to_vec())
        .collect())
}

/// Whether both hold the same rows in any order, with numbers equal to six digits.
pub fn agree(left: &Answer, right: &Answer) -> bool {
    let same_row = |a: &Vec<String>, b: &Vec<String>| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b))
    };
    // Most results are ordered, so a row's match is nearly always the last one left.
    let mut unmatched: Vec<_> = right.iter().rev().collect();
    let take_match = |row| {
        let found = unmatched.iter().rposition(|other| same_row(row, other));
        found.map(|at| unmatched.remove(at)).is_some()
    };
    left.len() == right.len() && left.iter().all(take_match)
}

fn same_value(left: &str, right: &str) -> bool {
    let close = |(a, b): (f64, f64)| (a - b).abs() <= 1e-6 * a.abs().max(b.abs()).max(1.0);
    left == right || left.parse().ok().zip(right.parse().ok()).is_some_and(close)
}
