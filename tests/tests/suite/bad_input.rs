//! Bad calls, settings, frames and acks get an error that names the cause, and change nothing.
//!
//! The simulation tries every call with bad arguments; these tests pin which error each gets.

use purview::{
    AckError, Audience, Config, Delivery, Entity, Error, FrameError, Place, Replica, Schema, Sense, Server,
    Signal, Up, Viewer,
};
use purview_tests::forgery::{apply_and_check, reseal};

use crate::game::*;

macro_rules! assert_refused {
    ($result:expr, $error:pat) => {
        match $result.map(drop) {
            Err(error @ $error) => assert!(!error.to_string().is_empty()),
            other => panic!("expected {}, found {other:?}", stringify!($error)),
        }
    };
}

#[test]
fn a_stale_handle_never_reaches_the_next_owner_of_its_slot() -> Outcome {
    let mut game = Game::new();
    let (player, stale) = (game.join(HERE), game.put(NEAR));
    game.server.despawn(stale)?;
    game.tick();
    let heir = game.put(NEAR);
    assert_eq!(heir.index(), stale.index());
    game.tick();

    let server = &mut game.server;
    let forged = [u64::MAX, heir.to_bits() ^ 1 << 40, heir.to_bits() ^ 1 << 20].map(Entity::from_bits);
    for bad in forged.into_iter().chain([stale]) {
        let results = [
            server.despawn(bad).map(drop),
            server.spawn(bad, HERE).map(drop),
            server.set_parent(heir, Some(bad), HERE),
            server.set_position(bad, FAR),
            server.set(bad, game.kit.health, &1),
            server.force(bad, player.session),
            server.possess(player.session, bad, Viewer::default()),
            server.emit(bad, game.kit.say, b""),
            server.explain(player.session, bad).map(drop),
            server.entity(bad).map(drop),
        ];
        assert_eq!(results, [(); 10].map(|()| Err(Error::StaleEntity(bad))));
    }
    game.tick();
    assert!(game.changes(player).is_empty() && game.replica(player).get(stale).is_none());
    Ok(())
}

#[test]
fn a_session_or_group_that_is_gone_is_unknown() -> Outcome {
    let mut game = Game::new();
    let (player, server) = (game.join(HERE), &mut game.server);
    let (session, group) = (server.connect()?, server.create_group()?);
    server.disconnect(session)?;
    server.remove_group(group)?;
    let ack = Replica::new(game.kit.schema.clone()).ack();

    assert_eq!(server.disconnect(session), Err(Error::UnknownSession(session)));
    assert_eq!(server.add_override(player.body, session), Err(Error::UnknownSession(session)));
    assert_eq!(server.receive(session, &ack), Err(AckError::UnknownSession(session)));
    assert_eq!(server.join(player.session, group), Err(Error::UnknownGroup(group)));
    assert_eq!(server.set_team(player.body, Some(group)), Err(Error::UnknownGroup(group)));
    assert_refused!(server.watcher(player.body), Error::NotAWatcher(_));
    Ok(())
}

#[test]
fn a_parent_cycle_is_refused() -> Outcome {
    let mut game = Game::new();
    let top = game.put(HERE);
    let middle = game.put_on(top);
    let bottom = game.put_on(middle);

    for parent in [top, middle, bottom] {
        assert_refused!(game.server.set_parent(top, Some(parent), FAR), Error::ParentCycle { .. });
    }
    let top = game.server.entity(top)?;
    assert_eq!((top.parent(), top.position()), (Some(game.map), [4.0, 4.0, 0.0]));
    Ok(())
}

#[test]
fn maps_grids_and_plain_entities_each_refuse_what_is_not_for_them() -> Outcome {
    let mut game = Game::new();
    let (map, plain, server) = (game.map, game.put(HERE), &mut game.server);
    let grid = server.spawn_grid(map, HERE)?;

    assert_refused!(server.set_position(map, HERE), Error::WrongKind { .. });
    assert_refused!(server.spawn_grid(grid, HERE), Error::WrongKind { .. });
    assert_refused!(server.set_parent(grid, Some(plain), HERE), Error::WrongKind { .. });
    assert_refused!(server.set_signal(grid, Some(Signal::sight(1.0))), Error::WrongKind { .. });
    assert_refused!(server.set_opaque(plain, [0, 0], true), Error::WrongKind { .. });
    let place = Place::new(plain, HERE, Signal::sight(1.0));
    assert_refused!(server.emit_at(place, game.kit.say, b""), Error::WrongKind { .. });
    Ok(())
}

