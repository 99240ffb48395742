//! Writes a file in the background. One thread encodes and another writes, so the encoder never waits for the disk either.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use purview::{EntityRef, Server};

use crate::capture::Capture;
use crate::encoder::Encoder;
use crate::state::State;
use crate::{Error, Options, Source};

/// How often the encoder looks for ticks. Waking it for each would cost the game's thread a system call.
const INTERVAL: Duration = Duration::from_millis(50);

/// Records to a file, or to any other writer. Only making it and [`finish`](Self::finish) wait for that.
///
/// An error from `record_world` or `record_frame` is no reason to stop the game: log it, and play on. Dropping the recorder lets its
/// threads finish the file by themselves, if the process lasts that long.
#[derive(Debug)]
pub struct Recorder {
    capture: Capture,
    ticks: Queue,
    is_behind: bool,
    problems: Receiver<Error>,
    encoder: JoinHandle<()>,
    writer: JoinHandle<io::Result<()>>,
}

/// The sending end of a channel that knows how many bytes are in it.
#[derive(Debug)]
struct Queue {
    sender: Sender<Vec<u8>>,
    bytes: Arc<AtomicUsize>,
    limit: usize,
}

impl Queue {
    fn new(limit: usize) -> (Self, Receiver<Vec<u8>>, Arc<AtomicUsize>) {
        let ((sender, receiver), bytes) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        (Self { sender, bytes: bytes.clone(), limit }, receiver, bytes)
    }

    /// One that was full stays so until it is half empty, as filling a gap takes a whole keyframe.
    fn is_full(&self, was_full: bool) -> bool {
        self.bytes.load(Ordering::Relaxed) > if was_full { self.limit / 2 } else { self.limit }
    }

    fn send(&self, bytes: Vec<u8>) -> Result<(), Error> {
        self.bytes.fetch_add(bytes.len(), Ordering::Relaxed);
        self.sender.send(bytes).map_err(|_| Error::Stopped)
    }
}

impl Recorder {
    /// Records to a new file, which on Unix only its owner can read. It appears with its header complete, and never replaces
    /// another.
    pub fn create(path: impl AsRef<Path>, source: Source, options: Options) -> Result<Self, Error> {
        let (path, (header, start)) = (std::path::absolute(path)?, source.split(&options)?);
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        draft.write_all(&header.encode()?)?;
        let file = draft.persist_noclobber(&path).map_err(|refusal| refusal.error)?;
        Self::start(file, Capture::new(header.is_world), State::new(start), &options)
    }

    /// Records to a writer, such as a socket or a compressor. It is flushed after each write.
    pub fn new(
        mut writer: impl Write + Send + 'static,
        source: Source,
        options: Options,
    ) -> Result<Self, Error> {
        let (header, start) = source.split(&options)?;
        writer.write_all(&header.encode()?)?;
        Self::start(writer, Capture::new(header.is_world), State::new(start), &options)
    }

    fn start(
        mut file: impl Write + Send + 'static,
        capture: Capture,
        start: State,
        options: &Options,
    ) -> Result<Self, Error> {
        // The encoder is far faster than a game, so its queue has only to be bounded.
        let (ticks, to_encode, unencoded) =
            Queue::new(options.queue_bytes.max(Options::default().queue_bytes));
        let (blocks, to_write, unwritten) = Queue::new(options.queue_bytes);
        let (report, problems) = mpsc::sync_channel(8);
        let report_failure = report.clone();

        let write = move || {
            let written = to_write.iter().try_for_each(|bytes| {
                file.write_all(&bytes).and_then(|()| file.flush())?;
                unwritten.fetch_sub(bytes.len(), Ordering::Relaxed);
                Ok(())
            });
            written.inspect_err(|error: &io::Error| {
                _ = report_failure.try_send(io::Error::new(error.kind(), error.to_string()).into());
            })
        };
        let encode = move || _ = encode(Encoder::new(start), (&to_encode, &unencoded), &blocks, &report);
        let writer = thread::Builder::new().name("purview-writer".into()).spawn(write)?;
        let encoder = thread::Builder::new().name("purview-encoder".into()).spawn(encode)?;
        Ok(Self { capture, ticks, is_behind: false, problems, encoder, writer })
    }

    /// Records the tick that has just run, for [`Source::world`]. Call it before the world changes again. `name` is asked once what
    /// each entity is called. After a tick that was missed, the recording goes on with the next but one.
    pub fn record_world(
        &mut self,
        server: &mut Server,
        name: impl Fn(EntityRef<'_>) -> Option<String>,
    ) -> Result<(), Error> {
        self.record(|capture| capture.world(server, name))
    }

    /// Records a frame, for [`Source::session`] or [`Source::client`].
    pub fn record_frame(&mut self, frame: &[u8]) -> Result<(), Error> {
        self.record(|capture| capture.frame(frame).map(Some))
    }

    fn record(
        &mut self,
        take: impl FnOnce(&mut Capture) -> Result<Option<Vec<u8>>, Error>,
    ) -> Result<(), Error> {
        if self.writer.is_finished() {
            return Err(self.problems.try_recv().unwrap_or(Error::Stopped));
        }
        let was_behind = self.is_behind;
        self.is_behind = self.ticks.is_full(was_behind);
        match self.is_behind {
            true if !was_behind => return Err(Error::Behind),
            true => {}
            false => _ = take(&mut self.capture)?.map(|contents| self.ticks.send(contents)),
        }
        self.problems.try_recv().map_or(Ok(()), Err)
    }

    /// Ends the file, and waits until all of it has been written. It fails if the writer has, or with a problem that no call has
    /// reported yet.
    pub fn finish(self) -> Result<(), Error> {
        drop(self.ticks);
        self.encoder.thread().unpark();
        self.encoder.join().map_err(|_| Error::Stopped)?;
        self.writer.join().map_err(|_| Error::Stopped)??;
        self.problems.try_recv().map_or(Ok(()), Err)
    }
}

/// Runs until the recorder or the writer has gone.
fn encode(
    mut encoder: Encoder,
    (ticks, unencoded): (&Receiver<Vec<u8>>, &AtomicUsize),
    blocks: &Queue,
    problems: &SyncSender<Error>,
) -> Result<(), Error> {
    // A game that does not hear the first few problems does not need the rest.
    let report = |outcome: Result<(), Error>| _ = outcome.map_err(|problem| problems.try_send(problem));
    let mut is_behind = false;
    loop {
        let mut out = Vec::new();
        match ticks.try_recv() {
            Ok(contents) => {
                unencoded.fetch_sub(contents.len(), Ordering::Relaxed);
                let was_behind = is_behind;
                is_behind = blocks.is_full(was_behind);
                report(if is_behind && !was_behind { Err(Error::Behind) } else { Ok(()) });
                report(encoder.push(contents, (!is_behind).then_some(&mut out)));
            }
            Err(TryRecvError::Empty) => thread::park_timeout(INTERVAL),
            Err(TryRecvError::Disconnected) => {
                report(if encoder.lacks_basis() { Err(Error::NoBasis) } else { Ok(()) });
                report(encoder.finish(&mut out));
                return blocks.send(out);
            }
        }
        if !out.is_empty() {
            blocks.send(out)?;
        }
    }
}
