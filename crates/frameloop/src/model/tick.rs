mod hand_made;
pub(super) mod owner;
pub(super) mod tasks;
pub(super) mod wakes;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use frameloop_core::{Moment, Step};

use self::hand_made::HandMade;
use super::{BoxError, Error, Owner, Schedule, SystemId, SystemInfo, Timer, TimerSlack, Wakes};
use crate::base::time::nanos;

/// What a system is told about the time, and its way to steer its own loop.
///
/// | | in Early, Late and After | in a step |
/// | --- | --- | --- |
/// | [`number`](Self::number) | the frame's | the schedule's own count |
/// | [`delta`](Self::delta) | the time that the frame covers | one period of the schedule |
/// | [`elapsed`](Self::elapsed) | the frame's end | the step's due time |
///
/// Early, Late and After of one frame read the same values, however long each takes. The one exception is a frame
/// that was cut short in a step: Late and After then read the time reached.
///
/// A tick is made for one run of one system. If the system puts another in its place, the loop is none the worse, and
/// does not hear what is asked of that other one.
pub struct Tick {
    reading: Reading,
    frame: u64,
    moment: Moment,
    /// Where the running system stands in the context's list.
    pub(crate) position: u32,
    pub(crate) requests: Requests,
    /// A hand-made tick has none until it needs one.
    pub(crate) context: Option<Box<TickContext>>,
}

/// The time, as the systems of one stage or step read it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub number: u64,
    delta_ns: u64,
    pub elapsed_ns: u64,
    real_elapsed_ns: u64,
    /// A step's constant delta, and 0 outside a step.
    step_secs: f64,
}

impl Reading {
    /// The frame that has just begun.
    #[inline]
    pub fn of_frame(timer: &Timer) -> Self {
        let mut reading = Self { real_elapsed_ns: nanos(timer.real_elapsed()), ..Self::default() };
        reading.show_frame(timer);
        reading
    }

    #[inline]
    pub fn show_frame(&mut self, timer: &Timer) {
        let delta_ns = nanos(timer.delta());
        let elapsed_ns = nanos(timer.elapsed());
        *self = Self { number: timer.frame(), delta_ns, elapsed_ns, step_secs: 0.0, ..*self };
    }

    #[inline]
    pub fn show_step(&mut self, step: &Step) {
        let delta_ns = nanos(step.delta());
        let elapsed_ns = nanos(step.elapsed());
        *self = Self { number: step.number(), delta_ns, elapsed_ns, step_secs: step.delta_secs(), ..*self };
    }

    /// An advance that is cut short has covered less real time.
    pub fn cut_short(&mut self, timer: &Timer) {
        self.real_elapsed_ns = nanos(timer.real_elapsed());
    }

    #[inline]
    pub fn is_step(&self) -> bool {
        self.step_secs > 0.0
    }
}

/// What the systems of the current frame have asked for.
#[derive(Clone, Copy, Default)]
#[repr(align(8))] // Copied to and from each tick as one word.
pub(crate) struct Requests {
    pub pause: bool,
    pub stop: bool,
    /// One of the two was asked for in a step.
    pub cut: bool,
    pub frame: bool,
    pub speed: bool,
    /// The context has a new speed or wake time, which the loop has yet to copy.
    pub context: bool,
    /// An output has events for its readers.
    pub events: bool,
    /// No request: a stop in this stage must not start the grace period, since an advance may have far to go.
    pub defers_grace: bool,
}

/// What few systems look at. A loop lends one to each tick in turn, and can make it anew: it holds copies only.
#[derive(Default)]
pub(crate) struct TickContext {
    pub owner: Option<Arc<dyn Owner>>,
    pub systems: Arc<[SystemInfo]>,
    pub is_replay: bool,
    pub branch: u64,
    pub timer_slack: TimerSlack,
    /// As of the last change of a rate.
    pub schedules: Box<[Schedule]>,
    pub wakes: Wakes,
    /// How far the frame under way ends past the earliest of them.
    pub overslept: Duration,
    pub speed: f64,
    hand_made: Option<Box<HandMade>>,
}

impl Tick {
    /// The number of the frame, or in a step of the step: 1, 2, 3, without gaps.
    #[inline]
    pub fn number(&self) -> u64 {
        self.reading.number
    }

    /// The number of the frame, also in a step.
    #[inline]
    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// The simulated time that this frame or step covers. Deltas add up to [`elapsed`](Self::elapsed) exactly, so
    /// those of 60 Hz differ by a nanosecond.
    #[inline]
    pub fn delta(&self) -> Duration {
        Duration::from_nanos(self.reading.delta_ns)
    }

    /// The delta in seconds. In a step it is a constant, which is what physics wants.
    #[inline]
    pub fn delta_secs(&self) -> f64 {
        if self.reading.is_step() { self.reading.step_secs } else { self.delta().as_secs_f64() }
    }

