//! Entities and grids that pitch and roll.

use purview::{Change, Error, Origin, Place, Sense, Signal, Up, Viewer};
use purview_tests::sim::Dice;

use crate::game::*;

/// A turn by so many degrees about an axis.
pub fn about(axis: usize, degrees: f32) -> [f32; 4] {
    let mut quaternion = [0.0; 4];
    (quaternion[axis], quaternion[3]) = (degrees.to_radians() / 2.0).sin_cos();
    quaternion
}

pub fn any_orientation(dice: &mut Dice) -> [f32; 4] {
    let parts = [(); 4].map(|()| dice.real(-1.0..1.0));
    parts.map(|part| part / parts.iter().map(|part| part * part).sum::<f32>().sqrt())
}

fn distance(a: [f32; 3], b: [f32; 3]) -> f32 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f32>().sqrt()
}

#[test]
fn a_passenger_of_a_pitched_aircraft_is_in_his_seat_and_so_are_his_eyes_and_his_voice() -> Outcome {
    // With either axis up, the nose is along x and rises by 30 degrees.
    let cases =
        [(Up::Z, about(1, -30.0), [17.320_5, 0.0, 10.0]), (Up::Y, about(2, 30.0), [17.320_5, 10.0, 0.0])];
    for (up, pitch, seat) in cases {
        let mut game = Game::second(|config| config.up = up);
        let aircraft = game.server.spawn_grid(game.map, [0.0, 0.0])?;
        game.server.set_orientation(aircraft, pitch)?;
        let passenger = game.join_with(HERE, Viewer::default().with_sense(Sense::SIGHT, 1.0));
        game.server.set_parent(passenger.body, Some(aircraft), [20.0, 0.0])?;
        let [beside, on_the_level] =
            [seat, [20.0, 0.0, 0.0]].map(|at| game.server.spawn(game.map, at).unwrap());
        [beside, on_the_level]
            .iter()
            .try_for_each(|&bird| game.server.set_signal(bird, Some(Signal::sight(1.0))))?;
        game.server.emit_at(Place::new(aircraft, [20.0, 0.0], Signal::sight(1.0)), game.kit.say, b"tea")?;
        game.tick();

        assert!(distance(game.server.entity(passenger.body)?.map_position().unwrap().1, seat) < 1e-3);
        assert!(game.sees(passenger, beside) && !game.sees(passenger, on_the_level));
        let [(_, Origin::Place { position, .. }, _)] = game.client(passenger).events[..] else { panic!() };
        assert!(distance(position, seat) < 1e-3);
    }
    Ok(())
}

#[test]
fn a_move_with_an_orientation_takes_13_bytes_with_its_id_and_arrives_within_one_angle_step() -> Outcome {
    let mut game = Game::with(|config| *config = purview::Config::open_world());
    (0..20_000).try_for_each(|_| game.server.spawn_in_null_space().map(drop))?;
    let (alice, dice) = (game.join(HERE), &mut Dice::seeded(3));
    let birds = Vec::from_iter((0..20).map(|_| game.put(HERE)));
    let idle = game.frame_lengths(alice, Link::Good, 3)[2];

    for _ in 0..50 {
        let place = |_| [dice.real(0.0..31.0), dice.real(0.0..31.0), dice.real(-2000.0..2000.0)];
        let positions = Vec::from_iter(birds.iter().map(place));
        let orientations = Vec::from_iter(birds.iter().map(|_| any_orientation(dice)));
        game.server.set_poses(&birds, &positions, &orientations)?;

        // They share one origin, of three bytes.
        assert_eq!(game.frame_lengths(alice, Link::Good, 1)[0] - idle, 13 * birds.len() + 3);
        assert!(game.is_exact(alice));
        for (&bird, given) in birds.iter().zip(orientations) {
            let held = game.client(alice).replica.get(bird).unwrap().orientation();
            let cosine: f64 = (0..4).map(|at| f64::from(held[at]) * f64::from(given[at])).sum();
            assert!(2.0 * cosine.abs().min(1.0).acos() < game.server.config().angle_step.into());
        }
    }
    Ok(())
}

#[test]
fn an_angle_and_an_orientation_replace_each_other_and_each_reads_as_the_other() -> Outcome {
    let mut game = Game::second(|config| config.angle_step = 0.0);
    let (alice, top) = (game.join(HERE), game.put(NEAR));
    game.server.set_orientation(top, about(2, 90.0).map(|part| -part))?;
    game.tick();
    assert!((game.client(alice).replica.get(top).unwrap().rotation().to_degrees() - 90.0).abs() < 1e-3);

    game.server.set_rotations(&[top], &[60f32.to_radians()])?;
    game.tick();
    assert_eq!(game.changes(alice), [Change::Moved(top)]);
    let held = game.client(alice).replica.get(top).unwrap().orientation();
    assert!((0..4).all(|at| (held[at] - about(2, 60.0)[at]).abs() < 1e-6), "{held:?}");
    Ok(())
}

#[test]
fn a_quaternion_that_is_no_rotation_is_refused_and_changes_nothing() -> Outcome {
    let mut game = Game::second(|_| {});
    let [first, second] = [HERE, NEAR].map(|at| game.put(at));
    for bad in [[0.0; 4], [0.0, 0.0, 0.0, 1.1], [f32::NAN, 0.0, 0.0, 1.0], [f32::INFINITY; 4], [f32::MAX; 4]]
    {
        let error = game.server.set_orientation(first, bad).unwrap_err();
        assert!(matches!(error, Error::OutOfRange { what: "a quaternion's length", .. }), "{error}");
        assert!(game.server.set_poses(&[first, second], &[[9.0; 3]; 2], &[about(0, 9.0), bad]).is_err());
    }
    let unchanged = game.server.entity(first)?;
    assert_eq!((unchanged.position(), unchanged.orientation()), ([4.0, 4.0, 0.0], [0.0, 0.0, 0.0, 1.0]));

    let mut game = Game::new();
    let old = game.put(HERE);
    assert_eq!(game.server.set_orientation(old, about(0, 9.0)), Err(Error::NeedsProtocol2("an orientation")));
    Ok(())
}

#[test]
fn a_far_ship_stays_hidden_when_its_mast_points_at_the_viewer() -> Outcome {
    let mut game = Game::second(|config| config.force_grids = false);
    let (alice, ship) = (game.join(HERE), game.server.spawn_grid(game.map, [500.0, 4.0])?);
    let [barrel, lookout] = [[0.0; 3], [0.0, 0.0, 490.0]].map(|at| game.server.spawn(ship, at).unwrap());
    game.server.set_orientation(ship, about(1, -90.0))?;
    game.tick();

    assert!(game.sees(alice, lookout) && !game.sees(alice, barrel));
    Ok(())
}
