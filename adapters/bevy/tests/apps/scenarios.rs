//! One feature at a time.

use bevy::ecs::entity_disabling::Disabled;
use bevy::prelude::*;
use purview_bevy::prelude::*;
use purview_bevy::purview;

use crate::game::{Game, Heard, Label, Word, app, listen};

fn x(entity: EntityRef) -> f32 {
    entity.get::<Transform>().unwrap().translation.x
}

#[test]
fn an_entity_appears_whole_hides_with_the_games_own_children_returns_and_despawns() {
    let mut game = Game::new(1);
    let on_add = |added: On<Add, Replicated>, mut commands: Commands, labels: Query<&Label>| {
        if labels.contains(added.entity) {
            commands.spawn((Name::new("sprite"), ChildOf(added.entity)));
        }
    };
    game.players[0].app.add_observer(on_add);
    let thing = game.world().spawn((Replicated, Label("crate".into()))).id();
    game.ticks(3);
    let (copy, sprite) =
        game.copy(0, thing).map(|copy| (copy.id(), copy.get::<Children>().unwrap()[0])).unwrap();
    let hidden = |game: &Game| {
        [copy, sprite].map(|entity| {
            game.players[0].app.world().get_entity(entity).ok().map(|entity| entity.contains::<Disabled>())
        })
    };

    for (place, is_hidden) in [(900.0, true), (5.0, false)] {
        game.world().entity_mut(thing).insert(Transform::from_xyz(place, 0.0, 0.0));
        game.ticks(2);
        assert_eq!(hidden(&game), [Some(is_hidden); 2]);
    }
    assert_eq!(x(game.copy(0, thing).unwrap()), 5.0);

    game.world().despawn(thing);
    game.ticks(2);
    assert_eq!(hidden(&game), [None; 2]);
}

#[test]
fn a_move_slides_a_teleport_snaps_and_a_predicted_entity_is_left_alone() {
    let mut game = Game::new(1);
    let things = [(); 3].map(|()| game.world().spawn(Replicated).id());
    game.ticks(30);
    let predicted = game.copy(0, things[2]).unwrap().id();
    game.players[0].app.world_mut().entity_mut(predicted).insert(Predicted);

    things
        .into_iter()
        .for_each(|thing| _ = game.world().entity_mut(thing).insert(Transform::from_xyz(9.0, 0.0, 0.0)));
    game.commands(|commands| commands.mark_teleport(things[1]));

    let mut drawn = [(); 3].map(|()| Vec::new());
    for _ in 0..30 {
        game.update();
        drawn.iter_mut().zip(things).for_each(|(drawn, thing)| drawn.push(x(game.copy(0, thing).unwrap())));
    }
    drawn.iter_mut().for_each(Vec::dedup);
    assert!(drawn[0].len() > 3 && drawn[0].is_sorted() && drawn[0].last() == Some(&9.0), "{drawn:?}");
    assert_eq!(drawn[1..], [vec![0.0, 9.0], vec![0.0]]);
}

#[test]
fn messages_cross_both_ways() {
    let mut game = Game::with(ServerPlugin::default(), 2, listen::<FromClient<Word>>);
    game.players.iter_mut().for_each(|player| listen::<FromServer<Word>>(&mut player.app));
    let client = game.players[1].client;

    game.commands(|commands| commands.send_to_client(client, Word(1)));
    game.players[1].app.world_mut().commands().send_to_server(Word(2));
    game.ticks(4);

    let heard = &game.server.world().resource::<Heard<FromClient<Word>>>().0;
    assert_eq!(Vec::from_iter(heard.iter().map(|heard| (heard.client, heard.message.0))), [(client, 2)]);
    let heard = |player: usize| {
        Vec::from_iter(
            game.players[player]
                .app
                .world()
                .resource::<Heard<FromServer<Word>>>()
                .0
                .iter()
                .map(|heard| heard.message.0),
        )
    };
    assert_eq!([heard(0), heard(1)], [vec![], vec![1]]);
}

