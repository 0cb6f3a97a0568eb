//! Putting a live loop back to a frame of its past, or else leaving it as it was.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::capture::SaveRules;
use super::codec::unreadable_state;
use super::event::Event;
use super::journal::Journal;
use super::past::{Mark, Stretch, none_kept};
use super::player::{Playback, Playing};
use super::rerun::Rerun;
use super::upgrade::Fit;
use crate::api::Handle;
use crate::base::fence::{self, lock};
use crate::link::{Answer, Call, Command, Link, Task};
use crate::model::{AnyValue, Change, EndReason, Error, ReplayError, Status};
use crate::ports::Undo;
use crate::sim::Sim;

impl<S: ?Sized> Handle<S> {
    /// Puts a paused loop as it was just before the frame after this one began: its state, timer, switches, wake times,
    /// seats and open jobs. The frame must be in its [kept past](crate::Builder::keep_past).
    ///
    /// It loads the nearest keyframe and runs the frames from there again, as a [replay](crate::Tick::is_replay). Then
    /// the publishers run. Later frames stay within reach until the loop goes on from an earlier one, by a resume, an
    /// advance or any change. That drops them, and starts a new [branch](Status::branch).
    ///
    /// | | after a rewind |
    /// | --- | --- |
    /// | inputs | values that abandoned frames handled are gone, and those that wait stay |
    /// | seats | buffered values are dropped, and whoever holds a seat that the frame lacked joins again |
    /// | jobs | a new branch starts the requests that were open again, and gets no answer from the old one |
    /// | outputs | events stay, and no number is used again |
    /// | requests for a frame | a system's is as it was, and one from outside that waits stays |
    /// | time | `real_elapsed` does not go back, and the next frame is due one period after the resume |
    ///
    /// # Errors
    ///
    /// [`Error::NotPaused`]; [`Error::Replay`] if the frame is not kept, or the frames that are run again come to a gap
    /// or differ from what they were; [`Error::Fault`] if they meet a fault that would end the loop; [`Error::AdvanceCut`]
    /// after an [`interrupt`](Self::interrupt); and those of [every command](Handle#errors). The loop is then as it was.
    ///
    /// # Cancel safety
    ///
    /// It runs on if its future is dropped.
    pub async fn rewind_to(&self, frame: u64) -> Result<Status, Error> {
        let (link, interrupts) = (self.link().clone(), self.link().life.interrupts());
        self.ask(|reply| {
            let task: Task = Box::new(move |sim, now| {
                Box::pin(async move {
                    let rewound = rewind(sim, frame, Rerun::new(&link, interrupts, now)).await;
                    Box::new(move |sim: &mut Sim, now| -> Answer {
                        let result = rewound.map(|old_state| {
                            fence::discard(old_state);
                            note_in_file(sim, now);
                        });
                        Box::new(move || drop(reply.send(result.map(|()| link.status()))))
                    }) as Call
                })
            });
            Command::Task("rewind_to", task)
        })
        .await
    }
}

/// Returns the state that the loop had.
async fn rewind(sim: &mut Sim, frame: u64, mut rerun: Rerun<'_>) -> Result<Box<AnyValue>, Error> {
    if sim.is_over() {
        return Err(Error::Ended { reason: EndReason::Finished });
    }
    let past = sim.listener::<Journal>().and_then(|journal| journal.past.as_ref()).ok_or_else(none_kept)?;
    let (stretch, last_frame) = (past.stretch_of(frame).cloned(), past.last_frame);
    let (stretch, rules) =
        (sim.timer().is_paused().then_some(stretch).ok_or(Error::NotPaused {})??, SaveRules::of(sim));
    let captured = rules.captured.ok_or_else(none_kept)?;
    let mut state = decode(&rules, stretch.keyframe.clone(), |keyframe| &keyframe.state).await?;

    // From here on there is no early return. Nothing that is run again is heard by the journal.
    let (before, timer, was_rewound) = (sim.save(rerun.now), sim.timer().clone(), sim.is_rewound());
    let (journal, mut undos) = (sim.remove_listener::<Journal>(), Vec::new());
    (captured.swap)(sim.state(), &mut *state);
    sim.set_rewound(false);
    let played = play(sim, (&stretch, frame), (&rules, &mut undos), &mut rerun).await;
    sim.swap_source(None);
    sim.remove_listener::<Playing>();
    journal.into_iter().for_each(|journal| sim.add_listener(*journal));

    match played {
        Ok(offset) => {
            let mark = (frame < last_frame).then_some(Mark { frame, offset });
            sim.listener::<Journal>()
                .and_then(|journal| journal.past.as_mut())
                .into_iter()
                .for_each(|past| past.rewound = mark);
            sim.finish_rewind(&timer, mark.is_some(), rerun.now);
            Ok(state)
        }
        Err(error) => {
            (captured.swap)(sim.state(), &mut *state);
            fence::discard(state);
            undos.into_iter().for_each(|undo| undo());
            sim.undo_rewind(&before, timer, was_rewound, rerun.now);
            Err(error)
        }
    }
}

