//! The delivery of results. A trigger adds a result's row in the write that finishes its match. The node that delivers it is
//! its courier, until it says how that went or its lease is ended.

use std::time::Duration;

use super::{Store, Stored};
use crate::{Error, NodeId};

/// The milliseconds until the next try: a second after the first, and twice as long after each, up to 256 s.
const BACK_OFF: &str = "(500 << CAST(CASE WHEN tries < 9 THEN tries ELSE 9 END AS INTEGER))";

/// A result that a node has taken, to deliver it.
#[derive(Clone)]
pub(crate) struct TakenResult {
    pub name: String,
    pub id: String,
    pub courier: NodeId,
    /// Counting this one.
    pub tries: u64,
    /// Whether the write that finished the match also stored a checkpoint.
    pub is_final: bool,
}

impl Store {
    /// From here on, a match of these kinds cannot be removed until its result has been delivered.
    pub(crate) async fn expect_results(&self, kinds: &[&str]) -> Result<(), Error> {
        let mut sql = self.sql();
        let text = format!("INSERT INTO frameloop_delivered_kinds {} ON CONFLICT DO NOTHING", sql.list(kinds));
        self.execute("note which results are delivered", sql, text).await
    }

    /// Those of these kinds that have a result which can be taken.
    pub(crate) async fn kinds_with_results(&self, kinds: &[&str]) -> Result<Vec<String>, Error> {
        let mut sql = self.sql();
        let kinds = sql.list(kinds);
        sql.recurs = true;
        let text = format!(
            "SELECT column1 FROM ({kinds}) kinds WHERE EXISTS (
                 SELECT 1 FROM frameloop_results
                 WHERE kind = column1 AND delivered_at IS NULL AND due <= {} AND courier + 0 IS NULL
             )",
            sql.now()
        );
        self.column("look for results", sql, text).await
    }

    /// The time of the next try is set here too, so that a result which kills its node backs off as well.
    pub(crate) async fn take_results(
        &self,
        courier: NodeId,
        kind: &str,
        unfit: &[String],
        limit: usize,
    ) -> Result<Vec<TakenResult>, Error> {
        let mut sql = self.sql();
        let now = sql.now();
        let text = format!(
            "WITH picked (picked_name) AS MATERIALIZED (
                 SELECT name FROM frameloop_results
                 WHERE kind = {} AND delivered_at IS NULL AND due <= {now} AND courier + 0 IS NULL AND {}
                 ORDER BY due LIMIT {} {}
             )
             UPDATE frameloop_results SET courier = {}, tries = tries + 1, due = {now} + {BACK_OFF}
             FROM picked WHERE name = picked_name RETURNING name, id, tries, is_final",
            sql.bind(kind),
            sql.version_is_not_in(unfit),
            sql.bind(limit),
            sql.skip_locked(),
            sql.bind(courier)
        );
        let taken = |(name, id, tries, is_final): (_, _, i64, _)| TakenResult {
            name,
            id,
            courier,
            tries: tries.cast_unsigned(),
            is_final,
        };
        Ok(self.fetch("take results", sql, text).await?.into_iter().map(taken).collect())
    }

    /// The row of a result's match.
    pub(crate) async fn read_result(&self, result: &TakenResult) -> Result<Stored, Error> {
        let mut sql = self.sql();
        let which = format!("name = {} AND state = 'finished'", sql.bind(&*result.name));
        let row = self.stored("read a result", sql, &which).await?.pop();
        let mut row = row.ok_or_else(|| Error::UnknownMatch { name: result.name.clone() })?;
        self.complete(&mut row).await.map(|()| row)
    }

    /// It lands whoever is the courier by now, since the result has been delivered.
    pub(crate) async fn mark_delivered(&self, result: &TakenResult) -> Result<(), Error> {
        let mut sql = self.sql();
        let text = format!(
            "UPDATE frameloop_results SET delivered_at = coalesce(delivered_at, {}), courier = NULL, problem = NULL
             WHERE name = {} AND id = {}",
            sql.now(),
            sql.bind(&*result.name),
            sql.bind(&*result.id)
        );
        self.execute("mark a result as delivered", sql, text).await
    }

    /// Gives a result back, for a later try on any node.
    pub(crate) async fn mark_undelivered(&self, result: &TakenResult, problem: &str) -> Result<(), Error> {
        let mut sql = self.sql();
        let text = format!(
            "UPDATE frameloop_results SET courier = NULL, problem = {}, due = {} + {BACK_OFF}
             WHERE name = {} AND id = {} AND courier + 0 = {} AND tries = {}",
            sql.bind(problem),
            sql.now(),
            sql.bind(&*result.name),
            sql.bind(&*result.id),
            sql.bind(result.courier),
            sql.bind(result.tries)
        );
        self.execute("note why a result was not delivered", sql, text).await
    }

    /// For a match that was marked as finished without its final state. A trigger deletes its result.
    pub(crate) async fn mark_failed(&self, result: &TakenResult, problem: &str) -> Result<(), Error> {
        let mut sql = self.sql();
        let name = sql.bind(&*result.name);
        let text = format!(
            "UPDATE frameloop_matches SET state = 'failed', problem = {} WHERE name = {name} AND state = 'finished'
             AND EXISTS (SELECT 1 FROM frameloop_results result WHERE result.name = {name} AND id = {})",
            sql.bind(problem),
            sql.bind(&*result.id)
        );
        self.execute("mark a match as failed", sql, text).await
    }

    /// Gives back what the node is the courier of, but for the results with the ids in `under_way`. The answer to the statement
    /// that took them was lost.
    pub(crate) async fn return_stray_results(&self, courier: NodeId, under_way: &[String]) -> Result<(), Error> {
        const ACTION: &str = "give back results";
        let mut sql = self.sql();
        let text = format!("SELECT id FROM frameloop_results WHERE courier = {}", sql.bind(courier));
        let mut strays: Vec<String> = self.column(ACTION, sql, text).await?;
        strays.retain(|id| !under_way.contains(id));
        if strays.is_empty() {
            return Ok(());
        }
        let mut sql = self.sql();
        let text = format!(
            "UPDATE frameloop_results SET courier = NULL WHERE courier = {} AND id IN ({})",
            sql.bind(courier),
            sql.list(&strays)
        );
        self.execute(ACTION, sql, text).await
    }

    pub(crate) async fn count_pending_results(&self, kinds: &[&str]) -> Result<u64, Error> {
        let mut sql = self.sql();
        let kinds = sql.list(kinds);
        let text = format!("SELECT count(*) FROM frameloop_results WHERE kind IN ({kinds}) AND delivered_at IS NULL");
        Ok(self.column::<i64>("count the results", sql, text).await?.pop().unwrap_or(0).cast_unsigned())
    }

    /// Removes up to `limit` matches whose result was delivered over `age` ago, and says how many.
    pub(crate) async fn expire_results(&self, kind: &str, age: Duration, limit: usize) -> Result<usize, Error> {
        let mut sql = self.sql();
        let text = format!(
            "DELETE FROM frameloop_matches WHERE state = 'finished' AND name IN (
                 SELECT name FROM frameloop_results WHERE kind = {} AND delivered_at < {} - {}
                 ORDER BY delivered_at LIMIT {}
             ) RETURNING name",
            sql.bind(kind),
            sql.now(),
            sql.bind(age),
            sql.bind(limit)
        );
        Ok(self.column::<String>("remove old results", sql, text).await?.len())
    }
}
