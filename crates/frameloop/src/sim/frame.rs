//! A frame's two ends.

use std::fmt;
use std::time::Duration;

use super::{Frame, Life, Sim, SimEvent, bit};
use crate::model::{Change, Error, PlaceId, Reading, Requests, Stage, Timer};

/// Frames that are run by hand, on a paused loop.
pub(crate) enum Advance {
    By(Duration),
    Frames(u64),
    Steps(String, u64),
    /// This many frames, as the loop's [`Source`](super::Source) has them.
    Recorded(u64),
}

impl fmt::Display for Advance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(delta) => write!(f, "advance({delta:?})"),
            Self::Frames(count) => write!(f, "advance_frames({count})"),
            Self::Steps(schedule, count) => write!(f, "advance_steps({schedule:?}, {count})"),
            Self::Recorded(count) => write!(f, "replay({count})"),
        }
    }
}

/// How a frame ended.
#[derive(Clone, Copy)]
pub(crate) struct FrameEnd {
    /// A system, or a fault, has paused the loop.
    pub paused: bool,
    /// The pause, the speed or the start of the past is new.
    pub changed: bool,
    /// It was cut short, other than as its recording prescribes.
    pub cut: bool,
    /// Outputs have events that wait for [`Sim::release_events`].
    pub events: bool,
}

impl Frame {
    #[inline]
    pub(super) fn new(timer: &Timer, to_visit: u8) -> Self {
        Self {
            to_visit,
            deliver_until: None,
            reviewed: false,
            cut: false,
            place: PlaceId::of_stage(Stage::Early),
            cursor: 0,
            steps: 0,
            reading: Reading::of_frame(timer),
            requests: Requests::default(),
        }
    }
}

impl Sim {
    /// Begins the frame that is due at `now`, and says whether there was one.
    #[inline]
    pub fn begin_due_frame(&mut self, now: Duration) -> bool {
        let begun = self.timer.begin_frame(now);
        if begun {
            self.open_frame(None);
        }
        begun
    }

    /// How many frames an advance takes.
    pub fn frames_in(&self, advance: &Advance) -> Result<u64, Error> {
        self.check_whole()?;
        match *advance {
            _ if !self.timer.is_paused() => Err(Error::NotPaused {}),
            Advance::Frames(count) => Ok(self.timer.elapsed_after_frames(count).map(|_| count)?),
            Advance::Recorded(count) => Ok(count),
            Advance::By(_) | Advance::Steps(..) => Ok(1),
        }
    }

    /// Begins the next frame of an advance.
    #[inline]
    pub fn begin_advance(&mut self, advance: &Advance) -> Result<(), Error> {
        let source = self.seams.as_mut().and_then(|seams| seams.source.as_mut());
        let mut planned_cut = None;
        match (advance, source) {
            (Advance::By(delta), _) => self.timer.advance(*delta)?,
            (Advance::Steps(schedule, count), _) => self.timer.advance_steps(schedule, *count)?,
            (Advance::Recorded(_), Some(source)) => planned_cut = source.begin_frame(&mut self.timer)?,
            (Advance::Frames(_) | Advance::Recorded(_), _) => self.timer.advance_frame()?,
        }
        if self.seams.is_some() {
            self.go_on();
        }
        self.open_frame(planned_cut);
        if let Some(seams) = &mut self.seams {
            seams.is_recorded = matches!(advance, Advance::Recorded(_));
        }
        Ok(())
    }

    #[inline(always)]
    fn open_frame(&mut self, planned_cut: Option<u64>) {
        let cut = self.end_in_frame().is_some_and(|stop_at| self.timer.cut_frame_at(stop_at));
        self.frame = Frame { cut, ..Frame::new(&self.timer, self.stages) };
        if self.settles {
            self.note_oversleeping();
        }
        if let Some(seams) = &mut self.seams {
            // Listeners may hold an advance back in Early, and look at the state in After.
            self.frame.to_visit |= bit(Stage::Early) | bit(Stage::After);
            seams.planned_cut = planned_cut;
            seams.cut_after = None;
            seams.is_recorded = false;
            seams.tell(SimEvent::FrameBegan(&self.timer));
        }
    }

    /// The time at which the loop ends, if this frame gets there.
    #[inline]
    fn end_in_frame(&self) -> Option<Duration> {
        if self.settles { self.cold.demand.stop_at.filter(|stop_at| self.timer.elapsed() >= *stop_at) } else { None }
    }

    /// Closes the frame once its stages have run, and grants what its systems have asked for.
    #[inline]
    pub fn end_frame(&mut self, now: Duration) -> FrameEnd {
        let fault = self.life.fault();
        if fault.is_none() {
            self.timer.end_frame();
        }
        let mut cut = self.frame.cut;
        if let Some(seams) = &mut self.seams {
            cut &= seams.planned_cut.is_none();
            seams.tell(SimEvent::FrameEnded { cut_after_steps: seams.cut_after, fault });
        }
        let mut requests = self.frame.requests;
        if !requests.stop && self.end_in_frame().is_some() {
            requests.stop = true;
            self.cold.demand.has_run_out = true;
        }
        if requests.pause | requests.stop | requests.speed | requests.frame {
            self.grant(requests, now);
        }
        let changed = (self.seams.is_some() && self.tell_frame_closed(now)) | requests.pause | requests.speed;
        FrameEnd { paused: requests.pause, changed, cut, events: requests.events }
    }

    /// Lets readers have the events of the frame that has ended.
    pub fn release_events(&self) {
        for entry in self.cold.ports.iter() {
            entry.port.frame_ended();
        }
    }

    pub(super) fn grant(&mut self, requests: Requests, now: Duration) {
        if requests.speed {
            // `Tick::set_speed` has checked the value.
            self.timer.set_speed(now, self.cold.requested_speed).ok();
        }
        if requests.pause {
            self.change(&Change::Pause, now).ok();
        }
        if requests.frame {
            self.timer.request_frame(now);
        }
        // A replay stays open, so that its last frame can be inspected.
        if requests.stop && !self.is_replay() && !self.is_over() {
            self.life = Life::Finished;
        }
    }
}
