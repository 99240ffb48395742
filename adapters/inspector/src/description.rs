//! All that the card says of one entity. A replay knows only part of it.

use serde::Serialize;

use crate::link::{Link, List, Phrase, Span};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Description {
    #[serde(flatten)]
    pub(crate) link: Link,
    /// As text, since JavaScript would round a `u64`.
    pub(crate) tag: Option<String>,
    /// Nearest first.
    pub(crate) parents: Vec<Link>,
    pub(crate) children: List<Link>,
    /// On its map, or in a replay within its parent.
    pub(crate) position: Option<[f32; 3]>,
    pub(crate) tier: Option<usize>,
    pub(crate) viewer_of: List<Link>,
    pub(crate) holders: List<Link>,
    /// Names, sizes in bytes, and values.
    pub(crate) components: List<(String, usize, Phrase)>,
    /// `None` unless a session is picked and still connected, or the replay is of one.
    pub(crate) verdict: Option<Verdict>,
    #[serde(flatten)]
    pub(crate) settings: Option<Settings>,
    pub(crate) history: Option<History>,
}

/// What only a running server knows.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settings {
    /// The layers of its effective mask.
    pub(crate) mask: Vec<String>,
    /// By sense.
    pub(crate) signal: Option<Vec<f32>>,
    pub(crate) extent: f32,
    pub(crate) concealed: bool,
    pub(crate) limited_to: Option<&'static str>,
    pub(crate) owner: Option<Link>,
    pub(crate) team: Option<Link>,
    pub(crate) forced_for: List<Span>,
    pub(crate) overridden_for: List<Span>,
    pub(crate) limited_overrides: List<Span>,
    /// The groups whose viewer it is, and the viewers of groups that have it in view.
    pub(crate) sees_for: List<Link>,
    pub(crate) seen_by: List<Phrase>,
    /// On its map: its height, that of the floor under it and that of the ceiling over it.
    pub(crate) height: Option<f32>,
    pub(crate) floor: Option<f32>,
    pub(crate) ceiling: Option<f32>,
}

/// What only a replay knows. Ticks are text.
#[derive(Serialize)]
pub(crate) struct History {
    /// Whether the entity is there at the replay's tick.
    pub(crate) exists: bool,
    /// Those nearest to that tick, in order, each with whether the entity came.
    pub(crate) transitions: List<(String, bool)>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Verdict {
    pub(crate) session: Link,
    pub(crate) state: &'static str,
    /// The engine's own words, and the same with names and links.
    pub(crate) reason: String,
    pub(crate) phrase: Phrase,
    /// How many ticks lie between its updates. `None` unless it is present and there are rates.
    pub(crate) period: Option<u32>,
    /// If the client lacks a change: how many ticks ago it was last updated, and whether the byte budget is the cause.
    pub(crate) stale: Option<(u32, bool)>,
    /// The slot of the viewer that the reason is about.
    pub(crate) viewer: Option<u32>,
    /// The anchor's slot and the tile of the wall that is in the way, or the corners of the box.
    pub(crate) wall: Option<(u32, [i32; 2])>,
    pub(crate) obstacle: Option<(u32, [[f32; 3]; 2])>,
    /// The numbers of the senses by which the session has it, if it is present and those are reported.
    pub(crate) senses: Option<Vec<usize>>,
    /// Where its client has it within its parent, if only vague senses find it.
    pub(crate) vague_position: Option<[f32; 3]>,
    /// One for each of its components, if it is present.
    pub(crate) readings: List<Reading>,
}

#[derive(Serialize)]
pub(crate) struct Reading {
    pub(crate) name: String,
    pub(crate) read: bool,
    pub(crate) phrase: Phrase,
}
