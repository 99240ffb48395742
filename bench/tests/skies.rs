//! `skies` is what the manual says.

use purview::{Entity, EntityKind, EntityRef, Hooks, Session};
use purview_bench::{Options, Workload, World};

/// A tenth of the usual size, after a second.
fn skies(up: &str) -> (Workload, Vec<Session>) {
    let mut options = Options { entities: Some(10_000), ..Options::default() };
    options.settings.set(&format!("up={up}")).unwrap();
    let mut workload = Workload::new(&World::Skies, &options).unwrap();
    let sessions = (0..20).map(|_| workload.join().unwrap()).collect();
    (0..30).for_each(|_| _ = workload.step(Hooks::new()).unwrap());
    (workload, sessions)
}

fn all<'a>(workload: &'a Workload, role: &'a str) -> impl Iterator<Item = EntityRef<'a>> {
    workload.server().entities().filter(move |entity| workload.names().of(entity.tag()).prototype == role)
}

#[test]
fn each_role_has_its_numbers_and_half_of_the_players_are_aboard() {
    let (workload, _) = skies("z");
    let is_aboard = |entity: &EntityRef<'_>| {
        workload.server().entity(entity.parent().unwrap()).unwrap().kind() == EntityKind::Grid
    };
    for (role, count, aboard) in [
        ("Ship", 30, 0),
        ("Hull", 30, 30),
        ("Creature", 1_000, 300),
        ("Player", 20, 10),
        ("Prop", 7_970, 2_370),
    ] {
        assert_eq!(
            [all(&workload, role).count(), all(&workload, role).filter(is_aboard).count()],
            [count, aboard]
        );
    }
    assert_eq!(all(&workload, "Tool").filter(EntityRef::is_part).count(), 1_020);
    let (target, _) = workload.server().schema().components().find(|&(_, name)| name == "target").unwrap();
    assert!(all(&workload, "Creature").filter(|creature| creature.links(target).len() == 1).count() > 200);
}

#[test]
fn ships_pitch_and_roll_alike_whichever_axis_is_up() {
    let [(first, _), (second, _)] = ["z", "y"].map(skies);
    let mut lean = 0.0f32;
    for (hull, mirrored) in all(&first, "Hull").zip(all(&second, "Hull")) {
        let [[x, y, z], other] = [hull, mirrored].map(|hull| hull.map_position().unwrap().1);
        assert!([x, z, y].iter().zip(other).all(|(a, b)| (a - b).abs() < 0.01), "{:?} {other:?}", [x, y, z]);
        let [left, low, _] = first.server().entity(hull.parent().unwrap()).unwrap().position();
        lean = lean.max((x - left).hypot(y - low));
    }
    assert!((3.0..4.5).contains(&lean), "a mast of 8 m leans by {lean} m");
}

#[test]
fn a_client_in_a_tower_holds_only_the_floors_near_it() {
    let (workload, sessions) = skies("z");
    let server = workload.server();
    for &session in sessions.iter().step_by(2) {
        let view = server.session(session).unwrap();
        let [x, y, height] = server.entity(view.own().unwrap().0).unwrap().position();
        let held = |role| {
            let present = Vec::<Entity>::from_iter(view.present());
            Vec::from_iter(
                all(&workload, role)
                    .filter(|entity| present.contains(&entity.id()))
                    .map(|e| e.map_position().unwrap().1),
            )
        };
        let props = held("Prop");
        assert!(props.len() > 100 && props.iter().all(|at| (at[2] - height).abs() <= 4.0), "{props:?}");
        // Through a window it may see someone on a near floor of the other tower, or in the street.
        let is_near = |at: &&[f32; 3]| (at[0] - x).hypot(at[1] - y) < 10.0;
        assert!(held("Creature").iter().filter(is_near).all(|at| at[2] == height));
    }
}

#[test]
fn a_steered_player_walks_to_the_wall_and_others_may_leave() {
    let (mut workload, sessions) = skies("z");
    sessions[2..].iter().for_each(|&session| workload.leave(session).unwrap());
    workload.steer(sessions[1], [1.0, 0.0]).unwrap();
    (0..150).for_each(|_| _ = workload.step(Hooks::new()).unwrap());

    let (own, _) = workload.server().session(sessions[1]).unwrap().own().unwrap();
    assert_eq!(workload.server().entity(own).unwrap().position()[0], 12.0);
    assert_eq!(all(&workload, "Player").count(), 2);
}
