//! DuckDB, in a Python process.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use lakeql_fixtures::{TextRows, value_text};

use crate::Result;

pub struct DuckDb {
    process: Child,
    questions: ChildStdin,
    replies: BufReader<ChildStdout>,
}

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Reply {
    Rows {
        floats: Vec<bool>,
        rows: Vec<Vec<Option<String>>>,
    },
    Failure {
        error: String,
    },
}

impl DuckDb {
    pub fn start(python: &Path) -> Result<Self> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("oracle/answer.py");
        let mut process = Command::new(python)
            .arg(script)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", python.display()))?;
        let (questions, replies) = process
            .stdin
            .take()
            .zip(process.stdout.take())
            .ok_or("Python has no pipes")?;
        Ok(Self {
            process,
            questions,
            replies: BufReader::new(replies),
        })
    }

    pub fn answer(&mut self, sql: &str) -> Result<TextRows> {
        writeln!(self.questions, "{}", serde_json::to_string(sql)?)?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        match serde_json::from_str(&line)
            .map_err(|_| "FATAL: DuckDB has stopped; is it installed for this Python?")?
        {
            Reply::Rows { floats, rows } => Ok(rows
                .iter()
                .map(|row| {
                    row.iter()
                        .zip(&floats)
                        .map(|(text, float)| value_text(text.as_deref(), *float))
                        .collect()
                })
                .collect()),
            Reply::Failure { error } => Err(error.into()),
        }
    }
}

impl Drop for DuckDb {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
