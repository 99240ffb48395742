//! The `purview` command.

mod command;

use clap::Parser;
use command::{gateway, join, look, replay, serve, sim};
use std::process::ExitCode;

/// Runs Purview on workloads and on Space Station 14 maps.
#[derive(Parser)]
#[command(name = "purview", version, after_help = "Exit status: 0 good, 1 a check failed, 2 bad input.")]
enum Command {
    /// Run a workload or a map with simulated clients, and report what a tick costs
    Sim(sim::Args),
    /// Report what one entity of a map sees, and why
    Look(look::Args),
    /// Run a workload or a map in real time, for clients that join over QUIC
    Serve(serve::Args),
    /// Hold clients' connections for the zones of `purview serve --nats`
    Gateway(gateway::Args),
    /// Run real clients of a server or a gateway, and report what they get
    Join(join::Args),
    /// Play a recording through and report what it holds, or open it in the inspector
    Replay(replay::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Sim(args) => sim::run(args),
        Command::Look(args) => look::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Gateway(args) => gateway::run(args),
        Command::Join(args) => join::run(args),
        Command::Replay(args) => replay::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        match error {
            purview_bench::Error::Protocol(_) => ExitCode::FAILURE,
            _ => ExitCode::from(2),
        }
    })
}
