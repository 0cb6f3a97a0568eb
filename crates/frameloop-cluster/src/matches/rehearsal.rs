//! Trying the cluster's checkpoints on this node's kinds, with no claim and no loop.

use std::sync::Arc;

use frameloop::replay::Snapshot;
use frameloop::{BoxError, Gate};
use futures_util::{StreamExt, stream};

use crate::local::any_builder::LoopSetup;
use crate::local::kind::MakeBuilder;
use crate::local::member::Kinds;
use crate::local::start::{Ownership, Start};
use crate::matches::ending::MatchKeeper;
use crate::model::settings::{BATCH, Settings};
use crate::store::Stored;
use crate::{Error, MatchState, Store};

const MAX_LISTED: usize = 1_000;
/// Each may hold a large checkpoint.
const TRIES_AT_ONCE: usize = 8;

/// Returns how many matches were tried.
pub(crate) async fn rehearse(store: &Store, kinds: &Kinds, settings: &Settings) -> Result<usize, Error> {
    let names: Vec<_> = kinds.keys().map(String::as_str).collect();
    let mut after = String::new();
    let mut matches = Vec::new();
    let mut unlisted = 0;
    let mut tried = 0;
    while !names.is_empty() {
        let page = store.unfinished(&names, &after, BATCH).await?;
        let Some(last) = page.last() else { break };
        after.clone_from(&last.name);
        let tries: Vec<_> = page.into_iter().map(|row| try_match(store, kinds, settings, row)).collect();
        let mut tries = stream::iter(tries).buffered(TRIES_AT_ONCE);
        while let Some((name, outcome)) = tries.next().await {
            tried += 1;
            match outcome {
                // It may have been removed meanwhile.
                Ok(()) | Err(Error::UnknownMatch { .. }) => {}
                Err(error @ Error::Store { .. }) => return Err(error),
                Err(error) if matches.len() < MAX_LISTED => matches.push((name, error)),
                Err(_) => unlisted += 1,
            }
        }
    }
    if matches.is_empty() { Ok(tried) } else { Err(Error::NotRestorable { matches, unlisted, tried }) }
}

async fn try_match(store: &Store, kinds: &Kinds, settings: &Settings, mut row: Stored) -> (String, Result<(), Error>) {
    let name = row.name.clone();
    let outcome = async {
        store.complete(&mut row).await?;
        let kind = kinds.get(&row.kind).ok_or_else(|| Error::refused("its kind is not this node's"))?;
        let bytes = row.size.unwrap_or(0);
        let settings = settings.clone();
        let work =
            move |make_builder: &MakeBuilder| restore(row, &settings, make_builder).map_err(|error| error.to_string());
        kind.call(&name, bytes, work).await.flatten().map_err(Error::refused)
    };
    let outcome = outcome.await;
    (name, outcome)
}

fn restore(row: Stored, settings: &Settings, make_builder: &MakeBuilder) -> Result<(), BoxError> {
    let snapshot = row.checkpoint.map(|bytes| Snapshot::read(&*bytes)).transpose()?;
    let mut start = Start::new(row.name, row.params, snapshot, Ownership::default());
    let builder = make_builder(&mut start)?;
    match start.snapshot {
        // A result needs only its state.
        Some(snapshot) if row.state == MatchState::Finished || snapshot.is_finished() => {
            builder.upgrade(&snapshot).map(drop)
        }
        snapshot => Ok(builder.rehearse(LoopSetup {
            name: start.name,
            keeper: Arc::new(MatchKeeper::default()),
            gate: Gate::new(),
            period: settings.checkpoint_period,
            snapshot,
            first_branch: 0,
            max_saved_bytes: settings.max_saved_bytes,
        })?),
    }
}
