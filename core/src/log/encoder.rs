//! Answers for one entity what has changed of it since a stamp. Entries, re-entries and picked updates all come from here.

use purview_soa::prefetch;

use super::record::{Access, Record};
use crate::Schema;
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
    /// Whether the frame has its transform already, as a step.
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

    /// An entry for a client that has the entity as of `baseline` or later. With 0, it may have nothing of it. Gives how many
    /// of its bytes come before the components.
    #[inline]
    pub fn entry(&self, out: &mut Vec<u8>, index: u32, baseline: Stamp, access: Access) -> usize {
        let op = self.entry_op(index, baseline);
        if baseline != 0 {
            // A patch would tell more of what the entity did while it was hidden.
            return self.write(
                out,
                op,
                self.components(Pick { index, baseline, access, stepped: false }).map(whole),
            );
        }
        let all = self.world.components[index as usize].iter();
        let is_read = |stored: &Stored<'_>| stored.value.is_some() && access.reads(self.schema, stored.kind);
        self.write(out, op, all.filter(is_read).map(whole))
    }

    /// The same, given its components as an earlier entry had them.
    #[inline]
    pub fn entry_with(&self, out: &mut Vec<u8>, index: u32, baseline: Stamp, components: &[u8]) {
        self.entry_op(index, baseline).write(out, self.format).push_encoded(components);
    }

    #[inline(always)]
    fn entry_op(&self, index: u32, baseline: Stamp) -> EntityOp<'_> {
        if baseline != 0 {
            return self.op(Action::Return, Pick::public(index, baseline, false));
        }
        let Record { parent, transform, generation, kind, is_part, .. } = *self.record(index);
        EntityOp {
            action: Action::Whole { generation, kind },
            index,
            parent: (parent != NONE).then_some((parent, is_part)),
            transform: (transform != Transform::default()).then_some(transform),
            orientations: &self.world.orientations,
        }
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
        if access == Access::PUBLIC || record.secret <= record.changed() {
            return record.changed();
        }
        let secrets = self.components(Pick { index, baseline: record.changed(), access, stepped: false });
        secrets.map(|stored| stored.written).max().unwrap_or(record.changed())
    }

    /// Whether a component that `access` reads has changed after `baseline`.
    #[inline]
    pub fn reads_change(&self, index: u32, baseline: Stamp, access: Access) -> bool {
        self.components(Pick { index, baseline, access, stepped: false }).next().is_some()
    }

    /// Whether [`update`](Self::update) would add anything.
    #[inline(always)]
    pub fn has_update(&self, pick: Pick) -> bool {
        let Record { moved, reparented, written, secret, .. } = *self.record(pick.index);
        reparented.max(written).max(if pick.stepped { 0 } else { moved }) > pick.baseline
            || secret > pick.baseline && self.reads_change(pick.index, pick.baseline, pick.access)
    }

    /// Whether an entity moves in this tick, and has done nothing else that `access` reads since `baseline`. A move holds the
    /// whole pose, so such an entity needs no baseline of its own.
    #[inline(always)]
    pub fn only_moves(&self, index: u32, baseline: Stamp, access: Access) -> bool {
        self.record(index).moved == self.world.now
            && !self.has_update(Pick { index, baseline, access, stepped: true })
    }

    #[inline(always)]
    fn op(&self, action: Action, Pick { index, baseline, stepped, .. }: Pick) -> EntityOp<'_> {
        let record = self.record(index);
        let parent = (record.reparented > baseline).then_some((record.parent, record.is_part));
        EntityOp {
            action,
            index,
            parent,
            transform: (record.moved > baseline && !stepped).then_some(record.transform),
            orientations: &self.world.orientations,
        }
    }

    /// The components that a pick reads, and that have changed after its baseline.
    #[inline(always)]
    pub(super) fn components(&self, pick: Pick) -> impl Iterator<Item = Stored<'_>> {
        let Pick { index, baseline, access, .. } = pick;
        let record = self.record(index);
        let any = record.written.max(if access == Access::PUBLIC { 0 } else { record.secret }) > baseline;
        let all = self.world.components[index as usize].iter_if(any);
        all.filter(move |stored| stored.written > baseline && access.reads(self.schema, stored.kind))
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
