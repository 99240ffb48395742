//! The schema that the tests share: a component for each audience, and an event for each delivery and weight.

use purview::{Audience, Component, ComponentKind, Delivery, EventKind, Schema, Senses};

/// The number of component kinds that hold bytes.
pub const COMPONENTS: usize = 5;

/// A component kind and how it was registered.
#[derive(Clone, Copy, Debug)]
pub struct ComponentSpec {
    /// Its handle.
    pub kind: ComponentKind,
    /// Who may read it.
    pub audience: Audience,
    /// The length of every value, if that is fixed.
    pub length: Option<usize>,
}

/// An event kind and how it was registered.
#[derive(Clone, Copy, Debug)]
pub struct EventSpec {
    /// Its handle.
    pub kind: EventKind,
    /// Whether it is sent until acknowledged.
    pub delivery: Delivery,
    /// The share of the sensing distance over which it carries.
    pub weight: f32,
}

/// The index of a kind of component, its weight, and the senses by which it is read.
pub type Weight = (usize, f32, Senses);

/// A schema and its handles.
#[derive(Clone, Debug)]
pub struct Kit {
    /// What both ends are built from.
    pub schema: Schema,
    /// A number for everyone.
    pub health: Component<u32>,
    /// Bytes for everyone.
    pub label: ComponentKind,
    /// A number for the owner.
    pub gold: Component<u32>,
    /// Bytes for the team.
    pub orders: ComponentKind,
    /// Links for everyone.
    pub target: ComponentKind,
    /// Links for the owner.
    pub friends: ComponentKind,
    /// Reliable, of weight 1.
    pub say: EventKind,
    /// Unreliable, of weight 1.
    pub spark: EventKind,
    /// Reliable, of weight 0.5.
    pub wave: EventKind,
    /// Every component kind that holds bytes, by index.
    pub components: [ComponentSpec; COMPONENTS],
    /// Every event kind, by index.
    pub events: [EventSpec; 5],
    /// At most one for each kind.
    pub weights: Vec<Weight>,
}

impl Default for Kit {
    fn default() -> Self {
        Self::weighted(&[])
    }
}

impl Kit {
    /// The kit with some of its kinds of component given a weight.
    pub fn weighted(weights: &[Weight]) -> Self {
        let mut kit = Self { weights: weights.into(), ..Self::register().expect("the test schema is valid") };
        for &(index, weight, senses) in weights {
            let (kind, _) = kit.schema.components().nth(index).expect("there is such a kind");
            kit.schema.set_component_weight(kind, weight, senses).expect("the weight is valid");
        }
        kit
    }

    fn register() -> purview::Result<Self> {
        let mut schema = Schema::new();
        let health = schema.component("health", Audience::Everyone)?;
        let label = schema.bytes_component("label", Audience::Everyone)?;
        let gold = schema.component("gold", Audience::Owner)?;
        let orders = schema.bytes_component("orders", Audience::Team)?;
        let marker = schema.component::<()>("marker", Audience::Everyone)?;
        let components = [
            (health.kind(), Audience::Everyone, Some(4)),
            (label, Audience::Everyone, None),
            (gold.kind(), Audience::Owner, Some(4)),
            (orders, Audience::Team, None),
            (marker.kind(), Audience::Everyone, Some(0)),
        ]
        .map(|(kind, audience, length)| ComponentSpec { kind, audience, length });

        let target = schema.link_component("target", Audience::Everyone)?;
        let friends = schema.link_component("friends", Audience::Owner)?;

        let mut event = |name, delivery, weight| {
            schema.event(name, delivery, weight).map(|kind| EventSpec { kind, delivery, weight })
        };
        let events = [
            event("say", Delivery::Reliable, 1.0)?,
            event("spark", Delivery::Unreliable, 1.0)?,
            event("wave", Delivery::Reliable, 0.5)?,
            event("rustle", Delivery::Unreliable, 0.25)?,
            event("boom", Delivery::Reliable, 2.0)?,
        ];
        let [say, spark, wave, ..] = events.map(|spec| spec.kind);
        Ok(Self {
            schema,
            health,
            label,
            gold,
            orders,
            target,
            friends,
            say,
            spark,
            wave,
            components,
            events,
            weights: Vec::new(),
        })
    }
}
