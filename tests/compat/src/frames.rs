//! Today's engine and the released one read each other's frames. Run this with `.ci/compat`.
//!
//! The two engines have the same API but different types. So `game.rs` and `client.rs` are compiled once for each, and
//! speak to the rest of this crate in the types of `plain.rs`.

mod check;
mod link;
mod plain;

mod today {
    use purview as engine;
    include!("game.rs");
    include!("client.rs");
}

mod released {
    use purview_released as engine;
    include!("game.rs");
    include!("client.rs");
}

use check::{Checker, Coverage};
use link::Link;
use plain::{CLIENTS, Client, Game, Outcome, Settings};

/// The game changes and the links are bad for this many ticks.
const ROUGH_TICKS: u64 = 240;
/// After that, the game stands still and the links are good. Every replica must catch up within this many ticks.
const CALM_TICKS: u64 = 400;

/// One thing that a client did, with the outcome.
enum Step {
    Applied(Vec<u8>, Outcome),
    AskedForRestart,
}

/// Plays one game over bad links, and checks each replica against the server after every frame. Returns what each client did.
fn play<G: Game, C: Client>(settings: Settings, coverage: &mut Coverage) -> [Vec<Step>; CLIENTS] {
    println!("{settings:?}");
    let mut rng = fastrand::Rng::with_seed(settings.seed);
    let mut game = G::new(settings);
    let mut clients = [(); CLIENTS].map(|()| (C::new(), Checker::default()));
    let mut links: [_; CLIENTS] = std::array::from_fn(|n| [(); 2].map(|()| Link::new(n, rng.fork())));
    let mut recording = [(); CLIENTS].map(|()| Vec::new());

    for now in 1..=ROUGH_TICKS + CALM_TICKS {
        let is_rough = now <= ROUGH_TICKS;
        if is_rough {
            game.change();
        }
        for (n, (frame, view)) in game.tick().into_iter().enumerate() {
            let ((client, checker), [frames, acks]) = (&mut clients[n], &mut links[n]);
            checker.expect(view);
            for frame in frames.carry(frame, now, is_rough) {
                let outcome = client.apply(&frame);
                checker.check(&outcome, game.events());
                coverage.count(&frame, &outcome);
                recording[n].push(Step::Applied(frame, outcome));
            }
            if is_rough && rng.u32(..300) == 0 {
                client.request_restart();
                recording[n].push(Step::AskedForRestart);
            }
            acks.carry(client.ack(), now, is_rough).iter().for_each(|ack| game.receive(n, ack));
        }
        if !is_rough && clients.iter().all(|(_, checker)| checker.has_caught_up(game.events())) {
            return recording;
        }
    }
    panic!("a replica has not caught up after {CALM_TICKS} ticks on a good link");
}

#[test]
fn the_released_replica_follows_todays_server_over_a_bad_link() {
    let mut coverage = Coverage::default();
    for settings in Settings::all() {
        play::<today::World, released::Reader>(settings, &mut coverage);
    }
    coverage.assert_complete();
}

#[test]
fn todays_replica_reads_the_released_servers_frames_as_the_released_replica_did() {
    let mut coverage = Coverage::default();
    for settings in Settings::all() {
        for steps in play::<released::World, released::Reader>(settings, &mut coverage) {
            let mut client = today::Reader::new();
            for step in steps {
                match step {
                    Step::Applied(frame, outcome) => assert_eq!(client.apply(&frame), outcome),
                    Step::AskedForRestart => client.request_restart(),
                }
            }
        }
    }
    coverage.assert_complete();
}
