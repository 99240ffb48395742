//! Sessions, their acks, groups, and what is sent to them wherever it is.

use std::ffi::c_void;

use purview::{Ack, Entity, Group, Session};

use crate::pointers::{array, output};
use crate::schema::component_kind;
use crate::server::{PurviewServer, SERVERS};
use crate::status::{PurviewStatus, Result, guard};
use crate::values::{PurviewTarget, to_target};

/// An ack, by value. Only its first `length` bytes travel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewAck {
    pub length: u32,
    pub bytes: [u8; 60],
}

impl From<Ack> for PurviewAck {
    fn from(ack: Ack) -> Self {
        let mut bytes = [0; 60];
        bytes[..ack.len()].copy_from_slice(&ack);
        Self { length: ack.len() as u32, bytes }
    }
}

/// Gives the ack that a replica would after applying `frame`, for load tests that keep no replica.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_ack_of(
    frame: *const u8,
    length: usize,
    ack: *mut PurviewAck,
) -> PurviewStatus {
    guard(|| {
        let frame = unsafe { array(frame, length, "frame") }?;
        unsafe { output(ack, "ack") }?.set(Ack::of(frame)?.into())
    })
}

/// Opens a session, which gets a frame from the next tick on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_connect(
    server: *mut PurviewServer,
    session: *mut u64,
) -> PurviewStatus {
    SERVERS
        .call(server, |server| unsafe { output(session, "session") }?.set(server.engine.connect()?.to_bits()))
}

/// Closes a session, and drops its viewers, overrides and loans.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_disconnect(server: *mut PurviewServer, session: u64) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.disconnect(Session::from_bits(session))?))
}

/// Takes an ack from a session's client.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_receive(
    server: *mut PurviewServer,
    session: u64,
    ack: *const u8,
    length: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.receive(Session::from_bits(session), unsafe { array(ack, length, "ack") }?)?)
    })
}

/// Takes an ack for each of some sessions. One that is refused does not stop the others, and counts in `refused`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_receive_many(
    server: *mut PurviewServer,
    sessions: *const u64,
    count: usize,
    acks: *const PurviewAck,
    ack_count: usize,
    refused: *mut usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        if count != ack_count {
            return Err(PurviewStatus::WrongLength
                .because(format!("there are {ack_count} acks for {count} sessions")));
        }
        let pairs =
            unsafe { array(sessions, count, "sessions") }?.iter().zip(unsafe { array(acks, count, "acks") }?);
        let is_refused = |&(&session, ack): &(&u64, &PurviewAck)| {
            ack.bytes
                .get(..ack.length as usize)
                .is_none_or(|ack| server.engine.receive(Session::from_bits(session), ack).is_err())
        };
        unsafe { output(refused, "refused") }?.set(pairs.filter(is_refused).count())
    })
}

/// Gives a session budgets of its own, in place of those in the settings.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_budget(
    server: *mut PurviewServer,
    session: u64,
    enter_budget: u32,
    new_budget: u32,
    frame_bytes: u32,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let mut budget = server.engine.config().budget();
        (budget.enter, budget.new, budget.frame_bytes) = (enter_budget, new_budget, frame_bytes);
        Ok(server.engine.set_budget(Session::from_bits(session), Some(budget))?)
    })
}

/// Gives a session the budgets of the settings again.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_clear_budget(server: *mut PurviewServer, session: u64) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_budget(Session::from_bits(session), None)?))
}

/// Sets up to 64 bytes that go in each of a session's frames, such as the number of the last input handled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_note(
    server: *mut PurviewServer,
    session: u64,
    note: *const c_void,
    size: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server
            .engine
            .set_note(Session::from_bits(session), unsafe { array(note.cast(), size, "note") }?)?)
    })
}

/// Lets `borrower` count as the owner of all that `owner` owns, as a spectator needs to.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_lend_secrets(
    server: *mut PurviewServer,
    owner: u64,
    borrower: u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.lend_secrets(Session::from_bits(owner), Session::from_bits(borrower))?)
    })
}

/// Undoes that.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_end_loan(
    server: *mut PurviewServer,
    owner: u64,
    borrower: u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.end_loan(Session::from_bits(owner), Session::from_bits(borrower))?)
    })
}

/// Makes a group with no members.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_create_group(
    server: *mut PurviewServer,
    group: *mut u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        unsafe { output(group, "group") }?.set(server.engine.create_group()?.to_bits())
    })
}

/// Removes a group, with its viewers and overrides.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_remove_group(server: *mut PurviewServer, group: u64) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.remove_group(Group::from_bits(group))?))
}

/// Puts a session in a group. It may be in many.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_join(server: *mut PurviewServer, session: u64, group: u64) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.join(Session::from_bits(session), Group::from_bits(group))?)
    })
}

/// Takes a session out of a group.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_leave(
    server: *mut PurviewServer,
    session: u64,
    group: u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.leave(Session::from_bits(session), Group::from_bits(group))?)
    })
}

/// Sends an entity and its ancestors, wherever it is. No mask, audience or budget holds it back.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_force(
    server: *mut PurviewServer,
    entity: u64,
    target: PurviewTarget,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.force(Entity::from_bits(entity), to_target(target)?)?))
}

/// Undoes that for the same target.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_unforce(
    server: *mut PurviewServer,
    entity: u64,
    target: PurviewTarget,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.unforce(Entity::from_bits(entity), to_target(target)?)?))
}

/// Sends an entity, its ancestors and its descendants, wherever it is. Masks, audiences and budgets apply.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_add_override(
    server: *mut PurviewServer,
    entity: u64,
    target: PurviewTarget,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.add_override(Entity::from_bits(entity), to_target(target)?)?)
    })
}

/// Undoes that for the same target.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_remove_override(
    server: *mut PurviewServer,
    entity: u64,
    target: PurviewTarget,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.remove_override(Entity::from_bits(entity), to_target(target)?)?)
    })
}

/// Sends an entity's place and only these kinds of its components, wherever it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_add_limited_override(
    server: *mut PurviewServer,
    entity: u64,
    target: PurviewTarget,
    kinds: *const u32,
    count: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let kinds = unsafe { array(kinds, count, "kinds") }?.iter();
        let kinds: Vec<_> =
            kinds.map(|&kind| component_kind(server.engine.schema(), kind)).collect::<Result<_>>()?;
        Ok(server.engine.add_limited_override(Entity::from_bits(entity), to_target(target)?, &kinds)?)
    })
}

/// Undoes that for the same target.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_remove_limited_override(
    server: *mut PurviewServer,
    entity: u64,
    target: PurviewTarget,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.remove_limited_override(Entity::from_bits(entity), to_target(target)?)?)
    })
}
