//! Settings that are one of a few words, in a file that people type.

/// Implements `Serialize` and `Deserialize` for an enum of plain variants. Case and the spaces around do not matter.
macro_rules! choices {
    ($type:ty, $expected:literal, { $($variant:ident: $word:literal),+ }) => {
        #[cfg(feature = "serde")]
        const _: () = {
            use serde::de::{Error, Unexpected, Visitor};

            impl serde::Serialize for $type {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    serializer.serialize_str(match self { $(Self::$variant => $word),+ })
                }
            }

            impl<'de> serde::Deserialize<'de> for $type {
                fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    deserializer.deserialize_str(Word)
                }
            }

            struct Word;

            impl Visitor<'_> for Word {
                type Value = $type;

                fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    f.write_str($expected)
                }

                fn visit_str<E: Error>(self, text: &str) -> Result<$type, E> {
                    let mut words = [$(($word, <$type>::$variant)),+].into_iter();
                    let found = words.find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
                    found.map(|(_, choice)| choice).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
                }
            }
        };
    };
}

pub(crate) use choices;
