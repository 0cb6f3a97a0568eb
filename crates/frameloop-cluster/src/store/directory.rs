//! Which nodes and matches there are, and the changes to matches that have no owner.

use std::time::Duration;

use super::{Sql, Store};
use crate::{Error, MatchInfo, MatchState, NodeId, NodeInfo};

impl Store {
    /// Those whose lease has not run out.
    pub(crate) async fn nodes(&self) -> Result<Vec<NodeInfo>, Error> {
        let sql = self.sql();
        let text = format!(
            "SELECT id, address, kinds, is_draining, (SELECT count(*) FROM frameloop_matches WHERE owner = id)
             FROM frameloop_nodes WHERE expires >= {} ORDER BY id",
            sql.now()
        );
        let node = |(id, address, kinds, is_draining, matches): (_, _, String, _, i64)| NodeInfo {
            id: NodeId::of(id),
            address,
            kinds: kinds.lines().map(String::from).collect(),
            is_draining,
            matches: matches as usize,
        };
        Ok(self.fetch("list the nodes", sql, text).await?.into_iter().map(node).collect())
    }

    pub(crate) async fn find(&self, name: &str) -> Result<Option<MatchInfo>, Error> {
        let mut sql = self.sql();
        let which = format!("name = {}", sql.bind(name));
        Ok(self.matches(sql, &which).await?.pop())
    }

    pub(crate) async fn list(&self, after: &str, limit: usize) -> Result<Vec<MatchInfo>, Error> {
        let mut sql = self.sql();
        let which = format!("name > {} ORDER BY name LIMIT {}", sql.bind(after), sql.bind(limit));
        self.matches(sql, &which).await
    }

    async fn matches(&self, sql: Sql, which: &str) -> Result<Vec<MatchInfo>, Error> {
        let text = format!(
            "SELECT name, kind, state, owner, address, epoch, game_version, takeovers, problem
             FROM frameloop_matches LEFT JOIN frameloop_nodes ON id = owner WHERE {which}"
        );
        type Row = (String, String, String, Option<i64>, Option<String>, i64, Option<String>, i64, Option<String>);
        let info = |(name, kind, state, owner, address, epoch, game_version, takeovers, problem): Row| MatchInfo {
            name,
            kind,
            state: MatchState::of(&state),
            node: owner.map(NodeId::of),
            address,
            epoch: epoch.cast_unsigned(),
            game_version,
            takeovers: takeovers.cast_unsigned(),
            problem,
        };
        Ok(self.fetch("look up matches", sql, text).await?.into_iter().map(info).collect())
    }

    pub(crate) async fn params(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let mut sql = self.sql();
        let text = format!("SELECT params FROM frameloop_matches WHERE name = {}", sql.bind(name));
        Ok(self.column("read a match's parameters", sql, text).await?.pop())
    }

    /// `size` is what to allow time for.
    pub(crate) async fn checkpoint(&self, name: &str, size: usize) -> Result<Option<Vec<u8>>, Error> {
        let mut sql = Sql { bytes: size, ..self.sql() };
        let text = format!("SELECT checkpoint FROM frameloop_matches WHERE name = {}", sql.bind(name));
        Ok(self.column("read a checkpoint", sql, text).await?.pop().flatten())
    }

    /// Says whether the name was new.
    pub(crate) async fn create(&self, kind: &str, name: &str, params: &[u8], reserve: Duration) -> Result<bool, Error> {
        let mut sql = self.sql();
        let [name, kind, params, reserve] = [sql.bind(name), sql.bind(kind), sql.bind(params), sql.bind(reserve)];
        let text = format!(
            "INSERT INTO frameloop_matches (name, kind, params, reserved_until)
             VALUES ({name}, {kind}, {params}, {} + {reserve}) ON CONFLICT DO NOTHING RETURNING name",
            sql.now()
        );
        Ok(!self.column::<String>("create a match", sql, text).await?.is_empty())
    }

    /// Takes back a [`create`](Self::create), unless the match has run.
    pub(crate) async fn uncreate(&self, name: &str) -> Result<bool, Error> {
        let which = "owner IS NULL AND starts = 0 AND checkpoint IS NULL";
        self.change("remove a match", "DELETE FROM frameloop_matches", which, name).await
    }

    pub(crate) async fn remove(&self, name: &str) -> Result<bool, Error> {
        // A live match also has no owner for a moment, in a move or a takeover.
        self.change("remove a match", "DELETE FROM frameloop_matches", "state <> 'live'", name).await
    }

    pub(crate) async fn revive(&self, name: &str) -> Result<bool, Error> {
        let change = "UPDATE frameloop_matches SET state = 'live', takeovers = 0, is_alone = FALSE, problem = NULL";
        self.change("revive a match", change, "state IN ('failed', 'set aside')", name).await
    }

    /// Ends a live match that waits for a node.
    pub(crate) async fn finish_waiting(&self, name: &str) -> Result<bool, Error> {
        let which = format!("owner IS NULL AND state = 'live' AND reserved_until < {}", self.sql().now());
        self.change("give a match up", "UPDATE frameloop_matches SET state = 'finished'", &which, name).await
    }

    async fn change(&self, action: &'static str, change: &str, which: &str, name: &str) -> Result<bool, Error> {
        let mut sql = self.sql();
        let text = format!("{change} WHERE name = {} AND {which} RETURNING name", sql.bind(name));
        Ok(!self.column::<String>(action, sql, text).await?.is_empty())
    }
}
