//! Under protocol 2, frames and acks say which session of which run they are for.

use purview::{AckError, Change, FrameError, Presence, Replica};

use crate::game::*;

#[test]
fn a_replica_refuses_the_frames_of_the_next_session_and_a_new_one_misses_nothing() -> Outcome {
    let mut game = Game::second(|_| {});
    let (first, rat) = (game.join(HERE), game.put(NEAR));
    game.server.emit(first.body, game.kit.say, b"one")?;
    game.ticks(2);
    let mut old = game.client(first).replica.clone();

    game.server.disconnect(first.session)?;
    game.server.despawn(rat)?;
    let session = game.server.connect()?;
    game.server.possess(session, first.body, Default::default())?;
    game.server.emit(first.body, game.kit.say, b"two")?;
    let frame = game.server.tick().next().unwrap().1.to_vec();

    assert_eq!(session.index(), first.session.index());
    assert_eq!(old.apply(&frame).unwrap_err(), FrameError::OtherSession);
    assert_eq!(game.server.receive(session, &old.ack()), Err(AckError::OtherSession));
    let mut new = Replica::new(game.kit.schema);
    assert_eq!(Vec::from_iter(new.apply(&frame)?.events().map(|event| event.payload)), [b"two"]);
    assert_eq!(new.presence(rat), Presence::Unknown);
    Ok(())
}

#[test]
fn a_replica_refuses_the_same_session_of_another_run() {
    let [(mut before, player), (mut after, again)] = [1, 2].map(|run| {
        let mut game = Game::second(|config| config.run = run);
        let player = game.join(HERE);
        game.ticks(run as usize);
        (game, player)
    });
    assert_eq!(player.session, again.session);

    let refused = before.replica(player).apply(&after.client(again).frame).map(drop);

    assert_eq!(refused, Err(FrameError::OtherSession));
    assert_eq!(
        after.server.receive(again.session, &before.replica(player).ack()),
        Err(AckError::OtherSession)
    );
}

#[test]
fn a_replica_reads_either_protocol_and_keeps_to_the_first() {
    let mut games = [Game::new(), Game::second(|_| {})];
    let players = games.each_mut().map(|game| game.join(HERE));
    games.iter_mut().for_each(Game::tick);

    for (own, other) in [(0, 1), (1, 0)] {
        assert!(games[own].changes(players[own]).contains(&Change::Entered(players[own].body)));
        let (frame, version) = (games[other].client(players[other]).frame.clone(), other as u8 + 1);
        assert_eq!(
            games[own].replica(players[own]).apply(&frame).map(drop),
            Err(FrameError::Version(version))
        );
        let ack = games[other].replica(players[other]).ack();
        assert_eq!(games[own].server.receive(players[own].session, &ack), Err(AckError::Version(version)));
    }
}

#[test]
fn a_straggler_from_the_last_session_does_not_lock_a_new_replica_out() -> Outcome {
    let mut game = Game::second(|_| {});
    let first = game.join(HERE);
    game.ticks(3);
    game.server.disconnect(first.session)?;
    let (session, mut replica) = (game.server.connect()?, Replica::new(game.kit.schema.clone()));
    assert!(replica.apply(&game.client(first).frame)?.is_early());

    replica.apply(game.server.tick().next().unwrap().1)?;

    assert!(replica.catch_up()?.is_none());
    game.server.receive(session, &replica.ack())?;
    assert_eq!(game.server.session(session)?.acknowledged(), Some(game.server.last_tick()));
    Ok(())
}

#[test]
fn a_new_replica_can_ask_a_running_session_for_a_fresh_start() {
    let mut game = Game::second(|_| {});
    let player = game.join(HERE);
    game.ticks(50);
    *game.replica(player) = Replica::new(game.kit.schema.clone());
    game.replica(player).request_restart();

    game.ticks(2);

    assert!(game.is_exact(player));
}
