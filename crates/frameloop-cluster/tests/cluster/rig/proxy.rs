//! A way to PostgreSQL that can fail.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::Outcome;

#[derive(Default)]
struct Faults {
    target: String,
    drops_all_replies: bool,
    /// The reply to the next statement whose bytes hold this is dropped.
    trigger: Option<Vec<u8>>,
    dropped: usize,
    /// How long a new connection takes.
    delay: Duration,
    /// Each change ends the connections that are open.
    cuts: watch::Sender<()>,
}

pub struct Proxy {
    pub url: String,
    faults: Arc<Mutex<Faults>>,
}

fn address(url: &str) -> &str {
    url.split(['@', '/']).nth(3).unwrap()
}

impl Proxy {
    pub async fn to(url: &str) -> Outcome<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let own_url = url.replace(address(url), &listener.local_addr()?.to_string()) + "?sslmode=disable";
        let proxy = Self { url: own_url, faults: Arc::default() };
        proxy.point_to(url);
        let faults = proxy.faults.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, faults.clone()));
            }
        });
        Ok(proxy)
    }

    pub fn point_to(&self, url: &str) {
        self.faults.lock().unwrap().target = address(url).into();
    }

    pub fn drop_all_replies(&self, drops: bool) {
        self.faults.lock().unwrap().drops_all_replies = drops;
    }

    /// Drops the next reply that follows the running of a statement with these words.
    pub fn drop_reply_to(&self, words: &str) {
        self.faults.lock().unwrap().trigger = Some(words.into());
    }

    /// Ends all connections, and has each new one take this long.
    pub fn cut_and_delay(&self, delay: Duration) {
        let mut faults = self.faults.lock().unwrap();
        faults.delay = delay;
        faults.cuts.send_replace(());
    }

    pub fn dropped(&self) -> usize {
        self.faults.lock().unwrap().dropped
    }
}

/// A connection that has lost one reply gets no other.
async fn relay(mut client: TcpStream, faults: Arc<Mutex<Faults>>) -> Outcome {
    let (target, delay, mut cuts) = {
        let faults = faults.lock().unwrap();
        (faults.target.clone(), faults.delay, faults.cuts.subscribe())
    };
    tokio::time::sleep(delay).await;
    let mut server = TcpStream::connect(target).await?;
    [&client, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
    let (mut up, mut down, mut is_deaf) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    let mut prepared: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    loop {
        tokio::select! {
            _ = cuts.changed() => return Ok(()),
            count = client.read(&mut up) => {
                let bytes = up.get(..count?).filter(|bytes| !bytes.is_empty()).ok_or("closed")?;
                // Parse holds a statement's name and text, and Bind, which runs it, a portal's name and the statement's.
                for (kind, body) in messages(bytes) {
                    let mut strings = body.split(|byte| *byte == 0).map(<[u8]>::to_vec);
                    let (first, second) = (strings.next().unwrap_or_default(), strings.next().unwrap_or_default());
                    if kind == b'P' {
                        prepared.push((first, second));
                    } else if kind == b'B' && let Some((_, text)) = prepared.iter().rfind(|(name, _)| *name == second) {
                        let mut faults = faults.lock().unwrap();
                        if faults.trigger.take_if(|words| memchr::memmem::find(text, words).is_some()).is_some() {
                            (is_deaf, faults.dropped) = (true, faults.dropped + 1);
                        }
                    }
                }
                server.write_all(bytes).await?;
            }
            count = server.read(&mut down) => {
                let bytes = down.get(..count?).filter(|bytes| !bytes.is_empty()).ok_or("closed")?;
                is_deaf |= faults.lock().unwrap().drops_all_replies;
                if !is_deaf {
                    client.write_all(bytes).await?;
                }
            }
        }
    }
}

/// Those that are whole in these bytes, which on loopback is each small one.
fn messages(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[kind, a, b, c, d], rest) = bytes.split_first_chunk()?;
        let body;
        (body, bytes) = rest.split_at_checked((u32::from_be_bytes([a, b, c, d]) as usize).checked_sub(4)?)?;
        Some((kind, body))
    })
}
