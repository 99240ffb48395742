//! The workloads are what the manual says, and the baseline sees what the engine does.

use purview::{Entity, EntityKind, EntityRef, Hooks, Presence, Session};
use purview_bench::{Baseline, Clients, Map, Options, Sim, Workload, World};
use std::collections::HashSet;

fn sized(entities: usize) -> Options {
    Options { entities: Some(entities), ..Options::default() }
}

fn outpost() -> Workload {
    let map = Map::parse("outpost.yml", include_bytes!("maps/outpost.yml")).unwrap();
    Workload::new(&World::Map(map), &Options::default()).unwrap()
}

fn run(workload: &mut Workload, ticks: usize) {
    (0..ticks).for_each(|_| _ = workload.step(Hooks::new()).unwrap());
}

fn player(workload: &Workload, session: Session) -> EntityRef<'_> {
    let (own, _) = workload.server().session(session).unwrap().own().unwrap();
    workload.server().entity(own).unwrap()
}

#[test]
fn each_workload_moves_its_share_of_the_entities_at_walking_speed() {
    use World::*;
    for (world, moving) in
        [(Field, 100), (Still, 0), (Swarm, 1_000), (Crowd, 1_000), (Fleet, 100), (Frontier, 100), (Fog, 500)]
    {
        let mut workload = Workload::new(&world, &sized(1_000)).unwrap();
        let places = |workload: &Workload| {
            let plain = workload.server().entities().filter(|entity| entity.kind() == EntityKind::Plain);
            Vec::from_iter(plain.map(|entity| entity.position()))
        };
        let before = places(&workload);
        run(&mut workload, 1);
        let strides = before.iter().zip(places(&workload)).map(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1]));
        let strides = Vec::from_iter(strides.filter(|&stride| stride > 0.0));
        assert_eq!((before.len(), strides.len()), (1_000, moving), "{}", world.name());
        assert!(strides.iter().all(|stride| (stride * 30.0 - 4.0).abs() < 0.01));
    }
}

#[test]
fn the_generated_station_has_a_real_ones_share_of_walls_and_loose_things() {
    let workload = Workload::new(&World::Station, &Options::default()).unwrap();
    let in_tier = |tier| workload.server().entities().filter(|entity| entity.tier() == Some(tier)).count();
    assert_eq!(workload.entities(), 30_000);
    assert!((4_500..=5_400).contains(&in_tier(0)), "{} block sight", in_tier(0));
    assert!(
        (26_400..=27_600).contains(&(in_tier(0) + in_tier(1))),
        "{} are anchored",
        in_tier(0) + in_tier(1)
    );
}

#[test]
fn a_round_keeps_bags_lockers_secrets_and_ghosts_from_other_players() {
    let mut workload = outpost();
    let [alice, ghost, _sneak, bob] = [(); 4].map(|()| workload.join().unwrap());
    run(&mut workload, 5);

    let (server, view) = (workload.server(), workload.server().session(alice).unwrap());
    let named = |entity: &Entity, prototype| workload.name(*entity).unwrap().prototype == prototype;
    let seen_in_bag = |owner| {
        let bag = player(&workload, owner).children().find(|child| named(child, "Bag")).unwrap();
        server
            .entity(bag)
            .unwrap()
            .children()
            .filter(|&thing| view.presence(thing) == Presence::Present)
            .count()
    };
    assert_eq!([alice, bob].map(seen_in_bag), [15, 0]);
    assert_eq!(
        [alice, bob, ghost].map(|other| view.components(player(&workload, other).id()).count()),
        [2, 1, 0]
    );
    let sees = |prototype| view.present().any(|entity| named(&entity, prototype));
    assert_eq!(["LockerSteel", "Crowbar", "Scoreboard"].map(sees), [true, false, true]);
}

#[test]
fn a_steered_player_walks_until_a_wall_stops_it() {
    let mut workload = outpost();
    let session = workload.join().unwrap();
    workload.steer(session, [9.0, 0.0]).unwrap();
    run(&mut workload, 15);
    assert!((player(&workload, session).position()[0] - 2.5).abs() < 0.01);

    run(&mut workload, 60);
    let at_the_wall = player(&workload, session).position();
    assert!((3.8..4.0).contains(&at_the_wall[0]) && at_the_wall[1] == 0.5, "{at_the_wall:?}");

    workload.steer(session, [f32::NAN, 1.0]).unwrap();
    run(&mut workload, 5);
    assert_eq!(player(&workload, session).position(), at_the_wall);
}

#[test]
fn players_come_and_go_while_any_world_runs() {
    for world in World::generated() {
        let (mut workload, mut sessions) = (Workload::new(&world, &sized(600)).unwrap(), Vec::new());
        for round in 0..30 {
            sessions.extend([(); 2].map(|()| workload.join().unwrap()));
            let leaver = sessions.swap_remove(round * 7 % sessions.len());
            let entity = player(&workload, leaver).id();
            workload.leave(leaver).unwrap();
            assert!(workload.name(entity).is_err() && workload.steer(leaver, [0.0; 2]).is_err());
            assert_eq!(workload.step(Hooks::new()).unwrap().count(), sessions.len());
        }
        sessions.into_iter().for_each(|session| workload.leave(session).unwrap());
        assert_eq!(workload.step(Hooks::new()).unwrap().count(), 0);
    }
}

#[test]
fn a_round_can_be_played_on_a_map_with_nothing_in_it() {
    let map = Map::parse("void.yml", b"{meta: {format: 7}, entities: []}").unwrap();
    let workload = Workload::new(&World::Map(map), &Options::default()).unwrap();
    let mut sim = Sim::new(workload, Clients { count: 5, replicas: 5, loss: 0.0, verify: true }).unwrap();
    (0..10).for_each(|_| _ = sim.tick().unwrap());
    let checks = sim.report().checks.unwrap();
    assert_eq!((checks.verified_frames, checks.first_mismatch), (50, None));
}

#[test]
fn the_baseline_shows_what_the_engine_does_when_no_budget_holds_it_back() {
    for world in [World::Field, World::Still, World::Swarm, World::Crowd] {
        let mut options = sized(4_000);
        options.settings.set("enter_budget=10000").unwrap();
        options.settings.set("new_budget=10000").unwrap();
        let mut baseline = Baseline::new(&world, &options, 6).unwrap();
        let workload = Workload::new(&world, &options).unwrap();
        let mut sim = Sim::new(workload, Clients { count: 6, ..Clients::default() }).unwrap();
        for _ in 0..40 {
            sim.tick().unwrap();
            baseline.tick().unwrap();
            let server = sim.workload().server();
            let is_plain = |&entity: &Entity| server.entity(entity).unwrap().kind() == EntityKind::Plain;
            let shown =
                server.sessions().map(|session| session.present().filter(is_plain).collect::<HashSet<_>>());
            assert!(shown.eq(baseline.views().map(HashSet::from_iter)), "{}", world.name());
        }
    }
}
