//! A client's connection to one gateway after another.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use purview::Delivery;
use purview_quic::{Client, ClientEvent, Connector, Disconnect, LinkStats};

use crate::packet::{self, HELLO, Hello, NO_SESSION, Purpose, Secret};
use crate::{Error, limits};

/// A gateway speaks three times in this span. One that does not is given up.
const SILENCE: Duration = Duration::from_millis(1500);

/// How long a gateway is given to take the client back. It grows with each round of them, up to four times this.
const ATTEMPT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Link {
    connector: Connector,
    name: String,
    secret: Secret,
    attempt: u32,
    connection: Client,
    /// The one of `connection`, and then those to try next.
    gateways: Vec<SocketAddr>,
    state: State,
}

#[derive(Debug)]
enum State {
    Joining,
    Joined {
        heard: Instant,
    },
    /// The connection that was given up stays open meanwhile, since closing it would say that the player has left.
    Resuming {
        _given_up: Box<Client>,
        tries: u32,
        next_try: Instant,
    },
}

impl Link {
    pub fn new(connector: &Connector, gateway: SocketAddr, name: &str, token: &[u8]) -> Result<Self, Error> {
        Error::check_length("a token", token, limits::TOKEN_BYTES)?;
        let secret = Secret::new()?;
        let connection =
            connect(connector, gateway, name, &Hello { secret, attempt: 0, purpose: Purpose::Join(token) })?;
        let (connector, name) = (connector.clone(), name.to_owned());
        Ok(Self {
            connector,
            name,
            secret,
            attempt: 0,
            connection,
            gateways: vec![gateway],
            state: State::Joining,
        })
    }

    /// Gives the events that a client of one host would. `zones` lists those that may know the player.
    pub fn poll(&mut self, now: Instant, zones: impl FnOnce() -> Vec<u16>) -> Vec<ClientEvent> {
        let (mut events, mut is_lost) = (self.connection.poll(), false);
        events.retain_mut(|event| {
            match (&*event, &self.state) {
                (ClientEvent::Disconnected(why), state) => {
                    is_lost = !is_final(why, state);
                    return !is_lost;
                }
                (ClientEvent::Joined, State::Resuming { .. }) => *event = ClientEvent::Resumed,
                _ => {}
            }
            self.state = State::Joined { heard: now };
            true
        });
        let tries = match self.state {
            _ if matches!(events.last(), Some(ClientEvent::Disconnected(_))) => return events,
            State::Joined { heard } if is_lost || now > heard + SILENCE => 0,
            State::Resuming { tries, next_try, .. } if now >= next_try => tries,
            _ => return events,
        };
        events.extend((self.try_next(now, tries, zones()) && tries == 0).then_some(ClientEvent::Suspended));
        events
    }

    /// Returns `false` if there was no socket to be had, as while a machine changes networks. The next poll tries again.
    fn try_next(&mut self, now: Instant, tries: u32, zones: Vec<u16>) -> bool {
        self.gateways.rotate_left(1);
        let hello = Hello { secret: self.secret, attempt: self.attempt + 1, purpose: Purpose::Resume(zones) };
        let Ok(new) = connect(&self.connector, self.gateways[0], &self.name, &hello) else { return false };
        let old = std::mem::replace(&mut self.connection, new);
        let _given_up = match std::mem::replace(&mut self.state, State::Joining) {
            State::Resuming { _given_up: first, .. } => first,
            _ => Box::new(old),
        };
        let next_try = now + ATTEMPT * (1 + tries / self.gateways.len() as u32).min(4);
        (self.attempt, self.state) =
            (hello.attempt, State::Resuming { _given_up, tries: tries + 1, next_try });
        true
    }

    /// A gateway that listens on all its addresses is taken to be on the same machine as the present one.
    pub fn set_alternatives(&mut self, gateways: &[SocketAddr]) {
        let ip = self.gateways[0].ip();
        let reachable = |&address: &SocketAddr| match address.ip().is_unspecified() {
            true => SocketAddr::new(ip, address.port()),
            false => address,
        };
        // While NATS is down a gateway may know of no other, and the old list is better than none.
        if !gateways.is_empty() {
            self.gateways.splice(1.., gateways.iter().map(reachable));
        }
    }

    /// What cannot be sent now is lost, as it might be on the way.
    pub fn send(&self, delivery: Delivery, bytes: &[u8]) {
        _ = self.connection.send(delivery, bytes);
    }

    pub fn has_joined(&self) -> bool {
        !matches!(self.state, State::Joining)
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.connection.address()
    }

    pub fn stats(&self) -> Option<LinkStats> {
        self.connection.link_stats()
    }
}

fn connect(connector: &Connector, gateway: SocketAddr, name: &str, hello: &Hello) -> Result<Client, Error> {
    Ok(connector.connect(gateway, name, &[HELLO, &packet::encode(hello)].concat())?)
}

/// Whether another gateway would be of no help.
fn is_final(why: &Disconnect, state: &State) -> bool {
    match why {
        _ if matches!(state, State::Joining) => true,
        Disconnect::Refused(reason) => reason == NO_SESSION,
        Disconnect::Kicked(_) | Disconnect::Flooding | Disconnect::Replaced => true,
        _ => false,
    }
}
