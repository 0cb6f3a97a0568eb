//! The files' framing: a preamble, then checksummed blocks, whose payloads join into a stream of records.
//!
//! `replay/format.md` has the layout. A block's length has a checksum of its own, so that a damaged length is never taken
//! for a file that was cut off, and a lost or repeated block is noticed.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::ReplayError;

/// The high bit and the line ending show a file that was copied as text.
const MAGIC: &[u8; 8] = b"\x89FLOOP\r\n";
pub(crate) const VERSION: u16 = 3;
const PREAMBLE_BYTES: usize = MAGIC.len() + 3;
const BLOCK_HEAD_BYTES: usize = 12;
const LENGTH_BYTES: usize = 4;

/// The most that a reader takes in before it has checked a checksum, and that a torn write can lose.
const MAX_BLOCK_BYTES: usize = 1 << 16;

/// The largest record: the largest state, and as much again for what waits in the ports.
pub(crate) const MAX_RECORD_BYTES: usize = 1 << 31;

pub(crate) const UNREADABLE: &str = "a record cannot be read";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Recording = b'R' as isize,
    Snapshot = b'S' as isize,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Recording => "recording",
            Self::Snapshot => "snapshot",
        }
    }
}

/// Appends one record to a stream. `value` appends its value, and returns how many more bytes of it follow apart.
#[inline]
pub(crate) fn push_record(
    stream: &mut Vec<u8>,
    record: &impl Serialize,
    value: impl FnOnce(&mut Vec<u8>) -> Result<usize, ReplayError>,
) -> Result<(), ReplayError> {
    let start = stream.len();
    stream.extend([0; LENGTH_BYTES]);
    let unsaveable = |problem| ReplayError::unsaveable("a record")(problem);
    let head = postcard::to_io(record, &mut *stream).map(drop).map_err(|error| unsaveable(error.to_string()));
    let length =
        head.and_then(|()| value(stream)).and_then(|apart| match stream.len() - start - LENGTH_BYTES + apart {
            length @ ..=MAX_RECORD_BYTES => Ok(length as u32),
            length => Err(unsaveable(format!("it takes {length} bytes, and the limit is {MAX_RECORD_BYTES}"))),
        });
    let length = length.inspect_err(|_| stream.truncate(start))?;
    stream[start..start + LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// The first record of a stream that this process has made, and the rest.
pub(crate) fn split_record(stream: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = stream.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

fn length_checksum(number: u64, length: u32) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&number.to_le_bytes());
    crc.update(&length.to_le_bytes());
    crc.finalize()
}

pub(crate) struct BlockWriter<W> {
    writer: W,
    kind: Kind,
    blocks: u64,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(writer: W, kind: Kind) -> Self {
        Self { writer, kind, blocks: 0 }
    }

    /// Writes the next parts of the stream, each block in one call, and flushes them.
    pub fn write(&mut self, parts: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let mut left: usize = parts.iter().map(|part| part.as_ref().len()).sum();
        let mut block = Vec::with_capacity(PREAMBLE_BYTES + BLOCK_HEAD_BYTES + left.min(MAX_BLOCK_BYTES));
        let mut parts = parts.iter().map(AsRef::as_ref);
        let mut part = &[][..];
        while left > 0 {
            block.clear();
            if self.blocks == 0 {
                block.extend([&MAGIC[..], &[self.kind as u8], &VERSION.to_le_bytes()].concat());
            }
            let length = left.min(MAX_BLOCK_BYTES);
            let start = block.len() + BLOCK_HEAD_BYTES;
            block.resize(start, 0);
            while block.len() < start + length {
                let (taken, rest) = part.split_at(part.len().min(start + length - block.len()));
                block.extend_from_slice(taken);
                part = if rest.is_empty() { parts.next().unwrap_or_default() } else { rest };
            }
            let head = [length as u32, length_checksum(self.blocks, length as u32), crc32fast::hash(&block[start..])];
            block[start - BLOCK_HEAD_BYTES..start].copy_from_slice(head.map(u32::to_le_bytes).as_flattened());
            self.writer.write_all(&block)?;
            self.blocks += 1;
            left -= length;
        }
        self.writer.flush()
    }
}

/// A place between two records of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FilePosition {
    /// Of the last block that had been read there, and how much of its payload was left.
    offset: u64,
    number: u64,
    left: usize,
}

impl FilePosition {
    pub const START: Self = Self { offset: PREAMBLE_BYTES as u64, number: 0, left: usize::MAX };
}

/// Holds one block and one record at a time. Its memory grows only with bytes that it has read and checked.
pub(crate) struct BlockReader<R> {
    reader: R,
    kind: Kind,
    version: u16,
    /// The longest record that is taken in.
    limit: usize,
    blocks: u64,
    /// Where the latest block starts in the file, and the latest that was whole.
    block_offset: u64,
    whole_block_offset: u64,
    bytes_read: u64,
    stream: Vec<u8>,
    /// How much of `stream` has been handed out.
    taken: usize,
}

impl<R: Read> BlockReader<R> {
    pub fn new(reader: R, kind: Kind, limit: usize) -> Result<Self, ReplayError> {
        let mut this = Self {
            reader,
            kind,
            version: 0,
            limit,
            blocks: 0,
            block_offset: 0,
            whole_block_offset: 0,
            bytes_read: 0,
            stream: Vec::new(),
            taken: 0,
        };
        let preamble = this.read_up_to(PREAMBLE_BYTES)?;
        let foreign = |found| Err(ReplayError::Foreign { expected: kind.name(), found });
        match preamble.strip_prefix(MAGIC) {
            _ if preamble.is_empty() => foreign("empty"),
            None if !MAGIC.starts_with(&preamble) => foreign("a file of another kind"),
            Some(&[found, low, high]) => match u16::from_le_bytes([low, high]) {
                _ if found == Kind::Recording as u8 && kind == Kind::Snapshot => foreign("a recording"),
                _ if found == Kind::Snapshot as u8 && kind == Kind::Recording => foreign("a snapshot"),
                _ if found != kind as u8 => foreign("a file of another kind"),
                0 => Err(this.corrupt("there is no format version 0")),
                version @ ..=VERSION => Ok(Self { version, ..this }),
                found => Err(ReplayError::Newer { found, supported: VERSION }),
            },
            _ => Err(this.cut_off()),
        }
    }

