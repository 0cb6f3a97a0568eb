//! Writes the values that have parts. Each starts with a guess at its header, and corrects it at the end.

use std::ops::Range;

use rmp::Marker;
use serde::ser::{self, Serialize};

use crate::wire::{self, Header};
use crate::writer::Writer;
use crate::writer::table::Name;
use crate::{Result, ValueError};

/// How a sequence learns that an element is a `u8`, without serializing it twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Run {
    Closed,
    /// A `u8` at this position is the element itself and not a part of it, and is written as a bare byte.
    OpenAt(usize),
    Extended,
}

pub(crate) struct Compound<'w, 'a> {
    writer: &'w mut Writer<'a>,
    header: Range<usize>,
    depth: usize,
    promised: Option<usize>,
    /// The values so far. A map's keys count too.
    count: usize,
    variant: Option<&'static str>,
    /// Whether all elements so far are bare bytes.
    packed: bool,
    /// Whether a field was left out.
    partial: bool,
}

impl<'w, 'a> Compound<'w, 'a> {
    #[inline]
    pub(crate) fn open(
        writer: &'w mut Writer<'a>,
        guess: Header,
        promised: Option<usize>,
        variant: Option<&'static str>,
    ) -> Result<Self> {
        let header = writer.header(guess)?;
        Ok(Self { depth: writer.depth, writer, header, promised, count: 0, variant, packed: true, partial: false })
    }

    #[inline(always)]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        if self.packed {
            self.writer.run = Run::OpenAt(self.writer.out.len());
        }
        let result = self.writer.inner(self.depth, value);
        let bare = std::mem::replace(&mut self.writer.run, Run::Closed) == Run::Extended;
        result.map_err(|error| self.locate(error.in_place(self.count)))?;
        if self.packed && !bare {
            self.unpack()?;
        }
        self.count += 1;
        Ok(())
    }

    /// Turns the bare bytes into integers, in place.
    #[inline(never)]
    fn unpack(&mut self) -> Result {
        self.packed = false;
        if self.count == 0 {
            return Ok(());
        }
        let run = self.header.end..self.header.end + self.count;
        let mut end = self.count + self.writer.out.get(run.clone()).iter().filter(|byte| !byte.is_ascii()).count();
        let bytes = self.writer.out.resize(run, end)?;
        for from in (0..self.count).rev() {
            end -= 1;
            bytes[end] = bytes[from];
            if !bytes[end].is_ascii() {
                end -= 1;
                bytes[end] = Marker::U8.to_u8();
            }
        }
        Ok(())
    }

    #[inline]
    fn field<T: Serialize + ?Sized>(&mut self, text: &'static str, value: &T) -> Result {
        self.writer.fields.push(Name { text, index: None });
        self.count += 1;
        self.writer.inner(self.depth, value).map_err(|error| self.locate(error.in_name(text)))
    }

    /// Writes a key if `half` is 0, and its value if it is 1.
    fn half_entry<T: Serialize + ?Sized>(&mut self, half: usize, value: &T) -> Result {
        if self.count % 2 != half {
            self.writer.spoiled = true;
            return Err(unpaired());
        }
        self.count += 1;
        self.writer.inner(self.depth, value).map_err(|error| error.in_place((self.count - 1) / 2))
    }

    #[cold]
    fn locate(&self, error: ValueError) -> ValueError {
        match self.variant {
            Some(name) => error.in_name(name),
            None => error,
        }
    }

    #[inline]
    fn close(self, len: usize, header: Header) -> Result {
        if let Some(promised) = self.promised.filter(|&promised| promised != len) {
            return Err(ValueError::new(format!("a `Serialize` promised {promised} elements and gave {len}")));
        }
        self.writer.correct(self.header, header)
    }

    #[inline]
    fn close_seq(self) -> Result {
        let len = self.count;
        let header = if self.packed && len > 0 { Header::Run(len) } else { Header::Array(len) };
        self.close(len, header)
    }

    #[inline]
    fn close_struct(self) -> Result {
        let first = self.writer.fields.len() - self.count;
        let id = self.writer.table.id(&self.writer.fields[first..])?;
        self.writer.fields.truncate(first);
        let kind = if self.partial { wire::PARTIAL_STRUCT } else { wire::STRUCT };
        self.writer.correct(self.header, Header::Marked(kind, id, self.count))
    }
}

fn unpaired() -> ValueError {
    ValueError::new("a `Serialize` did not give a map's keys and values in turn")
}

macro_rules! sequences {
    ($($trait:ident $method:ident),*) => {$(
        impl ser::$trait for Compound<'_, '_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
                self.element(value)
            }

            #[inline]
            fn end(self) -> Result {
                self.close_seq()
            }
        }
    )*};
}

sequences!(
    SerializeSeq serialize_element,
    SerializeTuple serialize_element,
    SerializeTupleStruct serialize_field,
    SerializeTupleVariant serialize_field
);

macro_rules! structs {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Compound<'_, '_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result {
                self.field(name, value)
            }

            fn skip_field(&mut self, _: &'static str) -> Result {
                self.partial = true;
                Ok(())
            }

            #[inline]
            fn end(self) -> Result {
                self.close_struct()
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Compound<'_, '_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        self.half_entry(0, key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.half_entry(1, value)
    }

    fn end(self) -> Result {
        let len = self.count / 2;
        if self.count.is_multiple_of(2) { self.close(len, Header::Map(len)) } else { Err(unpaired()) }
    }
}
