//! The settings that most loops leave as they are.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Builder;
use crate::link::Gate;
use crate::model::{BoxError, CatchUp, Ending, FaultPolicy, Pacing, Stage, Tick, typed};

/// # Time
impl<S: Send + 'static> Builder<S> {
    /// Sets the speed to start at, from 0 to 10,000 and rounded to millionths. The default is 1.
    pub fn speed(self, speed: f64) -> Self {
        self.rule(|rules| rules.speed = speed)
    }

    /// Chooses what a late frame does. By default it covers up to 250 ms and drops the rest.
    pub fn catch_up(self, catch_up: CatchUp) -> Self {
        self.rule(|rules| rules.catch_up = catch_up)
    }

    /// Ends the loop at exactly this simulated time, as if by [`Tick::stop`]. The frame or advance that would pass it
    /// is cut short there. A restored loop ends at the same time as one that was never saved.
    pub fn stop_at(self, elapsed: Duration) -> Self {
        self.rule(|rules| rules.stop_at = Some(elapsed))
    }

    /// Runs frames only when there is something to do, as a turn-based game wants.
    ///
    /// A first frame runs unasked, so that the systems can set their wake times. After that, time passes as usual, but
    /// a frame runs only when an input's value or a job's answer is waiting, a frame is
    /// [requested](crate::Handle::request_frame), or a time given to [`Tick::wake_at`] or
    /// [`Handle::sleep`](crate::Handle::sleep) has come. Frames never run faster than the rate. A delta is the whole
    /// gap since the last frame, and nothing counts as dropped. So put the systems in Early, Late and After: a schedule
    /// would take all the steps of the gap.
    ///
    /// Its time is the wall clock's: unless it is paused or idle, time also passes while its gate is shut, and while it
    /// is a snapshot. So a sleeping loop needs no save to keep its clock, and an outage gives no player extra time;
    /// [`Tick::overslept`] lets a game give it back. A clock that has gone back counts as no time, and under paused
    /// time the clock is tokio's.
    ///
    /// If it is stopped from outside while neither paused nor idle, with a value waiting that it can handle, it runs
    /// one last frame at once. That frame goes on to the handler's step, if the step is at most one period away.
    pub fn on_demand(self) -> Self {
        self.rule(|rules| rules.on_demand = true)
    }

    /// Runs the loop only while someone holds a [`Presence`](crate::Presence), or has a seat.
    ///
    /// When the last one leaves, the loop handles the inputs that it has accepted, and runs on until every
    /// [`Seat`](crate::Seat) has left or outlasted its linger. Then it stands still, time and all, until the next guard
    /// or seat, and new values wait in their inputs. This is independent of pausing, and an advance ignores it.
    pub fn idle_when_empty(self) -> Self {
        self.rule(|rules| rules.idle_when_empty = true)
    }

    /// Starts no frame while this gate is shut. The loop then stands still, time and all, as [`Mode::Gated`](crate::Mode::Gated).
    ///
    /// This is independent of pausing, and is in no snapshot or recording. Commands are served meanwhile, but an advance
    /// fails with [`Error::Gated`](crate::Error::Gated). A loop has one gate: the last that it was given.
    ///
    /// A loop looks at its gate when a frame is due or a command comes. Until then, one that is paused, idle or
    /// [on demand](Self::on_demand) keeps its mode. An on-demand loop's time goes on in any case.
    pub fn gate(self, gate: &Gate) -> Self {
        self.set(|settings| settings.gate = Some(gate.clone()))
    }
}

