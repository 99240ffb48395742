//! A link that goes down for less than the time-out costs nobody their connection.

use std::time::Duration;

use purview::{Config, Delivery};

use crate::game::{Game, patient, with};
use crate::relay::{CLEAN, CUT};

#[test]
fn both_ends_keep_probing_through_an_outage_and_the_engine_keeps_its_epoch() {
    let mut config = Config::station();
    config.silence_limit = 100;
    let mut game = Game::with_config(config, 500, patient());
    let (player, _) = game.join(CLEAN);
    game.assert_plays_on(player);
    game.players[player].relay.set(CUT);
    let end = game.server.last_tick().0 + 200;
    game.until("the outage is longer than the engine's limit", |game| game.server.last_tick().0 > end);

    // With intervals that double, so many would take days.
    let enough = game.players[player].relay.lost() + 40;
    game.until("there have been more probes", |game| game.players[player].relay.lost() > enough);
    game.players[player].relay.set(CLEAN);

    game.assert_plays_on(player);
    assert_eq!(game.players[player].replica.epoch(), 1);
}

#[test]
fn input_from_an_outage_is_dropped_and_nobody_is_kicked() {
    let mut game = Game::new(10, with(|options| options.datagrams_per_second = 500));
    let (player, _) = game.join(CLEAN);
    game.players[player].relay.set(CUT);
    let mut ticks = 0;
    game.until("far more input has been made than a second allows", |game| {
        (0..4).for_each(|_| game.client(player).send(Delivery::Unreliable, &[0; 100]).unwrap());
        ticks += 1;
        ticks == 250
    });
    game.play(Duration::from_millis(500));

    game.players[player].relay.set(CLEAN);

    game.until("fresh input has arrived", |game| {
        game.client(player).send(Delivery::Unreliable, &[1]).unwrap();
        game.messages.iter().any(|(_, message)| message == &[1])
    });
    game.assert_plays_on(player);
    let stale = game.messages.iter().filter(|(_, message)| message != &[1]).count();
    assert!(stale < 30, "{stale} of 1,000 stale inputs arrived");
}
