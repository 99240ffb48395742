//! What every table's columns need.

/// Sets a row of a column, which may be the one after its last.
pub(crate) fn put<T>(column: &mut Vec<T>, index: u32, value: T) {
    match column.get_mut(index as usize) {
        Some(row) => *row = value,
        None => column.push(value),
    }
}

/// A column in which few entities have a value. Looking up any other reads only a bit.
#[derive(Debug, Default)]
pub(crate) struct SparseColumn<T> {
    members: purview_soa::BitSet,
    values: Vec<T>,
}

impl<T: Copy + Default> SparseColumn<T> {
    /// Runs `work` on this column, which is empty before and after, with some values in it.
    #[inline]
    pub fn with<R>(
        &mut self,
        values: impl Iterator<Item = (u32, T)> + Clone,
        work: impl FnOnce(&Self) -> R,
    ) -> R {
        for (index, value) in values.clone() {
            self.members.insert(index);
            if self.values.len() <= index as usize {
                self.values.resize(index as usize + 1, T::default());
            }
            self.values[index as usize] = value;
        }
        let result = work(self);
        values.for_each(|(index, _)| _ = self.members.remove(index));
        result
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<T> {
        self.members.contains(index).then(|| self.values[index as usize])
    }
}
