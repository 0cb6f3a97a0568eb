//! Writes a value.

pub(crate) mod buffer;
pub(crate) mod compound;
pub(crate) mod table;

use std::cell::Cell;
use std::fmt::{self, Display, Write};
use std::ops::Range;

use rmp::Marker;
use rmp::encode::{write_bin_len, write_ext_meta, write_f32, write_f64, write_sint, write_str_len, write_uint};
use serde::{Serialize, Serializer};

use crate::wire::{self, Header, length};
use crate::writer::buffer::BoundedBuffer;
use crate::writer::compound::{Compound, Run};
use crate::writer::table::{Name, Table};
use crate::{Result, ValueError, deeper};

thread_local! {
    /// The memory of the last small value, so that recording an input allocates nothing.
    static SPARE: Cell<Option<(Table, Vec<Name>)>> = const { Cell::new(None) };
}

/// The bytes of a value.
///
/// # Errors
///
/// As [`append`], which also takes a limit.
pub fn to_vec<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    append(value, &mut bytes, usize::MAX)?;
    Ok(bytes)
}

/// Appends `value` to `out`.
///
/// # Errors
///
/// If the value takes more than `limit` bytes or more memory than there is, is nested too deeply, or its `Serialize`
/// fails or breaks serde's rules. `out` then holds what it held before.
pub fn append<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>, limit: usize) -> Result {
    let start = out.len();
    let out = BoundedBuffer::new(out, limit);
    let (table, fields) = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let mut writer = Writer { out, table, fields, depth: 0, run: Run::Closed, spoiled: false };
    let result = value.serialize(&mut writer).and_then(|()| match writer.spoiled {
        true => Err(ValueError::new("a `Serialize` went on after an error")),
        false => writer.table.insert_before(start, &mut writer.out),
    });
    let Writer { out, mut table, mut fields, .. } = writer;
    if table.is_small() {
        table.clear();
        fields.clear();
        SPARE.try_with(|spare| spare.set(Some((table, fields)))).ok();
    }
    out.finish(result)
}

pub(crate) struct Writer<'a> {
    pub(crate) out: BoundedBuffer<'a>,
    pub(crate) table: Table,
    /// The fields so far of all structs that are under way, outermost first.
    pub(crate) fields: Vec<Name>,
    pub(crate) depth: usize,
    pub(crate) run: Run,
    /// Whether some part is half written, which matters if a `Serialize` ignores the error.
    pub(crate) spoiled: bool,
}

impl<'a> Writer<'a> {
    /// Writes a value inside another, which lies at `depth`.
    #[inline]
    pub(crate) fn inner<T: Serialize + ?Sized>(&mut self, depth: usize, value: &T) -> Result {
        let result = deeper(depth).and_then(|depth| {
            self.depth = depth;
            value.serialize(&mut *self)
        });
        if result.is_err() {
            self.spoiled = true;
        }
        result
    }

    /// Appends a header, and returns where it is.
    #[inline(always)]
    pub(crate) fn header(&mut self, header: Header) -> Result<Range<usize>> {
        let start = self.out.len();
        header.with_bytes(|bytes| self.out.put(bytes))?;
        Ok(start..self.out.len())
    }

    #[inline(always)]
    pub(crate) fn correct(&mut self, old: Range<usize>, header: Header) -> Result {
        header.with_bytes(|bytes| self.out.replace(old, bytes))
    }

    fn ext(&mut self, kind: i8, data: &[u8]) -> Result {
        write_ext_meta(&mut self.out, length(data.len())?, kind)?;
        self.out.put(data)
    }

    fn variant(&mut self, index: u32, text: &'static str) -> Result {
        let id = self.table.id(&[Name { text, index: Some(index) }])?;
        self.header(Header::Marked(wire::VARIANT, id, 1)).map(drop)
    }

    fn open_variant(&mut self, index: u32, name: &'static str, header: Header) -> Result<Compound<'_, 'a>> {
        self.variant(index, name)?;
        self.depth = deeper(self.depth)?;
        Compound::open(self, header, None, Some(name))
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty) $write:ident;)*) => {$(
        #[inline(never)]
        fn $method(self, value: $type) -> Result {
            $write(&mut self.out, value.into())?;
            Ok(())
        }
    )*};
}

