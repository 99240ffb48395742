//! Compares a zone behind a gateway with a server that has its own `Host`: the processor time for each client, and the delay.
//!
//! `cargo bench -p purview-nats --bench relay`, with `nats-server` installed. In each tick every client is sent a frame of 1,500 bytes,
//! and sends an ack and an input. The gateway and the clients are other processes. The engine's tick does not count.

#[path = "../tests/support/nats.rs"]
mod nats;

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use purview::{Config, Delivery, Replica, Schema, Server, Session};
use purview_nats::{Cluster, Gateway, GatewayOptions, Zone, ZoneEvent, ZoneOptions};
use purview_quic::{ClientEvent, Connector, Host, HostEvent, Identity};
use rustix::time::{ClockId, clock_gettime};

const CLIENTS: usize = 200;
const FRAME_BYTES: usize = 1500;
const TICKS: u32 = 150;
const ROUNDS: usize = 3;
const TICK: Duration = Duration::from_micros(33_333);
const LOOPBACK: &str = "127.0.0.1:0";

fn clock(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap()
}

/// Bytes that start with the time, which all processes share.
fn stamped<const N: usize>() -> [u8; N] {
    let mut bytes = [7; N];
    bytes[..8].copy_from_slice(&(clock(ClockId::Monotonic).as_nanos() as u64).to_le_bytes());
    bytes
}

/// In milliseconds.
fn age(stamped: &[u8]) -> f64 {
    (clock(ClockId::Monotonic).as_nanos() as u64 - u64::from_le_bytes(*stamped.first_chunk().unwrap())) as f64
        / 1e6
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// What another process has used, on Linux.
fn processor_time_of(process: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let nanoseconds = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse().ok()
    };
    threads.filter_map(nanoseconds).map(Duration::from_nanos).sum()
}

trait Transport {
    fn poll(&mut self, server: &mut Server, sessions: &mut Vec<Session>, message: &mut dyn FnMut(&[u8]));
    fn send<'a>(&mut self, frames: impl Iterator<Item = (Session, &'a [u8])>);
}

macro_rules! transport {
    ($transport:ty, $event:ident) => {
        impl Transport for $transport {
            fn poll(
                &mut self,
                server: &mut Server,
                sessions: &mut Vec<Session>,
                message: &mut dyn FnMut(&[u8]),
            ) {
                for event in <$transport>::poll(self, server) {
                    match event {
                        $event::Request(request) => sessions.extend(self.admit(request, server)),
                        $event::Message(_, bytes) => message(&bytes),
                        _ => {}
                    }
                }
            }

            fn send<'a>(&mut self, frames: impl Iterator<Item = (Session, &'a [u8])>) {
                self.send_frames(frames);
            }
        }
    };
}
transport!(Host, HostEvent);
transport!(Zone, ZoneEvent);

fn start(arguments: &[&str]) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut child =
        Command::new(env::current_exe().unwrap()).args(arguments).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    (child, lines)
}

/// Gives the microseconds for each client and tick of this process and of two `others`, and then the median delays down and up.
fn measure(
    transport: &mut impl Transport,
    server: &mut Server,
    address: SocketAddr,
    files: &str,
    others: [u32; 2],
) -> [f64; 5] {
    let (mut clients, delays_down) = start(&["clients", &address.to_string(), files]);
    let (mut sessions, mut delays_up, mut due) = (Vec::new(), Vec::new(), Instant::now());
    // A server that polls all the time shows the delay of the way alone, but its processor time says nothing.
    let mut tick = |polls_all_the_time: bool| {
        transport.poll(server, &mut sessions, &mut |_| ());
        let before = clock(ClockId::ThreadCPUTime);
        server.tick().for_each(drop);
        let (engine, frame) = (clock(ClockId::ThreadCPUTime) - before, stamped::<FRAME_BYTES>());
        transport.send(sessions.iter().map(|&session| (session, &frame[..])));
        due += TICK;
        while polls_all_the_time && Instant::now() < due {
            thread::sleep(Duration::from_micros(250));
            transport.poll(server, &mut sessions, &mut |input| delays_up.push(age(input)));
        }
        thread::sleep(due.saturating_duration_since(Instant::now()));
        (sessions.len(), engine)
    };
    while tick(false).0 < CLIENTS {}
    (0..30).for_each(|_| _ = tick(false));

    let times =
        || [clock(ClockId::ProcessCPUTime), processor_time_of(others[0]), processor_time_of(others[1])];
    let mut before = times();
    before[0] += (0..TICKS).map(|_| tick(false).1).sum::<Duration>();
    let after = times();
    (0..TICKS).for_each(|_| _ = tick(true));
    clients.kill().and_then(|()| clients.wait()).unwrap();
    let [own, first, second] = [0, 1, 2].map(|index| {
        after[index].saturating_sub(before[index]).as_secs_f64() * 1e6 / f64::from(TICKS) / CLIENTS as f64
    });
    [own, first, second, median(delays_down.map(|line| line.parse().unwrap()).collect()), median(delays_up)]
}

