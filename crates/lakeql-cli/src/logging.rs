//! Sends warnings to standard error, and with `-v` or `RUST_LOG` the tracing spans too.

use std::fmt;
use std::io::{IsTerminal, stderr};

use lakeql::format::visible;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::format::{FmtSpan, Writer};
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::failure::has_color;

const OURS: &str = "lakeql";

pub fn start(verbose: bool) {
    let ours = |level| Targets::new().with_target(OURS, level);
    let chosen = std::env::var("RUST_LOG").ok().filter(|it| !it.is_empty());
    let chosen = chosen.and_then(|it| it.parse::<Targets>().ok());
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(stderr)
        .log_internal_errors(false);
    let lines = match chosen.or(verbose.then(|| ours(Level::DEBUG))) {
        // Other libraries make no promise to keep credentials out of their logs.
        Some(targets) => (lines.with_ansi(has_color(&stderr())))
            .with_timer(uptime())
            .with_span_events(FmtSpan::CLOSE)
            .with_filter(filter_fn(move |it| {
                it.target().starts_with(OURS)
                    && (*it.level() <= Level::WARN || targets.would_enable(it.target(), it.level()))
            }))
            .boxed(),
        None => lines
            .event_format(Warning)
            .with_filter(ours(Level::WARN))
            .boxed(),
    };
    _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines));

    // The engine reports a panic as an error, so a worker's own print would say it twice.
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let is_main = std::thread::current().name() == Some("main");
        if verbose || is_main || std::env::var_os("RUST_BACKTRACE").is_some_and(|it| it != "0") {
            print(panic);
        }
    }));
}

struct Warning;

impl<S, N> FormatEvent<S, N> for Warning
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        // A spinner may stand on the line.
        let clear = if stderr().is_terminal() {
            "\r\x1b[K"
        } else {
            ""
        };
        writeln!(line, "{clear}warning: {}", visible(&message))
    }
}
