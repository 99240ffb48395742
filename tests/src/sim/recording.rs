//! What a recorder would keep: replicas that miss no frame, and that are saved and restored as they go.

use std::collections::{BTreeMap, BTreeSet};

use purview::{Entity, Replica, Server, Session};

use super::mirror::{is_in_state, links_of, state_of};
use super::{Coverage, Fault, Path};
use crate::model::{Event, Model};

/// Ticks between two saves, and between two whole frames of the world.
const SAVE_PERIOD: u64 = 7;
const WHOLE_PERIOD: u64 = 23;

pub(super) struct Recording {
    world: Replica,
    /// Each with the entities that are present according to `entered` and `left`.
    sessions: BTreeMap<Session, (Replica, BTreeSet<Entity>)>,
}

impl Recording {
    pub fn new(server: &mut Server) -> Self {
        server.start_world_frames();
        Self { world: Replica::new(server.schema().clone()), sessions: BTreeMap::new() }
    }

    /// Follows the tick that has just run, and compares it with the model's.
    pub fn follow(
        &mut self,
        server: &mut Server,
        model: &Model,
        coverage: &mut Coverage,
    ) -> Result<(), Fault> {
        self.follow_world(server, model).map_err(|fault| format!("world frame: {fault}"))?;
        if model.now.is_multiple_of(WHOLE_PERIOD) {
            server.start_world_frames();
        }
        self.sessions.retain(|session, _| model.sessions.contains_key(session));
        for (session, frame) in server.frames() {
            let fresh = || (Replica::new(model.kit.schema.clone()), BTreeSet::new());
            let followed = self.sessions.entry(session).or_insert_with(fresh);
            follow_session(followed, (session, frame), server, model, coverage)
                .map_err(|fault| format!("every frame of session {session}: {fault}"))?;
        }
        Ok(())
    }

    fn follow_world(&mut self, server: &Server, model: &Model) -> Result<(), Fault> {
        let (replica, frame) = (&mut self.world, server.world_frame().ok_or("there is none")?);
        let present = |replica: &Replica| BTreeSet::from_iter(replica.present().map(|held| held.id()));
        let mut listed = if frame.is_whole { BTreeSet::new() } else { present(replica) };
        listed.retain(|entity| !frame.despawned.contains(entity));
        ensure!(frame.entered.iter().all(|&entity| listed.insert(entity)), "it lists an entry twice");

        let applied = replica.apply(frame.bytes).map_err(|error| error.to_string())?;
        let events =
            applied.events().map(|e| Event { kind: e.kind, origin: e.origin, payload: e.payload.into() });
        ensure_eq!(model.all_events, Vec::from_iter(events), "the events");
        save_and_restore(replica, model)?;

        let expected = BTreeSet::from_iter(model.nodes.keys().copied());
        ensure_eq!((&expected, &expected), (&present(replica), &listed), "the entities, held and listed");
        for held in replica.present() {
            ensure_eq!(model.true_state(held.id()), state_of(held), "{}", held.id());
            let mut links = model.nodes[&held.id()].links.clone();
            links.retain(|_, targets| !targets.is_empty());
            ensure_eq!(links, links_of(replica, held), "the links of {}", held.id());
        }
        Ok(())
    }
}

fn follow_session(
    (replica, listed): &mut (Replica, BTreeSet<Entity>),
    (id, frame): (Session, &[u8]),
    server: &Server,
    model: &Model,
    coverage: &mut Coverage,
) -> Result<(), Fault> {
    ensure!(!replica.apply(frame).map_err(|error| error.to_string())?.is_stale(), "it did not apply");
    save_and_restore(replica, model)?;

    let session = server.session(id).map_err(|error| error.to_string())?;
    if session.stats().restarted {
        listed.clear();
    }
    session.left().for_each(|entity| _ = listed.remove(&entity));
    ensure!(session.entered().all(|entity| listed.insert(entity)), "what entered was present already");
    ensure_eq!(model.sessions[&id].present, *listed, "the present set, by `entered` and `left`");

    let stale = session.stale();
    for &entity in &*listed {
        let held =
            replica.get(entity).filter(|held| held.is_present()).ok_or(format!("{entity} is absent"))?;
        match stale.iter().find(|stale| stale.entity == entity) {
            None => {
                ensure!(is_in_state(held, &model.state(id, entity)), "{entity} is behind, and not `stale`")
            }
            Some(stale) => {
                let has_cause = match stale.is_held_back {
                    true => session.stats().frame_budget > 0,
                    false => stale.ticks < model.period(id, entity),
                };
                ensure!(has_cause, "nothing keeps {stale:?} from being current");
                coverage.hit(if stale.is_held_back { Path::StaleByBudget } else { Path::StaleByRate });
            }
        }
    }
    Ok(())
}

fn save_and_restore(replica: &mut Replica, model: &Model) -> Result<(), Fault> {
    if model.now.is_multiple_of(SAVE_PERIOD) {
        let (saved, mut restored) = (replica.save(), Replica::new(model.kit.schema.clone()));
        restored.restore(&saved).map_err(|error| error.to_string())?;
        let all = |replica: &Replica| {
            let held = replica.present().chain(replica.detached());
            BTreeMap::from_iter(
                held.map(|held| (held.id(), (held.is_present(), held.tick(), state_of(held)))),
            )
        };
        ensure_eq!((all(replica), replica.ack()), (all(&restored), restored.ack()), "the restored replica");
        ensure!(restored.save() == saved, "it is saved otherwise once restored");
        *replica = restored;
    }
    Ok(())
}
