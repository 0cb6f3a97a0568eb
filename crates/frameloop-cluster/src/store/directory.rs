//! Which nodes and matches there are, and the changes to matches that have no owner.

use std::time::{Duration, SystemTime};

use super::{Sql, Store, Value};
use crate::model::params::NewParams;
use crate::{Delivery, Error, MatchInfo, MatchState, NodeId, NodeInfo};

/// Whether the match in `frameloop_matches` has a result that some node is meant to deliver, and none has.
pub(super) const HAS_PENDING_RESULT: &str = "EXISTS (
    SELECT 1 FROM frameloop_results pending JOIN frameloop_delivered_kinds USING (kind)
    WHERE pending.name = frameloop_matches.name AND pending.delivered_at IS NULL
)";

/// Which matches a list holds.
#[derive(Clone, Copy)]
pub(crate) enum Filter {
    All,
    State(MatchState),
    PendingResults,
    WithoutNode,
}

pub(crate) struct NewMatch {
    pub name: String,
    pub kind: String,
    pub params: NewParams,
}

impl Store {
    /// Those whose lease has not run out.
    pub(crate) async fn nodes(&self) -> Result<Vec<NodeInfo>, Error> {
        let sql = self.sql();
        let now = sql.now();
        let text = format!(
            "SELECT id, address, kinds, is_draining, (SELECT count(*) FROM frameloop_matches WHERE owner = id),
                 expires - {now} < lease_ms / 2
             FROM frameloop_nodes WHERE expires >= {now} ORDER BY id"
        );
        let node = |(id, address, kinds, is_draining, matches, is_silent): (_, _, String, _, i64, _)| NodeInfo {
            id: NodeId::of(id),
            address,
            kinds: kinds.lines().map(String::from).collect(),
            is_draining,
            matches: matches as usize,
            is_silent,
        };
        Ok(self.fetch("list the nodes", sql, text).await?.into_iter().map(node).collect())
    }

    pub(crate) async fn find(&self, name: &str) -> Result<Option<MatchInfo>, Error> {
        let mut sql = self.sql();
        let which = format!("game.name = {}", sql.bind(name));
        Ok(self.matches(sql, &which).await?.pop())
    }

    pub(crate) async fn find_all(&self, names: &[String]) -> Result<Vec<MatchInfo>, Error> {
        let mut sql = self.sql();
        let which = format!("game.name IN ({})", sql.list(names));
        self.matches(sql, &which).await
    }

