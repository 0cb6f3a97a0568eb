//! From a URL to a database with the current schema.

use std::sync::Arc;
use std::time::Duration;

use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{ConnectOptions, Connection, SqlSafeStr};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tracing::subscriber::{NoSubscriber, with_default};

use super::{AnyPool, Pool, Store};
use crate::Error;

/// The schema's versions, from 1. One that has been released never changes. Nodes of the release before go on running
/// beside a new one, so it may only add.
const POSTGRES_SCHEMA: &[&str] =
    &[include_str!("../../migrations/postgres/1.sql"), include_str!("../../migrations/postgres/2.sql")];
const SQLITE_SCHEMA: &[&str] =
    &[include_str!("../../migrations/sqlite/1.sql"), include_str!("../../migrations/sqlite/2.sql")];

/// For two lanes of writes, claims, messages and the users' questions. Renewals and notifications have one each besides.
const CONNECTIONS: usize = 6;

const SERVER_SETTINGS: [(&str, &str); 7] = [
    // The server ends what a node has given up or cannot finish, so that its locks hold up no other node.
    ("statement_timeout", "60s"),
    ("lock_timeout", "5s"),
    ("idle_in_transaction_session_timeout", "5s"),
    // A plan that was made for an empty table is kept while that fills, and would read all of it for each batch.
    ("enable_seqscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("jit", "off"),
];

/// For connecting, and for the migrations of other nodes that start at the same time.
const START_LIMIT: Duration = Duration::from_secs(15);

const CONNECT: &str = "connect to the cluster's database";

/// SQLite's own errors do not say which file they mean.
#[derive(Debug, thiserror::Error)]
#[error("{file:?}: {cause}")]
struct InFile {
    file: String,
    cause: Arc<dyn std::error::Error + Send + Sync>,
}

impl Store {
    /// Connects, and creates or updates the tables, whose names start with `frameloop_`. Any number of nodes may do so at
    /// once.
    ///
    /// | URL | for |
    /// | --- | --- |
    /// | `sqlite:FILE` | any number of processes on one machine. The file is created, and must be on a local disk |
    /// | `postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full` | any number of machines. The `PG…` variables of the environment fill in what is left out |
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for any other URL, and [`Error::Store`] if the database refuses or takes over 15 s. Neither
    /// repeats the password.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: a version of the schema is applied whole or not at all.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        let (pool, lease_pool) = match &*scheme.to_ascii_lowercase() {
            "postgres" | "postgresql" if rest.starts_with("//") => {
                // sqlx logs what it does not understand in a URL or a password file, and that can be a password.
                let options = with_default(NoSubscriber::default(), || url.trim().parse::<PgConnectOptions>());
                let options = options.map_err(Error::store("read the database's URL"))?;
                open(options.options(SERVER_SETTINGS), POSTGRES_SCHEMA, AnyPool::Postgres).await?
            }
            "sqlite" => {
                let file = rest.strip_prefix("//").unwrap_or(rest);
                if ["", ":memory:"].contains(&file) {
                    return Err(Error::invalid("a cluster on SQLite needs a file, as in sqlite:cluster.db"));
                }
                // Two nodes that spell such options differently would otherwise form two clusters.
                if file.contains('?') {
                    return Err(Error::invalid("sqlite: takes a file's path alone, with no `?` and no options"));
                }
                let options = SqliteConnectOptions::new().filename(file).create_if_missing(true);
                let opened = open(options.journal_mode(SqliteJournalMode::Wal), SQLITE_SCHEMA, AnyPool::Sqlite).await;
                opened.map_err(|error| match error {
                    Error::Store { action, cause } => Error::store(action)(InFile { file: file.into(), cause }),
                    other => other,
                })?
            }
            _ => return Err(Error::invalid("the database's URL must start with sqlite: or postgres://")),
        };
        Ok(Self { pool, lease_pool, large_reads: Arc::new(Semaphore::new(CONNECTIONS / 2)), limit: START_LIMIT })
    }
}

async fn open<C: Connection + Migrate + 'static>(
    options: C::Options,
    schema: &[&'static str],
    erase: fn(Arc<Pool<C>>) -> AnyPool,
) -> Result<(AnyPool, AnyPool), Error> {
    let options = options.disable_statement_logging();
    let started = Instant::now();
    let tries = async {
        loop {
            match migrate::<C>(&options, schema).await {
                Err(error) if is_a_race(&error) && started.elapsed() < START_LIMIT / 2 => {
                    sleep(Duration::from_millis(25)).await;
                }
                Err(MigrateError::Execute(error)) => return Err(Error::store(CONNECT)(error)),
                done => return done.map_err(Error::store("bring the cluster's tables up to date")),
            }
        }
    };
    timeout(START_LIMIT, tries).await.map_err(|_| Error::silence(CONNECT, START_LIMIT))??;
    Ok((erase(Pool::new(options.clone(), CONNECTIONS)), erase(Pool::new(options, 1))))
}

async fn migrate<C: Connection + Migrate>(options: &C::Options, schema: &[&'static str]) -> Result<(), MigrateError> {
    let migration = |(version, text): (i64, &&'static str)| {
        Migration::new(version, "frameloop".into(), MigrationType::Simple, text.into_sql_str(), false)
    };
    let mut migrator = Migrator::with_migrations((1..).zip(schema).map(migration).collect());
    // A node that was stopped would keep a session's lock for good. Of two that race, one fails and tries again.
    migrator.set_locking(false).set_ignore_missing(true).dangerous_set_table_name("frameloop_schema");
    let mut connection = options.connect().await?;
    migrator.run_direct(None, &mut connection, false).await?;
    Ok(connection.close().await?)
}

/// Whether another node's start can be the cause: something exists already, or is locked.
fn is_a_race(error: &MigrateError) -> bool {
    const POSTGRES: [&str; 7] = ["23505", "40P01", "42701", "42710", "42723", "42P07", "55P03"];
    const SQLITE: [&str; 4] = ["5", "261", "517", "1555"];
    let (MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) = error else { return false };
    error.as_database_error().is_some_and(|error| {
        let code = error.code().unwrap_or_default();
        let exists = error.message().ends_with("already exists") || error.message().starts_with("duplicate column");
        POSTGRES.contains(&&*code) || SQLITE.contains(&&*code) || exists
    })
}
