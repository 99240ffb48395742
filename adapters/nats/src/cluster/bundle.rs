//! Gathers the records for each recipient into one bundle, and cuts that to the size of NATS's messages.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::limits;
use crate::packet::{self, Secret};

/// So many senders may be in the middle of a bundle. Past that, the bundle of one is given up.
const UNFINISHED: usize = 256;

/// A recipient. Subjects are made of these alone, and so of numbers that the cluster has chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Address {
    Zone(u16),
    Gateway(u64),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Zone(number) => write!(f, "zone.{number}"),
            Self::Gateway(id) => write!(f, "gateway.{id:016x}"),
        }
    }
}

/// Starts each message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Header {
    sender: u64,
    bundle: u32,
    part: u32,
    parts: u32,
}

#[derive(Debug)]
pub(crate) struct Outbox {
    cluster: Cluster,
    sender: u64,
    sent: u32,
    bundles: BTreeMap<Address, Vec<u8>>,
}

impl Outbox {
    pub fn new(cluster: &Cluster, sender: u64) -> Self {
        Self { cluster: cluster.clone(), sender, sent: 0, bundles: BTreeMap::new() }
    }

    /// Returns `false` if the bundle has no room for it.
    pub fn push(&mut self, to: Address, player: Secret, record: &impl Serialize) -> bool {
        let bundle = self.bundles.entry(to).or_default();
        let before = bundle.len();
        packet::append(bundle, &(player, record));
        let fits = bundle.len() <= limits::BUNDLE_BYTES;
        if !fits {
            bundle.truncate(before);
        }
        fits
    }

    pub fn flush(&mut self) {
        // The buffer of a recipient that got nothing this time is freed.
        self.bundles.retain(|_, bundle| !bundle.is_empty());
        for (to, bundle) in &mut self.bundles {
            self.sent = self.sent.wrapping_add(1);
            for message in cut(self.sender, self.sent, bundle, self.cluster.max_payload()) {
                super::publish(self.cluster.client(), self.cluster.subject(to), message);
            }
            bundle.clear();
        }
    }
}

fn cut(sender: u64, bundle: u32, bytes: &[u8], room: usize) -> impl Iterator<Item = Vec<u8>> {
    let parts = bytes.len().div_ceil(room) as u32;
    (0..)
        .zip(bytes.chunks(room))
        .map(move |(part, chunk)| [&packet::encode(&Header { sender, bundle, part, parts }), chunk].concat())
}

/// Puts bundles together again. NATS keeps the order of one sender's messages, so a gap means that the bundle is lost.
#[derive(Debug, Default)]
pub(crate) struct Assembler(BTreeMap<u64, (Header, Vec<u8>)>);

impl Assembler {
    /// Gives the sender and the bundle that this message completes.
    pub fn add(&mut self, message: &Bytes) -> Option<(u64, Bytes)> {
        let (header, chunk) = postcard::take_from_bytes::<Header>(message).ok()?;
        if header.parts == 1 {
            return Some((header.sender, message.slice_ref(chunk)));
        }
        let mut bytes = match self.0.remove(&header.sender) {
            _ if header.part == 0 => Vec::new(),
            Some((expected, bytes))
                if expected == header && bytes.len() + chunk.len() <= limits::BUNDLE_BYTES =>
            {
                bytes
            }
            _ => return None,
        };
        bytes.extend(chunk);
        let expected = Header { part: header.part + 1, ..header };
        if expected.part == header.parts {
            return Some((header.sender, bytes.into()));
        }
        if self.0.len() == UNFINISHED {
            self.0.pop_first();
        }
        self.0.insert(header.sender, (expected, bytes));
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_arrives_whole_or_not_at_all_however_senders_interleave() {
        let (mut rng, mut assembler) = (fastrand::Rng::with_seed(1), Assembler::default());
        for number in 0..500 {
            let bundles = [0, 1].map(|_| Vec::from_iter((0..rng.usize(1..40)).map(|_| rng.u8(..))));
            let mut queues = [0, 1]
                .map(|sender| Vec::from_iter(cut(sender, number, &bundles[sender as usize], 10)).into_iter());
            let (mut expected, mut got) = (bundles.clone().map(Some), [None, None]);

            while queues.iter().any(|queue| queue.len() > 0) {
                let sender = rng.usize(..2);
                match queues[sender].next() {
                    Some(_) if rng.u8(..8) == 0 => expected[sender] = None,
                    Some(message) => {
                        assembler
                            .add(&message.into())
                            .inspect(|(from, bytes)| got[*from as usize] = Some(bytes.to_vec()));
                    }
                    None => {}
                }
            }

            assert_eq!(got, expected);
        }
    }
}
