//! What a session keeps for each slot of the chunks that it subscribes to.

use bytemuck::{Pod, Zeroable};

use super::grades;
use crate::Audience;
use crate::access::{Access, Classes};
use crate::chunks::{ANCHORS, Chunk, Chunks, is};
use crate::interest::{Row, SubscribedPage, Subscription, Subscriptions};
use crate::log::ByChunk;

/// The `held` bits are the present entities.
pub(crate) type Rows = Subscriptions<Flags>;

/// Sets of 64 slots.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Flags {
    /// Waiting, and known not to be detached, so they cannot enter once the budget for new entities is spent.
    pub new: u64,
    /// Waiting since the session last took note of all that were.
    pub noted: u64,
    /// Forced or overridden.
    pub pinned: u64,
    /// Present, and the session reads their components for the owner, or for the team.
    pub owner: u64,
    pub team: u64,
    /// Limited to an audience that has been checked since they were last edited, and those whose audience admits the session.
    pub checked: u64,
    pub admitted: u64,
    /// Present, with a debt.
    pub owed: u64,
}

impl Flags {
    pub const NONE: Self =
        Self { new: 0, noted: 0, pinned: 0, owner: 0, team: 0, checked: 0, admitted: 0, owed: 0 };

    #[inline]
    pub fn access(&self, bit: u64) -> Access {
        Access::new(self.owner & bit != 0, self.team & bit != 0)
    }

    #[inline]
    pub fn set_access(&mut self, bit: u64, access: Access) {
        self.owner = self.owner & !bit | if access.has(Audience::Owner) { bit } else { 0 };
        self.team = self.team & !bit | if access.has(Audience::Team) { bit } else { 0 };
    }
}

/// The waiting entities that have a turn of their own. An anchor that is not pinned enters only with something on it.
#[inline]
pub(super) fn offered(chunk: u32, waiting: u64, flags: &Flags) -> u64 {
    if chunk == ANCHORS { waiting & flags.pinned } else { waiting }
}

impl Rows {
    /// The row of a live entity, if its chunk is subscribed to.
    #[inline]
    pub fn of(&self, chunks: &Chunks, index: u32) -> Option<Row> {
        self.find(Some(chunks.derived(index)).filter(|derived| derived.is(is::LIVE))?.address)
    }

    #[inline]
    pub fn of_present(&self, chunks: &Chunks, index: u32) -> Option<Row> {
        self.of(chunks, index).filter(|row| row.is_in(&self.held))
    }

    #[inline]
    pub fn is_present(&self, chunks: &Chunks, index: u32) -> bool {
        self.of_present(chunks, index).is_some()
    }

    #[inline]
    pub fn of_wanted(&self, chunks: &Chunks, index: u32) -> Option<Row> {
        self.of(chunks, index).filter(|row| row.is_in(&self.held) || row.is_in(&self.waiting))
    }

    #[inline]
    pub fn is_flagged(&self, subscription: usize) -> bool {
        let subscription = self.list[subscription];
        self.pages[subscription.page()].flagged & subscription.bit() != 0
    }

    #[inline]
    pub fn flags(&self, row: Row) -> &Flags {
        if self.is_flagged(row.subscription as usize) { &self.extra[row.word as usize] } else { &Flags::NONE }
    }

    /// That of a present entity.
    #[inline]
    pub fn access(&self, classes: &Classes, row: Row) -> Access {
        self.flags(row).access(row.bit()) | self.graded_access(classes, row)
    }

    /// That of any wanted entity, but for the audiences.
    #[inline]
    pub fn graded_access(&self, classes: &Classes, row: Row) -> Access {
        if self.planes.count() == 0 { Access::PUBLIC } else { grades::access(classes, self.in_planes(row)) }
    }

    /// A bit for each plane that has a row.
    #[inline]
    pub fn in_planes(&self, row: Row) -> u64 {
        if self.is_graded(self.list[row.subscription as usize]) {
            self.planes.get(row.word as usize, row.bit())
        } else {
            0
        }
    }

    #[inline]
    pub fn is_owed(&self, row: Row) -> bool {
        self.flags(row).owed & row.bit() != 0
    }

    /// What is filed under each of its chunks that has anything.
    #[inline]
    pub fn filed<'a>(&'a self, filed: &'a ByChunk) -> impl Iterator<Item = &'a [u32]> {
        let subscriptions =
            self.pages.iter().flat_map(|page| page.subscriptions(filed.chunks(page.set.number)));
        subscriptions.map(|at| filed.get(self.list[at].chunk))
    }

    /// The chunks of a page that have a present entity.
    #[inline]
    pub fn with_present(&self, page: &SubscribedPage) -> u64 {
        self.list[page.all()].iter().fold(0, |chunks, subscription| {
            let any = self.held[subscription.words()].iter().any(|&bits| bits != 0);
            chunks | u64::from(any) << subscription.position()
        })
    }

    /// The entities of one subscription that are in a set, with their rows.
    #[inline]
    pub fn in_set<'a>(
        &'a self,
        chunks: &'a Chunks,
        subscription: usize,
        set: &'a [u64],
    ) -> impl Iterator<Item = (u32, Row)> + 'a {
        let members = &chunks.get(self.list[subscription].chunk).members;
        let words = set[self.list[subscription].words()].iter().zip((0..).step_by(64));
        let slots = words.flat_map(|(&bits, first)| purview_soa::ones(bits).map(move |bit| first + bit));
        slots.map(move |slot| (members[slot].index(), self.row(subscription, slot as u32)))
    }

    /// Notes what a subscription has after its bits have changed.
    #[inline]
    pub fn summarise(&mut self, subscription: Subscription, chunk: &Chunk) {
        let (page, words) = (&mut self.pages[subscription.page()], subscription.words());
        let absent = chunk
            .words
            .iter()
            .zip(&self.held[words.clone()])
            .fold(0, |any, (word, held)| any | word.occupied & !held);
        let set = |chunks: &mut u64, any: u64| {
            *chunks = *chunks & !subscription.bit() | if any == 0 { 0 } else { subscription.bit() }
        };
        set(&mut page.partial, absent);
        set(&mut page.waiting, self.waiting[words.clone()].iter().fold(0, |any, bits| any | bits));
        if page.flagged & subscription.bit() != 0 {
            let flags = &self.extra[words];
            set(&mut page.pinned, flags.iter().fold(0, |any, flags| any | flags.pinned));
            let sets: &[u64] = bytemuck::cast_slice(flags);
            set(&mut page.flagged, sets.iter().fold(0, |any, bits| any | bits));
        }
    }

    /// The entities in a set that has a word for each of the session's.
    pub fn entities<'a>(&'a self, chunks: &'a Chunks, set: &'a [u64]) -> impl Iterator<Item = u32> + 'a {
        self.list.iter().flat_map(move |subscription| {
            let members = &chunks.get(subscription.chunk).members;
            let words = set[subscription.words()].iter().enumerate();
            words.flat_map(move |(at, &bits)| {
                purview_soa::ones(bits).map(move |bit| members[at * 64 + bit].index())
            })
        })
    }
}
