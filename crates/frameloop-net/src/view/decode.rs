//! From a tape and a difference to the next tape. The bits are a stranger's, so all is checked and bounded.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::bits::{BitReader, unzigzag};
use super::encode::{Edit, plain_order};
use super::quantized::MAX_UNITS;
use super::tape::{Item, Kind, Node, Tape};
use super::{MAX_DEPTH, MAX_NAME_BYTES, MAX_NAMES, MAX_VIEW_BYTES, Result, ViewError, blend, read};

/// One view without its type. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Picture {
    tape: Arc<Tape>,
    names: Arc<Vec<Box<str>>>,
}

impl Picture {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        read::read(&self.tape, &self.names)
    }

    /// The view that lies this far on the way to a later one of the same decoder.
    pub fn towards(&self, later: &Self, fraction: f64) -> Self {
        Self { tape: Arc::new(blend::blend(&self.tape, &later.tape, fraction)), names: self.names.clone() }
    }

    pub fn size_bytes(&self) -> usize {
        self.tape.size_bytes()
    }
}

/// Follows a [`ViewEncoder`](super::ViewEncoder). No bytes can make it panic, or hold a view over [`MAX_VIEW_BYTES`].
#[derive(Clone, Debug, Default)]
pub struct ViewDecoder {
    last: Picture,
}

impl ViewDecoder {
    /// A decoder that has no view yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Goes on to the next view, and says whether it may differ from the last.
    ///
    /// # Errors
    ///
    /// If the bytes are not what an encoder can have made next. The last view then stays as it was.
    pub fn decode(&mut self, bytes: &[u8]) -> Result<bool> {
        let mut bits = BitReader::new(bytes);
        let mut names = self.last.names.clone();
        for _ in 0..bits.count(0)? {
            let name = str::from_utf8(bits.bytes()?).map_err(|_| ViewError::new("a name in it is not UTF-8"))?;
            if names.len() >= MAX_NAMES || name.len() > MAX_NAME_BYTES {
                return Err(ViewError::new("it has too many names, or one that is too long"));
            }
            Arc::make_mut(&mut names).push(name.into());
        }

        let old = &*self.last.tape;
        let new = Tape { nodes: Vec::with_capacity(old.nodes.len()), bytes: Vec::with_capacity(old.bytes.len()) };
        let mut patcher = Patcher { old, new, bits, names: names.len() };
        let mut has_changed = true;
        if !patcher.bits.bit()? {
            patcher.whole(0)?;
        } else if old.nodes.is_empty() {
            return Err(ViewError::new("it is a difference, and no view came before it"));
        } else if patcher.bits.bit()? {
            patcher.change(0, 0)?;
        } else {
            patcher.copy(0, old.nodes.len())?;
            has_changed = false;
        }
        patcher.check_size()?;
        patcher.bits.finish()?;
        self.last = Picture { tape: Arc::new(patcher.new), names };
        Ok(has_changed)
    }

    /// The last view, as a type that may lack fields, or have more with defaults.
    ///
    /// # Errors
    ///
    /// If there is none yet, or it is no `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.last.read()
    }

    pub(crate) fn picture(&self) -> &Picture {
        &self.last
    }
}

struct Patcher<'a> {
    old: &'a Tape,
    new: Tape,
    bits: BitReader<'a>,
    /// How many there are.
    names: usize,
}

fn misfit() -> ViewError {
    ViewError::new("it does not fit the view before it")
}

fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(ViewError::too_deep()) }
}

