//! What must hold of a replica whatever bytes it is given. The tests of bad input and the fuzzers share it.

use purview::{Entity, Replica};

use crate::sim::mirror::state_of;

/// Replaces the checksum that ends a frame or an ack, so that a forgery gets past it.
pub fn reseal(packet: &mut [u8]) {
    if let Some((body, checksum)) = packet.split_last_chunk_mut() {
        *checksum = crc32fast::hash(body).to_le_bytes();
    }
}

/// Joins packets into one input for a fuzzer, each after its length.
pub fn pack(packets: &[Vec<u8>]) -> Vec<u8> {
    packets.iter().flat_map(|packet| [&(packet.len() as u16).to_le_bytes()[..], packet].concat()).collect()
}

/// Splits any bytes as [`pack`] joins them, and reseals each packet, as a fuzzer would never guess a checksum.
pub fn unpack(mut input: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    std::iter::from_fn(move || {
        let (&length, rest) = input.split_first_chunk()?;
        let (packet, rest) = rest.split_at(rest.len().min(u16::from_le_bytes(length).into()));
        let mut packet = packet.to_vec();
        reseal(&mut packet);
        input = rest;
        Some(packet)
    })
}

/// Applies a frame that may be anything, and returns whether it was taken.
///
/// # Panics
/// If a frame that was refused or stale changed the replica, or one that was taken left it without a tree.
pub fn apply_and_check(replica: &mut Replica, frame: &[u8]) -> bool {
    let (before, ack) = (snapshot(replica), replica.ack());
    let (is_taken, is_early) = replica.apply(frame).map_or((false, false), |applied| {
        applied.events().for_each(drop);
        (!applied.is_stale(), applied.is_early())
    });
    if !is_taken {
        assert_eq!(before, snapshot(replica), "a frame that was not taken changed the replica");
        assert!(is_early || ack == replica.ack(), "a frame that was not taken changed the ack");
    }
    assert_is_tree(replica);
    is_taken
}

/// Applies the frames that came early and now can be, with the same checks.
pub fn catch_up_and_check(replica: &mut Replica) {
    loop {
        let before = snapshot(replica);
        match replica.catch_up().map(|applied| applied.is_some()) {
            Ok(false) => return,
            Ok(true) => assert_is_tree(replica),
            Err(_) => {
                assert_eq!(before, snapshot(replica), "an early frame that was refused changed the replica")
            }
        }
    }
}

/// Panics unless every present entity has a finite pose, and ancestors that are present.
pub fn assert_is_tree(replica: &Replica) {
    let count = replica.present().count();
    for held in replica.present() {
        assert!(held.position().iter().all(|value| value.is_finite()) && held.rotation().is_finite());
        let parent_of = |&child: &Entity| {
            let child = replica.get(child).filter(|child| child.is_present());
            child.expect("the parent of a present entity is present").parent()
        };
        assert!(
            std::iter::successors(Some(held.id()), parent_of).nth(count).is_none(),
            "parents form a cycle"
        );
    }
}

fn snapshot(replica: &Replica) -> impl PartialEq + std::fmt::Debug + use<> {
    let held = replica.present().chain(replica.detached());
    let mut held =
        Vec::from_iter(held.map(|held| (held.id(), held.is_present(), held.tick(), state_of(held))));
    held.sort_by_key(|row| row.0);
    (replica.epoch(), replica.tick(), replica.note().to_vec(), held)
}
