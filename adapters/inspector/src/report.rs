//! The figures behind the charts and the table of sessions.

use purview::{FrameWeight, Schema, Session, SessionRef};
use serde::Serialize;

use crate::scene::{Link, Scene, is_budget_spent};
use crate::timing::Timings;

#[derive(Serialize)]
pub(crate) struct Report {
    entities: usize,
    protocol: u8,
    stages: Timings,
    sessions: Vec<SessionRow>,
    /// The parts of the mean frame of one tick, before compression.
    bytes: Vec<Part>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SessionRow {
    #[serde(flatten)]
    link: Link,
    bytes: usize,
    /// In ticks. `None` until the epoch's first ack.
    ack_delay: Option<u64>,
    /// Updates that the byte budget held back.
    backlog: usize,
    /// Of a thousand frames, how many the client has lost lately. Only protocol 2 measures it.
    loss_per_thousand: u32,
    /// In how many more frames a change rides for that.
    repeats: u32,
    /// Counting the entities that wait would cost the whole world for each session, so this only says that some may.
    budget_spent: bool,
}

#[derive(Serialize)]
struct Part {
    name: String,
    /// As opposed to one of the engine's own parts, whose name a component may share.
    component: bool,
    bytes: f64,
}

/// A report whose frames are copied but not yet weighed, as that can be done off the game's thread.
pub(crate) struct Sample {
    report: Report,
    schema: Schema,
    /// Each with its size before compression.
    frames: Vec<(Vec<u8>, usize)>,
}

impl Sample {
    /// Takes the frame of the picked session, or else those of all.
    pub(crate) fn take(scene: &Scene<'_>, picked: Option<Session>) -> Self {
        let server = scene.server;
        let report = Report {
            entities: server.stats().entities,
            protocol: server.config().protocol,
            stages: scene.timings.clone(),
            sessions: server.sessions().map(|session| SessionRow::new(scene, session)).collect(),
            bytes: Vec::new(),
        };
        let frames = server.frames().filter(|&(session, _)| picked.is_none_or(|picked| picked == session));
        let copy = |(session, frame): (Session, &[u8])| {
            Some((frame.to_vec(), server.session(session).ok()?.stats().raw_bytes))
        };
        Self { report, schema: server.schema().clone(), frames: frames.filter_map(copy).collect() }
    }

    pub(crate) fn weigh(self) -> Report {
        let weights: Vec<_> =
            self.frames.iter().filter_map(|(frame, _)| self.schema.weigh(frame).ok()).collect();
        let total = |bytes: &dyn Fn(&FrameWeight) -> usize| weights.iter().map(bytes).sum::<usize>();
        let mut parts = vec![
            ("ids, transforms", false, total(&|weight| weight.transforms)),
            ("events", false, total(&|weight| weight.events)),
        ];
        if self.report.protocol == 2 {
            parts.push(("pieces", false, total(&|weight| weight.pieces)));
        }
        parts.extend(
            self.schema
                .components()
                .map(|(kind, name)| (name, true, total(&|weight| weight.components[kind.index()]))),
        );
        let whole: usize = self.frames.iter().map(|&(_, raw_bytes)| raw_bytes).sum();
        let weighed: usize = parts.iter().map(|&(.., bytes)| bytes).sum();
        parts.push(("headers, leaves", false, whole - weighed));

        let frames = self.frames.len().max(1) as f64;
        let part = |(name, component, bytes): (&str, _, usize)| Part {
            name: name.to_owned(),
            component,
            bytes: bytes as f64 / frames,
        };
        Report { bytes: parts.into_iter().map(part).collect(), ..self.report }
    }
}

impl SessionRow {
    fn new(scene: &Scene<'_>, session: SessionRef<'_>) -> Self {
        let stats = session.stats();
        Self {
            link: scene.session_link(session.id()),
            bytes: stats.bytes,
            ack_delay: session.acknowledged().map(|tick| scene.server.last_tick().0 - tick.0),
            backlog: stats.held_back,
            loss_per_thousand: stats.loss_per_thousand,
            repeats: stats.repeats,
            budget_spent: is_budget_spent(session),
        }
    }
}
