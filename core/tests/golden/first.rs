//! Protocol 1.

use purview::{
    Ack, Audience, Change, Config, Delivery, Entity, FrameError, Origin, Place, Presence, Replica, Schema,
    Signal, Tick, Up,
};

use crate::{Pair, crc, float, sealed};

const EMPTY_SCHEMA: [u8; 4] = [0; 4];

#[test]
#[rustfmt::skip]
fn an_entity_lives_and_dies_in_rounded_positions() {
    let mut schema = Schema::new();
    let health = schema.component::<u16>("hp", Audience::Everyone).unwrap();
    let label = schema.bytes_component("id", Audience::Owner).unwrap();
    let fingerprint = crc(b"\x02\0\0\0hp\x02\0\0\0\0\x02\0\0\0id\xff\xff\xff\xff\x01");
    let mut config = Config::default();
    (config.position_step, config.detached_cap) = (0.25, 1);
    let mut pair = Pair::new(config, schema);
    let Pair { map, hero, session, .. } = pair;
    let rat = pair.server.spawn(map, [-0.25, 3.0, 1.0]).unwrap();
    pair.server.set_rotation(rat, 1.5).unwrap();
    pair.server.set_owner(hero, Some(session)).unwrap();
    pair.server.set(hero, health, &0x0102).unwrap();
    pair.server.set_bytes(hero, label, b"Ann").unwrap();
    pair.server.set_note(session, &[9]).unwrap();

    pair.expect(&[
        &[1, 1, 1, 1], // version, rounded, epoch, tick
        &[0], &fingerprint, &float(0.25), &[0, 0], // age 0, schema, step, z is up, first event
        &[1, 9], // the note
        &[2, 64], // whole 0: a map
        &[6, 1 | 8 | 16, 1, 8, 16, 1, 2, 1, 4, 3], b"Ann", // whole 1: parent 0, at (4, 8) steps, two components
        &[10, 1 | 2 | 4 | 8, 1, 1, 24, 8], &float(1.5), // whole 2: parent 0, at (-1, 12, 4) steps, turned
    ]);
    assert_eq!(pair.position(rat), [-0.25, 3.0, 1.0]);

    pair.server.set_note(session, &[]).unwrap();
    pair.server.set_position(hero, [-0.5, 2.0]).unwrap();
    pair.server.remove_component(hero, health).unwrap();
    let changes = pair.expect(&[
        &[1, 1, 1, 2, 1, 0], // tick 2, age 1, no note
        &[3, 1, 0], // origin (-1, 0)
        &[4, 0xfe, 0x87, 0x00], // step 1: 2,046 and 8 from it
        &[5, 16, 2], // update 1: component 0 is removed
    ]);
    assert_eq!(changes, [Change::Moved(hero), Change::ComponentRemoved(hero, health.kind())]);
    assert_eq!(pair.position(hero), [-0.5, 2.0, 0.0]);

    pair.server.set_position(rat, [99.0, 0.0]).unwrap();
    assert_eq!(pair.expect(&[&[1, 1, 1, 3, 1, 0], &[7, 1, 4]]), [Change::Left(rat)]);

    let stranger = pair.server.connect().unwrap();
    pair.server.set_owner(rat, Some(stranger)).unwrap();
    pair.server.set_parent(rat, Some(hero), [0.0, 0.0]).unwrap();
    let changes = pair.expect(&[&[1, 1, 1, 4, 1, 0], &[9, 1 | 4 | 8 | 32, 2, 0, 0], &float(1.5)]);
    assert_eq!(changes, [Change::ReEntered(rat), Change::Reparented(rat), Change::Moved(rat)]);

    pair.server.despawn(rat).unwrap();
    assert_eq!(pair.expect(&[&[1, 1, 1, 5, 1, 0], &[11, 1, 4, 0]]), [Change::Despawned(rat)]);

    let [first, second] = [(); 2].map(|()| pair.server.spawn(map, [0.0, 0.0]).unwrap());
    pair.expect(&[&[1, 1, 1, 6, 1, 0], &[10, 8 | 32, 1, 1], &[14, 8, 1]]); // whole 2 in generation 1, and whole 3

    pair.server.set_positions(&[first, second], &[[99.0, 0.0]; 2]).unwrap();
    pair.expect(&[&[1, 1, 1, 7, 1, 0], &[7, 2, 4, 2], &[15, 1, 4, 1]]); // both leave, and one is forgotten
    assert_eq!([first, second].map(|entity| pair.replica.presence(entity)), [Presence::Unknown, Presence::Detached]);
}

