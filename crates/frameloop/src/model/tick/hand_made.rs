use std::time::Duration;

use frameloop_core::Moment;

use super::{Reading, Requests, Tick};
use crate::base::time::nanos;
use crate::base::wait::BoxFuture;
use crate::model::{BoxError, Error, Rate, Tasks};

/// What a tick that no loop made has in place of one.
#[derive(Default)]
pub(super) struct HandMade {
    alphas: Vec<(String, f64)>,
    tasks: Tasks,
}

impl HandMade {
    pub fn alpha(&self, schedule: &str) -> Option<f64> {
        self.alphas.iter().rfind(|(name, _)| name == schedule).map(|(_, alpha)| *alpha)
    }

    pub fn spawn(&mut self, task: BoxFuture<'static, Result<(), BoxError>>) -> Result<(), Error> {
        self.tasks.running();
        self.tasks.spawn(&Tasks::runtime()?, None, 0, task);
        Ok(())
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
        let delta_ns = nanos(delta);
        let elapsed_ns = nanos(elapsed);
        let reading = Reading { number, delta_ns, elapsed_ns, real_elapsed_ns: elapsed_ns, step_secs: 0.0 };
        let position = u32::MAX;
        let requests = Requests::default();
        Self { reading, frame: number, moment: Moment::ZERO, position, requests, context: None }
    }

    /// The tick that a schedule of this rate gives its `number`-th step.
    pub fn step(number: u64, rate: Rate) -> Self {
        let elapsed = rate.periods(number);
        let mut tick = Self::new(number, elapsed - rate.periods(number.saturating_sub(1)), elapsed);
        tick.reading.step_secs = rate.period_secs();
        tick
    }

    /// Sets what [`alpha`](Self::alpha) answers for a schedule.
    #[must_use]
    pub fn with_alpha(mut self, schedule: &str, alpha: f64) -> Self {
        self.hand_made().alphas.push((schedule.into(), alpha));
        self
    }

    /// Sets what [`real_elapsed`](Self::real_elapsed) answers.
    #[must_use]
    pub fn with_real_elapsed(mut self, real_elapsed: Duration) -> Self {
        self.reading.real_elapsed_ns = nanos(real_elapsed);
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
        self.context.as_ref().filter(|_| self.requests.speed).map(|context| context.speed)
    }

    /// The earliest time that a system has given to [`wake_at`](Self::wake_at), and that has not come yet.
    pub fn requested_wake(&self) -> Option<Duration> {
        self.context.as_ref()?.wakes.earliest()
    }

    pub(super) fn hand_made(&mut self) -> &mut HandMade {
        self.context().hand_made.get_or_insert_default()
    }
}
