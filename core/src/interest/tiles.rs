//! Line of sight past opaque tiles, exactly and without sampling.
//!
//! The lines from a target to the viewer's peek disc form a cone. Each face of an opaque tile, clipped to the part of the cone
//! before the disc, shades an interval of its directions. The target is hidden when no direction is left.

use smallvec::{SmallVec, smallvec};

use crate::geometry::{Cell, Point, floor, small_floor};
use crate::world::{Slice, Tiles};

/// Shadows that come this close, as a share of the cone's width, touch.
const SEAM: f64 = 1e-7;

/// The open intervals of directions that are not yet shaded, from -1 at one side of the cone to 1 at the other.
type Gaps = SmallVec<[[f64; 2]; 4]>;

/// One anchor's tiles, with where the target and the viewer are in its coordinates.
pub(super) struct TileSet<'a> {
    pub anchor: u32,
    pub tiles: &'a Tiles,
    pub ends: [Point; 2],
}

/// A tile that hides the target from the disc of radius `peek`, with its anchor, if some tiles that are all upright do so together.
#[inline]
pub(super) fn tile_between<'a>(
    mut sets: impl Iterator<Item = TileSet<'a>>,
    tile_size: f32,
    peek: f64,
) -> Option<(u32, Cell)> {
    let (size, mut gaps): (_, Gaps) = (f64::from(tile_size), smallvec![[-1.0, 1.0]]);
    sets.find_map(|TileSet { anchor, tiles, ends }| {
        let [target, viewer] = ends.map(|[x, y, _]| [f64::from(x) / size, f64::from(y) / size]);
        Some((anchor, Cone::new(target, viewer, peek / size)?.shade(tiles, &mut gaps)?))
    })
}

/// Lengths are in tiles.
struct Cone {
    apex: [f64; 2],
    viewer: [f64; 2],
    /// The tiles in which the target and the viewer stand.
    own: [Cell; 2],
    /// The unit vector from the apex to the viewer.
    axis: [f64; 2],
    length: f64,
    radius: f64,
    /// How far the cone's side is from its axis, for each unit along it.
    spread: f64,
}

impl Cone {
    /// `None` if the target is within the disc.
    fn new(target: [f64; 2], viewer: [f64; 2], radius: f64) -> Option<Self> {
        let own = [target, viewer].map(|point| point.map(floor));
        // A target on the edge of its tile is moved just inside, so that the next tile has a face turned to it.
        let apex = [0, 1].map(|axis| target[axis].max(f64::from(own[0][axis]) + 1e-6));
        let [x, y] = [viewer[0] - apex[0], viewer[1] - apex[1]];
        let (length, tangent) = ((x * x + y * y).sqrt(), (x * x + y * y - radius * radius).sqrt());
        let axis = [x / length, y / length];
        (tangent > 0.0).then_some(Self { apex, viewer, own, axis, length, radius, spread: radius / tangent })
    }

    /// Takes the tiles' shadows out of `gaps`, and gives the tile that leaves none.
    fn shade(&self, tiles: &Tiles, gaps: &mut Gaps) -> Option<Cell> {
        let major = usize::from(self.axis[1].abs() > self.axis[0].abs());
        let minor = 1 - major;
        let ([left, right], [low, high]) = (self.extent(major, tiles), self.extent(minor, tiles));
        let columns = i64::from(right) - i64::from(left) + 1;
        // A long or a wide cone among few walls costs the walls, not its area.
        if columns as f64 * (1.0 + self.radius / 16.0) > tiles.count as f64 * 8.0 + 64.0 {
            return tiles.iter().find(|&tile| self.closes(tile, gaps));
        }
        // Each column is searched between the cone's sides. It starts from the apex, where the first wall is likely to fill it.
        let (forward, along, across) = (self.axis[major] > 0.0, self.axis[major].abs(), self.axis[minor]);
        let (start, step) = if forward { (left, 1) } else { (right, -1) };
        let near = if forward {
            f64::from(left) - self.apex[major]
        } else {
            self.apex[major] - f64::from(right) - 1.0
        };
        let side = |sign: f64| {
            let slope = (across + sign * self.spread * along) / (along - sign * self.spread * across);
            // The sides of a very wide cone do not both run along the major axis.
            if self.spread > 0.9 {
                return (sign * f64::MAX, 0.0);
            }
            (self.apex[minor] + slope * near + sign * ((sign * slope).max(0.0) + 1e-6), slope)
        };
        let (sides, bounds) = ([side(-1.0), side(1.0)], [low, high].map(f64::from));
        // Every line crosses the columns that start this far from the apex, before it reaches the disc.
        let between = 1e-6..self.length * along - self.radius - 1.0 - 1e-6;
        let steps = (0..columns).map(|taken| {
            let [lower, upper] = sides.map(|(first, slope)| first + slope * taken as f64);
            let rows = [
                if lower > bounds[0] { lower } else { bounds[0] },
                if upper < bounds[1] { upper } else { bounds[1] },
            ];
            let whole = (lower >= bounds[0]) & (upper < bounds[1] + 1.0);
            let seals = whole & between.contains(&(near + taken as f64));
            Slice {
                along: start + step * taken as i32,
                across: [small_floor(rows[0]), small_floor(rows[1])],
                seals,
            }
        });
        tiles.walk(major, steps, |tile| self.closes(tile, gaps))
    }

