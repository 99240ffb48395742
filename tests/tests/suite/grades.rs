//! Graded perception: weights, vague senses, limited overrides, reported senses and loans.

use purview::{
    Audience, Change, ComponentReason, Config, Entity, Error, Hooks, Origin, Place, Reason, ReplicaEntity,
    Schema, Sense, Senses, Server, Signal, Viewer, limits,
};
use purview_tests::kit::Weight;

use crate::game::*;

/// The label is a name, read by sight at half the distance.
const NAME: &[Weight] = &[(1, 0.5, Senses(1))];

fn with_vague_hearing(margin: f32) -> (Game, Player) {
    let mut game = Game::weighted(NAME, |config| {
        *config = Config::station();
        (config.vague_senses, config.margin) = (vec![(Sense::HEARING, 4.0)], margin);
    });
    let guard = game.join_with([0.0, 0.0], Viewer::default().with_sense(Sense::HEARING, 30.0));
    (game, guard)
}

/// He is seen within 6 m, and so named within 3.
fn put_thief(game: &mut Game, at: [f32; 2]) -> Entity {
    let thief = game.put(at);
    game.server.set_signal(thief, Some(Signal::sight(6.0).with(Sense::HEARING, 30.0))).unwrap();
    game.server.set_rotation(thief, 1.0).unwrap();
    game.set_label(thief, b"Garrett");
    thief
}

fn copy(game: &Game, player: Player, entity: Entity) -> ReplicaEntity<'_> {
    game.client(player).replica.get(entity).unwrap()
}

#[test]
fn a_thief_who_is_only_heard_has_no_name_gear_heading_or_exact_place() -> Outcome {
    let (mut game, guard) = with_vague_hearing(0.0);
    let thief = put_thief(&mut game, [13.3, -0.7]);
    let dagger = game.put_on(thief);
    game.tick();

    let heard = copy(&game, guard, thief);
    assert_eq!((heard.senses(), heard.is_vague()), (Some(Sense::HEARING.into()), true));
    assert_eq!(
        (heard.position(), heard.rotation(), game.label(guard, thief)),
        ([14.0, -2.0, 0.0], 0.0, None)
    );
    assert!(matches!(game.server.explain(guard.session, dagger)?.reason, Reason::VagueAncestor { .. }));

    game.server.set_position(thief, [5.5, 0.0])?;
    game.tick();
    assert_eq!(
        game.changes(guard),
        [Change::SensesChanged(thief), Change::Moved(thief), Change::Entered(dagger)]
    );
    let glimpsed = copy(&game, guard, thief);
    assert_eq!(
        (glimpsed.senses(), glimpsed.position()),
        (Some(Sense::SIGHT | Sense::HEARING), [5.5, 0.0, 0.0])
    );
    assert_eq!(game.label(guard, thief), None);

    game.server.set_position(thief, [2.5, 0.0])?;
    game.tick();
    assert_eq!(game.label(guard, thief), Some(&b"Garrett"[..]));

    game.server.set_position(thief, [9.0, 0.0])?;
    game.tick();
    assert!(copy(&game, guard, thief).is_vague() && !game.sees(guard, dagger));
    assert!(game.changes(guard).contains(&Change::ComponentRemoved(thief, game.kit.label)));
    Ok(())
}

#[test]
fn a_footstep_that_is_only_heard_is_placed_vaguely() -> Outcome {
    let (mut game, guard) = with_vague_hearing(0.0);
    let noise = Signal::sight(6.0).with(Sense::HEARING, 30.0);
    [[13.3, -0.7], [3.3, -0.7]]
        .into_iter()
        .try_for_each(|at| game.server.emit_at(Place::new(game.map, at, noise), game.kit.say, b""))?;
    game.tick();

    let places = Vec::from_iter(game.client(guard).events.iter().map(|&(_, origin, _)| origin));
    assert_eq!(
        places,
        [[14.0, -2.0, 0.0], [3.3, -0.7, 0.0]].map(|position| Origin::Place { map: game.map, position })
    );
    Ok(())
}

