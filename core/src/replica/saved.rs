//! Saves a replica as bytes, and restores it. `docs/replays.md` gives the format.

use purview_soa::Key;

use super::kinds::Kinds;
use super::pieces::Buffers;
use super::records::{Node, Record};
use super::{Epoch, Replica, Store};
use crate::FrameError::{self, BadSave};
use crate::wire::{self, Basis, Hello, Preamble, Protocol, Reader, Receipt, Sensed, SentPose, put_long};
use crate::{ComponentKind, Entity, EntityKind, Schema, Senses, Tick, limits};

const MAGIC: &[u8] = b"PVRS";
const VERSION: u8 = 1;

const KINDS: [EntityKind; 3] = [EntityKind::Plain, EntityKind::Map, EntityKind::Grid];
/// The flags of an entity, above two bits for its kind.
const PRESENT: u8 = 4;
const PARENT: u8 = 8;
const PART: u8 = 16;
const VAGUE: u8 = 32;

impl Replica {
    /// All that it holds, as bytes that any later version of Purview can [`restore`](Self::restore). Frames that came
    /// [early](crate::Applied::is_early) are left out, and count as lost. Replicas in the same state give the same bytes.
    ///
    /// ```
    /// # use purview::*;
    /// # let mut server = Server::new(Config::station(), Schema::new())?;
    /// # let (map, _) = (server.spawn_map()?, server.connect()?);
    /// let mut replica = Replica::new(Schema::new());
    /// replica.apply(server.tick().next().unwrap().1)?;
    /// let saved = replica.save();
    ///
    /// let mut later = Replica::new(Schema::new());
    /// later.restore(&saved)?;
    /// later.apply(server.tick().next().unwrap().1)?;
    /// assert_eq!((later.presence(map), later.tick()), (Presence::Present, Some(Tick(2))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save(&self) -> Vec<u8> {
        let Receipt { identity, epoch, tick, restart, applied, .. } = self.receipt;
        let mut out = [MAGIC, &[VERSION, restart.into()]].concat();
        put_long(&mut out, epoch);
        if epoch != 0 {
            let protocol = self.epoch.store.format.protocol;
            [protocol as u64, identity.unwrap_or(0).into(), tick.0, applied.into()]
                .into_iter()
                .for_each(|number| put_long(&mut out, number));
            self.epoch.save(&self.note, &mut out);
        }
        wire::seal(&mut out, 0);
        out
    }

    /// Takes on the state that [`save`](Self::save) gave, in place of its own, and reports no changes. It keeps its schema, whose
    /// kinds are matched as for a frame. A kind that the saved replica lacked stays unread until the next epoch.
    pub fn restore(&mut self, saved: &[u8]) -> Result<(), FrameError> {
        let (receipt, note, epoch) = read(self.schema.as_ref(), saved).map_err(|error| match error {
            FrameError::Truncated => BadSave("it ends too soon"),
            FrameError::Malformed(cause) | FrameError::Inconsistent(cause) => BadSave(cause),
            other => other,
        })?;
        *self = Self { schema: self.schema.take(), receipt, note, epoch, ..Self::without_schema() };
        Ok(())
    }
}

fn read(schema: Option<&Schema>, saved: &[u8]) -> Result<(Receipt, Vec<u8>, Epoch), FrameError> {
    match saved.strip_prefix(MAGIC) {
        Some([VERSION, ..]) => {}
        Some([_, ..]) => return Err(BadSave("it is from a newer version of Purview")),
        _ => return Err(BadSave("these bytes are something else")),
    }
    let mut reader =
        Reader(wire::checked(saved).ok_or(BadSave("it is cut or corrupt: its checksum is wrong"))?);
    reader.take(MAGIC.len() + 1)?;
    let mut receipt = Receipt { restart: reader.byte()? != 0, epoch: reader.long()?, ..Receipt::default() };
    let (mut note, mut epoch) = Default::default();
    if receipt.epoch != 0 {
        let protocol = Protocol::numbered(reader.byte()?).ok_or(BadSave("its protocol is unknown"))?;
        receipt.identity = Some(reader.varint()?).filter(|_| protocol == Protocol::Two);
        (receipt.tick, receipt.applied) = (Tick(reader.long()?), reader.varint()?);
        (note, epoch) = Epoch::restore(schema, protocol, &mut reader)?;
    }
    if reader.0.is_empty() { Ok((receipt, note, epoch)) } else { Err(BadSave("it has bytes after its end")) }
}

impl Epoch {
    fn save(&self, note: &[u8], out: &mut Vec<u8>) {
        let Store { format, up, reports_senses, ref records, last_complete_tick, next_event, .. } =
            self.store;
        let schema = &wire::describe(&self.kinds.server, format.protocol);
        let hello = Hello { schema, format, up, reports_senses, first_event: next_event };
        Preamble { basis: Basis::Nothing(hello), note }.write(out);
        put_long(out, last_complete_tick.0);

        // By the replica's kind, the server's.
        let mut numbers = vec![0; limits::COMPONENT_KINDS];
        for (theirs, _) in self.kinds.server.components() {
            let own = self.kinds.component(theirs).inspect(|own| numbers[own.index()] = theirs.0);
            out.push(own.is_some().into());
        }
        self.buffers.save(out);

        let mut sorted = Vec::from_iter(records.all());
        sorted.sort_unstable_by_key(|record| record.node().id.index());
        put_long(out, sorted.len() as u64);
        sorted.into_iter().for_each(|record| save_record(record, &numbers, out));
    }