    pub(crate) async fn list(&self, filter: Filter, after: &str, limit: usize) -> Result<Vec<MatchInfo>, Error> {
        // The best index depends on the values, so the plan is not kept.
        let mut sql = Sql { recurs: false, ..self.sql() };
        let after = sql.bind(after);
        let limit = sql.bind(limit);
        let which = match filter {
            Filter::All => format!("game.name > {after}"),
            Filter::State(state) => format!("state || '' = {} AND game.name > {after}", sql.bind(state.word())),
            Filter::WithoutNode => format!("owner IS NULL AND state = 'live' AND game.name || '' > {after}"),
            Filter::PendingResults => format!(
                "game.name IN (
                     SELECT name FROM frameloop_results WHERE kind IN (SELECT kind FROM frameloop_delivered_kinds)
                     AND delivered_at IS NULL AND name > {after} ORDER BY name LIMIT {limit}
                 )"
            ),
        };
        self.matches(sql, &format!("{which} ORDER BY game.name LIMIT {limit}")).await
    }

    async fn matches(&self, sql: Sql, which: &str) -> Result<Vec<MatchInfo>, Error> {
        let text = format!(
            "SELECT game.name, game.kind, state, owner, address, epoch, game.game_version, takeovers,
                 coalesce(game.problem, result.problem), wake_at, delivered_at IS NOT NULL, wanted.kind IS NOT NULL
             FROM frameloop_matches game LEFT JOIN frameloop_nodes node ON node.id = owner
             LEFT JOIN frameloop_results result ON result.name = game.name
             LEFT JOIN frameloop_delivered_kinds wanted ON wanted.kind = result.kind WHERE {which}"
        );
        type Text = Option<String>;
        type Row = (String, String, String, Option<i64>, Text, i64, Text, i64, Text, Option<i64>, bool, bool);
        let mut matches = Vec::new();
        for row in self.fetch::<Row>("look up matches", sql, text).await? {
            let (
                name,
                kind,
                state,
                owner,
                address,
                epoch,
                game_version,
                takeovers,
                problem,
                wake_at,
                is_delivered,
                is_wanted,
            ) = row;
            let since_1970 = wake_at.map(|ms| Duration::from_millis(ms.cast_unsigned()));
            matches.push(MatchInfo {
                name,
                kind,
                state: MatchState::of(&state),
                node: owner.map(NodeId::of),
                address,
                epoch: epoch.cast_unsigned(),
                game_version,
                takeovers: takeovers.cast_unsigned(),
                problem,
                wakes_at: since_1970.and_then(|time| SystemTime::UNIX_EPOCH.checked_add(time)),
                delivery: if is_delivered { Some(Delivery::Delivered) } else { is_wanted.then_some(Delivery::Pending) },
            });
        }
        Ok(matches)
    }

    /// Returns the names that were new. Of two matches with one name, the first is created.
    pub(crate) async fn create(&self, matches: &[NewMatch], reserve: Duration) -> Result<Vec<String>, Error> {
        // Two nodes that insert the same names in different orders would deadlock.
        let mut sorted: Vec<_> = matches.iter().collect();
        sorted.sort_by_key(|new| &new.name);
        sorted.dedup_by_key(|new| &new.name);
        let row = |NewMatch { name, kind, params }: &NewMatch| -> [Value; 4] {
            [name.as_str().into(), kind.as_str().into(), params.plain.as_slice().into(), params.exact.as_slice().into()]
        };
        let mut sql = self.sql();
        let rows = sql.rows(sorted.into_iter().map(row));
        let text = format!(
            "INSERT INTO frameloop_matches (name, kind, params, exact_params, reserved_until)
             SELECT batch.*, {} + {} FROM ({rows}) batch WHERE TRUE ON CONFLICT DO NOTHING RETURNING name",
            sql.now(),
            sql.bind(reserve)
        );
        self.column("create matches", sql, text).await
    }

    /// Takes back a [`create`](Self::create), unless the match has run.
    pub(crate) async fn uncreate(&self, name: &str) -> Result<bool, Error> {
        let which = "owner IS NULL AND starts = 0 AND checkpoint IS NULL";
        self.change("remove a match", "DELETE FROM frameloop_matches", which, name).await
    }

    pub(crate) async fn remove(&self, name: &str) -> Result<bool, Error> {
        // A live match also has no owner for a moment, in a move or a takeover.
        let which = format!("state NOT IN ('live', 'asleep') AND NOT {HAS_PENDING_RESULT}");
        self.change("remove a match", "DELETE FROM frameloop_matches", &which, name).await
    }

    pub(crate) async fn revive(&self, name: &str) -> Result<bool, Error> {
        let change = "UPDATE frameloop_matches SET state = 'live', takeovers = 0, is_alone = FALSE, problem = NULL";
        self.change("revive a match", change, "state IN ('failed', 'set aside')", name).await
    }

    /// Ends a match that waits for a node or is asleep, or else drops a result that waits for its next try.
    pub(crate) async fn give_up(&self, name: &str) -> Result<bool, Error> {
        const ACTION: &str = "give a match up";
        let finish = "UPDATE frameloop_matches SET state = 'finished', wake_at = NULL";
        let waits =
            format!("owner + 0 IS NULL AND state IN ('live', 'asleep') AND reserved_until < {}", self.sql().now());
        let is_pending =
            "courier IS NULL AND delivered_at IS NULL AND kind IN (SELECT kind FROM frameloop_delivered_kinds)";
        Ok(self.change(ACTION, finish, &waits, name).await?
            || self.change(ACTION, "DELETE FROM frameloop_results", is_pending, name).await?)
    }

    async fn change(&self, action: &'static str, change: &str, which: &str, name: &str) -> Result<bool, Error> {
        let mut sql = self.sql();
        let text = format!("{change} WHERE name = {} AND {which} RETURNING name", sql.bind(name));
        Ok(!self.column::<String>(action, sql, text).await?.is_empty())
    }
}
