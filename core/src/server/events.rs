//! The calls that emit events.

use super::Server;
use super::entities::ANCHOR;
use crate::error::within;
use crate::{Emission, Entity, Place, Result, limits};

/// Events.
impl Server {
    /// Emits an event from an entity, to the sessions that have it present after the next tick. If the kind's weight is below
    /// 1, a session also needs a viewer near enough. A reliable event lets its source in at once if that is waiting for a budget.
    ///
    /// If the entity despawns first, the event reaches the sessions that had it, and those that would want it as it was at
    /// this call. That test has no margin, ignores the expand hook's roots, and senses no signal if there is a filter hook.
    ///
    /// ```
    /// # use purview::*;
    /// # let mut schema = Schema::new();
    /// let wave = schema.event("wave", Delivery::Unreliable, 0.5)?;
    /// # let mut server = Server::new(Config::default(), schema)?;
    /// # let (hero, alice) = (server.spawn_in_null_space()?, server.connect()?);
    /// server.emit(hero, wave, b"hello")?;
    /// server.emit(hero, wave.except(alice), b"she has predicted this one")?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn emit(&mut self, source: Entity, emission: impl Into<Emission>, payload: &[u8]) -> Result<()> {
        let (index, emission) = (self.world.index(source)?, emission.into());
        self.check_emission(emission, payload)?;
        self.world.emit(&self.schema, index, emission, payload);
        Ok(())
    }

    /// Emits an event from a place, to the sessions with a viewer that senses its signal. It names no entity, so a shot can be
    /// heard from a shooter who is not seen.
    pub fn emit_at(&mut self, place: Place, emission: impl Into<Emission>, payload: &[u8]) -> Result<()> {
        let emission = emission.into();
        self.row(place.parent, ANCHOR)?;
        self.checked(place.point(self.config.up))?;
        place.signal.validate()?;
        self.check_emission(emission, payload)?;
        self.world.emit_at(&self.schema, place, emission, payload);
        Ok(())
    }

    fn check_emission(&self, emission: Emission, payload: &[u8]) -> Result<()> {
        self.schema.event_info(emission.kind)?;
        self.check_target(emission.target)?;
        emission.except.map_or(Ok(()), |session| self.check_target(session.into()))?;
        within("bytes in an event", payload.len(), limits::EVENT_BYTES)
    }
}
