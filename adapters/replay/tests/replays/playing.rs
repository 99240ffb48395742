//! What plays back is what was there.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use purview::{Audience, Config, Replica, Schema, Tick};
use purview_replay::{Error, Options, Recorder, Ring, Source, Step};

use crate::game::{Game, Memory, open, recorded, view_of, world_of};

#[test]
fn playing_and_seeking_both_give_the_world_as_it_was_with_its_secrets() {
    for config in [Config::default(), Config::station()] {
        let (file, truths) = recorded(config.clone(), 300, 300);
        let mut replay = open(file).unwrap();
        let contents = replay.contents();
        assert_eq!(
            (contents.ticks, contents.span, contents.is_truncated),
            (300, Some([Tick(4), Tick(303)]), false)
        );
        assert!(contents.keyframe_bytes > 0);
        assert_eq!(replay.header().settings, Some(config));

        let mut saved = BTreeMap::new();
        for (tick, truth) in &truths {
            assert!(matches!(replay.step(), Ok(Some(Step::Frame(_)))));
            assert_eq!(&world_of(&replay), truth, "tick {tick}");
            saved.insert(*tick, replay.replica().save());
        }
        assert!(replay.step().unwrap().is_none());

        let mut rng = Rng::with_seed(1);
        for asked in (0..60).map(|_| rng.u64(..320)).chain([0, u64::MAX]) {
            let tick = Tick(asked.clamp(4, 303));
            replay.seek(Tick(asked)).unwrap();
            assert_eq!(world_of(&replay), truths[&tick]);
            assert!(replay.replica().save() == saved[&tick], "tick {tick}");
        }
    }
}

#[test]
fn it_plays_at_any_speed_with_every_step() {
    let (file, _) = recorded(Config::station(), 10, 90);
    for (milliseconds, calls) in [(5, 594), (100, 30), (60_000, 1)] {
        let (mut replay, mut steps, mut count) = (open(file.clone()).unwrap(), 0, 1);
        while replay.play(Duration::from_millis(milliseconds), |_| steps += 1).unwrap() {
            count += 1;
        }
        assert_eq!((steps, count), (90, calls));
    }
}

#[test]
fn transitions_are_the_ticks_at_which_an_entity_came_and_went() {
    let (file, truths) = recorded(Config::station(), 30, 200);
    let mut replay = open(file).unwrap();
    replay.seek(Tick(100)).unwrap();
    let (sessions, mut found) = (Vec::from_iter(replay.sessions().map(|session| Some(session.id()))), 0);
    for (&entity, session) in truths[&Tick(100)].keys().zip(sessions.iter().chain(&[None]).cycle()) {
        let mut was_present = false;
        let expected = truths.iter().filter_map(|(&tick, world)| {
            let is_present =
                world.get(&entity).is_some_and(|state| session.is_none_or(|id| state.3.contains(&id)));
            (std::mem::replace(&mut was_present, is_present) != is_present).then_some((tick, is_present))
        });
        let transitions = replay.transitions(entity, *session).unwrap();
        assert_eq!(
            Vec::from_iter(transitions.iter().map(|each| (each.tick, each.is_present))),
            Vec::from_iter(expected)
        );
        found += transitions.len();
    }
    assert!(found > 60);
    assert_eq!(world_of(&replay), truths[&Tick(100)]);
}

/// A client on a link that loses and reorders frames, which is recorded at both ends. Its own recording begins late.
#[test]
fn a_session_is_recorded_at_the_server_and_at_its_client() {
    for config in [Config::default(), Config::station()] {
        let (mut game, mut rng) = (Game::new(config, 200), Rng::with_seed(3));
        let (alice, [sent, received]) = (game.sessions[0], [(); 2].map(|()| Memory::default()));
        let mut at_server =
            Recorder::new(sent.clone(), Source::session(&game.server), Options::default()).unwrap();
        let (mut replica, mut at_client) = (Replica::new(game.server.schema().clone()), None);
        let (mut in_flight, mut seen) = (Vec::new(), BTreeMap::new());
        for tick in 1..=200 {
            game.step();
            let frame = game.server.frame(alice).unwrap().unwrap().to_vec();
            at_server.record_frame(&frame).unwrap();
            if tick == 50 {
                at_client =
                    Recorder::new(received.clone(), Source::client(&replica), Options::default()).ok();
            }
            in_flight.extend((rng.u8(..10) != 0).then_some(frame));
            while !in_flight.is_empty() && rng.u8(..4) != 0 {
                let frame = in_flight.swap_remove(rng.usize(..in_flight.len()));
                at_client.iter_mut().for_each(|recorder| recorder.record_frame(&frame).unwrap());
                let mut is_applied = !replica.apply(&frame).unwrap().is_stale();
                while is_applied {
                    seen.insert(replica.tick().unwrap(), view_of(&replica));
                    is_applied = replica.catch_up().unwrap().is_some();
                }
            }
            game.server.receive(alice, &replica.ack()).unwrap();
        }
        at_server.finish().unwrap();
        at_client.unwrap().finish().unwrap();

        let [mut sent, mut received] = [sent, received].map(|file| open(file.bytes()).unwrap());
        assert_eq!((sent.contents().ticks, sent.header().is_world), (200, false));
        assert!(matches!(received.step(), Ok(Some(Step::Jump(_)))));
        for (&tick, view) in seen.range(Tick(60)..) {
            for replay in [&mut sent, &mut received] {
                replay.seek(tick).unwrap();
                assert_eq!((replay.replica().tick(), &view_of(replay.replica())), (Some(tick), view));
            }
        }
        let far = game
            .things
            .iter()
            .find(|&&thing| sent.replica().get(thing).is_some_and(|held| !held.is_present()));
        assert!(!sent.transitions(*far.unwrap(), None).unwrap().last().unwrap().is_present);
    }
}

