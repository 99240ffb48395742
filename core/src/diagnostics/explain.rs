//! Finds the reason for a verdict. The verdict is the session's own bit, and each test is made by the function that the tick
//! uses for it.

use bumpalo::Bump;

use super::reason::Reason;
use super::session::SessionRef;
use crate::chunks::{Chunks, Derived, is, word_and_bit};
use crate::geometry::{Point, contains, distance_squared, square};
use crate::interest::{ActiveViewer, Filter, Obstacle, Perceived, Perception, View, Window};
use crate::world::pin;
use crate::{Entity, Sense, Target};

impl SessionRef<'_> {
    pub(super) fn reason(&self, index: u32) -> Reason {
        let (chunks, interest) = (&self.server.chunks, &self.client.interest);
        let derived = chunks.derived(index);
        if !derived.is(is::LIVE) {
            return Reason::Pending;
        }
        let past_filter = interest.past_filter();
        let filter = past_filter.as_ref().map(|filter| filter as _);
        let inquiry = Inquiry {
            session: *self,
            index,
            derived,
            filter,
            held: self.with_margin(derived),
            arena: Bump::new(),
        };
        if self.client.ledger.rows.of_wanted(chunks, index).is_some() {
            inquiry
                .forcing()
                .or_else(|| inquiry.overriding())
                .or_else(|| inquiry.viewing())
                .or_else(|| inquiry.limiting())
                .unwrap_or(Reason::Ancestor)
        } else {
            inquiry.hiding()
        }
    }

    /// The entities in the same chunk that had the margin in the last tick, and have not left.
    fn with_margin(&self, derived: &Derived) -> Vec<u64> {
        let (chunks, ledger) = (&self.server.chunks, &self.client.ledger);
        let Some(row) = ledger.rows.find(derived.address) else {
            return vec![0; chunks.get(derived.chunk).words.len()];
        };
        let mut held = ledger.rows.held[ledger.rows.list[row.subscription as usize].words()].to_vec();
        for arrival in
            ledger.arrivals().map(|index| chunks.derived(index)).filter(|other| other.chunk == derived.chunk)
        {
            let (at, bit) = word_and_bit(arrival.address.slot);
            held[at] &= !bit;
        }
        held
    }
}

/// One session and one entity.
struct Inquiry<'a> {
    session: SessionRef<'a>,
    index: u32,
    derived: &'a Derived,
    filter: Filter<'a>,
    held: Vec<u64>,
    arena: Bump,
}

/// The entity whose test decides for one: itself, or the ancestor with which it goes.
pub(super) fn tested(chunks: &Chunks, index: u32) -> (u32, &Derived) {
    let with_signal = chunks.lineage(index).find(|(_, above)| above.is(is::SIGNAL));
    let tested = with_signal.or_else(|| chunks.lineage(index).find(|(_, above)| !above.is(is::PART)));
    tested.unwrap_or((index, chunks.derived(index)))
}

fn has(set: &[u64], derived: &Derived) -> bool {
    let (at, bit) = word_and_bit(derived.address.slot);
    set[at] & bit != 0
}

