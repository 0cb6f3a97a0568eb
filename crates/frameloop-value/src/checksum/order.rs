//! Tells from the name of an iterator's type whether its order means anything.
//!
//! serde shows a set as it shows a `Vec`, and only `collect_seq` is given a type. The compiler does not promise these
//! names, so the tests try each kind of iterator. Checksums in recordings depend on the answers, which must not change.

use std::any::type_name;

/// The modules of the hash tables and of their iterators.
const HASH_TABLES: [&str; 2] = ["std::collections::hash", "hashbrown::"];

/// Whether two equal collections may give their items to this iterator in different orders.
///
/// A `BinaryHeap` does not count. It is read back in the order in which it was written, and that order decides which of
/// two equal items it pops first.
#[inline]
pub(crate) fn is_arbitrary<I: Iterator>() -> bool {
    let name = type_name::<I>();
    // Nearly every sequence is a slice, and for those an optimised build works the answer out as it compiles.
    if name.starts_with("core::slice::") {
        return name.ends_with("::ser::content::Content>") && is_copied_by_serde(name);
    }
    !name.starts_with("alloc::collections::") && walks_hash_table(name)
}

/// To flatten or tag an enum's variant, serde copies its fields into a tree in which every sequence is a `Vec`. Any of
/// them may have been a set, and to miss a change of order does less harm than to refuse a faithful copy.
fn is_copied_by_serde(iterator: &str) -> bool {
    arguments(iterator).next().is_some_and(|item| item.starts_with("serde::"))
}

/// Follows adapters to the source of their items. The other generic arguments, such as the items' type, do not count.
pub(crate) fn walks_hash_table(name: &str) -> bool {
    let name = without_references(name);
    if is_hash_table(name) {
        return true;
    }
    let Some(adapter) = name.strip_prefix("core::iter::adapters::") else {
        return name.starts_with("alloc::boxed::Box<") && walks_hash_table(after_bracket(name));
    };
    if adapter.starts_with("chain::") || adapter.starts_with("zip::") || adapter.starts_with("flatten::FlatMap<") {
        return arguments(name).take(2).any(walks_hash_table);
    }
    let source = after_bracket(name);
    walks_hash_table(source) || (adapter.starts_with("flatten::Flatten<") && yields_hash_tables(source))
}

/// The iterators of the standard collections have the type of their items last.
fn yields_hash_tables(iterator: &str) -> bool {
    let is_standard = iterator.starts_with("core::") || iterator.starts_with("alloc::");
    is_standard && arguments(iterator).last().is_some_and(|item| is_hash_table(without_references(item)))
}

fn is_hash_table(name: &str) -> bool {
    HASH_TABLES.iter().any(|module| name.starts_with(module))
}

fn without_references(name: &str) -> &str {
    name.trim_start_matches("&mut ").trim_start_matches('&')
}

/// The text from the first generic argument on. Only its start is ever looked at, which saves finding its end.
fn after_bracket(name: &str) -> &str {
    name.split_once('<').map_or("", |(_, rest)| rest)
}

/// The generic arguments of the type with which `name` starts, without the lifetimes.
fn arguments(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = after_bracket(name);
    let all = std::iter::from_fn(move || {
        let (argument, after) = rest.split_at(argument_len(rest)?);
        rest = after.strip_prefix(", ").unwrap_or("");
        Some(argument)
    });
    all.filter(|argument| !argument.starts_with('\''))
}

fn argument_len(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (place, byte) in text.bytes().enumerate() {
        match byte {
            b'>' if text[..place].ends_with('-') => {}
            b',' | b'>' if depth == 0 => return Some(place),
            b'<' | b'(' | b'[' => depth += 1,
            b'>' | b')' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}
