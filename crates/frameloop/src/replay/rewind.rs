//! Putting a live loop back to a frame of its past, or else leaving it as it was.
//!
//! A state cannot be cloned, and a copy through its bytes lacks whatever is not saved. So the frames run twice:
//!
//! ```text
//! the check   keyframe ────▶ the frame ────▶ the next keyframe, update, or the present: must be as it was live
//! then        keyframe ────▶ the frame: must be as it was in the check, and is shown
//! ```

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::rerun::Rerun;
use crate::api::Handle;
use crate::base::apart;
use crate::base::fence::lock;
use crate::base::wait::BoxFuture;
use crate::link::{Command, Link, Reply, Work};
use crate::model::{AnyValue, Change, Checksum, EndReason, Error, ReplayError, SaveRules, StateCodec, Status, Timer};
use crate::sim::{Aside, ExchangeState, Sim};
use crate::storage::format::codec::unreadable_state;
use crate::storage::format::event::{Events, Frame, Recorded};
use crate::storage::format::upgrade::Fit;
use crate::storage::journal::Journal;
use crate::storage::past::{InMemory, Mark, Stretch, none_kept};
use crate::storage::recording::player::{Playback, Playing};

/// # Rewinding
impl<S: ?Sized> Handle<S> {
    /// Puts a paused loop as it was just before the frame after this one began: its state, timer, switches, wake times,
    /// seats and open jobs. The frame must be in its [kept past](crate::Builder::keep_past).
    ///
    /// It loads the nearest keyframe and runs the frames from there again, as a [replay](crate::Tick::is_replay). Then
    /// the publishers run. Later frames stay within reach until the loop goes on from an earlier one, by a resume, an
    /// advance or any change. That drops them, and starts a new [branch](Status::branch). A command that sets what is
    /// set already is no change.
    ///
    /// The rewind checks itself, and needs no checksum of yours. It first runs through the frame and on to the next
    /// keyframe, the next `update` or the present, where the whole state must serialize as it did live. Then it runs to
    /// the frame once more, and must find the state that it passed there.
    ///
    /// The present is kept as the very value that it was, so going back to it cannot fail. Until the loop goes on, that
    /// is what automatic saves, a hand-over, end hooks and [`shutdown`](crate::Loop::shutdown) get. `with`, `snapshot`
    /// and the publishers show the frame where the loop stands.
    ///
    /// | | after a rewind |
    /// | --- | --- |
    /// | inputs | values that abandoned frames handled are gone, and those that wait stay |
    /// | seats | buffered values are dropped, and whoever holds a seat that the frame lacked joins again. A value names no branch, so one that arrives after the rewind counts |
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
        let link = self.link().clone();
        let interrupts = self.link().life.interrupts();
        self.ask(|reply| {
            let work = Work::awaiting(move |sim| {
                Box::pin(async move {
                    if let Some(keeper) =
                        link.about.keeper.as_ref().filter(|_| sim.timer().is_paused() && sim.past().is_some())
                        && let Err(error) = keeper.reserve_branch(sim.branch().saturating_add(1)).await
                    {
                        return answer(link.clone(), reply, Err(error));
                    }
                    Work::blocking(move |sim, now| start(sim, frame, Rerun::new(link, interrupts, now), reply))
                })
            });
            Command::Work { name: "rewind_to", waits_for_advance: true, work }
        })
        .await
    }
}

fn start(sim: &mut Sim, frame: u64, rerun: Rerun, reply: Reply<Status>) -> Work {
    let link = rerun.link.clone();
    let before = sim.timer().clone();
    let now = rerun.now;
    match PathBack::find(sim, frame) {
        Err(error) => answer(link, reply, Err(error)),
        Ok(None) => {
            sim.go_to_present();
            arrive(sim, None, &before, now);
            answer(link, reply, Ok(()))
        }
        Ok(Some(route)) => {
            // Nothing that is run again is heard by the journal.
            let journal = sim.take_archive::<Journal>();
            let events = route.stretch.events();
            let playback = Arc::default();
            let rewind =
                Rewind { route, events, playback, rerun, journal, before, has_begun: false, stood: None, reply };
            rewind.check(sim)
        }
    }
}

/// The way to a frame of the past.
struct PathBack {
    frame: u64,
    stretch: Stretch,
    /// The checksum of the whole state at the stretch's end.
    at_end: Option<u64>,
    rules: Arc<SaveRules>,
    codec: StateCodec,
    whole: Checksum,
}

impl PathBack {
    /// There is none to the present.
    fn find(sim: &mut Sim, frame: u64) -> Result<Option<Self>, Error> {
        if sim.is_over() {
            return Err(Error::Ended { reason: EndReason::Finished });
        }
        let rules = sim.save_rules();
        let is_paused = sim.timer().is_paused();
        let past = sim.archive::<Journal>().and_then(|journal| journal.past.as_ref()).ok_or_else(none_kept)?;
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
    route: PathBack,
    events: Events<InMemory>,
    playback: Arc<Mutex<Playback>>,
    rerun: Rerun,
    journal: Option<Box<Journal>>,
    /// The loop's timer, as it stood.
    before: Timer,
    /// Whether the loop as it stood has been set aside.
    has_begun: bool,
    /// Where it stood, if that was in its past already. The loop itself keeps the present.
    stood: Option<Aside>,
    reply: Reply<Status>,
}

impl Rewind {
    fn check(self, sim: &mut Sim) -> Work {
        self.go_to_frame(sim, |rewind, sim, _| match rewind.route.whole.of(sim.state()) {
            Ok(at_frame) => rewind.play_and_then(Self::play_to_check, move |rewind, sim, expected| {
                match rewind.compare(sim, expected) {
                    Ok(()) => rewind.show(sim, at_frame),
                    Err(error) => rewind.finish(sim, Err(error)),
                }
            }),
            Err(error) => rewind.finish(sim, Err(error.into())),
        })
    }

