//! The part of a world that one zone runs.

use purview::Schema;
use std::{fmt, ops::Range, str::FromStr};

const MOST_ZONES: u16 = 1024;

/// One of the strips of equal width that a square world is cut into, along its first ground axis. It is written `2/4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strip {
    /// From 1.
    pub(crate) number: u16,
    pub(crate) count: u16,
}

impl Strip {
    /// The only strip of a world that is not cut.
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    /// Adds to a schema what its world needs if it is cut.
    pub(crate) fn prepare(self, schema: &mut Schema) -> purview::Result<()> {
        if self.count > 1 { purview_nats::register(schema) } else { Ok(()) }
    }

    /// What it covers of a world's side.
    pub(crate) fn range(self, side: f32) -> Range<f32> {
        let border = |number: u16| side * (f32::from(number) / f32::from(self.count));
        border(self.number - 1)..border(self.number)
    }

    /// Squeezes a coordinate of the whole side into it.
    pub(super) fn fit(self, coordinate: f32, side: f32) -> f32 {
        self.range(side).start + coordinate / f32::from(self.count)
    }

    /// How many of a world's entities are its own.
    pub(super) fn share(self, entities: usize) -> usize {
        let before = |number: u16| entities * usize::from(number) / usize::from(self.count);
        before(self.number) - before(self.number - 1)
    }
}

impl FromStr for Strip {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(number, count)| {
            Some(Self { number: number.parse().ok()?, count: count.parse().ok()? })
        });
        parsed
            .filter(|strip| (1..=strip.count).contains(&strip.number) && strip.count <= MOST_ZONES)
            .ok_or_else(|| {
                format!("expected I/N, such as 1/2, where I is from 1 to N and N is at most {MOST_ZONES}")
            })
    }
}

impl fmt::Display for Strip {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}