#[test]
fn an_entitys_last_event_finds_its_source_and_only_those_who_sense_it() {
    let mut game = Game::new(2);
    for player in &mut game.players {
        let observe = |event: On<Emitted<Word>>, labels: Query<&Label>, mut heard: ResMut<Heard<_>>| {
            heard.0.push((
                event.event.0,
                event.source.is_some_and(|source| labels.contains(source)),
                event.position,
            ));
        };
        player.app.insert_resource(Heard::<(u32, bool, Option<Vec3>)>(Vec::new())).add_observer(observe);
    }
    let (far, bomb) = (
        game.players[1].avatar,
        game.world().spawn((Replicated, Label("bomb".into()), Signal(purview::Signal::sight(5.0)))).id(),
    );
    game.world().entity_mut(far).insert(Transform::from_xyz(20.0, 0.0, 0.0));
    game.ticks(3);

    game.commands(|commands| {
        commands.emit(bomb, Word(1));
        commands.entity(bomb).despawn();
        commands.emit_at(None, Vec3::X * 19.0, purview::Signal::sight(5.0), Word(2));
    });
    game.ticks(3);

    let heard = |player: usize| {
        &game.players[player].app.world().resource::<Heard<(u32, bool, Option<Vec3>)>>().0[..]
    };
    assert_eq!([heard(0), heard(1)], [[(1, true, None)], [(2, false, Some(Vec3::X * 19.0))]]);
}

#[test]
fn viewers_and_watchers_are_components() {
    let mut game = Game::new(1);
    let (client, far) = (game.players[0].client, Transform::from_xyz(900.0, 0.0, 0.0));
    let thief = game.world().spawn((Replicated, far, Signal(purview::Signal::sight(10.0)))).id();
    let camera = game.world().spawn((Replicated, far, Watcher(Viewer::default()))).id();
    game.ticks(3);
    assert!(game.copy(0, thief).is_none());
    assert_eq!(Vec::from_iter(game.engine().sensed_by(camera)), [thief]);

    game.world().entity_mut(camera).insert(ExtraViewer(client, Viewer::default()));
    game.ticks(3);
    assert!(!game.copy(0, thief).unwrap().contains::<Disabled>());

    game.world().entity_mut(camera).remove::<(ExtraViewer, Watcher)>();
    game.ticks(3);
    assert!(game.copy(0, thief).unwrap().contains::<Disabled>());
    assert_eq!(game.engine().sensed_by(camera).count(), 0);
}

#[test]
fn a_local_player_joins_and_either_end_may_leave() {
    let (mut server, mut client) = (app(), app());
    server.add_plugins(ServerPlugin::default());
    client.add_plugins(ClientPlugin::default());
    let play = |server: &mut App, client: &mut App| {
        (0..20).for_each(|_| [&mut *server, &mut *client].into_iter().for_each(App::update));
        let copies = client.world_mut().query::<&Replicated>().iter(client.world()).count();
        (
            *client.world().resource::<State<ClientState>>().get(),
            copies,
            server.world().resource::<PurviewServer>().sessions().count(),
        )
    };

    for server_leaves in [false, true] {
        let (to_client, to_server) = local_link();
        let player = server.world_mut().spawn(to_client).id();
        let avatar = server.world_mut().spawn((Replicated, OwnViewer::new(player))).id();
        client.insert_resource(to_server);
        assert_eq!(play(&mut server, &mut client), (ClientState::Connected, 1, 1));

        _ = if server_leaves {
            server.world_mut().despawn(player)
        } else {
            client.world_mut().remove_resource::<LocalServer>().is_some()
        };

        assert_eq!(play(&mut server, &mut client), (ClientState::Disconnected, 0, 0));
        server.world_mut().despawn(avatar);
    }
}

#[cfg(feature = "inspector")]
#[test]
fn a_server_with_an_inspector_ticks_and_serves_its_page() {
    use std::io::{Read, Write};

    let mut options = purview_bevy::purview_inspector::Options::default();
    options.address.set_port(0);
    let inspector = purview_bevy::purview_inspector::Inspector::start(options).unwrap();
    let address = inspector.url().split('/').nth(2).unwrap().to_owned();
    let mut game = Game::with(ServerPlugin::default(), 1, |app| {
        _ = app.insert_resource(PurviewInspector::from(inspector))
    });
    game.ticks(3);

    assert!(game.copy(0, game.players[0].avatar).is_some());
    let (mut stream, mut status) = (std::net::TcpStream::connect(&address).unwrap(), [0; 8]);
    write!(stream, "GET / HTTP/1.1\r\nHost: {address}\r\n\r\n").unwrap();
    stream.read_exact(&mut status).unwrap();
    assert!(status.starts_with(b"HTTP/1."));
}
