//! What follows for an entity from its own traits and its ancestors'. It is worked out once, when one of those changes.

use super::lattice::Place;
use crate::geometry::{Cell, Point, cell_of};
use crate::ids::NONE;
use crate::senses::TIERS;
use crate::world::Traits;
use crate::{Audience, EntityKind, Mask, Target};

/// The bits of [`Derived::flags`].
pub(crate) mod is {
    pub const LIVE: u16 = 1;
    pub const ANCHOR: u16 = 1 << 1;
    /// Neither an anchor nor in null space.
    pub const LOCATED: u16 = 1 << 2;
    /// Has a signal of its own.
    pub const SIGNAL: u16 = 1 << 3;
    pub const CONCEALED: u16 = 1 << 4;
    /// Has pins of its own.
    pub const PINNED: u16 = 1 << 5;
    pub const IMPORTANT: u16 = 1 << 6;
    /// Top-level, and may have a descendant with a signal.
    pub const CARRIER: u16 = 1 << 7;

    /// Located, and not top-level.
    pub const NESTED: u16 = 1 << 12;
    pub const UNIMPORTANT: u16 = 1 << 13;
    /// Marked as a part, and its parent is a plain entity.
    pub const PART: u16 = 1 << 14;

    // Each of the rest holds of an entity if it holds of its parent.

    /// Has a signal, or is under an entity that has.
    pub const SENSED: u16 = 1 << 8;
    /// Its top-level entity has an extent and no signal.
    pub const EXTENDED: u16 = 1 << 9;
    /// Limited to an audience, or under an entity that is.
    pub const LIMITED: u16 = 1 << 10;
    /// Has an owner or a team.
    pub const CLAIMED: u16 = 1 << 11;

    /// Its importance is not 1.
    pub const WEIGHTED: u16 = IMPORTANT | UNIMPORTANT;

    pub(super) const INHERITED: u16 = SENSED | EXTENDED | LIMITED | CLAIMED;
}

/// The least rank of a nested entity.
pub(crate) const NESTED: u8 = 3;

/// Where an entity's row is: its chunk's place in the lattice, and its slot in that chunk.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Address {
    pub place: Place,
    pub slot: u32,
}

impl Address {
    #[inline]
    pub fn in_page(self) -> PageSlot {
        PageSlot(self.slot << 6 | self.place.position() as u32)
    }
}

/// An address without its page.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PageSlot(u32);

impl PageSlot {
    #[inline]
    pub fn position(self) -> usize {
        self.0 as usize % 64
    }

    #[inline]
    pub fn slot(self) -> u32 {
        self.0 >> 6
    }
}

/// An entity as of the last tick.
#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
pub(crate) struct Derived {
    /// The number of its chunk, or `NONE` if it is dead.
    pub chunk: u32,
    pub address: Address,
    /// Its tier, but counting on with depth in the last tier, so that parents sort before children. If it is not located,
    /// its depth.
    pub rank: u8,
    pub depth: u8,
    pub flags: u16,
    pub cell: Cell,
    /// The nearest anchor above it, or itself if it is one.
    pub anchor: u32,
    /// Its place among the signals of its chunk, if it has one.
    pub lane: u32,
    pub parent: u32,
    /// Its effective mask.
    pub mask: Mask,
    /// The [bits](Target::bit) of every target for which it or an ancestor is pinned.
    pub targets: u32,
    /// See [`Ordinals`](super::Ordinals).
    pub ordinal: u32,
}

/// What the game has said of an entity that its derived state rests on.
pub(crate) struct Given<'a> {
    pub index: u32,
    pub kind: EntityKind,
    pub traits: &'a Traits,
    pub position: Point,
    pub parent: u32,
    pub targets: &'a [Target],
}

impl Derived {
    pub const DEAD: Self = Self {
        chunk: NONE,
        address: Address { place: Place(0), slot: 0 },
        rank: 0,
        depth: 0,
        flags: 0,
        cell: [0; 2],
        anchor: NONE,
        lane: 0,
        parent: NONE,
        mask: Mask(0),
        targets: 0,
        ordinal: NONE,
    };

    /// Works out all but where it is stored. `above` is its parent's, or `DEAD` for a root.
    #[inline]
    pub fn new(given: Given<'_>, above: &Self, chunk_size: f32) -> Self {
        let Given { index, kind, traits, position, parent, targets } = given;
        let when = |condition: bool, flags: u16| if condition { flags } else { 0 };
        let depth = above.depth + u8::from(parent != NONE);
        let mut new = Self {
            parent,
            mask: above.mask | traits.mask,
            targets: targets.iter().fold(above.targets, |bits, target| bits | target.bit()),
            depth,
            rank: depth,
            flags: is::LIVE
                | above.flags & is::INHERITED
                | when(traits.has_signal, is::SIGNAL | is::SENSED)
                | when(traits.concealed, is::CONCEALED)
                | when(traits.part && parent != NONE && !above.is(is::ANCHOR), is::PART)
                | when(traits.important, is::IMPORTANT)
                | when(traits.unimportant, is::UNIMPORTANT)
                | when(!targets.is_empty(), is::PINNED)
                | when(traits.audience != Audience::Everyone, is::LIMITED)
                | when(traits.owner.is_some() || traits.team.is_some(), is::CLAIMED),
            ..*above
        };
        if kind != EntityKind::Plain {
            new.anchor = index;
            new.flags |= is::ANCHOR;
        } else if above.is(is::ANCHOR) {
            new.cell = cell_of(position, chunk_size);
            new.rank = if traits.priority { 0 } else { 2 - u8::from(traits.anchored) };
            new.flags |= is::LOCATED | when(traits.extent > 0.0 && !traits.has_signal, is::EXTENDED);
        } else if above.is(is::LOCATED) {
            new.rank = NESTED.max(above.rank + 1);
            new.flags |= is::LOCATED | is::NESTED;
        }
        new
    }

    /// Whether it has any of these flags.
    #[inline]
    pub fn is(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    #[inline]
    pub fn is_top_level(&self) -> bool {
        self.is(is::LOCATED) && self.rank < NESTED
    }

    /// Whether it has a lane among its chunk's signals.
    #[inline]
    pub fn has_lane(&self) -> bool {
        self.is(is::LOCATED) && self.is(is::SIGNAL)
    }

    #[inline]
    pub fn tier(&self) -> usize {
        usize::from(self.rank).min(TIERS - 1)
    }
}
