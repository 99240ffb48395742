//! Answers for one entity what has changed of it since a stamp. Entries, re-entries and picked updates all come from here.

use purview_soa::prefetch;

use super::record::Record;
use super::vague_moves::VagueMoves;
use crate::Schema;
use crate::access::Access;
use crate::ids::{NONE, Stamp};
use crate::wire::write::{Action, ComponentOp, EntityOp};
use crate::wire::{Format, Hunks, Transform};
use crate::world::{Stored, World};

/// An update that is put together for one session, from one entity's record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    pub index: u32,
    /// The client has the entity as of this tick or a later one.
    pub baseline: Stamp,
    pub access: Access,
    /// Whether the frame has its transform already, as a step. That is never so under a restricted access.
    pub stepped: bool,
}

impl Pick {
    #[inline]
    pub(super) fn public(index: u32, baseline: Stamp, stepped: bool) -> Self {
        Self { index, baseline, access: Access::PUBLIC, stepped }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Encoder<'a> {
    pub world: &'a World,
    pub records: &'a [Record],
    pub vague_moves: &'a VagueMoves,
    pub schema: &'a Schema,
    pub format: Format,
}

impl Encoder<'_> {
    #[inline]
    pub fn record(&self, index: u32) -> &Record {
        &self.records[index as usize]
    }

    /// Starts loading what is kept in columns for an entity.
    #[inline]
    pub fn prefetch(&self, index: u32) {
        prefetch(self.record(index));
        prefetch(&self.world.components[index as usize]);
    }

    /// Starts loading its components, which is best done a while after [`prefetch`](Self::prefetch).
    #[inline]
    pub fn prefetch_components(&self, index: u32) {
        self.world.components[index as usize].prefetch();
    }

    /// An entry for a client that has the entity as of `baseline` or later, with the same components readable. With 0, it may have
    /// nothing of it. Gives how many of its bytes come before the components.
    #[inline]
    pub fn entry(&self, out: &mut Vec<u8>, index: u32, baseline: Stamp, access: Access) -> usize {
        let op = self.entry_op(index, baseline, access);
        if baseline != 0 {
            // A patch would tell more of what the entity did while it was hidden.
            return self.write(
                out,
                op,
                self.components(Pick { index, baseline, access, stepped: false }).map(whole),
            );
        }
        let all = self.world.components[index as usize].iter();
        self.write(
            out,
            op,
            all.filter(|stored| stored.value.is_some() && self.reads(access, stored)).map(whole),
        )
    }

    /// The same for a client that `had` another access, which it has lost at the tick `lost`. Every kind that it may no longer read
    /// is removed, since whether the entity has one is now a secret.
    #[inline(never)]
    pub fn entry_after(&self, out: &mut Vec<u8>, pick: Pick, (had, lost): (Access, Stamp)) -> usize {
        let (Pick { index, baseline, access, .. }, classes) = (pick, &self.world.classes);
        let mut all = self.world.components[index as usize].iter().peekable();
        let ops = self.schema.components().zip(&self.schema.components).filter_map(|((kind, _), info)| {
            let stored = all.next_if(|stored| stored.kind == kind);
            match (classes.reads(had, kind), classes.reads(access, kind)) {
                (true, true) => stored.filter(|stored| stored.written > baseline).map(whole),
                (false, true) => {
                    stored.filter(|stored| stored.value.is_some() || stored.written > lost).map(whole)
                }
                (true, false) if !info.holds_links => Some(ComponentOp { kind, value: None, hunks: None }),
                _ => None,
            }
        });
        self.write(out, self.entry_op(index, baseline, access), ops)
    }

    /// Either of those, given its components as an earlier entry had them.
    #[inline]
    pub fn entry_with(
        &self,
        out: &mut Vec<u8>,
        Pick { index, baseline, access, .. }: Pick,
        components: &[u8],
    ) {
        self.entry_op(index, baseline, access).write(out, self.format).push_encoded(components);
    }