/// # Faults and the end
impl<S: Send + 'static> Builder<S> {
    /// Chooses what a system's panic, error or timeout does. By default it ends the loop.
    pub fn on_fault(self, policy: FaultPolicy) -> Self {
        self.rule(|rules| rules.on_fault = policy)
    }

    /// Adds a hook that runs once when the loop ends, after its background tasks and before
    /// [`join`](crate::Loop::join) returns, even if nobody joins.
    ///
    /// The closure takes what it needs from the final state, and returns the future that saves it. If that fails,
    /// panics or outlasts the grace period, it is logged and `join` returns [`Error::EndHook`](crate::Error::EndHook) with the state. The
    /// hook cannot run if the runtime itself shuts down first. Several hooks run in the order added.
    ///
    /// ```
    /// # async fn save(_: u64) -> std::io::Result<()> { Ok(()) }
    /// let builder = frameloop::Loop::builder(0_u64).on_end(|score, ending| {
    ///     let score = (!ending.may_be_half_updated()).then_some(*score);
    ///     async move {
    ///         if let Some(score) = score {
    ///             save(score).await?;
    ///         }
    ///         Ok(())
    ///     }
    /// });
    /// ```
    pub fn on_end<F>(self, hook: impl FnOnce(&mut S, &Ending) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        self.set(|settings| settings.on_end.push(Box::new(|state, ending| Box::pin(hook(typed(state), ending)))))
    }

    /// Ends the loop when the token is cancelled.
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        self.set(|settings| settings.token = Some(token))
    }

    /// Sets how long an ending loop waits for the frame under way and its background tasks, and then once more for
    /// each end hook. The default is 5 s.
    pub fn grace_period(self, grace: Duration) -> Self {
        self.set(|settings| settings.grace = grace)
    }

    /// Sets how many [background tasks](Tick::spawn) may run at once. The default is 64.
    pub fn max_tasks(self, limit: usize) -> Self {
        self.set(|settings| settings.max_tasks = limit)
    }
}

/// # Threads and pacing
impl<S: Send + 'static> Builder<S> {
    /// Chooses how the loop's actors wait for deadlines. By default that is its host's pacing. A loop with
    /// another pacing than the actors that it would share gets actors of its own.
    pub fn pacing(self, pacing: Pacing) -> Self {
        self.set(|settings| settings.pacing = Some(pacing))
    }

    /// Says that the loop's systems block, so that they run on other threads from the first frame on, and take
    /// no worker thread. tokio's blocking calls work there. Each stage costs two wake-ups of a thread.
    ///
    /// Those calls still panic in end hooks, and in closures given to `with` or `update`. Under paused time the systems
    /// run in place, like any others, so the calls panic in them too.
    pub fn may_block(self) -> Self {
        self.set(|settings| settings.may_block = true)
    }

    /// Gives the loop a thread and a runtime of its own, so that it keeps time whatever the caller's runtime does, and its
    /// systems may block. For the latter alone, [`may_block`](Self::may_block) costs less and has none of these limits:
    ///
    /// - Tasks that are spawned there, and sockets that are opened there, end with the loop.
    /// - They stand still while a system runs, so one must not block on them, or on that runtime's timers.
    /// - tokio's blocking calls work in systems, and panic in end hooks and in closures given to `with` or `update`.
    /// - The runtime takes three file descriptors.
    ///
    /// On a host, the loop is listed, counted and shut down with the others. The thread keeps real time, even where
    /// tokio's time is paused, and ends with the loop.
    pub fn own_thread(self) -> Self {
        self.set(|settings| settings.own_thread = true)
    }
}

/// # Measuring
impl<S: Send + 'static> Builder<S> {
    /// Times every system from the first frame on; see [`Handle::profile`](crate::Handle::profile).
    pub fn profiling(self) -> Self {
        self.set(|settings| settings.profile = true)
    }

    /// Adds the label `loop` with this loop's name to its metrics. Each name makes new series, so keep it to a few.
    #[cfg(feature = "metrics")]
    pub fn label_metrics(self) -> Self {
        self.set(|settings| settings.label_metrics = true)
    }
}

/// # Names from react-three-fiber
///
/// Like every system, these do not run while the loop is paused.
impl<S: Send + 'static> Builder<S> {
    /// Adds an unnamed system to Early.
    #[deprecated = "use `system(Stage::Early, name, callback)`"]
    pub fn add_effect(self, callback: impl FnMut(&mut S, &mut Tick) + Send + 'static) -> Self {
        self.effect(Stage::Early, callback)
    }

    /// Adds an unnamed system to Late.
    #[deprecated = "use `system(Stage::Late, name, callback)`"]
    pub fn add_after_effect(self, callback: impl FnMut(&mut S, &mut Tick) + Send + 'static) -> Self {
        self.effect(Stage::Late, callback)
    }

    /// Adds an unnamed system to After.
    #[deprecated = "use `system(Stage::After, name, callback)`"]
    pub fn add_tail(self, callback: impl FnMut(&mut S, &mut Tick) + Send + 'static) -> Self {
        self.effect(Stage::After, callback)
    }

    fn effect(self, stage: Stage, callback: impl FnMut(&mut S, &mut Tick) + Send + 'static) -> Self {
        let name = format!("effect:{}", self.systems.len() + 1);
        self.system(stage, name, callback)
    }
}
