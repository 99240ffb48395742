//! Entities that move in every tick arrive exactly, and their moves show nothing of what was hidden.

use purview::Change::*;
use purview::{Entity, Mask};

use crate::game::*;

/// Three entities that walk side by side near a player.
struct Walk {
    game: Game,
    player: Player,
    walkers: [Entity; 3],
    steps: u32,
    frames: Vec<Vec<u8>>,
}

impl Walk {
    /// The one in the middle starts with this mask.
    fn new(position_step: f32, mask: Mask) -> Outcome<Self> {
        let mut game =
            Game::with(|config| (config.position_step, config.compress_above) = (position_step, 0));
        let (player, walkers) = (game.join(HERE), [(); 3].map(|()| game.put(NEAR)));
        game.server.set_mask(walkers[1], mask)?;
        game.set_health(walkers[1], 1);
        game.ticks(2);
        Ok(Self { game, player, walkers, steps: 0, frames: Vec::new() })
    }

    fn place(&self, steps: u32) -> [f32; 2] {
        [1.0 + steps as f32 / 4.0, 2.0]
    }

    fn step(&mut self, link: Link) -> Outcome {
        self.steps += 1;
        let place = self.place(self.steps);
        self.game.server.set_positions(&self.walkers, &[place; 3])?;
        self.game.tick_over(link);
        self.frames.push(self.game.client(self.player).frame.clone());
        Ok(())
    }

    /// Shows the one in the middle, and walks on while its entry is in flight and after.
    fn unveil(mut self) -> Outcome<Vec<Vec<u8>>> {
        self.game.server.set_mask(self.walkers[1], Mask::DEFAULT)?;
        for link in [Link::LosesAcks, Link::LosesFrames, Link::LosesAcks, Link::Good, Link::Good] {
            self.step(link)?;
        }
        assert!(self.game.sees(self.player, self.walkers[1]) && self.game.is_exact(self.player));
        Ok(self.frames)
    }
}

const STEPS: [f32; 2] = [0.0, 1.0 / 256.0];

#[test]
fn where_an_entity_was_just_before_it_entered_changes_no_byte() -> Outcome {
    for (step, before) in
        STEPS.into_iter().flat_map(|step| [NEAR, [12.0, 4.0], FAR].map(|before| (step, before)))
    {
        assert_same_bytes(|moved| {
            let mut walk = Walk::new(step, GHOST)?;
            let place = if moved { before } else { walk.place(1) };
            walk.game.server.set_position(walk.walkers[1], place)?;
            walk.game.tick_over(Link::LosesAcks);
            walk.unveil()
        })?;
    }
    Ok(())
}

#[test]
fn a_write_just_before_an_entity_entered_does_not_change_how_its_walk_is_sent() -> Outcome {
    STEPS.into_iter().try_for_each(|step| {
        assert_same_bytes(|written| {
            let mut walk = Walk::new(step, GHOST)?;
            for health in [2, 1].into_iter().filter(|_| written) {
                walk.game.set_health(walk.walkers[1], health);
            }
            walk.step(Link::LosesAcks)?;
            walk.unveil()
        })
    })
}

#[test]
fn writes_to_a_secret_do_not_change_how_a_walk_is_sent() -> Outcome {
    STEPS.into_iter().try_for_each(|step| {
        assert_same_bytes(|written| {
            let mut walk = Walk::new(step, GHOST)?;
            walk.game.server.set_mask(walk.walkers[1], Mask::DEFAULT)?;
            for coins in 0..12 {
                if written && coins % 4 == 2 {
                    walk.game.server.set(walk.walkers[1], walk.game.kit.gold, &coins)?;
                }
                walk.step(if coins < 5 { Link::LosesAcks } else { Link::Good })?;
            }
            Ok(walk.frames)
        })
    })
}

#[test]
fn an_entry_in_flight_and_the_move_after_it_are_reported_as_one_difference() -> Outcome {
    let mut walk = Walk::new(0.0, GHOST)?;
    let newcomer = walk.walkers[1];
    walk.game.server.set_mask(newcomer, Mask::DEFAULT)?;
    let of_newcomer = |walk: &Walk| {
        let about = |change: &&_| matches!(**change, Entered(entity) | Moved(entity) if entity == newcomer);
        Vec::from_iter(walk.game.changes(walk.player).iter().filter(about).copied())
    };

    walk.step(Link::LosesFrames)?;
    walk.step(Link::LosesAcks)?;
    assert_eq!(of_newcomer(&walk), [Entered(newcomer)]);
    walk.step(Link::LosesAcks)?;
    assert_eq!(of_newcomer(&walk), [Moved(newcomer)]);
    assert!(walk.game.is_exact(walk.player));
    Ok(())
}

#[test]
fn a_walker_that_steps_back_to_where_it_set_out_is_sent_there() -> Outcome {
    let mut walk = Walk::new(0.0, Mask::DEFAULT)?;
    (0..4).try_for_each(|_| walk.step(Link::Good))?;
    walk.steps = 0;
    walk.game.set_health(walk.walkers[1], 7);
    walk.step(Link::Good)?;

    assert!(walk.game.is_exact(walk.player));
    Ok(())
}

#[test]
fn a_step_of_negative_zero_means_exact_positions() -> Outcome {
    assert_same_bytes(|negative| {
        let mut walk = Walk::new(if negative { -0.0 } else { 0.0 }, GHOST)?;
        walk.step(Link::Good)?;
        walk.unveil()
    })
}

/// Its earlier poses leave no trace, whether or not they had a height or a rotation.
#[test]
fn a_walker_enters_with_the_bytes_of_one_that_stood_there() -> Outcome {
    let forms =
        [([0.0; 3], 0.0), ([1.0, -2.0, 0.0], 0.0), ([3.0, 2.0, 700.0], 0.0), ([-9.0, 0.5, -1.0], 2.0)];
    for (step, (rested, entered)) in
        STEPS.into_iter().flat_map(|step| forms.map(|from| forms.map(|to| (step, (from, to)))).concat())
    {
        assert_same_bytes(|walked| {
            let mut game = Game::with(|config| (config.position_step, config.compress_above) = (step, 0));
            let first_owner = game.put(FAR);
            game.server.despawn(first_owner)?;
            game.tick();
            let (walker, player) = (game.put(FAR), game.join(FAR));
            game.set_health(walker, 5);
            let pose = |game: &mut Game, (position, rotation): ([f32; 3], f32)| {
                game.server.set_position(walker, position).and(game.server.set_rotation(walker, rotation))
            };
            pose(&mut game, if walked { rested } else { entered })?;
            game.ticks(3);
            pose(&mut game, if walked { ([2.0; 3], 1.0) } else { entered })?;
            game.tick();
            pose(&mut game, entered)?;
            game.server.set_position(player.body, HERE)?;
            game.tick();
            assert!(game.sees(player, walker) && game.is_exact(player));
            Ok(vec![game.client(player).frame.clone()])
        })?;
    }
    Ok(())
}
