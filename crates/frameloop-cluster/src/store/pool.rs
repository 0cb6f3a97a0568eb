//! A few connections. sqlx's own pool pings each one that comes back, with no time limit: that doubles the round trips, and a
//! network that drops replies would take every connection for good.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sqlx::{ConnectOptions, Connection};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::base::apart::{self, Task};
use crate::base::lock;

/// A firewall may have forgotten one that has been idle for longer.
const MAX_IDLE: Duration = Duration::from_secs(30);

/// For making one connection.
pub(super) const CONNECT_LIMIT: Duration = Duration::from_secs(15);

/// Gives the options for each new connection.
pub(super) type Options<C> = Arc<dyn Fn() -> <C as Connection>::Options + Send + Sync>;

pub(super) struct Pool<C: Connection> {
    pub options: Options<C>,
    pub write_turn: tokio::sync::Mutex<()>,
    /// For statements.
    room: Semaphore,
    /// For connections that are open.
    open: Arc<Semaphore>,
    /// For tries to connect that go on when their statement has been given up. Others end with it, so a network that
    /// swallows some tries holds up no later one.
    lasting_tries: Arc<Semaphore>,
    /// The one that was used last is at the end.
    idle: Mutex<Vec<Open<C>>>,
    has_idle: Notify,
}

struct Open<C> {
    connection: C,
    used: Instant,
    _place: OwnedSemaphorePermit,
}

/// It is closed unless it is given back, so a statement that fails or is given up takes its connection along.
pub(super) struct Lent<'a, C: Connection> {
    open: Open<C>,
    doubt: Doubt<'a, C>,
    _room: SemaphorePermit<'a>,
}

/// Closes the idle connections when it is dropped, since whatever has broken one has usually broken the others.
struct Doubt<'a, C: Connection>(&'a Pool<C>);

impl<C: Connection> Drop for Doubt<'_, C> {
    fn drop(&mut self) {
        lock(&self.0.idle).clear();
    }
}

impl<C: Connection + 'static> Pool<C> {
    pub fn new(options: Options<C>, size: usize) -> Arc<Self> {
        Arc::new(Self {
            options,
            write_turn: tokio::sync::Mutex::default(),
            room: Semaphore::new(size),
            open: Arc::new(Semaphore::new(size)),
            lasting_tries: Arc::new(Semaphore::new(size)),
            idle: Mutex::default(),
            has_idle: Notify::new(),
        })
    }

    /// Takes whichever comes first: a connection that another statement gives back, or a new one.
    pub async fn lend(self: &Arc<Self>) -> Result<Lent<'_, C>, sqlx::Error> {
        let room = self.room.acquire().await.map_err(|_| sqlx::Error::PoolClosed)?;
        let mut connecting = None;
        loop {
            let has_idle = self.has_idle.notified();
            if let Some(open) = self.take_idle() {
                return Ok(Lent { open, doubt: Doubt(self), _room: room });
            }
            let task = match &mut connecting {
                Some(task) => task,
                None => connecting.insert(self.connect()?),
            };
            tokio::select! {
                () = has_idle => {}
                connected = &mut task.handle => {
                    connected.map_err(io::Error::other)??;
                    connecting = None;
                }
            }
        }
    }

    fn take_idle(&self) -> Option<Open<C>> {
        let mut idle = lock(&self.idle);
        idle.retain(|open| open.used.elapsed() < MAX_IDLE);
        idle.pop()
    }

    fn put_idle(&self, open: Open<C>) {
        lock(&self.idle).push(Open { used: Instant::now(), ..open });
        self.has_idle.notify_waiters();
    }

    fn connect(self: &Arc<Self>) -> io::Result<Task<Result<(), sqlx::Error>>> {
        let lasting = self.lasting_tries.clone().try_acquire_owned().ok();
        let is_lasting = lasting.is_some();
        let pool = self.clone();
        let mut task = apart::spawn(async move {
            let _lasting = lasting;
            let connection = timeout(CONNECT_LIMIT, (pool.options)().connect()).await.map_err(io::Error::from)??;
            if let Ok(place) = pool.open.clone().try_acquire_owned() {
                pool.put_idle(Open { connection, used: Instant::now(), _place: place });
            }
            Ok(())
        })?;
        task.is_detached = is_lasting;
        Ok(task)
    }
}

impl<C: Connection + 'static> Lent<'_, C> {
    pub fn connection(&mut self) -> &mut C {
        &mut self.open.connection
    }

    pub fn give_back(self) {
        self.doubt.0.put_idle(self.open);
        std::mem::forget(self.doubt);
    }
}
