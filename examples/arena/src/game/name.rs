//! Makes a name of whatever a client sends.

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

const DEFAULT: &str = "Player";
const MAX_GRAPHEMES: usize = 16;
/// The longest emoji. A letter under a heap of accents can be longer, and then loses them.
const MAX_GRAPHEME_BYTES: usize = 35;
/// It bounds the work of cleaning a name.
const MAX_BYTES: usize = 1_024;

/// Up to 16 graphemes, each of which is either visible or one space between two that are. It is cleaned as it is read, so that
/// a connection's task does that work, and not a step.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Name(String);

impl Name {
    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for Name {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("a name has up to {MAX_BYTES} bytes"));
        }
        // A replay reads it again, and must get the same.
        Ok(Some(clean(&text)).filter(|name| clean(name) == *name).map(Self).unwrap_or_default())
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0
    }
}

fn clean(name: &str) -> String {
    // Line separators and direction overrides would disturb the text around a name, as control codes do.
    let printable = |c: &char| !c.is_control() && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let name: String = name.chars().filter(printable).collect();
    let words = name.split_whitespace().map(|word| word.graphemes(true).filter(|it| it.chars().any(is_visible)));
    let words: Vec<String> =
        words.map(|word| word.map(shorten).collect()).filter(|it: &String| !it.is_empty()).collect();
    or_default(words.join(" ").graphemes(true).take(MAX_GRAPHEMES).map(shorten).collect())
}

fn is_visible(c: char) -> bool {
    // A Hangul filler and the empty Braille cell take up room, and show nothing in it.
    c.width().is_some_and(|width| width > 0) && !matches!(c, '\u{115f}' | '\u{2800}')
}

fn shorten(grapheme: &str) -> &str {
    if grapheme.len() <= MAX_GRAPHEME_BYTES {
        return grapheme;
    }
    grapheme.matches(is_visible).next().unwrap_or_default()
}

fn or_default(name: String) -> String {
    if name.is_empty() { DEFAULT } else { name.trim_end() }.to_owned()
}
