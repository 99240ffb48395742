//! Random changes to a server's world, over a bad link. Each client's world must come to equal the server's view of it.

use std::collections::BTreeMap;

use bevy::ecs::entity_disabling::Disabled;
use bevy::prelude::*;
use fastrand::Rng;
use purview_bevy::prelude::*;
use purview_bevy::purview;

use crate::game::{Aims, FRAMES_PER_TICK, Game, Label, Plan, Secret};

fn transform(random: &mut Rng) -> Transform {
    let [x, z] = [(); 2].map(|()| random.f32() * 40.0 - 20.0);
    let rotation = match random.u8(..3) {
        0 => Quat::IDENTITY,
        1 => Quat::from_rotation_y(random.f32() * 12.0 - 6.0),
        _ => Quat::from_euler(EulerRot::XYZ, random.f32(), random.f32() * 6.0, random.f32()),
    };
    Transform::from_xyz(x, random.f32(), z)
        .with_rotation(rotation)
        .with_scale(Vec3::splat(if random.bool() { 1.0 } else { random.f32() }))
}

fn lineage(world: &World, entity: Entity) -> impl Iterator<Item = Entity> {
    std::iter::successors(Some(entity), |&entity| world.get(entity).map(ChildOf::parent))
}

fn inherited<C: Component>(world: &World, entity: Entity) -> Option<&C> {
    lineage(world, entity).find_map(|entity| world.get(entity))
}

fn toggle<C: Component>(entity: &mut EntityWorldMut, component: C, random: &mut Rng) {
    _ = if random.u8(..3) == 0 { entity.remove::<C>() } else { entity.insert(component) };
}

fn change(game: &mut Game, things: &mut Vec<Entity>, group: Entity, random: &mut Rng) {
    let (client, avatar) = random.choice(&game.players).map(|player| (player.client, player.avatar)).unwrap();
    let world = game.world();
    things.retain(|&thing| world.get_entity(thing).is_ok());
    if things.len() < 40 || random.u8(..20) == 0 {
        let mut entity = world.spawn((Replicated, transform(random)));
        match random.u8(..12) {
            0 => _ = entity.insert(Map),
            1 | 2 => _ = entity.insert(Grid),
            _ => {}
        }
        return things.push(entity.id());
    }
    let [thing, other] = [(); 2].map(|()| *random.choice(&*things).unwrap());
    let is_below = lineage(world, other).any(|entity| entity == thing);
    let entity = &mut world.entity_mut(thing);
    match random.u8(..26) {
        0..=3 => *entity.get_mut().unwrap() = transform(random),
        4..=6 if !is_below && (!entity.contains::<Map>() || random.u8(..9) == 0) => {
            _ = entity.insert(ChildOf(other))
        }
        7 => _ = entity.remove::<ChildOf>(),
        8 => _ = world.despawn(thing),
        9 => toggle(entity, Replicated, random),
        10 => _ = entity.remove::<Replicated>().insert(Replicated),
        11 if random.u8(..4) == 0 => _ = entity.insert(Disabled),
        11 | 12 => _ = entity.remove::<Disabled>(),
        13 => toggle(entity, Label("x".repeat(random.usize(..40))), random),
        14 => toggle(entity, Secret(random.u32(..)), random),
        15 => toggle(entity, Plan(random.u32(..)), random),
        16 => toggle(entity, Owner(client), random),
        17 => toggle(entity, Team(group), random),
        18 => toggle(entity, Aims(vec![other, avatar]), random),
        19 => toggle(entity, Signal(purview::Signal::sight(random.f32() * 30.0)), random),
        20 => toggle(entity, Mask(purview::Mask(1 << random.u8(..2))), random),
        21 => toggle(entity, Override(Recipients::Only(*random.choice(&[client, group]).unwrap())), random),
        22 => toggle(entity, Part, random),
        23 => toggle(entity, Concealed, random),
        24 => toggle(&mut world.entity_mut(client), MemberOf(vec![group]), random),
        _ => *world.get_mut(avatar).unwrap() = transform(random),
    }
}

#[derive(Debug, PartialEq)]
struct State {
    parent: Option<purview::Entity>,
    kind: (bool, bool),
    scale: Vec3,
    values: (Option<Label>, Option<Secret>, Option<Plan>),
    aims: Vec<purview::Entity>,
}

fn state(world: &World, entity: EntityRef) -> (State, Transform) {
    let id = |entity| world.get::<PurviewId>(entity).map(|id| id.get());
    let transform = *entity.get::<Transform>().unwrap();
    let kind = (entity.contains::<Map>(), entity.contains::<Grid>());
    // A map has no pose.
    let transform = if kind.0 { Transform::IDENTITY } else { transform };
    let aims =
        entity.get::<Aims>().map(|aims| aims.0.iter().copied().filter_map(id).collect()).unwrap_or_default();
    let (parent, values) = (
        entity.get().map(ChildOf::parent).and_then(id),
        (entity.get().cloned(), entity.get().cloned(), entity.get().cloned()),
    );
    (State { parent, kind, scale: transform.scale, values, aims }, transform)
}

