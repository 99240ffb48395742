//! The client: applies frames to its replica and its scene, and predicts its player.

use std::net::SocketAddr;

use purview::{Delivery, Replica};
use purview_quic::{Client, ClientEvent, Connector, Options, limits};

use crate::scene::Scene;
use crate::shared::{Input, Name, Note, Position, Result, SERVER_NAME, TOKEN, schema};

const INPUTS_PER_MESSAGE: usize = (limits::UNRELIABLE_BYTES - size_of::<u64>()) / size_of::<Input>();

pub struct GameClient {
    /// How many frames have shown a prediction to be wrong.
    pub corrections: usize,
    scene: Scene,
    client: Client,
    replica: Replica,
    player: Option<hecs::Entity>,
    inputs_confirmed: u64,
    unconfirmed: Vec<Input>,
}

impl GameClient {
    pub fn connect(address: SocketAddr, certificate: &[u8]) -> Result<Self> {
        let (schema, name) = schema()?;
        Ok(Self {
            corrections: 0,
            scene: Scene::new(name),
            client: Connector::new(&[certificate], Options::default())?.connect(
                address,
                SERVER_NAME,
                TOKEN,
            )?,
            replica: Replica::new(schema),
            player: None,
            inputs_confirmed: 0,
            unconfirmed: Vec::new(),
        })
    }

    /// Of everything in the client's world, sorted.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.scene.world.query::<&Name>().iter().map(|name| name.0.clone()).collect();
        names.sort();
        names
    }

    /// Where the player is drawn.
    pub fn position(&self) -> Option<[f32; 2]> {
        Some(self.scene.world.get::<&Position>(self.player?).ok()?.0)
    }

    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed.is_empty()
    }

    /// Moves the player at once. The next update tells the server.
    pub fn press(&mut self, input: Input) {
        if let Some(mut position) =
            self.player.and_then(|player| self.scene.world.get::<&mut Position>(player).ok())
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
        self.client.send_ack(self.replica.ack());
        if !self.unconfirmed.is_empty() {
            let inputs = &self.unconfirmed[..self.unconfirmed.len().min(INPUTS_PER_MESSAGE)];
            let message = [&self.inputs_confirmed.to_le_bytes(), bytemuck::cast_slice(inputs)].concat();
            self.client.send(Delivery::Unreliable, &message)?;
        }
        Ok(())
    }

    /// Applies a frame, and then those that had overtaken it.
    fn apply(&mut self, frame: &[u8]) -> Result<()> {
        let predicted = self.position();
        let applied = self.replica.apply(frame)?;
        if applied.is_stale() {
            return Ok(());
        }
        self.scene.mirror(applied)?;
        while let Some(applied) = self.replica.catch_up()? {
            self.scene.mirror(applied)?;
        }
        self.reconcile()?;
        self.corrections += usize::from(predicted.is_some() && predicted != self.position());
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
        let player = self.scene.mirrored[&note.player];
        let position = self.unconfirmed.iter().fold([x, y], |position, input| input.apply(position));
        self.scene.world.insert_one(player, Position(position))?;
        self.player = Some(player);
        Ok(())
    }
}
