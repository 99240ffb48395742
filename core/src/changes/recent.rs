//! The entities that have changed of late. Most stay so from tick to tick, so their list is edited and not made anew.

use purview_soa::BitSet;

use crate::wire::Transform;
use crate::wire::write::StepHead;

/// An entity whose only recent change is that it moved in the last tick. Most such just move again, and this is
/// nearly all that that takes, so they touch one dense column and not three sparse ones.
#[derive(Clone, Copy, Debug)]
pub(super) struct Walker {
    pub transform: Transform,
    /// `NONE` unless it is plain.
    pub chunk: u32,
    pub head: StepHead,
}

#[derive(Debug, Default)]
pub(crate) struct Recent {
    pub set: BitSet,
    /// The same, sorted.
    pub list: Vec<u32>,
    /// In the same order.
    pub(super) walkers: Vec<Option<Walker>>,
    /// Those that were added in this tick, as a set and as a sorted list. Some may have been removed again.
    pub woken: BitSet,
    pub woken_list: Vec<u32>,
    /// Whether any was removed in this tick.
    pub thinned: bool,
}

impl Recent {
    #[inline]
    pub fn contains(&self, index: u32) -> bool {
        self.set.contains(index)
    }

    /// Begins a tick with the entities written for it.
    pub(super) fn add(&mut self, written: [&BitSet; 3]) {
        self.thinned = false;
        self.woken.clear();
        self.woken_list.clear();
        for set in written {
            set.list_within(|word| !self.set.word(word), &mut self.woken_list);
            self.woken_list.drain(..).for_each(|index| self.woken.insert(index));
        }
        self.woken.list(&mut self.woken_list);

        // Merging from the back moves each row once.
        let mut end = self.list.len();
        self.list.resize(end + self.woken_list.len(), 0);
        self.walkers.resize(self.list.len(), None);
        for (before, &index) in self.woken_list.iter().enumerate().rev() {
            let at = end - self.list[..end].iter().rev().take_while(|&&other| other > index).count();
            self.list.copy_within(at..end, at + before + 1);
            self.walkers.copy_within(at..end, at + before + 1);
            (self.list[at + before], self.walkers[at + before], end) = (index, None, at);
            self.set.insert(index);
        }
    }

    pub(super) fn remove(&mut self, indices: &[u32]) {
        if indices.iter().filter(|&&index| self.set.remove(index)).count() > 0 {
            self.thinned = true;
            self.set.prune();
            let mut stays = self.list.iter().map(|&index| self.set.contains(index));
            self.walkers.retain(|_| stays.next() == Some(true));
            self.list.retain(|&index| self.set.contains(index));
        }
    }
}
