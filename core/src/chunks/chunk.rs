//! One chunk: a small table with a row for each entity in it.
//!
//! An entity keeps its slot for as long as it stays in the chunk. So any set of a chunk's entities is a bit mask, one `u64` for
//! each 64 slots. Which slot an entity gets depends on hidden entities, so no order in a frame may rest on slots.

use purview_soa::kernels::{LANES, Rect};
use purview_soa::{Span, ones, prefetch};
use smallvec::SmallVec;

use super::derived::{Derived, NESTED, is};
use super::heights::Heights;
use super::lattice::Place;
use super::signals::Signals;
use crate::Mask;
use crate::geometry::{Cell, Point, square};
use crate::ids::NONE;
use crate::senses::TIERS;
use crate::workers::List;

/// The word of a slot in a bit mask, and its bit there.
#[inline(always)]
pub(crate) fn word_and_bit(slot: u32) -> (usize, u64) {
    (slot as usize / 64, 1 << (slot % 64))
}

/// Where a chunk is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Site {
    /// `NONE` for the two chunks that hold the anchors and null space.
    pub anchor: u32,
    pub cell: Cell,
    pub place: Place,
    /// The depth of its top-level entities.
    pub depth: u8,
}

/// The entity in a slot.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Member {
    /// Its rank above its index, which is its key in the chunk's span.
    pub key: u32,
    pub ordinal: u32,
}

impl Member {
    #[inline]
    pub fn key(rank: u8, index: u32) -> u32 {
        u32::from(rank) << 24 | index
    }

    #[inline]
    pub fn index(self) -> u32 {
        self.key & 0xff_ffff
    }

    #[inline]
    pub fn rank(self) -> u8 {
        (self.key >> 24) as u8
    }
}

/// What the rules need to know of 64 slots, with a bit for each. The second cache line is used only in a chunk that
/// [may have](Chunk::may_have) such an entity.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Word {
    /// For each tier, the entities in it or in an earlier one that are tested against a square.
    pub tiers: [u64; TIERS],
    /// Those that have no test of their own, because an ancestor has a signal or they are parts.
    pub carried: u64,
    /// Those that may have children.
    pub parents: u64,
    pub occupied: u64,
    pub concealed: u64,
    pub signals: u64,
    /// Those that are tested against a square, and have an extent or are under one that has.
    pub extended: u64,
    pub limited: u64,
    pub claimed: u64,
    pub important: u64,
    pub unimportant: u64,
    pub nested: u64,
}

/// The cells and the heights that an entity covers by an extent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extent {
    pub slot: u32,
    pub tier: usize,
    pub cells: Rect,
    pub heights: [f32; 2],
}

impl Extent {
    /// That of an entity whose top-level one is at `position`, and reaches so far.
    #[inline]
    pub fn new(derived: &Derived, position: Point, extent: f32, chunk_size: f32) -> Self {
        let (cells, heights) =
            (square(position, extent, chunk_size), [position[2] - extent, position[2] + extent]);
        Self { slot: derived.address.slot, tier: derived.tier(), cells, heights }
    }
}

#[derive(Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Chunk {
    pub site: Site,
    /// Has every layer and every flag of every member. It may still have those of some that have gone.
    pub layers: Mask,
    pub flags: u16,
    pub population: u32,
    /// No word before this one has a free slot.
    first_free: u32,
    pub words: Vec<Word>,
    pub signals: Signals,
    /// By slot.
    pub members: Vec<Member>,
    pub heights: Option<Box<Heights>>,
    /// The members' keys with their slots. That is the order in which they enter.
    pub span: Span<u32, u32>,
    /// By slot, and empty for as long as every member has the default mask.
    pub masks: Vec<[u32; LANES]>,
    /// By slot, the parent's slot of each nested member.
    parents: Vec<u32>,
    pub extents: Vec<Extent>,
    /// For each word and then each grade, the members that have a component of it. It reaches only as far as any has had one.
    pub graded: SmallVec<[u64; 4]>,
}

impl Chunk {
    /// Makes it an empty chunk somewhere else. It keeps its memory.
    pub fn reset(&mut self, site: Site) {
        (self.site, self.layers, self.flags, self.population, self.first_free) =
            (site, Mask::DEFAULT, 0, 0, 0);
        self.words.clear();
        self.signals.clear();
        self.members.clear();
        self.masks.clear();
        self.parents.clear();
        self.span.clear();
        self.extents.clear();
        self.graded.clear();
        self.heights.iter_mut().for_each(|heights| heights.clear());
    }

    /// Whether it is a chunk of a map or a grid.
    #[inline]
    pub fn is_located(&self) -> bool {
        self.site.anchor != NONE
    }

