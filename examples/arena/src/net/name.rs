//! Makes a name of whatever a client sends.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

use crate::game::MAX_NAME_CHARS;

const DEFAULT: &str = "Player";
const MAX_GRAPHEMES: usize = 16;
/// The longest emoji. A letter under a heap of accents can be longer, and then loses them.
const MAX_GRAPHEME_BYTES: usize = 35;

/// Up to 16 graphemes, each of which is either visible or one space between two that are.
pub fn clean(name: &str) -> String {
    // Line separators and direction overrides would disturb the text around a name, as control codes do.
    let printable = |c: &char| !c.is_control() && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let name: String = name.chars().filter(printable).collect();
    let words = name.split_whitespace().map(|word| word.graphemes(true).filter(|it| it.chars().any(is_visible)));
    let words: Vec<String> =
        words.map(|word| word.map(shorten).collect()).filter(|it: &String| !it.is_empty()).collect();
    or_default(words.join(" ").graphemes(true).take(MAX_GRAPHEMES).map(shorten).collect())
}

/// As [`clean`], for [`Action::Join`](crate::game::Action::Join), which would cut a long name inside a grapheme.
pub fn clean_for_action(name: &str) -> String {
    let mut chars = 0;
    let fits = |grapheme: &&str| {
        chars += grapheme.chars().count();
        chars <= MAX_NAME_CHARS
    };
    or_default(clean(name).graphemes(true).take_while(fits).collect())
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

#[cfg(test)]
mod tests {
    use super::*;

    const FAMILY: &str = "👨‍👩‍👧‍👦";

    #[test]
    fn a_name_is_cut_after_16_graphemes_however_long_they_are() {
        for grapheme in ["a", "e\u{301}", "😀", "🇳🇴", FAMILY, "👩🏽‍❤️‍💋‍👨🏿"] {
            assert_eq!(clean(&grapheme.repeat(20)), grapheme.repeat(16));
        }
        assert_eq!(clean(&format!("Z{}oe", "\u{301}".repeat(500))), "Zoe");
    }

    #[test]
    fn what_cannot_be_seen_is_no_name() {
        for name in
            ["", " \t", "\u{200b}", "\u{200d}\u{feff}\u{2060}", "\u{3164} \u{115f}", "\u{2800}", "\u{ad}\u{301}"]
        {
            assert_eq!(clean(name), "Player", "{name:?}");
        }
        assert_eq!(clean("\u{200b} A\u{202e}n\u{200b}n \u{a0} <b>\n"), "Ann <b>");
    }

    #[test]
    fn a_name_for_an_action_is_whole_graphemes_within_16_characters() {
        assert_eq!(clean_for_action(&FAMILY.repeat(3)), FAMILY.repeat(2));
        assert_eq!(clean_for_action(&"😀".repeat(20)), "😀".repeat(16));
    }
}
