//! A client's WebSocket or pipe, with the limits on what it may cost.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ws::{CloseFrame, Message, WebSocket};
use tokio::time::{Instant, timeout};
use tungstenite::error::ProtocolError;

use crate::room::Close;
use crate::tools::Budget;
use crate::wire::{Down, LAST, MAX_FRAME_BYTES, MORE};

/// A batch is sent in parts of this size. So a slow client keeps hearing something, and the socket's buffer stays small.
const PART_BYTES: usize = 8 << 10;

/// A client that takes nothing or sends nothing for this long is gone.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// How long a closing connection waits for the client's answer, and for how many messages.
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
const CLOSE_MESSAGES: usize = 1_024;

/// What a client may send. Each message counts as 1 KiB more than its bytes, so that is up to 1,000 a second. The limit lets
/// through what a stalled link has held back.
const BYTES_PER_SECOND: usize = 1 << 20;
const BURST_BYTES: usize = 3 << 20;
const MESSAGE_BYTES: usize = 1 << 10;

/// What a close frame has room for.
const MAX_REASON_BYTES: usize = 123;

/// How a connection ends.
pub(super) enum End {
    /// There is nobody left to tell.
    Gone,
    Close(Close),
    #[cfg(feature = "cluster")]
    Redirect {
        address: String,
        room: String,
    },
}

impl From<Close> for End {
    fn from(close: Close) -> Self {
        Self::Close(close)
    }
}

enum Transport {
    Web(Box<WebSocket>),
    #[cfg(feature = "client")]
    Pipe(crate::Pipe),
}

pub(super) struct Socket {
    transport: Transport,
    opened_at: Instant,
    budget: Budget,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

impl Socket {
    fn new(transport: Transport) -> Self {
        let budget = Budget::new(BYTES_PER_SECOND, BURST_BYTES);
        Self { transport, opened_at: Instant::now(), budget, bytes_sent: 0, bytes_received: 0 }
    }

    pub fn of_web(socket: WebSocket) -> Self {
        Self::new(Transport::Web(Box::new(socket)))
    }

    #[cfg(feature = "client")]
    pub fn of_pipe(pipe: crate::Pipe) -> Self {
        Self::new(Transport::Pipe(pipe))
    }

    /// Counts work that the client has caused as so many bytes.
    pub fn charge(&mut self, bytes: usize) -> Result<(), Close> {
        self.budget.spend(self.opened_at.elapsed(), bytes);
        match self.budget.overdrawn_until() {
            Some(_) => Err(Close::over_limit("the client has flooded the server")),
            None => Ok(()),
        }
    }

    /// The next binary message. Cancel safe.
    pub async fn recv(&mut self) -> Result<Bytes, End> {
        let too_large = || Close::too_large(format!("a message has over {MAX_FRAME_BYTES} bytes"));
        loop {
            let message = match &mut self.transport {
                Transport::Web(socket) => socket.recv().await.ok_or(End::Gone)?,
                #[cfg(feature = "client")]
                Transport::Pipe(pipe) => Ok(Message::binary(pipe.recv().await.ok_or(End::Gone)?)),
            };
            match message {
                Ok(Message::Binary(bytes)) if bytes.len() > MAX_FRAME_BYTES => return Err(too_large().into()),
                Ok(Message::Binary(bytes)) => {
                    self.bytes_received += bytes.len() as u64;
                    self.charge(MESSAGE_BYTES + bytes.len())?;
                    return Ok(bytes);
                }
                Ok(Message::Text(_)) => return Err(Close::text().into()),
                Ok(Message::Ping(_) | Message::Pong(_)) => self.charge(MESSAGE_BYTES)?,
                Ok(Message::Close(_)) => return Err(Close::going_away("the client has closed the connection").into()),
                Err(error) => {
                    return Err(match error.into_inner().downcast_ref() {
                        Some(tungstenite::Error::Capacity(_)) => too_large().into(),
                        Some(tungstenite::Error::Protocol(ProtocolError::ResetWithoutClosingHandshake)) => End::Gone,
                        Some(tungstenite::Error::Protocol(problem)) => Close::malformed(problem).into(),
                        Some(tungstenite::Error::Utf8(_)) => Close::text().into(),
                        _ => End::Gone,
                    });
                }
            }
        }
    }

    /// An empty batch is a heartbeat.
    pub async fn send(&mut self, mut batch: &[u8]) -> Result<(), End> {
        loop {
            let (part, rest) = batch.split_at(batch.len().min(PART_BYTES));
            let message = [&[if rest.is_empty() { LAST } else { MORE }], part].concat();
            self.bytes_sent += message.len() as u64;
            let send = async {
                match &mut self.transport {
                    Transport::Web(socket) => socket.send(Message::binary(message)).await.is_ok(),
                    #[cfg(feature = "client")]
                    Transport::Pipe(pipe) => {
                        pipe.send(message).await;
                        true
                    }
                }
            };
            if timeout(PATIENCE, send).await != Ok(true) {
                return Err(End::Gone);
            }
            if rest.is_empty() {
                return Ok(());
            }
            batch = rest;
        }
    }

    pub async fn finish(mut self, end: End) {
        let mut batch = Vec::new();
        let (code, reason) = match &end {
            End::Gone => return,
            End::Close(Close { why, code, reason }) => {
                Down::Close { why: *why, reason }.write(&mut batch);
                (*code, reason.as_str())
            }
            #[cfg(feature = "cluster")]
            End::Redirect { address, room } => {
                Down::Redirect { address, room }.write(&mut batch);
                (1001, "the match is on another node")
            }
        };
        if self.send(&batch).await.is_err() {
            return;
        }
        #[allow(irrefutable_let_patterns, reason = "without the feature `client` there are no pipes")]
        let Transport::Web(socket) = &mut self.transport else { return };
        let cut = (0..=reason.len().min(MAX_REASON_BYTES)).rfind(|at| reason.is_char_boundary(*at)).unwrap_or(0);
        // Closing with unread bytes would reset the connection, and the client could lose what it was last sent.
        let close = async {
            socket.send(Message::Close(Some(CloseFrame { code, reason: reason[..cut].into() }))).await.ok();
            for _ in 0..CLOSE_MESSAGES {
                match socket.recv().await {
                    Some(Ok(_)) => {}
                    // After an error the socket reads nothing more, so the client needs the time.
                    _ if matches!(code, 1002 | 1009) => break,
                    _ => return,
                }
            }
            std::future::pending().await
        };
        timeout(CLOSE_PATIENCE, close).await.ok();
    }
}
