//! A connection's way into a room's step input: it asks for a seat, addresses steps, and is told the time.

use std::sync::Arc;

use frameloop::Seat;

use super::identity::Identity;
use super::name;
use super::protocol::{self, Request};
use crate::game::PlayerId;
use crate::room::{Command, MAX_AHEAD, NoSeat, Profile, Room, Scene};

/// If it is dropped, its seat is kept for a while, for a reconnect.
#[derive(Default)]
pub enum Guest {
    #[default]
    Watching,
    /// For a place in a full room.
    Waiting(PlayerId, Arc<Profile>),
    Seated(Seated),
}

pub struct Seated {
    seat: Seat<Command>,
    profile: Arc<Profile>,
    /// Whether the last scene had the player as the profile says. It may cease to, if the match is put back.
    is_shown: bool,
}

impl Guest {
    /// Returns the answer, if there is one.
    pub fn hear(&mut self, request: Request, room: &Room) -> Option<String> {
        match request {
            Request::Join { secret: Identity { player, proof }, name, team } => {
                let profile = Arc::new(Profile { name: name::clean(&name), team, proof });
                if let Self::Seated(seated) = self
                    && seated.profile.proof == proof
                    && seated.seat.is_held()
                {
                    (seated.profile, seated.is_shown) = (profile, false);
                    return Some(protocol::seat(player, &seated.profile.name));
                }
                // One connection never has two seats.
                self.leave();
                Some(self.ask_for_seat(player, profile, room))
            }
            Request::Leave => {
                self.leave();
                None
            }
            Request::Input { step, count, x, y, kick } => {
                let Self::Seated(seated) = self else { return None };
                for step in step..step.saturating_add(count.min(MAX_AHEAD)) {
                    seated.send(step, Command { steer: [x, y], kick, profile: None });
                }
                None
            }
        }
    }

    /// Where the player is in this scene, if they are in it.
    pub fn see(&mut self, scene: &Scene) -> Option<String> {
        let Self::Seated(seated) = self else { return None };
        seated.introduce(scene);
        let player = scene.player(PlayerId(seated.seat.player()))?;
        // One who has to join again, as after a rewind, stays with their team.
        if seated.profile.team != Some(player.team) {
            Arc::make_mut(&mut seated.profile).team = Some(player.team);
        }
        Some(protocol::you(scene, player))
    }

    /// The timing, or news of the seat, or else only a sign of life.
    pub fn beat(&mut self, room: &Room) -> String {
        match self {
            Self::Seated(seated) if seated.seat.is_held() => {
                let scene = room.scenes.borrow().clone();
                seated.introduce(&scene);
                protocol::timing(&seated.seat)
            }
            Self::Seated(seated) if seated.seat.is_taken_over() => {
                *self = Self::Watching;
                protocol::no_seat(NoSeat::Taken)
            }
            Self::Waiting(player, profile) => {
                let (player, profile) = (*player, profile.clone());
                self.ask_for_seat(player, profile, room)
            }
            // A seat that is neither held nor taken is going with its match, and its player will want it back.
            Self::Watching | Self::Seated(_) => protocol::beat(),
        }
    }

    fn ask_for_seat(&mut self, player: PlayerId, profile: Arc<Profile>, room: &Room) -> String {
        match room.door.seat(player, profile.proof) {
            Ok(seat) => {
                let (answer, scene) = (protocol::seat(player, &profile.name), room.scenes.borrow().clone());
                *self = Self::Seated(Seated { seat, profile, is_shown: false });
                self.see(&scene);
                answer
            }
            Err(why) => {
                *self = if why == NoSeat::Full { Self::Waiting(player, profile) } else { Self::Watching };
                protocol::no_seat(why)
            }
        }
    }

    fn leave(&mut self) {
        if let Self::Seated(seated) = std::mem::take(self) {
            seated.seat.leave();
        }
    }
}

impl Seated {
    /// A refusal is counted, and shows in the timing, which is how the client learns of it.
    fn send(&self, step: u64, command: Command) {
        let profile = (!self.is_shown).then(|| self.profile.clone());
        self.seat.send(step, Command { profile, ..command }).ok();
    }

    /// A client sends nothing in a pause or before its first timing, and a rewind drops what it has sent. The profile
    /// then travels by itself.
    fn introduce(&mut self, scene: &Scene) {
        let human = scene.player(PlayerId(self.seat.player())).and_then(|player| player.human.as_ref());
        self.is_shown = human.is_some_and(|human| human.name == self.profile.name);
        if !self.is_shown && self.seat.status().is_some_and(|seat| seat.buffered() == 0) {
            self.send(scene.step.number + 1, Command::default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::{Match, Wiring};

    #[tokio::test]
    async fn a_beat_that_comes_before_a_scene_is_seen_does_not_send_the_name_again() {
        let wiring = Wiring::default();
        let game = wiring.builder(Match::new(1, 0)).paused().spawn().unwrap();
        let (room, mut guest) = (wiring.open(game.handle()).await.unwrap(), Guest::default());
        guest.hear(Request::Join { secret: "0".repeat(32).try_into().unwrap(), name: "Ann".into(), team: None }, &room);
        room.handle.advance_frames(1).await.unwrap();
        guest.beat(&room);
        assert_eq!(room.controls.seats()[0].buffered(), 0);
    }

    #[tokio::test]
    async fn a_seat_that_has_gone_with_its_match_is_not_said_to_be_taken() {
        let wiring = Wiring::default();
        let game = wiring.builder(Match::new(1, 0)).paused().spawn().unwrap();
        let room = wiring.open(game.handle()).await.unwrap();
        let mut guests = [Guest::default(), Guest::default()];
        for guest in &mut guests {
            let secret = "0".repeat(32).try_into().unwrap();
            guest.hear(Request::Join { secret, name: "Ann".into(), team: None }, &room);
        }
        room.handle.snapshot_and_stop().await.unwrap();
        assert_eq!(guests.map(|mut guest| guest.beat(&room)), [protocol::no_seat(NoSeat::Taken), protocol::beat()]);
    }
}