#[test]
fn a_party_member_on_the_map_brings_only_the_listed_kinds() -> Outcome {
    for protocol in [1, 2] {
        let mut game = Game::with(|config| config.protocol = protocol);
        let (alice, cart) = (game.join(HERE), game.put(FAR));
        let friend = game.put_on(cart);
        let sword = game.put_on(friend);
        for entity in [cart, friend] {
            game.set_health(entity, 70);
            game.set_label(entity, b"a disguise");
        }
        game.server.add_limited_override(friend, alice.session, &[game.kit.health.kind()])?;
        game.server.emit(friend, game.kit.say, b"a whisper")?;
        game.tick();

        assert_eq!((game.health(alice, friend), game.label(alice, friend)), (Some(70), None));
        assert_eq!(
            (copy(&game, alice, cart).position(), copy(&game, alice, cart).components().count()),
            ([FAR[0], FAR[1], 0.0], 0)
        );
        assert!(!game.sees(alice, sword) && game.heard(alice).is_empty());
        assert!(matches!(game.server.explain(alice.session, friend)?.reason, Reason::LimitedOverride { .. }));

        game.server.set_position(cart, NEAR)?;
        game.tick();
        assert!(game.sees(alice, sword) && game.label(alice, friend).is_some() && game.is_exact(alice));
    }
    Ok(())
}

#[test]
fn a_spectator_reads_a_hand_that_is_lent_and_the_team_stays_free() -> Outcome {
    let mut game = Game::new();
    let (player, spectator, friend) = (game.join(HERE), game.join(NEAR), game.join(NEAR));
    let card = game.put_on(player.body);
    game.server.set_owner(player.body, Some(player.session))?;
    game.server.set_audience(card, Audience::Owner)?;
    game.server.set(player.body, game.kit.gold, &9)?;
    let reads =
        |game: &Game, reader| (copy(game, reader, player.body).get(game.kit.gold), game.sees(reader, card));

    game.server.lend_secrets(player.session, spectator.session)?;
    game.server.lend_secrets(spectator.session, friend.session)?;
    game.tick();
    assert_eq!([reads(&game, spectator), reads(&game, friend)], [(Some(9), true), (None, false)]);

    game.server.end_loan(player.session, spectator.session)?;
    game.tick();
    assert_eq!(reads(&game, spectator), (None, false));
    Ok(())
}

#[test]
fn what_hovers_at_the_edge_of_a_grade_flickers_only_without_a_margin() -> Outcome {
    // He is named within 3 m, and seen within 6.
    for (edge, margin) in [3.0, 6.0].into_iter().flat_map(|edge| [(edge, 0.0), (edge, 0.5)]) {
        let (mut game, guard) = with_vague_hearing(margin);
        let thief = put_thief(&mut game, [edge + 1.0, 0.0]);
        game.tick();
        let mut changes = 0;
        for side in [-0.2, 0.2].repeat(10) {
            game.server.set_position(thief, [edge + side, 0.0])?;
            game.tick();
            changes +=
                game.changes(guard).iter().filter(|change| !matches!(change, Change::Moved(_))).count();
        }
        assert_eq!(changes, if margin > 0.0 { 1 } else { 20 }, "at {edge} m");
    }
    Ok(())
}

#[test]
fn the_margin_of_one_sense_does_not_widen_another() -> Outcome {
    let (mut game, guard) = with_vague_hearing(2.0);
    let thief = put_thief(&mut game, [7.0, 0.0]);
    game.ticks(3);
    assert!(copy(&game, guard, thief).is_vague());
    Ok(())
}

#[test]
fn passing_the_edge_of_a_grade_costs_the_value_alone_and_nothing_without_one() -> Outcome {
    let (mut game, guard) = with_vague_hearing(0.0);
    let (sign, _stone) = (game.put([11.0, 0.0]), game.put([11.0, 1.0]));
    let team = game.server.create_group()?;
    game.server.join(guard.session, team)?;
    game.server.set_team(sign, Some(team))?;
    game.server.set_bytes(sign, game.kit.orders, &[7; 500])?;
    let there_and_back = |game: &mut Game| {
        game.ticks(3);
        [3.0, 0.0, 0.25].map(|x| {
            game.server.set_position(guard.body, [x, 0.0]).unwrap();
            game.frame_lengths(guard, Link::Good, 1)[0]
        })
    };
    let [there, back, usual] = there_and_back(&mut game);
    assert_eq!([there, back], [usual; 2]);

    game.set_label(sign, b"Keep out");
    assert_eq!(
        game.server.explain_component(guard.session, sign, game.kit.label)?.to_string(),
        r#""label" is not read: it is read within a square of 12.5 round viewer 1v0, and the entity's chunk is outside that."#
    );
    assert_eq!(there_and_back(&mut game), [usual + 12, usual + 3, usual]);
    Ok(())
}

