//! Frames arrive whole and right, and never pile up, whatever their size and the link.

use purview::Delivery;
use purview_quic::limits;

use crate::game::{Game, TOKEN, patient, with};
use crate::relay::{BAD, CLEAN, CUT, Conditions};

fn noise(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.u8(..)).collect()
}

#[test]
fn first_loads_finish_and_replicas_match_over_a_bad_link() {
    let mut game = Game::new(1000, patient());
    let players = [(); 3].map(|()| game.connect(TOKEN, BAD));

    for player in players {
        game.assert_plays_on(player);
    }

    for player in &game.players {
        let counts = game.host.frame_counts(player.session.unwrap()).unwrap();
        assert!(counts.streamed > 0 && counts.sliced > 0, "{counts:?}");
        assert!(player.relay.lost() > 0);
        assert!(player.client.as_ref().unwrap().round_trip().unwrap() >= BAD.delay);
        assert!(game.host.round_trip(player.session.unwrap()).unwrap() >= BAD.delay);
    }
}

#[test]
fn a_first_load_finishes_over_a_link_too_narrow_for_it() {
    let mut game = Game::new(1000, patient());
    let player = game.connect(TOKEN, Conditions { bytes_per_second: 40_000.0, ..CLEAN });

    game.assert_plays_on(player);

    assert!(game.players[player].relay.lost() > 0);
}

#[test]
fn frames_of_any_size_arrive_unchanged() {
    let mut game = Game::new(1, patient());
    game.stand_in = Some(vec![0]);
    let (player, _) = game.join(CLEAN);

    for length in [1, 1100, 1500, 4000, 6000, 100_000, 2 << 20] {
        let frame = noise(length);
        game.stand_in = Some(frame.clone());
        game.until("that frame has arrived", |game| game.players[player].stand_ins.contains(&frame));
    }
}

#[test]
fn a_large_frame_that_is_sent_once_survives_lost_packets() {
    let mut game = Game::new(1, patient());
    game.stand_in = Some(vec![0]);
    let (player, session) = game.join(CLEAN);
    game.players[player].relay.set(Conditions { loss: 0.1, ..CLEAN });
    let frame = noise(200_000);

    game.until("the frame has set out", |game| {
        let skipped = game.host.frame_counts(session).unwrap().skipped;
        game.host.send_frames([(session, &frame[..])]);
        game.host.frame_counts(session).unwrap().skipped == skipped
    });

    game.until("it has arrived", |game| game.players[player].stand_ins.contains(&frame));
    assert!(game.players[player].relay.lost() > 0);
}

#[test]
fn frames_for_a_dead_link_are_skipped_and_not_queued() {
    for length in [3000, 50_000] {
        let mut game = Game::new(1, patient());
        game.stand_in = Some(vec![0]);
        let (player, session) = game.join(CLEAN);
        game.players[player].relay.set(CUT);
        let stale = noise(length);

        game.until("frames are skipped", |game| {
            game.host.send_frames([(session, &stale[..]); 100]);
            game.host.frame_counts(session).unwrap().skipped >= 1000
        });
        game.players[player].relay.set(CLEAN);
        game.stand_in = Some(vec![1]);
        game.until("a fresh frame has arrived", |game| game.players[player].stand_ins.contains(&vec![1]));

        let late = game.players[player].stand_ins.iter().filter(|&frame| *frame == stale).count();
        assert!(late <= 10, "{late} frames of {length} bytes waited out the outage");
    }
}

#[test]
fn frames_that_overfill_a_narrow_link_leave_room_for_messages() {
    let mut game = Game::new(1, with(|options| options.window_floor = 0));
    game.stand_in = Some(noise(4000));
    let (player, session) = game.join(Conditions { bytes_per_second: 40_000.0, ..CLEAN });
    game.until("the link is full", |game| game.host.frame_counts(session).unwrap().skipped > 10);
    let (message, frames_before) = (noise(limits::RELIABLE_BYTES), game.players[player].stand_ins.len());

    game.host.send(session, Delivery::Reliable, &message).unwrap();

    game.until("the message has arrived", |game| game.players[player].messages == [&message[..]]);
    let overtook = game.players[player].stand_ins.len() - frames_before;
    assert!(overtook < 40, "{overtook} frames overtook a message as long as 16 of them");
}

#[test]
fn a_client_that_hangs_keeps_only_its_newest_frames_and_then_catches_up() {
    let mut game = Game::new(100, patient());
    let (player, session) = game.join(CLEAN);
    game.players[player].hangs = true;
    let sent = |game: &Game| game.host.frame_counts(session).map(|c| c.sliced + c.streamed).unwrap();
    let enough = sent(&game) + 3 * limits::QUEUED_FRAMES as u64;

    game.until("many frames have been sent", |game| sent(game) >= enough);

    let waiting = game.players[player].client.as_mut().unwrap().poll().len();
    assert!(waiting <= limits::QUEUED_FRAMES, "{waiting} frames were kept");
    game.players[player].hangs = false;
    game.assert_plays_on(player);
}

#[test]
fn acks_reach_the_engine() {
    let mut game = Game::new(10, patient());
    let (player, session) = game.join(CLEAN);
    game.assert_plays_on(player);
    let applied = game.players[player].replica.tick();

    game.until("the engine knows", |game| game.server.session(session).unwrap().acknowledged() >= applied);
}

#[test]
fn nothing_crosses_the_wire_in_the_clear() {
    let secret = b"the ace of spades";
    let mut game = Game::new(1, patient());
    game.stand_in = Some(secret.to_vec());
    let (player, _) = game.join(CLEAN);
    game.client(player).send(Delivery::Reliable, secret).unwrap();

    game.until("both have arrived", |game| {
        !game.messages.is_empty() && !game.players[player].stand_ins.is_empty()
    });

    for packet in game.players[player].relay.seen() {
        for text in [&secret[..], TOKEN] {
            assert!(!packet.windows(text.len()).any(|window| window == text));
        }
    }
}

#[test]
fn a_host_with_several_threads_serves_all_its_clients() {
    let mut game = Game::new(20, with(|options| options.threads = 3));
    let players = [(); 24].map(|()| game.connect(TOKEN, CLEAN));

    players.into_iter().for_each(|player| game.assert_plays_on(player));
}

#[test]
fn the_host_knows_each_clients_loss_and_bytes() {
    let mut game = Game::new(1, patient());
    game.stand_in = Some(noise(4000));
    let [(clean, good), (_, bad)] = [CLEAN, Conditions { loss: 0.15, ..CLEAN }].map(|link| game.join(link));

    game.until("the loss has been measured", |game| game.host.link_stats(bad).unwrap().loss > 0.08);

    let on_the_wire: usize =
        game.players[clean].relay.take_delivered().iter().map(|packet| packet.bytes).sum();
    let stats = game.host.link_stats(good).unwrap();
    assert!(stats.loss < 0.08, "{stats:?}");
    assert!(
        (on_the_wire..2 * on_the_wire).contains(&(stats.bytes_sent as usize)),
        "{stats:?} for {on_the_wire} bytes"
    );
    assert!((1..stats.bytes_sent).contains(&stats.bytes_received), "{stats:?}");
}
