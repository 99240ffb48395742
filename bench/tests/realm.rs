//! `realm` is what the manual says.

use purview::{Entity, EntityRef, Hooks, Sense, Session};
use purview_bench::{Clients, Options, RealmLayout, Sim, Workload, World};
use std::collections::HashMap;

/// A tenth of the usual size, which is a square of 474 m.
fn realm(players: usize) -> (Workload, Vec<Session>) {
    let options = Options { entities: Some(10_000), ..Options::default() };
    let mut workload = Workload::new(&World::Realm, &options).unwrap();
    let sessions = (0..players).map(|_| workload.join().unwrap()).collect();
    (workload, sessions)
}

fn run(workload: &mut Workload, ticks: usize) {
    (0..ticks).for_each(|_| _ = workload.step(Hooks::new()).unwrap());
}

fn all<'a>(workload: &'a Workload, role: &'a str) -> impl Iterator<Item = EntityRef<'a>> {
    workload.server().entities().filter(move |entity| workload.names().of(entity.tag()).prototype == role)
}

fn player(workload: &Workload, session: Session) -> EntityRef<'_> {
    let server = workload.server();
    server.entity(server.session(session).unwrap().own().unwrap().0).unwrap()
}

#[test]
fn each_role_has_its_numbers_and_its_speed() {
    let (mut workload, _) = realm(50);
    run(&mut workload, 20);
    let entities = workload.server().entities();
    let before: HashMap<Entity, _> = entities.map(|e| (e.id(), (e.position(), e.rotation()))).collect();
    run(&mut workload, 1);

    for (role, count, moving, speed, turns) in [
        ("Prop", 9_000, 0..=0, 0.0, false),
        ("Creature", 1_000, 450..=550, 2.0, true),
        ("Player", 50, 50..=50, 5.0, true),
        ("Projectile", 150, 140..=140, 30.0, false),
    ] {
        let mut moved = 0;
        for entity in all(&workload, role) {
            let Some(&(from, rotation)) = before.get(&entity.id()) else { continue };
            let to = entity.position();
            if from != to {
                moved += 1;
                assert!(((to[0] - from[0]).hypot(to[1] - from[1]) * 30.0 - speed).abs() < 0.01, "{role}");
                assert_eq!(entity.rotation() != rotation, turns, "{role}");
            }
        }
        assert_eq!(all(&workload, role).count(), count, "{role}");
        assert!(moving.contains(&moved), "{moved} of {role} moved");
    }
}

#[test]
fn a_tick_changes_its_share_of_the_stats_actions_and_inventories() {
    let (mut workload, _) = realm(60);
    let values = |workload: &Workload| {
        let characters = all(workload, "Creature").chain(all(workload, "Player"));
        Vec::from_iter(
            characters.flat_map(|entity| entity.components()).map(|(kind, value)| (kind, value.to_vec())),
        )
    };
    let before = values(&workload);
    run(&mut workload, 1);

    let mut changed = [0; 5];
    for ((kind, old), (_, new)) in before.iter().zip(values(&workload)) {
        changed[kind.index()] += old.chunks(4).zip(new.chunks(4)).filter(|(old, new)| old != new).count();
    }
    // Chance may pick one field twice.
    assert!(matches!(changed, [0, 0, 50..=53, 29..=32, 1]), "{changed:?}");
}

#[test]
fn every_second_player_starts_in_one_of_five_towns_and_only_it_reads_its_inventory() {
    let (mut workload, sessions) = realm(11);
    let distance = |a: usize, b: usize| {
        let [a, b] = [a, b].map(|seat| player(&workload, sessions[seat]).position());
        (a[0] - b[0]).hypot(a[1] - b[1])
    };
    assert!(distance(0, 10) < 45.0 && [2, 4, 6, 8].iter().all(|&other| distance(0, other) > 100.0));

    run(&mut workload, 60);
    let view = workload.server().session(sessions[0]).unwrap();
    let sizes = |seat: usize| {
        Vec::from_iter(view.components(player(&workload, sessions[seat]).id()).map(|(_, value)| value.len()))
    };
    assert_eq!([sizes(0), sizes(10)], [&[4, 14, 64, 4, 320][..], &[4, 14, 64, 4]]);
}

#[test]
fn a_steered_player_follows_the_hills_until_the_border_stops_it() {
    let layout = RealmLayout { side: 20.0, towns: false, bots: 3, projectiles: 0 };
    let mut workload = Workload::realm(layout, &Options { entities: Some(1), ..Options::default() }).unwrap();
    let [leaver, session] = [(); 2].map(|()| workload.join().unwrap());
    workload.leave(leaver).unwrap();
    let start = player(&workload, session).position();
    workload.steer(session, [9.0, 0.0]).unwrap();
    run(&mut workload, 130);
    let end = player(&workload, session).position();
    assert!(
        (19.8..20.0).contains(&end[0]) && end[1] == start[1] && end[2] > start[2],
        "{start:?} to {end:?}"
    );

    workload.steer(session, [f32::NAN, 1.0]).unwrap();
    run(&mut workload, 5);
    assert_eq!(player(&workload, session).position(), end);
    assert_eq!(all(&workload, "Player").count(), 4);
}

#[test]
fn a_realm_of_one_entity_runs_with_a_client_and_without() {
    for count in [0, 1] {
        let workload =
            Workload::new(&World::Realm, &Options { entities: Some(1), ..Options::default() }).unwrap();
        let mut sim = Sim::new(workload, Clients { count, ..Clients::default() }).unwrap();
        (0..20).for_each(|_| _ = sim.tick().unwrap());
        assert_eq!(all(sim.workload(), "Projectile").count(), 15 * count);
    }
}

#[test]
fn a_graded_realm_has_sneaks_and_parties_and_its_replicas_agree() {
    let options = Options { entities: Some(2_000), ..Options::default() };
    let workload = Workload::new(&World::Realm.graded().unwrap(), &options).unwrap();
    let mut sim = Sim::new(workload, Clients { count: 40, replicas: 4, loss: 0.2, verify: true }).unwrap();
    (0..60).for_each(|_| _ = sim.tick().unwrap());
    sim.settle().unwrap();
    assert!(sim.report().checks.is_some_and(|checks| checks.mismatches == 0 && checks.verified_frames > 50));

    let (server, players) = (sim.workload().server(), Vec::from_iter(all(sim.workload(), "Player")));
    assert_eq!(
        players
            .iter()
            .filter(|player| player.signal().is_some_and(|signal| signal.radius(Sense::SIGHT) == 3.0))
            .count(),
        2
    );
    for view in server.sessions() {
        let party = players.iter().filter(|player| player.limited_overrides() == [view.groups()[0].into()]);
        assert_eq!(
            party.filter(|player| view.components(player.id()).any(|(_, value)| value.len() == 64)).count(),
            5
        );
    }
    assert!(
        server.sessions().any(|view| players.iter().any(|player| view.vague_position(player.id()).is_some()))
    );
    assert!(World::Field.graded().is_err());
}
