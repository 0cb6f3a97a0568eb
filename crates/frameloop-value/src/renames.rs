//! Reads a value, and refuses it if a struct has both lost a stored field and gained one, as a rename looks.
//!
//! The reader notes the structs that look so to it. Only if there are any, or serde has buffered something, are the
//! bytes walked a second time, to judge those structs and to say where they are.

pub(crate) mod outline;
pub(crate) mod outliner;
pub(crate) mod probe;

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::reader::access::respell;
use crate::reader::notes::Suspect;
use crate::reader::token::{Token, Tokens, split_table};
use crate::reader::{decode_with_notes, from_slice};
use crate::renames::outline::{Node, NodeId, Outline, Part, ROOT, Shape};
use crate::renames::outliner::outline_of;
use crate::renames::probe::{Fate, Prober, Stored};
use crate::{Result, ValueError, checksum, deeper};

/// Like [`from_slice`], but refuses a struct that looks renamed.
///
/// It cannot see into what serde buffers, and takes a field that is written but never read for a lost one, and one
/// that is read but never written for a gained one. Use [`from_slice_unrenamed`] wherever the type can be serialized.
///
/// # Errors
///
/// As [`from_slice`], and if a struct from which no field was left out has both lost a field and gained one.
pub fn from_slice_strictly<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (result, notes) = decode_with_notes::<T>(bytes);
    let value = result.map_err(|error| explain(error, bytes, &notes.suspects))?;
    check_suspects(bytes, &notes.suspects)?;
    Ok(value)
}

/// Like [`from_slice_strictly`], but compares the stored names with those that the result writes. That finds renames
/// within `tag`, `untagged` and `flatten`, and clears a struct whose fields are only written or only read.
///
/// # Errors
///
/// As [`from_slice`], and if a struct has both lost a field and gained one.
pub fn from_slice_unrenamed<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (result, notes) = decode_with_notes::<T>(bytes);
    let value = result.map_err(|error| explain(error, bytes, &notes.suspects))?;
    if !notes.buffered && notes.suspects.is_empty() {
        return Ok(value);
    }
    match outline_of(&value) {
        Ok(outline) => {
            let prober = Prober::new(bytes, |bytes| checksum(&from_slice::<T>(bytes).ok()?).ok());
            Walk::new(bytes, &notes.suspects, &outline, prober).run()?;
        }
        // A value that cannot be written can still be read.
        Err(_) => check_suspects(bytes, &notes.suspects)?,
    }
    Ok(value)
}

/// Goes by the reader's notes alone.
fn check_suspects(bytes: &[u8], suspects: &[Suspect]) -> Result {
    if suspects.iter().all(|suspect| suspect.partial) {
        return Ok(());
    }
    Walk::new(bytes, suspects, &Outline::new(), Prober::new(bytes, |_| None)).run()
}

/// serde itself refuses a renamed field that has no default, but names neither the old field nor a remedy.
fn explain(error: ValueError, bytes: &[u8], suspects: &[Suspect]) -> ValueError {
    let Some(missing) = error.missing() else { return error };
    if suspects.iter().any(|suspect| suspect.gained.contains(&missing))
        && let Err(renamed) = check_suspects(bytes, suspects)
    {
        return renamed;
    }
    error.with_remedies()
}

/// Goes through the stored value, and through the outline of what it has become.
struct Walk<'a> {
    bytes: &'a [u8],
    suspects: HashMap<usize, &'a Suspect>,
    outline: &'a Outline,
    prober: Prober<'a>,
    /// What has become of the tags that are no longer written, each by the first variant of its enum.
    old_tags: HashMap<(NodeId, &'a str), Option<&'a NodeId>>,
}

/// Where the outline has the value at hand, if it has it at all.
type Place<'a> = Option<&'a Node>;

impl<'a> Walk<'a> {
    fn new(bytes: &'a [u8], suspects: &'a [Suspect], outline: &'a Outline, prober: Prober<'a>) -> Self {
        let suspects = suspects.iter().map(|suspect| (suspect.position, suspect)).collect();
        Self { bytes, suspects, outline, prober, old_tags: HashMap::new() }
    }

