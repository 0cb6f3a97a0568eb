//! Cuts bytes into tokens, and checks each length against the bytes that are left.

use std::cell::Cell;

use rmp::Marker;

use crate::error::Problem;
use crate::reader::notes::Reading;
use crate::writer::table::MAX_NAME_BYTES;
use crate::{Result, ValueError, wire};

/// A simple value, or the start of one whose parts follow.
#[derive(Clone, Copy)]
pub(crate) enum Token<'de> {
    None,
    Unit,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    U128(&'de [u8; 16]),
    I128(&'de [u8; 16]),
    F32(f32),
    F64(f64),
    Char(&'de str),
    Str(&'de str),
    Bytes(&'de [u8]),
    Run(&'de [u8]),
    UnitVariant(&'de Variant<'de>),
    Variant(&'de Variant<'de>),
    Struct { fields: &'de Fields<'de>, partial: bool },
    Some,
    Newtype,
    Seq(usize),
    Map(usize),
}

/// An entry of the table of names.
pub(crate) enum Entry<'de> {
    Struct(Fields<'de>),
    Variant(Variant<'de>),
}

pub(crate) struct Fields<'de> {
    pub(crate) names: Vec<&'de str>,
    /// The reader's list that these names last matched, which saves comparing them for each struct.
    pub(crate) matched: Cell<Option<&'static [&'static str]>>,
    /// The reader with which these names were last compared in search of a rename.
    pub(crate) compared: Cell<Option<Reading>>,
}

pub(crate) struct Variant<'de> {
    pub(crate) name: &'de str,
    pub(crate) index: u32,
}

#[derive(Clone)]
pub(crate) struct Tokens<'de> {
    rest: &'de [u8],
    table: &'de [Entry<'de>],
    /// How many values are announced and not yet begun. Each needs a byte of its own, so that not even all the lengths
    /// in nested headers together can exceed the input.
    owed: usize,
}

/// Splits `[table, value]` into the table and the bytes of the value.
pub(crate) fn split_table(bytes: &[u8]) -> Result<(Vec<Entry<'_>>, &[u8])> {
    let bad_table = || damaged("they do not begin with a table of names");
    let name = |token| match token {
        Token::Str(name) if name.len() <= MAX_NAME_BYTES => Ok(name),
        _ => Err(bad_table()),
    };
    let mut tokens = Tokens::new(bytes, &[]);
    let Token::Seq(2) = tokens.next()? else { return Err(bad_table()) };
    let Token::Seq(len) = tokens.next()? else { return Err(bad_table()) };
    let entries = (0..len).map(|_| match tokens.next()? {
        Token::Seq(len) => {
            let names = (0..len).map(|_| name(tokens.next()?)).collect::<Result<_>>()?;
            Ok(Entry::Struct(Fields { names, matched: Cell::new(None), compared: Cell::new(None) }))
        }
        Token::Map(1) => {
            let name = name(tokens.next()?)?;
            let Token::Unsigned(index) = tokens.next()? else { return Err(bad_table()) };
            Ok(Entry::Variant(Variant { name, index: index.try_into().map_err(|_| bad_table())? }))
        }
        _ => Err(bad_table()),
    });
    Ok((entries.collect::<Result<_>>()?, tokens.rest))
}

impl<'de> Tokens<'de> {
    /// The tokens of one value.
    pub(crate) fn new(bytes: &'de [u8], table: &'de [Entry<'de>]) -> Self {
        Self { rest: bytes, table, owed: 1 }
    }

    #[inline]
    pub(crate) fn owed(&self) -> usize {
        self.owed
    }

    pub(crate) fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    /// Passes over what a `Deserialize` left unread, so that it is not taken for the next value.
    #[inline]
    pub(crate) fn skip_until(&mut self, owed: usize) -> Result {
        while self.owed > owed {
            self.skip()?;
        }
        Ok(())
    }

    #[cold]
    fn skip(&mut self) -> Result {
        self.next().map(drop)
    }

    pub(crate) fn finish(mut self) -> Result {
        self.skip_until(0)?;
        if self.rest.is_empty() { Ok(()) } else { Err(damaged("some are left over after the value")) }
    }

    #[inline(always)]
    pub(crate) fn next(&mut self) -> Result<Token<'de>> {
        let token = self.cut();
        match token {
            Ok(_) => self.owed = self.owed.saturating_sub(1),
            // Nothing after damage can be trusted, even if a `Deserialize` ignores the error.
            Err(_) => self.rest = &[],
        }
        token
    }

    #[inline(always)]
    fn cut(&mut self) -> Result<Token<'de>> {
        let [marker] = self.array()?;
        Ok(match Marker::from_u8(marker) {
            Marker::Null => Token::None,
            Marker::False => Token::Bool(false),
            Marker::True => Token::Bool(true),
            Marker::FixPos(value) => Token::Unsigned(value.into()),
            Marker::U8 => Token::Unsigned(u8::from_be_bytes(self.array()?).into()),
            Marker::U16 => Token::Unsigned(u16::from_be_bytes(self.array()?).into()),
            Marker::U32 => Token::Unsigned(u32::from_be_bytes(self.array()?).into()),
            Marker::U64 => Token::Unsigned(u64::from_be_bytes(self.array()?)),
            Marker::FixNeg(value) => Token::Signed(value.into()),
            Marker::I8 => Token::Signed(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => Token::Signed(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => Token::Signed(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => Token::Signed(i64::from_be_bytes(self.array()?)),
            Marker::F32 => Token::F32(f32::from_be_bytes(self.array()?)),
            Marker::F64 => Token::F64(f64::from_be_bytes(self.array()?)),
            marker @ (Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32) => {
                let len = self.length(marker)?;
                Token::Str(text(self.take(len)?)?)
            }
            marker @ (Marker::Bin8 | Marker::Bin16 | Marker::Bin32) => {
                let len = self.length(marker)?;
                Token::Bytes(self.take(len)?)
            }
            marker @ (Marker::FixMap(_) | Marker::Map16 | Marker::Map32) => {
                let len = self.length(marker)?;
                self.owe(len.saturating_mul(2))?;
                Token::Map(len)
            }
            marker @ (Marker::FixArray(_) | Marker::Array16 | Marker::Array32) => return self.cut_array(marker),
            marker => return self.cut_ext(marker),
        })
    }

    #[inline]
    fn cut_array(&mut self, marker: Marker) -> Result<Token<'de>> {
        let len = self.length(marker)?;
        let (kind, id) = match *self.rest {
            // The markers of extensions with 1, 2 and 4 bytes.
            [marker @ 0xd4..=0xd6, kind, ..] if len > 0 && kind as i8 >= wire::VARIANT => {
                (kind as i8, &self.take(2 + (1 << (marker - 0xd4)))?[2..])
            }
            _ => return self.owe(len).map(|()| Token::Seq(len)),
        };
        self.owe(len - 1)?;
        Ok(match (kind, id, self.entry(id)) {
            (wire::STRUCT | wire::PARTIAL_STRUCT, _, Some(Entry::Struct(fields))) if fields.names.len() == len - 1 => {
                Token::Struct { fields, partial: kind == wire::PARTIAL_STRUCT }
            }
            (wire::VARIANT, _, Some(Entry::Variant(variant))) if len == 2 => Token::Variant(variant),
            (wire::SOME, [0], _) if len == 2 => Token::Some,
            (wire::NEWTYPE, [0], _) if len == 2 => Token::Newtype,
            _ => return Err(damaged("an array does not fit its first element")),
        })
    }

    fn cut_ext(&mut self, marker: Marker) -> Result<Token<'de>> {
        let len = self.length(marker)?;
        let kind = i8::from_be_bytes(self.array()?);
        let data = self.take(len)?;
        let token = match kind {
            wire::RUN => Some(Token::Run(data)),
            wire::UNIT if data == [0] => Some(Token::Unit),
            wire::CHAR => Some(text(data)?).filter(|text| text.parse::<char>().is_ok()).map(Token::Char),
            wire::U128 => data.try_into().ok().map(Token::U128),
            wire::I128 => data.try_into().ok().map(Token::I128),
            wire::UNIT_VARIANT => match self.entry(data) {
                Some(Entry::Variant(variant)) => Some(Token::UnitVariant(variant)),
                _ => None,
            },
            _ => None,
        };
        token.ok_or_else(|| damaged("an extension is unknown or malformed"))
    }

    #[inline]
    fn entry(&self, id: &[u8]) -> Option<&'de Entry<'de>> {
        self.table.get(match *id {
            [a] => a.into(),
            [a, b] => u16::from_be_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_be_bytes([a, b, c, d]) as usize,
            _ => return None,
        })
    }

    #[inline]
    fn length(&mut self, marker: Marker) -> Result<usize> {
        use Marker::*;
        Ok(match marker {
            FixStr(len) | FixArray(len) | FixMap(len) => len.into(),
            Str8 | Bin8 | Ext8 => u8::from_be_bytes(self.array()?).into(),
            Str16 | Bin16 | Ext16 | Array16 | Map16 => u16::from_be_bytes(self.array()?).into(),
            Str32 | Bin32 | Ext32 | Array32 | Map32 => u32::from_be_bytes(self.array()?) as usize,
            FixExt1 => 1,
            FixExt2 => 2,
            FixExt4 => 4,
            FixExt8 => 8,
            FixExt16 => 16,
            _ => return Err(damaged("a marker is not MessagePack")),
        })
    }

    #[inline]
    fn owe(&mut self, values: usize) -> Result {
        // The token that announces them still counts among the owed.
        let owed = self.owed.saturating_add(values);
        if owed > self.rest.len() + 1 {
            return Err(ended());
        }
        self.owed = owed;
        Ok(())
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..len).ok_or_else(ended)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(ended)?;
        self.rest = rest;
        Ok(*bytes)
    }
}

fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| damaged("a string is not UTF-8"))
}

fn ended() -> ValueError {
    damaged("they end before the value does")
}

fn damaged(how: &'static str) -> ValueError {
    Problem::Damaged(how).into()
}
