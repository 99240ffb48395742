//! Checks that a replica becomes exact once the world has stopped.
//!
//! The checks of each frame let a slowed entity keep an old state. This one shows that its last change does arrive.

use super::state::{self, Depth};
use crate::Result;
use purview::{Replica, Server, Session};

/// A replica fails after so many ticks in which it comes no closer. That is time for the server to go back, for the slowest
/// ack to come and for the longest period to pass, twice over.
const PATIENCE: usize = 2 * (80 + 40 + purview::limits::PERIOD as usize);

/// How far one replica has come.
#[derive(Default)]
pub struct Settling {
    ticks: usize,
    /// The fewest entities in which it has differed, and after how many ticks.
    closest: Option<(usize, usize)>,
}

impl Settling {
    /// Call it after each tick. Gives `None` until it can tell how many ticks the replica took, or why it has failed.
    pub fn check(
        &mut self,
        server: &Server,
        session: Session,
        replica: &Replica,
    ) -> Result<Option<Result<usize, String>>> {
        self.ticks += 1;
        let differences = state::differences(server, session, replica, Depth::Values)?;
        let Some(&example) = differences.first() else { return Ok(Some(Ok(self.ticks))) };
        let now = (differences.len(), self.ticks);
        let (_, since) = *self.closest.insert(self.closest.map_or(now, |closest| closest.min(now)));
        if self.ticks - since < PATIENCE {
            return Ok(None);
        }
        let difference = state::describe(server, session, replica, example)?;
        Ok(Some(Err(format!("{} ticks after the world stopped, {difference}", self.ticks))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use purview::{Config, Schema, Viewer};

    #[test]
    fn a_replica_fails_only_if_the_last_change_never_arrives() {
        for arrives in [true, false] {
            let mut server = Server::new(Config::open_world(), Schema::new()).unwrap();
            let (map, session) = (server.spawn_map().unwrap(), server.connect().unwrap());
            let [own, far] = [0.0, 70.0].map(|x| server.spawn(map, [x, 0.0]).unwrap());
            server.possess(session, own, Viewer::default()).unwrap();
            let (mut replica, mut settling) = (Replica::new(Schema::new()), Settling::default());
            replica.apply(server.tick().next().unwrap().1).unwrap();
            server.set_position(far, [71.0, 0.0]).unwrap();

            let outcome = (0..=PATIENCE).find_map(|_| {
                server.tick().filter(|_| arrives).for_each(|(_, frame)| _ = replica.apply(frame).unwrap());
                settling.check(&server, session, &replica).unwrap()
            });

            match outcome.unwrap() {
                Ok(ticks) => assert!(arrives && ticks <= 3, "{ticks}"),
                Err(fault) => assert!(!arrives && fault.contains("[71.0, 0.0, 0.0]"), "{fault}"),
            }
        }
    }
}
