//! The last tick's frames. Those of one batch of sessions lie end to end in a **bundle**, so that writing and sending them streams
//! through memory.

use std::ops::Range;

use crate::Session;

#[derive(Debug, Default)]
pub(super) struct Bundle {
    pub bytes: Vec<u8>,
    /// Whose each frame is, and where it ends.
    pub ends: Vec<(Session, usize)>,
}

#[derive(Clone, Debug)]
struct Made {
    session: Session,
    bundle: usize,
    range: Range<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Dispatch {
    pub(super) bundles: Vec<Bundle>,
    /// By the session's slot.
    made: Vec<Option<Made>>,
}

impl Dispatch {
    pub fn clear(&mut self) {
        self.made.clear();
        for Bundle { bytes, ends } in &mut self.bundles {
            bytes.clear();
            ends.clear();
        }
    }

    /// Notes where each frame in the bundles is. Their sessions are all in the first so many slots.
    pub(super) fn index(&mut self, slots: usize) {
        self.made.resize(slots, None);
        for (bundle, Bundle { ends, .. }) in self.bundles.iter().enumerate() {
            let mut start = 0;
            for &(session, end) in ends {
                let range = std::mem::replace(&mut start, end)..end;
                self.made[session.index() as usize] = Some(Made { session, bundle, range });
            }
        }
    }

    pub(super) fn discard(&mut self, session: Session) {
        self.made.get_mut(session.index() as usize).map(Option::take);
    }

    /// The first frame at or after a slot.
    #[inline]
    pub fn first_from(&self, slot: u32) -> Option<(Session, &[u8])> {
        let Made { session, bundle, range } = self.made.get(slot as usize..)?.iter().flatten().next()?;
        Some((*session, &self.bundles[*bundle].bytes[range.clone()]))
    }
}
