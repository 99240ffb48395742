// A random game on the server of `engine`. This file is included once for each engine.

use engine::{Audience, ComponentKind, Delivery, Entity, EntityKind, Mask, Signal, Target, Viewer};

use crate::plain;

/// How many entities there are, apart from maps, grids and players.
const THINGS: usize = 150;
/// Entities stay within this distance of their anchor's origin, along each ground axis.
const HALF_WIDTH: f32 = 36.0;
const GHOSTS: Mask = Mask(2);

struct Kinds {
    /// Each with the length of its values, if that is fixed.
    components: [(ComponentKind, Option<usize>); 4],
    events: [(engine::EventKind, plain::EventKind); 3],
}

fn schema() -> engine::Result<(engine::Schema, Kinds)> {
    let mut schema = engine::Schema::new();
    let components = [
        (schema.component::<u16>("health", Audience::Everyone)?.kind(), Some(2)),
        (schema.bytes_component("label", Audience::Everyone)?, None),
        (schema.component::<u32>("gold", Audience::Owner)?.kind(), Some(4)),
        (schema.bytes_component("orders", Audience::Team)?, None),
    ];
    let events = [
        (schema.event("news", Delivery::Reliable, 1.0)?, plain::EventKind::News),
        (schema.event("speech", Delivery::Reliable, 1.0)?, plain::EventKind::Speech),
        (schema.event("shot", Delivery::Unreliable, 0.5)?, plain::EventKind::Shot),
    ];
    Ok((schema, Kinds { components, events }))
}

fn state<'a>(
    kind: EntityKind,
    parent: Option<Entity>,
    (position, rotation): ([f32; 3], f32),
    components: impl Iterator<Item = (ComponentKind, &'a [u8])>,
) -> plain::State {
    plain::State {
        is_map: kind == EntityKind::Map,
        is_grid: kind == EntityKind::Grid,
        parent: parent.map(Entity::to_bits),
        position,
        rotation,
        components: components.map(|(kind, value)| (kind.index(), value.to_vec())).collect(),
    }
}

pub struct World {
    server: engine::Server,
    kinds: Kinds,
    rng: fastrand::Rng,
    /// A map, then two grids on it.
    anchors: [Entity; 3],
    teams: [engine::Group; 2],
    players: Vec<(engine::Session, Entity)>,
    things: Vec<Entity>,
    events: Vec<plain::Event>,
}

impl World {
    fn build(settings: plain::Settings) -> engine::Result<Self> {
        let mut config = engine::Config::default();
        config.up = if settings.is_y_up { engine::Up::Y } else { engine::Up::Z };
        config.position_step = if settings.is_rounded { 1.0 / 64.0 } else { 0.0 };
        config.compress_above = if settings.is_compressed { 100 } else { 0 };
        config.frame_bytes = if settings.has_byte_budget { 500 } else { 0 };
        config.detached_cap = if settings.has_small_detached_cap { 6 } else { 1_000 };
        (config.enter_budget, config.new_budget, config.silence_limit, config.margin) = (30, 15, 40, 1.0);

        let (schema, kinds) = schema()?;
        let mut server = engine::Server::new(config, schema)?;
        let map = server.spawn_map()?;
        let anchors = [map, server.spawn_grid(map, [9.0, 0.0])?, server.spawn_grid(map, [-9.0, 5.0])?];
        (-6..6).try_for_each(|y| server.set_opaque(map, [2, y], true))?;
        let teams = [server.create_group()?, server.create_group()?];
        let mut players = Vec::new();
        for n in 0..plain::CLIENTS {
            let (session, body) = (server.connect()?, server.spawn(anchors[n % 3], [n as f32 * 5.0, 0.0])?);
            server.possess(session, body, Viewer::default())?;
            server.set_owner(body, Some(session))?;
            server.join(session, teams[n % 2])?;
            players.push((session, body));
        }
        let rng = fastrand::Rng::with_seed(settings.seed);
        Ok(Self { server, kinds, rng, anchors, teams, players, things: Vec::new(), events: Vec::new() })
    }

    /// A random position within `range` of the origin. It is a multiple of 1/4, which rounding leaves as it is.
    fn position(&mut self, range: f32) -> [f32; 3] {
        let [x, y, height] =
            [range, range, 2.0].map(|range| ((self.rng.f32() * 8.0 - 4.0) * range).round() / 4.0);
        if self.server.config().up == engine::Up::Y { [x, height, y] } else { [x, y, height] }
    }

    fn thing(&mut self) -> Entity {
        self.things[self.rng.usize(..self.things.len())]
    }

    /// A random parent, and a position on it.
    fn place(&mut self) -> (Entity, [f32; 3]) {
        match self.rng.u32(..10) {
            0..3 if !self.things.is_empty() => (self.thing(), self.position(1.0)),
            3 => (self.players[self.rng.usize(..plain::CLIENTS)].1, self.position(1.0)),
            _ => (self.anchors[self.rng.usize(..3)], self.position(HALF_WIDTH)),
        }
    }

    fn set_component(&mut self, entity: Entity) -> engine::Result<()> {
        let (kind, length) = self.kinds.components[self.rng.usize(..4)];
        let length = length.unwrap_or_else(|| self.rng.usize(..90));
        self.server.set_bytes(entity, kind, &vec![self.rng.u8(..); length])
    }

    fn walk(&mut self, entity: Entity, speed: f32) -> engine::Result<()> {
        let position = self.server.entity(entity)?.position();
        let next =
            position.map(|v| (v + (self.rng.f32() * 2.0 - 1.0) * speed).clamp(-HALF_WIDTH, HALF_WIDTH));
        self.server.set_position(entity, next)?;
        if self.rng.bool() {
            self.server.set_rotation(entity, self.rng.f32() * 6.0 - 3.0)?;
        }
        Ok(())
    }

