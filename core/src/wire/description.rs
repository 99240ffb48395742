//! A schema as the start of an epoch gives it: a fingerprint in protocol 1, and every kind by name in protocol 2.

use super::bytes::{put_long, put_varint};
use super::{Protocol, Reader};
use crate::FrameError::{self, Malformed};
use crate::{Audience, Delivery, Schema, limits};

/// Each class of component: its audience, and whether it holds links.
const CLASSES: [(Audience, bool); 6] = {
    use Audience::*;
    [(Everyone, false), (Owner, false), (Team, false), (Everyone, true), (Owner, true), (Team, true)]
};
const DELIVERIES: [Delivery; 2] = [Delivery::Reliable, Delivery::Unreliable];

pub(crate) fn describe(schema: &Schema, protocol: Protocol) -> Vec<u8> {
    if protocol == Protocol::One {
        return fingerprint(schema).to_le_bytes().into();
    }
    let add = |out: &mut Vec<u8>, name: &str, version: u32, class: u8| {
        put_long(out, name.len() as u64);
        out.extend_from_slice(name.as_bytes());
        put_varint(out, version);
        out.push(class);
    };
    let mut out = Vec::new();
    put_varint(&mut out, schema.components.len() as u32);
    for spec in &schema.components {
        add(&mut out, &spec.name, spec.version, spec.audience as u8 + 3 * u8::from(spec.holds_links));
        put_varint(&mut out, spec.size.map_or(0, |size| size as u32 + 1));
    }
    put_varint(&mut out, schema.events.len() as u32);
    schema.events.iter().for_each(|spec| add(&mut out, &spec.name, spec.version, spec.delivery as u8));
    out
}

/// A checksum of what both ends must agree on.
fn fingerprint(schema: &Schema) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    let mut add = |name: &str, size: u32, class: u8| {
        hasher.update(&(name.len() as u32).to_le_bytes());
        hasher.update(name.as_bytes());
        hasher.update(&size.to_le_bytes());
        hasher.update(&[class]);
    };
    for spec in &schema.components {
        add(&spec.name, spec.size.map_or(u32::MAX, |size| size as u32), spec.audience as u8);
    }
    for spec in &schema.events {
        add(&spec.name, 0, 16 + spec.delivery as u8);
    }
    hasher.finalize()
}

/// The schema of a description in protocol 2. It has no layers, and its events have the weight 1.
pub(crate) fn described(description: &[u8]) -> Result<Schema, FrameError> {
    const REFUSED: FrameError = Malformed("the schema has a name twice, or is past a limit");
    let (mut reader, mut schema) = (Reader(description), Schema::new());
    for _ in 0..reader.varint()? {
        let (name, version, (audience, holds_links)) = read_kind(&mut reader, &CLASSES)?;
        let size = reader.varint()?.checked_sub(1).map(|size| size as usize);
        let kind = schema.register(name, size, audience).map_err(|_| REFUSED)?;
        let info = &mut schema.components[kind.index()];
        (info.version, info.holds_links) = (version, holds_links);
    }
    for _ in 0..reader.varint()? {
        let (name, version, delivery) = read_kind(&mut reader, &DELIVERIES)?;
        let kind = schema.event(name, delivery, 1.0).map_err(|_| REFUSED)?;
        schema.events[kind.index()].version = version;
    }
    if reader.0.is_empty() { Ok(schema) } else { Err(Malformed("the schema has bytes after its end")) }
}

fn read_kind<'a, T: Copy>(reader: &mut Reader<'a>, classes: &[T]) -> Result<(&'a str, u32, T), FrameError> {
    let name = reader.sized("bytes in a name", limits::NAME_BYTES)?;
    let name = str::from_utf8(name).map_err(|_| Malformed("a kind's name is not UTF-8"))?;
    let (version, class) = (reader.varint()?, classes.get(usize::from(reader.byte()?)));
    Ok((name, version, *class.ok_or(Malformed("a kind's audience or delivery is unknown"))?))
}
