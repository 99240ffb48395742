//! Children that are parts of their parents.

use purview::{Entity, Error};
use purview_tests::sim::Dice;

use crate::game::*;

fn put_part(game: &mut Game, parent: Entity) -> Entity {
    let part = game.put_on(parent);
    game.server.set_part(part, true).unwrap();
    part
}

#[test]
fn each_of_26_closets_arrives_with_the_item_that_it_names_if_that_is_a_part() -> Outcome {
    for (is_part, frame_bytes, expected) in [(false, 0, 2), (true, 0, 0), (true, 200, 0)] {
        let mut game = Game::second(|config| config.frame_bytes = frame_bytes);
        let (player, closets) = (game.join(HERE), Vec::from_iter((0..26).map(|_| game.put(NEAR))));
        let items = Vec::from_iter(closets.iter().map(|&closet| game.put_on(closet)));
        for (&closet, &item) in closets.iter().zip(&items) {
            game.server.set_part(item, is_part)?;
            game.server.set_links(closet, game.kit.target, &[item])?;
        }
        let mut most_without = 0;
        for _ in 0..10 {
            game.tick();
            let present = closets.iter().filter_map(|&closet| game.client(player).replica.get(closet));
            most_without =
                most_without.max(present.filter(|closet| closet.links(game.kit.target).is_empty()).count());
            assert!(frame_bytes == 0 || game.client(player).frame.len() <= 200);
        }
        assert_eq!(most_without, expected);
        assert!(items.iter().all(|&item| game.sees(player, item)));
    }
    Ok(())
}

/// How often a replica has a soldier and his gun from different ticks, and how often either is behind.
fn mismatches(is_part: bool, frame_bytes: u32, rates: &[(f32, u32)]) -> Outcome<[usize; 2]> {
    let mut game = Game::second(|config| (config.frame_bytes, config.rates) = (frame_bytes, rates.into()));
    let (player, dice, mut counts) = (game.join(HERE), &mut Dice::seeded(4), [0; 2]);
    let soldiers = Vec::from_iter((0..40).map(|_| game.put(NEAR)));
    let guns = Vec::from_iter(soldiers.iter().map(|&soldier| game.put_on(soldier)));
    guns.iter().try_for_each(|&gun| game.server.set_part(gun, is_part))?;
    for tick in 0..200 {
        for (&soldier, &gun) in soldiers.iter().zip(&guns) {
            game.server.set_position(soldier, [dice.real(-8.0..20.0), 4.0])?;
            [soldier, gun].into_iter().for_each(|entity| game.set_health(entity, tick));
        }
        game.tick_over(dice.pick(&[
            Link::RoundTrip(3),
            Link::RoundTrip(3),
            Link::RoundTrip(3),
            Link::LosesFrames,
        ]));
        for pair in soldiers.iter().zip(&guns) {
            let [Some(soldier), Some(gun)] = [pair.0, pair.1].map(|&id| game.client(player).replica.get(id))
            else {
                continue;
            };
            let [soldier, gun] = [soldier, gun].map(|held| (held.tick(), held.get(game.kit.health)));
            counts[0] += usize::from(soldier != gun);
            counts[1] += usize::from(Some(soldier.0) < game.client(player).replica.tick());
        }
    }
    Ok(counts)
}

#[test]
fn a_soldier_and_his_gun_show_one_tick_under_any_budget_or_rate_if_it_is_a_part() -> Outcome {
    assert!(mismatches(false, 300, &[])?[0] > 100);
    for (frame_bytes, rates) in [(300, &[][..]), (0, &[(1.0, 4)]), (300, &[(1.0, 4)])] {
        let [mismatches, behind] = mismatches(true, frame_bytes, rates)?;
        assert!(mismatches == 0 && behind > 100, "{frame_bytes} {rates:?}: {mismatches}, {behind}");
    }
    Ok(())
}

#[test]
fn a_new_part_enters_at_once_and_brings_its_slowed_parent_up_to_date() -> Outcome {
    let mut game = Game::second(|config| (config.rates, config.new_budget) = (vec![(1.0, 60)], 1));
    let (player, soldier) = (game.join(HERE), game.put([20.0, 4.0]));
    game.ticks(5);
    game.set_health(soldier, 7);
    game.tick();
    assert_eq!(game.health(player, soldier), None);

    let gun = put_part(&mut game, soldier);
    let sight = put_part(&mut game, gun);
    game.tick();
    assert!(game.sees(player, gun) && game.sees(player, sight));
    assert_eq!(game.health(player, soldier), Some(7));
    Ok(())
}

