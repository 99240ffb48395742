//! The game's own messages on a joined connection, which work alike at both ends.
//!
//! The [`Link`] stays with the game, and its [`Pump`] runs on the network thread.

use std::convert::Infallible;

use bytes::Bytes;
use purview::Delivery;
use quinn::{RecvStream, SendStream};

use crate::peer::Peer;
use crate::queue::{self, queue};
use crate::{Disconnect, Error, limits, wire};

/// The two directions of the stream of records.
pub(crate) type Streams = (SendStream, RecvStream);

#[derive(Debug)]
pub(crate) struct Link {
    pub peer: Peer,
    outgoing: queue::Sender,
    incoming: queue::Receiver,
}

impl Link {
    pub fn new(peer: Peer) -> (Self, Pump) {
        let (outgoing, to_send) = queue();
        let (received, incoming) = queue();
        (Self { peer: peer.clone(), outgoing, incoming }, Pump { peer, to_send, received })
    }

    pub fn send(&self, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        match delivery {
            Delivery::Reliable => {
                Error::check_length("a reliable message", message, limits::RELIABLE_BYTES)?;
                self.outgoing.try_push(message).then_some(()).ok_or(Error::Backlog)
            }
            Delivery::Unreliable => {
                Error::check_length("an unreliable message", message, limits::UNRELIABLE_BYTES)?;
                self.send_datagram(wire::MESSAGE, message);
                Ok(())
            }
        }
    }

    pub fn send_datagram(&self, tag: u8, body: &[u8]) {
        // A datagram that cannot go is lost, as any may be.
        let _ = self.peer.connection.send_datagram(wire::tagged(tag, body));
    }

    pub fn messages(&mut self) -> impl Iterator<Item = Vec<u8>> {
        self.incoming.drain()
    }

    /// Why the connection ended, once its last message has been taken.
    pub fn ended(&self) -> Option<Disconnect> {
        self.peer.ended().filter(|_| self.incoming.is_empty()).cloned()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.peer.close(Disconnect::Closed);
    }
}

#[derive(Debug)]
pub(crate) struct Pump {
    peer: Peer,
    to_send: queue::Receiver,
    received: queue::Sender,
}

impl Pump {
    /// Moves messages until the connection ends. `inspect` sees every datagram, by tag and body, and must
    /// deal with those that are not messages.
    pub async fn run(
        self,
        (mut send, mut receive): Streams,
        mut inspect: impl FnMut(u8, &Bytes) -> Result<(), Disconnect>,
    ) {
        let Self { peer, mut to_send, received } = self;
        let read = async {
            loop {
                // While this waits for room, flow control stops the peer.
                received.push(wire::read_record(&mut receive, limits::RELIABLE_BYTES).await?).await;
            }
        };
        let read_datagrams = async {
            loop {
                let datagram = peer.connection.read_datagram().await.map_err(Disconnect::from_quic)?;
                let &tag = datagram.first().ok_or_else(|| Disconnect::broken("an empty datagram"))?;
                let body = datagram.slice(1..);
                inspect(tag, &body)?;
                if tag == wire::MESSAGE {
                    Error::check_length("an unreliable message", &body, limits::UNRELIABLE_BYTES)
                        .map_err(Disconnect::broken)?;
                    received.try_push(&body);
                }
            }
        };
        let write = async {
            while let Some(message) = to_send.pop().await {
                wire::write_record(&mut send, &message).await?;
            }
            Err(Disconnect::Closed)
        };
        // Reading comes first, so that what arrived together with the close is still delivered.
        let Err(why): Result<Infallible, _> = tokio::select! {
            biased;
            ended = read => ended,
            ended = read_datagrams => ended,
            ended = write => ended,
        };
        peer.close(why);
    }
}
