//! What the client makes of the server's bytes.

use std::any::type_name;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{ClientCore, Phase};
use crate::client::Error;
use crate::tools::one_line;
use crate::wire::{Down, LAST, MAX_BATCH_BYTES, MAX_LISTED, MAX_NAME_BYTES, MORE, Stamp, Welcome, Why};

/// As frameloop's.
const MAX_SPEED: f64 = 10_000.0;

fn check_names<'a>(mut names: impl ExactSizeIterator<Item = &'a str>) -> Result<(), Error> {
    let is_short = names.len() <= MAX_LISTED && names.all(|name| name.len() <= MAX_NAME_BYTES);
    if is_short { Ok(()) } else { Err(Error::failed("the server sent too many names, or one that is too long")) }
}

/// # The transport's side
impl<V: DeserializeOwned> ClientCore<V> {
    /// Takes in one binary message. If it is not what a server can have sent, the client ends with [`Error::Failed`].
    pub fn receive(&mut self, now: Duration, message: &[u8]) {
        if let Err(error) = self.take_part(now, message) {
            self.end(error);
        }
    }

    fn take_part(&mut self, now: Duration, message: &[u8]) -> Result<(), Error> {
        let Phase::Connected(connection) = &mut self.phase else { return Ok(()) };
        connection.heard_at = now;
        let Some((&flag @ (LAST | MORE), part)) = message.split_first() else {
            return Err(Error::failed("the server does not speak frameloop-net"));
        };
        if connection.parts.len() + part.len() > MAX_BATCH_BYTES {
            return Err(Error::failed(format_args!("the server sent a batch of over {MAX_BATCH_BYTES} bytes")));
        }
        if flag == LAST && connection.parts.is_empty() {
            return self.take_batch(now, part);
        }
        connection.parts.extend_from_slice(part);
        if flag == MORE {
            return Ok(());
        }
        let batch = std::mem::take(&mut connection.parts);
        self.take_batch(now, &batch)
    }

    fn take_batch(&mut self, now: Duration, mut batch: &[u8]) -> Result<(), Error> {
        let mut has_view = false;
        while !batch.is_empty() && matches!(self.phase, Phase::Connected(_)) {
            let packet = Down::take(&mut batch).map_err(Error::failed)?;
            // A few bytes can stand for a large view, so many in one batch would be unbounded work.
            if matches!(packet, Down::View { .. }) && std::mem::replace(&mut has_view, true) {
                return Err(Error::failed("the server sent two views in one batch"));
            }
            self.take_packet(now, packet)?;
        }
        Ok(())
    }

    fn take_packet(&mut self, now: Duration, packet: Down<'_>) -> Result<(), Error> {
        match packet {
            Down::Close { why, reason } => self.take_close(now, why, reason)?,
            Down::Redirect { address, room } => {
                check_names([address, room].into_iter())?;
                self.greeting.room = room.into();
                let wait = self.route.redirect(address);
                self.wait(now, wait, "the match is on another node");
            }
            Down::Nodes(nodes) => {
                check_names(nodes.iter().copied())?;
                self.route.set_nodes(nodes.into_iter().map(String::from).collect());
            }
            Down::Welcome(welcome) if !self.is_welcome() => self.take_welcome(now, welcome)?,
            Down::Welcome(_) => return Err(Error::failed("the server sent a second welcome")),
            _ if !self.is_welcome() => {
                return Err(Error::failed("the server sent a part of a room before its welcome"));
            }
            Down::View { .. } if self.leaving.is_some() => {}
            Down::View { number, baseline, stamp, bits } => self.take_view(now, (number, baseline), stamp, bits)?,
            Down::Timing(timing) if self.has_controls => self.steering.observe(now, timing),
            Down::Timing(_) => return Err(Error::failed("the server sent a timing to a viewer without controls")),
            Down::Pace(pace) if (0.0..=MAX_SPEED).contains(&pace.speed) => self.pace = pace,
            Down::Pace(_) => return Err(Error::failed("the server sent a speed that no match can have")),
            Down::Accepted(number) => self.outbox.accept(number),
            Down::Event { output, value } => self.inbox.push(output, Some(value))?,
            Down::Missed { output } => self.inbox.push(output, None)?,
        }
        Ok(())
    }

