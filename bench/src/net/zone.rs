//! A zone: runs one strip of a workload for the clients of a cluster's gateways, and hands players over at its borders.

use super::{
    Visit,
    players::{MALFORMED, Players, WRONG_TOKEN},
};
use crate::{Error, Options, Result, Strip, Workload, World, workload::SchemaName};
use purview::{EntityKind, Hooks};
use purview_nats::{Arrival, Cluster, Region, Zone, ZoneEvent, ZoneOptions};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A projectile of `realm` flies 15 m, which may be out of its strip.
const OVERHANG: f32 = 24.0;

/// What all zones must agree on. Gateways take the schema from it.
#[derive(Serialize, Deserialize)]
pub(super) struct Label {
    pub schema: SchemaName,
    pub zones: u16,
    side: f32,
}

/// The token that all zones of a cluster accept.
pub(super) fn token(cluster: &Cluster) -> Result<Vec<u8>> {
    cluster.agree("token", &super::new_token()?).map_err(|error| Error::input("--nats", error))
}

/// A strip of a workload on NATS. It runs in the caller's rayon pool.
pub struct ServeZone {
    players: Players,
    zone: Zone,
    token: Vec<u8>,
    arrivals: usize,
}

impl ServeZone {
    /// Builds the strip, and starts as the zone of its number. A lost player's session is held for `grace`, if that is given.
    pub fn new(
        cluster: &Cluster,
        world: &World,
        options: &Options,
        strip: Strip,
        grace: Option<Duration>,
    ) -> Result<Self> {
        let (workload, side) = Workload::of_strip(world, options, strip)?;
        let (server, range, mut options) = (workload.server(), strip.range(side), ZoneOptions::default());
        let label = Label { schema: workload.schema_name(), zones: strip.count, side };
        let label = serde_json::to_string(&label).map_err(|error| Error::input("the label", error))?;
        let (start, end) = (
            if strip.number == 1 { f32::NEG_INFINITY } else { range.start },
            if strip.number == strip.count { f32::INFINITY } else { range.end },
        );
        options.region = Region::new(start..end, f32::NEG_INFINITY..f32::INFINITY);
        (options.overhang, options.grace, options.label) =
            (OVERHANG, grace.unwrap_or(options.grace), label.clone());

        let map = server
            .entities()
            .find(|entity| entity.kind() == EntityKind::Map)
            .ok_or(Error::input(world.name(), "it has no map"))?;
        let flag = format!("--zone {strip}");
        let zone = Zone::start(cluster, strip.number, server, map.id(), options)
            .map_err(|error| Error::input(&flag, error))?;
        if let Some(other) = zone.zones().find(|other| other.label != label) {
            return Err(Error::input(
                flag,
                format!("zone {} runs another world, or cuts it differently", other.number),
            ));
        }
        Ok(Self { players: Players::new(workload), zone, token: token(cluster)?, arrivals: 0 })
    }

    /// The workload, as the last tick left it.
    pub fn workload_mut(&mut self) -> &mut Workload {
        &mut self.players.workload
    }

    /// How many players have been handed to it.
    pub fn arrivals(&self) -> usize {
        self.arrivals
    }

    /// Takes what the clients and the other zones have sent, runs one tick and sends its frames.
    pub fn tick(&mut self, hooks: Hooks<'_>) -> Result<Vec<Visit>> {
        let mut visits = Vec::new();
        for event in self.zone.poll(self.players.workload.server_mut()) {
            let Self { players, zone, token, .. } = self;
            match event {
                ZoneEvent::Request(request) if request.has_token(token) => {
                    let admitted = zone.admit(request, players.workload.server_mut());
                    visits.push(players.add(admitted)?);
                }
                ZoneEvent::Request(request) => {
                    request.refuse(WRONG_TOKEN);
                    visits.push(Visit::refused(WRONG_TOKEN));
                }
                ZoneEvent::Message(session, message) if !players.obey(session, &message)? => {
                    zone.kick(session, MALFORMED)
                }
                ZoneEvent::Suspended(session) => players.halt(session)?,
                ZoneEvent::Disconnected(session, why) => visits.push(players.remove(session, why)?),
                ZoneEvent::Arrived(arrival) => self.adopt(&arrival)?,
                ZoneEvent::Stuck(_, error) => {
                    eprintln!("warning: {}", Error::input("a hand-over cannot be taken in", error))
                }
                ZoneEvent::Replaced => {
                    return Err(Error::input("--zone", "another process has taken over this zone"));
                }
                _ => {}
            }
        }
        self.zone.send_frames(self.players.step(hooks)?);
        self.players.note_digests()?;
        self.hand_over()?;
        Ok(visits)
    }

    fn adopt(&mut self, arrival: &Arrival) -> Result<()> {
        let (own, workload) = (arrival.entities[0], &mut self.players.workload);
        let [session] = arrival.sessions[..] else {
            return Ok(workload.server_mut().despawn(own).map(drop)?);
        };
        self.players.verifying.extend((arrival.data == [1]).then_some(session));
        self.arrivals += 1;
        workload.adopt_player(session, own)?;
        self.players.halt(session)
    }

    /// A player whose next zone is not running walks on in this one.
    fn hand_over(&mut self) -> Result<()> {
        let Players { workload, verifying, .. } = &mut self.players;
        let leaving = workload.players().iter().filter_map(|&session| {
            let (own, _) = workload.server().session(session).ok()?.own()?;
            Some((session, own, self.zone.destination(workload.server(), own)?))
        });
        for (session, own, to) in Vec::from_iter(leaving) {
            let data = [u8::from(verifying.contains(&session))];
            match self.zone.hand_over(workload.server_mut(), own, to, &data) {
                Ok(_) => {
                    verifying.remove(&session);
                    workload.release_player(session)?;
                }
                Err(purview_nats::Error::Unavailable(_)) => {}
                Err(error @ purview_nats::Error::CannotFollow(_)) => {
                    self.zone.kick(session, &error.to_string())
                }
                Err(error) => return Err(Error::input("a hand-over", error)),
            }
        }
        Ok(())
    }
}
