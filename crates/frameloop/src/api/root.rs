use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::systems::{common_system_methods, further_system_methods};
use crate::model::{BoxError, Control, FIXED, JobError, Place, SendFn, Stage, System, SystemInfo, Tick, typed};
use crate::ports::{Input, Job, Output, Port, StepInput};
use crate::sim::{Condition, Declared, Ordering, Rules, Run};

/// A named group of systems with a state type of its own, which [`Builder::mount`](crate::Builder::mount) puts on a
/// part of a loop's state.
///
/// A root has no settings: it follows the loop's timer, pause and rates, and its systems name the loop's schedules.
/// They are called `root/system`, so one plug-in can be mounted twice under two names. Each stage finishes for all
/// roots before the next begins.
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
    pub(super) rules: RootRules,
    state: PhantomData<fn(S)>,
}

/// What a root adds to its loop's rules.
#[derive(Default)]
pub(super) struct RootRules {
    orderings: Vec<Ordering>,
    pub conditions: Vec<Condition>,
    pub outputs: Vec<Arc<dyn Port>>,
}

impl<S: Send + 'static> Root<S> {
    /// A root with no systems. Its closures need to know the state's type, so write `Root::<Bank>::new("bank")`.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self { name: name.as_ref().into(), systems: Vec::new(), rules: RootRules::default(), state: PhantomData }
    }

    /// Runs this root's systems after those of the root, or the system, of this name, in each place that they share.
    ///
    /// The root moves no further than it must, and all else keeps the order in which it was added.
    /// [`spawn`](crate::Builder::spawn) refuses an unknown name or a cycle, and names it.
    pub fn after(self, name: impl AsRef<str>) -> Self {
        self.order(name.as_ref(), false)
    }

    /// Like [`after`](Self::after), the other way round.
    pub fn before(self, name: impl AsRef<str>) -> Self {
        self.order(name.as_ref(), true)
    }

    fn order(mut self, other: &str, is_before: bool) -> Self {
        self.rules.orderings.push(Ordering { root: self.name.clone(), other: other.into(), is_before });
        self
    }

    pub(super) fn declare(mut self, system: Declared) -> Self {
        self.systems.push(system);
        self
    }

    /// Adds the root to a loop's rules, and returns its systems under their full names, over the whole state `W`.
    pub(super) fn mount<W: 'static>(
        self,
        rules: &mut Rules,
        fixed: &str,
        part: impl Fn(&mut W) -> &mut S + Clone + Send + 'static,
    ) -> Vec<Declared> {
        let Self { name: root, systems, rules: RootRules { orderings, conditions, outputs }, .. } = self;
        let is_system = |name: &str| systems.iter().any(|system| system.info.name() == name);
        for Condition { name, holds } in conditions {
            let name = if name == root && !is_system(&name) { name } else { format!("{root}/{name}").into() };
            let part = part.clone();
            rules.conditions.push(Condition { name, holds: Box::new(move |state| holds(part(typed(state)))) });
        }
        rules.roots.push(root.clone());
        rules.orderings.extend(orderings);
        rules.outputs.extend(outputs);

        let mounted = |system: Declared| {
            let place = system.info.place();
            let place = if place.schedule() == Some(FIXED) { fixed.into() } else { place.clone() };
            let info = SystemInfo::new(&format!("{root}/{}", system.info.name()), place, Some(root.clone()));
            Declared { info, run: system.run.through(part.clone()), ..system }
        };
        systems.into_iter().map(mounted).collect()
    }
}

/// # Adding systems
///
/// These are as on a [`Builder`](crate::Builder).
impl<S: Send + 'static> Root<S> {
    common_system_methods!();

    further_system_methods!();
}

impl<S> fmt::Debug for Root<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Root").field("name", &self.name).finish_non_exhaustive()
    }
}
