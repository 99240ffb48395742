//! One entity as the server has it.

use std::fmt;

use bytemuck::Pod;

use crate::chunks::is;
use crate::ids::NONE;
use crate::pose::Rotation;
use crate::wire::{Format, Orientation, SentPose};
use crate::world::{Traits, pin};
use crate::{
    Audience, Component, ComponentKind, Entity, EntityKind, Group, Mask, Server, Session, Signal, Target,
};

/// An entity on a [`Server`].
#[derive(Clone, Copy)]
pub struct EntityRef<'a> {
    pub(super) server: &'a Server,
    pub(super) index: u32,
}

impl<'a> EntityRef<'a> {
    fn traits(&self) -> &Traits {
        &self.server.world.traits[self.index as usize]
    }

    /// Its handle.
    pub fn id(&self) -> Entity {
        self.server.world.entity(self.index)
    }

    /// Whether it is a map, a grid or neither.
    pub fn kind(&self) -> EntityKind {
        self.server.world.kinds[self.index as usize]
    }

    /// The game's own id for it.
    pub fn tag(&self) -> u64 {
        self.server.world.tags[self.index as usize]
    }

    /// Its parent.
    pub fn parent(&self) -> Option<Entity> {
        let parent = self.server.world.tree.parent(self.index);
        (parent != NONE).then(|| self.server.world.entity(parent))
    }

    /// Its children, the latest first.
    pub fn children(&self) -> impl Iterator<Item = Entity> + use<'a> {
        let world = &self.server.world;
        world.tree.children(self.index).map(|child| world.entity(child))
    }

    /// Its position in its parent's coordinates.
    pub fn position(&self) -> [f32; 3] {
        self.server.config.up.swap_axes(self.server.world.position(self.index))
    }

    /// Its position as a replica would hold it, after rounding.
    pub fn sent_position(&self) -> [f32; 3] {
        let format = Format::of(&self.server.config);
        self.server
            .config
            .up
            .swap_axes(format.position(format.encoder()(self.server.world.position(self.index), 0.0)))
    }

    /// Its rotation as a replica would hold it, after rounding.
    pub fn sent_rotation(&self) -> f32 {
        self.rounded_rotation().yaw(self.server.config.up)
    }

    /// Its orientation as a replica would hold it, after rounding.
    pub fn sent_orientation(&self) -> [f32; 4] {
        self.rounded_rotation().quaternion(self.server.config.up)
    }

    fn rounded_rotation(&self) -> Rotation {
        let (format, world) = (Format::of(&self.server.config), &self.server.world);
        let transform = format.encoder()([0.0; 3], world.placements[self.index as usize].rotation);
        let orientation = match world.rotation(self.index) {
            Rotation::Yaw(_) => Orientation::default(),
            Rotation::Full(quaternion) => format.round_orientation(quaternion),
        };
        format.rotation(SentPose { transform, orientation })
    }

    /// Its rotation about the up axis, in radians. Of an orientation, that is what is left without the tilt.
    pub fn rotation(&self) -> f32 {
        self.server.world.rotation(self.index).yaw(self.server.config.up)
    }

    /// Its orientation or its rotation within its parent, as a unit quaternion `[x, y, z, w]`.
    pub fn orientation(&self) -> [f32; 4] {
        self.server.world.rotation(self.index).quaternion(self.server.config.up)
    }

    /// Its map and its true position there, or `None` in null space.
    pub fn map_position(&self) -> Option<(Entity, [f32; 3])> {
        let world = &self.server.world;
        world
            .true_position(self.index)
            .map(|(map, position)| (world.entity(map), world.up.swap_axes(position)))
    }

    /// Its own mask.
    pub fn mask(&self) -> Mask {
        self.traits().mask
    }

    /// Its own mask with those of its ancestors.
    pub fn effective_mask(&self) -> Mask {
        self.server.world.effective_mask(self.index)
    }

    /// Its own signal.
    pub fn signal(&self) -> Option<Signal> {
        self.server.world.signal(self.index)
    }

    /// Its tier in the last tick, from 0 to 4, if it was in a chunk.
    pub fn tier(&self) -> Option<usize> {
        let derived = self.server.chunks.derived(self.index);
        derived.is(is::LOCATED).then(|| derived.tier())
    }

    /// Its extent.
    pub fn extent(&self) -> f32 {
        self.traits().extent
    }

    /// Whether it is itself concealed.
    pub fn is_concealed(&self) -> bool {
        self.traits().concealed
    }

    /// Whether it is marked as a part of its parent.
    pub fn is_part(&self) -> bool {
        self.traits().part
    }

    /// Its owner, or else that of its nearest ancestor with one.
    pub fn owner(&self) -> Option<Session> {
        self.server.world.owner(self.index)
    }

    /// Its team, or else that of its nearest ancestor with one.
    pub fn team(&self) -> Option<Group> {
        self.server.world.team(self.index)
    }

    /// The audience to which it is itself limited.
    pub fn audience(&self) -> Audience {
        self.traits().audience
    }

    /// Those for whom it is forced, sorted.
    pub fn forced_for(&self) -> Vec<Target> {
        self.pinned_for(pin::FORCE)
    }

    /// Those for whom it is overridden, sorted.
    pub fn overridden_for(&self) -> Vec<Target> {
        self.pinned_for(pin::OVERRIDE)
    }

    /// Those for whom it has a limited override, sorted.
    pub fn limited_overrides(&self) -> Vec<Target> {
        self.pinned_for(pin::LIMITED)
    }

    /// The groups for which it is a [viewer](Server::add_group_viewer), sorted.
    pub fn viewer_for(&self) -> Vec<Group> {
        let group = |target| if let Target::Group(group) = target { Some(group) } else { None };
        self.pinned_for(pin::GROUP_VIEWER).into_iter().filter_map(group).collect()
    }

    /// The group viewers that had it in view in the last tick, each after its group, sorted. This looks at every one of them.
    pub fn seen_by(&self) -> Vec<(Group, Entity)> {
        let Server { world, chunks, shared, .. } = self.server;
        let derived = Some(chunks.derived(self.index)).filter(|derived| derived.is(is::LOCATED));
        let viewers = derived.into_iter().flat_map(|derived| shared.group_viewers_of(derived.address));
        let mut viewers = Vec::from_iter(viewers.map(|(group, viewer)| (group, world.entity(viewer))));
        viewers.sort_unstable();
        viewers
    }

    fn pinned_for(&self, sort: u32) -> Vec<Target> {
        let pins = &self.server.world.pins;
        let mut targets = pins.targets(self.index).to_vec();
        targets.retain(|&target| pins.get(target, self.index) & sort != 0);
        targets.sort_unstable();
        targets
    }

    /// The value of a component.
    pub fn get<T: Pod>(&self, component: Component<T>) -> Option<T> {
        bytemuck::try_pod_read_unaligned(self.bytes(component.kind())?).ok()
    }

    /// The bytes of a component.
    pub fn bytes(&self, kind: ComponentKind) -> Option<&'a [u8]> {
        self.server.world.components[self.index as usize].get(kind)
    }

    /// All the entities that it links to by a kind of link.
    pub fn links(&self, kind: ComponentKind) -> &'a [Entity] {
        self.server.world.links.get(self.index, kind)
    }

    /// All its components but for links, by kind, whatever their audience.
    pub fn components(&self) -> impl Iterator<Item = (ComponentKind, &'a [u8])> + use<'a> {
        self.server.world.components[self.index as usize].values()
    }
}

impl fmt::Debug for EntityRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EntityRef").field(&self.id()).finish()
    }
}
