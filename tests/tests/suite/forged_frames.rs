//! Frames that no server would send, written from `docs/protocol.md`, cost a replica bounded time and memory.

use purview::{FrameError, Replica, limits};
use purview_tests::forgery::reseal;

use crate::capped::capped_tests;
use crate::game::*;

capped_tests! {
    a_frame_past_the_limit_is_refused_before_and_after_decompression: 512,
    a_claimed_length_or_count_reserves_no_memory: 128,
    an_entity_in_the_last_slot_takes_little_memory: 128,
    a_ring_or_too_long_a_chain_of_parents_is_refused: 128,
    a_replica_stops_at_its_limit_of_component_bytes: 2_048,
    pieces_that_never_end_fill_no_more_than_the_buffers: 256,
}

const COMPRESSED: u8 = 2;
const WHOLE: usize = 2;
const LEAVES: usize = 1 << 2 | 3;
const PIECE: usize = 7 << 2 | 3;
const HAS_PARENT: usize = 8;
const HAS_COMPONENTS: usize = 16;

/// The numbers as `var`s.
fn vars(numbers: &[usize]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut number in numbers.iter().copied() {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    bytes
}

/// A frame of the first epoch.
fn frame(flags: u8, tick: usize, body: &[&[u8]]) -> Vec<u8> {
    let mut frame = [&[1, flags, 1][..], &vars(&[tick]), &body.concat(), &[0; 4]].concat();
    reseal(&mut frame);
    frame
}

/// An empty replica, and the preamble of a frame that applies to any state, taken from a real one.
fn replica_and_preamble() -> Outcome<(Replica, Vec<u8>)> {
    let mut game = Game::with(|config| config.force_grids = false);
    game.server.connect()?;
    let (_, real) = game.server.tick().next().unwrap();
    let preamble = real[4..real.len() - 4].to_vec();
    assert_eq!(frame(0, 1, &[&preamble]), real);
    Ok((Replica::new(game.kit.schema), preamble))
}

fn assert_past(limit: usize, replica: &mut Replica, frame: &[u8]) {
    let error = replica.apply(frame).map(drop).unwrap_err();
    assert!(matches!(error, FrameError::Limit { limit: found, .. } if found == limit), "{error:?}");
}

fn a_frame_past_the_limit_is_refused_before_and_after_decompression() -> Outcome {
    let (mut replica, _) = replica_and_preamble()?;
    let mut huge = vec![0; limits::FRAME_BYTES + 1];
    huge[..4].copy_from_slice(&[1, 0, 1, 1]);
    reseal(&mut huge);
    assert_past(limits::FRAME_BYTES, &mut replica, &huge);
    // At the limit it is read, and refused for what it says.
    huge.pop();
    reseal(&mut huge);
    assert!(matches!(replica.apply(&huge), Err(error) if !matches!(error, FrameError::Limit { .. })));

    // One literal, then a match that repeats it 255 times for each further byte.
    let block = [&[0x1f, 0, 1, 0][..], &vec![0xff; limits::FRAME_BYTES / 255 + 1], &[0, 0]].concat();
    let bomb = frame(COMPRESSED, 1, &[&vars(&[limits::FRAME_BYTES + 1]), &block]);
    assert_past(limits::FRAME_BYTES, &mut replica, &bomb);
    assert!(replica.apply(&frame(COMPRESSED, 1, &[&vars(&[1_000]), &block])).is_err());
    Ok(())
}

fn a_claimed_length_or_count_reserves_no_memory() -> Outcome {
    let (mut replica, preamble) = replica_and_preamble()?;
    let (label, most) = (Game::new().kit.label.index(), u32::MAX as usize);
    for forged in [
        frame(COMPRESSED, 1, &[&vars(&[limits::FRAME_BYTES]), &[0x10, 0]]),
        frame(0, 1, &[&preamble, &vars(&[LEAVES, most, 0])]),
        frame(0, 1, &[&preamble, &vars(&[WHOLE, HAS_COMPONENTS, label << 2, most, 0])]),
    ] {
        assert!(replica.apply(&forged).is_err());
    }
    Ok(())
}

fn an_entity_in_the_last_slot_takes_little_memory() -> Outcome {
    let (mut replica, preamble) = replica_and_preamble()?;
    let with_entity = |index: usize| frame(0, 1, &[&preamble, &vars(&[index << 2 | WHOLE, 0])]);
    assert!(replica.apply(&with_entity(limits::ENTITIES)).is_err());
    replica.apply(&with_entity(limits::ENTITIES - 1))?;
    assert_eq!(replica.present().count(), 1);
    Ok(())
}

fn a_ring_or_too_long_a_chain_of_parents_is_refused() -> Outcome {
    let (mut replica, preamble) = replica_and_preamble()?;
    // Each is the child of the next. A parent travels as its index plus 1.
    let chain = |length: usize, parent_of_last: usize| {
        let parent = |index| if index + 1 < length { index + 2 } else { parent_of_last };
        let ops =
            Vec::from_iter((0..length).flat_map(|index| [index << 2 | WHOLE, HAS_PARENT, parent(index)]));
        frame(0, 1, &[&preamble, &vars(&ops)])
    };
    for forged in [chain(100_000, 0), chain(100_000, 1), chain(2, 1), chain(limits::DEPTH + 2, 0)] {
        assert!(replica.apply(&forged).is_err());
    }
    replica.apply(&chain(limits::DEPTH + 1, 0))?;
    Ok(())
}

fn a_replica_stops_at_its_limit_of_component_bytes() -> Outcome {
    let (mut replica, preamble) = replica_and_preamble()?;
    let (label, value) = (Game::new().kit.label.index(), vec![0; limits::COMPONENT_BYTES - 32]);
    let adding = |index: usize| {
        let head = vars(&[index << 2 | WHOLE, HAS_COMPONENTS, label << 2, value.len()]);
        frame(0, index + 1, &[&preamble, &head, &value])
    };
    let fitting = limits::REPLICA_BYTES / limits::COMPONENT_BYTES;
    (0..fitting).try_for_each(|index| replica.apply(&adding(index)).map(drop))?;

    assert_past(limits::REPLICA_BYTES, &mut replica, &adding(fitting));
    assert_eq!(replica.present().count(), fitting);
    Ok(())
}

/// Of 500 MiB of pieces, each starts a transfer of the greatest length or goes on with one, and none is ever applied.
fn pieces_that_never_end_fill_no_more_than_the_buffers() -> Outcome {
    let mut game = Game::second(|_| {});
    let player = game.join(HERE);
    game.tick();
    let (header, bytes) = (game.client(player).frame[..7].to_vec(), vec![0; 1 << 20]);
    for count in 0..500 {
        let (buffer, nth) = (count / 4 % limits::TRANSFERS, count % 4);
        let piece = vars(&[PIECE, buffer, nth, limits::TRANSFER_BYTES, nth * bytes.len(), bytes.len()]);
        let mut frame = [&header[..], &vars(&[count + 2, 1, 0]), &piece, &bytes, &[0; 4]].concat();
        reseal(&mut frame);
        let applied = game.replica(player).apply(&frame)?;
        assert!(!applied.is_stale() && applied.changes().is_empty());
    }
    Ok(())
}
