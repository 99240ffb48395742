//! Under protocol 2 a pose is packed, and a component that changes in part travels as the parts that changed.

use std::f32::consts::TAU;

use purview::Change;
use purview_tests::noise;

use crate::game::*;

#[test]
fn one_byte_of_a_large_component_costs_a_few() {
    for link in [Link::Good, Link::RoundTrip(8)] {
        let mut game = Game::second(|_| {});
        let (player, board, mut cells) = (game.join(HERE), game.put(NEAR), noise(1, 4_096));
        game.set_label(board, &cells);
        game.frame_lengths(player, link, 10);

        for tick in 0..200 {
            cells[tick * 1_237 % 4_096] ^= 0xff;
            game.set_label(board, &cells);
            game.tick_over(link);
            assert!(game.client(player).frame.len() <= 60);
            assert_eq!(game.label(player, board), Some(&cells[..]));
            assert_eq!(game.changes(player), [Change::ComponentSet(board, game.kit.label)]);
        }
    }
}

#[test]
fn a_value_that_grows_or_shrinks_at_its_end_costs_what_it_gained() {
    let mut game = Game::second(|_| {});
    let (player, log, text) = (game.join(HERE), game.put(NEAR), noise(1, 2_000));
    game.set_label(log, &text[..1_000]);
    game.tick();

    for length in [1_010, 1_030, 500, 520] {
        game.set_label(log, &text[..length]);
        game.tick();
        assert!(game.client(player).frame.len() <= 50);
        assert_eq!(game.label(player, log), Some(&text[..length]));
    }
}

#[test]
fn a_byte_that_changes_and_changes_back_reaches_a_client_that_saw_only_the_first() {
    let mut game = Game::second(|_| {});
    let (player, board, before) = (game.join(HERE), game.put(NEAR), noise(1, 100));
    game.set_label(board, &before);
    game.ticks(3);
    game.set_label(board, &[&[!before[0]], &before[1..]].concat());
    game.tick_over(Link::LosesAcks);

    game.set_label(board, &before);
    game.tick_over(Link::LosesFrames);
    game.ticks(3);

    assert_eq!(game.label(player, board), Some(&before[..]));
}

/// The two stories end in the same value, by way of others that the player must not learn of.
#[test]
fn what_a_value_was_while_it_was_hidden_shapes_no_patch() -> Outcome {
    for has_met in [false, true] {
        assert_same_bytes(|has_past| {
            let mut game = Game::second(|config| config.rates = vec![(1.0, 3)]);
            let (player, mut frames) = (game.join(HERE), Vec::new());
            let (diary, mut text) = (game.put(if has_met { NEAR } else { FAR }), noise(1, 200));
            game.set_label(diary, &text);
            game.ticks(5);
            game.server.set_position(diary, FAR)?;
            for tick in 0..40 {
                match tick {
                    ..10 if has_past => {
                        game.set_label(diary, &[&text[..tick * 9], &[7], &text[tick * 9..]].concat())
                    }
                    ..10 => {}
                    _ => {
                        text[tick * 3] ^= 1;
                        game.set_label(diary, &text);
                    }
                }
                if tick == 12 {
                    game.server.set_position(diary, [12.0, 4.0])?;
                }
                game.tick_over(if tick % 5 == 3 { Link::LosesFrames } else { Link::Good });
                frames.push(game.client(player).frame.clone());
            }
            game.ticks(9);
            assert_eq!(game.label(player, diary), Some(&text[..]));
            Ok(frames)
        })?;
    }
    Ok(())
}

#[test]
fn a_move_with_a_height_and_a_heading_takes_ten_bytes_with_its_id() -> Outcome {
    let mut game = Game::second(|config| (config.chunk_size, config.new_budget) = (32.0, 200));
    (0..100_000).for_each(|_| _ = game.put(FAR));
    let (player, walkers) = (game.join(HERE), [(); 100].map(|()| game.put(NEAR)));
    let idle = game.frame_lengths(player, Link::Good, 3)[2];

    for (at, &walker) in walkers.iter().enumerate() {
        game.server
            .set_position(walker, [at as f32 * 0.31, 31.0 - at as f32 * 0.3, at as f32 * 7.7 - 300.0])?;
        game.server.set_rotation(walker, at as f32)?;
    }
    game.tick();

    let origin = 3;
    assert_eq!(game.client(player).frame.len(), idle + origin + 100 * 10);
    assert!(game.is_exact(player));
    for (at, &walker) in walkers.iter().enumerate() {
        let error = (game.client(player).replica.get(walker).unwrap().rotation() - at as f32).rem_euclid(TAU);
        assert!(error.min(TAU - error) <= TAU / 2_048.0 + 1e-5);
    }
    Ok(())
}
