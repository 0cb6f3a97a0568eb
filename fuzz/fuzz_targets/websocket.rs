//! Arena's WebSockets, over pipes in memory. Whatever its clients send, the match must go on, and replay as it ran.
//!
//! | a line that starts with | |
//! | --- | --- |
//! | `?` | connects a new client, with this query |
//! | `>` | turns to the next client |
//! | `-` | drops the client |
//! | `<` | rewinds the match by a few frames |
//! | `!` | is sent as it is, with no frame round it |
//! | anything else | is a text message |

#![no_main]

use std::collections::VecDeque;
use std::sync::LazyLock;

use arena::net;
use arena::room::{Match, Room, Wiring};
use axum::Router;
use frameloop::Error;
use frameloop_fuzz::{ms, trial};
use frameloop_inspect::Token;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use libfuzzer_sys::fuzz_target;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::io::{self, AsyncWriteExt, DuplexStream, WriteHalf};
use tokio::time::sleep;

const MAX_LINES: usize = 24;
const UPGRADE: &[u8] = b" HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";

static METRICS: LazyLock<PrometheusHandle> = LazyLock::new(|| PrometheusBuilder::new().build_recorder().handle());

fuzz_target!(|bytes: &[u8]| {
    trial(async |fuel| {
        let wiring = Wiring::default();
        let game = fuel.limit(wiring.builder(Match::new(1, 0)), &[]).keep_past(ms(1_000)).paused().spawn().unwrap();
        let Ok(room) = wiring.open(game.handle()).await else { return };
        if let Err(error) = play(&room, bytes).await {
            assert!(fuel.is_spent(), "{error}");
        }
        game.shutdown().await.unwrap();
    });
});

async fn play(room: &Room, script: &[u8]) -> Result<(), Error> {
    let token = Token::new("0123456789abcdef").unwrap();
    let router = net::router(vec![room.clone()], Router::new(), METRICS.clone(), &token);
    let mut clients = VecDeque::new();
    room.handle.resume().await?;
    for line in script.split(|byte| *byte == b'\n').take(MAX_LINES) {
        match (line, clients.front_mut()) {
            ([b'?', ..], _) => clients.push_front(connect(&router, line).await),
            ([b'<', ..], _) => {
                let frame = room.handle.pause().await?.frame();
                room.handle.rewind_to(frame.saturating_sub(line.len() as u64)).await?;
                room.handle.resume().await?;
            }
            (_, None) => continue,
            ([b'>', ..], _) => clients.rotate_left(1),
            ([b'-', ..], Some(client)) => {
                client.shutdown().await.ok();
                clients.pop_front();
            }
            ([b'!', raw @ ..], Some(client)) => drop(client.write_all(raw).await),
            (text, Some(client)) => drop(client.write_all(&frame(text)).await),
        }
        sleep(ms(20)).await;
        let view = &room.scenes.borrow().view;
        let points = view.players.iter().flat_map(|player| [player.position, player.velocity]).chain([view.ball]);
        points.for_each(|point| assert!(point.x.is_finite() && point.y.is_finite(), "{view:?}"));
    }
    room.handle.pause().await.map(drop)
}

async fn connect(router: &Router, query: &[u8]) -> WriteHalf<DuplexStream> {
    let (client, server) = io::duplex(1 << 16);
    let service = TowerToHyperService::new(router.clone());
    tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(server), service).with_upgrades());
    let (mut reader, mut writer) = io::split(client);
    tokio::spawn(async move { io::copy(&mut reader, &mut io::sink()).await });
    writer.write_all(&[b"GET /ws", query, UPGRADE].concat()).await.ok();
    writer
}

/// A text frame, under a mask of zeros.
fn frame(text: &[u8]) -> Vec<u8> {
    let length = match text.len() {
        length @ ..126 => vec![0x80 | length as u8],
        length => [&[0x80 | 126][..], &(length as u16).to_be_bytes()].concat(),
    };
    [&[0x81], &length[..], &[0; 4], text].concat()
}
