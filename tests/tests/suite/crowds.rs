//! Thousands of entities on the move, over a lossy link. Whole rows of chunks enter and leave, and frames are long.

use purview::{Entity, Mask};

use crate::game::*;

/// Sixty to a chunk, either side of the origin, with a player who runs through them and back.
struct Crowd {
    game: Game,
    player: Player,
    walkers: Vec<Entity>,
    /// Among them, in the layer of ghosts.
    hidden: Vec<Entity>,
    ticks: usize,
}

fn place(number: usize, tick: usize) -> [f32; 2] {
    let spread = |factor: usize, across: usize| (number * factor % (across * 16)) as f32 / 16.0;
    let pace = |period: usize| (number % period) as f32 * 0.1 - 0.25;
    [spread(389, 112) - 56.0 + pace(6) * tick as f32, spread(167, 24) - 12.0 + pace(7) * (tick % 9) as f32]
}

impl Crowd {
    fn new(position_step: f32, frame_bytes: u32) -> Outcome<Self> {
        let mut game = Game::with(|config| {
            (config.position_step, config.compress_above, config.frame_bytes) =
                (position_step, 0, frame_bytes);
            (config.new_budget, config.detached_cap) = (150, 600);
        });
        let player = game.join(HERE);
        let walkers = Vec::from_iter((0..2500).map(|number| game.put(place(number, 0))));
        walkers.iter().zip(0..).for_each(|(&walker, health)| game.set_health(walker, health));
        let hidden = Vec::from_iter((0..40).map(|_| game.put(FAR)));
        hidden.iter().try_for_each(|&ghost| game.server.set_mask(ghost, GHOST))?;
        Ok(Self { game, player, walkers, hidden, ticks: 0 })
    }

    /// Gives the frame.
    fn step(&mut self) -> Outcome<Vec<u8>> {
        self.ticks += 1;
        let (tick, server) = (self.ticks, &mut self.game.server);
        server.set_positions(
            &self.walkers,
            &Vec::from_iter((0..self.walkers.len()).map(|number| place(number, tick))),
        )?;
        server.set_position(self.player.body, [(tick % 40).abs_diff(20) as f32 * 3.0 - 30.0, 0.0])?;
        server.set_rotation(self.walkers[tick * 31], tick as f32)?;
        self.game.set_health(self.walkers[tick * 29], 0);
        self.game.tick_over(
            [Link::Good, Link::LosesAcks, Link::LosesFrames, Link::LosesAcks, Link::Good][tick % 5],
        );
        Ok(self.game.client(self.player).frame.clone())
    }
}

const STEPS: [f32; 3] = [0.0, 1.0 / 256.0, 1.0 / 1024.0];

#[test]
fn a_player_who_runs_through_a_crowd_has_it_exactly() -> Outcome {
    for step in STEPS {
        let (mut crowd, mut totals) = (Crowd::new(step, 0)?, [0; 3]);
        for tick in 1..=70 {
            let length = crowd.step()?.len();
            assert!(tick % 5 == 2 || crowd.game.is_exact(crowd.player), "tick {tick} with a step of {step}");
            let stats = crowd.game.server.session(crowd.player.session)?.stats();
            totals = [totals[0].max(length), totals[1].max(stats.left), totals[2] + stats.forgotten];
        }
        let [longest, most_left, forgotten] = totals;
        assert!(longest > 5000 && most_left > 100 && forgotten > 100, "{totals:?}");
    }
    Ok(())
}

#[test]
fn a_long_frame_stays_valid_under_a_byte_budget_and_once_compression_is_turned_on() -> Outcome {
    let mut crowd = Crowd::new(1.0 / 256.0, 5000)?;
    let mut held_back = 0;
    for _ in 0..40 {
        crowd.step()?;
        held_back += crowd.game.server.session(crowd.player.session)?.stats().held_back;
    }
    crowd.game.configure(|config| (config.frame_bytes, config.compress_above) = (0, 1))?;
    (0..10).try_for_each(|_| crowd.step().map(drop))?;

    assert!(held_back > 0 && crowd.game.is_exact(crowd.player));
    Ok(())
}

#[test]
fn ghosts_that_run_with_a_crowd_change_no_byte() -> Outcome {
    STEPS.into_iter().try_for_each(|step| {
        assert_same_bytes(|haunted| {
            let mut crowd = Crowd::new(step, 0)?;
            let frames = (0..30).map(|tick| {
                let places =
                    (0..crowd.hidden.len()).map(|number| if haunted { place(number, tick) } else { FAR });
                crowd.game.server.set_positions(&crowd.hidden, &Vec::from_iter(places))?;
                crowd.step()
            });
            frames.collect()
        })
    })
}

/// A visible entity moves in the same chunk on the same ticks.
#[test]
fn a_ghost_that_keeps_pacing_one_chunk_stays_hidden() -> Outcome {
    assert_same_bytes(|haunted| {
        let mut game = Game::with(|config| config.compress_above = 0);
        let (player, guard, ghost) =
            (game.join(HERE), game.put(NEAR), game.put(if haunted { NEAR } else { FAR }));
        game.server.set_mask(ghost, Mask::DEFAULT | GHOST)?;
        let frames = (0..150).map(|tick| {
            let pacing = if haunted { &[guard, ghost][..] } else { &[guard] };
            game.server.set_positions(pacing, &vec![[1.0 + (tick % 5) as f32, 2.0]; pacing.len()])?;
            game.tick();
            Ok(game.client(player).frame.clone())
        });
        frames.collect()
    })
}
