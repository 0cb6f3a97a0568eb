use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use super::seek::Index;
use crate::api::{Handle, Loop};
use crate::base::fence::lock;
use crate::base::log::log;
use crate::link::Link;
use crate::model::{Change, CutBy, EndReason, Error, Fault, ReplayError, Status};
use crate::sim::{Advance, Sim};
use crate::storage::format::blocks::FilePosition;
use crate::storage::format::event::Recorded;
use crate::storage::recording::player::{Playback, Player, Standstill};
use crate::storage::recording::reader::Recording;

/// How many frames, or values, are read ahead of the loop at most, unless one frame alone has more values.
const READ_AHEAD: usize = 256;

/// A paused loop that plays a recording; see [`Builder::replay`](crate::Builder::replay).
///
/// Frames go through the same actors as live ones, as fast as they can. The recording is read a few frames ahead, on
/// the calling task, so memory does not grow with its length.
pub struct Replay<S> {
    pub(super) hold: Hold,
    game: Loop<S>,
    pub(super) recording: Recording,
    playback: Arc<Mutex<Playback>>,
    /// What follows the frames that are ready. An end or an error stays here for good.
    pub(super) next: Option<Result<Recorded, ReplayError>>,
    pub(super) finished: bool,
    pub(super) index: Option<Index>,
    /// The keyframe that the last seek went by, unless there has been a run since.
    pub(super) sought_from: Option<FilePosition>,
}

/// The replay's hold on its loop, which a handle can keep alive for longer.
pub(super) struct Hold {
    link: Arc<Link>,
    standstill: Arc<Mutex<Standstill>>,
    /// What is next is a keyframe which a seek has gone to, and which the loop has yet to load.
    pub is_jumping: bool,
}

impl Hold {
    pub fn fault(&self) -> Option<Fault> {
        lock(&self.standstill).fault.clone()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        lock(&self.standstill).has_replay = false;
        // Only a seek could have taken it away from there.
        if self.fault().is_some() && !self.is_jumping {
            self.link.end(EndReason::Fault);
        }
    }
}

