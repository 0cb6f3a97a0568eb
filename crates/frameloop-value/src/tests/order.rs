//! A checksum ignores the order of hash tables, and of nothing else.

use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasherDefault, DefaultHasher};

use super::*;
use crate::checksum::order::walks_hash_table;

fn sum(value: impl Serialize) -> u64 {
    checksum(&value).unwrap()
}

/// Each has an order of its own.
fn set() -> HashSet<u32> {
    (0..100).collect()
}

fn map() -> HashMap<u32, u32> {
    (0..100).map(|key| (key, key / 2)).collect()
}

#[track_caller]
fn has_one_sum(value: impl Serialize) {
    assert_ne!(checksum_of_format_2(&value).unwrap(), checksum_of_format_2(&value).unwrap());
    assert_eq!(sum(&value), sum(&value));
}

#[test]
fn equal_hash_sets_have_one_checksum() {
    assert_eq!(sum(set()), sum(set()));
    assert_eq!(sum((Box::new(set()), Wrap(&&set()), [Some(set())])), sum((set(), Wrap(set()), [Some(set())])));
    assert_eq!(sum(set()), sum(HashSet::<u32, BuildHasherDefault<DefaultHasher>>::from_iter(0..100)));
    assert_eq!(sum(read::<HashSet<u32>>(set())), sum(set()));
}

#[test]
fn the_checksum_of_a_hash_set_never_changes() {
    assert_eq!(sum(set()), 0xdb7220f17fd30f62);
}

#[test]
fn unequal_hash_sets_differ() {
    assert_ne!(sum(HashSet::from([1, 4])), sum(HashSet::from([2, 3])));
    assert_ne!(sum(HashSet::from([vec![1, 2]])), sum(HashSet::from([vec![2, 1]])));
    assert_ne!(sum((set(), HashSet::<u32>::new())), sum((HashSet::<u32>::new(), set())));
    let twice = |value| sum(Values(HashMap::from([(1, value), (2, value)])));
    assert_ne!(twice(7), twice(8));

    struct Values(HashMap<u8, u8>);
    impl Serialize for Values {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.values())
        }
    }
}

#[test]
fn a_hash_table_is_known_through_its_iterators_and_adapters() {
    has_one_sum(written!(|s| s.collect_seq(set())));
    has_one_sum(written!(|s| s.collect_seq(map().iter())));
    has_one_sum(written!(|s| s.collect_seq(map().values())));
    has_one_sum(written!(|s| s.collect_seq(map().into_keys())));
    has_one_sum(written!(|s| s.collect_seq(set().union(&set()))));
    has_one_sum(written!(|s| s.collect_seq(map().iter().map(|(key, value)| [key, value]))));
    has_one_sum(written!(|s| s.collect_seq(set().iter().copied().filter(|item| *item > 3).peekable())));
    has_one_sum(written!(|s| s.collect_seq(&mut Box::new(set().iter()))));
    has_one_sum(
        written!(|s| s.collect_seq([(1, 2)].iter().map((|pair| pair.0) as fn(&(u32, u8)) -> u32).chain(set()))),
    );
    has_one_sum(written!(|s| s.collect_seq(map().values().flat_map(|value| [value, value]))));
    has_one_sum(written!(|s| s.collect_seq([1, 2].iter().flat_map(|_| set()))));
    has_one_sum(written!(|s| s.collect_seq([set(), set()].iter().flatten())));
}

#[test]
fn other_crates_collections_are_told_apart_by_their_own_name() {
    assert!(walks_hash_table("hashbrown::set::Iter<'_, u8>"));
    assert!(walks_hash_table("core::iter::adapters::cloned::Cloned<hashbrown::map::Keys<u8, u8>>"));
    assert!(!walks_hash_table("indexmap::set::iter::Iter<'_, hashbrown::set::HashSet<u8>>"));
    assert!(!walks_hash_table("game::Sorted<std::collections::hash::set::Iter<'_, u8>>"));
}

#[test]
fn the_order_of_other_sequences_counts() {
    assert_ne!(sum(vec![1, 2]), sum(vec![2, 1]));
    assert_ne!(sum(VecDeque::from([1, 2])), sum(VecDeque::from([2, 1])));
    assert_ne!(sum(LinkedList::from([1, 2])), sum(LinkedList::from([2, 1])));
    assert_eq!(sum(BTreeSet::from([1, 2])), sum(vec![1, 2]));
}

#[test]
fn the_order_of_a_list_of_hash_sets_counts() {
    fn sets() -> Vec<HashSet<u32>> {
        vec![set(), HashSet::from([1])]
    }
    assert_eq!(sum(sets()), sum(sets()));
    assert_ne!(sum(sets()), sum(Vec::from_iter(sets().into_iter().rev())));
    assert_eq!(sum(VecDeque::from(sets())), sum(sets()));
    assert_eq!(sum(written!(|s| s.collect_seq(sets()))), sum(sets()));
    assert_eq!(sum(written!(|s| s.collect_seq(sets().iter().map(HashSet::len)))), sum(vec![100_usize, 1]));
    assert_eq!(sum(written!(|s| s.collect_seq(sets().iter().chain(&[])))), sum(sets()));
    assert_eq!(sum(written!(|s| s.collect_seq([sets()].iter().flatten()))), sum(sets()));
}

#[test]
fn a_heap_keeps_its_order_in_a_round_trip() {
    let mut heap = BinaryHeap::from_iter((0..200).map(|item| item * 37 % 50));
    heap.pop();
    let copy: BinaryHeap<i32> = read(&heap);
    assert_eq!(copy.as_slice(), heap.as_slice());
    assert_eq!(sum(copy), sum(heap.into_vec()));
}

#[test]
fn a_hash_set_in_a_flattened_variant_equals_its_copy() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Mode {
        Lobby { ready: HashSet<u32> },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Room {
        #[serde(flatten)]
        mode: Mode,
    }
    let room = Room { mode: Mode::Lobby { ready: set() } };
    assert_eq!(sum(read::<Room>(&room)), sum(room));
}

#[test]
fn an_untagged_number_differs_from_what_it_comes_back_as() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Number {
        Real(f64),
        Whole(u32),
    }
    assert_eq!(read::<Number>(Number::Whole(3)), Number::Real(3.0));
    assert_ne!(sum(Number::Whole(3)), sum(Number::Real(3.0)));
}
