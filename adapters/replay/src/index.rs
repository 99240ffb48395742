//! Finds the blocks of a file. Opening one reads only their heads, so the file needs no index that a crash could lose.

use std::io::{BufReader, Read, Seek, SeekFrom};

use purview::Tick;

use crate::block::{self, Block, Kind, SIGNATURE_BYTES};
use crate::{Error, Header};

pub(crate) trait Storage: Read + Seek + Send {}

impl<T: Read + Seek + Send> Storage for T {}

/// What a file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// How many ticks. It is fewer than they span if frames were lost, or the disk fell behind.
    pub ticks: u64,
    /// The first and the last of them, if there are any.
    pub span: Option<[Tick; 2]>,
    /// Whether the file lacks its end, because its recorder was cut off or is still running.
    pub is_truncated: bool,
    /// Its length, up to the end of its last whole block.
    pub bytes: u64,
    /// How many of those are in keyframes.
    pub keyframe_bytes: u64,
}

pub(crate) struct Index {
    file: BufReader<Box<dyn Storage>>,
    /// Where the reader is, unless a read has failed.
    position: Option<u64>,
    pub contents: Contents,
    /// Where the ticks and keyframes start and end.
    pub start: u64,
    end: u64,
    pub keyframes: Vec<Block>,
}

impl Index {
    pub fn read(mut file: Box<dyn Storage>) -> Result<(Header, Self), Error> {
        let end = file.seek(SeekFrom::End(0))?;
        file.rewind()?;
        block::check_signature(&mut file)?;
        let (file, contents, keyframes) = (BufReader::new(file), Contents::default(), Vec::new());
        let mut index = Self { file, position: None, contents, start: SIGNATURE_BYTES, end, keyframes };

        let first = index.block_at(index.start)?.filter(|block| block.kind == Kind::Header);
        let first = first.ok_or_else(|| Error::damaged(index.start, "it has no whole header"))?;
        let header = Header::decode(&index.contents_of(first)?).map_err(|error| error.at(first.offset))?;
        index.start = first.end();
        index.scan()?;
        Ok((header, index))
    }

    fn scan(&mut self) -> Result<(), Error> {
        let mut contents = Contents { is_truncated: true, bytes: self.start, ..Contents::default() };
        while let Some(block) = self.block_at(contents.bytes)? {
            let last = contents.span.map(|[_, last]| last);
            match block.kind {
                Kind::End if block.end() == self.end => {
                    (self.end, contents.bytes, contents.is_truncated) = (block.offset, block.end(), false);
                    break;
                }
                Kind::Tick if Some(block.tick) > last => {}
                Kind::Keyframe if Some(block.tick) >= last => {
                    contents.keyframe_bytes += block.end() - block.offset;
                    self.keyframes.push(block);
                }
                _ => return Err(Error::damaged(block.offset, "a block is out of place")),
            }
            contents.ticks += u64::from(Some(block.tick) > last);
            contents.span = Some([contents.span.map_or(block.tick, |[first, _]| first), block.tick]);
            contents.bytes = block.end();
        }
        (self.end, self.contents) = (self.end.min(contents.bytes), contents);
        Ok(())
    }

    /// `None` if the file ends before that block does.
    pub fn block_at(&mut self, offset: u64) -> Result<Option<Block>, Error> {
        let mut head = [0; Block::HEAD_BYTES];
        if offset + head.len() as u64 > self.end {
            return Ok(None);
        }
        self.go_to(offset)?;
        self.file.read_exact(&mut head)?;
        self.position = Some(offset + head.len() as u64);
        // After a power cut, a file can end in zeros where its last blocks were to go.
        if head == [0; Block::HEAD_BYTES] {
            self.position = None;
            if (&mut self.file).bytes().find(|byte| !matches!(byte, Ok(0))).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(Block::parse(offset, &head)?).filter(|block| block.end() <= self.end))
    }

    pub fn contents_of(&mut self, block: Block) -> Result<Vec<u8>, Error> {
        self.go_to(block.offset + Block::HEAD_BYTES as u64)?;
        block.contents(&mut self.file).inspect(|_| self.position = Some(block.end()))
    }

    /// A seek from where it is keeps what has been read ahead.
    fn go_to(&mut self, offset: u64) -> Result<(), Error> {
        match self.position.take() {
            Some(position) => self.file.seek_relative(offset.wrapping_sub(position).cast_signed())?,
            None => _ = self.file.seek(SeekFrom::Start(offset))?,
        }
        Ok(())
    }
}
