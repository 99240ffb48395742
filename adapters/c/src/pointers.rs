//! Reads and writes through the caller's pointers. No other module dereferences one.

use std::ffi::{CStr, c_char};

use bytemuck::Zeroable;

use crate::status::{PurviewStatus, Result};

fn check<T>(pointer: *const T, name: &str) -> Result {
    match pointer {
        _ if pointer.is_null() => Err(PurviewStatus::NullPointer.because(format!("`{name}` is null"))),
        _ if !pointer.is_aligned() => {
            Err(PurviewStatus::InvalidArgument.because(format!("`{name}` is misaligned")))
        }
        _ => Ok(()),
    }
}

/// # Safety
/// Unless it is null, `pointer` has `count` values that stay as they are for `'a`.
pub unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check(pointer, name)?;
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(PurviewStatus::WrongLength.because(format!("`{name}` cannot have a length of {count}")));
    }
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// # Safety
/// Unless it is null, `pointer` has a string that ends in a zero byte, and stays as it is for `'a`.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    check(pointer, name)?;
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|_| PurviewStatus::InvalidArgument.because(format!("`{name}` is not UTF-8")))
}

/// A struct that can gain fields.
///
/// A new field goes at the end, on a multiple of 8 bytes, and its zero means what its absence did.
///
/// # Safety
/// It is `repr(C)`, and its first field is its size as a `usize`.
pub unsafe trait Growable: Copy {
    /// Its size in the first version that had it.
    const FIRST_SIZE: usize;
}

/// The size of a `T` whose last field is a `Last` at that offset.
pub const fn size_through<T, Last>(offset: usize) -> usize {
    (offset + size_of::<Last>()).next_multiple_of(align_of::<T>())
}

/// # Safety
/// Unless it is null, `pointer` has at least the first field.
unsafe fn size_of_caller<T: Growable>(pointer: *const T, name: &str) -> Result<usize> {
    check(pointer, name)?;
    let (size, own) = (unsafe { pointer.cast::<usize>().read() }, size_of::<T>());
    if (T::FIRST_SIZE..=own).contains(&size) {
        return Ok(size);
    }
    let cause = if size > own {
        "it is unset, or the library is older than the header"
    } else {
        "set it with sizeof"
    };
    Err(PurviewStatus::WrongLength
        .because(format!("the struct_size of `{name}` is {size}, not {own}: {cause}")))
}

/// # Safety
/// Unless it is null, `pointer` has as many bytes as its first field says. Any bytes are a `T`.
pub unsafe fn read_struct<T: Growable + Zeroable>(pointer: *const T, name: &str) -> Result<T> {
    let (size, mut value) = (unsafe { size_of_caller(pointer, name) }?, T::zeroed());
    unsafe { pointer.cast::<u8>().copy_to_nonoverlapping((&raw mut value).cast(), size) };
    Ok(value)
}

/// Where a result goes. It is checked before the call does anything, and written last.
pub struct Output<T> {
    pointer: *mut T,
    /// The bytes that are written.
    range: std::ops::Range<usize>,
}

/// # Safety
/// Unless it is null, `pointer` can be written for as long as the result lives.
pub unsafe fn output<T>(pointer: *mut T, name: &str) -> Result<Output<T>> {
    check(pointer, name).map(|()| Output { pointer, range: 0..size_of::<T>() })
}

/// # Safety
/// Unless it is null, `pointer` has as many bytes as its first field says, which can be written for as long as the result lives.
pub unsafe fn struct_output<T: Growable>(pointer: *mut T, name: &str) -> Result<Output<T>> {
    Ok(Output { pointer, range: size_of::<usize>()..unsafe { size_of_caller(pointer, name) }? })
}

impl<T: Copy> Output<T> {
    pub fn set(self, value: T) -> Result {
        let Self { pointer, range } = self;
        // The range lies within both the value and what the caller has vouched for.
        unsafe {
            (&raw const value)
                .cast::<u8>()
                .add(range.start)
                .copy_to(pointer.cast::<u8>().add(range.start), range.len())
        };
        Ok(())
    }
}

/// An array that an object lends to its caller.
pub struct Lent<T>(Vec<T>);

// Only the caller follows the pointers in it.
unsafe impl<T: Copy> Send for Lent<T> {}

impl<T> Default for Lent<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Lent<T> {
    pub fn refill(&mut self, items: impl IntoIterator<Item = T>) -> (*const T, usize) {
        self.0.clear();
        self.0.extend(items);
        (self.0.as_ptr(), self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(C)]
    #[derive(Clone, Copy, Debug, PartialEq, Zeroable)]
    struct Grown {
        struct_size: usize,
        first: u64,
        later: u64,
    }

    unsafe impl Growable for Grown {
        const FIRST_SIZE: usize = size_through::<Self, u64>(std::mem::offset_of!(Self, first));
    }

    #[test]
    fn a_program_with_an_older_struct_has_nothing_read_or_written_past_it() {
        let mut old = Grown { struct_size: Grown::FIRST_SIZE, first: 1, later: 99 };

        assert_eq!(unsafe { read_struct(&old, "old") }.unwrap(), Grown { later: 0, ..old });
        unsafe { struct_output(&mut old, "old") }
            .unwrap()
            .set(Grown { struct_size: 0, first: 2, later: 3 })
            .unwrap();

        assert_eq!(old, Grown { struct_size: Grown::FIRST_SIZE, first: 2, later: 99 });
    }
}