    /// The simulated time at the end of this frame or step.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.reading.elapsed_ns)
    }

    /// The unscaled time at the end of the frame, for heartbeats: it goes on at speed 0.
    ///
    /// It counts real time while the loop runs, stalls included, and advances; not time spent paused or idle.
    pub fn real_elapsed(&self) -> Duration {
        Duration::from_nanos(self.reading.real_elapsed_ns)
    }

    /// The fraction of the schedule's step that is left over at [`elapsed`](Self::elapsed), in `[0, 1)`, for
    /// interpolation; or `None` if there is no such schedule.
    pub fn alpha(&self, schedule: &str) -> Option<f64> {
        let context = self.context.as_ref()?;
        let of_loop = || context.schedules.iter().find(|known| known.name() == schedule).map(|s| s.alpha(self.moment));
        context.hand_made.as_ref().and_then(|hand_made| hand_made.alpha(schedule)).or_else(of_loop)
    }

    /// Whether the loop is replaying a recording, or running a frame again for a rewind, so that the system should not
    /// send or save again.
    pub fn is_replay(&self) -> bool {
        self.context.as_ref().is_some_and(|context| context.is_replay)
    }

    /// The loop's [branch](crate::Status::branch), for what is sent to clients. Keep it out of the state: a frame that is
    /// run again may read another.
    pub fn branch(&self) -> u64 {
        self.context.as_ref().map_or(0, |context| context.branch)
    }

    /// Pauses the loop at the end of this frame.
    ///
    /// In a step, the frame is cut short at this step's due time. Other steps that are due at the same instant still
    /// run. In a running loop the time not reached counts as dropped, and the caller of an advance gets
    /// [`Error::AdvanceCut`].
    pub fn pause(&mut self) {
        self.requests.pause = true;
        self.requests.cut |= self.reading.is_step();
    }

    /// Ends the loop after this frame. In a step, the frame is cut short as by [`pause`](Self::pause), so the outcome
    /// of a match does not depend on how time was sliced into frames.
    ///
    /// The grace period starts with this call, in case a later system hangs. Only in Early of an advance, which may
    /// rightly have far to go, does it start at the frame's end.
    pub fn stop(&mut self) {
        self.requests.stop = true;
        self.requests.cut |= self.reading.is_step();
        if let Some(owner) = self.owner().filter(|_| !self.is_replay() && !self.requests.defers_grace) {
            owner.stopped_itself();
        }
    }

    /// Changes the loop's speed from the next frame on.
    ///
    /// # Errors
    ///
    /// If `speed` is not from 0 to 10,000.
    pub fn set_speed(&mut self, speed: f64) -> Result<(), Error> {
        Timer::check_speed(speed)?;
        self.requests.speed = true;
        self.requests.context = true;
        self.context().speed = speed;
        Ok(())
    }

    /// Asks an [on-demand](crate::Builder::on_demand) loop for another frame, as soon as the rate allows.
    pub fn request_frame(&mut self) {
        self.requests.frame = true;
    }

    /// Asks an [on-demand](crate::Builder::on_demand) loop for a frame at this simulated time.
    ///
    /// Each system has one wake time, which a later call replaces and `None` cancels. For many, keep a
    /// [`TimerQueue`](crate::TimerQueue) and pass its [`next_due`](crate::TimerQueue::next_due).
    pub fn wake_at(&mut self, elapsed: impl Into<Option<Duration>>) {
        let position = self.position;
        let frame = self.frame;
        let context = self.context();
        let system = context.systems.get(position as usize).map_or(SystemId::NONE, SystemInfo::id);
        context.wakes.set(system, elapsed.into(), frame);
        self.requests.context = true;
    }

    /// How far this frame's end is past the earliest [wake time](Self::wake_at) of an on-demand loop, or zero.
    ///
    /// That loop's time goes on through an outage, so the first frame afterwards can be far past a deadline. A game that
    /// wants to give the time back moves its deadline, in a system that runs before the one that enforces it.
    pub fn overslept(&self) -> Duration {
        self.context.as_ref().map_or(Duration::ZERO, |context| context.overslept)
    }

    /// Starts slow work, such as a save, that does not hold the frame. For work that has an answer, use a
    /// [`Job`](crate::Job).
    ///
    /// The task goes on while the loop is paused. An ending loop waits for it within the grace period, and then
    /// cancels it. Its error or panic is logged, and is no fault. In a replay, it is not started.
    ///
    /// # Errors
    ///
    /// [`Error::Full`] if [`max_tasks`](crate::Builder::max_tasks) are running; [`Error::NoRuntime`] for a hand-made
    /// tick outside a runtime.
    pub fn spawn(&mut self, task: impl Future<Output = Result<(), BoxError>> + Send + 'static) -> Result<(), Error> {
        if self.is_replay() {
            return Ok(());
        }
        match self.owner() {
            Some(owner) => owner.spawn(self.frame, Box::pin(task)),
            None => self.hand_made().spawn(Box::pin(task)),
        }
    }
}

impl Tick {
    #[inline]
    pub(crate) fn lent(
        reading: Reading,
        timer: &Timer,
        position: u32,
        requests: Requests,
        context: Option<Box<TickContext>>,
    ) -> Self {
        Self { reading, frame: timer.frame(), moment: timer.moment(reading.is_step()), position, requests, context }
    }

    pub(super) fn timer_slack(&self) -> TimerSlack {
        self.context.as_ref().map(|context| context.timer_slack).unwrap_or_default()
    }

    fn context(&mut self) -> &mut TickContext {
        self.context.get_or_insert_default()
    }

    pub(crate) fn owner(&self) -> Option<&dyn Owner> {
        self.context.as_ref()?.owner.as_deref()
    }
}

impl fmt::Debug for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tick = f.debug_struct("Tick");
        tick.field("number", &self.number()).field("delta", &self.delta()).field("elapsed", &self.elapsed());
        tick.finish_non_exhaustive()
    }
}
