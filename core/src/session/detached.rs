//! The entities that a client keeps though they have left, and what a re-entry may build on.

use purview_soa::TaggedSet;

use crate::access::Access;
use crate::chunks::Ordinals;
use crate::ids::Stamp;

/// An entity that has lost its present bit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaver {
    pub index: u32,
    pub ordinal: u32,
    pub access: Access,
    /// A tick at or after which the client surely had it, or 0.
    pub baseline: Stamp,
}

/// A tag has the tick of the leave, above its age and two bits for the audiences. Those that leave together usually share one.
const LEFT_SHIFT: u32 = TaggedSet::TAG_BITS - Stamp::BITS;

/// An age is how long before the leave the baseline is. It is this if there is none, if it is older, or if the access had more than
/// audiences.
const NO_AGE: Stamp = (1 << (LEFT_SHIFT - 2)) - 1;

fn left(tag: u64) -> Stamp {
    (tag >> LEFT_SHIFT) as Stamp
}

/// By ordinal.
#[derive(Debug, Default)]
pub(crate) struct Detached {
    set: TaggedSet,
    /// Those that left at the tick `oldest_left`, each as its index above its ordinal. The next to be forgotten is last.
    oldest: Vec<u64>,
    oldest_left: Stamp,
}

impl Detached {
    #[inline]
    pub fn len(&self) -> usize {
        self.set.len()
    }

    #[inline]
    pub fn contains(&self, ordinal: u32) -> bool {
        self.set.contains(ordinal)
    }

    pub fn ordinals(&self) -> impl Iterator<Item = u32> + '_ {
        self.set.iter().map(|(ordinal, _)| ordinal)
    }

    #[inline]
    pub(super) fn prefetch(&self, ordinal: u32) {
        self.set.prefetch(ordinal);
    }

    #[inline]
    pub(super) fn prefetch_tag(&self, ordinal: u32) {
        self.set.prefetch_tag(ordinal);
    }

    #[inline]
    pub(super) fn extend(&mut self, leavers: &[Leaver], now: Stamp) {
        self.set.extend(leavers.iter().map(|&Leaver { ordinal, baseline, access, .. }| {
            let age = if baseline == 0 || access.without_senses() != access.audiences() {
                NO_AGE
            } else {
                NO_AGE.min(now - baseline)
            };
            (ordinal, u64::from(now) << LEFT_SHIFT | u64::from(age << 2) | u64::from(access.audiences().0))
        }));
    }

    /// The baseline of a detached entity's re-entry. It is 0 with other audiences than it left with, or with a restriction.
    #[inline]
    pub(super) fn baseline(&self, ordinal: u32, access: Access) -> Option<Stamp> {
        let tag = self.set.get(ordinal)?;
        let age = tag as Stamp >> 2 & NO_AGE;
        Some(if tag as u32 & 3 == access.audiences().0 && !access.is_restricted() && age != NO_AGE {
            left(tag) - age
        } else {
            0
        })
    }

    #[inline]
    pub(super) fn remove(&mut self, ordinal: u32) {
        self.set.remove(ordinal);
    }

    /// Visits those that have despawned since the last tick. The two sets meet word by word.
    #[inline]
    pub(super) fn each_despawned(&self, ordinals: &Ordinals, visit: impl FnMut(u32)) {
        self.set.common(&ordinals.despawned, &ordinals.despawned_words, visit);
    }

    /// Takes out the entity that left first, or of several the one with the lowest index, and gives that index.
    pub(super) fn forget_oldest(&mut self, ordinals: &Ordinals) -> Option<u32> {
        loop {
            while let Some(both) = self.oldest.pop() {
                if self.set.get(both as u32).is_some_and(|tag| left(tag) == self.oldest_left) {
                    self.set.remove(both as u32);
                    return Some((both >> 32) as u32);
                }
            }
            self.oldest_left = left(self.set.iter().next()?.1);
            let together = self.set.iter().take_while(|&(_, tag)| left(tag) == self.oldest_left);
            self.oldest.extend(
                together.map(|(ordinal, _)| u64::from(ordinals.entity(ordinal)) << 32 | u64::from(ordinal)),
            );
            self.oldest.sort_unstable_by(|a, b| b.cmp(a));
        }
    }
}
