//! What a client draws between ticks, and the inputs with which it predicts.

use std::collections::VecDeque;
use std::time::Duration;

use purview::{
    Config, Entity, Error, FractionalTick, HandledInputs, Interpolation, Interpolator, PendingInputs,
    Replica, Schema, Server, Session, Viewer, limits,
};

const RATE: f64 = 30.0;
const PICTURES_PER_TICK: u32 = 4;

/// A server and one client, whose frames take `trip` ticks and what `jitter` adds.
struct Game {
    server: Server,
    session: Session,
    map: Entity,
    replica: Replica,
    interpolator: Interpolator,
    /// In ticks of the server's clock.
    time: f64,
    /// How much faster the client's clock runs.
    drift: f64,
    trip: f64,
    jitter: f64,
    loss: f64,
    in_flight: VecDeque<(f64, Vec<u8>)>,
    random: fastrand::Rng,
}

impl Game {
    fn new(config: Config) -> Self {
        let mut schema = Schema::new();
        schema.teleport_event().unwrap();
        let mut server = Server::new(config, schema.clone()).unwrap();
        let (map, session) = (server.spawn_map().unwrap(), server.connect().unwrap());
        let eye = server.spawn(map, [0.0, 0.0]).unwrap();
        server.possess(session, eye, Viewer::default()).unwrap();
        let (replica, interpolator) =
            (Replica::new(schema), Interpolator::new(Interpolation::at_rate(RATE)).unwrap());
        let (in_flight, random) = (VecDeque::new(), fastrand::Rng::with_seed(5));
        Self {
            server,
            session,
            map,
            replica,
            interpolator,
            time: 0.0,
            drift: 0.0,
            trip: 1.0,
            jitter: 0.0,
            loss: 0.0,
            in_flight,
            random,
        }
    }

    /// Runs ticks. `write` gets the number of each, and `draw` is called for each picture.
    fn run(&mut self, ticks: u32, mut write: impl FnMut(&mut Server, f32), mut draw: impl FnMut(&Self)) {
        for _ in 0..ticks {
            self.time = self.time.round();
            write(&mut self.server, self.time as f32 + 1.0);
            let frame = self.server.tick().next().unwrap().1.to_vec();
            if self.random.f64() >= self.loss {
                self.in_flight
                    .push_back((self.time + 1.0 + self.trip + self.jitter * self.random.f64(), frame));
            }
            for _ in 0..PICTURES_PER_TICK {
                self.time += 1.0 / f64::from(PICTURES_PER_TICK);
                let (now, before) = (
                    Duration::from_secs_f64(self.time * (1.0 + self.drift) / RATE),
                    self.interpolator.render_time(),
                );
                while let Some((_, frame)) = self.in_flight.pop_front_if(|(due, _)| *due <= self.time) {
                    self.interpolator.record(self.replica.apply(&frame).unwrap(), now);
                }
                self.interpolator.advance(now);
                assert!(self.interpolator.render_time() >= before);
                draw(self);
            }
            self.server.receive(self.session, &self.replica.ack()).unwrap();
        }
    }

    fn settle(&mut self) {
        self.run(30, |_, _| (), |_| ());
    }

    fn render(&self) -> f32 {
        let FractionalTick { tick, fraction } = self.interpolator.render_time().unwrap();
        tick.0 as f32 + fraction
    }

    fn x(&self, entity: Entity) -> f32 {
        self.interpolator.map_pose(entity).unwrap().position[0]
    }
}

fn circle(tick: f32) -> [f32; 2] {
    [5.0 * (tick / 30.0).cos(), 5.0 * (tick / 30.0).sin()]
}

#[test]
fn a_walker_keeps_to_its_path_through_jitter_loss_and_drift() {
    for drift in [-0.01, 0.0, 0.01] {
        let mut game = Game::new(Config::open_world());
        let walker = game.server.spawn(game.map, circle(0.0)).unwrap();
        (game.drift, game.trip, game.jitter, game.loss) = (drift, 2.0, 0.9, 0.02);
        let walk = |server: &mut Server, tick| server.set_position(walker, circle(tick)).unwrap();
        game.run(60, walk, |_| ());
        let (mut errors, mut delays) = (Vec::new(), Vec::new());

        game.run(1500, walk, |game| {
            let ([x, y, _], [true_x, true_y]) =
                (game.interpolator.pose(walker).unwrap().position, circle(game.render()));
            errors.push((x - true_x).hypot(y - true_y));
            delays.push((game.time - game.trip) as f32 - game.render());
        });

        let [error, delay] =
            [errors, delays].map(|mut all| *all.select_nth_unstable_by(5940, f32::total_cmp).1);
        assert!(
            error < 0.05 && (1.0..4.0).contains(&delay),
            "{error} m at {delay} ticks with a drift of {drift}"
        );
    }
}