#[test]
fn senses_are_told_only_if_the_server_reports_them() -> Outcome {
    for report_senses in [false, true] {
        let mut game = Game::second(|config| config.report_senses = report_senses);
        let hound = game.join_with(HERE, Viewer::default().with_sense(Sense::SMELL, 30.0));
        let fox = game.put([20.5, 4.0]);
        game.server.set_signal(fox, Some(Signal::default().with(Sense::SMELL, 30.0)))?;
        game.tick();

        let senses = [fox, hound.body, game.map].map(|entity| copy(&game, hound, entity).senses());
        assert_eq!(
            senses,
            [Sense::SMELL.into(), Sense::SIGHT.into(), Senses::NONE]
                .map(|senses| report_senses.then_some(senses))
        );
        assert!(game.is_exact(hound));
    }
    Ok(())
}

#[test]
fn what_is_forced_or_overridden_is_read_in_full() -> Outcome {
    let (mut game, guard) = with_vague_hearing(0.0);
    let (forced, overridden) = (put_thief(&mut game, [13.0, 0.0]), put_thief(&mut game, FAR));
    game.server.force(forced, guard.session)?;
    game.server.add_override(overridden, guard.session)?;
    game.tick();

    assert!(game.is_exact(guard));
    for thief in [forced, overridden] {
        assert!(game.label(guard, thief).is_some());
        assert_eq!(
            game.server.explain_component(guard.session, thief, game.kit.label)?.reason,
            ComponentReason::InFull
        );
    }
    Ok(())
}

#[test]
fn bad_weights_steps_senses_and_kinds_are_refused_by_name() -> Outcome {
    let (mut schema, mut other) = (Schema::new(), Schema::new());
    let name = schema.bytes_component("name", Audience::Everyone)?;
    other.bytes_component("name", Audience::Everyone)?;
    let unknown = other.bytes_component("unknown", Audience::Everyone)?;
    for weight in [0.0, -1.0, 1.5, f32::NAN] {
        assert!(matches!(
            schema.set_component_weight(name, weight, Sense::SIGHT),
            Err(Error::OutOfRange { .. })
        ));
    }
    assert_eq!(
        schema.set_component_weight(name, 0.5, Senses::NONE).unwrap_err().to_string(),
        "no sense is given by which to read the component"
    );
    assert_eq!(schema.set_component_weight(unknown, 0.5, Sense::SIGHT), Err(Error::UnknownKind));
    assert_eq!(
        (schema.component_info(name)?.weight, schema.component_info(name)?.senses),
        (1.0, Senses::ALL)
    );

    let refusal = |protocol, vague: &[(Sense, f32)]| {
        let mut config = Config::default();
        (config.protocol, config.vague_senses) = (protocol, vague.into());
        config.validate().unwrap_err().to_string()
    };
    assert_eq!(refusal(1, &[(Sense::SMELL, 4.0)]), "vague_senses needs protocol 2, and the protocol is 1");
    assert_eq!(refusal(2, &[(Sense::SIGHT, 4.0)]), "sight cannot be vague");
    assert_eq!(refusal(2, &[(Sense::SMELL, 4.0); 2]), "smell is in vague_senses twice");
    assert_eq!(
        refusal(2, &[(Sense::SMELL, 3.0)]),
        "a vague sense's step is 3, and must divide chunk_size, which is 8"
    );
    for step in [0.0, 16.0, f32::NAN] {
        assert!(refusal(2, &[(Sense::SMELL, step)]).ends_with("must be from 0.03125 to 8"));
    }

    let mut server = Server::new(Config::default(), schema)?;
    let (map, session) = (server.spawn_map()?, server.connect()?);
    assert_eq!(server.add_limited_override(map, session, &[unknown]), Err(Error::UnknownKind));
    assert_eq!(server.explain_component(session, map, unknown), Err(Error::UnknownKind));
    assert_eq!(server.entity(map)?.limited_overrides(), []);
    Ok(())
}

