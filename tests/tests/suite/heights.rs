//! Walls with a top, floors, and views with a vertical range.

use std::array::from_fn;

use purview::{Entity, Error, Place, Presence, Reason, Sense, Signal, Up, Viewer};
use purview_tests::model::boxes::{Solid, some_ray_reaches};
use purview_tests::sim::Dice;

use crate::game::*;
use crate::orientation::any_orientation;

fn far_sighted() -> Viewer {
    Viewer::default().with_sense(Sense::SIGHT, 500.0)
}

fn sensed_at(game: &mut Game, anchor: Entity, position: [f32; 3]) -> Entity {
    let entity = game.server.spawn(anchor, position).unwrap();
    game.server.set_signal(entity, Some(Signal::sight(500.0).with(Sense::HEARING, 5.0))).unwrap();
    entity
}

#[test]
fn a_garden_wall_hides_the_gardener_until_it_goes_and_never_the_aircraft() -> Outcome {
    let mut game = Game::new();
    let (alice, map) = (game.join_with([0.0, 0.0], far_sighted().with_offset([0.0, 0.0, 1.7])), game.map);
    let wall = game.server.add_wall(map, [5.0, -50.0, 0.0], [5.3, 50.0, 3.0])?;
    let [gardener, aircraft] = [[9.0, 0.0, 1.7], [90.0, 0.0, 200.0]].map(|at| sensed_at(&mut game, map, at));
    game.tick();

    assert!(game.sees(alice, aircraft) && !game.sees(alice, gardener));
    let reason = game.server.explain(alice.session, gardener)?.reason;
    assert!(matches!(reason, Reason::Occluded { wall: found, anchor, .. } if (found, anchor) == (wall, map)));

    game.server.remove_wall(wall)?;
    game.tick();
    assert!(game.sees(alice, gardener));
    assert_eq!(game.server.remove_wall(wall), Err(Error::UnknownWall(wall)));
    Ok(())
}

#[test]
fn a_client_in_a_tower_holds_the_props_of_the_floors_near_it_and_sees_the_people_on_its_own() -> Outcome {
    let mut game = Game::new();
    let viewer = far_sighted().with_offset([0.0, 0.0, 1.7]).with_vertical_range(6.0, 6.0);
    let (alice, map) = (game.join_with(HERE, viewer), game.map);
    let deep = game.server.spawn(map, [4.0, 4.0, -5000.0])?;
    let floors = Vec::from_iter((0..50).map(|floor| {
        let height = 4.0 * floor as f32;
        game.server.add_wall(map, [-9.0, -9.0, height], [17.0, 17.0, height]).unwrap();
        (game.server.spawn(map, [2.0, 2.0, height]).unwrap(), sensed_at(&mut game, map, [6.0, 6.0, height]))
    }));
    let held = |game: &Game, which: fn(&(Entity, Entity)) -> Entity| {
        Vec::from_iter((0..50).filter(|&floor| game.sees(alice, which(&floors[floor]))))
    };
    for floor in [20, 21, 3] {
        game.server.set_position(alice.body, [4.0, 4.0, 4.0 * floor as f32])?;
        game.tick();
        assert_eq!(held(&game, |&(prop, _)| prop), [floor - 1, floor, floor + 1]);
        assert_eq!(held(&game, |&(_, person)| person), [floor]);
    }
    assert_eq!(
        game.server.explain(alice.session, deep)?.to_string(),
        "Hidden: its height is -5000.0, and viewer 1v0 sees from 7.7 to 19.7."
    );

    // A floor blocks only the senses that walls do, so she hears the next ones.
    game.server.possess(alice.session, alice.body, viewer.with_sense(Sense::HEARING, 9.0))?;
    game.server.set_position(deep, [4.0, 4.0, 12.0])?;
    game.tick();
    assert_eq!(held(&game, |&(_, person)| person), [3, 4]);
    assert!(game.sees(alice, deep));
    Ok(())
}

#[test]
fn the_deck_of_a_far_ship_that_climbs_and_rolls_never_hides_an_event_on_it() -> Outcome {
    let (mut game, dice) = (Game::second(|_| {}), &mut Dice::seeded(5));
    let (alice, ship) =
        (game.join_with(HERE, far_sighted()), game.server.spawn_grid(game.map, [1e5, 1e5, 300.0])?);
    game.server.add_wall(ship, [-9.0, -9.0, 0.0], [9.0, 9.0, 0.0])?;
    game.server.set_parent(alice.body, Some(ship), [0.0, 0.0, 1.7])?;
    for tick in 0..50 {
        for (height, words) in [(0.0, b"on deck"), (-1.0, b"beneath")] {
            game.server.emit_at(
                Place::new(ship, [3.3, 1.7, height], Signal::sight(100.0)),
                game.kit.say,
                words,
            )?;
        }
        game.server.set_poses(&[ship], &[[1e5, 1e5, 300.0 + tick as f32]], &[any_orientation(dice)])?;
        game.tick();
        assert_eq!(game.heard(alice), ["on deck"]);
    }
    Ok(())
}

