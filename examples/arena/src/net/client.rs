//! One WebSocket: keys or commands come in, and the latest view goes out. Whatever goes wrong here costs this client alone.

use std::pin::pin;
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::guest::Guest;
use super::keys::KeySender;
use super::prometheus::{CLIENTS, CONNECTIONS_LOST};
use super::protocol::{self, Pace};
use super::ticket::{Goals, Role, Ticket};
use crate::cluster::{Absence, Cluster, Place, Whereabouts};
use crate::room::Room;

/// What one client may send.
pub struct Limits {
    pub message_bytes: usize,
    /// In each `MESSAGE_WINDOW`.
    messages: u32,
}

impl Limits {
    pub fn of(role: &Role) -> Self {
        match role {
            // A key is some 50 bytes, and a stick may be read at 60 Hz.
            Role::Keys(_) | Role::Watch => Self { message_bytes: 512, messages: 500 },
            // A name may be 560 bytes, and the page sends at most 200 inputs a second.
            Role::Guest => Self { message_bytes: 1_024, messages: 2_000 },
        }
    }
}

/// Long, so that a burst after a hiccup is no flood.
const MESSAGE_WINDOW: Duration = Duration::from_secs(5);
/// At most 30 views a second of real time, whatever the loop's rate and speed.
const VIEW_PERIOD: Duration = Duration::from_micros(33_334);
/// A guest's pacer needs ten timings a second, and a script cannot see the pings.
const BEAT_PERIOD: Duration = Duration::from_millis(100);
/// Browsers answer pings by themselves, also in a hidden tab.
const PING_PERIOD: Duration = Duration::from_secs(2);
/// Counted in pings, not in time, so that a stall of the server is not held against its clients.
const MAX_UNANSWERED_PINGS: u32 = 4;
/// A client that takes nothing for this long, with all buffers on the way full, is not coming back.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a client that is sent elsewhere has to hang up.
const LINGER: Duration = Duration::from_secs(1);

