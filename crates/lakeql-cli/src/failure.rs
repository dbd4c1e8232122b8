//! Why the command stops: what it then says on standard error, and its exit status.

use std::io::{self, IsTerminal, Write};
use std::ops::Range;
use std::process::ExitCode;

use lakeql::ErrorKind;
use lakeql::format::{WriteError, visible};
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource};

use crate::excerpt::Excerpt;
use crate::script::Script;

/// The exit status of a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

pub struct Failure {
    status: u8,
    message: String,
    help: Option<String>,
    place: Option<Excerpt>,
}

impl Failure {
    pub fn new(message: impl ToString) -> Self {
        Self {
            status: 1,
            message: message.to_string(),
            help: None,
            place: None,
        }
    }

    pub fn usage(message: impl ToString) -> Self {
        Self {
            status: 2,
            ..Self::new(message)
        }
    }

    /// The reader has seen enough, as `head` has. That ends the command, and is no error.
    fn closed_pipe() -> Self {
        Self {
            status: 0,
            ..Self::new("")
        }
    }

    pub fn from_stdout(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::closed_pipe(),
            _ => Self::new(format!("cannot write the result: {error}")),
        }
    }

    /// The failure of the statement at these bytes of a script.
    pub fn in_script(error: &lakeql::Error, script: &Script, statement: &Range<usize>) -> Self {
        let mut failure = Self::from(error);
        let span = error
            .span()
            .map(|it| statement.start + it.start..statement.start + it.end);
        // In a file, even an error without a place should say which statement it was.
        let first_word = script.text[statement.clone()]
            .split_whitespace()
            .next()
            .unwrap_or("");
        let start = statement.start..statement.start + first_word.len();
        let span = span.or((script.name.is_some() && failure.status == 1).then_some(start));
        failure.place = span.and_then(|span| Excerpt::new(script, span));
        failure
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn exit_code(&self) -> ExitCode {
        self.status.into()
    }

    pub fn print(self) {
        if self.status == 0 {
            return;
        }
        let mut diagnostic = MietteDiagnostic::new(printable(&self.message));
        diagnostic.help = self.help.as_deref().map(printable);
        let report = match self.place {
            Some(Excerpt { name, text, span }) => {
                let report =
                    miette::Report::new(diagnostic.with_label(LabeledSpan::underline(span)));
                match name {
                    Some(name) => report.with_source_code(NamedSource::new(name, text)),
                    None => report.with_source_code(text),
                }
            }
            None => miette::Report::new(diagnostic),
        };
        let mut theme = match has_color(&io::stderr()) {
            true => GraphicalTheme::unicode(),
            false => GraphicalTheme::none(),
        };
        theme.characters.error = "error:".into();
        let mut text = String::new();
        // Wrapped lines would break paths apart.
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        _ = handler.render_report(&mut text, report.as_ref());
        say(text.trim());
    }
}

impl From<&lakeql::Error> for Failure {
    fn from(error: &lakeql::Error) -> Self {
        if error.downcast_ref().is_some_and(WriteError::is_broken_pipe) {
            return Self::closed_pipe();
        }
        Self {
            status: if error.kind() == ErrorKind::Cancelled {
                INTERRUPTED
            } else {
                1
            },
            help: error
                .help()
                .map(str::to_owned)
                .or_else(|| how_to_set(error)),
            ..Self::new(error)
        }
    }
}

/// The formats' errors name the option that settles them, and only the command knows its flag.
fn how_to_set(error: &lakeql::Error) -> Option<String> {
    let message = error.to_string();
    let (_, advice) = message.split_once("; set `")?;
    let (key, value) = advice
        .split('`')
        .step_by(2)
        .find_map(|it| it.split_once('='))?;
    let table = error
        .table()
        .map_or("TABLE".to_owned(), ToString::to_string);
    let option = format!("{table}:{key}={value}").replace('\'', r"'\''");
    Some(format!(
        "start lakeql with --read-option '{option}', or pass {key} => '{value}' to a read_ function"
    ))
}

/// The text with its lines kept and every other control character made visible.
pub fn printable(text: &str) -> String {
    text.lines().map(visible).collect::<Vec<_>>().join("\n")
}

/// Prints a line on standard error. Unlike `eprintln!`, it does not panic if nobody listens.
pub fn say(line: impl std::fmt::Display) {
    _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn has_color(stream: &impl IsTerminal) -> bool {
    let is_set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    stream.is_terminal()
        && is_set("NO_COLOR").is_none()
        && is_set("TERM").is_none_or(|it| it != "dumb")
}

pub fn terminal_width(stream: &impl IsTerminal) -> Option<usize> {
    let size = stream.is_terminal().then(crossterm::terminal::size)?.ok()?;
    (size.0 > 0).then_some(size.0.into())
}