/// Prints the median delay of each second's frames, once all have joined.
fn clients(address: &str, identity: &Identity) {
    let connector = Connector::new(&[identity.certificate()], Default::default()).unwrap();
    let (mut clients, ack, mut delays, mut due) =
        (Vec::new(), Replica::without_schema().ack(), Vec::new(), Instant::now());
    loop {
        let new = (0..8.min(CLIENTS - clients.len()))
            .map(|_| connector.connect(address.parse().unwrap(), "localhost", b"").unwrap());
        clients.extend(new);
        for client in &clients {
            client.send_ack(ack);
            _ = client.send(Delivery::Unreliable, &stamped::<9>());
        }
        // Not quite a tick, so that inputs come at every moment of the server's.
        due += TICK.mul_f64(0.99);
        while Instant::now() < due {
            thread::sleep(Duration::from_micros(250));
            let events = clients.iter_mut().flat_map(|client| client.poll());
            delays.extend(events.filter_map(|event| {
                if let ClientEvent::Frame(frame) = event { Some(age(&frame)) } else { None }
            }));
        }
        if delays.len() > 30 * CLIENTS {
            println!("{}", median(std::mem::take(&mut delays)));
        }
    }
}

fn server() -> Server {
    let mut server = Server::new(Config::station(), Schema::new()).unwrap();
    server.set_parallel(false);
    server
}

fn main() {
    let read = |files: &str| {
        let [certificate, key] =
            ["certificate", "key"].map(|name| fs::read(format!("{files}/{name}")).unwrap());
        Identity::from_der(&[&certificate], &key).unwrap()
    };
    match &Vec::from_iter(env::args())[1..] {
        [mode, address, files] if mode == "clients" => return clients(address, &read(files)),
        [mode, url, files] if mode == "gateway" => {
            let cluster = Cluster::connect(url, Default::default()).unwrap();
            let gateway =
                Gateway::start(&cluster, LOOPBACK.parse().unwrap(), &read(files), GatewayOptions::default())
                    .unwrap();
            println!("{}", gateway.address());
            loop {
                thread::park();
            }
        }
        _ => {}
    }
    let (identity, directory) = (Identity::generate("localhost").unwrap(), tempfile::tempdir().unwrap());
    let files = directory.path().to_str().unwrap();
    fs::write(format!("{files}/certificate"), identity.certificate()).unwrap();
    fs::write(format!("{files}/key"), identity.key()).unwrap();
    println!(
        "microseconds for each of {CLIENTS} clients and each tick | median delay in ms, with a host and with a gateway"
    );
    println!("   host    zone   ratio gateway    NATS |    down    down      up      up");
    for _ in 0..ROUNDS {
        let mut host = Host::bind(LOOPBACK.parse().unwrap(), &identity, Default::default()).unwrap();
        let address = host.address();
        let [own, _, _, down, up] = measure(&mut host, &mut server(), address, files, [0; 2]);
        drop(host);

        let (nats, mut server) = (nats::Nats::start(""), server());
        let (cluster, map) =
            (Cluster::connect(&nats.url(), Default::default()).unwrap(), server.spawn_map().unwrap());
        let mut zone = Zone::start(&cluster, 1, &server, map, ZoneOptions::default()).unwrap();
        let (mut gateway, mut lines) = start(&["gateway", &nats.url(), files]);
        let (address, others) = (lines.next().unwrap().parse().unwrap(), [gateway.id(), nats.process.id()]);
        let [zone, relay, broker, relayed_down, relayed_up] =
            measure(&mut zone, &mut server, address, files, others);
        gateway.kill().and_then(|()| gateway.wait()).unwrap();
        let ratio = zone / own;
        println!(
            "{own:7.1} {zone:7.1} {ratio:7.2} {relay:7.1} {broker:7.1} | {down:7.2} {relayed_down:7.2} {up:7.2} {relayed_up:7.2}"
        );
    }
}
