//! One failure at a time. `chaos.rs` has them at random, with processes that are killed.

use std::thread;
use std::time::Duration;

use futures_util::StreamExt;
use purview::Delivery;
use purview_nats::{Arrival, Error, ZoneEvent};
use purview_quic::Disconnect;

use crate::game::{self, BORDER, Game, Part};
use crate::nats::Nats;

#[test]
fn the_clients_of_a_gateway_that_stops_play_on_at_another() {
    let mut game = Game::start("");
    let (session, _) = game.join(1, BORDER - 2.0);
    game.play(40);

    game.gateways.remove(0);
    game.parts[0].zone.send(session, Delivery::Reliable, b"down").unwrap();
    game.players[0].client.send(Delivery::Reliable, b"up").unwrap();
    game.parts[1].spawn(2, BORDER + 2.0);
    game.until("it is back", |game| {
        game.players[0].messages == [b"down"]
            && game.parts[0].messages().eq([b"up"])
            && game.players[0].numbers() == [1, 2]
    });

    let player = &game.players[0];
    assert!(
        player.resumed == 1
            && player.has_never_reloaded()
            && player.client.address() == Some(game.gateways[0].address())
    );
    assert!(
        game.parts[0].events.iter().any(|event| matches!(event, ZoneEvent::Resumed(who) if *who == session))
    );
    assert_eq!(game.parts[0].disconnect(), None);
}

#[test]
fn the_players_of_a_zone_that_stops_are_told_and_the_other_zone_plays_on() {
    let mut game = Game::start("");
    let ((_, own), _) = (game.join(1, BORDER - 2.0), game.join(2, BORDER + 2.0));
    game.until("they see each other", |game| game.players.iter().all(|player| player.numbers() == [1, 2]));

    game.parts.pop();
    game.until("both are told", |game| game.players.iter().all(|player| player.lost == [1]));
    game.parts[0].spawn(3, BORDER - 3.0);
    game.until("the first plays on", |game| game.players[0].numbers() == [1, 3]);

    assert_eq!(
        game.players[1].ended,
        Some(Disconnect::Unreachable("zone 1, which had this player, has stopped".into()))
    );
    let west = &mut game.parts[0];
    assert!(matches!(west.zone.hand_over(&mut west.server, own, 1, b""), Err(Error::Unavailable(1))));
    game.until("the second is a guest no more", |game| game.parts[0].server.sessions().count() == 1);
}

#[test]
fn nobody_is_dropped_and_nothing_is_lost_while_nats_is_down_for_longer_than_the_failure_timeout() {
    let mut game = Game::with_room_for(1, "");
    game.gateways.pop();
    let (_, own) = game.join(1, BORDER - 2.0);

    game.nats.kill();
    game.parts[0].hand_over(own, 1);
    game.players[0].client.send(Delivery::Reliable, b"up").unwrap();
    game.play(400);
    game.nats.restart(Duration::ZERO);

    game.until("all goes on", |game| {
        game.parts[1].messages().eq([b"up"]) && game.players[0].numbers() == [1]
    });
    assert!(game.players[0].has_never_reloaded() && game.players[0].lost.is_empty());
    assert_eq!(game.parts[1].arrivals().count(), 1);
}

#[test]
fn a_save_restores_only_what_the_zone_still_had() {
    let mut game = Game::start("");
    let things = [0, 1, 2, 3].map(|number| game.parts[0].spawn(number, 0.0));
    let ids = things.map(|thing| game.parts[0].zone.global_id(&game.parts[0].server, thing).unwrap());
    // The first stays, the second leaves, and the others come back. The last is then despawned.
    let away = [1, 2, 3].map(|index| game.cross(0, things[index]).entities[0]);
    let back = [1, 2].map(|index| game.cross(1, away[index]).entities[0]);
    game.parts[0].server.despawn(back[1]).unwrap();
    game.play(15);
    assert!(matches!(Part::start(&game.nats, 0, game::schema().0), Err(Error::Invalid(_))));

    game.parts.remove(0);
    let mut west = Part::start(&game.nats, 0, game::schema().0).unwrap();
    let mut restore = |id| {
        let entity = west.spawn(0, 0.0);
        let is_restored = west.zone.restore(&mut west.server, entity, id).unwrap();
        assert_eq!(west.zone.global_id(&west.server, entity).unwrap() == id, is_restored);
        is_restored
    };

    assert_eq!(ids.map(&mut restore), [true, false, true, false]);
    assert!(!restore(ids[0]), "it is there already");
}

