//! Events, watchers and shared sight.

use purview::{Origin, Place, Presence, Sense, Signal, Viewer, limits};

use crate::game::*;

#[test]
fn a_reliable_event_arrives_once_and_in_order_and_an_unreliable_one_at_most_once() -> Outcome {
    let mut game = Game::new();
    let (player, bard) = (game.join(HERE), game.put(NEAR));
    game.tick();

    let mut heard = Vec::new();
    for (verse, link) in
        [("a", Link::LosesFrames), ("b", Link::LosesAcks), ("c", Link::LosesAcks), ("d", Link::Good)]
    {
        game.server.emit(bard, game.kit.spark, verse.to_uppercase().as_bytes())?;
        game.server.emit(bard, game.kit.say, verse.as_bytes())?;
        game.tick_over(link);
        heard.push(game.heard(player).concat());
    }

    assert_eq!(heard, ["", "abB", "cC", "dD"]);
    Ok(())
}

#[test]
fn reliable_events_that_a_new_epoch_drops_are_reported_on_both_sides() -> Outcome {
    let mut game = Game::with(|config| config.silence_limit = 3);
    let player = game.join(HERE);
    game.tick();

    for _ in 0..3 {
        game.server.emit(player.body, game.kit.say, b"lost")?;
        game.tick_over(Link::LosesFrames);
    }
    game.server.emit(player.body, game.kit.say, b"found")?;
    game.tick();

    assert_eq!(game.server.session(player.session)?.stats().events_dropped, 3);
    assert_eq!((game.client(player).events_lost, game.heard(player)), (3, vec!["found"]));
    Ok(())
}

#[test]
fn too_many_unacknowledged_events_open_an_epoch() -> Outcome {
    let mut game = Game::new();
    let player = game.join(HERE);
    game.tick();
    let speech = vec![b'.'; limits::EVENT_BYTES - 16];
    let fitting = limits::UNACKED_EVENT_BYTES / limits::EVENT_BYTES;

    (0..fitting).try_for_each(|_| game.server.emit(player.body, game.kit.say, &speech))?;
    game.tick_over(Link::LosesFrames);
    game.server.emit(player.body, game.kit.say, b"")?;
    game.tick_over(Link::LosesFrames);
    assert_eq!(game.server.session(player.session)?.epoch(), 1);

    game.tick();
    assert_eq!((game.replica(player).epoch(), game.client(player).events_lost), (2, fitting as u64 + 1));
    Ok(())
}

#[test]
fn an_ack_that_brings_the_events_down_to_the_limit_saves_the_epoch() -> Outcome {
    let mut game = Game::new();
    let player = game.join(HERE);
    game.server.emit(player.body, game.kit.say, b"")?;
    game.tick_over(Link::LosesAcks);
    let speech = vec![b'.'; limits::EVENT_BYTES - 16];
    let fitting = limits::UNACKED_EVENT_BYTES / limits::EVENT_BYTES;

    (0..fitting).try_for_each(|_| game.server.emit(player.body, game.kit.say, &speech))?;
    game.tick_over(Link::LosesFrames);
    game.tick();

    assert_eq!((game.replica(player).epoch(), game.heard(player).len()), (1, fitting));
    Ok(())
}

#[test]
fn the_last_words_of_an_entity_that_despawns_reach_those_who_had_it() -> Outcome {
    let mut game = Game::new();
    let (witness, stranger, victim) = (game.join(HERE), game.join(FAR), game.put(NEAR));
    game.tick();

    game.server.emit(victim, game.kit.wave, b"farewell")?;
    game.server.despawn(victim)?;
    game.tick();

    assert_eq!(game.client(witness).events, [(game.kit.wave, Origin::Entity(victim), b"farewell".to_vec())]);
    assert!(game.heard(stranger).is_empty());
    Ok(())
}

#[test]
fn an_entity_that_lives_for_less_than_a_tick_is_heard_by_those_who_would_have_seen_it() -> Outcome {
    let mut game = Game::new();
    let (medium, blind, distant) =
        (game.join_with(HERE, ghost_eyes()), game.join(HERE), game.join_with(FAR, ghost_eyes()));
    game.tick();

    let ghost = game.put([HERE[0] + 1.0, HERE[1]]);
    game.server.set_mask(ghost, GHOST)?;
    game.server.emit(ghost, game.kit.say, b"boo")?;
    game.server.despawn(ghost)?;
    game.tick();

    assert_eq!(game.client(medium).events, [(game.kit.say, Origin::Entity(ghost), b"boo".to_vec())]);
    assert_eq!(game.presence(medium, ghost), Presence::Unknown);
    assert!(game.heard(blind).is_empty() && game.heard(distant).is_empty());
    Ok(())
}

#[test]
fn a_bullet_that_flies_into_view_and_hits_within_one_tick_is_heard() -> Outcome {
    let mut game = Game::new();
    let (target, bystander, bullet) = (game.join(HERE), game.join([-200.0, 4.0]), game.put(FAR));
    game.tick();

    game.server.set_position(bullet, NEAR)?;
    game.server.emit(bullet, game.kit.say, b"hit")?;
    game.server.emit(bullet, game.kit.spark, b"flash")?;
    game.server.despawn(bullet)?;
    game.tick();

    assert_eq!((game.heard(target), game.heard(bystander)), (vec!["hit", "flash"], vec![]));
    Ok(())
}