impl<S: Send + 'static> Replay<S> {
    pub(super) fn start(
        mut recording: Recording,
        spawn: impl FnOnce(Player) -> Result<Loop<S>, Error>,
    ) -> Result<Self, Error> {
        let playback = Arc::<Mutex<Playback>>::default();
        let standstill = lock(&playback).standstill.clone();
        lock(&standstill).has_replay = true;
        let state = std::mem::take(&mut recording.state);
        let format = recording.format();
        let game = spawn(Player { opening: recording.opening.clone(), state, format, playback: playback.clone() })?;
        Ok(Self {
            hold: Hold { link: game.handle().link().clone(), standstill, is_jumping: false },
            game,
            recording,
            playback,
            next: None,
            finished: false,
            index: None,
            sought_from: None,
        })
    }

    /// A handle to the loop, to inspect it between runs or to [interrupt](Handle::interrupt) one. Once the loop has
    /// been advanced or resumed through it, the replay can go on only from a [`seek`](Self::seek).
    pub fn handle(&self) -> Handle<S> {
        self.game.handle()
    }

    /// Plays the rest of the recording, rewinds included. One that was cut off by a crash plays up to its last whole
    /// frame, with a warning; see [`is_cut_off`](Self::is_cut_off).
    ///
    /// # Errors
    ///
    /// At the first [`Desync`](ReplayError::Desync) or [`Gap`](ReplayError::Gap), after which a further call goes on;
    /// where the file is corrupt; and at a fault that ends the loop, as it did live. Unless it has ended, the loop
    /// stays paused there.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: a further call goes on where this one was.
    pub async fn run(&mut self) -> Result<Status, Error> {
        self.run_to(u64::MAX).await
    }

    /// Plays up to the end of this frame, or of the recording if that comes first. Call it with one more to step.
    ///
    /// It stops where the recording first gets there, even on a branch that a later rewind abandoned.
    ///
    /// # Errors
    ///
    /// If the loop is past that frame already, for which there is [`seek`](Self::seek); and as [`run`](Self::run).
    ///
    /// # Cancel safety
    ///
    /// As [`run`](Self::run).
    pub async fn run_to(&mut self, frame: u64) -> Result<Status, Error> {
        self.sought_from = None;
        let played = self.play_to(frame, false).await;
        self.publish(played).await
    }

    /// Shows the publishers where a run or a seek has stopped.
    pub(super) async fn publish(&mut self, played: Result<Status, Error>) -> Result<Status, Error> {
        let publish = |sim: &mut Sim, _| {
            sim.ask_to_publish();
            Ok(())
        };
        let published = self.handle().call("replay", publish).await;
        let status = played?;
        published?;
        self.hold.fault().map_or(Ok(status), |fault| Err(fault.into()))
    }

    pub(super) async fn play_to(&mut self, frame: u64, with_changes: bool) -> Result<Status, Error> {
        let handle = self.handle();
        if self.hold.is_jumping {
            self.play_event(&handle).await?;
        }
        // This also waits for the frames of a call that was dropped.
        let reached = handle.pause().await?.frame();
        if frame < reached {
            let problem = format!(
                "cannot replay to frame {frame}: the loop is at frame {reached}, and cannot go back but by seek"
            );
            return Err(ReplayError::misuse(problem).into());
        }
        loop {
            if let Some(fault) = self.hold.fault() {
                return Err(fault.into());
            }
            self.playback().take_finding()?;
            let wanted = frame.saturating_sub(self.playback().frame);
            if self.finished || wanted == 0 && !(with_changes && self.is_change_next()) {
                return Ok(handle.status());
            }
            match wanted.min(self.read_ahead() as u64) {
                0 => self.play_event(&handle).await?,
                frames => self.play_frames(&handle, frames).await?,
            }
        }
    }

    /// Whether the whole recording has been played.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Whether it has been played, and turned out to stop without an end, as after a crash.
    pub fn is_cut_off(&self) -> bool {
        self.finished && matches!(self.next, Some(Ok(Recorded::CutOff)))
    }

    /// Whether the recorded loop was paused at the point reached. The replaying one always is.
    pub fn was_paused(&self) -> bool {
        self.playback().paused
    }

    /// How much of the recording has been read, for a progress bar.
    pub fn bytes_read(&self) -> u64 {
        self.recording.bytes_read()
    }

    /// Leaves the recording, and keeps the paused loop: to step it on without inputs, or to take its state. A loop that
    /// stands at a fatal fault ends with it, as it does when the replay is dropped.
    pub fn into_loop(self) -> Loop<S> {
        self.game
    }

    pub(super) fn playback(&self) -> MutexGuard<'_, Playback> {
        lock(&self.playback)
    }

    /// Whether the next event belongs to the time before the next frame.
    fn is_change_next(&mut self) -> bool {
        self.read_ahead() == 0
            && match &self.next {
                Some(Ok(Recorded::Change(_) | Recorded::State(_) | Recorded::Keyframe(_) | Recorded::Branched(_))) => {
                    true
                }
                Some(Ok(Recorded::Gap(_))) => !self.recording.is_before_frame_with_gap(),
                _ => false,
            }
    }

    /// Reads ahead up to the next thing that is not a frame, and returns how many frames are ready.
    fn read_ahead(&mut self) -> usize {
        let playback = &mut *lock(&self.playback);
        let mut values = 0;
        let top_up = playback.ahead.is_empty();
        while top_up && self.next.is_none() && playback.ahead.len() < READ_AHEAD && values < READ_AHEAD {
            match self.recording.next() {
                Ok(Recorded::Frame(frame)) => {
                    values += frame.values.len();
                    self.next = playback.prepare(frame).err().map(Err);
                }
                other => self.next = Some(other),
            }
        }
        playback.ahead.len()
    }

    async fn play_frames(&mut self, handle: &Handle<S>, frames: u64) -> Result<(), Error> {
        match handle.run_advance(Advance::Recorded(frames)).await {
            // A pause from inside, or a fault, happened live too. What followed is recorded.
            Ok(_) | Err(Error::AdvanceCut { by: CutBy::Pause, .. }) => Ok(()),
            Err(Error::Fault(_)) if !handle.link().life.is_ending() => Ok(()),
            Err(Error::Replay(_)) if self.playback().finding.is_some() => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// An event is let go only once it has been played. Playing one twice does no harm.
    async fn play_event(&mut self, handle: &Handle<S>) -> Result<(), Error> {
        let playback = self.playback.clone();
        match self.next.as_ref().map(Result::as_ref).transpose().map_err(Clone::clone)? {
            None | Some(Recorded::Frame(_) | Recorded::Keyframe(_)) => {}
            Some(Recorded::Rewound(keyframe)) => {
                let keyframe = keyframe.clone();
                let load = move |sim: &mut Sim, now| Ok(lock(&playback).jump_to(sim, &keyframe, now)?);
                handle.call_slowly("replay", load).await?;
                self.hold.is_jumping = false;
            }
            Some(&Recorded::Branched(branch)) => {
                let raise = move |sim: &mut Sim, _| {
                    sim.raise_branch(branch);
                    Ok(())
                };
                handle.call("replay", raise).await?;
            }
            Some(Recorded::Change(change @ (Change::Pause | Change::Resume))) => {
                lock(&playback).paused = *change == Change::Pause
            }
            Some(Recorded::Change(change)) => {
                let recorded = change.clone();
                let changed = handle.call("replay", move |sim, now| Ok(sim.change(&recorded, now))).await?;
                changed.or_else(|error| lock(&playback).refused(change, &error))?;
            }
            Some(Recorded::State(state)) => {
                let state = state.clone();
                let encoding = lock(&playback).encoding;
                let load = move |sim: &mut Sim, _| Ok(lock(&playback).load_state(&state, encoding, sim.state())?);
                handle.call_slowly("replay", load).await?;
            }
            Some(Recorded::Gap(what)) => {
                let mut playback = lock(&playback);
                playback.finding = Some(ReplayError::Gap { after_frame: playback.frame, what: what.clone() });
            }
            Some(&Recorded::End { checksum }) => {
                handle.call("replay", move |sim, _| sim.read(|state| lock(&playback).compare(checksum, state))).await?;
                self.finished = true;
            }
            Some(Recorded::CutOff) => {
                let frame = lock(&playback).frame;
                log!(warn, "loop" = handle.name(), frame, "the recording is cut off: played to its last whole frame");
                self.finished = true;
            }
        }
        if !self.finished {
            self.next = None;
        }
        Ok(())
    }
}

impl<S> fmt::Debug for Replay<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("loop", &self.game).field("finished", &self.finished).finish_non_exhaustive()
    }
}
