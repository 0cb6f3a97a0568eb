//! A struct that has both lost a field and gained one is refused, and no other is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};

use super::*;

saved! {
    struct Old { id: u8, guild: Option<String> }
    struct New { id: u8, clan: Option<String> }
    struct Aliased { id: u8, #[serde(alias = "guild")] clan: Option<String> }
    struct Field<T> { value: T }
}

const OLD: Old = Old { id: 1, guild: None };

/// Both functions refuse, with this start of the message and at this path.
#[track_caller]
fn refused<T: Serialize + DeserializeOwned + Debug>(value: impl Serialize, change: &str, path: &str) {
    let error = from_slice_strictly::<T>(&bytes(&value)).unwrap_err().to_string();
    assert_eq!(error, rename_error::<T>(&value, change, path));
}

#[track_caller]
fn passes<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: impl Serialize) {
    assert_eq!(from_slice_strictly::<T>(&bytes(&value)).unwrap(), read::<T>(&value));
    is_no_rename::<T>(value);
}

#[test]
fn the_error_names_the_fields_the_place_and_the_remedies() {
    let saved = bytes(&Field { value: [Old { id: 1, guild: Some("Owls".into()) }] });
    assert_eq!(
        from_slice_strictly::<Field<Vec<New>>>(&saved).unwrap_err().to_string(),
        "a struct has lost `guild` and gained `clan`, which looks like a rename; add `#[serde(alias = \"guild\")]` to \
         the renamed field, or use a new `game_version` with `upgrade_from` (at value[0])"
    );
    assert_eq!(from_slice::<Field<Vec<New>>>(&saved).unwrap().value, [New { id: 1, clan: None }]);
}

#[test]
fn a_rename_is_refused_at_any_depth() {
    saved! {
        enum Before { Join { guild: Option<u8> } }
        enum After { Join { clan: Option<u8> } }
    }
    refused::<New>(OLD, GUILD_TO_CLAN, "");
    refused::<(u8, Option<Wrap<Box<New>>>)>((1, Some(Wrap(OLD))), GUILD_TO_CLAN, "[1]");
    refused::<BTreeMap<String, New>>(BTreeMap::from([("ann", OLD)]), GUILD_TO_CLAN, "ann");
    refused::<BTreeMap<u8, New>>(BTreeMap::from([(7, OLD)]), GUILD_TO_CLAN, "[0]");
    refused::<After>(Before::Join { guild: None }, GUILD_TO_CLAN, "Join");
    refused::<(Old, Aliased, New)>([OLD; 3], GUILD_TO_CLAN, "[2]");
}

