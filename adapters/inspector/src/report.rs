//! The figures behind the charts and the table of sessions.

use purview::{FrameWeight, Schema};
use serde::Serialize;

use crate::link::Link;
use crate::timing::Timings;

#[derive(Default, Serialize)]
pub(crate) struct Report {
    pub(crate) entities: usize,
    /// 0 in a replay, which knows nothing of links.
    pub(crate) protocol: u8,
    pub(crate) stages: Timings,
    pub(crate) sessions: Vec<SessionRow>,
    pub(crate) picked: Option<Picked>,
    /// The parts of the mean frame, before compression.
    pub(crate) bytes: Vec<Part>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionRow {
    #[serde(flatten)]
    pub(crate) link: Link,
    /// In the mean frame.
    pub(crate) bytes: usize,
    /// In ticks. `None` until the epoch's first ack.
    pub(crate) ack_delay: Option<u64>,
    /// Updates that the byte budget held back.
    pub(crate) backlog: usize,
    /// Of a thousand frames, how many the client has lost lately. Only protocol 2 measures it.
    pub(crate) loss_per_thousand: u32,
    /// In how many more frames a change rides for that.
    pub(crate) repeats: u32,
    /// Whether some entities wait for a budget to let them in.
    pub(crate) budget_spent: bool,
    pub(crate) groups: Vec<Link>,
}

/// More of the session that is picked.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Picked {
    #[serde(flatten)]
    pub(crate) row: SessionRow,
    pub(crate) enter_budget: u32,
    pub(crate) new_budget: u32,
    /// That of the last frame, or 0 for none, and whether the link has set it.
    pub(crate) frame_budget: u32,
    pub(crate) is_link_budget: bool,
    /// The entity whose change has been held back or slowed the longest, with the ticks since its last update.
    pub(crate) stalest: Option<(Link, u32)>,
}

#[derive(Serialize)]
pub(crate) struct Part {
    name: String,
    /// As opposed to one of the engine's own parts, whose name a component may share.
    component: bool,
    bytes: f64,
}

/// The weights of some frames, added up.
#[derive(Clone, Default)]
pub(crate) struct Weights {
    sum: FrameWeight,
    frames: usize,
}

impl Weights {
    /// Adds a frame that was `raw_bytes` long before compression, if that is known. Otherwise its header does not count.
    pub(crate) fn add_frame(&mut self, schema: &Schema, frame: &[u8], raw_bytes: Option<usize>) {
        if let Ok(mut sum) = schema.weigh(frame) {
            sum.total = raw_bytes.unwrap_or(sum.total);
            self.add(&Self { sum, frames: 1 });
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.sum += &other.sum;
        self.frames += other.frames;
    }

    /// Those of the mean frame.
    pub(crate) fn parts(&self, schema: &Schema) -> Vec<Part> {
        let Self { sum, frames } = self;
        let own = [("ids, transforms", sum.transforms), ("events", sum.events), ("pieces", sum.pieces)];
        let own = own
            .into_iter()
            .chain([("headers, leaves", sum.rest())])
            .map(|(name, bytes)| (name, false, bytes));
        let components =
            schema.components().zip(&sum.components).map(|((_, name), &bytes)| (name, true, bytes));
        let part = |(name, component, bytes): (&str, _, usize)| Part {
            name: name.to_owned(),
            component,
            bytes: bytes as f64 / *frames as f64,
        };
        own.chain(components).filter(|&(.., bytes)| bytes > 0).map(part).collect()
    }
}
