use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::base::wait::nanos;
use crate::link::observer::Observer;
use crate::link::shared::Shared;
use crate::model::tasks::Tasks;
use crate::{BoxError, EndReason, Error, Rate, Stage, Step, Timer};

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
#[repr(C)] // What every frame touches comes first, to keep it in few cache lines.
pub struct Tick {
    reading: Reading,
    pub(crate) requests: Requests,
    /// The position of the running system in its loop.
    pub(crate) system: u32,
    pub(crate) observer: Option<Box<dyn Observer>>,
    pub(crate) timer: Timer,
    shared: Option<Arc<Shared>>,
    extra: Option<Box<Extra>>,
}

#[derive(Clone, Copy)]
struct Reading {
    number: u64,
    delta_ns: u64,
    elapsed_ns: u64,
    /// Only a step has a constant one.
    step_secs: Option<f64>,
}

/// What the systems of the current frame have asked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Requests {
    pub pause: bool,
    pub stop: bool,
    /// One of the two was asked for in a step.
    pub cut: bool,
    pub frame: bool,
    pub speed: bool,
    /// The system that has just had a fault is not through, and wants to be called again.
    pub rerun: bool,
}

/// What few loops use.
#[derive(Default)]
pub(crate) struct Extra {
    pub speed: f64,
    pub wakes: Vec<Wake>,
    pub tasks: Tasks,
    alphas: Vec<(String, f64)>,
    real_elapsed: Option<Duration>,
}

/// The simulated time at which one system wants to be woken.
pub(crate) struct Wake {
    pub system: u32,
    pub time: Duration,
    /// The frame in which it asked. Only a later frame can be the answer.
    pub asked_in: u64,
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
        if self.shared.is_some() { self.timer.frame() } else { self.reading.number }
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
        self.reading.step_secs.unwrap_or_else(|| self.delta().as_secs_f64())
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
        match &self.shared {
            Some(_) => self.timer.real_elapsed(),
            None => self.extra.as_ref().and_then(|extra| extra.real_elapsed).unwrap_or(self.elapsed()),
        }
    }

    /// The fraction of the schedule's step that is left over at [`elapsed`](Self::elapsed), in `[0, 1)`, for
    /// interpolation; or `None` if there is no such schedule.
    pub fn alpha(&self, schedule: &str) -> Option<f64> {
        match &self.shared {
            Some(_) if self.is_step() => self.timer.step_alpha(schedule),
            Some(_) => self.timer.alpha(schedule),
            None => self.extra.as_ref()?.alphas.iter().rfind(|(name, _)| name == schedule).map(|(_, alpha)| *alpha),
        }
    }

    /// Whether the loop is replaying a recording, so that the system should not send or save again.
    pub fn is_replay(&self) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.is_replay())
    }

    /// Pauses the loop at the end of this frame. In a step, the frame is cut short at this step's due time.
    pub fn pause(&mut self) {
        self.requests.pause = true;
        self.requests.cut |= self.is_step();
    }

    /// Ends the loop after this frame. In a step, the frame is cut short at this step's due time, so the outcome of a
    /// match does not depend on how time was sliced into frames.
    ///
    /// The grace period starts with this call, in case a later system hangs. Only in Early of an advance, which may
    /// rightly have far to go, does it start at the frame's end.
    pub fn stop(&mut self) {
        self.requests.stop = true;
        self.requests.cut |= self.is_step();
        let Some(shared) = self.shared.as_ref().filter(|_| !self.is_replay()) else { return };
        let in_early =
            shared.about.systems.get(self.system as usize).is_some_and(|system| system.place().stage() == Stage::Early);
        if !(in_early && self.timer.is_paused()) {
            shared.end(EndReason::Finished);
        }
    }

    /// Changes the loop's speed from the next frame on.
    ///
    /// # Errors
    ///
    /// If `speed` is not from 0 to 10,000.
    pub fn set_speed(&mut self, speed: f64) -> Result<(), Error> {
        Timer::check_speed(speed)?;
        (self.requests.speed, self.extra().speed) = (true, speed);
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
        let (system, asked_in) = (self.system, self.frame());
        let wakes = &mut self.extra().wakes;
        wakes.retain(|wake| wake.system != system);
        wakes.extend(elapsed.into().map(|time| Wake { system, time, asked_in }));
    }

    /// Starts slow work, such as a save, that does not hold the frame. To answer, it sends to an
    /// [`Input`](crate::Input).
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
        self.extra.get_or_insert_default().tasks.spawn(self.shared.as_deref(), task)
    }
}

