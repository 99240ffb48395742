//! Under protocol 2 a load fills the byte budget, and what is too large for it travels in pieces.

use purview::{Entity, Presence};
use purview_tests::noise;

use crate::game::*;

const LATE: Link = Link::RoundTrip(8);

#[test]
fn a_load_uses_the_whole_budget_whatever_the_round_trip() {
    let mut game = Game::second(|config| config.frame_bytes = 2_000);
    let player = game.join(HERE);
    for seed in 0..2_000 {
        let thing = game.put(NEAR);
        game.set_label(thing, &noise(seed, 200));
    }

    let lengths = game.frame_lengths(player, LATE, 300);

    assert!(game.is_exact(player) && game.stats(player).waiting == 0);
    assert!(lengths.iter().all(|&length| length <= 2_000));
}

/// A player with a budget of 1,200 bytes, twenty walkers, and a mural of 64 KB that has not been ticked yet.
fn gallery() -> (Game, Player, [Entity; 20], Entity) {
    let mut game = Game::second(|config| config.frame_bytes = 1_200);
    let (player, walkers) = (game.join(HERE), [(); 20].map(|()| game.put(NEAR)));
    game.frame_lengths(player, LATE, 10);
    let mural = game.put(NEAR);
    game.set_label(mural, &noise(0, 64_000));
    (game, player, walkers, mural)
}

#[test]
fn a_large_value_comes_whole_within_the_budget_while_walkers_keep_moving() -> Outcome {
    let (mut game, player, walkers, mural) = gallery();
    for (old, new) in [(None, noise(0, 64_000)), (Some(noise(0, 64_000)), noise(1, 64_000))] {
        game.set_label(mural, &new);
        for tick in 0..80 {
            let place = [tick as f32 / 16.0, 1.0, 0.0];
            game.server.set_positions(&walkers, &[place; 20])?;
            game.tick_over(LATE);

            let (client, label) = (game.client(player), game.label(player, mural));
            assert!(client.frame.len() <= 1_200);
            assert!(walkers.iter().all(|&walker| client.replica.get(walker).unwrap().position() == place));
            assert!(label == old.as_deref() || label == Some(&new));
        }
        assert!(game.is_exact(player) && game.sees(player, mural));
    }
    Ok(())
}

#[test]
fn a_large_change_of_a_forced_entity_keeps_to_the_budget_too() {
    let (mut game, player, ..) = gallery();
    let tiles = noise(1, 64_000);
    game.set_label(game.map, &tiles);
    game.set_label(player.body, &tiles[..5_000]);

    assert!(game.frame_lengths(player, LATE, 200).iter().all(|&length| length <= 1_200));

    assert_eq!(game.label(player, game.map), Some(&tiles[..]));
    assert!(game.is_exact(player));
}

#[test]
fn pieces_get_through_a_link_that_loses_one_frame_in_four() {
    let (mut game, player, _, mural) = gallery();
    for tick in 0..600 {
        game.tick_over(if tick % 4 == 0 { Link::LosesFrames } else { Link::Good });
        assert!(game.client(player).frame.len() <= 1_200);
    }
    assert_eq!(game.label(player, mural), Some(&noise(0, 64_000)[..]));
}

#[test]
fn a_large_value_that_changes_in_every_tick_still_arrives() {
    let (mut game, player, _, mural) = gallery();
    game.frame_lengths(player, LATE, 80);
    let mut shown = Vec::new();
    for seed in 1..300 {
        game.set_label(mural, &noise(seed, 64_000));
        game.tick_over(LATE);
        assert!(game.client(player).frame.len() <= 1_200);
        shown.extend(game.changes(player).first().and(game.label(player, mural)).map(<[u8]>::to_vec));
    }
    assert!(shown.len() >= 3);
    assert!(
        shown
            .iter()
            .all(|label| (1..300).any(|seed| noise(seed, 8) == label[..8] && noise(seed, 64_000) == *label))
    );
}

#[test]
fn a_change_just_after_an_entry_in_pieces_is_sent_once_and_undoes_no_later_one() {
    let (mut game, player, _, mural) = gallery();
    while !game.sees(player, mural) {
        game.tick_over(LATE);
    }
    game.set_label(mural, &noise(1, 1_500));
    game.tick_over(LATE);
    game.set_label(mural, b"small");

    for tick in 0..60 {
        game.set_health(mural, tick);
        game.tick_over(LATE);
        assert!(game.stats(player).transfers <= 1);
    }
    assert_eq!(game.label(player, mural), Some(&b"small"[..]));
}

#[test]
fn pieces_get_through_however_late_the_acks_are() {
    let (mut game, player, _, mural) = gallery();
    game.configure(|config| config.silence_limit = 1_000).unwrap();
    game.frame_lengths(player, Link::RoundTrip(400), 4_000);
    assert_eq!(game.label(player, mural), Some(&noise(0, 64_000)[..]));
}

#[test]
fn no_further_piece_is_sent_of_what_has_been_hidden() -> Outcome {
    let (mut game, player, _, mural) = gallery();
    game.frame_lengths(player, LATE, 10);
    assert!(game.kit.schema.weigh(&game.client(player).frame)?.pieces > 1_000);
    assert_eq!(game.stats(player).transfers, 1);

    game.server.set_mask(mural, GHOST)?;

    assert!(game.frame_lengths(player, LATE, 80).iter().all(|&length| length < 20));
    assert_eq!(game.presence(player, mural), Presence::Unknown);
    Ok(())
}
