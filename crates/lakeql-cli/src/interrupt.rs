//! Ctrl-C: cancels the running statement, so that a half-written file is cleared away and the
//! shell stays. Outside the shell, with none running or a second time, it ends the process.

use lakeql::CancellationToken;
use parking_lot::Mutex;

use crate::failure::INTERRUPTED;

static RUNNING: Mutex<Option<CancellationToken>> = Mutex::new(None);

pub fn start(in_shell: bool) {
    // Without a handler, Ctrl-C still ends the process.
    _ = ctrlc::set_handler(move || match RUNNING.lock().take() {
        Some(statement) => statement.cancel(),
        None if in_shell => {}
        None => std::process::exit(INTERRUPTED.into()),
    });
}

/// Runs `work` with a token that Ctrl-C cancels.
pub fn cancellable<T>(work: impl FnOnce(&CancellationToken) -> T) -> T {
    let token = CancellationToken::new();
    *RUNNING.lock() = Some(token.clone());
    let outcome = work(&token);
    *RUNNING.lock() = None;
    outcome
}
