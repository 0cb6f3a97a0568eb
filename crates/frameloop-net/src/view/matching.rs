//! Which item of an earlier container each item of a later one stems from.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher, RandomState};

use super::tape::{Item, Kind, Tape};

/// How far a list may have moved to its front, as a log does, or a key have moved there, to be found without an index.
const LOOK_AHEAD: usize = 16;

/// A container, with its items listed.
pub(super) struct Listed<'a> {
    pub tape: &'a Tape,
    pub items: Vec<Item>,
}

impl<'a> Listed<'a> {
    pub fn new(tape: &'a Tape, at: usize) -> Self {
        Self { tape, items: tape.items(at).collect() }
    }
}

/// For each new item, the index of its old one. No index comes twice.
pub(super) fn sources(kind: Kind, old: &Listed<'_>, new: &Listed<'_>) -> Vec<Option<usize>> {
    if matches!(kind, Kind::Struct | Kind::Map) { by_key(kind, old, new) } else { by_position(old, new) }
}

fn by_key(kind: Kind, old: &Listed<'_>, new: &Listed<'_>) -> Vec<Option<usize>> {
    let mut index: Option<(RandomState, HashMap<u64, usize>)> = None;
    let mut is_used = vec![false; old.items.len()];
    let mut next = 0;
    let source = |item: &Item| {
        let fits = |at: &usize| !is_used[*at] && old.tape.has_same_key(kind, old.items[*at], new.tape, *item);
        let near = (next..old.items.len().min(next + LOOK_AHEAD)).find(fits);
        let found = near.or_else(|| {
            let hash = |state: &RandomState, tape: &Tape, item: Item| {
                let mut hasher = state.build_hasher();
                tape.hash_key(kind, item, &mut hasher);
                hasher.finish()
            };
            let (state, index) = index.get_or_insert_with(|| {
                let state = RandomState::new();
                let index =
                    old.items.iter().enumerate().map(|(at, item)| (hash(&state, old.tape, *item), at)).collect();
                (state, index)
            });
            index.get(&hash(state, new.tape, *item)).copied().filter(fits)
        })?;
        is_used[found] = true;
        next = found + 1;
        Some(found)
    };
    new.items.iter().map(source).collect()
}

/// Elements keep their places, counted from the front, or from the back as far as they are equal there.
fn by_position(old: &Listed<'_>, new: &Listed<'_>) -> Vec<Option<usize>> {
    let (old_count, new_count) = (old.items.len(), new.items.len());
    if let (Some(old_first), Some(new_first)) = (old.items.first(), new.items.first())
        && let Some(shift) = shift(old.tape, old_first.key - 1, new.tape, new_first.key - 1)
    {
        return (shift..shift + new_count).map(|at| (at < old_count).then_some(at)).collect();
    }
    let is_same = |(a, b): &(&Item, &Item)| old.tape.is_same(a.value, new.tape, b.value);
    let front = old.items.iter().zip(&new.items).take_while(is_same).count();
    let back = old.items[front..].iter().rev().zip(new.items[front..].iter().rev()).take_while(is_same).count();
    let source = |at: usize| match new_count - at {
        from_back if from_back <= back => Some(old_count - from_back),
        _ => (at < old_count - back).then_some(at),
    };
    (0..new_count).map(source).collect()
}

/// How many elements a list has lost at its front, if its first three were further back before.
#[inline]
pub(super) fn shift(old: &Tape, old_at: usize, new: &Tape, new_at: usize) -> Option<usize> {
    const WITNESSES: usize = 3;
    let old_count = old.nodes[old_at].bits as usize;
    if old_count <= WITNESSES
        || (new.nodes[new_at].bits as usize) < WITNESSES
        || old.is_same(old_at + 1, new, new_at + 1)
    {
        return None;
    }
    let mut start = old_at + 1;
    (1..=LOOK_AHEAD.min(old_count - WITNESSES)).find(|_| {
        start = old.after(start);
        let mut at = start;
        new.items(new_at).take(WITNESSES).all(|item| {
            let is_same = old.is_same(at, new, item.value);
            at = old.after(at);
            is_same
        })
    })
}
