//! Hands entities to and fro between two zones, while zones, gateways and NATS are killed and restarted at random.
//!
//! `cargo test -p purview-nats --test chaos [-- SEED]`. Zones and gateways are this program again, in processes of their own. The zones
//! append to one journal what they take and give, and that is read back at the end. The players are in the first process.

#[path = "support/nats.rs"]
mod nats;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use purview::{Config, Delivery, Schema, Server, Viewer};
use purview_nats::*;
use purview_quic::{Connector, Disconnect, Identity};

const HAND_OVERS: usize = 10_000;
const KILLS_OF_EACH: usize = 5;
const CRATES_PER_ZONE: usize = 40;
const PLAYERS: usize = 10;
const TICK: Duration = Duration::from_millis(20);

fn schema() -> Schema {
    let mut schema = Schema::new();
    register(&mut schema).unwrap();
    schema
}

fn connect(url: &str) -> Cluster {
    let mut options = Options::default();
    options.failure_timeout = Duration::from_secs(3);
    Cluster::connect(url, options).unwrap()
}

struct Journal(PathBuf);

impl Journal {
    /// One write to a file in append mode, so that lines are whole and in the order of time.
    fn add(&self, what: &str, zone: u16, id: u128) {
        let mut file = File::options().append(true).create(true).open(&self.0).unwrap();
        file.write_all(format!("{what} {zone} {id}\n").as_bytes()).unwrap();
    }

    fn read(&self) -> Vec<(String, u16, u128)> {
        let parse = |line: &str| {
            let mut words = line.strip_suffix('\n')?.split(' ');
            Some((words.next()?.to_owned(), words.next()?.parse().ok()?, words.next()?.parse().ok()?))
        };
        fs::read_to_string(&self.0).unwrap_or_default().split_inclusive('\n').filter_map(parse).collect()
    }

    fn count(&self, wanted: &str) -> usize {
        self.read().iter().filter(|(what, ..)| what == wanted).count()
    }

    /// The zone that has each crate. It panics if one ever had two owners, or was restored after it had left.
    fn owners(&self) -> BTreeMap<u128, u16> {
        let (mut owners, mut given, mut departed) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
        for (line, (what, zone, id)) in self.read().into_iter().enumerate() {
            match what.as_str() {
                "spawned" | "arrived" | "restored" => {
                    given.remove(&id);
                    assert_eq!(owners.insert(id, zone), None, "line {line}: two owners of {id}");
                    assert!(
                        !departed.remove(&id) || what == "arrived",
                        "line {line}: {id} was lost in transit"
                    );
                }
                "given" => {
                    assert_eq!(owners.remove(&id), Some(zone));
                    given.insert(id, zone);
                }
                "departed" if given.get(&id) == Some(&zone) => _ = departed.insert(id),
                "killed" => owners.retain(|_, owner| *owner != zone),
                _ => {}
            }
        }
        owners
    }
}

/// Its save is the journal: after a restart it tries to restore every crate that it has ever had.
fn zone(url: &str, number: u16, directory: &Path) {
    let (journal, mut config) = (Journal(directory.join("journal")), Config::default());
    config.protocol = 2;
    let mut server = Server::new(config, schema()).unwrap();
    let map = server.spawn_map().unwrap();
    let mut zone = Zone::start(&connect(url), number, &server, map, ZoneOptions::default()).unwrap();
    let (mut crates, mut players, mut rng) = (Vec::new(), BTreeMap::new(), fastrand::Rng::new());

    let saved = BTreeSet::from_iter(
        journal.read().into_iter().filter(|&(_, zone, id)| zone == number && id != 0).map(|(.., id)| id),
    );
    for _ in 0..if saved.is_empty() { CRATES_PER_ZONE } else { 0 } {
        crates.push(server.spawn(map, [0.0; 2]).unwrap());
        journal.add("spawned", number, zone.global_id(&server, crates[crates.len() - 1]).unwrap().to_bits());
    }
    for id in saved {
        let entity = server.spawn(map, [0.0; 2]).unwrap();
        if zone.restore(&mut server, entity, GlobalId::from_bits(id)).unwrap() {
            journal.add("restored", number, id);
            crates.push(entity);
        } else {
            server.despawn(entity).unwrap();
        }
    }
    println!("ready");

    let mut leaving = BTreeSet::new();
    loop {
        for event in zone.poll(&mut server) {
            match event {
                ZoneEvent::Request(request) => {
                    let (session, own) =
                        (zone.admit(request, &mut server).unwrap(), server.spawn(map, [0.0; 2]).unwrap());
                    server.possess(session, own, Viewer::default()).unwrap();
                    players.insert(session, own);
                }
                ZoneEvent::Message(session, message) => {
                    zone.send(session, Delivery::Reliable, &message).unwrap()
                }
                ZoneEvent::Disconnected(session, _) => {
                    _ = server.despawn(players.remove(&session).unwrap()).unwrap()
                }
                ZoneEvent::Arrived(arrival) if arrival.sessions.is_empty() => {
                    journal.add("arrived", number, arrival.id.to_bits());
                    crates.push(arrival.entities[0]);
                }
                ZoneEvent::Arrived(arrival) => _ = players.insert(arrival.sessions[0], arrival.entities[0]),
                ZoneEvent::Departed(id) if leaving.remove(&id) => {
                    journal.add("departed", number, id.to_bits())
                }
                ZoneEvent::Stuck(..) | ZoneEvent::Replaced => panic!("{event:?}"),
                _ => {}
            }
        }
        let is_moving = !directory.join("stop").exists();
        let mut send_off = |entity, chance| {
            let id = zone.global_id(&server, entity).unwrap();
            match (is_moving && rng.u8(..chance) == 0)
                .then(|| zone.hand_over(&mut server, entity, 1 - number, b""))?
            {
                Err(Error::Unavailable(_)) => None,
                outcome => outcome.map(|_| Some(id)).unwrap(),
            }
        };
        crates.retain(|&entity| {
            let id = send_off(entity, 8).inspect(|id| journal.add("given", number, id.to_bits()));
            leaving.extend(id);
            id.is_none()
        });
        players.retain(|_, &mut own| send_off(own, 25).is_none());
        zone.send_frames(server.tick());
        thread::sleep(TICK);
    }
}

