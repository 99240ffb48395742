//! What a schema knows of its components' types, for tools that show values to people.

use std::fmt::Debug;

use bytemuck::Pod;

use crate::{Component, ComponentKind, Error, Result, Schema};

type Describe = fn(&[u8]) -> Option<String>;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ValueType {
    pub name: Option<&'static str>,
    pub describe: Option<Describe>,
}

/// Values as people read them. The inspector uses these, and nothing of them travels.
impl Schema {
    /// Has [`describe_value`](Self::describe_value) print a kind's values by their `Debug`.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let colour = schema.component::<[u8; 3]>("colour", Audience::Everyone)?;
    /// schema.describe_component(colour)?;
    /// assert_eq!(schema.describe_value(colour, &[9, 0, 255]).as_deref(), Some("[9, 0, 255]"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn describe_component<T: Pod + Debug>(&mut self, component: Component<T>) -> Result<()> {
        self.value_type_mut(component.kind())?.describe =
            Some(|bytes| Some(format!("{:?}", bytemuck::try_pod_read_unaligned::<T>(bytes).ok()?)));
        Ok(())
    }

    /// A value as text, if its kind has been described and the bytes suit it.
    pub fn describe_value(&self, kind: impl Into<ComponentKind>, value: &[u8]) -> Option<String> {
        self.value_types.get(kind.into().index())?.describe?(value)
    }

    /// The name of the Rust type with which a kind was registered, if it had one, as [`std::any::type_name`] gives it.
    pub fn type_name(&self, kind: impl Into<ComponentKind>) -> Option<&'static str> {
        self.value_types.get(kind.into().index())?.name
    }

    pub(crate) fn value_type_mut(&mut self, kind: ComponentKind) -> Result<&mut ValueType> {
        self.value_types.get_mut(kind.index()).ok_or(Error::UnknownKind)
    }
}
