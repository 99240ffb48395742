//! The objects that C holds. What it takes for a pointer is a serial number, so one that is stale or of another type is an error.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::status::{Failure, PurviewStatus, Result, guard};

/// No two objects or requests have the same, so one is never taken for another.
pub fn serial_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub struct Table<T> {
    name: &'static str,
    objects: RwLock<BTreeMap<usize, Arc<Mutex<T>>>>,
}

impl<T> Table<T> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, objects: RwLock::new(BTreeMap::new()) }
    }

    pub fn insert(&self, object: T) -> *mut T {
        let number = serial_number();
        self.objects
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(number, Arc::new(Mutex::new(object)));
        std::ptr::without_provenance_mut(number)
    }

    /// Calls on one object take turns.
    pub fn with<R>(&self, handle: *const T, body: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let object = self.objects.read().unwrap_or_else(PoisonError::into_inner).get(&handle.addr()).cloned();
        let object = object.ok_or_else(|| self.missing(handle))?;
        let broken =
            |_| PurviewStatus::Panic.because(format!("an earlier bug has broken this {}", self.name));
        body(&mut *object.lock().map_err(broken)?)
    }

    /// Runs the body of an exported function on one object.
    pub fn call(&self, handle: *const T, body: impl FnOnce(&mut T) -> Result) -> PurviewStatus {
        guard(|| self.with(handle, body))
    }

    pub fn free(&self, handle: *mut T) -> PurviewStatus {
        guard(|| {
            let object = self.objects.write().unwrap_or_else(PoisonError::into_inner).remove(&handle.addr());
            if object.is_some() || handle.is_null() { Ok(()) } else { Err(self.missing(handle)) }
        })
    }

    fn missing(&self, handle: *const T) -> Failure {
        match handle.is_null() {
            true => PurviewStatus::NullPointer.because(format!("`{}` is null", self.name)),
            false => PurviewStatus::StaleHandle
                .because(format!("`{0}` has been freed, or is not a {0}", self.name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::status::purview_error_message;

    #[test]
    fn a_panic_is_an_error_and_leaves_only_its_own_object_unusable() {
        let table = Table::new("counter");
        let [broken, other] = [1, 2].map(|count| table.insert(count));

        assert_eq!(table.call(broken, |count| panic!("at {count}")), PurviewStatus::Panic);

        assert_eq!(unsafe { CStr::from_ptr(purview_error_message()) }, c"Purview has a bug: at 1");
        assert_eq!(table.call(broken, |_| Ok(())), PurviewStatus::Panic);
        assert_eq!(table.with(other, |count| Ok(*count)).unwrap(), 2);
        assert_eq!(table.free(broken), PurviewStatus::Ok);
    }
}
