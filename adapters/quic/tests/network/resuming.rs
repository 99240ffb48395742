//! A session outlasts its connection, for whoever has its token.

use std::time::Duration;

use purview::Delivery::Reliable;
use purview::{Config, Session};
use purview_quic::{ClientEvent, Connector, Disconnect};

use crate::game::{Game, NAME, TOKEN, with};
use crate::relay::{CLEAN, CUT, Conditions};

const LONG: Duration = Duration::from_secs(600);

/// A game, and a player in it whose connection is lost after three seconds of silence.
fn game(grace: Duration) -> (Game, usize, Session) {
    let mut game = Game::with_config(Config::station(), 1000, with(|options| options.grace = grace));
    let connector = Connector::new(
        &[game.identity.certificate()],
        with(|options| options.timeout = Duration::from_secs(3)),
    );
    let player = game.connect_with(&connector.unwrap(), NAME, TOKEN, CLEAN);
    game.assert_plays_on(player);
    let session = game.players[player].session.unwrap();
    (game, player, session)
}

/// Starts a new client with a resume token.
fn resume(game: &mut Game, session: Session, token: &[u8]) -> usize {
    let connector = Connector::new(&[game.identity.certificate()], with(|_| {})).unwrap();
    let player = game.start(CLEAN, |relay| connector.resume(relay, NAME, token).unwrap());
    game.players[player].session = Some(session);
    player
}

#[track_caller]
fn assert_refused(game: &mut Game, session: Session, token: &[u8]) {
    let stranger = resume(game, session, token);
    assert_eq!(game.until_ended(stranger), Disconnect::Refused("there is no such session to resume".into()));
    assert!(!game.players[stranger].joined);
}

#[test]
fn a_client_resumes_by_itself_with_its_replica_and_each_message_arrives_once() {
    let (mut game, player, session) = game(LONG);
    let (first_token, mut sent) = (game.client(player).resume_token().unwrap(), Vec::new());
    let mut chat = |game: &Game| {
        let message = (sent.len() as u32).to_le_bytes().to_vec();
        game.client(player).send(Reliable, &message).unwrap();
        game.host.send(session, Reliable, &message).unwrap();
        sent.push(message);
    };

    for round in 1..=2 {
        game.players[player].relay.set(Conditions { loss: 0.1, delay: Duration::from_millis(30), ..CLEAN });
        let enough = game.players[player].messages.len() + 20;
        game.until("messages are under way", |game| {
            chat(game);
            game.players[player].messages.len() > enough
        });
        game.players[player].relay.set(CUT);
        game.until("both ends have noticed", |game| {
            game.news.len().min(game.players[player].news.len()) == 2 * round - 1
        });
        chat(&game);
        game.players[player].relay.set(CLEAN);
        game.until("it has resumed", |game| game.players[player].news.len() == 2 * round);
        game.assert_plays_on(player);
    }

    game.until("all have arrived", |game| {
        game.messages.len().min(game.players[player].messages.len()) >= sent.len()
    });
    assert_eq!(game.players[player].messages, sent);
    assert_eq!(Vec::from_iter(game.messages.iter().map(|(_, message)| message.clone())), sent);
    assert_eq!(game.players[player].news[2..], [ClientEvent::Suspended, ClientEvent::Resumed]);
    assert_eq!(game.news[2..], [format!("Suspended({session:?})"), format!("Resumed({session:?})")]);
    assert_eq!((game.players[player].replica.epoch(), game.tokens.len(), game.gone.len()), (1, 1, 0));
    assert_ne!(game.client(player).resume_token().unwrap(), first_token);
}

#[test]
fn a_second_connection_replaces_the_first_and_hears_of_messages_that_may_be_lost() {
    let (mut game, first, session) = game(LONG);
    let token = game.client(first).resume_token().unwrap();
    game.client(first).send(Reliable, b"from the first").unwrap();
    game.players[first].hangs = true;
    game.host.send(session, Reliable, b"never read").unwrap();
    game.until("the first has been heard", |game| game.messages.len() == 1);

    let second = resume(&mut game, session, &token);

    game.assert_plays_on(second);
    assert_eq!(game.players[second].news, [ClientEvent::MessagesLost(1)]);
    assert_eq!(game.news, [format!("Resumed({session:?})"), format!("MessagesLost({session:?}, 1)")]);
    game.client(second).send(Reliable, b"from the second").unwrap();
    game.host.send(session, Reliable, b"read").unwrap();
    game.until("both have arrived", |game| {
        game.messages.len() == 2 && game.players[second].messages == [b"read"]
    });
    game.players[first].hangs = false;
    assert_eq!(game.until_ended(first), Disconnect::Replaced);
    game.assert_plays_on(second);
}

#[test]
fn a_wrong_or_used_token_lets_nobody_in_and_harms_nobody() {
    let (mut game, first, session) = game(LONG);
    let token = game.client(first).resume_token().unwrap();

    for index in [0, 4, 8, token.len() - 1] {
        let mut wrong = token.clone();
        wrong[index] ^= 1;
        assert_refused(&mut game, session, &wrong);
    }
    game.assert_plays_on(first);
    assert!(game.news.is_empty(), "{:?}", game.news);

    let second = resume(&mut game, session, &token);
    game.assert_plays_on(second);
    assert_refused(&mut game, session, &token);
    game.assert_plays_on(second);
    assert_eq!((game.news.len(), game.server.sessions().count(), game.tokens.len()), (1, 1, 1));
}

#[test]
fn a_session_ends_after_its_grace_and_its_token_with_it() {
    let (mut game, player, session) = game(Duration::from_millis(500));
    let token = game.client(player).resume_token().unwrap();

    game.players[player].relay.set(CUT);

    assert_eq!(game.until_gone(session), Disconnect::TimedOut);
    assert_eq!(game.until_ended(player), Disconnect::TimedOut);
    assert_eq!(game.news, [format!("Suspended({session:?})")]);
    // The next session has the same index.
    game.assert_harmless(|game| assert_refused(game, session, &token));
}

#[test]
fn a_client_that_leaves_or_is_kicked_is_not_held() {
    let (mut game, player, session) = game(LONG);
    let (leaver, left) = game.join(CLEAN);
    game.players[leaver].client = None;
    assert_eq!(game.until_gone(left), Disconnect::Closed);
    game.players[player].relay.set(CUT);
    game.until("it is suspended", |game| game.news.len() == 1);

    game.host.kick(session, "too slow");

    assert_eq!(game.until_gone(session), Disconnect::Kicked("too slow".into()));
    game.players[player].relay.set(CLEAN);
    assert!(matches!(game.until_ended(player), Disconnect::Refused(_)));
}

#[test]
fn without_a_grace_there_is_no_token() {
    let (game, player, _) = game(Duration::ZERO);

    assert_eq!(game.client(player).resume_token(), None);
}

#[test]
fn a_client_that_was_gone_before_its_admission_is_not_held() {
    let options = with(|options| (options.grace, options.timeout) = (LONG, Duration::from_secs(3)));
    let mut game = Game::new(1, options);
    let player = game.connect(b"wait", CLEAN);
    assert_eq!(game.until_ended(player), Disconnect::TimedOut);

    let session = game.host.admit(game.undecided.remove(0), &mut game.server).unwrap();

    assert_eq!(game.until_gone(session), Disconnect::TimedOut);
    assert!(game.news.is_empty(), "{:?}", game.news);
}
