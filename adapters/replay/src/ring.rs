//! The last few seconds, in memory: a state that lags by that long, and the ticks since.

use std::collections::VecDeque;
use std::io::Cursor;
use std::time::Duration;

use purview::{EntityRef, Server};

use crate::capture::Capture;
use crate::encoder::Encoder;
use crate::state::State;
use crate::{Error, Header, Options, Replay, Source};

/// Keeps the last few seconds in memory, as for a killcam. It has no thread, and takes one replica and those seconds' frames.
///
/// ```
/// # use purview::*;
/// # use purview_replay::*;
/// # use std::time::Duration;
/// # let mut server = Server::new(Config::station(), Schema::new())?;
/// # let alice = server.connect()?;
/// let mut ring = Ring::new(Duration::from_secs(5), Source::session(&server), Options::default())?;
/// for _ in 0..1000 {
///     server.tick();
///     ring.record_frame(server.frame(alice)?.unwrap())?;
/// }
///
/// let killcam = ring.replay()?;
/// assert_eq!(killcam.contents().span, Some([Tick(850), Tick(1000)]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Ring {
    header: Header,
    capture: Capture,
    oldest: Encoder,
    ticks: VecDeque<Vec<u8>>,
    capacity: usize,
}

impl Ring {
    /// A ring that keeps as many frames as there are ticks in `length`.
    pub fn new(length: Duration, source: Source, options: Options) -> Result<Self, Error> {
        let (header, start) = source.split(&options)?;
        let capacity = (length.as_secs_f64() * header.ticks_per_second).ceil() as usize;
        let (capture, oldest) = (Capture::new(header.is_world), Encoder::new(State::new(start)));
        Ok(Self { header, capture, oldest, ticks: VecDeque::new(), capacity })
    }

    /// As [`Recorder::record_world`](crate::Recorder::record_world).
    pub fn record_world(
        &mut self,
        server: &mut Server,
        name: impl Fn(EntityRef<'_>) -> Option<String>,
    ) -> Result<(), Error> {
        self.capture.world(server, name)?.map_or(Ok(()), |contents| self.push(contents))
    }

    /// As [`Recorder::record_frame`](crate::Recorder::record_frame). An error may be about the frame that drops out.
    pub fn record_frame(&mut self, frame: &[u8]) -> Result<(), Error> {
        self.push(self.capture.frame(frame)?)
    }

    fn push(&mut self, contents: Vec<u8>) -> Result<(), Error> {
        self.ticks.push_back(contents);
        let oldest = (self.ticks.len() > self.capacity).then(|| self.ticks.pop_front()).flatten();
        oldest.map_or(Ok(()), |contents| self.oldest.push(contents, None))
    }

    /// What it holds as a whole file, to store or to send to a player. That of the whole world has every secret.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let (mut encoder, mut file) = (self.oldest.branch()?, self.header.encode()?);
        self.ticks.iter().try_for_each(|contents| encoder.push(contents.clone(), Some(&mut file)))?;
        if encoder.lacks_basis() {
            return Err(Error::NoBasis);
        }
        encoder.finish(&mut file).map(|()| file)
    }

    /// What it holds, ready to play. The ring goes on recording.
    pub fn replay(&self) -> Result<Replay, Error> {
        Replay::new(Cursor::new(self.to_bytes()?))
    }
}
