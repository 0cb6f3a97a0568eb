//! One human's way into a room's input.
//!
//! The input is not emptied while the match is paused, so any send may have to wait. Each seat has a task that does
//! the waiting: the connection goes on sending views, and neither the last key nor the `Leave` is lost.

use std::sync::atomic::{AtomicU64, Ordering};

use frameloop::Input;
use tokio::sync::watch;

use super::protocol::Key;
use crate::game::{Action, PlayerId};
use crate::room::{CONSOLE_PLAYER, Room};

/// More keys than anyone presses between two physics steps.
const SHARE: usize = 8;

static NEXT_PLAYER: AtomicU64 = AtomicU64::new(CONSOLE_PLAYER.0 + 1);

/// The player leaves when this is dropped.
pub struct Seat {
    pub player: PlayerId,
    share: Input<Action>,
    steering: watch::Sender<(f32, f32)>,
}

impl Seat {
    /// Joins the match, unless it is full.
    pub fn take(room: &Room, name: String) -> Option<Self> {
        let place = room.seats.clone().try_acquire_owned().ok()?;
        let player = PlayerId(NEXT_PLAYER.fetch_add(1, Ordering::Relaxed));
        let (steering, mut latest) = watch::channel((0.0, 0.0));
        let seat = Self { player, share: room.actions.share(SHARE), steering };

        let (share, actions, presence) = (seat.share.clone(), room.actions.clone(), room.handle.enter());
        let mut gone = latest.clone();
        tokio::spawn(async move {
            let play = async {
                share.send(Action::Join { player, name }).await.ok()?;
                loop {
                    latest.changed().await.ok()?;
                    let (x, y) = *latest.borrow_and_update();
                    share.send(Action::Steer { player, x, y }).await.ok()?;
                }
            };
            let _: Option<()> = tokio::select! {
                ended = play => ended,
                () = async { while gone.changed().await.is_ok() {} } => None,
            };
            // Not through the share, which may be full. The game ignores a leave whose join was never sent.
            actions.send(Action::Leave { player }).await.ok();
            // Only now may the room stand still: it handles what it has accepted first.
            drop((place, presence));
        });
        Some(seat)
    }

    pub fn press(&self, key: Key) {
        match key {
            Key::Steer { x, y } => drop(self.steering.send((x, y))),
            // A kick that has to wait would come too late to be of use.
            Key::Kick => drop(self.share.try_send(Action::Kick { player: self.player })),
        }
    }
}
