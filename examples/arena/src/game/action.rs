//! What humans can do. Actions come from the network, so nothing in them is trusted.

use rapier2d::prelude::Vector;
use serde::{Deserialize, Serialize};

use super::player::{Human, PlayerId};
use super::world::World;

/// The most humans in one match: it bounds the cost of a step and the size of a view.
pub const MAX_HUMANS: usize = 256;
/// Names are cut to this many characters, which fit above a player on the pitch.
pub const MAX_NAME_CHARS: usize = 16;

/// Something that a human does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Enters the match, on the smaller team.
    Join { player: PlayerId, name: String },
    /// Leaves the match.
    Leave { player: PlayerId },
    /// Runs this way until the next `Steer`. A length of 1 or more is full speed; zero or a non-finite value stops.
    Steer { player: PlayerId, x: f32, y: f32 },
    /// Kicks the ball straight away from the player, if it is within reach now or in a moment.
    Kick { player: PlayerId },
}

impl Action {
    /// Whose action it is.
    pub fn player(&self) -> PlayerId {
        let (Self::Join { player, .. } | Self::Leave { player } | Self::Steer { player, .. } | Self::Kick { player }) =
            self;
        *player
    }
}

/// Why an action changed nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The player never joined, or has left.
    #[error("player {} is not in the match: join first", .0.0)]
    NotJoined(PlayerId),
    /// The id is in use.
    #[error("player {} is already in the match: leave first, or join with another id", .0.0)]
    AlreadyJoined(PlayerId),
    /// [`MAX_HUMANS`] are playing.
    #[error("the match is full ({MAX_HUMANS} humans): join when someone has left")]
    Full,
}

impl World {
    /// Carries out a human's action.
    ///
    /// # Errors
    ///
    /// A refused action leaves the world exactly as it was, so the error is safe to ignore.
    pub fn apply(&mut self, action: Action) -> Result<(), Refusal> {
        match action {
            Action::Join { player, name } => {
                if self.index_of(player).is_ok() {
                    return Err(Refusal::AlreadyJoined(player));
                }
                if self.humans().count() >= MAX_HUMANS {
                    return Err(Refusal::Full);
                }
                self.add_player(Some(Human { id: player, name: clean_name(&name).into() }));
            }
            Action::Leave { player } => self.remove_player(self.index_of(player)?),
            Action::Steer { player, x, y } => {
                let index = self.index_of(player)?;
                self.players[index].intent.steer = clean_steering(Vector::new(x, y));
            }
            Action::Kick { player } => {
                let index = self.index_of(player)?;
                self.players[index].intent.wind_up(None);
            }
        }
        Ok(())
    }

    pub(super) fn index_of(&self, id: PlayerId) -> Result<usize, Refusal> {
        let index = self.players.iter().position(|player| player.human.as_ref().is_some_and(|human| human.id == id));
        index.ok_or(Refusal::NotJoined(id))
    }
}

fn clean_name(name: &str) -> String {
    // Unicode's line separators and direction overrides would disturb the text around a name, as control codes do.
    let printable = |c: &char| !c.is_control() && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let kept: String = name.chars().filter(printable).skip_while(|c| c.is_whitespace()).take(MAX_NAME_CHARS).collect();
    if kept.is_empty() { "Player" } else { kept.trim_end() }.to_owned()
}

fn clean_steering(steer: Vector) -> Vector {
    if !steer.is_finite() {
        return Vector::ZERO;
    }
    // Scaled down first, because the length of a huge vector overflows.
    (steer / steer.abs().max_element().max(1.0)).clamp_length_max(1.0)
}
