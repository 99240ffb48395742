//! Lets players see across a border, by a session and stand-in viewers in the zone beyond.

use std::collections::BTreeMap;
use std::f32::consts::SQRT_2;

use purview::{Audience, Config, Group, Sense, Server, Session, Viewer};

use super::players::Player;
use super::{Zone, ZoneEvent};
use crate::cluster::bundle::Address;
use crate::cluster::record::{Guest, Reason, ToZone};
use crate::identity::Identity;
use crate::limits;
use crate::packet::{Home, Secret};

pub(super) fn ground(position: [f32; 3], config: &Config) -> [f32; 2] {
    let [x, y, _] = config.up.swap_axes(position);
    [x, y]
}

/// The farthest from its entity that a viewer can have anything in view. A square turns with a grid, and takes in whole chunks.
fn reach(viewer: &Viewer, config: &Config) -> f32 {
    let side = viewer.ranges(config).into_iter().fold(0.0, f32::max);
    let by_square = (side / 2.0 + config.margin + config.chunk_size) * SQRT_2;
    let [x, y] = ground(viewer.offset(), config);
    Sense::all().map(|sense| viewer.radius(sense, config) + config.margin).fold(by_square, f32::max)
        + x.abs()
        + y.abs()
}

impl Zone {
    /// How a player of this zone sees on the shared map.
    pub(super) fn describe(&self, player: &Player, server: &Server) -> Option<Guest> {
        let session = server.session(player.session).ok()?;
        let on_map = |(entity, viewer)| {
            let (map, position) = server.entity(entity).ok()?.map_position()?;
            (map == self.map).then_some((position, viewer))
        };
        let viewers = session.own().into_iter().chain(session.cameras()).filter_map(on_map).collect();
        let shared = session.groups().into_iter().filter_map(|group| self.groups.get(&group).copied());
        Some(Guest { home: player.home, route: player.route, groups: shared.collect(), viewers })
    }

    /// Tells the other zones of each player here who can see into them, or no longer can.
    pub(super) fn send_guests(&mut self, server: &Server) {
        let others = self.roster.zones.values().filter(|zone| zone.number != self.info.number);
        if self.identity.is_none() || others.clone().next().is_none() {
            return;
        }
        let (config, mut changes) = (server.config(), Vec::<(Session, Vec<u16>)>::new());
        for player in self.players.iter() {
            let Some(resident) = player.resident.as_ref().filter(|resident| !resident.is_plain) else {
                continue;
            };
            let Some(guest) = self.describe(player, server) else { continue };
            let circles = Vec::from_iter(
                guest.viewers.iter().map(|(at, viewer)| (ground(*at, config), reach(viewer, config))),
            );
            let in_sight = others.clone().filter(|zone| {
                // A session is kept a little longer than it is needed, since a new one has to load.
                let extra = zone.overhang
                    + if resident.guest_in.contains(&zone.number) { config.chunk_size } else { 0.0 };
                circles.iter().any(|&(place, reach)| zone.region.is_within(reach + extra, place))
            });
            let in_sight =
                Vec::from_iter(in_sight.map(|zone| zone.number).take(limits::ZONES_PER_PLAYER - 1));
            let record = ToZone::Guest(guest);
            for &zone in &in_sight {
                self.to_zones.push(Address::Zone(zone), player.secret, &record);
            }
            for &zone in resident.guest_in.iter().filter(|zone| !in_sight.contains(zone)) {
                self.to_zones.push(Address::Zone(zone), player.secret, &ToZone::EndGuest(player.home));
            }
            changes.extend((in_sight != resident.guest_in).then_some((player.session, in_sight)));
        }
        for (session, zones) in changes {
            if let Some(resident) = self.players.get_mut(session).and_then(|player| player.resident.as_mut())
            {
                resident.guest_in = zones;
            }
        }
    }

    /// Opens or renews a guest's session. One that cannot see as its home says is ended, rather than left to see from elsewhere.
    pub(super) fn keep_guest(&mut self, secret: Secret, guest: &Guest, server: &mut Server) {
        let Some(identity) = self.identity else { return };
        let Ok(player) =
            self.players.find_or_open(secret, guest.route, guest.home, self.roster.clock, server)
        else {
            return;
        };
        if player.resident.is_some() || guest.home < player.home {
            return;
        }
        player.follow(guest.route);
        (player.home, player.renewed) = (guest.home, self.roster.clock);
        player.keep_stand_ins(guest.viewers.len(), server);
        let mut place = |(index, &(position, viewer)): (usize, &([f32; 3], Viewer))| {
            if index == player.stand_ins.len() {
                let entity = server.spawn(self.map, position)?;
                player.stand_ins.push(entity);
                server.set_owner(entity, Some(player.session))?;
                server.set_audience(entity, Audience::Owner)?;
                server.set_bytes(entity, identity, bytemuck::bytes_of(&Identity::STAND_IN))?;
            }
            let entity = player.stand_ins[index];
            server.set_position(entity, position)?;
            if index == 0 {
                server.possess(player.session, entity, viewer)
            } else {
                server.add_camera(player.session, entity, viewer)
            }
        };
        let placed = guest.viewers.iter().enumerate().try_for_each(&mut place);
        if let Err(cause) =
            placed.and_then(|()| set_groups(player.session, &guest.groups, &self.groups, server))
        {
            player.keep_stand_ins(0, server);
            player.ended = Some(Reason::Broken(cause.to_string()));
        }
    }

    pub(super) fn end_guest(
        &mut self,
        secret: Secret,
        home: Home,
        server: &mut Server,
        events: &mut Vec<ZoneEvent>,
    ) {
        if self.players.find(secret).is_some_and(|player| player.resident.is_none() && player.home <= home) {
            self.close(secret, Reason::Closed, server, events);
        }
    }
}

/// Puts a session in the shared groups with these numbers, and in no other that is shared.
pub(super) fn set_groups(
    session: Session,
    numbers: &[u32],
    shared: &BTreeMap<Group, u32>,
    server: &mut Server,
) -> purview::Result<()> {
    let joined = server.session(session)?.groups();
    for (&group, number) in shared {
        match (numbers.contains(number), joined.contains(&group)) {
            (true, false) if server.has_group(group) => server.join(session, group)?,
            (false, true) => server.leave(session, group)?,
            _ => {}
        }
    }
    Ok(())
}
