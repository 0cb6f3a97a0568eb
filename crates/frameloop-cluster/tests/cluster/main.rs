//! Each test runs on SQLite. Its twin on PostgreSQL is ignored unless asked for:
//! `.ci/with-postgres cargo test -p frameloop-cluster -- --ignored postgres`.

/// Runs each of these functions of a `Database` on both.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() -> crate::rig::Outcome {
                crate::rig::bounded(super::$test(crate::rig::Database::sqlite().await?)).await
            })*
        }

        mod postgres {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs PostgreSQL"]
            async fn $test() -> crate::rig::Outcome {
                crate::rig::bounded(super::$test(crate::rig::Database::postgres().await?)).await
            })*
        }
    };
}

mod checkpoints;
mod commands;
mod connections;
mod crashes;
mod deploys;
mod endings;
mod fencing;
mod hooks;
mod last_release;
mod metrics;
mod moves;
mod operating;
mod outages;
mod paused;
mod payouts;
mod results;
mod rig;
mod schema;
mod sleep;
mod spawning;
mod versions;
