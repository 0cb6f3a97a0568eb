//! Where recordings, replays and their kin plug into a loop.

use std::any::Any;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::Sim;
use crate::base::prefetch;
use crate::base::wait::BoxFuture;
use crate::model::{AnyValue, Change, Ending, Error, Fault, SeatOutcome, SystemId, Timer, TimerSlack};
use crate::ports::Tap;

/// Hears everything that moves a simulation. It must not panic, and may be slow only for `Updating` and `Updated`.
pub(crate) trait Listener: Any + Send {
    fn hear(&mut self, event: &mut SimEvent<'_>);

    /// The loop has ended, and waits for what this returns.
    fn ended(&mut self, _ending: &Ending, _state: &mut AnyValue) -> Option<BoxFuture<'static, ()>> {
        None
    }
}

/// What a [`Listener`] hears.
pub(crate) enum SimEvent<'a> {
    /// A setting has changed, between frames.
    Changed(&'a Change),
    /// A closure is about to change the state, between frames.
    Updating(&'a mut AnyValue),
    /// It has done so.
    Updated(&'a mut AnyValue),
    /// The loop has gone idle, or is idle no more.
    IdlingChanged,
    /// The loop is about to go on from an earlier frame than it had reached, in this branch.
    Branched(u64),
    FrameBegan(&'a Timer),
    Delivered(Delivery<'a>),
    SystemRan {
        system: SystemId,
        number: u64,
        state: &'a mut AnyValue,
    },
    Faulted(&'a Fault),
    /// The frame is over, or this fault has ended it half way.
    FrameEnded {
        cut_after_steps: Option<u64>,
        fault: Option<&'a Fault>,
    },
}

/// Looks at the whole state after the last system of some frames, to take a checksum or a keyframe. That shows in the loop's
/// costs and health, as a system does.
pub(crate) trait Reviewer: Listener {
    /// Whether it wants to look at the state that the frame under way leaves.
    fn wants_review(&self) -> bool;

    fn review(&mut self, state: &mut AnyValue);

    /// Whether this kind of look at the state has proved too slow for an actor's thread.
    fn is_slow(&self, look: Look) -> bool;
}

/// Says what each frame covers and what each port delivers, in the place of the clock and the senders. It reviews the state to
/// compare it with its recording.
pub(crate) trait Source: Reviewer {
    /// Begins the next frame on the timer, and returns the number of steps after which to cut it short.
    fn begin_frame(&mut self, timer: &mut Timer) -> Result<Option<u64>, Error>;

    /// The next value for this handler, in the frame or step with this number.
    fn deliver(&mut self, handler: SystemId, number: u64) -> Option<Box<AnyValue>>;

    /// The last value was of no use to its handler.
    fn misfit(&mut self) {}

    /// A publisher has met a fatal fault between frames. Says whether the loop is to stand at it, rather than end.
    fn stands_at(&mut self, _fault: &Fault) -> bool {
        false
    }

    /// How early timers fired when its frames first ran.
    fn timer_slack(&self) -> TimerSlack {
        TimerSlack::default()
    }
}

/// Keeps what it hears, in a file or in memory. A loop has none while it has a source.
pub(crate) trait Archive: Reviewer {
    /// The loop is between frames again. Returns whether [`past`](Self::past) has changed other than by this frame.
    fn frame_closed(&mut self, sim: &Sim, now: Duration) -> bool;

    /// The frames that it can put the loop back to.
    fn past(&self) -> Option<RangeInclusive<u64>>;

    /// What an advance must wait for before it goes on.
    fn backlog(&mut self) -> Option<BoxFuture<'static, ()>>;

    /// Starts to write out all that it has heard, and returns the wait for that.
    fn flush(&mut self) -> Option<BoxFuture<'static, ()>>;
}

/// What a port's handler is about to get.
pub(crate) struct Delivery<'a> {
    pub handler: SystemId,
    /// Of the frame or step.
    pub number: u64,
    /// Set for a step input.
    pub control: Option<SeatOutcome>,
    /// A control has one only if it is new.
    pub value: Option<&'a dyn Any>,
}

/// When a reviewer looks at the state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    /// In `review` and `ended`.
    Review,
    /// Before and after an update.
    Update,
}

pub(super) struct Seams {
    pub source: Option<Box<dyn Source>>,
    archive: Option<Box<dyn Archive>>,
    listeners: Vec<Box<dyn Listener>>,
    /// The number of steps after which the source wants this frame cut short, and after which it was.
    pub planned_cut: Option<u64>,
    pub cut_after: Option<u64>,
    /// Whether the frame under way comes from the source.
    pub is_recorded: bool,
    /// The system that is running, and the number of its frame or step.
    system: SystemId,
    number: u64,
}

impl Seams {
    #[inline]
    pub fn prefetch_parts(&self) {
        prefetch::value(&*self.listeners);
        if let Some(archive) = &self.archive {
            prefetch::bytes(std::ptr::from_ref(&**archive).addr(), 1);
        }
    }

    #[inline]
    pub fn prefetch_listeners(&self) {
        for listener in &self.listeners {
            prefetch::bytes(std::ptr::from_ref(&**listener).addr(), 1);
        }
    }

    #[inline]
    pub fn tell(&mut self, mut event: SimEvent<'_>) {
        if let Some(reviewer) = self.reviewer_mut() {
            reviewer.hear(&mut event);
        }
        for listener in &mut self.listeners {
            listener.hear(&mut event);
        }
    }

    #[inline]
    fn reviewer(&self) -> Option<&dyn Reviewer> {
        match &self.source {
            Some(source) => Some(&**source),
            None => Some(self.archive.as_deref()?),
        }
    }

    #[inline]
    fn reviewer_mut(&mut self) -> Option<&mut dyn Reviewer> {
        match &mut self.source {
            Some(source) => Some(&mut **source),
            None => Some(self.archive.as_deref_mut()?),
        }
    }

    pub fn want_review(&self) -> bool {
        self.reviewer().is_some_and(Reviewer::wants_review)
    }

    pub fn review(&mut self, state: &mut AnyValue) {
        if let Some(reviewer) = self.reviewer_mut() {
            reviewer.review(state);
        }
    }

    #[inline]
    pub fn tap(&mut self, system: SystemId, number: u64) -> &mut Self {
        self.system = system;
        self.number = number;
        self
    }
}

impl Tap for Seams {
    fn is_replay(&self) -> bool {
        self.source.is_some()
    }

    fn recorded(&mut self) -> Option<Box<AnyValue>> {
        self.source.as_mut()?.deliver(self.system, self.number)
    }

    fn misfit(&mut self) {
        if let Some(source) = &mut self.source {
            source.misfit();
        }
    }

    fn delivered(&mut self, control: Option<SeatOutcome>, value: Option<&dyn Any>) {
        self.tell(SimEvent::Delivered(Delivery { handler: self.system, number: self.number, control, value }));
    }
}

/// Sources, archives and listeners come and go between frames.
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

    pub fn set_archive(&mut self, archive: Box<dyn Archive>) {
        self.with_seams(|seams| seams.archive = Some(archive));
    }

    /// The archive, if it is of this type.
    pub fn archive<A: Archive>(&mut self) -> Option<&mut A> {
        (self.seams.as_mut()?.archive.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Takes the archive out, if it is of this type.
    pub fn take_archive<A: Archive>(&mut self) -> Option<Box<A>> {
        self.archive::<A>()?;
        (self.with_seams(|seams| seams.archive.take())? as Box<dyn Any>).downcast().ok()
    }

    pub fn add_listener(&mut self, listener: impl Listener) {
        self.with_seams(|seams| seams.listeners.push(Box::new(listener)));
    }

    /// The first listener of this type.
    pub fn listener<L: Listener>(&mut self) -> Option<&mut L> {
        self.seams.as_mut()?.listeners.iter_mut().find_map(|listener| (&mut **listener as &mut dyn Any).downcast_mut())
    }

    /// A loop whose seams are left empty pays nothing for them.
    fn with_seams<R>(&mut self, change: impl FnOnce(&mut Seams) -> R) -> R {
        let seams = self.seams.get_or_insert_with(|| {
            Box::new(Seams {
                source: None,
                archive: None,
                listeners: Vec::new(),
                planned_cut: None,
                cut_after: None,
                is_recorded: false,
                system: SystemId::NONE,
                number: 0,
            })
        });
        let result = change(seams);
        self.seams.take_if(|seams| seams.reviewer().is_none() && seams.listeners.is_empty());
        result
    }

    pub(super) fn tell(&mut self, event: SimEvent<'_>) {
        if let Some(seams) = &mut self.seams {
            seams.tell(event);
        }
    }

    /// See [`Archive::frame_closed`].
    pub(super) fn tell_frame_closed(&mut self, now: Duration) -> bool {
        if self.settles {
            self.answer_wakes();
        }
        let Some(mut seams) = self.seams.take() else { return false };
        let is_news = seams.archive.as_mut().is_some_and(|archive| archive.frame_closed(self, now));
        self.seams = Some(seams);
        is_news
    }

    /// See [`Archive::past`].
    pub fn past(&self) -> Option<RangeInclusive<u64>> {
        self.seams.as_ref()?.archive.as_ref()?.past()
    }

    /// See [`Reviewer::is_slow`].
    pub fn is_slow(&self, look: Look) -> bool {
        self.seams.as_ref().and_then(|seams| seams.reviewer()).is_some_and(|reviewer| reviewer.is_slow(look))
    }

    /// See [`Archive::backlog`].
    #[inline]
    pub fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        self.seams.as_mut()?.archive.as_mut()?.backlog()
    }

    /// See [`Archive::flush`].
    pub fn flush(&mut self) -> Option<BoxFuture<'static, ()>> {
        self.seams.as_mut()?.archive.as_mut()?.flush()
    }

    /// See [`Listener::ended`].
    pub fn tell_end(&mut self, ending: &Ending) -> Vec<BoxFuture<'static, ()>> {
        let Some(seams) = &mut self.seams else { return Vec::new() };
        let state = self.state.get();
        let mut waits = Vec::from_iter(seams.reviewer_mut().and_then(|reviewer| reviewer.ended(ending, state)));
        for listener in &mut seams.listeners {
            waits.extend(listener.ended(ending, state));
        }
        waits
    }
}
