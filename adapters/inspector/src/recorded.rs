//! Answers about a replay. Each question names its tick, so pages share no playhead and can change nothing.

use std::iter;

use purview::{ComponentKind, Entity, EntityKind, ReplicaEntity, Session, Tick};
use purview_replay::{RecordedSession, Replay, Transition};

use crate::description::{Description, History, Verdict};
use crate::link::{Link, List, Span};
use crate::picture::{Picture, State, Thing, Timeline};
use crate::report::{Report, SessionRow, Weights};
use crate::search::Search;
use crate::source::{Focus, Source};
use crate::value;

/// The transitions that were last looked for, which takes the whole file.
#[derive(Default)]
pub(crate) struct Searched(Option<(Entity, Option<Session>)>, Vec<Transition>);

pub(crate) struct Recorded<'a> {
    replay: &'a mut Replay,
    searched: &'a mut Searched,
    run: u64,
}

impl<'a> Recorded<'a> {
    pub(crate) fn new(replay: &'a mut Replay, searched: &'a mut Searched, run: u64) -> Self {
        Self { replay, searched, run }
    }

    /// Gives the reason if that fails.
    fn go_to(&mut self, focus: Focus) -> Option<String> {
        let tick = focus.tick.or(self.replay.replica().tick()).unwrap_or_default();
        self.replay.seek(tick).err().map(|error| error.to_string())
    }

    fn held(&self) -> impl Iterator<Item = ReplicaEntity<'_>> {
        self.replay.replica().present().chain(self.replay.replica().detached())
    }

    fn name(&self, entity: Entity) -> Option<&str> {
        self.replay.label(entity).map(|label| &*label.name)
    }

    fn link(&self, id: Entity) -> Link {
        Link::entity(
            id,
            self.replay.replica().get(id).map_or(EntityKind::Plain, |held| held.kind()),
            self.name(id),
        )
    }

    fn session_link(&self, session: &RecordedSession) -> Link {
        Link::session(session.id(), session.viewers().first().map(|own| self.link(own.entity())))
    }

    fn picked(&self, focus: Focus) -> Option<&RecordedSession> {
        self.replay.sessions().find(|session| Some(session.id()) == focus.session)
    }

    fn history(&mut self, entity: Entity, session: Option<Session>, limit: usize) -> History {
        if self.searched.0.replace((entity, session)) != Some((entity, session)) {
            // The timeline reports damage when it is reached.
            self.searched.1 = self.replay.transitions(entity, session).unwrap_or_default();
        }
        let (all, replica) = (&self.searched.1, self.replay.replica());
        let past = all.partition_point(|transition| Some(transition.tick) <= replica.tick());
        let nearest = all.iter().skip(past.saturating_sub(limit / 2).min(all.len().saturating_sub(limit)));
        let first =
            nearest.take(limit).map(|transition| (transition.tick.to_string(), transition.is_present));
        History {
            exists: replica.get(entity).is_some(),
            transitions: List { first: first.collect(), total: all.len() },
        }
    }

    fn verdict(&self, focus: Focus, held: ReplicaEntity<'_>) -> Option<Verdict> {
        let (session, state) = match self.picked(focus) {
            Some(session) => {
                (self.session_link(session), if session.has(held.id()) { "present" } else { "hidden" })
            }
            None if self.replay.header().is_world => return None,
            None => (
                Link::session(Session::from_bits(0), None),
                if held.is_present() { "present" } else { "detached" },
            ),
        };
        let phrase = vec![Span::text("a replay keeps what a session had, and not why")];
        Some(Verdict { session, state, phrase, ..Verdict::default() })
    }

    fn type_name(&self, kind: ComponentKind) -> Option<&str> {
        let (header, own) = (self.replay.header(), self.replay.replica().schema());
        header.type_name(header.schema.find_component(&own.component_info(kind).ok()?.name)?)
    }
}

