mod queue;
mod send_error;

use std::fmt;
use std::sync::Arc;

use tokio::sync::{Semaphore, TryAcquireError};

use self::queue::Inner;
pub(crate) use self::queue::Queue;
use self::send_error::Refusal;
pub use self::send_error::SendError;
use crate::model::system::{Run, typed};
use crate::{BoxError, Cause, Tick, base::guard};

/// A bounded queue of values from other tasks to one handler in a loop; see
/// [`Builder::on_input`](crate::Builder::on_input). Clone it for each sender.
///
/// The handler gets each value exactly once, in order and by value, so a value can carry a reply channel. Order holds
/// within one input, so let related messages share an enum. Values wait while their place does not run, and are
/// dropped if the loop ends first. An input does not keep its loop alive.
///
/// ```
/// use frameloop::Input;
///
/// let moves = Input::<char>::new("moves", 1024);
/// let client = moves.share(2);
/// assert!(client.try_send('a').is_ok() && client.try_send('b').is_ok());
/// assert_eq!(client.try_send('c').unwrap_err().into_inner(), 'c');
/// assert!(moves.try_send('d').is_ok());
/// ```
pub struct Input<T> {
    inner: Arc<Inner<T>>,
    share: Option<Arc<Semaphore>>,
}

impl<T: Send + 'static> Input<T> {
    /// An input that holds up to `capacity` values. [`spawn`](crate::Builder::spawn) refuses a capacity that is not
    /// from 1 to 16,777,216.
    pub fn new(name: impl AsRef<str>, capacity: usize) -> Self {
        Self { inner: Arc::new(Inner::new(name.as_ref(), capacity)), share: None }
    }

    /// Like [`new`](Self::new), for values that go into recordings and snapshots.
    #[cfg(feature = "replay")]
    pub fn serializable(name: impl AsRef<str>, capacity: usize) -> Self
    where
        T: serde::Serialize + serde::de::DeserializeOwned,
    {
        let input = Self::new(name, capacity);
        input.inner.codec.get_or_init(crate::replay::Codec::of::<T>);
        input
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        self.inner.name()
    }

    /// A sender that, with its clones, can have at most `limit` values waiting, so that one chatty client cannot crowd
    /// out the rest. The limit is at least 1, and takes the place of any share that this sender has.
    #[must_use]
    pub fn share(&self, limit: usize) -> Self {
        let share = Semaphore::new(limit.clamp(1, Semaphore::MAX_PERMITS));
        Self { inner: self.inner.clone(), share: Some(Arc::new(share)) }
    }

    /// Queues a value if there is room.
    ///
    /// # Errors
    ///
    /// Hands the value back if the input or this sender's share is full, which is counted in the status, or if the
    /// loop has ended.
    pub fn try_send(&self, value: T) -> Result<(), SendError<T>> {
        self.offer(value).inspect_err(|error| {
            if error.is_full() {
                self.inner.count_refusal();
            }
        })
    }

    /// Queues a value, and waits for room if there is none. Waiting senders are served in turn.
    ///
    /// # Errors
    ///
    /// Hands the value back if the loop has ended; or if there is no room and the caller is one of the loop's own
    /// systems, since waiting could only deadlock.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before it is done, the value is dropped unsent.
    pub async fn send(&self, value: T) -> Result<(), SendError<T>> {
        let value = match self.offer(value) {
            Err(error) if error.is_full() => error.into_inner(),
            sent_or_ended => return sent_or_ended,
        };
        if self.inner.is_inside_own_loop() {
            self.inner.count_refusal();
            return Err(self.inner.refuse(value, Refusal::OwnLoop));
        }
        // A share is never closed. Its permits come back when the end of the loop drops the values that hold them.
        let share = match &self.share {
            Some(share) => share.clone().acquire_owned().await.ok(),
            None => None,
        };
        match self.inner.room.acquire().await {
            Ok(room) => self.inner.push(value, room, share),
            Err(_) => Err(self.inner.refuse(value, Refusal::Ended)),
        }
    }

    fn offer(&self, value: T) -> Result<(), SendError<T>> {
        let permits = || {
            let share = self.share.clone().map(Semaphore::try_acquire_owned).transpose()?;
            Ok::<_, TryAcquireError>((self.inner.room.try_acquire()?, share))
        };
        match permits() {
            Ok((room, share)) => self.inner.push(value, room, share),
            Err(_) if self.inner.room.is_closed() => Err(self.inner.refuse(value, Refusal::Ended)),
            Err(_) => Err(self.inner.refuse(value, Refusal::Full)),
        }
    }

    /// How many values are waiting for the handler.
    pub fn waiting(&self) -> usize {
        self.inner.status().waiting()
    }

    /// Takes out all the values that are waiting, such as moves made during a pause, and returns them in order.
    pub fn clear(&self) -> Vec<T> {
        self.inner.clear()
    }

    pub(crate) fn queue(&self) -> Arc<dyn Queue> {
        self.inner.clone()
    }

    pub(crate) fn handled_by<S: 'static>(
        &self,
        mut handler: impl FnMut(&mut S, T, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Run {
        let inner = self.inner.clone();
        let mut until = 0;
        Run::Sync(Box::new(move |state, tick| {
            if !std::mem::take(&mut tick.requests.rerun) {
                if !inner.is_waiting() && tick.observer.is_none() {
                    return Ok(());
                }
                until = inner.counts().accepted;
            }
            let state = typed(state);
            while let Some(value) = next_value(&inner, until, tick) {
                // Where the loop survives the fault, one bad value must not hold up those behind it.
                let handled = guard::catch(|| handler(state, value, tick).map_err(Cause::from_error));
                handled.and_then(|handled| handled).inspect_err(|_| tick.requests.rerun = true)?;
            }
            Ok(())
        }))
    }
}

fn next_value<T: Send + 'static>(inner: &Inner<T>, until: u64, tick: &mut Tick) -> Option<T> {
    let (system, number) = (tick.system, tick.number());
    match &mut tick.observer {
        None => inner.pop(until),
        Some(replay) if replay.is_replay() => replay.supply_input(system, number)?.downcast().ok().map(|value| *value),
        Some(observer) => inner.pop(until).inspect(|value| observer.input_taken(system, number, value)),
    }
}

impl<T> Clone for Input<T> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), share: self.share.clone() }
    }
}

impl<T> fmt::Debug for Input<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.inner.name).finish()
    }
}
