//! A mistake is logged once, with its cause, and the app goes on.

use std::cell::RefCell;

use bevy::prelude::*;
use purview_bevy::prelude::*;
use purview_bevy::purview;
use serde::{Deserialize, Serialize};

use crate::game::{Game, Label, app};

#[derive(Component, Serialize, Deserialize)]
struct Stranger;

thread_local! {
    /// These apps run their systems on the test's own thread.
    static LINES: RefCell<Vec<String>> = RefCell::default();
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        LINES.with_borrow_mut(|lines| lines.push(record.args().to_string()));
    }

    fn flush(&self) {}
}

#[track_caller]
fn assert_logs_once(causes: &[&str], play: impl FnOnce()) {
    _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Warn);
    LINES.take();

    play();

    let lines = LINES.take();
    assert!(lines.len() == 1 && causes.iter().all(|cause| lines[0].contains(cause)), "{lines:#?}");
}

/// Makes the mistake in each of several ticks, and then checks that the game still works.
fn repeat(mut game: Game, mistake: impl Fn(&mut Game)) {
    for _ in 0..4 {
        mistake(&mut game);
        game.ticks(2);
    }
    let thing = game.world().spawn((Replicated, Label("fine".into()))).id();
    game.ticks(3);
    assert_eq!(game.copy(0, thing).unwrap().get(), Some(&Label("fine".into())));
}

#[test]
fn an_unregistered_type() {
    let sent = ["Stranger", "not registered"];
    assert_logs_once(&sent, || {
        repeat(Game::new(1), |game| game.players[0].app.world_mut().commands().send_to_server(Stranger))
    });
    assert_logs_once(&sent, || {
        repeat(Game::new(1), |game| game.commands(|commands| commands.emit(Entity::PLACEHOLDER, Stranger)))
    });
    assert_logs_once(&["only the server", "Stranger"], || {
        let game = Game::with(ServerPlugin::default(), 1, |server| _ = server.replicate::<Stranger>());
        repeat(game, |game| _ = game.world().spawn((Replicated, Stranger)));
    });
    assert_logs_once(&["dropped a message", "not registered"], || {
        let game = Game::with(ServerPlugin::default(), 1, |server| {
            _ = server.add_server_message::<Stranger>(Delivery::Reliable)
        });
        let client = game.players[0].client;
        repeat(game, |game| game.commands(|commands| commands.send_to_client(client, Stranger)));
    });
}

#[test]
fn a_type_that_is_registered_twice_or_too_late() {
    assert_logs_once(&["Label could not be registered"], || _ = app().replicate::<Label>());
    assert_logs_once(&["Stranger", "already started"], || {
        repeat(Game::new(1), |game| _ = game.server.replicate::<Stranger>())
    });
}

#[test]
fn a_frame_that_is_refused() {
    assert_logs_once(&["refused a frame"], || {
        repeat(Game::new(1), |game| {
            game.players[0].app.world_mut().resource_mut::<PurviewClient>().receive_frame(vec![2; 30])
        });
    });
}

#[test]
fn a_parent_that_is_not_replicated_hides_its_child_until_it_is() {
    assert_logs_once(&["stays hidden", "which is not replicated"], || {
        let mut game = Game::new(1);
        let parent = game.world().spawn(Transform::default()).id();
        let child = game.world().spawn((Replicated, ChildOf(parent))).id();
        game.ticks(5);
        assert!(game.copy(0, child).is_none());

        game.world().entity_mut(parent).insert(Replicated);
        game.ticks(3);
        assert_eq!(
            game.copy(0, child).unwrap().get().map(ChildOf::parent),
            game.copy(0, parent).map(|copy| copy.id())
        );
    });
}

#[test]
fn a_signal_that_is_refused_hides_its_entity() {
    assert_logs_once(&["Signal could not be applied"], || {
        let mut game = Game::new(1);
        let thief = game
            .world()
            .spawn((Replicated, Transform::from_xyz(3.0, 0.0, 0.0), Signal(purview::Signal::sight(f32::NAN))))
            .id();
        game.ticks(5);
        assert!(game.copy(0, thief).is_none());
    });
}

#[test]
fn settings_that_are_refused() {
    assert_logs_once(&["ServerPlugin could not start", "tick_rate"], || {
        let mut server = app();
        server.add_plugins(ServerPlugin::default().with_tick_rate(0.0));
        (0..9).for_each(|_| server.update());
    });
}
