//! Links that are narrow or late. Rates assume 30 ticks a second.

use std::collections::VecDeque;

use purview::{Ack, Entity};
use purview_tests::noise;

use crate::game::*;

/// The ticks that a packet takes each way, for a round trip of 267 ms.
const LATENCY: usize = 4;

/// What a link does with a frame while it is still sending earlier ones.
#[derive(Clone, Copy)]
enum WhenBusy {
    /// It skips the frame, and sends a later one when it is free.
    Skips,
    /// It queues up to so many bytes. A frame that is cut short takes its time on the link, and is lost.
    Queues(usize),
}

/// One player behind a link of limited bandwidth. The client acks on every tick, and no ack is lost.
struct Narrow {
    game: Game,
    player: Player,
    bytes_per_tick: usize,
    when_busy: WhenBusy,
    queued: usize,
    now: usize,
    /// Each with the tick at which it arrives.
    frames: VecDeque<(usize, Vec<u8>)>,
    acks: VecDeque<Ack>,
}

impl Narrow {
    fn new(bytes_per_second: usize, when_busy: WhenBusy) -> Self {
        let mut game = Game::new();
        let (player, bytes_per_tick) = (game.join(HERE), bytes_per_second / 30);
        let (frames, acks) = Default::default();
        Self { game, player, bytes_per_tick, when_busy, queued: 0, now: 0, frames, acks }
    }

    /// Puts an entity in view, with so many bytes that do not compress.
    fn put(&mut self, bytes: usize) -> Outcome<Entity> {
        let entity = self.game.put(NEAR);
        self.game.server.set_bytes(entity, self.game.kit.label, &noise(entity.index().into(), bytes))?;
        Ok(entity)
    }

    /// Runs a tick, and tells whether a frame arrived.
    fn tick(&mut self) -> Outcome<bool> {
        self.now += 1;
        let (_, frame) = self.game.server.tick().next().ok_or("no frame")?;
        let accepted = match self.when_busy {
            WhenBusy::Skips if self.queued > 0 => 0,
            WhenBusy::Skips => frame.len(),
            WhenBusy::Queues(limit) => frame.len().min(limit - self.queued),
        };
        self.queued += accepted;
        if accepted == frame.len() {
            self.frames.push_back((self.now + self.queued / self.bytes_per_tick + LATENCY, frame.to_vec()));
        }
        self.queued = self.queued.saturating_sub(self.bytes_per_tick);

        let (replica, mut has_arrived) = (self.game.replica(self.player), false);
        while let Some((_, frame)) = self.frames.pop_front_if(|(due, _)| *due <= self.now) {
            replica.apply(&frame)?;
            has_arrived = true;
        }
        self.acks.push_back(replica.ack());
        if self.acks.len() > LATENCY {
            self.game.server.receive(self.player.session, &self.acks.pop_front().ok_or("no ack")?)?;
        }
        Ok(has_arrived)
    }

    fn epoch(&self) -> Outcome<u64> {
        Ok(self.game.server.session(self.player.session)?.epoch())
    }
}

/// Each frame with the entity takes 150 ticks, and two are sent before the first is acknowledged. So the acknowledged tick
/// falls further behind than the silence limit of 300.
#[test]
fn an_entity_that_takes_seconds_to_send_loads_and_stays_loaded() -> Outcome {
    let mut link = Narrow::new(60_000, WhenBusy::Skips);
    let mural = link.put(300_000)?;

    for tick in 1..=700 {
        link.tick()?;
        assert!(tick < 160 || link.game.sees(link.player, mural), "tick {tick}");
    }

    assert_eq!(link.epoch()?, 1);
    assert!(link.game.is_exact(link.player));
    assert!(link.game.server.session(link.player.session)?.stats().bytes < 50);
    Ok(())
}

/// At 50 entries a tick, each repeated for a round trip, a frame would be over twice what the link can queue.
#[test]
fn a_load_that_overflows_a_narrow_link_slows_down_and_finishes() -> Outcome {
    let mut link = Narrow::new(125_000, WhenBusy::Queues(16_000));
    let view = (0..2_000).map(|_| link.put(100)).collect::<Outcome<Vec<_>>>()?;

    let mut arrivals = 0;
    while !view.iter().all(|&entity| link.game.sees(link.player, entity)) {
        assert!(
            link.now < 1_200,
            "only {} entities loaded",
            link.game.replica(link.player).present().count()
        );
        arrivals += usize::from(link.tick()?);
    }

    assert!(
        (link.now / 2..link.now - 2 * LATENCY).contains(&arrivals),
        "{arrivals} frames in {} ticks",
        link.now
    );
    assert_eq!(link.epoch()?, 1);
    assert!(link.game.is_exact(link.player));
    Ok(())
}

/// Alice's frames through an outage of 40 ticks and slow acks after it. Bob is on another map, or else beside her.
fn frames_for_alice(is_bob_near: bool, alice_delay: usize, bob_delay: usize) -> Outcome<Vec<Vec<u8>>> {
    let mut game = Game::with(|config| config.compress_above = 0);
    // Bob has the lower slot, so that whatever sessions share is first made for him.
    let (bob, alice, other_map) = (game.join(HERE), game.join(HERE), game.server.spawn_map()?);
    if !is_bob_near {
        game.server.set_parent(bob.body, Some(other_map), HERE)?;
    }
    let mobs = Vec::from_iter((0..30).map(|number| game.put([number as f32 - 10.0, 2.0])));
    let (mut frames, mut acks) = (Vec::new(), [Vec::new(), Vec::new()]);

    for tick in 0..260_usize {
        game.set_health(mobs[tick * 7 % 30], tick as u32);
        game.server.set_position(mobs[tick * 11 % 29], [(tick % 50) as f32 - 20.0, 3.0])?;
        game.server.tick();
        let is_out = (60..100).contains(&tick);
        for (player, acks) in [alice, bob].into_iter().zip(&mut acks) {
            let is_alice = player.session == alice.session;
            let (_, frame) = game.server.frames().find(|&(of, _)| of == player.session).ok_or("no frame")?;
            let frame = frame.to_vec();
            if !(is_alice && is_out) {
                game.replica(player).apply(&frame)?;
            }
            acks.push(game.replica(player).ack());
            let delay = match is_alice {
                true if tick < 100 => 0,
                true => alice_delay,
                false => bob_delay,
            };
            if let Some(sent) = tick.checked_sub(delay).filter(|_| !(is_alice && is_out)) {
                game.server.receive(player.session, &acks[sent])?;
            }
            frames.extend(is_alice.then_some(frame));
        }
    }
    assert!(game.is_exact(alice) && game.is_exact(bob));
    Ok(frames)
}

#[test]
fn a_session_s_frames_are_the_same_bytes_however_late_another_s_acks_are() -> Outcome {
    for (is_bob_near, alice_delay) in [(false, 10), (true, 10), (false, 45), (true, 45)] {
        let prompt = frames_for_alice(is_bob_near, alice_delay, 0)?;
        for delay in [1, 8, 20, 31, 44, 70, 200, usize::MAX] {
            let late = frames_for_alice(is_bob_near, alice_delay, delay)?;
            let first_difference = prompt.iter().zip(&late).position(|(a, b)| a != b);
            assert_eq!(first_difference, None, "delays of {alice_delay} and {delay}, near: {is_bob_near}");
        }
    }
    Ok(())
}
