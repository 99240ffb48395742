//! The kinds of game that are played. Worlds are small and dense, so that the rules collide.

use std::f32::consts::TAU;

use purview::{Config, Sense, Senses, Up};

use super::Dice;
use crate::kit::{COMPONENTS, Weight};

/// A family of things that can happen in a game.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Theme {
    Spawns,
    Moves,
    Strolls,
    Parents,
    Tiers,
    Components,
    Masks,
    Signals,
    Audiences,
    Concealment,
    Walls,
    Forcing,
    Overrides,
    Hooks,
    Viewers,
    Sessions,
    Groups,
    Watchers,
    Events,
    Settings,
    Budgets,
    Bytes,
    Weather,
    Delays,
    Congestion,
    Restarts,
    Patches,
    Rates,
    Tilts,
    Boxes,
    Links,
    Parts,
    Grades,
    Loans,
}

use Theme::*;

/// The themes of any game. Walls, boxes, byte budgets, strolls, long delays and congestion change a game's character,
/// so a profile must ask.
const COMMON: &[Theme] = &[
    Spawns,
    Spawns,
    Moves,
    Moves,
    Moves,
    Moves,
    Tilts,
    Parents,
    Parents,
    Tiers,
    Components,
    Components,
    Patches,
    Links,
    Parts,
    Loans,
    Masks,
    Signals,
    Audiences,
    Concealment,
    Forcing,
    Overrides,
    Hooks,
    Viewers,
    Sessions,
    Groups,
    Watchers,
    Events,
    Settings,
    Budgets,
    Weather,
    Restarts,
];

/// A kind of game.
pub struct Profile {
    /// What `--profile` calls it.
    pub name: &'static str,
    pub(super) stress: &'static [Theme],
    /// How far from a map's origin the game takes place. Far out, `f32` is coarse.
    pub(super) centre: f32,
    /// Things are placed up to this far from there, or from their parent.
    pub(super) span: f32,
    pub(super) entities: usize,
    pub(super) sessions: usize,
    pub(super) ticks: usize,
    /// How many things happen in a tick, at most.
    pub(super) pace: usize,
}

const SMALL: Profile = Profile {
    name: "",
    stress: &[],
    centre: 0.0,
    span: 12.0,
    entities: 16,
    sessions: 2,
    ticks: 200,
    pace: 6,
};

