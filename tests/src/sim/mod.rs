//! The simulation: one seed drives the engine and the model with the same calls, over a bad link to real replicas,
//! and everything that can be compared is compared on every tick.

/// Returns a [`Fault`] with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($message)+)),
        }
    };
}

/// Returns a [`Fault`] that names the thing and both values, unless they are equal.
macro_rules! ensure_eq {
    ($expected:expr, $found:expr, $($what:tt)+) => {
        match (&$expected, &$found) {
            (expected, found) => ensure!(
                expected == found,
                "{}\n  expected {expected:?}\n  found    {found:?}",
                format_args!($($what)+)
            ),
        }
    };
}

mod client;
mod coverage;
mod diagnostics;
mod dice;
mod director;
mod link;
pub(crate) mod mirror;
mod moving;
mod profile;
mod recording;
mod run;
mod script;
mod space;
mod values;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use coverage::{Coverage, Path};
pub use dice::Dice;
pub use link::{Lane, Weather};
pub use profile::{PROFILES, Profile};
pub use run::Run;
pub use script::{Script, Step};

/// How the engine differed from the model, in words.
pub type Fault = String;

/// A run in which nothing differed.
pub struct Success {
    /// What was done.
    pub script: Script,
    /// What it reached.
    pub coverage: Coverage,
    /// A checksum of every frame.
    pub digest: u32,
}

/// A run that ended in a fault.
pub struct Failure {
    /// What went wrong.
    pub fault: Fault,
    /// What was done up to then.
    pub script: Script,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n{}", self.script, self.fault)
    }
}

/// Plays a random game of this profile, then lets it come to rest.
pub fn simulate(profile: &Profile, mut dice: Dice) -> Result<Success, Box<Failure>> {
    let run = Run::new(profile.config(&mut dice), &profile.weights(&mut dice));
    conclude(run, |run| director::direct(run, profile, dice))
}

/// Plays the game of one seed. A failure comes back shrunk, with the command that shows it again.
pub fn simulate_seed(profile: &Profile, seed: u64) -> Result<Success, String> {
    simulate(profile, Dice::seeded(seed)).map_err(|failure| {
        let command = "cargo run -p purview-tests --example simulate --";
        format!("{}\nto see it again: {command} --profile {} --seed {seed}", failure.shrink(), profile.name)
    })
}

fn conclude(mut run: Run, play: impl FnOnce(&mut Run) -> Result<(), Fault>) -> Result<Success, Box<Failure>> {
    let outcome = catch_unwind(AssertUnwindSafe(|| play(&mut run).and_then(|()| run.settle())));
    let outcome = outcome.unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(format!("panic: {}", message.unwrap_or("no message")))
    });
    let success = run.finish();
    match outcome {
        Ok(()) => Ok(success),
        Err(fault) => Err(Box::new(Failure { fault, script: success.script })),
    }
}
