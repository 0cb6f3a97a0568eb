//! Where recordings, replays and their kin plug into a loop.

use std::any::Any;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::Sim;
use crate::base::prefetch;
use crate::base::wait::BoxFuture;
use crate::model::{AnyValue, Change, Ending, Error, Fault, Outcome, SystemId, Timer};
use crate::ports::Tap;

/// Says what each frame covers and what each port delivers, in the place of the clock and the senders.
pub(crate) trait Source: Send {
    /// Begins the next frame on the timer, and returns the number of steps after which to cut it short.
    fn begin_frame(&mut self, timer: &mut Timer) -> Result<Option<u64>, Error>;

    /// The next value for this handler, in the frame or step with this number.
    fn deliver(&mut self, handler: SystemId, number: u64) -> Option<Box<AnyValue>>;

    /// The last value was of no use to its handler.
    fn misfit(&mut self) {}

    /// Whether its frames ran at a time when no timer fired before it was due.
    fn has_strict_timers(&self) -> bool {
        false
    }
}

/// Hears everything that moves a simulation. No method may panic, or take long but to look at the state.
pub(crate) trait Listener: Any + Send {
    /// A setting has changed, between frames.
    fn changed(&mut self, _change: &Change) {}

    /// A closure is about to have the state mutably, between frames.
    fn updating(&mut self, _state: &mut AnyValue) {}

    /// It has had it.
    fn updated(&mut self, _state: &mut AnyValue) {}

    /// The loop has gone idle, or is idle no more.
    fn idling_changed(&mut self) {}

    /// The loop is about to go on from an earlier frame than it had reached, in this branch.
    fn branched(&mut self, _branch: u64) {}

    fn frame_began(&mut self, _timer: &Timer) {}

    fn delivered(&mut self, _delivery: &Delivery<'_>) {}

    fn system_ran(&mut self, _system: SystemId, _number: u64, _state: &mut AnyValue) {}

    fn faulted(&mut self, _fault: &Fault) {}

    /// Whether it wants to look at the state that this frame leaves.
    fn wants_review(&self, _timer: &Timer) -> bool {
        false
    }

    /// That look, after the last system. It shows in the loop's costs and health, as a system does.
    fn review(&mut self, _state: &mut AnyValue) {}

    /// Whether this kind of look at the state has proved too slow for an actor's thread.
    fn is_slow(&self, _look: Look) -> bool {
        false
    }

    /// The frame is over, or this fault has ended it half way.
    fn frame_ended(&mut self, _cut_after_steps: Option<u64>, _fault: Option<&Fault>) {}

    /// The loop is between frames again. Returns whether [`past`](Self::past) has changed other than by this frame.
    fn frame_closed(&mut self, _sim: &Sim, _now: Duration) -> bool {
        false
    }

    /// The frames that it can put the loop back to.
    fn past(&self) -> Option<RangeInclusive<u64>> {
        None
    }

    /// What an advance must wait for before it goes on.
    fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// Starts to pass on all that it has heard, and returns the wait for that.
    fn flush(&mut self) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// The loop has ended, and waits for what this returns.
    fn ended(&mut self, _ending: &Ending, _state: &mut AnyValue) -> Option<BoxFuture<'static, ()>> {
        None
    }
}

/// What a port's handler is about to get.
pub(crate) struct Delivery<'a> {
    pub handler: SystemId,
    /// Of the frame or step.
    pub number: u64,
    /// Set for a step input: the player, and the kind of control.
    pub control: Option<(u64, Outcome)>,
    /// A control has one only if it is new.
    pub value: Option<&'a dyn Any>,
}

/// When a listener looks at the state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    /// In `review` and `ended`.
    Review,
    /// In `updating` and `updated`.
    Update,
}

pub(super) struct Seams {
    pub source: Option<Box<dyn Source>>,
    listeners: Vec<Box<dyn Listener>>,
    /// The number of steps after which the source wants this frame cut short, and after which it was.
    pub planned_cut: Option<u64>,
    pub cut_after: Option<u64>,
    /// Whether the frame under way comes from the source.
    pub is_recorded: bool,
    /// The system that is running, and the number of its frame or step.
    running: (SystemId, u64),
}

impl Seams {
    #[inline]
    pub fn prefetch_list(&self) {
        prefetch::value(&*self.listeners);
    }

    #[inline]
    pub fn prefetch_listeners(&self) {
        self.listeners.iter().for_each(|listener| prefetch::bytes(std::ptr::from_ref(&**listener).addr(), 1));
    }

    pub fn tell(&mut self, mut news: impl FnMut(&mut dyn Listener)) {
        self.listeners.iter_mut().for_each(|listener| news(&mut **listener));
    }

    pub fn want_review(&self, timer: &Timer) -> bool {
        self.listeners.iter().any(|listener| listener.wants_review(timer))
    }

