//! Components that hold entities.

use purview::{Audience, Change, Entity, Error, FrameError, Replica, Schema, Signal, limits};

use crate::game::*;

fn targets(game: &Game, player: Player, holder: Entity) -> Vec<Entity> {
    game.client(player).replica.get(holder).unwrap().links(game.kit.target).to_vec()
}

#[test]
fn a_dog_names_the_thief_that_it_follows_only_while_he_is_present() -> Outcome {
    let mut game = Game::second(|_| {});
    let (guard, dog, thief) = (game.join(HERE), game.put(NEAR), game.put([9.0, 4.0]));
    game.server.set_signal(thief, Some(Signal::sight(2.0)))?;
    game.server.set_links(dog, game.kit.target, &[thief, guard.body])?;
    game.tick();
    assert_eq!(targets(&game, guard, dog), [guard.body]);

    game.server.set_position(thief, NEAR)?;
    game.tick();
    assert_eq!(targets(&game, guard, dog), [thief, guard.body]);
    assert_eq!(game.changes(guard), [Change::Relinked(dog, game.kit.target), Change::Entered(thief)]);

    game.server.set_position(thief, FAR)?;
    game.tick_over(Link::LosesFrames);
    game.ticks(3);
    assert_eq!(targets(&game, guard, dog), [guard.body]);
    Ok(())
}

#[test]
fn whom_a_dog_follows_among_the_hidden_changes_no_byte() -> Outcome {
    assert_same_bytes(|follows| {
        let mut game = Game::second(|config| (config.frame_bytes, config.rates) = (200, vec![(0.0, 3)]));
        let (guard, dog, thieves) = (game.join(HERE), game.put([12.0, 4.0]), [FAR; 3].map(|at| game.put(at)));
        let mut frames = Vec::new();
        for tick in 0..20 {
            game.server.set_position(dog, [12.0, tick as f32 / 4.0])?;
            if follows {
                game.server.set_links(dog, game.kit.target, &thieves[tick % 4..])?;
                game.server.set_links(thieves[0], game.kit.target, &[dog, guard.body][tick % 3..])?;
            }
            game.tick_over(if tick % 5 == 2 { Link::LosesFrames } else { Link::Good });
            frames.push(game.client(guard).frame.clone());
        }
        Ok(frames)
    })
}

#[test]
fn a_link_goes_when_its_target_despawns_and_never_names_the_next_in_that_slot() -> Outcome {
    let mut game = Game::second(|_| {});
    let (guard, dog, bone) = (game.join(HERE), game.put(NEAR), game.put(NEAR));
    game.server.set_links(dog, game.kit.target, &[bone])?;
    game.tick();

    game.server.despawn(bone)?;
    game.tick_over(Link::LosesFrames);
    let stone = game.put(NEAR);
    game.ticks(3);

    assert_eq!((stone.index(), game.sees(guard, stone)), (bone.index(), true));
    assert_eq!(targets(&game, guard, dog), []);
    assert_eq!(game.server.entity(dog)?.links(game.kit.target), []);
    Ok(())
}

#[test]
fn a_load_of_linked_entities_keeps_to_the_byte_budget() -> Outcome {
    let mut game = Game::second(|config| (config.frame_bytes, config.new_budget) = (300, 200));
    let (player, pack) = (game.join(HERE), Vec::from_iter((0..300).map(|_| game.put(NEAR))));
    for (at, &wolf) in pack.iter().enumerate() {
        game.server.set_links(wolf, game.kit.target, &[1, 7, 150].map(|ahead| pack[(at + ahead) % 300]))?;
    }
    let lengths = game.frame_lengths(player, Link::RoundTrip(4), 60);

    assert!(lengths.iter().all(|&length| length <= 300), "{lengths:?}");
    assert!(pack.iter().all(|&wolf| targets(&game, player, wolf).len() == 3));
    Ok(())
}

#[test]
fn a_bad_link_is_refused_and_changes_nothing() -> Outcome {
    let mut game = Game::second(|_| {});
    let ([dog, bone, gone], kit) = ([NEAR; 3].map(|at| game.put(at)), game.kit.clone());
    let server = &mut game.server;
    server.set_links(dog, kit.target, &[bone])?;
    server.despawn(gone)?;

    assert_eq!(server.set_links(dog, kit.target, &[dog, gone]), Err(Error::StaleEntity(gone)));
    assert!(matches!(server.set_links(dog, kit.target, &[dog; limits::LINKS + 1]), Err(Error::Limit { .. })));
    assert_eq!(
        server.set_links(dog, kit.label, &[dog]).unwrap_err().to_string(),
        r#""label" holds bytes, not links"#
    );
    assert_eq!(
        server.set_bytes(dog, kit.target, b"").unwrap_err().to_string(),
        r#""target" holds links, not bytes"#
    );
    assert_eq!(server.entity(dog)?.links(kit.target), [bone]);

    let mut game = Game::new();
    assert_eq!(game.server.set_links(game.map, kit.target, &[]), Err(Error::NeedsProtocol2("a link")));
    Ok(())
}

#[test]
fn an_older_client_passes_over_links_unless_it_has_bytes_by_their_name() -> Outcome {
    let mut game = Game::second(|_| {});
    let player = game.join(HERE);
    game.server.set_links(player.body, game.kit.target, &[game.map])?;
    game.tick();
    let (frame, mut clashing) = (&game.client(player).frame, Schema::new());
    clashing.bytes_component("target", Audience::Everyone)?;

    assert_eq!(
        Replica::new(Schema::new()).apply(frame)?.changes(),
        [game.map, player.body].map(Change::Entered)
    );
    let error = Replica::new(clashing).apply(frame).unwrap_err();
    assert!(matches!(error, FrameError::KindContents { .. }) && error.to_string().contains(r#""target""#));
    Ok(())
}
