//! Joining, messages and leaving, and what one client cannot do to another.

use purview::{Delivery, Replica, Viewer};
use purview_nats::{Error, ZoneEvent, limits};
use purview_quic::{ClientEvent, Disconnect};

use crate::game::{self, BORDER, Game, TOKEN};

#[test]
fn a_refusal_and_a_kick_reach_the_client_with_their_reasons() {
    let mut game = Game::start("");
    let (session, _) = game.join(1, 0.0);
    game.connect(1, b"guess");

    game.parts[0].zone.kick(session, "cheating");
    game.until("both are told", |game| game.players.iter().all(|player| player.ended.is_some()));

    assert_eq!(game.players[0].ended, Some(Disconnect::Kicked("cheating".into())));
    assert_eq!(game.players[1].ended, Some(Disconnect::Refused("wrong token".into())));
    assert_eq!(game.parts[0].disconnect(), game.players[0].ended.as_ref());
    assert!(matches!(game.players[0].client.send(Delivery::Reliable, b""), Err(Error::NotConnected)));
}

#[test]
fn a_player_who_leaves_is_gone_from_both_zones_and_only_its_home_hears_of_it() {
    let mut game = Game::start("");
    game.join(1, BORDER - 2.0);
    game.until("it is a guest", |game| game.parts[1].server.sessions().count() == 1);
    let guest = game.parts[1].server.sessions().next().unwrap().id();
    assert!(game.parts[1].zone.is_guest(guest));
    assert!(matches!(game.parts[1].zone.send(guest, Delivery::Reliable, b""), Err(Error::NotConnected)));

    game.players.clear();
    game.until("its home hears of it", |game| game.parts[0].disconnect().is_some());
    game.play(25);

    assert_eq!([0, 1].map(|zone| game.parts[zone].disconnect()), [Some(&Disconnect::Closed), None]);
    assert!(game.parts.iter().all(|part| part.server.sessions().count() == 0));
    assert_eq!(game.parts[1].server.entities().count(), 1, "only the map is left");
    assert_eq!(game.gateways[0].clients(), 0);
}

#[test]
fn messages_up_to_the_limits_arrive_also_when_nats_takes_less_at_once() {
    let mut game = Game::start("max_payload: 4096");
    let (session, own) = game.join(1, 0.0);
    let noise = |length| Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(length));
    let (blob, kind) = (noise(200_000), game.kinds.blob);

    game.parts[0].server.set_bytes(own, kind, &blob).unwrap();
    for (delivery, limit) in
        [(Delivery::Reliable, limits::RELIABLE_BYTES), (Delivery::Unreliable, limits::UNRELIABLE_BYTES)]
    {
        let message = noise(limit);
        assert!(matches!(
            game.parts[0].zone.send(session, delivery, &noise(limit + 1)),
            Err(Error::TooLong { .. })
        ));
        game.parts[0].zone.send(session, delivery, &message).unwrap();
        game.players[0].client.send(delivery, &message).unwrap();
        game.until("both arrive", |game| {
            game.players[0].messages.contains(&message) && game.parts[0].messages().any(|got| got == message)
        });
    }

    game.until("the value arrives", |game| {
        game.players[0].client.entities().any(|(_, entity)| entity.bytes(kind) == Some(&blob))
    });
    let part = &mut game.parts[0];
    let refused = part.zone.hand_over(&mut part.server, own, 1, b"");
    assert!(
        matches!(refused, Err(Error::TooLong { .. }))
            && part.server.entity(own).is_ok()
            && !part.zone.is_guest(session)
    );
}

