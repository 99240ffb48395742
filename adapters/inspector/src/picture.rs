//! A copy of what the map draws.
//!
//! Positions stay local to their parents, so a grid that moves changes one row. `page/world.js` reads the rows.

use purview::{Config, Entity, EntityKind, Tick, Up};
use purview_replay::Sight;
use serde::Serialize;

use crate::link::Link;

/// What is in one slot: generation, parent's slot, x, y, rotation and flags. All zeros for a free slot.
type Row = [u32; 6];
const FLAGS: usize = 5;
const NO_PARENT: u32 = u32::MAX;

// Bits 0 to 2 of the flags: what sort of thing it is.
const MAP: u32 = 1;
const GRID: u32 = 2;
const LOOSE: u32 = 3;
/// With the priority flag, or anchored.
const FIXED: u32 = 4;
const SIGNAL: u32 = 5;
const PLAYER: u32 = 6;
const SORT: u32 = 7;

/// Bits 3 and 4: what it is to the picked session. Neither bit means hidden.
#[derive(Clone, Copy)]
pub(crate) enum State {
    Detached = 1 << 3,
    Waiting = 2 << 3,
    Present = 3 << 3,
}

#[derive(Default)]
pub(crate) struct Picture {
    pub(crate) caption: Caption,
    /// By slot.
    pub(crate) rows: Vec<Row>,
    /// Likewise its height, and why the client lacks a change: 0 if it does not, 1 for a rate, and 2 for the byte budget.
    pub(crate) extras: Vec<[u32; 2]>,
    /// An anchor's slot, x and y, for each chunk that holds something.
    pub(crate) chunks: Vec<[u32; 3]>,
    /// The same for each opaque tile.
    pub(crate) walls: Vec<[u32; 3]>,
    /// An anchor's slot and two corners, for each box.
    pub(crate) boxes: Vec<[u32; 7]>,
    /// A grid's slot and its quaternion, for each that is tilted.
    pub(crate) tilts: Vec<[u32; 5]>,
    up: Up,
}

/// Numbers of 64 bits are text, since JavaScript would round them.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Caption {
    run: String,
    tick: String,
    chunk_size: f32,
    tile_size: f32,
    rates: Vec<(f32, u32)>,
    maps: Vec<Link>,
    /// `None` unless a session is picked and still connected. The replay of one session has viewers and no link.
    pub(crate) session: Option<Link>,
    pub(crate) viewers: Option<Vec<Eye>>,
    pub(crate) timeline: Option<Timeline>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Timeline {
    pub(crate) first: String,
    pub(crate) last: String,
    pub(crate) ticks_per_second: f64,
    pub(crate) is_world: bool,
    /// Why the tick that was asked for cannot be shown.
    pub(crate) problem: Option<String>,
}

/// How far one viewer sees.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Eye {
    slot: u32,
    offset: [f32; 2],
    /// The side of the square for each tier.
    sides: [f32; 5],
    /// By sense.
    radii: [f32; 8],
    vertical_range: Option<[f32; 2]>,
}

/// What the map needs of one entity.
pub(crate) struct Thing {
    pub(crate) id: Entity,
    pub(crate) kind: EntityKind,
    pub(crate) parent: Option<Entity>,
    pub(crate) position: [f32; 3],
    pub(crate) has_signal: bool,
    pub(crate) tier: Option<usize>,
}

impl Picture {
    pub(crate) fn new(run: u64, tick: Tick, config: &Config, entities: usize) -> Self {
        let caption = Caption {
            run: run.to_string(),
            tick: tick.to_string(),
            chunk_size: config.chunk_size,
            tile_size: config.tile_size,
            rates: config.rates.clone(),
            ..Caption::default()
        };
        let (rows, extras) = (Vec::with_capacity(entities), Vec::with_capacity(entities));
        Self { caption, rows, extras, up: config.up, ..Self::default() }
    }

    pub(crate) fn add(&mut self, Thing { id, kind, parent, position, has_signal, tier }: Thing) {
        let sort = match kind {
            EntityKind::Map => MAP,
            EntityKind::Grid => GRID,
            EntityKind::Plain if has_signal => SIGNAL,
            EntityKind::Plain if matches!(tier, Some(0 | 1)) => FIXED,
            EntityKind::Plain => LOOSE,
        };
        let (slot, [x, y, height]) = (id.index() as usize, self.up.swap_axes(position).map(f32::to_bits));
        if self.rows.len() <= slot {
            self.rows.resize(slot + 1, Row::default());
            self.extras.resize(slot + 1, [0; 2]);
        }
        self.rows[slot] = [id.generation(), parent.map_or(NO_PARENT, Entity::index), x, y, 0, sort];
        self.extras[slot] = [height, 0];
    }

    pub(crate) fn add_map(&mut self, link: Link) {
        self.caption.maps.push(link);
    }

    /// Turns a grid that has been added. Marks do not turn, so their rotation would only make rows differ.
    pub(crate) fn turn(&mut self, grid: Entity, rotation: f32, [x, y, z, w]: [f32; 4]) {
        // Exchanging two axes is a reflection, which reverses every turn.
        let sign = if self.up == Up::Z { 1.0 } else { -1.0 };
        self.rows[grid.index() as usize][4] = (sign * rotation).to_bits();
        let [x, y, z] = self.up.swap_axes([x, y, z]).map(|part| sign * part);
        if x != 0.0 || y != 0.0 {
            self.tilts.push([grid.index(), x.to_bits(), y.to_bits(), z.to_bits(), w.to_bits()]);
        }
    }

    pub(crate) fn add_box(&mut self, anchor: Entity, corners: [[f32; 3]; 2]) {
        let [[a, b, c], [d, e, f]] = corners.map(|corner| self.up.swap_axes(corner).map(f32::to_bits));
        self.boxes.push([anchor.index(), a, b, c, d, e, f]);
    }

    pub(crate) fn set_viewers(&mut self, sights: impl IntoIterator<Item = Sight>) {
        let eye = |sight: Sight| {
            let ([x, y, _], Sight { sides, radii, vertical_range, .. }) =
                (self.up.swap_axes(sight.offset), sight);
            Eye { slot: sight.entity().index(), offset: [x, y], sides, radii, vertical_range }
        };
        self.caption.viewers = Some(sights.into_iter().map(eye).collect());
    }

    pub(crate) fn mark_player(&mut self, entity: Entity) {
        if let Some(flags) = self.flags(entity).filter(|flags| **flags & SORT >= LOOSE) {
            *flags = *flags & !SORT | PLAYER;
        }
    }

    pub(crate) fn mark(&mut self, entities: impl IntoIterator<Item = Entity>, state: State) {
        for entity in entities {
            self.flags(entity).into_iter().for_each(|flags| *flags = *flags & SORT | state as u32);
        }
    }

    pub(crate) fn mark_stale(&mut self, entity: Entity, is_held_back: bool) {
        if self.flags(entity).is_some() {
            self.extras[entity.index() as usize][1] = 1 + u32::from(is_held_back);
        }
    }

    /// `None` unless the entity has been added.
    fn flags(&mut self, entity: Entity) -> Option<&mut u32> {
        let row = self.rows.get_mut(entity.index() as usize)?;
        (row[0] == entity.generation() && row[FLAGS] != 0).then_some(&mut row[FLAGS])
    }
}

pub(crate) fn cell(anchor: Entity, [x, y]: [i32; 2]) -> [u32; 3] {
    [anchor.index(), x.cast_unsigned(), y.cast_unsigned()]
}
