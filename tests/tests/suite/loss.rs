//! Lost frames, lost acks and epochs.

use purview::Change::*;
use purview::{AckError, Presence, Replica, Tick};
use purview_tests::sim::Dice;

use crate::game::*;

#[test]
fn an_entity_walked_away_from_and_back_to_is_present_whatever_was_lost() -> Outcome {
    use Link::*;
    let all_frames_lost = [LosesFrames, LosesFrames, LosesFrames];
    let only_the_leave_arrives = [Good, LosesFrames, LosesFrames];
    let the_leave_arrives_unacknowledged = [LosesAcks, LosesFrames, LosesFrames];
    for links in [all_frames_lost, only_the_leave_arrives, the_leave_arrives_unacknowledged, [LosesAcks; 3]] {
        let mut game = Game::new();
        let (player, statue) = (game.join(HERE), game.put(NEAR));
        game.set_health(statue, 9);
        game.tick();

        for (link, position) in links.into_iter().zip([FAR, FAR, HERE]) {
            game.server.set_position(player.body, position)?;
            game.server.tick();
            game.deliver(|_| link);
        }
        game.tick();

        assert!(game.sees(player, statue) && game.is_exact(player), "{links:?}");
    }
    Ok(())
}

#[test]
fn a_change_in_a_lost_frame_rides_in_the_next() -> Outcome {
    let mut game = Game::new();
    let (player, x, y) = (game.join(HERE), game.put(NEAR), game.put(NEAR));
    game.tick();

    game.set_health(x, 1);
    game.tick_over(Link::LosesFrames);
    game.set_health(y, 2);
    game.tick();

    assert_eq!([x, y].map(|entity| game.health(player, entity)), [Some(1), Some(2)]);
    Ok(())
}

#[test]
fn a_value_that_changes_back_is_restored_though_its_change_was_never_acknowledged() -> Outcome {
    let mut game = Game::new();
    let (player, lamp) = (game.join(HERE), game.put(NEAR));
    game.set_health(lamp, 1);
    game.tick();

    game.set_health(lamp, 2);
    game.tick_over(Link::LosesAcks);
    assert_eq!(game.health(player, lamp), Some(2));
    game.set_health(lamp, 1);
    game.tick();

    assert_eq!(game.health(player, lamp), Some(1));
    Ok(())
}

#[test]
fn a_client_that_falls_silent_under_heavy_spawning_costs_bounded_frames_and_recovers() -> Outcome {
    let mut game = Game::with(|config| (config.silence_limit, config.compress_above) = (30, 0));
    let (player, mut dice, mut alive) = (game.join(HERE), Dice::seeded(1), Vec::new());
    let mut largest_frame = |game: &mut Game, ticks: usize, links: &[Link]| -> Outcome<usize> {
        let mut largest = 0;
        for _ in 0..ticks {
            alive.extend((0..10).map(|_| game.put(NEAR)));
            while alive.len() > 100 {
                game.server.despawn(alive.swap_remove(dice.below(alive.len())))?;
            }
            game.tick_over(dice.pick(links));
            largest = largest.max(game.client(player).frame.len());
        }
        Ok(largest)
    };
    largest_frame(&mut game, 100, &[Link::Good, Link::LosesFrames])?;

    let early = largest_frame(&mut game, 100, &[Link::LosesAcks])?;
    let late = largest_frame(&mut game, 600, &[Link::LosesAcks])?;
    assert!(late < early * 3 / 2, "frames grew from {early} to {late} bytes");

    game.ticks(5);
    assert!(game.is_exact(player) && alive.iter().all(|&entity| game.sees(player, entity)));
    Ok(())
}

#[test]
fn asking_to_start_afresh_on_every_tick_is_served_once_per_cooldown() -> Outcome {
    let mut game = Game::with(|config| config.restart_cooldown = 10);
    let player = game.join(HERE);
    let mut opened_at = Vec::new();
    for tick in 1..=45 {
        game.tick_over(Link::LosesAcks);
        game.replica(player).request_restart();
        let ack = game.replica(player).ack();
        game.server.receive(player.session, &ack)?;
        if game.replica(player).epoch() > opened_at.len() as u64 {
            opened_at.push(tick);
        }
    }
    assert_eq!(opened_at, [1, 11, 21, 31, 41]);
    Ok(())
}

#[test]
fn an_ack_from_before_a_fresh_start_is_ignored() -> Outcome {
    let mut game = Game::with(|config| config.restart_cooldown = 1);
    let (player, thing) = (game.join(HERE), game.put(NEAR));
    game.tick();
    game.replica(player).request_restart();
    game.tick();
    let old_ack = game.replica(player).ack();
    game.tick_over(Link::LosesFrames);

    game.server.receive(player.session, &old_ack)?;
    assert_eq!(game.server.session(player.session)?.acknowledged(), None);
    game.tick();

    assert_eq!(game.replica(player).epoch(), 2);
    assert!(game.changes(player).contains(&Entered(thing)));
    Ok(())
}

