//! What a game asks of the client, and gives it to send.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ClientCore, Leaving, Phase};
use crate::client::error::encode;
use crate::client::steering::Ahead;
use crate::client::{ClientState, ClientStatus, Error, Predicted};
use crate::tools::{micros, one_line};
use crate::view::Picture;
use crate::wire::{MAX_CONTROL_BYTES, MAX_MESSAGE_BYTES, Stamp};

/// How long a client that leaves waits for its messages to reach the game.
const LEAVING_PATIENCE: Duration = Duration::from_secs(5);

/// # The game's side
impl<V: DeserializeOwned> ClientCore<V> {
    /// The newest view, once there is one.
    pub fn view(&self) -> Option<&Arc<V>> {
        self.view.as_ref().map(|(view, _)| view)
    }

    /// How many views have come, in all connections.
    pub fn views(&self) -> u64 {
        self.views
    }

    /// Who the server says that this client is, unless it is a watcher.
    pub fn player(&self) -> Option<u64> {
        self.player
    }

    /// Why the client has ended, if it has.
    pub fn ended(&self) -> Option<&Error> {
        if let Phase::Ended(error) = &self.phase { Some(error) } else { None }
    }

    /// What the client is doing.
    pub fn status(&self) -> ClientStatus {
        let state = match &self.phase {
            Phase::Ended(error) => ClientState::Ended(error.clone()),
            Phase::Connected(connection) if connection.last_view > 0 && self.pace.is_paused => ClientState::Paused,
            Phase::Connected(connection) if connection.last_view > 0 => ClientState::Playing,
            _ if self.view.is_some() => ClientState::Reconnecting,
            _ => ClientState::Connecting,
        };
        let stamp = self.stamp();
        ClientStatus {
            state,
            problem: self.problem.clone(),
            room: self.greeting.room.clone(),
            speed: self.pace.speed,
            elapsed: Duration::from_micros(stamp.elapsed_us),
            step: stamp.step,
            round_trip: self.steering.round_trip(),
            times_gone_back: self.times_gone_back,
            waiting_messages: self.outbox.len(),
            dropped_messages: self.outbox.dropped,
        }
    }

    fn stamp(&self) -> Stamp {
        self.view.as_ref().map(|(_, stamp)| *stamp).unwrap_or_default()
    }

    fn check_going(&self) -> Result<(), Error> {
        self.ended().cloned().map_or(Ok(()), Err)
    }

    /// Sets the control that is sent for each step from now on.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if this viewer has no controls, or the value takes over 1 KiB; or why the client has ended.
    pub fn set_control(&mut self, control: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.check_going()?;
        if !self.has_controls {
            return Err(Error::invalid("the room offers this viewer no controls"));
        }
        self.steering.control = Some(encode("control", control, MAX_CONTROL_BYTES)?.into());
        Ok(())
    }

    /// Queues a message. The game handles it exactly once, after the earlier ones for that input.
    ///
    /// # Errors
    ///
    /// [`Error::NotOffered`]; [`Error::Invalid`] if it takes over 16 KiB; [`Error::Backlog`] if 1,024 are waiting for
    /// this input; or why the client has ended.
    pub fn send(&mut self, now: Duration, input: &str, message: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.queue(now, input, message, None)
    }

    /// Like [`send`](Self::send), for a one-off action such as a shot. It is addressed to the first step that has no control
    /// yet, and is handled there, or as soon after as it arrives. While no controls flow, it is a plain message.
    ///
    /// Returns that step.
    ///
    /// # Errors
    ///
    /// As `send`.
    pub fn act(
        &mut self,
        now: Duration,
        input: &str,
        action: &(impl Serialize + ?Sized),
    ) -> Result<Option<u64>, Error> {
        let step = self.steering.next_step(now);
        self.queue(now, input, action, step)?;
        Ok(step.map(|(_, step)| step))
    }

