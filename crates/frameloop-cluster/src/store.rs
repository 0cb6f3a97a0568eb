//! The database. Every statement stands alone, so a node that is stopped holds no transaction open.

mod claims;
mod connect;
mod directory;
mod leases;
mod messages;
mod pool;
mod results;
mod sleep;
mod sql;
mod stored;
mod writes;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, SqliteConnection};
use tokio::sync::Semaphore;

pub(crate) use self::claims::{Pick, Waiting};
pub(crate) use self::directory::{Filter, NewMatch};
pub(crate) use self::messages::Message;
use self::pool::Pool;
pub(crate) use self::results::TakenResult;
use self::sql::{Dialect, Sql, Value};
pub(crate) use self::stored::Stored;
pub(crate) use self::writes::{Checkpoint, Release, Tenure, shorten};
use crate::Error;
use crate::model::metrics;

/// A statement that carries checkpoints gets time for them at this speed, on top of its limit.
pub(crate) const SLOWEST_BYTES_PER_SECOND: f64 = 8e6;

/// The database that a cluster's nodes share. It is cheap to clone.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// Renewals have a connection of their own, so that they wait behind nothing.
    lease_pool: AnyPool,
    /// Large checkpoints are read a few at a time, which leaves connections for the rest.
    large_reads: Arc<Semaphore>,
    /// How long an answer is waited for.
    limit: Duration,
}

#[derive(Clone)]
enum AnyPool {
    Postgres(Arc<Pool<PgConnection>>),
    Sqlite(Arc<Pool<SqliteConnection>>),
}

impl Store {
    pub(crate) fn within(&self, limit: Duration) -> Self {
        Self { limit, ..self.clone() }
    }

    pub(crate) fn for_leases(&self) -> Self {
        Self { pool: self.lease_pool.clone(), ..self.clone() }
    }

    fn sql(&self) -> Sql {
        Sql::new(match self.pool {
            AnyPool::Postgres(_) => Dialect::Postgres,
            AnyPool::Sqlite(_) => Dialect::Sqlite,
        })
    }

    /// Runs one statement. After an error it may have taken effect, and may yet.
    async fn fetch<R>(&self, action: &'static str, sql: Sql, text: String) -> Result<Vec<R>, Error>
    where
        R: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin,
    {
        let limit = self.limit + Duration::from_secs_f64(sql.bytes as f64 / SLOWEST_BYTES_PER_SECOND);
        // SQLite has one writer at a time, and the others sleep and try again. Taking turns here is quicker, and fair.
        let takes_turn = sql.dialect == Dialect::Sqlite && !text.starts_with("SELECT");
        macro_rules! on {
            ($pool:expr) => {{
                let mut query = sqlx::query_as(AssertSqlSafe(text)).persistent(sql.recurs);
                for value in sql.values {
                    query = match value {
                        Value::Bool(value) => query.bind(value),
                        Value::Number(value) => query.bind(value),
                        Value::Text(value) => query.bind(value),
                        Value::Bytes(value) => query.bind(value),
                    };
                }
                let rows = async {
                    let _turn = if takes_turn { Some($pool.write_turn.lock().await) } else { None };
                    let mut lent = $pool.lend().await?;
                    query.fetch_all(&mut lent.connection).await.inspect(|_| lent.give_back())
                };
                let rows = tokio::time::timeout(limit, rows).await.map_err(|_| Error::silence(action, limit));
                rows.and_then(|rows| rows.map_err(Error::store(action))).inspect_err(|_| $pool.close_idle())
            }};
        }
        let rows = match &self.pool {
            AnyPool::Postgres(pool) => on!(pool),
            AnyPool::Sqlite(pool) => on!(pool),
        };
        rows.inspect_err(|_| ::metrics::counter!(metrics::DATABASE_ERRORS).increment(1))
    }

    /// Runs a statement that returns one value for each row.
    async fn column<T>(&self, action: &'static str, sql: Sql, text: String) -> Result<Vec<T>, Error>
    where
        (T,): for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin,
    {
        Ok(self.fetch(action, sql, text).await?.into_iter().map(|(value,)| value).collect())
    }

    async fn execute(&self, action: &'static str, sql: Sql, text: String) -> Result<(), Error> {
        self.fetch::<()>(action, sql, text).await.map(drop)
    }
}

/// It leaves out the URL, which can hold a password.
impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.sql().dialect).finish()
    }
}
