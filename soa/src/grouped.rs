//! A counting sort whose cost follows the items, not the number of groups that exist.

use std::ops::Range;

/// Items gathered in any order, then laid out group by group in one buffer. Order within a group is kept.
#[derive(Debug)]
pub struct Grouped<T> {
    pushed: Vec<(u32, T)>,
    sorted: Vec<T>,
    /// For each group, where it starts and ends in `sorted`.
    bounds: Vec<[u32; 2]>,
    groups: Vec<u32>,
    /// One more than the highest group that there has been.
    end: usize,
}

impl<T> Default for Grouped<T> {
    fn default() -> Self {
        Self { pushed: Vec::new(), sorted: Vec::new(), bounds: Vec::new(), groups: Vec::new(), end: 0 }
    }
}

impl<T: Copy + Default> Grouped<T> {
    /// Empties every group.
    pub fn clear(&mut self) {
        for group in self.groups.drain(..) {
            self.bounds[group as usize] = [0; 2];
        }
        self.pushed.clear();
    }

    /// Adds an item. Every push comes between a [`clear`](Self::clear) and a [`sort`](Self::sort).
    #[inline]
    pub fn push(&mut self, group: u32, item: T) {
        self.end = self.end.max(group as usize + 1);
        self.pushed.push((group, item));
    }

    /// Lays the items out, so that they can be read.
    pub fn sort(&mut self) {
        self.count();
        self.lay_out();
    }

    /// Likewise, with the groups in ascending order.
    pub fn sort_ascending(&mut self) {
        self.count();
        self.groups.sort_unstable();
        self.lay_out();
    }

    fn count(&mut self) {
        self.bounds.resize(self.end, [0; 2]);
        let bounds = &mut self.bounds[..];
        for &(group, _) in &self.pushed {
            let count = &mut bounds[group as usize][1];
            *count += 1;
            if *count == 1 {
                self.groups.push(group);
            }
        }
    }

    fn lay_out(&mut self) {
        let (bounds, mut start) = (&mut self.bounds[..], 0);
        for &group in &self.groups {
            start += std::mem::replace(&mut bounds[group as usize], [start; 2])[1];
        }
        self.sorted.resize(self.pushed.len(), T::default());
        let sorted = &mut self.sorted[..];
        for &(group, item) in &self.pushed {
            let end = &mut bounds[group as usize][1];
            sorted[*end as usize] = item;
            *end += 1;
        }
    }

    /// The groups that have items, as they are laid out. After [`sort`](Self::sort) that is the order of their first push.
    pub fn groups(&self) -> &[u32] {
        &self.groups
    }

    /// The items of one group.
    #[inline]
    pub fn get(&self, group: u32) -> &[T] {
        &self.sorted[self.range(group)]
    }

    /// The items of one group, to change in place.
    #[inline]
    pub fn get_mut(&mut self, group: u32) -> &mut [T] {
        let range = self.range(group);
        &mut self.sorted[range]
    }

    /// All the items, group by group.
    #[inline]
    pub fn all(&self) -> &[T] {
        &self.sorted
    }

    /// Where one group is among [`all`](Self::all).
    #[inline]
    pub fn range(&self, group: u32) -> Range<usize> {
        self.bounds.get(group as usize).map_or(0..0, |&[start, end]| start as usize..end as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Rng;

    #[test]
    fn keeps_each_group_in_the_order_pushed() {
        let (mut rng, mut grouped) = (Rng(3), Grouped::default());
        for count in [40, 0, 7, 200] {
            let items: Vec<(u32, u32)> = (0..count).map(|item| (rng.below(20), item)).collect();
            grouped.clear();
            items.iter().for_each(|&(group, item)| grouped.push(group, item));
            grouped.sort();

            for group in 0..25 {
                let expected: Vec<u32> =
                    items.iter().filter(|item| item.0 == group).map(|item| item.1).collect();
                assert_eq!(grouped.get(group), expected);
                assert_eq!(grouped.get_mut(group), expected);
                assert_eq!(grouped.groups().contains(&group), !expected.is_empty());
            }
        }
    }
}
