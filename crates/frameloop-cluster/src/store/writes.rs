//! What an owner writes. Each statement takes a batch in which no name is twice, and returns the names that it landed on.

use std::time::Duration;

use tokio::time::Instant;

use super::{Store, Value};
use crate::{Error, MatchState, NodeId};

/// Every write is refused unless the row still has the writer's node and epoch. Here and in claims, a sum keeps the planner
/// from finding a row by its owner, who has thousands, when it has the name.
const FENCE: &str = "name = its_name AND owner + 0 = its_owner AND epoch = its_epoch";

/// One node's ownership of one match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tenure {
    pub node: NodeId,
    pub epoch: u64,
}

pub(crate) struct Checkpoint {
    /// Its place among its loop's. A statement that was given up can still land after a later one.
    pub serial: u64,
    pub game_version: String,
    pub bytes: Vec<u8>,
}

/// How an owner lets go of a match.
pub(crate) struct Release {
    pub state: MatchState,
    /// Without one, the last stays.
    pub checkpoint: Option<Checkpoint>,
    pub problem: Option<String>,
    /// For this long, only a node that is told to will claim it, and none will wake it.
    pub reserved_for: Duration,
    /// For this long, the owner will not claim it again.
    pub refused_for: Duration,
    /// If not, a reservation that it came with stands, so that its sender can take it back.
    pub has_started: bool,
    /// For a match that falls asleep: when it must run again, by this node's clock.
    pub wake_at: Option<Instant>,
}

impl Release {
    pub fn to(state: MatchState) -> Self {
        Self {
            state,
            checkpoint: None,
            problem: None,
            reserved_for: Duration::ZERO,
            refused_for: Duration::ZERO,
            has_started: true,
            wake_at: None,
        }
    }

    pub fn unstarted() -> Self {
        Self { has_started: false, ..Self::to(MatchState::Live) }
    }

    pub fn because(self, problem: &impl ToString) -> Self {
        Self { problem: Some(shorten(problem.to_string())), ..self }
    }
}

/// A problem can quote a game's own words, at any length.
pub(crate) fn shorten(mut problem: String) -> String {
    problem.truncate(problem.floor_char_boundary(1_024));
    problem
}

impl Store {
    pub(crate) async fn save(&self, batch: &[(&str, Tenure, &Checkpoint)]) -> Result<Vec<String>, Error> {
        let mut sql = self.sql();
        let rows = sql.rows(batch.iter().map(|&(name, tenure, Checkpoint { serial, game_version, bytes })| {
            let version = game_version.as_str();
            let bytes = bytes.as_slice();
            [name.into(), tenure.node.into(), tenure.epoch.into(), (*serial).into(), version.into(), bytes.into()]
        }));
        let text = format!(
            "WITH batch (its_name, its_owner, its_epoch, its_serial, its_version, its_checkpoint) AS ({rows})
             UPDATE frameloop_matches SET checkpoint = its_checkpoint, game_version = its_version, serial = its_serial,
                 starts = 0, refused_by = ''
             FROM batch WHERE {FENCE} AND serial <= its_serial RETURNING name"
        );
        self.column("write checkpoints", sql, text).await
    }

