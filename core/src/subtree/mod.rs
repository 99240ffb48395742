//! Copies a subtree out of one server and into another.

mod export;
mod import;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ComponentKind, Entity, Error, Group, Result, Session, Viewer};

const MAGIC: &[u8] = b"PVST";
const VERSION: u8 = 1;

/// An entity and its descendants, apart from any server. See [`Server::export`](crate::Server::export).
///
/// It has their secrets too, so never send it to a player.
#[derive(Clone, Debug, PartialEq)]
pub struct Subtree(Contents);

/// What the handles of another server stand for in this one. An import treats any other as naming nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Handles {
    /// Entities outside the subtree, to which it may have links.
    pub entities: BTreeMap<Entity, Entity>,
    /// Owners, and the sessions of its viewers, forces and overrides.
    pub sessions: BTreeMap<Session, Session>,
    /// Teams, and likewise.
    pub groups: BTreeMap<Group, Group>,
}

/// What [`Server::import`](crate::Server::import) made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// The new entities, in the order of [`Subtree::entities`]. The first is the root.
    pub entities: Vec<Entity>,
    /// The links that were left out: the new holder, the kind, and the target as the other server knew it.
    pub cut_links: Vec<(Entity, ComponentKind, Entity)>,
}

/// These types are the stored format, in postcard's encoding. Change them only under a new version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Contents {
    /// The name and the version of each kind of component that it uses. Nodes refer to them by their place here.
    kinds: Vec<(String, u32)>,
    /// Parents come before their children.
    nodes: Vec<Node>,
}

/// Handles are their bits, and positions are on the game's axes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Node {
    id: u64,
    /// The root's is not read.
    parent: u64,
    kind: Kind,
    tag: u64,
    position: [f32; 3],
    turn: Turn,
    mask: u32,
    signal: Option<[f32; 8]>,
    extent: f32,
    importance: f32,
    priority: bool,
    anchored: bool,
    concealed: bool,
    part: bool,
    owner: Option<u64>,
    team: Option<u64>,
    audience: Limit,
    values: Vec<(u16, Vec<u8>)>,
    links: Vec<(u16, Vec<u64>)>,
    pins: Vec<Pin>,
    tiles: Vec<[i32; 2]>,
    boxes: Vec<[[f32; 3]; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    Plain,
    Map,
    Grid,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Turn {
    Rotation(f32),
    Orientation([f32; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Limit {
    Everyone,
    Owner,
    Team,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Whom {
    Everyone,
    Session(u64),
    Group(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Pin {
    Force(Whom),
    Override(Whom),
    Limited(Whom, Vec<u16>),
    /// A camera of a session, a viewer of a group, or for everyone a watcher.
    Viewer(Whom, Viewer),
    Own(u64, Viewer),
}

impl Subtree {
    /// Its entities as the server that exported it knew them, parents first.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = Entity> {
        self.0.nodes.iter().map(|node| Entity::from_bits(node.id))
    }

    /// Everything outside it that it names, each standing for itself. That suits a copy within one server. For another, replace
    /// the values or remove the entries.
    pub fn handles(&self) -> Handles {
        let mut handles = Handles::default();
        for node in &self.0.nodes {
            let targets = node.links.iter().flat_map(|(_, targets)| targets);
            handles
                .entities
                .extend(targets.map(|&bits| Entity::from_bits(bits)).map(|entity| (entity, entity)));
            let pinned = node.pins.iter().map(|pin| match *pin {
                Pin::Force(whom) | Pin::Override(whom) | Pin::Limited(whom, _) | Pin::Viewer(whom, _) => whom,
                Pin::Own(session, _) => Whom::Session(session),
            });
            for whom in pinned.chain(node.owner.map(Whom::Session)).chain(node.team.map(Whom::Group)) {
                match whom {
                    Whom::Everyone => {}
                    Whom::Session(bits) => {
                        _ = handles.sessions.insert(Session::from_bits(bits), Session::from_bits(bits))
                    }
                    Whom::Group(bits) => {
                        _ = handles.groups.insert(Group::from_bits(bits), Group::from_bits(bits))
                    }
                }
            }
        }
        self.entities().for_each(|inside| _ = handles.entities.remove(&inside));
        handles
    }

    /// As bytes that any later version of Purview can read.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(&self.0, [MAGIC, &[VERSION]].concat())
            .expect("it has no type that postcard refuses")
    }

    /// The reverse of [`to_bytes`](Self::to_bytes). Whether its values make sense is for the import to say.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let contents = match bytes.strip_prefix(MAGIC) {
            Some([VERSION, contents @ ..]) => contents,
            Some([_, ..]) => return Err(Error::BadSubtree("it is from a newer version of Purview")),
            _ => return Err(Error::BadSubtree("these bytes are something else")),
        };
        match postcard::take_from_bytes::<Contents>(contents) {
            Ok((contents, [])) if !contents.nodes.is_empty() => Ok(Self(contents)),
            _ => Err(Error::BadSubtree("it is cut or corrupt")),
        }
    }
}
