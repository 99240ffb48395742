//! The game's hooks, and what a panic in one leaves behind.

use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};

use purview::Change::*;
use purview::{Error, Expansion, Hooks, Mask, Sensing, Session, Signal, Stage};

use crate::game::*;

#[test]
fn what_the_expand_hook_adds_lasts_one_tick() -> Outcome {
    let mut game = Game::new();
    let (player, radio, ghost) = (game.join(HERE), game.put(FAR), game.put(NEAR));
    let battery = game.put_on(radio);
    game.server.set_mask(ghost, GHOST)?;

    game.tick_with(Hooks::new().expand(&|_, out| {
        out.add(radio).unwrap();
        out.replace_mask(Mask::ALL);
    }));
    assert_eq!([radio, battery, ghost].map(|entity| game.sees(player, entity)), [true, false, true]);

    game.tick();
    assert!(!game.sees(player, radio) && !game.sees(player, ghost));
    Ok(())
}

#[test]
fn the_expand_hook_is_refused_a_stale_entity() -> Outcome {
    let mut game = Game::new();
    let (player, gone) = (game.join(HERE), game.put(FAR));
    game.server.despawn(gone)?;
    game.tick();
    let heir = game.put(FAR);

    game.tick_with(
        Hooks::new().expand(&|_, out| assert_eq!(out.add_subtree(gone), Err(Error::StaleEntity(gone)))),
    );

    assert!(!game.sees(player, heir));
    Ok(())
}

#[test]
fn the_filter_hook_hides_a_mob_in_the_brush_while_nothing_moves() -> Outcome {
    let mut game = Game::new();
    let (player, mob) = (game.join(HERE), game.put(NEAR));
    game.server.set_signal(mob, Some(Signal::sight(10.0)))?;
    game.tick();

    game.tick_with(Hooks::new().filter(&|sensing| sensing.entity != mob));
    assert_eq!(game.changes(player), [Left(mob)]);

    game.tick_with(Hooks::new().filter(&|_| true));
    assert_eq!(game.changes(player), [ReEntered(mob)]);
    Ok(())
}

#[test]
fn a_panic_in_any_hook_reaches_the_caller_and_the_next_tick_starts_every_client_afresh() -> Outcome {
    struct Bug;
    let expand = |_: Session, _: &mut Expansion| panic_any(Bug);
    let filter = |_: Sensing| panic_any(Bug);
    let stages =
        [Stage::Acks, Stage::Chunks, Stage::Changes, Stage::SharedSight, Stage::Sessions, Stage::Finish];
    let stages = stages.map(|fatal| {
        move |stage| {
            if stage == fatal {
                panic_any(Bug)
            }
        }
    });
    let hooks = stages.iter().map(|stage| Hooks::new().stage(stage));

    for hooks in hooks.chain([Hooks::new().expand(&expand), Hooks::new().filter(&filter)]) {
        let mut game = Game::new();
        let players = [(); 3].map(|()| game.join(HERE));
        let [mob, leaver, victim, guard] = [(); 4].map(|()| game.put(NEAR));
        game.server.set_signal(mob, Some(Signal::sight(10.0)))?;
        game.server.add_watcher(guard, Default::default())?;
        game.tick();

        game.set_health(mob, 1);
        game.server.set_position(leaver, FAR)?;
        game.server.despawn(victim)?;
        let panic = catch_unwind(AssertUnwindSafe(|| _ = game.server.tick_with(hooks))).unwrap_err();
        assert!(panic.is::<Bug>());

        let newcomer = game.put(NEAR);
        game.tick();
        for player in players {
            assert_eq!((game.replica(player).epoch(), game.health(player, mob)), (2, Some(1)));
            assert_eq!(
                [newcomer, leaver, victim].map(|entity| game.sees(player, entity)),
                [true, false, false]
            );
            assert!(game.is_exact(player));
        }
        assert_eq!(game.server.watcher(guard)?.current(), [mob]);
    }
    Ok(())
}

#[test]
fn the_stage_hook_hears_each_stage_in_order() {
    let (mut game, names) = (Game::new(), std::sync::Mutex::new(Vec::new()));
    game.tick_with(Hooks::new().stage(&|stage: Stage| names.lock().unwrap().push(stage.name())));

    assert_eq!(*names.lock().unwrap(), ["acks", "chunks", "changes", "shared_sight", "sessions", "finish"]);
}
