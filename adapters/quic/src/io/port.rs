//! One socket and its connections: all of a host's, or one client's.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::{
    ConnectionEvent, ConnectionHandle, DatagramEvent, Endpoint, EndpointEvent, Incoming, ServerConfig,
    Transmit,
};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::Handle;
use super::socket::{ReceiveBuffer, Socket};
use crate::Disconnect;
use crate::link::End;

/// The most reads in one pass, so that a flood cannot keep frames from going out.
const READS: usize = 128;

/// How long to wait when the system's buffer is full.
const RETRY: Duration = Duration::from_millis(1);

/// The fewest connections that are worth handing to another thread.
const CONNECTIONS_PER_TASK: usize = 16;

/// Decides on a new connection. It gives the link if it accepts, or else perhaps an answer in the buffer.
pub(crate) type Listener<E> = Box<
    dyn FnMut(
            &mut Endpoint,
            Incoming,
            &mut Vec<u8>,
        ) -> Result<(ConnectionHandle, Handle<E>), Option<Transmit>>
        + Send,
>;

pub(crate) struct Port<E> {
    socket: Socket,
    pub endpoint: Endpoint,
    listener: Option<Listener<E>>,
    /// By connection handle, which quinn keeps small.
    slots: Vec<Option<Slot<E>>>,
    is_readable: bool,
    deadline: Option<Instant>,
    buffer: Vec<u8>,
}

struct Slot<E> {
    link: Handle<E>,
    received: Vec<ConnectionEvent>,
    for_endpoint: Vec<EndpointEvent>,
    /// What the system had no room for.
    unsent: Option<(Transmit, Vec<u8>)>,
    deadline: Option<Instant>,
}

impl<E> std::fmt::Debug for Port<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Port").field("socket", &self.socket).finish_non_exhaustive()
    }
}

impl<E: End> Port<E> {
    pub fn bind(address: SocketAddr, server: Option<(Arc<ServerConfig>, Listener<E>)>) -> io::Result<Self> {
        let (socket, (config, listener)) = (Socket::bind(address)?, server.unzip());
        let endpoint = Endpoint::new(Arc::default(), config, !socket.may_fragment(), None);
        let deadline = Some(Instant::now());
        Ok(Self {
            socket,
            endpoint,
            listener,
            slots: Vec::new(),
            is_readable: true,
            deadline,
            buffer: Vec::new(),
        })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.socket.local_addr()
    }

    pub fn insert(&mut self, handle: ConnectionHandle, link: Handle<E>) {
        insert(&mut self.slots, handle, link);
    }

    pub(super) fn source(&mut self) -> &mut mio::net::UdpSocket {
        &mut self.socket.socket
    }

    pub(super) fn set_readable(&mut self) {
        self.is_readable = true;
    }

    pub(super) fn connections(&self) -> usize {
        self.endpoint.open_connections()
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.listener.is_some() || self.connections() > 0
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub(super) fn is_due(&self, now: Instant, was_woken: bool) -> bool {
        self.is_readable
            || self.deadline.is_some_and(|at| at <= now)
            || (was_woken && self.slots.iter().flatten().any(|slot| slot.link.is_changed()))
    }

    /// Closes every connection, and takes no more.
    pub(super) fn close(&mut self) {
        self.listener = None;
        self.slots
            .iter()
            .flatten()
            .for_each(|slot| slot.link.change(|link| link.peer.close(Disconnect::Closed)));
    }

    /// Sorts the datagrams that have come by connection.
    pub(super) fn receive(&mut self, reads: &mut ReceiveBuffer) {
        let Self { socket, endpoint, listener, slots, is_readable, buffer, .. } = self;
        for _ in 0..READS {
            if !*is_readable {
                return;
            }
            let now = Instant::now();
            *is_readable = socket.receive(reads, |meta, ecn, datagram| {
                buffer.clear();
                let answer = match endpoint.handle(now, meta.addr, meta.dst_ip, ecn, datagram.into(), buffer)
                {
                    Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                        if let Some(Some(slot)) = slots.get_mut(handle.0) {
                            slot.received.push(event);
                        }
                        return;
                    }
                    Some(DatagramEvent::NewConnection(incoming)) => match listener {
                        Some(listener) => listener(endpoint, incoming, buffer)
                            .map(|(handle, link)| insert(slots, handle, link))
                            .err()
                            .flatten(),
                        None => Some(endpoint.refuse(incoming, buffer)),
                    },
                    Some(DatagramEvent::Response(answer)) => Some(answer),
                    None => None,
                };
                if let Some(answer) = answer {
                    socket.send(&answer, buffer);
                }
            });
        }
    }

