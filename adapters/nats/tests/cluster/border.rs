//! A hundred players keep crossing the border, and each is compared with one server that has the whole world.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use purview::{Entity, Server, Session, Viewer};
use purview_nats::ZoneEvent;

use crate::game::{self, BORDER, Game, Kinds, TOKEN};

const WALKERS: u32 = 100;
const PROPS: u32 = 1500;
const WARM_UP: u32 = 30;

/// The most ticks for which a client may differ from the one server about an entity.
const LAG: u32 = 3;

/// The numbers from here up are of things that only their owner may know of.
const HIDDEN: u32 = 10_000;

/// Walkers swing about the border, some so far that they lose sight of the other zone. Props stand still.
fn position(number: u32, tick: u32) -> [f32; 2] {
    let mut rng = fastrand::Rng::with_seed(number.into());
    let (swing, y) =
        (if number.is_multiple_of(5) { 90.0 } else { 3.0 + 10.0 * rng.f32() }, 100.0 * rng.f32());
    match number {
        ..WALKERS => [BORDER + swing * (6.0 * rng.f32() + 0.4 * tick as f32 / swing).sin(), y],
        _ => [2.0 * BORDER * rng.f32(), y],
    }
}

fn spawn(server: &mut Server, parent: Entity, number: u32, position: [f32; 2], kinds: Kinds) -> Entity {
    let entity = server.spawn(parent, position).unwrap();
    server.set(entity, kinds.number, &number).unwrap();
    server.set(entity, kinds.secret, &number).unwrap();
    entity
}

fn spawn_walker(server: &mut Server, map: Entity, number: u32, session: Session, kinds: Kinds) -> Entity {
    let own = spawn(server, map, number, position(number, 0), kinds);
    server.set_owner(own, Some(session)).unwrap();
    server.possess(session, own, Viewer::default()).unwrap();
    let hidden = spawn(server, own, HIDDEN + number, [0.0; 2], kinds);
    server.set_audience(hidden, purview::Audience::Owner).unwrap();
    own
}

#[derive(Debug, Default)]
#[allow(dead_code, reason = "it is printed")]
struct Outcome {
    hand_overs: usize,
    replicas_dropped: usize,
    compared: usize,
    /// How many differences lasted for so many ticks.
    differences: BTreeMap<u32, usize>,
}

