//! The shell's own commands, which start with a dot and need no semicolon.

use std::path::Path;

use lakeql::OutputFormat;

use crate::failure::{Failure, say};
use crate::runner::Runner;
use crate::script::Script;

pub const NAMES: &[&str] = &[
    ".format", ".help", ".maxrows", ".quit", ".read", ".schema", ".tables", ".timer",
];

const HELP: &str = "\
Statements end with a semicolon, and may span lines.

  SHOW TABLES;  SHOW SCHEMAS;     what there is
  DESCRIBE t;  SUMMARIZE t;       a table's columns, and their statistics
  FROM t LIMIT 10;                a first look; any unique end of a name will do
  FROM 'path/*.csv';              files that are not registered
  EXPLAIN ANALYZE query;          the plan, its time, and the files read and skipped
  COPY (query) TO 'out.parquet';  write a result
  FLUSH TABLES;                   find new and dropped tables

  .tables [PATTERN]               SHOW TABLES [LIKE 'PATTERN']
  .schema TABLE                   SHOW CREATE TABLE
  .format FORMAT                  table, csv, json, jsonl or markdown
  .maxrows N                      the most rows in a table; 0 shows all
  .timer on|off                   print each statement's time
  .read FILE                      run the statements in a file
  .quit                           leave, as Ctrl-D does

Tab completes, Up and Ctrl-R search the history, and Ctrl-C stops a statement.";

pub enum Next {
    Prompt,
    Quit,
}

/// The command's word and what follows it.
fn split(line: &str) -> (String, &str) {
    let line = line.trim().trim_end_matches(';');
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (word.to_lowercase(), rest.trim())
}

pub fn is_command(line: &str) -> bool {
    let (word, rest) = split(line);
    word.starts_with(['.', '\\']) || rest.is_empty() && ["help", "exit", "quit"].contains(&&*word)
}

pub fn run(line: &str, runner: &mut Runner) -> Result<Next, Failure> {
    let (word, argument) = split(line);
    let sql = |text: &str| runner.run(&[Script::typed(text)]);
    let usage = |form: &str| Failure::new(format!("write {word} {form}"));
    match (word.trim_start_matches(['.', '\\']), argument) {
        ("quit" | "exit" | "q", _) => return Ok(Next::Quit),
        ("help" | "?", _) => say(HELP),
        ("tables", "") => sql("SHOW TABLES")?,
        ("tables", like) => sql(&format!("SHOW TABLES LIKE '{}'", like.replace('\'', "''")))?,
        ("schema", "") => return Err(usage("TABLE")),
        ("schema", table) => sql(&format!("SHOW CREATE TABLE {table}"))?,
        ("read", "" | "-") => return Err(usage("FILE")),
        ("read", path) => runner.run(&[Script::from_file(Path::new(path))?])?,
        ("format" | "mode", format) => {
            let format = format
                .parse()
                .ok()
                .filter(|it: &OutputFormat| !it.is_binary());
            let format = format.ok_or_else(|| usage("table, csv, json, jsonl or markdown"))?;
            runner.output.format = Some(format);
        }
        ("maxrows", rows) => runner.output.max_rows = Some(rows.parse().map_err(|_| usage("N"))?),
        ("timer", "on" | "off") => runner.output.timer = argument == "on",
        ("timer", _) => return Err(usage("on or off")),
        _ => {
            return Err(Failure::new(format!("unknown command `{word}`"))
                .with_help(".help lists the commands"));
        }
    }
    Ok(Next::Prompt)
}
