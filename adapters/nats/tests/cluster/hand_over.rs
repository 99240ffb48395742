//! What crosses a border, and what does not.

use purview::{Audience, Delivery, Mask, Schema, Viewer};
use purview_nats::{Error, ZoneEvent};

use crate::game::{self, BORDER, Game, Part};

#[test]
fn a_ship_takes_its_passengers_links_and_id_along() {
    let mut game = Game::start("");
    let ([(first, captain), (second, mate)], link) =
        ([game.join(1, 90.0), game.join(2, 90.0)], game.kinds.link);
    let west = &mut game.parts[0];
    let (ship, harbour) =
        (west.server.spawn_grid(west.map, [BORDER + 5.0, 0.0]).unwrap(), west.spawn(3, 95.0));
    [captain, mate].into_iter().for_each(|own| west.server.set_parent(own, Some(ship), [0.0; 2]).unwrap());
    west.server.set_links(captain, link, &[harbour, mate, west.map]).unwrap();
    let [ship_id, harbour_id, mate_id] =
        [ship, harbour, mate].map(|entity| west.zone.global_id(&west.server, entity).unwrap());
    assert_eq!([ship, harbour].map(|entity| west.zone.destination(&west.server, entity)), [Some(1), None]);
    assert!(matches!(west.zone.hand_over(&mut west.server, mate, 1, b""), Err(Error::Invalid(_))));
    assert!(matches!(west.zone.hand_over(&mut west.server, ship, 2, b""), Err(Error::Unavailable(2))));

    let arrival = game.cross(0, ship);

    let east = &game.parts[1];
    let owns = Vec::from_iter(
        arrival.sessions.iter().map(|&session| east.server.session(session).unwrap().own().unwrap().0),
    );
    assert_eq!(
        (arrival.id, arrival.from, &arrival.data[..], arrival.may_be_repeat),
        (ship_id, 0, &b"data"[..], false)
    );
    assert_eq!(east.server.entity(owns[0]).unwrap().links(link), [owns[1], east.map]);
    assert_eq!(arrival.cut_links, [(owns[0], link, harbour_id)]);
    assert_eq!(east.zone.global_id(&east.server, owns[1]).unwrap(), mate_id);
    assert!([first, second].iter().all(|&session| game.parts[0].zone.is_guest(session)));
    game.until("they are at home there", |game| {
        game.players.iter().all(|player| player.client.home() == Some(1) && player.numbers() == [1, 2, 3])
    });

    let store = game::connect(&game.nats);
    game.until("the store says so", |_| {
        store.owner(ship_id).unwrap().is_some_and(|owner| owner.zone == 1 && !owner.is_in_transit)
    });
    game.parts[1].server.despawn(arrival.entities[0]).unwrap();
    game.until("the store lets go of it", |_| store.owner(ship_id).unwrap().is_none());
}

#[test]
fn reliable_messages_arrive_once_and_in_order_across_hand_overs() {
    let mut game = Game::start("");
    let (mut at, (mut session, mut own)) = (0, game.join(1, BORDER - 1.0));
    let (numbered, mut heard) = (Vec::from_iter((0..60_u8).map(|number| vec![number])), Vec::new());

    for messages in numbered.chunks(3) {
        for message in messages {
            game.parts[at].zone.send(session, Delivery::Reliable, message).unwrap();
            game.players[0].client.send(Delivery::Reliable, message).unwrap();
            game.play(usize::from(message[0] % 4 == 0));
        }
        heard.extend(game.parts[at].messages().map(Vec::from));
        game.parts[at].events.clear();
        let arrival = game.cross(at, own);
        (at, session, own) = (1 - at, arrival.sessions[0], arrival.entities[0]);
    }
    game.until("all have arrived", |game| {
        heard.len() + game.parts[at].messages().count() >= 60 && game.players[0].messages.len() >= 60
    });

    heard.extend(game.parts[at].messages().map(Vec::from));
    assert_eq!([&heard, &game.players[0].messages], [&numbered; 2]);
}

