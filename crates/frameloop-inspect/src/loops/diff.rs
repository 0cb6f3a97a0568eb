//! What differs between two JSON texts. Values stay text, so no number is rounded.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;
use serde_json::value::RawValue;

/// More than anyone reads. The rest are only counted.
const MAX_LISTED: usize = 200;

/// Of a path or a value, in characters.
const MAX_TEXT: usize = 200;

/// Each level reads its text again, so what lies deeper counts as one value.
const MAX_DEPTH: usize = 16;

/// What a frame changed.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(crate) enum Changes {
    Known(Diff),
    /// The rewind itself has acted.
    Unknown {
        error: String,
    },
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Diff {
    total: usize,
    /// The shallowest first, so that a score is not lost among a thousand positions.
    values: Vec<Difference>,
}

/// A side that lacks the value has `None`.
#[derive(Clone, Serialize)]
struct Difference {
    path: String,
    before: Option<String>,
    after: Option<String>,
}

type Sides<'a> = [Option<&'a RawValue>; 2];

impl Diff {
    pub fn between(before: &[u8], after: &[u8]) -> serde_json::Result<Self> {
        let whole = [Some(serde_json::from_slice(before)?), Some(serde_json::from_slice(after)?)];
        let mut open = VecDeque::from_iter(differ(whole).then_some((String::new(), 0, whole)));
        let mut diff = Self::default();
        while let Some((path, depth, sides)) = open.pop_front() {
            if let Some(parts) = (depth < MAX_DEPTH).then(|| fields(sides).or_else(|| items(sides))).flatten() {
                open.extend(parts.into_iter().map(|(step, sides)| (cut(&format!("{path}{step}")), depth + 1, sides)));
                continue;
            }
            diff.total += 1;
            if diff.values.len() < MAX_LISTED {
                let [before, after] = sides.map(|side| side.map(|value| cut(value.get())));
                diff.values.push(Difference { path: path.strip_prefix('.').unwrap_or(&path).into(), before, after });
            }
        }
        Ok(diff)
    }
}

fn differ([before, after]: Sides<'_>) -> bool {
    before.map(RawValue::get) != after.map(RawValue::get)
}

/// The fields that differ, if both sides are objects.
fn fields(sides: Sides<'_>) -> Option<Vec<(String, Sides<'_>)>> {
    let mut all = BTreeMap::<String, Sides<'_>>::new();
    for (index, side) in sides.into_iter().enumerate() {
        for (name, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(side?.get()).ok()? {
            all.entry(name).or_default()[index] = Some(value);
        }
    }
    let step = |name: String| {
        let is_word = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        if is_word { format!(".{name}") } else { format!("[{name:?}]") }
    };
    Some(all.into_iter().filter(|(_, sides)| differ(*sides)).map(|(name, sides)| (step(name), sides)).collect())
}

/// The items that differ, by position, if both sides are arrays.
fn items(sides: Sides<'_>) -> Option<Vec<(String, Sides<'_>)>> {
    let [before, after] = sides.map(|side| serde_json::from_str::<Vec<&RawValue>>(side?.get()).ok());
    let before = before?;
    let after = after?;
    let all = (0..before.len().max(after.len())).map(|n| (n, [before.get(n).copied(), after.get(n).copied()]));
    Some(all.filter(|(_, sides)| differ(*sides)).map(|(n, sides)| (format!("[{n}]"), sides)).collect())
}

fn cut(text: &str) -> String {
    text.char_indices().nth(MAX_TEXT).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn diff(before: &str, after: &str) -> Value {
        json!(Diff::between(before.as_bytes(), after.as_bytes()).unwrap())
    }

    #[test]
    fn shallow_values_come_first_and_keep_every_digit() {
        let before = r#"{"a":[{"x":1},2],"b c":null,"same":[1],"seed":340282366920938463463374607431768211455}"#;
        let after = r#"{"a":[{"x":[]}],"new":"hi","same":[1],"seed":340282366920938463463374607431768211454}"#;
        let values = json!([
            { "path": r#"["b c"]"#, "before": "null", "after": null },
            { "path": "new", "before": null, "after": r#""hi""# },
            { "path": "seed", "before": u128::MAX.to_string(), "after": (u128::MAX - 1).to_string() },
            { "path": "a[1]", "before": "2", "after": null },
            { "path": "a[0].x", "before": "1", "after": "[]" },
        ]);
        assert_eq!(diff(before, after), json!({ "total": 5, "values": values }));
    }

    #[test]
    fn the_order_of_a_maps_keys_is_no_change() {
        assert_eq!(diff(r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#), json!({ "total": 0, "values": [] }));
    }

    #[test]
    fn the_list_its_texts_and_its_depth_are_bounded() {
        let many = diff(&json!(vec![0; 1_000]).to_string(), &json!(vec!["é".repeat(300); 1_000]).to_string());
        assert_eq!((&many["total"], many["values"].as_array().unwrap().len()), (&json!(1_000), 200));
        assert_eq!(many["values"][0]["after"], format!("\"{}…", "é".repeat(199)));

        let nested = |leaf| format!("{}{leaf}{}", "[".repeat(18), "]".repeat(18));
        let deepest = json!([{ "path": "[0]".repeat(16), "before": "[[1]]", "after": "[[2]]" }]);
        assert_eq!(diff(&nested(1), &nested(2))["values"], deepest);
    }
}