#[test]
fn a_wall_whose_top_is_below_its_bottom_is_refused_and_hides_nothing() -> Outcome {
    let mut game = Game::with(|config| config.up = Up::Y);
    let (alice, map) = (game.join_with([0.0, 0.0], far_sighted()), game.map);
    let guard = sensed_at(&mut game, map, [9.0, 0.0, 0.0]);

    let error = game.server.add_wall(map, [5.0, 9.0, -9.0], [6.0, -9.0, 9.0]).unwrap_err();
    assert_eq!(error.to_string(), "a wall's top is -9, and must be from 9 to 16777216");
    assert!(game.server.add_wall(map, [5.0, f32::NAN, -9.0], [6.0, 9.0, 9.0]).is_err());
    assert!(matches!(game.server.add_wall(guard, [0.0; 3], [1.0; 3]), Err(Error::WrongKind { .. })));

    game.tick();
    assert!(game.sees(alice, guard));
    Ok(())
}

/// A storey of 16 m square, built of slabs of 4 m that touch. Some slabs are missing, and some walls have a window.
fn storey(height: f32, dice: &mut Dice) -> Vec<[[f32; 3]; 2]> {
    let mut boxes = Vec::new();
    for [x, y] in (0..16).map(|cell| [cell % 4, cell / 4].map(|line| line as f32 * 4.0 - 8.0)) {
        if !dice.one_in(6) {
            boxes.push([[x, y, height - dice.pick(&[0.0, 0.3])], [x + 4.0, y + 4.0, height]]);
        }
        let [dx, dy] = dice.pick(&[[4.0, 0.2], [0.2, 4.0], [4.0, 0.0], [1.0, 1.0]]);
        let spans: &[[f32; 2]] =
            dice.pick(&[&[[0.0, 3.0]][..], &[[0.0, 1.0], [2.2, 3.0]], &[[0.0, 1.2]], &[]]);
        boxes.extend(spans.iter().map(|[low, high]| [[x, y, height + low], [x + dx, y + dy, height + high]]));
    }
    boxes
}

/// How many lines of sight there are in one scene, how many of them brute force hides, and how many the engine does.
fn compare_with_brute_force(seed: u64) -> Outcome<[usize; 3]> {
    let dice = &mut Dice::seeded(seed);
    let (up, peek) = (dice.pick(&[Up::Z, Up::Y]), dice.pick(&[0.5, 0.5, 0.2, 0.0, 1.0]));
    let on_axes = |[x, y, height]: [f32; 3]| if up == Up::Y { [x, height, y] } else { [x, y, height] };
    let mut game = Game::second(|config| (config.up, config.peek, config.new_budget) = (up, peek, 200));
    let (mut solids, mut targets, mut viewers) = (Vec::new(), Vec::new(), Vec::new());
    for building in 0..4 {
        let (mut anchor, mut origin, mut orientation) = (game.map, [0.0; 3], [0.0, 0.0, 0.0, 1.0]);
        if building > 0 {
            (origin, orientation) = (from_fn(|_| dice.real(-20.0..20.0)), any_orientation(dice));
            anchor = game.server.spawn_grid(game.map, origin)?;
            game.server.set_orientation(anchor, orientation)?;
        }
        for corners in [0.0, 3.0, 6.0].map(|height| storey(height, dice)).concat() {
            let [min, max] = corners.map(on_axes);
            game.server.add_wall(anchor, min, max)?;
            solids.push(Solid::new(origin, orientation, [min, max], if up == Up::Y { 1 } else { 2 }));
        }
        let mut place = || on_axes([dice.real(-9.0..9.0), dice.real(-9.0..9.0), dice.real(-1.0..10.0)]);
        targets.extend((0..40).map(|_| sensed_at(&mut game, anchor, place())));
        for _ in 0..2 {
            let player = viewers.push_mut(game.join_with(HERE, far_sighted()));
            game.server.set_parent(player.body, Some(anchor), place())?;
        }
    }
    // Everyone takes a step, so that the second tick tries the faces that hid them in the first.
    game.tick();
    for entity in viewers.iter().map(|viewer| viewer.body).chain(targets.iter().copied()) {
        let position = game.server.entity(entity)?.position().map(|at| at + dice.real(-0.3..0.3));
        game.server.set_position(entity, position)?;
    }
    game.tick();

    let (server, mut counts) = (&game.server, [0; 3]);
    let on_map = |entity| server.entity(entity).unwrap().map_position().unwrap().1.map(f64::from);
    for (&viewer, &target) in
        viewers.iter().flat_map(|viewer| targets.iter().map(move |target| (viewer, target)))
    {
        let can_be_seen = some_ray_reaches(&solids, on_map(target), on_map(viewer.body), peek.into(), 400);
        let explanation = server.explain(viewer.session, target)?;
        let is_hidden = explanation.presence != Presence::Present;
        assert!(!(can_be_seen && is_hidden), "seed {seed}: {target} can be seen. {explanation}");
        // This traces a beam of its own, where the tick may have tested only one face.
        assert_eq!(
            is_hidden,
            matches!(explanation.reason, Reason::Occluded { .. }),
            "seed {seed}: {explanation}"
        );
        counts = [counts[0] + 1, counts[1] + usize::from(!can_be_seen), counts[2] + usize::from(is_hidden)];
    }
    Ok(counts)
}

#[test]
fn nothing_that_a_ray_reaches_is_hidden_and_nearly_all_else_is_on_tilted_grids_too() -> Outcome {
    let mut sums = [0; 3];
    for seed in 0..8 {
        let counts @ [all, blocked, hidden] = compare_with_brute_force(seed)?;
        assert!(blocked * 5 > all && hidden * 10 >= blocked * 9, "seed {seed}: {counts:?}");
        sums = from_fn(|at| sums[at] + counts[at]);
    }
    println!("lines of sight, those that brute force hides, and those that the engine does: {sums:?}");
    Ok(())
}
