//! The kinds of component and event that a server and its clients agree on.

mod describe;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use self::describe::ValueType;
use crate::access::Grade;
use crate::error::{in_range, same_length, within};
use crate::{Audience, Error, Mask, Result, Senses, limits};

const TELEPORT: &str = "purview.teleport";

/// A registered kind of component, of any type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComponentKind(pub(crate) u16);

impl ComponentKind {
    /// How many kinds were registered before it.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A registered kind of component that holds a `T`.
pub struct Component<T>(ComponentKind, PhantomData<fn() -> T>);

impl<T> Component<T> {
    /// The kind, without its type.
    pub fn kind(self) -> ComponentKind {
        self.0
    }
}

impl<T> From<Component<T>> for ComponentKind {
    fn from(component: Component<T>) -> Self {
        component.0
    }
}

impl<T> Clone for Component<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Component<T> {}

impl<T> fmt::Debug for Component<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Component({})", self.0.0)
    }
}

/// A registered kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventKind(pub(crate) u16);

impl EventKind {
    /// How many kinds were registered before it.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// What happens to an event whose frame is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Delivery {
    /// It is sent again, so it arrives once and in order.
    Reliable,
    /// It is lost too.
    Unreliable,
}

/// How a kind of component was registered.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ComponentInfo {
    /// Its name.
    pub name: String,
    /// Its [version](Schema::set_component_version).
    pub version: u32,
    /// The bytes in each of its values, or `None` if they have any length.
    pub size: Option<usize>,
    /// Who may read it.
    pub audience: Audience,
    /// Whether it holds [entities](Schema::link_component), and not bytes.
    pub holds_links: bool,
    /// Its [weight](Schema::set_component_weight). Frames tell neither this nor the next, so they are 1 and all senses in a schema
    /// that a replica has taken from them.
    pub weight: f32,
    /// The senses by which it is read.
    pub senses: Senses,
}

/// How a kind of event was registered.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EventInfo {
    /// Its name.
    pub name: String,
    /// Its [version](Schema::set_event_version).
    pub version: u32,
    /// Whether it is sent again after a loss.
    pub delivery: Delivery,
    /// Its weight. Frames do not tell it, so it is 1 in a schema that a replica has taken from them.
    pub weight: f32,
}

/// The kinds of component and event in a game, and the names of its layers.
///
/// Build it in one function that the server and the client both call. Under protocol 2 kinds are matched by name, so a client
/// plays on with a server that has more kinds or fewer. Under protocol 1 both ends must register the same kinds in the same order.
///
/// ```
/// use purview::{Audience, Delivery, Schema};
///
/// let mut schema = Schema::new();
/// let health = schema.component::<u16>("health", Audience::Everyone)?;
/// let diary = schema.bytes_component("diary", Audience::Owner)?;
/// let wave = schema.event("wave", Delivery::Unreliable, 0.5)?;
/// let ghosts = schema.layer("ghosts")?;
/// # Ok::<(), purview::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub(crate) components: Vec<ComponentInfo>,
    pub(crate) events: Vec<EventInfo>,
    /// By kind of component.
    value_types: Vec<ValueType>,
    /// The layers after the default one.
    layers: Vec<String>,
}

impl Schema {
    /// A schema with no components or events.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers a kind of component that holds a `T`, which travels as its bytes in memory.
    pub fn component<T: Pod>(&mut self, name: &str, audience: Audience) -> Result<Component<T>> {
        let kind = self.sized_component(name, size_of::<T>(), audience)?;
        self.value_type_mut(kind)?.name = Some(std::any::type_name::<T>());
        Ok(Component(kind, PhantomData))
    }

    /// Registers a kind of component whose values all have `size` bytes, for a type that Rust does not know. It matches a
    /// [`component`](Self::component) of that size, and its length does not travel.
    pub fn sized_component(&mut self, name: &str, size: usize, audience: Audience) -> Result<ComponentKind> {
        self.register(name, Some(size), audience)
    }

    /// Registers a kind of component that holds bytes of any length.
    pub fn bytes_component(&mut self, name: &str, audience: Audience) -> Result<ComponentKind> {
        self.register(name, None, audience)
    }

    /// Registers a kind of component that holds entities, such as a target or a crew. A session reads only those of them that
    /// are present for it, and cannot tell whether there are others. See [`Server::set_links`](crate::Server::set_links).
    pub fn link_component(&mut self, name: &str, audience: Audience) -> Result<ComponentKind> {
        self.register(name, None, audience).inspect(|kind| self.components[kind.index()].holds_links = true)
    }

