//! Holds clients' connections for servers that are elsewhere.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use purview::Delivery;

use super::budget::LinkBudget;
use super::end::{Acks, HostEnd};
use super::listener::Listener;
use super::{NO_SUCH_SESSION, Request};
use crate::io::Handle;
use crate::wire::Hello;
use crate::{Disconnect, Error, Identity, Options};

/// Accepts the same clients as a [`Host`](crate::Host), but has no server: it hands over their acks, and takes any bytes as frames.
/// A gateway is made of it.
///
/// It holds no sessions, so it reads neither `clients` nor `grace` of its options.
#[derive(Debug)]
pub struct Relay {
    listener: Listener,
    has_budgets: bool,
}

/// One client of a [`Relay`]. Dropping it closes the connection.
#[derive(Debug)]
pub struct Connection {
    link: Handle<HostEnd>,
    budget: Option<LinkBudget>,
}

/// What has come from a [`Connection`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Received<'a> {
    /// An ack, which nothing has checked.
    Ack(&'a [u8]),
    /// A message of either delivery.
    Message(&'a [u8]),
}

impl Relay {
    /// As [`Host::bind`](crate::Host::bind).
    pub fn bind(address: SocketAddr, identity: &Identity, options: &Options) -> Result<Self, Error> {
        Ok(Self { listener: Listener::bind(address, identity, options)?, has_budgets: options.link_budget })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// The clients that have asked to join since the last call.
    #[must_use = "a request that is dropped is refused"]
    pub fn requests(&self) -> Vec<Request> {
        let request = |(link, hello): (Handle<HostEnd>, _)| match hello {
            Hello::Join(token) => Some(Request { token, link }),
            Hello::Resume(_) => {
                link.change(|link| link.refuse(NO_SUCH_SESSION));
                None
            }
        };
        self.listener.hellos().filter_map(request).collect()
    }

    /// Lets a client in.
    pub fn admit(&self, request: Request) -> Connection {
        let link = request.link.clone();
        link.change(|link| link.admit(Acks::Kept(VecDeque::new()), None));
        let budget = self.has_budgets.then(|| LinkBudget::of(&link.lock().peer));
        Connection { link, budget }
    }

    /// Sends the frames that its connections have been given.
    pub fn flush(&self) {
        self.listener.wake();
    }
}

impl Connection {
    /// Gives `each` what has come, and then the reason if the connection has ended.
    pub fn poll(&self, mut each: impl FnMut(Received<'_>)) -> Option<Disconnect> {
        let (mut link, mut messages) = (self.link.lock(), Vec::new());
        let (acks, has_work) = (link.end.take_acks(), link.take_messages(|message| messages.push(message)));
        let ended = link.peer.ended().cloned();
        drop(link);
        if has_work {
            self.link.change(|_| ());
        }
        acks.iter().for_each(|ack| each(Received::Ack(ack)));
        messages.iter().for_each(|message| each(Received::Message(message)));
        ended
    }

    /// Queues a frame for the next [`flush`](Relay::flush), or returns `false` if the link has no room for it. `sources` is how many
    /// servers send this client frames, and so how many may be waiting at once.
    pub fn send_frame(&self, frame: &[u8], sources: usize) -> bool {
        super::frames::send(&self.link, frame, sources, Instant::now())
    }

    /// As [`Host::send`](crate::Host::send).
    pub fn send(&self, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        self.link.change(|link| link.send(delivery, message))
    }

    /// The byte budget that the link allows the next frame, if it sets one. Call it once in each tick of that length.
    pub fn next_budget(&mut self, tick: Duration) -> Option<u32> {
        self.budget.as_mut()?.next_for(&mut self.link.lock().peer, tick.as_secs_f64())
    }

    /// Whether the client has stopped answering.
    pub fn is_down(&self) -> bool {
        self.link.lock().peer.is_down()
    }

    /// Closes it, and tells the client why.
    pub fn close(&self, why: Disconnect) {
        self.link.change(|link| link.peer.close(why));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close(Disconnect::Closed);
    }
}
