//! What a file says of itself, as JSON in its first block.

use purview::{Audience, ComponentKind, Config, Delivery, Schema, Senses, Tick};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::block::{self, Block, Kind};

/// What a replay is of, and the schema and settings with which it was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Header {
    /// Whether it has the whole world. If not, it has what one session was sent.
    pub is_world: bool,
    /// The game's tick rate.
    pub ticks_per_second: f64,
    /// The server's settings when the recording began. A client's recording has none.
    pub settings: Option<Config>,
    /// Every kind of component and event, and the names of the layers.
    pub schema: Schema,
    /// By kind of component.
    type_names: Vec<Option<String>>,
}

#[derive(Serialize, Deserialize)]
struct Json {
    world: bool,
    ticks_per_second: f64,
    settings: Option<Config>,
    components: Vec<ComponentJson>,
    events: Vec<EventJson>,
    layers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct ComponentJson {
    name: String,
    version: u32,
    audience: AudienceJson,
    size: Option<usize>,
    links: bool,
    weight: f32,
    senses: u8,
    #[serde(rename = "type")]
    type_name: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum AudienceJson {
    Everyone,
    Owner,
    Team,
}

#[derive(Serialize, Deserialize)]
struct EventJson {
    name: String,
    version: u32,
    reliable: bool,
    weight: f32,
}

impl Header {
    pub(crate) fn new(is_world: bool, settings: Option<Config>, schema: &Schema) -> Self {
        let type_names =
            schema.components().map(|(kind, _)| schema.type_name(kind).map(String::from)).collect();
        Self { is_world, ticks_per_second: 0.0, settings, schema: schema.clone(), type_names }
    }

    /// What [`Schema::type_name`] gave for a kind of this header's schema, in the game that was recorded.
    pub fn type_name(&self, kind: ComponentKind) -> Option<&str> {
        self.type_names.get(kind.index())?.as_deref()
    }

    pub(crate) fn set_rate(&mut self, ticks_per_second: f64) -> Result<(), Error> {
        if !(0.001..=100_000.0).contains(&ticks_per_second) {
            return Err(Error::Invalid(format!(
                "`ticks_per_second` is {ticks_per_second}; it must be from 0.001 to 100000"
            )));
        }
        self.ticks_per_second = ticks_per_second;
        Ok(())
    }

    /// The start of a file: the signature and this block.
    pub(crate) fn encode(&self) -> Result<Vec<u8>, Error> {
        let schema = &self.schema;
        let components = schema.components().filter_map(|(kind, _)| {
            let info = schema.component_info(kind).ok()?;
            Some(ComponentJson {
                name: info.name.clone(),
                version: info.version,
                audience: match info.audience {
                    Audience::Owner => AudienceJson::Owner,
                    Audience::Team => AudienceJson::Team,
                    _ => AudienceJson::Everyone,
                },
                size: info.size,
                links: info.holds_links,
                weight: info.weight,
                senses: info.senses.0,
                type_name: self.type_name(kind).map(String::from),
            })
        });
        let events =
            schema.events().filter_map(|(kind, _)| schema.event_info(kind).ok()).map(|info| EventJson {
                name: info.name.clone(),
                version: info.version,
                reliable: info.delivery == Delivery::Reliable,
                weight: info.weight,
            });
        let json = Json {
            world: self.is_world,
            ticks_per_second: self.ticks_per_second,
            settings: self.settings.clone(),
            components: components.collect(),
            events: events.collect(),
            layers: schema.layers().skip(1).map(|(_, name)| name.into()).collect(),
        };
        let mut out = block::signature();
        Block::write(&mut out, Kind::Header, Tick(0), &serde_json::to_vec(&json).map_err(invalid)?)?;
        Ok(out)
    }

    pub(crate) fn decode(contents: &[u8]) -> Result<Self, Error> {
        let json: Json = serde_json::from_slice(contents).map_err(invalid)?;
        json.settings.iter().try_for_each(Config::validate).map_err(invalid)?;
        let mut header = Self::new(json.world, json.settings.clone(), &json.schema().map_err(invalid)?);
        header.type_names = json.components.into_iter().map(|component| component.type_name).collect();
        header.set_rate(json.ticks_per_second).map(|()| header)
    }
}

impl Json {
    fn schema(&self) -> purview::Result<Schema> {
        let mut schema = Schema::new();
        for each in &self.components {
            let audience = match each.audience {
                AudienceJson::Everyone => Audience::Everyone,
                AudienceJson::Owner => Audience::Owner,
                AudienceJson::Team => Audience::Team,
            };
            let kind = match each.size {
                _ if each.links => schema.link_component(&each.name, audience),
                Some(size) => schema.sized_component(&each.name, size, audience),
                None => schema.bytes_component(&each.name, audience),
            }?;
            schema.set_component_version(kind, each.version)?;
            schema.set_component_weight(kind, each.weight, Senses(each.senses))?;
        }
        for each in &self.events {
            let delivery = if each.reliable { Delivery::Reliable } else { Delivery::Unreliable };
            let kind = schema.event(&each.name, delivery, each.weight)?;
            schema.set_event_version(kind, each.version)?;
        }
        self.layers.iter().try_for_each(|name| schema.layer(name).map(drop))?;
        Ok(schema)
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("its description of itself is not valid: {cause}"))
}
