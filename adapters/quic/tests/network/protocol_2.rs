//! Under protocol 2 a frame builds on the one before, so every way of losing one needs its repair.

use purview::{Config, Replica};
use purview_quic::limits;

use crate::game::{Game, TOKEN, patient, with};
use crate::relay::{BAD, CLEAN, CUT, Conditions};

fn game(things: usize) -> Game {
    Game::with_config(Config::station(), things, patient())
}

#[test]
fn replicas_match_over_a_bad_link_and_the_server_measures_its_loss() {
    let mut game = game(400);
    let players = [(); 3].map(|()| game.connect(TOKEN, BAD));

    players.into_iter().for_each(|player| game.assert_plays_on(player));

    game.until("an early frame has been applied", |game| {
        game.players.iter().any(|player| player.caught_up > 0)
    });
    game.until("changes are repeated", |game| {
        game.server.sessions().all(|session| session.stats().repeats > 0)
    });
    assert!(game.server.sessions().all(|session| session.epoch() == 1 && session.stats().bad_acks == 0));
}

#[test]
fn without_a_budget_a_first_load_finishes_over_a_link_too_narrow_for_it() {
    let mut game = Game::with_config(Config::station(), 1000, with(|options| options.link_budget = false));
    let player = game.connect(TOKEN, Conditions { bytes_per_second: 40_000.0, ..CLEAN });

    game.assert_plays_on(player);

    assert!(game.players[player].relay.lost() > 0);
}

#[test]
fn no_frame_builds_on_one_that_was_skipped() {
    // An outage may by chance end on a frame that goes back anyway.
    [2, 8, 14].into_iter().for_each(assert_resumes_after);
}

fn assert_resumes_after(skips: u64) {
    let mut game = game(2000);
    let player = game.connect(TOKEN, CLEAN);
    // It gets every frame that the host does not skip, at once.
    let (mut ideal, mut skipped, mut resumed) = (Replica::new(game.server.schema().clone()), 0, 0);

    game.until("frames have been skipped, and sent again", |game| {
        let Some((session, frame)) = game.server.frames().next() else { return false };
        let before = std::mem::replace(&mut skipped, game.host.frame_counts(session).unwrap().skipped);
        if skipped == before {
            assert!(!ideal.apply(frame).unwrap().is_stale(), "after {skipped} skipped frames");
            resumed += usize::from(skipped >= skips);
        }
        let player = &game.players[player];
        player.relay.set(if player.verified > 0 && skipped < skips { CUT } else { CLEAN });
        resumed == 10
    });

    game.assert_plays_on(player);
}

#[test]
fn a_client_that_hangs_until_its_queue_drops_frames_goes_on_in_the_same_epoch() {
    let mut game = game(100);
    let (player, session) = game.join(CLEAN);
    game.assert_plays_on(player);
    game.players[player].hangs = true;
    let enough = game.server.last_tick().0 + 3 * limits::QUEUED_FRAMES as u64;
    game.until("the queue has overflowed", |game| game.server.last_tick().0 >= enough);

    game.players[player].hangs = false;

    game.assert_plays_on(player);
    assert_eq!(game.server.session(session).unwrap().epoch(), 1);
}

#[test]
fn the_acks_of_a_server_with_long_tick_numbers_reach_the_engine() {
    let mut config = Config::station();
    config.first_tick = 1 << 63;
    let mut game = Game::with_config(config, 10, patient());
    let (player, session) = game.join(CLEAN);
    game.assert_plays_on(player);
    let (applied, length) = (game.players[player].replica.tick(), game.players[player].replica.ack().len());

    game.until("the engine knows", |game| game.server.session(session).unwrap().acknowledged() >= applied);

    assert!(length > Replica::without_schema().ack().len(), "{length} bytes");
}

#[test]
fn the_link_sets_a_budget_within_the_games_own() {
    let mut game = game(6000);
    let (player, session) = game.join(Conditions { bytes_per_second: 20_000.0, ..CLEAN });
    let budget = |game: &Game| game.server.session(session).unwrap().stats().frame_budget;
    game.until("the budget has fallen to what the link carries", |game| {
        game.host.link_stats(session).unwrap().bytes_per_second < 20_000
            && (128..1000).contains(&budget(game))
    });

    game.players[player].relay.set(CLEAN);
    game.until("it has grown to several packets", |game| budget(game) > 2000);

    let mut own = game.server.session(session).unwrap().budget();
    own.frame_bytes = 500;
    game.server.set_budget(session, Some(own)).unwrap();
    game.until("the game's own holds", |game| {
        budget(game) == 500 && game.host.link_stats(session).unwrap().frame_budget > Some(500)
    });
    game.server.set_budget(session, None).unwrap();
    game.assert_plays_on(player);
    assert_eq!(game.players[player].replica.epoch(), 1);
}

#[test]
fn the_link_sets_no_budget_under_protocol_1_or_when_told_not_to() {
    for (config, link_budget) in [(Config::default(), true), (Config::station(), false)] {
        let mut game = Game::with_config(config, 100, with(|options| options.link_budget = link_budget));
        let (player, session) = game.join(CLEAN);

        game.assert_plays_on(player);

        assert_eq!(game.host.link_stats(session).unwrap().frame_budget, None);
        assert_eq!(game.server.session(session).unwrap().stats().frame_budget, 0);
    }
}
