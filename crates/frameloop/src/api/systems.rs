//! The ways to add a system, which [`Builder`](super::Builder) and [`Root`](super::Root) both offer.
//!
//! They are inherent methods of both, and not a trait's, so that users need no import.

macro_rules! common_system_methods {
    () => {
        /// Adds a system to a [`Stage`](crate::Stage) or to the schedule of that name. Systems in one place run in the
        /// order added. Each needs a name that is unique in the loop.
        pub fn system(
            self,
            place: impl Into<Place>,
            name: impl AsRef<str>,
            mut system: impl FnMut(&mut S, &mut Tick) + Send + 'static,
        ) -> Self {
            self.try_system(place, name, move |state, tick| {
                system(state, tick);
                Ok(())
            })
        }

        /// Adds an async closure as a system. The frame waits for it.
        ///
        /// The closure is cloned for each run, so let it capture handles, such as a sender or an `Arc`, and keep what
        /// changes in the state.
        ///
        /// ```
        /// # let (scores, _) = tokio::sync::mpsc::channel(1);
        /// let builder = frameloop::Loop::builder(0_u64).async_fn("fixed", "report", async move |score, tick| {
        ///     *score += tick.number();
        ///     Ok(scores.send(*score).await?)
        /// });
        /// ```
        ///
        /// What it holds across an await must be `Send`:
        ///
        /// ```compile_fail
        /// let builder = frameloop::Loop::builder(0_u64).async_fn("fixed", "report", async |score, _| {
        ///     let shared = std::rc::Rc::new(*score);
        ///     tokio::task::yield_now().await;
        ///     *score += *shared;
        ///     Ok(())
        /// });
        /// ```
        pub fn async_fn<F>(self, place: impl Into<Place>, name: impl AsRef<str>, system: F) -> Self
        where
            // `System<S>` would say the same, but hide from the compiler's message which value is not `Send`.
            F: AsyncFn(&mut S, &mut Tick) -> Result<(), BoxError> + for<'a> SendFn<'a, S> + Clone + Send + 'static,
        {
            self.async_system(place, name, system)
        }

        /// Adds the one handler of an input, as the system `input:NAME`.
        ///
        /// Each time its place runs, it gets the values that are queued at that moment, in order, and no more.
        pub fn on_input<T: Send + 'static>(
            self,
            place: impl Into<Place>,
            input: &Input<T>,
            mut handler: impl FnMut(&mut S, T, &mut Tick) + Send + 'static,
        ) -> Self {
            self.try_on_input(place, input, move |state, value, tick| {
                handler(state, value, tick);
                Ok(())
            })
        }

        /// Adds a system that shows the state to the outside, so that viewers see the truth in a pause too.
        ///
        /// It runs at the end of After in each live frame, and once whenever the state is set in another way: in
        /// [`spawn`](crate::Builder::spawn), after [`update`](crate::Handle::update) or a rewind, and where a replay's run or seek stops.
        /// It has run by the time that call answers. Between frames, its tick is that of the last frame. A panic in it
        /// is a [`Fault`](crate::Fault). After a fault that ends the loop, it does not run, in a replay either.
        pub fn publish(self, name: impl AsRef<str>, mut publisher: impl FnMut(&S, &Tick) + Send + 'static) -> Self {
            let run = Run::call(move |state: &mut S, tick| {
                publisher(state, tick);
                Ok(())
            });
            self.declare(Declared { is_publisher: true, ..Declared::new(Stage::After.into(), name.as_ref(), run) })
        }
    };
}
pub(super) use common_system_methods;

