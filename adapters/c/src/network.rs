//! What a host and a client share: their settings, their events and their statistics.

use std::ffi::{CString, c_char};
use std::mem::offset_of;
use std::net::SocketAddr;

use bytemuck::Zeroable;
use purview_quic::{Disconnect, LinkStats, Options};

use crate::interpolation::to_time;
use crate::pointers::{Growable, Lent, array, read_struct, size_through, struct_output, text};
use crate::status::{PurviewStatus, Result, c_string, guard};
use crate::values::{PURVIEW_NONE, PurviewBytes};

/// Settings of a host. A connector reads only `timeout` and `window_floor`.
#[repr(C)]
#[derive(Clone, Copy, Zeroable)]
pub struct PurviewNetworkOptions {
    pub struct_size: usize,
    /// How long a peer may be silent, and how long joining may take, in seconds.
    pub timeout: f64,
    /// How long a session is held after its connection is lost, for its client to resume it.
    pub grace: f64,
    /// The sites whose pages may join over WebTransport, such as `https://play.example.com`.
    pub origins: *const *const c_char,
    pub origin_count: usize,
    /// The most clients admitted at once.
    pub clients: u32,
    /// The most connections that may be joining at once, and the same for one address.
    pub joining: u32,
    pub joining_per_address: u32,
    /// The most acks and unreliable messages that a client may send in a second.
    pub datagrams_per_second: u32,
    /// The bytes that may be under way to a peer however many packets are lost.
    pub window_floor: u32,
    /// Whether each session gets a byte budget from what its path carries. It does unless this is 0.
    pub link_budget: u32,
    /// How many threads encrypt and send packets.
    pub threads: u32,
}

unsafe impl Growable for PurviewNetworkOptions {
    const FIRST_SIZE: usize = size_through::<Self, u32>(offset_of!(Self, threads));
}

/// The sort of a `PurviewNetworkEvent`. Pass over any that a later version adds.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewNetworkEventType {
    /// At a host, a client asks to join. `id` is the request, `data` its token and `text` its address.
    Request = 0,
    /// At a client, the host has let it in.
    Joined = 1,
    /// At a client, `data` is a frame.
    Frame = 2,
    /// `data` is a message.
    Message = 3,
    /// The connection has ended, or could not be made. `cause` and `text` say why.
    Disconnected = 4,
    /// The connection is lost, and the host holds the session.
    Suspended = 5,
    /// The session goes on over a new connection.
    Resumed = 6,
    /// `count` reliable messages may not have arrived, because the client was restarted.
    MessagesLost = 7,
}

/// Why a connection ended.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewDisconnect {
    Closed = 0,
    Refused = 1,
    Kicked = 2,
    TimedOut = 3,
    Flooding = 4,
    Handshake = 5,
    Broken = 6,
    Replaced = 7,
    Unreachable = 8,
}

/// Something that has happened at a host or a client.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewNetworkEvent {
    pub event_type: PurviewNetworkEventType,
    pub cause: PurviewDisconnect,
    /// At a host, the session or the request.
    pub id: u64,
    pub count: usize,
    pub data: PurviewBytes,
    /// It is never null.
    pub text: *const c_char,
}

/// What has happened since the last poll. It is lent until the next.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewNetworkEvents {
    pub struct_size: usize,
    pub events: *const PurviewNetworkEvent,
    pub count: usize,
}

unsafe impl Growable for PurviewNetworkEvents {
    const FIRST_SIZE: usize = size_through::<Self, usize>(offset_of!(Self, count));
}

/// How a connection is doing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewLinkStats {
    pub struct_size: usize,
    /// In seconds.
    pub round_trip: f64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// What the path from this end is taken to carry.
    pub bytes_per_second: u64,
    /// The share of what this end has sent lately that was lost.
    pub loss: f32,
    /// The byte budget that a host has given the next frame, or 0.
    pub frame_budget: u32,
}

unsafe impl Growable for PurviewLinkStats {
    const FIRST_SIZE: usize = size_through::<Self, u32>(offset_of!(Self, frame_budget));
}

pub fn to_stats(stats: Option<LinkStats>) -> Result<PurviewLinkStats> {
    let LinkStats { round_trip, loss, bytes_sent, bytes_received, bytes_per_second, frame_budget, .. } =
        stats.ok_or(purview_quic::Error::NotConnected)?;
    let (round_trip, frame_budget) = (round_trip.as_secs_f64(), frame_budget.unwrap_or(0));
    Ok(PurviewLinkStats {
        struct_size: 0,
        round_trip,
        bytes_sent,
        bytes_received,
        bytes_per_second,
        loss,
        frame_budget,
    })
}

