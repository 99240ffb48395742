//! All of a gateway's clients.

use std::time::{Duration, Instant};

use ahash::AHashMap;
use purview_quic::{Disconnect, Options, Relay};

use super::admission::Admission;
use super::player::{Context, Player};
use crate::cluster::bundle::Outbox;
use crate::cluster::record::ToGateway;
use crate::cluster::roster::Roster;
use crate::packet::{self, Secret};

#[derive(Debug)]
pub(super) struct Connections {
    players: AHashMap<Secret, Player>,
    waiting: AHashMap<Secret, Admission>,
    /// Counts those that have asked to join, to take the zones and the other gateways in turn.
    turn: usize,
    most_clients: usize,
    most_waiting: usize,
    timeout: Duration,
    outbox: Outbox,
    relay: Relay,
}

impl Connections {
    pub fn new(relay: Relay, outbox: Outbox, options: &Options) -> Self {
        let (players, waiting) = Default::default();
        let (most_clients, most_waiting, timeout) = (options.clients, options.joining, options.timeout);
        Self { players, waiting, turn: 0, most_clients, most_waiting, timeout, outbox, relay }
    }

    pub fn count(&self) -> usize {
        self.players.len()
    }

    /// Passes on what clients have sent.
    pub fn poll(&mut self, roster: &Roster) {
        let now = Instant::now();
        for request in self.relay.requests() {
            self.turn = self.turn.wrapping_add(1);
            let entry = roster.zones.keys().nth(self.turn % roster.zones.len().max(1)).copied();
            let Some((secret, admission)) = Admission::new(request, entry, now, self.timeout) else {
                continue;
            };
            // One that is resuming here still has its old connection.
            let is_full = self.players.len() + self.waiting.len() >= self.most_clients
                && !self.players.contains_key(&secret);
            if is_full || self.waiting.len() >= self.most_waiting {
                admission.request.refuse("the gateway is full");
            } else {
                self.waiting.insert(secret, admission);
            }
        }
        let hopeless = self
            .waiting
            .extract_if(|&secret, admission| !admission.ask(secret, now, roster, &mut self.outbox));
        hopeless.for_each(|(_, admission)| admission.give_up());
        let mut context = Context { now, roster, outbox: &mut self.outbox };
        self.players.retain(|_, player| player.poll(&mut context));
        self.outbox.flush();
    }

    /// Passes on a zone's bundle.
    pub fn deliver(&mut self, bundle: &[u8], roster: &Roster) {
        let now = Instant::now();
        for (secret, record) in packet::decode_all(bundle) {
            match (record, self.players.get_mut(&secret)) {
                (ToGateway::Verdict(zone, attempt, verdict), _) => {
                    self.judge(secret, zone, attempt, verdict, roster)
                }
                (ToGateway::Kick(reason), Some(player)) => player.close(Disconnect::Kicked(reason.into())),
                (ToGateway::Client(packet), Some(player)) => {
                    player.deliver(packet, &mut Context { now, roster, outbox: &mut self.outbox });
                }
                (_, None) => {}
            }
        }
        self.relay.flush();
    }

    fn judge(&mut self, secret: Secret, zone: u16, attempt: u32, verdict: Result<(), &str>, roster: &Roster) {
        let Some(admission) = self.waiting.get_mut(&secret).filter(|admission| admission.attempt == attempt)
        else {
            return;
        };
        if verdict.is_err() && admission.is_resuming() {
            return admission.zones.retain(|&other| other != zone);
        }
        let Some(Admission { request, is_plain, .. }) = self.waiting.remove(&secret) else { return };
        if let Err(reason) = verdict {
            return request.refuse(reason);
        }
        let player =
            Player::new(self.relay.admit(request), secret, attempt, zone, is_plain, self.turn, roster);
        if let Some(earlier) = self.players.insert(secret, player) {
            earlier.close(Disconnect::Replaced);
        }
    }
}
