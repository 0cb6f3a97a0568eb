//! Putting a live loop back to a frame of its past, or else leaving it as it was.
//!
//! ```text
//! keyframe ──── run again ────▶ the frame ──── a copy runs on ────▶ the next keyframe, update, or the present
//!    │                              │                                   │
//! must load as it was saved     is set aside, and shown in the end    must come out as it did live
//! ```

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::checksum::Checksum;
use super::codec::{StateCodec, unreadable_state};
use super::event::{Event, Events, Frame};
use super::journal::Journal;
use super::keyframe::{Contents, Keyframe};
use super::past::{InMemory, Mark, Stretch, none_kept};
use super::player::{Playback, Playing};
use super::rerun::Rerun;
use super::save_rules::SaveRules;
use super::upgrade::Fit;
use crate::api::Handle;
use crate::base::apart;
use crate::base::fence::lock;
use crate::base::wait::BoxFuture;
use crate::link::{Command, Link, Reply, Work};
use crate::model::{AnyValue, Change, EndReason, Error, ReplayError, Status, Timer};
use crate::sim::{Aside, ExchangeState, Sim};

impl<S: ?Sized> Handle<S> {
    /// Puts a paused loop as it was just before the frame after this one began: its state, timer, switches, wake times,
    /// seats and open jobs. The frame must be in its [kept past](crate::Builder::keep_past).
    ///
    /// It loads the nearest keyframe and runs the frames from there again, as a [replay](crate::Tick::is_replay). Then
    /// the publishers run. Later frames stay within reach until the loop goes on from an earlier one, by a resume, an
    /// advance or any change. That drops them, and starts a new [branch](Status::branch).
    ///
    /// The rewind checks itself: a copy runs on from the frame, and must reproduce the next keyframe or the present. The
    /// present is kept as the very value that it was, so going back to it cannot fail. Until the loop goes on, that is
    /// what automatic saves, a hand-over, end hooks and [`shutdown`](crate::Loop::shutdown) get.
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
            let work = Work::blocking(move |sim, now| start(sim, frame, Rerun::new(link, interrupts, now), reply));
            Command::Work { name: "rewind_to", waits_for_advance: true, work }
        })
        .await
    }
}

fn start(sim: &mut Sim, frame: u64, rerun: Rerun, reply: Reply<Status>) -> Work {
    let (link, before, now) = (rerun.link.clone(), sim.timer().clone(), rerun.now);
    match Route::find(sim, frame) {
        Err(error) => answer(link, reply, Err(error)),
        Ok(None) => {
            sim.go_to_present();
            arrive(sim, None, &before, now);
            answer(link, reply, Ok(()))
        }
        Ok(Some(route)) => {
            // Nothing that is run again is heard by the journal.
            let journal = sim.remove_listener::<Journal>();
            let events = route.stretch.events();
            let playback = Arc::default();
            let rewind = Rewind { route, events, playback, rerun, journal, before, stood: None, shown: None, reply };
            rewind.run(sim)
        }
    }
}

/// The way to a frame of the past.
struct Route {
    frame: u64,
    stretch: Stretch,
    /// The checksum of the whole state at the stretch's end.
    at_end: Option<u64>,
    rules: Arc<SaveRules>,
    codec: StateCodec,
    whole: Checksum,
}

impl Route {
    /// There is none to the present.
    fn find(sim: &mut Sim, frame: u64) -> Result<Option<Self>, Error> {
        if sim.is_over() {
            return Err(Error::Ended { reason: EndReason::Finished });
        }
        let (rules, is_paused) = (SaveRules::of(sim), sim.timer().is_paused());
        let past = sim.listener::<Journal>().and_then(|journal| journal.past.as_ref()).ok_or_else(none_kept)?;
        let (codec, whole) = rules.captured.zip(rules.whole_checksum.clone()).ok_or_else(none_kept)?;
        if !is_paused {
            return Err(Error::NotPaused {});
        }
        let stretch = past.stretch_of(frame)?.clone();
        if frame == past.last_frame {
            return Ok(None);
        }
        let at_end = match past.keyframe_after(frame) {
            Some(keyframe) => keyframe.whole_checksum,
            None => Some(sim.at_present(|sim| whole.of(sim.state()))?),
        };
        Ok(Some(Self { frame, stretch, at_end, rules, codec, whole }))
    }

    fn decode(&self, bytes: &[u8]) -> Result<ExchangeState, ReplayError> {
        decode(bytes, &self.rules, self.codec)
    }
}

