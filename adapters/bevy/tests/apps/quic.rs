//! Apps over real sockets on loopback.

#![cfg(feature = "quic")]

use std::time::{Duration, Instant};

use bevy::prelude::*;
use purview_bevy::prelude::*;
use purview_bevy::purview_quic::{Connector, Disconnect, Host, Identity, Options};

use crate::game::{Heard, Word, app, listen};

#[track_caller]
fn until(server: &mut App, client: &mut App, done: impl Fn(&mut World, &mut World) -> bool) {
    let start = Instant::now();
    while !done(server.world_mut(), client.world_mut()) {
        assert!(start.elapsed() < Duration::from_secs(60));
        server.update();
        client.update();
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn state(client: &World) -> ClientState {
    *client.resource::<State<ClientState>>().get()
}

fn count<C: Component>(world: &mut World) -> usize {
    world.query::<&C>().iter(world).count()
}

#[test]
fn a_client_is_refused_then_joins_and_is_dropped_with_its_entity() {
    let identity = Identity::generate("localhost").unwrap();
    let host = Host::bind("127.0.0.1:0".parse().unwrap(), &identity, Options::default()).unwrap();
    let (address, connector) =
        (host.address(), Connector::new(&[identity.certificate()], Options::default()).unwrap());
    let (mut server, mut client) = (app(), app());
    let spawn = |joined: On<Add, ConnectedClient>, mut commands: Commands| {
        _ = commands.spawn((Replicated, OwnViewer::new(joined.entity)))
    };
    listen::<FromClient<Word>>(
        server
            .add_plugins(ServerPlugin::default())
            .insert_resource(QuicHost::new(host, b"right"))
            .add_observer(spawn),
    );
    client.add_plugins(ClientPlugin::default());

    client.insert_resource(QuicClient::new(connector.connect(address, "localhost", b"wrong").unwrap()));
    until(&mut server, &mut client, |_, client| {
        client.resource::<QuicClient>().ended() == Some(&Disconnect::Refused("wrong token".into()))
    });

    client.insert_resource(QuicClient::new(connector.connect(address, "localhost", b"right").unwrap()));
    client.update();
    assert_eq!(state(client.world()), ClientState::Connecting);
    client.world_mut().commands().send_to_server(Word(7));
    until(&mut server, &mut client, |server, client| {
        count::<Replicated>(client) == 1 && server.resource::<Heard<FromClient<Word>>>().0.len() == 1
    });
    assert_eq!(state(client.world()), ClientState::Connected);

    let entity = server.world().resource::<Heard<FromClient<Word>>>().0[0].client;
    assert_eq!(server.world().get::<JoinToken>(entity).unwrap().0, b"right");
    server.world_mut().despawn(entity);
    until(&mut server, &mut client, |_, client| {
        state(client) == ClientState::Disconnected && count::<Replicated>(client) == 0
    });

    client.insert_resource(QuicClient::new(connector.connect(address, "localhost", b"right").unwrap()));
    until(&mut server, &mut client, |server, _| count::<ConnectedClient>(server) == 1);
    let other = Host::bind("127.0.0.1:0".parse().unwrap(), &identity, Options::default()).unwrap();
    server.insert_resource(QuicHost::new(other, b"right"));
    until(&mut server, &mut client, |server, _| count::<ConnectedClient>(server) == 0);
}
