//! A server, its ticks, and what it can tell about them.

use std::ffi::{CString, c_char};
use std::mem::offset_of;

use purview::{Entity, Server, Session};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::config::PurviewConfig;
use crate::handles::Table;
use crate::pointers::{Growable, Lent, output, read_struct, size_through, struct_output};
use crate::schema::{PurviewSchema, SCHEMAS, component_kind};
use crate::status::{PurviewStatus, Result, c_string, guard};
use crate::values::{LentLists, PurviewBytes, PurviewPresence};

/// The most threads that a server may have.
pub const PURVIEW_MAX_THREADS: u32 = 256;

/// The world, its sessions, and what each may know.
pub struct PurviewServer {
    pub engine: Server,
    pub despawned: LentLists<u64>,
    pub watched: LentLists<u64>,
    frames: Lent<PurviewFrame>,
    explanation: CString,
    threads: Option<Threads>,
}

pub static SERVERS: Table<PurviewServer> = Table::new("server");

/// A pool whose threads have ended once it is dropped, so that the library can then be unloaded.
struct Threads {
    pool: ThreadPool,
    _handles: Handles,
}

struct Handles(Vec<std::thread::JoinHandle<()>>);

impl Threads {
    fn start(count: usize) -> Result<Self> {
        let mut handles = Handles(Vec::new());
        let builder = ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            handles.0.push(std::thread::Builder::new().name("purview".into()).spawn(|| worker.run())?);
            Ok(())
        });
        let pool = builder.build().map_err(|cause| PurviewStatus::Io.because(cause))?;
        Ok(Self { pool, _handles: handles })
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// One session's frame.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewFrame {
    pub session: u64,
    pub bytes: PurviewBytes,
}

/// What a tick made.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewTick {
    pub struct_size: usize,
    /// The tick's number.
    pub number: u64,
    /// One for each session.
    pub frames: *const PurviewFrame,
    pub frame_count: usize,
}

unsafe impl Growable for PurviewTick {
    const FIRST_SIZE: usize = size_through::<Self, usize>(offset_of!(Self, frame_count));
}

/// Makes a server with no entities. With `threads` of 1 its ticks run on the caller's thread, and with more on so many of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_new(
    config: *const PurviewConfig,
    schema: *mut PurviewSchema,
    threads: u32,
    server: *mut *mut PurviewServer,
) -> PurviewStatus {
    guard(|| {
        let (config, server) =
            (unsafe { read_struct(config, "config") }?.try_into()?, unsafe { output(server, "server") }?);
        if !(1..=PURVIEW_MAX_THREADS).contains(&threads) {
            return Err(PurviewStatus::InvalidArgument
                .because(format!("`threads` is {threads}, and must be from 1 to {PURVIEW_MAX_THREADS}")));
        }
        let mut engine = Server::new(config, SCHEMAS.with(schema, |schema| Ok(schema.kinds.clone()))?)?;
        engine.set_parallel(threads > 1);
        let threads = (threads > 1).then(|| Threads::start(threads as usize)).transpose()?;
        let (despawned, watched, frames, explanation) = Default::default();
        server.set(SERVERS.insert(PurviewServer { engine, despawned, watched, frames, explanation, threads }))
    })
}

/// Frees a server, and ends its threads.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_free(server: *mut PurviewServer) -> PurviewStatus {
    SERVERS.free(server)
}

/// Gives the settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_config(
    server: *mut PurviewServer,
    config: *mut PurviewConfig,
) -> PurviewStatus {
    SERVERS
        .call(server, |server| unsafe { struct_output(config, "config") }?.set(server.engine.config().into()))
}

/// Changes the settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_config(
    server: *mut PurviewServer,
    config: *const PurviewConfig,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.set_config(unsafe { read_struct(config, "config") }?.try_into()?)?)
    })
}

/// Makes a frame for each session. They are lent until the next tick, or until a session connects or disconnects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_tick(
    server: *mut PurviewServer,
    tick: *mut PurviewTick,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let (tick, engine) = (unsafe { struct_output(tick, "tick") }?, &mut server.engine);
        server.despawned.clear();
        server.watched.clear();
        match &server.threads {
            Some(threads) => threads.pool.install(|| _ = engine.tick()),
            None => _ = engine.tick(),
        }
        let frames = engine
            .frames()
            .map(|(session, bytes)| PurviewFrame { session: session.to_bits(), bytes: bytes.into() });
        let (frames, frame_count) = server.frames.refill(frames);
        tick.set(PurviewTick { struct_size: 0, number: engine.last_tick().0, frames, frame_count })
    })
}

/// Lends one session's frame from the last tick, for as long. It is empty if the session has connected since.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_frame(
    server: *mut PurviewServer,
    session: u64,
    frame: *mut PurviewBytes,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        unsafe { output(frame, "frame") }?
            .set(server.engine.frame(Session::from_bits(session))?.unwrap_or_default().into())
    })
}

/// Tells what a session had of an entity after the last tick.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_presence(
    server: *mut PurviewServer,
    session: u64,
    entity: u64,
    presence: *mut PurviewPresence,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        unsafe { output(presence, "presence") }?.set(
            server.engine.session(Session::from_bits(session))?.presence(Entity::from_bits(entity)).into(),
        )
    })
}

/// Says in a sentence which rule shows an entity to a session, or which test hides it. That is lent until the next explanation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_explain(
    server: *mut PurviewServer,
    session: u64,
    entity: u64,
    text: *mut *const c_char,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let text = unsafe { output(text, "text") }?;
        server.explanation =
            c_string(server.engine.explain(Session::from_bits(session), Entity::from_bits(entity))?);
        text.set(server.explanation.as_ptr())
    })
}

/// The same for one kind of component of that entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_explain_component(
    server: *mut PurviewServer,
    session: u64,
    entity: u64,
    kind: u32,
    text: *mut *const c_char,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let (text, kind) = (unsafe { output(text, "text") }?, component_kind(server.engine.schema(), kind)?);
        server.explanation = c_string(server.engine.explain_component(
            Session::from_bits(session),
            Entity::from_bits(entity),
            kind,
        )?);
        text.set(server.explanation.as_ptr())
    })
}
