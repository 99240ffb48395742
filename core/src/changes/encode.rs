//! Encodes one entity for one session: its entry, or what has changed of it since some tick.

use super::published::{Published, Register};
use crate::ids::{NONE, Stamp};
use crate::wire::write::{self, Record, Sort};
use crate::wire::{Step, Transform};
use crate::world::World;
use crate::{Audience, ComponentKind, Schema};

/// A set of audiences: those whose components are to be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access(pub u8);

impl Access {
    pub const PUBLIC: Self = Self::of(Audience::Everyone);
    pub const SECRETS: Self = Self(Self::of(Audience::Owner).0 | Self::of(Audience::Team).0);

    #[inline]
    pub const fn of(audience: Audience) -> Self {
        Self(1 << audience as u8)
    }

    #[inline]
    pub fn is_public(self) -> bool {
        self.0 & Self::PUBLIC.0 != 0
    }

    #[inline]
    pub fn reads(self, schema: &Schema, kind: ComponentKind) -> bool {
        self.0 & Self::of(schema.components[kind.index()].audience).0 != 0
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Encoder<'a> {
    pub world: &'a World,
    pub register: &'a Register,
    pub schema: &'a Schema,
    pub step: Step,
}

impl Encoder<'_> {
    #[inline(always)]
    pub fn published(&self, index: u32) -> Published {
        self.register.get(index, self.world, self.step)
    }

    /// Starts loading what a move reads.
    #[inline]
    pub fn prefetch_move(&self, index: u32) {
        self.register.prefetch(index, self.world);
    }

    /// Starts loading what any update reads.
    #[inline]
    pub fn prefetch_changes(&self, index: u32) {
        self.prefetch_move(index);
        purview_soa::prefetch(&self.world.components[index as usize]);
    }

    /// Starts loading what an entry reads.
    #[inline]
    pub fn prefetch(&self, index: u32) {
        self.prefetch_changes(index);
        purview_soa::prefetch(&self.world.kinds[index as usize]);
        self.world.slots.prefetch(index);
    }

    /// An entry for a client that has the entity as of `baseline` or later, or that may have nothing of it.
    #[inline]
    pub fn entry(&self, out: &mut Vec<u8>, index: u32, baseline: Option<Stamp>, access: Access) {
        if let Some(baseline) = baseline {
            return self.changes(out, Sort::Returning, index, baseline, access);
        }
        let Published { parent, transform, .. } = self.published(index);
        let record = Record {
            sort: Sort::Whole {
                generation: self.world.entity(index).generation(),
                kind: self.world.kinds[index as usize],
            },
            index,
            parent: (parent != NONE).then_some(parent),
            transform: (transform != Transform::default()).then_some(transform),
        };
        let mut tail = record.write(out, self.step);
        for stored in self.world.components[index as usize].iter() {
            if stored.value.is_some() && access.reads(self.schema, stored.kind) {
                tail.component(self.schema, stored.kind, stored.value);
            }
        }
    }

    /// What has changed after `baseline`, if anything. The parent and the transform count as public.
    #[inline]
    pub fn update(&self, out: &mut Vec<u8>, index: u32, baseline: Stamp, access: Access) {
        let (published, public) = (self.published(index), access.is_public());
        if (public && published.reparented > baseline) || self.written(index, baseline, access) > baseline {
            self.changes(out, Sort::Update, index, baseline, access);
        } else if public && published.moved > baseline {
            write::movement(out, index, published.transform, self.step);
        }
    }

    /// When a component that `access` reads was last written, if that was after `baseline`. Writes to the others must not
    /// show, even in the choice of an encoding.
    #[inline]
    pub fn written(&self, index: u32, baseline: Stamp, access: Access) -> Stamp {
        if self.register.rows[index as usize].written <= baseline {
            return 0;
        }
        let readable = self.world.components[index as usize]
            .iter()
            .filter(|stored| access.reads(self.schema, stored.kind));
        readable.map(|stored| stored.written).max().unwrap_or(0)
    }

    fn changes(&self, out: &mut Vec<u8>, sort: Sort, index: u32, baseline: Stamp, access: Access) {
        let (published, public) = (self.published(index), access.is_public());
        let parent = (public && published.reparented > baseline).then_some(published.parent);
        let transform = (public && published.moved > baseline).then_some(published.transform);
        let mut tail = Record { sort, index, parent, transform }.write(out, self.step);
        if published.written > baseline {
            for stored in self.world.components[index as usize].iter() {
                if stored.written > baseline && access.reads(self.schema, stored.kind) {
                    tail.component(self.schema, stored.kind, stored.value);
                }
            }
        }
    }
}
