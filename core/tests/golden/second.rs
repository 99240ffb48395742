//! What protocol 2 adds.

use purview::{
    Ack, Audience, Change, Config, Delivery, Entity, Replica, Schema, Sense, Signal, Tick, Viewer,
};

use crate::{Pair, crc, float, sealed};

/// That of the first session of run 0.
fn identity() -> [u8; 4] {
    crc(&[0; 16])
}

fn second() -> Config {
    let mut config = Config::default();
    config.protocol = 2;
    config
}

#[test]
#[rustfmt::skip]
fn a_schema_is_described_a_pose_is_packed_and_a_value_is_patched() {
    let mut schema = Schema::new();
    let health = schema.component::<u16>("hp", Audience::Owner).unwrap();
    let text = schema.bytes_component("id", Audience::Everyone).unwrap();
    schema.set_component_version(health, 7).unwrap();
    schema.event("e", Delivery::Unreliable, 1.0).unwrap();
    let mut config = second();
    (config.position_step, config.angle_step) = (0.25, 0.5);
    let (mut pair, id) = (Pair::new(config, schema), identity());
    let hero = pair.hero;
    pair.server.set_rotation(hero, -1.1).unwrap();
    pair.server.set_bytes(hero, text, b"the cat sat on the mat!!").unwrap();

    pair.expect(&[
        &[2, 1 | 8], &id, &[1, 1], // version, rounded positions and angles, identity, epoch, tick
        &[0, 18], // age 0, and the length of the description
        &[2, 2], b"hp", &[7, 1, 3], &[2], b"id", &[0, 0, 0], // two components: name, version, audience, size
        &[1, 1], b"e", &[0, 1], // one event: name, version, delivery
        &float(0.25), &[0, 0], &float(0.5), &[5, 5, 4, 4], // step, up, first event, angle step, the four widths
        &[0], // no note
        &[2, 64],
        &[6, 1 | 4 | 8 | 16, 2, 8, 16, 3, 8, 24], b"the cat sat on the mat!!", // turned by -2 steps, component 1
    ]);
    assert_eq!(pair.replica.get(hero).unwrap().rotation(), -1.0);

    pair.server.set_position(hero, [9.0, 0.75, -0.5]).unwrap();
    pair.server.set_rotation(hero, 1.5).unwrap();
    pair.server.set_bytes(hero, text, b"the rat sat on the hut!!").unwrap();
    let changes = pair.expect(&[
        &[2, 1 | 8], &id, &[1, 2, 1, 0],
        &[3, 2, 0], // origin (1, 0), in units of 32 steps
        &[5, 128 | 0b11_00100, 0b1011_0000, 1, 0, 0, 0, 0], // x 4, y 3, 3 steps round, 2 steps down
        &[5, 16, 8 | 4, 24], // component 1 is patched, and has 24 bytes
        &[1 << 2 | 1, 4], b"r", &[2 << 2, 14], b"hu",
    ]);
    assert_eq!(changes, [Change::Moved(hero), Change::ComponentSet(hero, text)]);
    let held = pair.replica.get(hero).unwrap();
    assert_eq!((held.position(), held.rotation()), ([9.0, 0.75, -0.5], 1.5));
    assert_eq!(held.bytes(text), Some(&b"the rat sat on the hut!!"[..]));

    pair.server.set_bytes(hero, text, b"the rabbit sat on the hut!?").unwrap();
    pair.expect(&[
        &[2, 1 | 8], &id, &[1, 3, 1, 0],
        &[5, 16, 8 | 4, 27],
        &[3 << 2 | 2 | 1, 6], b"bbi", &[1 << 2, 17], b"?", // the first part resizes
    ]);
    assert_eq!(pair.replica.get(hero).unwrap().bytes(text), Some(&b"the rabbit sat on the hut!?"[..]));
}

#[test]
#[rustfmt::skip]
fn an_orientation_follows_a_rotation_of_0_or_is_packed() {
    let mut config = second();
    (config.position_step, config.angle_step) = (0.25, 0.5);
    let (mut pair, id) = (Pair::new(config, Schema::new()), identity());
    pair.server.set_orientation(pair.hero, [0.0, -0.6, 0.0, 0.8]).unwrap();
    pair.expect(&[
        &[2, 1 | 8], &id, &[1, 1, 0, 2, 0, 0], &float(0.25), &[0, 0], &float(0.5), &[5, 5, 4, 4], &[0],
        &[2, 64],
        &[6, 1 | 4 | 8, 2, 8, 16, 0, 3, 0, 9, 0], // w is left out, and y is -5 quarters of a step
    ]);
    assert_eq!(pair.replica.get(pair.hero).unwrap().orientation(), [0.0, -0.625, 0.0, 0.780_624_75]);

    pair.server.set_poses(&[pair.hero], &[[1.0, 0.75, 0.25]], &[[-0.8, 0.0, 0.0, -0.6]]).unwrap();
    pair.expect(&[
        &[2, 1 | 8], &id, &[1, 2, 1, 0], &[3, 0, 0],
        &[5, 64 | 0b1_00100, 0b0000_0001, 0b1000_0000, 0b0000_1010, 0, 0, 0, 0, 0, 0], // x 4, y 3, no x, w 5, height 1
    ]);
    assert_eq!(pair.replica.get(pair.hero).unwrap().orientation(), [0.780_624_75, 0.0, 0.0, 0.625]);
}

