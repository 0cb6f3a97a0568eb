//! What a human who plays through a seat can do besides the [`Action`](super::Action)s.

use super::action::{MAX_HUMANS, Refusal};
use super::player::{Human, PlayerId, Team};
use super::world::World;

/// A team that is ahead by this many players takes nobody back.
const MAX_TEAM_LEAD: usize = 2;

impl World {
    /// Has a human enter the pitch anew for the team that they wish for, unless they are in it, or it is much the larger.
    pub fn change_team(&mut self, id: PlayerId, wish: Option<Team>) {
        let (Ok(index), Some(team)) = (self.index_of(id), wish) else { return };
        let own = self.players.iter().filter(|player| player.team == team).count();
        if self.players[index].team != team && own + 1 < self.players.len() - own + MAX_TEAM_LEAD {
            let human = self.players[index].human.take();
            self.remove_player(index);
            self.add_to_team(team, human);
        }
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
