//! The tick.

use super::Server;
use crate::ids::Stamp;
use crate::interest::{Guarded, Scene};
use crate::session::{Clock, Context};
use crate::wire::Format;
use crate::{Frames, Hooks, Result, Session, Stage, Tick};

/// Once in so many ticks, viewers are put in order of place and spare scratch memory is freed.
const TIDY_PERIOD: Stamp = 64;

/// The tick.
impl Server {
    /// Makes a frame for each session. The work is spread over the rayon pool in which it is called.
    pub fn tick(&mut self) -> Frames<'_> {
        self.tick_with(Hooks::new())
    }

    /// With `false`, ticks run on the caller's thread alone, and start no pool. The frames are the same either way.
    pub fn set_parallel(&mut self, is_parallel: bool) {
        self.workers.is_parallel = is_parallel;
    }

    /// Like [`tick`](Self::tick), with hooks.
    ///
    /// # Panics
    ///
    /// If a hook does, once the tick has run to its end without calling any hook again. The server is then sound, and the tick
    /// has counted, but it has no frames. Every session starts a new epoch in the next tick. If there was a
    /// filter, watchers may have sensed nothing in this one.
    pub fn tick_with(&mut self, hooks: Hooks<'_>) -> Frames<'_> {
        let (hooks, clock) =
            (Guarded::new(hooks), Clock { tick: Tick(self.last_tick.0 + 1), now: self.world.now });

        let baselines = stage(&hooks, Stage::Acks, || self.sessions.begin_tick(clock, &self.config));
        stage(&hooks, Stage::Chunks, || self.update_chunks());
        stage(&hooks, Stage::Changes, || {
            self.log.update(&self.world, &self.chunks, &self.config, &self.schema, baselines)
        });
        stage(&hooks, Stage::SharedSight, || self.update_shared_viewers(&hooks));
        stage(&hooks, Stage::Sessions, || self.make_frames(clock, &hooks));
        stage(&hooks, Stage::Finish, || self.finish(clock.tick));

        #[cfg(feature = "metrics")]
        super::metrics::record(self);

        if let Some(panic) = hooks.into_panic() {
            self.sessions.restart_all();
            self.sessions.frames.clear();
            std::panic::resume_unwind(panic);
        }
        self.frames()
    }

    /// The last tick's frames again.
    pub fn frames(&self) -> Frames<'_> {
        self.sessions.frames.iter()
    }

    /// One session's frame from the last tick. It has none if it has connected since, or if a hook panicked.
    pub fn frame(&self, session: Session) -> Result<Option<&[u8]>> {
        self.sessions.get(session).map(|_| self.sessions.frames.get(session))
    }

    fn update_chunks(&mut self) {
        self.world.begin_tick();
        self.updater.update(&mut self.chunks, &self.world, &self.config);
    }

    fn update_shared_viewers(&mut self, hooks: &Guarded<'_>) {
        let Self { world, chunks, log, config, .. } = self;
        self.shared.update(Scene { world, chunks, log, config }, hooks, &self.workers);
    }

    fn make_frames(&mut self, clock: Clock, hooks: &Guarded<'_>) {
        let Self { world, chunks, log, config, schema, description, .. } = self;
        let context = Context {
            scene: Scene { world, chunks, log, config },
            groups: &self.shared.groups,
            encoder: log.encoder(world, schema, Format::of(config)),
            hooks,
            has_secrets: world.classes.has_secrets(),
            description,
            clock,
        };
        self.sessions.make_frames(&context, &self.workers);
    }

    fn finish(&mut self, tick: Tick) {
        self.make_world_frame(tick);
        if self.world.now % TIDY_PERIOD == 1 {
            self.sessions.sort(&self.shared.groups, self.config.chunk_size);
            self.shared.sort(self.config.chunk_size);
            self.workers.trim();
        }
        self.last_tick = tick;
        self.world.end_tick();
        // Stamps are 32 bits, to keep the tables small. When they run out, after years, all history goes and they start again.
        if self.world.now == Stamp::MAX {
            self.world.reset_stamps();
            self.log.reset_stamps();
            self.sessions.restart_all();
        }
    }
}

#[inline]
fn stage<T>(hooks: &Guarded<'_>, stage: Stage, work: impl FnOnce() -> T) -> T {
    hooks.begin(stage);
    #[cfg(feature = "tracing")]
    let _span = tracing::debug_span!("purview", stage = stage.name()).entered();
    #[cfg(feature = "metrics")]
    let work = || super::metrics::time(stage, work);
    work()
}

#[cfg(test)]
mod tests {
    use crate::{Audience, Config, Replica, Schema, Server, Viewer};

    #[test]
    fn a_walker_keeps_its_place_when_stamps_run_out() {
        let mut server = Server::new(Config::default(), Schema::new()).unwrap();
        server.world.now = u32::MAX - 5;
        let map = server.spawn_map().unwrap();
        let hero = server.spawn(map, [0.0, 1.0]).unwrap();
        let (session, mut replica) = (server.connect().unwrap(), Replica::new(Schema::new()));
        server.possess(session, hero, Viewer::default()).unwrap();

        for x in [1.0, 2.0, 3.0, 4.0, 5.0, 5.0, 5.0, 2.0, 3.0] {
            server.set_position(hero, [x, 1.0]).unwrap();
            replica.apply(server.tick().next().unwrap().1).unwrap();
            server.receive(session, &replica.ack()).unwrap();
            assert_eq!(replica.get(hero).unwrap().position(), [x, 1.0, 0.0]);
        }
        assert_eq!(replica.epoch(), 2);
    }

    #[test]
    fn when_stamps_run_out_every_session_starts_afresh_and_stays_exact() {
        let mut schema = Schema::new();
        let count = schema.component::<u32>("count", Audience::Everyone).unwrap();
        let mut server = Server::new(Config::default(), schema.clone()).unwrap();
        server.world.now = u32::MAX - 5;
        let map = server.spawn_map().unwrap();
        let [hero, statue] = [[1.0, 1.0], [2.0, 2.0]].map(|at| server.spawn(map, at).unwrap());
        server.set(statue, count, &7).unwrap();
        let wreath = server.spawn(statue, [0.0, 0.5]).unwrap();
        let (session, mut replica) = (server.connect().unwrap(), Replica::new(schema));
        server.possess(session, hero, Viewer::default()).unwrap();

        let mut lengths = Vec::new();
        for step in 0..10 {
            server.set(hero, count, &step).unwrap();
            let (_, frame) = server.tick().next().unwrap();
            lengths.push(frame.len());
            replica.apply(frame).unwrap();
            server.receive(session, &replica.ack()).unwrap();

            assert_eq!(replica.epoch(), if step < 5 { 1 } else { 2 });
            assert_eq!(
                [hero, statue].map(|entity| replica.get(entity).unwrap().get(count)),
                [Some(step), Some(7)]
            );
            assert_eq!(replica.get(wreath).unwrap().position(), [0.0, 0.5, 0.0]);
        }
        assert_eq!(lengths[9], lengths[4], "the old era's stamps must not look like news");
    }
}
