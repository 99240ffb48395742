//! The server: the `hecs` world is the truth, and each tick copies it into Purview.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::SystemTime;

use purview::{ComponentKind, Config, HandledInputs, Server, Session, Viewer};
use purview_quic::{Host, HostEvent, Identity, Options, Request};

use crate::shared::{Input, Name, Note, Position, Result, SERVER_NAME, TOKEN, schema};

/// No player gets farther east than this.
pub const FENCE: f32 = 22.0;

pub struct GameServer {
    pub world: hecs::World,
    purview: Server,
    host: Host,
    identity: Identity,
    map: purview::Entity,
    name: ComponentKind,
    mirrored: HashMap<hecs::Entity, purview::Entity>,
    players: HashMap<Session, Player>,
}

struct Player {
    entity: hecs::Entity,
    inputs: HandledInputs,
}

impl GameServer {
    pub fn start() -> Result<Self> {
        let (schema, name) = schema()?;
        let mut config = Config::station();
        config.run = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64;
        let mut purview = Server::new(config, schema)?;
        let identity = Identity::generate(SERVER_NAME)?;
        Ok(Self {
            world: hecs::World::new(),
            map: purview.spawn_map()?,
            purview,
            host: Host::bind("127.0.0.1:0".parse()?, &identity, Options::default())?,
            identity,
            name,
            mirrored: HashMap::new(),
            players: HashMap::new(),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.host.address()
    }

    pub fn certificate(&self) -> &[u8] {
        self.identity.certificate()
    }

    pub fn find(&self, wanted: &str) -> Option<hecs::Entity> {
        let mut names = self.world.query::<(hecs::Entity, &Name)>();
        names.iter().find(|(_, name)| name.0 == wanted).map(|(entity, _)| entity)
    }

    pub fn update(&mut self) -> Result<()> {
        for event in self.host.poll(&mut self.purview) {
            match event {
                HostEvent::Request(request) if request.has_token(TOKEN) => self.admit(request)?,
                HostEvent::Request(request) => request.refuse("wrong token"),
                HostEvent::Message(session, message) => self.handle_inputs(session, &message)?,
                HostEvent::Disconnected(session, _) => {
                    if let Some(player) = self.players.remove(&session) {
                        self.world.despawn(player.entity)?;
                    }
                }
                _ => {}
            }
        }
        self.mirror()?;
        for (&session, player) in &self.players {
            let note: Note = (self.mirrored[&player.entity].to_bits(), player.inputs.count());
            self.purview.set_note(session, &purview::encode(&note)?)?;
        }
        self.host.send_frames(self.purview.tick());
        Ok(())
    }

    fn admit(&mut self, request: Request) -> Result<()> {
        let Some(session) = self.host.admit(request, &mut self.purview) else { return Ok(()) };
        let entity = self.world.spawn((Name("player".into()), Position([0.0, 0.0])));
        let twin = self.purview.spawn(self.map, [0.0, 0.0])?;
        self.purview.possess(session, twin, Viewer::default())?;
        self.mirrored.insert(entity, twin);
        self.players.insert(session, Player { entity, inputs: HandledInputs::default() });
        Ok(())
    }

    /// A real server would also limit how many steps a client may take in a second.
    fn handle_inputs(&mut self, session: Session, message: &[u8]) -> Result<()> {
        let Some(player) = self.players.get_mut(&session) else { return Ok(()) };
        let Ok(inputs) = player.inputs.read::<Input>(message) else {
            self.host.kick(session, "malformed input");
            return Ok(());
        };
        let mut position = self.world.get::<&mut Position>(player.entity)?;
        for input in inputs {
            let [x, y] = input.apply(position.0);
            position.0 = [x.min(FENCE), y];
        }
        Ok(())
    }

    /// Writing an equal value is no change, so this need not know what has changed. A large world would
    /// still save the calls, with `hecs::ChangeTracker` and `Server::set_positions`.
    fn mirror(&mut self) -> Result<()> {
        for (_, twin) in self.mirrored.extract_if(|&entity, _| !self.world.contains(entity)) {
            self.purview.despawn(twin)?;
        }
        for (entity, name, position) in self.world.query_mut::<(hecs::Entity, &Name, &Position)>() {
            let twin = match self.mirrored.get(&entity) {
                Some(&twin) => twin,
                None => self.purview.spawn(self.map, position.0)?,
            };
            self.mirrored.insert(entity, twin);
            self.purview.set_position(twin, position.0)?;
            self.purview.set_bytes(twin, self.name, name.0.as_bytes())?;
        }
        Ok(())
    }
}
