//! What a session keeps for each slot of the chunks that it subscribes to.

use bytemuck::{Pod, Zeroable};

use crate::Audience;
use crate::chunks::{Chunks, is};
use crate::interest::{Row, Subscriptions};
use crate::log::Access;

/// The `held` bits are the present entities.
pub(crate) type Rows = Subscriptions<Flags>;

/// Sets of 64 slots.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Flags {
    /// Wanted, and not present.
    pub waiting: u64,
    /// Those of `waiting` that may be detached, and so can enter when the budget for new entities is spent.
    pub returning: u64,
    /// Those of `waiting` that were when the session last took note of them all.
    pub noted: u64,
    /// Forced or overridden.
    pub pinned: u64,
    /// Present, and the session reads their components for the owner, or for the team.
    pub owner: u64,
    pub team: u64,
    /// Limited to an audience that has been checked since they were last edited, and those whose audience admits the session.
    pub checked: u64,
    pub admitted: u64,
}

impl Flags {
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

impl Rows {
    /// The row of a live entity, if its chunk is subscribed to.
    #[inline]
    pub fn of(&self, chunks: &Chunks, index: u32) -> Option<Row> {
        self.find(chunks, Some(chunks.derived(index)).filter(|derived| derived.is(is::LIVE))?.address)
    }

    #[inline]
    pub fn is_present(&self, chunks: &Chunks, index: u32) -> bool {
        self.of(chunks, index).is_some_and(|row| row.is_in(&self.held))
    }

    #[inline]
    pub fn is_wanted(&self, chunks: &Chunks, index: u32) -> bool {
        self.of(chunks, index)
            .is_some_and(|row| row.is_in(&self.held) || self.flags(row).waiting & row.bit() != 0)
    }

    #[inline]
    pub fn flags(&self, row: Row) -> &Flags {
        &self.extra[row.word as usize]
    }

    #[inline]
    pub fn access(&self, row: Row) -> Access {
        self.flags(row).access(row.bit())
    }

    /// The entities in a set, which `bits` picks from each present word and its flags.
    pub fn entities<'a>(
        &'a self,
        chunks: &'a Chunks,
        bits: fn(u64, &Flags) -> u64,
    ) -> impl Iterator<Item = u32> + 'a {
        self.list.iter().flat_map(move |subscription| {
            let members = &chunks.get(subscription.chunk).members;
            subscription.words().enumerate().flat_map(move |(at, word)| {
                purview_soa::ones(bits(self.held[word], &self.extra[word]))
                    .map(move |bit| members[at * 64 + bit].index())
            })
        })
    }
}
