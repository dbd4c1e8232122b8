//! The threads on which storage requests run.

use std::cell::Cell;
use std::sync::LazyLock;

use rayon::prelude::*;
use tokio::runtime::{Builder, Handle, Runtime};

thread_local! {
    static OWN_THREAD: Cell<bool> = const { Cell::new(false) };
}

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .thread_name("lakeql-io")
        .on_thread_start(|| OWN_THREAD.set(true))
        .enable_all()
        .build()
        .expect("the operating system refused the threads of the I/O runtime")
});

/// The shared multi-threaded runtime, with I/O and timers. It starts on first use.
pub fn runtime() -> &'static Handle {
    RUNTIME.handle()
}

/// Waits for a future on the shared [`runtime`].
///
/// Any thread may call it, including one that is running a Tokio runtime of either flavour.
pub fn block_on<F>(future: F) -> F::Output
where
    F: Future + Send,
    F::Output: Send,
{
    if Handle::try_current().is_err() {
        return runtime().block_on(future);
    }
    if OWN_THREAD.get() {
        // Hands this worker's tasks to another thread, as the future may wait for one of them.
        return tokio::task::block_in_place(|| runtime().block_on(future));
    }
    // Tokio does not let a thread enter a second runtime.
    let span = tracing::Span::current();
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| span.in_scope(|| runtime().block_on(future)));
        waiter
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// How many blocking requests [`concurrently`] keeps in flight.
const REQUESTS: usize = 32;

static WAITERS: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(REQUESTS);
    pool.thread_name(|_| "lakeql-request".into()).build().ok()
});

/// Runs blocking work on every item and returns the results in order: on all cores, or, if the
/// work waits for a `remote` store, many requests at a time. Calls may nest.
pub fn concurrently<T: Sync, R: Send>(
    remote: bool,
    items: &[T],
    work: impl Fn(&T) -> R + Send + Sync,
) -> Vec<R> {
    if items.len() < 2 {
        return items.iter().map(work).collect();
    }
    match remote.then(|| WAITERS.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(work).collect()),
        None => items.par_iter().map(work).collect(),
    }
}
