//! Lists, tuples, structs and maps that are being captured.

use serde::{Serialize, ser};

use super::Capture;
use crate::view::tape::{Kind, Node};
use crate::view::{Result, ViewError};

pub(super) struct Compound<'c, 'a> {
    capture: &'c mut Capture<'a>,
    at: usize,
    /// In a map, keys count too.
    count: usize,
    /// How many elements of a list are kept as bytes, which is all of them or none.
    bytes: usize,
    is_in_variant: bool,
}

impl<'c, 'a> Compound<'c, 'a> {
    #[inline]
    pub fn new(capture: &'c mut Capture<'a>, at: usize, is_in_variant: bool) -> Self {
        Self { capture, at, count: 0, bytes: 0, is_in_variant }
    }

    #[inline]
    fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.count += 1;
        self.capture.inner(value)
    }

    #[inline]
    fn add_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result {
        let name = self.capture.names.id(name)?;
        let at = self.capture.tape.nodes.len();
        self.add(value)?;
        self.capture.tape.nodes[at].name = name;
        Ok(())
    }

    /// A list of bytes takes one for each, and not a node.
    #[inline]
    fn add_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let bytes_end = self.capture.tape.bytes.len();
        self.capture.last_byte = 0;
        self.add(value)?;
        if self.bytes + 1 != self.count {
            return Ok(());
        }
        let tape = &mut self.capture.tape;
        let first = self.at + 1;
        if self.capture.last_byte == first + 1 && tape.nodes.len() == first + 1 {
            tape.bytes.push(tape.nodes[first].bits as u8);
            tape.nodes.truncate(first);
            self.bytes += 1;
        } else if self.bytes > 0 {
            let bytes = &tape.bytes[bytes_end - self.bytes..bytes_end];
            tape.nodes.splice(first..first, bytes.iter().map(|byte| Node::new(Kind::Unsigned, (*byte).into(), 0)));
            self.bytes = 0;
        }
        Ok(())
    }

    #[inline]
    fn finish(self, items: usize) -> Result {
        self.capture.close(self.at);
        let tape = &mut self.capture.tape;
        tape.nodes[self.at].bits = items as u64;
        if self.bytes > 0 {
            tape.nodes[self.at] = Node::new(Kind::ByteList, (tape.bytes.len() - self.bytes) as u64, self.bytes as u32);
        }
        if self.is_in_variant {
            self.capture.close(self.at - 1);
        }
        Ok(())
    }
}

macro_rules! elements {
    ($($trait:ident $method:ident $add:ident;)*) => {$(
        impl ser::$trait for Compound<'_, '_> {
            type Ok = ();
            type Error = ViewError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
                self.$add(value)
            }

            #[inline]
            fn end(self) -> Result {
                let items = self.count;
                self.finish(items)
            }
        }
    )*};
}

elements! {
    SerializeSeq serialize_element add_element;
    SerializeTuple serialize_element add;
    SerializeTupleStruct serialize_field add;
    SerializeTupleVariant serialize_field add;
}

macro_rules! fields {
    ($($trait:ident)*) => {$(
        impl ser::$trait for Compound<'_, '_> {
            type Ok = ();
            type Error = ViewError;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result {
                self.add_field(name, value)
            }

            #[inline]
            fn end(self) -> Result {
                let items = self.count;
                self.finish(items)
            }
        }
    )*};
}

fields!(SerializeStruct SerializeStructVariant);

impl ser::SerializeMap for Compound<'_, '_> {
    type Ok = ();
    type Error = ViewError;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        self.add(key)
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.add(value)
    }

    #[inline]
    fn end(self) -> Result {
        if self.count % 2 == 1 {
            return Err(ViewError::new("a map has a key without a value"));
        }
        let items = self.count / 2;
        self.finish(items)
    }
}
