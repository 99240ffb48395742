//! Compares what clients hold and hear with the truth, so that no library gains by not sending.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use crate::{
    game::{Game, Inventory, Message, State, World},
    precision::Precision,
    views::{Broadcast, View},
};

/// Everything in one client's world.
#[derive(Default)]
pub struct Held {
    pub entities: Vec<State>,
    pub inventories: Vec<Inventory>,
}

pub struct Checker<'a> {
    precision: Precision,
    /// The entities that have an identity, and that move.
    walkers: HashMap<&'a [u8], usize>,
    /// Each event that a client should get and has not.
    unheard: HashSet<(usize, Message)>,
    expected_events: usize,
}

impl<'a> Checker<'a> {
    pub fn new(game: &'a Game, precision: Precision) -> Self {
        let moving = game.start.alive().filter(|&(entity, _)| !game.is_fixed(entity));
        let walkers = moving.filter_map(|(entity, state)| Some((state.body.identity()?, entity))).collect();
        Self { precision, walkers, unheard: HashSet::new(), expected_events: 0 }
    }

    /// How many entities a client has wrong: those in view of which it has no true copy or, if they are more, the
    /// copies that are true to nothing in view. One is added unless it has its own inventory, and no other.
    pub fn count_wrong(&self, world: &World, client: usize, view: &View, held: &Held) -> usize {
        let wanted = view.entities.iter().map(|&entity| (world.state(entity), 1));
        let mut lacking: HashMap<_, isize> = HashMap::with_capacity(view.entities.len());
        for (state, count) in wanted.chain(held.entities.iter().map(|copy| (copy, -1))) {
            *lacking.entry((self.precision.encode(state.pose), &state.body)).or_default() += count;
        }
        let missing: usize = lacking.values().map(|&count| count.max(0).unsigned_abs()).sum();
        let excess: usize = lacking.values().map(|&count| count.min(0).unsigned_abs()).sum();
        missing.max(excess) + usize::from(!held.inventories.iter().eq(world.inventories.get(client)))
    }

    /// How far each copy of a walker is from the walker, in metres.
    pub fn errors(&self, world: &World, held: &Held) -> impl Iterator<Item = f32> {
        held.entities.iter().filter_map(|copy| {
            let walker = *self.walkers.get(copy.body.identity()?)?;
            Some(copy.distance_squared(world.state(walker)).sqrt())
        })
    }

    pub fn expect(&mut self, Broadcast { event, clients }: &Broadcast) {
        self.unheard.extend(clients.iter().map(|&client| (client, event.message)));
        self.expected_events += clients.len();
    }

    pub fn hear(&mut self, client: usize, message: Message) -> Result<()> {
        let expected = self.unheard.remove(&(client, message));
        ensure!(expected, "client {client} got an event twice, or one that was not for it");
        Ok(())
    }

    pub fn reliable_events_missing(&self) -> usize {
        self.unheard.iter().filter(|(_, message)| matches!(message, Message::Say(_))).count()
    }

    /// The share of all events that have arrived, if there were any.
    pub fn share_heard(&self) -> Option<f64> {
        (self.expected_events > 0).then(|| 1.0 - self.unheard.len() as f64 / self.expected_events as f64)
    }
}

#[cfg(test)]
mod tests {
    use purview_bench::Options;

    use super::*;
    use crate::{game::Body, views::Views};

    #[test]
    fn each_fault_of_a_client_is_counted() -> Result<()> {
        let options = Options { entities: Some(500), ..Options::default() };
        let game = Game::record(&purview_bench::World::Realm, &options, 2, 1)?;
        let (world, checker) = (&game.start, Checker::new(&game, Precision::Rounded));
        let mut views = Views::new(&game, &game.config);
        views.advance(world);
        let wrong_after = |fault: &dyn Fn(&mut Held)| {
            let entities = views.all[0].entities.iter().map(|&entity| world.state(entity).clone()).collect();
            let mut held = Held { entities, inventories: vec![world.inventories[0]] };
            fault(&mut held);
            checker.count_wrong(world, 0, &views.all[0], &held)
        };
        assert_eq!(wrong_after(&|_| ()), 0);
        assert_eq!(wrong_after(&|held| _ = held.entities.pop()), 1);
        assert_eq!(wrong_after(&|held| held.entities.push(held.entities[0].clone())), 1);
        assert_eq!(wrong_after(&|held| held.entities[0].pose[3] += 0.01), 1);
        assert_eq!(wrong_after(&|held| held.entities[0].body = Body::Object { kind: 0 }), 1);
        assert_eq!(wrong_after(&|held| held.inventories.push(world.inventories[1])), 1);
        Ok(())
    }
}
