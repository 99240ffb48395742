//! The sentences of `explain`. The simulation checks the reasons behind them.

use purview::{Audience, Entity, Sense, Signal, Viewer};

use crate::game::*;

/// What is said of entity 2, which is 3 m from the player, entity 1, once `prepare` has been done to it.
fn sentence(prepare: impl FnOnce(&mut Game, Entity) -> purview::Result<()>) -> Outcome<String> {
    let mut game = Game::new();
    let player = game.join_with(HERE, Viewer::default().with_sense(Sense::SMELL, 9.0));
    let thing = game.put([7.0, 4.0]);
    prepare(&mut game, thing)?;
    game.tick();
    Ok(game.server.explain(player.session, thing)?.reason.to_string())
}

#[test]
fn a_square_is_given_with_the_chunk_and_how_they_meet() -> Outcome {
    let square = "viewer 1v0's square for tier 2, from (-2, -2) to (2, 2)";
    let beyond = |extent: f32| {
        sentence(|game, thing| {
            game.server.set_position(thing, [25.0, 4.0])?;
            game.server.set_extent(thing, extent)
        })
    };

    assert_eq!(sentence(|_, _| Ok(()))?, format!("its chunk (0, 0) is in {square}"));
    assert_eq!(beyond(0.0)?, format!("its chunk (3, 0) is outside {square}"));
    assert_eq!(beyond(2.0)?, format!("its chunk (3, 0) reaches by an extent into {square}"));
    Ok(())
}

#[test]
fn a_sense_is_named_with_the_distance_and_its_reach() -> Outcome {
    let with = |sense: Sense, radius: f32| {
        sentence(|game, thing| game.server.set_signal(thing, Some(Signal::default().with(sense, radius))))
    };
    let distance = "entity 2v0 is 3.0 from viewer 1v0";

    assert_eq!(with(Sense::SIGHT, 2.0)?, format!("{distance}, whose sight picks it up within 2.0"));
    assert_eq!(with(Sense::SMELL, 50.0)?, format!("{distance}, whose smell picks it up within 9.0"));
    assert_eq!(with(Sense::HEARING, 5.0)?, format!("{distance}, and has no signal for any of its senses"));
    Ok(())
}

#[test]
fn a_mask_or_an_audience_is_given_with_what_the_session_lacks() -> Outcome {
    let masked = sentence(|game, thing| game.server.set_mask(thing, ghost_eyes().mask()))?;
    let limited = |audience| sentence(|game, thing| game.server.set_audience(thing, audience));

    assert_eq!(masked, "its mask is 0b11, and the viewer's, 0b1, lacks 0b10");
    assert_eq!(limited(Audience::Team)?, "entity 2v0 is limited to its team");
    assert_eq!(limited(Audience::Owner)?, "entity 2v0 is limited to its owner");
    Ok(())
}
