//! What a [`Workload`](super::Workload) needs of the game that it runs.

use super::{Emitted, realm, scene::Kinds, skies};
use crate::{Error, Result};
use purview::{Entity, Schema, Server, Session};
use serde::{Deserialize, Serialize};

/// Entities, and the positions that they move to.
pub type Moves<'a> = (&'a [Entity], &'a [[f32; 3]]);

/// A server and the world in it. Players are known by their seats, which are numbered from 0 in the order of joining.
pub trait Game: Send + Sync {
    fn server(&self) -> &Server;

    fn server_mut(&mut self) -> &mut Server;

    fn schema_name(&self) -> SchemaName;

    /// Spawns a player in the next seat, and puts the session's viewer on it.
    fn add_player(&mut self, session: Session) -> Result<()>;

    /// Gives the next seat to a player whom another zone has handed over. Only a world that can be cut into strips is asked to.
    fn adopt_player(&mut self, _own: Entity) -> Result<()> {
        Err(Error::input("--zone", "this world takes no players from other zones"))
    }

    /// Forgets a player, and gives its entity. The last player takes over the seat.
    fn release_player(&mut self, seat: usize) -> Result<Entity>;

    fn steer(&mut self, seat: usize, direction: [f32; 2]);

    /// Decides the next tick's changes.
    fn plan(&mut self) -> Result<()>;

    /// Gives those changes to the server.
    fn write(&mut self) -> Result<()>;

    /// Where the last plan has the walkers and the players go, in one list or two.
    fn moves(&self) -> [Moves<'_>; 2];

    /// The events of the last plan, in the order emitted.
    fn events(&self) -> &[Emitted];
}

/// Which schema a game has. An invite tells it to the client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SchemaName {
    /// That of every workload but those below.
    #[default]
    Common,
    Realm,
    Skies,
}

impl SchemaName {
    pub fn is_common(&self) -> bool {
        *self == Self::Common
    }

    pub fn schema(self) -> Result<Schema> {
        Ok(match self {
            Self::Common => Kinds::register()?.0,
            Self::Realm => realm::Kinds::register()?.0,
            Self::Skies => skies::Kinds::register()?.0,
        })
    }
}
