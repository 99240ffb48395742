//! Line of sight: set pieces, and random rooms against brute-force rays.

use std::f32::consts::FRAC_PI_2;

use purview::{Entity, Reason, Sense, Signal, Viewer};
use purview_tests::model::walls::{Sight, Tile, sight};
use purview_tests::sim::Dice;

use crate::game::*;

fn put_a_mob(game: &mut Game, parent: Entity, at: [f32; 2]) -> Outcome<Entity> {
    let mob = game.server.spawn(parent, at)?;
    game.server.set_signal(mob, Some(Signal::sight(500.0).with(Sense::HEARING, 50.0)))?;
    Ok(mob)
}

fn build(game: &mut Game, anchor: Entity, tiles: impl IntoIterator<Item = [i32; 2]>) -> Outcome {
    Ok(tiles.into_iter().try_for_each(|tile| game.server.set_opaque(anchor, tile, true))?)
}

/// Whether a viewer sees a mob past these tiles of the map. The brute-force rays must say the same.
fn sees(tiles: &[[i32; 2]], peek: f32, viewer: [f32; 2], mob: [f32; 2]) -> Outcome<bool> {
    let mut game = Game::with(|config| config.peek = peek);
    let (map, player) = (game.map, game.join(viewer));
    let entity = put_a_mob(&mut game, map, mob)?;
    build(&mut game, map, tiles.iter().copied())?;
    game.tick();

    let tiles = Vec::from_iter(tiles.iter().map(|&cell| Tile::new([0.0; 2], 0.0, 1.0, cell)));
    let by_rays = sight(&tiles, mob.map(f64::from), viewer.map(f64::from), peek.into());
    assert_eq!(by_rays, if game.sees(player, entity) { Sight::Clear } else { Sight::Blocked });
    Ok(game.sees(player, entity))
}

#[test]
fn a_door_shows_what_is_behind_it_only_while_it_is_open() -> Outcome {
    let mut game = Game::new();
    let (map, player, door) = (game.map, game.join([0.5, 0.5]), [3, 0]);
    let listener = game.join_with([0.5, 0.5], Viewer::default().with_sense(Sense::HEARING, 20.0));
    let mob = put_a_mob(&mut game, map, [6.5, 0.5])?;
    build(&mut game, map, (-5..=5).map(|y| [3, y]))?;

    for is_open in [false, true, false] {
        game.server.set_opaque(map, door, !is_open)?;
        game.tick();
        assert_eq!(game.sees(player, mob), is_open);
        assert!(game.sees(listener, mob));
    }
    let reason = game.server.explain(player.session, mob)?.reason;
    assert!(
        matches!(reason, Reason::Wall { anchor, tile, .. } if anchor == map && tile == door),
        "{reason:?}"
    );
    Ok(())
}

#[test]
fn what_a_step_would_show_round_a_corner_is_sent_already() -> Outcome {
    let wall = Vec::from_iter((-8..0).map(|y| [2, y]));
    let mob = [6.0, -0.2];
    assert!(!sees(&wall, 0.0, [0.0, -0.2], mob)?);
    assert!(sees(&wall, 0.5, [0.0, 0.1], mob)? && !sees(&wall, 0.0, [0.0, 0.1], mob)?);
    assert!(!sees(&wall, 0.5, [0.0, -0.5], mob)?);
    Ok(())
}

#[test]
fn tiles_that_touch_at_a_corner_leave_no_gap() -> Outcome {
    let diagonal = Vec::from_iter((-4..4).map(|x| [x, -1 - x]));
    for peek in [0.0, 0.5] {
        assert!(!sees(&diagonal, peek, [-3.0, -3.0], [3.0, 3.0])?);
        assert!(!sees(&diagonal, peek, [3.0, 3.0], [-3.0, -3.0])?);
    }
    Ok(())
}

#[test]
fn a_line_along_the_seam_between_two_tiles_is_blocked() -> Outcome {
    assert!(!sees(&[[2, -1], [2, 0]], 0.0, [0.0, 0.0], [5.0, 0.0])?);
    Ok(())
}

#[test]
fn a_pillar_hides_nothing_that_the_disc_can_see_past_it() -> Outcome {
    assert!(sees(&[[1, 0]], 1.0, [0.5, 0.5], [9.5, 0.5])?);
    assert!(!sees(&[[8, 0]], 1.0, [0.5, 0.5], [9.5, 0.5])?);
    Ok(())
}

#[test]
fn the_tiles_in_which_the_two_stand_block_nothing() -> Outcome {
    assert!(sees(&[[0, 0], [5, 0]], 0.0, [0.5, 0.5], [5.5, 0.5])?);
    Ok(())
}