    /// The first and last tile along an axis that may be opaque and between the apex and the disc.
    fn extent(&self, axis: usize, tiles: &Tiles) -> [i32; 2] {
        let (apex, viewer) = (self.apex[axis], self.viewer[axis]);
        let first = floor(apex.min(viewer - self.radius) - 1e-6).max(tiles.bounds[axis]);
        [first, floor(apex.max(viewer + self.radius)).min(tiles.bounds[axis + 2])]
    }

    /// Takes one tile's shadow out of `gaps`, and tells whether that leaves none.
    fn closes(&self, tile: Cell, gaps: &mut Gaps) -> bool {
        if self.own.contains(&tile) {
            return false;
        }
        let [left, low] = [0, 1].map(|axis| f64::from(tile[axis]) - self.apex[axis]);
        let (right, high) = (left + 1.0, low + 1.0);
        if left > 0.0 || right < 0.0 {
            let x = if left > 0.0 { left } else { right };
            self.shade_face([x, low], [x, high], gaps);
        }
        if low > 0.0 || high < 0.0 {
            let y = if low > 0.0 { low } else { high };
            self.shade_face([left, y], [right, y], gaps);
        }
        gaps.is_empty()
    }

    /// The ends of the face are measured from the apex.
    fn shade_face(&self, from: [f64; 2], to: [f64; 2], gaps: &mut Gaps) {
        let turn =
            |[x, y]: [f64; 2]| [x * self.axis[0] + y * self.axis[1], y * self.axis[0] - x * self.axis[1]];
        let (from, to) = (turn(from), turn(to));
        // The triangle between the apex and the two points where the cone touches the disc.
        let chord = self.length - self.radius * self.radius / self.length;
        let inside = |[along, across]: [f64; 2]| {
            [self.spread * along - across, self.spread * along + across, chord - along]
        };
        let (mut start, mut end) = (0.0f64, 1.0f64);
        for (a, b) in inside(from).into_iter().zip(inside(to)) {
            match (a < 0.0, b < 0.0) {
                (true, true) => return,
                (true, false) => start = start.max(a / (a - b)),
                (false, true) => end = end.min(a / (a - b)),
                (false, false) => {}
            }
        }
        let step = [to[0] - from[0], to[1] - from[1]];
        let direction = |t: f64| (from[1] + t * step[1]) / ((from[0] + t * step[0]) * self.spread);
        let mut shade = |start: f64, end: f64| {
            if start <= end {
                let (a, b) = (direction(start), direction(end));
                subtract(gaps, a.min(b) - SEAM, a.max(b) + SEAM);
            }
        };
        // What is inside the disc is behind the point where a line has reached it. A face is one tile long.
        let off = [self.length - from[0], -from[1]];
        let (nearest, apart) = (off[0] * step[0] + off[1] * step[1], off[0] * step[1] - off[1] * step[0]);
        match self.radius * self.radius - apart * apart {
            squared if squared > 0.0 => {
                shade(start, end.min(nearest - squared.sqrt()));
                shade(start.max(nearest + squared.sqrt()), end);
            }
            _ => shade(start, end),
        }
    }
}

fn subtract(gaps: &mut Gaps, low: f64, high: f64) {
    let mut at = 0;
    while let Some(&[start, end]) = gaps.get(at) {
        match (start < low, high < end) {
            _ if end <= low || high <= start => {}
            (true, true) => {
                gaps[at][1] = low;
                gaps.push([high, end]);
            }
            (true, false) => gaps[at][1] = low,
            (false, true) => gaps[at][0] = high,
            (false, false) => {
                gaps.swap_remove(at);
                continue;
            }
        }
        at += 1;
    }
}
