//! A viewer's position and squares in the coordinates of one anchor.

use purview_soa::kernels::{Rect, Sensor};
use smallvec::SmallVec;

use crate::geometry::{Cell, NO_CELLS, Point, contains, slack, square};
use crate::pose::Pose;
use crate::senses::TIERS;
use crate::vague::Vagueness;
use crate::{Config, Sense, Viewer};

/// What follows from a viewer and the settings.
#[derive(Debug, Default)]
pub(crate) struct Ranges {
    /// Half the side of each tier's square, or `None` for a watcher, which has no squares.
    pub halves: Option<[f32; TIERS]>,
    /// How far its squares reach below it and above it, if that is set.
    vertical: Option<[f32; 2]>,
    /// The senses that it has, by their steps, so the exact ones come first.
    pub sensors: SmallVec<[Sensor; 2]>,
    pub has_vague: bool,
    /// The greatest radius of those other than sight.
    pub other_radius: f32,
    /// The greatest of their radii, and of their strengths.
    pub radius: f32,
    pub strength: f32,
    /// A bit for each of its senses that walls block.
    pub blocked: u8,
    /// No chunk or wall farther than this along the ground matters, and on an oriented grid none farther than the next.
    pub reach: f32,
    pub oriented_reach: f32,
}

impl Ranges {
    pub fn new(viewer: &Viewer, has_squares: bool, config: &Config) -> Self {
        let sensor = |sense: Sense| Sensor {
            sense: sense.index(),
            radius: viewer.radius(sense, config),
            strength: viewer.strength(sense),
        };
        let mut sensors: SmallVec<_> =
            Sense::all().map(sensor).filter(|sensor| sensor.radius > 0.0 && sensor.strength > 0.0).collect();
        let vagueness = Vagueness::of(config);
        let step = |sensor: &Sensor| vagueness.step(Sense::at(sensor.sense));
        sensors.sort_by_key(|sensor| step(sensor).to_bits());
        // Rounding moves a signal by less than its step.
        let longest_step = sensors.last().map_or(0.0, step);
        let greatest = |part: fn(&Sensor) -> f32| sensors.iter().map(part).fold(0.0, f32::max);
        let (radius, strength) = (greatest(|sensor| sensor.radius), greatest(|sensor| sensor.strength));
        let halves = has_squares.then(|| viewer.ranges(config).map(|side| side * 0.5));
        let corner = halves.map_or(0.0, |halves| (halves[0] + config.margin) * std::f32::consts::SQRT_2);
        let is_blocked = |sensor: &&Sensor| config.walls_block.contains(&Sense::at(sensor.sense));
        let blocked = sensors.iter().filter(is_blocked).fold(0, |bits, sensor| bits | 1 << sensor.sense);
        let (vertical, reach) =
            (viewer.vertical_range(), corner.max(radius + longest_step + config.margin + config.peek));
        let (has_vague, other_radius) =
            (longest_step > 0.0, greatest(|sensor| if sensor.sense == 0 { 0.0 } else { sensor.radius }));
        let mut ranges = Self {
            halves,
            vertical,
            sensors,
            has_vague,
            other_radius,
            radius,
            strength,
            blocked,
            reach,
            oriented_reach: 0.0,
        };
        let tallest = ranges.vertical(true).map_or(0.0, |[below, above]| below.max(above) + config.margin);
        ranges.oriented_reach = reach.max(libm::hypotf(corner, tallest));
        ranges
    }

    /// How far its squares reach below it and above it on an anchor. On one that may be tilted they must end somewhere.
    #[inline]
    fn vertical(&self, is_oriented: bool) -> Option<[f32; 2]> {
        let [half, ..] = self.halves?;
        self.vertical.or(is_oriented.then_some([half; 2]))
    }
}

/// The chunks in view, by tier. Each square lies within the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Squares {
    pub enter: [Rect; TIERS],
    /// With the margin.
    pub stay: [Rect; TIERS],
}

impl Squares {
    pub const NONE: Self = Self { enter: [NO_CELLS; TIERS], stay: [NO_CELLS; TIERS] };

