//! Types that belong to neither engine, so that the two can be compared.

use std::collections::{BTreeMap, BTreeSet};

pub const CLIENTS: usize = 4;

/// The bits of an entity's handle.
pub type Id = u64;

/// What differs from game to game.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub seed: u64,
    pub is_rounded: bool,
    pub is_compressed: bool,
    pub has_byte_budget: bool,
    pub has_small_detached_cap: bool,
    pub is_y_up: bool,
}

impl Settings {
    /// Every combination of the first four switches.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..16).map(|seed: u64| Self {
            seed,
            is_rounded: seed & 1 != 0,
            is_compressed: seed & 2 != 0,
            has_byte_budget: seed & 4 != 0,
            has_small_detached_cap: seed & 8 != 0,
            is_y_up: seed.is_multiple_of(3),
        })
    }
}

/// What a client may know of one entity.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub is_map: bool,
    pub is_grid: bool,
    pub parent: Option<Id>,
    pub position: [f32; 3],
    pub rotation: f32,
    pub components: Vec<(usize, Vec<u8>)>,
}

/// What the server says that a client holds once it has applied one tick's frame.
pub struct View {
    pub epoch: u64,
    pub note: Vec<u8>,
    pub present: BTreeMap<Id, State>,
    pub detached: BTreeSet<Id>,
}

/// An event. Its payload is its index in [`Game::events`].
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: EventKind,
    /// Its source, or the map of its place.
    pub origin: Id,
    pub place: Option<[f32; 3]>,
    pub payload: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventKind {
    /// Reliable, and sent to every client.
    News,
    /// Reliable, and sent to the clients that have its source.
    Speech,
    /// Unreliable, and emitted at a place.
    Shot,
}

/// All that a replica shows after it is given a frame.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub is_stale: bool,
    /// Each as `Debug` prints it.
    pub changes: Vec<String>,
    pub events: Vec<Event>,
    pub events_lost: u64,
    pub epoch: u64,
    pub tick: u64,
    pub note: Vec<u8>,
    pub ack: Vec<u8>,
    /// Each entity, with the tick of its state.
    pub present: BTreeMap<Id, (u64, State)>,
    pub detached: BTreeMap<Id, (u64, State)>,
}

/// A random game on either engine's server.
pub trait Game {
    fn new(settings: Settings) -> Self;
    /// Makes one tick's worth of random changes.
    fn change(&mut self);
    /// Returns each client's frame and view.
    fn tick(&mut self) -> Vec<(Vec<u8>, View)>;
    fn receive(&mut self, client: usize, ack: &[u8]);
    /// Every event emitted so far.
    fn events(&self) -> &[Event];
}

/// Either engine's replica.
pub trait Client {
    fn new() -> Self;
    fn apply(&mut self, frame: &[u8]) -> Outcome;
    fn ack(&self) -> Vec<u8>;
    fn request_restart(&mut self);
}