/// Reads the state that `holder` has, on the blocking pool.
async fn decode<T: Send + 'static>(
    rules: &SaveRules,
    holder: T,
    bytes: fn(&T) -> &[u8],
) -> Result<Box<AnyValue>, ReplayError> {
    let (decode, encoding) = (rules.captured.ok_or_else(none_kept)?.codec.decode, rules.encoding);
    let state = tokio::task::spawn_blocking(move || decode(bytes(&holder), encoding)).await;
    state.map_err(|error| ReplayError::io("read a keyframe")(error.into()))?.map_err(unreadable_state)
}

/// Plays from a keyframe, whose state the loop has, up to the frame after this one. Returns how much of the stretch's
/// records that took.
async fn play(
    sim: &mut Sim,
    (stretch, frame): (&Stretch, u64),
    (rules, undos): (&SaveRules, &mut Vec<Undo>),
    rerun: &mut Rerun<'_>,
) -> Result<usize, Error> {
    let (opening, link): (_, &Link) = (&stretch.keyframe.opening, rerun.link);
    let mut playback =
        Playback::new(sim, opening, Fit::own(sim, &link.about.name, rules.encoding), rules.checksum.clone());
    *undos = playback.load_keyframe(sim, opening, rerun.now)?;
    let playback = Arc::new(Mutex::new(playback));
    Playing::install(sim, &playback);

    let mut events = stretch.events();
    loop {
        lock(&playback).take_finding()?;
        let (offset, after_frame) = (events.records.offset, sim.timer().frame());
        match events.next()? {
            Event::Frame(_) if after_frame == frame => return Ok(offset),
            Event::Frame(recorded) => {
                recorded.gap.clone().map_or(Ok(()), |what| Err(ReplayError::Gap { after_frame, what }))?;
                lock(&playback).prepare(recorded)?;
                rerun.frame(sim).await?;
            }
            Event::Gap(what) => return Err(ReplayError::Gap { after_frame, what }.into()),
            Event::Change(Change::Pause | Change::Resume) => {}
            Event::Change(change) => sim.change(&change, rerun.now)?,
            Event::State(state) => {
                let mut state = decode(rules, state, |state| state).await?;
                rules.captured.inspect(|captured| (captured.swap)(sim.state(), &mut *state));
                fence::discard(state);
            }
            Event::Keyframe(_) | Event::Rewound(_) | Event::Branched(_) => {}
            Event::End { .. } | Event::CutOff => return Ok(offset),
        }
    }
}

/// Has a recording that is under way keep where the loop stands, if that is in its past.
pub(super) fn note_in_file(sim: &mut Sim, now: Duration) {
    let Some(mut journal) = sim.remove_listener::<Journal>() else { return };
    let is_wanted = sim.is_rewound() && journal.file.as_ref().is_some_and(|file| file.is_open());
    let keyframe = is_wanted.then(|| journal.take_keyframe(sim, now)).transpose();
    if let Some(file) = &mut journal.file {
        file.rewound = keyframe.map_err(|error| file.fail(error)).ok().flatten();
    }
    sim.add_listener(*journal);
}