impl Patcher<'_> {
    #[inline]
    fn check_size(&self) -> Result {
        if self.new.size_bytes() > MAX_VIEW_BYTES { Err(ViewError::too_large(MAX_VIEW_BYTES)) } else { Ok(()) }
    }

    fn name(&mut self) -> Result<u16> {
        let name = self.bits.count(3)?;
        if name < self.names { Ok(name as u16) } else { Err(ViewError::new("it uses a name that it has not given")) }
    }

    #[inline]
    fn push_number(&mut self, node: Node) -> Result {
        let is_possible = match node.kind {
            Kind::F32 => u32::try_from(node.bits).is_ok(),
            Kind::Quantized => node.size > 0 && (-MAX_UNITS..=MAX_UNITS).contains(&node.bits.cast_signed()),
            _ => true,
        };
        self.new.nodes.push(node);
        if is_possible { Ok(()) } else { Err(ViewError::new("a number in it is out of range")) }
    }

    /// For the bytes from `start` on.
    fn push_bytes(&mut self, kind: Kind, start: usize) -> Result {
        let bytes = &self.new.bytes[start..];
        if matches!(kind, Kind::Text | Kind::Big) && str::from_utf8(bytes).is_err() {
            return Err(ViewError::new("a text in it is not UTF-8"));
        }
        self.new.nodes.push(Node::new(kind, start as u64, bytes.len() as u32));
        Ok(())
    }

    fn add_bytes(&mut self) -> Result {
        let bytes = self.bits.bytes()?;
        if self.new.size_bytes() + bytes.len() > MAX_VIEW_BYTES {
            return Err(ViewError::too_large(MAX_VIEW_BYTES));
        }
        self.new.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn whole(&mut self, depth: usize) -> Result {
        self.check_size()?;
        let kind =
            Kind::of(self.bits.bits(Kind::BITS)?).ok_or_else(|| ViewError::new("a value in it is of no kind"))?;
        let at = self.new.nodes.len();
        let mut scale = 0;
        let bits = match kind {
            Kind::Bool => self.bits.bits(1)?,
            Kind::Unsigned => self.bits.wide()?,
            Kind::Signed => unzigzag(self.bits.wide()?).cast_unsigned(),
            Kind::F32 => self.bits.bits(32)?,
            Kind::F64 => self.bits.bits(64)?,
            Kind::Quantized => {
                scale = u32::try_from(self.bits.wide()?).unwrap_or(0);
                unzigzag(self.bits.wide()?).cast_unsigned()
            }
            Kind::Text | Kind::Bytes | Kind::ByteList | Kind::Big => {
                let start = self.new.bytes.len();
                self.add_bytes()?;
                return self.push_bytes(kind, start);
            }
            Kind::UnitVariant | Kind::Variant => self.name()?.into(),
            Kind::List | Kind::Tuple | Kind::Struct | Kind::Map => self.bits.count(2)? as u64,
            Kind::None | Kind::Unit | Kind::Some | Kind::Angle | Kind::Discrete | Kind::Teleports => 0,
        };
        self.push_number(Node::new(kind, bits, scale))?;
        if kind.is_wrapper() {
            self.whole(deeper(depth)?)?;
            self.new.close(at);
        } else if matches!(kind, Kind::List | Kind::Tuple | Kind::Struct | Kind::Map) {
            let depth = deeper(depth)?;
            for _ in 0..bits {
                self.whole_item(kind, depth)?;
            }
            self.new.close(at);
        }
        Ok(())
    }

    fn whole_item(&mut self, container: Kind, depth: usize) -> Result {
        let name = if container == Kind::Struct { self.name()? } else { 0 };
        if container == Kind::Map {
            self.whole(depth)?;
        }
        let at = self.new.nodes.len();
        self.whole(depth)?;
        self.new.nodes[at].name = name;
        Ok(())
    }

    /// Takes these nodes over as they are, at rest.
    #[inline]
    fn copy(&mut self, start: usize, end: usize) -> Result {
        for old in &self.old.nodes[start..end] {
            let mut node = Node { motion: 0, ..*old };
            if node.kind.has_bytes() {
                node.bits = self.new.bytes.len() as u64;
                self.new.bytes.extend_from_slice(self.old.bytes_of(old));
            }
            self.new.nodes.push(node);
        }
        self.check_size()
    }

    fn keep_item(&mut self, item: Item) -> Result {
        self.copy(item.key, self.old.after(item.value))
    }

    fn change_item(&mut self, item: Item, depth: usize) -> Result {
        self.copy(item.key, item.value)?;
        self.change(item.value, depth)
    }

    fn change(&mut self, old_at: usize, depth: usize) -> Result {
        let old = self.old.nodes[old_at];
        let at = self.new.nodes.len();
        match old.kind {
            Kind::None | Kind::Unit => return Err(misfit()),
            Kind::Bool => self.new.nodes.push(Node { bits: old.bits ^ 1, ..old }),
            Kind::UnitVariant => {
                let bits = self.name()?.into();
                self.new.nodes.push(Node { bits, ..old });
            }
            Kind::Unsigned | Kind::Signed | Kind::F32 | Kind::F64 | Kind::Quantized => {
                let motion = match self.bits.bit()? {
                    true => old.motion.wrapping_add(unzigzag(self.bits.number(0)?)),
                    false => unzigzag(self.bits.number(plain_order(old.motion))?),
                };
                self.push_number(Node { bits: old.bits.wrapping_add_signed(motion), motion, ..old })?;
            }
            Kind::Text | Kind::Bytes | Kind::ByteList | Kind::Big => {
                self.splice(&old)?;
                self.new.nodes[at].name = old.name;
            }
            Kind::Some | Kind::Variant | Kind::Angle | Kind::Discrete | Kind::Teleports => {
                self.new.nodes.push(old);
                self.change(old_at + 1, depth + 1)?;
                self.new.close(at);
            }
            Kind::List | Kind::Tuple | Kind::Struct | Kind::Map => {
                self.new.nodes.push(old);
                if self.bits.bit()? {
                    self.change_in_place(old_at, depth + 1)?
                } else {
                    self.edit(old_at, depth + 1)?
                }
                self.new.close(at);
            }
        }
        Ok(())
    }

    fn change_in_place(&mut self, old_at: usize, depth: usize) -> Result {
        let mut items = self.old.items(old_at);
        while items.len() > 0 {
            for _ in 0..self.bits.count(0)? {
                self.keep_item(items.next().ok_or_else(misfit)?)?;
            }
            if let Some(item) = items.next() {
                self.change_item(item, depth)?;
            }
        }
        Ok(())
    }

    /// An old item can be used once, so that the work is bounded by the two views and the bits.
    fn edit(&mut self, old_at: usize, depth: usize) -> Result {
        let kind = self.old.nodes[old_at].kind;
        let mut unused: Vec<_> = self.old.items(old_at).map(Some).collect();
        let mut take = |cursor: &mut usize| {
            let item = unused.get_mut(*cursor).and_then(Option::take).ok_or_else(misfit)?;
            *cursor += 1;
            Ok::<_, ViewError>(item)
        };
        let mut missing = self.bits.count(2)?;
        let at = self.new.nodes.len() - 1;
        self.new.nodes[at].bits = missing as u64;
        let mut cursor = 0;
        while missing > 0 {
            let mut made = 1;
            match Edit::ALL[self.bits.bits(Edit::BITS)? as usize] {
                Edit::Keep => {
                    made += self.bits.count(0)?;
                    for _ in 0..made {
                        self.keep_item(take(&mut cursor)?)?;
                    }
                }
                Edit::Change => self.change_item(take(&mut cursor)?, depth)?,
                Edit::Insert => self.whole_item(kind, depth)?,
                Edit::Seek => {
                    made = 0;
                    let distance = unzigzag(self.bits.count(2)? as u64) as isize;
                    cursor = cursor.checked_add_signed(distance).ok_or_else(misfit)?;
                }
            }
            missing = missing.checked_sub(made).ok_or_else(misfit)?;
        }
        Ok(())
    }

    fn splice(&mut self, old: &Node) -> Result {
        let mut rest = self.old.bytes_of(old);
        let start = self.new.bytes.len();
        for _ in 0..self.bits.count(1)? {
            let (kept, after) = rest.split_at_checked(self.bits.count(3)?).ok_or_else(misfit)?;
            self.new.bytes.extend_from_slice(kept);
            rest = after.get(self.bits.count(3)?..).ok_or_else(misfit)?;
            self.add_bytes()?;
        }
        self.new.bytes.extend_from_slice(rest);
        self.push_bytes(old.kind, start)
    }
}
