//! Reading what it takes to make a match's loop.

use super::directory::HAS_PENDING_RESULT;
use super::{Sql, Store};
use crate::{Error, MatchState};

/// Larger checkpoints are read one at a time, which bounds the memory that a batch takes.
const MAX_BYTES_IN_A_BATCH: usize = 256 << 10;

/// A match's row.
pub(crate) struct Stored {
    pub name: String,
    pub kind: String,
    pub state: MatchState,
    pub epoch: u64,
    /// How often it has been started from this checkpoint. After a claim, that counts the start to come.
    pub starts: u64,
    pub takeovers: u64,
    /// The highest branch that a rewind may have started.
    pub top_branch: u64,
    pub params: Vec<u8>,
    /// Of its checkpoint, if it has one.
    pub size: Option<usize>,
    /// `None` also if it is too large for a batch, until [`Store::complete`] has read it.
    pub checkpoint: Option<Vec<u8>>,
}

impl Store {
    /// `which` is the rest of the statement, after its `WHERE`.
    pub(super) async fn stored(&self, action: &'static str, mut sql: Sql, which: &str) -> Result<Vec<Stored>, Error> {
        let max = sql.bind(MAX_BYTES_IN_A_BATCH);
        let text = format!(
            "SELECT name, kind, epoch, state, starts, takeovers, top_branch, coalesce(exact_params, params),
                 CAST(length(checkpoint) AS BIGINT), CASE WHEN length(checkpoint) <= {max} THEN checkpoint END
             FROM frameloop_matches WHERE {which}"
        );
        type Row = (String, String, i64, String, i64, i64, i64, Vec<u8>, Option<i64>, Option<Vec<u8>>);
        let stored =
            |(name, kind, epoch, state, starts, takeovers, top_branch, params, size, checkpoint): Row| Stored {
                name,
                kind,
                state: MatchState::of(&state),
                epoch: epoch.cast_unsigned(),
                starts: starts.cast_unsigned(),
                takeovers: takeovers.cast_unsigned(),
                top_branch: top_branch.cast_unsigned(),
                params,
                size: size.map(|size| size as usize),
                checkpoint,
            };
        Ok(self.fetch(action, sql, text).await?.into_iter().map(stored).collect())
    }

    /// Reads a checkpoint that was too large for its batch.
    pub(crate) async fn complete(&self, row: &mut Stored) -> Result<(), Error> {
        if let (Some(size), None) = (row.size, &row.checkpoint) {
            let _turn = self.large_reads.acquire().await;
            let checkpoint = self.checkpoint(&row.name, size).await?;
            row.checkpoint = Some(checkpoint.ok_or_else(|| Error::UnknownMatch { name: row.name.clone() })?);
        }
        Ok(())
    }

    /// The next matches of these kinds that a node may yet have to start, or to deliver the result of.
    pub(crate) async fn unfinished(&self, kinds: &[&str], after: &str, limit: usize) -> Result<Vec<Stored>, Error> {
        let mut sql = self.sql();
        let after = sql.bind(after);
        let kinds = sql.list(kinds);
        let limit = sql.bind(limit);
        let which = format!(
            "name > {after} AND kind IN ({kinds}) AND (state IN ('live', 'asleep') OR {HAS_PENDING_RESULT})
             ORDER BY name LIMIT {limit}"
        );
        self.stored("read the matches", sql, &which).await
    }

    pub(crate) async fn params(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let mut sql = self.sql();
        let name = sql.bind(name);
        let text = format!("SELECT coalesce(exact_params, params) FROM frameloop_matches WHERE name = {name}");
        Ok(self.column("read a match's parameters", sql, text).await?.pop())
    }

    /// `size` is what to allow time for.
    pub(crate) async fn checkpoint(&self, name: &str, size: usize) -> Result<Option<Vec<u8>>, Error> {
        let mut sql = Sql { bytes: size, ..self.sql() };
        let text = format!("SELECT checkpoint FROM frameloop_matches WHERE name = {}", sql.bind(name));
        Ok(self.column("read a checkpoint", sql, text).await?.pop().flatten())
    }
}
