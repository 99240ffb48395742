//! A process's connection to NATS, and what zones and gateways share.

pub(crate) mod bundle;
mod credentials;
pub(crate) mod member;
mod options;
pub(crate) mod record;
mod region;
pub(crate) mod roster;
pub(crate) mod store;

use std::fmt;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_nats::Client;
use async_nats::connection::State;
use futures_util::FutureExt;
use tokio::runtime::{self, Runtime};
use tokio::task::AbortHandle;

pub use self::options::Options;
pub use self::region::Region;
pub use self::roster::ZoneInfo;
pub use self::store::Owner;
use self::store::Store;
use crate::{Error, GlobalId};

/// The version of all that travels on subjects. Members of another do not hear each other.
const VERSION: u8 = 1;

/// How many messages of one subject wait for their reader. Further ones are dropped.
pub(crate) const QUEUED_MESSAGES: usize = 8192;

/// The longest that a call waits for NATS.
const PATIENCE: Duration = Duration::from_secs(10);

/// A connection to NATS, with the thread that serves it. It reconnects by itself. A [`Zone`](crate::Zone) or a
/// [`Gateway`](crate::Gateway) is started on it, and keeps it open.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    client: Client,
    store: Store,
    options: Options,
    thread: Thread,
}

/// A runtime that any thread may wait on or drop, also one of the game's own runtime.
struct Thread(Option<Runtime>);

/// Ends when it is dropped.
#[derive(Debug)]
pub(crate) struct Task(AbortHandle);

impl Cluster {
    /// Connects to NATS, and opens the cluster's bucket in JetStream or makes it. It waits up to 10 s.
    ///
    /// `urls` is one such as `nats://127.0.0.1:4222`, or several with commas between. `tls://` makes TLS a must. One may start
    /// with `USER:PASSWORD@` or `TOKEN@` after the scheme.
    pub fn connect(urls: &str, options: Options) -> Result<Self, Error> {
        options.validate()?;
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("purview-nats")
            .enable_all()
            .build();
        let thread = Thread(Some(runtime.map_err(purview_quic::Error::Io)?));
        let client = thread.wait(options.clone().connect(urls.to_owned()))?;
        let store = thread.wait(Store::open(client.clone(), options.name.clone()))?;
        Ok(Self(Arc::new(Shared { client, store, options, thread })))
    }

    /// The value that the first process to ask proposed under this name, such as a token that all zones accept. It stays in the
    /// store. This waits for NATS.
    pub fn agree(&self, name: &str, proposal: &[u8]) -> Result<Vec<u8>, Error> {
        options::check_name(name)?;
        Error::check_length("a proposal", proposal, self.max_payload())?;
        self.wait(self.store().agree(name.to_owned(), proposal.to_vec()))
    }

    /// Where the store says that an entity is. It knows those that were handed over or restored, and have not since been
    /// despawned or carried off under another. This waits for NATS.
    pub fn owner(&self, entity: GlobalId) -> Result<Option<Owner>, Error> {
        self.wait(self.store().owner(entity))
    }

    pub(crate) fn client(&self) -> &Client {
        &self.0.client
    }

    pub(crate) fn store(&self) -> Store {
        self.0.store.clone()
    }

    pub(crate) fn subject(&self, rest: impl fmt::Display) -> String {
        format!("{}.v{VERSION}.{rest}", self.0.options.name)
    }

    /// What one message may hold, with room left for any header.
    pub(crate) fn max_payload(&self) -> usize {
        self.0.client.max_payload().saturating_sub(256).max(1)
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> Task {
        self.0.thread.spawn(task)
    }

    pub(crate) fn wait<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.0.thread.wait(task)
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Cluster").field("name", &self.0.options.name).finish_non_exhaustive()
    }
}

/// Sends a message without waiting. If NATS is down or behind it is dropped, since it would be stale by the time it arrived.
pub(crate) fn publish(client: &Client, subject: String, message: Vec<u8>) {
    if client.connection_state() == State::Connected {
        tokio::task::coop::unconstrained(client.publish(subject, message.into())).now_or_never();
    }
}

impl Thread {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> Task {
        Task(self.0.as_ref().expect("it is there until the drop").spawn(task).abort_handle())
    }

    fn wait<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, outcome) = mpsc::channel();
        let _task = self.spawn(async move { _ = sender.send(task.await) });
        outcome.recv_timeout(PATIENCE).map_err(|_| Error::nats(format!("no answer in {PATIENCE:?}")))?
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
