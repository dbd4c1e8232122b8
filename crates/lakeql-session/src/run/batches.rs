//! A result as a stream of batches, of which only a few are in memory at a time.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream, Stream, StreamExt};
use polars::prelude::{DataFrame, SchemaRef};
use tokio_util::sync::CancellationToken;

use super::Sql;
use super::workers::{catching_panics, ended_early, spawn};
use crate::{Error, Result};

/// How many batches may wait for the reader.
const BACKLOG: usize = 2;

pub(super) enum Event {
    /// The rows that follow have this schema, and any rows before it are void.
    Start(SchemaRef),
    Rows(DataFrame),
    End,
}

/// Until when the reader can take back what it has been sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Restart {
    BeforeRows,
    AnyTime,
}

/// The reading end of a running statement. Dropping it cancels the statement.
pub(super) struct Feed {
    events: flume::Receiver<Result<Event>>,
    cancellation: CancellationToken,
}

impl Feed {
    pub fn start(sql: Sql, restart: Restart) -> Self {
        let sql = sql.with_own_cancellation();
        let cancellation = sql.cancellation.clone();
        let (sender, events) = flume::bounded(BACKLOG);
        drop(spawn(move || {
            let outcome = catching_panics(|| send_rows(&sql, restart, &sender));
            _ = sender.send(outcome.map(|()| Event::End));
            Ok(())
        }));
        Self {
            events,
            cancellation,
        }
    }

    pub async fn next(&self) -> Result<Event> {
        let event = self
            .cancellation
            .run_until_cancelled(self.events.recv_async());
        let event = event.await.ok_or_else(Error::cancelled)?;
        event.map_err(|_| ended_early())?
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.cancellation.cancel();
    }
}

fn send_rows(sql: &Sql, restart: Restart, sender: &flume::Sender<Result<Event>>) -> Result<()> {
    let sent = Arc::new(AtomicBool::new(false));
    let may_repeat = || restart == Restart::AnyTime || !sent.load(Ordering::Relaxed);
    sql.run(may_repeat, |frame, schema| {
        _ = sender.send(Ok(Event::Start(schema)));
        let (sender, sent) = (sender.clone(), sent.clone());
        Ok(sql.stream_frame(frame, move |rows| {
            sent.store(true, Ordering::Relaxed);
            sender.send(Ok(Event::Rows(rows))).is_ok()
        })?)
    })
}

/// The batches of a result, in order, as a [`Stream`]. After an error there are no more.
pub struct BatchStream {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<DataFrame>>,
}

impl BatchStream {
    /// Waits for the first rows, since the schema is not final before them.
    pub(super) async fn new(feed: Feed) -> Result<Self> {
        let mut schema = SchemaRef::default();
        let first = loop {
            match feed.next().await? {
                Event::Start(started) => schema = started,
                Event::Rows(rows) => break rows,
                Event::End => {
                    let batches = stream::empty().boxed();
                    return Ok(Self { schema, batches });
                }
            }
        };
        let rest = stream::try_unfold(feed, |feed| async move {
            Ok(match feed.next().await? {
                Event::Rows(rows) => Some((rows, feed)),
                Event::Start(_) | Event::End => None,
            })
        });
        let batches = stream::iter([Ok(first)]).chain(rest).fuse().boxed();
        Ok(Self { schema, batches })
    }

    /// The columns of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }
}

impl Stream for BatchStream {
    type Item = Result<DataFrame>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

/// The batches of a result, in order, as an [`Iterator`]. After an error there are no more.
pub struct Batches(BatchStream);

impl Batches {
    pub(super) fn new(stream: BatchStream) -> Self {
        Self(stream)
    }

    /// The columns of every batch.
    pub fn schema(&self) -> &SchemaRef {
        self.0.schema()
    }
}

impl Iterator for Batches {
    type Item = Result<DataFrame>;

    fn next(&mut self) -> Option<Self::Item> {
        pollster::block_on(self.0.next())
    }
}
