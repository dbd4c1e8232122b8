//! Runs the `lakeql` binary as a user would.

mod arguments;
mod command;
mod failures;
#[cfg(unix)]
mod manual;
mod output;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod terminal;
