//! Who may know what.
//!
//! Two things are kept apart. The **rules** answer, for one observer and one entity, whether it is wanted. The **triggers** read
//! a tick's changes and name the *suspects*: entities for which that answer may have changed. A trigger may name too many and
//! never too few, and it decides nothing, so no shortcut in one can show what the rules hide.

mod eye;
mod holds;
mod hooks;
mod outlook;
mod patrol;
mod radar;
mod sentries;
mod sight;
mod squares;
mod wants;

use bumpalo::Bump;

pub(crate) use eye::Eye;
pub(crate) use hooks::Guarded;
pub use hooks::{Expansion, Hooks, Observer, Sensing, Stage};
pub(crate) use outlook::Outlook;
pub use sentries::Watch;
pub(crate) use sentries::{Sentries, SharedSight};
pub(crate) use wants::Want;

use crate::Config;
use crate::changes::Covered;
use crate::chunks::{Chunks, Listed, key};
use crate::workers::List;
use crate::world::World;

/// What the rules read. It does not change while observers look at it.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub world: &'a World,
    pub chunks: &'a Chunks,
    pub config: &'a Config,
}

/// Some tiers of a chunk that have come into a viewer's squares, or have gone from them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiers {
    /// Which of its observer's viewers.
    pub eye: usize,
    pub chunk: u32,
    pub from: usize,
    /// The one after the last.
    pub to: usize,
}

impl Tiers {
    #[inline]
    pub fn first_key(&self) -> u32 {
        key(self.from as u8, 0)
    }

    #[inline]
    pub fn members<'a>(&self, chunks: &'a Chunks) -> Listed<'a> {
        chunks.members(self.chunk, self.first_key(), self.to)
    }
}

/// What the triggers found for one observer in one tick.
pub(crate) struct Findings<'a> {
    /// In any order, and with repeats.
    pub suspects: List<'a, u32>,
    /// More suspects, which have stirred in a chunk in view. Most have only crossed its edge.
    pub stirred: List<'a, u32>,
    /// Their members are suspects too. They are not listed, because a budget may not reach them for many ticks.
    pub opened: List<'a, Tiers>,
    /// Their members are suspects too, and are out of that viewer's view even with the margin.
    pub closed: List<'a, Tiers>,
    /// What the session's first viewer covers, in the order in which it goes into a frame.
    pub covered: List<'a, Covered>,
    /// Whether anything will read those.
    lists_covered: bool,
}

impl<'a> Findings<'a> {
    #[inline]
    pub fn new(arena: &'a Bump, lists_covered: bool) -> Self {
        Self {
            suspects: List::with_capacity_in(64, arena),
            stirred: List::with_capacity_in(32, arena),
            opened: List::new_in(arena),
            closed: List::new_in(arena),
            covered: List::with_capacity_in(8, arena),
            lists_covered,
        }
    }

    /// Whether what the viewer with this number covers is to be listed.
    #[inline]
    fn lists_covered_by(&self, eye: usize) -> bool {
        eye == 0 && self.lists_covered
    }

    /// Whether there is no suspect, listed or not.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.suspects.is_empty() & self.stirred.is_empty() & self.opened.is_empty() & self.closed.is_empty()
    }

    /// Joins the two lists of suspects, sorts them and drops repeats, so that nothing after depends on how they were found.
    #[inline]
    pub fn tidy(&mut self) {
        if !self.stirred.is_empty() {
            self.suspects.extend(self.stirred.drain(..));
        }
        self.suspects.sort_unstable();
        self.suspects.dedup();
    }
}
