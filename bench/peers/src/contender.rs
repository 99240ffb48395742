//! The rows of the table: each library, at each precision.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use purview::Config;

use crate::{
    game::Game,
    lightyear::Lightyear,
    link::Network,
    naia::Naia,
    packed::Layout,
    precision::{Precision, STEPS},
    purview::Purview,
    purview_bevy::PurviewBevy,
    replicon::Replicon,
    scenario::Scenario,
    trial::{Library, Outcome, Trial},
};

/// On a lossy network naia ends with a few faults. It is allowed this share of what is in view, and the others none.
const TOLERATED_FAULTS: f64 = 1e-3;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Contender {
    /// Purview, with positions rounded to 1/256 m and headings to 1/1024 of a turn
    PurviewRounded,
    /// naia, rounded in the same way
    NaiaRounded,
    /// bevy_replicon, rounded in the same way
    RepliconRounded,
    /// Purview, with exact positions and headings
    PurviewExact,
    /// Purview's Bevy plugins, exact. Only in `field`
    PurviewBevy,
    /// naia, exact
    Naia,
    /// bevy_replicon, exact
    Replicon,
    /// lightyear, exact. Only in `field`
    Lightyear,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::PurviewRounded => "Purview, rounded",
            Self::NaiaRounded => "naia, rounded",
            Self::RepliconRounded => "bevy_replicon, rounded",
            Self::PurviewExact => "Purview, exact",
            Self::PurviewBevy => "Purview in Bevy",
            Self::Naia => "naia",
            Self::Replicon => "bevy_replicon",
            Self::Lightyear => "lightyear",
        }
    }

    pub fn plays(self, scenario: Scenario) -> bool {
        matches!(scenario, Scenario::Field) || !matches!(self, Self::PurviewBevy | Self::Lightyear)
    }

    fn precision(self) -> Precision {
        match self {
            Self::PurviewRounded | Self::NaiaRounded | Self::RepliconRounded => Precision::Rounded,
            Self::PurviewExact | Self::PurviewBevy | Self::Naia | Self::Replicon | Self::Lightyear => {
                Precision::Exact
            }
        }
    }

    /// The workload's own settings, with protocol 2 and this precision. The peers follow its chunks, squares and rates.
    pub fn config(self, game: &Game) -> Config {
        let mut config = game.config.clone();
        config.protocol = 2;
        [config.position_step, .., config.angle_step] =
            if self.precision() == Precision::Rounded { STEPS } else { [0.0; 4] };
        // The peers send an entity as soon as it is in view, so nothing may wait here either.
        (config.enter_budget, config.new_budget) = (u32::MAX, u32::MAX);
        config
    }

    /// Fails if the clients do not end up with their views.
    pub fn run(self, game: &Game, config: &Config, network: Network, warm_up: usize) -> Result<Outcome> {
        let is_naia = matches!(self, Self::NaiaRounded | Self::Naia);
        let tolerated = if is_naia && network.loss > 0.0 { TOLERATED_FAULTS } else { 0.0 };
        Layout::fit(self.precision(), game.poses()).install();
        let library: Box<dyn Library> = match self {
            Self::PurviewRounded | Self::PurviewExact => {
                Box::new(Purview::new(game, config.clone(), network)?)
            }
            Self::PurviewBevy => Box::new(PurviewBevy::new(game, config.clone(), network)?),
            Self::NaiaRounded | Self::Naia => Box::new(Naia::new(game, network)?),
            Self::RepliconRounded | Self::Replicon => Box::new(Replicon::new(game, network)),
            Self::Lightyear => Box::new(Lightyear::new(game, network)?),
        };
        let outcome = Trial::new(game, config, self.precision(), library).run(warm_up)?;
        ensure!(
            outcome.faults as f64 <= tolerated * outcome.in_view * game.players.len() as f64,
            "after the world stopped, the clients were left with {} wrong entities or missing events",
            outcome.faults
        );
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use purview_bench::Options;

    use super::*;

    #[test]
    fn every_contender_plays_its_worlds_and_passes_the_checks() -> Result<()> {
        for &scenario in Scenario::value_variants() {
            let options = Options { entities: Some(3_000), ..Options::default() };
            let game = Game::record(&scenario.world(), &options, 12, 90)?;
            let network = scenario.network(scenario.world().loss(), 1);
            for &contender in Contender::value_variants().iter().filter(|contender| contender.plays(scenario))
            {
                let outcome = contender.run(&game, &contender.config(&game), network.clone(), 60)?;
                assert_eq!(outcome.heard.is_some(), game.has_characters());
            }
        }
        Ok(())
    }
}