#[test]
#[rustfmt::skip]
fn a_part_is_marked_beside_its_parent_and_links_have_an_op_of_their_own() {
    let mut schema = Schema::new();
    let holds = schema.link_component("", Audience::Everyone).unwrap();
    let (mut pair, id) = (Pair::new(second(), schema), identity());
    let (hero, sword) = (pair.hero, pair.server.spawn(pair.hero, [0.0, 0.0]).unwrap());
    pair.server.set_part(sword, true).unwrap();
    pair.server.set_links(hero, holds, &[sword, pair.map]).unwrap();
    pair.expect(&[
        &[2, 0], &id, &[1, 1, 0, 6, 1, 0, 0, 3, 0, 0], &[0; 15], // the kind's class is 3
        &[2, 64], &[6, 1 | 8, 2], &float(1.0), &float(2.0),
        &[10, 8, 2 << 1 | 1], // a part of entity 1
        &[39, 1, 0, 2, 2, 0], // the links of entity 1, of kind 0: two, to entities 2 and 0
    ]);
    assert_eq!(pair.replica.get(hero).unwrap().links(holds), [sword, pair.map]);

    let cases: [(&[u8], &str); 5] = [
        (&[39, 1, 0, 1, 9], "not present"),
        (&[39, 9, 0, 0], "not present"),
        (&[39, 1, 0, 1, 2, 7, 1, 4], "not present"),
        (&[39, 1, 0, 0x81, 2], "links of one kind"),
        (&[5, 16, 0, 0], "kind is unknown"),
    ];
    for (ops, cause) in cases {
        let error = pair.replica.apply(&frame(2, 1, ops)).unwrap_err();
        assert!(error.to_string().contains(cause), "{ops:?} gave: {error}");
    }
}

/// The start of an epoch with exact poses, and one component of any length whose name is empty.
fn opening(flags: u8) -> Vec<u8> {
    [&[2, flags][..], &identity(), &[1, 1, 0, 6, 1, 0, 0, 0, 0, 0], &[0; 15]].concat()
}

#[test]
#[rustfmt::skip]
fn a_large_update_comes_in_pieces() {
    let mut schema = Schema::new();
    let text = schema.bytes_component("", Audience::Everyone).unwrap();
    let mut config = second();
    config.frame_bytes = 128;
    let (mut pair, id) = (Pair::new(config, schema), identity());
    let sign = pair.server.spawn(pair.map, [0.0, 0.0]).unwrap();
    pair.expect(&[&opening(0), &[2, 64], &[6, 1 | 8, 2], &float(1.0), &float(2.0), &[10, 8, 2]]);

    pair.server.set_bytes(sign, text, &[7; 120]).unwrap();
    let update = [&[9, 16, 0, 120][..], &[7; 120]].concat();
    // A piece: buffer 0, made so many ticks ago, 124 bytes in all, its offset and its length.
    assert_eq!(pair.expect(&[&[2, 4], &id, &[1, 2, 1, 0], &[31, 0, 0, 124, 0, 95], &update[..95]]), []);
    assert_eq!(pair.expect(&[&[2, 4], &id, &[1, 3, 1, 0], &[31, 0, 1, 124, 95, 29], &update[95..]]), []);
    assert_eq!(pair.expect(&[&[2, 4], &id, &[1, 4, 1, 0], &[35, 0, 2, 0]]), [Change::ComponentSet(sign, text)]);
    assert_eq!(pair.replica.get(sign).unwrap().tick(), Tick(2));
}