/// An event, with what its pointers point into.
pub struct Polled {
    pub event_type: PurviewNetworkEventType,
    pub cause: PurviewDisconnect,
    pub id: u64,
    pub count: usize,
    pub data: Vec<u8>,
    pub text: Option<CString>,
}

impl Polled {
    pub fn new(event_type: PurviewNetworkEventType) -> Self {
        Self {
            event_type,
            cause: PurviewDisconnect::Closed,
            id: PURVIEW_NONE,
            count: 0,
            data: Vec::new(),
            text: None,
        }
    }

    pub fn disconnected(why: &Disconnect) -> Self {
        let cause = match why {
            Disconnect::Closed => PurviewDisconnect::Closed,
            Disconnect::Refused(_) => PurviewDisconnect::Refused,
            Disconnect::Kicked(_) => PurviewDisconnect::Kicked,
            Disconnect::TimedOut => PurviewDisconnect::TimedOut,
            Disconnect::Flooding => PurviewDisconnect::Flooding,
            Disconnect::Handshake(_) => PurviewDisconnect::Handshake,
            Disconnect::Replaced => PurviewDisconnect::Replaced,
            Disconnect::Unreachable(_) => PurviewDisconnect::Unreachable,
            _ => PurviewDisconnect::Broken,
        };
        Self { cause, text: Some(c_string(why)), ..Self::new(PurviewNetworkEventType::Disconnected) }
    }
}

/// The events of the last poll.
#[derive(Default)]
pub struct LastPoll {
    owned: Vec<Polled>,
    lent: Lent<PurviewNetworkEvent>,
}

impl LastPoll {
    pub fn refill(&mut self, events: impl Iterator<Item = Polled>) -> PurviewNetworkEvents {
        self.owned.clear();
        self.owned.extend(events);
        let (events, count) = self.lent.refill(self.owned.iter().map(
            |&Polled { event_type, cause, id, count, ref data, ref text }| {
                let (data, text) = (data[..].into(), text.as_deref().unwrap_or_default().as_ptr());
                PurviewNetworkEvent { event_type, cause, id, count, data, text }
            },
        ));
        PurviewNetworkEvents { struct_size: 0, events, count }
    }
}

/// # Safety
/// As for [`read_struct`], and its origins are strings as for [`text`].
pub unsafe fn read_options(options: *const PurviewNetworkOptions) -> Result<Options> {
    let (given, mut options) = (unsafe { read_struct(options, "options") }?, Options::default());
    let origins = unsafe { array(given.origins, given.origin_count, "origins") }?.iter();
    options.origins =
        origins.map(|&origin| Ok(unsafe { text(origin, "origins") }?.into())).collect::<Result<_>>()?;
    (options.timeout, options.grace) = (to_time(given.timeout)?, to_time(given.grace)?);
    options.link_budget = given.link_budget != 0;
    options.clients = given.clients as usize;
    options.joining = given.joining as usize;
    options.joining_per_address = given.joining_per_address as usize;
    options.datagrams_per_second = given.datagrams_per_second as usize;
    options.window_floor = given.window_floor as usize;
    options.threads = given.threads as usize;
    Ok(options)
}

/// # Safety
/// As for [`text`].
pub unsafe fn read_address(address: *const c_char) -> Result<SocketAddr> {
    let address = unsafe { text(address, "address") }?;
    address.parse().map_err(|_| {
        PurviewStatus::InvalidArgument.because(format!("{address:?} is not an IP address with a port"))
    })
}

/// Fills `options` with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_network_options_default(
    options: *mut PurviewNetworkOptions,
) -> PurviewStatus {
    guard(|| {
        let default = Options::default();
        unsafe { struct_output(options, "options") }?.set(PurviewNetworkOptions {
            timeout: default.timeout.as_secs_f64(),
            grace: default.grace.as_secs_f64(),
            link_budget: default.link_budget.into(),
            clients: default.clients as u32,
            joining: default.joining as u32,
            joining_per_address: default.joining_per_address as u32,
            datagrams_per_second: default.datagrams_per_second as u32,
            window_floor: default.window_floor as u32,
            threads: default.threads as u32,
            ..Zeroable::zeroed()
        })
    })
}