/// Why the server ends a connection: a close code and a reason.
type Goodbye = (u16, &'static str);

const NO_KEY: Goodbye = (close_code::INVALID, r#"send the text {"type":"steer","x":1,"y":0} or {"type":"kick"}"#);
const NO_REQUEST: Goodbye = (close_code::INVALID, "send a join with a secret of 32 or more bytes, an input or a leave");

const OVER: Goodbye = (close_code::AWAY, "the match is over");
const MOVED: Goodbye = (close_code::RESTART, "the room is on another server: connect to its address");
const RESTARTED: Goodbye = (close_code::RESTART, "the room has started again: connect again");
const HOMELESS: Goodbye = (close_code::AGAIN, "the room is waiting for a server");

pub async fn serve(mut socket: WebSocket, room: Whereabouts, ticket: Ticket, cluster: Option<&Cluster>) {
    let room = match room {
        Whereabouts::Here(room) => room,
        Whereabouts::Elsewhere(place) => return redirect(socket, &place).await,
    };
    let (clients, handle) = (metrics::gauge!(CLIENTS), room.handle.clone());
    clients.increment(1);
    let talked = talk(&mut socket, room, ticket, cluster).await;
    clients.decrement(1);
    let goodbye = match (talked, cluster) {
        (Ok(()), _) => return,
        (Err(OVER), Some(cluster)) => match cluster.whereabouts(handle.name()).await {
            Ok(Whereabouts::Elsewhere(place)) => return redirect(socket, &place).await,
            Ok(Whereabouts::Here(_)) => RESTARTED,
            Err(Absence::Unknown | Absence::Stopped(_)) => OVER,
            Err(_) => HOMELESS,
        },
        (Err(goodbye), _) => goodbye,
    };
    tracing::debug!(code = goodbye.0, reason = goodbye.1, "closing a connection");
    metrics::counter!(CONNECTIONS_LOST, "code" => goodbye.0.to_string()).increment(1);
    close(&mut socket, goodbye).await;
    if [RESTARTED, HOMELESS].contains(&goodbye) {
        linger(socket).await;
    }
}

/// A browser follows no HTTP redirect of a WebSocket, so this one is a message.
async fn redirect(mut socket: WebSocket, place: &Place) {
    send(&mut socket, protocol::moved(place)).await.ok();
    close(&mut socket, MOVED).await;
    linger(socket).await;
}

async fn close(socket: &mut WebSocket, (code, reason): Goodbye) {
    send(socket, Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await.ok();
}

/// A socket that is dropped with inputs unread is reset, and the client may then lose what it was told last.
async fn linger(mut socket: WebSocket) {
    timeout(LINGER, async { while let Some(Ok(_)) = socket.recv().await {} }).await.ok();
}

async fn talk(
    socket: &mut WebSocket,
    mut room: Room,
    ticket: Ticket,
    cluster: Option<&Cluster>,
) -> Result<(), Goodbye> {
    let (_presence, limits) = (room.handle.enter(), Limits::of(&ticket.role));
    let (keys, mut guest) = match ticket.role {
        Role::Keys(name) => (KeySender::join(&room, name), None),
        Role::Watch => (None, None),
        Role::Guest => (None, Some(Guest::default())),
    };
    send(socket, protocol::welcome(room.handle.name(), keys.as_ref().map(|keys| keys.player))).await?;

    let [mut views, mut beats, mut pings] = [VIEW_PERIOD, BEAT_PERIOD, PING_PERIOD].map(|period| {
        let mut ticks = interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks
    });
    let (mut allowance, mut unanswered_pings, mut pace) = (Allowance::new(limits.messages), 0, None);
    let mut goals = ticket.goals.map(|wanted| match wanted {
        // A number from beyond the last is from another match, or from after the save that this one was restored from.
        Goals::From(number) => room.goals.read_from(number.min(room.goals.last_number() + 1)),
        Goals::After(cursor) => room.goals.resume(cursor),
    });
    // A newcomer is told of a rewind only while the match stands where it led.
    let mut told_rewind =
        Some(room.scenes.borrow().clone()).and_then(|scene| scene.rewind.filter(|to| to.frame != scene.frame));
    room.scenes.mark_changed();
    let mut fallbacks = cluster.filter(|_| guest.is_some()).map(Cluster::fallbacks);
    if let Some(fallbacks) = &mut fallbacks {
        fallbacks.mark_changed();
    }
    let handle = room.handle.clone();
    let mut ended = pin!(handle.ended());
    loop {
        tokio::select! {
            _ = &mut ended, if cluster.is_some() => return Err(OVER),
            Some(nodes) = async {
                let fallbacks = fallbacks.as_mut()?;
                fallbacks.changed().await.ok()?;
                Some(protocol::nodes(&fallbacks.borrow_and_update()))
            } => send(socket, nodes).await?,
            _ = views.tick() => {
                let now = Pace::of(&room.handle.status());
                if pace.replace(now) != Some(now) {
                    send(socket, now.message()).await?;
                }
                if room.scenes.has_changed().map_err(|_| OVER)? {
                    let scene = room.scenes.borrow_and_update().clone();
                    if let Some((guest, rewind)) = guest.as_mut().zip(scene.rewind)
                        && told_rewind.replace(rewind) != Some(rewind)
                    {
                        // The timing comes first, or the pacer would go on calling for steps of the abandoned frames.
                        send(socket, guest.beat(&room)).await?;
                        send(socket, protocol::rewind(rewind)).await?;
                    }
                    send(socket, protocol::view(&scene)).await?;
                    if let Some(you) = guest.as_mut().and_then(|guest| guest.see(&scene)) {
                        send(socket, you).await?;
                    }
                }
            }
            _ = beats.tick(), if guest.is_some() => {
                if let Some(guest) = &mut guest {
                    send(socket, guest.beat(&room)).await?;
                }
            }
            Some((goal, cursor)) = async {
                let goals = goals.as_mut()?;
                Some((goals.recv().await, goals.cursor()))
            } => match goal {
                Ok(goal) => send(socket, protocol::goal(&goal, cursor)).await?,
                // The numbers tell a client what it has missed, and the views tell it of the end.
                Err(error) => goals = goals.take().filter(|_| error.missed().is_some()),
            },
            _ = pings.tick() => {
                unanswered_pings += 1;
                if unanswered_pings > MAX_UNANSWERED_PINGS {
                    return Err((close_code::POLICY, "silent for too long: answer pings"));
                }
                send(socket, Message::Ping(Default::default())).await?;
            }
            message = socket.recv() => {
                let Some(message) = message else { return Ok(()) };
                unanswered_pings = 0;
                allowance.spend()?;
                if let Some(guest) = &mut guest {
                    if let Some(answer) = read(message, NO_REQUEST)?.and_then(|request| guest.hear(request, &room)) {
                        send(socket, answer).await?;
                    }
                } else if let Some((key, keys)) = read(message, NO_KEY)?.zip(keys.as_ref()) {
                    keys.press(key);
                }
            }
        }
    }
}

fn read<T: DeserializeOwned>(message: Result<Message, axum::Error>, garbage: Goodbye) -> Result<Option<T>, Goodbye> {
    match message.map_err(|_| (close_code::PROTOCOL, "a message was broken, or too long"))? {
        Message::Text(text) => serde_json::from_str(&text).map(Some).map_err(|_| garbage),
        Message::Binary(_) => Err(garbage),
        Message::Ping(_) | Message::Pong(_) | Message::Close(_) => Ok(None),
    }
}

async fn send(socket: &mut WebSocket, message: impl Into<Message>) -> Result<(), Goodbye> {
    match timeout(SEND_TIMEOUT, socket.send(message.into())).await {
        Ok(sent) => sent.map_err(|_| (close_code::AWAY, "the connection is broken")),
        Err(_) => Err((close_code::POLICY, "too slow: read the views as they come")),
    }
}

struct Allowance {
    since: Instant,
    spent: u32,
    limit: u32,
}

impl Allowance {
    fn new(limit: u32) -> Self {
        Self { since: Instant::now(), spent: 0, limit }
    }

    fn spend(&mut self) -> Result<(), Goodbye> {
        if self.since.elapsed() >= MESSAGE_WINDOW {
            *self = Self::new(self.limit);
        }
        self.spent += 1;
        if self.spent > self.limit {
            Err((close_code::POLICY, "too many messages: send keys when they change"))
        } else {
            Ok(())
        }
    }
}
