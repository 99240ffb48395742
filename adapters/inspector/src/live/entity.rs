//! Says all that a server knows of one entity.

use std::iter;

use purview::{Audience, Entity, EntityKind, EntityRef, Presence, Reason, Sense, SessionRef};

use super::Live;
use crate::description::{Description, Reading, Settings, Verdict};
use crate::link::{Link, List, phrase};
use crate::value;

impl<'a> Live<'a> {
    pub(super) fn description(
        &self,
        entity: EntityRef<'a>,
        picked: Option<SessionRef<'a>>,
        limit: usize,
    ) -> Description {
        let (server, id) = (self.server, entity.id());
        let sees_through_it = |session: &SessionRef<'_>| {
            session.own().into_iter().chain(session.cameras()).any(|(viewer, _)| viewer == id)
        };
        let of_kind = |kind| (entity.bytes(kind), entity.links(kind), server.schema().type_name(kind));
        Description {
            link: self.link(id),
            tag: Some(entity.tag().to_string()),
            parents: self.lineage(entity).skip(1).map(|parent| self.link(parent.id())).collect(),
            children: List::new(limit, entity.children(), |child| self.link(child)),
            position: entity.map_position().map(|(_, position)| position),
            tier: entity.tier(),
            viewer_of: List::new(limit, server.sessions().filter(sees_through_it), |session| {
                self.session_link(session.id())
            }),
            holders: List::new(limit, server.holders(id).into_iter().flatten(), |session| {
                self.session_link(session)
            }),
            components: value::components(server.schema(), limit, of_kind, |target| self.link(target)),
            verdict: picked.and_then(|session| self.verdict(session, entity, limit)),
            settings: Some(self.settings(entity, limit)),
            history: None,
        }
    }

    /// An entity and then its ancestors.
    fn lineage(&self, entity: EntityRef<'a>) -> impl Iterator<Item = EntityRef<'a>> {
        iter::successors(Some(entity), |child| self.server.entity(child.parent()?).ok())
    }

    fn settings(&self, entity: EntityRef<'a>, limit: usize) -> Settings {
        let targets = |targets| List::new(limit, targets, |target| self.target(target));
        let height =
            entity.map_position().map(|(_, position)| self.server.config().up.swap_axes(position)[2]);
        let [floor, ceiling] = self.headroom(entity).map(|distance| Some(height? + distance?));
        Settings {
            mask: self.layer_names(entity.effective_mask()),
            signal: entity.signal().map(|signal| Sense::all().map(|sense| signal.radius(sense)).collect()),
            extent: entity.extent(),
            concealed: entity.is_concealed(),
            limited_to: match entity.audience() {
                Audience::Owner => Some("its owner"),
                Audience::Team => Some("its team"),
                _ => None,
            },
            owner: entity.owner().map(|owner| self.session_link(owner)),
            team: entity.team().map(Link::group),
            forced_for: targets(entity.forced_for()),
            overridden_for: targets(entity.overridden_for()),
            limited_overrides: targets(entity.limited_overrides()),
            sees_for: List::new(limit, entity.viewer_for(), Link::group),
            seen_by: List::new(limit, entity.seen_by(), |(group, viewer)| {
                phrase("@ for @", [self.link(viewer).into(), Link::group(group).into()])
            }),
            height,
            floor,
            ceiling,
        }
    }

    /// How far up from an entity the nearest box under it is, and the nearest over it, on its own map or grid.
    fn headroom(&self, entity: EntityRef<'a>) -> [Option<f32>; 2] {
        let (up, mut nearest) = (self.server.config().up, [None::<f32>; 2]);
        let Some(top) = self.lineage(entity).take_while(|above| above.kind() == EntityKind::Plain).last()
        else {
            return nearest;
        };
        let [x, y, height] = up.swap_axes(top.position());
        for (_, corners) in
            top.parent().and_then(|anchor| self.server.boxes(anchor).ok()).into_iter().flatten()
        {
            let [least, most] = corners.map(|corner| up.swap_axes(corner));
            let is_in_line = (least[0]..=most[0]).contains(&x) && (least[1]..=most[1]).contains(&y);
            let (side, distance) = match is_in_line {
                true if most[2] <= height => (0, most[2] - height),
                true if least[2] > height => (1, least[2] - height),
                _ => continue,
            };
            nearest[side] = nearest[side].filter(|known| known.abs() < distance.abs()).or(Some(distance));
        }
        nearest
    }

    fn verdict(&self, session: SessionRef<'a>, entity: EntityRef<'a>, limit: usize) -> Option<Verdict> {
        let (server, id) = (self.server, entity.id());
        let explanation = server.explain(session.id(), id).ok()?;
        let kinds = server.schema().components().map(|(kind, _)| kind).filter(|&kind| {
            explanation.presence == Presence::Present
                && (entity.bytes(kind).is_some() || !entity.links(kind).is_empty())
        });
        let readings = kinds.filter_map(|kind| server.explain_component(session.id(), id, kind).ok());
        let stale = session.stale().into_iter().find(|stale| stale.entity == id);
        Some(Verdict {
            session: self.session_link(session.id()),
            state: match explanation.presence {
                Presence::Present => "present",
                _ if explanation.reason.shows() => "waiting",
                Presence::Detached => "detached",
                Presence::Unknown => "hidden",
            },
            reason: explanation.reason.to_string(),
            phrase: self.reason(&explanation.reason, entity),
            period: explanation.period.filter(|_| !server.config().rates.is_empty()),
            stale: stale.map(|stale| (stale.ticks, stale.is_held_back)),
            senses: session.senses(id).map(|senses| senses.iter().map(Sense::index).collect()),
            vague_position: session.vague_position(id),
            readings: List::new(limit, readings, |each| Reading {
                read: each.reason.reads(),
                phrase: self.component_reason(&each.reason, id),
                name: each.name,
            }),
            ..self.evidence(&explanation.reason, entity)
        })
    }

    /// What the map draws for a reason.
    fn evidence(&self, reason: &Reason, entity: EntityRef<'a>) -> Verdict {
        let seen_from =
            |viewer: Option<Entity>| Verdict { viewer: viewer.map(Entity::index), ..Verdict::default() };
        match *reason {
            Reason::Wall { viewer, anchor, tile, .. } => {
                Verdict { wall: Some((anchor.index(), tile)), ..seen_from(Some(viewer)) }
            }
            Reason::Occluded { viewer, anchor, wall, .. } => {
                let found = self.server.boxes(anchor).into_iter().flatten().find(|&(other, _)| other == wall);
                let corners =
                    found.map(|(_, corners)| corners.map(|corner| self.server.config().up.swap_axes(corner)));
                Verdict {
                    obstacle: corners.map(|corners| (anchor.index(), corners)),
                    ..seen_from(Some(viewer))
                }
            }
            Reason::Sensed { viewer, .. }
            | Reason::TooFaint { viewer, .. }
            | Reason::Filtered { viewer, .. } => seen_from(Some(viewer)),
            Reason::SharedSight { group, .. } => seen_from(super::reasons::ally(entity, group)),
            _ => Verdict::default(),
        }
    }
}
