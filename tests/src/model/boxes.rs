//! Line of sight past boxes by brute force, in `f64`: many rays, each against every box.

use std::array::from_fn;
use std::f64::consts::TAU;

use super::walls::Sight;

/// How far, in metres, the engine's `f32` geometry may be from the truth.
const ROUNDING: f64 = 2e-4;

type Vector = [f64; 3];

/// A wall that is a box, in map coordinates on the game's axes.
#[derive(Clone, Copy, Debug)]
pub struct Solid {
    /// Its anchor's position and axes.
    origin: Vector,
    axes: [Vector; 3],
    corners: [Vector; 2],
}

impl Solid {
    /// The box between two corners on an anchor. It counts as a millimetre lower along the axis `up`.
    pub fn new(origin: [f32; 3], orientation: [f32; 4], corners: [[f32; 3]; 2], up: usize) -> Self {
        let [x, y, z, w] = orientation.map(f64::from);
        let axes = [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + z * w), 2.0 * (x * z - y * w)],
            [2.0 * (x * y - z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + x * w)],
            [2.0 * (x * z + y * w), 2.0 * (y * z - x * w), 1.0 - 2.0 * (x * x + y * y)],
        ];
        let lowered =
            |corner: [f32; 3]| from_fn(|axis| f64::from(corner[axis]) - if axis == up { 1e-3 } else { 0.0 });
        Self { origin: origin.map(f64::from), axes, corners: corners.map(lowered) }
    }

    /// Larger on every side, or smaller but no thinner than flat.
    fn grown(self, by: f64) -> Self {
        let [least, most] = self.corners;
        let by: Vector = from_fn(|axis| by.max((least[axis] - most[axis]) / 2.0));
        Self { corners: [sub(least, by), from_fn(|axis| most[axis] + by[axis])], ..self }
    }

    fn local(&self, point: Vector) -> Vector {
        self.axes.map(|axis| dot(axis, sub(point, self.origin)))
    }

    fn contains(&self, point: Vector) -> bool {
        let ([least, most], point) = (self.corners, self.local(point));
        (0..3).all(|axis| least[axis] <= point[axis] && point[axis] <= most[axis])
    }

    fn meets(&self, from: Vector, to: Vector) -> bool {
        let (from, to, mut enter, mut exit) = (self.local(from), self.local(to), 0.0_f64, 1.0_f64);
        for axis in 0..3 {
            let [a, b] = self.corners.map(|corner| (corner[axis] - from[axis]) / (to[axis] - from[axis]));
            (enter, exit) = (enter.max(a.min(b)), exit.min(a.max(b)));
        }
        enter <= exit + 1e-12
    }
}

/// Whether any of so many rays from an entity reaches the ball of radius `peek` round a viewer.
pub fn some_ray_reaches(solids: &[Solid], entity: Vector, viewer: Vector, peek: f64, rays: usize) -> bool {
    let between = |solid: &&Solid| !solid.contains(entity) && !solid.contains(viewer);
    reaches(solids.iter().filter(between).copied(), entity, viewer, peek, rays)
}

fn reaches(
    solids: impl Iterator<Item = Solid>,
    entity: Vector,
    viewer: Vector,
    peek: f64,
    rays: usize,
) -> bool {
    let near = Vec::from_iter(solids.filter(|solid| solid.grown(peek).meets(entity, viewer)));
    let distance = length(sub(viewer, entity));
    // A spiral from the middle of the ball to its edge, as the entity sees it.
    let reaches = |ray: usize| {
        let aside = peek * (ray as f64 / rays as f64).sqrt();
        let depth = (distance * distance - aside * aside).sqrt() - (peek * peek - aside * aside).sqrt();
        let end = along(entity, viewer, aside / distance, ray as f64 * 0.381_966, depth);
        !near.iter().any(|solid| solid.meets(entity, end))
    };
    distance <= peek || (0..rays).any(reaches)
}

/// What boxes must do to a viewer's sight of an entity. The rules leave the engine some room at the edge of a shadow.
pub fn sight(solids: &[Solid], entity: Vector, viewer: Vector, peek: f64) -> Sight {
    let has_an_end = |solid: Solid| solid.contains(entity) || solid.contains(viewer);
    let possible = solids.iter().filter(|solid| !has_an_end(solid.grown(-ROUNDING)));
    if reaches(possible.map(|solid| solid.grown(ROUNDING)), entity, viewer, (peek - ROUNDING).max(0.0), 200) {
        return Sight::Clear;
    }
    // A box is convex, so if it stops the rays round a wider ball then it stops all between them.
    let (distance, wider) = (length(sub(viewer, entity)), 1.1 * peek + 2.0 * ROUNDING);
    let stops_all = |solid: Solid| {
        let end = |ray: u8| along(entity, viewer, wider / distance, f64::from(ray) / 16.0, distance - wider);
        (0..16).all(|ray| solid.meets(entity, end(ray)))
    };
    let mut certain = solids.iter().filter(|solid| !has_an_end(solid.grown(ROUNDING)));
    match wider < distance && certain.any(|solid| stops_all(solid.grown(-ROUNDING))) {
        true => Sight::Blocked,
        false => Sight::Either,
    }
}

/// The end of a ray of some length that leaves the line from `from` to `to` by an angle with this sine, so many turns round it.
fn along(from: Vector, to: Vector, sine: f64, turns: f64, depth: f64) -> Vector {
    let ahead = unit(sub(to, from));
    let first = unit(cross(ahead, if ahead[0].abs() < 0.5 { [1.0, 0.0, 0.0] } else { [0.0, 1.0, 0.0] }));
    let (second, (sin, cos)) = (cross(ahead, first), (turns * TAU).sin_cos());
    let cosine = (1.0 - sine * sine).sqrt();
    from_fn(|axis| {
        from[axis] + depth * (cosine * ahead[axis] + sine * (cos * first[axis] + sin * second[axis]))
    })
}

fn sub(a: Vector, b: Vector) -> Vector {
    from_fn(|axis| a[axis] - b[axis])
}

fn dot(a: Vector, b: Vector) -> f64 {
    (0..3).map(|axis| a[axis] * b[axis]).sum()
}

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|axis| a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3])
}

fn length(vector: Vector) -> f64 {
    dot(vector, vector).sqrt()
}

fn unit(vector: Vector) -> Vector {
    vector.map(|part| part / length(vector))
}
