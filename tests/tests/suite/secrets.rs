//! Audiences and concealment.

use purview::Change::*;
use purview::{Audience, Signal, Target, Viewer};

use crate::game::*;

#[test]
fn a_camera_on_a_teammate_shows_none_of_his_secrets() -> Outcome {
    let mut game = Game::new();
    let (owner, spectator, gold) = (game.join(HERE), game.join(FAR), game.kit.gold);
    let wallet = game.put_on(owner.body);
    game.server.set_concealed(wallet, true)?;
    game.server.set_owner(owner.body, Some(owner.session))?;
    game.server.set(owner.body, gold, &100)?;
    game.server.add_camera(spectator.session, owner.body, Viewer::default())?;
    game.tick();

    let gold_seen_by = |player| game.client(player).replica.get(owner.body).unwrap().get(gold);
    assert_eq!([owner, spectator].map(gold_seen_by), [Some(100), None]);
    assert!(game.sees(owner, wallet) && !game.sees(spectator, wallet));
    Ok(())
}

#[test]
fn joining_a_team_delivers_its_components_and_leaving_removes_them() -> Outcome {
    let mut game = Game::new();
    let (player, tank, orders) = (game.join(HERE), game.put(NEAR), game.kit.orders);
    let (turret, team) = (game.put_on(tank), game.server.create_group()?);
    game.server.set_team(tank, Some(team))?;
    game.server.set_bytes(turret, orders, b"hold fire")?;
    game.tick();

    game.server.join(player.session, team)?;
    game.tick();
    assert_eq!(game.changes(player), [ComponentSet(turret, orders)]);

    game.server.leave(player.session, team)?;
    game.tick();
    assert_eq!(game.changes(player), [ComponentRemoved(turret, orders)]);
    Ok(())
}

#[test]
fn the_next_session_in_an_owners_slot_inherits_nothing() -> Outcome {
    let mut game = Game::new();
    let (owner, diary) = (game.server.connect()?, game.put(NEAR));
    game.server.set_owner(diary, Some(owner))?;
    game.server.set_audience(diary, Audience::Owner)?;
    game.server.force(diary, owner)?;
    game.tick();

    game.server.disconnect(owner)?;
    game.tick();
    let heir = game.join(HERE);
    game.tick();

    assert_eq!(heir.session.index(), owner.index());
    assert!(!game.sees(heir, diary));
    Ok(())
}

#[test]
fn a_lockers_contents_are_shown_to_whoever_opens_it_or_hides_in_it() -> Outcome {
    let mut game = Game::new();
    let [passer_by, opener, stowaway] = [(); 3].map(|()| game.join(HERE));
    let locker = game.put(NEAR);
    let bag = game.put_on(locker);
    let gem = game.put_on(bag);
    game.server.set_parent(stowaway.body, Some(locker), ON_IT)?;
    [bag, gem, stowaway.body].into_iter().try_for_each(|entity| game.server.set_concealed(entity, true))?;
    game.server.add_override(locker, opener.session)?;
    game.tick();

    let seen_by = |player| [locker, bag, gem].map(|entity| game.sees(player, entity));
    assert_eq!(seen_by(passer_by), [true, false, false]);
    assert_eq!([opener, stowaway].map(seen_by), [[true, true, false]; 2]);
    Ok(())
}

#[test]
fn an_override_on_a_station_shows_neither_a_thief_aboard_nor_his_hat() -> Outcome {
    let mut game = Game::new();
    let (player, station) = (game.join(HERE), game.server.spawn_grid(game.map, FAR)?);
    let (table, thief) = (game.put_on(station), game.put_on(station));
    let hat = game.put_on(thief);
    game.server.set_signal(thief, Some(Signal::sight(2.0)))?;
    game.server.add_override(station, Target::Everyone)?;
    game.tick();

    assert_eq!([table, thief, hat].map(|entity| game.sees(player, entity)), [true, false, false]);
    Ok(())
}

#[test]
fn the_server_reads_back_every_component_whoever_it_is_for() -> Outcome {
    let mut game = Game::new();
    let (chest, gold, label) = (game.put(NEAR), game.kit.gold, game.kit.label);
    game.server.set(chest, gold, &40)?;
    game.server.set_bytes(chest, label, b"oak")?;
    let entity = game.server.entity(chest)?;
    assert_eq!((entity.get(gold), entity.bytes(label)), (Some(40), Some(&b"oak"[..])));
    assert_eq!(entity.get(game.kit.health), None);

    game.server.remove_component(chest, label)?;
    assert_eq!(game.server.entity(chest)?.bytes(label), None);
    Ok(())
}
