//! What becomes of the handles in a subtree that moves, and of one that cannot.

use purview::{Audience, Config, Error, Handles, Schema, Server, Subtree, Viewer};

use crate::game::*;

/// Alice with gold and a sword, and a link to the sword and to a wolf.
fn knight() -> Outcome<(Game, Player, Subtree)> {
    let mut game = Game::second(|_| {});
    let alice = game.join(HERE);
    let (sword, wolf) = (game.put_on(alice.body), game.put(NEAR));
    game.server.set_owner(alice.body, Some(alice.session))?;
    game.server.set(alice.body, game.kit.gold, &50)?;
    game.server.set_importance(sword, 4.0)?;
    game.server.set_links(alice.body, game.kit.target, &[wolf, sword])?;
    game.server.add_limited_override(sword, alice.session, &[game.kit.label])?;
    let subtree = game.server.export(alice.body)?;
    Ok((game, alice, subtree))
}

#[test]
fn a_handle_that_is_not_translated_names_no_stranger() -> Outcome {
    let (_, alice, subtree) = knight()?;
    let mut there = Game::second(|_| {});
    let bob = there.join(NEAR);
    let strangers = [(); 2].map(|()| there.put(NEAR));
    assert_eq!(
        (bob.session, Vec::from_iter(subtree.handles().entities.into_keys())),
        (alice.session, vec![strangers[1]])
    );

    let imported = there.server.import(&subtree, Some(there.map), &Handles::default())?;
    there.tick();
    let ([knight, sword], kit) = (imported.entities[..].try_into()?, there.kit.clone());
    let held = there.replica(bob).get(knight).unwrap();
    assert_eq!((held.get(kit.gold), held.links(kit.target)), (None, &[sword][..]));
    assert_eq!(imported.cut_links, [(knight, kit.target, strangers[1])]);
    assert_eq!(there.server.session(bob.session)?.own().map(|(own, _)| own), Some(bob.body));
    Ok(())
}

#[test]
fn a_copy_within_one_server_keeps_everything() -> Outcome {
    let (mut game, alice, subtree) = knight()?;
    let copy = game.server.import(&subtree, Some(game.map), &subtree.handles())?.entities;
    game.tick();
    let (gold, wolf) = (game.kit.gold, game.server.entity(alice.body)?.links(game.kit.target)[0]);
    assert_eq!(game.server.entity(copy[0])?.links(game.kit.target), [wolf, copy[1]]);
    assert_eq!(game.server.session(alice.session)?.own(), Some((copy[0], Viewer::default())));
    assert_eq!(game.replica(alice).get(copy[0]).unwrap().get(gold), Some(50));
    Ok(())
}

#[test]
fn an_import_that_cannot_work_says_why_and_changes_nothing() -> Outcome {
    let (mut game, _, subtree) = knight()?;
    let refusal = |config, schema| {
        let mut server = Server::new(config, schema).unwrap();
        let error = server.import(&subtree, None, &Handles::default()).unwrap_err();
        assert_eq!(server.spawn_map().unwrap().to_bits(), 0);
        error
    };
    let mut later = game.kit.schema.clone();
    later.set_component_version(game.kit.gold, 1)?;
    assert_eq!(refusal(Config::station(), later), Error::OtherKind("gold".into()));
    assert_eq!(refusal(Config::station(), Schema::new()), Error::OtherKind("gold".into()));
    assert_eq!(refusal(Config::default(), game.kit.schema.clone()), Error::NeedsProtocol2("a link"));

    let (before, mut stale) = (game.server.stats().entities, subtree.handles());
    stale.groups.insert(purview::Group::from_bits(0), purview::Group::from_bits(0));
    assert!(matches!(game.server.import(&subtree, None, &stale), Err(Error::UnknownGroup(_))));
    let deepest = (1..purview::limits::DEPTH).fold(game.map, |parent, _| game.put_on(parent));
    assert!(matches!(
        game.server.import(&subtree, Some(deepest), &subtree.handles()),
        Err(Error::Limit { .. })
    ));
    assert_eq!(game.server.stats().entities, before + purview::limits::DEPTH - 1);
    Ok(())
}

#[test]
fn damaged_bytes_are_refused_or_import_soundly() -> Outcome {
    let (mut game, _, subtree) = knight()?;
    let bytes = subtree.to_bytes();
    (0..bytes.len()).for_each(|length| assert!(Subtree::from_bytes(&bytes[..length]).is_err()));
    assert_eq!(
        Subtree::from_bytes(b"PVST\x02"),
        Err(Error::BadSubtree("it is from a newer version of Purview"))
    );
    for (at, flip) in (0..bytes.len()).flat_map(|at| [1, 2, 0x7f].map(|flip| (at, flip))) {
        let (mut damaged, before) = (bytes.clone(), game.server.stats().entities);
        damaged[at] ^= flip;
        match Subtree::from_bytes(&damaged)
            .and_then(|subtree| game.server.import(&subtree, Some(game.map), &Handles::default()))
        {
            Ok(imported) => {
                game.tick();
                game.server.despawn(imported.entities[0])?;
            }
            Err(_) => assert_eq!(game.server.stats().entities, before),
        }
    }
    Ok(())
}

/// Every later Purview must read these bytes.
#[test]
fn version_1_imports_whole() -> Outcome {
    let mut schema = Schema::new();
    let (label, target) = (
        schema.bytes_component("label", Audience::Everyone)?,
        schema.link_component("target", Audience::Everyone)?,
    );
    let gold = schema.component::<u32>("gold", Audience::Owner)?;
    let mut server = Server::new(Config::station(), schema)?;
    let (subtree, session) = (Subtree::from_bytes(include_bytes!("version-1.subtree"))?, server.connect()?);
    let mut handles = Handles::default();
    handles.sessions.insert(session, session);
    let [knight, sword] = server.import(&subtree, None, &handles)?.entities[..].try_into()?;

    let entity = server.entity(knight)?;
    assert_eq!(
        (entity.position(), entity.get(gold), entity.links(target)),
        ([4.0, 4.0, 0.0], Some(50), &[sword][..])
    );
    assert_eq!(
        (entity.owner(), server.session(session)?.own()),
        (Some(session), Some((knight, Viewer::default())))
    );
    assert_eq!(
        (server.entity(sword)?.limited_overrides(), server.entity(sword)?.bytes(label)),
        (vec![session.into()], None)
    );
    Ok(())
}