/// Every profile.
pub const PROFILES: &[Profile] = &[
    Profile { name: "dense", sessions: 3, ..SMALL },
    Profile { name: "tiny", stress: &[Parents, Weather], entities: 6, sessions: 1, ticks: 400, ..SMALL },
    Profile { name: "budgets", stress: &[Budgets, Moves, Viewers], entities: 24, ..SMALL },
    Profile { name: "trees", stress: &[Parents, Overrides, Masks, Concealment], ..SMALL },
    Profile { name: "radar", stress: &[Signals, Moves, Watchers, Hooks], ..SMALL },
    Profile { name: "events", stress: &[Events, Spawns, Signals, Weather], entities: 10, ..SMALL },
    Profile { name: "teams", stress: &[Groups, Audiences, Moves], sessions: 3, ..SMALL },
    Profile {
        name: "secrets",
        stress: &[Audiences, Concealment, Components, Parents],
        entities: 10,
        ..SMALL
    },
    Profile { name: "walls", stress: &[Walls, Signals, Moves], span: 5.0, entities: 10, ..SMALL },
    // Things are at all heights, on grids that pitch and roll.
    Profile { name: "tilts", stress: &[Tilts, Moves, Tiers, Viewers, Events], ..SMALL },
    Profile {
        name: "floors",
        stress: &[Boxes, Tilts, Signals, Moves, Events],
        span: 5.0,
        entities: 10,
        ..SMALL
    },
    Profile { name: "hulls", stress: &[Walls, Tilts, Signals, Parents], span: 5.0, entities: 10, ..SMALL },
    Profile { name: "bytes", stress: &[Bytes, Components, Moves, Weather], ..SMALL },
    Profile {
        name: "delays",
        stress: &[Delays, Components, Moves],
        entities: 10,
        ticks: 400,
        pace: 3,
        ..SMALL
    },
    Profile { name: "all", stress: &[Walls, Bytes, Delays, Signals, Audiences], span: 6.0, ..SMALL },
    // Most things take a small step in every tick, as in a real game.
    Profile { name: "strolls", stress: &[Strolls, Weather, Audiences], ticks: 100, pace: 3, ..SMALL },
    Profile { name: "traffic", stress: &[Strolls, Budgets, Bytes, Delays], ticks: 100, pace: 3, ..SMALL },
    Profile { name: "moving-radar", stress: &[Strolls, Signals, Watchers], ticks: 100, pace: 1, ..SMALL },
    // Enough in one chunk for a budget to stop among them.
    Profile {
        name: "packed",
        stress: &[Strolls, Budgets, Weather],
        span: 6.0,
        entities: 60,
        sessions: 1,
        ticks: 40,
        pace: 3,
        ..SMALL
    },
    // Large entities enter while frames are lost and acks keep coming, so entries are withdrawn.
    Profile { name: "congestion", stress: &[Congestion, Moves, Spawns], entities: 30, ticks: 120, ..SMALL },
    // Wide views of many chunks, most of them slowed.
    Profile { name: "rates", stress: &[Rates, Strolls, Patches, Components, Parents], ticks: 150, ..SMALL },
    Profile {
        name: "rationed",
        stress: &[Rates, Strolls, Patches, Bytes, Delays, Audiences],
        ticks: 150,
        ..SMALL
    },
    // More frames are unacknowledged than a history has bits for.
    Profile {
        name: "laggards",
        stress: &[Rates, Delays, Moves, Patches],
        entities: 10,
        sessions: 1,
        ticks: 400,
        pace: 3,
        ..SMALL
    },
    // Values that are too large for the byte budget.
    Profile {
        name: "pieces",
        stress: &[Bytes, Patches, Congestion, Audiences],
        entities: 10,
        ticks: 250,
        pace: 2,
        ..SMALL
    },
    Profile { name: "links", stress: &[Links, Moves, Audiences, Weather, Spawns], entities: 12, ..SMALL },
    Profile { name: "parts", stress: &[Parts, Parents, Rates, Patches, Strolls, Masks], ticks: 120, ..SMALL },
    Profile {
        name: "squads",
        stress: &[Parts, Parents, Links, Bytes, Patches, Congestion, Budgets],
        ticks: 120,
        ..SMALL
    },
    Profile {
        name: "cargo",
        stress: &[Parts, Parents, Bytes, Congestion, Patches, Rates, Masks],
        entities: 8,
        ticks: 250,
        pace: 2,
        ..SMALL
    },
    // Kinds have weights, senses are vague, and overrides are limited.
    Profile {
        name: "grades",
        stress: &[Grades, Signals, Components, Strolls, Parents, Links],
        ticks: 120,
        ..SMALL
    },
    Profile {
        name: "parties",
        stress: &[Grades, Overrides, Groups, Loans, Audiences, Components],
        ticks: 120,
        ..SMALL
    },
    Profile {
        name: "footsteps",
        stress: &[Grades, Events, Signals, Spawns, Walls],
        span: 5.0,
        entities: 10,
        ..SMALL
    },
    Profile {
        name: "glimpses",
        stress: &[Grades, Signals, Rates, Bytes, Patches, Strolls, Delays],
        ticks: 150,
        ..SMALL
    },
    Profile { name: "remote", stress: &[Signals, Moves], centre: 2_097_152.0, ..SMALL },
    Profile { name: "sparse", stress: &[Signals, Moves, Tiers], span: 3_000.0, ..SMALL },
    // Enough sessions and watchers for the engine to spread them over threads.
    Profile {
        name: "crowd",
        stress: &[Moves, Watchers],
        entities: 100,
        sessions: 10,
        ticks: 12,
        pace: 60,
        ..SMALL
    },
];

impl Profile {
    pub(super) fn stresses(&self, theme: Theme) -> bool {
        self.stress.contains(&theme)
    }

    /// The themes of one game, each as often as it should come up. Every game leaves some out, because a path that
    /// the engine takes only while a feature is unused would otherwise never run.
    pub(super) fn themes(&self, dice: &mut Dice) -> Vec<Theme> {
        let odds = dice.pick(&[100, 4, 2]);
        let mut themes = Vec::from_iter(COMMON.iter().copied().filter(|_| !dice.one_in(odds)));
        themes.extend(self.stress.repeat(3));
        themes.push(Moves);
        themes
    }

