//! A client with no window. It knows only what the server has let it know.

use bevy::prelude::*;
use fastrand::Rng;
use purview_bevy::prelude::*;

use crate::level;
use crate::protocol::{Figure, Score, Steer};

/// It runs from the guards that it sees, goes for the gold that it sees, and otherwise wanders.
pub fn plugin(seed: u64) -> impl Fn(&mut App) + Send + Sync {
    move |app| {
        let (mut random, mut heading) = (Rng::with_seed(seed), Vec2::from_angle(2.0 * seed as f32));
        let think = move |mut commands: Commands,
                          own: Single<&Transform, With<Score>>,
                          seen: Query<(&Figure, &Transform)>| {
            let here = own.translation.xy();
            if level::is_wall(here + heading) || random.u8(..90) == 0 {
                heading = Vec2::from_angle(random.f32() * std::f32::consts::TAU);
            }
            let pull = |(figure, transform): (&Figure, &Transform)| {
                let offset = transform.translation.xy() - here;
                let weight = match figure {
                    Figure::Gold => 9.0,
                    Figure::Guard { .. } => -12.0,
                    Figure::Thief => 0.0,
                };
                offset * weight / offset.length_squared().max(0.1)
            };
            let direction = heading + seen.iter().map(pull).sum::<Vec2>();
            commands.send_to_server(Steer { direction: direction.to_array(), sneaks: direction == heading });
        };
        app.add_systems(FixedUpdate, think);
    }
}
