//! Systems without the state's type.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use crate::base::wait::BoxFuture;
use crate::model::{AnyValue, BoxError, Cause, Place, PortKind, System, SystemInfo, Tick, typed};
use crate::ports::{Handler, Port};

/// A system as it was added to a builder.
pub(crate) struct Declared {
    pub info: SystemInfo,
    pub run: Run,
    /// The port that it handles, if any.
    pub port: Option<Arc<dyn Port>>,
    pub is_publisher: bool,
}

impl Declared {
    pub fn new(place: Place, name: &str, run: Run) -> Self {
        Self { info: SystemInfo::new(name, place, None), run, port: None, is_publisher: false }
    }

    pub fn handler(place: Place, port: Arc<dyn Port>, handler: Handler) -> Self {
        let prefix = match port.base().kind {
            PortKind::Job => "answer",
            PortKind::StepInput => "controls",
            PortKind::Input | PortKind::Output => "input",
        };
        let name = format!("{prefix}:{}", port.name());
        Self { port: Some(port), ..Self::new(place, &name, Run::Call(handler)) }
    }
}

pub(crate) enum Run {
    Call(Handler),
    Await(Box<Awaited>),
}

pub(crate) struct Awaited {
    pub(super) system: Box<dyn AnySystem>,
    pub(super) timeout: Option<Duration>,
}

pub(super) trait AnySystem: Send {
    fn run<'a>(&'a mut self, state: &'a mut AnyValue, tick: &'a mut Tick) -> BoxFuture<'a, Result<(), BoxError>>;
}

impl Run {
    pub fn call<S: 'static>(
        mut system: impl FnMut(&mut S, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Self {
        Self::Call(Box::new(move |state, tick, _| Ok(system(typed(state), tick).map_err(Cause::from_error)?)))
    }

    pub fn awaited<S: 'static>(system: impl System<S>, timeout: Option<Duration>) -> Self {
        Self::Await(Box::new(Awaited { system: Box::new(Typed(system, PhantomData)), timeout }))
    }

    /// Turns a system over a part of `S` into one over `S`.
    pub fn through<S: 'static, T: Send + 'static>(self, part: impl Fn(&mut S) -> &mut T + Send + 'static) -> Self {
        match self {
            Self::Call(mut run) => Self::Call(Box::new(move |state, tick, feed| {
                // A panic in `part` takes no value, so it must end the handler's run, or that would never end.
                let until = feed.until.take();
                let part = part(typed(state));
                *feed.until = until;
                run(part, tick, feed)
            })),
            Self::Await(run) => {
                let system = Box::new(Mounted { system: run.system, part, types: PhantomData });
                Self::Await(Box::new(Awaited { system, timeout: run.timeout }))
            }
        }
    }
}

struct Typed<Y, S>(Y, PhantomData<fn(S)>);

impl<S: 'static, Y: System<S>> AnySystem for Typed<Y, S> {
    fn run<'a>(&'a mut self, state: &'a mut AnyValue, tick: &'a mut Tick) -> BoxFuture<'a, Result<(), BoxError>> {
        self.0.run(typed(state), tick)
    }
}

struct Mounted<F, S, T> {
    system: Box<dyn AnySystem>,
    part: F,
    types: PhantomData<fn(S, T)>,
}

impl<S: 'static, T: Send + 'static, F: Fn(&mut S) -> &mut T + Send> AnySystem for Mounted<F, S, T> {
    fn run<'a>(&'a mut self, state: &'a mut AnyValue, tick: &'a mut Tick) -> BoxFuture<'a, Result<(), BoxError>> {
        self.system.run((self.part)(typed(state)), tick)
    }
}
