//! Files that are cut, damaged, foreign or from the future.

use purview::{Config, Tick};
use purview_replay::Error;

use crate::game::{open, recorded, world_of};

/// Where each block ends.
fn ends(file: &[u8]) -> Vec<usize> {
    let next = |&at: &usize| {
        Some(at + 21 + u32::from_le_bytes(file.get(at + 9..at + 13)?.try_into().unwrap()) as usize)
    };
    std::iter::successors(Some(12), next).skip(1).collect()
}

#[test]
fn a_file_cut_anywhere_after_its_header_opens_up_to_its_last_whole_tick() {
    let (file, truths) = recorded(Config::station(), 10, 12);
    let ends = ends(&file);
    for length in 0..file.len() {
        let Ok(mut replay) = open(&file[..length]) else {
            assert!(length < ends[0]);
            continue;
        };
        let whole = ends.partition_point(|&end| end <= length) - 1;
        assert_eq!((replay.contents().ticks, replay.contents().is_truncated), (whole as u64, true));
        replay.seek(Tick(u64::MAX)).unwrap();
        assert_eq!(Some(&world_of(&replay)).filter(|_| whole > 0), truths.values().take(whole).next_back());
    }
    let zeros_at_the_end = [&file[..ends[5]], &[0; 4096]].concat();
    assert_eq!(open(zeros_at_the_end).unwrap().contents().ticks, 5);
}

#[test]
fn any_changed_byte_is_found_and_its_place_is_named() {
    let (file, _) = recorded(Config::station(), 10, 6);
    let ends = ends(&file);
    // The contents of the last block are never read.
    for at in 12..ends[ends.len() - 2] + 21 {
        let mut damaged = file.clone();
        damaged[at] ^= 0x10;
        let outcome = open(damaged).and_then(|mut replay| replay.seek(Tick(u64::MAX)));
        let start = ends.iter().rfind(|&&end| end <= at).map_or(12, |&end| end as u64);
        assert!(
            matches!(outcome, Err(Error::Damaged { offset, .. }) if offset == start),
            "{at}: {outcome:?}"
        );
    }
}

#[test]
fn the_ticks_before_damage_and_after_the_next_keyframe_still_play() {
    let (mut file, truths) = recorded(Config::station(), 300, 300);
    let damaged = ends(&file)[10] - 1;
    file[damaged] ^= 1;
    let mut replay = open(file).unwrap();
    assert!(replay.seek(Tick(20)).unwrap_err().to_string().contains("checksum"));
    for tick in [Tick(300), Tick(12)] {
        replay.seek(tick).unwrap();
        assert_eq!(world_of(&replay), truths[&tick]);
    }
}

#[test]
fn other_files_are_refused_by_name() {
    let (file, _) = recorded(Config::station(), 1, 2);
    let ends = ends(&file);
    let refusal = |bytes: Vec<u8>| open(bytes).unwrap_err().to_string();
    for foreign in [&b""[..], b"PVREP", b"meta:\n  format: 7\n"] {
        assert_eq!(refusal(foreign.into()), "this is not a Purview replay");
    }
    assert_eq!(
        refusal([b"PVREPLAY\x02\0\0\0", &file[12..]].concat()),
        "the replay is in version 2 of the format, and this Purview reads up to version 1"
    );
    let tick_twice = [&file[..ends[1]], &file[ends[0]..]].concat();
    assert_eq!(
        refusal(tick_twice),
        format!("the replay is damaged at byte {}: a block is out of place", ends[1])
    );
    assert!(refusal([&file[..], &file].concat()).contains("out of place"));
}
