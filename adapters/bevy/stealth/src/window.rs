//! The player's client: draws what it has been sent, and sends the keys.

use std::f32::consts::TAU;

use bevy::camera::ScalingMode;
use bevy::camera::visibility::NoFrustumCulling;
use bevy::mesh::PrimitiveTopology;
use bevy::prelude::*;
use purview_bevy::prelude::*;

use crate::level::{self, SIGHT, SIZE};
use crate::protocol::{Figure, Score, Shout, Steer};

const WALL: Color = Color::srgb(0.36, 0.40, 0.48);
const LIT: Color = Color::srgb(0.20, 0.22, 0.27);
const DARK: Color = Color::srgb(0.07, 0.08, 0.11);
const NOISE: Color = Color::srgba(1.0, 1.0, 1.0, 0.35);

/// The part of the floor that the player sees.
#[derive(Component)]
struct Light;

#[derive(Component)]
struct Fades(Timer);

#[derive(Resource)]
struct Shapes {
    disc: Handle<Mesh>,
    arrow: Handle<Mesh>,
    coin: Handle<Mesh>,
    ring: Handle<Mesh>,
}

pub fn plugin(app: &mut App) {
    let window = Window { title: "Stealth".into(), resolution: (960, 570).into(), ..default() };
    app.add_plugins(DefaultPlugins.set(WindowPlugin { primary_window: Some(window), ..default() }))
        .insert_resource(ClearColor(DARK))
        .add_systems(Startup, build_level)
        .add_systems(Update, (dress, light_floor, show_score, fade))
        .add_systems(FixedUpdate, steer.run_if(in_state(ClientState::Connected)))
        .add_observer(show_shout);
}

fn build_level(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<ColorMaterial>>,
) {
    let scaling_mode = ScalingMode::AutoMin { min_width: SIZE.x, min_height: SIZE.y };
    let projection =
        Projection::from(OrthographicProjection { scaling_mode, ..OrthographicProjection::default_2d() });
    commands.spawn((
        Camera2d,
        Msaa::Sample4,
        projection,
        Transform::from_translation((SIZE / 2.0).extend(0.0)),
    ));
    let wall = |at: Vec2| (Sprite::from_color(WALL, Vec2::ONE), Transform::from_translation(at.extend(-1.0)));
    commands.spawn_batch(Vec::from_iter(level::tiles("#").map(wall)));
    commands.spawn((
        Light,
        Mesh2d(meshes.add(light(SIZE / 2.0))),
        MeshMaterial2d(materials.add(LIT)),
        NoFrustumCulling,
        Transform::from_xyz(0.0, 0.0, -2.0),
    ));
    commands.insert_resource(Shapes {
        disc: meshes.add(Circle::new(0.35)),
        arrow: meshes.add(Triangle2d::new(
            Vec2::new(0.55, 0.0),
            Vec2::new(-0.35, 0.38),
            Vec2::new(-0.35, -0.38),
        )),
        coin: meshes.add(Rhombus::new(0.5, 0.6)),
        ring: meshes.add(Annulus::new(0.85, 1.0)),
    });
}

type Look<'a> = (Entity, Option<&'a Figure>, Has<Score>);

/// What is only heard has no `Figure`, and is drawn as a ring as wide as the doubt about its place.
fn dress(
    (mut commands, shapes, mut materials): (Commands, Res<Shapes>, ResMut<Assets<ColorMaterial>>),
    changed: Query<Look, Or<(Changed<Figure>, Changed<SensedBy>)>>,
) {
    for (entity, figure, is_own) in &changed {
        let (shape, color) = match figure {
            _ if is_own => (&shapes.disc, Color::srgb(0.35, 0.90, 0.55)),
            Some(Figure::Thief) => (&shapes.disc, Color::srgb(0.35, 0.60, 0.95)),
            Some(Figure::Guard { is_chasing: false }) => (&shapes.arrow, Color::srgb(0.95, 0.55, 0.25)),
            Some(Figure::Guard { is_chasing: true }) => (&shapes.arrow, Color::srgb(1.0, 0.25, 0.25)),
            Some(Figure::Gold) => (&shapes.coin, Color::srgb(1.0, 0.85, 0.25)),
            None => (&shapes.ring, NOISE),
        };
        commands.entity(entity).insert((Mesh2d(shape.clone()), MeshMaterial2d(materials.add(color))));
    }
}

fn show_shout(
    shout: On<Emitted<Shout>>,
    mut commands: Commands,
    shapes: Res<Shapes>,
    mut materials: ResMut<Assets<ColorMaterial>>,
) {
    if let Some(guard) = shout.source {
        let look =
            (Mesh2d(shapes.ring.clone()), MeshMaterial2d(materials.add(Color::srgba(1.0, 0.25, 0.25, 0.5))));
        commands.spawn((look, ChildOf(guard), Fades(Timer::from_seconds(0.4, TimerMode::Once))));
    }
}

fn fade(mut commands: Commands, time: Res<Time>, mut rings: Query<(Entity, &mut Fades, &mut Transform)>) {
    for (ring, mut fades, mut transform) in &mut rings {
        transform.scale = Vec3::splat(0.5 + 1.5 * fades.0.tick(time.delta()).fraction());
        if fades.0.is_finished() {
            commands.entity(ring).despawn();
        }
    }
}

/// This only shades the picture. What is in the dark has not been sent.
fn light_floor(
    own: Single<&Transform, (With<Score>, Changed<Transform>)>,
    floor: Single<&Mesh2d, With<Light>>,
    mut meshes: ResMut<Assets<Mesh>>,
) -> Result {
    Ok(meshes.insert(floor.id(), light(own.translation.xy()))?)
}

/// A fan of rays, each as far as the first wall.
fn light(eye: Vec2) -> Mesh {
    const RAYS: usize = 720;
    const STEPS: usize = 60;
    let end = |ray: usize| {
        let step = Vec2::from_angle(TAU * ray as f32 / RAYS as f32) * SIGHT / STEPS as f32;
        let steps = (0..STEPS).find(|&steps| level::is_wall(eye + step * steps as f32)).unwrap_or(STEPS);
        (eye + step * steps as f32).extend(0.0)
    };
    let ends = Vec::from_iter((0..=RAYS).map(end));
    let corners = Vec::from_iter(ends.windows(2).flat_map(|pair| [eye.extend(0.0), pair[0], pair[1]]));
    Mesh::new(PrimitiveTopology::TriangleList, default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, corners)
}

fn show_score(score: Single<&Score, Changed<Score>>, mut window: Single<&mut Window>) {
    window.title = format!(
        "Stealth: {} gold, caught {} times. Arrows walk, Shift sneaks.",
        score.gold, score.times_caught
    );
}

fn steer(mut commands: Commands, keys: Res<ButtonInput<KeyCode>>) {
    use KeyCode::*;
    let axis =
        |less: [_; 2], more: [_; 2]| f32::from(keys.any_pressed(more)) - f32::from(keys.any_pressed(less));
    let direction = [axis([ArrowLeft, KeyA], [ArrowRight, KeyD]), axis([ArrowDown, KeyS], [ArrowUp, KeyW])];
    commands.send_to_server(Steer { direction, sneaks: keys.any_pressed([ShiftLeft, ShiftRight]) });
}
