//! `--record`, for the subcommands that run a world.

use purview_bench::{Error, Result, TICKS_PER_SECOND, Workload};
use purview_replay::{Options, Recorder, Source};
use std::{fs, path::PathBuf};

#[derive(clap::Args)]
pub struct RecordArgs {
    /// Record the whole world, secrets included, to a new file that `purview replay` opens
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Let --record replace a file that is there
    #[arg(long, requires = "record")]
    overwrite: bool,
}

/// A recording under way, if one was asked for.
pub struct Recording(Option<(Recorder, PathBuf)>);

impl RecordArgs {
    /// Refuses a file that may not be replaced, before any time has gone into building a world.
    pub fn check(&self) -> Result<()> {
        let Some(path) = &self.record else { return Ok(()) };
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => {
                Err(Error::input(path.display(), "it exists, and is not a regular file"))
            }
            Ok(_) if !self.overwrite => {
                Err(Error::input(path.display(), "it exists; add --overwrite to replace it"))
            }
            _ => Ok(()),
        }
    }

    /// Call it last, so that a run which cannot start replaces nothing.
    pub fn start(&self, workload: &mut Workload) -> Result<Recording> {
        let Some(path) = &self.record else { return Ok(Recording(None)) };
        if self.overwrite && path.is_file() {
            fs::remove_file(path).map_err(|error| Error::input(path.display(), error))?;
        }
        let mut options = Options::default();
        options.ticks_per_second = TICKS_PER_SECOND.into();
        let recorder = Recorder::create(path, Source::world(workload.server_mut()), options);
        Ok(Recording(Some((recorder.map_err(|error| Error::input(path.display(), error))?, path.clone()))))
    }
}

impl Recording {
    /// Records the tick that has just run. Trouble with the disk is only a warning.
    pub fn follow(&mut self, workload: &mut Workload) {
        let Some((recorder, path)) = &mut self.0 else { return };
        let names = workload.names().clone();
        match recorder.record_world(workload.server_mut(), |entity| Some(names.of_entity(entity))) {
            Ok(()) | Err(purview_replay::Error::Stopped) => {}
            Err(problem) => eprintln!("warning: {}", Error::input(path.display(), problem)),
        }
    }

    pub fn finish(self) -> Result<()> {
        self.0.map_or(Ok(()), |(recorder, path)| {
            recorder.finish().map_err(|error| Error::input(path.display(), error))
        })
    }
}
