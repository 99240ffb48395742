//! What follows for an entity from its own traits and its ancestors', worked out once so that a session reads one row.

use crate::geometry::{Cell, cell_of};
use crate::ids::NONE;
use crate::senses::TIERS;
use crate::world::World;
use crate::{Audience, EntityKind, Mask};

/// The bits of [`Standing::flags`].
pub(crate) mod is {
    pub const LIVE: u16 = 1;
    pub const ANCHOR: u16 = 1 << 1;
    /// In a chunk: neither an anchor nor in null space.
    pub const LOCATED: u16 = 1 << 2;
    /// Has a signal of its own.
    pub const BEACON: u16 = 1 << 3;
    pub const CONCEALED: u16 = 1 << 4;
    /// Has pins of its own.
    pub const PINNED: u16 = 1 << 5;
    /// Top-level, and has had a beacon nested under it since it last crossed a border or was touched.
    pub const CARRIER: u16 = 1 << 6;
    /// Its view depends on the squares in a way that its own chunk and tier do not settle: its top-level entity has no signal,
    /// but has an extent or has a beacon on the way down to it.
    pub const GUEST: u16 = 1 << 7;
    /// Has had a child since it last crossed a border or was touched.
    pub const PARENT: u16 = 1 << 12;

    // Each of the rest holds of an entity if it holds of its parent.

    /// A beacon, or under one.
    pub const SENSED: u16 = 1 << 8;
    /// Concealed, or under what is.
    pub const VEILED: u16 = 1 << 9;
    /// Limited to an audience, or under what is.
    pub const LIMITED: u16 = 1 << 10;
    /// Has an owner or a team.
    pub const CLAIMED: u16 = 1 << 11;

    pub(super) const INHERITED: u16 = GUEST | SENSED | VEILED | LIMITED | CLAIMED;
}

/// The least rank of a nested entity.
pub(crate) const NESTED: u8 = 3;

/// The rank under which guests are listed, after every member.
pub(crate) const GUEST_RANK: u8 = u8::MAX;

/// An entity's key in a span or a queue: keys sort by `rank`, then by index.
#[inline]
pub(crate) fn key(rank: u8, index: u32) -> u32 {
    u32::from(rank) << 24 | index
}

#[inline]
pub(crate) fn index_of(key: u32) -> u32 {
    key & 0xff_ffff
}

#[inline]
pub(crate) fn rank_of(key: u32) -> u8 {
    (key >> 24) as u8
}

/// An entity as of the last tick.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Standing {
    pub cell: Cell,
    /// The nearest anchor above it, or itself if it is one.
    pub anchor: u32,
    pub chunk: u32,
    pub parent: u32,
    /// Its effective mask.
    pub mask: Mask,
    /// The [bits](crate::Target::bit) of every target for which it or an ancestor is pinned.
    pub reach: u32,
    /// Its tier, but counting on with depth in the last tier, so that parents sort before children.
    pub rank: u8,
    pub depth: u8,
    pub flags: u16,
}

impl Standing {
    pub const DEAD: Self = Self {
        cell: [0; 2],
        anchor: NONE,
        chunk: NONE,
        parent: NONE,
        mask: Mask(0),
        reach: 0,
        rank: 0,
        depth: 0,
        flags: 0,
    };

    /// Works out all but the chunk from the parent's standing, which is `DEAD` for a root.
    pub(super) fn derive(world: &World, index: u32, above: &Self, chunk_size: f32) -> Self {
        let (traits, parent, targets) =
            (&world.traits[index as usize], world.tree.parent(index), world.pins.targets(index));
        let when = |condition: bool, flags: u16| if condition { flags } else { 0 };
        let mut new = Self {
            parent,
            mask: above.mask | traits.mask,
            reach: targets.iter().fold(above.reach, |reach, target| reach | target.bit()),
            depth: above.depth + u8::from(parent != NONE),
            flags: is::LIVE
                | above.flags & is::INHERITED
                | when(traits.has_signal, is::BEACON | is::SENSED)
                | when(traits.concealed, is::CONCEALED | is::VEILED)
                | when(!targets.is_empty(), is::PINNED)
                | when(traits.audience != Audience::Everyone, is::LIMITED)
                | when(traits.owner.is_some() || traits.team.is_some(), is::CLAIMED),
            ..*above
        };
        if world.kinds[index as usize] != EntityKind::Plain {
            new.anchor = index;
            new.flags |= is::ANCHOR;
        } else if above.is(is::ANCHOR) {
            new.cell = cell_of(world.position(index), chunk_size);
            new.rank = if traits.priority { 0 } else { 2 - u8::from(traits.anchored) };
            new.flags |= is::LOCATED | when(traits.extent > 0.0 && !traits.has_signal, is::GUEST);
        } else if above.is(is::LOCATED) {
            new.rank = NESTED.max(above.rank + 1);
            new.flags |= is::LOCATED | when(traits.has_signal && !above.is(is::SENSED), is::GUEST);
        }
        new
    }

    /// Whether it has any of these flags.
    #[inline]
    pub fn is(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    /// Whether it is listed in its own chunk's span, under its rank.
    #[inline]
    pub fn is_member(&self) -> bool {
        self.flags & (is::LOCATED | is::SENSED | is::GUEST) == is::LOCATED
    }

    /// Whether it is a member that its chunk, tier and mask alone show or hide.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.is_member() && !self.is(is::VEILED | is::LIMITED)
    }

    /// Whether it is a plain top-level leaf that nothing pins and nobody owns. A viewer's squares and mask are then all that
    /// can show it, and all who hold it get the same of it.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        (self.flags == is::LIVE | is::LOCATED) & (self.rank < NESTED) & (self.reach == 0)
    }

    /// Whether it is concealed from a session whose own entity is concealed under `pocket`, or under nothing.
    #[inline]
    pub fn is_concealed(&self, pocket: u32) -> bool {
        self.is(is::CONCEALED) && self.parent != pocket
    }

    #[inline]
    pub fn is_top_level(&self) -> bool {
        self.is(is::LOCATED) && self.rank < NESTED
    }

    #[inline]
    pub fn tier(&self) -> usize {
        usize::from(self.rank).min(TIERS - 1)
    }
}
