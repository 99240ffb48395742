//! Who gets in, and how a connection ends.

use std::time::Duration;

use purview::Delivery;
use purview_quic::{Connector, Disconnect, Error, Host, Identity, limits};

use crate::game::{Game, NAME, TOKEN, patient, with};
use crate::relay::{BAD, CLEAN, CUT};

#[test]
fn a_wrong_token_is_refused_with_the_reason_and_gets_no_session() {
    Game::new(100, patient()).assert_harmless(|game| {
        let stranger = game.connect(b"the wrong token", BAD);

        assert_eq!(game.until_ended(stranger), Disconnect::Refused("wrong token".into()));
        assert!(!game.players[stranger].joined);
        assert_eq!(game.server.sessions().count(), 1);
    });
}

#[test]
fn a_client_keeps_its_token_from_a_host_with_the_wrong_certificate_or_name() {
    Game::new(100, patient()).assert_harmless(|game| {
        let other = Identity::generate(NAME).unwrap();
        let trusts_another = Connector::new(&[other.certificate()], patient()).unwrap();
        let trusts_this = Connector::new(&[game.identity.certificate()], patient()).unwrap();

        let wary = [
            game.connect_with(&trusts_another, NAME, b"secret", BAD),
            game.connect_with(&trusts_this, "another.test", b"secret", BAD),
        ];

        for player in wary {
            let why = game.until_ended(player);
            assert!(matches!(&why, Disconnect::Handshake(text) if text.contains("certificate")), "{why}");
        }
        assert_eq!(game.tokens, [TOKEN]);
    });
}

#[test]
fn the_game_may_take_its_time_over_a_request() {
    let mut game = Game::new(10, patient());
    let [admitted, dropped] = [1, 2].map(|count| {
        let player = game.connect(b"wait", CLEAN);
        game.until("it has asked", |game| game.undecided.len() == count);
        player
    });

    game.undecided.pop();
    assert_eq!(game.until_ended(dropped), Disconnect::Refused(String::new()));

    assert!(!game.players[admitted].joined);
    game.stand_in = Some(vec![0]);
    game.host.admit(game.undecided.remove(0), &mut game.server).unwrap();
    game.until("it has joined", |game| game.players[admitted].joined);
}

#[test]
fn admitting_a_client_that_has_given_up_reports_it_gone() {
    let mut game = Game::new(10, with(|options| options.joining = 1));
    let player = game.connect(b"wait", CLEAN);
    game.until("it has asked", |game| game.undecided.len() == 1);
    game.players[player].client = None;
    // Another can join only once the host has seen the first one go.
    game.join(CLEAN);

    let session = game.host.admit(game.undecided.remove(0), &mut game.server).unwrap();

    assert_eq!(game.until_gone(session), Disconnect::Closed);
}

#[test]
fn connections_past_the_limit_on_joining_wait_for_a_place() {
    for options in [with(|options| options.joining = 2), with(|options| options.joining_per_address = 2)] {
        let mut game = Game::new(10, options);
        let (inside, _) = game.join(CLEAN);
        for _ in 0..3 {
            game.connect(b"wait", CLEAN);
        }

        game.until("two have asked", |game| game.undecided.len() >= 2);
        game.assert_plays_on(inside);
        assert_eq!(game.undecided.len(), 2);

        game.undecided.remove(0).refuse("make way");
        game.until("the third has asked", |game| game.undecided.len() == 2);
    }
}

#[test]
fn a_full_host_refuses_until_someone_leaves() {
    let mut game = Game::new(10, with(|options| options.clients = 1));
    let (first, session) = game.join(CLEAN);
    let second = game.connect(TOKEN, CLEAN);
    assert_eq!(game.until_ended(second), Disconnect::Refused("the server is full".into()));

    game.players[first].client = None;

    assert_eq!(game.until_gone(session), Disconnect::Closed);
    game.join(CLEAN);
}

#[test]
fn a_killed_client_times_out_and_its_session_is_freed() {
    Game::new(100, patient()).assert_harmless(|game| {
        // The shorter timeout of the two ends holds for this connection alone.
        let hasty = with(|options| options.timeout = Duration::from_secs(3));
        let connector = Connector::new(&[game.identity.certificate()], hasty).unwrap();
        // On so bad a link, joining may itself take longer than that.
        let victim = std::iter::repeat_with(|| {
            let player = game.connect_with(&connector, NAME, TOKEN, BAD);
            game.until("it is in or out", |game| {
                game.players[player].joined || game.players[player].ended.is_some()
            });
            game.players[player].joined.then_some(player)
        })
        .take(10)
        .find_map(|joined| joined)
        .unwrap();

        game.players[victim].relay.set(CUT);
        game.players[victim].client = None;

        let session = game.players[victim].session.unwrap();
        assert_eq!(game.until_gone(session), Disconnect::TimedOut);
        assert!(matches!(game.host.send(session, Delivery::Reliable, b"?"), Err(Error::NotConnected)));
    });
}

#[test]
fn joining_times_out_where_nobody_answers() {
    let mut game = Game::new(10, patient());
    let hasty = with(|options| options.timeout = Duration::from_millis(200));
    let connector = Connector::new(&[game.identity.certificate()], hasty).unwrap();

    let player = game.connect_with(&connector, NAME, TOKEN, CUT);

    assert_eq!(game.until_ended(player), Disconnect::TimedOut);
}