impl Source for Recorded<'_> {
    fn picture(&mut self, focus: Focus) -> Picture {
        let problem = self.go_to(focus);
        let (header, replica) = (self.replay.header(), self.replay.replica());
        let mut config = header.settings.clone().unwrap_or_default();
        config.up = replica.up();
        let mut picture = Picture::new(self.run, replica.tick().unwrap_or_default(), &config, 0);
        for held in self.held() {
            let (id, kind, label) = (held.id(), held.kind(), self.replay.label(held.id()));
            // The parent of a detached entity may have gone, or be its child by now.
            let parent = held.parent().filter(|&parent| replica.get(parent).is_some());
            let (has_signal, tier) =
                label.map_or((false, None), |label| (label.has_signal, label.tier.map(usize::from)));
            picture.add(Thing { id, kind, parent, position: held.position(), has_signal, tier });
            match kind {
                EntityKind::Map => picture.add_map(self.link(id)),
                EntityKind::Grid => picture.turn(id, held.rotation(), held.orientation()),
                EntityKind::Plain => {}
            }
        }
        self.replay
            .sessions()
            .filter_map(|session| session.viewers().first())
            .for_each(|own| picture.mark_player(own.entity()));

        let present = || replica.present().map(|held| held.id());
        if let Some(session) = self.picked(focus) {
            picture.mark(present().filter(|&entity| session.has(entity)), State::Present);
            picture.set_viewers(session.viewers().iter().copied());
            picture.caption.session = Some(self.session_link(session));
        } else if !header.is_world {
            picture.mark(present(), State::Present);
            picture.mark(replica.detached().map(|held| held.id()), State::Detached);
            picture.set_viewers([]);
        }
        let [first, last] = self.replay.contents().span.unwrap_or([Tick(0); 2]).map(|tick| tick.to_string());
        let (ticks_per_second, is_world) = (header.ticks_per_second, header.is_world);
        picture.caption.timeline = Some(Timeline { first, last, ticks_per_second, is_world, problem });
        picture
    }

    fn report(&mut self, focus: Focus) -> Report {
        self.go_to(focus);
        let (replica, mut weights) = (self.replay.replica(), Weights::default());
        self.replay.frame().inspect(|frame| weights.add_frame(replica.server_schema(), frame, None));
        let row = |session| SessionRow {
            link: self.session_link(session),
            bytes: session.bytes_per_frame() as usize,
            ..SessionRow::default()
        };
        Report {
            entities: replica.present().count(),
            sessions: self.replay.sessions().map(row).collect(),
            bytes: weights.parts(replica.server_schema()),
            ..Report::default()
        }
    }

    fn describe(&mut self, focus: Focus, id: Entity, limit: usize) -> Option<Description> {
        self.go_to(focus);
        let history = Some(self.history(id, focus.session, limit));
        let (replica, label) = (self.replay.replica(), self.replay.label(id));
        let Some(held) = replica.get(id) else {
            return Some(Description { link: self.link(id), history, ..Description::default() });
        };
        let parents = iter::successors(held.parent(), |&parent| replica.get(parent)?.parent())
            .take(purview::limits::DEPTH);
        let sessions = |is_listed: &dyn Fn(&RecordedSession) -> bool| {
            List::new(limit, self.replay.sessions().filter(|session| is_listed(session)), |session| {
                self.session_link(session)
            })
        };
        let of_kind = |kind| (held.bytes(kind), held.links(kind), self.type_name(kind));
        Some(Description {
            link: self.link(id),
            tag: label.map(|label| label.tag.to_string()),
            parents: parents.map(|parent| self.link(parent)).collect(),
            children: List::new(limit, self.held().filter(|child| child.parent() == Some(id)), |child| {
                self.link(child.id())
            }),
            position: Some(held.position()),
            tier: None,
            viewer_of: sessions(&|session| session.viewers().iter().any(|viewer| viewer.entity() == id)),
            holders: sessions(&|session| session.has(id)),
            components: value::components(replica.schema(), limit, of_kind, |target| self.link(target)),
            verdict: self.verdict(focus, held),
            settings: None,
            history,
        })
    }

    fn search(&mut self, focus: Focus, search: &mut Search) {
        self.go_to(focus);
        self.replay
            .sessions()
            .for_each(|session| search.offer_session(session.id(), || self.session_link(session)));
        // A replica's order depends on how it came to its tick.
        let mut ids = Vec::from_iter(self.held().map(|held| held.id()));
        ids.sort_unstable();
        for id in ids {
            search.offer_entity(
                id,
                self.replay.label(id).map_or(0, |label| label.tag),
                self.name(id),
                || self.link(id),
            );
        }
    }
}
