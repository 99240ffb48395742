//! Matches the server's kinds of component and event with the replica's own.

use crate::wire::{Fields, Protocol, Value, describe, described};
use crate::{ComponentKind, EventKind, FrameError, Schema};

#[derive(Clone, Debug, Default)]
pub(super) struct Kinds {
    /// The schema that frames are written in.
    pub server: Schema,
    /// By the server's kind, the replica's of that name.
    components: Vec<Option<ComponentKind>>,
    events: Vec<Option<EventKind>>,
}

impl Kinds {
    /// `description` is from the start of an epoch. A replica with no schema of its own takes the server's.
    pub fn matched(own: Option<&Schema>, description: &[u8], protocol: Protocol) -> Result<Self, FrameError> {
        let server = match (protocol, own) {
            (Protocol::Two, _) => described(description)?,
            (Protocol::One, Some(own)) if describe(own, protocol) == description => own.clone(),
            (Protocol::One, Some(_)) => return Err(FrameError::Schema),
            (Protocol::One, None) => return Err(FrameError::Version(protocol as u8)),
        };
        let own = own.unwrap_or(&server);
        let components = server.components.iter().map(|theirs| {
            let name = &theirs.name;
            let Some(kind) = own.find_component(name) else { return Ok(None) };
            let ours = &own.components[kind.index()];
            same_version(name, theirs.version, ours.version)?;
            if theirs.holds_links != ours.holds_links {
                return Err(FrameError::KindContents { name: name.into(), holds_links: theirs.holds_links });
            }
            if theirs.size != ours.size {
                return Err(FrameError::KindSize {
                    name: name.into(),
                    server: theirs.size,
                    replica: ours.size,
                });
            }
            Ok(Some(kind))
        });
        let events = server.events.iter().map(|theirs| {
            let name = &theirs.name;
            let Some(kind) = own.find_event(name) else { return Ok(None) };
            same_version(name, theirs.version, own.events[kind.index()].version).map(|()| Some(kind))
        });
        let (components, events) = (components.collect::<Result<_, _>>()?, events.collect::<Result<_, _>>()?);
        Ok(Self { server, components, events })
    }

    /// Passes over the server's kinds of component for which `known` has a 0.
    pub fn keep_components(&mut self, known: &[u8]) {
        self.components.iter_mut().zip(known).for_each(|(own, &known)| *own = own.filter(|_| known != 0));
    }

    /// Those of an op's components that the replica knows, under its own kinds.
    #[inline]
    pub fn known<'a>(&self, fields: Fields<'a>) -> impl Iterator<Item = (ComponentKind, Value<'a>)> {
        fields.components(&self.server).filter_map(|(kind, value)| Some((self.component(kind)?, value)))
    }

    #[inline]
    pub fn component(&self, kind: ComponentKind) -> Option<ComponentKind> {
        self.components[kind.index()]
    }

    #[inline]
    pub fn event(&self, kind: EventKind) -> Option<EventKind> {
        self.events[kind.index()]
    }
}

fn same_version(name: &str, server: u32, replica: u32) -> Result<(), FrameError> {
    if server == replica {
        Ok(())
    } else {
        Err(FrameError::KindVersion { name: name.into(), server, replica })
    }
}
