//! The game's own messages, both ways.

use purview::Delivery::{Reliable, Unreliable};
use purview_quic::{Error, limits};

use crate::game::{Game, TOKEN, patient};
use crate::relay::{BAD, CLEAN};

#[test]
fn reliable_messages_arrive_once_and_in_order_over_a_bad_link() {
    let mut game = Game::new(10, patient());
    let (player, session) = game.join(BAD);
    let sent: Vec<Vec<u8>> = (0..200).map(|n| vec![n; n.into()]).collect();

    for message in &sent {
        game.client(player).send(Reliable, message).unwrap();
        game.host.send(session, Reliable, message).unwrap();
    }

    game.until("all have arrived", |game| {
        game.messages.len().min(game.players[player].messages.len()) >= 200
    });
    assert_eq!(game.players[player].messages, sent);
    assert_eq!(game.messages, sent.into_iter().map(|message| (session, message)).collect::<Vec<_>>());
}

#[test]
fn messages_may_be_as_long_as_their_limit_and_no_longer() {
    let mut game = Game::new(10, patient());
    let (player, session) = game.join(CLEAN);

    for (delivery, limit) in [(Reliable, limits::RELIABLE_BYTES), (Unreliable, limits::UNRELIABLE_BYTES)] {
        let too_long = vec![0; limit + 1];
        assert!(matches!(game.client(player).send(delivery, &too_long), Err(Error::TooLong { .. })));
        assert!(matches!(game.host.send(session, delivery, &too_long), Err(Error::TooLong { .. })));

        let longest = vec![1; limit];
        game.until("the longest has crossed both ways", |game| {
            let _ =
                (game.client(player).send(delivery, &longest), game.host.send(session, delivery, &longest));
            game.players[player].messages.contains(&longest)
                && game.messages.iter().any(|(_, m)| *m == longest)
        });
    }
}

#[test]
fn a_client_cannot_send_before_it_has_joined() {
    let mut game = Game::new(10, patient());
    let player = game.connect(TOKEN, CLEAN);

    assert!(matches!(game.client(player).send(Reliable, b"early"), Err(Error::NotConnected)));
}

#[test]
fn a_client_that_does_not_read_causes_a_backlog_at_the_stated_limit_and_loses_nothing() {
    Game::new(10, patient()).assert_harmless(|game| {
        let (player, session) = game.join(CLEAN);
        game.players[player].hangs = true;
        let (mut sent, mut refusals) = (0, 0);

        game.until("the host has been refused for ten ticks", |game| {
            refusals += 1;
            while game.host.send(session, Reliable, &[0; limits::RELIABLE_BYTES]).is_ok() {
                (sent, refusals) = (sent + 1, 0);
            }
            refusals == 10
        });

        assert_eq!(sent * limits::RELIABLE_BYTES, limits::QUEUE_BYTES);
        assert!(matches!(game.host.send(session, Reliable, &[]), Err(Error::Backlog)));
        game.players[player].hangs = false;
        game.until("all have arrived", |game| game.players[player].messages.len() == sent);
        game.until("there is room again", |game| game.host.send(session, Reliable, &[]).is_ok());
    });
}

#[test]
fn typed_messages_cross_both_ways() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    enum Chat {
        Say(String),
        Wave { at: u32 },
    }
    let mut game = Game::new(10, patient());
    let (player, session) = game.join(CLEAN);

    game.client(player).send_typed(Reliable, &Chat::Say("hello".into())).unwrap();
    game.host.send_typed(session, Reliable, &Chat::Wave { at: 7 }).unwrap();

    game.until("both have arrived", |game| {
        !game.messages.is_empty() && !game.players[player].messages.is_empty()
    });
    assert_eq!(purview::decode(&game.messages[0].1), Ok(Chat::Say("hello".into())));
    assert_eq!(purview::decode(&game.players[player].messages[0]), Ok(Chat::Wave { at: 7 }));
    let too_long = Chat::Say("a".repeat(limits::UNRELIABLE_BYTES));
    assert!(matches!(game.host.send_typed(session, Unreliable, &too_long), Err(Error::TooLong { .. })));
}