    /// Whether any member may have one of these flags.
    #[inline]
    pub fn may_have(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    /// The number of a member's ancestors.
    #[inline]
    pub fn depth(&self, member: Member) -> u8 {
        let rank = member.rank();
        if self.is_located() { self.site.depth + rank.saturating_sub(NESTED - 1) } else { rank }
    }

    #[inline]
    pub fn prefetch_header(&self) {
        prefetch(self);
        prefetch(&self.signals);
        prefetch(&self.members);
    }

    /// Starts loading what the rules read first, which is best done a while after the header.
    #[inline]
    pub fn prefetch_tested(&self) {
        self.words.iter().take(4).for_each(prefetch);
        self.heights.as_deref().into_iter().for_each(prefetch);
        if self.may_have(is::SIGNAL) {
            self.signals.blocks.first().inspect(|block| block.prefetch());
        }
    }

    #[inline]
    pub fn prefetch_free_slot(&self) {
        self.words.get(self.first_free as usize).into_iter().for_each(prefetch);
    }

    /// Takes the lowest free slot.
    #[inline]
    pub fn allocate(&mut self) -> u32 {
        while self.words.get(self.first_free as usize).is_some_and(|word| word.occupied == u64::MAX) {
            self.first_free += 1;
        }
        if self.first_free as usize == self.words.len() {
            // Most chunks need a word or two, and there are many chunks.
            self.words.reserve_exact(1 + self.words.len() / 2);
            self.words.push(Word::default());
        }
        let word = &mut self.words[self.first_free as usize];
        let slot = self.first_free * 64 + word.occupied.trailing_ones();
        word.occupied |= 1 << (slot % 64);
        if slot as usize == self.members.len() {
            self.members.push(Member::default());
        }
        self.population += 1;
        slot
    }

    /// Takes an entity's slot out of every set. With `release`, the slot is free again.
    #[inline]
    pub fn erase(&mut self, derived: &Derived, release: bool) {
        let (at, bit) = word_and_bit(derived.address.slot);
        Self::each_set(&mut self.words[at], derived, |bits| *bits &= !bit);
        self.words[at].parents &= !bit;
        if release {
            self.words[at].occupied &= !bit;
            self.first_free = self.first_free.min(at as u32);
            self.population -= 1;
        }
    }

    /// Fills an entity's slot, which is in no set. `parent` is its parent's slot if it is nested, and that is filled first.
    /// The caller keeps the span, the signals and the extents in step.
    #[inline]
    pub fn fill(&mut self, index: u32, derived: &Derived, parent: u32) {
        let (slot, (at, bit)) = (derived.address.slot as usize, word_and_bit(derived.address.slot));
        Self::each_set(&mut self.words[at], derived, |bits| *bits |= bit);
        self.members[slot] = Member { key: Member::key(derived.rank, index), ordinal: derived.ordinal };
        (self.layers, self.flags) = (self.layers | derived.mask, self.flags | derived.flags);
        if derived.mask != Mask::DEFAULT || !self.masks.is_empty() {
            self.masks.resize(self.members.len().div_ceil(LANES), [Mask::DEFAULT.0; LANES]);
            self.masks[slot / LANES][slot % LANES] = derived.mask.0;
        }
        if parent != NONE {
            let (at, bit) = word_and_bit(parent);
            self.words[at].parents |= bit;
            self.parents.resize(self.members.len(), NONE);
            self.parents[slot] = parent;
        }
    }

    /// Visits the sets that an entity belongs to by its own derived state.
    #[inline(always)]
    fn each_set(word: &mut Word, derived: &Derived, mut visit: impl FnMut(&mut u64)) {
        let by_square = derived.is(is::LOCATED) && !derived.is(is::SENSED | is::PART);
        if by_square {
            word.tiers[derived.tier()..].iter_mut().for_each(&mut visit);
        }
        if derived.is(is::SENSED
            | is::CONCEALED
            | is::EXTENDED
            | is::LIMITED
            | is::CLAIMED
            | is::WEIGHTED
            | is::PART
            | is::NESTED)
        {
            let sets = [
                (&mut word.carried, derived.is(is::SENSED | is::PART) && !derived.is(is::SIGNAL)),
                (&mut word.concealed, derived.is(is::CONCEALED)),
                (&mut word.signals, derived.is(is::SIGNAL)),
                (&mut word.extended, by_square && derived.is(is::EXTENDED)),
                (&mut word.limited, derived.is(is::LIMITED)),
                (&mut word.claimed, derived.is(is::CLAIMED)),
                (&mut word.important, derived.is(is::IMPORTANT)),
                (&mut word.unimportant, derived.is(is::UNIMPORTANT)),
                (&mut word.nested, derived.is(is::NESTED)),
            ];
            sets.into_iter().filter(|&(_, belongs)| belongs).for_each(|(bits, _)| visit(bits));
        }
    }

    /// Notes of which grades, out of `count`, a member has components. Tells whether that is news.
    pub fn set_grades(&mut self, slot: u32, grades: u32, count: usize) -> bool {
        let (at, bit) = word_and_bit(slot);
        if grades != 0 {
            self.graded.resize(self.graded.len().max((at + 1) * count), 0);
        }
        self.graded.iter_mut().skip(at * count).take(count).zip(0..).fold(false, |differs, (bits, grade)| {
            let new = *bits & !bit | if grades >> grade & 1 == 0 { 0 } else { bit };
            differs | (std::mem::replace(bits, new) != new)
        })
    }

    #[inline]
    pub fn has_nested(&self) -> bool {
        self.may_have(is::NESTED)
    }

    /// The slot of each nested member and that of its parent, parents first.
    #[inline]
    pub fn nested(&self) -> impl Iterator<Item = (u32, u32)> {
        let nested = &self.span[self.span.partition_point(|&(key, _)| key < Member::key(NESTED, 0))..];
        nested.iter().map(|&(_, slot)| (slot, self.parents[slot as usize]))
    }

    /// Lists some slots in the order of their members' keys, up to `limit` of them.
    #[inline]
    pub fn sorted(&self, rows: &[u64], limit: usize, slots: &mut List<'_, u32>) {
        slots.clear();
        let count = rows.iter().map(|bits| bits.count_ones()).sum::<u32>();
        if count * 8 < self.population {
            for (at, &bits) in rows.iter().enumerate() {
                ones(bits).for_each(|bit| slots.push((at * 64 + bit) as u32));
            }
            slots.sort_unstable_by_key(|&slot| self.members[slot as usize].key);
            slots.truncate(limit);
        } else {
            let all = self.span.iter().map(|&(_, slot)| slot);
            slots.extend(all.filter(|&slot| rows[slot as usize / 64] >> (slot % 64) & 1 != 0).take(limit));
        }
    }
}