/// A state from its bytes, ready to take the place of the loop's. The one that is left in there is dropped on another thread.
fn decode(bytes: &[u8], rules: &SaveRules, codec: StateCodec) -> Result<ExchangeState, ReplayError> {
    struct Kept(Option<Box<AnyValue>>);
    impl Drop for Kept {
        fn drop(&mut self) {
            apart::discard(self.0.take());
        }
    }
    let mut kept = Kept(Some((codec.codec.decode)(bytes, rules.encoding).map_err(unreadable_state)?));
    Ok(Box::new(move |state| {
        if let Kept(Some(kept)) = &mut kept {
            (codec.swap)(state, &mut **kept);
        }
    }))
}

struct Rewind {
    route: Route,
    events: Events<InMemory>,
    playback: Arc<Mutex<Playback>>,
    rerun: Rerun,
    journal: Option<Box<Journal>>,
    /// The loop's timer, as it stood.
    before: Timer,
    /// Where it stood, if that was in its past already. The loop itself keeps the present.
    stood: Option<Aside>,
    /// The loop at the frame, and how much of the stretch's records leads there.
    shown: Option<(Aside, usize)>,
    reply: Reply<Status>,
}

impl Rewind {
    /// Work on a whole state is done on another thread, and frames run where async systems can wait.
    fn run(mut self, sim: &mut Sim) -> Work {
        if let Err(error) = self.load_keyframe(sim) {
            return self.finish(sim, Err(error));
        }
        self.play_and_then(Self::play_to_frame, |mut rewind, sim, offset| {
            if let Err(error) = rewind.go_on_with_a_copy(sim, offset) {
                return rewind.finish(sim, Err(error));
            }
            rewind.play_and_then(Self::play_to_check, |rewind, sim, expected| {
                let checked = rewind.compare(sim, expected);
                rewind.finish(sim, checked)
            })
        })
    }

