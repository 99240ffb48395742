//! Entities that move from one chunk into another.

use purview::Mask;

use crate::game::*;

const STEPS: [f32; 3] = [0.0, 1.0 / 256.0, 0.01];

/// A view reaches from cell -2 to cell 1 on each axis, so its edge is at 16.
#[test]
fn one_that_walks_into_view_looks_like_one_that_is_unmasked_there() -> Outcome {
    STEPS.into_iter().try_for_each(|step| {
        assert_same_bytes(|walks| {
            let mut game = Game::with(|config| config.position_step = step);
            let (player, guard) = (game.join([0.0, 0.0]), game.put([7.0, 1.0]));
            let stranger = game.put(if walks { [22.5, 1.0] } else { [15.5, 1.0] });
            game.server.set_mask(stranger, if walks { Mask::DEFAULT } else { GHOST })?;
            let mut frames = Vec::new();
            for tick in 0..12 {
                game.server.set_position(guard, [7.0 + (tick % 2 * 2) as f32, 1.0])?;
                if walks || tick > 7 {
                    game.server.set_position(stranger, [22.5 - tick as f32, 1.0])?;
                } else if tick == 7 {
                    game.server.set_mask(stranger, Mask::DEFAULT)?;
                }
                game.tick();
                assert!(game.is_exact(player));
                assert_eq!(game.sees(player, stranger), tick >= 7);
                frames.push(game.client(player).frame.clone());
            }
            Ok(frames)
        })
    })
}

/// The player may not read the gold, so writes to it must not change how the moves are sent.
#[test]
fn one_that_crosses_while_its_entry_is_in_flight_stays_exact_and_keeps_its_secrets() -> Outcome {
    STEPS.into_iter().try_for_each(|step| {
        assert_same_bytes(|spends| {
            let mut game = Game::with(|config| config.position_step = step);
            let (player, runner) = (game.join([0.0, 0.0]), game.put([40.0, 1.0]));
            let frames = (1..=14).map(|tick: u32| {
                game.server.set_position(runner, [40.0 - 5.0 * tick as f32, 1.0])?;
                game.server.set(runner, game.kit.gold, &if spends { tick } else { 0 })?;
                game.tick_over(if tick < 5 { Link::Good } else { Link::LosesAcks });
                assert!(game.is_exact(player), "tick {tick} with a step of {step}");
                Ok(game.client(player).frame.clone())
            });
            frames.collect()
        })
    })
}

#[test]
fn a_move_too_small_to_show_sends_nothing_even_across_a_border() -> Outcome {
    assert_same_bytes(|crosses| {
        let mut game = Game::with(|config| config.position_step = 1.0);
        let (player, snail) = (game.join([0.0, 0.0]), game.put([4.0, 1.0]));
        let frames = [5.0, 6.0, 7.0, 7.9, 8.1].into_iter().map(|x| {
            if x < 8.0 || crosses {
                game.server.set_position(snail, [x, 1.0])?;
            }
            game.tick();
            Ok(game.client(player).frame.clone())
        });
        frames.collect()
    })
}

/// The view reaches 400 chunks each way, and most leaps span more than 256.
#[test]
fn a_leap_of_hundreds_of_chunks_is_judged_by_a_view_as_wide() -> Outcome {
    let mut game = Game::with(|config| (config.priority_range, config.tier_ranges) = (6400.0, [6400.0; 4]));
    let (player, flea) = (game.join([0.0, 0.0]), game.put([1.0, 1.0]));
    for place in
        [[2.0, 1.0], [3100.0, 1.0], [3300.0, 1.0], [1.0, 1.0], [1.0, -3300.0], [-3100.0, 3100.0], [9e6, 0.0]]
    {
        game.server.set_position(flea, place)?;
        game.tick();
        assert_eq!(
            game.sees(player, flea),
            place.iter().all(|coordinate| coordinate.abs() < 3200.0),
            "at {place:?}"
        );
        assert!(game.is_exact(player));
    }
    Ok(())
}
