//! The forms in which every answer gives ids, names, lists and sentences.

use std::fmt::Display;

use purview::{Entity, EntityKind, Group, Session};
use serde::Serialize;

/// Longer names are cut.
const MAX_NAME_CHARS: usize = purview_replay::limits::NAME_CHARS;

/// The bits of the handle that displays as `text`.
pub(crate) fn handle_bits(text: &str) -> Option<u64> {
    let (index, generation) = text.split_once('v')?;
    Some(u64::from(generation.parse::<u32>().ok()?) << 32 | u64::from(index.parse::<u32>().ok()?))
}

/// An entity, a session or a group, as the page links to it.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Link {
    pub(crate) id: String,
    pub(crate) name: String,
    /// `None` for an entity.
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<&'static str>,
}

impl Link {
    pub(crate) fn entity(id: Entity, kind: EntityKind, name: Option<&str>) -> Self {
        let name = match (name, kind) {
            (Some(name), _) if !name.is_empty() => name,
            (_, EntityKind::Map) => "map",
            (_, EntityKind::Grid) => "grid",
            (_, EntityKind::Plain) => "entity",
        };
        Self { id: id.to_string(), name: name.chars().take(MAX_NAME_CHARS).collect(), to: None }
    }

    /// A session goes by the name of its own entity.
    pub(crate) fn session(id: Session, own: Option<Self>) -> Self {
        Self {
            id: id.to_string(),
            name: own.map_or_else(|| "session".into(), |own| own.name),
            to: Some("session"),
        }
    }

    pub(crate) fn group(id: Group) -> Self {
        Self { id: id.to_string(), name: "group".into(), to: Some("group") }
    }
}

/// A piece of a [`Phrase`].
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(crate) enum Span {
    Link(Link),
    Text(String),
}

impl From<Link> for Span {
    fn from(link: Link) -> Self {
        Self::Link(link)
    }
}

impl Span {
    pub(crate) fn text(text: impl Display) -> Self {
        Self::Text(text.to_string())
    }
}

/// A clause with links in it, and no capital or full stop.
pub(crate) type Phrase = Vec<Span>;

/// Puts the spans where the pattern has `@`. No name is ever part of a pattern.
pub(crate) fn phrase<const N: usize>(pattern: &str, spans: [Span; N]) -> Phrase {
    let mut spans = spans.into_iter();
    pattern.split('@').flat_map(|text| [Span::text(text)].into_iter().chain(spans.next())).collect()
}

/// Some items, and how many there are in all.
#[derive(Serialize)]
pub(crate) struct List<T> {
    pub(crate) first: Vec<T>,
    pub(crate) total: usize,
}

impl<T> List<T> {
    pub(crate) fn new<I>(limit: usize, items: impl IntoIterator<Item = I>, show: impl FnMut(I) -> T) -> Self {
        let mut items = items.into_iter().fuse();
        let first: Vec<T> = items.by_ref().take(limit).map(show).collect();
        Self { total: first.len() + items.count(), first }
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { first: Vec::new(), total: 0 }
    }
}