#[test]
fn a_rename_is_refused_whatever_the_attributes_of_the_new_field() {
    saved! {
        struct Sparse { id: u8, #[serde(skip_serializing_if = "Option::is_none")] clan: Option<String> }
        struct Required { id: u8, clan: u8 }
        struct Unrelated { #[serde(alias = "number")] id: u8, clan: Option<String> }
        #[serde(rename_all(serialize = "UPPERCASE"))]
        struct Loud { id: u8, clan: Option<String> }
        struct Both { #[serde(default)] key: u8, clan: Option<String> }
    }
    refused::<Sparse>(OLD, GUILD_TO_CLAN, "");
    refused::<Required>(OLD, GUILD_TO_CLAN, "");
    refused::<Unrelated>(OLD, GUILD_TO_CLAN, "");
    refused::<Loud>(OLD, GUILD_TO_CLAN, "");
    refused::<Both>(OLD, "`id`, `guild` and gained `key`, `clan`", "");
}

#[test]
fn a_field_may_be_added_or_removed_or_given_an_alias() {
    saved! {
        struct More { id: u8, guild: Option<String>, rank: Option<u8> }
        struct Fewer { id: u8 }
        struct FewerWithAliases { #[serde(alias = "a", alias = "z")] id: u8 }
    }
    passes::<More>(OLD);
    passes::<Fewer>(OLD);
    passes::<FewerWithAliases>(OLD);
    passes::<Aliased>(OLD);
    passes::<Aliased>(More { id: 1, guild: None, rank: Some(2) });
    passes::<(More, Fewer)>([OLD; 2]);
}

#[test]
fn a_variant_may_lose_its_last_field() {
    saved! {
        enum Before { Lobby { since: u8 }, Counted(u8) }
        enum After { Lobby, Counted }
    }
    passes::<(After, u8)>((Before::Lobby { since: 1 }, 7));
    assert!(from_slice::<After>(&bytes(&Before::Counted(1))).is_err());
}

#[test]
fn an_alias_excuses_only_its_own_field() {
    saved! {
        struct Before { guild: Option<u8>, hp: u8 }
        struct After { #[serde(alias = "guild")] clan: Option<u8>, health: Option<u8> }
    }
    refused::<After>(Before { guild: None, hp: 9 }, "`hp` and gained `health`", "");
}

#[test]
fn a_field_that_was_left_out_is_not_gained() {
    saved! {
        struct Before { #[serde(skip_serializing_if = "Option::is_none")] note: Option<u8>, guild: Option<u8> }
        struct Fewer { #[serde(skip_serializing_if = "Option::is_none")] note: Option<u8> }
        struct After { #[serde(skip_serializing_if = "Option::is_none")] note: Option<u8>, clan: Option<u8> }
    }
    let (partial, whole) = (Before { note: None, guild: Some(1) }, Before { note: Some(1), guild: None });
    passes::<[Fewer; 2]>([&partial, &whole]);
    rename_error::<After>(&partial, GUILD_TO_CLAN, "");
    refused::<After>(&whole, GUILD_TO_CLAN, "");
}

#[test]
fn an_unchanged_type_passes_whatever_it_skips() {
    saved! {
        struct Unread { #[serde(skip_deserializing)] cache: u8, #[serde(alias = "b")] a: u8 }
        struct Sparse {
            #[serde(skip_deserializing)] cache: u8,
            #[serde(skip_serializing_if = "Option::is_none")] note: Option<u8>,
        }
        struct Unwritten { a: u8, #[serde(default, skip_serializing)] scratch: u8 }
        struct Both { #[serde(skip_deserializing)] cache: u8, #[serde(default, skip_serializing)] scratch: u8 }
    }
    passes::<Unread>(Unread { cache: 1, a: 2 });
    passes::<Sparse>(Sparse { cache: 1, note: None });
    passes::<Unwritten>(Unwritten { a: 1, scratch: 2 });
    is_no_rename::<Vec<Both>>([Both { cache: 1, scratch: 2 }]);
    passes::<HashMap<String, HashSet<String>>>(HashMap::from([("guild", ["clan"])]));
}

#[test]
fn a_field_that_is_never_written_is_not_gained() {
    saved! { struct Fewer { id: u8, #[serde(default, skip_serializing)] scratch: u8 } }
    is_no_rename::<Fewer>(OLD);
}

#[test]
fn a_manual_visitor_loses_only_what_it_ignores() {
    #[derive(Debug, PartialEq, Serialize)]
    struct Manual<const TAKES_GUILD: bool> {
        clan: Option<String>,
    }
    impl<'de, const TAKES_GUILD: bool> Visitor<'de> for Manual<TAKES_GUILD> {
        type Value = Self;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a player")
        }
        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                if key == "clan" || (TAKES_GUILD && key == "guild") {
                    self.clan = map.next_value()?;
                } else {
                    map.next_value::<IgnoredAny>()?;
                }
            }
            Ok(self)
        }
    }
    impl<'de, const TAKES_GUILD: bool> Deserialize<'de> for Manual<TAKES_GUILD> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_struct("Manual", &["clan"], Self { clan: None })
        }
    }
    saved! { struct Before { guild: Option<String> } }
    passes::<Manual<true>>(Before { guild: None });
    passes::<Manual<false>>(Manual::<false> { clan: None });
    refused::<Manual<false>>(Before { guild: None }, GUILD_TO_CLAN, "");
    // The map-only visitor makes the reader start over, after the first struct has been noted.
    refused::<(New, Manual<false>)>((OLD, Manual::<false> { clan: None }), GUILD_TO_CLAN, "[0]");
}

#[test]
fn a_deserialize_that_ignores_errors_hides_no_rename() {
    fn or_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<New>, D::Error> {
        Ok(New::deserialize(deserializer).ok())
    }
    saved! { struct Lenient { #[serde(deserialize_with = "or_none")] value: Option<New> } }
    refused::<Lenient>(Field { value: OLD }, GUILD_TO_CLAN, "value");
}
