//! A zone's traffic with the store, in the background: it writes what the zone has decided, and watches for what is handed to it.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use async_nats::Client;
use futures_util::{StreamExt, stream};
use serde_bytes::ByteBuf;
use tokio::sync::{mpsc, oneshot};
use tokio::time;

use crate::cluster::Task;
use crate::cluster::store::{Ownership, State, Store};
use crate::{Cluster, Error, GlobalId};

const RETRY: Duration = Duration::from_millis(50);

const WRITES_AT_ONCE: usize = 64;

/// How long a key is kept whose entity is gone, or was not restored. Until then it shuts out repeated writes and old saves.
const RETENTION: Duration = Duration::from_hours(1);

#[derive(Debug)]
pub(super) enum News {
    /// The flag says that it was there before this run began.
    Arrival(GlobalId, ByteBuf, bool),
    /// With its count of hops.
    Departed(GlobalId, u32),
    Replaced,
}

type Writes = Vec<(GlobalId, Ownership)>;

#[derive(Debug)]
pub(super) struct Ledger {
    /// What the next flush hands to the writer.
    unflushed: Writes,
    /// The way to the writer, and its word that it has finished.
    writer: Option<(mpsc::UnboundedSender<Writes>, oneshot::Receiver<()>)>,
    news: mpsc::UnboundedReceiver<News>,
    _tasks: [Task; 3],
    cluster: Cluster,
}

impl Ledger {
    /// `began` is the store's revision at the start of the run.
    pub fn start(cluster: &Cluster, zone: u16, run: u32, began: u64) -> Self {
        let ((tell, news), (writes, queue), (done, is_done)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel(), oneshot::channel());
        let run = Run { store: cluster.store(), zone, run, tell };
        let (obsolete, to_purge) = mpsc::unbounded_channel();
        let watcher = cluster.spawn(run.clone().watch(cluster.client().clone(), began, obsolete));
        let purger = cluster.spawn(purge(cluster.store(), to_purge));
        let writer = cluster.spawn(async move {
            run.write(queue).await;
            drop(done);
        });
        Self {
            unflushed: Vec::new(),
            writer: Some((writes, is_done)),
            news,
            _tasks: [watcher, writer, purger],
            cluster: cluster.clone(),
        }
    }

    pub fn write(&mut self, entity: GlobalId, ownership: Ownership) {
        self.unflushed.push((entity, ownership));
    }

    pub fn flush(&mut self) {
        if let (Some((writer, _)), false) = (&self.writer, self.unflushed.is_empty()) {
            _ = writer.send(std::mem::take(&mut self.unflushed));
        }
    }

    pub fn news(&mut self) -> Option<News> {
        self.news.try_recv().ok()
    }
}

impl Drop for Ledger {
    /// Waits for the writes, so that a zone which is stopped loses no hand-over.
    fn drop(&mut self) {
        self.flush();
        if let Some((writer, is_done)) = self.writer.take() {
            drop(writer);
            _ = self.cluster.wait(async { Ok(is_done.await) });
        }
    }
}

#[derive(Clone)]
struct Run {
    store: Store,
    zone: u16,
    run: u32,
    tell: mpsc::UnboundedSender<News>,
}

impl Run {
    /// The order is what keeps an entity from having two owners. An arrival is recorded before anything leaves, since it may leave
    /// under another root, and a later run would otherwise take it in again. Nothing leaves once a later run has begun.
    async fn write(self, mut queue: mpsc::UnboundedReceiver<Writes>) {
        let mut batches = Vec::new();
        while queue.recv_many(&mut batches, usize::MAX).await > 0 {
            let (departures, others): (Writes, Writes) = batches
                .drain(..)
                .flatten()
                .partition(|(_, ownership)| matches!(ownership.state, State::InTransit(_)));
            stream::iter(others).for_each_concurrent(WRITES_AT_ONCE, |write| self.advance(write)).await;
            if !departures.is_empty() && self.confirm().await.is_none() {
                return;
            }
            stream::iter(departures).for_each_concurrent(WRITES_AT_ONCE, |write| self.advance(write)).await;
        }
    }

    /// Gives a revision up to which this was the latest run, or tells the zone that it has been replaced.
    async fn confirm(&self) -> Option<u64> {
        let revision = insist(|| self.store.confirm_run(self.zone, self.run)).await;
        if revision.is_none() {
            _ = self.tell.send(News::Replaced);
        }
        revision
    }

    async fn advance(&self, (entity, ownership): (GlobalId, Ownership)) {
        insist(|| self.store.advance(entity, &ownership)).await;
        if matches!(ownership.state, State::InTransit(_)) {
            _ = self.tell.send(News::Departed(entity, ownership.hops));
        }
    }

    /// Reads each revision once. The watch starts anew from the next revision after every reconnection, which its consumer does
    /// not survive.
    ///
    /// What is handed over after a later run has begun is left to that run, which would otherwise miss it, or take it in as well.
    async fn watch(self, client: Client, began: u64, obsolete: mpsc::UnboundedSender<Obsolete>) {
        let connections = || client.statistics().connects.load(Ordering::Relaxed);
        let (mut next, mut confirmed, mut timer) = (1, began, time::interval(4 * RETRY));
        loop {
            let connection = connections();
            let mut changes = insist(|| self.store.changes_from(next)).await;
            while connection == connections() {
                let entry = tokio::select! {
                    change = changes.next() => if let Some(Ok(entry)) = change { entry } else { break },
                    _ = timer.tick() => continue,
                };
                let is_new = entry.revision >= next;
                next = next.max(entry.revision + 1);
                match Ownership::of(&entry).filter(|(_, ownership)| is_new && ownership.zone == self.zone) {
                    Some((entity, Ownership { state: State::InTransit(bytes), .. })) => {
                        if entry.revision > confirmed {
                            let Some(revision) = self.confirm().await else { return };
                            confirmed = revision;
                        }
                        _ = self.tell.send(News::Arrival(entity, bytes, entry.revision < began));
                    }
                    Some((_, Ownership { state: State::Held(run), .. })) if run >= self.run => {}
                    Some((entity, _)) => {
                        _ = obsolete.send((Instant::now() + RETENTION, entity, entry.revision))
                    }
                    None => {}
                }
            }
            time::sleep(RETRY).await;
        }
    }
}

/// When to remove an entity's key, if it still has that revision.
type Obsolete = (Instant, GlobalId, u64);

async fn purge(store: Store, mut keys: mpsc::UnboundedReceiver<Obsolete>) {
    while let Some((due, entity, revision)) = keys.recv().await {
        time::sleep_until(due.into()).await;
        // If that fails, the zone's next run finds the key again.
        _ = store.forget(entity, revision).await;
    }
}

async fn insist<T, F: Future<Output = Result<T, Error>>>(attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(_) => time::sleep(RETRY).await,
        }
    }
}
