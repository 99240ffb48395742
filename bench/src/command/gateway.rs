//! `purview gateway`.

use super::{
    MAX_THREADS, count,
    nats::NatsArgs,
    output::{self, counted},
    stop::Stop,
};
use purview_bench::{Invite, Result, ServeGateway};
use purview_nats::GatewayOptions;
use std::{net::SocketAddr, path::PathBuf, process::ExitCode, thread, time::Duration};

#[derive(clap::Args)]
#[command(mut_arg("nats", |nats| nats.required(true)))]
pub struct Args {
    /// Where to write what a client needs to join, once a zone is running; only you can read it, and it is removed at the end
    #[arg(long, value_name = "FILE")]
    invite: Option<PathBuf>,
    /// The IP address and UDP port to listen on; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Where the clients of a gateway that has failed can reach this one [default: where it listens]
    #[arg(long, value_name = "ADDRESS")]
    public_address: Option<SocketAddr>,
    /// The threads that encrypt and send packets
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1..=MAX_THREADS))]
    network_threads: usize,
    #[command(flatten)]
    nats: NatsArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut options = GatewayOptions::default();
    (options.public_address, options.network.threads) = (args.public_address, args.network_threads);
    let (serve, mut written) = (ServeGateway::new(&args.nats.connect()?, args.listen, options)?, None);
    let served = serve_until(&Stop::on_signal()?, &serve, &args, &mut written);
    if let Some((invite, path)) = written.zip(args.invite) {
        invite.withdraw(&path);
    }
    served.map(|()| ExitCode::SUCCESS)
}

fn serve_until(stop: &Stop, serve: &ServeGateway, args: &Args, written: &mut Option<Invite>) -> Result<()> {
    let (gateway, mut reported) = (serve.gateway(), None);
    output::print(&[format!("A gateway is listening on {}. Ctrl-C stops it.", gateway.address())])?;
    while !stop.is_asked() {
        if let Some((invite, path)) =
            serve.invite().filter(|invite| Some(invite) != written.as_ref()).zip(args.invite.as_ref())
        {
            written.insert(invite).write(path)?;
            output::print(&[format!("The invite is in {}.", path.display()).replace(char::is_control, "?")])?;
        }
        let counts = (gateway.zones().len(), gateway.clients());
        if reported.replace(counts) != Some(counts) {
            output::print(&[format!("{} and {}", counted(counts.0, "zone"), counted(counts.1, "client"))])?;
        }
        thread::sleep(Duration::from_millis(250));
    }
    Ok(())
}
