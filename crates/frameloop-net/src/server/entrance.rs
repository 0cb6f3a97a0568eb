//! A connection's life: the greeting, `admit`, the way to its room, its stay, and the close.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, sleep_until};

use super::connection::Connection;
use super::directory::Entered;
use super::socket::{End, Socket};
use super::{Server, meters};
use crate::Hello;
use crate::hello::Origin;
use crate::room::{Close, Guest};
use crate::wire::{Greeting, HEARTBEAT};

/// A client sends its greeting as soon as its WebSocket is open.
const GREETING_PATIENCE: Duration = Duration::from_secs(5);

/// For `admit` and the search for the room together.
const ENTRY_PATIENCE: Duration = Duration::from_secs(30);

/// What only the start and the end need is boxed, so that a connection does not keep its memory.
pub(super) async fn serve(server: Arc<Server>, mut socket: Socket, origin: Box<Origin>) {
    let mut place = None;
    let stay = async {
        let greeting = Box::pin(greet(&server, &mut socket)).await?;
        let full = |_| Close::later("the server has as many connections as it takes");
        place = Some(server.places.clone().try_acquire_owned().map_err(full)?);
        let entered = Box::pin(wait_for_entry(&server, &mut socket, greeting, origin)).await?;
        Connection::new(&server, &mut socket, entered).run().await
    };
    let Err(end) = stay.await;
    meters::count_end(&end);
    // Those that are turned away take no place of the others', and are bounded all the same.
    let mut closing = place.is_none().then(|| server.closing.enter());
    let crowded_out = async {
        match &mut closing {
            Some(closing) => closing.lost().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        biased;
        () = Box::pin(socket.finish(end)) => {}
        () = crowded_out => {}
    }
}

async fn greet(server: &Server, socket: &mut Socket) -> Result<Greeting, End> {
    let mut place = server.silent.enter();
    tokio::select! {
        biased;
        message = socket.recv() => Ok(Greeting::from_bytes(&message?).map_err(Close::malformed)?),
        () = sleep(GREETING_PATIENCE) => Err(Close::over_limit("no greeting has come in 5 s").into()),
        () = place.lost() => Err(Close::later("too many connections have yet to greet").into()),
    }
}

/// Heartbeats go both ways meanwhile, so that a slow `admit` is not taken for a dead server.
async fn wait_for_entry(
    server: &Server,
    socket: &mut Socket,
    greeting: Greeting,
    origin: Box<Origin>,
) -> Result<Entered, End> {
    let started = Instant::now();
    let mut heartbeat = started + HEARTBEAT;
    let mut entry = pin!(enter(server, greeting, origin));
    loop {
        tokio::select! {
            biased;
            message = socket.recv() => {
                if !message?.is_empty() {
                    return Err(Close::malformed("the client has sent a packet before its welcome").into());
                }
            }
            entered = &mut entry => return entered,
            () = sleep_until(heartbeat) => {
                if started.elapsed() >= ENTRY_PATIENCE {
                    return Err(Close::later("the server has not found the client a place in 30 s").into());
                }
                heartbeat = Instant::now() + HEARTBEAT;
                socket.send(&[]).await?;
            }
        }
    }
}

async fn enter(server: &Server, mut greeting: Greeting, origin: Box<Origin>) -> Result<Entered, End> {
    let hello = Hello { room: greeting.room.clone(), token: std::mem::take(&mut greeting.token), origin };
    let answer = AssertUnwindSafe(async { (server.admit)(hello).await }).catch_unwind().await;
    let mut admit = match answer {
        Ok(answer) => answer.map_err(super::Refusal::into_close)?,
        Err(_) => return Err(Close::failed("the server panicked in admitting this client").into()),
    };
    let unfit = |problem| Close::failed(format!("the server's data about this player cannot be kept: {problem}"));
    let guest = Guest { greeting: Arc::new(greeting), player: admit.player, data: admit.take_data().map_err(unfit)? };
    server.directory.enter(&admit, guest).await
}
