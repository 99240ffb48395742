//! A replica's poses between ticks.

use std::mem::offset_of;
use std::time::Duration;

use bytemuck::cast;
use purview::{Entity, Interpolation, Interpolator, SampledPose};

use crate::pointers::{Growable, output, size_through, struct_output};
use crate::replica::{PurviewReplica, REPLICAS};
use crate::status::{PurviewStatus, Result};
use crate::values::{PurviewQuaternion, PurviewVector};

/// Where to draw an entity.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewPose {
    pub entity: u64,
    pub position: PurviewVector,
    /// About the up axis, in radians.
    pub rotation: f32,
    pub orientation: PurviewQuaternion,
}

/// What to draw in one picture. Its array is lent until the next.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewPicture {
    pub struct_size: usize,
    /// The entities that have entered or may have moved since the last picture, each within its parent.
    pub poses: *const PurviewPose,
    pub pose_count: usize,
    /// The time that it shows on the server's clock: a tick, and how far it is toward the next.
    pub tick: u64,
    pub fraction: f32,
}

unsafe impl Growable for PurviewPicture {
    const FIRST_SIZE: usize = size_through::<Self, f32>(offset_of!(Self, fraction));
}

pub fn to_time(seconds: f64) -> Result<Duration> {
    let wrong = |_| PurviewStatus::InvalidArgument.because(format!("{seconds} is not a time in seconds"));
    Duration::try_from_secs_f64(seconds).map_err(wrong)
}

fn to_pose((entity, pose): (Entity, SampledPose)) -> PurviewPose {
    PurviewPose {
        entity: entity.to_bits(),
        position: cast(pose.position),
        rotation: pose.rotation(),
        orientation: cast(pose.orientation),
    }
}

fn started(interpolator: &mut Option<Interpolator>) -> Result<&mut Interpolator> {
    interpolator
        .as_mut()
        .ok_or_else(|| PurviewStatus::InvalidArgument.because("this replica does not interpolate"))
}

fn sample(
    replica: &mut PurviewReplica,
    entity: u64,
    pose: fn(&Interpolator, Entity) -> Option<SampledPose>,
) -> Result<PurviewPose> {
    let entity = Entity::from_bits(entity);
    let pose = pose(started(&mut replica.interpolator)?, entity).map(|pose| to_pose((entity, pose)));
    pose.ok_or_else(|| PurviewStatus::StaleHandle.because(format!("entity {entity} is not present")))
}

/// Has a replica keep poses for drawing between ticks. Call it before the first frame.
///
/// `tick_rate` is the server's ticks in a second. When frames stop, what was moving goes on for `extrapolation` seconds, for which 0.2 does well.
/// The picture trails the frames by at most `longest_delay` seconds, for which 0.5 does.
#[unsafe(no_mangle)]
pub extern "C" fn purview_replica_interpolate(
    replica: *mut PurviewReplica,
    tick_rate: f64,
    extrapolation: f64,
    longest_delay: f64,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        if replica.copy.tick().is_some() {
            return Err(
                PurviewStatus::InvalidArgument.because("interpolation must start before the first frame")
            );
        }
        let mut settings = Interpolation::at_rate(tick_rate);
        (settings.extrapolation, settings.longest_delay) = (to_time(extrapolation)?, to_time(longest_delay)?);
        replica.interpolator = Some(Interpolator::new(settings)?);
        Ok(())
    })
}

/// Moves the clock on to `now`, in seconds. Call it once for each picture.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_advance(
    replica: *mut PurviewReplica,
    now: f64,
    picture: *mut PurviewPicture,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        let (picture, interpolator) =
            (unsafe { struct_output(picture, "picture") }?, started(&mut replica.interpolator)?);
        interpolator.advance(to_time(now)?);
        let ((poses, pose_count), time) = (
            replica.poses.refill(interpolator.moving().map(to_pose)),
            interpolator.render_time().unwrap_or_default(),
        );
        picture.set(PurviewPicture {
            struct_size: 0,
            poses,
            pose_count,
            tick: time.tick.0,
            fraction: time.fraction,
        })
    })
}

/// Gives where to draw a present entity, within its parent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_pose(
    replica: *mut PurviewReplica,
    entity: u64,
    pose: *mut PurviewPose,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        unsafe { output(pose, "pose") }?.set(sample(replica, entity, Interpolator::pose)?)
    })
}

/// The same on its map, for a game without a scene tree.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_map_pose(
    replica: *mut PurviewReplica,
    entity: u64,
    pose: *mut PurviewPose,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        unsafe { output(pose, "pose") }?.set(sample(replica, entity, Interpolator::map_pose)?)
    })
}