fn gateway(url: &str, address: &str, directory: &Path) {
    let [certificate, key] = ["certificate", "key"].map(|name| fs::read(directory.join(name)).unwrap());
    let identity = Identity::from_der(&[&certificate], &key).unwrap();
    let gateway =
        Gateway::start(&connect(url), address.parse().unwrap(), &identity, GatewayOptions::default())
            .unwrap();
    println!("{}", gateway.address());
    loop {
        thread::park();
    }
}

struct Process(Child);

impl Process {
    /// Also gives the line with which it says that it is ready.
    fn start(arguments: [&str; 3], directory: &Path) -> (Self, String) {
        let mut command = Command::new(env::current_exe().unwrap());
        let (mut process, mut line) = (
            Self(command.args(arguments).arg(directory).stdout(Stdio::piped()).spawn().unwrap()),
            String::new(),
        );
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "{arguments:?} did not start");
        (process, line.trim().to_owned())
    }

    fn kill(&mut self) {
        assert_eq!(self.0.try_wait().unwrap(), None, "it has ended by itself");
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[derive(Debug, Default)]
struct Fates {
    resumed: usize,
    told_of_their_zone: usize,
    lost_only_a_view: usize,
    echoes: usize,
}

/// Each player has numbered messages echoed, which must come back in order, and joins again when its zone is gone. At the end each
/// must still get answers.
fn players(connector: &Connector, gateways: &[SocketAddr], journal: &Journal, is_over: &AtomicBool) -> Fates {
    let join = || {
        (
            Client::connect(connector, gateways[fastrand::usize(..2)], "localhost", b"", schema()).unwrap(),
            0_u32,
            0_u32,
            journal.count("killed"),
        )
    };
    let (mut players, mut fates) = (Vec::from_iter((0..PLAYERS).map(|_| join())), Fates::default());
    let (mut answered_at_the_end, mut deadline) = (BTreeSet::new(), None);
    while answered_at_the_end.len() < PLAYERS {
        let is_over = is_over.load(Ordering::Relaxed);
        assert!(
            !is_over || Instant::now() < *deadline.get_or_insert(Instant::now() + Duration::from_secs(30)),
            "a player is stuck: {:?}",
            Vec::from_iter(players.iter().map(|(client, sent, echoed, _)| (
                client.home(),
                client.replicas().count(),
                sent,
                echoed
            )))
        );
        for (index, player) in players.iter_mut().enumerate() {
            let ((client, sent, echoed, kills), mut ended, mut has_lost) = (&mut *player, None, false);
            client.poll(|event| match event {
                ClientEvent::Message(message) => {
                    assert_eq!(message, echoed.to_le_bytes());
                    (*echoed, fates.echoes) = (*echoed + 1, fates.echoes + 1);
                    answered_at_the_end.extend(is_over.then_some(index));
                }
                ClientEvent::Resumed => fates.resumed += 1,
                ClientEvent::ZoneLost(_) => has_lost = true,
                ClientEvent::BadFrame(_, error) => panic!("{error}"),
                ClientEvent::Disconnected(why) => ended = Some(why),
                _ => {}
            });
            client.send_acks();
            *sent += u32::from(
                *sent < *echoed + 20 && client.send(Delivery::Reliable, &sent.to_le_bytes()).is_ok(),
            );
            fates.lost_only_a_view += usize::from(has_lost && ended.is_none());
            let Some(why) = ended else { continue };
            // Only a zone's death may end a game that has begun. One that had just died may still have been sent the player.
            if *echoed > 0 {
                assert!(
                    matches!(
                        why,
                        Disconnect::Unreachable(_) | Disconnect::Refused(_) | Disconnect::Kicked(_)
                    ) && journal.count("killed") > kills.saturating_sub(1),
                    "{why}"
                );
                fates.told_of_their_zone += 1;
            }
            *player = join();
        }
        thread::sleep(TICK);
    }
    fates
}

/// Lets the players end also if the rest has panicked.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn run(seed: u64) {
    let (mut nats, directory, identity) =
        (nats::Nats::start(""), tempfile::tempdir().unwrap(), Identity::generate("localhost").unwrap());
    let (url, directory, mut rng) = (nats.url(), directory.path(), fastrand::Rng::with_seed(seed));
    fs::write(directory.join("certificate"), identity.certificate()).unwrap();
    fs::write(directory.join("key"), identity.key()).unwrap();
    let start_zone = |number: usize| Process::start(["zone", &url, &number.to_string()], directory).0;
    let (mut zones, journal) = ([0, 1].map(start_zone), Journal(directory.join("journal")));
    let mut gateways = [(); 2].map(|()| Process::start(["gateway", &url, "127.0.0.1:0"], directory));
    let addresses = [0, 1].map(|index| gateways[index].1.parse().unwrap());
    let (connector, is_over) =
        (Connector::new(&[identity.certificate()], Default::default()).unwrap(), AtomicBool::new(false));

    let mut kills = [0; 3];
    let fates = thread::scope(|scope| {
        let (players, finish) =
            (scope.spawn(|| players(&connector, &addresses, &journal, &is_over)), Finish(&is_over));
        while journal.count("arrived") < HAND_OVERS || kills.iter().any(|&kills| kills < KILLS_OF_EACH) {
            assert!(
                kills.iter().sum::<usize>() < 200 && !players.is_finished(),
                "hand-overs or players have stopped"
            );
            thread::sleep(Duration::from_millis(rng.u64(200..3000)));
            // One pause in five is longer than the failure timeout.
            let pause = Duration::from_millis(if rng.u8(..5) == 0 { 3500 } else { rng.u64(..300) });
            let (victim, which) = (rng.usize(..3), rng.usize(..2));
            kills[victim] += 1;
            match victim {
                0 => {
                    zones[which].kill();
                    journal.add("killed", which as u16, 0);
                    thread::sleep(pause);
                    zones[which] = start_zone(which);
                }
                1 => {
                    gateways[which].0.kill();
                    thread::sleep(pause);
                    gateways[which] = Process::start(["gateway", &url, &gateways[which].1], directory);
                }
                _ => nats.restart(pause),
            }
        }
        fs::write(directory.join("stop"), "").unwrap();
        let deadline = Instant::now() + Duration::from_secs(30);
        thread::sleep(Duration::from_secs(1));
        while journal.owners().len() < 2 * CRATES_PER_ZONE {
            assert!(Instant::now() < deadline, "only {} crates have an owner", journal.owners().len());
            thread::sleep(TICK);
        }
        drop(finish);
        players.join().unwrap()
    });

    let store = connect(&url);
    for (id, zone) in journal.owners() {
        assert_eq!(store.owner(GlobalId::from_bits(id)).unwrap().map(|owner| owner.zone), Some(zone));
    }
    zones.iter_mut().chain(gateways.iter_mut().map(|(process, _)| process)).for_each(Process::kill);
    let [arrived, restored] = ["arrived", "restored"].map(|what| journal.count(what));
    println!(
        "seed {seed}: {arrived} hand-overs and {restored} restored; zones, gateways and NATS killed {kills:?} times; {fates:?}"
    );
    assert!(fates.resumed > 0 && fates.told_of_their_zone > 0);
}

fn main() {
    match Vec::from_iter(env::args().skip(1)).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["zone", url, number, directory] => zone(url, number.parse().unwrap(), directory.as_ref()),
        ["gateway", url, address, directory] => gateway(url, address, directory.as_ref()),
        [seed] => run(seed.parse().unwrap()),
        _ => run(1),
    }
}
