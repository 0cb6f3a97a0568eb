//! All that a client is sent. No guest's id is in it: an id is short, and nobody should have one to aim at.

use std::collections::BTreeMap;
use std::sync::Arc;

use frameloop_net::{Quantized, Teleports, Viewer};
use serde::{Deserialize, Serialize};

use super::{Goal, Match};
use crate::game::{MEASURES, Measures, PlayerId, Point, Score, Team};

/// What one viewer sees. Lengths are metres from the centre spot, with x to the right and y downward.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub measures: Measures,
    pub score: Score,
    pub clock_secs: u64,
    pub waiting_for_kick_off: bool,
    pub last_goal: Option<Goal>,
    pub ball: [Quantized<100>; 2],
    pub players: BTreeMap<u64, Runner>,
    /// So that nothing glides to its place at a kick-off.
    pub jumps: Teleports,
    pub me: Option<Me>,
}

/// A player on the pitch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Runner {
    pub team: Team,
    pub at: [Quantized<100>; 2],
    /// A bot has none.
    pub name: Option<Arc<str>>,
}

/// The viewer's own player, exactly, for a prediction to start from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Me {
    /// Its key among the players.
    pub id: u64,
    pub at: [f32; 2],
    pub velocity: [f32; 2],
    pub step_secs: f32,
    /// The steps for which no steering came in time.
    pub missed: u64,
}

impl View {
    /// The match as this viewer sees it.
    pub fn of(state: &Match, viewer: Viewer) -> Self {
        let (world, own) = (state.world.view(), viewer.player().map(PlayerId));
        let exact = |Point { x, y }| [x, y];
        let me = own.and_then(|own| {
            let player = world.players.iter().find(|it| it.human.as_ref().is_some_and(|human| human.id == own))?;
            let (at, velocity) = (exact(player.position), exact(player.velocity));
            let missed = state.guests.present.get(&own)?.missed;
            Some(Me { id: player.id, at, velocity, step_secs: state.step_secs, missed })
        });
        let players = world.players.into_iter().map(|player| {
            let (at, name) = (exact(player.position).map(Into::into), player.human.map(|human| human.name));
            (player.id, Runner { team: player.team, at, name })
        });
        Self {
            measures: MEASURES,
            score: world.score,
            clock_secs: world.clock_secs,
            waiting_for_kick_off: world.waiting_for_kick_off,
            last_goal: state.last_goal,
            ball: exact(world.ball).map(Into::into),
            players: players.collect(),
            jumps: Teleports(state.guests.ball_jumps),
            me,
        }
    }
}