macro_rules! further_system_methods {
    () => {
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
            self.declare(Declared::new(place.into(), name.as_ref(), Run::call(system)))
        }

        /// Adds an `async fn`, or a type that implements [`System`]. The frame waits for it.
        pub fn async_system(self, place: impl Into<Place>, name: impl AsRef<str>, system: impl System<S>) -> Self {
            self.declare(Declared::new(place.into(), name.as_ref(), Run::awaited(system, None)))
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
            self.declare(Declared::new(place.into(), name.as_ref(), Run::awaited(system, Some(timeout))))
        }

        /// Adds an input's handler that can fail. An error is a [`Fault`](crate::Fault), which ends the loop by default, so
        /// answer or ignore a player's bad value rather than fail on it.
        pub fn try_on_input<T: Send + 'static>(
            self,
            place: impl Into<Place>,
            input: &Input<T>,
            handler: impl FnMut(&mut S, T, &mut Tick) -> Result<(), BoxError> + Send + 'static,
        ) -> Self {
            self.declare(Declared::handler(place.into(), input.port(), input.handled_by(handler)))
        }

        /// Adds the one handler of a step input, as the system `controls:NAME`, to the schedule whose steps its values
        /// are addressed to. [`spawn`](crate::Builder::spawn) refuses Early, Late and After.
        ///
        /// Each step calls it with the player's number and the [`Control`] of each seat, in the order of those numbers.
        pub fn on_step_input<T: Clone + Send + 'static>(
            self,
            schedule: impl Into<Place>,
            controls: &StepInput<T>,
            mut handler: impl FnMut(&mut S, u64, Control<T>, &mut Tick) + Send + 'static,
        ) -> Self {
            self.try_on_step_input(schedule, controls, move |state, player, control, tick| {
                handler(state, player, control, tick);
                Ok(())
            })
        }

        /// Adds a step input's handler that can fail. An error is a [`Fault`](crate::Fault).
        pub fn try_on_step_input<T: Clone + Send + 'static>(
            self,
            schedule: impl Into<Place>,
            controls: &StepInput<T>,
            handler: impl FnMut(&mut S, u64, Control<T>, &mut Tick) -> Result<(), BoxError> + Send + 'static,
        ) -> Self {
            self.declare(Declared::handler(schedule.into(), controls.port(), controls.handled_by(handler)))
        }

        /// Adds the one handler of a job's answers, as the system `answer:NAME`. It gets each with its request.
        ///
        /// Each time its place runs, it gets the answers that have come by then, in the order in which they came.
        pub fn on_answer<Q: Clone + Send + 'static, A: Send + 'static>(
            self,
            place: impl Into<Place>,
            job: &Job<Q, A>,
            mut handler: impl FnMut(&mut S, Q, Result<A, JobError>, &mut Tick) + Send + 'static,
        ) -> Self {
            self.try_on_answer(place, job, move |state, request, answer, tick| {
                handler(state, request, answer, tick);
                Ok(())
            })
        }

        /// Adds a job's handler that can fail. An error is a [`Fault`](crate::Fault).
        pub fn try_on_answer<Q: Clone + Send + 'static, A: Send + 'static>(
            self,
            place: impl Into<Place>,
            job: &Job<Q, A>,
            handler: impl FnMut(&mut S, Q, Result<A, JobError>, &mut Tick) -> Result<(), BoxError> + Send + 'static,
        ) -> Self {
            self.declare(Declared::handler(place.into(), job.port(), job.handled_by(handler)))
        }

        /// Declares an output that the systems send to.
        pub fn output<T: Send + 'static>(mut self, output: &Output<T>) -> Self {
            self.rules.outputs.push(output.port());
            self
        }

        /// Lets the system, or all systems of the root, of this name run only while the condition holds. Inside a root,
        /// give a system's short name, or the root's own. [`spawn`](crate::Builder::spawn) refuses an unknown name.
        ///
        /// It is asked before each run of each system, so a phase changes on the very step, and all of a system's
        /// conditions must hold. It may be asked between frames too, so let it depend on the state alone.
        ///
        /// For the handler of an input or a job, it is asked before each value. The values that it holds back keep
        /// waiting, and neither wake an on-demand loop nor keep an empty loop from idling. For the handler of a step
        /// input, it is asked once in each step, and the values for a step that it holds back are dropped.
        pub fn run_if(mut self, name: impl AsRef<str>, condition: impl Fn(&S) -> bool + Send + 'static) -> Self {
            let holds = Box::new(move |state: &mut _| condition(typed(state)));
            self.rules.conditions.push(Condition { name: name.as_ref().into(), holds });
            self
        }
    };
}
pub(super) use further_system_methods;
