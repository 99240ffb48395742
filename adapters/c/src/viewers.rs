//! How sessions, groups and NPCs look at the world.

use std::mem::offset_of;

use bytemuck::{Zeroable, cast};
use purview::{Entity, Group, Mask, Sense, Session, Viewer};

use crate::pointers::{Growable, output, read_struct, size_through, struct_output};
use crate::server::{PurviewServer, SERVERS};
use crate::status::{PurviewStatus, guard};
use crate::values::{PurviewEntities, PurviewVector};

/// Leaves a field of a `PurviewViewer` without a value of its own.
pub const PURVIEW_UNSET: f32 = -1.0;

/// How something looks at the world. It senses an entity with a signal when, for some sense,
/// `distance <= min(radius, strength * signal)`, and sees any other entity within its squares.
#[repr(C)]
#[derive(Clone, Copy, Zeroable)]
pub struct PurviewViewer {
    pub struct_size: usize,
    /// The layers that it sees. Keep the default one, which is 1.
    pub mask: u32,
    /// How far it stands from its entity.
    pub offset: PurviewVector,
    /// What the sides of its squares are multiplied by.
    pub scale: f32,
    /// How far its squares reach down and up. Both are `PURVIEW_UNSET` if they have no bottom and top.
    pub below: f32,
    pub above: f32,
    /// The farthest that each sense reaches. With `PURVIEW_UNSET`, sight reaches the corner of its largest square.
    pub radii: [f32; 8],
    /// What each sense multiplies signals by.
    pub strengths: [f32; 8],
}

unsafe impl Growable for PurviewViewer {
    const FIRST_SIZE: usize = size_through::<Self, [f32; 8]>(offset_of!(Self, strengths));
}

impl From<PurviewViewer> for Viewer {
    fn from(given: PurviewViewer) -> Self {
        let mut viewer = Self::default()
            .with_mask(Mask(given.mask))
            .with_offset(cast(given.offset))
            .with_scale(given.scale);
        if [given.below, given.above] != [PURVIEW_UNSET; 2] {
            viewer = viewer.with_vertical_range(given.below, given.above);
        }
        for (sense, (radius, strength)) in Sense::all().zip(given.radii.into_iter().zip(given.strengths)) {
            viewer = viewer.with_strength(sense, strength);
            if radius != PURVIEW_UNSET {
                viewer = viewer.with_sense(sense, radius);
            }
        }
        viewer
    }
}

/// Fills `viewer` with the default, which has the default layer and sight alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_viewer_default(viewer: *mut PurviewViewer) -> PurviewStatus {
    guard(|| {
        let default = Viewer::default();
        unsafe { struct_output(viewer, "viewer") }?.set(PurviewViewer {
            struct_size: 0,
            mask: default.mask().0,
            offset: cast(default.offset()),
            scale: default.scale(),
            below: PURVIEW_UNSET,
            above: PURVIEW_UNSET,
            radii: [PURVIEW_UNSET; 8],
            strengths: [default.strength(Sense::SIGHT); 8],
        })
    })
}

/// Gives a session its own entity, in place of any other, and sets how that sees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_possess(
    server: *mut PurviewServer,
    session: u64,
    entity: u64,
    viewer: *const PurviewViewer,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.possess(
            Session::from_bits(session),
            Entity::from_bits(entity),
            unsafe { read_struct(viewer, "viewer") }?.into(),
        )?)
    })
}

/// Takes a session's own entity from it.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_unpossess(server: *mut PurviewServer, session: u64) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.unpossess(Session::from_bits(session))?))
}

/// Lets a session see from another entity too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_add_camera(
    server: *mut PurviewServer,
    session: u64,
    entity: u64,
    viewer: *const PurviewViewer,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.add_camera(
            Session::from_bits(session),
            Entity::from_bits(entity),
            unsafe { read_struct(viewer, "viewer") }?.into(),
        )?)
    })
}

/// Removes a camera.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_remove_camera(
    server: *mut PurviewServer,
    session: u64,
    entity: u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.remove_camera(Session::from_bits(session), Entity::from_bits(entity))?)
    })
}

/// Lets an entity see for every session in a group, as in a team's fog of war.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_add_group_viewer(
    server: *mut PurviewServer,
    group: u64,
    entity: u64,
    viewer: *const PurviewViewer,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.add_group_viewer(
            Group::from_bits(group),
            Entity::from_bits(entity),
            unsafe { read_struct(viewer, "viewer") }?.into(),
        )?)
    })
}

/// Removes a group viewer.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_remove_group_viewer(
    server: *mut PurviewServer,
    group: u64,
    entity: u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.remove_group_viewer(Group::from_bits(group), Entity::from_bits(entity))?)
    })
}

/// Gives an NPC a viewer with no client. It senses only entities with a signal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_add_watcher(
    server: *mut PurviewServer,
    entity: u64,
    viewer: *const PurviewViewer,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server
            .engine
            .add_watcher(Entity::from_bits(entity), unsafe { read_struct(viewer, "viewer") }?.into())?)
    })
}

/// Removes a watcher.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_remove_watcher(server: *mut PurviewServer, entity: u64) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.remove_watcher(Entity::from_bits(entity))?))
}

/// Lends what an entity's watcher sensed in the last tick, until the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_watched(
    server: *mut PurviewServer,
    entity: u64,
    sensed: *mut PurviewEntities,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let sensed = unsafe { output(sensed, "sensed") }?;
        let current = server.engine.watcher(Entity::from_bits(entity))?.current();
        sensed.set(server.watched.lend(entity, current.iter().copied()))
    })
}
