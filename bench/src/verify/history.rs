//! The states that entities have had, against which replicas are checked under rates or a byte budget.

use super::state::{Body, Depth, of_entity};
use purview::{ComponentKind, Entity, Replica, ReplicaEntity, Server, Tick};

const TICKS_BETWEEN_PRUNINGS: u64 = 64;

pub struct History {
    /// The one kind that not every session may read.
    secret: ComponentKind,
    /// By slot, oldest first. A state holds until the next.
    states: Vec<Vec<State>>,
}

#[derive(Clone, Copy)]
struct State {
    since: Tick,
    /// Without the secret, and with it.
    hashes: [u64; 2],
}

impl History {
    pub fn new(secret: ComponentKind) -> Self {
        Self { secret, states: Vec::new() }
    }

    pub fn record<'a>(&mut self, server: &Server, replicas: impl Iterator<Item = &'a Replica> + Clone) {
        let since = server.last_tick();
        for entity in server.entities() {
            let (slot, body) = (entity.id().index() as usize, Body::from(entity));
            let public = entity.components().filter(|&(kind, _)| kind != self.secret);
            let hashes = [body.hash(public, Depth::Values), body.hash(entity.components(), Depth::Values)];
            self.states.resize_with(self.states.len().max(slot + 1), Vec::new);
            if self.states[slot].last().is_none_or(|last| last.hashes != hashes) {
                self.states[slot].push(State { since, hashes });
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

    /// Whether the server's entity was like this copy at a tick.
    fn had(&self, entity: ReplicaEntity<'_>, tick: Tick) -> bool {
        let states = self.states.get(entity.id().index() as usize).map_or(&[][..], Vec::as_slice);
        let state = states[..states.partition_point(|state| state.since <= tick)].last();
        state.is_some_and(|state| state.hashes.contains(&of_entity(entity)))
    }
}