    fn reparent(&mut self, entity: Entity) -> engine::Result<()> {
        let (parent, position) = self.place();
        let mut ancestors = std::iter::successors(Some(parent), |&id| self.server.entity(id).ok()?.parent());
        if ancestors.any(|ancestor| ancestor == entity) {
            return self.server.set_parent(entity, None, position);
        }
        self.server.set_parent(entity, Some(parent), position)
    }

    /// Makes one random change other than a move.
    fn change_something(&mut self) -> engine::Result<()> {
        let (thing, (session, body)) = (self.thing(), self.players[self.rng.usize(..plain::CLIENTS)]);
        let (team, often, seldom) =
            (self.teams[self.rng.usize(..2)], self.rng.bool(), self.rng.u32(..6) == 0);
        let target = [Target::Everyone, session.into(), team.into()][self.rng.usize(..3)];
        let viewer = Viewer::default().with_mask(if often { Mask::DEFAULT | GHOSTS } else { Mask::DEFAULT });
        let server = &mut self.server;
        match self.rng.u32(..32) {
            0..8 => self.set_component(thing),
            8 => self.set_component(body),
            9 | 10 => server.remove_component(thing, self.kinds.components[self.rng.usize(..4)].0),
            11..14 => self.reparent(thing),
            14 | 15 => {
                let gone = server.despawn(thing)?;
                self.things.retain(|&thing| gone.iter().all(|gone| gone.entity != thing));
                Ok(())
            }
            16 => server.set_mask(thing, if seldom { GHOSTS } else { Mask::DEFAULT }),
            17 => server.set_signal(thing, often.then_some(Signal::sight(18.0))),
            18 => server.set_owner(thing, often.then_some(session)),
            19 => server.set_team(thing, often.then_some(team)),
            20 => server.set_audience(thing, if seldom { Audience::Team } else { Audience::Everyone }),
            21 => server.set_concealed(thing, seldom),
            22 => server.set_importance(thing, if often { 4.0 } else { 0.5 }),
            23 => server.set_extent(thing, if seldom { 10.0 } else { 0.0 }),
            24 if seldom => server.force(thing, target),
            25 if seldom => server.add_override(thing, target),
            26 if seldom => server.add_group_viewer(team, thing, viewer.with_scale(0.4)),
            27 => match server.session(session)?.cameras().first() {
                Some(&(camera, _)) => server.remove_camera(session, camera),
                None => server.add_camera(session, thing, viewer),
            },
            28 => server.possess(session, body, viewer),
            29 if often => server.join(session, team),
            29 => server.leave(session, team),
            30 if seldom => {
                let position = self.position(HALF_WIDTH);
                self.server.set_position(body, position)
            }
            _ => self.walk(self.anchors[1 + usize::from(often)], 1.0),
        }
    }

    fn emit(&mut self) -> engine::Result<()> {
        let (handle, kind) = self.kinds.events[self.rng.usize(..3)];
        // Every client has the map, so every client gets the news.
        let origin = if kind == plain::EventKind::Speech { self.thing() } else { self.anchors[0] };
        let place = (kind == plain::EventKind::Shot).then(|| self.position(HALF_WIDTH));
        let payload = self.events.len().to_le_bytes().to_vec();
        match place {
            Some(at) => {
                self.server.emit_at(engine::Place::new(origin, at, Signal::sight(60.0)), handle, &payload)?
            }
            None => self.server.emit(origin, handle, &payload)?,
        }
        self.events.push(plain::Event { kind, origin: origin.to_bits(), place, payload });
        Ok(())
    }

    fn play(&mut self) -> engine::Result<()> {
        while self.things.len() < THINGS {
            let (parent, position) = self.place();
            let thing = self.server.spawn(parent, position)?;
            self.set_component(thing)?;
            self.things.push(thing);
        }
        // The first things move in every tick, and the others now and then.
        for n in 0..40 {
            let thing = if n < 30 { self.things[n] } else { self.thing() };
            self.walk(thing, 1.5)?;
        }
        (0..plain::CLIENTS).try_for_each(|n| self.walk(self.players[n].1, 1.5))?;
        (0..2).try_for_each(|_| self.emit())?;
        (0..10).try_for_each(|_| self.change_something())
    }

    fn view(&self, session: engine::Session, note: &[u8]) -> plain::View {
        let session = self.server.session(session).unwrap();
        let present = session.present().map(|id| {
            let entity = self.server.entity(id).unwrap();
            let pose = (entity.sent_position(), entity.rotation());
            (id.to_bits(), state(entity.kind(), entity.parent(), pose, session.components(id)))
        });
        plain::View {
            epoch: session.epoch(),
            note: note.to_vec(),
            present: present.collect(),
            detached: session.detached().map(Entity::to_bits).collect(),
        }
    }
}

impl plain::Game for World {
    fn new(settings: plain::Settings) -> Self {
        Self::build(settings).unwrap()
    }

    fn change(&mut self) {
        self.play().unwrap();
    }

    fn tick(&mut self) -> Vec<(Vec<u8>, plain::View)> {
        let note = vec![self.rng.u8(..); self.rng.usize(..4)];
        self.players.iter().for_each(|&(session, _)| self.server.set_note(session, &note).unwrap());
        self.server.tick();
        self.server.frames().map(|(session, frame)| (frame.to_vec(), self.view(session, &note))).collect()
    }

    fn receive(&mut self, client: usize, ack: &[u8]) {
        self.server.receive(self.players[client].0, ack).expect("the server reads every ack");
    }

    fn events(&self) -> &[plain::Event] {
        &self.events
    }
}
