//! Pins the wire format. Each frame is spelled out from `docs/protocol.md`, not recorded from the engine, and is checked both
//! ways: the server writes it, and a replica reads it.

mod first;
mod second;

use purview::{Change, Config, Entity, Replica, Schema, Server, Session, Viewer};

/// The CRC-32 of zlib, bit by bit.
fn crc(bytes: &[u8]) -> [u8; 4] {
    let add =
        |crc: u32, &byte| (0..8).fold(crc ^ u32::from(byte), |crc, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320));
    (!bytes.iter().fold(!0, add)).to_le_bytes()
}

fn sealed(parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&content[..], &crc(&content)].concat()
}

fn float(value: f32) -> [u8; 4] {
    value.to_le_bytes()
}

struct Pair {
    server: Server,
    session: Session,
    replica: Replica,
    map: Entity,
    hero: Entity,
}

impl Pair {
    fn new(config: Config, schema: Schema) -> Self {
        let mut server = Server::new(config, schema.clone()).unwrap();
        let map = server.spawn_map().unwrap();
        let (hero, session) = (server.spawn(map, [1.0, 2.0]).unwrap(), server.connect().unwrap());
        server.possess(session, hero, Viewer::default()).unwrap();
        Self { server, session, replica: Replica::new(schema), map, hero }
    }

    /// Ticks, expects these bytes, and has the replica apply and acknowledge them.
    #[track_caller]
    fn expect(&mut self, parts: &[&[u8]]) -> Vec<Change> {
        let frame = sealed(parts);
        assert_eq!(self.server.tick().next().unwrap().1, frame);
        let changes = self.replica.apply(&frame).unwrap().changes().to_vec();
        self.server.receive(self.session, &self.replica.ack()).unwrap();
        changes
    }

    fn position(&self, entity: Entity) -> [f32; 3] {
        self.replica.get(entity).unwrap().position()
    }
}