    #[inline(always)]
    fn entry_op(&self, index: u32, baseline: Stamp, access: Access) -> EntityOp<'_> {
        if baseline != 0 {
            return self.op(Action::Return, Pick { index, baseline, access, stepped: false });
        }
        let (Record { parent, generation, kind, is_part, .. }, (transform, _)) =
            (*self.record(index), self.pose(index, access));
        EntityOp {
            action: Action::Whole { generation, kind },
            index,
            parent: (parent != NONE).then_some((parent, is_part)),
            transform: (transform != Transform::default()).then_some(transform),
            orientations: &self.world.orientations,
        }
    }

    /// An entity's transform as it travels under some access, and when that last changed.
    #[inline(always)]
    pub fn pose(&self, index: u32, access: Access) -> (Transform, Stamp) {
        let Record { transform, moved, .. } = *self.record(index);
        if access.sensed().is_vague { self.vague_pose(index, access) } else { (transform, moved) }
    }

    #[inline(never)]
    fn vague_pose(&self, index: u32, access: Access) -> (Transform, Stamp) {
        let sense = self.world.classes.vague_sense(access);
        let (place, moved) = sense.map(|sense| self.vague_moves.get(sense, index)).unwrap_or_default();
        (self.format.encoder()(place, 0.0), moved)
    }

    #[inline(always)]
    fn reads(&self, access: Access, stored: &Stored<'_>) -> bool {
        self.world.classes.reads(access, stored.kind)
    }

    /// What has changed after the pick's baseline, if anything has. Gives how many of its bytes come before the components.
    #[inline(never)]
    pub fn update(&self, out: &mut Vec<u8>, pick: Pick) -> usize {
        if self.has_update(pick) {
            self.write(
                out,
                self.op(Action::Update, pick),
                self.components(pick).map(|stored| since(stored, pick.baseline)),
            )
        } else {
            0
        }
    }

    /// The same, given its components as an earlier update had them.
    #[inline]
    pub fn update_with(&self, out: &mut Vec<u8>, pick: Pick, components: &[u8]) -> usize {
        let start = out.len();
        if self.has_update(pick) {
            self.op(Action::Update, pick).write(out, self.format).push_encoded(components);
        }
        out.len() - start - components.len()
    }

    /// How many bytes [`update`](Self::update) would add.
    #[inline(always)]
    pub fn update_len(&self, pick: Pick) -> usize {
        if self.has_update(pick) { self.measure(pick) } else { 0 }
    }

    /// The length of an update that is not empty.
    fn measure(&self, pick: Pick) -> usize {
        let components = self
            .components(pick)
            .map(|stored| since(stored, pick.baseline).len(self.schema, self.format.protocol));
        self.op(Action::Update, pick).len(self.format) + components.sum::<usize>()
    }

    /// Whether an update takes more than about `limit` bytes. Few entities are so large that it has to be measured.
    #[inline]
    pub(super) fn is_longer(&self, pick: Pick, limit: usize) -> bool {
        self.record(pick.index).written > pick.baseline
            && self.world.components[pick.index as usize].size() > limit
            && self.update_len(pick) > limit
    }

    /// When anything that `access` reads of an entity last changed. Other writes must not show, even in a choice of order.
    #[inline]
    pub fn changed(&self, index: u32, access: Access) -> Stamp {
        let record = self.record(index);
        if access.is_restricted() {
            return self.changed_when_restricted(index, access);
        }
        if access.is_public() || record.secret <= record.changed() {
            return record.changed();
        }
        let secrets = self.components(Pick { index, baseline: record.changed(), access, stepped: false });
        secrets.map(|stored| stored.written).max().unwrap_or(record.changed())
    }

    /// The same without the record's stamps, which such an access may not go by.
    #[inline(never)]
    fn changed_when_restricted(&self, index: u32, access: Access) -> Stamp {
        let (_, moved) = self.pose(index, access);
        let read = self.world.components[index as usize].iter().filter(|stored| self.reads(access, stored));
        read.fold(moved.max(self.record(index).reparented), |latest, stored| latest.max(stored.written))
    }

    /// Whether a component that `access` reads has changed after `baseline`.
    #[inline]
    pub fn reads_change(&self, index: u32, baseline: Stamp, access: Access) -> bool {
        self.components(Pick { index, baseline, access, stepped: false }).next().is_some()
    }

    /// Whether [`update`](Self::update) would add anything.
    #[inline(always)]
    pub fn has_update(&self, pick: Pick) -> bool {
        if pick.access.is_restricted() {
            return self.has_restricted_update(pick);
        }
        let Record { moved, reparented, written, secret, .. } = *self.record(pick.index);
        reparented.max(written).max(if pick.stepped { 0 } else { moved }) > pick.baseline
            || secret > pick.baseline && self.reads_change(pick.index, pick.baseline, pick.access)
    }

    #[inline(never)]
    fn has_restricted_update(&self, Pick { index, baseline, access, stepped }: Pick) -> bool {
        let moved = if stepped { 0 } else { self.pose(index, access).1 };
        moved.max(self.record(index).reparented) > baseline || self.reads_change(index, baseline, access)
    }

    /// Whether an entity moves in this tick, and has done nothing else that `access` reads since `baseline`. A move holds the
    /// whole pose, so such an entity needs no baseline of its own.
    #[inline(always)]
    pub fn only_moves(&self, index: u32, baseline: Stamp, access: Access) -> bool {
        self.record(index).moved == self.world.now
            && !access.is_restricted()
            && !self.has_update(Pick { index, baseline, access, stepped: true })
    }

    #[inline(always)]
    fn op(&self, action: Action, Pick { index, baseline, access, stepped }: Pick) -> EntityOp<'_> {
        let (record, (transform, moved)) = (self.record(index), self.pose(index, access));
        let parent = (record.reparented > baseline).then_some((record.parent, record.is_part));
        EntityOp {
            action,
            index,
            parent,
            transform: (moved > baseline && !stepped).then_some(transform),
            orientations: &self.world.orientations,
        }
    }

    /// The components that a pick reads, and that have changed after its baseline.
    #[inline(always)]
    pub(super) fn components(&self, pick: Pick) -> impl Iterator<Item = Stored<'_>> {
        let Pick { index, baseline, access, .. } = pick;
        let record = self.record(index);
        let any = record.written.max(if access.is_public() { 0 } else { record.secret }) > baseline;
        let all = self.world.components[index as usize].iter_if(any);
        all.filter(move |stored| stored.written > baseline && self.reads(access, stored))
    }

    /// Gives how many bytes come before the components.
    #[inline(always)]
    fn write<'s>(
        &self,
        out: &mut Vec<u8>,
        op: EntityOp<'_>,
        components: impl Iterator<Item = ComponentOp<'s>>,
    ) -> usize {
        let start = out.len();
        let mut writer = op.write(out, self.format);
        let head = writer.end() - start;
        for component in components {
            writer.push(self.schema, &component);
        }
        head
    }
}

#[inline(always)]
fn whole(Stored { kind, value, .. }: Stored<'_>) -> ComponentOp<'_> {
    ComponentOp { kind, value, hunks: None }
}

/// A component that has changed after `baseline`, as a patch if that is known and shorter.
#[inline(always)]
fn since(stored: Stored<'_>, baseline: Stamp) -> ComponentOp<'_> {
    let hunks =
        stored.edits.after(baseline).and_then(|changes| Hunks::covering(changes, stored.value?.len()));
    ComponentOp { hunks, ..whole(stored) }
}
