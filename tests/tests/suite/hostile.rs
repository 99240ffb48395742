//! One client cannot hurt the others, or learn what is hidden from it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use purview::{Presence, Replica};
use purview_tests::forgery::reseal;
use purview_tests::sim::Dice;

use crate::game::*;

/// A real ack with a few bytes changed, and a checksum that matches.
fn forge(ack: &[u8], dice: &mut Dice) -> Vec<u8> {
    let mut forged = ack.to_vec();
    for _ in 0..dice.below(3) {
        let at = dice.below(forged.len());
        forged[at] = dice.pick(&[0, 1, 2, 0xff, forged[at].wrapping_add(1), forged[at].wrapping_sub(1)]);
    }
    reseal(&mut forged);
    forged
}

#[test]
fn floods_of_forged_acks_change_no_byte_for_the_others_and_reveal_nothing() -> Outcome {
    [1, 2].into_iter().try_for_each(flood)
}

fn flood(protocol: u8) -> Outcome {
    assert_same_bytes(|is_hostile| {
        let mut game = Game::with(|config| config.protocol = protocol);
        let (session, body) = (game.server.connect()?, game.put(HERE));
        game.server.possess(session, body, Default::default())?;
        let (honest, clock, ghost) = (game.join(HERE), game.put(NEAR), game.put(NEAR));
        game.server.set_mask(ghost, GHOST)?;
        let (inbox, mut dice) = (game.server.inbox(session)?, Dice::seeded(7));
        let (mut frames, mut refused) = (Vec::new(), 0);

        for tick in 0..100 {
            game.set_health(clock, tick);
            game.tick();
            frames.push(game.client(honest).frame.clone());
            let (_, frame) = game.server.frames().find(|&(of, _)| of == session).unwrap();
            let ack = purview::Ack::of(frame)?;
            for _ in 0..if is_hostile { 200 } else { 0 } {
                refused += usize::from(game.server.receive(session, &forge(&ack, &mut dice)).is_err());
                _ = inbox.push(&forge(&ack, &mut dice));
            }
            assert_eq!(game.server.session(session)?.presence(ghost), Presence::Unknown);
        }

        let cooldowns = 100 / u64::from(game.server.config().restart_cooldown);
        assert!(game.server.session(session)?.epoch() <= 1 + cooldowns);
        assert_eq!(refused > 0, is_hostile);
        Ok(frames)
    })
}

#[test]
fn the_answers_to_forged_acks_say_nothing_of_what_is_hidden() -> Outcome {
    [1, 2].into_iter().try_for_each(probe)
}

fn probe(protocol: u8) -> Outcome {
    assert_same_bytes(|has_ghosts| {
        let mut game = Game::with(|config| (config.protocol, config.restart_cooldown) = (protocol, 5));
        let (liar, mut dice, mut frames) = (game.join(HERE), Dice::seeded(8), Vec::new());
        let thing = game.put(NEAR);
        for tick in 0..100 {
            game.set_health(thing, tick / 7);
            if has_ghosts {
                let ghost = game.put(NEAR);
                game.server.set_mask(ghost, GHOST)?;
            }
            let (_, frame) = game.server.tick().next().unwrap();
            frames.push(frame.to_vec());
            let forged = forge(&purview::Ack::of(frame)?, &mut dice);
            frames.push(format!("{:?}", game.server.receive(liar.session, &forged)).into());
        }
        Ok(frames)
    })
}

#[test]
fn a_flood_from_another_thread_does_not_hold_the_tick_up() -> Outcome {
    let mut game = Game::new();
    let (flooder, honest, clock) = (game.server.connect()?, game.join(HERE), game.put(NEAR));
    let (inbox, ack) = (game.server.inbox(flooder)?, Replica::new(game.kit.schema.clone()).ack());
    let is_done = AtomicBool::new(false);

    let exact_ticks = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..50_000_000).take_while(|_| !is_done.load(Relaxed)).for_each(|_| inbox.push(&ack).unwrap())
        });
        let exact_ticks = (0..100).filter(|&tick| {
            game.set_health(clock, tick);
            game.tick();
            game.is_exact(honest)
        });
        let count = exact_ticks.count();
        is_done.store(true, Relaxed);
        count
    });

    assert_eq!(exact_ticks, 100);
    Ok(())
}

#[test]
fn an_inbox_that_outlives_its_session_cannot_reach_the_next_one_in_that_slot() -> Outcome {
    let mut game = Game::new();
    let gone = game.server.connect()?;
    let inbox = game.server.inbox(gone)?;
    game.server.disconnect(gone)?;
    game.tick();
    let heir = game.join(HERE);
    game.tick_over(Link::LosesAcks);

    _ = inbox.push(&game.replica(heir).ack());
    game.tick_over(Link::LosesAcks);

    assert_eq!(heir.session.index(), gone.index());
    assert_eq!(game.server.session(heir.session)?.acknowledged(), None);
    Ok(())
}
