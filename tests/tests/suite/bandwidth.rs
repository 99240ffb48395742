//! The byte budget.

use purview::Change::*;
use purview::Entity;
use purview_tests::noise;
use purview_tests::sim::Dice;

use crate::game::*;

const FRAME_BYTES: usize = 400;

/// A player with a loaded view of 100 entities close by and 100 at its edge.
fn swarm() -> (Game, Player, Vec<Entity>) {
    let mut game = Game::with(|config| (config.frame_bytes, config.compress_above) = (FRAME_BYTES as u32, 0));
    let player = game.join(HERE);
    let swarm =
        Vec::from_iter([NEAR, [22.0, 20.0]].into_iter().flat_map(|at| [at; 100]).map(|at| game.put(at)));
    game.ticks(40);
    assert!(swarm.iter().all(|&entity| game.sees(player, entity)));
    (game, player, swarm)
}

/// Changes every entity on each of 200 ticks, and counts how often the player hears of each.
fn count_updates(game: &mut Game, player: Player, swarm: &[Entity]) -> Vec<usize> {
    let mut counts = vec![0; swarm.len()];
    for health in 0..200 {
        swarm.iter().for_each(|&entity| game.set_health(entity, health));
        game.tick();
        assert!(game.client(player).frame.len() <= FRAME_BYTES);
        for (count, &entity) in counts.iter_mut().zip(swarm) {
            *count += usize::from(game.health(player, entity) == Some(health));
        }
    }
    counts
}

#[test]
fn near_entities_are_updated_more_often_than_far_ones_and_none_starves() {
    let (mut game, player, swarm) = swarm();
    let counts = count_updates(&mut game, player, &swarm);

    let (near, far) = counts.split_at(100);
    assert!(near.iter().min() > far.iter().max(), "near {near:?}, far {far:?}");
    assert!(far.iter().all(|&count| count >= 5), "{far:?}");
}

#[test]
fn an_important_entity_is_updated_more_often_than_its_neighbours() -> Outcome {
    let (mut game, player, swarm) = swarm();
    game.server.set_importance(swarm[150], 8.0)?;
    let counts = count_updates(&mut game, player, &swarm);

    assert!(counts[150] > 2 * counts[151], "{counts:?}");
    Ok(())
}

#[test]
fn every_replica_becomes_exact_when_the_world_stops_even_over_a_lossy_link() -> Outcome {
    let (mut game, player, swarm) = swarm();
    let mut dice = Dice::seeded(5);
    let mut link = || dice.pick(&[Link::Good, Link::Good, Link::LosesFrames, Link::LosesAcks]);
    for health in 0..30 {
        swarm.iter().for_each(|&entity| game.set_health(entity, health));
        game.tick_over(link());
    }
    assert!(!game.is_exact(player));

    (0..60).for_each(|_| game.tick_over(link()));

    assert!(game.is_exact(player));
    Ok(())
}

#[test]
fn a_held_back_entity_is_never_a_mixture_of_two_ticks() -> Outcome {
    let (mut game, player, swarm) = swarm();
    let (start, mut held_back) = (game.server.last_tick().0, 0);
    for step in 1..=30 {
        for &entity in &swarm {
            game.set_health(entity, step);
            game.server.set_rotation(entity, step as f32)?;
        }
        game.tick();
        for held in swarm.iter().filter_map(|&entity| game.client(player).replica.get(entity)) {
            let of_step = held.tick().0.saturating_sub(start) as u32;
            assert_eq!((held.get(game.kit.health).unwrap_or(0), held.rotation()), (of_step, of_step as f32));
            held_back += usize::from(of_step < step);
        }
    }
    assert!(held_back > 0);
    Ok(())
}

#[test]
fn a_move_into_another_chunk_is_owed_if_the_frame_has_no_room_for_it() -> Outcome {
    let (mut game, player, swarm) = swarm();
    swarm[..199].iter().for_each(|&entity| game.set_health(entity, 1));
    game.server.set_position(swarm[199], [22.0, 12.0])?;
    game.tick();
    assert_eq!(game.replica(player).get(swarm[199]).map(|held| held.position()), Some([22.0, 20.0, 0.0]));

    game.ticks(20);

    assert!(game.is_exact(player));
    Ok(())
}

#[test]
fn an_entry_in_flight_has_its_entity_s_place_however_full_the_frame() -> Outcome {
    let (mut game, player, swarm) = swarm();
    let runner = game.put([17.0, 20.0]);
    game.tick_over(Link::LosesAcks);
    for x in [18.0, 19.0, 20.0] {
        swarm.iter().for_each(|&entity| game.set_health(entity, x as u32));
        game.server.set_position(runner, [x, 20.0])?;
        game.tick_over(Link::LosesAcks);

        assert!(game.server.session(player.session)?.stats().held_back > 0);
        assert_eq!(game.replica(player).get(runner).map(|held| held.position()), Some([x, 20.0, 0.0]));
    }
    Ok(())
}