#[test]
fn the_delay_follows_the_jitter_up_and_down() {
    let mut game = Game::new(Config::station());
    let delays = [0.0, 4.0, 0.0].map(|jitter| {
        game.jitter = jitter;
        game.run(400, |_, _| (), |_| ());
        (game.time - game.trip) as f32 - game.render()
    });

    assert!(delays[0] < 2.0 && delays[1] > 4.0 && delays[2] < 2.0, "{delays:?}");
}

#[test]
fn an_entity_with_a_low_rate_moves_as_evenly_as_a_near_one() {
    let mut game = Game::new(Config::open_world());
    let far = game.server.spawn(game.map, [66.0, 66.0]).unwrap();
    let walk = |server: &mut Server, tick: f32| server.set_position(far, [66.0 + tick / 8.0, 66.0]).unwrap();
    game.run(120, walk, |_| ());
    assert_eq!(game.server.session(game.session).unwrap().period(far), Some(6));
    let mut last = game.x(far);

    game.run(60, walk, |game| {
        let step = game.x(far) - std::mem::replace(&mut last, game.x(far));
        assert!((step - 1.0 / 32.0).abs() < 0.002, "a step of {step}");
        assert!(last <= game.replica.get(far).unwrap().position()[0], "it is past its last known place");
    });

    game.settle();
    assert_eq!(game.x(far), 88.5);
    assert_eq!(game.interpolator.moving().count(), 0);
}

#[test]
fn an_entity_that_has_stood_sets_off_when_it_really_did() {
    for config in [Config::station(), Config::open_world()] {
        let mut game = Game::new(config);
        let walker = game.server.spawn(game.map, [1.0, 0.0]).unwrap();
        game.settle();
        let path = |tick: f32| 1.0 + (tick - 40.0).clamp(0.0, 8.0) / 2.0;

        game.run(
            30,
            |server, tick| server.set_position(walker, [path(tick), 0.0]).unwrap(),
            |game| {
                assert!(
                    (game.x(walker) - path(game.render())).abs() < 1e-3,
                    "{} at {}",
                    game.x(walker),
                    game.render()
                );
            },
        );
    }
}

#[test]
fn an_entry_a_return_and_a_teleport_snap() {
    let mut game = Game::new(Config::station());
    let thing = game.server.spawn(game.map, [500.0, 0.0]).unwrap();
    game.settle();
    let mut drawn = Vec::new();

    for (x, is_marked) in [(2.0, false), (500.0, false), (4.0, false), (-4.0, true)] {
        game.server.set_position(thing, [x, 0.0]).unwrap();
        if is_marked {
            game.server.mark_teleport(thing).unwrap();
        }
        game.run(
            10,
            |_, _| (),
            |game| drawn.extend(game.interpolator.pose(thing).map(|pose| pose.position[0])),
        );
    }

    drawn.dedup();
    assert_eq!(drawn, [2.0, 4.0, -4.0]);
    game.server.set_position(thing, [0.0, 0.0]).unwrap();
    game.run(10, |_, _| (), |game| drawn.push(game.x(thing)));
    assert!(drawn.iter().any(|&x| -3.0 < x && x < -1.0), "a move that is not marked slides");
}

#[test]
fn a_teleport_snaps_though_its_frame_is_lost() {
    let mut game = Game::new(Config::station());
    let thing = game.server.spawn(game.map, [4.0, 0.0]).unwrap();
    game.settle();
    game.server.set_position(thing, [-4.0, 0.0]).unwrap();
    game.server.mark_teleport(thing).unwrap();
    game.loss = 1.0;
    game.run(1, |_, _| (), |_| ());
    game.loss = 0.0;

    game.run(30, |_, _| (), |game| assert_eq!(game.x(thing).abs(), 4.0));

    assert_eq!(game.x(thing), -4.0);
}