    pub(crate) async fn release(&self, batch: &[(&str, Tenure, &Release)]) -> Result<Vec<String>, Error> {
        let mut sql = self.sql();
        let row = |&(name, tenure, release): &(&str, Tenure, &Release)| -> [Value; 11] {
            [
                name.into(),
                tenure.node.into(),
                tenure.epoch.into(),
                release.state.word().into(),
                release.problem.as_deref().into(),
                release.reserved_for.into(),
                release.refused_for.into(),
                release.has_started.into(),
                release.wake_at.map(|time| time.saturating_duration_since(Instant::now())).into(),
                release.checkpoint.as_ref().map(|checkpoint| &*checkpoint.game_version).into(),
                release.checkpoint.as_ref().map(|checkpoint| &*checkpoint.bytes).into(),
            ]
        };
        let rows = sql.rows(batch.iter().map(row));
        let now = sql.now();
        let text = format!(
            "WITH batch (its_name, its_owner, its_epoch, its_state, its_problem, reserved_for, refused_for, has_started,
                 wake_in, its_version, its_checkpoint) AS ({rows})
             UPDATE frameloop_matches SET owner = NULL, is_held = FALSE, state = its_state, problem = its_problem,
                 checkpoint = coalesce(its_checkpoint, checkpoint), game_version = coalesce(its_version, game_version),
                 starts = CASE WHEN its_checkpoint IS NOT NULL THEN 0 WHEN has_started THEN starts ELSE starts - 1 END,
                 reserved_until = CASE WHEN reserved_for > 0 THEN {now} + reserved_for WHEN has_started THEN 0
                     ELSE reserved_until END,
                 wake_at = CASE WHEN its_state <> 'asleep' THEN NULL WHEN awake_until > {now} THEN {now}
                     ELSE {now} + wake_in END,
                 takeovers = CASE WHEN its_state = 'asleep' THEN 0 ELSE takeovers END,
                 refused_until = {now} + refused_for,
                 refused_by = CASE WHEN refused_for > 0 THEN substr(
                     ',' || its_owner || ',' || CASE WHEN refused_until < {now} THEN '' ELSE refused_by END, 1, 1024
                 ) ELSE '' END
             FROM batch WHERE {FENCE} RETURNING name"
        );
        self.column("release matches", sql, text).await
    }

    /// Keeps a match that has been released in this epoch for this much longer: for its end hooks, or for a chosen node.
    pub(crate) async fn reserve(&self, name: &str, epoch: u64, time: Duration) -> Result<(), Error> {
        let mut sql = self.sql();
        let text = format!(
            "UPDATE frameloop_matches SET reserved_until = {} + {} WHERE name = {} AND epoch = {} AND owner + 0 IS NULL",
            sql.now(),
            sql.bind(time),
            sql.bind(name),
            sql.bind(epoch)
        );
        self.execute("reserve a match", sql, text).await
    }

    /// Renews those reservations of these matches that still hold, also while their target is starting them.
    pub(crate) async fn stay_reserved(&self, names: &[String], time: Duration) -> Result<(), Error> {
        let mut sql = self.sql();
        let names = sql.list(names);
        let now = sql.now();
        // A statement that waited for rows could deadlock with a batch of releases. The next renewal comes in time.
        let text = format!(
            "WITH picked (picked_name) AS MATERIALIZED (
                 SELECT name FROM frameloop_matches WHERE name IN ({names}) AND reserved_until >= {now} {}
             )
             UPDATE frameloop_matches SET reserved_until = {now} + {} FROM picked WHERE name = picked_name",
            sql.skip_locked(),
            sql.bind(time)
        );
        self.execute("keep matches reserved", sql, text).await
    }

    /// Notes that a rewind may start this branch, so that no takeover gives its number again. Says whether that has landed.
    pub(crate) async fn reserve_branch(&self, name: &str, tenure: Tenure, branch: u64) -> Result<bool, Error> {
        let mut sql = self.sql();
        let rows = sql.rows([[name.into(), tenure.node.into(), tenure.epoch.into(), branch.into()]]);
        let text = format!(
        "WITH batch (its_name, its_owner, its_epoch, its_branch) AS ({rows})
             UPDATE frameloop_matches SET top_branch = CASE WHEN its_branch > top_branch THEN its_branch ELSE top_branch END
             FROM batch WHERE {FENCE} RETURNING name"
    );
        Ok(!self.column::<String>("reserve the number of a branch", sql, text).await?.is_empty())
    }

    /// Sets or clears the problem of matches that stay with their owner.
    pub(crate) async fn report(&self, batch: &[(&str, Tenure, Option<&str>)]) -> Result<Vec<String>, Error> {
        let mut sql = self.sql();
        let rows =
            sql.rows(batch.iter().map(|&(name, tenure, problem)| {
                [name.into(), tenure.node.into(), tenure.epoch.into(), problem.into()]
            }));
        let text = format!(
            "WITH batch (its_name, its_owner, its_epoch, its_problem) AS ({rows})
             UPDATE frameloop_matches SET problem = its_problem FROM batch WHERE {FENCE} RETURNING name"
        );
        self.column("note why checkpoints fail", sql, text).await
    }

    /// Clears the count of takeovers.
    pub(crate) async fn clear_takeovers(&self, batch: &[(&str, Tenure)]) -> Result<Vec<String>, Error> {
        let mut sql = self.sql();
        let rows = sql.rows(batch.iter().map(|&(name, tenure)| [name.into(), tenure.node.into(), tenure.epoch.into()]));
        let text = format!(
            "WITH batch (its_name, its_owner, its_epoch) AS ({rows})
             UPDATE frameloop_matches SET takeovers = 0, is_alone = FALSE FROM batch WHERE {FENCE} RETURNING name"
        );
        self.column("clear the count of takeovers", sql, text).await
    }
}
