//! Which sleeping matches are due, and which running ones must stay awake.

use std::time::Duration;

use super::Store;
use crate::{Error, NodeId};

/// A sleeping match whose wake time has come.
pub(crate) struct Due {
    pub name: String,
    pub game_version: String,
}

impl Store {
    /// Those of these kinds that have a match which is due within `ahead`.
    pub(crate) async fn kinds_due(&self, kinds: &[&str], ahead: Duration) -> Result<Vec<String>, Error> {
        let mut sql = self.sql();
        let kinds = sql.list(kinds);
        sql.recurs = true;
        let text = format!(
            "SELECT column1 FROM ({kinds}) kinds
             WHERE EXISTS (SELECT 1 FROM frameloop_matches WHERE kind = column1 AND wake_at <= {} + {})",
            sql.now(),
            sql.bind(ahead)
        );
        self.column("look for sleeping matches that are due", sql, text).await
    }

    /// The earliest matches that are due within `ahead`, less `behind`, but for those of the game versions in `unfit`.
    pub(crate) async fn due(
        &self,
        kind: &str,
        unfit: &[String],
        ahead: Duration,
        behind: Duration,
        limit: usize,
    ) -> Result<Vec<Due>, Error> {
        let mut sql = self.sql();
        let now = sql.now();
        let text = format!(
            "SELECT name, game_version FROM frameloop_matches
             WHERE kind = {} AND wake_at <= {now} + {} - {} AND reserved_until <= {now} AND {}
             ORDER BY wake_at LIMIT {}",
            sql.bind(kind),
            sql.bind(ahead),
            sql.bind(behind),
            sql.version_is_not_in(unfit),
            sql.bind(limit)
        );
        let rows = self.fetch("list the sleeping matches that are due", sql, text).await?;
        Ok(rows.into_iter().map(|(name, game_version)| Due { name, game_version }).collect())
    }

    /// Has their owners keep these matches awake for this long. Returns the owner of each that has one.
    pub(crate) async fn keep_awake(&self, names: &[String], time: Duration) -> Result<Vec<NodeId>, Error> {
        let mut sql = self.sql();
        let names = sql.list(names);
        // A statement that waited for rows could deadlock with a batch of checkpoints. The next renewal comes in time.
        let text = format!(
            "WITH picked (picked_name) AS MATERIALIZED (
                 SELECT name FROM frameloop_matches WHERE name IN ({names}) AND owner + 0 IS NOT NULL {}
             )
             UPDATE frameloop_matches SET awake_until = {} + {} FROM picked WHERE name = picked_name RETURNING owner",
            sql.skip_locked(),
            sql.now(),
            sql.bind(time)
        );
        Ok(self.column("keep matches awake", sql, text).await?.into_iter().map(NodeId::of).collect())
    }

    /// Those of these matches that another node has kept awake within `quiet_time`, each with how long it must stay so.
    pub(crate) async fn kept_awake(
        &self,
        names: &[&str],
        quiet_time: Duration,
    ) -> Result<Vec<(String, Duration)>, Error> {
        let mut sql = self.sql();
        let left = format!("awake_until + {} - {}", sql.bind(quiet_time), sql.now());
        let text =
            format!("SELECT name, {left} FROM frameloop_matches WHERE name IN ({}) AND {left} > 0", sql.list(names));
        let rows: Vec<(String, i64)> = self.fetch("look for matches that are kept awake", sql, text).await?;
        Ok(rows.into_iter().map(|(name, ms)| (name, Duration::from_millis(ms.cast_unsigned()))).collect())
    }
}