#[test]
fn a_ships_hull_hides_as_the_ship_moves_and_turns() -> Outcome {
    let mut game = Game::new();
    let (map, player) = (game.map, game.join([-6.0, 0.2]));
    let (mob, ship) = (put_a_mob(&mut game, map, [6.0, 0.2])?, game.server.spawn_grid(map, FAR)?);
    build(&mut game, ship, (-4..4).map(|y| [0, y]))?;

    for (position, rotation, is_hidden) in
        [(FAR, 0.0, false), ([0.0, 2.0], 0.0, true), ([0.0, 2.0], FRAC_PI_2, false)]
    {
        game.server.set_position(ship, position)?;
        game.server.set_rotation(ship, rotation)?;
        game.tick();
        assert_eq!(game.sees(player, mob), !is_hidden);
    }
    Ok(())
}

#[test]
fn random_rooms_on_moving_and_turning_grids_agree_with_brute_force_rays() -> Outcome {
    let (mut clear, mut blocked, mut either) = (0, 0, 0);
    for seed in 0..40 {
        let mut dice = Dice::seeded(seed);
        let (peek, size) = (dice.pick(&[0.0, 0.3, 0.5, 1.2]), dice.pick(&[1.0, 0.6, 1.5]));
        let spread = dice.pick(&[8, 8, 40]);
        let mut game = Game::with(|config| (config.peek, config.tile_size) = (peek, size));
        let anchors =
            [game.map, game.server.spawn_grid(game.map, ON_IT)?, game.server.spawn_grid(game.map, ON_IT)?];
        let players =
            [(); 6].map(|()| game.join_with(HERE, Viewer::default().with_sense(Sense::SIGHT, 500.0)));
        let mobs = [(); 12].map(|()| put_a_mob(&mut game, anchors[0], HERE).unwrap());

        for _ in 0..20 {
            rebuild(&mut game, &anchors, spread, &mut dice)?;
            for walker in players.iter().map(|player| player.body).chain(mobs) {
                game.server.set_parent(walker, Some(dice.pick(&anchors)), within(spread, &mut dice))?;
            }
            game.tick();

            let tiles = tiles_of(&game, &anchors)?;
            let ground = |entity| {
                let (_, [x, y, _]) = game.server.entity(entity).unwrap().map_position().unwrap();
                [x, y].map(f64::from)
            };
            for (player, mob) in players.iter().flat_map(|&player| mobs.map(|mob| (player, mob))) {
                match (sight(&tiles, ground(mob), ground(player.body), peek.into()), game.sees(player, mob)) {
                    (Sight::Clear, true) => clear += 1,
                    (Sight::Blocked, false) => blocked += 1,
                    (Sight::Either, _) => either += 1,
                    (by_rays, _) => panic!(
                        "seed {seed}: rays find {:?} {by_rays:?} from {:?}, but: {}",
                        ground(mob),
                        ground(player.body),
                        game.server.explain(player.session, mob)?
                    ),
                }
            }
        }
    }
    assert!(
        clear > 10_000 && blocked > 10_000 && either < 500,
        "{clear} clear, {blocked} blocked, {either} either"
    );
    Ok(())
}

fn within(spread: usize, dice: &mut Dice) -> [f32; 2] {
    [(); 2].map(|()| dice.real(-1.0..1.0) * spread as f32)
}

/// Moves and turns the grids, builds a straight or diagonal wall, and opens a door.
fn rebuild(game: &mut Game, anchors: &[Entity], spread: usize, dice: &mut Dice) -> Outcome {
    for &grid in &anchors[1..] {
        game.server.set_position(grid, within(spread, dice))?;
        game.server.set_rotation(grid, dice.real(-4.0..4.0))?;
    }
    let (anchor, [x, y]) = (dice.pick(anchors), within(spread, dice).map(|value| value as i32));
    let [dx, dy] = dice.pick(&[[1, 0], [0, 1], [1, 1], [1, -1]]);
    build(game, anchor, (0..=dice.below(spread) as i32).map(|step| [x + step * dx, y + step * dy]))?;
    let mut walls = game.server.walls(anchor)?;
    walls.sort_unstable();
    Ok(game.server.set_opaque(anchor, dice.pick(&walls), false)?)
}

fn tiles_of(game: &Game, anchors: &[Entity]) -> Outcome<Vec<Tile>> {
    let mut tiles = Vec::new();
    for &anchor in anchors {
        let (grid, size) = (game.server.entity(anchor)?, game.server.config().tile_size);
        let [x, y, _] = grid.position().map(f64::from);
        let place = |cell| Tile::new([x, y], grid.rotation(), size.into(), cell);
        tiles.extend(game.server.walls(anchor)?.into_iter().map(place));
    }
    Ok(tiles)
}

#[test]
fn a_mob_just_outside_a_wide_peek_disc_is_hidden_by_a_wall_between_them() -> Outcome {
    // The lines to the disc fan out over most of a half turn, some of them backward along x.
    let cell = [[1, -1], [1, 0], [1, 1], [0, 1], [-1, 1], [-2, 1], [-3, 1], [1, -2], [1, -3]];
    let (viewer, mob) = ([15.0, 14.5], [0.5, 0.5]);

    assert!(!sees(&cell, 18.0, viewer, mob)?);
    assert!(sees(&cell[1..3], 18.0, viewer, mob)?);
    Ok(())
}
