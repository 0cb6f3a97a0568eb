//! A stored value as text, without its type.

use std::fmt::{self, Debug, Write};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

const MAX_TEXT_BYTES: usize = 1_024;

/// The value, cut short with an ellipsis where it is too long or cannot be read.
pub fn describe(bytes: &[u8]) -> String {
    super::from_slice::<Described>(bytes).map_or_else(|_| "…".into(), |described| described.0)
}

struct Described(String);

impl<'de> Deserialize<'de> for Described {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut text = Bounded(String::new());
        Text(&mut text, "").deserialize(deserializer)?;
        Ok(Self(text.0))
    }
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            match MAX_TEXT_BYTES - self.0.len() {
                // Room for any character, and for the ellipsis after it.
                7.. => self.0.push(character),
                _ if self.0.ends_with('…') => return Err(fmt::Error),
                _ => self.0.push('…'),
            }
        }
        Ok(())
    }
}

/// Appends a separator, and then a value.
struct Text<'a>(&'a mut Bounded, &'static str);

impl Text<'_> {
    fn put<E>(&mut self, text: impl fmt::Display) -> Result<(), E> {
        write!(self.0, "{text}").ok();
        Ok(())
    }

    fn show<E>(mut self, value: impl Debug) -> Result<(), E> {
        self.put(format_args!("{value:?}"))
    }
}

impl<'de> DeserializeSeed<'de> for Text<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        self.put(self.1)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! shown {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E: de::Error>(self, value: $type) -> Result<(), E> {
            self.show(value)
        })*
    };
}

impl<'de> Visitor<'de> for Text<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    shown!(visit_bool: bool, visit_i64: i64, visit_i128: i128, visit_u64: u64, visit_u128: u128);
    shown!(visit_f32: f32, visit_f64: f64, visit_str: &str, visit_bytes: &[u8]);

    fn visit_unit<E: de::Error>(mut self) -> Result<(), E> {
        self.put("null")
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let mut separator = "";
        self.put("[")?;
        while items.next_element_seed(Text(self.0, separator))?.is_some() {
            separator = ", ";
        }
        self.put("]")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        let mut separator = "";
        self.put("{")?;
        while entries.next_key_seed(Text(self.0, separator))?.is_some() {
            entries.next_value_seed(Text(self.0, ": "))?;
            separator = ", ";
        }
        self.put("}")
    }
}
