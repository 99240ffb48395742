//! The two worlds, each with its network and the length of its trial.

use clap::ValueEnum;
use fastrand::Rng;
use purview_bench::{WARM_UP_TICKS, World};

use crate::link::Network;

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// A flat field on which a tenth of the entities walk, with no loss
    Field,
    /// An open world with characters, projectiles and events, over links that lose packets
    Realm,
}

impl Scenario {
    pub fn world(self) -> World {
        match self {
            Self::Field => World::Field,
            Self::Realm => World::Realm,
        }
    }

    /// The usual numbers of ticks to run first and to measure.
    pub fn ticks(self) -> (usize, usize) {
        match self {
            Self::Field => (15, 20),
            Self::Realm => (WARM_UP_TICKS, 120),
        }
    }

    /// The round trips are those of `purview sim`.
    pub fn network(self, loss: f64, seed: u64) -> Network {
        let round_trip = match self {
            Self::Field => |client| 1 + client % 6,
            Self::Realm => |client| if client % 50 == 11 { 40 } else { 2 + client % 8 },
        };
        Network { round_trip, loss, rng: Rng::with_seed(!seed) }
    }
}
