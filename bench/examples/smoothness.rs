//! How close an interpolated walker keeps to its true path, on the links of `realm`.
//!
//! The first hundred clients have a replica, and draw at 144 Hz. The frames of each take half of its round trip and up to 30 ms more, and each
//! of their packets may be lost. A walker counts while it moves within 20 m of that client's player.

use fastrand::Rng;
use purview::{Ack, Entity, FractionalTick, Hooks, Interpolation, Interpolator, Replica, Server, Session};
use purview_bench::{Options, Result, TICKS_PER_SECOND, Workload, World, realm_ack_delay};
use std::{collections::HashMap, time::Duration};

const WARM_UP_TICKS: usize = 240;
const TICKS: usize = 900;
const RATE: f64 = TICKS_PER_SECOND as f64;
/// In ticks.
const PICTURE: f64 = RATE / 144.0;
const JITTER: f64 = 0.030 * RATE;
const PACKET_BYTES: usize = 1_150;
const NEAR: f32 = 20.0;

type Places = HashMap<Entity, [f32; 3]>;

/// Times are in ticks of the server's clock.
struct Client {
    session: Session,
    one_way: f64,
    /// How much faster its clock runs.
    drift: f64,
    view: Option<(Replica, Interpolator)>,
    frames: Vec<(f64, Vec<u8>)>,
    acks: Vec<(f64, Ack)>,
}

#[derive(Default)]
struct Samples {
    errors: Vec<f64>,
    /// Of the usual clients, and of the one in 50 whose round trip takes over a second.
    delays: [Vec<f64>; 2],
    backward_steps: usize,
}

fn distance(a: [f32; 3], b: [f32; 3]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
}

impl Client {
    fn send(&mut self, server: &Server, now: f64, random: &mut Rng) -> Result<()> {
        let frame = server.frame(self.session)?.unwrap_or_default();
        let Some((replica, _)) = &self.view else {
            self.acks.extend(Ack::of(frame).ok().map(|ack| (now + 2.0 * self.one_way, ack)));
            return Ok(());
        };
        let mut arrival = |packets| {
            (0..packets)
                .all(|_| random.f64() >= World::Realm.loss())
                .then(|| now + self.one_way + JITTER * random.f64())
        };
        self.frames.extend(arrival(frame.len().div_ceil(PACKET_BYTES)).map(|at| (at, frame.to_vec())));
        self.acks.extend(arrival(1).map(|at| (at, replica.ack())));
        Ok(())
    }

    /// `truth` has the characters' places after each tick.
    fn draw(&mut self, now: f64, near: &[Entity], truth: &[Places], samples: &mut Samples) -> Result<()> {
        let Some((replica, interpolator)) = &mut self.view else { return Ok(()) };
        let (clock, before) =
            (Duration::from_secs_f64(now * (1.0 + self.drift) / RATE), interpolator.render_time());
        for (_, frame) in self.frames.extract_if(.., |(due, _)| *due <= now) {
            interpolator.record(replica.apply(&frame)?, clock);
            while let Some(applied) = replica.catch_up()? {
                interpolator.record(applied, clock);
            }
        }
        interpolator.advance(clock);
        samples.backward_steps += usize::from(interpolator.render_time() < before);
        let Some(FractionalTick { tick, fraction }) =
            interpolator.render_time().filter(|_| truth.len() > WARM_UP_TICKS)
        else {
            return Ok(());
        };
        samples.delays[usize::from(2.0 * self.one_way > RATE)]
            .push(now - self.one_way - tick.0 as f64 - f64::from(fraction));
        for entity in near {
            let [from, to] =
                [0, 1].map(|later| truth.get(tick.0 as usize + later).and_then(|places| places.get(entity)));
            if let (Some(from), Some(to), Some(pose)) =
                (from, to.filter(|&to| Some(to) != from), interpolator.pose(*entity))
            {
                let place = std::array::from_fn(|axis| from[axis] + (to[axis] - from[axis]) * fraction);
                samples.errors.push(distance(place, pose.position).into());
            }
        }
        Ok(())
    }
}

fn run(drift: f64) -> Result<Samples> {
    let mut workload = Workload::new(&World::Realm, &Options::default())?;
    let mut clients = Vec::new();
    for index in 0..World::Realm.clients() {
        let replica = Replica::new(workload.server().schema().clone());
        let view = (index < 100).then_some((replica, Interpolator::new(Interpolation::at_rate(RATE))?));
        let one_way = realm_ack_delay(index) as f64 / 2.0;
        clients.push(Client {
            session: workload.join()?,
            one_way,
            drift,
            view,
            frames: Vec::new(),
            acks: Vec::new(),
        });
    }
    let first = workload.server().last_tick().0 as usize + 1;
    let (mut truth, mut samples, mut random, mut now) =
        (vec![Places::new(); first], Samples::default(), Rng::with_seed(1), first as f64);
    for tick in first..first + WARM_UP_TICKS + TICKS {
        for client in &mut clients {
            for (_, ack) in client.acks.extract_if(.., |(due, _)| *due <= tick as f64) {
                let _ = workload.server_mut().receive(client.session, &ack);
            }
        }
        let _ = workload.step(Hooks::new())?;
        let server = workload.server();
        truth.push(
            server
                .entities()
                .filter(|entity| entity.signal().is_some())
                .map(|entity| (entity.id(), entity.position()))
                .collect(),
        );
        let pictures = Vec::from_iter(
            (0..)
                .map(|picture| now + PICTURE * f64::from(picture))
                .take_while(|&time| time < tick as f64 + 1.0),
        );
        now += PICTURE * pictures.len() as f64;

        for client in &mut clients {
            client.send(server, tick as f64, &mut random)?;
            let Some((own, _)) = server.session(client.session)?.own().filter(|_| client.view.is_some())
            else {
                continue;
            };
            let (places, centre) = (&truth[tick], truth[tick][&own]);
            let near = Vec::from_iter(
                places
                    .iter()
                    .filter(|&(_, &place)| distance(place, centre) <= NEAR)
                    .map(|(&entity, _)| entity),
            );
            pictures.iter().try_for_each(|&time| client.draw(time, &near, &truth, &mut samples))?;
        }
    }
    Ok(samples)
}

fn main() -> Result<()> {
    for drift in [0.0, 0.01, -0.01] {
        let Samples { errors, delays: [usual, slow], backward_steps } = run(drift)?;
        println!("A drift of {drift:+.2} gives {backward_steps} steps back.");
        report("error in metres", errors, 0.05);
        report("delay in ticks", usual, 4.0);
        report("the same on slow links", slow, 4.0);
    }
    Ok(())
}

fn report(what: &str, mut samples: Vec<f64>, goal: f64) {
    samples.sort_by(f64::total_cmp);
    let [median, high] = [50, 99].map(|percent| samples[(samples.len() - 1) * percent / 100]);
    let share = 100.0 * samples.partition_point(|&sample| sample <= goal) as f64 / samples.len() as f64;
    println!("  {what}: median {median:.3}, 99th percentile {high:.3}, {share:.2}% at most {goal}");
}
