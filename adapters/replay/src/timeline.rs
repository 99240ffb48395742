//! Finds the ticks at which one entity came and went.

use purview::{Entity, Presence, Replica, Session, Tick};

use crate::block::Kind;
use crate::index::Index;
use crate::records::{self, Indices, Record};
use crate::state::State;
use crate::{Error, Header};

/// The coming or the going of an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transition {
    /// The first tick at which it was so.
    pub tick: Tick,
    /// Whether it came. If not, it left or despawned.
    pub is_present: bool,
}

pub(crate) fn find(
    index: &mut Index,
    header: &Header,
    entity: Entity,
    session: Option<Session>,
) -> Result<Vec<Transition>, Error> {
    let mut state = State::new(Replica::new(header.schema.clone()));
    let mut watch = Watch { entity, session, exists: false, is_held: false };
    let (mut transitions, mut next, mut last) = (Vec::<Transition>::new(), index.start, None);
    while let Some(block) = index.block_at(next)? {
        next = block.end();
        if last.replace(block.tick) == Some(block.tick) {
            continue;
        }
        let contents = index.contents_of(block)?;
        // The records of a whole world tell it without its frames, which take far longer to apply.
        let is_present = match (header.is_world, block.kind) {
            (true, kind) => watch.follow(&contents, kind == Kind::Keyframe),
            (false, Kind::Keyframe) => state.restore(&contents).map(|()| is_in(&state.replica, entity)),
            (false, _) => state.apply(&contents).map(|applied| is_in(applied.replica(), entity)),
        };
        let is_present = is_present.map_err(|error| error.at(block.offset))?;
        if is_present != transitions.last().is_some_and(|before| before.is_present) {
            transitions.push(Transition { tick: block.tick, is_present });
        }
    }
    Ok(transitions)
}

fn is_in(replica: &Replica, entity: Entity) -> bool {
    replica.presence(entity) == Presence::Present
}

struct Watch {
    entity: Entity,
    session: Option<Session>,
    exists: bool,
    /// Whether the session has whatever is in the entity's slot.
    is_held: bool,
}

impl Watch {
    /// Tells whether the entity is present after a block.
    fn follow(&mut self, contents: &[u8], is_keyframe: bool) -> Result<bool, Error> {
        let (own, slot) = (self.entity.to_bits(), self.entity.index());
        let names_it = |list| {
            Indices::decode(list).try_fold(false, |found, index| index.map(|index| found || index == slot))
        };
        let mut was_held = std::mem::take(&mut self.is_held);
        self.exists &= !is_keyframe;
        for record in records::split(contents)?.1 {
            match record? {
                Record::Reset => (self.exists, was_held) = (false, false),
                Record::Spawned { entity, .. } => self.exists |= entity == own,
                Record::Despawned(entity) => self.exists &= entity != own,
                Record::Session { session, has_restarted, left, entered, .. } => {
                    if self.session == Some(Session::from_bits(session)) {
                        self.is_held = was_held && !has_restarted && !names_it(left)? || names_it(entered)?;
                    }
                }
            }
        }
        Ok(self.exists && (self.is_held || self.session.is_none()))
    }
}
