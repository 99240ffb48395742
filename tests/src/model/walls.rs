//! Line of sight by brute force, in `f64`.
//!
//! Whether a ray from the entity reaches the peek disc can change only where it passes a tile's corner, or a point
//! at which a tile's edge cuts the rim. So one ray between each two such directions settles the matter.

/// How far, in metres, the engine's `f32` geometry may be from the truth.
const ROUNDING: f64 = 5e-4;

type Vector = [f64; 2];

/// What walls do to a viewer's sight of an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// Some ray reaches the disc with room to spare.
    Clear,
    /// No ray comes near the disc.
    Blocked,
    /// Rounding decides.
    Either,
}

/// An opaque tile, in map coordinates.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    centre: Vector,
    /// The unit vector along its anchor's first axis.
    axis: Vector,
    half: f64,
}

impl Tile {
    /// The tile `cell` of an anchor that stands at `origin`, turned anticlockwise by `turn`.
    pub fn new(origin: Vector, turn: f32, size: f64, cell: [i32; 2]) -> Self {
        // The direction is the engine's. Its length must be 1 in `f64`, or seams would open between the tiles.
        let direction = <[f32; 2]>::from(libm::sincosf(turn)).map(f64::from);
        let [sin, cos] = scale(direction, libm::hypot(direction[0], direction[1]).recip());
        let middle = cell.map(|index| (f64::from(index) + 0.5) * size);
        Self { centre: add(origin, from_axes(middle, [cos, sin])), axis: [cos, sin], half: size / 2.0 }
    }

    /// How far outside the tile a point is, along the axis on which it is farthest. Negative inside.
    fn gap(&self, point: Vector) -> f64 {
        let [x, y] = to_axes(sub(point, self.centre), self.axis);
        x.abs().max(y.abs()) - self.half
    }

    fn meets(&self, start: Vector, step: Vector) -> bool {
        let (start, step) = (to_axes(sub(start, self.centre), self.axis), to_axes(step, self.axis));
        let (mut enter, mut exit) = (0.0_f64, 1.0_f64);
        // A tile is closed, so a ray along its very edge meets it.
        let half = self.half + 1e-12;
        for axis in 0..2 {
            let [a, b] = [-half, half].map(|side| (side - start[axis]) / step[axis]);
            (enter, exit) = (enter.max(a.min(b)), exit.min(a.max(b)));
        }
        enter <= exit
    }

    /// Its corners, and the points at which the lines of its edges cut a circle.
    fn landmarks(&self, centre: Vector, radius: f64) -> impl Iterator<Item = Vector> {
        let [cx, cy] = to_axes(sub(centre, self.centre), self.axis);
        let sides = [-self.half, self.half];
        let local = sides.into_iter().flat_map(move |side| {
            let [dy, dx] = [cx, cy].map(|c| (radius * radius - (side - c).powi(2)).sqrt());
            [[side, side], [side, -side], [side, cy - dy], [side, cy + dy], [cx - dx, side], [cx + dx, side]]
        });
        // An edge that misses the circle gives NaN.
        local.filter(|[x, y]| !(x + y).is_nan()).map(|point| add(self.centre, from_axes(point, self.axis)))
    }
}

/// Whether `tiles` hide an entity from the disc of radius `peek` round a viewer.
pub fn sight(tiles: &[Tile], entity: Vector, viewer: Vector, peek: f64) -> Sight {
    let mut near = Vec::new();
    let mut on_an_edge = false;
    for &tile in tiles {
        let gaps = [tile.gap(entity), tile.gap(viewer)];
        on_an_edge |= gaps.iter().any(|gap| gap.abs() <= 2.0 * ROUNDING);
        let swollen = Tile { half: tile.half + peek + 4.0 * ROUNDING, ..tile };
        if gaps.iter().all(|&gap| gap > -2.0 * ROUNDING) && swollen.meets(entity, sub(viewer, entity)) {
            near.push(tile);
        }
    }
    let grown: Vec<_> = near.iter().map(|&tile| Tile { half: tile.half + ROUNDING, ..tile }).collect();
    if some_ray_reaches(&grown, entity, viewer, (peek - ROUNDING).max(0.0)) {
        return Sight::Clear;
    }
    // Shrinking the tiles would open the seams between them, so the entity is shaken instead.
    let shaken =
        [[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]].map(|way| add(entity, scale(way, ROUNDING)));
    if on_an_edge
        || shaken.iter().any(|&entity| some_ray_reaches(&near, entity, viewer, peek + 2.0 * ROUNDING))
    {
        Sight::Either
    } else {
        Sight::Blocked
    }
}

fn some_ray_reaches(tiles: &[Tile], entity: Vector, viewer: Vector, peek: f64) -> bool {
    let [dx, dy] = sub(viewer, entity);
    let distance = dx.hypot(dy);
    if distance <= peek || tiles.is_empty() {
        return true;
    }
    // A ray is named by its slope against the line to the viewer.
    let ahead = [dx / distance, dy / distance];
    let reaches = |slope: f64| {
        let square = 1.0 + slope * slope;
        let inside = (distance * distance - square * (distance * distance - peek * peek)).max(0.0).sqrt();
        let step = from_axes(scale([1.0, slope], (distance - inside) / square), ahead);
        !tiles.iter().any(|tile| tile.meets(entity, step))
    };
    if reaches(0.0) {
        return true;
    }
    let widest = peek / (distance * distance - peek * peek).sqrt();
    let landmarks = tiles.iter().flat_map(|tile| tile.landmarks(viewer, peek));
    let slopes = landmarks.map(|point| to_axes(sub(point, entity), ahead)).map(|[x, y]| y / x);
    let mut slopes: Vec<_> = slopes.filter(|slope| slope.abs() < widest).chain([-widest, widest]).collect();
    slopes.sort_by(f64::total_cmp);
    // Two tiles that share a corner give it slopes that differ by rounding alone, and leave no gap.
    slopes.windows(2).any(|pair| pair[1] - pair[0] > 1e-9 && reaches(pair[0].midpoint(pair[1])))
}

fn add(a: Vector, b: Vector) -> Vector {
    [a[0] + b[0], a[1] + b[1]]
}

fn sub(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1]]
}

fn scale(vector: Vector, factor: f64) -> Vector {
    vector.map(|value| value * factor)
}

fn to_axes([x, y]: Vector, [cos, sin]: Vector) -> Vector {
    [x * cos + y * sin, y * cos - x * sin]
}

fn from_axes([x, y]: Vector, [cos, sin]: Vector) -> Vector {
    [x * cos - y * sin, x * sin + y * cos]
}