    fn restore(
        own: Option<&Schema>,
        protocol: Protocol,
        reader: &mut Reader<'_>,
    ) -> Result<(Vec<u8>, Self), FrameError> {
        let Preamble { basis: Basis::Nothing(hello), note } = Preamble::read(reader, protocol)? else {
            return Err(BadSave("it does not describe its epoch"));
        };
        let mut kinds = Kinds::matched(own, hello.schema, protocol)?;
        let mut store = Store { last_complete_tick: Tick(reader.long()?), ..Store::new(&hello) };
        kinds.keep_components(reader.take(kinds.server.components.len())?);
        let buffers = Buffers::restore(reader)?;

        let mut last = None;
        for _ in 0..reader.varint()? {
            let index = restore_record(&mut store, &kinds, reader)?;
            if last.replace(index) >= Some(index) {
                return Err(BadSave("its entities are out of order"));
            }
        }
        store.count_children()?;
        Ok((note.into(), Self { kinds, buffers, store }))
    }
}

fn put_entity(out: &mut Vec<u8>, entity: Entity) {
    put_long(out, entity.index().into());
    put_long(out, entity.generation().into());
}

fn read_entity(reader: &mut Reader<'_>) -> Result<Entity, FrameError> {
    Ok(Entity(Key { index: wire::checked_index(reader.varint()?)?, generation: reader.varint()? }))
}

fn save_record(record: &Record, numbers: &[u16], out: &mut Vec<u8>) {
    let Node { id, kind, present, parent, is_part, sensed } = record.node();
    let flags = [(present, PRESENT), (parent.is_some(), PARENT), (is_part, PART), (sensed.is_vague, VAGUE)];
    let kind = KINDS.iter().position(|&each| each == kind).unwrap_or(0) as u8;
    put_entity(out, id);
    out.extend([
        flags.into_iter().fold(kind, |all, (is_set, flag)| all | (u8::from(is_set) * flag)),
        sensed.senses.0,
    ]);
    parent.inspect(|&parent| put_entity(out, parent));
    put_long(out, record.tick.0);
    record.pose.unwrap_or_default().save(out);

    put_long(out, (record.components.len() + record.links.iter().count()) as u64);
    for (kind, value) in &record.components {
        put_long(out, numbers[kind.index()].into());
        put_long(out, value.len() as u64);
        out.extend_from_slice(value);
    }
    for (kind, targets) in record.links.iter() {
        put_long(out, numbers[kind.index()].into());
        put_long(out, targets.len() as u64);
        targets.iter().for_each(|&target| put_entity(out, target));
    }
}

/// Gives the entity's index.
fn restore_record(store: &mut Store, kinds: &Kinds, reader: &mut Reader<'_>) -> Result<u32, FrameError> {
    let (id, [flags, senses]) = (read_entity(reader)?, reader.array()?);
    let has = |flag: u8| flags & flag != 0;
    let node = Node {
        id,
        kind: *KINDS.get(usize::from(flags % PRESENT)).ok_or(BadSave("an entity's kind is unknown"))?,
        present: has(PRESENT),
        parent: has(PARENT).then(|| read_entity(reader)).transpose()?,
        is_part: has(PART),
        sensed: Sensed { senses: Senses(senses), is_vague: has(VAGUE) },
    };
    let record = store.records.set_node(node);
    (record.tick, record.pose) = (Tick(reader.long()?), Some(SentPose::restore(reader, store.format)?));

    for _ in 0..reader.varint()? {
        let theirs = ComponentKind(reader.varint()?.try_into().unwrap_or(u16::MAX));
        let info =
            kinds.server.component_info(theirs).map_err(|_| BadSave("a component's kind is unknown"))?;
        if info.holds_links {
            let count = reader.varint()? as usize;
            if count > limits::LINKS {
                return Err(FrameError::Limit { what: "links of one kind", limit: limits::LINKS });
            }
            let targets = (0..count).map(|_| read_entity(reader)).collect::<Result<Vec<_>, _>>()?;
            kinds.component(theirs).inspect(|&own| record.links.set(own, &targets));
            continue;
        }
        let value = reader.sized("bytes in a component", limits::COMPONENT_BYTES)?;
        if info.size.is_some_and(|size| size != value.len()) {
            return Err(BadSave("a value has the wrong size for its kind"));
        }
        if let Some(own) = kinds.component(theirs) {
            let at = record.find(own).err().ok_or(BadSave("an entity has a component twice"))?;
            record.components.insert(at, (own, value.into()));
        }
    }
    store.bytes += record.counted_bytes();
    if store.bytes > limits::REPLICA_BYTES {
        return Err(FrameError::Limit { what: "bytes in a replica", limit: limits::REPLICA_BYTES });
    }
    Ok(id.index())
}

impl Store {
    /// Counts the present children of each entity, and checks that the present entities form a tree.
    fn count_children(&mut self) -> Result<(), FrameError> {
        for at in 0..self.records.present().len() {
            let node = self.records.present()[at].node();
            super::check::check_ancestors(node, |index| self.node(index))?;
            self.count_child(Some(node), 1);
        }
        Ok(())
    }
}