/// `wait` gets the game after the zones' tick, with the number of frames that they have sent.
fn play(ticks: u32, mut wait: impl FnMut(&mut Game, usize)) -> Outcome {
    let (mut game, (mut whole, map)) = (Game::start(""), game::server(game::schema().0));
    let (kinds, mut walkers, mut reference) = (game.kinds, [BTreeMap::new(), BTreeMap::new()], Vec::new());
    for number in WALKERS..WALKERS + PROPS {
        let at = position(number, 0);
        let part = &mut game.parts[usize::from(at[0] >= BORDER)];
        spawn(&mut part.server, part.map, number, at, kinds);
        spawn(&mut whole, map, number, at, kinds);
    }
    for number in 0..WALKERS {
        game.connect(number as usize % 2, TOKEN);
        let ((zone, session), in_whole) = (game.next_admitted(), whole.connect().unwrap());
        let part = &mut game.parts[zone];
        walkers[zone].insert(spawn_walker(&mut part.server, part.map, number, session, kinds), number);
        reference.push((in_whole, spawn_walker(&mut whole, map, number, in_whole, kinds)));
    }
    assert_eq!(game.gateways.iter().map(|gateway| gateway.clients() >= 49).collect::<Vec<_>>(), [true; 2]);

    let (mut outcome, mut differing, mut ids) = (Outcome::default(), BTreeMap::new(), BTreeMap::new());
    let mut replicas = vec![0; WALKERS as usize];
    for tick in 0..ticks {
        let mut frames = 0;
        game.players.iter_mut().for_each(|player| player.frames = 0);
        game.parts.iter_mut().for_each(game::Part::poll);
        for (part, walkers) in game.parts.iter_mut().zip(&mut walkers) {
            for event in part.events.drain(..) {
                match event {
                    ZoneEvent::Arrived(arrival) => {
                        let root = arrival.entities[0];
                        walkers.insert(root, part.server.entity(root).unwrap().get(kinds.number).unwrap());
                    }
                    ZoneEvent::Departed(_) => outcome.hand_overs += 1,
                    other => panic!("{other:?}"),
                }
            }
            walkers.retain(|&entity, &mut number| {
                part.server.set_position(entity, position(number, tick)).unwrap();
                part.zone.destination(&part.server, entity).map(|to| part.hand_over(entity, to)).is_none()
            });
            part.zone.send_frames(part.server.tick().inspect(|_| frames += 1));
        }
        wait(&mut game, frames);

        (0..)
            .zip(&reference)
            .for_each(|(number, &(_, own))| whole.set_position(own, position(number, tick)).unwrap());
        let acks =
            Vec::from_iter(whole.tick().map(|(session, frame)| (session, purview::Ack::of(frame).unwrap())));
        acks.into_iter().for_each(|(session, ack)| whole.receive(session, &ack).unwrap());
        for ((viewer, player), &(session, _)) in
            (0..).zip(&game.players).zip(&reference).filter(|_| tick >= WARM_UP)
        {
            assert!(player.ended.is_none() && player.resumed == 0 && player.has_never_reloaded());
            let had = std::mem::replace(&mut replicas[viewer as usize], player.client.replicas().count());
            outcome.replicas_dropped += had.saturating_sub(replicas[viewer as usize]);
            let (mut shown, mut stale) = (BTreeSet::new(), BTreeSet::new());
            for (id, entity, number) in player
                .client
                .entities()
                .filter_map(|(id, entity)| Some((id, entity, entity.get(kinds.number)?)))
            {
                assert!(shown.insert(number), "{number} is shown twice");
                assert_eq!(*ids.entry(number).or_insert(id), id);
                assert_eq!(entity.get(kinds.secret).is_some(), number % HIDDEN == viewer);
                assert!(number < HIDDEN || number == HIDDEN + viewer);
                let is_current = (entity.position()[0] - position(number, tick)[0]).abs() < 0.01;
                stale.extend((number < HIDDEN && !is_current).then_some(number));
            }
            let number_of = |entity| whole.entity(entity).unwrap().get(kinds.number);
            let expected =
                BTreeSet::from_iter(whole.session(session).unwrap().present().filter_map(number_of));
            outcome.compared += expected.len();
            for &number in shown.symmetric_difference(&expected).chain(&stale) {
                differing.entry((viewer, number)).or_insert([tick; 2])[1] = tick;
            }
        }
        for ((viewer, number), [first, last]) in
            differing.extract_if(.., |_, [_, last]| *last < tick || tick + 1 == ticks)
        {
            if last - first >= LAG {
                let places =
                    [viewer, number].map(|number| [first, last].map(|tick| position(number % HIDDEN, tick)));
                println!(
                    "player {viewer} differs about {number} in ticks {first} to {last}, at {places:.1?}"
                );
            }
            *outcome.differences.entry(last - first + 1).or_default() += 1;
        }
    }
    println!("{outcome:?}");
    assert!(outcome.hand_overs > ticks as usize / 2 && outcome.replicas_dropped > 0);
    outcome
}

/// Each tick waits for its frames and hand-overs to arrive, so that a busy machine does not count as lag.
#[test]
fn each_player_sees_what_one_server_would_show_but_for_three_ticks() {
    let mut store = None;
    let outcome = play(400, |game, frames| {
        let deadline = Instant::now() + Duration::from_secs(1);
        while game.players.iter().map(|player| player.frames).sum::<usize>() < frames
            && Instant::now() < deadline
        {
            thread::sleep(Duration::from_millis(1));
            game.players.iter_mut().for_each(game::Player::poll);
        }
        game.players.iter().for_each(|player| player.client.send_acks());
        // As many round trips to the store as a hand-over takes, and as many again.
        let store = store.get_or_insert_with(|| game::connect(&game.nats));
        (0..8).for_each(|_| _ = store.agree("anything", b"").unwrap());
        thread::sleep(Duration::from_millis(10));
    });

    assert!(outcome.differences.keys().all(|&ticks| ticks <= LAG), "{outcome:?}");
}

#[test]
#[ignore = "a measurement, for a release build on a quiet machine"]
fn the_same_in_real_time() {
    let mut due = None;
    let outcome = play(1800, |game, _| {
        let due = due.insert(due.unwrap_or_else(Instant::now) + Duration::from_secs(1) / 30);
        thread::sleep(due.saturating_duration_since(Instant::now()));
        for player in &mut game.players {
            player.poll();
            player.client.send_acks();
        }
    });

    assert!(outcome.differences.keys().all(|&ticks| ticks <= LAG), "{outcome:?}");
}