    #[inline]
    fn around(centre: Point, halves: &[f32; TIERS], config: &Config) -> Self {
        let squares = |margin: f32| {
            let mut squares = [square(centre, halves[0] + margin, config.chunk_size); TIERS];
            for tier in 1..TIERS {
                let is_same = halves[tier] == halves[tier - 1];
                squares[tier] = if is_same {
                    squares[tier - 1]
                } else {
                    square(centre, halves[tier] + margin, config.chunk_size)
                };
            }
            squares
        };
        let enter = squares(0.0);
        Self { enter, stay: if config.margin == 0.0 { enter } else { squares(config.margin) } }
    }

    /// Those within which a viewer reads components of some weight, unless it has no squares.
    #[inline]
    pub fn scaled(centre: Point, ranges: &Ranges, weight: f32, config: &Config) -> Option<Self> {
        Some(Self::around(centre, &ranges.halves?.map(|half| half * weight), config))
    }

    /// How many tiers of a chunk are in view without the margin, and with it.
    #[inline]
    pub fn tiers(&self, cell: Cell) -> [usize; 2] {
        if contains(&self.innermost(), cell) {
            return [TIERS; 2];
        }
        if !contains(&self.outermost(), cell) {
            return [0; 2];
        }
        [&self.enter, &self.stay]
            .map(|squares| squares.iter().take_while(|rect| contains(rect, cell)).count())
    }

    #[inline]
    pub fn innermost(&self) -> Rect {
        self.enter[TIERS - 1]
    }

    #[inline]
    pub fn outermost(&self) -> Rect {
        self.stay[0]
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub anchor: u32,
    /// Where the viewer stands.
    pub centre: Point,
    /// How far that has moved in this tick.
    pub travel: f32,
    /// The chunks that its senses may reach.
    pub sensed: Rect,
    /// What must be added to the reach of a sense, for the margin and for rounding, before a chunk is ruled out by distance.
    pub slack: f32,
    pub squares: Squares,
    /// The least and the greatest height in them, without the margin and with it, unless they have all.
    pub heights: Option<[[f32; 2]; 2]>,
    pub pose: Pose,
}

impl Window {
    /// Whether anything in a cell could be in view, other than by an extent.
    #[inline]
    pub fn may_cover(&self, cell: Cell) -> bool {
        contains(&self.squares.outermost(), cell) || contains(&self.sensed, cell)
    }

    pub const NONE: Self = Self {
        anchor: crate::ids::NONE,
        centre: [0.0; 3],
        travel: 0.0,
        sensed: NO_CELLS,
        slack: 0.0,
        squares: Squares::NONE,
        heights: None,
        pose: Pose::IDENTITY,
    };

    /// `signal` is the strongest on the anchor, or any stronger.
    #[inline]
    pub fn new(
        (anchor, signal): (u32, f32),
        pose: Pose,
        centre: Point,
        ranges: &Ranges,
        config: &Config,
    ) -> Self {
        let slack = config.margin + slack(centre, ranges.radius + config.margin + config.chunk_size);
        let sensed = square(centre, ranges.radius.min(ranges.strength * signal) + slack, config.chunk_size);
        let squares =
            ranges.halves.as_ref().map_or(Squares::NONE, |halves| Squares::around(centre, halves, config));
        let heights = ranges.vertical(pose.is_oriented()).map(|[below, above]| {
            [0.0, config.margin].map(|margin| [centre[2] - (below + margin), centre[2] + (above + margin)])
        });
        Self { anchor, centre, travel: 0.0, sensed, slack, squares, heights, pose }
    }

    /// Along the ground, to the centre of a chunk.
    #[inline]
    pub fn squared_distance_to(&self, cell: Cell, chunk_size: f32) -> f32 {
        let along = |axis: usize| (cell[axis] as f32 + 0.5) * chunk_size - self.centre[axis];
        along(0) * along(0) + along(1) * along(1)
    }

    /// Along the ground, to the nearest point of a chunk.
    #[inline]
    pub fn gap_to(&self, cell: Cell, chunk_size: f32) -> f32 {
        let along = |axis: usize| {
            let gap = ((cell[axis] as f32 + 0.5) * chunk_size - self.centre[axis]).abs() - chunk_size * 0.5;
            if gap > 0.0 { gap } else { 0.0 }
        };
        (along(0) * along(0) + along(1) * along(1)).sqrt()
    }
}