    fn take_close(&mut self, now: Duration, why: Why, reason: &str) -> Result<(), Error> {
        let reason = one_line(reason);
        match why {
            Why::Again => {
                self.retry(now, &reason, true);
                Ok(())
            }
            Why::Over => {
                if !self.is_welcome() {
                    self.inbox.miss_the_rest();
                }
                Err(Error::Over { reason })
            }
            Why::Refused => Err(Error::Refused { reason }),
            Why::Replaced => Err(Error::Replaced {}),
            Why::Failed => Err(Error::Failed { reason }),
        }
    }

    fn take_welcome(&mut self, now: Duration, welcome: Welcome) -> Result<(), Error> {
        let Welcome { room, player, run, is_lost, has_controls, inputs, outputs } = welcome;
        check_names([room.as_str()].into_iter())?;
        check_names(inputs.iter().map(String::as_str))?;
        check_names(outputs.iter().map(String::as_str))?;
        if let Phase::Connected(connection) = &mut self.phase {
            connection.welcomed_at = Some(now);
        }
        self.greeting.room = room;
        self.greeting.run = run;
        self.player = player;
        self.has_controls = has_controls;
        self.pace = Default::default();
        self.outbox.welcome(inputs, is_lost);
        self.inbox.welcome(outputs);
        if is_lost {
            self.steering.start_afresh();
            self.is_lost = true;
            self.go_back();
        }
        Ok(())
    }

    fn take_view(&mut self, now: Duration, numbers: (u64, u64), stamp: Stamp, bits: &[u8]) -> Result<(), Error> {
        let Phase::Connected(connection) = &mut self.phase else { return Ok(()) };
        if numbers != (connection.last_view + 1, connection.last_view) {
            return Err(Error::failed("the server sent a view out of turn"));
        }
        let damaged = |error| Error::failed(format_args!("the server sent a damaged view: {error}"));
        let has_changed = connection.decoder.decode(bits).map_err(damaged)?;
        let picture = connection.decoder.picture().clone();
        let misfit = |error| Error::failed(format_args!("the view is no {}: {error}", type_name::<V>()));
        let view = match &self.view {
            Some((view, _)) if !has_changed => view.clone(),
            _ => Arc::new(picture.read().map_err(misfit)?),
        };
        connection.last_view += 1;
        if connection.last_view == 1 {
            self.playback.clear();
        }

        let is_told = std::mem::take(&mut self.is_lost);
        if let Some((_, before)) = self.view.replace((view, stamp)) {
            let has_fallen = stamp.elapsed_us < before.elapsed_us;
            let has_branched = stamp.branch != before.branch;
            if has_branched {
                self.playback.clear();
            }
            if !is_told && (has_fallen || has_branched && !self.is_behind) {
                self.go_back();
            }
            if is_told || !self.is_behind {
                self.present_us = if is_told { 0 } else { before.elapsed_us };
            }
            let is_still_behind = stamp.elapsed_us == before.elapsed_us || stamp.elapsed_us < self.present_us;
            self.is_behind = !has_branched && (has_fallen || self.is_behind && is_still_behind);
        }
        self.views += 1;
        self.problem = None;
        self.steering.confirm(stamp.step);
        self.playback.push(now, Duration::from_micros(stamp.elapsed_us), self.pace.speed, picture);
        Ok(())
    }

    fn go_back(&mut self) {
        self.times_gone_back += 1;
        self.playback.clear();
        self.steering.forget_controls();
        self.outbox.forget_steps();
    }
}
