//! The rules. Who sees or hears whom is left to Purview, for guards as for players.

use bevy::prelude::*;
use fastrand::Rng;
use purview_bevy::prelude::*;
use purview_bevy::purview;

use crate::level::{self, SIGHT};
use crate::protocol::{Figure, Score, Shout, Steer};

const GUARD_SIGHT: f32 = 5.0;
const FOOTSTEPS: f32 = 9.0;

#[derive(Component)]
struct Guard {
    goal: Vec2,
    random: Rng,
}

pub fn plugin(app: &mut App) {
    let mut config = Config::station();
    // What is only heard arrives in steps of 2 m, so a cheat learns no more than the player does.
    (config.vague_senses, config.report_senses) = (vec![(Sense::HEARING, 2.0)], true);
    app.add_plugins(ServerPlugin::new(config))
        .add_systems(Startup, build_level)
        .add_systems(FixedUpdate, (steer, move_thieves, move_guards, meet).chain())
        .add_observer(spawn_thief)
        .add_observer(despawn_thief);
}

fn signal(noise: f32) -> Signal {
    Signal(purview::Signal::sight(SIGHT).with(Sense::HEARING, noise))
}

fn senses(sight: f32) -> Viewer {
    Viewer::default().with_sense(Sense::SIGHT, sight).with_sense(Sense::HEARING, FOOTSTEPS)
}

fn at(point: Vec2) -> Transform {
    Transform::from_translation(point.extend(0.0))
}

fn start() -> Transform {
    at(level::tiles("T").next().unwrap_or_default())
}

fn build_level(mut commands: Commands, mut server: ResMut<PurviewServer>) -> Result {
    let map = server.default_map();
    level::tiles("#").try_for_each(|tile| server.set_opaque(map, tile.as_ivec2().to_array(), true))?;
    for tile in level::tiles("$") {
        commands.spawn((Replicated, Figure::Gold, at(tile), signal(0.0)));
    }
    for (goal, seed) in level::tiles("G").zip(0..) {
        let guard = Guard { goal, random: Rng::with_seed(seed) };
        commands.spawn((
            Replicated,
            Figure::Guard { is_chasing: false },
            at(goal),
            signal(FOOTSTEPS),
            Watcher(senses(GUARD_SIGHT)),
            guard,
        ));
    }
    Ok(())
}

fn spawn_thief(joined: On<Add, ConnectedClient>, mut commands: Commands) {
    let (viewer, owner) = (OwnViewer::with(joined.entity, senses(SIGHT)), Owner(joined.entity));
    commands.spawn((
        Replicated,
        Figure::Thief,
        start(),
        signal(0.0),
        viewer,
        owner,
        Score::default(),
        Steer::default(),
    ));
}

fn despawn_thief(
    left: On<Remove, ConnectedClient>,
    mut commands: Commands,
    thieves: Query<(Entity, &Owner)>,
) {
    thieves
        .iter()
        .filter(|(_, owner)| owner.0 == left.entity)
        .for_each(|(thief, _)| commands.entity(thief).despawn());
}

fn steer(mut messages: MessageReader<FromClient<Steer>>, mut thieves: Query<(&Owner, &mut Steer)>) {
    for FromClient { client, message, .. } in messages.read() {
        thieves
            .iter_mut()
            .filter(|(owner, _)| owner.0 == *client)
            .for_each(|(_, mut steer)| *steer = *message);
    }
}

fn move_thieves(
    mut commands: Commands,
    time: Res<Time>,
    mut thieves: Query<(Entity, &Steer, &mut Transform)>,
) {
    for (thief, steer, mut transform) in &mut thieves {
        let (speed, noise) = if steer.sneaks { (1.8, 1.0) } else { (4.0, 5.0) };
        let direction = Vec2::from(steer.direction).normalize_or_zero();
        transform.translation =
            level::walk(transform.translation.xy(), direction * speed * time.delta_secs()).extend(0.0);
        commands.entity(thief).insert(signal(noise * direction.length()));
    }
}

/// A guard goes for the nearest thief that it senses, and otherwise strolls.
fn move_guards(
    (mut commands, time, server): (Commands, Res<Time>, Res<PurviewServer>),
    mut guards: Query<(Entity, &mut Guard, &mut Figure, &mut Transform)>,
    thieves: Query<&Transform, (With<Score>, Without<Guard>)>,
) {
    for (entity, mut guard, mut figure, mut transform) in &mut guards {
        let here = transform.translation.xy();
        let sensed = thieves.iter_many(server.sensed_by(entity)).map(|thief| thief.translation.xy());
        let prey = sensed.min_by(|a, b| a.distance(here).total_cmp(&b.distance(here)));
        if figure.set_if_neq(Figure::Guard { is_chasing: prey.is_some() }) && prey.is_some() {
            commands.emit(entity, Shout);
        }
        guard.goal = prey.unwrap_or(guard.goal);
        let (direction, speed) =
            ((guard.goal - here).normalize_or(Vec2::X), if prey.is_some() { 3.0 } else { 1.3 });
        let next = level::walk(here, direction * speed * time.delta_secs());
        *transform = at(next).with_rotation(Quat::from_rotation_z(direction.to_angle()));
        if next.distance(guard.goal) < 0.3 || next.distance(here) < 0.01 {
            guard.goal = here + Vec2::from_angle(guard.random.f32() * std::f32::consts::TAU) * 6.0;
        }
    }
}

/// A thief who meets gold takes it, and new gold turns up elsewhere. One who meets a guard starts again.
fn meet(
    mut commands: Commands,
    mut thieves: Query<(Entity, &mut Score, &mut Transform)>,
    mut others: Query<(Entity, &Figure, &mut Transform), Without<Score>>,
) {
    for (thief, mut score, mut place) in &mut thieves {
        let here = place.translation;
        for (other, figure, mut transform) in
            others.iter_mut().filter(|(.., other)| other.translation.distance(here) < 0.7)
        {
            if *figure == Figure::Gold {
                score.gold += 1;
            } else {
                (score.times_caught, *place) = (score.times_caught + 1, start());
                commands.mark_teleport(thief);
            }
            let marks = if *figure == Figure::Gold { "." } else { "G" };
            *transform = at(fastrand::choice(Vec::from_iter(level::tiles(marks))).unwrap_or_default());
            commands.mark_teleport(other);
        }
    }
}
