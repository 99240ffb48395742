//! `skies`: ships that pitch and roll over a town of towers. Its characters have typed components, links and parts.

mod buildings;
mod characters;
mod flights;
mod kinds;

pub use kinds::Kinds;

use super::{
    event::Emitted,
    game::{Game, Moves, SchemaName},
    per_tick,
};
use crate::{Result, axes::Axes, names::Role};
use buildings::{Deck, FLOORS, TOWER_SIDE};
use characters::Character;
use fastrand::Rng;
use flights::Flights;
use kinds::{Inventory, random_slot, random_value};
use purview::{Config, Entity, Origin, Sense, Server, Session, Signal, Viewer};

/// That of one ship and a town with somebody in it.
pub const LEAST_ENTITIES: usize = 200;

const ENTITIES_PER_TOWER: usize = 5_000;
const SHIPS_PER_THOUSAND: usize = 3;
/// A ship's hull, its crew, their tools and its props.
const ABOARD: usize = 100;
const ENTITIES_PER_CHARACTER: usize = 10;
/// From one tower to the next, in metres.
const BLOCK: f32 = 100.0;
/// One in so many of the town's entities is in the streets.
const STREET_SHARE: usize = 7;

/// Both the signal of a hull and the sight radius of a player.
const SIGHT: f32 = 250.0;
/// A hull's position, on its mast.
const MAST: f32 = 8.0;
const EYES: f32 = 1.6;
/// How far up and down a player sees props, from a tower and from a ship.
const VERTICAL_RANGES: [f32; 2] = [6.0, 40.0];
/// In metres a second, as is the next.
const PLAYER_SPEED: f32 = 5.0;
const WALKER_SPEED: f32 = 2.0;
const INVENTORY_SLOTS: usize = 40;

// Each tick has one of these for so many characters or players, and at least one.
const CHARACTERS_PER_REST: usize = 90;
const CHARACTERS_PER_STAT: usize = 20;
const CHARACTERS_PER_ACTION: usize = 33;
const CHARACTERS_PER_TARGET: usize = 100;
const CHARACTERS_PER_EMOTE: usize = 100;
const CHARACTERS_PER_SAY: usize = 5_000;
const PLAYERS_PER_INVENTORY_CHANGE: usize = 60;

/// A target is one of the next so many characters, which are mostly on the same deck or the next.
const NEIGHBOURS: usize = 12;

pub struct Skies {
    server: Server,
    kinds: Kinds,
    rng: Rng,
    flights: Flights,
    /// The towers' floors, and the ships' decks.
    decks: [Vec<Deck>; 2],
    /// Those with no client, deck by deck, and then the players by seat.
    characters: Vec<Character>,
    /// By seat.
    inventories: Vec<Inventory>,
    /// How many players there have been.
    joined: usize,
    /// The characters that the last plan moved. The next two are in the same order.
    moved: Vec<Entity>,
    positions: Vec<[f32; 3]>,
    rotations: Vec<f32>,
    /// What else it changed, each with the index of its character.
    changes: Vec<(usize, Change)>,
    events: Vec<Emitted>,
}

#[derive(Clone, Copy)]
enum Change {
    Stat,
    Action,
    Target(Entity),
    Inventory,
}

impl Skies {
    /// The ships' circles have their centres in a square of this `side`, with the town in its middle.
    pub fn new(config: Config, entities: usize, side: f32, seed: u64) -> Result<Self> {
        let (schema, kinds) = Kinds::register()?;
        let (server, rng) = (Server::new(config, schema)?, Rng::with_seed(seed));
        let (flights, decks, characters, inventories, moved, positions, rotations, changes, events) =
            Default::default();
        let mut skies = Self {
            server,
            kinds,
            rng,
            flights,
            decks,
            characters,
            inventories,
            joined: 0,
            moved,
            positions,
            rotations,
            changes,
            events,
        };
        let (map, ships) = (skies.server.spawn_map()?, (entities * SHIPS_PER_THOUSAND / 1_000).max(1));
        skies.server.set_tag(map, Role::Map.tag())?;
        skies.build_town(map, (entities / ENTITIES_PER_TOWER).max(1), entities - ships * ABOARD)?;
        (0..ships).try_for_each(|_| skies.build_ship(map, side))?;
        skies.characters.iter_mut().step_by(2).for_each(|walker| walker.speed = WALKER_SPEED);
        skies.flights.step(skies.axes());
        skies.flights.write(&mut skies.server)?;
        Ok(skies)
    }

