//! The differ: from two tapes to the bits that make the second of the first.

use std::cell::Cell;
use std::ops::Range;

use serde::Serialize;

use super::bits::{BitWriter, bit_length, cost, zigzag};
use super::capture::{Names, capture};
use super::matching::{Listed, shift, sources};
use super::tape::{Item, Kind, Node, Tape};
use super::{MAX_VIEW_BYTES, Result};

/// A thread keeps a tape of up to this size for the next view, so that a connection holds one and not two.
const SPARE_BYTES: usize = 256 << 10;

/// Fewer equal bytes than this between two changes are cheaper to send again.
const MIN_KEPT_BYTES: usize = 4;

thread_local! {
    static SPARE: Cell<Tape> = Cell::default();
}

/// Encodes one viewer's views, each as its difference from the one before. A [`ViewDecoder`](super::ViewDecoder) must get them
/// all, in order.
///
/// ```
/// use frameloop_net::wire::{ViewDecoder, ViewEncoder};
///
/// let (mut encoder, mut decoder) = (ViewEncoder::new(), ViewDecoder::new());
/// let mut scores = vec![0_u32; 1_000];
/// decoder.decode(&encoder.encode(&scores)?)?;
///
/// scores[500] = 1;
/// let difference = encoder.encode(&scores)?;
/// decoder.decode(&difference)?;
/// assert_eq!((difference.len(), decoder.read::<Vec<u32>>()?), (6, scores));
/// # Ok::<(), frameloop_net::wire::ViewError>(())
/// ```
#[derive(Debug)]
pub struct ViewEncoder {
    last: Tape,
    names: Names,
    names_sent: usize,
    limit: usize,
}

impl Default for ViewEncoder {
    fn default() -> Self {
        Self::new()
    }
}

impl ViewEncoder {
    /// An encoder whose first view is whole.
    pub fn new() -> Self {
        Self { last: Tape::default(), names: Names::default(), names_sent: 0, limit: MAX_VIEW_BYTES }
    }

    /// Lowers the limit on a view's size from [`MAX_VIEW_BYTES`].
    pub fn set_limit(&mut self, bytes: usize) {
        self.limit = bytes.min(MAX_VIEW_BYTES);
    }

    /// The size of the last view, as the limit counts it.
    pub fn size_bytes(&self) -> usize {
        self.last.size_bytes()
    }

    /// The bytes that turn the last view into this one.
    ///
    /// # Errors
    ///
    /// If the view is too large or too deeply nested, or its `Serialize` fails. The last view then stays as it was.
    pub fn encode<T: Serialize + ?Sized>(&mut self, view: &T) -> Result<Vec<u8>> {
        Ok(self.encode_unless(view, false)?.unwrap_or_default())
    }

    /// Like [`encode`](Self::encode), and passes over a view that equals the last.
    ///
    /// # Errors
    ///
    /// As `encode`.
    pub fn encode_if_changed<T: Serialize + ?Sized>(&mut self, view: &T) -> Result<Option<Vec<u8>>> {
        self.encode_unless(view, true)
    }

    fn encode_unless<T: Serialize + ?Sized>(&mut self, view: &T, skips_same: bool) -> Result<Option<Vec<u8>>> {
        let mut tape = SPARE.try_with(Cell::take).unwrap_or_default();
        let captured = capture(view, &mut tape, &mut self.names, self.limit);
        let encoded = captured.map(|()| self.advance(&mut tape, skips_same));
        if tape.nodes.capacity() * size_of::<Node>() + tape.bytes.capacity() <= SPARE_BYTES {
            SPARE.try_with(|spare| spare.set(tape)).ok();
        }
        encoded
    }

    /// Leaves `tape` with memory that is free for another use.
    fn advance(&mut self, tape: &mut Tape, skips_same: bool) -> Option<Vec<u8>> {
        let is_first = self.last.nodes.is_empty();
        let is_same = !is_first && self.last.is_same(0, tape, 0);
        if is_same && skips_same {
            return None;
        }
        let mut out = BitWriter::new(Vec::with_capacity(16 + tape.nodes.len() / 2));
        let new_names = &self.names.list()[self.names_sent..];
        out.number(new_names.len() as u64, 0);
        for name in new_names {
            out.bytes(name.as_bytes());
        }
        self.names_sent += new_names.len();

        let is_alike = !is_first && self.last.is_alike(0, tape, 0);
        out.bit(is_alike);
        let mut differ = Differ { old: &self.last, new: tape, out };
        if is_alike {
            differ.out.bit(!is_same);
            if !is_same {
                differ.change(0, 0);
            }
        } else {
            differ.whole(0);
        }
        let bytes = differ.out.finish();

        // The spare may have grown for another viewer, and this one should not keep that.
        if tape.nodes.capacity() > 2 * tape.nodes.len() || tape.bytes.capacity() > 2 * tape.bytes.len() + 64 {
            self.last.nodes.clone_from(&tape.nodes);
            self.last.bytes.clone_from(&tape.bytes);
            self.last.nodes.shrink_to(2 * tape.nodes.len());
            self.last.bytes.shrink_to(2 * tape.bytes.len());
        } else {
            std::mem::swap(&mut self.last, tape);
        }
        Some(bytes)
    }
}

