//! One client at a gateway.

use std::time::{Duration, Instant};

use purview::Delivery;
use purview_quic::limits::MESSAGE_WEIGHT;
use purview_quic::{Connection, Disconnect, Received};

use super::plain::Plain;
use crate::cluster::bundle::{Address, Outbox};
use crate::cluster::record::{Reason, ToZone, Uplink};
use crate::cluster::roster::Roster;
use crate::limits;
use crate::packet::{self, FromClient, Secret, ToClient};

/// How often the client and its zones are told that the gateway is there.
const KEEP_ALIVE: Duration = Duration::from_millis(500);

/// A gateway that has lost NATS for so long falls silent, so that its clients try others.
const CUT_OFF: Duration = Duration::from_secs(5);

/// How many other gateways a client is told of.
const ALTERNATIVES: usize = 3;

/// A zone that has sent no frame for so long gets no share of the link.
const IDLE: Duration = Duration::from_secs(1);

pub(super) struct Context<'a> {
    pub now: Instant,
    pub roster: &'a Roster,
    pub outbox: &'a mut Outbox,
}

#[derive(Debug)]
pub(super) struct Player {
    connection: Connection,
    secret: Secret,
    attempt: u32,
    plain: Option<Plain>,
    /// The zones that send it frames, each with the roster's clock at the last. It is never empty.
    zones: Vec<(u16, Duration)>,
    budget: Option<u32>,
    /// The time up to which the client has used up what it may send.
    spent_until: Instant,
    next_keep_alive: Instant,
    /// Where its alternatives start among the other gateways, so that a failed one's clients spread out.
    turn: usize,
    /// A client that gives up an attempt to resume, just as it succeeds, closes a connection that it has never used.
    is_used: bool,
}

impl Player {
    pub fn new(
        connection: Connection,
        secret: Secret,
        attempt: u32,
        zone: u16,
        is_plain: bool,
        turn: usize,
        roster: &Roster,
    ) -> Self {
        let now = Instant::now();
        Self {
            connection,
            secret,
            attempt,
            plain: is_plain.then(|| Plain::new(zone)),
            zones: vec![(zone, roster.clock)],
            budget: None,
            spent_until: now,
            next_keep_alive: now,
            turn,
            is_used: attempt == 0,
        }
    }

    /// Passes on what the client has sent. Returns `false` if it has gone.
    pub fn poll(&mut self, context: &mut Context) -> bool {
        let mut messages = Vec::new();
        let ended = match &mut self.plain {
            Some(plain) => {
                let mut bytes = Vec::new();
                let ended = self.connection.poll(|received| {
                    plain.receive(received, &mut bytes).unwrap_or_else(|why| self.connection.close(why));
                });
                plain.append_due(context.now, &mut bytes);
                messages.extend((!bytes.is_empty()).then_some(bytes));
                ended
            }
            None => self.connection.poll(|received| {
                if let Received::Message(message) = received {
                    messages.push(message.to_vec());
                }
            }),
        };
        messages
            .iter()
            .flat_map(|message| packet::decode_all(message))
            .for_each(|packet| self.forward(packet, context));
        if let Some(why) = ended {
            self.report_end(why, context);
            return false;
        }
        if context.now >= self.next_keep_alive {
            self.keep_alive(context);
        }
        true
    }

    fn forward(&mut self, packet: FromClient<'_>, context: &mut Context) {
        self.is_used = true;
        let (zone, length, uplink) = match packet {
            FromClient::Ack(session, ack) => {
                let budget = self.budget.map(|budget| budget / self.zones.len() as u32);
                (session.zone, ack.len(), Uplink::Ack { session, ack, budget })
            }
            FromClient::Mail(zone, mail) => (zone, mail.length(), Uplink::Mail(mail)),
        };
        if self.may_send(length, context.now) {
            self.send_to(zone, uplink, context);
        }
    }