    /// The first settings of a game.
    pub(super) fn config(&self, dice: &mut Dice) -> Config {
        let mut config = Config::default();
        config.chunk_size = dice.pick(&[4.0, 8.0, 2.0, 3.3]);
        config.up = dice.pick(&[Up::Z, Up::Z, Up::Y]);
        config.position_step = dice.pick(&[0.0, 0.0, 1.0 / 256.0, 0.1, 1.0]);
        config.first_tick =
            dice.pick(&[1, 1, 1, 1, (1 << 16) - 50, (1 << 32) - 15, (1 << 32) - 120, 1 << 63]);
        if [Patches, Tilts, Links, Parts, Grades].into_iter().any(|theme| self.stresses(theme))
            || dice.one_in(2)
        {
            (config.protocol, config.run) = (2, dice.below(3) as u64);
            config.angle_step = dice.pick(&[0.0, TAU / 1024.0, 0.3, 1e-5]);
            config.position_step = dice.pick(&[config.position_step, config.position_step, 1.0 / 2048.0]);
        }
        if config.protocol == 2 && dice.one_in(4) != self.stresses(Grades) {
            let steps: [&[(usize, f32)]; 4] =
                [&[(1, 1.0)], &[(7, 4.0), (1, 2.0)], &[(1, 3.0), (7, 1.0)], &[]];
            let vague = |&(sense, count): &(usize, f32)| {
                (Sense::new(sense).expect("it is below 8"), config.chunk_size / count)
            };
            (config.vague_senses, config.report_senses) =
                (dice.pick(&steps).iter().map(vague).collect(), true);
        }
        if self.stresses(Rates) || dice.one_in(2) {
            self.set_rates(&mut config, dice);
        }
        if self.stresses(Boxes) {
            // The wider the peek, the sooner a game ends at the edge of a shadow.
            config.peek = dice.pick(&[0.0, 0.0, 0.01]);
        }
        self.set_ranges(&mut config, dice);
        (0..dice.below(10)).for_each(|_| self.change(&mut config, dice));
        if self.stresses(Budgets) {
            (config.enter_budget, config.new_budget) = (dice.pick(&[1, 2, 4]), dice.pick(&[1, 2]));
        }
        if self.stresses(Bytes) {
            config.frame_bytes = dice.pick(&[128, 200, 400]);
        }
        config
    }

    /// The weights of a game's kinds of component, those of link included.
    pub(super) fn weights(&self, dice: &mut Dice) -> Vec<Weight> {
        let mut weights = Vec::new();
        for kind in 0..if dice.one_in(5) != self.stresses(Grades) { COMPONENTS + 2 } else { 0 } {
            let senses = Senses(dice.pick(&[1, 1, 0xff, 2, 0x81]));
            weights.extend((!dice.one_in(3)).then(|| (kind, dice.pick(&[0.5, 0.5, 0.2, 1.0]), senses)));
        }
        weights
    }

    /// Changes one of the settings that may change.
    pub(super) fn change(&self, config: &mut Config, dice: &mut Dice) {
        // Without culling no other rule matters, so it is never off for long.
        config.culling = true;
        match dice.below(12) {
            11 => self.set_rates(config, dice),
            0 => self.set_ranges(config, dice),
            1 => config.culling = !dice.one_in(3),
            2 | 3 => config.force_grids = dice.one_in(3),
            4 | 5 => config.margin = dice.pick(&[0.0, 0.5, 2.0, 5.0]),
            6 => (config.enter_budget, config.new_budget) = (dice.pick(&[200, 1, 3]), dice.pick(&[50, 1, 2])),
            7 => config.detached_cap = dice.pick(&[1000, 0, 1, 3]),
            8 => {
                config.silence_limit = dice.pick(&[300, 300, 300, 100, 60, 30, 12, 1]);
                config.restart_cooldown = dice.pick(&[30, 5, 1]);
            }
            9 => config.compress_above = dice.pick(&[0, 1, 60]),
            _ => {
                config.peek = dice.pick(&[0.5, 0.0, 0.2, 1.5]);
                config.tile_size = dice.pick(&[1.0, 0.7, 2.0]);
                config.walls_block =
                    dice.pick(&[&[Sense::SIGHT][..], &[Sense::SIGHT, Sense::HEARING], &[]]).into();
            }
        }
    }

    pub(super) fn set_rates(&self, config: &mut Config, dice: &mut Dice) {
        let choices: [&[(f32, u32)]; 6] = [
            &[(0.2, 3), (0.5, 6)],
            &[(0.1, 3), (0.6, 6)],
            &[(0.0, 2)],
            &[(0.0, 1), (0.2, 2), (0.4, 5)],
            &[(0.3, 40)],
            &[],
        ];
        let rates = if config.protocol == 2 { dice.pick(&choices) } else { &[] };
        config.rates = rates.iter().map(|&(share, period)| (share * self.span, period)).collect();
    }

    fn set_ranges(&self, config: &mut Config, dice: &mut Dice) {
        let mut range = self.span * if self.stresses(Rates) { 3.0 } else { dice.pick(&[1.0, 0.5, 1.5, 2.5]) };
        config.priority_range = range;
        for tier in &mut config.tier_ranges {
            range *= dice.pick(&[1.0, 1.0, 0.75, 0.5]);
            *tier = range;
        }
    }
}