/// The order of the code for a number's plain difference: one that moved much will move about as much again.
#[inline]
pub(super) fn plain_order(motion: i64) -> u32 {
    bit_length(motion.unsigned_abs()).clamp(3, 63)
}

#[inline(always)]
fn change_number(old: &Node, new: &mut Node, out: &mut BitWriter) {
    new.motion = new.bits.wrapping_sub(old.bits).cast_signed();
    let plain = (zigzag(new.motion), plain_order(old.motion));
    let surprise = (zigzag(new.motion.wrapping_sub(old.motion)), 0);
    let is_predicted = cost(surprise.0, surprise.1) <= cost(plain.0, plain.1);
    let (number, order) = std::hint::select_unpredictable(is_predicted, surprise, plain);
    out.bit(is_predicted);
    out.number(number, order);
}

struct Differ<'a> {
    old: &'a Tape,
    /// Its numbers get their motion.
    new: &'a mut Tape,
    out: BitWriter,
}

impl Differ<'_> {
    fn whole(&mut self, at: usize) {
        let node = self.new.nodes[at];
        self.out.bits(node.kind as u64, Kind::BITS);
        match node.kind {
            Kind::None | Kind::Unit => {}
            Kind::Bool => self.out.bits(node.bits, 1),
            Kind::Unsigned => self.out.wide(node.bits),
            Kind::Signed => self.out.wide(zigzag(node.bits.cast_signed())),
            Kind::F32 => self.out.bits(node.bits, 32),
            Kind::F64 => self.out.bits(node.bits, 64),
            Kind::Quantized => {
                self.out.wide(node.size.into());
                self.out.wide(zigzag(node.bits.cast_signed()));
            }
            Kind::Text | Kind::Bytes | Kind::ByteList | Kind::Big => self.out.bytes(self.new.bytes_of(&node)),
            Kind::UnitVariant => self.out.number(node.bits, 3),
            Kind::Variant => {
                self.out.number(node.bits, 3);
                self.whole(at + 1);
            }
            Kind::Some | Kind::Angle | Kind::Discrete | Kind::Teleports => self.whole(at + 1),
            Kind::List | Kind::Tuple | Kind::Struct | Kind::Map => {
                self.out.number(node.bits, 2);
                let mut next = at + 1;
                for _ in 0..node.bits {
                    let item = self.new.item(node.kind, next);
                    self.whole_item(node.kind, item);
                    next = self.new.after(item.value);
                }
            }
        }
    }

    fn whole_item(&mut self, container: Kind, item: Item) {
        match container {
            Kind::Struct => self.out.number(self.new.nodes[item.key].name.into(), 3),
            Kind::Map => self.whole(item.key),
            _ => {}
        }
        self.whole(item.value);
    }

    /// For two values that are alike, and not the same.
    #[inline]
    fn change(&mut self, old_at: usize, new_at: usize) {
        let old = &self.old.nodes[old_at];
        if old.kind.is_number() {
            change_number(old, &mut self.new.nodes[new_at], &mut self.out);
        } else if !self.change_numbers(old_at, new_at) {
            self.change_other(old_at, new_at);
        }
    }

    /// The same bits as `change_other` gives, but faster, for a struct or tuple of nothing but numbers, such as a position. Says
    /// whether it was one.
    #[inline]
    fn change_numbers(&mut self, old_at: usize, new_at: usize) -> bool {
        let Node { kind, bits, size, .. } = self.old.nodes[old_at];
        if !matches!(kind, Kind::Struct | Kind::Tuple) || bits != u64::from(size) || self.new.nodes[new_at].size != size
        {
            return false;
        }
        let old = &self.old.nodes[old_at + 1..][..size as usize];
        let new = &mut self.new.nodes[new_at + 1..][..size as usize];
        let is_alike =
            |(a, b): (&Node, &Node)| a.kind.is_number() && (a.kind, a.name, a.size) == (b.kind, b.name, b.size);
        if !old.iter().zip(&*new).all(is_alike) {
            return false;
        }
        self.out.bit(true);
        let mut kept = 0;
        for (old, new) in old.iter().zip(new) {
            if old.bits == new.bits {
                kept += 1;
            } else {
                self.out.skip(std::mem::take(&mut kept));
                change_number(old, new, &mut self.out);
            }
        }
        if kept > 0 {
            self.out.skip(kept);
        }
        true
    }

    fn change_other(&mut self, old_at: usize, new_at: usize) {
        let new = self.new.nodes[new_at];
        match new.kind {
            Kind::List | Kind::Tuple | Kind::Struct | Kind::Map => {
                let is_in_place = self.is_in_place(new.kind, old_at, new_at);
                self.out.bit(is_in_place);
                if is_in_place { self.change_in_place(new.kind, old_at, new_at) } else { self.edit(old_at, new_at) }
            }
            Kind::UnitVariant => self.out.number(new.bits, 3),
            kind if kind.is_wrapper() => self.change(old_at + 1, new_at + 1),
            kind if kind.has_bytes() => {
                splice(self.old.bytes_of(&self.old.nodes[old_at]), self.new.bytes_of(&new), &mut self.out);
            }
            // A bool has only one way to change.
            _ => {}
        }
    }

    /// Whether two containers have the same keys in the same order, with values that are alike.
    #[inline]
    fn is_in_place(&self, kind: Kind, old_at: usize, new_at: usize) -> bool {
        let (old, new) = (self.old, &*self.new);
        let fits = |(a, b): (Item, Item)| old.has_same_key(kind, a, new, b) && old.is_alike(a.value, new, b.value);
        old.nodes[old_at].bits == new.nodes[new_at].bits
            && old.items(old_at).zip(new.items(new_at)).all(fits)
            && (kind != Kind::List || shift(old, old_at, new, new_at).is_none())
    }

    #[inline]
    fn change_in_place(&mut self, kind: Kind, old_at: usize, new_at: usize) {
        let mut next = new_at + 1;
        let mut kept = 0;
        for old in self.old.items(old_at) {
            let new = self.new.item(kind, next);
            next = self.new.after(new.value);
            if self.old.is_same(old.value, self.new, new.value) {
                kept += 1;
            } else {
                self.out.skip(std::mem::take(&mut kept));
                self.change(old.value, new.value);
            }
        }
        if kept > 0 {
            self.out.skip(kept);
        }
    }

    fn edit(&mut self, old_at: usize, new_at: usize) {
        let kind = self.new.nodes[new_at].kind;
        let old = Listed::new(self.old, old_at);
        let new = Listed::new(self.new, new_at);
        let sources = sources(kind, &old, &new);
        let items = new.items;
        self.out.number(items.len() as u64, 2);

        let mut cursor = 0;
        let mut kept = 0;
        for (item, source) in items.into_iter().zip(sources) {
            let Some(source) = source.filter(|at| self.old.is_alike(old.items[*at].value, self.new, item.value)) else {
                self.keep(&mut kept);
                self.out.bits(Edit::Insert as u64, Edit::BITS);
                self.whole_item(kind, item);
                continue;
            };
            if source != cursor {
                self.keep(&mut kept);
                self.out.bits(Edit::Seek as u64, Edit::BITS);
                self.out.number(zigzag(source as i64 - cursor as i64), 2);
            }
            cursor = source + 1;
            if self.old.is_same(old.items[source].value, self.new, item.value) {
                kept += 1;
            } else {
                self.keep(&mut kept);
                self.out.bits(Edit::Change as u64, Edit::BITS);
                self.change(old.items[source].value, item.value);
            }
        }
        self.keep(&mut kept);
    }

    fn keep(&mut self, kept: &mut u64) {
        if *kept > 0 {
            self.out.bits(Edit::Keep as u64, Edit::BITS);
            self.out.number(std::mem::take(kept) - 1, 0);
        }
    }
}

