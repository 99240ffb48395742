//! The frames that have come before their basis.

use crate::{Tick, limits};

/// A frame's place among its session's: its epoch and its tick.
pub(super) type Order = (u64, Tick);

#[derive(Clone, Debug)]
struct Kept {
    order: Order,
    basis: Tick,
    bytes: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Early {
    /// The oldest first.
    frames: Vec<Kept>,
    /// The newest that has come, whether or not it was kept.
    pub newest: Order,
    /// That of their session. Until a frame has been applied, they may be stragglers from an earlier one.
    pub identity: Option<u32>,
}

impl Early {
    /// Drops them all unless they have this identity.
    #[inline]
    pub fn follow(&mut self, identity: Option<u32>) {
        if self.identity != identity {
            *self = Self { identity, ..Self::default() };
        }
    }

    pub fn keep(&mut self, order: Order, basis: Tick, frame: &[u8]) {
        self.newest = self.newest.max(order);
        let bytes = frame.len() + self.frames.iter().map(|kept| kept.bytes.len()).sum::<usize>();
        if let Err(at) = self.frames.binary_search_by_key(&order, |kept| kept.order)
            && self.frames.len() < limits::EARLY_FRAMES
            && bytes <= limits::EARLY_BYTES
        {
            self.frames.insert(at, Kept { order, basis, bytes: frame.into() });
        }
    }

    /// Drops those that are no newer than the last frame applied.
    #[inline]
    pub fn drop_stale(&mut self, applied: Order) {
        self.frames.retain(|kept| kept.order > applied);
    }

    /// Takes the oldest whose basis the replica now has.
    pub fn take(&mut self, (epoch, tick): Order) -> Option<Vec<u8>> {
        let at = self.frames.iter().position(|kept| kept.order.0 == epoch && kept.basis <= tick)?;
        Some(self.frames.remove(at).bytes)
    }
}