    pub(crate) fn register(
        &mut self,
        name: &str,
        size: Option<usize>,
        audience: Audience,
    ) -> Result<ComponentKind> {
        within("bytes in a component", size.unwrap_or(0), limits::COMPONENT_BYTES)?;
        within("component kinds", self.components.len() + 1, limits::COMPONENT_KINDS)?;
        unused(name, self.components().map(|(_, name)| name))?;
        self.components.push(ComponentInfo {
            name: name.into(),
            version: 0,
            size,
            audience,
            holds_links: false,
            weight: 1.0,
            senses: Senses::ALL,
        });
        self.value_types.push(ValueType::default());
        Ok(ComponentKind(self.components.len() as u16 - 1))
    }

    /// Registers a kind of event. With a `weight` below 1 it carries that share of the distance at which its source is sensed.
    pub fn event(&mut self, name: &str, delivery: Delivery, weight: f32) -> Result<EventKind> {
        within("event kinds", self.events.len() + 1, limits::EVENT_KINDS)?;
        in_range("an event's weight", weight, f32::MIN_POSITIVE, f32::MAX)?;
        unused(name, self.events().map(|(_, name)| name))?;
        self.events.push(EventInfo { name: name.into(), version: 0, delivery, weight });
        Ok(EventKind(self.events.len() as u16 - 1))
    }

    /// Registers the reliable event by which [`Server::mark_teleport`](crate::Server::mark_teleport) tells clients of a teleport.
    pub fn teleport_event(&mut self) -> Result<EventKind> {
        self.event(TELEPORT, Delivery::Reliable, 1.0)
    }

    pub(crate) fn teleports(&self) -> Option<EventKind> {
        self.find_event(TELEPORT)
    }

