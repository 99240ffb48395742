//! Plays a workload once, and writes down what it does. Its server is not one of those that are timed.

use std::collections::HashMap;

use anyhow::{Context, Result};
use purview::{Ack, Entity, EntityRef, Hooks, Origin, Replica, Sense, Session, Viewer};
use purview_bench::{Options, Workload};

use super::{Event, Game, Kinds, Message, State, Tick, World, Write};

/// The listener's sight, in metres: more than the width of any world that is played here.
const EARSHOT: f32 = 100_000.0;

impl Game {
    pub fn record(
        world: &purview_bench::World,
        options: &Options,
        clients: usize,
        ticks: usize,
    ) -> Result<Self> {
        let mut recorder = Recorder::new(Workload::new(world, options)?, clients)?;
        let start = recorder.world.clone();
        let ticks: Vec<_> = (0..ticks).map(|_| recorder.step()).collect::<Result<_>>()?;

        let mut fixed: Vec<_> = start.alive().map(|(_, state)| state.body.character().is_none()).collect();
        for &(mover, _) in ticks.iter().flat_map(|tick| &tick.moves) {
            if let Some(fixed) = fixed.get_mut(mover) {
                *fixed = false;
            }
        }
        let Recorder { workload, players, viewer, indices, .. } = recorder;
        let (config, schema) = (workload.server().config().clone(), workload.server().schema().clone());
        let players = players.iter().map(|player| indices[player]).collect();
        let sight = viewer.radius(Sense::SIGHT, &config);
        Ok(Self { start, ticks, players, sight, config, schema, viewer, fixed })
    }
}

struct Recorder {
    workload: Workload,
    kinds: Kinds,
    players: Vec<Entity>,
    viewer: Viewer,
    /// A workload shows its events only in frames, so this session hears them all.
    listener: (Session, Replica),
    /// The truth so far, and the index in it of each living entity.
    world: World,
    indices: HashMap<Entity, usize>,
}

impl Recorder {
    fn new(mut workload: Workload, clients: usize) -> Result<Self> {
        let mut own = Vec::new();
        for _ in 0..clients {
            let session = workload.join()?;
            own.push(workload.server().session(session)?.own().context("a client has no entity")?);
        }
        let mut this = Self {
            kinds: Kinds::of(workload.server().schema())?,
            players: own.iter().map(|&(player, _)| player).collect(),
            viewer: own.first().context("there is no client")?.1,
            listener: listen(&mut workload)?,
            world: World::default(),
            indices: HashMap::new(),
            workload,
        };
        let everything = this.compare();
        this.world.apply(&everything);
        for &player in &this.players {
            let player = this.workload.server().entity(player)?;
            this.world.inventories.extend(this.kinds.inventory(|kind| player.bytes(kind)));
        }
        Ok(this)
    }

    fn step(&mut self) -> Result<Tick> {
        let (mut acks, mut events) = (Vec::new(), Vec::new());
        let (listener, replica) = &mut self.listener;
        for (session, frame) in self.workload.step(Hooks::new())? {
            acks.push((session, Ack::of(frame)?));
            if session != *listener {
                continue;
            }
            for event in replica.apply(frame)?.events() {
                let Origin::Entity(source) = event.origin else { continue };
                let message = Message::from_bytes(event.payload).context("an event of an unknown kind")?;
                events.push(Event { source: self.indices[&source], kind: event.kind, message });
            }
        }
        // Left unacknowledged, the workload's frames would grow, and slow the run.
        for (session, ack) in acks {
            self.workload.server_mut().receive(session, &ack)?;
        }

        let mut tick = Tick { events, ..self.compare() };
        for (client, (&player, old)) in self.players.iter().zip(&self.world.inventories).enumerate() {
            let player = self.workload.server().entity(player)?;
            let new = self.kinds.inventory(|kind| player.bytes(kind)).context("an inventory is gone")?;
            tick.writes.extend(changed(old, &new).map(|(index, value)| Write::Slot { client, index, value }));
        }
        self.world.apply(&tick);
        Ok(tick)
    }

    /// How the server's entities differ from the truth so far. New ones get their indices.
    fn compare(&mut self) -> Tick {
        let (server, mut tick) = (self.workload.server(), Tick::default());
        tick.despawns.extend(self.indices.extract_if(|&id, _| server.entity(id).is_err()).map(|(_, at)| at));
        tick.despawns.sort_unstable();

        let mut all: Vec<_> = server.entities().collect();
        all.sort_by_key(EntityRef::id);
        for source in all {
            let Some(body) = self.kinds.body(|kind| source.bytes(kind)) else { continue };
            let [x, y, height] = source.position();
            let pose = [x, y, height, source.rotation()];
            let next = self.world.entities.len() + tick.spawns.len();
            let entity = *self.indices.entry(source.id()).or_insert(next);
            if entity == next {
                tick.spawns.push((entity, State { pose, body }));
                continue;
            }
            let old = self.world.state(entity);
            tick.moves.extend((pose != old.pose).then_some((entity, pose)));
            if let Some((old, new)) = old.body.character().zip(body.character()) {
                let stats = changed(&old.stats, &new.stats);
                tick.writes.extend(stats.map(|(index, value)| Write::Stat { entity, index, value }));
                let action = Write::Action { entity, value: new.action };
                tick.writes.extend((old.action != new.action).then_some(action));
            }
        }
        tick
    }
}

/// Connects a session that senses every character at once, from an entity with no body.
fn listen(workload: &mut Workload) -> Result<(Session, Replica)> {
    let server = workload.server_mut();
    let (map, _) = server.entities().find_map(|entity| entity.map_position()).context("there is no map")?;
    let (session, ear) = (server.connect()?, server.spawn(map, [0.0; 3])?);
    let viewer = Viewer::default().with_sense(Sense::SIGHT, EARSHOT).with_strength(Sense::SIGHT, 1_000.0);
    server.possess(session, ear, viewer)?;
    let mut budget = server.config().budget();
    (budget.enter, budget.new) = (u32::MAX, u32::MAX);
    server.set_budget(session, Some(budget))?;
    Ok((session, Replica::new(server.schema().clone())))
}

/// The index and the new value of each field that differs.
fn changed(old: &[u32], new: &[u32]) -> impl Iterator<Item = (usize, u32)> {
    new.iter().copied().enumerate().filter(|&(index, value)| old[index] != value)
}
