//! One statement with its settings, and the forms in which its result can be had.

use std::io::Write;
use std::path::Path;

use lakeql_format::{OutputFormat, ResultWriter, WriteError, WriteOptions};
use lakeql_plan::{Parameters, type_name};
use lakeql_sql::{Statement, parse_statement};
use polars::prelude::{DataFrame, LazyFrame, Schema};
use tokio_util::sync::CancellationToken;

use super::batches::{Event, Feed, Restart};
use super::workers::{catching_panics, spawn};
use super::{BatchStream, Batches, Progress};
use crate::{Engine, Error, Result, ResultKind};

/// One statement, ready to run. [`Engine::sql`] makes it.
///
/// Dropping a future or a stream of its result cancels it.
#[derive(Clone)]
#[must_use = "a statement does nothing until its result is asked for"]
pub struct Sql {
    pub(crate) engine: Engine,
    pub(crate) text: String,
    pub(crate) parameters: Parameters,
    pub(crate) cancellation: CancellationToken,
    pub(crate) progress: Progress,
}

impl Sql {
    pub(crate) fn new(engine: Engine, text: String) -> Self {
        Self {
            engine,
            text,
            parameters: Parameters::new(),
            cancellation: CancellationToken::new(),
            progress: Progress::default(),
        }
    }

    /// Sets the values of `$1`, `?` and `$name`.
    pub fn parameters(mut self, parameters: Parameters) -> Self {
        self.parameters = parameters;
        self
    }

    /// Makes the statement fail with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled) as
    /// soon as `token` is cancelled. Its work stops at the next batch of rows.
    pub fn cancel_on(mut self, token: &CancellationToken) -> Self {
        self.cancellation = token.clone();
        self
    }

    /// A handle for watching the statement run.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// What the statement's result will be, told from its text alone.
    pub fn result_kind(&self) -> Result<ResultKind> {
        ResultKind::of(&self.text)
    }

    /// Plans a query without running it, or runs any other statement.
    ///
    /// Collect the frame on Polars' streaming engine. From then on, errors, panics and
    /// cancellation are the caller's to handle.
    pub fn lazy(self) -> Result<LazyFrame> {
        pollster::block_on(self.lazy_async())
    }

    /// Like [`lazy`](Self::lazy), on any async runtime.
    pub async fn lazy_async(self) -> Result<LazyFrame> {
        self.on_worker(|sql| sql.run(|| true, |frame, _| Ok(frame)))
            .await
    }

    /// Runs the statement and returns all of its rows. `CREATE`, `DROP` and `FLUSH TABLES` give a
    /// frame without columns.
    pub fn collect(self) -> Result<DataFrame> {
        pollster::block_on(self.collect_async())
    }

    /// Like [`collect`](Self::collect), on any async runtime.
    pub async fn collect_async(self) -> Result<DataFrame> {
        self.on_worker(|sql| sql.run(|| true, |frame, _| Ok(sql.collect_frame(frame)?)))
            .await
    }

    /// Runs the statement as far as its first rows. The rest are computed as they are asked for.
    pub fn batches(self) -> Result<Batches> {
        pollster::block_on(self.batches_async()).map(Batches::new)
    }

    /// Like [`batches`](Self::batches), on any async runtime.
    pub async fn batches_async(self) -> Result<BatchStream> {
        BatchStream::new(Feed::start(self, Restart::BeforeRows)).await
    }

    /// Streams the result to `out`, and returns the number of rows.
    pub fn write(self, out: impl Write + Send, options: &WriteOptions) -> Result<u64> {
        // A table is drawn only once all of its rows are known.
        let restart = match options.format {
            OutputFormat::Table => Restart::AnyTime,
            _ => Restart::BeforeRows,
        };
        let out = parking_lot::Mutex::new(out);
        self.encode(restart, options, |schema, options| {
            ResultWriter::new(Shared(&out), schema, options)
        })
    }

    /// Streams the result to a file that appears whole or not at all, and returns the number of
    /// rows. The path is the host's, so it is not confined.
    pub fn save(self, path: impl AsRef<Path>, options: &WriteOptions) -> Result<u64> {
        let path = path.as_ref();
        let is_device = path.metadata().is_ok_and(|old| !old.is_file());
        let restart = if is_device {
            Restart::BeforeRows
        } else {
            Restart::AnyTime
        };
        self.encode(restart, options, |schema, options| {
            ResultWriter::create(path, schema, options)
        })
    }

    fn encode<'a>(
        self,
        restart: Restart,
        options: &WriteOptions,
        open: impl Fn(&Schema, &WriteOptions) -> std::result::Result<ResultWriter<'a>, WriteError>,
    ) -> Result<u64> {
        let feed = Feed::start(self, restart);
        catching_panics(|| {
            let mut writer = None;
            loop {
                match (pollster::block_on(feed.next())?, &mut writer) {
                    (Event::Start(schema), writer) => {
                        let mut options = options.clone();
                        options.table.types = schema.iter_values().map(type_name).collect();
                        *writer = Some(open(&schema, &options)?);
                    }
                    (Event::Rows(rows), Some(writer)) => writer.write(&rows)?,
                    _ => return Ok(writer.map_or(Ok(0), ResultWriter::finish)?),
                }
            }
        })
    }

    /// A copy whose cancellation does not reach the caller's token.
    pub(super) fn with_own_cancellation(mut self) -> Self {
        self.cancellation = self.cancellation.child_token();
        self
    }

    pub(crate) fn check_cancellation(&self) -> Result<()> {
        match self.cancellation.is_cancelled() {
            true => Err(Error::cancelled()),
            false => Ok(()),
        }
    }

    async fn on_worker<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let sql = self.with_own_cancellation();
        let cancellation = sql.cancellation.clone();
        let cancel_on_drop = cancellation.drop_guard_ref();
        let text = sql.text.clone();
        let mut running = std::pin::pin!(spawn(move || work(&sql)));
        let outcome = match cancellation.run_until_cancelled(&mut running).await {
            Some(outcome) => outcome,
            // It stops at once too, and must be given the time to remove its unfinished file.
            None if matches!(parse_statement(&text), Ok(Statement::Copy { .. })) => running.await,
            None => Err(Error::cancelled()),
        };
        // A lazy frame may run parts of its plan later.
        cancel_on_drop.disarm();
        outcome
    }
}

/// One destination for the writers of a query that may start again.
struct Shared<'a, W>(&'a parking_lot::Mutex<W>);

impl<W: Write> Write for Shared<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.lock().flush()
    }
}