    /// Has a session read a kind of component only while one of its viewers senses the entity by one of `senses`, within `weight`
    /// times the distance at which that sense picks it up. The weight is above 0 and at most 1. An entity with no signal counts as
    /// seen, within the viewer's square times the weight. What is forced or overridden is read in full. Only the server needs this call.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let name = schema.bytes_component("name", Audience::Everyone)?;
    /// schema.set_component_weight(name, 0.25, Sense::SIGHT)?;
    /// # let (mut server, mut replica) = (Server::new(Config::station(), schema.clone())?, Replica::new(schema));
    /// # let (map, alice) = (server.spawn_map()?, server.connect()?);
    /// # let guard = server.spawn(map, [0.0, 0.0])?;
    /// # server.possess(alice, guard, Viewer::default())?;
    /// let stranger = server.spawn(map, [12.0, 0.0])?;
    /// server.set_signal(stranger, Some(Signal::sight(20.0)))?;
    /// server.set_bytes(stranger, name, b"Garrett")?;
    ///
    /// replica.apply(server.tick().next().unwrap().1)?;
    /// assert_eq!(replica.get(stranger).unwrap().bytes(name), None);
    ///
    /// server.set_position(stranger, [4.0, 0.0])?;
    /// replica.apply(server.tick().next().unwrap().1)?;
    /// assert_eq!(replica.get(stranger).unwrap().bytes(name), Some(&b"Garrett"[..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_component_weight(
        &mut self,
        kind: impl Into<ComponentKind>,
        weight: f32,
        senses: impl Into<Senses>,
    ) -> Result<()> {
        let (kind, senses) = (kind.into(), senses.into());
        let info = ComponentInfo { weight, senses, ..self.component_info(kind)?.clone() };
        in_range("a component's weight", weight, f32::MIN_POSITIVE, 1.0)?;
        if senses == Senses::NONE {
            return Err(Error::WrongSense { senses, cause: "is given by which to read the component" });
        }
        let (before, after) = (&self.components[..kind.index()], &self.components[kind.index() + 1..]);
        within(
            "classes of access",
            Grade::all(before.iter().chain([&info]).chain(after)).len(),
            limits::CLASSES,
        )?;
        self.components[kind.index()] = info;
        Ok(())
    }

    /// Declares the version of a kind of component, which starts as 0. Raise it when the kind's bytes change their meaning: a
    /// replica with another version then refuses the server, and names the kind. It needs protocol 2.
    ///
    /// ```
    /// # use purview::*;
    /// let mut old = Schema::new();
    /// old.component::<u32>("speed", Audience::Everyone)?;
    /// let mut new = Schema::new();
    /// let speed = new.component::<f32>("speed", Audience::Everyone)?;
    /// new.set_component_version(speed, 1)?;
    ///
    /// let mut server = Server::new(Config::open_world(), new)?;
    /// server.connect()?;
    /// let (_, frame) = server.tick().next().unwrap();
    /// assert_eq!(
    ///     Replica::new(old).apply(frame).unwrap_err().to_string(),
    ///     r#"the server has "speed" in version 1, and this replica has it in version 0"#,
    /// );
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_component_version(&mut self, kind: impl Into<ComponentKind>, version: u32) -> Result<()> {
        self.components.get_mut(kind.into().index()).ok_or(Error::UnknownKind)?.version = version;
        Ok(())
    }

    /// Like [`set_component_version`](Self::set_component_version), for a kind of event.
    pub fn set_event_version(&mut self, kind: EventKind, version: u32) -> Result<()> {
        self.events.get_mut(kind.index()).ok_or(Error::UnknownKind)?.version = version;
        Ok(())
    }

    /// Names the next free layer, and gives the mask that has it alone. The first layer is called `default`, and a
    /// viewer needs it as well: give one `Mask::DEFAULT | layer`.
    pub fn layer(&mut self, name: &str) -> Result<Mask> {
        within("layers", self.layers.len() + 2, u32::BITS as usize)?;
        unused(name, self.layers().map(|(_, name)| name))?;
        self.layers.push(name.into());
        Ok(Mask(1 << self.layers.len()))
    }

    /// Each kind of component and its name, in the order registered.
    pub fn components(&self) -> impl Iterator<Item = (ComponentKind, &str)> {
        (0..).zip(&self.components).map(|(index, spec)| (ComponentKind(index), spec.name.as_str()))
    }

    /// Each kind of event and its name, in the order registered.
    pub fn events(&self) -> impl Iterator<Item = (EventKind, &str)> {
        (0..).zip(&self.events).map(|(index, spec)| (EventKind(index), spec.name.as_str()))
    }

    /// The kind of component with that name.
    pub fn find_component(&self, name: &str) -> Option<ComponentKind> {
        self.components().find(|&(_, known)| known == name).map(|(kind, _)| kind)
    }

    /// The kind of event with that name.
    pub fn find_event(&self, name: &str) -> Option<EventKind> {
        self.events().find(|&(_, known)| known == name).map(|(kind, _)| kind)
    }

    /// Each named layer and its name, lowest first.
    pub fn layers(&self) -> impl Iterator<Item = (Mask, &str)> {
        let names = std::iter::once("default").chain(self.layers.iter().map(String::as_str));
        names.enumerate().map(|(layer, name)| (Mask(1 << layer), name))
    }

    /// How a kind of component was registered.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// schema.sized_component("colour", 3, Audience::Everyone)?;
    ///
    /// let colour = schema.find_component("colour").unwrap();
    /// assert_eq!(schema.component_info(colour)?.size, Some(3));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn component_info(&self, kind: impl Into<ComponentKind>) -> Result<&ComponentInfo> {
        self.components.get(kind.into().index()).ok_or(Error::UnknownKind)
    }

    /// How a kind of event was registered.
    pub fn event_info(&self, kind: EventKind) -> Result<&EventInfo> {
        self.events.get(kind.index()).ok_or(Error::UnknownKind)
    }

    /// Checks that a value of `length` bytes suits `kind`.
    pub(crate) fn accepts(&self, kind: ComponentKind, length: usize) -> Result<()> {
        match self.holding(kind, false)?.size {
            Some(size) => same_length(size, length),
            None => within("bytes in a component", length, limits::COMPONENT_BYTES),
        }
    }

    /// A kind that holds links, or else one that holds bytes.
    #[inline]
    pub(crate) fn holding(&self, kind: ComponentKind, links: bool) -> Result<&ComponentInfo> {
        match self.component_info(kind)? {
            info if info.holds_links == links => Ok(info),
            info => Err(Error::WrongContents { name: info.name.clone(), holds_links: info.holds_links }),
        }
    }

    pub(crate) fn has_versions(&self) -> bool {
        self.components.iter().any(|spec| spec.version != 0)
            || self.events.iter().any(|spec| spec.version != 0)
    }
}

fn unused<'a>(name: &str, mut taken: impl Iterator<Item = &'a str>) -> Result<()> {
    if taken.any(|other| other == name) { Err(Error::DuplicateName(name.into())) } else { Ok(()) }
}
