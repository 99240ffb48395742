//! A UDP relay between one client and its host, which loses, delays and reorders packets both ways.

use std::collections::BTreeMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Conditions {
    pub loss: f64,
    /// Each way.
    pub delay: Duration,
    /// Up to this much more delay, drawn for each packet.
    pub jitter: Duration,
    /// What the link toward the client carries, with the headers of UDP and IP.
    pub bytes_per_second: f64,
    /// How much of that it buffers. It drops the rest.
    pub buffer: Duration,
}

pub const CLEAN: Conditions = Conditions {
    loss: 0.0,
    delay: Duration::ZERO,
    jitter: Duration::ZERO,
    bytes_per_second: f64::INFINITY,
    buffer: Duration::from_millis(100),
};
pub const BAD: Conditions =
    Conditions { loss: 0.1, delay: Duration::from_millis(100), jitter: Duration::from_millis(30), ..CLEAN };
pub const CUT: Conditions = Conditions { loss: 1.0, ..CLEAN };

const UDP_AND_IP_BYTES: usize = 28;

pub struct Relay(Arc<Mutex<State>>);

struct State {
    socket: UdpSocket,
    host: SocketAddr,
    /// A client that tries again does so from a new port. The latest is last.
    clients: Vec<SocketAddr>,
    conditions: Conditions,
    random: fastrand::Rng,
    /// By the time they are due, and a serial number.
    in_flight: BTreeMap<(Instant, usize), (SocketAddr, Vec<u8>)>,
    busy_until: Instant,
    seen: Vec<Vec<u8>>,
    lost: usize,
    delivered: Vec<Delivered>,
}

/// A packet that went on toward the client.
pub struct Delivered {
    pub bytes: usize,
    #[allow(dead_code, reason = "the benchmark of links reads it")]
    pub queued: Duration,
}

impl Relay {
    pub fn new(host: SocketAddr, conditions: Conditions, seed: u64) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let state = Arc::new(Mutex::new(State {
            socket,
            host,
            clients: Vec::new(),
            conditions,
            random: fastrand::Rng::with_seed(seed),
            in_flight: BTreeMap::new(),
            busy_until: Instant::now(),
            seen: Vec::new(),
            lost: 0,
            delivered: Vec::new(),
        }));
        let weak = Arc::downgrade(&state);
        thread::spawn(move || {
            while Weak::upgrade(&weak).map(|state| state.lock().unwrap().forward()).is_some() {
                thread::sleep(Duration::from_millis(2));
            }
        });
        Self(state)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.lock().unwrap().socket.local_addr().unwrap()
    }

    pub fn set(&self, conditions: Conditions) {
        self.0.lock().unwrap().conditions = conditions;
    }

    /// Every packet that has reached the relay, from either end.
    pub fn seen(&self) -> Vec<Vec<u8>> {
        self.0.lock().unwrap().seen.clone()
    }

    pub fn lost(&self) -> usize {
        self.0.lock().unwrap().lost
    }

    /// What has gone on toward the client since the last call.
    pub fn take_delivered(&self) -> Vec<Delivered> {
        std::mem::take(&mut self.0.lock().unwrap().delivered)
    }

    /// Sends a packet to both ends, as if from the other.
    pub fn inject(&self, packet: &[u8]) {
        let state = self.0.lock().unwrap();
        for end in [state.host, *state.clients.last().unwrap()] {
            let _ = state.socket.send_to(packet, end);
        }
    }
}

impl State {
    fn forward(&mut self) {
        let mut buffer = [0; 2048];
        while let Ok((length, from)) = self.socket.recv_from(&mut buffer) {
            // The system may give a port that another test's peers still write to.
            let to = match self.clients.last() {
                Some(&client) if from == self.host => client,
                _ if self.clients.contains(&from) => self.host,
                _ if from != self.host && is_first_packet(&buffer[..length]) => {
                    self.clients.push(from);
                    self.host
                }
                _ => continue,
            };
            self.take(to, &buffer[..length]);
        }
        while let Some(entry) = self.in_flight.first_entry().filter(|entry| entry.key().0 <= Instant::now()) {
            let (to, packet) = entry.remove();
            let _ = self.socket.send_to(&packet, to);
        }
    }

    fn take(&mut self, to: SocketAddr, packet: &[u8]) {
        let Conditions { loss, delay, jitter, bytes_per_second, buffer } = self.conditions;
        self.seen.push(packet.to_vec());
        let mut leaves = Instant::now();
        let overflows = to != self.host && self.busy_until > leaves + buffer;
        if overflows || self.random.f64() < loss {
            self.lost += 1;
            return;
        }
        if to != self.host {
            self.delivered.push(Delivered {
                bytes: packet.len(),
                queued: self.busy_until.saturating_duration_since(leaves),
            });
            leaves = leaves.max(self.busy_until)
                + Duration::from_secs_f64((packet.len() + UDP_AND_IP_BYTES) as f64 / bytes_per_second);
            self.busy_until = leaves;
        }
        let due = leaves + delay + jitter.mul_f64(self.random.f64());
        self.in_flight.insert((due, self.seen.len()), (to, packet.to_vec()));
    }
}

/// A long header of the type Initial.
fn is_first_packet(packet: &[u8]) -> bool {
    packet.first().is_some_and(|byte| byte & 0xb0 == 0x80)
}
