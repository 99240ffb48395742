//! A disk that stalls, fills or already has the file.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex};

use purview::Config;
use purview_replay::{Error, Options, Recorder, Replay, Source, Step};

use crate::game::{Game, Memory, open, world_of};

/// Waits while `gate` is locked, and holds only so many bytes.
struct Disk {
    file: Memory,
    gate: Arc<Mutex<()>>,
    room: usize,
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _open = self.gate.lock();
        match self.file.write(&bytes[..bytes.len().min(self.room)])? {
            0 => Err(ErrorKind::StorageFull.into()),
            written => Ok(written).inspect(|written| self.room -= written),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Plays on until the recorder has something to say.
fn until_told(game: &mut Game, recorder: &mut Recorder) -> Error {
    loop {
        game.tick();
        if let Err(problem) = game.record(recorder) {
            return problem;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

#[test]
fn when_the_disk_stalls_the_game_is_told_and_plays_on_and_the_file_has_a_gap() {
    let (mut game, file, gate) = (Game::new(Config::station(), 100), Memory::default(), Arc::default());
    let mut options = Options::default();
    options.queue_bytes = 5000;
    let disk = Disk { file: file.clone(), gate: Arc::clone(&gate), room: usize::MAX };
    let mut recorder = Recorder::new(disk, Source::world(&mut game.server), options).unwrap();

    let stall = gate.lock();
    assert!(matches!(until_told(&mut game, &mut recorder), Error::Behind));
    drop(stall);
    for _ in 0..20 {
        game.tick();
        _ = game.record(&mut recorder);
    }
    assert!(matches!(recorder.finish(), Ok(()) | Err(Error::Behind)));

    let (mut replay, mut jumps) = (open(file.bytes()).unwrap(), 0);
    while let Some(step) = replay.step().unwrap() {
        jumps += usize::from(matches!(step, Step::Jump(_)));
    }
    assert!(jumps > 0 && replay.contents().ticks < game.server.last_tick().0);
    assert_eq!(world_of(&replay), game.truth());
}

#[test]
fn when_the_disk_fills_the_game_is_told_once_and_what_was_written_opens() {
    let (mut game, file) = (Game::new(Config::station(), 100), Memory::default());
    let disk = Disk { file: file.clone(), gate: Arc::default(), room: 10_000 };
    let mut recorder = Recorder::new(disk, Source::world(&mut game.server), Options::default()).unwrap();

    let is_full = |error| matches!(error, Error::Io(cause) if cause.kind() == ErrorKind::StorageFull);
    assert!(is_full(until_told(&mut game, &mut recorder)));
    assert!(matches!(until_told(&mut game, &mut recorder), Error::Stopped));
    assert!(is_full(recorder.finish().unwrap_err()));

    let mut replay = open(file.bytes()).unwrap();
    while replay.step().unwrap().is_some() {}
    assert!(replay.contents().is_truncated && replay.contents().ticks > 0);
}

#[test]
fn a_new_file_opens_at_once_and_replaces_nothing() {
    let (mut game, folder) = (Game::new(Config::station(), 1), tempfile::tempdir().unwrap());
    let path = folder.path().join("round");
    let mut create = || Recorder::create(&path, Source::world(&mut game.server), Options::default());
    let _first = create().unwrap();
    assert!(matches!(create(), Err(Error::Io(cause)) if cause.kind() == ErrorKind::AlreadyExists));

    let contents = Replay::open(&path).unwrap().contents();
    assert_eq!((contents.ticks, contents.span, contents.is_truncated), (0, None, true));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert!(matches!(Replay::open(folder.path()), Err(Error::Invalid(_))));
}
