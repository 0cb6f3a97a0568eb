//! What a human who plays through a seat can do besides the [`Action`](super::Action)s.

use super::action::{MAX_HUMANS, Refusal};
use super::player::{Human, Player, PlayerId, Team};
use super::world::World;

/// A team that is ahead by this many players takes nobody back.
const MAX_TEAM_LEAD: usize = 2;

impl World {
    /// That of a human who is on the pitch.
    pub fn team_of(&self, id: PlayerId) -> Option<Team> {
        let is_theirs = |player: &&Player| player.human.as_ref().is_some_and(|human| human.id == id);
        self.players.iter().find(is_theirs).map(|player| player.team)
    }

    /// Gives a player this name, which the caller has cleaned. One who is not on the pitch enters it: for the team
    /// that they wish for unless it is much the larger, and otherwise for the smaller.
    ///
    /// # Errors
    ///
    /// [`Refusal::Full`], which leaves the world as it was.
    pub fn introduce(&mut self, id: PlayerId, name: &str, wish: Option<Team>) -> Result<(), Refusal> {
        if let Some(human) = self.players.iter_mut().flat_map(|player| &mut player.human).find(|human| human.id == id) {
            human.name = name.into();
            return Ok(());
        }
        if self.humans().count() >= MAX_HUMANS {
            return Err(Refusal::Full);
        }
        let has_room = |team: &Team| {
            let own = self.players.iter().filter(|player| player.team == *team).count();
            own < self.players.len() - own + MAX_TEAM_LEAD
        };
        let human = Some(Human { id, name: name.into() });
        match wish.filter(has_room) {
            Some(team) => self.add_to_team(team, human),
            None => self.add_player(human),
        }
        Ok(())
    }
}
