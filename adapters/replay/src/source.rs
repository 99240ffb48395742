//! What is recorded, and how.

use purview::{Replica, Server};

use crate::{Error, Header};

/// What a [`Recorder`](crate::Recorder) or a [`Ring`](crate::Ring) records.
#[derive(Debug)]
pub struct Source {
    header: Header,
    /// The state before the first frame.
    start: Replica,
}

impl Source {
    /// The whole world with every secret, and which entities each session has. Call `record_world` after each tick from the next on.
    ///
    /// It starts the server's [world frames](Server::start_world_frames). Stop those when nothing records any more.
    pub fn world(server: &mut Server) -> Self {
        server.start_world_frames();
        Self::of_server(true, server)
    }

    /// What a server sends one session. Give `record_frame` each of its frames, from its first on.
    pub fn session(server: &Server) -> Self {
        Self::of_server(false, server)
    }

    /// What a client gets, from the state that its replica has now. Give `record_frame` each frame that arrives, in any order. A replica
    /// [without a schema](Replica::without_schema) must have applied one first.
    pub fn client(replica: &Replica) -> Self {
        Self { header: Header::new(false, None, replica.schema()), start: replica.clone() }
    }

    fn of_server(is_world: bool, server: &Server) -> Self {
        let header = Header::new(is_world, Some(server.config().clone()), server.schema());
        Self { header, start: Replica::new(server.schema().clone()) }
    }

    pub(crate) fn split(mut self, options: &Options) -> Result<(Header, Replica), Error> {
        self.header.set_rate(options.ticks_per_second).map(|()| (self.header, self.start))
    }
}

/// Settings of a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// The game's tick rate, which sets the speed of playing. 30 by default.
    pub ticks_per_second: f64,
    /// How many bytes may wait for the disk before ticks are left out. More rides out a longer stall. 32 MiB by default.
    pub queue_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { ticks_per_second: 30.0, queue_bytes: 32 << 20 }
    }
}
