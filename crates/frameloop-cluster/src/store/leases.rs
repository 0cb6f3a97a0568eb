//! A node's row is its lease. It holds until another node deletes it, which frees its matches in the same statement.

use std::time::Duration;

use super::Store;
use crate::{Error, NodeId};

impl Store {
    /// An id is never given twice.
    pub(crate) async fn register(&self, address: &str, kinds: &[&str], lease: Duration) -> Result<NodeId, Error> {
        let mut sql = self.sql();
        let address = sql.bind(address);
        let kinds = sql.bind(&*kinds.join("\n"));
        let lease = sql.bind(lease);
        let now = sql.now();
        let text = format!(
            "INSERT INTO frameloop_nodes (address, kinds, lease_ms, expires, steady_since)
             VALUES ({address}, {kinds}, {lease}, {now} + {lease}, {now}) RETURNING id"
        );
        let id = self.column("join the cluster", sql, text).await?.pop();
        id.map(NodeId::of).ok_or_else(|| Error::store("join the cluster")(sqlx::Error::RowNotFound))
    }

    /// Says whether the lease was still there. Three fifths of it without a renewal count as a break.
    pub(crate) async fn renew(&self, node: NodeId, is_draining: bool) -> Result<bool, Error> {
        let mut sql = self.sql();
        let node = sql.bind(node);
        let is_draining = sql.bind(is_draining);
        let now = sql.now();
        let text = format!(
            "UPDATE frameloop_nodes SET expires = {now} + lease_ms, is_draining = is_draining OR {is_draining},
                 steady_since = CASE WHEN expires - {now} > lease_ms * 2 / 5 THEN steady_since ELSE {now} END
             WHERE id = {node} RETURNING id"
        );
        Ok(!self.column::<i64>("renew the lease", sql, text).await?.is_empty())
    }

    /// Ends the leases that have run out, if `witness` has reached the database all through them. Otherwise it may be the
    /// database that was away.
    pub(crate) async fn reap(&self, witness: NodeId) -> Result<Vec<NodeId>, Error> {
        let lapsed = |verb: &str, end: &str| {
            let mut sql = self.sql();
            let witness = sql.bind(witness);
            let now = sql.now();
            let text = format!(
                "{verb} FROM frameloop_nodes WHERE expires < {now} AND EXISTS (
                     SELECT 1 FROM frameloop_nodes witness WHERE witness.id = {witness}
                     AND witness.expires - {now} > witness.lease_ms * 2 / 5
                     AND witness.steady_since + frameloop_nodes.lease_ms <= {now}
                 ) {end}"
            );
            self.column::<i64>("end other nodes' leases", sql, text)
        };
        // In SQLite, a DELETE takes the one lock for writing even if it finds nothing.
        if lapsed("SELECT id", "").await?.is_empty() {
            return Ok(Vec::new());
        }
        Ok(lapsed("DELETE", "RETURNING id").await?.into_iter().map(NodeId::of).collect())
    }

    /// Whether it has left, or its lease has been [ended](Self::reap).
    pub(crate) async fn is_gone(&self, node: NodeId) -> Result<bool, Error> {
        let mut sql = self.sql();
        let text = format!("SELECT id FROM frameloop_nodes WHERE id = {}", sql.bind(node));
        Ok(self.column::<i64>("look for a node", sql, text).await?.is_empty())
    }

    pub(crate) async fn deregister(&self, node: NodeId) -> Result<(), Error> {
        let mut sql = self.sql();
        let text = format!("DELETE FROM frameloop_nodes WHERE id = {}", sql.bind(node));
        self.execute("leave the cluster", sql, text).await
    }
}
