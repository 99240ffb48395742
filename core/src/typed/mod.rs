//! Components and events of any `serde` type. They are bytes to the rest of the engine.

mod codec;
mod limited;

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::codec::encode_in;
pub use self::codec::{decode, encode};
use crate::{
    Audience, ComponentKind, Delivery, Emission, Entity, EntityRef, Event, EventKind, Place, ReplicaEntity,
    Result, Schema, Server, Session, Target,
};

/// A registered kind of component that holds a `T` of any `serde` type.
pub struct TypedComponent<T>(ComponentKind, PhantomData<fn() -> T>);

impl<T> TypedComponent<T> {
    /// The kind, without its type.
    pub fn kind(self) -> ComponentKind {
        self.0
    }
}

impl<T> From<TypedComponent<T>> for ComponentKind {
    fn from(component: TypedComponent<T>) -> Self {
        component.0
    }
}

/// A registered kind of event that carries a `T` of any `serde` type, and whom an emission of it is limited to.
pub struct TypedEvent<T>(Emission, PhantomData<fn() -> T>);

impl<T> TypedEvent<T> {
    /// The kind, without its type.
    pub fn kind(self) -> EventKind {
        self.0.kind
    }

    /// Like [`Emission::to`].
    #[must_use]
    pub fn to(self, target: impl Into<Target>) -> Self {
        Self(self.0.to(target), PhantomData)
    }

    /// Like [`Emission::except`].
    #[must_use]
    pub fn except(self, session: Session) -> Self {
        Self(self.0.except(session), PhantomData)
    }
}

/// Deriving these would require them of `T`.
macro_rules! copy_and_debug {
    ($($handle:ident),*) => {$(
        impl<T> Clone for $handle<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $handle<T> {}

        impl<T> fmt::Debug for $handle<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($handle)).field(&self.0).finish()
            }
        }
    )*};
}

copy_and_debug!(TypedComponent, TypedEvent);

/// Typed kinds, with the feature `serde`.
impl Schema {
    /// Registers a kind of component that holds any `serde` type. Under protocol 2, a changed field or slot costs about its
    /// own size.
    ///
    /// ```
    /// # use purview::*;
    /// #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    /// struct Pilot {
    ///     name: String,
    ///     cargo: Vec<Option<u32>>,
    /// }
    ///
    /// let mut schema = Schema::new();
    /// let pilot = schema.typed_component::<Pilot>("pilot", Audience::Everyone)?;
    /// # let (mut server, mut replica) = (Server::new(Config::open_world(), schema.clone())?, Replica::new(schema));
    /// # let (hero, alice) = (server.spawn_in_null_space()?, server.connect()?);
    /// # server.possess(alice, hero, Viewer::default())?;
    ///
    /// let ada = Pilot { name: "Ada".into(), cargo: vec![None, Some(7)] };
    /// server.set_typed(hero, pilot, &ada)?;
    /// replica.apply(server.tick().next().unwrap().1)?;
    /// assert_eq!(replica.get(hero).unwrap().decode(pilot)?, Some(ada));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A value travels in the [postcard](https://postcard.jamesmunns.com/wire-format) format, which has no field names. So
    /// raise the kind's [version](Self::set_component_version) when its type changes, and do not use serde's `flatten`,
    /// `untagged`, `tag` or `skip_serializing_if`. Prefer a `BTreeMap` to a `HashMap`, whose order can differ between two equal
    /// values.
    pub fn typed_component<T>(&mut self, name: &str, audience: Audience) -> Result<TypedComponent<T>> {
        let kind = self.bytes_component(name, audience)?;
        self.value_type_mut(kind)?.name = Some(std::any::type_name::<T>());
        Ok(TypedComponent(kind, PhantomData))
    }

    /// Like [`describe_component`](Self::describe_component), for a typed one.
    pub fn describe_typed_component<T: DeserializeOwned + fmt::Debug>(
        &mut self,
        component: TypedComponent<T>,
    ) -> Result<()> {
        self.value_type_mut(component.0)?.describe =
            Some(|bytes| Some(format!("{:?}", decode::<T>(bytes).ok()?)));
        Ok(())
    }

    /// Registers a kind of [`event`](Self::event) that carries any `serde` type.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let chat = schema.typed_event::<String>("chat", Delivery::Reliable, 1.0)?;
    /// # let (mut server, mut replica) = (Server::new(Config::open_world(), schema.clone())?, Replica::new(schema));
    /// # let (hero, alice) = (server.spawn_in_null_space()?, server.connect()?);
    /// # server.possess(alice, hero, Viewer::default())?;
    ///
    /// server.emit_typed(hero, chat.to(alice), &"Land ahead!".into())?;
    /// let applied = replica.apply(server.tick().next().unwrap().1)?;
    /// assert_eq!(applied.events().next().unwrap().decode(chat)?.as_deref(), Some("Land ahead!"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn typed_event<T>(&mut self, name: &str, delivery: Delivery, weight: f32) -> Result<TypedEvent<T>> {
        Ok(TypedEvent(self.event(name, delivery, weight)?.into(), PhantomData))
    }
}

/// Typed values, with the feature `serde`.
impl Server {
    /// Sets a typed component. An equal value is no change: it sends nothing and allocates nothing.
    pub fn set_typed<T: Serialize>(
        &mut self,
        entity: Entity,
        component: TypedComponent<T>,
        value: &T,
    ) -> Result<()> {
        self.with_encoded(value, |server, bytes| server.set_bytes(entity, component.0, bytes))
    }

    /// Like [`emit`](Self::emit), with a typed payload.
    pub fn emit_typed<T: Serialize>(
        &mut self,
        source: Entity,
        event: TypedEvent<T>,
        value: &T,
    ) -> Result<()> {
        self.with_encoded(value, |server, bytes| server.emit(source, event.0, bytes))
    }

    /// Like [`emit_at`](Self::emit_at), with a typed payload.
    pub fn emit_typed_at<T: Serialize>(
        &mut self,
        place: Place,
        event: TypedEvent<T>,
        value: &T,
    ) -> Result<()> {
        self.with_encoded(value, |server, bytes| server.emit_at(place, event.0, bytes))
    }

    fn with_encoded<T: Serialize>(
        &mut self,
        value: &T,
        call: impl FnOnce(&mut Self, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.value_buffer);
        let result = encode_in(value, &mut buffer).and_then(|bytes| call(self, bytes));
        self.value_buffer = buffer;
        result
    }
}

impl<'a> ReplicaEntity<'a> {
    /// The value of a typed component, if it has one. It needs the feature `serde`.
    pub fn decode<T: Deserialize<'a>>(&self, component: TypedComponent<T>) -> Result<Option<T>> {
        self.bytes(component.0).map(decode).transpose()
    }
}

impl<'a> EntityRef<'a> {
    /// The value of a typed component, if it has one. It needs the feature `serde`.
    pub fn decode<T: Deserialize<'a>>(&self, component: TypedComponent<T>) -> Result<Option<T>> {
        self.bytes(component.0).map(decode).transpose()
    }
}

impl<'a> Event<'a> {
    /// Its typed payload, if it is of that kind. It needs the feature `serde`.
    pub fn decode<T: Deserialize<'a>>(&self, event: TypedEvent<T>) -> Result<Option<T>> {
        (self.kind == event.kind()).then(|| decode(self.payload)).transpose()
    }
}
