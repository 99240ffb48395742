//! Drops what a client has acknowledged from the front of a list that is oldest first.

/// Drops the items for as long as they are `acknowledged`.
#[inline]
pub(super) fn retire<T>(list: &mut Vec<T>, acknowledged: impl Fn(&T) -> bool) {
    let count = list.iter().take_while(|item| acknowledged(item)).count();
    if count > 0 {
        list.drain(..count);
    }
}

/// Likewise for items whose ops lie end to end in `bytes`, for as long as they give the length of those. Gives how many went.
#[inline]
pub(super) fn retire_with_ops<T>(
    list: &mut Vec<T>,
    bytes: &mut Vec<u8>,
    acknowledged: impl FnMut(&T) -> Option<usize>,
) -> usize {
    let (count, length) =
        list.iter().map_while(acknowledged).fold((0, 0), |(count, sum), length| (count + 1, sum + length));
    if count > 0 {
        list.drain(..count);
        bytes.drain(..length);
    }
    count
}