#[test]
#[rustfmt::skip]
fn an_exact_step_takes_the_highest_bytes_from_its_origin() {
    let mut schema = Schema::new();
    schema.bytes_component("", Audience::Everyone).unwrap();
    let (mut pair, id) = (Pair::new(second(), schema), identity());
    pair.expect(&[&opening(0), &[2, 64], &[6, 1 | 8, 2], &float(1.0), &float(2.0)]);

    pair.server.set_position(pair.hero, [9.1, -2.3]).unwrap();
    pair.expect(&[&[2, 0], &id, &[1, 2, 1, 0], &[3, 0x41, 0xc0], &[4], &float(9.1)[..3], &float(-2.3)[..3]]);
    assert_eq!(pair.position(pair.hero), [9.1, -2.3, 0.0]);

    // So near to 0 the exponent is another, and the move is an update.
    pair.server.set_position(pair.hero, [9.1, -0.1]).unwrap();
    pair.expect(&[&[2, 0], &id, &[1, 3, 1, 0], &[5, 1], &float(9.1), &float(-0.1)]);
}

fn frame(tick: u8, age: u8, ops: &[u8]) -> Vec<u8> {
    sealed(&[&[2, 0], &identity(), &[1, tick, age, 0], ops])
}

/// A replica at tick 2. Its entity 0 has a value of four bytes, and its buffer 0 has the first two of three.
fn small_replica() -> Replica {
    let mut replica = Replica::without_schema();
    replica.apply(&sealed(&[&opening(0), &[2, 64 | 16, 0, 4, 1, 2, 3, 4], &[6, 8, 2]])).unwrap();
    replica.apply(&frame(2, 1, &[31, 0, 0, 3, 0, 2, 1, 16])).unwrap();
    replica
}

#[test]
fn an_ack_tells_of_the_last_frames_and_of_a_gap() {
    let mut replica = small_replica();
    replica.apply(&frame(4, 2, &[])).unwrap();
    assert!(replica.apply(&frame(6, 1, &[])).unwrap().is_early());

    assert_eq!(replica.ack()[..], sealed(&[&[2, 0], &identity(), &[1, 4, 6], &[0, 0, 0, 0b1011_0000]]));
    assert_eq!(
        Ack::of(&frame(4, 2, &[])).unwrap()[..],
        sealed(&[&[2, 0], &identity(), &[1, 4, 0], &[255; 4]])
    );
}

#[test]
fn patches_and_pieces_that_break_the_format_are_refused_by_name_and_change_nothing() {
    let cases: [(&[u8], &str); 21] = [
        (&[3, 0x7f, 0, 4, 0, 0, 0x80, 0, 0, 0], "not finite"),
        (&[51], "an op is unknown"),
        (&[39, 0, 0, 0], "link's kind is unknown"),
        (&[&[5, 1 | 4][..], &[0; 28]].concat(), "not a unit quaternion"),
        (&[1, 128, 0, 0, 0, 0, 0, 0], "unknown field"),
        (&[1, 16, 4 | 2], "both removed and patched"),
        (&[1, 16, 4, 4, 4, 4, 9], "outside its value"),
        (&[1, 16, 4, 4, 3, 0, 2, 0], "resizes twice"),
        (&[1, 16, 4, 4, 0xfe, 0xff, 0xff, 0xff, 0x0f, 0], "outside its value"),
        (&[1, 16, 4, 0x81, 0x80, 0x40, 0, 0], "bytes in a component"),
        (&[1, 16, 4, 5, 4, 0, 9], "a value that is not here"),
        (&[1, 16, 4, 6, 6, 0, 9], "a value that is not here"),
        (&[5, 16, 4, 1, 4, 0, 9], "a value that is not here"),
        (&[2, 64 | 16, 0, 0, 1, 16, 4, 4, 0, 0], "a value that is not here"),
        (&[31, 16, 0, 1, 0, 0], "transfers"),
        (&[31, 1, 0, 0xff, 0xff, 0xff, 0x7f, 0, 0], "bytes in a transfer"),
        (&[31, 0, 1, 3, 2, 2, 0, 0], "outside its transfer"),
        (&[31, 0, 1, 4, 2, 1, 0], "does not follow"),
        (&[31, 1, 0, 3, 1, 1, 0], "does not follow"),
        (&[31, 1, 3, 1, 0, 0], "older than any tick"),
        (&[35, 0, 1, 0], "has not arrived"),
    ];
    for (ops, cause) in cases {
        let mut replica = small_replica();

        let error = replica.apply(&frame(3, 1, &[&[10, 64], ops].concat())).unwrap_err();

        assert!(error.to_string().contains(cause), "{ops:?} gave: {error}");
        assert_eq!((replica.ack(), replica.present().count()), (small_replica().ack(), 2));
    }
}

