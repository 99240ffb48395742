//! How a game reads one entity of a replica.

use std::fmt;

use bytemuck::Pod;

use super::Store;
use super::records::Record;
use crate::{Component, ComponentKind, Entity, EntityKind, Senses, Tick};

/// An entity in a [`Replica`](crate::Replica).
#[derive(Clone, Copy)]
pub struct ReplicaEntity<'a> {
    pub(super) record: &'a Record,
    pub(super) store: &'a Store,
}

impl<'a> ReplicaEntity<'a> {
    /// Its handle, the same as on the server.
    pub fn id(&self) -> Entity {
        self.record.node().id
    }

    /// Whether it is a map, a grid or neither.
    pub fn kind(&self) -> EntityKind {
        self.record.node().kind
    }

    /// Whether it is present. If not, it is detached, and the other methods give its state when it was last seen.
    pub fn is_present(&self) -> bool {
        self.record.node().present
    }

    /// Its parent.
    pub fn parent(&self) -> Option<Entity> {
        self.record.node().parent
    }

    /// Whether it is a [part](crate::Server::set_part) of its parent.
    pub fn is_part(&self) -> bool {
        self.record.node().is_part
    }

    /// The senses by which the session's viewers have it, or `None` unless the server [reports](crate::Config::report_senses) them.
    /// They are none for a map or a grid, and for what is present only because it is forced or overridden. Like its links,
    /// they are as of the replica's own tick.
    pub fn senses(&self) -> Option<Senses> {
        self.store.reports_senses.then_some(self.record.node().sensed.senses)
    }

    /// Whether only [vague senses](crate::Config::vague_senses) find it. Its position is then rounded to their step, its rotation is
    /// 0, and it has no present children.
    pub fn is_vague(&self) -> bool {
        self.record.node().sensed.is_vague
    }

    /// Its position in its parent's coordinates.
    pub fn position(&self) -> [f32; 3] {
        self.store.up.swap_axes(self.store.format.position(self.record.pose.unwrap_or_default().transform))
    }

    /// Its rotation about the up axis, in radians. Of an orientation, that is what is left without the tilt.
    pub fn rotation(&self) -> f32 {
        self.store.format.rotation(self.record.pose.unwrap_or_default()).yaw(self.store.up)
    }

    /// Its orientation or its rotation within its parent, as a unit quaternion `[x, y, z, w]`. Rounding may negate all four,
    /// which is the same orientation.
    pub fn orientation(&self) -> [f32; 4] {
        self.store.format.rotation(self.record.pose.unwrap_or_default()).quaternion(self.store.up)
    }

    /// The latest tick at which it is known to have had exactly this state. That is the replica's own tick, unless it is
    /// detached, or there are rates, or a byte budget is holding updates back. Then it is the tick of its last update,
    /// or of that of any entity with which it is joined as a part. Its links are always those of the replica's own tick.
    pub fn tick(&self) -> Tick {
        match self.is_present() {
            true => self.store.records.root_of(self.record).tick.max(self.store.last_complete_tick),
            false => self.record.tick,
        }
    }

    /// The value of a component.
    pub fn get<T: Pod>(&self, component: Component<T>) -> Option<T> {
        bytemuck::try_pod_read_unaligned(self.bytes(component.kind())?).ok()
    }

    /// The bytes of a component.
    pub fn bytes(&self, kind: ComponentKind) -> Option<&'a [u8]> {
        self.record.component(kind)
    }

    /// The entities that it links to by a [kind of link](crate::Schema::link_component). While it is present, the server sends only
    /// those that are present too.
    pub fn links(&self, kind: ComponentKind) -> &'a [Entity] {
        self.record.links.get(kind)
    }

    /// Its components but for links, by kind.
    pub fn components(&self) -> impl Iterator<Item = (ComponentKind, &'a [u8])> + use<'a> {
        self.record.components.iter().map(|(kind, value)| (*kind, &value[..]))
    }
}

impl fmt::Debug for ReplicaEntity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ReplicaEntity").field(&self.id()).finish()
    }
}
