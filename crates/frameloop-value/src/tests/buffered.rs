//! Renames within `tag`, `untagged` and `flatten`, which only `from_slice_unrenamed` sees.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::*;

saved! {
    struct Old { id: u8, guild: Option<u8> }
    struct New { id: u8, clan: Option<u8> }
    struct Aliased { id: u8, #[serde(alias = "guild")] clan: Option<u8> }
    struct More { id: u8, guild: Option<u8>, rank: Option<u8> }
    struct Fewer { #[serde(alias = "number")] id: u8 }

    #[serde(tag = "type")]
    enum Tagged<T> { Is(T), Holds { value: T } }
    #[serde(tag = "type", content = "content")]
    enum Adjacent<T> { Is(T), Holds { value: T } }
    #[serde(untagged)]
    enum Untagged<T> { Flag(bool), Is(T) }
    struct Flat<T> { hp: u8, #[serde(flatten)] rest: T }
}

const OLD: Old = Old { id: 1, guild: None };

/// Calls a function for each way in which serde buffers a `$to`, with the stored value and the path to it.
macro_rules! everywhere {
    ($check:ident::<$to:ty>($value:expr)) => {
        $check::<Tagged<$to>>(Tagged::Is($value), "");
        $check::<Tagged<Vec<$to>>>(Tagged::Holds { value: [$value] }, "value[0]");
        $check::<Adjacent<$to>>(Adjacent::Is($value), "content");
        $check::<Adjacent<$to>>(Adjacent::Holds { value: $value }, "content.value");
        $check::<Untagged<$to>>(Untagged::Is($value), "");
        $check::<Untagged<BTreeMap<String, $to>>>(BTreeMap::from([("ann", $value)]), "ann");
        $check::<Flat<$to>>(Flat { hp: 9, rest: $value }, "");
        $check::<Flat<Option<$to>>>(Flat { hp: 9, rest: Some($value) }, "");
        $check::<Flat<Tagged<$to>>>(Flat { hp: 9, rest: Tagged::Is($value) }, "");
    };
}

#[track_caller]
fn refused<T: Serialize + DeserializeOwned + Debug>(value: impl Serialize, path: &str) {
    rename_error::<T>(value, GUILD_TO_CLAN, path);
}

#[track_caller]
fn passes<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: impl Serialize, _path: &str) {
    is_no_rename::<T>(value);
}

#[test]
fn a_rename_is_refused_wherever_serde_buffers_it() {
    everywhere!(refused::<New>(OLD));
    everywhere!(refused::<New>(Old { id: 1, guild: Some(2) }));
}

#[test]
fn other_changes_pass_wherever_serde_buffers_them() {
    everywhere!(passes::<Old>(OLD));
    everywhere!(passes::<More>(OLD));
    everywhere!(passes::<Fewer>(OLD));
    everywhere!(passes::<Aliased>(OLD));
    everywhere!(passes::<Aliased>(More { id: 1, guild: None, rank: Some(3) }));
}

#[test]
fn skipped_fields_are_no_rename_wherever_serde_buffers_them() {
    saved! {
        struct Skips {
            #[serde(skip_deserializing)] cache: u8,
            #[serde(default, skip_serializing)] scratch: u8,
            #[serde(skip_serializing_if = "Option::is_none")] note: Option<u8>,
        }
        struct Sparse { #[serde(skip_serializing_if = "Option::is_none")] note: Option<u8> }
    }
    everywhere!(passes::<Skips>(Skips { cache: 1, scratch: 2, note: None }));
    everywhere!(passes::<Sparse>(Skips { cache: 1, scratch: 2, note: None }));
}

#[test]
fn a_new_field_that_is_left_out_is_gained() {
    saved! { struct Sparse { id: u8, #[serde(skip_serializing_if = "Option::is_none")] clan: Option<u8> } }
    refused::<Tagged<Sparse>>(Tagged::Is(OLD), "");
    refused::<Untagged<Sparse>>(OLD, "");
}

#[test]
fn a_struct_may_gain_or_lose_flatten_but_not_with_a_rename() {
    saved! { struct Whole { hp: u8, id: u8, guild: Option<u8> } struct Renamed { hp: u8, id: u8, clan: Option<u8> } }
    is_no_rename::<Whole>(Flat { hp: 9, rest: OLD });
    is_no_rename::<Flat<Old>>(Whole { hp: 9, id: 1, guild: None });
    refused::<Renamed>(Flat { hp: 9, rest: OLD }, "");
    refused::<Flat<New>>(Whole { hp: 9, id: 1, guild: None }, "");
}

#[test]
fn variants_with_the_same_names_are_judged_apart() {
    saved! {
        #[serde(tag = "type")]
        enum Before { Join { guild: Option<u8> }, Leave { guild: Option<u8> }, Stay { guild: Option<u8> } }
        #[serde(tag = "type")]
        enum After {
            Join { #[serde(alias = "guild")] clan: Option<u8> },
            Leave { clan: Option<u8> },
            Stay { guild: Option<u8> },
        }
    }
    let all = vec![Before::Join { guild: None }, Before::Stay { guild: None }, Before::Leave { guild: None }];
    is_no_rename::<Vec<After>>(&all[..2]);
    refused::<Vec<After>>(all, "[2]");
}

#[test]
fn untagged_variants_are_judged_apart() {
    saved! {
        #[derive(Eq, Hash)] #[serde(untagged)]
        enum Before { Player { id: u8, guild: Option<u8> }, Coin { worth: u8 } }
        #[derive(Eq, Hash)] #[serde(untagged)]
        enum Changed { Player { id: u8 }, Coin { worth: u8, mint: Option<u8> } }
        #[serde(untagged)]
        enum After { Player { id: u8, clan: Option<u8> }, Coin { worth: u8 } }
    }
    let mut all = Vec::new();
    for id in 0..50 {
        all.extend([Before::Coin { worth: id }, Before::Player { id, guild: None }]);
    }
    is_no_rename::<HashSet<Before>>(&all);
    is_no_rename::<HashSet<Changed>>(&all);
    refused::<Vec<After>>(all, "[1]");
}

#[test]
fn a_rename_is_found_behind_an_alias() {
    saved! { struct Before<T> { owner: T } struct After<T> { #[serde(alias = "owner")] player: T } }
    refused::<Untagged<After<New>>>(Before { owner: OLD }, "owner");
    is_no_rename::<Untagged<After<Aliased>>>(Before { owner: OLD });
}

#[test]
fn a_rename_is_found_behind_the_alias_of_a_tag_and_not_behind_other() {
    saved! {
        #[serde(tag = "type")] enum Before { Playing { players: Vec<Old>, round: u8 }, Over { round: u8, winner: u8 } }
        #[serde(tag = "type")] enum After<T> { #[serde(alias = "Playing")] Running { players: Vec<T>, round: u8 }, #[serde(other)] Unknown }
    }
    let before = [Before::Over { round: 9, winner: 1 }, Before::Playing { players: vec![OLD], round: 1 }];
    refused::<Vec<After<New>>>(&before, "[1].players[0]");
    is_no_rename::<Vec<After<Aliased>>>(&before);
}

#[test]
fn many_tags_with_aliases_hide_no_rename_beside_them() {
    macro_rules! check {
        ($($tag:ident $alias:literal)*) => {
            saved! {
                #[serde(tag = "type")] enum Before { $($tag),* }
                #[serde(tag = "type", rename_all = "lowercase")] enum After { $(#[serde(alias = $alias)] $tag),* }
            }
            refused::<(Vec<After>, Tagged<New>)>((vec![$(Before::$tag),*], Tagged::Is(OLD)), "[1]");
        };
    }
    check!(A "A" B "B" C "C" D "D" E "E" F "F" G "G" H "H" I "I" J "J" K "K" L "L" M "M" N "N" O "O" P "P");
}

#[test]
fn many_tags_with_aliases_hide_no_rename_behind_the_last() {
    macro_rules! check {
        ($($old:ident $alias:literal $new:ident)*) => {
            saved! {
                #[serde(tag = "type")] enum Before { $($old,)* Z(Old) }
                #[serde(tag = "type")] enum Renamed { $(#[serde(alias = $alias)] $new,)* #[serde(alias = "Z")] Zz(New) }
                #[serde(tag = "type", rename_all = "lowercase")]
                enum Respelt { $(#[serde(alias = $alias)] $old,)* #[serde(alias = "Z")] Z(New) }
            }
            let before = || vec![$(Before::$old,)* Before::Z(OLD)];
            refused::<Vec<Renamed>>(before(), "[17]");
            refused::<(Vec<Respelt>, String)>((before(), "x".repeat(200_000)), "[0][17]");
        };
    }
    check!(
        A "A" Aa B "B" Bb C "C" Cc D "D" Dd E "E" Ee F "F" Ff G "G" Gg H "H" Hh I "I" Ii J "J" Jj K "K" Kk L "L" Ll
        M "M" Mm N "N" Nn O "O" Oo P "P" Pp Q "Q" Qq
    );
}

#[test]
fn a_variant_with_an_alias_is_no_renamed_field() {
    saved! {
        enum Before { Buy(u8), Wait }
        enum After { #[serde(alias = "Buy")] Get(u8), #[serde(alias = "Wait")] Rest }
    }
    is_no_rename::<Vec<Flat<After>>>([Flat { hp: 9, rest: Before::Buy(3) }, Flat { hp: 9, rest: Before::Wait }]);
}

#[test]
fn the_keys_of_a_real_map_are_no_fields() {
    fn shouted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HashMap<String, Value>, D::Error> {
        let map = HashMap::<String, Value>::deserialize(deserializer)?;
        Ok(map.into_iter().map(|(key, value)| (key.to_uppercase(), value)).collect())
    }
    saved! { struct Shouted(#[serde(deserialize_with = "shouted")] HashMap<String, Value>); }
    is_no_rename::<Shouted>(json!({ "guild": { "a": 1 }, "id": [{ "b": null }] }));
    is_no_rename::<Flat<HashMap<String, Value>>>(Flat { hp: 9, rest: OLD });
}

#[test]
fn a_struct_that_is_never_read_is_not_judged() {
    saved! {
        #[derive(Default)] #[serde(untagged)]
        enum Cache { #[default] Empty, Cold { since: u8 }, Warm { hits: u8 } }
        struct Holder { #[serde(skip_deserializing, default = "cold")] cache: Cache }
    }
    fn cold() -> Cache {
        Cache::Cold { since: 0 }
    }
    is_no_rename::<Untagged<Holder>>(Holder { cache: Cache::Warm { hits: 3 } });
}

#[test]
fn a_missing_field_comes_with_the_remedies() {
    saved! { struct Required { id: u8, clan: u8 } }
    assert_eq!(
        from_slice_unrenamed::<Tagged<Required>>(&bytes(&Tagged::Is(OLD))).unwrap_err().to_string(),
        "missing field `clan`; add `#[serde(alias = \"..\")]` with its old name if it was renamed, or \
         `#[serde(default)]` if it is new, or use a new `game_version` with `upgrade_from`"
    );
}

#[test]
fn many_different_sets_of_names_are_judged_together() {
    saved! {
        struct Sparse<T> {
            #[serde(skip_serializing_if = "Option::is_none")] a: Option<()>,
            #[serde(skip_serializing_if = "Option::is_none")] b: Option<()>,
            #[serde(skip_serializing_if = "Option::is_none")] c: Option<()>,
            #[serde(skip_serializing_if = "Option::is_none")] d: Option<()>,
            #[serde(skip_serializing_if = "Option::is_none")] e: Option<()>,
            #[serde(skip_serializing_if = "Option::is_none")] f: Option<()>,
            #[serde(skip_serializing_if = "Option::is_none")] g: Option<()>,
            #[serde(flatten)] rest: T,
        }
    }
    let mut all = Vec::new();
    for bits in 0..128 {
        let [a, b, c, d, e, f, g] = std::array::from_fn(|bit| (bits >> bit & 1 == 1).then_some(()));
        all.push(Sparse { a, b, c, d, e, f, g, rest: OLD });
    }
    is_no_rename::<Vec<Sparse<Fewer>>>(&all);
    is_no_rename::<Vec<Sparse<Aliased>>>(&all);
    refused::<Vec<Sparse<New>>>(all, "[0]");
}

#[test]
fn the_work_does_not_grow_with_the_number_of_structs() {
    thread_local! {
        static READS_AND_WRITES: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    }
    struct Counted;
    impl<'de> Deserialize<'de> for Counted {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            READS_AND_WRITES.with(|count| count.update(|(reads, writes)| (reads + 1, writes)));
            <()>::deserialize(deserializer).map(|()| Self)
        }
    }
    impl Serialize for Counted {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            READS_AND_WRITES.with(|count| count.update(|(reads, writes)| (reads, writes + 1)));
            serializer.serialize_unit()
        }
    }
    fn work<T: Serialize + DeserializeOwned>(value: impl Serialize) -> (u32, u32) {
        from_slice_unrenamed::<(Counted, Vec<T>)>(&bytes(&((), vec![&value; 500]))).unwrap();
        READS_AND_WRITES.take()
    }
    assert_eq!(work::<Old>(OLD), (1, 0));
    assert_eq!(work::<Aliased>(OLD), (1, 0));
    assert_eq!(work::<Tagged<Old>>(Tagged::Is(OLD)), (1, 1));
    assert_eq!(work::<Tagged<Aliased>>(Tagged::Is(OLD)), (2, 1));
}

#[test]
fn damaged_bytes_are_accepted_only_if_the_lenient_reader_accepts_them() {
    damage::<Aliased>();
    damage::<New>();
}

fn damage<T: Serialize + DeserializeOwned>() {
    type Target<T> = (Vec<Tagged<Aliased>>, Flat<Aliased>, Untagged<T>, T);
    let whole = bytes(&([Tagged::Is(OLD), Tagged::Holds { value: OLD }], Flat { hp: 9, rest: OLD }, OLD, OLD));
    for place in 0..whole.len() {
        for byte in [0, 1, 0x61, 0x80, 0x81, 0x90, 0x92, 0xa1, 0xc0, 0xd4, 0xff] {
            let mut damaged = whole.clone();
            damaged[place] = byte;
            let accepted = from_slice_unrenamed::<Target<T>>(&damaged).is_ok()
                | from_slice_strictly::<Target<T>>(&damaged).is_ok();
            assert!(!accepted || from_slice::<Target<T>>(&damaged).is_ok());
        }
        assert!(from_slice_unrenamed::<Target<T>>(&whole[..place]).is_err());
    }
}
