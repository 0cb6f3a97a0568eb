//! The ways to add a system, which [`Builder`](super::Builder) and [`Root`](super::Root) both offer.

use std::time::Duration;

use super::{Builder, Root};
use crate::model::{BoxError, Place, System, Tick};
use crate::ports::Input;
use crate::sim::{Declared, Run};

/// They are inherent methods of both, and not a trait's, so that users need no import. Each ends in `declare`.
macro_rules! system_methods {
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

        /// Adds a system that can await. The frame waits for it.
        pub fn async_system(self, place: impl Into<Place>, name: impl AsRef<str>, system: impl System<S>) -> Self {
            self.declare(Declared::new(place.into(), name.as_ref(), Run::awaited(system, None)))
        }

        /// Like [`async_system`](Self::async_system), for an async closure whose arguments have no types written out.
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
        pub fn async_fn<F>(self, place: impl Into<Place>, name: impl AsRef<str>, system: F) -> Self
        where
            F: AsyncFn(&mut S, &mut Tick) -> Result<(), BoxError> + System<S>,
        {
            self.async_system(place, name, system)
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
    };
}

/// Adding systems.
impl<S: Send + 'static> Builder<S> {
    system_methods!();
}

/// Adding systems, as to a [`Builder`].
impl<S: Send + 'static> Root<S> {
    system_methods!();
}
