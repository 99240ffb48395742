//! The client: copies each frame's changes into a `hecs` world of its own, and predicts its player.

use std::collections::HashMap;
use std::net::SocketAddr;

use purview::{Change, ComponentKind, Delivery, Replica};
use purview_quic::{Client, ClientEvent, Connector, Options, limits};

use crate::shared::{Input, Name, Note, Position, Result, SERVER_NAME, TOKEN, schema};

const INPUTS_PER_MESSAGE: usize = (limits::UNRELIABLE_BYTES - size_of::<u64>()) / size_of::<Input>();

pub struct GameClient {
    /// How many frames have shown a prediction to be wrong.
    pub corrections: usize,
    world: hecs::World,
    client: Client,
    replica: Replica,
    name: ComponentKind,
    mirrored: HashMap<purview::Entity, hecs::Entity>,
    player: Option<hecs::Entity>,
    inputs_confirmed: u64,
    unconfirmed: Vec<Input>,
}

impl GameClient {
    pub fn connect(address: SocketAddr, certificate: &[u8]) -> Result<Self> {
        let (schema, name) = schema()?;
        Ok(Self {
            corrections: 0,
            world: hecs::World::new(),
            client: Connector::new(&[certificate], Options::default())?.connect(
                address,
                SERVER_NAME,
                TOKEN,
            )?,
            replica: Replica::new(schema),
            name,
            mirrored: HashMap::new(),
            player: None,
            inputs_confirmed: 0,
            unconfirmed: Vec::new(),
        })
    }

    /// Of everything in the client's world, sorted.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.world.query::<&Name>().iter().map(|name| name.0.clone()).collect();
        names.sort();
        names
    }

    /// Where the player is drawn.
    pub fn position(&self) -> Option<[f32; 2]> {
        Some(self.world.get::<&Position>(self.player?).ok()?.0)
    }

    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed.is_empty()
    }

    /// Moves the player at once. The next update tells the server.
    pub fn press(&mut self, input: Input) {
        if let Some(mut position) =
            self.player.and_then(|player| self.world.get::<&mut Position>(player).ok())
        {
            position.0 = input.apply(position.0);
            self.unconfirmed.push(input);
        }
    }

    pub fn update(&mut self) -> Result<()> {
        for event in self.client.poll() {
            match event {
                ClientEvent::Frame(frame) => self.apply(&frame)?,
                ClientEvent::Disconnected(why) => return Err(why.into()),
                _ => {}
            }
        }
        if !self.unconfirmed.is_empty() {
            let inputs = &self.unconfirmed[..self.unconfirmed.len().min(INPUTS_PER_MESSAGE)];
            let message = [&self.inputs_confirmed.to_le_bytes(), bytemuck::cast_slice(inputs)].concat();
            self.client.send(Delivery::Unreliable, &message)?;
        }
        Ok(())
    }

    fn apply(&mut self, frame: &[u8]) -> Result<()> {
        let predicted = self.position();
        self.mirror(frame)?;
        self.client.send_ack(self.replica.ack());
        self.reconcile()?;
        self.corrections += usize::from(predicted.is_some() && predicted != self.position());
        Ok(())
    }

    /// Applies a frame to the replica, and copies its changes into the world.
    fn mirror(&mut self, frame: &[u8]) -> Result<()> {
        let applied = self.replica.apply(frame)?;
        for change in applied.scene_changes() {
            match change {
                Change::Entered(id)
                | Change::ReEntered(id)
                | Change::Moved(id)
                | Change::ComponentSet(id, _)
                | Change::ComponentRemoved(id, _) => {
                    let source =
                        applied.replica().get(id).ok_or("the replica lacks an entity that changed")?;
                    let entity = *self.mirrored.entry(id).or_insert_with(|| self.world.spawn(()));
                    let [x, y, _] = source.position();
                    self.world.insert_one(entity, Position([x, y]))?;
                    match source.bytes(self.name) {
                        Some(name) => self.world.insert_one(entity, Name(str::from_utf8(name)?.into()))?,
                        None => drop(self.world.remove_one::<Name>(entity)),
                    }
                }
                // The replica keeps what has left, so the world need not.
                Change::Left(id) | Change::Despawned(id) | Change::Forgotten(id) => {
                    if let Some(entity) = self.mirrored.remove(&id) {
                        self.world.despawn(entity)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Puts the player where the server has it, and replays the inputs that the server had not yet handled.
    fn reconcile(&mut self) -> Result<()> {
        let note: Note =
            bytemuck::try_pod_read_unaligned(self.replica.note()).map_err(|_| "malformed note")?;
        self.unconfirmed.drain(..(note.inputs_handled - self.inputs_confirmed) as usize);
        self.inputs_confirmed = note.inputs_handled;

        // A session's own entity is in every frame.
        let [x, y, _] = self.replica.get(note.player).ok_or("the player is missing")?.position();
        let player = self.mirrored[&note.player];
        let position = self.unconfirmed.iter().fold([x, y], |position, input| input.apply(position));
        self.world.insert_one(player, Position(position))?;
        self.player = Some(player);
        Ok(())
    }
}