#[test]
fn an_assembly_that_is_too_large_for_the_budget_travels_in_pieces_and_takes_effect_together() -> Outcome {
    // One large value, on the root or on a part, and many small ones.
    for (count, sizes) in [(1, [20_000, 10]), (1, [10, 20_000]), (60, [10, 300])] {
        let mut game = Game::second(|config| config.frame_bytes = 1200);
        let (player, walker, closet) = (game.join(HERE), game.put(NEAR), game.put(NEAR));
        let members =
            Vec::from_iter([closet].into_iter().chain((0..count).map(|_| put_part(&mut game, closet))));
        let size = |member: Entity| sizes[usize::from(member != closet)];
        for version in 1..3 {
            members.iter().for_each(|&member| game.set_label(member, &vec![version; size(member)]));
            for tick in 0..70 {
                game.set_health(walker, tick);
                game.tick_over(Link::RoundTrip(3));
                let versions = Vec::from_iter(
                    members.iter().map(|&member| game.label(player, member).map(|label| label[0])),
                );
                assert!(versions.iter().all(|&each| each == versions[0]), "{versions:?}");
                assert!(game.client(player).frame.len() <= 1200 && game.health(player, walker) == Some(tick));
            }
            assert_eq!(game.label(player, closet).map(|label| label[0]), Some(version));
        }
    }
    Ok(())
}

#[test]
fn a_part_that_is_taken_away_while_its_pieces_travel_enters_by_itself() -> Outcome {
    for (size, ticks) in [(10, 1), (5000, 40)] {
        let mut game = Game::second(|config| config.frame_bytes = 1200);
        let player = game.join(HERE);
        game.tick();
        let closet = game.put(NEAR);
        let coat = put_part(&mut game, closet);
        game.set_label(closet, &[1; 20_000]);
        game.tick();

        game.server.set_parent(coat, Some(game.map), HERE)?;
        game.server.set_part(coat, false)?;
        game.server.set_owner(coat, Some(player.session))?;
        game.set_label(coat, &vec![2; size]);
        game.ticks(ticks);
        assert_eq!(game.label(player, coat).map(<[u8]>::len), Some(size));
    }
    Ok(())
}

#[test]
fn a_part_that_joins_a_lagging_parent_keeps_in_step_with_it_even_if_that_frame_builds_on_nothing() -> Outcome
{
    let mut fresh_frames = 0;
    for wait in 55..75 {
        let mut game = Game::second(|config| config.frame_bytes = 400);
        let (player, soldier) = (game.join(HERE), game.put(NEAR));
        game.tick_over(Link::LosesAcks);
        game.set_label(soldier, &[1; 3000]);
        (0..wait).for_each(|_| game.tick_over(Link::LosesAcks));

        let gun = put_part(&mut game, soldier);

        for health in 0..3 {
            [soldier, gun].into_iter().for_each(|entity| game.set_health(entity, health));
            game.tick_over(Link::LosesAcks);
            fresh_frames += usize::from(health == 0 && game.stats(player).went_back);
            assert_eq!(game.health(player, soldier), game.health(player, gun), "after {wait} ticks");
        }
    }
    assert!(fresh_frames > 0);
    Ok(())
}

#[test]
fn a_part_is_seen_as_far_as_its_parent_but_masks_and_pockets_still_hide_it() -> Outcome {
    let mut game = Game::second(|config| config.tier_ranges = [25.0, 25.0, 2.0, 2.0]);
    let (player, soldier) = (game.join(HERE), game.put([15.0, 4.0]));
    let ([gun, charm, dagger], dust) = ([(); 3].map(|()| put_part(&mut game, soldier)), game.put_on(soldier));
    game.server.set_mask(charm, GHOST)?;
    game.server.set_concealed(dagger, true)?;
    game.tick();

    assert_eq!(
        [gun, charm, dagger, dust].map(|entity| game.sees(player, entity)),
        [true, false, false, false]
    );
    Ok(())
}

#[test]
fn only_a_plain_entity_is_a_part_and_only_under_protocol_2() -> Outcome {
    let mut game = Game::second(|_| {});
    assert!(matches!(game.server.set_part(game.map, true), Err(Error::WrongKind { .. })));

    let mut game = Game::new();
    let gun = game.put(HERE);
    assert_eq!(game.server.set_part(gun, true), Err(Error::NeedsProtocol2("a part")));
    Ok(())
}
