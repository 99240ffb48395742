//! The game's components, messages and channels for naia.
//!
//! It sends only the properties that changed, with one bit for each of the others. Nothing here is
//! `#[replicate(immutable)]`, whose fields stay on the server.

#![expect(clippy::too_many_arguments, reason = "the derived constructor of `Fields` takes each of them")]

use naia_shared::{
    Channel, ChannelDirection, ChannelMode, EntityProperty, Message, Property, Protocol, ReliableSettings,
    Replicate, Serde, UnsignedVariableInteger,
};

use crate::{
    game::{self, Game, Payload, STATS},
    link::TICK,
    packed::{Ground, Heading, Height},
};

/// Holds any `u32`, and takes 13 bits for those that the game has.
pub type Number = UnsignedVariableInteger<12>;

/// Where a thing is.
#[derive(Replicate)]
pub struct Place {
    pub ground: Property<Ground>,
}

#[derive(Replicate)]
pub struct Data {
    pub payload: Property<Payload>,
}

#[derive(Replicate)]
pub struct Pose {
    pub ground: Property<Ground>,
    pub height: Property<Height>,
    pub heading: Property<Heading>,
}

impl Pose {
    pub fn of(pose: game::Pose) -> Self {
        Self::new_complete(Ground::of(pose), Height::of(pose), Heading::of(pose))
    }

    pub fn get(&self) -> game::Pose {
        self.ground.over(self.height.over(self.heading.over([0.0; 4])))
    }

    pub fn set(&mut self, pose: game::Pose) {
        update(&mut self.ground, Ground::of(pose));
        update(&mut self.height, Height::of(pose));
        update(&mut self.heading, Heading::of(pose));
    }
}

/// An entity's kind. On a page of an inventory, which has no pose, it is the number of the page.
#[derive(Replicate)]
pub struct Kind {
    pub number: Property<Number>,
}

#[derive(Replicate)]
pub struct Person {
    pub called: Property<String>,
    pub action: Property<Number>,
}

macro_rules! fields {
    ($($field:ident)*) => {
        /// A character's stats, or a page of an inventory.
        #[derive(Replicate)]
        pub struct Fields {
            $(pub $field: Property<Number>,)*
        }

        impl Fields {
            pub fn of([$($field),*]: [u32; STATS]) -> Self {
                Self::new_complete($($field.into()),*)
            }

            pub fn get(&self) -> [u32; STATS] {
                [$(self.$field.to()),*]
            }

            pub fn set(&mut self, index: usize, value: u32) {
                update([$(&mut self.$field),*][index], value.into());
            }
        }
    };
}

fields!(f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12 f13 f14 f15);

/// Any write through a property marks it as changed for each client that has it, so equal values are left alone.
pub fn update<T: Serde>(property: &mut Property<T>, value: T) {
    if **property != value {
        **property = value;
    }
}

#[derive(Message)]
pub struct Emote {
    pub source: EntityProperty,
    pub payload: [u8; 8],
}

#[derive(Message)]
pub struct Say {
    pub source: EntityProperty,
    pub payload: [u8; 40],
}

#[derive(Channel)]
pub struct Emotes;

#[derive(Channel)]
pub struct Speech;

/// It has only the kinds that the game uses, since their number sets the bits that name one.
pub fn protocol(game: &Game) -> Protocol {
    let mut protocol = Protocol::builder();
    protocol.tick_interval(TICK);
    if !game.has_characters() {
        return protocol.add_component::<Place>().add_component::<Data>().build();
    }
    let reliable = ChannelMode::OrderedReliable(ReliableSettings::default());
    protocol
        .add_component::<Pose>()
        .add_component::<Kind>()
        .add_component::<Person>()
        .add_component::<Fields>()
        .add_channel::<Emotes>(ChannelDirection::ServerToClient, ChannelMode::UnorderedUnreliable)
        .add_channel::<Speech>(ChannelDirection::ServerToClient, reliable)
        .add_message::<Emote>()
        .add_message::<Say>()
        .build()
}