#[test]
fn structure_goes_at_once_however_full_the_frame() -> Outcome {
    let (mut game, player, swarm) = swarm();
    let [adopted, despawned, masked] = [197, 198, 199].map(|index| swarm[index]);
    swarm.iter().for_each(|&entity| game.set_health(entity, 1));
    game.server.set_parent(adopted, Some(swarm[196]), ON_IT)?;
    game.server.despawn(despawned)?;
    game.server.set_mask(masked, GHOST)?;
    game.server.emit(player.body, game.kit.say, b"now")?;
    game.tick();

    let structure = [Reparented(adopted), Despawned(despawned), Left(masked)];
    assert!(structure.iter().all(|change| game.changes(player).contains(change)));
    assert_eq!(game.heard(player), ["now"]);
    assert!(game.server.session(player.session)?.stats().held_back > 0);
    Ok(())
}

#[test]
fn an_entity_larger_than_the_budget_still_arrives_and_is_still_updated() -> Outcome {
    let (mut game, player, swarm) = swarm();
    let (mural, label) = (game.put(NEAR), game.kit.label);
    for coat in [1, 2] {
        let paint = [coat; 10 * FRAME_BYTES];
        game.server.set_bytes(mural, label, &paint)?;
        for tick in 0..40 {
            swarm.iter().for_each(|&entity| game.set_health(entity, tick));
            game.tick();
        }
        assert_eq!(game.replica(player).get(mural).and_then(|held| held.bytes(label)), Some(&paint[..]));
    }
    Ok(())
}

#[test]
fn a_stream_of_entries_pauses_for_a_large_update_that_fits_a_frame() -> Outcome {
    let (mut game, player, swarm) = swarm();
    (0..2_000).for_each(|_| _ = game.put(NEAR));
    game.ticks(3);
    let (paint, label) = ([7; FRAME_BYTES * 3 / 4], game.kit.label);
    game.server.set_bytes(swarm[0], label, &paint)?;
    for _ in 0..4 {
        game.tick();
        assert!(game.client(player).frame.len() <= FRAME_BYTES);
    }

    assert_eq!(game.replica(player).get(swarm[0]).and_then(|held| held.bytes(label)), Some(&paint[..]));
    assert!(game.server.stats().entered > 0, "the entries should have gone on");
    Ok(())
}

#[test]
fn the_raw_length_of_a_frame_is_what_it_would_be_uncompressed() -> Outcome {
    let lengths = |compress_above| -> Outcome<_> {
        let mut game = Game::with(|config| config.compress_above = compress_above);
        // The last one's frame lies after another in memory.
        let players = [(); 100].map(|()| game.join(HERE));
        game.tick();
        let stats = game.server.session(players[99].session)?.stats();
        assert_eq!(stats.bytes, game.client(players[99]).frame.len());
        Ok((stats.bytes, stats.raw_bytes))
    };
    let ((plain, plain_raw), (compressed, compressed_raw)) = (lengths(0)?, lengths(1)?);

    assert!(compressed < plain);
    assert_eq!([plain_raw, compressed_raw], [plain; 2]);
    Ok(())
}

#[test]
fn a_far_update_gets_its_turn_though_structure_fills_every_frame_and_nearer_ones_come_and_go() -> Outcome {
    let mut game = Game::with(|config| config.frame_bytes = 1_200);
    let (player, wolf) = (game.join([0.0, 0.0]), game.put([15.0, 15.0]));
    game.ticks(3);
    let mut bullets = std::collections::VecDeque::new();
    for tick in 0..120 {
        game.server.set_bytes(player.body, game.kit.label, &purview_tests::noise(tick, 2_000))?;
        bullets.push_back(game.put([1.0, 1.0]));
        bullets.iter().for_each(|&bullet| game.set_health(bullet, tick as u32));
        if bullets.len() > 20 {
            game.server.despawn(bullets.pop_front().ok_or("no bullet")?)?;
        }
        if tick == 10 {
            game.server.set_position(wolf, [14.0, 15.0])?;
        }
        game.tick();
    }
    assert_eq!(game.replica(player).get(wolf).map(|held| held.position()), Some([14.0, 15.0, 0.0]));
    Ok(())
}

#[test]
fn compression_pauses_while_it_saves_little_but_not_for_a_much_longer_frame() -> Outcome {
    let mut game = Game::new();
    let (player, sign) = (game.join(HERE), game.put(NEAR));
    let mut is_compressed = |label: &[u8]| -> Outcome<bool> {
        game.server.set_bytes(sign, game.kit.label, label)?;
        game.tick();
        let stats = game.server.session(player.session)?.stats();
        Ok(stats.bytes < stats.raw_bytes)
    };
    // The tries are in the first frame, the third and the seventh, which is followed by a pause of seven.
    for seed in 0..7 {
        assert!(!is_compressed(&noise(seed, 2_000))?);
    }
    assert!(!is_compressed(&[1; 2_000])?);
    assert!(is_compressed(&[2; 5_000])?);
    assert!(is_compressed(&[3; 2_000])?);
    Ok(())
}
