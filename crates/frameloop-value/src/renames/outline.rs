//! The names that a value writes, gathered for each path into it.
//!
//! The elements of a sequence share one path, and so do the values of a map. An outline is therefore small, and does
//! not depend on the order of a set.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

/// How many sets of names one path keeps apart. Each stored struct is compared with all of them, and a struct with
/// many fields that can be left out has a great many.
const MAX_SHAPES: usize = 64;

pub(crate) type Name = Cow<'static, str>;

/// A place in [`Outline::nodes`].
pub(crate) type NodeId = usize;

pub(crate) const ROOT: NodeId = 0;

pub(crate) struct Outline {
    pub(crate) nodes: Vec<Node>,
}

/// All the values that lie at one path. `Some` and newtypes are no steps of a path.
#[derive(Default)]
pub(crate) struct Node {
    pub(crate) fields: BTreeMap<Name, NodeId>,
    pub(crate) variants: BTreeMap<Name, NodeId>,
    /// By the name of a tag and then by its text, the node that has the struct's shape and the fields after the tag.
    pub(crate) tags: BTreeMap<Name, BTreeMap<Name, NodeId>>,
    pub(crate) parts: BTreeMap<Part, NodeId>,
    shapes: Vec<Shape>,
    /// Whether there were too many shapes, so that one now stands for them all.
    merged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Element,
    OfTuple(usize),
    /// Of a real map, as opposed to the map that a struct with `flatten` writes.
    Key,
    Value,
}

/// The names of a struct's fields.
pub(crate) struct Shape {
    /// Tells the struct's type and variant from others that have the same names.
    pub(crate) owner: u64,
    written: BTreeSet<Name>,
    /// The written ones, and those that were left out.
    declared: BTreeSet<Name>,
    /// The same, except in a merged shape. There the others have what all shapes had, and this has what any had.
    pub(crate) known: BTreeSet<Name>,
}

impl Outline {
    pub(crate) fn new() -> Self {
        Self { nodes: vec![Node::default()] }
    }

    /// The child of `node` under this key in one of its maps, which is added if it is new.
    pub(crate) fn child<K: Ord>(
        &mut self,
        node: NodeId,
        key: K,
        children: impl FnOnce(&mut Node) -> &mut BTreeMap<K, NodeId>,
    ) -> NodeId {
        let next = self.nodes.len();
        let child = *children(&mut self.nodes[node]).entry(key).or_insert(next);
        if child == next {
            self.nodes.push(Node::default());
        }
        child
    }
}

impl Node {
    pub(crate) fn add_shape(
        &mut self,
        written: Vec<Name>,
        skipped: Vec<Name>,
        owner: impl FnOnce(&BTreeSet<Name>) -> u64,
    ) {
        let is_same = |shape: &Shape| {
            shape.written.len() == written.len()
                && shape.declared.len() == written.len() + skipped.len()
                && written.iter().all(|name| shape.written.contains(name))
                && skipped.iter().all(|name| shape.declared.contains(name))
        };
        if !self.merged && self.shapes.iter().any(is_same) {
            return;
        }
        let declared: BTreeSet<Name> = written.iter().cloned().chain(skipped).collect();
        let written = written.into_iter().collect();
        self.shapes.push(Shape { owner: owner(&declared), written, known: declared.clone(), declared });
        if self.merged || self.shapes.len() > MAX_SHAPES {
            self.merged = true;
            for other in self.shapes.split_off(1) {
                let first = &mut self.shapes[0];
                first.written.retain(|name| other.written.contains(name));
                first.declared.retain(|name| other.declared.contains(name));
                first.known.extend(other.known);
            }
        }
    }

    /// The shape that a stored struct has most likely become: it lacks the fewest names, and then adds the fewest.
    pub(crate) fn closest(&self, stored: &[&str], partial: bool) -> Option<&Shape> {
        self.shapes.iter().min_by_key(|shape| {
            let lost = stored.iter().filter(|name| !shape.known.contains(**name)).count();
            (lost, shape.count_gained(stored, partial))
        })
    }
}

impl Shape {
    /// The names that an earlier writer would have stored, had it had them. If it left some field out, that may be any
    /// which is left out now.
    pub(crate) fn expected(&self, partial: bool) -> &BTreeSet<Name> {
        if partial { &self.written } else { &self.declared }
    }

    pub(crate) fn count_gained(&self, stored: &[&str], partial: bool) -> usize {
        let expected = self.expected(partial);
        expected.len().saturating_sub(stored.iter().filter(|name| expected.contains(**name)).count())
    }
}
