//! Bringing the tables up to date. A version that has been released never changes. Nodes of the release before go on running
//! beside a new one, so it may only add.

use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType};
use sqlx::{AssertSqlSafe, SqlSafeStr};

const TABLE: &str = "frameloop_schema";

/// `versions` count from 1. If the database has them all, this only reads, so it needs no right to create anything.
///
/// It takes no lock, since a node that was stopped would keep that for good. Of two that race, one fails and tries again.
pub(super) async fn migrate(connection: &mut impl Migrate, versions: &[&str]) -> Result<(), MigrateError> {
    let applied = match connection.list_applied_migrations(TABLE).await {
        Ok(applied) => applied,
        Err(_) => {
            connection.ensure_migrations_table(TABLE).await?;
            connection.list_applied_migrations(TABLE).await?
        }
    };
    for (version, text) in (1..).zip(versions) {
        // A checkout on Windows can end the lines in another way, and may have made this database.
        let text = text.replace("\r\n", "\n");
        let spellings = [text.clone(), text.replace('\n', "\r\n")].map(|text| {
            Migration::new(
                version,
                "frameloop".into(),
                MigrationType::Simple,
                AssertSqlSafe(text).into_sql_str(),
                false,
            )
        });
        match applied.iter().find(|applied| applied.version == version) {
            Some(applied) if spellings.iter().any(|known| known.checksum == applied.checksum) => {}
            Some(_) => return Err(MigrateError::VersionMismatch(version)),
            None => drop(connection.apply(TABLE, &spellings[0]).await?),
        }
    }
    Ok(())
}

/// Whether another node's start can be the cause: something exists already, or is locked.
pub(super) fn is_a_race(error: &MigrateError) -> bool {
    const POSTGRES: [&str; 7] = ["23505", "40P01", "42701", "42710", "42723", "42P07", "55P03"];
    const SQLITE: [&str; 4] = ["5", "261", "517", "1555"];
    let (MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) = error else { return false };
    error.as_database_error().is_some_and(|error| {
        let code = error.code().unwrap_or_default();
        let exists = error.message().ends_with("already exists") || error.message().starts_with("duplicate column");
        POSTGRES.contains(&&*code) || SQLITE.contains(&&*code) || exists
    })
}
