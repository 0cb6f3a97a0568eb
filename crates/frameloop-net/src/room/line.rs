//! What a room shares with one connection.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use frameloop::EndReason;
use tokio::sync::Notify;

use super::records::Who;
use super::{AnySeat, AnyView, Close, ConnectionStatus, Viewer};
use crate::tools::lock;
use crate::wire::{Pace, Stamp};

pub(crate) struct Line {
    pub(super) who: Who,
    slot: Mutex<Slot>,
    /// The slot has news, or an output has.
    pub wake: Notify,
}

pub(crate) struct Slot {
    /// The newest, if the connection has yet to take it.
    pub view: Option<Shown>,
    /// The connection has room for another.
    pub wants_view: bool,
    /// The count of the room's publishes at its last view.
    pub version: u64,
    /// A round of views has passed it over since.
    pub is_behind: bool,
    pub seat: Option<Arc<dyn AnySeat>>,
    /// For each input, the number of the last message that it has taken, if the client has yet to be told.
    pub accepted: BTreeMap<usize, u64>,
    pub pace: Pace,
    pub closing: Option<Closing>,
    pub status: ConnectionStatus,
}

pub(crate) struct Shown {
    pub view: Box<dyn AnyView>,
    pub stamp: Stamp,
}

pub(crate) enum Closing {
    Now(Close),
    /// The client is first sent its last view and events.
    Ended(EndReason),
}

impl Line {
    pub(super) fn new(who: Who, pace: Pace) -> Self {
        let slot = Slot {
            view: None,
            wants_view: true,
            version: 0,
            is_behind: false,
            seat: None,
            accepted: BTreeMap::new(),
            pace,
            closing: None,
            status: ConnectionStatus::new(who.viewer()),
        };
        Self { who, slot: Mutex::new(slot), wake: Notify::new() }
    }

    pub fn viewer(&self) -> Viewer {
        self.who.viewer()
    }

    pub fn slot(&self) -> MutexGuard<'_, Slot> {
        lock(&self.slot)
    }

    pub(super) fn tell<T>(&self, news: impl FnOnce(&mut Slot) -> T) -> T {
        let result = news(&mut self.slot());
        self.wake.notify_one();
        result
    }

    /// The first reason counts.
    pub(super) fn close(&self, closing: Closing) {
        self.tell(|slot| _ = slot.closing.get_or_insert(closing));
    }
}
