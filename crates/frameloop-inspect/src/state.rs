//! The state as JSON, for the types whose owner opted in.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use frameloop::{AnyHandle, Error};
use tokio::sync::Mutex;
use tokio::time::Instant;

/// The loop stands still while its state is written, and this much takes a few milliseconds.
const MAX_STATE_BYTES: usize = 1 << 20;

/// The least time between two readings of any states, so that eager clients cannot keep the actors busy.
const READ_SPACING: Duration = Duration::from_millis(25);

/// Asks nothing of the loop until it is polled.
pub(crate) type Reading = Pin<Box<dyn Future<Output = Result<serde_json::Result<Vec<u8>>, Error>> + Send>>;

type Read = dyn Fn(&AnyHandle) -> Option<Reading> + Send + Sync;

struct Reader {
    fits: fn(&AnyHandle) -> bool,
    read: Box<Read>,
}

#[derive(Default)]
pub(crate) struct States {
    readers: Vec<Reader>,
    next_turn: Mutex<Option<Instant>>,
}

impl States {
    pub fn add<S: Send + 'static>(
        &mut self,
        write: impl Fn(&S, &mut Bounded) -> serde_json::Result<()> + Send + Sync + 'static,
    ) {
        let write = Arc::new(write);
        let read = move |handle: &AnyHandle| -> Option<Reading> {
            let (handle, write, mut out) = (handle.downcast::<S>()?, write.clone(), Bounded(Vec::new()));
            Some(Box::pin(async move { handle.with(move |state| write(state, &mut out).map(|()| out.0)).await }))
        };
        self.readers.push(Reader { fits: |handle| handle.downcast::<S>().is_some(), read: Box::new(read) });
    }

    pub fn shows(&self, handle: &AnyHandle) -> bool {
        self.readers.iter().any(|reader| (reader.fits)(handle))
    }

    pub fn reading(&self, handle: &AnyHandle) -> Option<Reading> {
        self.readers.iter().rev().find_map(|reader| (reader.read)(handle))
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
pub(crate) struct Bounded(Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_STATE_BYTES {
            let cause = format!("it is over {MAX_STATE_BYTES} bytes, so show a part with Inspector::show_state_with");
            return Err(io::Error::other(cause));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
