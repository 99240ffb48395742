//! Answers about a running server.

mod entity;
mod meter;
mod reasons;

use purview::{Entity, EntityKind, EntityRef, Server, Session, SessionRef, Target};
use purview_replay::Sight;

pub(crate) use self::meter::Meter;
use crate::description::Description;
use crate::link::{Link, Span};
use crate::picture::{Picture, State, Thing, cell};
use crate::report::{Picked, Report, SessionRow};
use crate::search::Search;
use crate::source::{Focus, Source};
use crate::timing::Timings;

pub(crate) struct Live<'a> {
    pub(crate) server: &'a Server,
    pub(crate) name: &'a dyn Fn(EntityRef<'_>) -> Option<String>,
    pub(crate) timings: &'a Timings,
    pub(crate) meter: &'a mut Meter,
    pub(crate) run: u64,
}

impl<'a> Live<'a> {
    fn link(&self, id: Entity) -> Link {
        let entity = self.server.entity(id).ok();
        Link::entity(
            id,
            entity.map_or(EntityKind::Plain, |entity| entity.kind()),
            entity.and_then(self.name).as_deref(),
        )
    }

    fn session_link(&self, id: Session) -> Link {
        let own = self.server.session(id).ok().and_then(|session| session.own());
        Link::session(id, own.map(|(own, _)| self.link(own)))
    }

    fn target(&self, target: Target) -> Span {
        match target {
            Target::Session(session) => self.session_link(session).into(),
            Target::Group(group) => Link::group(group).into(),
            _ => Span::text("everyone"),
        }
    }

    fn picked(&self, focus: Focus) -> Option<SessionRef<'a>> {
        self.server.session(focus.session?).ok()
    }

    fn row(&self, session: SessionRef<'_>) -> SessionRow {
        let stats = session.stats();
        SessionRow {
            link: self.session_link(session.id()),
            bytes: self.meter.bytes(session.id()),
            ack_delay: session.acknowledged().map(|tick| self.server.last_tick().0 - tick.0),
            backlog: stats.held_back,
            loss_per_thousand: stats.loss_per_thousand,
            repeats: stats.repeats,
            budget_spent: stats.waiting > 0,
            groups: session.groups().into_iter().map(Link::group).collect(),
        }
    }

    fn add_anchor(&self, anchor: EntityRef<'_>, picture: &mut Picture) {
        let id = anchor.id();
        match anchor.kind() {
            EntityKind::Map => picture.add_map(self.link(id)),
            _ => picture.turn(id, anchor.rotation(), anchor.orientation()),
        }
        picture.walls.extend(self.server.walls(id).into_iter().flatten().map(|tile| cell(id, tile)));
        self.server.boxes(id).into_iter().flatten().for_each(|(_, corners)| picture.add_box(id, corners));
    }
}

impl Source for Live<'_> {
    fn picture(&mut self, focus: Focus) -> Picture {
        let server = self.server;
        let mut picture =
            Picture::new(self.run, server.last_tick(), server.config(), server.stats().entities);
        for entity in server.entities() {
            let (id, kind, parent, position) =
                (entity.id(), entity.kind(), entity.parent(), entity.position());
            picture.add(Thing {
                id,
                kind,
                parent,
                position,
                has_signal: entity.signal().is_some(),
                tier: entity.tier(),
            });
            if kind != EntityKind::Plain {
                self.add_anchor(entity, &mut picture);
            }
        }
        picture.chunks.extend(server.chunks().map(|chunk| cell(chunk.anchor, chunk.cell)));
        server.sessions().filter_map(|session| session.own()).for_each(|(own, _)| picture.mark_player(own));

        if let Some(session) = self.picked(focus) {
            picture.mark(session.detached(), State::Detached);
            picture.mark(session.present(), State::Present);
            picture.mark(session.waiting(), State::Waiting);
            session
                .stale()
                .into_iter()
                .for_each(|stale| picture.mark_stale(stale.entity, stale.is_held_back));
            let viewers = session.own().into_iter().chain(session.cameras());
            picture.set_viewers(viewers.map(|(entity, viewer)| Sight::new(entity, &viewer, server.config())));
            picture.caption.session = Some(self.session_link(session.id()));
        }
        picture
    }

    fn report(&mut self, focus: Focus) -> Report {
        let (server, picked) = (self.server, self.picked(focus));
        let weights = self.meter.watch(server, picked.map(|session| session.id()));
        let picked = picked.map(|session| {
            let (budget, frame_budget) = (session.budget(), session.stats().frame_budget);
            let stalest = session.stale().into_iter().max_by_key(|stale| stale.ticks);
            Picked {
                row: self.row(session),
                enter_budget: budget.enter,
                new_budget: budget.new,
                frame_budget,
                is_link_budget: frame_budget != budget.frame_bytes,
                stalest: stalest.map(|stale| (self.link(stale.entity), stale.ticks)),
            }
        });
        Report {
            entities: server.stats().entities,
            protocol: server.config().protocol,
            stages: self.timings.clone(),
            sessions: server.sessions().map(|session| self.row(session)).collect(),
            picked,
            bytes: weights.parts(server.schema()),
        }
    }

    fn describe(&mut self, focus: Focus, entity: Entity, limit: usize) -> Option<Description> {
        Some(self.description(self.server.entity(entity).ok()?, self.picked(focus), limit))
    }

    fn search(&mut self, _: Focus, search: &mut Search) {
        for id in self.server.sessions().map(|session| session.id()) {
            search.offer_session(id, || self.session_link(id));
        }
        for entity in self.server.entities() {
            search.offer_entity(entity.id(), entity.tag(), (self.name)(entity).as_deref(), || {
                self.link(entity.id())
            });
        }
    }
}
