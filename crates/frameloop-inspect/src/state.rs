//! The state as JSON, for the types whose owner opted in.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use frameloop::{AnyHandle, Error};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::app::App;
use crate::refusal::Refusal;
use crate::request::Target;

/// The loop stands still while its state is written, and this much takes a few milliseconds.
const MAX_STATE_BYTES: usize = 1 << 20;

/// The least time between two readings of any states, so that eager clients cannot keep the actors busy.
const READ_SPACING: Duration = Duration::from_millis(25);

/// Asks nothing of the loop until it is polled.
type Reading = Pin<Box<dyn Future<Output = Result<serde_json::Result<Vec<u8>>, Error>> + Send>>;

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

    async fn take_turn(&self) {
        let mut next_turn = self.next_turn.lock().await;
        if let Some(turn) = *next_turn {
            tokio::time::sleep_until(turn).await;
        }
        *next_turn = Some(Instant::now() + READ_SPACING);
    }
}

pub(crate) async fn read(State(app): State<Arc<App>>, Target(handle): Target) -> Result<impl IntoResponse, Refusal> {
    let hidden = || Refusal::new(StatusCode::NOT_FOUND, "this loop's state is not shown: see Inspector::show_state");
    let reading = app.states.readers.iter().rev().find_map(|reader| (reader.read)(&handle)).ok_or_else(hidden)?;
    let in_turn = async {
        app.states.take_turn().await;
        reading.await
    };
    let json = app.waiting.ask(&handle, in_turn).await?.map_err(|error| {
        Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, format_args!("the state cannot be shown as JSON: {error}"))
    })?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json))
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
