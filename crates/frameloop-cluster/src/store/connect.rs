//! From a URL to a database with the current schema.

use std::sync::Arc;
use std::time::Duration;

use sqlx::migrate::{Migrate, MigrateError};
use sqlx::{ConnectOptions, Connection};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::pool::{CONNECT_LIMIT, Options};
use super::{AnyPool, Pool, Store, schema};
use crate::Error;
use crate::base::time;

/// For two lanes of writes, claims, messages and the users' questions. Renewals and notifications have one each besides.
const CONNECTIONS: usize = 6;

/// For a migration, which builds indexes, or the wait for another node's.
const MIGRATION_LIMIT: Duration = Duration::from_secs(120);

pub(super) const CONNECT: &str = "connect to the cluster's database";

impl Store {
    /// Connects, and creates or updates the tables, whose names start with `frameloop_`. Any number of nodes may do so at
    /// once. If the tables are up to date, it needs no right but to read and write them.
    ///
    /// | URL | for |
    /// | --- | --- |
    /// | `sqlite:FILE` | any number of processes on one machine. The file must be on a local disk, and is created for its owner alone |
    /// | `postgres://USER:PASSWORD@HOST:PORT/DATABASE` | any number of machines. The `PG…` variables of the environment fill in what is left out |
    ///
    /// A PostgreSQL server beyond loopback must show a certificate for its name, unless [`sslmode`](Store#tls) says otherwise.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for any other URL, and for a parameter or a variable that would not be honoured; and [`Error::Store`]
    /// if the database refuses or does not connect in 15 s, or a migration takes over 2 minutes. Neither repeats the
    /// password.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: a version of the schema is applied whole or not at all.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let url = url.trim();
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let lacks = |feature| Err(Error::invalid(format!("this build lacks frameloop-cluster's feature `{feature}`")));
        match &*scheme.to_ascii_lowercase() {
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" if rest.starts_with("//") => super::postgres::connect(url).await,
            #[cfg(feature = "sqlite")]
            "sqlite" => super::sqlite::connect(rest.strip_prefix("//").unwrap_or(rest)).await,
            "postgres" | "postgresql" if !cfg!(feature = "postgres") => lacks("postgres"),
            _ if scheme.eq_ignore_ascii_case("sqlite") => lacks("sqlite"),
            _ => Err(Error::invalid("the database's URL must start with sqlite: or postgres://")),
        }
    }

    pub(super) async fn open<C: Connection + Migrate + 'static>(
        options: Options<C>,
        versions: &[&str],
        erase: fn(Arc<Pool<C>>) -> AnyPool,
    ) -> Result<Self, Error> {
        let started = Instant::now();
        loop {
            match migrate::<C>(options(), versions).await? {
                Ok(()) => break,
                Err(error) if schema::is_a_race(&error) && started.elapsed() < MIGRATION_LIMIT / 2 => {
                    sleep(Duration::from_millis(25)).await;
                }
                Err(MigrateError::Execute(error)) => return Err(Error::store(CONNECT)(error)),
                Err(error) => return Err(Error::store(MIGRATE)(error)),
            }
        }
        Ok(Self {
            pool: erase(Pool::new(options.clone(), CONNECTIONS)),
            lease_pool: erase(Pool::new(options, 1)),
            large_reads: Arc::new(Semaphore::new(CONNECTIONS / 2)),
            limit: CONNECT_LIMIT,
        })
    }
}

const MIGRATE: &str = "bring the cluster's tables up to date";

/// The outer error is that of a time limit.
async fn migrate<C: Connection + Migrate>(
    options: C::Options,
    versions: &[&str],
) -> Result<Result<(), MigrateError>, Error> {
    let _hold = time::hold_if_paused();
    let connected =
        timeout(CONNECT_LIMIT, options.connect()).await.map_err(|_| Error::silence(CONNECT, CONNECT_LIMIT))?;
    let migrated = async {
        let mut connection = connected?;
        schema::migrate(&mut connection, versions).await?;
        Ok(connection.close().await?)
    };
    timeout(MIGRATION_LIMIT, migrated).await.map_err(|_| Error::silence(MIGRATE, MIGRATION_LIMIT))
}
