//! The states that entities have had, against which replicas are checked under rates or a byte budget.

use super::state::{Body, Depth};
use purview::{ComponentKind, Config, Entity, Replica, ReplicaEntity, Server, Tick};
use xxhash_rust::xxh3::xxh3_64;

const TICKS_BETWEEN_PRUNINGS: u64 = 64;

pub struct History {
    /// The longest step of any vague sense.
    step: f32,
    /// By slot, oldest first. A state holds until the next.
    states: Vec<Vec<State>>,
}

struct State {
    since: Tick,
    hash: u64,
    body: Body,
    /// The hash of each value.
    components: Box<[(ComponentKind, u64)]>,
}

impl History {
    pub fn new(config: &Config) -> Self {
        Self {
            step: config.vague_senses.iter().map(|&(_, step)| step).fold(0.0, f32::max),
            states: Vec::new(),
        }
    }

    pub fn record<'a>(&mut self, server: &Server, replicas: impl Iterator<Item = &'a Replica> + Clone) {
        let since = server.last_tick();
        for entity in server.entities() {
            let (slot, body) = (entity.id().index() as usize, Body::from(entity));
            let hash = body.hash(entity.components(), Depth::Values);
            self.states.resize_with(self.states.len().max(slot + 1), Vec::new);
            if self.states[slot].last().is_none_or(|last| last.hash != hash) {
                let components = entity.components().map(|(kind, value)| (kind, xxh3_64(value))).collect();
                self.states[slot].push(State { since, hash, body, components });
            }
        }
        if since.0.is_multiple_of(TICKS_BETWEEN_PRUNINGS) {
            self.prune(replicas);
        }
    }

    /// Drops the states that are older than any that a replica holds or can still get.
    fn prune<'a>(&mut self, replicas: impl Iterator<Item = &'a Replica> + Clone) {
        let slowest =
            replicas.clone().map(|replica| replica.tick().unwrap_or_default()).min().unwrap_or_default();
        let mut oldest = vec![slowest; self.states.len()];
        for entity in replicas.flat_map(Replica::present) {
            if let Some(oldest) = oldest.get_mut(entity.id().index() as usize) {
                *oldest = entity.tick().min(*oldest);
            }
        }
        for (states, oldest) in self.states.iter_mut().zip(oldest) {
            states.drain(..states.partition_point(|state| state.since <= oldest).saturating_sub(1));
        }
    }

    /// Checks that each present entity is as it was at the tick that the replica gives for it, and that each of `unslowed` is
    /// as it was at the replica's own tick.
    pub fn check(&self, replica: &Replica, unslowed: &[Entity]) -> Result<(), String> {
        let now = replica.tick().unwrap_or_default();
        if let Some(wrong) =
            replica.present().find(|&entity| entity.tick() > now || !self.had(entity, entity.tick()))
        {
            return Err(format!("entity {} is not as it was at tick {}", wrong.id(), wrong.tick().0));
        }
        let late = unslowed.iter().filter_map(|&id| replica.get(id)).find(|&entity| !self.had(entity, now));
        late.map_or(Ok(()), |late| {
            Err(format!(
                "entity {} is not slowed, but is still as it was at tick {}",
                late.id(),
                late.tick().0
            ))
        })
    }

    /// Whether the server's entity was like this copy at a tick. Which of its components the copy should have is structure, and so is checked elsewhere.
    fn had(&self, entity: ReplicaEntity<'_>, tick: Tick) -> bool {
        let states = self.states.get(entity.id().index() as usize).map_or(&[][..], Vec::as_slice);
        let state = states[..states.partition_point(|state| state.since <= tick)].last();
        state.is_some_and(|state| {
            state.body.is_copied_by(entity.into(), self.step)
                && entity.components().all(|(kind, value)| state.components.contains(&(kind, xxh3_64(value))))
        })
    }
}
