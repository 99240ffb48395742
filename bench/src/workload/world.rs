//! The worlds that can be run, with their usual sizes and settings.

use super::{
    Options, Script, Strip,
    field::Field,
    fleet::Fleet,
    fog::Fog,
    frontier::Frontier,
    game::Game,
    realm::{Grading, Realm, RealmLayout},
    round::Round,
    scene::Scene,
    script::Scripted,
    skies::{self, Skies},
    station,
    walkers::WALKING_SPEED,
};
use crate::{Error, Map, Names, Result};
use purview::Config;
use std::path::Path;

const MAX_ENTITIES: usize = 4_000_000;

/// What a [`Workload`](super::Workload) runs. `docs/command.md` gives each in full.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum World {
    /// An open field on which a tenth of the entities move.
    Field,
    /// The field, with nothing moving.
    Still,
    /// The field, with everything moving.
    Swarm,
    /// Everyone in one small square.
    Crowd,
    /// Grids that move and turn, with the viewers aboard.
    Fleet,
    /// A wide land of signals, in three dimensions.
    Frontier,
    /// Two teams that share sight.
    Fog,
    /// A round on a generated station.
    Station,
    /// A round on a map from a file.
    Map(Map),
    /// An open world with hills, towns, creatures and projectiles, played over links that lose packets.
    Realm,
    /// Ships that pitch and roll over a town of towers, played over the links of `Realm`.
    Skies,
    /// `Realm` with weights on names and stats, sneaks who are heard vaguely, and parties.
    GradedRealm,
}

impl World {
    /// The worlds that need no file and have the [common schema](super::Workload::schema).
    pub const BUILT_IN: [Self; 8] = [
        Self::Field,
        Self::Still,
        Self::Swarm,
        Self::Crowd,
        Self::Fleet,
        Self::Frontier,
        Self::Fog,
        Self::Station,
    ];

    /// Every world that needs no file: those of [`BUILT_IN`](Self::BUILT_IN), `realm` and `skies`.
    pub fn generated() -> impl Iterator<Item = Self> {
        Self::BUILT_IN.into_iter().chain([Self::Realm, Self::Skies])
    }

    /// The generated world of this name, or else the map at this path.
    pub fn open(name: &Path) -> Result<Self> {
        match Self::generated().find(|world| name.as_os_str() == world.name()) {
            Some(world) => Ok(world),
            None if matches!(name.try_exists(), Ok(false)) => {
                let names = Vec::from_iter(Self::generated().map(|world| world.name().to_owned())).join(", ");
                Err(Error::input(
                    name.display(),
                    format!("no such file or workload; the workloads are {names}"),
                ))
            }
            None => Map::read(name).map(Self::Map),
        }
    }

    /// The same world with graded perception, if it has such a form.
    pub fn graded(self) -> Result<Self> {
        match self {
            Self::Realm | Self::GradedRealm => Ok(Self::GradedRealm),
            _ => Err(Error::input("--graded", "only `realm` has a graded form")),
        }
    }

    /// Its name on the command line.
    pub fn name(&self) -> &str {
        match self {
            Self::Field => "field",
            Self::Still => "still",
            Self::Swarm => "swarm",
            Self::Crowd => "crowd",
            Self::Fleet => "fleet",
            Self::Frontier => "frontier",
            Self::Fog => "fog",
            Self::Station => "station",
            Self::Map(map) => map.file(),
            Self::Realm | Self::GradedRealm => "realm",
            Self::Skies => "skies",
        }
    }

    /// How many clients it is usually run with.
    pub fn clients(&self) -> usize {
        match self {
            Self::Fog => 10,
            Self::Station | Self::Map(_) => 200,
            _ => 500,
        }
    }

    /// The [loss](crate::Clients::loss) that it is usually run with.
    pub fn loss(&self) -> f64 {
        if matches!(self, Self::Realm | Self::GradedRealm | Self::Skies) { 0.02 } else { 0.0 }
    }

    /// Checks the options, and gives the size and the settings that result from them.
    pub(super) fn configure(&self, options: &Options) -> Result<(usize, Config)> {
        if options.walls && !self.is_round() {
            return Err(Error::input("--walls", "only `station` and map files have walls"));
        }
        Ok((self.size(options.entities)?, options.settings.apply(self.config())?))
    }

    fn is_round(&self) -> bool {
        matches!(self, Self::Station | Self::Map(_))
    }

