//! Opening a cluster's SQLite file.

use std::fs::File;
use std::sync::{Arc, Mutex};

use sqlx::ConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};

use super::connect::CONNECT;
use super::{AnyPool, Store};
use crate::Error;
use crate::base::{apart, lock};

const SCHEMA: &[&str] = &[include_str!("../../migrations/sqlite/1.sql"), include_str!("../../migrations/sqlite/2.sql")];

/// SQLite's own errors do not say which file they mean.
#[derive(Debug, thiserror::Error)]
#[error("{file:?}: {cause}")]
struct InFile {
    file: String,
    cause: Arc<dyn std::error::Error + Send + Sync>,
}

pub(super) async fn connect(file: &str) -> Result<Store, Error> {
    if ["", ":memory:"].contains(&file) {
        return Err(Error::invalid("a cluster on SQLite needs a file, as in sqlite:cluster.db"));
    }
    // Two nodes that spell such options differently would otherwise form two clusters.
    if file.contains('?') {
        return Err(Error::invalid("sqlite: takes a file's path alone, with no `?` and no options"));
    }
    let path = file.to_owned();
    apart::run(move || create_privately(&path)).await.map_err(Error::store(CONNECT))?;
    let options = SqliteConnectOptions::new().filename(file).create_if_missing(true);
    let options = options.journal_mode(SqliteJournalMode::Wal).disable_statement_logging();
    Store::open(Arc::new(move || options.clone()), SCHEMA, AnyPool::Sqlite).await.map_err(|error| match error {
        Error::Store { action, cause } => Error::store(action)(InFile { file: file.into(), cause }),
        other => other,
    })
}

/// Creates the file for its owner alone, unless it exists. SQLite gives its own files beside it the same rights, and reports
/// whatever is wrong with the path.
fn create_privately(path: &str) {
    // Closing a file drops all of the process's locks on it, so no other node here may have opened it by then.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = lock(&CREATING);
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    drop(options.write(true).create_new(true).open(path));
}
