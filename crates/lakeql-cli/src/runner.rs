//! Runs statements one after another, and sends each result where it belongs.

use std::io::{IsTerminal, Write, stdout};
use std::ops::Range;
use std::time::Instant;

use indicatif::HumanCount;
use lakeql::format::TableStyle;
use lakeql::polars::prelude::DataFrame;
use lakeql::sql::split_statements;
use lakeql::{Engine, OutputFormat, ResultKind, Sql, WriteOptions};

use crate::failure::{Failure, has_color, printable, say, terminal_width};
use crate::interrupt::cancellable;
use crate::script::Script;
use crate::settings::Output;
use crate::spinner::Spinner;

/// How many rows a terminal gets by default: of a query, and of a list of tables or columns.
const QUERY_ROWS: usize = 40;
const LISTING_ROWS: usize = 1000;

pub struct Runner {
    pub engine: Engine,
    pub output: Output,
}

struct Statement<'a> {
    script: &'a Script,
    bytes: Range<usize>,
    sql: Sql,
    kind: ResultKind,
}

impl Runner {
    pub fn new(engine: Engine, output: Output) -> Self {
        Self { engine, output }
    }

    /// Runs the statements of all scripts, up to the first that fails.
    pub fn run(&self, scripts: &[Script]) -> Result<(), Failure> {
        let statements: Vec<_> = scripts.iter().flat_map(|it| self.statements(it)).collect();
        let has_result = |statement: &Statement| statement.kind != ResultKind::Effect;
        let last_result = statements.iter().rposition(has_result);
        if self.output.file.is_some() && last_result.is_none() {
            return Err(Failure::usage("-o needs a statement that gives a result"));
        }
        if let Some(format) = self.output.format.filter(|it| it.is_binary())
            && statements.iter().position(has_result) != last_result
        {
            return Err(
                Failure::usage(format!("{format} output holds only one result"))
                    .with_help("-o FILE writes the last one, and COPY writes any"),
            );
        }
        for (at, statement) in statements.iter().enumerate() {
            let started = Instant::now();
            self.run_one(statement, Some(at) == last_result)?;
            if self.output.timer {
                say(format!("time: {:.6} s", started.elapsed().as_secs_f64()));
            }
        }
        Ok(())
    }

    fn statements<'a>(&self, script: &'a Script) -> impl Iterator<Item = Statement<'a>> {
        split_statements(&script.text).into_iter().map(|bytes| {
            let sql = self.engine.sql(&script.text[bytes.clone()]);
            // A malformed statement gives its error when its turn comes.
            let kind = sql.result_kind().unwrap_or(ResultKind::Rows);
            Statement {
                script,
                bytes,
                sql,
                kind,
            }
        })
    }

    fn run_one(&self, statement: &Statement, is_last_result: bool) -> Result<(), Failure> {
        let progress = statement.sql.progress();
        let mut spinner = Spinner::start(move || match progress.rows_scanned() {
            0 => "working; Ctrl-C stops it".to_owned(),
            rows => format!("{} rows scanned; Ctrl-C stops it", HumanCount(rows)),
        });
        let file = self.output.file.as_ref().filter(|_| is_last_result);
        let is_for_people = matches!(self.output.format, None | Some(OutputFormat::Table));
        let text = cancellable(|token| {
            let sql = statement.sql.clone().cancel_on(token);
            match (statement.kind, file) {
                (ResultKind::Effect, _) => sql.collect().map(|_| None),
                (_, Some((path, options))) => sql.save(path, options).map(|_| None),
                (ResultKind::Text, _) if is_for_people => sql.collect().map(Some),
                (kind, _) => {
                    let out = spinner.until_output(stdout());
                    sql.write(out, &self.write_options(kind)).map(|_| None)
                }
            }
        });
        drop(spinner);
        let text =
            text.map_err(|it| Failure::in_script(&it, statement.script, &statement.bytes))?;
        text.as_ref().map_or(Ok(()), print_lines)
    }

    fn write_options(&self, kind: ResultKind) -> WriteOptions {
        let terminal = stdout().is_terminal();
        let (format, rows) = match (terminal, kind) {
            (true, ResultKind::Rows) => (OutputFormat::Table, QUERY_ROWS),
            (true, _) => (OutputFormat::Table, LISTING_ROWS),
            (false, _) => (OutputFormat::Csv, 0),
        };
        let mut options = WriteOptions::new(self.output.format.unwrap_or(format));
        options.terminal = terminal;
        options.table = TableStyle {
            width: terminal_width(&stdout()),
            max_rows: Some(self.output.max_rows.unwrap_or(rows)).filter(|rows| *rows > 0),
            color: has_color(&stdout()),
            ..TableStyle::default()
        };
        options
    }
}

fn print_lines(result: &DataFrame) -> Result<(), Failure> {
    let columns = result
        .columns()
        .iter()
        .filter_map(|column| column.str().ok());
    let lines = columns.flat_map(|column| column.iter().flatten());
    let text: String = lines.map(|line| printable(line) + "\n").collect();
    stdout()
        .write_all(text.as_bytes())
        .map_err(Failure::from_stdout)
}