    fn size(&self, asked: Option<usize>) -> Result<usize> {
        let (least, usual) = match self {
            Self::Map(_) if asked.is_some() => {
                return Err(Error::input("--entities", "a map file has only one size"));
            }
            Self::Map(map) => return Ok(map.entity_count()),
            Self::Station => (station::LEAST_ENTITIES, 30_000),
            Self::Skies => (skies::LEAST_ENTITIES, 100_000),
            Self::Crowd => (1, 2_000),
            Self::Fog => (1, 10_000),
            _ => (1, 100_000),
        };
        let size = asked.unwrap_or(usual);
        if !(least..=MAX_ENTITIES).contains(&size) {
            let cause = format!("`{}` takes {least} to {MAX_ENTITIES} entities, not {size}", self.name());
            return Err(Error::input("--entities", cause));
        }
        Ok(size)
    }

    /// The side of the square that keeps the world's density. A round is not laid out in one.
    pub(crate) fn side(&self, entities: usize) -> f32 {
        let area_for_each = match self {
            Self::Crowd => 12.0 * 12.0 / 2_000.0,
            Self::Fleet => 10.0,
            Self::Frontier => 160.0,
            Self::Fog => 100.0,
            Self::Realm | Self::GradedRealm | Self::Skies => 22.5,
            _ => 1.0,
        };
        (entities as f32 * area_for_each).sqrt()
    }

    fn config(&self) -> Config {
        if matches!(self, Self::Realm | Self::GradedRealm | Self::Skies) {
            let mut config = Config::open_world();
            config.force_grids = !matches!(self, Self::Skies);
            config.vague_senses.extend(matches!(self, Self::GradedRealm).then_some(Grading::VAGUE_SENSE));
            return config;
        }
        let mut config = Config::default();
        config.position_step = 1.0 / 256.0;
        if !self.is_round() {
            config.compress_above = 0;
        }
        match self {
            Self::Field | Self::Still | Self::Swarm => {
                (config.priority_range, config.tier_ranges) = (32.5, [32.5; 4])
            }
            Self::Fleet => config.force_grids = false,
            Self::Frontier => config.chunk_size = 64.0,
            _ => {}
        }
        config
    }

    pub(super) fn build(
        &self,
        config: Config,
        entities: usize,
        options: &Options,
        strip: Strip,
    ) -> Result<(Box<dyn Game>, Names)> {
        if strip != Strip::WHOLE
            && !matches!(self, Self::Field | Self::Still | Self::Swarm | Self::Crowd | Self::Realm)
        {
            let cause = "only field, still, swarm, crowd and realm without --graded can be cut into strips; any world runs as 1/1";
            return Err(Error::input("--zone", cause));
        }
        let (side, entities, walls) = (self.side(entities), strip.share(entities), options.walls);
        let seed = options.seed.wrapping_add(u64::from(strip.number - 1));
        let mut names = Names::default();
        let game = match self {
            Self::Field => scripted(config, seed, strip, |scene| {
                Field::new(scene, side, entities, entities / 10, WALKING_SPEED)
            }),
            Self::Still => scripted(config, seed, strip, |scene| Field::new(scene, side, entities, 0, 0.0)),
            Self::Swarm | Self::Crowd => scripted(config, seed, strip, |scene| {
                Field::new(scene, side, entities, entities, WALKING_SPEED)
            }),
            Self::Fleet => scripted(config, seed, strip, |scene| Fleet::new(scene, side, entities)),
            Self::Frontier => scripted(config, seed, strip, |scene| Frontier::new(scene, side, entities)),
            Self::Fog => scripted(config, seed, strip, |scene| Fog::new(scene, side, entities)),
            Self::Station => scripted(config, seed, strip, |scene| {
                let (map, orbit) = station::generate(entities, &mut scene.rng)?;
                names = map.names();
                Round::new(scene, &map, Some(orbit), walls)
            }),
            Self::Map(map) => {
                names = map.names();
                scripted(config, seed, strip, |scene| Round::new(scene, map, None, walls))
            }
            Self::Skies => Ok(Box::new(Skies::new(config, entities, side, seed)?) as _),
            Self::Realm | Self::GradedRealm => {
                let (layout, grading) = (
                    RealmLayout::usual(side, entities),
                    matches!(self, Self::GradedRealm).then(Grading::default),
                );
                Ok(Box::new(Realm::new(config, entities, (layout, grading), seed, strip)?) as _)
            }
        };
        Ok((game?, names))
    }
}

/// The game of the script that `build` sets up in a new scene.
fn scripted<S: Script + 'static>(
    config: Config,
    seed: u64,
    strip: Strip,
    build: impl FnOnce(&mut Scene) -> Result<S>,
) -> Result<Box<dyn Game>> {
    let mut scene = Scene::new(config, seed, strip)?;
    let script = Box::new(build(&mut scene)?);
    Ok(Box::new(Scripted { scene, script }))
}