    /// `checked` is the checksum that the state had at the frame, in the check.
    fn show(self, sim: &mut Sim, checked: u64) -> Work {
        self.go_to_frame(sim, move |rewind, sim, offset| {
            let mark = rewind.compare(sim, Some(checked)).map(|()| Mark { frame: rewind.route.frame, offset });
            rewind.finish(sim, mark)
        })
    }

    /// Tells `then` how much of the stretch's records leads to the frame.
    fn go_to_frame(mut self, sim: &mut Sim, then: impl FnOnce(Self, &mut Sim, usize) -> Work + Send + 'static) -> Work {
        match self.load_keyframe(sim) {
            Ok(()) => self.play_and_then(Self::play_to_frame, then),
            Err(error) => self.finish(sim, Err(error)),
        }
    }

    /// Frames run where async systems can wait, and work on a whole state is done on another thread.
    fn play_and_then<T: Send + 'static>(
        mut self,
        play: for<'a> fn(&'a mut Self, &'a mut Sim) -> BoxFuture<'a, Result<T, Error>>,
        then: impl FnOnce(Self, &mut Sim, T) -> Work + Send + 'static,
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
        let keyframe = self.route.stretch.keyframe.clone();
        let rules = &self.route.rules;
        let aside = sim.set_aside(self.route.decode(&keyframe.state)?);
        let fit = Fit::own(sim, &self.rerun.link.about.name, rules.encoding);
        *lock(&self.playback) = Playback::new(sim, &keyframe.opening, fit, rules.checksum.clone());
        if !std::mem::replace(&mut self.has_begun, true) {
            if sim.is_rewound() {
                self.stood = Some(aside);
            } else {
                sim.keep_as_present(aside);
            }
            Playing::install(sim, &self.playback);
        }
        self.events = self.route.stretch.events();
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
                    Recorded::Frame(_) if sim.timer().frame() == self.route.frame => {
                        self.events.records.offset = offset;
                        return Ok(offset);
                    }
                    Recorded::End { .. } | Recorded::CutOff => return Ok(offset),
                    event => self.play(sim, event).await?,
                }
            }
        })
    }

    /// Plays on to the next point at which the live state's checksum is known, and returns that.
    fn play_to_check<'a>(&'a mut self, sim: &'a mut Sim) -> BoxFuture<'a, Result<Option<u64>, Error>> {
        Box::pin(async move {
            loop {
                let offset = self.events.records.offset;
                let event = self.events.next()?;
                match (self.route.stretch.checksum_before_update(offset), event) {
                    (Some(checksum), _) => return Ok(Some(checksum)),
                    (_, Recorded::State(_)) => return Ok(None),
                    (_, Recorded::End { .. } | Recorded::CutOff) => return Ok(self.route.at_end),
                    (_, event) => self.play(sim, event).await?,
                }
            }
        })
    }

    async fn play(&mut self, sim: &mut Sim, event: Recorded) -> Result<(), Error> {
        let after_frame = sim.timer().frame();
        match event {
            Recorded::Gap(what) | Recorded::Frame(Frame { gap: Some(what), .. }) => {
                return Err(ReplayError::Gap { after_frame, what }.into());
            }
            Recorded::Frame(recorded) => {
                lock(&self.playback).prepare(recorded)?;
                self.rerun.frame(sim).await?;
            }
            Recorded::Change(Change::Pause | Change::Resume) => {}
            Recorded::Change(change) => sim.change(&change, self.rerun.now)?,
            Recorded::State(bytes) => {
                let rules = self.route.rules.clone();
                let codec = self.route.codec;
                apart::FOR_STATES.run(move || decode(&bytes, &rules, codec)).await?(sim.state());
            }
            Recorded::Keyframe(_)
            | Recorded::Rewound(_)
            | Recorded::Branched(_)
            | Recorded::End { .. }
            | Recorded::CutOff => {}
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

    fn finish(self, sim: &mut Sim, reached: Result<Mark, Error>) -> Work {
        if self.has_begun {
            sim.end_rerun();
        }
        if let Some(journal) = self.journal {
            sim.set_archive(journal);
        }
        if self.has_begun {
            match (&reached, self.stood) {
                (Ok(mark), _) => arrive(sim, Some(*mark), &self.before, self.rerun.now),
                (Err(_), Some(stood)) => drop(sim.exchange(stood)),
                (Err(_), None) => drop(sim.go_to_present()),
            }
        }
        answer(self.rerun.link, self.reply, reached.map(drop))
    }
}

/// Makes the loop live where it stands: at this mark in its past, or else at the present.
fn arrive(sim: &mut Sim, mark: Option<Mark>, before: &Timer, now: Duration) {
    if let Some(past) = sim.archive::<Journal>().and_then(|journal| journal.past.as_mut()) {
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
    let Some(mut journal) = sim.take_archive::<Journal>() else { return };
    let is_wanted = sim.is_rewound() && journal.is_recording();
    let keyframe = is_wanted.then(|| journal.take_keyframe(sim, now)).transpose();
    if let Some(file) = &mut journal.file {
        file.rewound = keyframe.map_err(|error| file.fail(error)).ok().flatten();
    }
    sim.set_archive(journal);
}
