//! Short matches that fall asleep, wake and finish in nodes of their own, and the checker of what becomes of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use frameloop::replay::Snapshot;
use frameloop::{Builder, EndReason, Input, Loop, Stage};
use frameloop_cluster::{Finished, MatchState, Node, NodeBuilder, Start};
use serde::{Deserialize, Serialize};

use super::{Database, Outcome, ms};

const ROUND: Duration = Duration::from_millis(500);
const ROUNDS: u32 = 3;

/// A bug that the checker must find.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Plant {
    /// The write that lets go of a match keeps its earlier checkpoint.
    DropsLastSnapshot,
    /// A delivery that has failed is marked as done.
    DropsFailedDelivery,
    /// The game pays in its last frame, before its result is stored.
    PaysEarly,
}

impl Plant {
    /// The words of a statement, and what takes their place. They are put together here, or they would be found in this file.
    pub fn patch(self) -> Option<[String; 2]> {
        match self {
            Self::DropsLastSnapshot => Some(
                ["its_checkpoint, checkpoint", "checkpoint, its_checkpoint"].map(|which| format!("coalesce({which})")),
            ),
            Self::DropsFailedDelivery => {
                Some(["courier = NULL", "delivered_at=1"].map(|change| format!("SET {change}, problem =")))
            }
            Self::PaysEarly => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Lot {
    bids: Vec<u64>,
    /// Drawn at random in the last frame, so a match that ends twice ends in two ways.
    winner: u64,
}

#[derive(Serialize, Deserialize)]
enum Event {
    Accepted {
        epoch: u64,
        bid: u64,
    },
    /// Its end hook was told that the match goes on from this run's last snapshot.
    HandedOver {
        epoch: u64,
    },
    /// Its end hook was told that the match is over.
    Over(Lot),
    Paid {
        id: Option<String>,
        lot: Lot,
    },
}

#[derive(Clone)]
struct Log(Arc<File>);

impl Log {
    /// One write for each line, so that a killed process leaves whole ones.
    fn write(&self, name: &str, event: Event) {
        (&*self.0).write_all((serde_json::to_string(&(name, event)).unwrap() + "\n").as_bytes()).unwrap();
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(0)
}

/// The bank turns down its first call in each process.
pub fn describe(node: NodeBuilder, file: &Arc<File>, plant: Option<Plant>) -> NodeBuilder {
    let log = Log(file.clone());
    let bank = log.clone();
    let has_been_called = std::sync::OnceLock::new();
    let node = node.sleep_after(ms(60)).set_aside_after(1_000, ms(1_000));
    let node = if plant == Some(Plant::DropsLastSnapshot) { node.checkpoint_every(ms(86_400_000)) } else { node };
    node.kind("lot", move |start| Ok(lot(start, &log, plant))).on_finished("lot", move |result: Finished| {
        let is_first = has_been_called.set(()).is_ok();
        let bank = bank.clone();
        async move {
            if is_first {
                return Err("the bank is closed".into());
            }
            bank.write(result.name(), Event::Paid { id: Some(result.id().into()), lot: result.state()? });
            Ok(())
        }
    })
}

fn lot(start: &mut Start, log: &Log, plant: Option<Plant>) -> Builder<Lot> {
    let epoch = start.ownership().epoch().unwrap_or(0);
    let note = {
        let log = log.clone();
        let name = start.name().to_owned();
        move |event| log.write(&name, event)
    };
    let [in_frame, in_hook] = [note.clone(), note.clone()];
    let bids = Input::<u64>::serializable("bids", 64);
    let builder = Loop::builder(Lot::default())
        .on_demand()
        .on_input(Stage::Early, &bids, |lot, bid, _| lot.bids.push(bid))
        .system(Stage::Late, "rounds", move |lot, tick| {
            match (1..=ROUNDS).map(|round| ROUND * round).find(|end| *end > tick.elapsed()) {
                Some(end) => tick.wake_at(end),
                None => {
                    lot.winner = random();
                    tick.stop();
                    if plant == Some(Plant::PaysEarly) {
                        in_frame(Event::Paid { id: None, lot: lot.clone() });
                    }
                }
            }
        })
        .on_end(move |lot, ending| {
            match ending.reason() {
                EndReason::HandedOver => in_hook(Event::HandedOver { epoch }),
                EndReason::Finished => in_hook(Event::Over(lot.clone())),
                _ => {}
            }
            async { Ok(()) }
        });
    // Bids come at about the time that it takes to fall asleep, so that some race with that.
    start.prepare(move |_| async move {
        tokio::spawn(async move {
            for bid in epoch * 1_000_000.. {
                if bids.try_send(bid).is_err() {
                    break;
                }
                note(Event::Accepted { epoch, bid });
                tokio::time::sleep(ms(50 + random() % 80)).await;
            }
        });
        Ok(())
    });
    builder
}

/// What must not have happened, and how much was looked at.
#[derive(Debug, Default)]
pub struct Payouts {
    pub unpaid: Vec<String>,
    /// A payment or an end hook saw another state than the stored one, or an id was not one result's alone.
    pub conflicting: Vec<String>,
    pub lost_bids: Vec<String>,
    pub results: usize,
    pub repeated_payments: usize,
    pub sleeps: usize,
    pub bids: usize,
}

impl Payouts {
    pub async fn of(asker: &Node, database: &Database, logs: &[PathBuf]) -> Outcome<Self> {
        let mut events = BTreeMap::<String, Vec<Event>>::new();
        for log in logs {
            for line in std::fs::read_to_string(log)?.lines() {
                let (name, event) = serde_json::from_str(line)?;
                events.entry(name).or_default().push(event);
            }
        }
        // A bid that has once been in a checkpoint is safe from then on.
        let mut safe = BTreeMap::<String, BTreeSet<u64>>::new();
        for (name, _, bytes) in database.rows::<(String, i64, Vec<u8>)>("SELECT * FROM landed").await? {
            safe.entry(name).or_default().extend(Snapshot::read(&*bytes)?.state::<Lot>()?.bids);
        }
        let mut payouts = Self::default();
        let mut ids = BTreeSet::new();
        for info in asker.list("", 10_000).await? {
            let name = &info.name;
            let stored: Lot = asker.checkpoint(name).await?.ok_or("no checkpoint")?.state()?;
            let events = events.remove(name).unwrap_or_default();
            payouts.check_bids(name, &stored, &events, safe.remove(name).unwrap_or_default());
            let own_ids = payouts.check_payments(name, &stored, &events);
            if info.state != MatchState::Finished || own_ids.is_empty() {
                payouts.unpaid.push(format!("{name} is {}, and was never paid", info.state));
            }
            if own_ids.len() > 1 || !own_ids.iter().all(|id| ids.insert(id.clone())) {
                payouts.conflicting.push(format!("{name} was paid under the ids {own_ids:?}"));
            }
            payouts.results += 1;
        }
        Ok(payouts)
    }

    /// So is one that was accepted by a run which then fell asleep or moved.
    fn check_bids(&mut self, name: &str, stored: &Lot, events: &[Event], mut safe: BTreeSet<u64>) {
        for event in events {
            let Event::HandedOver { epoch: whole_run } = event else { continue };
            self.sleeps += 1;
            safe.extend(events.iter().filter_map(|event| match event {
                Event::Accepted { epoch, bid } if epoch == whole_run => Some(*bid),
                _ => None,
            }));
        }
        self.bids += safe.len();
        for bid in safe {
            let count = stored.bids.iter().filter(|stored| **stored == bid).count();
            if count != 1 {
                self.lost_bids.push(format!("{name} has the bid {bid} {count} times"));
            }
        }
    }

    /// Returns the ids under which the result was delivered.
    fn check_payments(&mut self, name: &str, stored: &Lot, events: &[Event]) -> BTreeSet<String> {
        let mut ids = BTreeSet::new();
        for event in events {
            if let Event::Paid { lot, .. } | Event::Over(lot) = event
                && lot != stored
            {
                self.conflicting.push(format!("{name} was told as {lot:?}, and is stored as {stored:?}"));
            }
            if let Event::Paid { id: Some(id), .. } = event {
                self.repeated_payments += usize::from(!ids.insert(id.clone()));
            }
        }
        ids
    }
}