    pub fn review(&mut self, timer: &Timer, state: &mut AnyValue) {
        let wanting = self.listeners.iter_mut().filter(|listener| listener.wants_review(timer));
        wanting.for_each(|listener| listener.review(state));
    }

    #[inline]
    pub fn tap(&mut self, system: SystemId, number: u64) -> &mut Self {
        self.running = (system, number);
        self
    }
}

impl Tap for Seams {
    fn is_replay(&self) -> bool {
        self.source.is_some()
    }

    fn recorded(&mut self) -> Option<Box<AnyValue>> {
        self.source.as_mut()?.deliver(self.running.0, self.running.1)
    }

    fn misfit(&mut self) {
        self.source.iter_mut().for_each(|source| source.misfit());
    }

    fn delivered(&mut self, value: &dyn Any) {
        let (handler, number) = self.running;
        self.tell(|listener| listener.delivered(&Delivery { handler, number, control: None, value: Some(value) }));
    }

    fn delivered_control(&mut self, player: u64, outcome: Outcome, value: Option<&dyn Any>) {
        let (handler, number) = self.running;
        self.tell(|listener| {
            listener.delivered(&Delivery { handler, number, control: Some((player, outcome)), value })
        });
    }
}

/// Sources and listeners come and go between frames.
impl Sim {
    #[inline]
    pub fn is_replay(&self) -> bool {
        self.seams.as_ref().is_some_and(|seams| seams.source.is_some())
    }

    /// Puts another source in place, or none to go live, and returns the one before.
    pub fn swap_source(&mut self, source: Option<Box<dyn Source>>) -> Option<Box<dyn Source>> {
        let before = self.with_seams(|seams| std::mem::replace(&mut seams.source, source));
        self.renew_context();
        before
    }

    pub fn add_listener(&mut self, listener: impl Listener) {
        self.with_seams(|seams| seams.listeners.push(Box::new(listener)));
    }

    /// The first listener of this type.
    pub fn listener<L: Listener>(&mut self) -> Option<&mut L> {
        self.seams.as_mut()?.listeners.iter_mut().find_map(|listener| (&mut **listener as &mut dyn Any).downcast_mut())
    }

    /// Takes out the first listener of this type.
    pub fn remove_listener<L: Listener>(&mut self) -> Option<Box<L>> {
        self.with_seams(|seams| {
            let index = seams.listeners.iter().position(|listener| (&**listener as &dyn Any).is::<L>())?;
            (seams.listeners.remove(index) as Box<dyn Any>).downcast().ok()
        })
    }

    /// A loop whose seams are left empty pays nothing for them.
    fn with_seams<R>(&mut self, change: impl FnOnce(&mut Seams) -> R) -> R {
        let seams = self.seams.get_or_insert_with(|| {
            let running = (SystemId::NONE, 0);
            Box::new(Seams {
                source: None,
                listeners: Vec::new(),
                planned_cut: None,
                cut_after: None,
                is_recorded: false,
                running,
            })
        });
        let result = change(seams);
        self.seams.take_if(|seams| seams.source.is_none() && seams.listeners.is_empty());
        result
    }

    /// See [`Listener::frame_closed`].
    pub(super) fn tell_frame_closed(&mut self, now: Duration) -> bool {
        if self.settles {
            self.answer_wakes();
        }
        let Some(mut seams) = self.seams.take() else { return false };
        let mut is_news = false;
        seams.tell(|listener| is_news |= listener.frame_closed(self, now));
        self.seams = Some(seams);
        is_news
    }

    /// See [`Listener::past`].
    pub fn past(&self) -> Option<RangeInclusive<u64>> {
        self.seams.as_ref()?.listeners.iter().find_map(|listener| listener.past())
    }

    /// See [`Listener::is_slow`].
    pub fn has_slow_listener(&self, look: Look) -> bool {
        self.seams.iter().flat_map(|seams| &seams.listeners).any(|listener| listener.is_slow(look))
    }

    /// See [`Listener::backlog`].
    #[inline]
    pub fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        self.seams.as_mut()?.listeners.iter_mut().find_map(|listener| listener.backlog())
    }

    /// See [`Listener::flush`].
    pub fn flush(&mut self) -> Vec<BoxFuture<'static, ()>> {
        let listeners = self.seams.iter_mut().flat_map(|seams| &mut seams.listeners);
        listeners.filter_map(|listener| listener.flush()).collect()
    }

    /// See [`Listener::ended`].
    pub fn tell_end(&mut self, ending: &Ending) -> Vec<BoxFuture<'static, ()>> {
        let (listeners, state) = (self.seams.iter_mut().flat_map(|seams| &mut seams.listeners), self.state.get());
        listeners.filter_map(|listener| listener.ended(ending, state)).collect()
    }
}
