//! Smooth motion on a client: a clock, and each entity's pose between ticks.

mod clock;
mod pose;
mod track;

use std::time::Duration;

use ahash::{AHashMap, AHashSet};

use self::clock::Clock;
pub use self::pose::SampledPose;
use self::track::{Horizon, Moment, Track};
use crate::error::in_range;
use crate::{Applied, Change, Entity, Origin, Result, Tick, limits};

/// At a change of parent, the poses of at most so many ticks are carried over.
const REBASED_TICKS: f64 = 64.0;

/// A time on the server's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct FractionalTick {
    /// The last whole tick.
    pub tick: Tick,
    /// How far it is toward the next, from 0 to 1.
    pub fraction: f32,
}

/// The settings of an [`Interpolator`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interpolation {
    /// The server's ticks in a second, from 1 to 1,000.
    pub tick_rate: f64,
    /// For how long a moving entity goes on when frames stop coming, before it holds. Longer hides more loss, and overshoots more at a
    /// corner. 200 ms by default.
    pub extrapolation: Duration,
    /// The most that the picture may trail the quickest frames. Longer is smoother on a very uneven link. 500 ms by default.
    pub longest_delay: Duration,
}

impl Interpolation {
    /// The defaults for a server with that many ticks in a second.
    pub fn at_rate(tick_rate: f64) -> Self {
        Self {
            tick_rate,
            extrapolation: Duration::from_millis(200),
            longest_delay: Duration::from_millis(500),
        }
    }
}

/// Turns a replica's ticks into smooth motion.
///
/// [`record`](Self::record) each frame that the replica applies, [`advance`](Self::advance) once for each picture, and then read poses.
/// Times are from any fixed moment on the client's own clock.
///
/// ```
/// # use purview::*;
/// # use std::time::Duration;
/// # let mut server = Server::new(Config::station(), Schema::new())?;
/// # let (map, alice) = (server.spawn_map()?, server.connect()?);
/// # let walker = server.spawn(map, [0.0, 0.0])?;
/// # server.possess(alice, walker, Viewer::default())?;
/// let mut replica = Replica::new(Schema::new());
/// let mut interpolator = Interpolator::new(Interpolation::at_rate(20.0))?;
///
/// for tick in 1..=10 {
///     server.set_position(walker, [tick as f32, 0.0])?;
///     let (_, frame) = server.tick().next().unwrap();
///     let now = Duration::from_millis(50 * tick);
///     interpolator.record(replica.apply(frame)?, now);
///     interpolator.advance(now);
/// }
///
/// // The picture trails the newest frame by two and a half ticks.
/// assert_eq!(interpolator.pose(walker).unwrap().position, [7.5, 0.0, 0.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Interpolator {
    settings: Interpolation,
    /// From the first frame on, with that frame's tick, from which all times in here count.
    clock: Option<(Tick, Clock)>,
    frames: u64,
    complete: f64,
    tracks: AHashMap<Entity, Track>,
    /// Those whose pose can change without a new frame, and those for which that held before the last advance.
    unsettled: AHashSet<Entity>,
    moving: Vec<Entity>,
}

impl Interpolator {
    /// Like a replica, it serves one session.
    pub fn new(settings: Interpolation) -> Result<Self> {
        in_range("tick_rate", settings.tick_rate, 1.0, 1000.0)?;
        let (tracks, unsettled, moving) = Default::default();
        Ok(Self { settings, clock: None, frames: 0, complete: f64::NEG_INFINITY, tracks, unsettled, moving })
    }

    /// Takes note of a frame that has arrived at `now`. Call it for every result of [`apply`](crate::Replica::apply) and
    /// [`catch_up`](crate::Replica::catch_up).
    pub fn record(&mut self, applied: Applied<'_>, now: Duration) {
        let replica = applied.replica();
        let Some(tick) = replica.tick().filter(|_| !applied.is_stale()) else { return };
        let (now, longest_delay) = (self.ticks(now), self.ticks(self.settings.longest_delay));
        let (origin, clock) = self.clock.get_or_insert_with(|| (tick, Clock::new(now)));
        let (origin, previous) = (*origin, clock.newest);
        let time = |tick| ticks_since(origin, tick);
        if time(tick) > previous {
            clock.on_frame(time(tick), now, longest_delay);
        }
        self.frames += 1;
        let moment = Moment { render: clock.render, previous, complete: self.complete, frames: self.frames };
        self.complete = time(replica.last_complete_tick());

        let teleport = replica.schema().teleports();
        for event in applied.events().filter(|event| Some(event.kind) == teleport) {
            if let Origin::Entity(entity) = event.origin {
                self.tracks.entry(entity).and_modify(|track| track.teleports = true);
            }
        }
        // An old parent may go in this frame, so these are worked out first.
        let reparented = applied.changes().iter().filter_map(|&change| match change {
            Change::Reparented(entity) => Some((entity, self.path_on_map(entity, moment)?)),
            _ => None,
        });
        let mut paths = AHashMap::from_iter(reparented);

        // Parents come first, and the changes of one entity together.
        let mut posed = None;
        for &change in applied.changes() {
            let id = match change {
                Change::Left(id) | Change::Despawned(id) | Change::Forgotten(id) => {
                    self.tracks.remove(&id);
                    continue;
                }
                Change::Entered(id) | Change::ReEntered(id) | Change::Moved(id) | Change::Reparented(id) => {
                    id
                }
                _ => continue,
            };
            let Some(entity) = replica.get(id).filter(|_| posed.replace(id) != Some(id)) else { continue };
            let (at, pose, parent) =
                (time(entity.tick()), SampledPose::of(entity, replica.up()), entity.parent());
            let track = self.tracks.remove(&id).and_then(|track| match track.parent == parent {
                true => Some(track),
                false => self.rebase(track, parent, paths.remove(&id)?),
            });
            let track = match track {
                Some(mut track) => {
                    track.push(at, pose, moment);
                    track
                }
                None => Track::new(parent, at, pose, moment),
            };
            self.tracks.insert(id, track);
            self.unsettled.insert(id);
        }
    }