#[test]
fn boarding_and_leaving_a_turning_ship_is_continuous_on_the_map() {
    let mut config = Config::station();
    (config.position_step, config.angle_step) = (0.0, 0.0);
    let mut game = Game::new(config);
    let (map, ship) = (game.map, game.server.spawn_grid(game.map, [0.0, 0.0]).unwrap());
    let sailor = game.server.spawn(map, [-6.0, 2.0]).unwrap();
    let on_map = |tick: f32| [tick / 10.0 - 6.0, 2.0];
    let write = |server: &mut Server, tick: f32| {
        let ([x, y], (sin, cos)) = (on_map(tick), (tick / 50.0).sin_cos());
        if tick < 70.0 {
            server
                .set_position(ship, [0.0, tick / 20.0])
                .and_then(|()| server.set_rotation(ship, tick / 50.0))
                .unwrap();
        }
        let aboard = [x * cos + (y - tick / 20.0) * sin, (y - tick / 20.0) * cos - x * sin];
        let (parent, position) = if (40.0..70.0).contains(&tick) { (ship, aboard) } else { (map, [x, y]) };
        server.set_parent(sailor, Some(parent), position).unwrap();
        if tick == 70.0 {
            server.despawn(ship).unwrap();
        }
    };
    game.run(20, write, |_| ());

    game.run(70, write, |game| {
        let ([x, y, _], [true_x, true_y]) =
            (game.interpolator.map_pose(sailor).unwrap().position, on_map(game.render()));
        assert!((x - true_x).hypot(y - true_y) < 0.01, "at {}: {x}, {y}", game.render());
    });
}

#[test]
fn without_frames_it_goes_on_for_the_set_time_and_then_holds() {
    let mut game = Game::new(Config::station());
    let walker = game.server.spawn(game.map, [0.0, 0.0]).unwrap();
    let walk = |server: &mut Server, tick: f32| server.set_position(walker, [tick / 16.0, 0.0]).unwrap();
    game.run(40, walk, |_| ());
    game.loss = 1.0;

    game.run(40, walk, |_| ());

    assert!((game.x(walker) - 46.0 / 16.0).abs() < 1e-4, "{}", game.x(walker));
    game.loss = 0.0;
    game.run(40, walk, |_| ());
    assert!(game.render() > 115.0 && (game.x(walker) - game.render() / 16.0).abs() < 1e-3);
}

#[test]
fn a_turn_goes_the_shorter_way_and_any_time_can_be_sampled() {
    let mut config = Config::station();
    config.first_tick = 1 << 63;
    let mut game = Game::new(config);
    let thing = game.server.spawn(game.map, [0.0, 0.0]).unwrap();
    game.server.set_rotation(thing, 3.0).unwrap();
    game.settle();
    let tick = game.server.last_tick();
    game.server.set_rotation(thing, -3.0).unwrap();

    game.run(5, |_, _| (), |_| ());

    let halfway = game.interpolator.pose_at(thing, FractionalTick { tick, fraction: 0.5 }).unwrap();
    assert!(halfway.rotation().abs() > 3.1, "{}", halfway.rotation());
}

#[test]
fn a_bad_rate_and_a_teleport_without_its_event_are_errors() {
    for rate in [0.0, f64::NAN, 1e9] {
        assert!(matches!(Interpolator::new(Interpolation::at_rate(rate)), Err(Error::OutOfRange { .. })));
    }
    let mut server = Server::new(Config::station(), Schema::new()).unwrap();
    let map = server.spawn_map().unwrap();
    assert_eq!(server.mark_teleport(map), Err(Error::UnknownKind));
}

#[test]
fn each_input_is_handled_once_and_in_order_whatever_becomes_of_the_messages() {
    let (mut pending, mut handled, mut random) =
        (PendingInputs::<u32>::new(), HandledInputs::default(), fastrand::Rng::with_seed(1));
    let (mut messages, mut counts, mut read) = (Vec::new(), vec![0], Vec::<u32>::new());

    for input in 0..2000 {
        if input < 1000 {
            pending.push(input).unwrap();
        }
        messages.push(pending.message(40).unwrap());
        assert!(messages[messages.len() - 1].len() <= 40);
        read.extend(
            handled.read::<u32>(&messages[messages.len().saturating_sub(random.usize(1..9))]).unwrap(),
        );
        counts.push(handled.count());
        pending.confirm(counts[counts.len().saturating_sub(random.usize(1..9))]);
    }

    assert_eq!((read, pending.iter().len()), (Vec::from_iter(0..1000), 0));
}

#[test]
fn inputs_that_skip_or_pile_up_are_errors() {
    let (mut pending, mut handled) = (PendingInputs::new(), HandledInputs::default());
    (0..limits::PENDING_INPUTS).for_each(|_| pending.push([7u8; 8]).unwrap());
    assert!(matches!(pending.push([0; 8]), Err(Error::Limit { .. })));
    assert!(matches!(pending.message(8), Err(Error::Limit { .. })));
    pending.confirm(5);

    assert!(matches!(handled.read::<[u8; 8]>(&pending.message(100).unwrap()), Err(Error::OutOfRange { .. })));
    assert!(handled.read::<[u8; 8]>(&[0, 200]).is_err());
    assert_eq!(handled.count(), 0);
}