impl Inquiry<'_> {
    fn entity(&self, index: u32) -> Entity {
        self.session.server.world.entity(index)
    }

    fn views(&self) -> impl Iterator<Item = View<'_>> {
        self.session.client.interest.views(self.session.server.scene(), self.filter)
    }

    /// One of the session's targets for which an entity has a pin of these sorts.
    fn target(&self, index: u32, sorts: u32) -> Option<Target> {
        let SessionRef { server, client } = self.session;
        client.interest.identity.targets().find(|&target| server.world.pins.get(target, index) & sorts != 0)
    }

    fn forcing(&self) -> Option<Reason> {
        let SessionRef { server, client } = self.session;
        if !server.config.culling {
            Some(Reason::CullingOff)
        } else if client.interest.pins.roots.sorts(self.index) & (pin::OWN | pin::CAMERA) != 0 {
            Some(Reason::Viewer)
        } else if let Some(target) = self.target(self.index, pin::FORCE) {
            Some(Reason::Forced { target })
        } else {
            (server.config.force_grids && self.derived.is(is::ANCHOR)).then_some(Reason::Anchor)
        }
    }

    fn overriding(&self) -> Option<Reason> {
        let (scene, interest) = (self.session.server.scene(), &self.session.client.interest);
        let alone = (interest.pins.roots.sorts(self.index) & pin::EXPANDED != 0).then_some(self.index);
        let above = interest.pins.root_above(scene, self.index);
        let index = above.filter(|_| interest.identity.is_admitted(scene, self.index)).or(alone)?;
        let root = self.entity(index);
        Some(match self.target(index, pin::OVERRIDE | pin::GROUP_VIEWER) {
            _ if interest.pins.roots.sorts(index) & pin::OWN != 0 => Reason::Carried { root },
            Some(target) => Reason::Overridden { root, target },
            None => Reason::Expanded { root },
        })
    }

    fn limiting(&self) -> Option<Reason> {
        let is_root = self.session.client.interest.pins.roots.sorts(self.index) & pin::LIMITED != 0;
        self.target(self.index, pin::LIMITED)
            .filter(|_| is_root)
            .map(|target| Reason::LimitedOverride { target })
    }

    fn viewing(&self) -> Option<Reason> {
        let (server, identity) = (self.session.server, &self.session.client.interest.identity);
        if !identity.is_admitted(server.scene(), self.index) {
            return None;
        }
        let (chunk, mut seen) = (server.chunks.get(self.derived.chunk), self.held.clone());
        if let Some(view) = self.views().find(|view| {
            view.test(chunk, &self.held, &mut seen, &self.arena).is_some() && has(&seen, self.derived)
        }) {
            return Some(self.own_test(&view, self.index, true));
        }
        let sees = |&group: &_| {
            server.shared.groups.get(group).in_chunk(chunk).is_some_and(|seen| has(seen, self.derived))
        };
        identity.groups.iter().copied().find(sees).map(|group| Reason::SharedSight { group })
    }

    fn hiding(&self) -> Reason {
        let (scene, interest, mask) =
            (self.session.server.scene(), &self.session.client.interest, self.derived.mask);
        if let Some(limited) = interest.identity.excluded_by(scene, self.index) {
            return Reason::Audience {
                entity: self.entity(limited),
                audience: scene.world.traits[limited as usize].audience,
            };
        }
        if !interest.pins.passes(mask) {
            return Reason::Masked { viewer_mask: interest.pins.masks[0], mask };
        }
        if !self.derived.is(is::LOCATED) {
            return if self.derived.is(is::ANCHOR) { Reason::UnusedAnchor } else { Reason::NullSpace };
        }
        let map = scene.chunks.lineage(self.index).last().map(|(map, _)| map);
        let on_map = self.views().filter(|view| view.viewer.place.map(|(map, _)| map) == map);
        // The nearest viewer is the one that the asker has in mind.
        match on_map
            .min_by_key(|view| distance_squared(self.window(view.viewer).centre, self.position()).to_bits())
        {
            None if interest.viewers.iter().all(|viewer| viewer.place.is_none()) => Reason::NoViewer,
            None => Reason::OtherMap,
            Some(view) if !view.viewer.mask.passes(mask) => {
                Reason::Masked { viewer_mask: view.viewer.mask, mask }
            }
            Some(view) => self.first_failure(&view),
        }
    }

    /// The first test that fails, from the top-level entity down.
    fn first_failure(&self, view: &View<'_>) -> Reason {
        let (chunks, pins) = (view.scene.chunks, &self.session.client.interest.pins);
        let (chunk, before) = (chunks.get(self.derived.chunk), Perceived { held: &self.held, planes: None });
        let own = Perception::of_each(view, &self.window(view.viewer), chunk, before, &self.arena);
        let passes = |derived: &Derived| {
            let (at, bit) = word_and_bit(derived.address.slot);
            own.as_ref().is_some_and(|own| own.in_view(at) & bit != 0)
        };
        let is_vague = |derived: &Derived| {
            let ((at, bit), classes) = (word_and_bit(derived.address.slot), &view.scene.world.classes);
            derived.is(is::SIGNAL) && own.as_ref().is_some_and(|own| own.exact(classes, at) & bit == 0)
        };
        let nested = chunks.lineage(self.index).take_while(|(_, above)| above.is(is::LOCATED));
        let fails = |&(index, above): &(u32, _)| {
            pins.conceals(above) || !passes(above) || index != self.index && is_vague(above)
        };
        match nested.filter(fails).last() {
            Some((failing, derived)) if pins.conceals(derived) => {
                Reason::Concealed { entity: self.entity(failing) }
            }
            Some((failing, derived)) if passes(derived) => {
                Reason::VagueAncestor { entity: self.entity(failing) }
            }
            failing => self.own_test(view, failing.map_or(self.index, |(failing, _)| failing), false),
        }
    }

    /// Where the entity is located on its anchor.
    fn position(&self) -> Point {
        let world = &self.session.server.world;
        world.position(world.top_level(self.index))
    }

    /// A viewer's window on the entity's anchor. It keeps none for a distant grid.
    fn window(&self, viewer: &ActiveViewer) -> Window {
        let (server, anchor) = (self.session.server, self.derived.anchor);
        viewer.window(anchor).copied().unwrap_or_else(|| {
            let (pose, point) =
                (server.world.pose(anchor), viewer.place.map_or([0.0; 3], |(_, point)| point));
            Window::new((anchor, f32::MAX), pose, pose.inward(point), &viewer.ranges, &server.config)
        })
    }

    /// The numbers of the test that decides for the entity or one of its ancestors, which `passed` or did not.
    fn own_test(&self, view: &View<'_>, index: u32, passed: bool) -> Reason {
        let (scene, active, window) = (view.scene, view.viewer, self.window(view.viewer));
        let (index, derived) = tested(scene.chunks, index);
        let (viewer, entity) = (self.entity(active.entity), self.entity(index));
        let margin = if has(&self.held, derived) { scene.config.margin } else { 0.0 };
        if !derived.is(is::SIGNAL) {
            let (tier, chunk) = (derived.tier(), derived.cell);
            let half = active.ranges.halves.unwrap_or_default()[tier];
            let square = square(window.centre, half + margin, scene.config.chunk_size);
            return match window.heights.map(|ranges| ranges[usize::from(margin > 0.0)]) {
                _ if passed => Reason::InSquare { viewer, tier, chunk, square },
                Some(range) if contains(&square, chunk) => {
                    Reason::OutOfVerticalRange { viewer, height: self.position()[2], range }
                }
                _ => Reason::OutOfSquare { viewer, tier, chunk, square },
            };
        }

        let signal = scene.world.signals[index as usize];
        let tests =
            active.ranges.sensors.iter().filter(|sensor| signal.0[sensor.sense] > 0.0).map(|sensor| {
                let (sense, reach) = (
                    Sense::at(sensor.sense),
                    sensor.radius.min(sensor.strength * signal.0[sensor.sense]) + margin,
                );
                let place = scene.world.classes.vagueness.place(sense, self.position());
                let (squared, is_blocked) =
                    (distance_squared(place, window.centre), active.ranges.blocked >> sensor.sense & 1 != 0);
                let wall = is_blocked
                    .then(|| view.sightlines(&window, self.derived.anchor).obstacle(place))
                    .flatten();
                (squared <= reach * reach, wall, reach, sense, squared)
            });
        let best = tests
            .max_by_key(|&(within, ref wall, reach, ..)| (within, within && wall.is_none(), reach.to_bits()));
        let (within, wall, reach, sense, squared) = best.unwrap_or((
            false,
            None,
            0.0,
            Sense::SIGHT,
            distance_squared(self.position(), window.centre),
        ));
        let distance = squared.sqrt();
        match wall {
            _ if passed => Reason::Sensed { viewer, entity, sense, distance, reach },
            _ if !within => Reason::TooFaint { viewer, entity, sense, distance, reach },
            Some(Obstacle::Tile { anchor, tile }) => {
                Reason::Wall { viewer, entity, anchor: self.entity(anchor), tile }
            }
            Some(Obstacle::Box { anchor, wall }) => {
                Reason::Occluded { viewer, entity, anchor: self.entity(anchor), wall }
            }
            None => Reason::Filtered { viewer, entity },
        }
    }
}