#[test]
fn weights_and_lists_share_one_limit_on_classes() -> Outcome {
    let mut schema = Schema::new();
    let kinds =
        (0..=limits::CLASSES).map(|number| schema.bytes_component(&number.to_string(), Audience::Everyone));
    let kinds = kinds.collect::<Result<Vec<_>, _>>()?;
    let weigh = |schema: &mut Schema, number: usize| {
        schema.set_component_weight(kinds[number], 0.5 / (number + 1) as f32, Sense::SIGHT)
    };
    (0..limits::CLASSES).try_for_each(|number| weigh(&mut schema, number))?;
    assert!(matches!(weigh(&mut schema, limits::CLASSES), Err(Error::Limit { limit: limits::CLASSES, .. })));
    schema.set_component_weight(kinds[1], 0.5, Sense::SIGHT)?;

    let mut server = Server::new(Config::default(), schema)?;
    let (map, session) = (server.spawn_map()?, server.connect()?);
    let friend = server.spawn(map, FAR)?;
    kinds.iter().try_for_each(|&kind| server.set_bytes(friend, kind, b"a value"))?;
    server.add_limited_override(friend, session, &[kinds[3], kinds[2]])?;
    assert!(matches!(server.add_limited_override(friend, session, &[kinds[4]]), Err(Error::Limit { .. })));
    server.add_limited_override(friend, session, &[kinds[2], kinds[3], kinds[2]])?;
    server.tick();
    assert!(server.session(session)?.components(friend).map(|(kind, _)| kind).eq([kinds[2], kinds[3]]));
    Ok(())
}

#[test]
fn a_sense_that_the_hook_vetoes_does_not_hear_a_vague_source() -> Outcome {
    for despawns in [false, true] {
        assert_same_bytes(|is_near| {
            let (mut game, guard) = with_vague_hearing(0.0);
            let thief = game.put([if is_near { 4.5 } else { 7.5 }, 0.5]);
            game.server.set_signal(thief, Some(Signal::sight(10.0).with(Sense::HEARING, 10.0)))?;
            let hooks = || Hooks::new().filter(&|sensing| sensing.sense != Sense::SIGHT);
            game.tick_with(hooks());
            assert!(copy(&game, guard, thief).is_vague());

            game.server.emit(thief, game.kit.wave, b"carries 5 m")?;
            if despawns {
                game.server.despawn(thief)?;
            }
            game.tick_with(hooks());
            Ok(vec![game.client(guard).frame.clone()])
        })?;
    }
    Ok(())
}

#[test]
fn a_large_entity_arrives_though_its_senses_keep_changing() -> Outcome {
    let mut game = Game::second(|config| (config.frame_bytes, config.report_senses) = (1_200, true));
    let guard = game.join_with(HERE, Viewer::default().with_sense(Sense::HEARING, 30.0));
    game.ticks(2);
    let clock = game.put(NEAR);
    game.set_label(clock, &purview_tests::noise(0, 20_000));
    for tick in 0..60 {
        game.server
            .set_signal(clock, Some(Signal::sight(20.0).with(Sense::HEARING, (tick % 2 * 20) as f32)))?;
        game.tick();
    }
    assert!(game.sees(guard, clock) && game.is_exact(guard));
    Ok(())
}

#[test]
fn a_weighted_secret_reaches_its_owner_alone_in_a_crowded_chunk() -> Outcome {
    let mut schema = Schema::new();
    let purse = schema.bytes_component("purse", Audience::Owner)?;
    schema.set_component_weight(purse, 0.5, Sense::SIGHT)?;
    let mut server = Server::new(Config::open_world(), schema)?;
    let (map, sessions) = (server.spawn_map()?, [server.connect()?, server.connect()?]);
    let mut crowd = Vec::new();
    for index in 0..200 {
        let (entity, owner) = (server.spawn(map, [1.0, 1.0])?, sessions[usize::from(index % 3 == 0)]);
        server.set_owner(entity, Some(owner))?;
        server.set_bytes(entity, purse, b"gold")?;
        crowd.push((entity, owner));
    }
    server.possess(sessions[0], crowd[1].0, Viewer::default())?;

    (0..5).for_each(|_| _ = server.tick());

    for (entity, owner) in crowd {
        assert_eq!(
            server.session(sessions[0])?.components(entity).count(),
            usize::from(owner == sessions[0])
        );
    }
    Ok(())
}
