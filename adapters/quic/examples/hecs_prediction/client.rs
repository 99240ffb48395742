//! The client: applies frames to its replica and its scene, interpolates the others and predicts its player.

use std::net::SocketAddr;
use std::time::Instant;

use purview::{Delivery, Entity, Interpolation, Interpolator, PendingInputs, Replica};
use purview_quic::{Client, ClientEvent, Connector, Options, limits};

use crate::scene::Scene;
use crate::shared::{Input, Name, Note, Position, Result, SERVER_NAME, TOKEN, schema};

pub struct GameClient {
    /// How many frames have shown a prediction to be wrong.
    pub corrections: usize,
    scene: Scene,
    client: Client,
    replica: Replica,
    interpolator: Interpolator,
    started: Instant,
    inputs: PendingInputs<Input>,
    /// Where the player is drawn.
    pub position: Option<[f32; 2]>,
}

impl GameClient {
    pub fn connect(address: SocketAddr, certificate: &[u8]) -> Result<Self> {
        let ((schema, name), connector) = (schema()?, Connector::new(&[certificate], Options::default())?);
        Ok(Self {
            corrections: 0,
            scene: Scene::new(name),
            client: connector.connect(address, SERVER_NAME, TOKEN)?,
            replica: Replica::new(schema),
            interpolator: Interpolator::new(Interpolation::at_rate(30.0))?,
            started: Instant::now(),
            inputs: PendingInputs::new(),
            position: None,
        })
    }

    /// Of everything in the client's world, sorted.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.scene.world.query::<&Name>().iter().map(|name| name.0.clone()).collect();
        names.sort();
        names
    }

    pub fn is_confirmed(&self) -> bool {
        self.inputs.iter().len() == 0
    }

    /// Moves the player at once. The next update tells the server.
    pub fn press(&mut self, input: Input) -> Result<()> {
        self.position = self.position.map(|position| input.apply(position));
        Ok(self.inputs.push(input)?)
    }

    pub fn update(&mut self) -> Result<()> {
        let now = self.started.elapsed();
        for event in self.client.poll() {
            match event {
                ClientEvent::Frame(frame) => {
                    let mut next = Some(self.replica.apply(&frame)?);
                    while let Some(applied) = next {
                        self.scene.mirror(applied)?;
                        self.interpolator.record(applied, now);
                        next = self.replica.catch_up()?;
                    }
                }
                ClientEvent::Disconnected(why) => return Err(why.into()),
                _ => {}
            }
        }
        self.interpolator.advance(now);
        for (id, pose) in self.interpolator.moving() {
            self.scene
                .world
                .insert_one(self.scene.mirrored[&id], Position([pose.position[0], pose.position[1]]))?;
        }
        self.client.send_ack(self.replica.ack());
        if self.replica.tick().is_some() {
            self.reconcile()?;
            self.client.send(Delivery::Unreliable, &self.inputs.message(limits::UNRELIABLE_BYTES)?)?;
        }
        Ok(())
    }

    /// Puts the player where the server has it, and replays the inputs that the server had not yet handled.
    fn reconcile(&mut self) -> Result<()> {
        let (player, handled): Note = purview::decode(self.replica.note())?;
        let [x, y, _] =
            self.replica.get(Entity::from_bits(player)).ok_or("the player is missing")?.position();
        self.inputs.confirm(handled);
        let position = self.inputs.iter().fold([x, y], |position, input| input.apply(position));
        self.corrections +=
            usize::from(self.position.replace(position).is_some_and(|predicted| predicted != position));
        Ok(())
    }
}
