//! What `--graded` adds to `realm`: weights, sneaks and parties.

use super::{Kinds, SIGHT};
use crate::Result;
use purview::{Entity, Group, Schema, Sense, Server, Session, Signal, Viewer};

const NAME_WEIGHT: f32 = 1.0 / 3.0;
const STATS_WEIGHT: f32 = 1.0 / 5.0;
const PLAYERS_PER_SNEAK: usize = 20;
/// Within how many metres a sneak is seen, and heard.
const SNEAK_SEEN: f32 = 3.0;
const SNEAK_HEARD: f32 = 30.0;
const PARTY: usize = 5;

#[derive(Default)]
pub struct Grading {
    /// Each with how many are in it.
    parties: Vec<(Group, usize)>,
    /// The party of each seat.
    seats: Vec<usize>,
    /// How many players there have been.
    joined: usize,
}

impl Grading {
    pub const VAGUE_SENSE: (Sense, f32) = (Sense::HEARING, 4.0);

    pub fn add_weights(schema: &mut Schema, kinds: Kinds) -> Result<()> {
        schema.set_component_weight(kinds.name, NAME_WEIGHT, Sense::SIGHT)?;
        Ok(schema.set_component_weight(kinds.stats, STATS_WEIGHT, Sense::SIGHT)?)
    }

    /// Gives the player in the next seat ears and a party, and makes it a sneak if it is its turn.
    pub fn add_player(
        &mut self,
        server: &mut Server,
        kinds: Kinds,
        session: Session,
        entity: Entity,
    ) -> Result<()> {
        server.possess(
            session,
            entity,
            Viewer::default().with_sense(Sense::SIGHT, SIGHT).with_sense(Sense::HEARING, SNEAK_HEARD),
        )?;
        // Every second player starts in a town, and so does every second sneak.
        if self.joined % PLAYERS_PER_SNEAK == self.joined / PLAYERS_PER_SNEAK % 2 {
            server.set_signal(entity, Some(Signal::sight(SNEAK_SEEN).with(Sense::HEARING, SNEAK_HEARD)))?;
        }
        self.joined += 1;

        let party =
            self.parties.iter().position(|&(_, members)| members < PARTY).unwrap_or(self.parties.len());
        if party == self.parties.len() {
            self.parties.push((server.create_group()?, 0));
        }
        self.parties[party].1 += 1;
        self.seats.push(party);
        server.join(session, self.parties[party].0)?;
        Ok(server.add_limited_override(entity, self.parties[party].0, &[kinds.stats])?)
    }

    pub fn remove_player(&mut self, seat: usize) {
        self.parties[self.seats.swap_remove(seat)].1 -= 1;
    }
}
