use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::model::SystemInfo;
use crate::sim::Declared;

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
    pub(super) name: Arc<str>,
    systems: Vec<Declared>,
    state: PhantomData<fn(S)>,
}

impl<S: Send + 'static> Root<S> {
    /// A root with no systems. Its closures need to know the state's type, so write `Root::<Bank>::new("bank")`.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self { name: name.as_ref().into(), systems: Vec::new(), state: PhantomData }
    }

    pub(super) fn declare(mut self, system: Declared) -> Self {
        self.systems.push(system);
        self
    }

    /// The root's systems, under their full names, as systems over the whole state `W`.
    pub(super) fn mounted<W: 'static>(
        self,
        part: impl Fn(&mut W) -> &mut S + Clone + Send + 'static,
    ) -> impl Iterator<Item = Declared> {
        self.systems.into_iter().map(move |Declared { info, run, port }| {
            let name = format!("{}/{}", self.name, info.name());
            let info = SystemInfo::new(&name, info.place().clone(), Some(self.name.clone()));
            Declared { info, run: run.through(part.clone()), port }
        })
    }
}

impl<S> fmt::Debug for Root<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Root").field("name", &self.name).finish_non_exhaustive()
    }
}