#[test]
fn a_client_of_a_host_plays_through_a_gateway_and_stays_in_its_zone() {
    let mut game = Game::start("");
    let mut client = game.connector.connect(game.gateways[0].address(), "localhost", TOKEN).unwrap();
    let ((zone, session), mut replica, mut messages) =
        (game.next_admitted(), Replica::new(game::schema().0), Vec::new());
    let part = &mut game.parts[zone];
    let own = part.spawn(1, BORDER);
    part.server.possess(session, own, Viewer::default()).unwrap();
    part.zone.send(session, Delivery::Reliable, b"welcome").unwrap();

    game.until("it is in step", |game| {
        for event in client.poll() {
            match event {
                ClientEvent::Joined => client.send(Delivery::Reliable, b"hello").unwrap(),
                ClientEvent::Frame(frame) => _ = replica.apply(&frame).unwrap(),
                ClientEvent::Message(message) => messages.push(message),
                other => panic!("{other:?}"),
            }
        }
        client.send_ack(replica.ack());
        let part = &game.parts[zone];
        let is_acknowledged = part.server.session(session).unwrap().acknowledged().is_some();
        is_acknowledged
            && replica.get(own).is_some()
            && messages == [b"welcome"]
            && part.messages().eq([b"hello"])
    });

    assert_eq!(game.parts[1 - zone].server.sessions().count(), 0);
    let part = &mut game.parts[zone];
    let refused = part.zone.hand_over(&mut part.server, own, 1 - zone as u16, b"");
    assert!(matches!(refused, Err(Error::CannotFollow(who)) if who == session));
    drop(client);
    game.until("its zone hears that it has left", |game| {
        game.parts[zone].disconnect() == Some(&Disconnect::Closed)
    });
}

/// The bytes are those of the client's own protocol, made by hand.
#[test]
fn a_client_reaches_no_session_but_its_own() {
    let mut game = Game::start("");
    let (victim, _) = game.join(1, 0.0);
    let hello = |purpose: &[u8]| [b"\0purview zones 1\0", &[7; 16][..], &[0], purpose].concat();
    let connect = |game: &Game, token: &[u8]| {
        game.connector.connect(game.gateways[0].address(), "localhost", token).unwrap()
    };

    for (token, reason) in [
        (hello(&[1, 2, 0, 1]), "there is no such session to resume"),
        (hello(&[9]), "malformed hello"),
        (b"> *.\r\nPUB x 0".to_vec(), "wrong token"),
    ] {
        let mut stranger = connect(&game, &token);
        game.until(reason, |_| {
            stranger.poll() == [ClientEvent::Disconnected(Disconnect::Refused(reason.into()))]
        });
    }

    let (mut liar, mut header) = (connect(&game, &hello(&[&[0, TOKEN.len() as u8], TOKEN].concat())), None);
    let (zone, own) = game.next_admitted();
    game.until("it has a frame", |_| {
        header = liar
            .poll()
            .into_iter()
            .find_map(|event| if let ClientEvent::Frame(frame) = event { Some(frame) } else { None });
        header.is_some()
    });
    // A frame starts with a tag and its session's zone, run and serial number. The two zones' runs began within seconds.
    let (_, _, run): (u8, u16, u32) = postcard::from_bytes(&header.unwrap()).unwrap();
    let mut restart = Replica::new(game::schema().0);
    restart.restore(&game.players[0].client.replicas().next().unwrap().1.save()).unwrap();
    restart.request_restart();
    for (run, serial) in (run - 3..run + 4).flat_map(|run| (0..4_u32).map(move |serial| (run, serial))) {
        let ack = postcard::to_stdvec(&(0_u8, 0_u16, run, serial, restart.ack().to_vec())).unwrap();
        liar.send(Delivery::Reliable, &ack).unwrap();
    }
    for to in [0, 1, u16::MAX] {
        liar.send(Delivery::Reliable, &postcard::to_stdvec(&(1_u8, to, 1_u8, "mine")).unwrap()).unwrap();
    }
    liar.send(Delivery::Reliable, &[0xff; 500]).unwrap();
    game.until("its message arrives", |game| game.parts[zone].messages().count() == 1);
    game.play(60);

    let events = game.parts.iter().flat_map(|part| &part.events);
    assert!(matches!(Vec::from_iter(events)[..], [ZoneEvent::Message(from, _)] if *from == own));
    assert_eq!(game.parts[0].server.session(victim).unwrap().epoch(), 1);
    assert!(game.players[0].ended.is_none());
}
