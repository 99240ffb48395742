//! Which shared ops a viewer may have.

use purview_soa::kernels::Fence;

use crate::Mask;
use crate::chunks::Standing;
use crate::senses::TIERS;

/// The chunks of one page that are in a viewer's squares.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Covered {
    pub page: u32,
    /// By tier, a bit for each place. Each has no more than the one before.
    pub places: [u64; TIERS],
    /// Round the first of those.
    pub outermost: Fence,
}

/// What decides who may see some plain entities: every layer that any of them has, and a bit for each of their tiers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Class {
    layers: u32,
    tiers: u32,
}

impl Class {
    pub const NONE: Self = Self { layers: 0, tiers: 0 };

    #[inline]
    pub fn of(standing: &Standing) -> Self {
        Self { layers: standing.mask.0, tiers: 1 << standing.tier() }
    }
}

impl std::ops::BitOrAssign for Class {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.layers |= other.layers;
        self.tiers |= other.tiers;
    }
}

/// A page as one viewer sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View<'a> {
    pub covered: &'a Covered,
    pub mask: Mask,
}

impl View<'_> {
    /// The places in which it sees every entity of a class.
    #[inline]
    pub(super) fn all_of(self, class: Class) -> u64 {
        let last = self.covered.places[((class.tiers | 1).ilog2() as usize).min(TIERS - 1)];
        if self.mask.passes(Mask(class.layers)) { last } else { 0 }
    }

    /// The places in which it may see any.
    #[inline]
    pub(super) fn any_of(self, class: Class) -> u64 {
        self.covered.places[(class.tiers.trailing_zeros() as usize).min(TIERS - 1)]
    }

    /// Whether it sees every entity of a class in one place.
    #[inline]
    pub(super) fn shows(self, place: usize, class: Class) -> bool {
        self.all_of(class) >> place & 1 != 0
    }
}
