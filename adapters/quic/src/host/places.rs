//! Counts the connections that are still joining, in all and by where they come from.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Debug, Default)]
pub(super) struct Places(Arc<Mutex<Taken>>);

#[derive(Debug, Default)]
struct Taken {
    total: usize,
    /// Holds no zeros, so `total` bounds its size.
    by_source: HashMap<IpAddr, usize>,
}

/// Free again when dropped.
#[derive(Debug)]
pub(super) struct Place {
    places: Places,
    source: IpAddr,
}

impl Places {
    pub fn take(&self, address: IpAddr, limit: usize, limit_per_source: usize) -> Option<Place> {
        let source = match address.to_canonical() {
            // One machine usually has a whole /64 to send from.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let mut taken = self.lock();
        let by_source = taken.by_source.get(&source).copied().unwrap_or(0);
        if taken.total >= limit || by_source >= limit_per_source {
            return None;
        }
        taken.total += 1;
        taken.by_source.insert(source, by_source + 1);
        Some(Place { places: self.clone(), source })
    }

    fn lock(&self) -> MutexGuard<'_, Taken> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.places.lock();
        taken.total -= 1;
        if let Some(count @ 2..) = taken.by_source.remove(&self.source) {
            taken.by_source.insert(self.source, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_source_cannot_take_all_the_places() {
        let places = Places::default();
        let take = |address: &str| places.take(address.parse().unwrap(), 5, 2);

        let first = [take("2001:db8::1"), take("2001:db8::2"), take("192.0.2.1"), take("192.0.2.1")];
        assert!(first.iter().all(Option::is_some));
        assert!(take("2001:db8::3").is_none(), "the same /64");
        assert!(take("::ffff:192.0.2.1").is_none(), "the same IPv4 address");
        let last = take("2001:db8:0:1::1");
        assert!(last.is_some());
        assert!(take("192.0.2.2").is_none(), "all five are taken");

        drop((first, last));
        let taken = places.lock();
        assert_eq!((taken.total, taken.by_source.len()), (0, 0));
    }
}
