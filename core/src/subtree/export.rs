//! Copies a subtree out of a server.

use super::{Contents, Kind, Limit, Node, Pin, Subtree, Turn, Whom};
use crate::ids::NONE;
use crate::pose::Rotation;
use crate::world::{Traits, pin};
use crate::{Audience, ComponentKind, Entity, EntityKind, Observer, Result, Server, Target};

/// Moving entities between servers, with the feature `serde`.
impl Server {
    /// A copy of an entity and its descendants, with all that the game has said of them: poses, components, links, settings, walls,
    /// viewers, forces and overrides. To move them, [`import`](Self::import) that and despawn them here.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let wielded = schema.link_component("wielded", Audience::Everyone)?;
    /// let [mut west, mut east] = [(); 2].map(|()| Server::new(Config::station(), schema.clone()).unwrap());
    /// let (west_map, east_map) = (west.spawn_map()?, east.spawn_map()?);
    /// let knight = west.spawn(west_map, [99.0, 0.0])?;
    /// let sword = west.spawn(knight, [0.0, 0.0])?;
    /// west.set_links(knight, wielded, &[sword])?;
    ///
    /// let bytes = west.export(knight)?.to_bytes();
    /// west.despawn(knight)?;
    ///
    /// let new = east.import(&Subtree::from_bytes(&bytes)?, Some(east_map), &Handles::default())?.entities;
    /// assert_eq!(east.entity(new[0])?.links(wielded), [new[1]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn export(&self, root: Entity) -> Result<Subtree> {
        let mut used = Vec::new();
        let mut number = |kind: ComponentKind| {
            used.iter().position(|&other| other == kind).unwrap_or_else(|| {
                used.push(kind);
                used.len() - 1
            }) as u16
        };
        let indices = self.world.tree.subtree(self.world.index(root)?);
        let nodes = indices.map(|index| self.node(index, &mut number)).collect::<Result<_>>()?;
        let infos = used.iter().map(|kind| &self.schema.components[kind.index()]);
        Ok(Subtree(Contents { kinds: infos.map(|info| (info.name.clone(), info.version)).collect(), nodes }))
    }

    fn node(&self, index: u32, number: &mut impl FnMut(ComponentKind) -> u16) -> Result<Node> {
        let (world, row, id) = (&self.world, index as usize, self.world.entity(index));
        let Traits { mask, extent, owner, team, audience, priority, anchored, concealed, part, .. } =
            world.traits[row];
        let (parent, links) =
            (world.tree.parent(index), world.links.of(index).into_iter().flat_map(|lists| lists.iter()));
        Ok(Node {
            id: id.to_bits(),
            parent: if parent == NONE { Entity::NONE } else { world.entity(parent) }.to_bits(),
            kind: match world.kinds[row] {
                EntityKind::Plain => Kind::Plain,
                EntityKind::Map => Kind::Map,
                EntityKind::Grid => Kind::Grid,
            },
            tag: world.tags[row],
            position: world.up.swap_axes(world.position(index)),
            turn: match world.rotation(index) {
                Rotation::Yaw(angle) => Turn::Rotation(angle),
                Rotation::Full(quaternion) => Turn::Orientation(quaternion),
            },
            mask: mask.0,
            signal: world.signal(index).map(|signal| signal.0),
            extent,
            importance: world.importance[row],
            priority,
            anchored,
            concealed,
            part,
            owner: owner.map(|owner| owner.to_bits()),
            team: team.map(|team| team.to_bits()),
            audience: match audience {
                Audience::Everyone => Limit::Everyone,
                Audience::Owner => Limit::Owner,
                Audience::Team => Limit::Team,
            },
            values: world.components[row]
                .values()
                .map(|(kind, value)| (number(kind), value.into()))
                .collect(),
            links: links
                .map(|(kind, targets)| {
                    (number(kind), targets.iter().map(|target| target.to_bits()).collect())
                })
                .collect(),
            pins: self.pins(id, number)?,
            tiles: self.walls(id)?,
            boxes: self.boxes(id)?.into_iter().map(|(_, corners)| corners).collect(),
        })
    }

    fn pins(&self, id: Entity, number: &mut impl FnMut(ComponentKind) -> u16) -> Result<Vec<Pin>> {
        let (index, mut targets) = (id.index(), self.world.pins.targets(id.index()).to_vec());
        let shared =
            |observer, whom| self.shared.settings(observer, index).map(|viewer| Pin::Viewer(whom, viewer));
        let mut pins = Vec::from_iter(shared(Observer::Watcher, Whom::Everyone));
        targets.sort_unstable();
        for target in targets {
            let whom = match target {
                Target::Everyone => Whom::Everyone,
                Target::Group(group) => {
                    pins.extend(shared(Observer::Group(group), Whom::Group(group.to_bits())));
                    Whom::Group(group.to_bits())
                }
                Target::Session(session) => {
                    let (bits, session) = (session.to_bits(), self.session(session)?);
                    let on_it = |(entity, viewer)| (entity == id).then_some(viewer);
                    pins.extend(session.own().and_then(on_it).map(|viewer| Pin::Own(bits, viewer)));
                    let camera = session.cameras().into_iter().find_map(on_it);
                    pins.extend(camera.map(|viewer| Pin::Viewer(Whom::Session(bits), viewer)));
                    Whom::Session(bits)
                }
            };
            let sorts = self.world.pins.get(target, index);
            pins.extend((sorts & pin::FORCE != 0).then_some(Pin::Force(whom)));
            pins.extend((sorts & pin::OVERRIDE != 0).then_some(Pin::Override(whom)));
            if sorts & pin::LIMITED != 0 {
                let kinds = self.schema.components().map(|(kind, _)| kind);
                let listed = kinds.filter(|&kind| self.world.classes.is_listed(sorts, kind));
                pins.push(Pin::Limited(whom, listed.map(&mut *number).collect()));
            }
        }
        Ok(pins)
    }
}
