//! One WebSocket: keys come in, and the latest view goes out. Whatever goes wrong here costs this client alone.

use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::protocol::{self, Pace};
use super::seat::Seat;
use crate::room::Room;

/// A key is some 50 bytes.
pub const MAX_MESSAGE_BYTES: usize = 512;
/// Enough for a stick that is read at 60 Hz. The window is long, so that a burst after a hiccup is no flood.
const MAX_MESSAGES: u32 = 500;
const MESSAGE_WINDOW: Duration = Duration::from_secs(5);
/// At most 30 views a second of real time, whatever the loop's rate and speed.
const VIEW_PERIOD: Duration = Duration::from_micros(33_334);
/// Browsers answer pings by themselves, also in a hidden tab.
const PING_PERIOD: Duration = Duration::from_secs(2);
/// Counted in pings, not in time, so that a stall of the server is not held against its clients.
const MAX_UNANSWERED_PINGS: u32 = 4;
/// A client that takes nothing for this long, with all buffers on the way full, is not coming back.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// Why the server ends a connection: a close code and a reason.
type Goodbye = (u16, &'static str);

pub async fn serve(mut socket: WebSocket, room: Room, name: Option<String>, goals_from: Option<u64>) {
    let clients = metrics::gauge!("arena_clients");
    clients.increment(1);
    if let Err((code, reason)) = talk(&mut socket, room, name, goals_from).await {
        tracing::debug!(code, reason, "closing a connection");
        metrics::counter!("arena_connections_lost_total", "code" => code.to_string()).increment(1);
        send(&mut socket, Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await.ok();
    }
    clients.decrement(1);
}

async fn talk(
    socket: &mut WebSocket,
    mut room: Room,
    name: Option<String>,
    goals_from: Option<u64>,
) -> Result<(), Goodbye> {
    let _presence = room.handle.enter();
    let seat = name.and_then(|name| Seat::take(&room, name));
    send(socket, protocol::welcome(room.handle.name(), seat.as_ref().map(|seat| seat.player))).await?;

    let [mut views, mut pings] = [VIEW_PERIOD, PING_PERIOD].map(interval);
    views.set_missed_tick_behavior(MissedTickBehavior::Delay);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut allowance, mut unanswered_pings, mut pace) = (Allowance::new(), 0, None);
    // A number from beyond the last is from another match, or from after the save that this one was restored from.
    let mut goals = goals_from.map(|from| room.goals.read_from(from.min(room.goals.last_number() + 1)));
    room.scenes.mark_changed();
    loop {
        tokio::select! {
            _ = views.tick() => {
                let now = Pace::of(&room.handle.status());
                if pace.replace(now) != Some(now) {
                    send(socket, now.message()).await?;
                }
                if room.scenes.has_changed().map_err(|_| (close_code::AWAY, "the match is over"))? {
                    let scene = room.scenes.borrow_and_update().clone();
                    send(socket, protocol::view(&scene)).await?;
                }
            }
            Some(goal) = async { Some(goals.as_mut()?.recv().await) } => match goal {
                Ok(goal) => send(socket, protocol::goal(&goal)).await?,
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
                hear(message, seat.as_ref())?;
            }
        }
    }
}

fn hear(message: Result<Message, axum::Error>, seat: Option<&Seat>) -> Result<(), Goodbye> {
    const GARBAGE: Goodbye = (close_code::INVALID, r#"send the text {"type":"steer","x":1,"y":0} or {"type":"kick"}"#);
    match message.map_err(|_| (close_code::PROTOCOL, "a message was broken, or too long"))? {
        Message::Text(text) => {
            let key = serde_json::from_str(&text).map_err(|_| GARBAGE)?;
            if let Some(seat) = seat {
                seat.press(key);
            }
        }
        Message::Binary(_) => return Err(GARBAGE),
        Message::Ping(_) | Message::Pong(_) | Message::Close(_) => {}
    }
    Ok(())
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
}

impl Allowance {
    fn new() -> Self {
        Self { since: Instant::now(), spent: 0 }
    }

    fn spend(&mut self) -> Result<(), Goodbye> {
        if self.since.elapsed() >= MESSAGE_WINDOW {
            *self = Self::new();
        }
        self.spent += 1;
        if self.spent > MAX_MESSAGES {
            Err((close_code::POLICY, "too many messages: send keys when they change"))
        } else {
            Ok(())
        }
    }
}