    /// Lets each connection that is due read its packets and send its own.
    pub(super) fn serve(&mut self, was_woken: bool, pool: Option<&ThreadPool>) {
        let (now, socket) = (Instant::now(), &self.socket);
        let due = self.slots.iter_mut().flatten().filter(|slot| slot.is_due(now, was_woken));
        match pool {
            None => serve_each(due, socket, &mut self.buffer),
            Some(pool) => match &mut Vec::from_iter(due)[..] {
                few if few.len() <= CONNECTIONS_PER_TASK => {
                    serve_each(few.iter_mut().map(|slot| &mut **slot), socket, &mut self.buffer)
                }
                many => pool.install(|| {
                    let serve = |buffer: &mut _, slots: &mut [&mut Slot<E>]| {
                        serve_each(slots.iter_mut().map(|slot| &mut **slot), socket, buffer)
                    };
                    many.par_chunks_mut(CONNECTIONS_PER_TASK).for_each_init(Vec::new, serve);
                }),
            },
        }

        self.deadline = self.is_readable.then_some(now);
        for (index, entry) in self.slots.iter_mut().enumerate() {
            let Some(slot) = entry else { continue };
            let mut is_drained = false;
            for event in slot.for_endpoint.drain(..) {
                is_drained |= event.is_drained();
                if let Some(answer) = self.endpoint.handle_event(ConnectionHandle(index), event) {
                    slot.received.push(answer);
                    slot.deadline = Some(now);
                }
            }
            match slot.deadline {
                _ if is_drained => *entry = None,
                Some(at) if self.deadline.is_none_or(|soonest| at < soonest) => self.deadline = Some(at),
                _ => {}
            }
        }
    }
}

fn serve_each<'a, E: End>(
    slots: impl Iterator<Item = &'a mut Slot<E>>,
    socket: &Socket,
    buffer: &mut Vec<u8>,
) {
    let mut slots = slots.peekable();
    while let Some(slot) = slots.next() {
        slots.peek().inspect(|next| next.link.prefetch());
        slot.serve(socket, buffer);
    }
}

fn insert<E>(slots: &mut Vec<Option<Slot<E>>>, ConnectionHandle(index): ConnectionHandle, link: Handle<E>) {
    slots.resize_with(slots.len().max(index + 1), || None);
    let deadline = Some(Instant::now());
    slots[index] =
        Some(Slot { link, received: Vec::new(), for_endpoint: Vec::new(), unsent: None, deadline });
}

impl<E: End> Slot<E> {
    fn is_due(&self, now: Instant, was_woken: bool) -> bool {
        !self.received.is_empty()
            || self.deadline.is_some_and(|at| at <= now)
            || (was_woken && self.link.is_changed())
    }

    fn serve(&mut self, socket: &Socket, buffer: &mut Vec<u8>) {
        self.unsent.take_if(|(transmit, contents)| socket.send(transmit, contents));
        self.link.clear_changed();
        let (mut link, now) = (self.link.lock(), Instant::now());
        link.advance(self.received.drain(..), &self.link, now);
        while self.unsent.is_none() {
            buffer.clear();
            let Some(transmit) = link.peer.poll_transmit(now, socket.segments(), buffer) else { break };
            drop(link);
            if !socket.send(&transmit, buffer) {
                self.unsent = Some((transmit, buffer.clone()));
            }
            link = self.link.lock();
        }
        self.for_endpoint.extend(std::iter::from_fn(|| link.peer.connection.poll_endpoint_events()));
        self.deadline = if self.unsent.is_some() { Some(now + RETRY) } else { link.deadline() };
    }
}

impl<E> Drop for Slot<E> {
    fn drop(&mut self) {
        let peer = &mut self.link.lock().peer;
        if peer.ended().is_none() {
            peer.close(Disconnect::broken("the network thread has failed"));
        }
    }
}
