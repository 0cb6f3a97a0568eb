//! When to look for messages: PostgreSQL says so, and SQLite is asked again and again.

use std::time::Duration;

use tokio::time::sleep;

use super::{AnyPool, Store};
use crate::NodeId;

pub(crate) struct Notifications {
    store: Store,
    #[cfg(feature = "postgres")]
    listener: listener::Listener,
}

impl Store {
    pub(crate) fn notifications(&self) -> Notifications {
        Notifications {
            store: self.clone(),
            #[cfg(feature = "postgres")]
            listener: listener::Listener::None,
        }
    }
}

impl Notifications {
    #[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
    pub async fn wait(&mut self, recipient: NodeId) {
        match self.store.pool {
            #[cfg(feature = "postgres")]
            AnyPool::Postgres(ref pool) => self.listener.wait(pool, recipient).await,
            // A look costs a few microseconds. Under paused time, a test would spend most of its real time on them.
            #[cfg(feature = "sqlite")]
            AnyPool::Sqlite(_) => {
                sleep(Duration::from_millis(if crate::base::time::is_paused() { 100 } else { 10 })).await
            }
        }
    }

    /// For when the database has been away, since a connection that only listens may never notice.
    pub fn reset(&mut self) {
        #[cfg(feature = "postgres")]
        if matches!(self.listener, listener::Listener::Listening(_)) {
            self.listener = listener::Listener::None;
        }
    }
}

#[cfg(feature = "postgres")]
mod listener {
    use sqlx::PgConnection;
    use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
    use tokio::time::timeout;

    use super::{Duration, NodeId, sleep};
    use crate::base::apart::{self, Task};
    use crate::store::pool::{CONNECT_LIMIT, Pool};

    /// For the notifications that a broken connection misses.
    const POLL: Duration = Duration::from_millis(250);

    pub(super) enum Listener {
        None,
        /// Messages are collected meanwhile.
        Connecting(Task<Option<PgListener>>),
        Listening(Box<PgListener>),
    }

    impl Listener {
        pub async fn wait(&mut self, pool: &Pool<PgConnection>, recipient: NodeId) {
            match self {
                Self::None => match apart::spawn(listen((pool.options)())) {
                    Ok(task) => *self = Self::Connecting(task),
                    Err(_) => sleep(POLL).await,
                },
                Self::Connecting(task) => match timeout(POLL, &mut task.handle).await {
                    Ok(Ok(Some(listener))) => *self = Self::Listening(Box::new(listener)),
                    Ok(_) => {
                        *self = Self::None;
                        sleep(POLL).await;
                    }
                    Err(_) => {}
                },
                Self::Listening(listener) => {
                    if timeout(POLL, hears_of(listener, recipient)).await == Ok(false) {
                        *self = Self::None;
                    }
                }
            }
        }
    }

    async fn listen(options: PgConnectOptions) -> Option<PgListener> {
        let own = PgPoolOptions::new().max_connections(1).connect_lazy_with(options);
        let listen = async {
            let mut listener = PgListener::connect_with(&own).await?;
            listener.eager_reconnect(false);
            listener.listen("frameloop").await.map(|()| listener)
        };
        timeout(CONNECT_LIMIT, listen).await.ok()?.ok()
    }

    /// Returns `false` if the connection has broken.
    async fn hears_of(listener: &mut PgListener, recipient: NodeId) -> bool {
        let recipient = recipient.to_string();
        while let Ok(Some(notification)) = listener.try_recv().await {
            if notification.payload() == recipient {
                return true;
            }
        }
        false
    }
}
