//! Generational indices. No key is ever handed out twice: a slot whose generations run out is retired.

/// A row of a table, and which of that row's owners is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Key {
    /// The row.
    pub index: u32,
    /// How many owners the row had before this one.
    pub generation: u32,
}

/// Allocates the rows of a struct-of-arrays table, at 4 bytes a row.
///
/// A removed row is not reused until [`recycle`](Self::recycle), so that its columns stay readable meanwhile.
#[derive(Debug)]
pub struct Slots {
    /// Twice the generation, plus one once it is removed.
    states: Vec<u32>,
    free: Vec<u32>,
    removed: Vec<u32>,
    live: usize,
    capacity: usize,
}

const LAST_STATE: u32 = u32::MAX;

impl Slots {
    /// An empty table that may grow to `capacity` rows.
    pub fn new(capacity: usize) -> Self {
        Self { states: Vec::new(), free: Vec::new(), removed: Vec::new(), live: 0, capacity }
    }

    /// Takes a row, or gives `None` if the table is full. A row past the end of the columns is the next one.
    pub fn insert(&mut self) -> Option<Key> {
        let index = match self.free.pop() {
            Some(index) => {
                self.states[index as usize] += 1;
                index
            }
            None if self.states.len() < self.capacity => {
                self.states.push(0);
                self.states.len() as u32 - 1
            }
            None => return None,
        };
        self.live += 1;
        Some(self.key(index))
    }

    /// Ends the life of a live row's key.
    pub fn remove(&mut self, index: u32) {
        debug_assert!(self.is_live(index));
        self.states[index as usize] += 1;
        self.removed.push(index);
        self.live -= 1;
    }

    /// The rows removed since the last [`recycle`](Self::recycle), in order.
    pub fn removed(&self) -> &[u32] {
        &self.removed
    }

    /// Lets the removed rows be used again.
    pub fn recycle(&mut self) {
        let states = &self.states;
        self.free.extend(self.removed.drain(..).filter(|&index| states[index as usize] != LAST_STATE));
    }

    /// Whether `key` is live.
    #[inline]
    pub fn contains(&self, key: Key) -> bool {
        self.states
            .get(key.index as usize)
            .is_some_and(|&state| u64::from(state) == u64::from(key.generation) << 1)
    }

    /// Whether an existing row has an owner.
    #[inline]
    pub fn is_live(&self, index: u32) -> bool {
        self.states[index as usize] & 1 == 0
    }

    /// The key of an existing row's present or latest owner.
    #[inline]
    pub fn key(&self, index: u32) -> Key {
        Key { index, generation: self.states[index as usize] >> 1 }
    }

    /// The live rows, in order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        (0..self.states.len() as u32).filter(|&index| self.is_live(index))
    }

    /// The number of live rows.
    pub fn live(&self) -> usize {
        self.live
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_reused_only_after_recycling_and_under_a_new_key() {
        let mut slots = Slots::new(2);
        let first = slots.insert().unwrap();
        slots.remove(first.index);
        assert_eq!(slots.removed(), [0]);
        assert_eq!(slots.insert(), Some(Key { index: 1, generation: 0 }));
        assert_eq!(slots.insert(), None);
        assert_eq!((slots.live(), slots.iter().collect::<Vec<_>>()), (1, vec![1]));

        slots.recycle();
        let second = slots.insert().unwrap();

        assert_eq!(second, Key { index: 0, generation: 1 });
        assert!(slots.contains(second) && !slots.contains(first));
    }

    #[test]
    fn a_forged_generation_does_not_alias_a_live_one() {
        let mut slots = Slots::new(1);
        slots.insert();
        assert!(!slots.contains(Key { index: 0, generation: 1 << 31 }));
        assert!(!slots.contains(Key { index: 1, generation: 0 }));
    }

    #[test]
    fn a_row_is_retired_when_its_generations_run_out() {
        let mut slots = Slots::new(2);
        slots.insert();
        slots.states[0] = LAST_STATE - 1;
        let last = slots.key(0);
        assert!(slots.contains(last));

        slots.remove(0);
        slots.recycle();

        assert_eq!(slots.insert().map(|key| key.index), Some(1));
        assert_eq!(slots.insert(), None);
        assert!(!slots.contains(last));
    }
}