#[test]
#[rustfmt::skip]
fn exact_positions_and_events_with_y_up() {
    let mut schema = Schema::new();
    let chat = schema.event("a", Delivery::Reliable, 1.0).unwrap();
    let shot = schema.event("b", Delivery::Unreliable, 1.0).unwrap();
    let fingerprint = crc(b"\x01\0\0\0a\0\0\0\0\x10\x01\0\0\0b\0\0\0\0\x11");
    let mut config = Config::default();
    (config.up, config.first_tick) = (Up::Y, 300);
    let mut pair = Pair::new(config, schema);
    let Pair { map, hero, .. } = pair;
    pair.server.spawn_grid(map, [0.0, 5.0, 0.0]).unwrap();
    pair.expect(&[
        &[1, 0, 1, 0xac, 2], // tick 300
        &[0], &fingerprint, &float(0.0), &[1, 0, 0],
        &[2, 64],
        &[6, 1 | 8, 1], &float(1.0), &float(2.0),
        &[10, 1 | 2 | 8 | 128, 1], &float(0.0), &float(0.0), &float(5.0), // whole 2: a grid, 5 up
    ]);
    assert_eq!(pair.position(hero), [1.0, 0.0, 2.0]);

    pair.server.set_position(hero, [1.5, 2.5]).unwrap();
    pair.server.emit_at(Place::new(map, [3.0, 4.0], Signal::sight(9.0)), shot, b"!").unwrap();
    pair.server.emit(hero, chat, b"hi").unwrap();
    let frame = sealed(&[
        &[1, 0, 1, 0xad, 2, 1, 0],
        &[19, 0], // sequence 0
        &[23, 0, 1, 0, 2], b"hi", // entity event
        &[27, 1, 0, 0], &float(3.0), &float(0.0), &float(4.0), &[1], b"!", // place event
        &[4], &float(1.5), &float(2.5), // step 1
    ]);
    assert_eq!(pair.server.tick().next().unwrap().1, frame);
    let events: Vec<_> = pair.replica.apply(&frame).unwrap().events().map(|event| (event.kind, event.origin, event.payload)).collect();
    let place = Origin::Place { map, position: [3.0, 0.0, 4.0] };
    assert_eq!(events, [(chat, Origin::Entity(hero), &b"hi"[..]), (shot, place, &b"!"[..])]);
}

#[test]
fn a_compressed_body_is_an_lz4_block_and_a_partial_frame_vouches_only_for_what_it_names() {
    let mut replica = Replica::new(Schema::new());
    // One literal 0, a match that repeats it 11 times, then six literals: a preamble of zeros, and three maps.
    let block = [0x17, 0, 1, 0, 0x60, 2, 64, 6, 64, 10, 64];
    assert_eq!(replica.apply(&sealed(&[&[1, 2, 1, 1], &[18], &block])).unwrap().changes().len(), 3);

    replica.apply(&sealed(&[&[1, 4, 1, 2, 1, 0], &[5, 0]])).unwrap();

    let as_of = [0, 1, 2].map(|index| replica.get(Entity::from_bits(index)).unwrap().tick());
    assert_eq!(as_of, [Tick(1), Tick(2), Tick(1)]);
}

#[test]
fn an_ack_is_twenty_two_bytes() {
    let mut replica = Replica::new(Schema::new());
    assert_eq!(replica.ack()[..], sealed(&[&[1, 0], &[0; 16]]));

    let frame = sealed(&[&[1, 0, 3, 0x82, 2, 0], &EMPTY_SCHEMA, &[0; 7]]);
    replica.apply(&frame).unwrap();
    assert_eq!(Ack::of(&frame), Ok(replica.ack()));
    replica.request_restart();

    assert_eq!(replica.ack()[..], sealed(&[&[1, 1], &3u64.to_le_bytes(), &258u64.to_le_bytes()]));
}

/// A replica at tick 1 with a map 0, its child 1, that one's child 2, and a detached 3.
fn small_replica() -> Replica {
    let mut schema = Schema::new();
    schema.bytes_component("", Audience::Everyone).unwrap();
    schema.event("", Delivery::Reliable, 1.0).unwrap();
    let fingerprint = crc(b"\0\0\0\0\xff\xff\xff\xff\0\0\0\0\0\0\0\0\0\x10");
    let mut replica = Replica::new(schema);
    let ops = [2, 64, 6, 8 | 32, 5, 1, 10, 8, 2, 14, 8, 1, 7, 1, 6];
    replica.apply(&sealed(&[&[1, 0, 1, 1, 0], &fingerprint, &[0; 7], &ops])).unwrap();
    replica
}

