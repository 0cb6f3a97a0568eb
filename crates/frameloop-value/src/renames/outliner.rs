//! Makes the outline of a value, by serializing it.
//!
//! The bytes would not do: they lack the names of the fields that were left out, and do not tell a tag from a string,
//! or a struct with `flatten` from a map. Here the types do. serde gives a tag or a field's name as a bare `str`, and a
//! user's own text as a `String` or a reference.

use std::any::type_name;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::ser::{self, Serialize, Serializer};

use crate::renames::outline::{Name, NodeId, Outline, Part, ROOT};
use crate::{Result, ValueError, deeper};

pub(crate) fn outline_of<T: Serialize>(value: &T) -> Result<Outline> {
    let mut outline = Outline::new();
    value.serialize(Outliner { outline: &mut outline, node: ROOT, depth: 0, value_type: type_name::<T>() })?;
    Ok(outline)
}

struct Outliner<'o> {
    outline: &'o mut Outline,
    node: NodeId,
    depth: usize,
    value_type: &'static str,
}

/// The text of a value that is a tag, or the name of a field.
type Text = Option<Name>;

impl<'o> Outliner<'o> {
    fn inner<T: Serialize + ?Sized>(&mut self, node: NodeId, value: &T) -> Result<Text> {
        let depth = deeper(self.depth)?;
        value.serialize(Outliner { outline: self.outline, node, depth, value_type: type_name::<T>() })
    }

    fn part<T: Serialize + ?Sized>(&mut self, part: Part, value: &T) -> Result {
        let node = self.outline.child(self.node, part, |node| &mut node.parts);
        self.inner(node, value).map(drop)
    }

    fn in_variant(mut self, name: &'static str) -> Self {
        self.node = self.outline.child(self.node, name.into(), |node| &mut node.variants);
        self
    }

    fn open(self, name: &'static str) -> Result<Parts<'o>> {
        Ok(Parts { outliner: self, name, count: 0, written: Vec::new(), skipped: Vec::new(), tag: None, key: None })
    }
}

macro_rules! simple {
    ($($method:ident($($type:ty)?),)*) => {$(
        fn $method(self, $(_: $type)?) -> Result<Text> {
            Ok(None)
        }
    )*};
}

impl<'o> Serializer for Outliner<'o> {
    type Ok = Text;
    type Error = ValueError;
    type SerializeSeq = Parts<'o>;
    type SerializeTuple = Parts<'o>;
    type SerializeTupleStruct = Parts<'o>;
    type SerializeTupleVariant = Parts<'o>;
    type SerializeMap = Parts<'o>;
    type SerializeStruct = Parts<'o>;
    type SerializeStructVariant = Parts<'o>;

    simple! {
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_f32(f32), serialize_f64(f64), serialize_bool(bool), serialize_char(char), serialize_bytes(&[u8]),
        serialize_none(), serialize_unit(), serialize_unit_struct(&'static str),
    }

    fn serialize_str(self, text: &str) -> Result<Text> {
        Ok((self.value_type == "str").then(|| text.to_owned().into()))
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Result<Text> {
        Ok(None)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> Result<Text> {
        Ok(self.value_type.ends_with("::AdjacentlyTaggedEnumVariant").then_some(name.into()))
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result<Text> {
        self.inner(self.node, value).map(|_| None)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<Text> {
        self.serialize_some(value)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, name: &'static str, value: &T) -> Result<Text>
    where
        T: Serialize + ?Sized,
    {
        self.in_variant(name).serialize_some(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'o>> {
        self.open("")
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'o>> {
        self.open("")
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<Parts<'o>> {
        self.open(name)
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, name: &'static str, _: usize) -> Result<Parts<'o>> {
        self.in_variant(name).open(name)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'o>> {
        self.open("")
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Parts<'o>> {
        self.open(name)
    }

    fn serialize_struct_variant(self, _: &'static str, _: u32, name: &'static str, _: usize) -> Result<Parts<'o>> {
        self.in_variant(name).open(name)
    }
}

struct Parts<'o> {
    outliner: Outliner<'o>,
    name: &'static str,
    count: usize,
    written: Vec<Name>,
    skipped: Vec<Name>,
    /// The text of the first tag.
    tag: Text,
    /// A map's latest key, if that is the name of a field.
    key: Text,
}

impl Parts<'_> {
    fn field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Result {
        let outliner = &mut self.outliner;
        let child = outliner.outline.child(outliner.node, name.clone(), |node| &mut node.fields);
        if let Some(tag) = outliner.inner(child, value)?
            && self.tag.is_none()
        {
            outliner.node =
                outliner.outline.child(outliner.node, tag.clone(), |node| node.tags.entry(name.clone()).or_default());
            self.tag = Some(tag);
        }
        self.written.push(name);
        Ok(())
    }

    fn close(self) -> Result<Text> {
        let Self { outliner, name, written, skipped, tag, .. } = self;
        if !written.is_empty() || !skipped.is_empty() {
            outliner.outline.nodes[outliner.node].add_shape(written, skipped, |declared| {
                let mut hasher = DefaultHasher::new();
                (outliner.value_type, name, tag, declared).hash(&mut hasher);
                hasher.finish()
            });
        }
        Ok(None)
    }
}

impl ser::SerializeSeq for Parts<'_> {
    type Ok = Text;
    type Error = ValueError;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.outliner.part(Part::Element, value)
    }

    fn end(self) -> Result<Text> {
        Ok(None)
    }
}

macro_rules! tuples {
    ($($trait:ident $method:ident),*) => {$(
        impl ser::$trait for Parts<'_> {
            type Ok = Text;
            type Error = ValueError;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
                self.count += 1;
                self.outliner.part(Part::OfTuple(self.count - 1), value)
            }

            fn end(self) -> Result<Text> {
                Ok(None)
            }
        }
    )*};
}

tuples!(SerializeTuple serialize_element, SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field);

macro_rules! structs {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Parts<'_> {
            type Ok = Text;
            type Error = ValueError;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result {
                self.field(name.into(), value)
            }

            fn skip_field(&mut self, name: &'static str) -> Result {
                self.skipped.push(name.into());
                Ok(())
            }

            fn end(self) -> Result<Text> {
                self.close()
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Parts<'_> {
    type Ok = Text;
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        if type_name::<T>() != "str" {
            return self.outliner.part(Part::Key, key);
        }
        self.key = self.outliner.inner(self.outliner.node, key)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        match self.key.take() {
            Some(name) => self.field(name, value),
            None => self.outliner.part(Part::Value, value),
        }
    }

    fn end(self) -> Result<Text> {
        self.close()
    }
}
