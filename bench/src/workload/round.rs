//! A round on a station: players who walk, carry, talk and shoot, among entities that change, come and go.

use super::{
    Newcomer, Script,
    event::SHOT_RADIUS,
    floor::{Floor, Spot},
    scene::{Scene, State},
    station::Orbit,
};
use crate::{Map, Result, axes::cell, names::Role};
use purview::{Entity, EntityKind, Mask, Origin, Sense, Session, Signal, Target, Viewer};
use std::collections::{HashSet, VecDeque};

const THINGS_CARRIED: usize = 5;
const THINGS_IN_BAG: usize = 15;
const SNEAK_SIGNAL: f32 = 2.0;
/// With walls, the signal of the other players. It is beyond any usual sight radius, which therefore decides.
const PLAIN_SIGNAL: f32 = 1_000.0;
const ENTITIES_PER_CHANGE: usize = 200;
const HANDLINGS_PER_TICK: usize = 4;
const LITTER_PER_TICK: usize = 2;
const LITTER_LIFE_TICKS: usize = 60;
/// A player turns once in so many ticks, on average.
const TICKS_PER_TURN: u32 = 60;

pub struct Round {
    walls: bool,
    floor: Floor,
    /// Never empty.
    starts: Vec<Spot>,
    /// Never empty.
    cameras: Vec<Entity>,
    shuttle: Option<(Entity, Orbit)>,
    /// In the order of the scene's players.
    players: Vec<Player>,
    admitted: usize,
    /// Every entity but the litter.
    changeable: Vec<Entity>,
    /// Oldest first.
    litter: VecDeque<Entity>,
    plan: Plan,
}

struct Player {
    anchor: Entity,
    carried: Vec<Entity>,
    objective: Option<Entity>,
}

#[derive(Default)]
struct Plan {
    changed: Vec<Entity>,
    states: Vec<State>,
    /// A thing, its new parent and its place there.
    handled: Vec<(Entity, Entity, [f32; 2])>,
    litter: Vec<(Spot, State)>,
    shuttle: ([f32; 2], f32),
}

impl Round {
    pub fn new(scene: &mut Scene, map: &Map, orbit: Option<Orbit>, walls: bool) -> Result<Self> {
        let spawned = map.spawn(&mut scene.server)?;
        let (mut floor, mut cameras, mut fixtures) = (Floor::default(), Vec::new(), Vec::new());
        let mut changeable = Vec::new();
        for (entity, traits) in map.entities() {
            let (id, state) = (spawned[&entity.uid], scene.random_state());
            let server = &mut scene.server;
            server.set(id, scene.kinds.state, &state)?;
            changeable.push(id);
            let Some(parent) = server.entity(id)?.parent().filter(|_| entity.kind == EntityKind::Plain)
            else {
                continue;
            };
            if server.entity(parent)?.kind() == EntityKind::Plain {
                server.set_concealed(id, true)?;
                continue;
            }
            let spot = Spot { anchor: parent, place: entity.position };
            floor.add(spot, traits);
            if walls && traits.blocks_sight {
                server.set_opaque(parent, cell(spot.place, server.config().tile_size), true)?;
            }
            match traits.anchored {
                true if traits.is_camera => cameras.push(id),
                true => fixtures.push(id),
                false if server.entity(id)?.children().next().is_none() => floor.put_down(spot, id),
                false => {}
            }
        }

        let mut starts = floor.take_starts();
        if starts.is_empty() {
            let anchor =
                scene.server.entities().find(|entity| entity.kind() != EntityKind::Plain).map(|e| e.id());
            starts.push(Spot { anchor: anchor.map_or_else(|| scene.spawn_map(), Ok)?, place: [0.5; 2] });
        }
        let cameras = [cameras, fixtures].into_iter().find(|list| !list.is_empty());
        changeable.push(spawn_overridden(scene, Role::Scoreboard, Target::Everyone)?);
        Ok(Self {
            walls,
            floor,
            cameras: cameras.unwrap_or_else(|| vec![starts[0].anchor]),
            starts,
            shuttle: orbit.map(|orbit| (spawned[&orbit.uid], orbit)),
            players: Vec::new(),
            admitted: 0,
            changeable,
            litter: VecDeque::new(),
            plan: Plan::default(),
        })
    }

    fn spawn_inside(&mut self, scene: &mut Scene, role: Role, parent: Entity) -> Result<Entity> {
        let thing = scene.spawn(role, parent, [0.0; 3])?;
        self.changeable.push(thing);
        Ok(thing)
    }

    fn spot_of(&self, scene: &Scene, seat: usize) -> Spot {
        Spot { anchor: self.players[seat].anchor, place: scene.axes.split(scene.players.positions()[seat]).0 }
    }

    /// One player picks something up or drops something, and so stays within one of the usual load.
    fn plan_handling(&mut self, scene: &mut Scene) {
        let seat = scene.rng.usize(..self.players.len());
        let spot = self.spot_of(scene, seat);
        let carried = &mut self.players[seat].carried;
        if carried.len() + usize::from(scene.rng.bool()) > THINGS_CARRIED {
            let thing = carried.swap_remove(scene.rng.usize(..carried.len()));
            self.floor.put_down(spot, thing);
            self.plan.handled.push((thing, spot.anchor, spot.place));
        } else if let Some(thing) = self.floor.pick_up(spot, &mut scene.rng) {
            carried.push(thing);
            self.plan.handled.push((thing, scene.players.entities()[seat], [0.0; 2]));
        }
    }

