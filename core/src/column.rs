//! What every table's columns need.

/// Sets a row of a column, which may be the one after its last.
pub(crate) fn put<T>(column: &mut Vec<T>, index: u32, value: T) {
    match column.get_mut(index as usize) {
        Some(row) => *row = value,
        None => column.push(value),
    }
}