impl<'w, 'a> Serializer for &'w mut Writer<'a> {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = Compound<'w, 'a>;
    type SerializeTuple = Compound<'w, 'a>;
    type SerializeTupleStruct = Compound<'w, 'a>;
    type SerializeTupleVariant = Compound<'w, 'a>;
    type SerializeMap = Compound<'w, 'a>;
    type SerializeStruct = Compound<'w, 'a>;
    type SerializeStructVariant = Compound<'w, 'a>;

    numbers! {
        serialize_i8(i8) write_sint;
        serialize_i16(i16) write_sint;
        serialize_i32(i32) write_sint;
        serialize_i64(i64) write_sint;
        serialize_u16(u16) write_uint;
        serialize_u32(u32) write_uint;
        serialize_u64(u64) write_uint;
        serialize_f32(f32) write_f32;
        serialize_f64(f64) write_f64;
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result {
        self.out.push(if value { Marker::True } else { Marker::False }.to_u8())
    }

    #[inline]
    fn serialize_u8(self, value: u8) -> Result {
        if self.run != Run::OpenAt(self.out.len()) {
            return self.serialize_u64(value.into());
        }
        self.run = Run::Extended;
        self.out.push(value)
    }

    fn serialize_u128(self, value: u128) -> Result {
        match u64::try_from(value) {
            Ok(value) => self.serialize_u64(value),
            Err(_) => self.ext(wire::U128, &value.to_be_bytes()),
        }
    }

    fn serialize_i128(self, value: i128) -> Result {
        match (u128::try_from(value), i64::try_from(value)) {
            (Ok(value), _) => self.serialize_u128(value),
            (_, Ok(value)) => self.serialize_i64(value),
            _ => self.ext(wire::I128, &value.to_be_bytes()),
        }
    }

    fn serialize_char(self, value: char) -> Result {
        self.ext(wire::CHAR, value.encode_utf8(&mut [0; 4]).as_bytes())
    }

    fn serialize_str(self, value: &str) -> Result {
        write_str_len(&mut self.out, length(value.len())?)?;
        self.out.put(value.as_bytes())
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result {
        let header = self.header(Header::Str(0))?;
        write!(self, "{value}").map_err(ValueError::new)?;
        self.correct(header.clone(), Header::Str(self.out.len() - header.end))
    }

    fn serialize_bytes(self, value: &[u8]) -> Result {
        write_bin_len(&mut self.out, length(value.len())?)?;
        self.out.put(value)
    }

    #[inline]
    fn serialize_none(self) -> Result {
        self.out.push(Marker::Null.to_u8())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        self.header(Header::Marked(wire::SOME, 0, 1))?;
        self.inner(self.depth, value)
    }

    fn serialize_unit(self) -> Result {
        self.ext(wire::UNIT, &[0])
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &'static str, index: u32, text: &'static str) -> Result {
        let id = self.table.id(&[Name { text, index: Some(index) }])?;
        self.header(Header::Mark(wire::UNIT_VARIANT, id)).map(drop)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result {
        self.header(Header::Marked(wire::NEWTYPE, 0, 1))?;
        self.inner(self.depth, value)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, index: u32, name: &'static str, value: &T) -> Result
    where
        T: Serialize + ?Sized,
    {
        self.variant(index, name)?;
        self.inner(self.depth, value).map_err(|error| error.in_name(name))
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Compound<'w, 'a>> {
        Compound::open(self, Header::Array(len.unwrap_or(0)), len, None)
    }

    // Tuples and structs promise no length: postcard ignores theirs, so working programs can have it wrong.
    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Compound<'w, 'a>> {
        Compound::open(self, Header::Array(guess(len)), None, None)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Compound<'w, 'a>> {
        self.serialize_tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Compound<'w, 'a>> {
        self.open_variant(index, name, Header::Array(guess(len)))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Compound<'w, 'a>> {
        Compound::open(self, Header::Map(len.unwrap_or(0)), len, None)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, len: usize) -> Result<Compound<'w, 'a>> {
        Compound::open(self, Header::Marked(wire::STRUCT, 0, guess(len)), None, None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Compound<'w, 'a>> {
        self.open_variant(index, name, Header::Marked(wire::STRUCT, 0, guess(len)))
    }
}

/// A length that is good for nothing but sizing a header, and so must not be the cause of an error.
#[inline]
fn guess(len: usize) -> usize {
    len.min(1 << 16)
}

impl Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.out.put(text.as_bytes()).map_err(|_| fmt::Error)
    }
}
