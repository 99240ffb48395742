//! Any file into a replay: it is refused or it plays, and what is present stays a tree.
#![no_main]

use std::io::Cursor;

use purview::{Entity, Session, Tick};
use purview_replay::Replay;
use purview_tests::forgery::{assert_is_tree, reseal, unpack};

/// A fuzzer would never get through the compression and the checksums, so this makes a file of its input's packets. Each has a
/// block's kind and tick in a byte each, a frame or a saved replica after its length, and the records. It ends in four spare bytes.
fn file_of(input: &[u8]) -> Vec<u8> {
    let mut file = b"PVREPLAY\x01\0\0\0".to_vec();
    for packet in unpack(input) {
        let [kind, tick, ref rest @ .., _, _, _, _] = packet[..] else { continue };
        let mut contents = rest.to_vec();
        let (start, length) = match *rest {
            [low @ ..0x80, ..] => (1, usize::from(low)),
            [low, high, ..] => (2, usize::from(low & 0x7f) | usize::from(high) << 7),
            _ => (0, 0),
        };
        contents.get_mut(start..start + length).filter(|_| kind != 1).map(reseal);

        let stored = lz4_flex::compress_prepend_size(&contents);
        let words = [tick.into(), 0, stored.len() as u32, crc32fast::hash(&stored), 0].map(u32::to_le_bytes);
        let mut head = [&[kind], words.as_flattened()].concat();
        reseal(&mut head);
        file.extend(head.into_iter().chain(stored));
    }
    file
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for file in [input.to_vec(), file_of(input)] {
        let Ok(mut replay) = Replay::new(Cursor::new(file)) else { continue };
        while let Ok(Some(_)) = replay.step() {
            assert_is_tree(replay.replica());
        }
        for tick in [9, 3, 200, 0] {
            if replay.seek(Tick(tick)).is_ok() {
                let (saved, mut copy) = (replay.replica().save(), replay.replica().clone());
                assert_is_tree(&copy);
                assert!(copy.restore(&saved).is_err() || copy.save() == saved, "a restored replica is saved otherwise");
            }
        }
        _ = replay.transitions(Entity::from_bits(1), Some(Session::from_bits(0)));
    }
});
