//! Going to any frame of a recording's last branch.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::run::Replay;
use crate::model::{Error, ReplayError, Status};
use crate::storage::format::blocks::FilePosition;
use crate::storage::format::event::Recorded;
use crate::storage::recording::reader::Recording;

/// What a skim has found of the last branch. It takes 32 bytes for each keyframe.
pub(super) struct Index {
    /// The frames that can be loaded, in order, and where. The recording runs without a rewind from each to the next.
    keyframes: Vec<(u64, FilePosition)>,
    last_frame: u64,
    has_rewinds: bool,
    /// Why nothing is known beyond the last frame.
    damage: Option<ReplayError>,
}

impl Index {
    fn of(recording: &mut Recording) -> Self {
        let first = recording.first_frame();
        let keyframes = vec![(first, FilePosition::START)];
        let mut rewound = None;
        let mut index = Self { keyframes, last_frame: first, has_rewinds: false, damage: None };
        loop {
            let position = recording.position();
            match recording.next() {
                Ok(Recorded::Frame(_)) => index.last_frame += 1,
                Ok(Recorded::Keyframe(_)) => index.keyframes.push((index.last_frame, position)),
                Ok(Recorded::Rewound(keyframe)) => {
                    (rewound, index.has_rewinds) = (Some((keyframe.frame(), position)), true)
                }
                // A loop that ended in its past has dropped no future.
                Ok(Recorded::Branched(_)) => {
                    if let Some((frame, position)) = rewound.take() {
                        index.keyframes.retain(|(earlier, _)| *earlier < frame);
                        index.keyframes.push((frame, position));
                        index.last_frame = frame;
                    }
                }
                Ok(Recorded::Change(_) | Recorded::State(_) | Recorded::Gap(_)) => {}
                Ok(Recorded::End { .. } | Recorded::CutOff) => return index,
                Err(damage) => return Self { damage: Some(damage), ..index },
            }
        }
    }

    fn frames(&self) -> RangeInclusive<u64> {
        self.keyframes[0].0..=self.last_frame
    }

    /// The last keyframe that is not after this frame.
    fn keyframe_for(&self, frame: u64) -> Result<(u64, FilePosition), ReplayError> {
        match &self.damage {
            _ if self.frames().contains(&frame) => {
                Ok(self.keyframes[self.keyframes.partition_point(|(known, _)| *known <= frame) - 1])
            }
            Some(damage) if frame > self.last_frame => Err(damage.clone()),
            _ => Err(ReplayError::NotKept { frame, frames: self.frames() }),
        }
    }
}

fn cannot_seek() -> ReplayError {
    ReplayError::misuse("this recording can only be read forward: use Recording::open or Recording::seekable")
}

impl<S: Send + 'static> Replay<S> {
    /// Goes to this frame of the recording's last branch, forward or back, as [`rewind_to`](crate::Handle::rewind_to)
    /// would: with the changes that followed the frame, where [`run_to`](Self::run_to) stops before them.
    ///
    /// It loads the nearest keyframe, and plays from there. The first call skims the whole file, on the calling task. A
    /// recording without keyframes, such as one in format 1, is played from its start. One that was opened with
    /// [`Recording::read`] is played forward, as it comes.
    ///
    /// It compares only the checksums on its way, and a kept past has them at its keyframes and its end. To be sure of the frames
    /// that you have stepped through one by one, [`run`](Self::run) the rest.
    ///
    /// A fault that ended the recorded loop leaves the replay standing at it, with the state as the fault left it. So does a
    /// publisher's. A run, an advance, a change of a setting or a snapshot then fails with that fault, until a seek has
    /// gone to an earlier frame.
    ///
    /// # Errors
    ///
    /// [`NotKept`](ReplayError::NotKept) if the recording has no such frame; if it must go back, and the recording cannot seek or the builder lacks
    /// [`capture_state`](crate::Builder::capture_state); and as [`run`](Self::run).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the replay may stand at any frame, and a further call goes on from there.
    pub async fn seek(&mut self, frame: u64) -> Result<Status, Error> {
        let sought = self.go_to(frame).await;
        self.publish(sought).await
    }

    /// The frames that [`seek`](Self::seek) can go to, up to any damage. The first call skims the whole file.
    ///
    /// # Errors
    ///
    /// If the recording cannot seek, or its start can no longer be read.
    pub fn frames(&mut self) -> Result<RangeInclusive<u64>, Error> {
        Ok(self.index()?.frames())
    }

    fn index(&mut self) -> Result<&Index, ReplayError> {
        let index = match self.index.take() {
            Some(index) => index,
            None if self.recording.can_seek() => self.recording.skim(Index::of)?,
            None => return Err(cannot_seek()),
        };
        Ok(self.index.insert(index))
    }

    async fn go_to(&mut self, frame: u64) -> Result<Status, Error> {
        let reached = self.handle().pause().await?.frame();
        if self.recording.can_seek() {
            let (keyframe, position) = self.index()?.keyframe_for(frame)?;
            let is_on_the_way = !self.index()?.has_rewinds || self.sought_from == Some(position);
            let playback = self.playback();
            let is_in_step =
                playback.frame == reached && self.hold.fault().is_none() && !self.finished && !self.hold.is_jumping;
            let can_go_on = is_on_the_way && is_in_step && reached <= frame;
            // Playing into a keyframe compares the state with it, where loading it would hide a difference.
            let is_nearer = keyframe <= reached + 1 && playback.is_sound();
            let can_load = playback.can_load();
            drop(playback);
            if !(can_go_on && is_nearer || is_on_the_way && reached <= frame && !can_load) {
                self.jump(position)?;
            }
            self.sought_from = Some(position);
        } else if frame < reached {
            return Err(cannot_seek().into());
        }

        let status = self.play_to(frame, true).await?;
        if status.frame() == frame {
            Ok(status)
        } else {
            Err(ReplayError::NotKept { frame, frames: self.recording.first_frame()..=status.frame() }.into())
        }
    }

    /// Makes the keyframe at this position the next thing to play.
    fn jump(&mut self, position: FilePosition) -> Result<(), ReplayError> {
        self.playback().check_can_load()?;
        let keyframe = self.recording.keyframe_at(position).map(|keyframe| Recorded::Rewound(Arc::new(keyframe)));
        self.next = Some(keyframe);
        self.finished = false;
        self.hold.is_jumping = true;
        let mut playback = self.playback();
        playback.ahead.clear();
        playback.finding = None;
        Ok(())
    }
}
