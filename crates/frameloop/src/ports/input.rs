mod queue;

use std::fmt;
use std::sync::Arc;

use tokio::sync::Semaphore;

use self::queue::Queue;
use super::{Handler, Port, SendError, SendErrorKind};
use crate::base::shield::shield;
use crate::model::{BoxError, Cause, Codec, Tick, typed};

/// A bounded queue of values from other tasks to one handler in a loop; see
/// [`Builder::on_input`](crate::Builder::on_input). Clone it for each sender.
///
/// The handler gets each value exactly once, in order and by value, so a value can carry a reply channel. Order holds
/// within one input, so let related messages share an enum. Values wait while their place does not run, and commands
/// never queue behind them. If the loop ends first they are dropped, which closes any reply channel in them. An input
/// does not keep its loop alive.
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
    queue: Arc<Queue<T>>,
    share: Option<Arc<Semaphore>>,
}

impl<T: Send + 'static> Input<T> {
    /// An input that holds up to `capacity` values. [`spawn`](crate::Builder::spawn) refuses a capacity that is not
    /// from 1 to 16,777,216.
    pub fn new(name: impl AsRef<str>, capacity: usize) -> Self {
        Self::with_codec(name.as_ref(), capacity, None)
    }

    pub(crate) fn with_codec(name: &str, capacity: usize, codec: Option<Codec>) -> Self {
        Self::of(Arc::new(Queue::new(name, capacity, codec)))
    }

    pub(crate) fn of(queue: Arc<Queue<T>>) -> Self {
        Self { queue, share: None }
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.queue.base.name
    }

    /// A sender that, with its clones, can have at most `limit` values waiting, so that one chatty client cannot crowd
    /// out the rest. The limit is at least 1, and takes the place of any share that this sender has.
    #[must_use]
    pub fn share(&self, limit: usize) -> Self {
        let share = Semaphore::new(limit.clamp(1, Semaphore::MAX_PERMITS));
        Self { queue: self.queue.clone(), share: Some(Arc::new(share)) }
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
                self.queue.base.count_refusals(1);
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
        if self.queue.is_inside_own_loop() {
            self.queue.base.count_refusals(1);
            return Err(self.queue.refuse(value, SendErrorKind::OwnLoop));
        }
        shield(self.wait_for_room(value)).await
    }

    async fn wait_for_room(&self, value: T) -> Result<(), SendError<T>> {
        // A share is never closed. Its permits come back when the end of the loop drops the values that hold them.
        let share = match &self.share {
            Some(share) => share.clone().acquire_owned().await.ok(),
            None => None,
        };
        self.queue.push_in_turn(value, share).await
    }

    #[inline]
    fn offer(&self, value: T) -> Result<(), SendError<T>> {
        match self.share.clone().map(Semaphore::try_acquire_owned).transpose() {
            Ok(share) => self.queue.try_push(value, share),
            Err(_) => Err(self
                .queue
                .refuse(value, if self.queue.is_sealed() { SendErrorKind::Ended } else { SendErrorKind::Full })),
        }
    }

    /// How many values are waiting for the handler.
    pub fn waiting(&self) -> usize {
        self.queue.depth()
    }

    /// Takes out all the values that are waiting, such as moves made during a pause, and returns them in order.
    pub fn clear(&self) -> Vec<T> {
        let values = self.queue.clear();
        // An empty loop may have been waiting for them, to idle.
        if !values.is_empty() {
            self.queue.base.reconsider_idling();
        }
        values
    }

    pub(crate) fn port(&self) -> Arc<dyn Port> {
        self.queue.clone()
    }

    pub(crate) fn handled_by<S: 'static>(
        &self,
        mut handler: impl FnMut(&mut S, T, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Handler {
        let queue = self.queue.clone();
        Box::new(move |state, tick, feed| {
            let Some(value) = feed.next(|until| queue.pop(until)) else { return Ok(()) };
            Ok(handler(typed(state), value, tick).map_err(Cause::from_error)?)
        })
    }
}

impl<T> Clone for Input<T> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), share: self.share.clone() }
    }
}

impl<T> fmt::Debug for Input<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.queue.base.name).finish()
    }
}