    fn queue(
        &mut self,
        now: Duration,
        input: &str,
        message: &(impl Serialize + ?Sized),
        step: Option<(u64, u64)>,
    ) -> Result<(), Error> {
        self.check_going()?;
        let seen_us = self.playback.showing(now).map_or(self.stamp().elapsed_us, micros);
        self.outbox.push(input, encode("message", message, MAX_MESSAGE_BYTES)?, seen_us, step)
    }

    /// The next event of an output, if one has come.
    ///
    /// # Errors
    ///
    /// [`Error::Missed`], after which it goes on; [`Error::NotOffered`]; [`Error::Invalid`] if the event is no `T`, which uses
    /// it up; or, once all have been read, why the client has ended.
    pub fn try_recv<T: DeserializeOwned>(&mut self, output: &str) -> Result<Option<T>, Error> {
        let Some(bytes) = self.inbox.pop(output)? else { return self.check_going().map(|()| None) };
        let misfit = |error| Error::invalid(one_line(&format!("an event of {output:?} is of another type: {error}")));
        frameloop_value::from_slice(&bytes).map(Some).map_err(misfit)
    }

    /// The view to draw now. It is late by a little more than the time between views, plus the link's jitter, so that it can lie
    /// between two that have come.
    ///
    /// Floats and [`Quantized`](crate::Quantized) numbers in structs, tuples and map entries are interpolated. The elements of
    /// a `Vec` are not, since nothing says that the third is the same as before. Nothing is across a new entry or a new branch.
    /// See also [`Angle`](crate::Angle), [`Discrete`](crate::Discrete) and [`Teleports`](crate::Teleports).
    pub fn smoothed(&mut self, now: Duration) -> Option<Arc<V>> {
        Some(self.smoothing(now)?.finish())
    }

    pub(in crate::client) fn smoothing(&mut self, now: Duration) -> Option<Smoothing<V>> {
        Some(Smoothing { newest: self.view()?.clone(), pictures: self.playback.show(now) })
    }

    /// Picks a part of the newest view, and runs `step` on it with each control that the view has yet to show. So each new view
    /// corrects the prediction. It is `None` if there is no view, or `part` finds nothing.
    ///
    /// A [`Quantized`](crate::Quantized) part starts from its rounded value, so send a player's own state exactly.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the controls are not of the type `C`.
    pub fn predict<P, C: DeserializeOwned>(
        &self,
        part: impl FnOnce(&V) -> Option<P>,
        step: impl FnMut(&mut P, &C),
    ) -> Result<Option<Predicted<P>>, Error> {
        self.view().and_then(|view| part(view)).map(|part| self.ahead().run(part, step)).transpose()
    }

    pub(in crate::client) fn ahead(&self) -> Ahead {
        self.steering.ahead_of(self.stamp().step)
    }

    /// Gives the seat up and ends, once the waiting messages have reached the game or 5 s have passed. Views change no more.
    pub fn leave(&mut self, now: Duration) {
        self.go(now, true);
    }

    /// Like [`leave`](Self::leave), and the seat lingers, so that another client can go on as this player.
    pub fn disconnect(&mut self, now: Duration) {
        self.go(now, false);
    }

    fn go(&mut self, now: Duration, gives_up_seat: bool) {
        // Connecting only to say nothing could displace the client that goes on as this player.
        if !gives_up_seat && self.outbox.len() == 0 {
            self.end_by_leaving();
        } else if self.ended().is_none() {
            self.leaving.get_or_insert(Leaving { until: now + LEAVING_PATIENCE, gives_up_seat });
        }
    }
}

/// What is needed to make a smoothed view.
pub(in crate::client) struct Smoothing<V> {
    newest: Arc<V>,
    pictures: Option<(Picture, Option<(Picture, f64)>)>,
}

impl<V: DeserializeOwned> Smoothing<V> {
    /// A type that refuses a number between two of its own is shown as it came.
    pub fn finish(self) -> Arc<V> {
        let Some((earlier, Some((later, fraction)))) = self.pictures else { return self.newest };
        earlier.towards(&later, fraction).read().or_else(|_| earlier.read()).map_or(self.newest, Arc::new)
    }
}
