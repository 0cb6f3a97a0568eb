//! The database. Every statement stands alone, so a node that is stopped holds no transaction open.

mod claims;
mod connect;
mod directory;
mod leases;
mod messages;
mod notifications;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod results;
mod row;
mod schema;
mod sleep;
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod stored;
mod writes;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sqlx::AssertSqlSafe;
use tokio::sync::Semaphore;

pub(crate) use self::claims::{Pick, Waiting};
pub(crate) use self::directory::{Filter, NewMatch};
pub(crate) use self::messages::Message;
use self::pool::Pool;
pub(crate) use self::results::TakenResult;
use self::row::Row;
use self::sql::{Dialect, Sql, Value};
pub(crate) use self::stored::Stored;
pub(crate) use self::writes::{Checkpoint, Release, Tenure, shorten};
use crate::Error;
use crate::base::time;
use crate::model::metrics;

/// A statement that carries checkpoints gets time for them at this speed, on top of its limit.
pub(crate) const SLOWEST_BYTES_PER_SECOND: f64 = 8e6;

/// The database that a cluster's nodes share. It is cheap to clone.
///
#[doc = include_str!("store/database.md")]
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
    #[cfg(feature = "postgres")]
    Postgres(Arc<Pool<sqlx::PgConnection>>),
    #[cfg(feature = "sqlite")]
    Sqlite(Arc<Pool<sqlx::SqliteConnection>>),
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
            #[cfg(feature = "postgres")]
            AnyPool::Postgres(_) => Dialect::Postgres,
            #[cfg(feature = "sqlite")]
            AnyPool::Sqlite(_) => Dialect::Sqlite,
        })
    }

    /// Runs one statement. After an error it may have taken effect, and may yet.
    async fn fetch<R: Row>(&self, action: &'static str, sql: Sql, text: String) -> Result<Vec<R>, Error> {
        let _hold = time::hold_if_paused();
        let limit = self.limit + Duration::from_secs_f64(sql.bytes as f64 / SLOWEST_BYTES_PER_SECOND);
        // SQLite has one writer at a time, and the others sleep and try again. Taking turns here is quicker, and fair.
        let takes_turn = sql.dialect == Dialect::Sqlite && !text.starts_with("SELECT");
        macro_rules! on {
            ($pool:expr) => {{
                let mut query = sqlx::query_as(AssertSqlSafe(text)).persistent(sql.is_worth_keeping());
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
                    query.fetch_all(lent.connection()).await.inspect(|_| lent.give_back())
                };
                let rows = tokio::time::timeout(limit, rows).await.map_err(|_| Error::silence(action, limit));
                rows.and_then(|rows| rows.map_err(Error::store(action)))
            }};
        }
        let rows: Result<Vec<R>, Error> = match self.pool {
            #[cfg(feature = "postgres")]
            AnyPool::Postgres(ref pool) => on!(pool),
            #[cfg(feature = "sqlite")]
            AnyPool::Sqlite(ref pool) => on!(pool),
        };
        rows.inspect_err(|_| ::metrics::counter!(metrics::DATABASE_ERRORS).increment(1))
    }

    /// Runs a statement that returns one value for each row.
    async fn column<T>(&self, action: &'static str, sql: Sql, text: String) -> Result<Vec<T>, Error>
    where
        (T,): Row,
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