#[test]
fn a_number_that_is_not_finite_or_is_out_of_range_is_refused() {
    let mut game = Game::new();
    let (player, server) = (game.join(HERE), &mut game.server);
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e30, -1e30] {
        assert_refused!(server.spawn(game.map, [bad, 0.0]), Error::OutOfRange { .. });
        assert_refused!(server.set_position(player.body, [0.0, 0.0, bad]), Error::OutOfRange { .. });
        assert_refused!(server.set_signal(player.body, Some(Signal::sight(bad))), Error::OutOfRange { .. });
        assert_refused!(server.set_extent(player.body, bad), Error::OutOfRange { .. });
        assert_refused!(server.set_importance(player.body, bad), Error::OutOfRange { .. });
        let eye = Viewer::default();
        let (sense, offset) = (Sense::SMELL, [0.0, bad, 0.0]);
        for viewer in [
            eye.with_scale(bad),
            eye.with_offset(offset),
            eye.with_sense(sense, bad),
            eye.with_strength(sense, bad),
        ] {
            assert_refused!(server.possess(player.session, player.body, viewer), Error::OutOfRange { .. });
        }
    }
    assert_refused!(server.set_rotation(player.body, f32::NAN), Error::OutOfRange { .. });
}

#[test]
fn a_bulk_call_with_one_bad_item_writes_none() -> Outcome {
    let mut game = Game::new();
    let (player, good, gone) = (game.join(HERE), game.put(NEAR), game.put(NEAR));
    game.server.despawn(gone)?;
    game.tick();

    let server = &mut game.server;
    assert_refused!(server.set_positions(&[good, gone], &[FAR, FAR]), Error::StaleEntity(_));
    assert_refused!(server.set_positions(&[good, good], &[FAR, [f32::NAN; 2]]), Error::OutOfRange { .. });
    assert_refused!(server.set_positions(&[good, good], &[FAR]), Error::WrongLength { .. });
    assert_refused!(server.set_many(&[good, gone], game.kit.health, &[1, 2]), Error::StaleEntity(_));
    assert_refused!(
        server.set_many_bytes(&[good], game.kit.health.kind(), 3, &[1; 3]),
        Error::WrongLength { .. }
    );
    assert_refused!(
        server.set_many_bytes(&[good; 2], game.kit.health.kind(), usize::MAX, &[]),
        Error::WrongLength { .. }
    );
    game.tick();

    assert!(game.changes(player).is_empty());
    Ok(())
}

#[test]
fn a_setting_that_makes_no_sense_is_refused_by_name() {
    type Mistake = fn(&mut Config);
    let mistakes: [(&str, Mistake); 13] = [
        ("chunk_size", |config| config.chunk_size = 0.0),
        ("position_step", |config| config.position_step = -1.0),
        ("first_tick", |config| config.first_tick = 0),
        ("first_tick", |config| config.first_tick = u64::MAX),
        ("priority_range", |config| config.priority_range = f32::NAN),
        ("tier_ranges", |config| config.tier_ranges = [20.0, 21.0, 20.0, 20.0]),
        ("margin", |config| config.margin = -1.0),
        ("peek", |config| config.peek = f32::INFINITY),
        ("tile_size", |config| config.tile_size = 0.0),
        ("enter_budget", |config| config.enter_budget = 0),
        ("frame_bytes", |config| config.frame_bytes = 127),
        ("silence_limit", |config| config.silence_limit = 0),
        ("restart_cooldown", |config| config.restart_cooldown = 0),
    ];
    let mut game = Game::new();
    for (name, mistake) in mistakes {
        let mut config = Config::default();
        mistake(&mut config);
        let error = Server::new(config, Schema::new()).map(drop).unwrap_err().to_string();
        assert!(error.contains(name), "{error:?} does not name {name}");
        assert!(game.configure(mistake).is_err() && *game.server.config() == Config::default());
    }
}

#[test]
fn a_fixed_setting_cannot_change() {
    let mut game = Game::new();
    assert_eq!(game.configure(|config| config.chunk_size = 16.0), Err(Error::FixedSetting("chunk_size")));
    assert_eq!(game.configure(|config| config.up = Up::Y), Err(Error::FixedSetting("up")));
    assert_eq!(
        game.configure(|config| config.position_step = 0.5),
        Err(Error::FixedSetting("position_step"))
    );
}

#[test]
fn kinds_are_checked_when_registered_and_when_used() -> Outcome {
    let mut game = Game::new();
    let (thing, mut larger) = (game.put(HERE), game.kit.schema.clone());
    assert_refused!(larger.bytes_component("health", Audience::Owner), Error::DuplicateName(_));
    assert_refused!(larger.event("mute", Delivery::Reliable, 0.0), Error::OutOfRange { .. });
    let component = larger.bytes_component("foreign", Audience::Everyone)?;
    let event = larger.event("alien", Delivery::Reliable, 1.0)?;

    assert_eq!(game.server.set_bytes(thing, component, b""), Err(Error::UnknownKind));
    assert_eq!(game.server.emit(thing, event, b""), Err(Error::UnknownKind));
    assert_refused!(
        game.server.set_bytes(thing, game.kit.health.kind(), b"12345"),
        Error::WrongLength { .. }
    );
    Ok(())
}