#[test]
fn a_transfer_is_applied_only_where_it_has_an_entry_or_an_update_and_only_once() {
    let applying = |last: u8, ops: &[u8]| {
        let mut replica = small_replica();
        replica.apply(&frame(3, 1, &[31, 0, 1, 3, 2, 1, last])).unwrap();
        replica.apply(&frame(4, 1, ops)).map_err(|error| error.to_string())?;
        Ok::<_, String>(replica.get(Entity::from_bits(0)).unwrap().components().count())
    };
    assert_eq!(applying(2, &[35, 0, 2, 0]), Ok(0));
    assert!(applying(0, &[35, 0, 2, 0]).is_err());
    assert!(applying(2, &[35, 0, 2, 9]).unwrap_err().contains("no entry or update there"));
    assert!(applying(2, &[35, 0, 2, 0, 35, 0, 2, 0]).unwrap_err().contains("more of a transfer"));

    let mut replica = small_replica();
    replica.apply(&frame(3, 1, &[31, 1, 0, 4, 0, 4, 35, 1, 1, 0])).unwrap();
    assert!(
        replica.apply(&frame(4, 1, &[35, 1, 1, 0])).unwrap_err().to_string().contains("no entry or update")
    );
}

#[test]
fn descriptions_and_formats_that_make_no_sense_are_refused_by_name() {
    let cases: [(&[u8], [u8; 3], &str); 8] = [
        (&[1, 0x81, 8], [0; 3], "bytes in a name"),
        (&[2, 0, 0, 0, 0, 0, 0, 0, 0, 0], [0; 3], "a name twice"),
        (&[1, 1, 0xff, 0, 0, 0, 0], [0; 3], "not UTF-8"),
        (&[1, 0, 0, 6, 0, 0], [0; 3], "audience or delivery"),
        (&[0, 0, 0], [0; 3], "after its end"),
        (&[0xff, 0xff, 0xff, 0xff, 0x0f], [0; 3], "ends too soon"),
        (&[0, 0], [17, 0, 0], "out of range"),
        (&[0, 0], [0, 0, 1], "out of range"),
    ];
    for (description, widths, cause) in cases {
        let head = [1, 1, 0, description.len() as u8];
        let frame = sealed(&[&[2, 0], &identity(), &head, description, &[0; 10], &widths, &[0, 0]]);
        let error = Replica::without_schema().apply(&frame).unwrap_err();
        assert!(error.to_string().contains(cause), "{description:?} gave: {error}");
    }
    let error = Replica::without_schema().apply(&sealed(&[&opening(8)])).unwrap_err();
    assert!(error.to_string().contains("rounds positions"));
}

#[test]
#[rustfmt::skip]
fn senses_come_before_an_entry_and_a_change_of_access_is_a_returning_update() {
    let mut schema = Schema::new();
    let name = schema.bytes_component("n", Audience::Everyone).unwrap();
    schema.set_component_weight(name, 0.5, Sense::SIGHT).unwrap();
    let mut config = second();
    (config.position_step, config.vague_senses) = (1.0, vec![(Sense::HEARING, 4.0)]);
    let (mut pair, id) = (Pair::new(config, schema), identity());
    pair.server.possess(pair.session, pair.hero, Viewer::default().with_sense(Sense::HEARING, 30.0)).unwrap();
    let thief = pair.server.spawn(pair.map, [7.0, 3.0]).unwrap();
    let with_sight = |radius| Some(Signal::sight(radius).with(Sense::HEARING, 30.0));
    pair.server.set_signal(thief, with_sight(0.0)).unwrap();
    pair.server.set_bytes(thief, name, b"G").unwrap();

    pair.expect(&[
        &[2, 1], &id, &[1, 1, 0, 7, 1, 1], b"n", &[0, 0, 0, 0],
        &float(1.0), &[2, 0], &float(0.0), &[3, 3, 0, 0], &[0], // z is up, and senses are reported
        &[10 << 2 | 3, 0], &[2, 64], // by no sense: the map
        &[6, 1 | 8, 2, 2, 4], // by sight: the hero
        &[11 << 2 | 3, 2], &[10, 1 | 8, 2, 12, 4], // vaguely, by hearing: the thief, at (6, 2)
    ]);
    pair.server.set_signal(thief, with_sight(20.0)).unwrap();
    pair.expect(&[&[2, 1], &id, &[1, 2, 1, 0], &[10 << 2 | 3, 3], &[10, 1 | 8 | 16, 2, 14, 6, 0, 1], b"G"]);
    pair.server.set_signal(thief, with_sight(10.0)).unwrap();
    let changes = pair.expect(&[&[2, 1], &id, &[1, 3, 1, 0], &[10 << 2 | 3, 3], &[9, 16 | 32, 2]]);
    assert_eq!(changes, [Change::ComponentRemoved(thief, name)]);
}