    pub fn version(&self) -> u16 {
        self.version
    }

    pub fn reader(&self) -> &R {
        &self.reader
    }

    /// Where the next record starts. Call it after one has been read.
    pub fn position(&self) -> FilePosition {
        FilePosition {
            offset: self.whole_block_offset,
            number: self.blocks.saturating_sub(1),
            left: self.stream.len() - self.taken,
        }
    }

    /// `seek` moves the reader to an offset in the file.
    pub fn go_to(
        &mut self,
        to: FilePosition,
        seek: impl FnOnce(&mut R, u64) -> io::Result<()>,
    ) -> Result<(), ReplayError> {
        seek(&mut self.reader, to.offset).map_err(ReplayError::io(format!("seek in the {}", self.kind.name())))?;
        self.blocks = to.number;
        self.bytes_read = to.offset;
        self.stream = Vec::new();
        self.taken = 0;
        if !self.read_block()? {
            return Err(self.cut_off());
        }
        self.taken = self.stream.len().saturating_sub(to.left);
        Ok(())
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    pub fn corrupt(&self, problem: &'static str) -> ReplayError {
        ReplayError::Corrupt { offset: self.block_offset, problem }
    }

    pub fn cut_off(&self) -> ReplayError {
        ReplayError::Corrupt { offset: self.bytes_read, problem: "it is cut off before its first record ends" }
    }

    /// The next record and the bytes after its postcard; or `None` if the file's whole blocks hold no further whole one.
    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<(T, Vec<u8>)>, ReplayError> {
        loop {
            if let Some((length, rest)) = self.stream[self.taken..].split_first_chunk() {
                let length = u32::from_le_bytes(*length) as usize;
                if length > MAX_RECORD_BYTES {
                    return Err(self.corrupt("a record is longer than any can be"));
                }
                if length > self.limit {
                    return Err(ReplayError::TooLarge { bytes: length, limit: self.limit });
                }
                if let Some(record) = rest.get(..length) {
                    let (head, value) = postcard::take_from_bytes(record).map_err(|_| self.corrupt(UNREADABLE))?;
                    let value_bytes = value.len();
                    self.taken += LENGTH_BYTES + length;
                    return Ok(Some((head, self.take_last(value_bytes))));
                }
            }
            self.stream.drain(..std::mem::take(&mut self.taken));
            if !self.read_block()? {
                return Ok(None);
            }
        }
    }

    /// The last `count` of the bytes that have been handed out. A large value takes the buffer with it, uncopied.
    fn take_last(&mut self, count: usize) -> Vec<u8> {
        let start = self.taken - count;
        if count <= MAX_BLOCK_BYTES {
            return self.stream[start..self.taken].to_vec();
        }
        let rest = self.stream.split_off(std::mem::take(&mut self.taken));
        let mut value = std::mem::replace(&mut self.stream, rest);
        value.drain(..start);
        value.shrink_to_fit();
        value
    }

    /// Checks that nothing follows the last record.
    pub fn expect_end(&mut self) -> Result<(), ReplayError> {
        self.block_offset = self.bytes_read;
        let is_end = self.taken == self.stream.len() && self.read_up_to(1)?.is_empty();
        if is_end { Ok(()) } else { Err(self.corrupt("there is more after its end")) }
    }

    fn read_block(&mut self) -> Result<bool, ReplayError> {
        let offset = self.bytes_read;
        let head = self.read_up_to(BLOCK_HEAD_BYTES)?;
        let &[length, length_crc, payload_crc] = head.as_chunks().0 else { return Ok(false) };
        let [length, length_crc, payload_crc] = [length, length_crc, payload_crc].map(u32::from_le_bytes);
        self.block_offset = offset;
        if length_crc != length_checksum(self.blocks, length) || length as usize > MAX_BLOCK_BYTES {
            return Err(self.corrupt("a block's length is damaged, or a block is missing"));
        }
        let payload = self.read_up_to(length as usize)?;
        if payload.len() < length as usize {
            return Ok(false);
        }
        if payload_crc != crc32fast::hash(&payload) {
            return Err(self.corrupt("a block fails its checksum"));
        }
        self.blocks += 1;
        self.whole_block_offset = offset;
        // Doubling could take a second copy's worth of memory.
        if self.stream.capacity() - self.stream.len() < payload.len() {
            let grown = self.stream.try_reserve_exact(payload.len().max(self.stream.len() / 8));
            grown.map_err(|error| ReplayError::io(format!("read the {}", self.kind.name()))(error.into()))?;
        }
        self.stream.extend(payload);
        Ok(true)
    }

    fn read_up_to(&mut self, limit: usize) -> Result<Vec<u8>, ReplayError> {
        let mut bytes = Vec::with_capacity(limit);
        let read = (&mut self.reader).take(limit as u64).read_to_end(&mut bytes);
        self.bytes_read +=
            read.map_err(|error| ReplayError::io(format!("read the {}", self.kind.name()))(error))? as u64;
        Ok(bytes)
    }
}