    fn plan_players(&mut self, scene: &mut Scene) -> Result<()> {
        let seats = ..self.players.len();
        for seat in 0..seats.end {
            if scene.rng.u32(..TICKS_PER_TURN) == 0 {
                scene.players.wander(seat, &mut scene.rng);
            }
        }
        scene.players.step(|seat, from, to| self.floor.is_open(self.players[seat].anchor, from, to));
        (0..HANDLINGS_PER_TICK).for_each(|_| self.plan_handling(scene));
        for _ in 0..LITTER_PER_TICK {
            let seat = scene.rng.usize(seats);
            self.plan.litter.push((self.spot_of(scene, seat), scene.random_state()));
        }

        let [waver, speaker, shooter] = [(); 3].map(|()| scene.players.entities()[scene.rng.usize(seats)]);
        scene.emit(scene.kinds.wave, Origin::Entity(waver));
        scene.emit(scene.kinds.speech, Origin::Entity(speaker));
        if let Some((map, position)) = scene.server.entity(shooter)?.map_position() {
            scene.emit(scene.kinds.shot, Origin::Place { map, position });
        }
        Ok(())
    }
}

/// Spawns something that is nowhere, and that `target` knows of all the same.
fn spawn_overridden(scene: &mut Scene, role: Role, target: Target) -> Result<Entity> {
    let entity = scene.server.spawn_in_null_space()?;
    scene.server.add_override(entity, target)?;
    scene.dress(role, entity)
}

impl Script for Round {
    fn admit(&mut self, scene: &mut Scene, session: Session) -> Result<Newcomer> {
        let number = self.admitted % 20;
        self.admitted += 1;
        let (role, signal) = match number {
            2 => (Role::Sneak, Some(SNEAK_SIGNAL)),
            _ => (if number == 1 { Role::Ghost } else { Role::Player }, self.walls.then_some(PLAIN_SIGNAL)),
        };
        let Spot { anchor, place } = self.starts[scene.rng.usize(..self.starts.len())];
        let (entity, secret) =
            (scene.spawn(role, anchor, scene.axes.point(place, 0.0))?, scene.random_state());
        self.changeable.push(entity);
        scene.server.set_signal(entity, signal.map(Signal::sight))?;
        scene.server.set_owner(entity, Some(session))?;
        scene.server.set(entity, scene.kinds.secret, &secret)?;

        let carried = (0..THINGS_CARRIED)
            .map(|_| self.spawn_inside(scene, Role::Thing, entity))
            .collect::<Result<_>>()?;
        let bag = self.spawn_inside(scene, Role::Bag, entity)?;
        for _ in 0..THINGS_IN_BAG {
            let thing = self.spawn_inside(scene, Role::Thing, bag)?;
            scene.server.set_concealed(thing, true)?;
        }

        let (mut viewer, mut objective) = (Viewer::default().with_sense(Sense::HEARING, SHOT_RADIUS), None);
        match number {
            1 => {
                scene.server.set_mask(entity, scene.kinds.ghosts)?;
                viewer = viewer.with_mask(Mask::DEFAULT | scene.kinds.ghosts);
            }
            3 => {
                let camera = self.cameras[scene.rng.usize(..self.cameras.len())];
                scene.server.add_camera(session, camera, Viewer::default())?;
            }
            4 | 14 => objective = Some(spawn_overridden(scene, Role::Objective, session.into())?),
            _ => {}
        }
        self.changeable.extend(objective);
        self.players.push(Player { anchor, carried, objective });
        Ok(Newcomer { viewer, ..Newcomer::walking(entity) })
    }

    fn dismiss(&mut self, scene: &mut Scene, seat: usize) -> Result<()> {
        let objective = self.players.swap_remove(seat).objective;
        let mut unvisited = vec![scene.players.entities()[seat]];
        let mut gone = HashSet::<_>::from_iter(objective);
        while let Some(entity) = unvisited.pop() {
            gone.insert(entity);
            unvisited.extend(scene.server.entity(entity)?.children());
        }
        self.changeable.retain(|entity| !gone.contains(entity));
        if let Some(objective) = objective {
            scene.server.despawn(objective)?;
        }
        Ok(())
    }

    fn plan(&mut self, scene: &mut Scene) -> Result<()> {
        self.plan.changed.clear();
        self.plan.states.clear();
        for _ in 0..self.changeable.len().div_ceil(ENTITIES_PER_CHANGE) {
            self.plan.changed.push(self.changeable[scene.rng.usize(..self.changeable.len())]);
            self.plan.states.push(scene.random_state());
        }
        if let Some((_, orbit)) = &mut self.shuttle {
            self.plan.shuttle = orbit.advance();
        }
        if self.players.is_empty() { Ok(()) } else { self.plan_players(scene) }
    }

    fn write(&mut self, scene: &mut Scene) -> Result<()> {
        let (server, plan) = (&mut scene.server, &mut self.plan);
        server.set_many(&plan.changed, scene.kinds.state, &plan.states)?;
        for (thing, parent, place) in plan.handled.drain(..) {
            server.set_parent(thing, Some(parent), place)?;
        }
        for (spot, state) in plan.litter.drain(..) {
            let litter = server.spawn(spot.anchor, spot.place)?;
            server.set_tag(litter, Role::Litter.tag())?;
            server.set(litter, scene.kinds.state, &state)?;
            self.litter.push_back(litter);
        }
        for litter in
            self.litter.drain(..self.litter.len().saturating_sub(LITTER_PER_TICK * LITTER_LIFE_TICKS))
        {
            server.despawn(litter)?;
        }
        if let Some((shuttle, _)) = self.shuttle {
            server.set_position(shuttle, plan.shuttle.0)?;
            server.set_rotation(shuttle, scene.axes.rotation(plan.shuttle.1))?;
        }
        Ok(())
    }
}