#[test]
fn a_wave_of_half_weight_carries_half_as_far_as_its_maker_is_seen() -> Outcome {
    let mut game = Game::new();
    let keen = Viewer::default().with_sense(Sense::SIGHT, 500.0);
    let (near, far) = (game.join_with([250.0, 0.0], keen), game.join_with([251.0, 0.0], keen));
    let figure = game.put([0.0, 0.0]);
    game.server.set_signal(figure, Some(Signal::sight(500.0)))?;

    game.server.emit(figure, game.kit.wave, b"wave")?;
    game.server.emit(figure, game.kit.say, b"shout")?;
    game.tick();

    assert_eq!((game.heard(near), game.heard(far)), (vec!["wave", "shout"], vec!["shout"]));
    Ok(())
}

#[test]
fn a_shot_is_heard_where_its_shooter_is_not_seen() -> Outcome {
    let mut game = Game::new();
    let listener = game.join_with(HERE, Viewer::default().with_sense(Sense::HEARING, 300.0));
    let (deaf, shooter) = (game.join(HERE), game.put(FAR));

    let bang = Place::new(game.map, FAR, Signal::default().with(Sense::HEARING, 300.0));
    game.server.emit_at(bang, game.kit.say, b"bang")?;
    game.tick();

    let origin = Origin::Place { map: game.map, position: [FAR[0], FAR[1], 0.0] };
    assert_eq!(game.client(listener).events, [(game.kit.say, origin, b"bang".to_vec())]);
    assert!(game.heard(deaf).is_empty() && game.presence(listener, shooter) == Presence::Unknown);
    Ok(())
}

#[test]
fn an_emission_reaches_only_its_target_and_never_the_session_left_out() -> Outcome {
    let mut game = Game::new();
    let [speaker, friend, outsider] = [(); 3].map(|()| game.join(HERE));
    let party = game.server.create_group()?;
    game.server.join(speaker.session, party)?;
    game.server.join(friend.session, party)?;

    game.server.emit(speaker.body, game.kit.say.to(party).except(speaker.session), b"psst")?;
    game.tick();

    assert_eq!([speaker, friend, outsider].map(|player| game.heard(player).len()), [0, 1, 0]);
    Ok(())
}

#[test]
fn a_watcher_reports_who_comes_near_and_who_goes() -> Outcome {
    let mut game = Game::new();
    let (guard, visitor, _without_a_signal) = (game.put(HERE), game.put(FAR), game.put(NEAR));
    game.server.set_signal(visitor, Some(Signal::sight(10.0)))?;
    game.server.add_watcher(guard, Viewer::default())?;
    let report = |game: &mut Game| {
        game.tick();
        let watch = game.server.watcher(guard).unwrap();
        [watch.entered(), watch.current(), watch.left()].map(<[_]>::to_vec)
    };
    assert_eq!(report(&mut game), [vec![], vec![], vec![]]);

    game.server.set_position(visitor, NEAR)?;
    assert_eq!(report(&mut game), [vec![visitor], vec![visitor], vec![]]);
    assert_eq!(report(&mut game), [vec![], vec![visitor], vec![]]);

    game.server.despawn(visitor)?;
    assert_eq!(report(&mut game), [vec![], vec![], vec![visitor]]);
    Ok(())
}

#[test]
fn a_scout_lifts_the_fog_for_its_team_alone() -> Outcome {
    let mut game = Game::new();
    let (ally, enemy, scout, camp) = (game.join(HERE), game.join(HERE), game.put(FAR), game.put(FAR));
    let team = game.server.create_group()?;
    game.server.join(ally.session, team)?;
    game.server.add_group_viewer(team, scout, Viewer::default())?;
    game.tick();
    assert!(game.sees(ally, scout) && game.sees(ally, camp));
    assert!(!game.sees(enemy, scout) && !game.sees(enemy, camp));

    game.server.leave(ally.session, team)?;
    game.tick();
    assert!(!game.sees(ally, scout) && !game.sees(ally, camp));
    Ok(())
}

#[test]
fn a_wall_stops_an_event_only_for_the_senses_that_walls_block() -> Outcome {
    for blocked in [Sense::SIGHT, Sense::HEARING, Sense::SMELL] {
        let mut game = Game::with(|config| config.walls_block = vec![blocked]);
        let keen = Viewer::default().with_sense(Sense::HEARING, 20.0).with_sense(Sense::SMELL, 20.0);
        let player = game.join_with(HERE, keen);
        (-20..20).try_for_each(|y| game.server.set_opaque(game.map, [7, y], true))?;

        let signs = [(Sense::SIGHT, "flash"), (Sense::HEARING, "bang"), (Sense::SMELL, "smoke")];
        for (sense, sign) in signs {
            let place = Place::new(game.map, [10.0, 4.0], Signal::default().with(sense, 20.0));
            game.server.emit_at(place, game.kit.spark, sign.as_bytes())?;
        }
        game.tick();

        let passing = signs.into_iter().filter(|&(sense, _)| sense != blocked).map(|(_, sign)| sign);
        assert_eq!(game.heard(player), Vec::from_iter(passing));
    }
    Ok(())
}
