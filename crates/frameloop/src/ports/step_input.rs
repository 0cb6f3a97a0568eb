mod handler;
mod played;
mod saved;
mod seat;
mod seat_state;
mod seats;
mod table;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::seat::Seat;
use self::seats::Seats;
use super::{Port, Stepped};
use crate::base::fence::lock;
use crate::model::{Codec, Error, SeatStatus};

/// Players' values, each addressed to a step of one schedule; see
/// [`Builder::on_step_input`](crate::Builder::on_step_input).
///
/// Each step gives each seat exactly one [`Control`](crate::Control), however the values came: early, late, twice or
/// not at all. A client that knows which step uses which value can predict its own player, and a
/// [`Pacer`](crate::Pacer) tells it when to send. It carries no transport, and does not keep its loop alive.
///
/// ```
/// use frameloop::{Control, Loop, StepInput};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), frameloop::BoxError> {
/// let controls = StepInput::<i32>::new("controls", 16);
/// let game = Loop::builder(0)
///     .paused()
///     .on_step_input("fixed", &controls, |x, _player, control, _| *x += control.into_value().unwrap_or(0))
///     .spawn()?;
///
/// let seat = controls.join(7)?;
/// seat.send(2, 10)?;
/// // Step 1 has no value, step 2 has its own, and step 3 repeats that.
/// game.handle().advance_steps("fixed", 3).await?;
/// assert_eq!(game.shutdown().await?, 20);
/// # Ok(()) }
/// ```
pub struct StepInput<T> {
    pub(crate) seats: Arc<Seats<T>>,
}

impl<T: Clone + Send + 'static> StepInput<T> {
    /// A step input with this many seats. [`spawn`](crate::Builder::spawn) refuses a number that is not from 1 to
    /// 65,536.
    pub fn new(name: impl AsRef<str>, seats: usize) -> Self {
        Self::with_codec(name.as_ref(), seats, None)
    }

    pub(crate) fn with_codec(name: &str, seats: usize, codec: Option<Codec>) -> Self {
        Self { seats: Arc::new(Seats::new(name, seats, codec)) }
    }

    /// Sets how many steps ahead of the schedule a value may be, which is how many a seat buffers. The default is 64,
    /// and [`spawn`](crate::Builder::spawn) refuses a number that is not from 1 to 4,096.
    ///
    /// Raise it if a frame has over about 50 steps, as at a high speed.
    #[must_use]
    pub fn with_max_ahead(self, steps: u64) -> Self {
        lock(&self.seats.table).limits.ahead = steps;
        self
    }

    /// Sets for how many steps in a row the last value is [repeated](crate::Control::Repeated). The default is 10.
    #[must_use]
    pub fn with_max_repeats(self, steps: u64) -> Self {
        lock(&self.seats.table).limits.repeats = steps;
        self
    }

    /// Sets how long a seat that nobody holds is kept for a reconnect. It counts in
    /// [`real_elapsed`](crate::Tick::real_elapsed): advances count, and pauses do not. The default is 10 s.
    ///
    /// After a restore nobody holds any seat, so the seats wait for their players to join again.
    #[must_use]
    pub fn with_linger(self, linger: Duration) -> Self {
        lock(&self.seats.table).limits.linger_secs = linger.as_secs_f64();
        self
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.seats.base.name
    }

    /// How long a seat that nobody holds is kept; see [`with_linger`](Self::with_linger).
    pub fn linger(&self) -> Duration {
        Duration::try_from_secs_f64(lock(&self.seats.table).limits.linger_secs).unwrap_or(Duration::MAX)
    }

    /// The number of its schedule's last step. In a frame, a step counts from when the handler is called for it.
    pub fn last_step(&self) -> u64 {
        lock(&self.seats.table).step
    }

    /// Takes a seat for this player.
    ///
    /// If the player has one, this takes it over with its buffered values, the handler hears nothing of it, and the
    /// earlier holder is refused from then on. That is a reconnect, also after a restore. So make sure that a client
    /// is who it says before you pass its number here.
    ///
    /// # Errors
    ///
    /// [`Error::Full`] if all seats are taken, counting those whose [`Left`](crate::Control::Left) is still to come;
    /// [`Error::Ended`] if the loop has ended.
    pub fn join(&self, player: u64) -> Result<Seat<T>, Error> {
        Ok(Seat::new(self.seats.clone(), player, self.seats.join(player)?))
    }

    /// Takes this player's seat away, whether it is held or lingers, as [`Seat::leave`] would. Its holder finds it
    /// [taken over](Seat::is_taken_over). It does nothing if the player has none, or is leaving already.
    ///
    /// It closes no connection. To remove a player from a room of `frameloop-net`, use `Net::turn_out`.
    pub fn unseat(&self, player: u64) {
        self.seats.unseat(player);
    }

    /// The seats that are taken, in the order of their players.
    pub fn seats(&self) -> Vec<SeatStatus> {
        self.seats.seats()
    }

    pub(crate) fn port(&self) -> Arc<dyn Port> {
        self.seats.clone()
    }
}

impl<T> Clone for StepInput<T> {
    fn clone(&self) -> Self {
        Self { seats: self.seats.clone() }
    }
}

impl<T> fmt::Debug for StepInput<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StepInput").field(&self.seats.base.name).finish()
    }
}
