//! The two-way stream of records, which carries the joining and then the reliable messages.

use std::collections::VecDeque;

use bytes::Bytes;
use quinn_proto::{Connection, ReadError, StreamId, WriteError};

use crate::Disconnect;
use crate::wire::{self, Kind};

#[derive(Debug, Default)]
pub(crate) struct Records {
    stream: Option<StreamId>,
    pub is_readable: bool,
    /// The kind and the length of the record that is being read, once they have come.
    header: Option<(Kind, usize)>,
    partial: Vec<u8>,
    /// Whether reading has made room that the other end should hear of.
    has_credit: bool,
    unsent: VecDeque<Bytes>,
}

impl Records {
    pub fn open(&mut self, stream: StreamId) {
        (self.stream, self.is_readable) = (Some(stream), true);
    }

    pub fn is_open(&self) -> bool {
        self.stream.is_some()
    }

    pub(super) fn on_readable(&mut self, stream: StreamId) {
        self.is_readable |= self.stream == Some(stream);
    }

    /// The kind and the length of the next record, which may be at most `limit` long.
    pub fn peek(
        &mut self,
        connection: &mut Connection,
        limit: usize,
    ) -> Result<Option<(Kind, usize)>, Disconnect> {
        if self.header.is_none() && self.fill(connection, wire::HEADER_BYTES)? {
            self.header = Some(wire::read_header(&self.partial, limit)?);
            self.partial.clear();
        }
        Ok(self.header)
    }

    pub fn read(
        &mut self,
        connection: &mut Connection,
        limit: usize,
    ) -> Result<Option<(Kind, Vec<u8>)>, Disconnect> {
        match self.peek(connection, limit)? {
            Some((kind, length)) if self.fill(connection, length)? => {
                self.header = None;
                Ok(Some((kind, std::mem::take(&mut self.partial))))
            }
            _ => Ok(None),
        }
    }

    /// Reads until `partial` is that long, and returns whether it is.
    fn fill(&mut self, connection: &mut Connection, length: usize) -> Result<bool, Disconnect> {
        if let Some(id) = self.stream.filter(|_| self.is_readable) {
            let mut stream = connection.recv_stream(id);
            let mut chunks = stream.read(true).map_err(Disconnect::broken)?;
            while self.is_readable && self.partial.len() < length {
                match chunks.next(length - self.partial.len()) {
                    Ok(Some(chunk)) => self.partial.extend_from_slice(&chunk.bytes),
                    Ok(None) => return Err(Disconnect::broken("the stream of records has ended")),
                    Err(ReadError::Blocked) => self.is_readable = false,
                    Err(other) => return Err(Disconnect::broken(other)),
                }
            }
            self.has_credit |= chunks.finalize().should_transmit();
        }
        Ok(self.partial.len() == length)
    }

    pub fn write(&mut self, record: Bytes) {
        self.unsent.push_back(record);
    }

    /// Whether quinn has taken all that was written.
    pub(super) fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }

    /// Hands quinn as much as the other end has room for, and returns whether there is anything new to send.
    pub(super) fn flush(&mut self, connection: &mut Connection) -> Result<bool, Disconnect> {
        let has_credit = std::mem::take(&mut self.has_credit);
        let Some(id) = self.stream.filter(|_| !self.is_flushed()) else { return Ok(has_credit) };
        match connection.send_stream(id).write_chunks(self.unsent.make_contiguous()) {
            Ok(written) => {
                self.unsent.drain(..written.chunks);
                Ok(true)
            }
            Err(WriteError::Blocked) => Ok(has_credit),
            Err(other) => Err(Disconnect::broken(other)),
        }
    }
}
