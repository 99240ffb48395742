//! One of naia's clients, at the far end of its path.

use std::collections::BTreeMap;

use naia_client::{Client, ClientConfig, JitterBufferType, MessageEvent};
use naia_shared::{Instant, Protocol};

use super::{
    pipe::Socket,
    protocol::{Data, Emote, Emotes, Fields, Kind, Person, Place, Pose, Say, Speech},
    world::{Row, World},
};
use crate::{
    check::Held,
    game::{Body, Character, Inventory, Message, State},
    link::Lane,
};

/// An ack covers this many packets. A client that read more before answering would have the rest sent again.
const ACK_WINDOW: usize = 32;

pub struct Player {
    client: Client<usize>,
    world: World,
    pub socket: Socket,
    pub down: Lane<Vec<u8>>,
    pub up: Lane<Vec<u8>>,
}

impl Player {
    pub fn new(protocol: Protocol, down: Lane<Vec<u8>>, up: Lane<Vec<u8>>) -> Self {
        // The other libraries' clients apply what arrives at once, too.
        let config = ClientConfig { jitter_buffer: JitterBufferType::Bypass, ..ClientConfig::default() };
        let mut client = Client::new(config, protocol);
        let socket = Socket::default();
        client.connect(Box::new(socket.clone()) as Box<dyn naia_client::transport::Socket>);
        Self { client, world: World::default(), socket, down, up }
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_status().is_connected()
    }

    /// Applies what arrives in this tick, answers, and returns the events.
    pub fn advance(&mut self) -> Vec<Message> {
        let mut heard = Vec::new();
        for (count, packet) in Vec::from_iter(self.down.advance()).into_iter().enumerate() {
            if count > 0 && count.is_multiple_of(ACK_WINDOW) {
                self.update(&mut heard);
            }
            self.socket.incoming.push(0, packet);
        }
        self.update(&mut heard);
        while let Some((_, packet)) = self.socket.outgoing.pop() {
            self.up.send(packet);
        }
        heard
    }

    fn update(&mut self, heard: &mut Vec<Message>) {
        let now = Instant::now();
        self.client.receive_all_packets();
        // This is the call that decodes the packets, so it comes before they are processed.
        self.client.take_tick_events(&now);
        self.client.process_all_packets(&mut self.world, &now);
        let mut events = self.client.take_world_events();
        heard.extend(events.read::<MessageEvent<Emotes, Emote>>().map(|emote| Message::Emote(emote.payload)));
        heard.extend(events.read::<MessageEvent<Speech, Say>>().map(|say| Message::Say(say.payload)));
        self.client.send_all_packets(&mut self.world);
        // A client with nothing to say sends its ack only as it next looks for packets.
        self.client.receive_all_packets();
    }

    pub fn held(&self) -> Held {
        let mut pages: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for row in self.world.rows().filter(|row| row.get::<Pose>().is_none()) {
            if let Some((page, slots)) = row.get::<Kind>().zip(row.get::<Fields>()) {
                pages.entry(page.number.to()).or_default().extend(slots.get());
            }
        }
        // With a page too few or too many, this is no inventory, and the check finds it missing.
        let inventory = Inventory::try_from(Vec::from_iter(pages.into_values().flatten()));
        Held {
            entities: self.world.rows().filter_map(read).collect(),
            inventories: Vec::from_iter(inventory),
        }
    }
}

fn read(row: &Row) -> Option<State> {
    if let Some(place) = row.get::<Place>() {
        let body = Body::Thing(*row.get::<Data>()?.payload);
        return Some(State { pose: place.ground.over([0.0; 4]), body });
    }
    let (pose, kind) = (row.get::<Pose>()?.get(), row.get::<Kind>()?.number.to());
    let Some(person) = row.get::<Person>() else { return Some(State { pose, body: Body::Object { kind } }) };
    let (name, stats) = (String::clone(&person.called), row.get::<Fields>()?.get());
    let character = Character { kind, name, stats, action: person.action.to() };
    Some(State { pose, body: Body::Character(Box::new(character)) })
}
