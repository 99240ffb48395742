//! The games that have the common schema. Each is a [`Script`] that fills a [`Scene`] and then changes it every tick.

use super::{
    Emitted, SchemaName,
    game::{Game, Moves},
    scene::Scene,
    walkers::WALKING_SPEED,
};
use crate::Result;
use purview::{Entity, Server, Session, Viewer};

/// What is particular to one workload.
pub trait Script: Send + Sync {
    /// Spawns a joining player's entity, and says how it starts out.
    fn admit(&mut self, scene: &mut Scene, session: Session) -> Result<Newcomer>;

    /// Forgets a player who is leaving. The last player is about to take over that `seat`.
    fn dismiss(&mut self, _scene: &mut Scene, _seat: usize) -> Result<()> {
        Ok(())
    }

    /// Decides the next tick's changes.
    fn plan(&mut self, scene: &mut Scene) -> Result<()>;

    /// Writes those of the changes that the scene does not hold.
    fn write(&mut self, _scene: &mut Scene) -> Result<()> {
        Ok(())
    }
}

pub struct Newcomer {
    pub entity: Entity,
    pub viewer: Viewer,
    pub speed: f32,
}

impl Newcomer {
    pub fn walking(entity: Entity) -> Self {
        Self { entity, viewer: Viewer::default(), speed: WALKING_SPEED }
    }
}

pub struct Scripted {
    pub scene: Scene,
    pub script: Box<dyn Script>,
}

impl Game for Scripted {
    fn server(&self) -> &Server {
        &self.scene.server
    }

    fn server_mut(&mut self) -> &mut Server {
        &mut self.scene.server
    }

    fn schema_name(&self) -> SchemaName {
        SchemaName::Common
    }

    fn add_player(&mut self, session: Session) -> Result<()> {
        let scene = &mut self.scene;
        let Newcomer { entity, viewer, speed } = self.script.admit(scene, session)?;
        scene.server.possess(session, entity, viewer)?;
        scene.players.add(entity, scene.server.entity(entity)?.position(), speed, &mut scene.rng);
        Ok(())
    }

    fn adopt_player(&mut self, own: Entity) -> Result<()> {
        let scene = &mut self.scene;
        scene.players.add(own, scene.server.entity(own)?.position(), 0.0, &mut scene.rng);
        Ok(())
    }

    fn release_player(&mut self, seat: usize) -> Result<Entity> {
        self.script.dismiss(&mut self.scene, seat)?;
        Ok(self.scene.players.swap_remove(seat))
    }

    fn steer(&mut self, seat: usize, direction: [f32; 2]) {
        self.scene.players.steer(seat, direction);
    }

    fn plan(&mut self) -> Result<()> {
        self.scene.events.clear();
        self.script.plan(&mut self.scene)
    }

    fn write(&mut self) -> Result<()> {
        self.scene.write()?;
        self.script.write(&mut self.scene)
    }

    fn moves(&self) -> [Moves<'_>; 2] {
        [self.scene.movers.moves(), self.scene.players.moves()]
    }

    fn events(&self) -> &[Emitted] {
        &self.scene.events
    }
}