    fn run(self) -> Result {
        let (table, value) = split_table(self.bytes)?;
        // The table lives less long than what the walk has borrowed so far.
        let mut walk: Walk<'_> = self;
        walk.value(&mut Tokens::new(value, &table), walk.node(Some(&ROOT)), 0)
    }

    fn node(&self, id: Option<&NodeId>) -> Place<'a> {
        id.map(|id| &self.outline.nodes[*id])
    }

    fn part(&self, node: Place<'a>, part: Part) -> Place<'a> {
        self.node(node?.parts.get(&part))
    }

    fn offset(&self, tokens: &Tokens<'a>) -> usize {
        self.bytes.len() - tokens.bytes_left()
    }

    fn value(&mut self, tokens: &mut Tokens<'a>, node: Place<'a>, depth: usize) -> Result {
        let start = self.offset(tokens);
        match tokens.next()? {
            Token::Some | Token::Newtype => self.value(tokens, node, deeper(depth)?),
            Token::Variant(variant) => {
                let child = self.node(node.and_then(|node| node.variants.get(variant.name)));
                self.value(tokens, child, deeper(depth)?).map_err(|error| error.in_name(variant.name))
            }
            Token::Seq(len) => {
                for place in 0..len {
                    let child = self.part(node, Part::OfTuple(place)).or(self.part(node, Part::Element));
                    self.value(tokens, child, deeper(depth)?).map_err(|error| error.in_place(place))?;
                }
                Ok(())
            }
            token @ (Token::Struct { .. } | Token::Map(_)) => self.entries(tokens, token, start, node, depth),
            _ => Ok(()),
        }
    }

    /// Walks a struct, or a map, which a struct with `flatten` is stored as.
    fn entries(
        &mut self,
        tokens: &mut Tokens<'a>,
        token: Token<'a>,
        start: usize,
        mut node: Place<'a>,
        depth: usize,
    ) -> Result {
        let position = tokens.bytes_left();
        let (names, len, partial) = match token {
            Token::Struct { fields, partial } => (Some(&fields.names), fields.names.len(), partial),
            // A map does not say whether a field was left out.
            Token::Map(len) => (None, len, true),
            _ => return Ok(()),
        };
        let mut stored = Stored { whole: start..start, names: Vec::new(), values: Vec::new(), partial };
        // These wait until it is known whether an alias leads to a field of the outline.
        let mut strays = Vec::new();
        for place in 0..len {
            let name = match names {
                Some(names) => Some(names[place]),
                None => self.key(tokens, node, depth).map_err(|error| error.in_place(place))?,
            };
            let field = name.and_then(|name| self.field(node, name));
            let entry = self.part(node, Part::Value);
            let Some(name) = name.filter(|_| names.is_some() || field.is_some() || has_only_fields(node)) else {
                self.value(tokens, entry, deeper(depth)?).map_err(|error| locate(error, name, place))?;
                continue;
            };
            let before = tokens.clone();
            if field.is_none() && node.is_some() {
                tokens.skip_until(tokens.owed().saturating_sub(1))?;
                strays.push((name, before.clone()));
            } else {
                self.value(tokens, field, deeper(depth)?).map_err(|error| error.in_name(name))?;
            }
            stored.names.push(name);
            stored.values.push(self.offset(&before)..self.offset(tokens));
            node = self.after_tag(node, name, before);
        }
        stored.whole.end = self.offset(tokens);
        let aliases = self.judge(&stored, position, node)?;
        for (name, mut tokens) in strays {
            let field = aliases.get(name).and_then(|field| self.field(node, field));
            self.value(&mut tokens, field, deeper(depth)?).map_err(|error| error.in_name(name))?;
        }
        Ok(())
    }

    /// Walks a map's key, and returns it if it is a string.
    fn key(&mut self, tokens: &mut Tokens<'a>, node: Place<'a>, depth: usize) -> Result<Option<&'a str>> {
        let token = tokens.clone().next()?;
        self.value(tokens, self.part(node, Part::Key), deeper(depth)?)?;
        Ok(if let Token::Str(key) = token { Some(key) } else { None })
    }

    fn field(&self, node: Place<'a>, name: &str) -> Place<'a> {
        self.node(node?.fields.get(name))
    }

    /// The node for the rest of a struct, which is another if this field is its tag.
    fn after_tag(&mut self, node: Place<'a>, name: &'a str, mut value: Tokens<'a>) -> Place<'a> {
        let Some(variants) = node?.tags.get(name) else { return node };
        let start = self.offset(&value);
        let tag = match value.next() {
            Ok(Token::Str(tag)) => tag,
            Ok(Token::UnitVariant(tag)) => tag.name,
            _ => return node,
        };
        let stored = start..self.offset(&value);
        let by_alias = || {
            let find = || {
                // With that first, a new `rename_all` costs one question for each variant.
                let likeliest = variants.iter().filter(|(known, _)| respell(tag, &[known]) == &***known);
                let mut candidates = likeliest.chain(variants);
                candidates.find(|(known, _)| self.prober.is_alias_of_tag(stored.clone(), known)).map(|(_, id)| id)
            };
            *self.old_tags.entry((*variants.values().next()?, tag)).or_insert_with(find)
        };
        let id = variants.get(tag).or_else(by_alias);
        self.node(id)
    }

    /// Refuses the struct if it looks renamed. Returns the stored names that are aliases, each with its field.
    #[inline(never)]
    fn judge(&mut self, stored: &Stored<'a>, position: usize, node: Place<'a>) -> Result<HashMap<&'a str, String>> {
        let shape = node.and_then(|node| node.closest(&stored.names, stored.partial));
        if let Some(suspect) = self.suspects.get(&position) {
            judge_suspect(suspect, stored, shape)?;
        }
        let mut aliases = HashMap::new();
        let Some(shape) = shape else { return Ok(aliases) };
        let mut gained = shape.count_gained(&stored.names, stored.partial);
        if gained == 0 {
            return Ok(aliases);
        }
        let expected = shape.expected(stored.partial);
        let mut lost = Vec::new();
        for (place, &name) in stored.names.iter().enumerate() {
            if shape.known.contains(name) {
                continue;
            }
            match self.prober.fate(stored, place, shape) {
                Fate::Ignored => lost.push(name),
                Fate::Alias(field) => {
                    gained = gained.saturating_sub(expected.contains(&*field).into());
                    aliases.insert(name, field);
                }
                // It may have gone into any of the gained fields.
                Fate::Read => gained = gained.saturating_sub(1),
            }
        }
        if lost.is_empty() || gained == 0 || !self.prober.is_read(stored) {
            return Ok(aliases);
        }
        let mut gained = expected.clone();
        for name in stored.names.iter().copied().chain(aliases.values().map(String::as_str)) {
            gained.remove(name);
        }
        Err(ValueError::renamed(&lost, &Vec::from_iter(gained.iter().map(|name| &**name))))
    }
}

/// Whether every key of a map here is the name of a field. A flattened map takes all keys that no field does.
fn has_only_fields(node: Place<'_>) -> bool {
    node.is_some_and(|node| !node.parts.contains_key(&Part::Key))
}

fn locate(error: ValueError, name: Option<&str>, place: usize) -> ValueError {
    match name {
        Some(name) => error.in_name(name),
        None => error.in_place(place),
    }
}

/// Refuses a struct that the reader noted, unless what it writes shows that it has lost nothing or gained nothing.
fn judge_suspect(suspect: &Suspect, stored: &Stored<'_>, shape: Option<&Shape>) -> Result {
    let mut lost: Vec<&str> = suspect.lost.iter().filter_map(|place| stored.names.get(*place).copied()).collect();
    let mut gained = suspect.gained.clone();
    match shape {
        Some(shape) => {
            lost.retain(|name| !shape.known.contains(*name));
            let expected = shape.expected(stored.partial);
            gained.retain(|field| expected.iter().any(|name| respell(name, &suspect.gained) == *field));
        }
        None if stored.partial => return Ok(()),
        None => {}
    }
    if lost.is_empty() || gained.is_empty() { Ok(()) } else { Err(ValueError::renamed(&lost, &gained)) }
}
