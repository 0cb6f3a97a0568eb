//! A game's view and ports without their types.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::{Input, Output, Seat, SeatStatus, StepInput, Timing};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Arrival, Message, Viewer};
use crate::tools::lock;
use crate::wire::{MAX_EVENT_BYTES, ViewEncoder, ViewError};

/// Runs the game's code. The error is a panic's message.
pub(crate) fn fenced<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("panicked: {}", text.unwrap_or("with no message"))
    })
}

/// All of frameloop-value's bytes start with this, and no JSON does.
const VALUE_MARKER: u8 = 0x92;

/// A script knows no Rust types, so it sends JSON.
fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let decode = || match bytes.first() {
        Some(&VALUE_MARKER) => frameloop_value::from_slice(bytes).map_err(|error| error.to_string()),
        _ => serde_json::from_slice(bytes).map_err(|error| error.to_string()),
    };
    fenced(decode).map_err(|_| "its Deserialize panicked")?
}

pub(crate) trait AnyView: Send {
    fn encode(&self, encoder: &mut ViewEncoder, skips_same: bool) -> Result<Option<Vec<u8>>, ViewError>;
}

impl<V: Serialize + Send> AnyView for V {
    fn encode(&self, encoder: &mut ViewEncoder, skips_same: bool) -> Result<Option<Vec<u8>>, ViewError> {
        if skips_same { encoder.encode_if_changed(self) } else { encoder.encode(self).map(Some) }
    }
}

/// A view that any number of connections may come for.
#[derive(Clone)]
pub(super) struct KeptView(Arc<Mutex<Box<dyn AnyView>>>);

impl KeptView {
    pub fn new(view: Box<dyn AnyView>) -> Self {
        Self(Arc::new(Mutex::new(view)))
    }
}

impl AnyView for KeptView {
    fn encode(&self, encoder: &mut ViewEncoder, skips_same: bool) -> Result<Option<Vec<u8>>, ViewError> {
        lock(&self.0).encode(encoder, skips_same)
    }
}

pub(super) struct SharedView<V>(pub Arc<V>);

impl<V: Serialize> Serialize for SharedView<V> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        V::serialize(&self.0, serializer)
    }
}

pub(super) trait AnyControls: Send + Sync {
    fn name(&self) -> &str;
    fn join(&self, player: u64) -> Option<Arc<dyn AnySeat>>;
    fn seats(&self) -> Vec<SeatStatus>;
    fn last_step(&self) -> u64;
    fn linger(&self) -> Duration;
    fn set_linger(&self, linger: Duration);
    fn unseat(&self, player: u64);
}

impl<T: DeserializeOwned + Clone + Send + 'static> AnyControls for StepInput<T> {
    fn name(&self) -> &str {
        self.name()
    }

    fn join(&self, player: u64) -> Option<Arc<dyn AnySeat>> {
        Some(Arc::new(self.join(player).ok()?))
    }

    fn unseat(&self, player: u64) {
        self.unseat(player);
    }

    fn seats(&self) -> Vec<SeatStatus> {
        self.seats()
    }

    fn last_step(&self) -> u64 {
        self.last_step()
    }

    fn linger(&self) -> Duration {
        self.linger()
    }

    fn set_linger(&self, linger: Duration) {
        drop(self.clone().with_linger(linger));
    }
}

pub(crate) trait AnySeat: Send + Sync {
    /// Fails if the bytes are no control. A seat that refuses one counts that itself.
    fn send(&self, steps: std::ops::Range<u64>, bytes: &[u8]) -> Result<(), String>;
    fn timing(&self) -> Timing;
    fn missed_steps(&self) -> u64;
}

impl<T: DeserializeOwned + Clone + Send + 'static> AnySeat for Seat<T> {
    fn send(&self, steps: std::ops::Range<u64>, bytes: &[u8]) -> Result<(), String> {
        let control: T = decode(bytes)?;
        for step in steps {
            self.send(step, control.clone()).ok();
        }
        Ok(())
    }

    fn timing(&self) -> Timing {
        self.timing()
    }

    fn missed_steps(&self) -> u64 {
        self.status().map_or(0, |status| status.missed())
    }
}

/// A `Message` of some type.
pub(super) type AnyMessage = Box<dyn Any + Send>;

