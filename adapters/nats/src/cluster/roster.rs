//! Which zones and gateways are running, by their heartbeats.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Region;

pub(crate) const HEARTBEAT: Duration = Duration::from_millis(200);

/// What a running zone says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ZoneInfo {
    /// Its number.
    pub number: u16,
    /// The ground that it covers.
    pub region: Region,
    /// The game's [label](crate::ZoneOptions::label).
    pub label: String,
    /// Greater each time that a zone of this number starts.
    pub(crate) run: u32,
    pub(crate) overhang: f32,
    pub(crate) tick: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// It is starting, or has stopped.
    None,
    Zone(ZoneInfo),
    Gateway(SocketAddr),
}

/// The cluster as one member sees it.
#[derive(Clone, Debug)]
pub(crate) struct Roster {
    /// Runs only while the member's own heartbeats come back, so that nobody times out because NATS is down.
    pub clock: Duration,
    pub failure_timeout: Duration,
    last_echo: Instant,
    pub zones: Arc<BTreeMap<u16, ZoneInfo>>,
    /// Those of other members.
    pub gateways: Arc<[SocketAddr]>,
    ever_heard: Arc<BTreeSet<u16>>,
}

impl Roster {
    /// Whether NATS has answered within so long.
    pub fn is_fresh(&self, age: Duration) -> bool {
        self.last_echo.elapsed() <= age
    }

    /// A new member does not yet know this of a zone that it has never heard.
    pub fn has_stopped(&self, zone: u16) -> bool {
        !self.zones.contains_key(&zone)
            && (self.clock > self.failure_timeout || self.ever_heard.contains(&zone))
    }
}

#[derive(Debug)]
pub(super) struct Heartbeats {
    own: u64,
    /// The role of each member, and the clock at its last heartbeat.
    members: BTreeMap<u64, (Role, Duration)>,
    pub roster: Roster,
}

impl Heartbeats {
    pub fn new(own: u64, failure_timeout: Duration) -> Self {
        let (clock, zones, gateways, ever_heard) = Default::default();
        let roster =
            Roster { clock, failure_timeout, last_echo: Instant::now(), zones, gateways, ever_heard };
        Self { own, members: BTreeMap::new(), roster }
    }

    pub fn hear(&mut self, sender: u64, role: Role) {
        let (roster, before) = (&mut self.roster, self.members.len());
        if sender == self.own {
            (roster.clock, roster.last_echo) = (roster.clock + HEARTBEAT, Instant::now());
            self.members.retain(|_, (_, heard)| roster.clock - *heard <= roster.failure_timeout);
        }
        let has_lost_one = self.members.len() < before;
        let is_new = self.members.get(&sender).is_none_or(|(known, _)| *known != role);
        self.members.insert(sender, (role, roster.clock));
        if has_lost_one || is_new {
            self.list();
        }
    }

    fn list(&mut self) {
        let (mut zones, mut gateways) = (BTreeMap::<_, ZoneInfo>::new(), Vec::new());
        for (&id, (role, _)) in &self.members {
            match role {
                Role::Zone(zone) if zones.get(&zone.number).is_none_or(|other| other.run < zone.run) => {
                    zones.insert(zone.number, zone.clone());
                }
                Role::Gateway(address) if id != self.own => gateways.push(*address),
                _ => {}
            }
        }
        Arc::make_mut(&mut self.roster.ever_heard).extend(zones.keys());
        (self.roster.zones, self.roster.gateways) = (zones.into(), gateways.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zone(run: u32) -> Role {
        Role::Zone(ZoneInfo {
            number: 1,
            region: Region::EVERYWHERE,
            label: String::new(),
            run,
            overhang: 0.0,
            tick: HEARTBEAT,
        })
    }

    #[test]
    fn silence_is_counted_in_the_members_own_heartbeats() {
        let mut heartbeats = Heartbeats::new(0, 5 * HEARTBEAT);
        heartbeats.hear(1, zone(1));

        for _ in 0..5 {
            heartbeats.hear(0, Role::None);
            heartbeats.hear(2, Role::None);
            assert!(!heartbeats.roster.has_stopped(1) && !heartbeats.roster.has_stopped(9));
        }
        heartbeats.hear(0, Role::None);

        assert!(heartbeats.roster.has_stopped(1) && heartbeats.roster.has_stopped(9));
    }

    #[test]
    fn the_latest_run_counts_and_one_that_stops_is_gone_at_once() {
        let mut heartbeats = Heartbeats::new(0, 5 * HEARTBEAT);

        [(1, 4), (2, 6), (3, 5)].into_iter().for_each(|(sender, run)| heartbeats.hear(sender, zone(run)));
        assert_eq!(heartbeats.roster.zones[&1].run, 6);

        (1..=3).for_each(|sender| heartbeats.hear(sender, Role::None));
        assert!(heartbeats.roster.has_stopped(1));
    }

    #[test]
    fn a_zone_that_keeps_beating_never_counts_as_stopped() {
        let mut heartbeats = Heartbeats::new(0, 5 * HEARTBEAT);

        for _ in 0..20 {
            heartbeats.hear(1, zone(1));
            heartbeats.hear(0, Role::None);
            assert!(!heartbeats.roster.has_stopped(1));
        }

        heartbeats.roster.last_echo -= 5 * HEARTBEAT;
        assert!(!heartbeats.roster.is_fresh(HEARTBEAT));
    }
}
