//! Applies the components of an op to a record, and tells which of them that has changed.

use smallvec::SmallVec;

use super::kinds::Kinds;
use super::records::{Record, counted_bytes};
use crate::wire::{Fields, Value};
use crate::{Change, ComponentKind};

pub(super) struct Writer<'a> {
    pub record: &'a mut Record,
    pub kinds: &'a Kinds,
    /// The size of all the replica's components.
    pub bytes: &'a mut usize,
    pub changes: &'a mut SmallVec<[Change; 4]>,
}

impl Writer<'_> {
    #[inline]
    pub fn update(&mut self, fields: Fields<'_>) {
        for (kind, value) in self.kinds.known(fields) {
            self.change(kind, value);
        }
    }

    /// Like [`update`](Self::update), and removes the components that the op lacks.
    pub fn replace(&mut self, fields: Fields<'_>) {
        let mut lacking =
            SmallVec::<[_; 8]>::from_iter(self.record.components.iter().map(|&(kind, _)| Some(kind)));
        for at in self.kinds.known(fields).filter_map(|(kind, _)| self.record.find(kind).ok()) {
            lacking[at] = None;
        }
        lacking.into_iter().flatten().for_each(|kind| self.change(kind, Value::Removed));
        self.update(fields);
    }

    /// Applies a whole entity and an update of it as one, so that only what differs in the end is reported.
    pub fn replace_and_update(&mut self, whole: Fields<'_>, update: Fields<'_>) {
        let (before, id, count) = (self.record.clone(), self.record.node().id, self.changes.len());
        self.replace(whole);
        self.update(update);
        self.changes.truncate(count);
        let removed = before.components.iter().filter(|&&(kind, _)| self.record.component(kind).is_none());
        self.changes.extend(removed.map(|&(kind, _)| Change::ComponentRemoved(id, kind)));
        let set =
            self.record.components.iter().filter(|(kind, value)| before.component(*kind) != Some(value));
        self.changes.extend(set.map(|&(kind, _)| Change::ComponentSet(id, kind)));
    }

    #[inline]
    fn change(&mut self, kind: ComponentKind, value: Value<'_>) {
        let (id, found, components) =
            (self.record.node().id, self.record.find(kind), &mut self.record.components);
        let before = found.map_or(0, |at| counted_bytes(components[at].1.len()));
        match (found, value) {
            (Ok(at), Value::Whole(value)) if components[at].1[..] == *value => return,
            (Ok(at), Value::Whole(value)) => components[at].1 = value.into(),
            (Err(at), Value::Whole(value)) => components.insert(at, (kind, value.into())),
            // An earlier op of the same frame may have changed the length that the check saw.
            (Ok(at), Value::Patch(patch)) => {
                if !patch.fits(components[at].1.len()) || !patch.apply(&mut components[at].1) {
                    return;
                }
            }
            (Ok(at), Value::Removed) => {
                components.remove(at);
                *self.bytes -= before;
                return self.changes.push(Change::ComponentRemoved(id, kind));
            }
            (Err(_), Value::Removed | Value::Patch(_)) => return,
        }
        let (Ok(at) | Err(at)) = found;
        *self.bytes = *self.bytes + counted_bytes(components[at].1.len()) - before;
        self.changes.push(Change::ComponentSet(id, kind));
    }
}
