//! The extension types of the format, and the headers that a writer fills in after their contents.

use rmp::encode::{ValueWriteError, write_array_len, write_ext_meta, write_map_len, write_str_len};

use crate::{Result, ValueError};

pub(crate) const RUN: i8 = 0;
pub(crate) const UNIT: i8 = 1;
pub(crate) const CHAR: i8 = 2;
pub(crate) const U128: i8 = 3;
pub(crate) const I128: i8 = 4;
pub(crate) const UNIT_VARIANT: i8 = 5;
// The rest occur only as the first element of an array, and say what the array is.
pub(crate) const VARIANT: i8 = 6;
pub(crate) const STRUCT: i8 = 7;
pub(crate) const PARTIAL_STRUCT: i8 = 8;
pub(crate) const SOME: i8 = 9;
pub(crate) const NEWTYPE: i8 = 10;

/// An array's header of 5 bytes, and an extension of 6.
const MAX_HEADER_BYTES: usize = 11;

/// What comes before the contents of a value.
#[derive(Clone, Copy)]
pub(crate) enum Header {
    Array(usize),
    Map(usize),
    Str(usize),
    Run(usize),
    /// An extension type with an id.
    Mark(i8, u32),
    /// An array of such a mark and this many values.
    Marked(i8, u32, usize),
}

impl Header {
    /// Gives the header's bytes to `take`.
    #[inline(always)]
    pub(crate) fn with_bytes<T>(self, take: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let mut bytes = [0; MAX_HEADER_BYTES];
        let len = match self {
            // Nearly every header is one of these, and they are made twice for each struct.
            Self::Array(len @ 0..16) => return take(&[rmp::Marker::FixArray(len as u8).to_u8()]),
            Self::Marked(kind, id @ 0..256, len @ 0..15) => {
                let array = rmp::Marker::FixArray(len as u8 + 1);
                return take(&[array.to_u8(), rmp::Marker::FixExt1.to_u8(), kind as u8, id as u8]);
            }
            _ => self.write(&mut bytes)?,
        };
        take(&bytes[..len])
    }

    fn write(self, bytes: &mut [u8; MAX_HEADER_BYTES]) -> Result<usize> {
        let mut free = &mut bytes[..];
        match self {
            Self::Array(len) => write_array_len(&mut free, length(len)?).map(drop),
            Self::Map(len) => write_map_len(&mut free, length(len)?).map(drop),
            Self::Str(len) => write_str_len(&mut free, length(len)?).map(drop),
            Self::Run(len) => write_ext_meta(&mut free, length(len)?, RUN).map(drop),
            Self::Mark(kind, id) => write_mark(&mut free, kind, id),
            Self::Marked(kind, id, len) => {
                write_array_len(&mut free, length(len.saturating_add(1))?)?;
                write_mark(&mut free, kind, id)
            }
        }?;
        Ok(MAX_HEADER_BYTES - free.len())
    }
}

fn write_mark(out: &mut &mut [u8], kind: i8, id: u32) -> Result<(), ValueWriteError> {
    let width = match id {
        0..0x100 => 1,
        0x100..0x1_0000 => 2,
        _ => 4,
    };
    write_ext_meta(out, width as u32, kind)?;
    std::io::Write::write_all(out, &id.to_be_bytes()[4 - width..]).map_err(ValueWriteError::InvalidDataWrite)
}

/// A length as MessagePack holds it.
#[inline]
pub(crate) fn length(len: usize) -> Result<u32> {
    u32::try_from(len).map_err(|_| ValueError::new(format!("a length of {len} is over the limit of {}", u32::MAX)))
}

impl From<ValueWriteError> for ValueError {
    #[cold]
    fn from(error: ValueWriteError) -> Self {
        Self::new(std::io::Error::from(error))
    }
}
