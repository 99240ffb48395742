//! What each client should see and hear, and what it can wait for, worked out from the positions alone.

use std::collections::BTreeMap;

use purview::Config;

use crate::game::{Event, Game, State, World};

/// Entities, each list in ascending order.
#[derive(Default)]
pub struct View {
    pub entities: Vec<usize>,
    /// Those that are far enough away to go without an update in this tick.
    paused: Vec<usize>,
}

/// What the peers are told of one client's view. Each list is in ascending order.
pub struct ViewChange {
    pub entered: Vec<usize>,
    /// Without those that despawned.
    pub left: Vec<usize>,
    /// All that are paused in this tick, whether or not they were before.
    pub paused: Vec<usize>,
    /// Those that were paused and no longer are, which includes any that left or despawned.
    pub resumed: Vec<usize>,
}

/// An event, and the clients that should get it.
pub struct Broadcast<'a> {
    pub event: &'a Event,
    pub clients: Vec<usize>,
}

pub struct Views<'a> {
    game: &'a Game,
    config: &'a Config,
    tick: usize,
    /// By client.
    pub all: Vec<View>,
}

impl<'a> Views<'a> {
    /// Empty views, which will follow the chunks, squares and rates of `config`.
    pub fn new(game: &'a Game, config: &'a Config) -> Self {
        Self { game, config, tick: 0, all: game.players.iter().map(|_| View::default()).collect() }
    }

    /// Moves on to the next tick, at which the world is as given.
    pub fn advance(&mut self, world: &World) -> Vec<ViewChange> {
        self.tick += 1;
        let mut chunks = Chunks::new();
        for (entity, state) in world.alive() {
            chunks.entry(self.chunk(state, 0.0)).or_default().push((entity, state));
        }
        let clients = 0..self.all.len();
        let change = |client: usize| {
            let eye = world.state(self.game.players[client]);
            let entities = self.seen(&chunks, eye);
            let old = &self.all[client];
            let (entered, mut left) = (without(&entities, &old.entities), without(&old.entities, &entities));
            left.retain(|&entity| world.get(entity).is_some());

            let mut paused = without(&entities, &entered);
            paused.retain(|&entity| {
                let period = || self.period(eye.distance_squared(world.state(entity)));
                !self.game.is_fixed(entity) && !(self.tick + client).is_multiple_of(period())
            });
            let resumed = without(&old.paused, &paused);
            self.all[client] = View { entities, paused: paused.clone() };
            ViewChange { entered, left, paused, resumed }
        };
        clients.map(change).collect()
    }

    /// An event reaches the clients within its share of the distance of sight.
    pub fn broadcast<'e>(&self, world: &World, event: &'e Event) -> Broadcast<'e> {
        let (source, reach) = (world.state(event.source), event.message.weight() * self.game.sight);
        let players = &self.game.players;
        let hears = |&client: &usize| world.state(players[client]).distance_squared(source) <= reach * reach;
        Broadcast { event, clients: (0..players.len()).filter(hears).collect() }
    }

    /// The characters within sight, and whatever else is in a chunk that the square overlaps.
    fn seen(&self, chunks: &Chunks, eye: &State) -> Vec<usize> {
        let within = |half_side: f32| {
            let [least, most] = [-half_side, half_side].map(|offset| self.chunk(eye, offset));
            let columns = chunks.range(least..=most);
            columns.filter(move |([_, y], _)| (least[1]..=most[1]).contains(y)).flat_map(|(_, inside)| inside)
        };
        let sight = self.game.sight;
        let characters = within(sight).filter(|(_, state)| {
            state.body.character().is_some() && eye.distance_squared(state) <= sight * sight
        });
        // In both workloads, these are all top-level entities that are not anchored.
        let square = self.config.tier_ranges[1];
        let others = within(square / 2.0).filter(|(_, state)| state.body.character().is_none());
        let mut entities: Vec<_> = characters.chain(others).map(|&(entity, _)| entity).collect();
        entities.sort_unstable();
        entities
    }

    fn period(&self, distance_squared: f32) -> usize {
        let passed =
            self.config.rates.iter().filter(|&&(distance, _)| distance_squared > distance * distance);
        passed.map(|&(_, period)| period as usize).max().unwrap_or(1)
    }

    /// The chunk that lies `offset` from an entity along both axes of the ground.
    fn chunk(&self, state: &State, offset: f32) -> [i32; 2] {
        [0, 1].map(|axis| ((state.pose[axis] + offset) / self.config.chunk_size).floor() as i32)
    }
}

/// Only those that hold something, so that a search costs little however small they are.
type Chunks<'a> = BTreeMap<[i32; 2], Vec<(usize, &'a State)>>;

/// Those of `these` that are not among `others`, which are in ascending order.
fn without(these: &[usize], others: &[usize]) -> Vec<usize> {
    these.iter().copied().filter(|entity| others.binary_search(entity).is_err()).collect()
}
