//! The client that the examples share. It takes its frames straight from the server, with no network between.

use purview::{Applied, Entity, Presence, Replica, Server, Session};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Client {
    pub session: Session,
    replica: Replica,
}

impl Client {
    pub fn connect(server: &mut Server) -> Result<Self> {
        Ok(Self { session: server.connect()?, replica: Replica::new(server.schema().clone()) })
    }

    /// The bytes that the last tick made for this client.
    pub fn frame<'a>(&self, server: &'a Server) -> Result<&'a [u8]> {
        Ok(server.frame(self.session)?.ok_or("no frame yet")?)
    }

    /// Acknowledges what the client has so far, and applies the last tick's frame.
    pub fn sync(&mut self, server: &mut Server) -> Result<Applied<'_>> {
        server.receive(self.session, &self.replica.ack())?;
        Ok(self.replica.apply(self.frame(server)?)?)
    }

    pub fn has(&self, entity: Entity) -> bool {
        self.replica.presence(entity) == Presence::Present
    }
}
