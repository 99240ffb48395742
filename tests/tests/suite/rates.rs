//! What is far away is updated less often.

use purview::{Change, Config, Entity, Error, Viewer, limits};
use purview_tests::noise;

use crate::game::*;

/// The middle of a chunk, and places whose chunks are 16, 48 and 80 from there.
const CENTRE: [f32; 2] = [16.0, 16.0];
const PLACES: [[f32; 2]; 3] = [[40.0, 16.0], [72.0, 16.0], [104.0, 16.0]];

fn plain() -> (Game, Player, [Entity; 3]) {
    let mut game = Game::with(|config| {
        *config = Config::open_world();
        (config.priority_range, config.tier_ranges) = (400.0, [400.0; 4]);
    });
    let (player, walkers) = (game.join(CENTRE), PLACES.map(|place| game.put(place)));
    game.ticks(2);
    (game, player, walkers)
}

/// Has the walkers climb for 60 ticks, and gives how often each was updated. Each is always where it was at the tick that it names.
fn updates(game: &mut Game, player: Player, walkers: &[Entity]) -> Outcome<Vec<usize>> {
    let (mut counts, start) = (vec![0; walkers.len()], game.server.last_tick());
    for step in 0..72 {
        for &walker in walkers {
            let [x, y, _] = game.server.entity(walker)?.sent_position();
            game.server.set_position(walker, [x, y, game.server.last_tick().0 as f32 + 1.0])?;
        }
        game.tick();
        for (count, &walker) in counts.iter_mut().zip(walkers).filter(|_| step >= 12) {
            let held = game.client(player).replica.get(walker).unwrap();
            assert!(held.tick() <= start || held.position()[2] == held.tick().0 as f32);
            *count += usize::from(game.changes(player).contains(&Change::Moved(walker)));
        }
    }
    Ok(counts)
}

#[test]
fn each_distance_has_its_period_and_the_last_change_arrives() -> Outcome {
    let (mut game, player, walkers) = plain();

    assert_eq!(updates(&mut game, player, &walkers)?, [60, 20, 10]);

    let period = |walker| game.server.explain(player.session, walker).unwrap().period;
    assert_eq!(walkers.map(period), [1, 3, 6].map(Some));
    game.ticks(5);
    assert!(game.is_exact(player));
    Ok(())
}

#[test]
fn importance_a_camera_and_forcing_each_speed_a_far_entity_up() -> Outcome {
    let (mut game, player, [_, _, far]) = plain();
    game.server.set_importance(far, 2.0)?;
    assert_eq!(updates(&mut game, player, &[far])?, [20]);

    game.server.force(far, player.session)?;
    assert_eq!(updates(&mut game, player, &[far])?, [60]);

    let (mut game, player, [_, middle, far]) = plain();
    game.server.add_camera(player.session, middle, Viewer::default())?;
    assert_eq!(updates(&mut game, player, &[far])?, [60]);
    Ok(())
}

#[test]
fn structure_is_never_slowed() -> Outcome {
    let (mut game, player, [_, _, far]) = plain();
    for _ in 0..6 {
        let chick = game.put(PLACES[2]);
        game.tick();
        assert_eq!(game.changes(player), [Change::Entered(chick)]);

        game.server.set_parent(chick, Some(far), ON_IT)?;
        game.server.emit(far, game.kit.spark, b"flash")?;
        game.tick();
        assert!(game.changes(player).contains(&Change::Reparented(chick)));
        assert_eq!(game.heard(player), ["flash"]);

        game.server.despawn(chick)?;
        game.tick();
        assert_eq!(game.changes(player), [Change::Despawned(chick)]);
        game.ticks(2);
    }
    Ok(())
}

#[test]
fn a_link_that_loses_every_turn_of_a_chunk_still_gets_its_last_change() {
    for lost in 0..3 {
        let (mut game, player, [_, middle, _]) = plain();
        for tick in 0..60 {
            game.set_health(middle, tick.min(30));
            game.tick_over(if tick % 3 == lost { Link::LosesFrames } else { Link::Good });
        }
        assert_eq!(game.health(player, middle), Some(30));
    }
}