/// The engine says which entities are present. All else is worked out from the two Bevy worlds. Gives how many were compared.
fn check(game: &mut Game, player: usize) -> usize {
    let client = game.players[player].client;
    let world = game.players[player].app.world_mut();
    let shown = Vec::from_iter(
        world
            .query_filtered::<(Entity, &PurviewId), With<Replicated>>()
            .iter(world)
            .map(|(entity, id)| (id.get(), entity)),
    );
    let mut shown =
        BTreeMap::from_iter(shown.into_iter().map(|(id, entity)| (id, state(world, world.entity(entity)))));

    let (engine, world) = (game.engine(), game.server.world());
    let present = Vec::from_iter(
        engine
            .session(engine.session_of(client).unwrap())
            .unwrap()
            .present()
            .filter(|&id| id != engine.default_map()),
    );
    for &id in &present {
        let entity = world.entity(engine.entity_of(id).unwrap());
        let ((mut meant, pose), (copy, copied_pose)) =
            (state(world, entity), shown.remove(&id).expect("it is in the client's world"));
        let is_member =
            |team: &Team| world.get::<MemberOf>(client).is_some_and(|groups| groups.0.contains(&team.0));
        meant
            .values
            .1
            .take_if(|_| inherited::<Owner>(world, entity.id()).is_none_or(|owner| owner.0 != client));
        meant.values.2.take_if(|_| !inherited(world, entity.id()).is_some_and(is_member));
        meant.aims.retain(|target| present.contains(target));

        assert_eq!(copy, meant, "{id}");
        assert!(copied_pose.translation.abs_diff_eq(pose.translation, 0.01), "{copied_pose:?} for {pose:?}");
        assert!(copied_pose.rotation.dot(pose.rotation).abs() > 0.9999, "{copied_pose:?} for {pose:?}");
        assert!(entity.contains::<Replicated>() && !entity.contains::<Disabled>());
    }
    assert_eq!(shown, BTreeMap::new(), "the client shows more than it should");
    present.len()
}

/// Whatever the game can place is in the engine, with the settings that its components ask for.
fn check_engine(game: &Game, things: &[Entity]) {
    let (engine, world) = (game.engine(), game.server.world());
    for thing in things.iter().filter_map(|&thing| world.get_entity(thing).ok()) {
        let parent = thing.get().map(|child_of: &ChildOf| world.entity(child_of.parent()));
        let fits = |parent: EntityRef| {
            parent.contains::<PurviewId>()
                && !thing.contains::<Map>()
                && (!thing.contains::<Grid>() || parent.contains::<Map>())
        };
        let is_placed =
            thing.contains::<Replicated>() && !thing.contains::<Disabled>() && parent.is_none_or(fits);
        assert_eq!(thing.contains::<PurviewId>(), is_placed, "{}", thing.id());
        if let Some(entity) = thing
            .get::<PurviewId>()
            .filter(|_| !thing.contains::<Map>() && !thing.contains::<Grid>())
            .map(|id| engine.entity(id.get()).unwrap())
        {
            assert_eq!(entity.signal(), thing.get::<Signal>().map(|signal| signal.0));
            assert_eq!(entity.mask(), thing.get::<Mask>().map_or(purview::Mask::DEFAULT, |mask| mask.0));
            assert_eq!(
                (entity.is_concealed(), entity.is_part()),
                (thing.contains::<Concealed>(), thing.contains::<Part>())
            );
        }
    }
}

#[test]
fn each_clients_world_equals_the_servers_view_of_it() {
    let mut compared = 0;
    for seed in 0..8 {
        let (mut random, mut things, mut plugin) =
            (Rng::with_seed(seed), Vec::new(), ServerPlugin::default());
        (plugin.config.chunk_size, plugin.config.priority_range, plugin.config.tier_ranges) =
            (8.0, 25.0, [25.0; 4]);
        (plugin.config.rates, plugin.config.detached_cap) = (vec![(8.0, 3)], 10);
        plugin.config.frame_bytes = if seed % 2 == 0 { 0 } else { 300 };
        let mut game = Game::with(plugin, 2, |_| ());
        let group = game.world().spawn(Group).id();

        for _ in 0..4 {
            (game.loss, game.longest_delay) = (0.2, 12);
            for _ in 0..40 * FRAMES_PER_TICK {
                (0..random.u8(..5)).for_each(|_| change(&mut game, &mut things, group, &mut random));
                game.update();
            }
            (game.loss, game.longest_delay) = (0.0, 0);
            game.ticks(50);

            check_engine(&game, &things);
            compared += check(&mut game, 0) + check(&mut game, 1);
        }
    }
    assert!(compared > 500, "only {compared} entities were compared");
}
