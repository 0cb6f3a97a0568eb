//! The way into a room's input for a client that sends keys, each of which acts in whichever step comes next.
//!
//! The input is not emptied while the match is paused, so any send may have to wait. Each sender has a task that does
//! the waiting: the connection goes on sending views, and neither the last key nor the `Leave` is lost.

use frameloop::Input;
use tokio::sync::watch;

use super::identity;
use super::protocol::Key;
use crate::game::{Action, PlayerId};
use crate::room::Room;

/// More keys than anyone presses between two physics steps.
const SHARE: usize = 8;

/// The player leaves when this is dropped.
pub struct KeySender {
    pub player: PlayerId,
    share: Input<Action>,
    steering: watch::Sender<(f32, f32)>,
}

impl KeySender {
    /// Joins the match, unless it is full.
    pub fn join(room: &Room, name: String) -> Option<Self> {
        let player = identity::next_player();
        let mut place = room.door.place(player)?;
        let (steering, mut latest) = watch::channel((0.0, 0.0));
        let sender = Self { player, share: room.actions.share(SHARE), steering };

        let (share, actions, presence) = (sender.share.clone(), room.actions.clone(), room.handle.enter());
        let mut gone = latest.clone();
        tokio::spawn(async move {
            let play = async {
                let join = Action::Join { player, name };
                share.send(join.clone()).await.ok()?;
                loop {
                    tokio::select! {
                        steered = latest.changed() => steered.ok()?,
                        Ok(()) = place.roll_calls.changed() => share.send(join.clone()).await.ok()?,
                    }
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
        Some(sender)
    }

    pub fn press(&self, key: Key) {
        match key {
            Key::Steer { x, y } => drop(self.steering.send((x, y))),
            // A kick that has to wait would come too late to be of use.
            Key::Kick => drop(self.share.try_send(Action::Kick { player: self.player })),
        }
    }
}
