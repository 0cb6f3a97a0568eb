use std::sync::atomic::{AtomicU32, Ordering};

use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Connection, FromRow, PgConnection, SqliteConnection};
use tempfile::TempDir;

use super::Outcome;

/// An empty database, and a folder for whatever else the test writes.
pub struct Database {
    pub url: String,
    pub folder: TempDir,
}

impl Database {
    pub async fn sqlite() -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self { url: format!("sqlite:{}", folder.path().join("cluster.db").display()), folder })
    }

    pub async fn postgres() -> Outcome<Self> {
        static LAST: AtomicU32 = AtomicU32::new(0);
        let server = std::env::var("FRAMELOOP_POSTGRES").map_err(|_| "run this under .ci/with-postgres")?;
        let name = format!("test_{}_{}", std::process::id(), LAST.fetch_add(1, Ordering::Relaxed));
        Self::at(&server)?.execute(&format!("CREATE DATABASE {name}")).await?;
        Self::at(&format!("{}/{name}", server.rsplit_once('/').ok_or("the URL names no database")?.0))
    }

    pub fn at(url: &str) -> Outcome<Self> {
        Ok(Self { url: url.into(), folder: tempfile::tempdir()? })
    }

    pub fn is_sqlite(&self) -> bool {
        self.url.starts_with("sqlite:")
    }

    pub async fn execute(&self, text: &str) -> Outcome {
        let statements = sqlx::raw_sql(AssertSqlSafe(text));
        if self.is_sqlite() {
            statements.execute(&mut SqliteConnection::connect(&self.url).await?).await?;
        } else {
            statements.execute(&mut PgConnection::connect(&self.url).await?).await?;
        }
        Ok(())
    }

    pub async fn rows<R>(&self, text: &str) -> Outcome<Vec<R>>
    where
        R: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin,
    {
        Ok(if self.is_sqlite() {
            sqlx::query_as(AssertSqlSafe(text)).fetch_all(&mut SqliteConnection::connect(&self.url).await?).await?
        } else {
            sqlx::query_as(AssertSqlSafe(text)).fetch_all(&mut PgConnection::connect(&self.url).await?).await?
        })
    }

    /// Keeps everyone from writing to the cluster's tables until the result is dropped.
    pub async fn lock(&self) -> Outcome<Box<dyn Send>> {
        if self.is_sqlite() {
            let mut connection = SqliteConnection::connect(&self.url).await?;
            sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut connection).await?;
            Ok(Box::new(connection))
        } else {
            let mut connection = PgConnection::connect(&self.url).await?;
            sqlx::raw_sql("BEGIN; LOCK frameloop_nodes IN EXCLUSIVE MODE").execute(&mut connection).await?;
            Ok(Box::new(connection))
        }
    }

    /// Has each write of a checkpoint fail with the word `no_room`, until [`allow_checkpoints`](Self::allow_checkpoints).
    /// The last snapshot of a match that is let go still lands.
    pub async fn refuse_checkpoints(&self) -> Outcome {
        self.execute(if self.is_sqlite() {
            "CREATE TRIGGER no_room BEFORE UPDATE ON frameloop_matches WHEN NEW.serial > OLD.serial
             BEGIN SELECT raise(ABORT, 'no_room'); END"
        } else {
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no_room'; END $$;
             CREATE TRIGGER no_room BEFORE UPDATE ON frameloop_matches FOR EACH ROW
             WHEN (NEW.serial > OLD.serial) EXECUTE FUNCTION no_room()"
        })
        .await
    }

    pub async fn allow_checkpoints(&self) -> Outcome {
        self.execute(if self.is_sqlite() { "DROP TRIGGER no_room" } else { "DROP FUNCTION no_room CASCADE" }).await
    }

    /// Has each write that finishes a match fail, until [`allow_results`](Self::allow_results).
    pub async fn refuse_results(&self) -> Outcome {
        self.execute(if self.is_sqlite() {
            "CREATE TRIGGER no_result BEFORE INSERT ON frameloop_results BEGIN SELECT raise(ABORT, 'no_result'); END"
        } else {
            "ALTER TABLE frameloop_results ADD CONSTRAINT no_result CHECK (FALSE) NOT VALID"
        })
        .await
    }

    pub async fn allow_results(&self) -> Outcome {
        let allow = if self.is_sqlite() {
            "DROP TRIGGER no_result"
        } else {
            "ALTER TABLE frameloop_results DROP CONSTRAINT no_result"
        };
        self.execute(allow).await
    }

    /// From here on, the table `landed` gets each checkpoint that is written, with the epoch that its row had.
    pub async fn watch_writes(&self) -> Outcome {
        self.execute(if self.is_sqlite() {
            "CREATE TABLE landed (name TEXT, epoch INTEGER, checkpoint BLOB);
             CREATE TRIGGER note AFTER UPDATE ON frameloop_matches WHEN NEW.checkpoint IS NOT OLD.checkpoint
             BEGIN INSERT INTO landed VALUES (OLD.name, OLD.epoch, NEW.checkpoint); END"
        } else {
            "CREATE TABLE landed (name TEXT, epoch BIGINT, checkpoint BYTEA);
             CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
             BEGIN INSERT INTO landed VALUES (OLD.name, OLD.epoch, NEW.checkpoint); RETURN NULL; END $$;
             CREATE TRIGGER note AFTER UPDATE ON frameloop_matches FOR EACH ROW
             WHEN (NEW.checkpoint IS DISTINCT FROM OLD.checkpoint) EXECUTE FUNCTION note()"
        })
        .await
    }
}