/// For unit tests of one system, with no loop.
impl Tick {
    /// A tick with these readings. Its frame is `number`, and its real time is `elapsed`.
    ///
    /// ```
    /// use std::time::Duration;
    /// use frameloop::Tick;
    ///
    /// fn referee(goals: &mut u32, tick: &mut Tick) {
    ///     if *goals == 3 || tick.elapsed() >= Duration::from_secs(90) {
    ///         tick.stop();
    ///     }
    /// }
    ///
    /// let mut tick = Tick::new(90, Duration::from_secs(1), Duration::from_secs(90));
    /// referee(&mut 0, &mut tick);
    /// assert!(tick.is_stop_requested());
    /// ```
    pub fn new(number: u64, delta: Duration, elapsed: Duration) -> Self {
        let reading = Reading { number, delta_ns: nanos(delta), elapsed_ns: nanos(elapsed), step_secs: None };
        let (requests, timer) = (Requests::default(), Timer::new(Rate::hz(60)));
        Self { reading, requests, system: 0, observer: None, timer, shared: None, extra: None }
    }

    /// The tick that a schedule of this rate gives its `number`-th step.
    pub fn step(number: u64, rate: Rate) -> Self {
        let elapsed = rate.periods(number);
        let mut tick = Self::new(number, elapsed - rate.periods(number.saturating_sub(1)), elapsed);
        tick.reading.step_secs = Some(rate.period_secs());
        tick
    }

    /// Sets what [`alpha`](Self::alpha) answers for a schedule.
    #[must_use]
    pub fn with_alpha(mut self, schedule: &str, alpha: f64) -> Self {
        self.extra().alphas.push((schedule.into(), alpha));
        self
    }

    /// Sets what [`real_elapsed`](Self::real_elapsed) answers.
    #[must_use]
    pub fn with_real_elapsed(mut self, real_elapsed: Duration) -> Self {
        self.extra().real_elapsed = Some(real_elapsed);
        self
    }

    /// Whether a system has called [`pause`](Self::pause) in this frame.
    pub fn is_pause_requested(&self) -> bool {
        self.requests.pause
    }

    /// Whether a system has called [`stop`](Self::stop) in this frame.
    pub fn is_stop_requested(&self) -> bool {
        self.requests.stop
    }

    /// What a system has given to [`set_speed`](Self::set_speed) in this frame.
    pub fn requested_speed(&self) -> Option<f64> {
        self.extra.as_ref().filter(|_| self.requests.speed).map(|extra| extra.speed)
    }

    /// The earliest time that a system has given to [`wake_at`](Self::wake_at), and that has not come yet.
    pub fn requested_wake(&self) -> Option<Duration> {
        self.extra.as_ref()?.wakes.iter().map(|wake| wake.time).min()
    }
}

impl Tick {
    pub(crate) fn of_loop(timer: Timer, shared: Arc<Shared>) -> Self {
        Self { timer, shared: Some(shared), ..Self::new(0, Duration::ZERO, Duration::ZERO) }
    }

    pub(crate) fn extra(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    pub(crate) fn extra_if_used(&mut self) -> Option<&mut Extra> {
        self.extra.as_deref_mut()
    }

    #[inline]
    pub(crate) fn is_step(&self) -> bool {
        self.reading.step_secs.is_some()
    }

    #[inline]
    pub(crate) fn show_frame(&mut self) {
        let (delta_ns, elapsed_ns) = (nanos(self.timer.delta()), nanos(self.timer.elapsed()));
        self.reading = Reading { number: self.timer.frame(), delta_ns, elapsed_ns, step_secs: None };
    }

    #[inline]
    pub(crate) fn show_step(&mut self, step: &Step) {
        let (delta_ns, elapsed_ns) = (nanos(step.delta()), nanos(step.elapsed()));
        self.reading = Reading { number: step.number(), delta_ns, elapsed_ns, step_secs: Some(step.delta_secs()) };
    }
}

impl fmt::Debug for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tick = f.debug_struct("Tick");
        tick.field("number", &self.number()).field("delta", &self.delta()).field("elapsed", &self.elapsed());
        tick.finish_non_exhaustive()
    }
}
