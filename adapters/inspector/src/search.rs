//! Finds sessions and entities by what a person types.

use purview::{Entity, Session};

use crate::link::{Link, List, handle_bits};

/// How many results one answer gives.
const PAGE: usize = 50;

pub(crate) struct Search {
    text: String,
    bits: Option<u64>,
    number: Option<u64>,
    skip: usize,
    /// The best first: by id or tag, by the whole name, and by its words. Each has only as many as can be in the answer.
    ranks: [Vec<Link>; 3],
    total: usize,
}

impl Search {
    /// A search that leaves out its first `skip` results.
    pub(crate) fn new(text: &str, skip: usize) -> Self {
        let text = text.trim().to_lowercase();
        Self {
            bits: handle_bits(&text),
            number: text.parse().ok(),
            text,
            skip,
            ranks: Default::default(),
            total: 0,
        }
    }

    /// A session is found by its id alone, since its name is that of an entity.
    pub(crate) fn offer_session(&mut self, session: Session, link: impl FnOnce() -> Link) {
        if self.names(session.to_bits(), session.index()) {
            self.add(0, link);
        }
    }

    pub(crate) fn offer_entity(
        &mut self,
        entity: Entity,
        tag: u64,
        name: Option<&str>,
        link: impl FnOnce() -> Link,
    ) {
        let name = name.unwrap_or_default().to_lowercase();
        if self.names(entity.to_bits(), entity.index()) || self.number == Some(tag) {
            self.add(0, link);
        } else if !name.is_empty() && self.text.split_whitespace().all(|word| name.contains(word)) {
            self.add(if name == self.text { 1 } else { 2 }, link);
        }
    }

    fn names(&self, bits: u64, index: u32) -> bool {
        self.bits == Some(bits) || self.number == Some(index.into())
    }

    fn add(&mut self, rank: usize, link: impl FnOnce() -> Link) {
        self.total += 1;
        if self.ranks[rank].len() < self.skip.saturating_add(PAGE) {
            self.ranks[rank].push(link());
        }
    }

    pub(crate) fn results(self) -> List<Link> {
        List {
            first: self.ranks.into_iter().flatten().skip(self.skip).take(PAGE).collect(),
            total: self.total,
        }
    }
}