#[test]
fn frames_shrink_again_for_a_client_that_acknowledges_once_in_a_hundred_ticks() {
    let (mut game, player, walkers) = plain();
    walkers.iter().for_each(|&walker| game.set_label(walker, &noise(1, 500)));
    for _ in 0..4 {
        game.frame_lengths(player, Link::LosesAcks, 99);
        game.tick();
    }
    assert!(game.frame_lengths(player, Link::LosesAcks, 99).iter().all(|&length| length < 20));
}

/// The near ones are in the next chunk, which goes whole, and then in the player's own, where they take turns with the others.
#[test]
fn a_budget_that_binds_slows_the_far_first() -> Outcome {
    for (place, crowd, frame_bytes) in [([33.0, 16.0], 30, 390), (CENTRE, 100, 1_000)] {
        let (mut game, player, _) = plain();
        game.server.set_position(player.body, [30.0, 16.0])?;
        let places = [place, [72.0, 16.0], [130.0, 16.0]];
        let walkers = Vec::from_iter((0..3 * crowd).map(|at| game.put(places[at / crowd])));
        game.ticks(10);
        game.configure(|config| config.frame_bytes = frame_bytes)?;

        let counts = updates(&mut game, player, &walkers)?;

        let [near, middle, far] =
            [0, 1, 2].map(|nth| counts[nth * crowd..][..crowd].iter().sum::<usize>() / crowd);
        assert!(near >= 50 && middle <= 12 && (1..=6).contains(&far), "{near} {middle} {far}");
    }
    Ok(())
}

#[test]
fn bad_settings_are_refused_by_name_and_change_nothing() {
    type Edit = fn(&mut Config);
    let needing: [(&str, Edit); 3] = [
        ("rates", |config| config.rates = vec![(30.0, 3)]),
        ("angle_step", |config| config.angle_step = 0.01),
        ("run", |config| config.run = 1),
    ];
    for (name, edit) in needing {
        let error = Game::new().configure(edit).unwrap_err();
        assert_eq!(error, Error::NeedsProtocol2(name));
        assert!(error.to_string().contains(name) && error.to_string().contains("protocol 2"), "{error}");
    }
    let wrong: [(&str, Edit); 10] = [
        ("protocol", |config| config.protocol = 3),
        ("run", |config| config.run = 1),
        ("angle_step", |config| config.angle_step = f32::NAN),
        ("angle_step", |config| config.angle_step = 0.1),
        ("distance", |config| config.rates = vec![(f32::NAN, 2)]),
        ("distance", |config| config.rates = vec![(75.0, 3), (30.0, 6)]),
        ("period", |config| config.rates = vec![(30.0, 6), (75.0, 3)]),
        ("period", |config| config.rates = vec![(30.0, 0)]),
        ("period", |config| config.rates = vec![(30.0, limits::PERIOD + 1)]),
        ("rates", |config| config.rates = vec![(30.0, 2); limits::RATES + 1]),
    ];
    for (name, edit) in wrong {
        let (mut game, ..) = plain();
        let before = game.server.config().clone();
        let error = game.configure(edit).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
        assert_eq!(game.server.config(), &before);
    }
}

#[test]
fn far_chunks_that_entered_together_take_their_turns_in_different_ticks() -> Outcome {
    let (mut game, player, _) = plain();
    let far = [-170.0, -100.0, 104.0, 170.0];
    let walkers = Vec::from_iter(far.iter().flat_map(|&x| far.map(|y| [x, y])).map(|place| game.put(place)));
    updates(&mut game, player, &walkers)?;

    for height in 0..6_u8 {
        for &walker in &walkers {
            let [x, y, _] = game.server.entity(walker)?.position();
            game.server.set_position(walker, [x, y, f32::from(height)])?;
        }
        game.tick();
        assert!(game.changes(player).len() <= walkers.len() / 2, "in tick {}", game.server.last_tick());
    }
    Ok(())
}