    fn axes(&self) -> Axes {
        Axes::of(self.server.config())
    }

    fn build_town(&mut self, map: Entity, towers: usize, entities: usize) -> Result<()> {
        let across = (towers as f32).sqrt().ceil() as usize;
        let half = [across, towers.div_ceil(across)].map(|blocks| blocks as f32 * BLOCK / 2.0);
        for block in (0..towers).map(|tower| [tower % across, tower / across]) {
            let corner =
                [0, 1].map(|axis| (block[axis] as f32 + 0.5) * BLOCK - TOWER_SIDE / 2.0 - half[axis]);
            self.decks[0].extend(buildings::tower(&mut self.server, map, corner)?);
        }
        let streets = Deck { anchor: map, least: half.map(|half| -half), most: half, height: 0.0 };
        let (characters, floors) = (entities / ENTITIES_PER_CHARACTER, towers * FLOORS);
        for (count, role) in [(characters, Role::Creature), (entities - 2 * characters, Role::Prop)] {
            let indoors = count - count / STREET_SHARE;
            for number in 0..count {
                self.spawn(*self.decks[0].get(number * floors / indoors).unwrap_or(&streets), role)?;
            }
        }
        Ok(())
    }

    fn build_ship(&mut self, map: Entity, side: f32) -> Result<()> {
        let grid = self.server.spawn_grid(map, [0.0; 2])?;
        self.server.set_tag(grid, Role::Ship.tag())?;
        self.flights.add(grid, [(); 2].map(|()| (self.rng.f32() - 0.5) * side), &mut self.rng);
        let decks = buildings::ship(&mut self.server, grid)?;
        self.decks[1].extend(decks);

        let hull =
            self.spawn(Deck { anchor: grid, least: [0.0; 2], most: [0.0; 2], height: MAST }, Role::Hull)?;
        self.server.set_signal(hull, Some(Signal::sight(SIGHT)))?;
        let crew = ABOARD / ENTITIES_PER_CHARACTER;
        for (count, role) in [(crew, Role::Creature), (ABOARD - 2 * crew - 1, Role::Prop)] {
            (0..count).try_for_each(|number| self.spawn(decks[number * 2 / count], role).map(drop))?;
        }
        Ok(())
    }

    /// Spawns a character with its tool, or a thing with a model, somewhere on a deck.
    fn spawn(&mut self, deck: Deck, role: Role) -> Result<Entity> {
        if let Role::Creature | Role::Player = role {
            let character = Character::spawn(&mut self.server, &self.kinds, deck, role, &mut self.rng)?;
            return Ok(self.characters.push_mut(character).entity);
        }
        let position = self.axes().point(deck.random_place(&mut self.rng), deck.height);
        let thing = self.server.spawn(deck.anchor, position)?;
        self.server.set_tag(thing, role.tag())?;
        self.server.set(thing, self.kinds.model, &random_value(&mut self.rng).into())?;
        Ok(thing)
    }

    /// The index of the first player among the characters.
    fn first_player(&self) -> usize {
        self.characters.len() - self.inventories.len()
    }

    fn plan_moves(&mut self) {
        let (axes, bots) = (self.axes(), self.first_player());
        for _ in 0..per_tick(bots, CHARACTERS_PER_REST) {
            let speed = &mut self.characters[self.rng.usize(..bots)].speed;
            *speed = WALKER_SPEED - *speed;
        }
        self.flights.step(axes);
        self.moved.clear();
        self.positions.clear();
        self.rotations.clear();
        for walker in self.characters.iter_mut().filter(|character| character.speed > 0.0) {
            let (position, rotation) = walker.step(axes, &mut self.rng);
            self.moved.push(walker.entity);
            self.positions.push(position);
            self.rotations.push(rotation);
        }
    }

