//! Who enters first when more is wanted than a budget allows, and how events fare meanwhile.

use std::collections::VecDeque;

use purview::{Entity, Origin};
use purview_tests::noise;

use crate::game::*;

/// Spawns so many entities beside a player on each tick, which live for three ticks and use up the budget. Gives the tick in
/// which an entity of this importance enters, 12 m away, and the `longest_wait` of the tick before.
fn entry_behind_a_stream(per_tick: usize, frame_bytes: u32, importance: f32) -> Outcome<(u32, u32)> {
    let mut game = Game::with(|config| config.frame_bytes = frame_bytes);
    let player = game.join(HERE);
    game.tick();
    let chest = game.put([HERE[0] + 12.0, HERE[1]]);
    game.server.set_importance(chest, importance)?;
    game.server.set_bytes(chest, game.kit.label, &noise(0, 100))?;

    let (mut sparks, mut longest_wait) = (VecDeque::new(), 0);
    for tick in 1..=200 {
        for _ in 0..per_tick {
            let spark = game.put(NEAR);
            game.server.set_bytes(spark, game.kit.label, &noise(spark.index().into(), 100))?;
            sparks.push_back(spark);
        }
        for spark in sparks.drain(..sparks.len().saturating_sub(3 * per_tick)) {
            game.server.despawn(spark)?;
        }
        game.tick();
        if game.sees(player, chest) {
            return Ok((tick, longest_wait));
        }
        let stats = game.server.session(player.session)?.stats();
        assert_eq!(stats.waiting, 1 + sparks.iter().filter(|&&spark| !game.sees(player, spark)).count());
        longest_wait = stats.longest_wait;
    }
    Err("it never entered".into())
}

#[test]
fn an_important_entity_enters_ahead_of_a_stream_of_nearer_ones() -> Outcome {
    assert_eq!(entry_behind_a_stream(50, 0, 4.0)?, (1, 0));
    assert_eq!(entry_behind_a_stream(25, 2_000, 4.0)?, (1, 0));
    Ok(())
}

#[test]
fn an_ordinary_entity_waits_30_ticks_behind_a_stream_of_nearer_ones_and_the_stats_show_it() -> Outcome {
    assert_eq!(entry_behind_a_stream(50, 0, 1.0)?, (31, 30));
    assert_eq!(entry_behind_a_stream(25, 2_000, 1.0)?, (31, 30));
    Ok(())
}

/// Emits one event from each of 51 new entities, which is one more than may enter. Gives the sources of the events that
/// arrive, and the entities that enter.
fn chorus(is_reliable: bool) -> Outcome<(Vec<Origin>, Vec<Entity>)> {
    let mut game = Game::new();
    let player = game.join(HERE);
    game.tick();
    let mut singers = Vec::from_iter((0..51).map(|_| game.put(NEAR)));
    let kind = if is_reliable { game.kit.say } else { game.kit.spark };
    singers.iter().try_for_each(|&singer| game.server.emit(singer, kind, b"la"))?;
    game.tick();

    assert_eq!(game.client(player).events_lost, 0);
    singers.retain(|&singer| game.sees(player, singer));
    Ok((game.client(player).events.iter().map(|&(_, origin, _)| origin).collect(), singers))
}

#[test]
fn the_source_of_a_reliable_event_enters_whatever_the_budget() -> Outcome {
    let (sources, entered) = chorus(true)?;
    assert_eq!(entered.len(), 51);
    assert_eq!(sources, Vec::from_iter(entered.into_iter().map(Origin::Entity)));
    Ok(())
}

#[test]
fn an_unreliable_event_is_dropped_if_its_source_still_waits() -> Outcome {
    let (sources, entered) = chorus(false)?;
    assert_eq!(entered.len(), 50);
    assert_eq!(sources, Vec::from_iter(entered.into_iter().map(Origin::Entity)));
    Ok(())
}

#[test]
fn a_load_under_a_byte_budget_leaves_room_for_each_tick_s_event() -> Outcome {
    for is_reliable in [true, false] {
        let mut game = Game::with(|config| (config.frame_bytes, config.compress_above) = (1_200, 0));
        let player = game.join(HERE);
        let kind = if is_reliable { game.kit.say } else { game.kit.spark };
        for seed in 0..1_000 {
            let entity = game.put(NEAR);
            game.server.set_bytes(entity, game.kit.label, &noise(seed, 30))?;
        }

        for tick in 0..30 {
            game.server.emit(player.body, kind, &[b'.'; 200])?;
            game.tick();
            let length = game.client(player).frame.len();
            assert!((1_100..=1_200).contains(&length), "{length} bytes in frame {tick}");
            assert_eq!(game.heard(player), [".".repeat(200)]);
        }
    }
    Ok(())
}

#[test]
fn an_entity_larger_than_the_byte_budget_enters_though_free_entries_never_stop() -> Outcome {
    let mut game = Game::with(|config| config.frame_bytes = 1_200);
    let player = game.join(HERE);
    game.tick();
    let mural = game.put(NEAR);
    game.server.set_bytes(mural, game.kit.label, &noise(0, 2_000))?;

    for tick in 0..=30 {
        let notice = game.server.spawn_in_null_space()?;
        game.server.force(notice, player.session)?;
        game.tick();
        assert_eq!(game.sees(player, mural), tick == 30, "in tick {tick}");
    }
    Ok(())
}
