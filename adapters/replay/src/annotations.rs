//! What a recording of the whole world knows besides its frames: the names of entities, and what each session had.

use std::collections::BTreeMap;

use ahash::AHashMap;
use purview::{Entity, Session};
use purview_soa::BitSet;

use crate::records::{Indices, Record};
use crate::{Error, Sight, limits};

/// What an entity was called, and what it was like, when it spawned or the recording began.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Label {
    /// Its handle.
    pub entity: Entity,
    /// The game's name for it, which may be empty.
    pub name: Box<str>,
    /// Its [tag](purview::Server::set_tag).
    pub tag: u64,
    /// Its [tier](purview::EntityRef::tier).
    pub tier: Option<u8>,
    /// Whether it had a signal.
    pub has_signal: bool,
}

/// A session as it was at a replay's tick.
#[derive(Debug)]
pub struct RecordedSession {
    id: Session,
    frames: u64,
    bytes: u64,
    viewers: Vec<Sight>,
    present: BitSet,
    is_listed: bool,
}

impl RecordedSession {
    /// Its handle.
    pub fn id(&self) -> Session {
        self.id
    }

    /// The mean length of its frames in the recording so far.
    pub fn bytes_per_frame(&self) -> f64 {
        self.bytes as f64 / self.frames.max(1) as f64
    }

    /// Its own viewer if it has one, and then its cameras.
    pub fn viewers(&self) -> &[Sight] {
        &self.viewers
    }

    /// Whether an entity of the replay's replica was present for it.
    pub fn has(&self, entity: Entity) -> bool {
        self.present.contains(entity.index())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Annotations {
    /// By the entity's index.
    labels: AHashMap<u32, Label>,
    pub sessions: BTreeMap<Session, RecordedSession>,
    highest_index: u32,
}

impl Annotations {
    pub fn label(&self, entity: Entity) -> Option<&Label> {
        self.labels.get(&entity.index()).filter(|label| label.entity == entity)
    }

    /// Takes in the records of one block.
    pub fn apply<'a>(
        &mut self,
        records: impl Iterator<Item = Result<Record<'a>, Error>>,
    ) -> Result<(), Error> {
        self.sessions.values_mut().for_each(|session| session.is_listed = false);
        for record in records {
            match record? {
                Record::Reset => *self = Self::default(),
                Record::Spawned { entity, tag, tier, has_signal, name } => {
                    let entity = Entity::from_bits(entity);
                    within("entities", self.labels.len(), purview::limits::ENTITIES)?;
                    within("characters in a name", name.chars().count(), limits::NAME_CHARS)?;
                    self.labels
                        .insert(entity.index(), Label { entity, name: name.into(), tag, tier, has_signal });
                }
                Record::Despawned(entity) => _ = self.labels.remove(&Entity::from_bits(entity).index()),
                Record::Session { session, frames, bytes, viewers, has_restarted, left, entered } => {
                    let (id, count) = (Session::from_bits(session), self.sessions.len() + 1);
                    // Those that have disconnected in this tick are still here.
                    within("sessions", count, 2 * purview::limits::SESSIONS)?;
                    let session = self.sessions.entry(id).or_insert_with(|| {
                        let (frames, bytes, viewers, present, is_listed) = Default::default();
                        RecordedSession { id, frames, bytes, viewers, present, is_listed }
                    });
                    session.is_listed = true;
                    session.frames = session.frames.saturating_add(frames);
                    session.bytes = session.bytes.saturating_add(bytes);
                    if let Some(viewers) = viewers {
                        within("viewers of one session", viewers.len(), purview::limits::VIEWERS)?;
                        session.viewers = viewers;
                    }
                    if has_restarted {
                        session.present.clear();
                    }
                    for index in Indices::decode(left) {
                        session.present.remove(index?);
                    }
                    for index in Indices::decode(entered) {
                        let index = index?;
                        self.highest_index = self.highest_index.max(index);
                        let pairs = count.saturating_mul(self.highest_index as usize);
                        within("pairs of a session and an entity", pairs, limits::PRESENCE_BITS)?;
                        session.present.insert(index);
                    }
                }
            }
        }
        self.sessions.retain(|_, session| session.is_listed);
        Ok(())
    }

    /// Writes the records that make all this from nothing.
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut labels = Vec::from_iter(self.labels.values());
        labels.sort_unstable_by_key(|label| label.entity.index());
        for &Label { entity, ref name, tag, tier, has_signal } in labels {
            Record::Spawned { entity: entity.to_bits(), tag, tier, has_signal, name }.write(out);
        }
        let mut indices = Indices::default();
        for &RecordedSession { id, frames, bytes, ref viewers, ref present, .. } in self.sessions.values() {
            let (viewers, entered) = (Some(viewers.clone()), indices.encode(present.iter()));
            Record::Session {
                session: id.to_bits(),
                frames,
                bytes,
                viewers,
                has_restarted: true,
                left: &[],
                entered,
            }
            .write(out);
        }
    }
}

fn within(what: &str, count: usize, limit: usize) -> Result<(), Error> {
    if count <= limit {
        Ok(())
    } else {
        Err(Error::Invalid(format!("too many {what}: the limit is {limit}")))
    }
}
