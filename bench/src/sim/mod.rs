//! Runs a workload for simulated clients.
//!
//! A tick's time is what a server pays: writing the changes, taking the acks and making the frames. Deciding the
//! changes, the link, the replicas and the checks are outside it.

mod client;
mod link;
mod report;
mod sight;

pub use report::{Percentiles, Report};
pub use sight::{SightLine, sight_lines};

use crate::{
    Error, Result, TICKS_PER_SECOND, Workload,
    verify::{Settling, Verifier},
    workload::SchemaName,
};
use client::Client;
use fastrand::Rng;
use link::Faults;
use purview::{Ack, Hooks, Schema, Session, Stage};
use rayon::prelude::*;
use report::Tally;
use std::{
    hint::black_box,
    sync::Mutex,
    time::{Duration, Instant},
};

/// How many ticks pass before a [`Sim`] starts to measure.
pub const WARM_UP_TICKS: usize = 120;

/// How many ticks late the acks of the client with this number arrive.
pub(crate) fn ack_delay(client: usize) -> usize {
    1 + client % 6
}

/// The same in `realm` and `skies`. The one slow client in 50 has a low number, so that small runs include it.
pub fn realm_ack_delay(client: usize) -> usize {
    if client % 50 == 11 { 40 } else { 2 + client % 8 }
}

/// The clients of a [`Sim`]. Client `i`'s acks arrive `1 + i % 6` ticks late. In `realm` and `skies` it is `2 + i % 8`, and 40 for
/// one client in 50.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clients {
    /// How many there are.
    pub count: usize,
    /// How many of them decode their frames into a replica. The others only acknowledge. Under protocol 2 with loss, that
    /// takes a replica too, so they keep one without components.
    pub replicas: usize,
    /// The share of frames and of acks that is lost. Above 0, the link also reorders and doubles. In `realm` and `skies` it is the
    /// share of packets, a frame needs all of its packets, and nothing is reordered or doubled.
    pub loss: f64,
    /// Whether to compare each replica with the server's view after every frame.
    pub verify: bool,
}

/// What one tick cost the server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TickTime {
    /// The whole.
    pub total: Duration,
    /// Its parts: `writes`, `receive` (the calls that hand in acks), and then each [`Stage`] by its name.
    pub stages: Vec<(&'static str, Duration)>,
}

/// A workload and its simulated clients. It runs in the caller's rayon pool.
pub struct Sim {
    workload: Workload,
    options: Clients,
    /// By session index, which is the order of the frames.
    clients: Vec<Client>,
    verifier: Option<Verifier>,
    ticks: usize,
    acks: Vec<(Session, Ack)>,
    /// When each part of the tick began.
    marks: Mutex<Vec<(&'static str, Instant)>>,
    time: TickTime,
    tally: Tally,
}

impl Sim {
    /// Joins the clients to a workload that has no players yet.
    pub fn new(mut workload: Workload, clients: Clients) -> Result<Self> {
        if !(0.0..=1.0).contains(&clients.loss) {
            return Err(Error::input(
                "--loss",
                format!("expected a share from 0 to 1, found {}", clients.loss),
            ));
        }
        let options = Clients { replicas: clients.replicas.min(clients.count), ..clients };
        if options.verify && options.replicas == 0 {
            return Err(Error::input("--verify", "there is no replica to check"));
        }
        let start = Instant::now();
        let sessions: Vec<_> = (0..options.count).map(|_| workload.join()).collect::<Result<_>>()?;
        let tally = Tally::new(start.elapsed());

        let (schema, mut rng) = (workload.server().schema(), Rng::with_seed(!workload.options().seed));
        // Only a replica can say which frames it has missed, and the server chooses its repeats by that.
        let bare = (workload.server().config().protocol == 2 && options.loss > 0.0).then(Schema::new);
        let clients = sessions.into_iter().enumerate().map(|(index, session)| {
            let (delay, faults) = match workload.schema_name() {
                SchemaName::Common => (ack_delay(index), Faults::MessageLoss(options.loss)),
                SchemaName::Realm | SchemaName::Skies => {
                    (realm_ack_delay(index), Faults::PacketLoss(options.loss))
                }
            };
            Client::new(
                session,
                delay,
                (index < options.replicas).then_some(schema).or(bare.as_ref()),
                faults,
                &mut rng,
            )
        });
        let (clients, verifier) = (clients.collect(), options.verify.then(|| Verifier::new(&workload)));
        let (acks, marks, time) = Default::default();
        Ok(Self { workload, options, clients, verifier, ticks: 0, acks, marks, time, tally })
    }

    /// The workload, as the last tick left it.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The same, for a recorder.
    pub fn workload_mut(&mut self) -> &mut Workload {
        &mut self.workload
    }

