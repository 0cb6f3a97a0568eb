//! The files' framing: a preamble, then checksummed blocks, whose payloads join into a stream of records.
//!
//! ```text
//! preamble   "\x89FLOOP\r\n"   kind: b'R' or b'S'   format version: u16
//! block      length: u32   CRC-32 of the block's number (u64) and length   CRC-32 of the payload   payload
//! record     length: u32   postcard bytes
//! ```
//!
//! Integers are little-endian. The length has a checksum of its own, so that a damaged length is never taken for a
//! file that was cut off, and a lost or repeated block is noticed.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ReplayError;

/// The high bit and the line ending show a file that was copied as text.
const MAGIC: &[u8; 8] = b"\x89FLOOP\r\n";
const VERSION: u16 = 1;
const PREAMBLE_BYTES: usize = MAGIC.len() + 3;
const BLOCK_HEAD_BYTES: usize = 12;
const LENGTH_BYTES: usize = 4;

/// The most that a reader takes in before it has checked a checksum, and that a torn write can lose.
const MAX_BLOCK_BYTES: usize = 1 << 16;

/// The largest record, which is the largest state.
pub(super) const MAX_RECORD_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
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

/// Appends one record to a stream.
pub(super) fn push_record(stream: &mut Vec<u8>, record: &impl Serialize) -> Result<(), ReplayError> {
    let start = stream.len();
    stream.extend([0; LENGTH_BYTES]);
    let problem = match postcard::to_io(record, &mut *stream).map(|stream| stream.len() - start - LENGTH_BYTES) {
        Ok(length @ ..=MAX_RECORD_BYTES) => {
            stream[start..start + LENGTH_BYTES].copy_from_slice(&(length as u32).to_le_bytes());
            return Ok(());
        }
        Ok(length) => format!("it takes {length} bytes, and the limit is {MAX_RECORD_BYTES}"),
        Err(error) => error.to_string(),
    };
    stream.truncate(start);
    Err(ReplayError::unsaveable("a record")(problem))
}

fn length_checksum(number: u64, length: u32) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&number.to_le_bytes());
    crc.update(&length.to_le_bytes());
    crc.finalize()
}

pub(super) struct BlockWriter<W> {
    writer: W,
    kind: Kind,
    blocks: u64,
    /// One block, so that it goes out in one write.
    buffer: Vec<u8>,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(writer: W, kind: Kind) -> Self {
        Self { writer, kind, blocks: 0, buffer: Vec::new() }
    }

    /// Writes the next part of the stream, and flushes it.
    pub fn write(&mut self, stream: &[u8]) -> io::Result<()> {
        for payload in stream.chunks(MAX_BLOCK_BYTES) {
            self.buffer.clear();
            if self.blocks == 0 {
                self.buffer.extend([&MAGIC[..], &[self.kind as u8], &VERSION.to_le_bytes()].concat());
            }
            let length = payload.len() as u32;
            for word in [length, length_checksum(self.blocks, length), crc32fast::hash(payload)] {
                self.buffer.extend(word.to_le_bytes());
            }
            self.buffer.extend(payload);
            self.writer.write_all(&self.buffer)?;
            self.blocks += 1;
        }
        self.writer.flush()
    }
}

/// Holds one block and one record at a time. Its memory grows only with bytes that it has read and checked.
pub(super) struct BlockReader<R> {
    reader: R,
    kind: Kind,
    blocks: u64,
    /// Where the latest block starts in the file.
    block_offset: u64,
    bytes_read: u64,
    stream: Vec<u8>,
    /// How much of `stream` has been handed out.
    taken: usize,
}

impl<R: Read> BlockReader<R> {
    pub fn new(reader: R, kind: Kind) -> Result<Self, ReplayError> {
        let mut this = Self { reader, kind, blocks: 0, block_offset: 0, bytes_read: 0, stream: Vec::new(), taken: 0 };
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
                VERSION => Ok(this),
                found => Err(ReplayError::Newer { found, supported: VERSION }),
            },
            _ => Err(this.cut_off()),
        }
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

    /// The next record, or `None` if the file's whole blocks hold no further whole one.
    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, ReplayError> {
        loop {
            if let Some((length, rest)) = self.stream[self.taken..].split_first_chunk() {
                let length = u32::from_le_bytes(*length) as usize;
                if length > MAX_RECORD_BYTES {
                    return Err(self.corrupt("a record is longer than any can be"));
                }
                if let Some(record) = rest.get(..length) {
                    self.taken += LENGTH_BYTES + length;
                    return match postcard::take_from_bytes(record) {
                        Ok((record, [])) => Ok(Some(record)),
                        _ => Err(self.corrupt("a record cannot be read")),
                    };
                }
            }
            self.stream.drain(..std::mem::take(&mut self.taken));
            if !self.read_block()? {
                return Ok(None);
            }
        }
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