    fn play_and_then<T: Send + 'static>(
        mut self,
        play: for<'a> fn(&'a mut Self, &'a mut Sim) -> BoxFuture<'a, Result<T, Error>>,
        then: fn(Self, &mut Sim, T) -> Work,
    ) -> Work {
        Work::awaiting(move |sim| {
            Box::pin(async move {
                let played = play(&mut self, sim).await;
                Work::blocking(move |sim, _| match played {
                    Ok(reached) => then(self, sim, reached),
                    Err(error) => self.finish(sim, Err(error)),
                })
            })
        })
    }

    fn load_keyframe(&mut self, sim: &mut Sim) -> Result<(), Error> {
        let (keyframe, rules) = (self.route.stretch.keyframe.clone(), &self.route.rules);
        let stood = sim.set_aside(self.route.decode(&keyframe.state)?);
        if sim.is_rewound() {
            self.stood = Some(stood);
        } else {
            sim.keep_as_present(stood);
        }
        let fit = Fit::own(sim, &self.rerun.link.about.name, rules.encoding);
        *lock(&self.playback) = Playback::new(sim, &keyframe.opening, fit, rules.checksum.clone());
        Playing::install(sim, &self.playback);
        lock(&self.playback).load_keyframe(sim, &keyframe.opening, self.rerun.now)?;
        self.compare(sim, keyframe.whole_checksum)?;
        lock(&self.playback).last_good = Some(keyframe.frame());
        Ok(())
    }

    /// Plays up to the frame after the one that is wanted. Returns how much of the stretch's records that took.
    fn play_to_frame<'a>(&'a mut self, sim: &'a mut Sim) -> BoxFuture<'a, Result<usize, Error>> {
        Box::pin(async move {
            loop {
                let offset = self.events.records.offset;
                match self.events.next()? {
                    Event::Frame(_) if sim.timer().frame() == self.route.frame => {
                        self.events.records.offset = offset;
                        return Ok(offset);
                    }
                    Event::End { .. } | Event::CutOff => return Ok(offset),
                    event => self.play(sim, event).await?,
                }
            }
        })
    }

    /// Sets the loop aside as the frames have left it, and puts a copy in its place.
    fn go_on_with_a_copy(&mut self, sim: &mut Sim, offset: usize) -> Result<(), Error> {
        let (rules, now) = (&self.route.rules, self.rerun.now);
        let contents = Contents::of(rules, sim.state(), &self.rerun.link.about.ports, None)?;
        let Keyframe { opening, state, .. } = contents.into_keyframe(rules, sim, now);
        self.shown = Some((sim.set_aside(self.route.decode(&state)?), offset));
        let playback = &mut *lock(&self.playback);
        let last_good = playback.last_good;
        playback.load_keyframe(sim, &opening, now)?;
        playback.last_good = last_good;
        Ok(())
    }

    /// Plays on to the next point at which the live state's checksum is known, and returns that.
    fn play_to_check<'a>(&'a mut self, sim: &'a mut Sim) -> BoxFuture<'a, Result<Option<u64>, Error>> {
        Box::pin(async move {
            loop {
                let offset = self.events.records.offset;
                let event = self.events.next()?;
                match (self.route.stretch.checksum_before_update(offset), event) {
                    (Some(checksum), _) => return Ok(Some(checksum)),
                    (_, Event::State(_)) => return Ok(None),
                    (_, Event::End { .. } | Event::CutOff) => return Ok(self.route.at_end),
                    (_, event) => self.play(sim, event).await?,
                }
            }
        })
    }

    async fn play(&mut self, sim: &mut Sim, event: Event) -> Result<(), Error> {
        let after_frame = sim.timer().frame();
        match event {
            Event::Gap(what) | Event::Frame(Frame { gap: Some(what), .. }) => {
                return Err(ReplayError::Gap { after_frame, what }.into());
            }
            Event::Frame(recorded) => {
                lock(&self.playback).prepare(recorded)?;
                self.rerun.frame(sim).await?;
            }
            Event::Change(Change::Pause | Change::Resume) => {}
            Event::Change(change) => sim.change(&change, self.rerun.now)?,
            Event::State(bytes) => {
                let (rules, codec) = (self.route.rules.clone(), self.route.codec);
                apart::run(move || decode(&bytes, &rules, codec)).await?(sim.state());
            }
            Event::Keyframe(_) | Event::Rewound(_) | Event::Branched(_) | Event::End { .. } | Event::CutOff => {}
        }
        Ok(lock(&self.playback).take_finding()?)
    }

    /// Checks that the state is what it was live. Nothing vouches for it if that one could not be serialized.
    fn compare(&self, sim: &mut Sim, expected: Option<u64>) -> Result<(), Error> {
        lock(&self.playback).take_finding()?;
        let frame = sim.timer().frame();
        let what = || "the checksum of a state that could not be serialized".into();
        let expected = expected.ok_or_else(|| ReplayError::Gap { after_frame: frame, what: what() })?;
        if self.route.whole.of(sim.state())? == expected {
            Ok(())
        } else {
            Err(ReplayError::Desync { last_good: lock(&self.playback).last_good, frame }.into())
        }
    }

    fn finish(self, sim: &mut Sim, checked: Result<(), Error>) -> Work {
        let has_begun = sim.remove_listener::<Playing>().is_some();
        if let Some(journal) = self.journal {
            sim.add_listener(*journal);
        }
        if has_begun {
            sim.end_rerun();
            match (self.shown.filter(|_| checked.is_ok()), self.stood) {
                (Some((shown, offset)), _) => {
                    sim.exchange(shown);
                    arrive(sim, Some(Mark { frame: self.route.frame, offset }), &self.before, self.rerun.now);
                }
                (None, Some(stood)) => drop(sim.exchange(stood)),
                (None, None) => drop(sim.go_to_present()),
            }
        }
        answer(self.rerun.link, self.reply, checked)
    }
}

/// Makes the loop live where it stands: at this mark in its past, or else at the present.
fn arrive(sim: &mut Sim, mark: Option<Mark>, before: &Timer, now: Duration) {
    if let Some(past) = sim.listener::<Journal>().and_then(|journal| journal.past.as_mut()) {
        past.rewound = mark;
    }
    sim.finish_rewind(before, now);
    note_in_file(sim, now);
}

fn answer(link: Arc<Link>, reply: Reply<Status>, result: Result<(), Error>) -> Work {
    Work::done(move || drop(reply.send(result.map(|()| link.status()))))
}

/// Has a recording that is under way keep where the loop stands, if that is in its past.
pub(super) fn note_in_file(sim: &mut Sim, now: Duration) {
    let Some(mut journal) = sim.remove_listener::<Journal>() else { return };
    let is_wanted = sim.is_rewound() && journal.is_recording();
    let keyframe = is_wanted.then(|| journal.take_keyframe(sim, now)).transpose();
    if let Some(file) = &mut journal.file {
        file.rewound = keyframe.map_err(|error| file.fail(error)).ok().flatten();
    }
    sim.add_listener(*journal);
}