    /// Runs one tick, and gives the clients their frames.
    pub fn tick(&mut self) -> Result<&TickTime> {
        self.workload.plan()?;
        self.collect_acks();
        self.serve()?;
        self.record()?;
        self.deliver()?;
        self.ticks += 1;
        Ok(&self.time)
    }

    /// Ends a run that verifies. The world stops and the links lose nothing more, and then every replica has to become exact.
    /// Only the checks of the [`report`](Self::report) count these ticks.
    pub fn settle(&mut self) -> Result<()> {
        if self.verifier.take().is_none() {
            return Ok(());
        }
        self.clients.iter_mut().for_each(Client::mend_link);
        let mut unsettled =
            Vec::from_iter((0..self.options.replicas).map(|index| (index, Settling::default())));
        while !unsettled.is_empty() {
            self.collect_acks();
            let server = self.workload.server_mut();
            self.acks.iter().try_for_each(|(session, ack)| server.receive(*session, ack))?;
            server.tick();
            self.deliver()?;
            self.ticks += 1;
            for (index, mut settling) in std::mem::take(&mut unsettled) {
                if !self.clients[index].has_settled(&mut settling, self.workload.server())? {
                    unsettled.push((index, settling));
                }
            }
        }
        Ok(())
    }

    fn collect_acks(&mut self) {
        self.acks.clear();
        for client in &mut self.clients {
            client.collect_acks(self.ticks, &mut self.acks);
        }
    }

    /// The timed part.
    fn serve(&mut self) -> Result<()> {
        let marks = || self.marks.lock().expect("nothing panics while it holds the marks");
        let mark = |name| marks().push((name, Instant::now()));
        marks().clear();

        mark("writes");
        self.workload.write()?;
        mark("receive");
        let server = self.workload.server_mut();
        for (session, ack) in &self.acks {
            server.receive(*session, ack)?;
        }
        server
            .tick_with(Hooks::new().stage(&|stage: Stage| mark(stage.name())))
            .for_each(|frame| _ = black_box(frame));
        mark("end");

        self.time.stages.clear();
        self.time
            .stages
            .extend(marks().array_windows().map(|&[(name, start), (_, end)]| (name, end - start)));
        self.time.total = self.time.stages.iter().map(|&(_, time)| time).sum();
        Ok(())
    }

    fn record(&mut self) -> Result<()> {
        let server = self.workload.server();
        server.frames().for_each(|(_, frame)| self.tally.add_to_digest(frame));
        match self.ticks.checked_sub(WARM_UP_TICKS) {
            None if self.ticks == 0 => self.tally.add_first_tick(&self.time),
            None => {}
            Some(measured) => {
                self.tally.add_tick(&self.time, server);
                if self.workload.options().walls && measured % TICKS_PER_SECOND as usize == 0 {
                    self.tally.add_sight_lines(&sight_lines(server)?);
                }
            }
        }
        Ok(())
    }

    fn deliver(&mut self) -> Result<()> {
        let (now, workload) = (self.ticks, &self.workload);
        let replicas = self.options.replicas;
        if let Some(verifier) = &mut self.verifier {
            verifier.record(workload.server(), self.clients[..replicas].iter().filter_map(Client::replica));
        }
        let verifier = self.verifier.as_ref().map(|verifier| (verifier, workload));
        let decoders = self.clients.partition_point(|client| client.replica().is_some());
        let (decoding, others) = self.clients.split_at_mut(decoders);
        let mut frames = workload.server().frames().map(|(_, frame)| frame);
        let decoding = Vec::from_iter(decoding.iter_mut().zip(&mut frames));
        decoding.into_par_iter().enumerate().try_for_each(|(index, (client, frame))| {
            client.take(now, frame, verifier.filter(|_| index < replicas))
        })?;
        others.iter_mut().zip(frames).try_for_each(|(client, frame)| client.take(now, frame, None))
    }

    /// What has been measured since the warm-up, and checked since the start.
    pub fn report(&self) -> Report {
        let checks = self.options.verify.then(|| self.clients.iter().filter_map(Client::checks).sum());
        self.tally.report(&self.workload, &self.options, checks)
    }

    /// Ends the run, and measures the frame that would tell one client of everything in the world.
    pub fn into_whole_world_bytes(mut self) -> Result<usize> {
        let server = self.workload.server_mut();
        self.clients.iter().try_for_each(|client| server.disconnect(client.session()))?;
        let mut config = server.config().clone();
        (config.culling, config.frame_bytes) = (false, 0);
        server.set_config(config)?;
        server.connect()?;
        Ok(server.tick().map(|(_, frame)| frame.len()).sum())
    }
}
