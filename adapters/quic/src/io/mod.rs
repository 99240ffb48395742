//! The thread that serves the sockets, so that the game's own loop need not be async.

mod handle;
mod port;
mod socket;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use mio::{Events, Interest, Poll, Registry, Token};
use rayon::{ThreadPool, ThreadPoolBuilder};
use slab::Slab;

pub(crate) use self::handle::{Handle, Waker, WeakHandle};
pub(crate) use self::port::Port;
use self::socket::ReceiveBuffer;
use crate::link::End;

/// How long the thread stays on to tell peers that their connections are closed.
const LINGER: Duration = Duration::from_millis(300);

/// A thread with this many connections begins at most one pass in each [`PASS_INTERVAL`]. Waking costs more than a packet does.
const MANY_CONNECTIONS: usize = 16;
const PASS_INTERVAL: Duration = Duration::from_millis(1);

/// The network thread of a host, or of a connector and its clients. Dropping it closes their connections.
#[derive(Debug)]
pub(crate) struct Driver<E> {
    shared: Arc<Shared<E>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug)]
struct Shared<E> {
    waker: Arc<Waker>,
    new_ports: SegQueue<Port<E>>,
    is_stopping: AtomicBool,
}

impl<E: End> Driver<E> {
    /// With more than one thread, the connections of a port are served by a pool of that many.
    pub fn start(threads: usize) -> io::Result<Self> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry())?);
        let shared =
            Arc::new(Shared { waker, new_ports: SegQueue::new(), is_stopping: AtomicBool::new(false) });
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("purview-quic-{index}"));
        let pool = (threads > 1).then(|| pool.build()).transpose().map_err(io::Error::other)?;
        let event_loop =
            EventLoop { shared: shared.clone(), ports: Slab::new(), buffer: ReceiveBuffer::new(), pool };
        let thread =
            thread::Builder::new().name("purview-quic".into()).spawn(move || event_loop.run(poll))?;
        Ok(Self { shared, thread: Some(thread) })
    }

    pub fn waker(&self) -> &Arc<Waker> {
        &self.shared.waker
    }

    /// Serves a port until it has no connection and takes no new ones.
    pub fn add(&self, port: Port<E>) {
        self.shared.new_ports.push(port);
        self.shared.waker.wake();
    }
}

impl<E> Drop for Driver<E> {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Ordering::SeqCst);
        self.shared.waker.wake();
        // A panic on that thread has been printed already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct EventLoop<E> {
    shared: Arc<Shared<E>>,
    ports: Slab<Port<E>>,
    buffer: ReceiveBuffer,
    pool: Option<ThreadPool>,
}

impl<E: End> EventLoop<E> {
    fn run(mut self, mut poll: Poll) {
        let (mut events, mut deadline, mut stop_at) = (Events::with_capacity(1024), None::<Instant>, None);
        loop {
            match poll.poll(&mut events, deadline.map(|at| at.saturating_duration_since(Instant::now()))) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return,
                _ => {}
            }
            let (now, was_woken) = (Instant::now(), self.shared.waker.take());
            for event in &events {
                self.ports.get_mut(event.token().0).map(Port::set_readable);
            }
            let is_stopping = self.shared.is_stopping.load(Ordering::SeqCst);
            self.take_new_ports(poll.registry());
            if is_stopping && stop_at.is_none() {
                self.ports.iter_mut().for_each(|(_, port)| port.close());
                stop_at = Some(now + LINGER);
            }

            deadline = self.pass(was_woken).into_iter().chain(stop_at).min();

            if stop_at.is_some_and(|at| now >= at || self.ports.is_empty()) {
                return;
            }
            if self.ports.iter().map(|(_, port)| port.connections()).sum::<usize>() >= MANY_CONNECTIONS {
                thread::sleep(PASS_INTERVAL.saturating_sub(now.elapsed()));
            }
        }
    }

    fn take_new_ports(&mut self, registry: &Registry) {
        while let Some(mut port) = self.shared.new_ports.pop() {
            let entry = self.ports.vacant_entry();
            // A port that is dropped ends its connections.
            if registry.register(port.source(), Token(entry.key()), Interest::READABLE).is_ok() {
                entry.insert(port);
            }
        }
    }

    /// Does all that is due, and gives the time at which more will be.
    fn pass(&mut self, was_woken: bool) -> Option<Instant> {
        let (mut deadline, mut now) = (None, Instant::now());
        self.ports.retain(|_, port| {
            if port.is_due(now, was_woken) {
                port.receive(&mut self.buffer);
                port.serve(was_woken, self.pool.as_ref());
                now = Instant::now();
            }
            deadline = port.deadline().into_iter().chain(deadline).min();
            port.is_in_use()
        });
        deadline
    }
}
