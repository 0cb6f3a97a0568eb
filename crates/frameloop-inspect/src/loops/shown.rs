//! The state as JSON, for the types whose owner opted in.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use frameloop::{AnyHandle, Error};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::refusal::Refusal;
use crate::view::Shown;

/// The loop stands still while its state is written, and this much takes a few milliseconds.
pub(crate) const MAX_STATE_BYTES: usize = 1 << 20;

/// The least time between two readings of any states, so that eager clients cannot keep the actors busy.
const READ_SPACING: Duration = Duration::from_millis(25);

const HIDDEN: &str = "this loop's state is not shown: see Inspector::show_state";
const PAST_HIDDEN: &str = "only a view of this loop's state is shown, and its past holds all: see Inspector::show_past";

pub(crate) fn hidden() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, HIDDEN)
}

pub(crate) fn not_json(error: serde_json::Error) -> String {
    format!("the state cannot be shown as JSON: {error}")
}

pub(crate) struct Written {
    pub out: Bounded,
    pub result: serde_json::Result<()>,
}

/// Asks nothing of the loop until it is polled.
type Reading = Pin<Box<dyn Future<Output = Result<Written, Error>> + Send>>;

type Read = dyn Fn(&AnyHandle, usize) -> Option<Reading> + Send + Sync;

struct Reader {
    fits: fn(&AnyHandle) -> bool,
    read: Box<Read>,
    is_whole: bool,
}

#[derive(Default)]
pub(crate) struct States {
    readers: Vec<Reader>,
    pasts: Vec<fn(&AnyHandle) -> bool>,
    next_turn: Mutex<Option<Instant>>,
}

impl States {
    pub fn add<S: Send + 'static>(
        &mut self,
        is_whole: bool,
        write: impl Fn(&S, &mut Bounded) -> serde_json::Result<()> + Send + Sync + 'static,
    ) {
        let write = Arc::new(write);
        let read = move |handle: &AnyHandle, limit| -> Option<Reading> {
            let handle = handle.downcast::<S>()?;
            let write = write.clone();
            let mut out = Bounded { bytes: Vec::new(), limit, is_cut: false };
            let written = move |state: &S| Written { result: write(state, &mut out), out };
            Some(Box::pin(async move { handle.with(written).await }))
        };
        self.readers.push(Reader { fits: |handle| handle.downcast::<S>().is_some(), read: Box::new(read), is_whole });
    }

    pub fn add_past<S: 'static>(&mut self) {
        self.pasts.push(|handle| handle.downcast::<S>().is_some());
    }

    pub fn shown(&self, handle: &AnyHandle) -> Shown {
        match self.readers.iter().rfind(|reader| (reader.fits)(handle)) {
            None => Shown::Nothing,
            Some(reader) if reader.is_whole || self.pasts.iter().any(|fits| fits(handle)) => Shown::All,
            Some(_) => Shown::View,
        }
    }

    /// Refuses a loop whose state is not shown.
    pub fn require(&self, handle: &AnyHandle) -> Result<(), Refusal> {
        (self.shown(handle) != Shown::Nothing).then_some(()).ok_or_else(hidden)
    }

    /// Refuses a loop of which less than all is shown.
    pub fn require_past(&self, handle: &AnyHandle) -> Result<(), Refusal> {
        match self.shown(handle) {
            Shown::Nothing => Err(hidden()),
            Shown::View => Err(Refusal::new(StatusCode::NOT_FOUND, PAST_HIDDEN)),
            Shown::All => Ok(()),
        }
    }

    /// All that is shown of the state, or why that cannot be had.
    pub async fn json(&self, handle: &AnyHandle) -> Result<Vec<u8>, String> {
        let reading = self.reading(handle, MAX_STATE_BYTES).ok_or(HIDDEN)?;
        self.take_turn().await;
        let Written { out, result } = reading.await.map_err(|error| error.to_string())?;
        result.map(|()| out.bytes).map_err(not_json)
    }

    pub fn reading(&self, handle: &AnyHandle, limit: usize) -> Option<Reading> {
        self.readers.iter().rev().find_map(|reader| (reader.read)(handle, limit))
    }

    pub async fn take_turn(&self) {
        let mut next_turn = self.next_turn.lock().await;
        if let Some(turn) = *next_turn {
            tokio::time::sleep_until(turn).await;
        }
        *next_turn = Some(Instant::now() + READ_SPACING);
    }
}

/// Stops the serializer at the limit, so that a huge state costs its loop no more than a large one.
pub(crate) struct Bounded {
    pub bytes: Vec<u8>,
    limit: usize,
    pub is_cut: bool,
}

impl Bounded {
    pub fn whole_characters(mut self) -> Vec<u8> {
        self.bytes.truncate(str::from_utf8(&self.bytes).map_or_else(|error| error.valid_up_to(), str::len));
        self.bytes
    }
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.limit - self.bytes.len();
        if bytes.len() > room {
            self.bytes.extend_from_slice(&bytes[..room]);
            self.is_cut = true;
            let cause = format!("it is over {} bytes, so show a part with Inspector::show_state_with", self.limit);
            return Err(io::Error::other(cause));
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