#[test]
fn of_two_runs_that_start_together_the_earlier_is_replaced() {
    let mut game = Game::start("");
    game.parts.pop();

    let start = || Part::start(&game.nats, 1, game::schema().0);
    let twins =
        thread::scope(|scope| [scope.spawn(start), scope.spawn(start)].map(|twin| twin.join().unwrap()));
    game.parts.extend(twins.into_iter().flatten());

    let is_running = |part: &&Part| !matches!(part.events[..], [ZoneEvent::Replaced]);
    game.until("one is left", |game| game.parts[1..].iter().filter(is_running).count() == 1);
    let thing = game.parts[0].spawn(1, 0.0);
    game.play(15);
    game.parts[0].hand_over(thing, 1);
    game.until("it arrives", |game| game.parts.iter().any(|part| part.arrivals().count() > 0));
    game.play(15);
    assert_eq!(game.parts.iter().flat_map(Part::arrivals).count(), 1);
}

/// Of two members that make the bucket at once, NATS sometimes refuses one. This passes the request on, and gives that refusal.
#[test]
fn a_member_that_loses_the_race_to_make_the_bucket_opens_it() {
    let create = "$JS.API.STREAM.CREATE.KV_purview";
    let nats = Nats::start(&format!("mappings {{ {create:?}: loser, winner: {create:?} }}"));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(async_nats::connect(nats.url())).unwrap();
    let mut requests = runtime.block_on(client.subscribe("loser")).unwrap();
    runtime.block_on(client.request("$JS.API.INFO", "".into())).unwrap();
    let race = runtime.spawn(async move {
        let request = requests.next().await.unwrap();
        client.request("winner", request.payload).await.unwrap();
        let refusal = r#"{"error": {"code": 400, "err_code": 10065, "description": "subjects overlap"}}"#;
        client.publish(request.reply.unwrap(), refusal.into()).await.unwrap();
        client.flush().await.unwrap();
    });

    assert_eq!(game::connect(&nats).agree("greeting", b"hello").unwrap(), b"hello");
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(10), race).await }).unwrap().unwrap();
}

/// Records a new run of a zone as its start does, with none of the heartbeats that would tell the old one.
fn begin_run_unheard(game: &Game, zone: u16) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = async_nats::connect(game.nats.url()).await.unwrap();
        let store = async_nats::jetstream::new(client).get_key_value("purview").await.unwrap();
        let key = format!("zone.{zone}");
        let (version, run): (u8, u32) =
            postcard::from_bytes(&store.get(&key).await.unwrap().unwrap()).unwrap();
        store.put(key, postcard::to_stdvec(&(version, run + 1)).unwrap().into()).await.unwrap();
    });
}

#[test]
fn a_run_that_has_not_heard_of_its_successor_leaves_arrivals_to_it() {
    let mut game = Game::start("");
    begin_run_unheard(&game, 1);

    let thing = game.parts[0].spawn(1, 0.0);
    game.parts[0].hand_over(thing, 1);
    game.until("the old run has news", |game| !game.parts[1].events.is_empty());
    assert!(matches!(game.parts[1].events[..], [ZoneEvent::Replaced]), "{:?}", game.parts[1].events);

    game.parts.pop();
    game.parts.push(Part::start(&game.nats, 1, game::schema().0).unwrap());
    game.until("the next run has it", |game| game.parts[1].arrivals().count() == 1);
}

#[test]
fn a_root_that_is_carried_off_is_restored_only_where_it_was_last() {
    let mut game = Game::start("");
    let sword = game.parts[0].spawn(1, 0.0);
    let Arrival { id, entities, .. } = game.cross(0, sword);
    let east = &mut game.parts[1];
    let (lying, knight) = (east.server.export(entities[0]).unwrap(), east.spawn(2, 0.0));
    east.server.set_parent(entities[0], Some(knight), [0.0; 2]).unwrap();
    let sword = game.cross(1, knight).entities[1];
    let dropped = game.parts[0].server.export(sword).unwrap();

    game.parts.clear();
    let restored = [(1, lying), (0, dropped)].map(|(number, save)| {
        let mut part = Part::start(&game.nats, number, game::schema().0).unwrap();
        let entity = part.server.import(&save, Some(part.map), &Default::default()).unwrap().entities[0];
        part.zone.restore(&mut part.server, entity, id).unwrap()
    });

    assert_eq!(restored, [false, true]);
}
