//! The `lakeql` command: reads its arguments, registers the lakes, and runs SQL or the shell.

mod args;
mod excerpt;
mod failure;
mod interrupt;
mod lakes;
mod logging;
mod piped;
mod runner;
mod script;
mod settings;
mod shell;
mod spinner;

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use lakeql::Engine;

use crate::args::Args;
use crate::failure::Failure;
use crate::runner::Runner;
use crate::script::Script;
use crate::settings::Settings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            let status = failure.exit_code();
            failure.print();
            status
        }
    }
}

/// By default Polars queues eight batches per core between two steps, and holds sixteen or more row
/// groups of a scan. When a later step is slower than the scan, those are most of the memory.
#[expect(unsafe_code, reason = "the environment is the only way to set this")]
fn shorten_polars_queues(args: &Args) {
    let mut sizes = vec![
        ("POLARS_DEFAULT_DISTRIBUTOR_BUFFER_SIZE", 1),
        ("POLARS_DEFAULT_LINEARIZER_BUFFER_SIZE", 1),
    ];
    // A remote store needs many row groups in flight to hide its latency.
    let has_url = std::env::args_os().any(|it| it.to_string_lossy().contains("://"));
    if !args.roots.is_empty() && !has_url {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        sizes.push(("POLARS_ROW_GROUP_PREFETCH_SIZE", 2 * cores));
    }
    for (name, size) in sizes {
        if std::env::var_os(name).is_none() {
            // SAFETY: only the arguments have been read so far, so there is no other thread.
            unsafe { std::env::set_var(name, size.to_string()) };
        }
    }
}

fn run() -> Result<(), Failure> {
    let matches = Args::command().get_matches();
    let args = Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Some(shell) = args.completions {
        return args::print_completions(shell);
    }
    shorten_polars_queues(&args);
    logging::start(args.verbose);
    let settings = Settings::new(&args)?;
    let mut scripts = Script::from_arguments(&matches)?;
    let has_own_stdin = !scripts.is_empty() && !args.files.iter().any(|it| it.as_os_str() == "-");
    if scripts.is_empty() && !stdin().is_terminal() {
        scripts.push(Script::from_stdin()?);
    }
    if scripts.is_empty() && settings.output.file.is_some() {
        return Err(Failure::usage("-o needs SQL from -c, -f or standard input"));
    }

    // Leaked, since freeing a large lake's tables would only delay the exit.
    let engine = Box::leak(Box::new(Engine::with_options(settings.engine)));
    let found = lakes::register(engine, &settings.lakes)?;
    interrupt::start(scripts.is_empty());
    let runner = Runner::new(engine.clone(), settings.output);
    if scripts.is_empty() {
        return shell::run(runner, &found);
    }
    let _spool = has_own_stdin.then(|| piped::register(engine, &scripts, &settings.lakes.options));
    runner.run(&scripts)
}
