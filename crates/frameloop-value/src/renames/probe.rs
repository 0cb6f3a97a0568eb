//! Finds out what a type does with a stored field, by reading the bytes again with that field changed.
//!
//! Nothing else can tell an alias from a loss once serde has buffered a struct: with either, a stored `guild: None`
//! comes back as `clan: None`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use rmp::encode::{write_map_len, write_str};

use crate::reader::access::respell;
use crate::renames::outline::Shape;

/// How many questions are answered by reading the whole value again, which keeps the time linear. Each renamed field of
/// each type takes one. Later ones get the answer that refuses nothing.
const MAX_QUESTIONS: usize = 128;

/// A small value can afford more questions about its tags, as many as read this much in all.
const TAG_QUESTION_BYTES: usize = 16 << 20;

/// Bytes that are not UTF-8. Few types take them, and those that do come back as another value.
const POISON: &[u8] = b"\xc4\x03\xff\x00\xfe";

thread_local! {
    /// The fields that were given twice during a probe. An untagged enum would swallow the error that names them.
    static DUPLICATES: RefCell<Option<Vec<&'static str>>> = const { RefCell::new(None) };
}

pub(crate) fn note_duplicate(field: &'static str) {
    let note = |duplicates: &RefCell<Option<Vec<_>>>| {
        if let Some(duplicates) = &mut *duplicates.borrow_mut() {
            duplicates.push(field);
        }
    };
    DUPLICATES.try_with(note).ok();
}

/// Stops noting duplicates when it is dropped, even if a `Deserialize` panics.
struct Listener;

impl Drop for Listener {
    fn drop(&mut self) {
        DUPLICATES.try_with(RefCell::take).ok();
    }
}

/// A struct in the bytes.
pub(crate) struct Stored<'de> {
    pub(crate) whole: Range<usize>,
    pub(crate) names: Vec<&'de str>,
    pub(crate) values: Vec<Range<usize>>,
    /// Whether the writer may have left a field out.
    pub(crate) partial: bool,
}

/// What becomes of a stored field that is no longer written.
#[derive(Clone)]
pub(crate) enum Fate {
    Ignored,
    /// It is an alias of this field.
    Alias(String),
    /// It is read in some other way.
    Read,
}

/// Reads bytes as the user's type, and returns the checksum of the result.
pub(crate) type Read = fn(&[u8]) -> Option<u64>;

pub(crate) struct Prober<'de> {
    bytes: &'de [u8],
    read: Read,
    /// The checksum of the unchanged bytes once it is known, which is `None` if it differs each time, as it does with
    /// a random default.
    baseline: Option<Option<u64>>,
    fates: HashMap<(u64, &'de str), Fate>,
    questions: usize,
    /// These have a limit of their own, or one enum with many aliases would leave no question for a field.
    tag_questions: usize,
}

impl<'de> Prober<'de> {
    pub(crate) fn new(bytes: &'de [u8], read: Read) -> Self {
        Self { bytes, read, baseline: None, fates: HashMap::new(), questions: 0, tag_questions: 0 }
    }

    /// The fate of the field at `place`, in a struct that has become this shape.
    pub(crate) fn fate(&mut self, stored: &Stored<'de>, place: usize, shape: &Shape) -> Fate {
        let key = (shape.owner, stored.names[place]);
        if let Some(fate) = self.fates.get(&key) {
            return fate.clone();
        }
        if !self.may_ask() {
            return Fate::Read;
        }
        let fate = match self.alias_of(stored, place, shape) {
            Some(field) => Fate::Alias(field),
            None if self.makes_no_difference(stored.values[place].clone()) => Fate::Ignored,
            None => Fate::Read,
        };
        self.fates.insert(key, fate.clone());
        fate
    }

    /// Whether the value comes back the same with this tag in the place of the one that is stored here.
    pub(crate) fn is_alias_of_tag(&mut self, stored: Range<usize>, tag: &str) -> bool {
        let mut text = Vec::new();
        self.tag_questions += 1;
        self.tag_questions <= MAX_QUESTIONS.max(TAG_QUESTION_BYTES / self.bytes.len().max(1))
            && write_str(&mut text, tag).is_ok()
            && self.read_with(stored, &text).is_some_and(|sum| self.baseline() == Some(sum))
    }

    /// Whether the struct is read at all. One in a field with `skip_deserializing` is not.
    pub(crate) fn is_read(&mut self, stored: &Stored<'de>) -> bool {
        self.may_ask() && !self.makes_no_difference(stored.whole.clone())
    }

    fn may_ask(&mut self) -> bool {
        self.questions += 1;
        self.questions <= MAX_QUESTIONS
    }

    /// Stores the field twice. A derived type then complains, and names it by its own name.
    fn alias_of(&self, stored: &Stored<'de>, place: usize, shape: &Shape) -> Option<String> {
        let mut map = Vec::new();
        write_map_len(&mut map, u32::try_from(stored.names.len() + 1).ok()?).ok()?;
        for place in (0..stored.names.len()).chain([place]) {
            write_str(&mut map, stored.names[place]).ok()?;
            map.extend_from_slice(&self.bytes[stored.values[place].clone()]);
        }
        let _listener = Listener;
        DUPLICATES.try_with(|duplicates| duplicates.replace(Some(Vec::new()))).ok()?;
        self.read_with(stored.whole.clone(), &map);
        let mut duplicates = DUPLICATES.try_with(RefCell::take).ok()??;
        duplicates.sort_unstable();
        duplicates.dedup();

        let known: Vec<&str> = shape.known.iter().map(|name| &**name).collect();
        let mut fields = duplicates.into_iter().map(|field| respell(field, &known));
        fields.find(|field| known.contains(field) && !stored.names.contains(field)).map(String::from)
    }

    /// Whether the value comes back the same with poison in the place of these bytes.
    fn makes_no_difference(&mut self, range: Range<usize>) -> bool {
        let Some(sum) = self.read_with(range, POISON) else { return false };
        self.baseline().is_none_or(|baseline| baseline == sum)
    }

    fn baseline(&mut self) -> Option<u64> {
        let Self { read, bytes, .. } = *self;
        *self.baseline.get_or_insert_with(|| read(bytes).filter(|first| read(bytes) == Some(*first)))
    }

    fn read_with(&self, range: Range<usize>, replacement: &[u8]) -> Option<u64> {
        (self.read)(&[&self.bytes[..range.start], replacement, &self.bytes[range.end..]].concat())
    }
}
