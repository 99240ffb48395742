//! What a host does with HTTP/3 that a browser would not send. The tests of `adapters/web` have a real one.

use purview_quic::{Disconnect, Error, Host, Identity};
use quinn::{Connection, RecvStream, SendStream};
use web_transport_proto::http::{StatusCode, header};
use web_transport_proto::{ConnectError, ConnectRequest, ConnectResponse};

use crate::bad_clients::{outcome, rogue_speaking};
use crate::game::{Game, NAME, TOKEN, with};

const SITE: &str = "https://play.example.com";

fn game() -> Game {
    Game::new(100, with(|options| options.origins = vec!["HTTPS://Play.Example.com:443/".into()]))
}

/// Sends the request a byte at a time.
async fn request(connection: &Connection, origin: Option<&str>) -> (StatusCode, SendStream, RecvStream) {
    let (mut request, mut bytes) =
        (ConnectRequest::new(url::Url::parse("https://localhost").unwrap()), Vec::new());
    request.headers.extend(origin.map(|origin| (header::ORIGIN, origin.parse().unwrap())));
    request.encode(&mut bytes).unwrap();
    let (mut send, mut receive) = connection.open_bi().await.unwrap();
    for byte in bytes {
        send.write_all(&[byte]).await.unwrap();
        tokio::task::yield_now().await;
    }
    match ConnectResponse::read(&mut receive).await {
        Ok(ConnectResponse { status, .. }) | Err(ConnectError::WrongStatus(Some(status))) => {
            (status, send, receive)
        }
        Err(other) => panic!("{other}"),
    }
}

async fn say_hello(connection: &Connection, session: u8) -> (SendStream, RecvStream) {
    let (mut send, receive) = connection.open_bi().await.unwrap();
    send.write_all(&[&[0x40, 0x41, session], &(TOKEN.len() as u32).to_le_bytes()[..], TOKEN].concat())
        .await
        .unwrap();
    (send, receive)
}

#[test]
fn the_game_hears_nothing_from_a_site_that_is_not_listed() {
    game().assert_harmless(|game| {
        for origin in
            [None, Some("null"), Some("http://play.example.com"), Some("https://play.example.com.example")]
        {
            let rogue = rogue_speaking(game, b"h3", async move |connection| {
                let (status, ..) = request(connection, origin).await;
                assert_eq!(status, StatusCode::FORBIDDEN);
                let _streams = say_hello(connection, 0).await;
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                connection.close(0u8.into(), b"");
            });
            game.until("it has hung up", |_| rogue.is_finished());
            rogue.join().unwrap();
        }
        assert_eq!(game.tokens.len(), 1);
    });
}

#[test]
fn a_request_that_is_not_for_webtransport_is_dropped() {
    game().assert_harmless(|game| {
        let endless_padding = [0x21, 0].repeat(10_000);
        for bytes in [vec![1, 2, 0, 0], vec![0, 0], vec![1, 0xbf, 0xff, 0xff, 0xff], endless_padding] {
            let rogue = rogue_speaking(game, b"h3", async move |connection| {
                let (mut send, _receive) = connection.open_bi().await.unwrap();
                let _ = send.write_all(&bytes).await;
                connection.closed().await;
            });
            assert!(outcome(game, rogue).1.contains("not a request for WebTransport"));
        }
    });
}

#[test]
fn a_stream_or_a_datagram_of_another_session_ends_this_one_with_the_cause() {
    game().assert_harmless(|game| {
        for (session, cause) in [(4, "a stream that is not of"), (0, "a datagram for another")] {
            let rogue = rogue_speaking(game, b"h3", async move |connection| {
                let (status, _send, mut answer) = request(connection, Some(SITE)).await;
                assert_eq!(status, StatusCode::OK);
                let _streams = say_hello(connection, session).await;
                connection.send_datagram(vec![1, 2, 3].into()).unwrap();
                assert!(String::from_utf8_lossy(&answer.read_to_end(1000).await.unwrap()).contains(cause));
            });
            assert_eq!(outcome(game, rogue).0, 0x100);
        }
        game.until("the one that was admitted has gone", |game| !game.gone.is_empty());
        assert!(matches!(Vec::from_iter(game.gone.values())[..], [Disconnect::Broken(_)]));
    });
}

#[test]
fn what_is_not_an_origin_is_refused() {
    for origin in ["example.com", "*", "https://example.com/play", "file:///", "localhost:8080"] {
        let options = with(|options| options.origins = vec![origin.into()]);

        let bound = Host::bind("127.0.0.1:0".parse().unwrap(), &Identity::generate(NAME).unwrap(), options);

        assert!(matches!(bound, Err(Error::Invalid(cause)) if cause.contains(origin)));
    }
}