#[test]
fn an_ack_for_a_tick_not_yet_sent_is_an_error_and_has_no_effect() -> Outcome {
    let (mut game, mut ahead) = (Game::new(), Game::new());
    let (player, twin) = (game.join(HERE), ahead.join(HERE));
    game.ticks(2);
    ahead.ticks(3);

    let refusal = game.server.receive(player.session, &ahead.replica(twin).ack());

    assert_eq!(refusal, Err(AckError::UnsentTick(Tick(3))));
    assert_eq!(game.server.session(player.session)?.acknowledged(), Some(Tick(2)));
    Ok(())
}

#[test]
fn a_client_that_has_lost_its_replica_gets_everything_again_by_asking() -> Outcome {
    let mut game = Game::with(|config| config.restart_cooldown = 1);
    let (player, thing) = (game.join(HERE), game.put(NEAR));
    game.ticks(3);

    *game.replica(player) = Replica::new(game.kit.schema.clone());
    let delta = game.client(player).frame.clone();
    assert!(game.replica(player).apply(&delta).is_err());
    game.replica(player).request_restart();
    let ack = game.replica(player).ack();
    game.server.receive(player.session, &ack)?;
    game.tick();

    assert!(game.sees(player, thing) && game.is_exact(player));
    Ok(())
}

#[test]
fn past_the_cap_the_entity_that_left_first_is_forgotten_and_later_enters_whole() -> Outcome {
    let mut game = Game::with(|config| config.detached_cap = 1);
    let (player, second, first) = (game.join(HERE), game.put(NEAR), game.put(NEAR));
    game.set_health(first, 3);
    game.tick();

    for entity in [first, second] {
        game.server.set_position(entity, FAR)?;
        game.tick();
    }
    assert_eq!(
        [first, second].map(|entity| game.presence(player, entity)),
        [Presence::Unknown, Presence::Detached]
    );

    game.server.set_position(first, NEAR)?;
    game.tick();
    assert_eq!(game.changes(player), [Entered(first), ComponentSet(first, game.kit.health.kind())]);
    Ok(())
}

#[test]
fn a_lower_cap_takes_effect_though_nothing_else_happens() -> Outcome {
    let mut game = Game::new();
    let (player, barrel) = (game.join(HERE), game.put(NEAR));
    game.tick();
    game.server.set_position(barrel, FAR)?;
    game.ticks(3);
    assert_eq!(game.server.session(player.session)?.stats().detached, 1);

    game.configure(|config| config.detached_cap = 0)?;
    game.tick();

    assert_eq!(game.changes(player), [Forgotten(barrel)]);
    Ok(())
}

#[test]
fn a_slot_reused_during_a_silence_never_mixes_its_owners() -> Outcome {
    let mut game = Game::new();
    let (player, first) = (game.join(HERE), game.put(NEAR));
    game.set_health(first, 1);
    game.tick();

    let mut owner = first;
    for _ in 0..100 {
        game.server.despawn(owner)?;
        game.tick_over(Link::LosesFrames);
        owner = game.put(NEAR);
    }
    game.tick();

    assert_eq!(owner.index(), first.index());
    assert_eq!(game.changes(player), [Entered(owner), Despawned(first)]);
    assert_eq!((game.presence(player, first), game.health(player, owner)), (Presence::Unknown, None));
    Ok(())
}

#[test]
fn ticks_count_on_past_every_power_of_two_with_acks_and_losses_straddling_it() -> Outcome {
    for power in [8, 16, 24, 31, 32, 33, 53, 63] {
        let first_tick = (1 << power) - 5;
        let mut game = Game::with(|config| config.first_tick = first_tick);
        let (player, clock) = (game.join(HERE), game.put(NEAR));
        for (health, link) in
            (0..).zip([Link::Good, Link::LosesAcks, Link::LosesFrames, Link::LosesAcks].repeat(4))
        {
            game.set_health(clock, health);
            game.tick_over(link);
            assert!(link == Link::LosesFrames || game.is_exact(player));
        }
        assert_eq!(
            (game.replica(player).epoch(), game.replica(player).tick()),
            (1, Some(Tick(first_tick + 15)))
        );
    }
    Ok(())
}

#[test]
fn an_entity_that_returns_after_an_age_and_leaves_again_unacknowledged_comes_back_right() -> Outcome {
    let mut game = Game::new();
    let (player, comet) = (game.join(HERE), game.put(NEAR));
    game.set_health(comet, 1);
    game.tick();
    game.server.set_position(comet, FAR)?;
    game.tick();
    game.server.remove_component(comet, game.kit.health)?;
    game.ticks(70_000);

    for position in [NEAR, FAR] {
        game.server.set_position(comet, position)?;
        game.tick_over(Link::LosesFrames);
    }
    game.tick();
    game.server.set_position(comet, NEAR)?;
    game.tick();

    assert!(game.sees(player, comet) && game.is_exact(player));
    Ok(())
}