#[test]
fn a_kicked_client_is_told_why() {
    let mut game = Game::new(10, patient());
    let (player, session) = game.join(CLEAN);

    game.host.kick(session, &"€".repeat(1000));

    assert_eq!(game.until_ended(player), Disconnect::Kicked("€".repeat(limits::REASON_BYTES / 3)));
    assert!(matches!(game.until_gone(session), Disconnect::Kicked(_)));
}

#[test]
fn disconnecting_a_session_in_the_engine_closes_its_connection() {
    let mut game = Game::new(10, patient());
    let (player, session) = game.join(CLEAN);

    game.server.disconnect(session).unwrap();

    assert_eq!(game.until_ended(player), Disconnect::Kicked(String::new()));
    assert_eq!(game.until_gone(session), Disconnect::Kicked(String::new()));
}

#[test]
fn clients_hear_that_the_host_has_shut_down() {
    let mut game = Game::new(10, patient());
    let (player, _) = game.join(CLEAN);

    game.host = Host::bind("127.0.0.1:0".parse().unwrap(), &game.identity, patient()).unwrap();

    assert_eq!(game.until_ended(player), Disconnect::Closed);
}

#[test]
fn an_identity_can_be_stored_and_loaded() {
    let (made, other) = (Identity::generate(NAME).unwrap(), Identity::generate(NAME).unwrap());

    let loaded = Identity::from_der(&[made.certificate()], made.key()).unwrap();

    assert_eq!(loaded.certificate(), made.certificate());
    assert!(matches!(Identity::from_der(&[made.certificate()], other.key()), Err(Error::Tls(_))));
    assert!(matches!(Identity::from_der(&[], made.key()), Err(Error::Tls(_))));
    assert!(matches!(Identity::from_der(&[b"junk"], b"junk"), Err(Error::Tls(_))));
}

#[test]
fn bad_arguments_are_errors_that_name_the_cause() {
    let game = Game::new(1, patient());
    let (address, trusted) = (game.host.address(), [game.identity.certificate()]);
    let connector = Connector::new(&trusted, patient()).unwrap();

    for (error, cause) in [
        (Identity::generate("not a name").err(), "not a name"),
        (Connector::new(&[], patient()).err(), "no certificate"),
        (Connector::new(&[b"junk"], patient()).err(), "certificate"),
        (Connector::new(&trusted, with(|options| options.timeout = Duration::ZERO)).err(), "`timeout`"),
        (Host::bind(address, &game.identity, with(|options| options.joining = 0)).err(), "`joining`"),
        (connector.connect(address, "not a name", TOKEN).err(), "not a name"),
        (connector.connect(address, NAME, &[0; limits::TOKEN_BYTES + 1]).err(), "a token of 16385 bytes"),
        (connector.connect_by_name("not a name", 1, TOKEN).err(), "not a name"),
        (connector.connect_by_name(NAME, 0, TOKEN).err(), "port"),
        (connector.resume(address, NAME, b"short").err(), "5 bytes"),
        (Host::bind(address, &game.identity, with(|options| options.threads = 0)).err(), "`threads`"),
        (Host::bind(address, &game.identity, with(|options| options.grace = Duration::MAX)).err(), "`grace`"),
        (connector.connect((address.ip(), 0).into(), NAME, TOKEN).err(), "address"),
    ] {
        let error = error.expect(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(matches!(Host::bind(address, &game.identity, patient()), Err(Error::Io(_))), "the port is taken");
}

#[test]
fn a_client_may_wait_for_a_place_for_longer_than_a_retry_token_lasts() {
    let mut game = Game::new(1, with(|options| options.joining = 1));
    game.connect(b"wait", CLEAN);
    game.until("the place is taken", |game| game.undecided.len() == 1);
    let waiting = game.connect(TOKEN, CLEAN);

    game.play(Duration::from_secs(17));
    game.undecided.clear();

    game.assert_plays_on(waiting);
}

#[test]
fn a_client_finds_its_host_by_name() {
    let mut game = Game::new(10, patient());
    let connector = Connector::new(&[game.identity.certificate()], patient()).unwrap();

    let player = game.start(CLEAN, |relay| connector.connect_by_name(NAME, relay.port(), TOKEN).unwrap());

    game.assert_plays_on(player);
    assert_eq!(game.client(player).address(), Some(game.players[player].relay.address()));
}

#[test]
fn a_host_on_ipv6_serves_ipv4_and_gives_plain_addresses() {
    let mut game = Game::new(1, patient());
    // This is loopback alone, as an IPv6 socket names it. A machine without IPv6 has no such socket.
    let Ok(host) = Host::bind("[::ffff:127.0.0.1]:0".parse().unwrap(), &game.identity, patient()) else {
        return;
    };
    game.host = host;
    let connector = Connector::new(&[game.identity.certificate()], patient()).unwrap();

    let _client =
        connector.connect(([127, 0, 0, 1], game.host.address().port()).into(), NAME, b"wait").unwrap();

    game.until("it has asked", |game| game.undecided.len() == 1);
    assert_eq!(game.undecided[0].address().ip().to_string(), "127.0.0.1");
}

#[test]
fn a_client_that_gives_up_before_it_is_answered_takes_no_place() {
    let mut game = Game::new(1, with(|options| options.joining = 2));
    let quitter = game.connect(TOKEN, CUT);
    game.until("it has tried", |game| game.players[quitter].relay.lost() > 0);
    game.players[quitter].client = None;
    let close = game.players[quitter].relay.seen().pop().unwrap();

    game.players[quitter].relay.inject(&close);

    (0..2).for_each(|_| _ = game.connect(b"wait", CLEAN));
    game.until("both places are free for others", |game| game.undecided.len() == 2);
}