    fn plan_changes(&mut self) {
        let (first_player, Self { characters, inventories, changes, rng, .. }) = (self.first_player(), self);
        let count = characters.len();
        changes.clear();
        for _ in 0..per_tick(count, CHARACTERS_PER_STAT) {
            let index = changes.push_mut((rng.usize(..count), Change::Stat)).0;
            characters[index].sheet.change_a_stat(rng);
        }
        for _ in 0..per_tick(count, CHARACTERS_PER_ACTION) {
            let Character { sheet, tool, .. } =
                &mut characters[changes.push_mut((rng.usize(..count), Change::Action)).0];
            sheet.act(tool, rng);
        }
        for _ in 0..per_tick(count, CHARACTERS_PER_TARGET) {
            let index = rng.usize(..count);
            changes.push((
                index,
                Change::Target(characters[(index + rng.usize(1..=NEIGHBOURS)) % count].entity),
            ));
        }
        for _ in 0..per_tick(inventories.len(), PLAYERS_PER_INVENTORY_CHANGE) {
            let seat = rng.usize(..inventories.len());
            inventories[seat][rng.usize(..INVENTORY_SLOTS)] = random_slot(rng);
            changes.push((first_player + seat, Change::Inventory));
        }
    }

    fn plan_events(&mut self) {
        let (Kinds { emote, say, .. }, count) = (self.kinds, self.characters.len());
        self.events.clear();
        for (spec, per) in [(emote, CHARACTERS_PER_EMOTE), (say, CHARACTERS_PER_SAY)] {
            for _ in 0..per_tick(count, per) {
                let origin = Origin::Entity(self.characters[self.rng.usize(..count)].entity);
                self.events.push(Emitted { spec, origin, payload: self.rng.u64(..).to_le_bytes().into() });
            }
        }
    }
}

impl Game for Skies {
    fn server(&self) -> &Server {
        &self.server
    }

    fn server_mut(&mut self) -> &mut Server {
        &mut self.server
    }

    fn schema_name(&self) -> SchemaName {
        SchemaName::Skies
    }

    /// Every second player is aboard a ship, and the others are in towers.
    fn add_player(&mut self, session: Session) -> Result<()> {
        let (decks, range) = (&self.decks[self.joined % 2], VERTICAL_RANGES[self.joined % 2]);
        let deck = decks[self.rng.usize(..decks.len())];
        let entity = self.spawn(deck, Role::Player)?;
        let inventory =
            self.inventories.push_mut((0..INVENTORY_SLOTS).map(|_| random_slot(&mut self.rng)).collect());
        self.server.set_typed(entity, self.kinds.inventory, inventory)?;
        self.server.set_owner(entity, Some(session))?;
        self.characters.last_mut().into_iter().for_each(|player| player.speed = PLAYER_SPEED);
        self.joined += 1;
        let viewer = Viewer::default().with_offset(self.axes().point([0.0; 2], EYES));
        Ok(self.server.possess(
            session,
            entity,
            viewer.with_sense(Sense::SIGHT, SIGHT).with_vertical_range(range, range),
        )?)
    }

    fn release_player(&mut self, seat: usize) -> Result<Entity> {
        let player = self.characters.swap_remove(self.first_player() + seat);
        self.inventories.swap_remove(seat);
        Ok(player.entity)
    }

    fn steer(&mut self, seat: usize, direction: [f32; 2]) {
        let index = self.first_player() + seat;
        self.characters[index].steer(direction, PLAYER_SPEED);
    }

    fn plan(&mut self) -> Result<()> {
        self.plan_moves();
        self.plan_changes();
        self.plan_events();
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        let (first_player, server, kinds) = (self.first_player(), &mut self.server, &self.kinds);
        self.flights.write(server)?;
        server.set_positions(&self.moved, &self.positions)?;
        server.set_rotations(&self.moved, &self.rotations)?;
        for &(index, change) in &self.changes {
            let Character { entity, ref sheet, held, ref tool, .. } = self.characters[index];
            match change {
                Change::Stat => server.set_typed(entity, kinds.sheet, sheet),
                Change::Action => {
                    server.set_typed(entity, kinds.sheet, sheet).and(server.set_typed(held, kinds.tool, tool))
                }
                Change::Target(target) => server.set_links(entity, kinds.target, &[target]),
                Change::Inventory => {
                    server.set_typed(entity, kinds.inventory, &self.inventories[index - first_player])
                }
            }?;
        }
        self.events.iter().try_for_each(|event| event.write(server))
    }

    fn moves(&self) -> [Moves<'_>; 2] {
        [(&self.moved, &self.positions), (&[], &[])]
    }

    fn events(&self) -> &[Emitted] {
        &self.events
    }
}
