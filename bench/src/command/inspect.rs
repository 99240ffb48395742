//! `--inspect`, for the subcommands that run or replay a world.

use super::{local_address, pace::Pace, record::Recording, stop::Stop};
use purview_bench::{Error, Result, Sim, Workload};
use purview_inspector::{Inspector, Options};
use std::{net::SocketAddr, process::ExitCode};

#[derive(clap::Args)]
pub struct InspectArgs {
    /// Serve a page of what each client sees, on a port of loopback or on IP:PORT; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", value_parser = local_address)]
    inspect: Option<SocketAddr>,
}

impl InspectArgs {
    pub fn is_on(&self) -> bool {
        self.inspect.is_some()
    }

    /// Starts the inspector if the flag is given, and says where it is.
    pub fn start(&self) -> Result<Option<Inspector>> {
        let Some(address) = self.inspect else { return Ok(None) };
        let mut options = Options::default();
        options.address = address;
        let inspector = Inspector::start(options).map_err(|error| Error::input("--inspect", error))?;
        eprintln!("The inspector is at {} until Ctrl-C.", inspector.url());
        Ok(Some(inspector))
    }
}

/// Answers the page about the tick that has just run.
pub fn answer(inspector: &mut Inspector, workload: &Workload) {
    inspector.answer(workload.server(), |entity| Some(workload.names().of_entity(entity)));
}

/// Runs in real time until the process is stopped.
pub fn watch(mut inspector: Inspector, mut sim: Sim, mut recording: Recording) -> Result<ExitCode> {
    let (mut pace, stop) = (Pace::new(), Stop::on_signal()?);
    while !stop.is_asked() {
        inspector.record(sim.tick()?.stages.iter().copied());
        recording.follow(sim.workload_mut());
        answer(&mut inspector, sim.workload());
        pace.wait();
    }
    recording.finish().map(|()| ExitCode::SUCCESS)
}