pub(super) trait AnyMessages: Send + Sync {
    fn name(&self) -> &str;
    fn decode(&self, player: u64, seen: Duration, bytes: &[u8]) -> Result<AnyMessage, String>;
    fn share(&self, limit: usize) -> Box<dyn AnyMessages>;
    /// Hands it back if there is no room.
    fn offer(&self, message: AnyMessage) -> Result<(), AnyMessage>;
}

impl<T: DeserializeOwned + Send + 'static> AnyMessages for Input<Message<T>> {
    fn name(&self) -> &str {
        self.name()
    }

    fn decode(&self, player: u64, seen: Duration, bytes: &[u8]) -> Result<AnyMessage, String> {
        Ok(Box::new(Message::new(player, seen, decode::<T>(bytes)?)))
    }

    fn share(&self, limit: usize) -> Box<dyn AnyMessages> {
        Box::new(self.share(limit))
    }

    fn offer(&self, message: AnyMessage) -> Result<(), AnyMessage> {
        self.try_send(*message.downcast()?).map_err(|error| Box::new(error.into_inner()) as AnyMessage)
    }
}

pub(super) trait AnyArrivals: Send + Sync {
    fn name(&self) -> &str;
    fn waiting(&self) -> usize;
    fn check(&self, data: &[u8]) -> Result<(), String>;
    /// These two say whether the input has taken it.
    fn came(&self, player: u64, data: &[u8]) -> bool;
    fn left(&self, player: u64) -> bool;
}

impl<T: DeserializeOwned + Send + 'static> AnyArrivals for Input<Arrival<T>> {
    fn name(&self) -> &str {
        self.name()
    }

    fn waiting(&self) -> usize {
        self.waiting()
    }

    fn check(&self, data: &[u8]) -> Result<(), String> {
        decode::<T>(data).map(drop)
    }

    fn came(&self, player: u64, data: &[u8]) -> bool {
        decode(data).is_ok_and(|data| self.try_send(Arrival::Came { player, data }).is_ok())
    }

    fn left(&self, player: u64) -> bool {
        self.try_send(Arrival::Left { player }).is_ok()
    }
}

/// What an output has for one viewer at some number.
pub(super) enum Found {
    Nothing,
    Hidden,
    Event(Vec<u8>),
    /// An event that cannot be sent, and why.
    Broken(String),
    /// So many events are no longer kept.
    Gap(u64),
}

pub(super) trait AnyEvents: Send + Sync {
    fn name(&self) -> &str;
    fn last_number(&self) -> u64;
    fn find(&self, number: u64, viewer: Viewer) -> Found;
    /// Waits until there is an event after this one.
    fn beyond(&self, number: u64) -> BoxFuture<'static, ()>;
}

pub(super) struct Filtered<T, F> {
    pub output: Output<T>,
    pub is_for: F,
}

impl<T: Serialize + Clone + Send + 'static, F: Fn(&T, Viewer) -> bool + Send + Sync> AnyEvents for Filtered<T, F> {
    fn name(&self) -> &str {
        self.output.name()
    }

    fn last_number(&self) -> u64 {
        self.output.last_number()
    }

    fn find(&self, number: u64, viewer: Viewer) -> Found {
        if number > self.last_number() {
            return Found::Nothing;
        }
        let found = fenced(|| match self.output.read_from(number).recv().now_or_never() {
            Some(Ok(event)) if (self.is_for)(event.value(), viewer) => {
                let mut bytes = Vec::new();
                match frameloop_value::append(event.value(), &mut bytes, MAX_EVENT_BYTES) {
                    Ok(()) => Found::Event(bytes),
                    Err(error) => Found::Broken(error.to_string()),
                }
            }
            Some(Ok(_)) => Found::Hidden,
            Some(Err(error)) => error.missed().map_or(Found::Nothing, Found::Gap),
            None => Found::Nothing,
        });
        found.unwrap_or_else(Found::Broken)
    }

    fn beyond(&self, number: u64) -> BoxFuture<'static, ()> {
        let output = self.output.clone();
        Box::pin(async move {
            AssertUnwindSafe(output.read_from(number.saturating_add(1)).recv()).catch_unwind().await.ok();
            // The output has ended.
            if output.last_number() <= number {
                std::future::pending().await
            }
        })
    }
}
