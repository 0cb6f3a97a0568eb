use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::api::launch::Prepared;
use crate::model::ending::{EndHook, EndSave};
use crate::model::place::FIXED;
use crate::model::system::typed;
use crate::{BoxError, CatchUp, Ending, Error, FaultPolicy, Host, Input, Loop, Place, Rate, Root, System, Tick};

/// Long enough for a database write, and well inside the 30 s that orchestrators allow between SIGTERM and SIGKILL.
const DEFAULT_GRACE: Duration = Duration::from_secs(5);

/// Enough for a burst of saves, and few enough that a stalled database shows up as an error, not as growing memory.
const DEFAULT_MAX_TASKS: usize = 64;

/// Describes a loop. Start with [`Loop::builder`], and end with [`spawn`](Self::spawn), which checks it all.
#[must_use = "a builder does nothing until it is spawned"]
pub struct Builder<S> {
    pub(crate) state: S,
    pub(crate) systems: Root<S>,
    pub(crate) settings: Settings,
}

/// All that a builder holds besides the state and the systems.
pub(crate) struct Settings {
    pub name: Option<Arc<str>>,
    pub rate: Rate,
    pub speed: f64,
    pub catch_up: CatchUp,
    pub schedules: Vec<(Arc<str>, Rate)>,
    /// How many schedules had been declared when a system was first placed on "fixed".
    pub fixed_position: Option<usize>,
    pub roots: Vec<Arc<str>>,
    pub stop_at: Option<Duration>,
    pub paused: bool,
    pub on_demand: bool,
    pub needs_presence: bool,
    pub own_thread: bool,
    pub profile: bool,
    pub label_metrics: bool,
    pub on_fault: FaultPolicy,
    pub grace: Duration,
    pub max_tasks: usize,
    pub token: Option<CancellationToken>,
    pub on_end: Vec<EndHook>,
    pub end_save: Option<EndSave>,
    #[cfg(feature = "replay")]
    pub saving: crate::replay::Saving,
}