/// One step in making a container of an earlier one. The numbers are those on the wire.
#[derive(Clone, Copy)]
pub(super) enum Edit {
    Keep,
    Change,
    Insert,
    Seek,
}

impl Edit {
    pub const BITS: u32 = 2;
    pub const ALL: [Self; 4] = [Self::Keep, Self::Change, Self::Insert, Self::Seek];
}

/// Writes which stretches of `old` are replaced, and by what.
fn splice(old: &[u8], new: &[u8], out: &mut BitWriter) {
    let mut stretches: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    if old.len() == new.len() {
        for at in (0..old.len()).filter(|at| old[*at] != new[*at]) {
            match stretches.last_mut() {
                Some((removed, inserted)) if at - removed.end < MIN_KEPT_BYTES => {
                    removed.end = at + 1;
                    inserted.end = at + 1;
                }
                _ => stretches.push((at..at + 1, at..at + 1)),
            }
        }
    } else {
        let front = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let back = old[front..].iter().rev().zip(new[front..].iter().rev()).take_while(|(a, b)| a == b).count();
        stretches.push((front..old.len() - back, front..new.len() - back));
    }
    out.number(stretches.len() as u64, 1);
    let mut end = 0;
    for (removed, inserted) in stretches {
        out.number((removed.start - end) as u64, 3);
        out.number(removed.len() as u64, 3);
        out.bytes(&new[inserted]);
        end = removed.end;
    }
}
