//! How the game's thread and the network's share a link.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use mio::{Registry, Token};

use crate::link::Link;

/// Wakes the network thread. Only the first call before it wakes reaches the system.
#[derive(Debug)]
pub(crate) struct Waker {
    waker: mio::Waker,
    is_woken: AtomicBool,
}

impl Waker {
    pub(super) fn new(registry: &Registry) -> io::Result<Self> {
        Ok(Self { waker: mio::Waker::new(registry, Token(usize::MAX))?, is_woken: AtomicBool::new(false) })
    }

    pub fn wake(&self) {
        if !self.is_woken.swap(true, Ordering::SeqCst) {
            // If this fails, the thread finds the work at its next packet or timer.
            let _ = self.waker.wake();
        }
    }

    pub(super) fn take(&self) -> bool {
        self.is_woken.swap(false, Ordering::SeqCst)
    }
}

/// A link behind a lock, which is never held across a system call.
#[derive(Debug)]
pub(crate) struct Handle<E>(Arc<Shared<E>>);

#[derive(Debug)]
pub(crate) struct WeakHandle<E>(Weak<Shared<E>>);

#[derive(Debug)]
struct Shared<E> {
    link: Mutex<Link<E>>,
    is_changed: AtomicBool,
    waker: Arc<Waker>,
}

impl<E> Handle<E> {
    pub fn new(link: Link<E>, waker: &Arc<Waker>) -> Self {
        Self(Arc::new(Shared {
            link: Mutex::new(link),
            is_changed: AtomicBool::new(false),
            waker: waker.clone(),
        }))
    }

    pub fn lock(&self) -> MutexGuard<'_, Link<E>> {
        self.0.link.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the link, and has the network thread act on that.
    pub fn change<T>(&self, change: impl FnOnce(&mut Link<E>) -> T) -> T {
        let result = change(&mut self.lock());
        self.mark_changed();
        self.0.waker.wake();
        result
    }

    /// Has the network thread look at the link when it is next woken.
    pub fn mark_changed(&self) {
        self.0.is_changed.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_changed(&self) -> bool {
        self.0.is_changed.load(Ordering::SeqCst)
    }

    pub(super) fn clear_changed(&self) {
        self.0.is_changed.store(false, Ordering::SeqCst);
    }

    /// A link has left the cache by the next tick. Loading it while the one before is served saves a twelfth of the thread's time.
    pub(super) fn prefetch(&self) {
        purview_soa::prefetch_whole(&*self.0);
    }

    pub fn downgrade(&self) -> WeakHandle<E> {
        WeakHandle(Arc::downgrade(&self.0))
    }
}

impl<E> Clone for Handle<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<E> WeakHandle<E> {
    pub fn upgrade(&self) -> Option<Handle<E>> {
        self.0.upgrade().map(Handle)
    }

    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}
