//! `--inspect`, for the subcommands that run a world.

use super::{local_address, pace::Pace};
use purview::{EntityKind, Hooks};
use purview_bench::{Error, Result, Serve, Sim, Visit, Workload};
use purview_inspector::{Inspector, Options};
use std::{net::SocketAddr, process::ExitCode};

#[derive(clap::Args)]
pub struct InspectArgs {
    /// Serve a live page of what each client sees, on a port of loopback or on IP:PORT; port 0 takes any that is free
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
fn answer(inspector: &mut Inspector, workload: &Workload) {
    inspector.answer(workload.server(), |entity| {
        let name = workload.names().of(entity.tag());
        // Maps and grids have no prototype, and a bare uid would say little.
        Some(match (name.prototype, entity.kind()) {
            ("", EntityKind::Map) => format!("Map {name}"),
            ("", EntityKind::Grid) => format!("Grid {name}"),
            _ => name.to_string(),
        })
    });
}

/// Runs one tick of a server, with an inspector or without.
pub fn tick(inspector: Option<&mut Inspector>, serve: &mut Serve) -> Result<Vec<Visit>> {
    let Some(inspector) = inspector else { return serve.tick(Hooks::new()) };
    let visits = inspector.time(|hooks| serve.tick(hooks))?;
    answer(inspector, serve.workload());
    Ok(visits)
}

/// Runs in real time until the process is stopped.
pub fn watch(mut inspector: Inspector, mut sim: Sim) -> Result<ExitCode> {
    let mut pace = Pace::new();
    loop {
        inspector.record(sim.tick()?.stages.iter().copied());
        answer(&mut inspector, sim.workload());
        pace.wait();
    }
}