impl<S: Send + 'static> Builder<S> {
    pub(crate) fn new(state: S) -> Self {
        let settings = Settings {
            name: None,
            rate: Rate::hz(60),
            speed: 1.0,
            catch_up: CatchUp::default(),
            schedules: Vec::new(),
            fixed_position: None,
            roots: Vec::new(),
            stop_at: None,
            paused: false,
            on_demand: false,
            needs_presence: false,
            own_thread: false,
            profile: false,
            label_metrics: false,
            on_fault: FaultPolicy::default(),
            grace: DEFAULT_GRACE,
            max_tasks: DEFAULT_MAX_TASKS,
            token: None,
            on_end: Vec::new(),
            end_save: None,
            #[cfg(feature = "replay")]
            saving: Default::default(),
        };
        Self { state, systems: Root::new(""), settings }
    }

    pub(crate) fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    fn add(mut self, add: impl FnOnce(Root<S>) -> Root<S>) -> Self {
        let before = self.systems.systems.len();
        self.systems = add(self.systems);
        if self.systems.systems[before..].iter().any(|system| system.info.place.schedule() == Some(FIXED)) {
            self.settings.fixed_position.get_or_insert(self.settings.schedules.len());
        }
        self
    }

    /// Names the loop, for logs and for [`Host::find`]. The default is `loop-1`, `loop-2` and so on.
    pub fn name(self, name: impl AsRef<str>) -> Self {
        self.set(|settings| settings.name = Some(name.as_ref().into()))
    }

    /// Sets the frame rate. The default is 60 Hz.
    pub fn rate(self, rate: Rate) -> Self {
        self.set(|settings| settings.rate = rate)
    }

    /// Sets the speed to start at, from 0 to 10,000. The default is 1.
    pub fn speed(self, speed: f64) -> Self {
        self.set(|settings| settings.speed = speed)
    }

    /// Chooses what a late frame does. By default it covers up to 250 ms and drops the rest.
    pub fn catch_up(self, catch_up: CatchUp) -> Self {
        self.set(|settings| settings.catch_up = catch_up)
    }

    /// Declares a schedule. Steps that are due at the same time run in the order declared.
    ///
    /// The schedule "fixed" needs no declaration: it exists, at the builder's rate, from where a system first uses it,
    /// or if there is no other.
    pub fn schedule(self, name: impl AsRef<str>, rate: Rate) -> Self {
        self.set(|settings| settings.schedules.push((name.as_ref().into(), rate)))
    }

    /// Starts the loop paused.
    pub fn paused(self) -> Self {
        self.set(|settings| settings.paused = true)
    }

    /// Ends the loop at exactly this simulated time, as if by [`Tick::stop`]. The frame or advance that would pass it
    /// is cut short there. A restored loop ends at the same time as one that was never saved.
    pub fn stop_at(self, elapsed: Duration) -> Self {
        self.set(|settings| settings.stop_at = Some(elapsed))
    }

    /// Runs frames only when there is something to do, as a turn-based game wants.
    ///
    /// Time passes as usual, but a frame runs only when an input is waiting, one is
    /// [requested](crate::Handle::request_frame), or a time given to [`Tick::wake_at`] or
    /// [`Handle::sleep`](crate::Handle::sleep) has come; and never faster than the rate. Its delta is the whole gap
    /// since the last frame, and nothing counts as dropped.
    pub fn on_demand(self) -> Self {
        self.set(|settings| settings.on_demand = true)
    }

    /// Runs the loop only while someone holds a [`Presence`](crate::Presence).
    ///
    /// When the last one leaves, the loop handles the inputs that it has accepted, and then stands still, time and
    /// all. This is independent of pausing, and an advance ignores it.
    pub fn idle_when_empty(self) -> Self {
        self.set(|settings| settings.needs_presence = true)
    }

    /// Gives the loop a thread and a runtime of its own, so that its systems may block.
    ///
    /// On a host, the loop is listed, counted and shut down with the others. The thread keeps real time, even where
    /// tokio's time is paused, and ends with the loop.
    pub fn own_thread(self) -> Self {
        self.set(|settings| settings.own_thread = true)
    }

    /// Times every system from the first frame on; see [`Handle::profile`](crate::Handle::profile).
    pub fn profiling(self) -> Self {
        self.set(|settings| settings.profile = true)
    }

    /// Adds the label `loop` with this loop's name to its metrics. Each name makes new series, so keep it to a few.
    #[cfg(feature = "metrics")]
    pub fn label_metrics(self) -> Self {
        self.set(|settings| settings.label_metrics = true)
    }

    /// Chooses what a system's panic, error or timeout does. By default it ends the loop.
    pub fn on_fault(self, policy: FaultPolicy) -> Self {
        self.set(|settings| settings.on_fault = policy)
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

    /// Ends the loop when the token is cancelled.
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        self.set(|settings| settings.token = Some(token))
    }

    /// Adds a hook that runs once when the loop ends, after its background tasks and before
    /// [`join`](Loop::join) returns, even if nobody joins.
    ///
    /// The closure takes what it needs from the final state, and returns the future that saves it. If that fails,
    /// panics or outlasts the grace period, it is logged and `join` returns [`Error::EndHook`] with the state. The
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

    /// Adds a system to a [`Stage`](crate::Stage) or to the schedule of that name. Systems in one place run in the
    /// order added. Each needs a name that is unique in the loop.
    pub fn system(
        self,
        place: impl Into<Place>,
        name: impl AsRef<str>,
        system: impl FnMut(&mut S, &mut Tick) + Send + 'static,
    ) -> Self {
        self.add(|systems| systems.system(place, name, system))
    }

    /// Adds a system that can fail. An error is a [`Fault`](crate::Fault).
    ///
    /// `?` converts any error. To use a function that returns another error type, such as anyhow's, wrap it:
    /// `|state, tick| Ok(referee(state, tick)?)`.
    pub fn try_system(
        self,
        place: impl Into<Place>,
        name: impl AsRef<str>,
        system: impl FnMut(&mut S, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Self {
        self.add(|systems| systems.try_system(place, name, system))
    }

    /// Adds a system that can await. The frame waits for it.
    pub fn async_system(self, place: impl Into<Place>, name: impl AsRef<str>, system: impl System<S>) -> Self {
        self.add(|systems| systems.async_system(place, name, system))
    }

    /// Adds a system that can await. A run that takes over `timeout` of real time is cancelled, and is a
    /// [`Fault`](crate::Fault).
    pub fn async_system_with_timeout(
        self,
        place: impl Into<Place>,
        name: impl AsRef<str>,
        timeout: Duration,
        system: impl System<S>,
    ) -> Self {
        self.add(|systems| systems.async_system_with_timeout(place, name, timeout, system))
    }

    /// Adds the one handler of an input, as the system `input:NAME`.
    ///
    /// Each time its place runs, it gets the values that are queued at that moment, in order, and no more.
    pub fn on_input<T: Send + 'static>(
        self,
        place: impl Into<Place>,
        input: &Input<T>,
        handler: impl FnMut(&mut S, T, &mut Tick) + Send + 'static,
    ) -> Self {
        self.add(|systems| systems.on_input(place, input, handler))
    }

    /// Adds an input's handler that can fail. An error is a [`Fault`](crate::Fault), which ends the loop by default, so
    /// answer or ignore a player's bad value rather than fail on it.
    pub fn try_on_input<T: Send + 'static>(
        self,
        place: impl Into<Place>,
        input: &Input<T>,
        handler: impl FnMut(&mut S, T, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Self {
        self.add(|systems| systems.try_on_input(place, input, handler))
    }

    /// Adds a root's systems, which work on the part of the state that `part` picks.
    pub fn mount<T: Send + 'static>(
        mut self,
        root: Root<T>,
        part: impl Fn(&mut S) -> &mut T + Clone + Send + 'static,
    ) -> Self {
        self.settings.roots.push(root.name.clone());
        self.add(|mut systems| {
            systems.systems.extend(root.mounted(part));
            systems
        })
    }

    /// Starts the loop on actors of its own. Its first frame is due one period from now.
    ///
    /// # Errors
    ///
    /// If a system names an unknown schedule, a name is repeated, empty or over 256 bytes, an input is already in use,
    /// a setting is out of range, or there is no tokio runtime with timers. The builder is then dropped, state and all;
    /// its inputs keep their values, and can be used again.
    pub fn spawn(self) -> Result<Loop<S>, Error> {
        Prepared::new(self)?.launch(None)
    }

    /// Starts the loop on a host's shared actors.
    ///
    /// # Errors
    ///
    /// As [`spawn`](Self::spawn); and if the host is full or shut down, or has a loop of this name.
    pub fn spawn_on(self, host: &Host) -> Result<Loop<S>, Error> {
        Prepared::new(self)?.launch(Some(host))
    }
}