    /// A token bucket that holds a second's bytes.
    fn may_send(&mut self, length: usize, now: Instant) -> bool {
        let cost = Duration::from_secs_f64(length.max(MESSAGE_WEIGHT) as f64 / limits::UPLINK_BYTES as f64);
        let until = self.spent_until.max(now) + cost;
        let is_allowed = until <= now + Duration::from_secs(1);
        if is_allowed {
            self.spent_until = until;
        }
        is_allowed
    }

    /// The client's number only picks among the zones that are running.
    fn send_to(&mut self, zone: u16, uplink: Uplink<'_>, context: &mut Context) {
        if let Some(running) = context.roster.zones.get(&zone) {
            context.outbox.push(
                Address::Zone(running.number),
                self.secret,
                &ToZone::Client(self.attempt, uplink),
            );
        } else if context.roster.has_stopped(zone) {
            self.send(&ToClient::Lost { zone, before: u32::MAX });
        }
    }

    fn send_to_all(&mut self, uplink: impl Fn() -> Uplink<'static>, context: &mut Context) {
        (0..self.zones.len()).for_each(|index| self.send_to(self.zones[index].0, uplink(), context));
    }

    fn keep_alive(&mut self, context: &mut Context) {
        let roster = context.roster;
        self.next_keep_alive = context.now + KEEP_ALIVE;
        let last_frame = self.zones.iter().map(|&(_, clock)| clock).max().unwrap_or_default();
        self.zones.retain(|&(_, clock)| clock + IDLE >= last_frame);
        if roster.clock > last_frame + limits::CLIENT_PATIENCE {
            return self.close(Disconnect::Kicked("no zone sends this player frames".into()));
        }
        if !self.connection.is_down() {
            self.send_to_all(|| Uplink::Alive, context);
        }
        if roster.is_fresh(CUT_OFF) {
            let others = roster.gateways.iter().cycle().skip(self.turn % roster.gateways.len().max(1));
            self.send(&ToClient::Gateways(
                others.take(ALTERNATIVES.min(roster.gateways.len())).copied().collect(),
            ));
        }
    }

    /// A client that can resume has not left just because its connection is lost.
    fn report_end(&mut self, why: Disconnect, context: &mut Context) {
        let reason = match why {
            Disconnect::Closed if self.is_used => Reason::Closed,
            Disconnect::Flooding => Reason::Flooding,
            Disconnect::TimedOut if self.plain.is_some() => Reason::TimedOut,
            Disconnect::Broken(cause) if self.plain.is_some() => Reason::Broken(cause),
            _ => return,
        };
        self.send_to_all(|| Uplink::Left(reason.clone()), context);
    }

    /// Passes on what a zone has sent.
    pub fn deliver(&mut self, packet: ToClient<'_>, context: &mut Context) {
        let ToClient::Frame(session, ..) = packet else {
            self.send(&packet);
            return;
        };
        let index = self.zones.iter().position(|&(zone, _)| zone == session.zone);
        match index {
            Some(index) => self.zones[index].1 = context.roster.clock,
            None => self.zones.push((session.zone, context.roster.clock)),
        }
        if !self.send(&packet) {
            self.send_to(session.zone, Uplink::Unsent, context);
        }
        // One zone's ticks stand for those of all.
        if let (Some(0), Some(zone)) = (index, context.roster.zones.get(&session.zone)) {
            self.budget = self.connection.next_budget(zone.tick);
        }
    }

    fn send(&mut self, packet: &ToClient<'_>) -> bool {
        match (&mut self.plain, packet) {
            (Some(plain), _) => plain.deliver(packet, &self.connection),
            (None, ToClient::Frame(..)) => {
                self.connection.send_frame(&packet::encode(packet), self.zones.len())
            }
            (None, ToClient::Mail(mail)) => {
                self.connection.send(mail.delivery(), &packet::encode(packet)).is_ok()
            }
            (None, _) => self.connection.send(Delivery::Unreliable, &packet::encode(packet)).is_ok(),
        }
    }

    pub fn close(&self, why: Disconnect) {
        self.connection.close(why);
    }
}