    /// An entity's root, and where it is on that from now until the last frame. The times are those of the picture.
    fn path_on_map(&self, entity: Entity, moment: Moment) -> Option<(Entity, Vec<(f64, SampledPose)>)> {
        let start = self.tracks.get(&entity)?.own_time(moment.render);
        let whole = (start.max(moment.previous - REBASED_TICKS).floor() as i64 + 1..=moment.previous as i64)
            .map(|tick| tick as f64);
        let lag = moment.render - start;
        let path = [start]
            .into_iter()
            .chain(whole)
            .map(|tick| Some((tick, self.map_pose_at(entity, tick + lag)?.1)));
        Some((self.map_pose_at(entity, moment.render)?.0, path.collect::<Option<_>>()?))
    }

    /// Gives nothing if the new parent is on another map.
    fn rebase(
        &self,
        mut track: Track,
        parent: Option<Entity>,
        (root, path): (Entity, Vec<(f64, SampledPose)>),
    ) -> Option<Track> {
        let lag = self.clock.as_ref()?.1.render - path.first()?.0;
        let inward = |(tick, pose): (f64, SampledPose)| {
            let (_, frame) = self.map_pose_at(parent?, tick + lag).filter(|&(other, _)| other == root)?;
            Some((tick, frame.inward(pose)))
        };
        track.rebase(path.into_iter().map(inward).collect::<Option<Vec<_>>>()?.into_iter());
        track.parent = parent;
        Some(track)
    }

    /// Moves the clock on to `now`. The render time never goes back, even if `now` does.
    pub fn advance(&mut self, now: Duration) {
        let (now, ahead) = (self.ticks(now), self.ticks(self.settings.extrapolation));
        self.clock.iter_mut().for_each(|(_, clock)| clock.advance(now, ahead));
        let Some((render, horizon)) = self.render() else { return };
        self.moving.clear();
        self.unsettled.retain(|entity| {
            let Some(track) = self.tracks.get(entity) else { return false };
            self.moving.push(*entity);
            !track.is_settled(render, horizon)
        });
    }

    /// Where to draw a present entity now, in the coordinates of its present parent.
    ///
    /// One that is updated less often than every tick is drawn that much later, so that it too moves between poses that it really had.
    pub fn pose(&self, entity: Entity) -> Option<SampledPose> {
        let ((render, horizon), track) = (self.render()?, self.tracks.get(&entity)?);
        Some(track.pose(track.own_time(render), horizon))
    }

    /// The same in the coordinates of its map, for a game without a scene tree.
    pub fn map_pose(&self, entity: Entity) -> Option<SampledPose> {
        Some(self.map_pose_at(entity, self.render()?.0)?.1)
    }

    /// An entity's pose within its parent as of exactly that time, which may be up to 16 ticks before the render time.
    pub fn pose_at(&self, entity: Entity, time: FractionalTick) -> Option<SampledPose> {
        let tick = ticks_since(self.clock.as_ref()?.0, time.tick) + f64::from(time.fraction);
        Some(self.tracks.get(&entity)?.pose(tick, self.render()?.1))
    }

    /// The entities whose [`pose`](Self::pose) the last [`advance`](Self::advance) may have changed, or that have entered since the one before.
    pub fn moving(&self) -> impl Iterator<Item = (Entity, SampledPose)> {
        self.moving.iter().filter_map(|&entity| Some((entity, self.pose(entity)?)))
    }

    /// The time that the picture shows. Send it with a shot, and the server knows what the player saw.
    pub fn render_time(&self) -> Option<FractionalTick> {
        self.time(|clock| clock.render)
    }

    /// The server's time as the quickest frames tell it. The server itself is a one-way trip further on.
    pub fn server_time(&self) -> Option<FractionalTick> {
        self.time(Clock::server)
    }

    fn time(&self, of: impl Fn(&Clock) -> f64) -> Option<FractionalTick> {
        let (origin, clock) = self.clock.as_ref()?;
        let time = of(clock).max(-(origin.0 as f64));
        Some(FractionalTick {
            tick: Tick(origin.0.saturating_add_signed(time.floor() as i64)),
            fraction: (time - time.floor()) as f32,
        })
    }

    /// With the root that it is on.
    fn map_pose_at(&self, entity: Entity, render: f64) -> Option<(Entity, SampledPose)> {
        let (_, horizon) = self.render()?;
        let lineage = std::iter::successors(self.tracks.get_key_value(&entity), |(_, track)| {
            self.tracks.get_key_value(&track.parent?)
        });
        let poses = lineage
            .take(limits::DEPTH + 1)
            .map(|(&id, track)| (id, track.pose(track.own_time(render), horizon)));
        poses.reduce(|(_, inner), (id, outer)| (id, outer.outward(inner)))
    }

    fn render(&self) -> Option<(f64, Horizon)> {
        let (_, clock) = self.clock.as_ref()?;
        Some((
            clock.render,
            Horizon { newest: clock.newest, extrapolation: self.ticks(self.settings.extrapolation) },
        ))
    }

    fn ticks(&self, time: Duration) -> f64 {
        time.as_secs_f64() * self.settings.tick_rate
    }
}

fn ticks_since(origin: Tick, tick: Tick) -> f64 {
    tick.0.wrapping_sub(origin.0).cast_signed() as f64
}