/// A replica, and a frame for it with something of every sort in it.
fn replica_and_next_frame(protocol: u8, compress_above: u32) -> Outcome<(Replica, Vec<u8>)> {
    let mut game = Game::with(|config| {
        *config = if protocol == 2 { Config::station() } else { Config::default() };
        (config.compress_above, config.frame_bytes) = (compress_above, 400);
    });
    let player = game.join(HERE);
    let [mover, leaver, victim, adopted] = [(); 4].map(|()| game.put(NEAR));
    game.set_health(mover, 1);
    game.set_label(mover, &[b'a'; 30]);
    game.tick();
    game.set_label(mover, &[b'a'; 31]);
    game.set_label(player.body, b"hero");
    game.set_label(game.map, b"home");
    game.server.set_rotation(player.body, 1.0)?;
    let mural = game.put(NEAR);
    game.set_label(mural, &[b'b'; 500]);
    let newcomer = game.put_on(mover);
    game.server.set_bytes(newcomer, game.kit.label, &[b'a'; 80])?;
    game.server.set_position(mover, HERE)?;
    game.server.remove_component(mover, game.kit.health)?;
    game.server.set_position(leaver, FAR)?;
    game.server.despawn(victim)?;
    game.server.set_parent(adopted, Some(newcomer), ON_IT)?;
    game.server.emit(mover, game.kit.say, b"hello")?;
    game.server.emit_at(Place::new(game.map, NEAR, Signal::sight(9.0)), game.kit.spark, b"!")?;
    game.server.set_note(player.session, b"note")?;
    game.tick_over(Link::LosesFrames);
    Ok((game.replica(player).clone(), game.client(player).frame.clone()))
}

/// Every way to cut a packet short, flip one bit of it, or add a byte to it.
fn damaged(packet: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let cut = (0..packet.len()).map(|length| packet[..length].to_vec());
    let flipped = (0..packet.len() * 8).map(|bit| {
        let mut packet = packet.to_vec();
        packet[bit / 8] ^= 1 << (bit % 8);
        packet
    });
    cut.chain(flipped).chain([[packet, &[0]].concat()])
}

#[test]
fn a_cut_or_corrupt_frame_is_refused_and_the_real_one_still_applies() -> Outcome {
    for (protocol, compress_above) in [(1, 0), (1, 1), (2, 0), (2, 1)] {
        let (mut replica, frame) = replica_and_next_frame(protocol, compress_above)?;
        let expected = replica.clone().apply(&frame)?.changes().to_vec();
        for frame in damaged(&frame) {
            assert!(replica.apply(&frame).is_err());
        }
        assert_eq!(replica.apply(&frame)?.changes(), expected);
    }
    Ok(())
}

#[test]
fn a_forged_frame_applies_whole_or_not_at_all() -> Outcome {
    for (protocol, compress_above) in [(1, 0), (1, 1), (2, 0), (2, 1)] {
        let (replica, frame) = replica_and_next_frame(protocol, compress_above)?;
        let outcomes = Vec::from_iter(damaged(&frame).map(|mut frame| {
            reseal(&mut frame);
            apply_and_check(&mut replica.clone(), &frame)
        }));
        assert!(outcomes.contains(&true) && outcomes.contains(&false));
    }
    Ok(())
}

#[test]
fn a_frame_of_another_schema_or_version_says_so() -> Outcome {
    let mut game = Game::new();
    let player = game.join(HERE);
    game.tick();
    let mut frame = game.client(player).frame.clone();
    let mut other = game.kit.schema.clone();
    other.bytes_component("extra", Audience::Everyone)?;
    assert_refused!(Replica::new(other).apply(&frame), FrameError::Schema);

    frame[0] += 1;
    reseal(&mut frame);
    assert_refused!(game.replica(player).apply(&frame), FrameError::Version(_));
    Ok(())
}

#[test]
fn a_cut_or_corrupt_ack_is_refused_and_acknowledges_nothing() -> Outcome {
    [Game::new(), Game::second(|_| {})].into_iter().try_for_each(refuse_damaged_acks)
}

fn refuse_damaged_acks(mut game: Game) -> Outcome {
    let player = game.join(HERE);
    game.tick_over(Link::LosesAcks);
    let (ack, inbox) = (game.replica(player).ack(), game.server.inbox(player.session)?);

    for ack in damaged(&ack) {
        assert!(game.server.receive(player.session, &ack).is_err() && inbox.push(&ack).is_err());
    }
    game.tick_over(Link::LosesAcks);

    assert_eq!(game.server.session(player.session)?.acknowledged(), None);
    Ok(())
}

#[test]
fn a_schema_has_a_layer_for_every_bit_and_no_more() -> Outcome {
    let mut schema = Schema::new();
    for bit in 1..32 {
        assert_eq!(schema.layer(&format!("layer {bit}"))?.0, 1 << bit);
    }
    assert!(matches!(schema.layer("one too many"), Err(Error::Limit { limit: 32, .. })));
    Ok(())
}
