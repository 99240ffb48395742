//! Under protocol 2 a change is sent about once, and again only as the client's loss calls for.

use purview::{Ack, Change, Entity, Replica, limits};
use purview_tests::noise;
use purview_tests::sim::Dice;

use crate::game::*;

/// 267 ms at 30 ticks a second.
const LATE: Link = Link::RoundTrip(8);

fn settled(link: Link) -> (Game, Player, Entity) {
    let mut game = Game::second(|_| {});
    let (player, sign) = (game.join(HERE), game.put(NEAR));
    game.frame_lengths(player, link, 20);
    (game, player, sign)
}

/// In how many of the next frames a change of 1,000 bytes rides.
fn rides(game: &mut Game, player: Player, sign: Entity, link: Link) -> usize {
    game.set_label(sign, &noise(game.server.last_tick().0, 1_000));
    game.frame_lengths(player, link, 12).into_iter().filter(|&length| length > 1_000).count()
}

#[test]
fn a_change_of_a_thousand_bytes_costs_little_more_whatever_the_round_trip() {
    let (mut game, player, sign) = settled(LATE);
    game.set_label(sign, &noise(1, 1_000));

    let bytes: usize = game.frame_lengths(player, LATE, 10).into_iter().sum();

    assert!((1_000..=1_200).contains(&bytes), "{bytes}");
    assert!(game.is_exact(player));
}

#[test]
fn repeats_follow_the_loss_up_and_down() {
    let (mut game, player, sign) = settled(Link::Good);
    let mut dice = Dice::seeded(1);
    let mut rides_after_losing = |one_in: Option<usize>, ticks: usize| {
        for _ in 0..ticks {
            let is_lost = one_in.is_some_and(|one_in| dice.one_in(one_in));
            game.tick_over(if is_lost { Link::LosesFrames } else { Link::Good });
        }
        game.ticks(10);
        (game.stats(player).repeats, rides(&mut game, player, sign, LATE))
    };
    assert_eq!(rides_after_losing(None, 10), (0, 1));
    assert_eq!(rides_after_losing(Some(25), 600), (1, 2));
    assert_eq!(rides_after_losing(Some(5), 1_000), (2, 3));
    assert_eq!(rides_after_losing(None, 3_000), (0, 1));
}

#[test]
fn a_frame_after_a_gap_changes_nothing_and_the_server_goes_back_once() {
    let (mut game, player, sign) = settled(LATE);
    game.set_health(sign, 1);
    game.server.tick();
    game.deliver(|_| Link::LosesFrames);

    let mut went_back = 0;
    for _ in 0..30 {
        game.tick_over(LATE);
        went_back += usize::from(game.stats(player).went_back);
        assert_eq!(game.health(player, sign), (went_back > 0).then_some(1));
    }
    assert_eq!(went_back, 1);
}

#[test]
fn the_server_goes_back_when_no_ack_comes() {
    let (mut game, player, sign) = settled(Link::Good);
    game.set_health(sign, 1);
    game.tick_over(Link::LosesFrames);

    game.frame_lengths(player, Link::LosesAcks, 10);
    assert_eq!(game.health(player, sign), None);
    game.frame_lengths(player, Link::LosesAcks, 10);
    assert_eq!(game.health(player, sign), Some(1));
}

#[test]
fn a_frame_that_the_transport_skipped_is_made_up_for_by_the_next() -> Outcome {
    let (mut game, player, sign) = settled(LATE);
    game.set_health(sign, 1);
    game.server.tick();
    game.server.inbox(player.session)?.report_unsent();

    game.tick_over(LATE);

    assert_eq!(game.changes(player), [Change::ComponentSet(sign, game.kit.health.kind())]);
    Ok(())
}

#[test]
fn a_replica_keeps_only_so_many_early_frames() -> Outcome {
    let mut game = Game::second(|config| config.silence_limit = 1_000);
    let session = game.server.connect()?;
    let mut frames = Vec::new();
    for _ in 0..200 {
        frames.push(game.server.tick().next().unwrap().1.to_vec());
        game.server.receive(session, &Ack::of(&frames[frames.len() - 1])?)?;
    }
    let mut replica = Replica::new(game.kit.schema);
    for frame in &frames[1..] {
        assert!(replica.apply(frame)?.is_early());
    }
    replica.apply(&frames[0])?;

    let mut caught_up = 0;
    while replica.catch_up()?.is_some() {
        caught_up += 1;
    }
    assert_eq!(caught_up, limits::EARLY_FRAMES);
    Ok(())
}

#[test]
fn a_bot_without_a_replica_is_sent_what_a_client_is() -> Outcome {
    assert_same_bytes(|is_bot| {
        let (mut game, player, sign) = settled(Link::Good);
        let mut frames = Vec::new();
        for tick in 0..50 {
            game.set_health(sign, tick);
            game.tick_over(if is_bot { Link::LosesAcks } else { Link::Good });
            frames.push(game.client(player).frame.clone());
            if is_bot {
                game.server.receive(player.session, &Ack::of(&frames[tick as usize])?)?;
            }
        }
        Ok(frames)
    })
}

/// The liar's replica is never given the frames that go back, so each of its acks reports a gap at the newest frame.
#[test]
fn acks_that_claim_gaps_for_ever_get_no_more_than_a_fresh_start() -> Outcome {
    let mut game = Game::second(|config| config.silence_limit = 50);
    let (liar, things) = (game.join(HERE), [(); 20].map(|()| game.put(NEAR)));
    game.tick();
    let fresh = game.client(liar).frame.len() + 20 * 110;
    game.tick_over(Link::LosesFrames);

    for tick in 0..500 {
        game.set_label(things[tick % 20], &noise(tick as u64, 100));
        game.server.tick();
        let stats = game.stats(liar);
        game.deliver(|_| if stats.went_back || stats.restarted { Link::LosesFrames } else { Link::Good });
        assert!(stats.bytes <= fresh, "{} bytes in tick {tick}", stats.bytes);
    }
    assert!(game.server.session(liar.session)?.epoch() > 5);

    game.ticks(70);
    assert!(game.is_exact(liar));
    Ok(())
}

#[test]
fn an_outage_that_the_transport_reports_opens_no_epoch() -> Outcome {
    for is_reported in [true, false] {
        let (mut game, player, sign) = settled(LATE);
        game.set_health(sign, 1);
        for _ in 0..400 {
            if is_reported {
                game.server.inbox(player.session)?.report_outage();
            }
            game.tick_over(Link::LosesFrames);
        }

        game.ticks(3);

        assert!(game.is_exact(player));
        assert_eq!(game.replica(player).epoch(), if is_reported { 1 } else { 2 });
    }
    Ok(())
}