#[test]
fn ops_that_break_the_format_or_the_tree_are_refused_by_name_and_change_nothing() {
    let cases: [(&[u8], &str); 22] = [
        (&[31], "an op is unknown"),
        (&[5, 64], "unknown field"),
        (&[18, 64 | 128], "both a map and a grid"),
        (&[5, 2, 0, 0, 0, 0], "without a position"),
        (&[5, 4, 0, 0, 0, 0], "without a position"),
        (&[4, 0, 0, 0x80, 0x7f, 0, 0, 0, 0], "not finite"),
        (&[5, 16, 4, 0], "component's kind is unknown"),
        (&[5, 16, 1, 0, 0, 0], "out of order"),
        (&[5, 16, 0, 0x81, 0x80, 0x40], "too many bytes in a component"),
        (&[5, 16, 0, 0x80, 0x80, 0x40], "ends too soon"),
        (&[0xfe, 0xff, 0xff, 0x1f, 0], "index is too large"),
        (&[19, 0, 23, 1, 0, 0, 0], "event's kind is unknown"),
        (&[23, 0, 0, 0, 0], "has no number"),
        (&[19, 1], "skips reliable events"),
        (&[13, 0], "not here"),
        (&[17, 32], "not here"),
        (&[6, 8 | 32, 4, 1], "contradicts"),
        (&[2, 128], "contradicts"),
        (&[7, 1, 2], "without its parent"),
        (&[6, 8 | 32, 6, 1], "without its parent"),
        (&[9, 8, 4], "without its parent"),
        (&[5, 8, 3], "cycle"),
    ];
    for (ops, cause) in cases {
        let mut replica = small_replica();

        let error = replica.apply(&sealed(&[&[1, 0, 1, 2, 1, 0], &[22, 0], ops])).unwrap_err();

        assert!(error.to_string().contains(cause), "{ops:?} gave: {error}");
        assert_eq!(
            (replica.tick(), replica.present().count(), replica.detached().count()),
            (Some(Tick(1)), 3, 1)
        );
    }
}

#[test]
fn headers_that_break_the_format_or_the_epoch_are_refused_by_name() {
    let cases: [(&[u8], &str); 12] = [
        (&[2, 0, 1, 2, 1, 0], "version 2"),
        (&[1, 8, 1, 2, 1, 0], "unknown flag"),
        (&[1, 0, 0, 2, 1, 0], "is 0"),
        (&[1, 0, 2, 0, 1, 0], "is 0"),
        (&[1, 1, 1, 2, 1, 0], "rounds positions"),
        (&[1, 0, 1, 3, 1, 0], "not applied here"),
        (&[1, 0, 2, 2, 1, 0], "not applied here"),
        (&[1, 0, 1, 2, 1, 65], "bytes in a note"),
        (&[1, 0, 2, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0], "out of range"),
        (&[1, 0, 2, 2, 0, 0, 0, 0, 0, 0, 0, 0x80, 0xbf, 0, 0, 0], "out of range"),
        (&[1, 2, 1, 2, 3, 0x20, 1, 0], "stated length"),
        (&[1, 2, 1, 2, 0x81, 0x80, 0x80, 0x80, 1, 0], "bytes in a frame"),
    ];
    for (frame, cause) in cases {
        let error = small_replica().apply(&sealed(&[frame])).unwrap_err();
        assert!(error.to_string().contains(cause), "{frame:?} gave: {error}");
    }
    let other_schema = sealed(&[&[1, 0, 2, 2, 0], &EMPTY_SCHEMA, &[0; 7]]);
    assert_eq!(small_replica().apply(&other_schema).unwrap_err(), FrameError::Schema);
}

#[test]
fn a_step_too_small_to_show_in_an_f32_is_not_reported_as_a_move() {
    let mut replica = Replica::new(Schema::new());
    // x is 2²⁴ steps, then one more, then two.
    let at = |extra: u8| [1, 0x80 + 2 * extra, 0x80, 0x80, 0x10, 0];
    replica.apply(&sealed(&[&[1, 1, 1, 1, 0], &EMPTY_SCHEMA, &float(1.0), &[0; 3], &[2], &at(0)])).unwrap();

    let changes = [1, 2].map(|extra| {
        replica.apply(&sealed(&[&[1, 1, 1, 1 + extra, 1, 0], &[1], &at(extra)])).unwrap().changes().to_vec()
    });

    assert_eq!(changes, [vec![], vec![Change::Moved(Entity::from_bits(0))]]);
}
