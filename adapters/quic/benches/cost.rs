//! Compares the processor time of a `Host` with that of a bare quinn program which exchanges the same datagrams.
//!
//! `cargo bench -p purview-quic --bench cost`. In each tick every client is sent a frame of 1,500 bytes, and sends an ack and an input.
//! The clients are real ones in a second process, whose time does not count. Neither does the engine's tick.

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use bytes::Bytes;
use purview::{Config, Delivery, Replica, Schema, Server};
use purview_quic::{ClientEvent, Connector, Host, HostEvent, Identity, Options};
use quinn::crypto::rustls::QuicServerConfig;
use quinn::rustls;
use rustix::time::{ClockId, clock_gettime};

const CLIENTS: usize = 200;
const FRAME: [u8; 1500] = [7; 1500];
const TICKS: u32 = 150;
const ROUNDS: usize = 5;
const TICK: Duration = Duration::from_micros(33_333);
const LOOPBACK: &str = "127.0.0.1:0";

fn processor_time(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap()
}

/// Calls `tick` at the tick rate until it returns false.
fn paced(mut tick: impl FnMut() -> bool) {
    let mut due = Instant::now();
    while tick() {
        due += TICK;
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}

/// Microseconds for each client and tick, once all have joined. `tick` gives how many have, and any time that must not count.
fn measure(address: SocketAddr, identity: &Identity, mut tick: impl FnMut() -> (usize, Duration)) -> f64 {
    let certificate = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&certificate, identity.certificate()).unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    let mut clients: Child = command
        .arg("clients")
        .arg(address.to_string())
        .arg(certificate.path())
        .stdin(Stdio::null())
        .spawn()
        .unwrap();
    let mut settled = 0;
    paced(|| {
        settled += u32::from(tick().0 == CLIENTS);
        settled < 30
    });

    let (mut start, mut ticks) = (processor_time(ClockId::ProcessCPUTime), 0);
    paced(|| {
        (start, ticks) = (start + tick().1, ticks + 1);
        ticks <= TICKS
    });
    let time = processor_time(ClockId::ProcessCPUTime) - start;
    clients.kill().and_then(|()| clients.wait()).unwrap();
    time.as_secs_f64() * 1e6 / f64::from(TICKS) / CLIENTS as f64
}

fn host(identity: &Identity, threads: usize) -> f64 {
    let (mut server, mut options) =
        (Server::new(Config::station(), Schema::new()).unwrap(), Options::default());
    options.threads = threads;
    let mut host = Host::bind(LOOPBACK.parse().unwrap(), identity, options).unwrap();
    let (mut sessions, pool) = (Vec::new(), rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    measure(host.address(), identity, || {
        for event in host.poll(&mut server) {
            if let HostEvent::Request(request) = event {
                sessions.extend(host.admit(request, &mut server));
            }
        }
        let engine = pool.install(|| {
            let start = processor_time(ClockId::ThreadCPUTime);
            server.tick().for_each(drop);
            processor_time(ClockId::ThreadCPUTime) - start
        });
        host.send_frames(sessions.iter().map(|&session| (session, &FRAME[..])));
        (sessions.len(), engine)
    })
}

/// As with a host, the game's loop is on one thread and quinn on another.
fn bare_quinn(identity: &Identity) -> f64 {
    let (chain, key) =
        (vec![identity.certificate().to_vec().into()], identity.key().to_vec().try_into().unwrap());
    #[allow(deprecated, reason = "ring is the only provider here")]
    let mut tls = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
    tls.alpn_protocols = vec![b"purview/1".to_vec()];
    let config = quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).unwrap()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let endpoint =
        runtime.block_on(async { quinn::Endpoint::server(config, LOOPBACK.parse().unwrap()) }).unwrap();
    let joined = Arc::new(Mutex::new(Vec::new()));

    let accept = async || {
        while let Some(incoming) = endpoint.accept().await {
            let joined = joined.clone();
            tokio::spawn(async move {
                let connection = incoming.await.ok()?;
                let mut streams = connection.accept_bi().await.ok()?;
                streams.0.write_all(&[1, 0, 0, 0, 0]).await.ok()?;
                joined.lock().unwrap().push(connection.clone());
                while connection.read_datagram().await.is_ok() {}
                Some(())
            });
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| runtime.block_on(accept()));
        let mut number = 0u32;
        let time = measure(endpoint.local_addr().unwrap(), identity, || {
            number += 1;
            let slice =
                |(index, part)| Bytes::from([&[0][..], &number.to_le_bytes(), &[index, 2], part].concat());
            let (slices, joined) =
                (Vec::from_iter((0..).zip(FRAME.chunks(1390)).map(slice)), joined.lock().unwrap());
            for connection in joined.iter() {
                slices.iter().for_each(|slice| _ = connection.send_datagram(slice.clone()));
            }
            (joined.len(), Duration::ZERO)
        });
        endpoint.close(0u8.into(), b"");
        time
    })
}

fn clients(address: &str, certificate: &str) {
    let connector = Connector::new(&[&std::fs::read(certificate).unwrap()], Options::default()).unwrap();
    let (mut clients, ack) = (Vec::new(), Replica::without_schema().ack());
    paced(|| {
        let new = (0..8.min(CLIENTS - clients.len()))
            .map(|_| connector.connect(address.parse().unwrap(), "localhost", b"").unwrap());
        clients.extend(new);
        clients.iter_mut().all(|client| {
            client.send_ack(ack);
            let _ = client.send(Delivery::Unreliable, &[0; 9]);
            !matches!(client.poll().last(), Some(ClientEvent::Disconnected(_)))
        })
    });
}

fn main() {
    if let [_, mode, address, certificate] = &Vec::from_iter(env::args())[..]
        && mode == "clients"
    {
        return clients(address, certificate);
    }
    let identity = Identity::generate("localhost").unwrap();
    println!(
        "microseconds for each of {CLIENTS} clients and each tick\nbare quinn    host   ratio   with 2 threads"
    );
    for _ in 0..ROUNDS {
        let (bare, one, two) = (bare_quinn(&identity), host(&identity, 1), host(&identity, 2));
        println!("{bare:10.1} {one:7.1} {:7.2} {two:16.1}", one / bare);
    }
}
