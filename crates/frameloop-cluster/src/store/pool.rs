//! A few connections. sqlx's own pool pings each one that comes back, with no time limit: that doubles the round trips, and a
//! network that drops replies would take every connection for good.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sqlx::{ConnectOptions, Connection};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::base::{apart, lock};

/// A firewall may have forgotten one that has been idle for longer.
const MAX_IDLE: Duration = Duration::from_secs(30);

pub(super) struct Pool<C: Connection> {
    pub options: C::Options,
    pub write_turn: tokio::sync::Mutex<()>,
    room: Semaphore,
    /// The one that was used last is at the end.
    idle: Mutex<Vec<(C, Instant)>>,
}

/// It is closed unless it is given back, so a statement that is given up takes its connection along.
pub(super) struct Lent<'a, C: Connection> {
    pub connection: C,
    pool: &'a Pool<C>,
    _room: SemaphorePermit<'a>,
}

impl<C: Connection + 'static> Pool<C> {
    pub fn new(options: C::Options, size: usize) -> Arc<Self> {
        Arc::new(Self { options, write_turn: Default::default(), room: Semaphore::new(size), idle: Mutex::default() })
    }

    pub async fn lend(&self) -> Result<Lent<'_, C>, sqlx::Error> {
        let _room = self.room.acquire().await.map_err(|_| sqlx::Error::PoolClosed)?;
        let idle = {
            let mut idle = lock(&self.idle);
            idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
            idle.pop()
        };
        let connection = match idle {
            Some((connection, _)) => connection,
            None => {
                let options = self.options.clone();
                apart::drive(async move { options.connect().await }).await??
            }
        };
        Ok(Lent { connection, pool: self, _room })
    }

    /// Whatever has broken one connection has usually broken the others.
    pub fn close_idle(&self) {
        lock(&self.idle).clear();
    }
}

impl<C: Connection> Lent<'_, C> {
    pub fn give_back(self) {
        lock(&self.pool.idle).push((self.connection, Instant::now()));
    }
}
