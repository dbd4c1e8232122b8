//! The interactive shell.

mod commands;
mod completion;
mod editor;
mod highlighting;

use std::collections::BTreeMap;

use lakeql::{Engine, Registration};
use reedline::Signal;

use self::commands::Next;
use crate::failure::{Failure, say};
use crate::runner::Runner;
use crate::script::Script;

pub fn run(mut runner: Runner, found: &[Registration]) -> Result<(), Failure> {
    say(greeting(&runner.engine, found));
    let mut editor = editor::new(&runner.engine);
    loop {
        let signal = editor.read_line(&editor::Prompt).map_err(|error| {
            Failure::new(format!("cannot use this terminal: {error}"))
                .with_help("give the SQL with -c or -f")
        })?;
        let line = match signal {
            Signal::Success(line) => line,
            Signal::CtrlD => return Ok(()),
            _ => continue,
        };
        // History is a convenience, and a home that cannot be written is no reason to stop.
        _ = editor.sync_history();
        let outcome = match commands::is_command(&line) {
            true => commands::run(&line, &mut runner),
            false => runner.run(&[Script::typed(&line)]).map(|()| Next::Prompt),
        };
        match outcome {
            Ok(Next::Prompt) => {}
            Ok(Next::Quit) => return Ok(()),
            Err(failure) => failure.print(),
        }
    }
}

fn greeting(engine: &Engine, found: &[Registration]) -> String {
    let counted =
        |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let tables = engine.tables();
    let mut formats = BTreeMap::<_, usize>::new();
    for table in &tables {
        *formats.entry(&table.format).or_default() += 1;
    }
    let formats: Vec<_> = formats
        .iter()
        .map(|(format, n)| format!("{n} {format}"))
        .collect();
    let mut lines = vec![format!("lakeql {}", env!("CARGO_PKG_VERSION"))];
    lines.push(match tables.len() {
        0 => "No tables. Start with `lakeql FOLDER`, or read a file: FROM 'data.csv';".to_owned(),
        count => format!("Found {}: {}.", counted(count, "table"), formats.join(", ")),
    });
    let unclaimed: usize = found.iter().map(|it| it.unclaimed.len()).sum();
    if unclaimed > 0 {
        lines.push(format!(
            "In no table: {}, which -v lists.",
            counted(unclaimed, "file")
        ));
    }
    lines.push("Try SHOW TABLES; or .help. Tab completes; Ctrl-D quits.".to_owned());
    lines.join("\n")
}
