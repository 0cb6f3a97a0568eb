use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use crate::model::system::{Declared, Run, typed};
use crate::ports::input::Queue;
use crate::{BoxError, Cause, Input, Place, System, SystemInfo, Tick};

/// A named group of systems with a state type of its own, which [`Builder::mount`](crate::Builder::mount) puts on a
/// part of a loop's state.
///
/// A root has no settings: it follows the loop's timer, pause and rates, and its systems name the loop's schedules.
/// They are called `root/system`, so one plug-in can be mounted twice under two names.
///
/// ```
/// use frameloop::{Loop, Root, Stage};
///
/// struct Server { lobby: u64, dungeon: u64 }
///
/// fn frame_counter(name: &str) -> Root<u64> {
///     Root::new(name).system(Stage::Late, "count", |frames, _| *frames += 1)
/// }
///
/// let builder = Loop::builder(Server { lobby: 0, dungeon: 0 })
///     .mount(frame_counter("lobby"), |server| &mut server.lobby)
///     .mount(frame_counter("dungeon"), |server| &mut server.dungeon);
/// ```
#[must_use = "a root does nothing until it is mounted"]
pub struct Root<S> {
    pub(crate) name: Arc<str>,
    pub(crate) systems: Vec<Declared>,
    state: PhantomData<fn(S)>,
}

impl<S: Send + 'static> Root<S> {
    /// A root with no systems. Its closures need to know the state's type, so write `Root::<Bank>::new("bank")`.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self { name: name.as_ref().into(), systems: Vec::new(), state: PhantomData }
    }

    /// Adds a system, as [`Builder::system`](crate::Builder::system) does.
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

    /// Adds a system that can fail, as [`Builder::try_system`](crate::Builder::try_system) does.
    pub fn try_system(
        self,
        place: impl Into<Place>,
        name: impl AsRef<str>,
        mut system: impl FnMut(&mut S, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Self {
        let run = Run::Sync(Box::new(move |state, tick| {
            system(typed(state), tick).map_err(|error| Box::new(Cause::from_error(error)))
        }));
        self.add(place.into(), name.as_ref(), run, None)
    }

    /// Adds a system that can await, as [`Builder::async_system`](crate::Builder::async_system) does.
    pub fn async_system(self, place: impl Into<Place>, name: impl AsRef<str>, system: impl System<S>) -> Self {
        self.add(place.into(), name.as_ref(), Run::from_system(system, None), None)
    }

    /// Adds a system that can await for a limited time, as
    /// [`Builder::async_system_with_timeout`](crate::Builder::async_system_with_timeout) does.
    pub fn async_system_with_timeout(
        self,
        place: impl Into<Place>,
        name: impl AsRef<str>,
        timeout: Duration,
        system: impl System<S>,
    ) -> Self {
        self.add(place.into(), name.as_ref(), Run::from_system(system, Some(timeout)), None)
    }

    /// Handles an input, as [`Builder::on_input`](crate::Builder::on_input) does.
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

    /// Handles an input with a handler that can fail, as [`Builder::try_on_input`](crate::Builder::try_on_input) does.
    pub fn try_on_input<T: Send + 'static>(
        self,
        place: impl Into<Place>,
        input: &Input<T>,
        handler: impl FnMut(&mut S, T, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Self {
        let name = format!("input:{}", input.name());
        self.add(place.into(), &name, input.handled_by(handler), Some(input.queue()))
    }

    fn add(mut self, place: Place, name: &str, run: Run, input: Option<Arc<dyn Queue>>) -> Self {
        self.systems.push(Declared { info: SystemInfo { name: name.into(), place, root: None }, run, input });
        self
    }

    /// The root's systems, under their full names, as systems over the whole state `W`.
    pub(crate) fn mounted<W: 'static>(
        self,
        part: impl Fn(&mut W) -> &mut S + Clone + Send + 'static,
    ) -> impl Iterator<Item = Declared> {
        self.systems.into_iter().map(move |Declared { info, run, input }| {
            let name = format!("{}/{}", self.name, info.name).into();
            let info = SystemInfo { name, place: info.place, root: Some(self.name.clone()) };
            Declared { info, run: run.through(part.clone()), input }
        })
    }
}

impl<S> fmt::Debug for Root<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Root").field("name", &self.name).finish_non_exhaustive()
    }
}
