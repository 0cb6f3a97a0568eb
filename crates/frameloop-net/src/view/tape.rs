//! A view without its type: its values in one list, each followed by those inside it.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident,)*) => {
        /// The numbers are those on the wire.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(super) enum Kind {
            $($(#[$doc])* $kind,)*
        }

        const KINDS: &[Kind] = &[$(Kind::$kind),*];
    };
}

kinds! {
    None,
    Unit,
    Bool,
    Unsigned,
    Signed,
    F32,
    F64,
    Quantized,
    Text,
    Bytes,
    /// A list of one or more `u8`.
    ByteList,
    /// An integer beyond 64 bits, in decimal.
    Big,
    UnitVariant,
    // These hold one value.
    Some,
    Variant,
    Angle,
    Discrete,
    Teleports,
    // These hold any number.
    List,
    Tuple,
    Struct,
    Map,
}

impl Kind {
    pub const BITS: u32 = 5;

    pub fn of(number: u64) -> Option<Self> {
        KINDS.get(usize::try_from(number).ok()?).copied()
    }

    #[inline]
    pub fn is_number(self) -> bool {
        matches!(self, Self::Unsigned | Self::Signed | Self::F32 | Self::F64 | Self::Quantized)
    }

    #[inline]
    pub fn has_bytes(self) -> bool {
        matches!(self, Self::Text | Self::Bytes | Self::ByteList | Self::Big)
    }

    #[inline]
    pub fn is_wrapper(self) -> bool {
        matches!(self, Self::Some | Self::Variant | Self::Angle | Self::Discrete | Self::Teleports)
    }

    #[inline]
    fn has_inside(self) -> bool {
        self as u8 >= Self::Some as u8
    }
}

/// | kind | `bits` | `size` |
/// | --- | --- | --- |
/// | a number, a bool | its bits | the scale of a `Quantized` |
/// | one with bytes | where they start | how many there are |
/// | a variant | its name | how many nodes are inside it |
/// | a list, tuple, struct or map | how many items it has | how many nodes are inside it |
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub bits: u64,
    /// What was added to a number's bits by the step from the view before to this one.
    pub motion: i64,
    pub size: u32,
    /// Of the field that it is the value of.
    pub name: u16,
    pub kind: Kind,
}

impl Node {
    /// What a node counts as towards the limit on a view.
    const BYTES: usize = 24;

    #[inline]
    pub fn new(kind: Kind, bits: u64, size: u32) -> Self {
        Self { bits, motion: 0, size, name: 0, kind }
    }
}

/// One element, field or entry. Only in a map is the key another node than the value.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub key: usize,
    pub value: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tape {
    pub nodes: Vec<Node>,
    pub bytes: Vec<u8>,
}

impl Tape {
    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.nodes.len() * Node::BYTES + self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.bytes.clear();
    }

    pub fn push_bytes(&mut self, kind: Kind, bytes: &[u8]) {
        self.nodes.push(Node::new(kind, self.bytes.len() as u64, bytes.len() as u32));
        self.bytes.extend_from_slice(bytes);
    }

    /// Says that all nodes after this one are inside it.
    #[inline]
    pub fn close(&mut self, at: usize) {
        self.nodes[at].size = (self.nodes.len() - at - 1) as u32;
    }

    #[inline]
    pub fn bytes_of(&self, node: &Node) -> &[u8] {
        &self.bytes[node.bits as usize..][..node.size as usize]
    }

    /// Where the value at `at` ends.
    #[inline]
    pub fn after(&self, at: usize) -> usize {
        let node = &self.nodes[at];
        at + 1 + if node.kind.has_inside() { node.size as usize } else { 0 }
    }

    /// The item of a container of this kind that starts at `key`.
    #[inline]
    pub fn item(&self, container: Kind, key: usize) -> Item {
        Item { key, value: if container == Kind::Map { self.after(key) } else { key } }
    }

    #[inline]
    pub fn items(&self, at: usize) -> impl ExactSizeIterator<Item = Item> {
        let Node { kind, bits, .. } = self.nodes[at];
        let mut next = at + 1;
        (0..bits as usize).map(move |_| {
            let item = self.item(kind, next);
            next = self.after(item.value);
            item
        })
    }

    #[inline(always)]
    fn is_same_node(&self, node: &Node, other: &Self, theirs: &Node) -> bool {
        node.kind == theirs.kind
            && node.size == theirs.size
            && if node.kind.has_bytes() {
                self.bytes_of(node) == other.bytes_of(theirs)
            } else {
                node.bits == theirs.bits
            }
    }

    /// Whether two values are equal, bit for bit.
    #[inline(always)]
    pub fn is_same(&self, at: usize, other: &Self, theirs: usize) -> bool {
        let node = &self.nodes[at];
        if !self.is_same_node(node, other, &other.nodes[theirs]) {
            return false;
        }
        !node.kind.has_inside() || {
            let inside = node.size as usize;
            let mut pairs = self.nodes[at + 1..][..inside].iter().zip(&other.nodes[theirs + 1..][..inside]);
            pairs.all(|(ours, theirs)| ours.name == theirs.name && self.is_same_node(ours, other, theirs))
        }
    }

    /// Whether one value can be sent as a change to the other.
    #[inline(always)]
    pub fn is_alike(&self, mut at: usize, other: &Self, mut theirs: usize) -> bool {
        loop {
            let (a, b) = (&self.nodes[at], &other.nodes[theirs]);
            match a.kind {
                _ if a.kind != b.kind => return false,
                Kind::Quantized => return a.size == b.size,
                Kind::Variant if a.bits != b.bits => return false,
                kind if !kind.is_wrapper() => return true,
                _ => {}
            }
            at += 1;
            theirs += 1;
        }
    }

    /// Whether two items of containers of this kind have the same name or key. Those of a list have none.
    #[inline(always)]
    pub fn has_same_key(&self, container: Kind, item: Item, other: &Self, theirs: Item) -> bool {
        match container {
            Kind::Struct => self.nodes[item.key].name == other.nodes[theirs.key].name,
            Kind::Map => self.is_same(item.key, other, theirs.key),
            _ => true,
        }
    }

    pub fn hash_key(&self, container: Kind, item: Item, hasher: &mut impl Hasher) {
        self.nodes[item.key].name.hash(hasher);
        if container == Kind::Map {
            for node in &self.nodes[item.key..item.value] {
                if node.kind.has_bytes() { self.bytes_of(node).hash(hasher) } else { node.bits.hash(hasher) }
            }
        }
    }

    /// An order of values that depends on nothing but them.
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        let key = |node: &Node| match node.kind.has_bytes() {
            true => (node.kind, node.name, 0, self.bytes_of(node)),
            false => (node.kind, node.name, node.bits, &[][..]),
        };
        self.nodes[a..self.after(a)].iter().map(key).cmp(self.nodes[b..self.after(b)].iter().map(key))
    }
}
