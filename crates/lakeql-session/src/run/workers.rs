//! The threads on which statements run.
//!
//! A thread of our own has the deep stack that a planner needs, belongs to no async runtime, and
//! lets the caller walk away from a cancelled statement. Idle threads are kept for the next one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

/// Only the pages that get used cost memory. The parser asks for 64 MB and more to be free.
const STACK_BYTES: usize = 256 << 20;
const MOST_IDLE: usize = 16;
/// How many tables are opened at once.
const SIDE_BY_SIDE: usize = 16;

type Worker = mpsc::Sender<Box<dyn FnOnce() + Send>>;

static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// Starts `work` at once. The future gives its outcome, and may be dropped.
pub(crate) fn spawn<T, F>(work: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> Result<T> + Send + 'static,
{
    let (reply, outcome) = flume::bounded(1);
    let idle = IDLE.lock().pop();
    match idle.map_or_else(start, Ok) {
        Ok(worker) => {
            let again = worker.clone();
            let subscriber = tracing::dispatcher::get_default(Clone::clone);
            let span = tracing::Span::current();
            _ = worker.send(Box::new(move || {
                let traced = || span.in_scope(|| catching_panics(work));
                let result = tracing::dispatcher::with_default(&subscriber, traced);
                // Idle before the reply, so that the caller's next statement finds this thread.
                rest(again);
                _ = reply.send(result);
            }));
        }
        Err(error) => _ = reply.send(Err(error)),
    }
    async move { outcome.recv_async().await.map_err(|_| ended_early())? }
}

/// Runs `work` and waits for it.
pub(crate) fn on_worker<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    pollster::block_on(spawn(work))
}

/// Runs `work` on several items at once, and returns the outcomes in order.
///
/// A work-stealing pool would not do: a thread that holds one table's binding could take up a
/// job that waits for the same binding.
pub(crate) fn map_on_workers<I, T>(
    items: Vec<I>,
    work: impl Fn(&I) -> Result<T> + Send + Sync + 'static,
) -> Vec<Result<T>>
where
    I: Send + Sync + 'static,
    T: Send + 'static,
{
    let count = items.len();
    let next = AtomicUsize::new(0);
    let drain = Arc::new(move || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let outcome = |at| (at, catching_panics(|| work(&items[at])));
        turns
            .take_while(|at| *at < count)
            .map(outcome)
            .collect::<Vec<_>>()
    });
    let helper = |_| {
        let drain = drain.clone();
        spawn(move || Ok(drain()))
    };
    let helpers: Vec<_> = (1..count.min(SIDE_BY_SIDE)).map(helper).collect();
    let mut outcomes = drain();
    for helper in helpers {
        // A helper that could not start took no item.
        outcomes.extend(pollster::block_on(helper).unwrap_or_default());
    }
    outcomes.sort_unstable_by_key(|(at, _)| *at);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

pub(crate) fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Err(from_panic(text.unwrap_or("a panic without a message")))
    })
}

fn from_panic(text: &str) -> Error {
    if let Some(error) = Error::from_row_limit(text) {
        return error;
    }
    Error::new(ErrorKind::Internal, format!("internal error: {text}"))
        .with_help("this is a fault in lakeql or a library that it uses")
}

pub(crate) fn ended_early() -> Error {
    Error::new(ErrorKind::Internal, "the statement's thread ended early")
}

fn start() -> Result<Worker> {
    let (worker, jobs): (Worker, _) = mpsc::channel();
    std::thread::Builder::new()
        .name("lakeql".into())
        .stack_size(STACK_BYTES)
        .spawn(move || jobs.into_iter().for_each(|job| job()))
        .map_err(|error| Error::new(ErrorKind::Limit, format!("cannot start a thread: {error}")))?;
    Ok(worker)
}

/// Keeps the thread for another job. One that is not kept ends when its channel closes.
fn rest(worker: Worker) {
    let mut idle = IDLE.lock();
    if idle.len() < MOST_IDLE {
        idle.push(worker);
    }
}
