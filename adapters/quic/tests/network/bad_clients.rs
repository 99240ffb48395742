//! A client that floods, stalls or breaks the protocol costs only itself.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use purview::Delivery;
use purview_quic::{Disconnect, limits};
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{Connection, ConnectionError, Endpoint, RecvStream, SendStream, rustls};

use crate::game::{Game, NAME, TOKEN, patient, with};
use crate::relay::{BAD, CLEAN};

#[test]
fn garbage_datagrams_harm_nobody() {
    Game::new(100, patient()).assert_harmless(|game| {
        let (player, _) = game.join(BAD);
        let mut random = fastrand::Rng::with_seed(3);
        let enough = game.players[player].verified + 30;

        game.until("the player has had frames amid garbage", |game| {
            let relay = &game.players[player].relay;
            let real = relay.seen();
            for _ in 0..10 {
                let noise: Vec<u8> = (0..random.usize(..1400)).map(|_| random.u8(..)).collect();
                let repeated = random.choice(&real).unwrap();
                let cut = &repeated[..random.usize(..repeated.len())];
                let mut damaged = repeated.clone();
                damaged[random.usize(..repeated.len())] ^= 1 << random.u8(..8);
                [&noise, cut, &damaged].into_iter().for_each(|packet| relay.inject(packet));
            }
            game.players[player].verified >= enough
        });

        game.assert_plays_on(player);
        assert_eq!(game.tokens.len(), 2);
    });
}

#[test]
fn a_client_that_floods_datagrams_is_dropped() {
    Game::new(100, with(|options| options.datagrams_per_second = 300)).assert_harmless(|game| {
        let (flooder, session) = game.join(CLEAN);

        game.until("the flooder is dropped", |game| {
            for _ in 0..500 {
                let _ = game.client(flooder).send(Delivery::Unreliable, b"spam");
            }
            game.gone.contains_key(&session)
        });

        assert_eq!(game.until_gone(session), Disconnect::Flooding);
    });
}

#[test]
fn a_flood_of_reliable_messages_reaches_the_game_at_a_bounded_rate() {
    Game::new(100, patient()).assert_harmless(|game| {
        let (flooder, _) = game.join(CLEAN);
        let bound = limits::QUEUE_BYTES / limits::MESSAGE_WEIGHT;
        let mut full_polls = 0;

        game.until("five polls have been as full as they can be", |game| {
            for _ in 0..5 {
                while game.client(flooder).send(Delivery::Reliable, &[]).is_ok() {}
                thread::sleep(Duration::from_millis(2));
            }
            let polled = std::mem::take(&mut game.messages).len();
            assert!(polled <= bound, "one poll brought {polled} messages");
            full_polls += usize::from(polled == bound);
            full_polls == 5
        });
        game.players[flooder].client = None;
    });
}

/// Runs `misbehave` on a bare QUIC connection to the host, and yields how that connection ended.
fn rogue(
    game: &Game,
    misbehave: impl AsyncFnOnce(&Connection) + Send + 'static,
) -> JoinHandle<ConnectionError> {
    rogue_speaking(game, b"purview/1", misbehave)
}

pub fn rogue_speaking(
    game: &Game,
    protocol: &[u8],
    misbehave: impl AsyncFnOnce(&Connection) + Send + 'static,
) -> JoinHandle<ConnectionError> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(game.identity.certificate().into()).unwrap();
    #[allow(deprecated, reason = "ring is the only provider here")]
    let mut tls = rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    tls.alpn_protocols = vec![protocol.to_vec()];
    let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
    let address = game.host.address();
    thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let endpoint = Endpoint::client("127.0.0.1:0".parse().unwrap()).unwrap();
            let connection = endpoint.connect_with(config, address, NAME).unwrap().await.unwrap();
            misbehave(&connection).await;
            connection.closed().await
        })
    })
}

async fn join(connection: &Connection) -> (SendStream, RecvStream) {
    let (mut send, mut receive) = connection.open_bi().await.unwrap();
    send.write_all(&[&(TOKEN.len() as u32).to_le_bytes(), TOKEN].concat()).await.unwrap();
    let mut verdict = [0xff; 5];
    receive.read_exact(&mut verdict).await.unwrap();
    assert_eq!(verdict, [1, 0, 0, 0, 0]);
    (send, receive)
}

/// The code and the reason with which the host closed the rogue's connection.
pub fn outcome(game: &mut Game, rogue: JoinHandle<ConnectionError>) -> (u64, String) {
    game.until("the rogue is out", |_| rogue.is_finished());
    match rogue.join().unwrap() {
        ConnectionError::ApplicationClosed(close) => {
            (close.error_code.into(), String::from_utf8_lossy(&close.reason).into_owned())
        }
        other => panic!("{other}"),
    }
}

#[test]
fn a_client_that_breaks_the_protocol_is_dropped_and_told_why() {
    Game::new(100, patient()).assert_harmless(|game| {
        let too_long = [2; limits::UNRELIABLE_BYTES + 2];
        for (datagram, cause) in
            [(&[][..], "empty"), (&[9], "tag 9"), (&[1, 2, 3], "ack"), (&too_long, "limit")]
        {
            let datagram = datagram.to_vec();
            let rogue = rogue(game, async |connection| {
                let _streams = join(connection).await;
                connection.send_datagram(datagram.into()).unwrap();
                connection.closed().await;
            });
            let (_, reason) = outcome(game, rogue);
            assert!(reason.contains(cause), "{reason}");
        }

        for admitted in [false, true] {
            let rogue = rogue(game, async move |connection| {
                let mut streams =
                    if admitted { join(connection).await } else { connection.open_bi().await.unwrap() };
                streams.0.write_all(&u32::MAX.to_le_bytes()).await.unwrap();
                connection.closed().await;
            });
            let (_, reason) = outcome(game, rogue);
            assert!(reason.contains("4294967295 bytes"), "{reason}");
        }

        game.until("their sessions are freed", |game| game.server.sessions().count() == 1);
        assert!(game.gone.values().all(|why| matches!(why, Disconnect::Broken(_))), "{:?}", game.gone);
    });
}

#[test]
fn a_connection_that_never_gives_a_token_is_sent_nothing_and_loses_its_place() {
    let mut game = Game::new(100, with(|options| options.timeout = Duration::from_secs(3)));

    let rogue = rogue(&game, async |connection| {
        connection.closed().await;
        let received = connection.stats().frame_rx;
        assert_eq!((received.datagram, received.stream), (0, 0));
    });

    const TIMED_OUT: u64 = 2;
    assert_eq!(outcome(&mut game, rogue).0, TIMED_OUT);
    assert_eq!(game.server.sessions().count(), 0);
}
