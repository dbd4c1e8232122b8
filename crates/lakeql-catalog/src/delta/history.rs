//! The commits that a log still holds.

use lakeql_scan::read_each;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::log::{Log, commit_version};
use crate::LakehouseError;
use crate::lakehouse::history::Commit;

#[derive(Deserialize)]
struct Action {
    #[serde(rename = "commitInfo")]
    info: Option<Map<String, Value>>,
}

/// The commits up to `version`, newest first. As in time travel, a commit's time is the one that
/// it records as binding, or else its file's, and always later than the one before.
pub(super) fn commits(log: &Log, version: u64) -> Result<Vec<Commit>, LakehouseError> {
    let units = log.list(&log.folder(), "")?;
    let units: Vec<_> = (units.iter())
        .filter_map(|unit| Some((commit_version(unit.location.file_name())?, unit)))
        .filter(|it| it.0 <= version)
        .collect();
    let files: Vec<_> = units.iter().map(|it| &it.1.location).collect();
    let mut commits = read_each(&log.stores, &files, |at, bytes| {
        let actions = serde_json::Deserializer::from_slice(&bytes).into_iter::<Action>();
        let mut infos = actions.filter_map(|it| it.map(|action| action.info).transpose());
        let info = infos.next().transpose();
        let mut info = info.map_err(|error| LakehouseError::metadata(files[at], error))?;
        let mut take = |key| info.as_mut()?.remove(key);
        let (version, unit) = units[at];
        let binding = take("inCommitTimestamp").and_then(|it| it.as_i64());
        take("timestamp");
        Ok::<_, LakehouseError>(Commit {
            version: version as i64,
            millis: binding.unwrap_or(unit.modified.timestamp_millis()),
            operation: take("operation").and_then(|it| Some(it.as_str()?.to_owned())),
            details: info.map(|rest| Value::Object(rest).to_string()),
        })
    })?;
    let mut earliest = i64::MIN;
    for commit in &mut commits {
        commit.millis = commit.millis.max(earliest);
        earliest = commit.millis.saturating_add(1);
    }
    commits.reverse();
    Ok(commits)
}
