use frameloop_cluster::Store;
use futures_util::future::try_join_all;

use crate::rig::{Database, Local, Outcome, PAUSED, assert_says};

on_both!(
    nodes_that_start_at_once_make_one_schema,
    a_node_runs_beside_a_later_releases_schema,
    a_database_that_a_checkout_with_other_line_ends_has_made_is_taken
);

async fn nodes_that_start_at_once_make_one_schema(database: Database) -> Outcome {
    let url = &database.url;
    let starts = (0..8).map(|_| url.clone()).map(|url| tokio::spawn(async move { Store::connect(&url).await }));
    try_join_all(starts).await?.into_iter().try_for_each(|store| store.map(drop))?;
    assert_eq!(database.rows::<(i64,)>("SELECT version FROM frameloop_schema ORDER BY 1").await?, [(1,), (2,)]);
    Ok(())
}

async fn a_node_runs_beside_a_later_releases_schema(database: Database) -> Outcome {
    let running = Local::join(&database).await?;
    running.spawn("count", "one", PAUSED).await?;
    let later = "ALTER TABLE frameloop_matches ADD COLUMN region TEXT;
                 INSERT INTO frameloop_schema (version, description, success, checksum, execution_time)
                 SELECT 1000, description, success, checksum, 0 FROM frameloop_schema WHERE version = 1";
    database.execute(later).await?;
    let started = Local::join(&database).await?;
    Ok(running.move_to("one", started.id()).await?)
}

#[tokio::test]
async fn a_url_that_leads_nowhere_is_named_without_its_password() -> Outcome {
    assert_says(Store::connect("mysql://root:hunter2@localhost").await, "must start with sqlite: or postgres://");
    assert_says(Store::connect("postgres:me:hunter2@host/game").await, "must start with sqlite: or postgres://");
    assert_says(Store::connect("cluster.db").await, "must start with sqlite: or postgres://");
    assert_says(Store::connect("sqlite::memory:").await, "needs a file");
    let folder = tempfile::tempdir()?;
    assert_says(Store::connect(&format!("sqlite:{}/db?mode=rwc", folder.path().display())).await, "no options");
    for words in ["unable to open", "no/db"] {
        assert_says(Store::connect(&format!("sqlite:{}/no/db", folder.path().display())).await, words);
    }
    std::fs::write(
        folder.path().join("notes"),
        "These are not tables, and there are enough of them to be noticed.".repeat(9),
    )?;
    assert_says(Store::connect(&format!("sqlite:{}/notes", folder.path().display())).await, "not a database");

    // Bound and not listening, so it refuses.
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    for (address, words) in [(socket.local_addr()?.to_string(), "refused"), ("127.0.0.1:port".into(), "invalid port")] {
        let log = std::fs::File::create(folder.path().join("log"))?;
        let _logging = tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log).finish());
        let error =
            Store::connect(&format!("postgres://me:hunter2@{address}/game?password=hunter2")).await.unwrap_err();
        assert!(!std::fs::read_to_string(folder.path().join("log"))?.contains("hunter2"));
        assert!(error.to_string().contains(words) && !format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
    Ok(())
}

async fn a_database_that_a_checkout_with_other_line_ends_has_made_is_taken(database: Database) -> Outcome {
    use sqlx::SqlSafeStr;
    use sqlx::migrate::{Migration, MigrationType};

    Store::connect(&database.url).await?;
    let [sqlite, postgres] =
        [include_str!("../../migrations/sqlite/1.sql"), include_str!("../../migrations/postgres/1.sql")];
    let text = if database.is_sqlite() { sqlite } else { postgres }.replace("\r\n", "\n");
    let pretend = async |text: String| {
        let migration =
            Migration::new(1, "".into(), MigrationType::Simple, sqlx::AssertSqlSafe(text).into_sql_str(), false);
        let hex: String = migration.checksum.iter().map(|byte| format!("{byte:02x}")).collect();
        let bytes = if database.is_sqlite() { format!("x'{hex}'") } else { format!("'\\x{hex}'") };
        database.execute(&format!("UPDATE frameloop_schema SET checksum = {bytes} WHERE version = 1")).await
    };
    pretend(text.replace('\n', "\r\n")).await?;
    Local::join(&database).await?.spawn("count", "one", PAUSED).await?;
    pretend(text.replace("BOOLEAN", "INTEGER")).await?;
    assert_says(Store::connect(&database.url).await, "migration 1 was previously applied but has been modified");
    Ok(())
}

#[tokio::test]
async fn a_new_file_is_its_owners_alone() -> Outcome {
    use std::os::unix::fs::PermissionsExt;

    let database = Database::sqlite().await?;
    let _node = Local::join(&database).await?;
    for name in ["cluster.db", "cluster.db-wal", "cluster.db-shm"] {
        assert_eq!(database.folder.path().join(name).metadata()?.permissions().mode() & 0o777, 0o600, "{name}");
    }
    Ok(())
}
