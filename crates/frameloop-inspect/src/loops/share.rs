//! One node's part of the list of loops.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::app::App;
use super::census::Entry;
use crate::view::Condition;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Wanted {
    #[serde(default)]
    pub offset: usize,
    pub limit: Option<usize>,
    #[serde(default)]
    search: String,
    only: Option<Only>,
    /// The name of the one node to ask.
    #[serde(skip_serializing)]
    pub node: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Only {
    Unhealthy,
    Paused,
}

impl Only {
    fn admits(self, entry: &Entry) -> bool {
        match self {
            Self::Unhealthy => entry.condition != Condition::Ok,
            Self::Paused => entry.is_paused,
        }
    }
}

/// Of all loops, whatever is wanted.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub all: usize,
    pub paused: usize,
    pub unhealthy: usize,
}

/// A loop of a lower rank comes first in the list, whichever node it is on.
pub(crate) type Rank = u8;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Share {
    pub counts: Counts,
    /// How many loops match, on all pages.
    pub totals: BTreeMap<Rank, usize>,
    /// The statuses on the wanted page, or only their names.
    pub loops: Vec<(Rank, Box<RawValue>)>,
}

/// What a share says of each loop.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    Status,
    Name,
}

/// What every [`Detail`] has.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Named {
    pub name: String,
}

impl Share {
    pub async fn of(app: &App, Wanted { offset, limit, search, only, .. }: &Wanted, detail: Detail) -> Self {
        let census = app.loops.census().await;
        let search = search.to_lowercase();
        let rank = |entry: &Entry| if let Some(Only::Unhealthy) = only { entry.condition as Rank } else { 0 };
        let is_wanted =
            |entry: &&Entry| only.is_none_or(|only| only.admits(entry)) && entry.folded_name.contains(&search);
        let mut matches: Vec<_> = census.iter().filter(is_wanted).collect();
        matches.sort_by_key(|entry| rank(entry));

        let mut totals = BTreeMap::new();
        for entry in &matches {
            *totals.entry(rank(entry)).or_default() += 1;
        }
        let view = |entry: &&Entry| {
            let json = match detail {
                Detail::Status => to_raw_value(&app.view_now(&entry.follow()?)),
                Detail::Name => to_raw_value(&Named { name: entry.name.clone() }),
            };
            Some((rank(entry), json.ok()?))
        };
        let loops = matches.iter().skip(*offset).take(limit.unwrap_or_default()).filter_map(view).collect();
        let count = |only: Only| census.iter().filter(|entry| only.admits(entry)).count();
        let counts = Counts { all: census.len(), paused: count(Only::Paused), unhealthy: count(Only::Unhealthy) };
        Self { counts, totals, loops }
    }
}
