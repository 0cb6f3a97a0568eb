//! How a match without an owner gets one.

use std::collections::HashMap;

use super::{Sql, Store, Stored};
use crate::{Error, NodeId};

/// What `takeovers` comes to with the next claim.
const NEXT_TAKEOVERS: &str = "takeovers + CASE WHEN is_held THEN 1 ELSE 0 END";

/// Matches that are alike, and wait for any node.
pub(crate) struct Waiting {
    pub kind: String,
    /// `None` before their first checkpoint.
    pub game_version: Option<String>,
    /// Whether the next takeover is their last, or beyond it.
    pub are_suspects: bool,
    pub count: usize,
    pub example: String,
}

pub(crate) enum Pick<'a> {
    /// These, if they have no owner. One that is asleep is woken.
    Named(&'a [String]),
    Among {
        waiting: &'a Waiting,
        limit: usize,
        max_takeovers: u64,
        is_alone: bool,
    },
}

fn is_free_for(node: &str, sql: &Sql) -> String {
    let now = sql.now();
    format!(
        "owner IS NULL AND state = 'live' AND reserved_until < {now}
         AND (refused_until < {now} OR refused_by NOT LIKE '%,' || {node} || ',%')"
    )
}

impl Store {
    pub(crate) async fn waiting(&self, node: NodeId, max_takeovers: u64) -> Result<Vec<Waiting>, Error> {
        let mut sql = self.sql();
        let is_free = is_free_for(&sql.bind(node), &sql);
        let max = sql.bind(max_takeovers);
        let text = format!(
            "SELECT kind, game_version, {NEXT_TAKEOVERS} >= {max}, count(*), min(name)
             FROM frameloop_matches WHERE {is_free} GROUP BY 1, 2, 3"
        );
        let rows = self.fetch("look for matches without a node", sql, text).await?;
        let waiting = |(kind, game_version, are_suspects, count, example): (_, _, _, i64, _)| Waiting {
            kind,
            game_version,
            are_suspects,
            count: count as usize,
            example,
        };
        Ok(rows.into_iter().map(waiting).collect())
    }

    /// Sets aside each match whose node has died again, after it took that one alone.
    pub(crate) async fn set_aside(&self, max_takeovers: u64) -> Result<Vec<String>, Error> {
        let mut sql = self.sql();
        let max = sql.bind(max_takeovers);
        let text = format!(
            "UPDATE frameloop_matches SET state = 'set aside', is_held = FALSE,
                 problem = 'its node died after each of ' || takeovers || ' takeovers in a row'
             WHERE owner IS NULL AND state = 'live' AND is_held AND is_alone AND takeovers >= {max} RETURNING name"
        );
        self.column("set matches aside", sql, text).await
    }

    /// Claims first and reads afterwards, since only an owner knows that a checkpoint is the last.
    pub(crate) async fn claim(&self, node: NodeId, pick: Pick<'_>) -> Result<Vec<Stored>, Error> {
        let mut sql = self.sql();
        let owner = sql.bind(node);
        let (which, is_alone) = match pick {
            Pick::Named(names) => {
                let names = sql.list(names);
                let is_free =
                    format!("state IN ('live', 'asleep') AND (state <> 'asleep' OR reserved_until <= {})", sql.now());
                (format!("owner + 0 IS NULL AND {is_free} AND name IN ({names})"), false)
            }
            Pick::Among { waiting, limit, max_takeovers, is_alone } => {
                let kind = sql.bind(&*waiting.kind);
                let version = sql.bind(waiting.game_version.as_deref());
                let max = sql.bind(max_takeovers);
                let are_suspects = sql.bind(waiting.are_suspects);
                let is_free = is_free_for(&owner, &sql);
                let count = sql.bind(limit);
                let which = format!(
                    "{is_free} AND kind = {kind} AND game_version IS NOT DISTINCT FROM {version}
                     AND ({NEXT_TAKEOVERS} >= {max}) = {are_suspects}
                     AND NOT (is_held AND is_alone AND takeovers >= {max}) ORDER BY takeovers LIMIT {count}"
                );
                (which, is_alone)
            }
        };
        let changes = format!("starts = starts + 1, takeovers = {NEXT_TAKEOVERS}, is_alone = {}", sql.bind(is_alone));
        let text = give_to(&owner, &which, &changes, &sql);
        let names: Vec<String> = self.column("claim matches", sql, text).await?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut sql = self.sql();
        let which = format!("name IN ({}) AND owner + 0 = {}", sql.list(&names), sql.bind(node));
        self.stored("read the claimed matches", sql, &which).await
    }

    /// For a node that has lost its lease and joined again: claims those of its matches that nobody has had since.
    pub(crate) async fn reclaim(&self, node: NodeId, held: &[(String, u64)]) -> Result<(), Error> {
        let mut sql = self.sql();
        let owner = sql.bind(node);
        let held = sql.rows(held.iter().map(|(name, epoch)| [(&**name).into(), (*epoch).into()]));
        let which = format!("owner + 0 IS NULL AND state = 'live' AND (name, epoch) IN ({held})");
        let text = give_to(&owner, &which, "is_alone = FALSE", &sql);
        self.column::<String>("claim the node's matches again", sql, text).await.map(drop)
    }

    /// The epoch of each match that the node owns.
    pub(crate) async fn owned_by(&self, node: NodeId) -> Result<HashMap<String, u64>, Error> {
        let mut sql = self.sql();
        let text = format!("SELECT name, epoch FROM frameloop_matches WHERE owner = {}", sql.bind(node));
        let rows: Vec<(String, i64)> = self.fetch("list the node's matches", sql, text).await?;
        Ok(rows.into_iter().map(|(name, epoch)| (name, epoch.cast_unsigned())).collect())
    }
}

/// The one statement that makes an owner. Each row gets its epoch once it is locked, so a match's epochs only grow.
fn give_to(owner: &str, which: &str, changes: &str, sql: &Sql) -> String {
    let next_epoch = sql.next_epoch();
    let skip_locked = sql.skip_locked();
    format!(
        "WITH picked (picked_name, new_epoch) AS MATERIALIZED (
             SELECT name, {next_epoch} FROM (SELECT name FROM frameloop_matches WHERE {which} {skip_locked}) free
         )
         UPDATE frameloop_matches SET owner = {owner}, epoch = new_epoch, is_held = TRUE, serial = 0, problem = NULL,
             state = 'live', wake_at = NULL, {changes}
         FROM picked WHERE name = picked_name RETURNING name"
    )
}