#[test]
fn a_ring_gives_its_last_seconds_and_goes_on() {
    let mut game = Game::new(Config::station(), 50);
    let mut ring =
        Ring::new(Duration::from_secs(1), Source::world(&mut game.server), Options::default()).unwrap();
    let mut truths = BTreeMap::new();
    for tick in 1..=100 {
        game.tick();
        ring.record_world(&mut game.server, |entity| Some(format!("thing {}", entity.id()))).unwrap();
        truths.insert(Tick(tick), game.truth());
        if tick % 25 == 0 {
            let mut killcam = ring.replay().unwrap();
            assert_eq!(killcam.contents().span, Some([Tick(tick.saturating_sub(30).max(1)), Tick(tick)]));
            while killcam.step().unwrap().is_some() {
                assert_eq!(world_of(&killcam), truths[&killcam.replica().tick().unwrap()]);
            }
        }
    }
}

#[test]
fn a_game_plays_a_file_under_its_own_later_schema() {
    let (file, truths) = recorded(Config::default(), 300, 200);
    let mut schema = Schema::new();
    schema.component::<u8>("newer", Audience::Everyone).unwrap();
    let diary = schema.bytes_component("diary", Audience::Owner).unwrap();
    let mut replay = open(file).unwrap().with_schema(schema);
    replay.seek(Tick(200)).unwrap();
    for (&entity, (_, _, components, _)) in &truths[&Tick(200)] {
        let expected = components.iter().filter(|(kind, _)| *kind == 1).map(|(_, value)| (diary, &value[..]));
        assert!(replay.replica().get(entity).unwrap().components().eq(expected));
    }
}

#[test]
fn a_tick_that_is_missed_or_taken_twice_spoils_nothing() {
    let (mut game, file) = (Game::new(Config::station(), 50), Memory::default());
    let mut recorder =
        Recorder::new(file.clone(), Source::world(&mut game.server), Options::default()).unwrap();
    for calls in [1, 2, 0, 1, 1, 1] {
        game.tick();
        (0..calls).for_each(|_| game.record(&mut recorder).unwrap());
    }
    recorder.finish().unwrap();
    let mut replay = open(file.bytes()).unwrap();
    replay.seek(Tick(6)).unwrap();
    assert_eq!((replay.contents().ticks, world_of(&replay)), (4, game.truth()));
}

#[test]
fn calls_that_cannot_work_say_why() {
    let mut game = Game::new(Config::station(), 5);
    (0..5).for_each(|_| game.tick());
    let frame = game.server.frame(game.sessions[0]).unwrap().unwrap().to_vec();

    let mut late =
        Recorder::new(Memory::default(), Source::session(&game.server), Options::default()).unwrap();
    assert!(game.record(&mut late).unwrap_err().to_string().contains("record_frame"));
    assert!(matches!(late.record_frame(&frame[1..]), Err(Error::Frame(_))));
    late.record_frame(&frame).unwrap();
    assert!(matches!(late.finish(), Err(Error::NoBasis)));

    let mut ring = Ring::new(Duration::MAX, Source::world(&mut game.server), Options::default()).unwrap();
    assert!(ring.record_frame(&frame).unwrap_err().to_string().contains("record_world"));
    let mut options = Options::default();
    options.ticks_per_second = f64::NAN;
    let refusal = Ring::new(Duration::ZERO, Source::session(&game.server), options).unwrap_err();
    assert!(refusal.to_string().contains("ticks_per_second"));
}

#[test]
fn frames_that_arrive_backwards_are_all_recorded() {
    let (mut game, file) = (Game::new(Config::station(), 20), Memory::default());
    let mut recorder =
        Recorder::new(file.clone(), Source::session(&game.server), Options::default()).unwrap();
    let mut frames = Vec::new();
    for _ in 0..20 {
        game.tick();
        frames.push(game.server.frame(game.sessions[0]).unwrap().unwrap().to_vec());
    }

    frames[16..].reverse();
    frames.iter().for_each(|frame| recorder.record_frame(frame).unwrap());
    recorder.finish().unwrap();

    let mut replay = open(file.bytes()).unwrap();
    for frame in frames[..16].iter().chain(frames[16..].iter().rev()) {
        replay.step().unwrap();
        assert_eq!(replay.frame(), Some(&frame[..]));
    }
}

#[test]
fn a_sessions_mean_frame_is_that_of_the_server() {
    let (mut game, file, mut bytes) = (Game::new(Config::station(), 20), Memory::default(), 0);
    let mut recorder =
        Recorder::new(file.clone(), Source::world(&mut game.server), Options::default()).unwrap();
    for _ in 0..10 {
        game.tick();
        recorder.record_world(&mut game.server, |_| None::<String>).unwrap();
        bytes += game.server.frame(game.sessions[0]).unwrap().unwrap().len();
    }
    recorder.finish().unwrap();

    let mut replay = open(file.bytes()).unwrap();
    replay.seek(Tick(10)).unwrap();

    let session = replay.sessions().find(|session| session.id() == game.sessions[0]).unwrap();
    assert_eq!(session.bytes_per_frame(), bytes as f64 / 10.0);
}