#[test]
fn a_guest_sees_by_its_own_viewers_and_shared_groups_and_no_more() {
    let mut game = Game::start("");
    let ((session, own), _) = (game.join(1, BORDER - 2.0), game.join(2, BORDER + 2.0));
    let teams = [0, 1].map(|zone| {
        let part = &mut game.parts[zone];
        // The same team has another handle in each zone.
        let team = (0..=zone).map(|_| part.server.create_group().unwrap()).last().unwrap();
        part.zone.share_group(team, 7);
        team
    });
    let east = &mut game.parts[1];
    let [flag, ghost, _] =
        [(3, BORDER + 3.0), (4, BORDER + 3.0), (5, 500.0)].map(|(number, x)| east.spawn(number, x));
    east.server.set_team(flag, Some(teams[1])).unwrap();
    east.server.set_audience(flag, Audience::Team).unwrap();
    east.server.set_mask(ghost, Mask(4)).unwrap();
    let sees = |game: &mut Game, numbers: &[u32]| {
        game.until(&format!("it sees {numbers:?}"), |game| game.players[0].numbers() == numbers);
        game.play(5);
        assert_eq!(game.players[0].numbers(), numbers);
    };
    sees(&mut game, &[1, 2]);
    assert_eq!(
        game.players[1].client.replicas().map(|(_, replica)| replica.present().count()).collect::<Vec<_>>(),
        [3, 2]
    );

    let west = &mut game.parts[0];
    let camera = west.server.spawn(west.map, [500.0, 0.0]).unwrap();
    west.server.join(session, teams[0]).unwrap();
    west.server.possess(session, own, Viewer::default().with_mask(Mask(u32::MAX))).unwrap();
    west.server.add_camera(session, camera, Viewer::default()).unwrap();
    sees(&mut game, &[1, 2, 3, 4, 5]);

    let server = &mut game.parts[0].server;
    server.leave(session, teams[0]).unwrap();
    server.despawn(camera).unwrap();
    sees(&mut game, &[1, 2, 4]);

    game.parts[0].server.set_position(own, [0.0; 2]).unwrap();
    sees(&mut game, &[1]);
    assert_eq!(game.players[0].client.replicas().count(), 1);
}

#[test]
fn what_a_zone_cannot_import_waits_for_its_next_run() {
    let mut game = Game::start("");
    let mut older = Schema::new();
    purview_nats::register(&mut older).unwrap();
    game.parts.pop();
    game.parts.push(Part::start(&game.nats, 1, older).unwrap());
    game.play(15);
    let thing = game.parts[0].spawn(1, 0.0);

    game.parts[0].hand_over(thing, 1);
    game.until("it is stuck", |game| {
        matches!(game.parts[1].events[..], [ZoneEvent::Stuck(_, Error::Engine(_))])
    });
    game.parts.pop();
    game.parts.push(Part::start(&game.nats, 1, game::schema().0).unwrap());

    game.until("it arrives", |game| game.parts[1].arrivals().any(|arrival| arrival.may_be_repeat));
    assert!(matches!(game.parts[0].events[..], [ZoneEvent::Departed(_)]));
}

#[test]
fn a_player_who_is_kicked_as_it_leaves_ends_in_the_zone_that_gets_its_entity() {
    let mut game = Game::start("");
    let (session, own) = game.join(1, BORDER - 1.0);

    game.parts[0].zone.kick(session, "cheating");
    let arrival = game.cross(0, own);
    game.until("it is told", |game| game.players[0].ended.is_some());

    assert_eq!(game.players[0].ended, Some(purview_quic::Disconnect::Kicked("cheating".into())));
    assert!(
        matches!(game.parts[1].events[..], [ZoneEvent::Arrived(_), ZoneEvent::Disconnected(who, _)] if arrival.sessions == [who])
    );
    assert_eq!(game.parts[0].disconnect(), None);
}

#[test]
fn a_player_who_has_left_keeps_no_camera_or_group_that_its_old_zone_gave_it() {
    let mut game = Game::start("");
    let (session, own) = game.join(1, BORDER - 1.0);
    let west = &mut game.parts[0];
    let (camera, club, badge) =
        (west.spawn(2, -500.0), west.server.create_group().unwrap(), west.spawn(3, -900.0));
    west.server.add_camera(session, camera, Viewer::default()).unwrap();
    west.server.join(session, club).unwrap();
    west.server.add_override(badge, club).unwrap();
    game.until("it has them", |game| game.players[0].numbers() == [1, 2, 3]);

    game.parts[0].server.set_position(own, [BORDER + 5.0, 0.0]).unwrap();
    game.cross(0, own);

    game.until("it has lost them", |game| game.players[0].numbers() == [1]);
    let west = &game.parts[0];
    assert_eq!(
        west.zone.destination(&west.server, west.server.session(session).unwrap().own().unwrap().0),
        None
    );
}
