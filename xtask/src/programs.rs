//! Runs other programs for the tasks.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::Result;

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// What the command prints on standard output. It is an error if it fails.
pub fn output(command: &mut Command) -> Result<String> {
    match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8(output.stdout)?),
        Ok(output) => Err(format!("{command:?} failed with {}", output.status).into()),
        Err(error) => Err(format!("cannot run {command:?}: {error}").into()),
    }
}

/// Like [`output`], for a command whose output is of no use.
pub fn succeed(command: &mut Command) -> Result {
    output(command).map(drop)
}