/// Names for people who come from react-three-fiber. Like every system, these do not run while the loop is paused.
impl<S: Send + 'static> Builder<S> {
    /// Adds an unnamed system to Early.
    #[deprecated = "use `system(Stage::Early, name, callback)`"]
    pub fn add_effect(self, callback: impl FnMut(&mut S, &mut Tick) + Send + 'static) -> Self {
        self.effect(crate::Stage::Early, callback)
    }

    /// Adds an unnamed system to Late.
    #[deprecated = "use `system(Stage::Late, name, callback)`"]
    pub fn add_after_effect(self, callback: impl FnMut(&mut S, &mut Tick) + Send + 'static) -> Self {
        self.effect(crate::Stage::Late, callback)
    }

    /// Adds an unnamed system to After.
    #[deprecated = "use `system(Stage::After, name, callback)`"]
    pub fn add_tail(self, callback: impl FnMut(&mut S, &mut Tick) + Send + 'static) -> Self {
        self.effect(crate::Stage::After, callback)
    }

    fn effect(self, stage: crate::Stage, callback: impl FnMut(&mut S, &mut Tick) + Send + 'static) -> Self {
        let name = format!("effect:{}", self.systems.systems.len() + 1);
        self.system(stage, name, callback)
    }
}

impl<S> fmt::Debug for Builder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { name, rate, schedules, .. } = &self.settings;
        let mut builder = f.debug_struct("Builder");
        builder.field("name", name).field("rate", rate).field("schedules", schedules).finish_non_exhaustive()
    }
}
