//! Opening a connection: a WebSocket, with TLS or without, or a link's pipe.

use std::sync::{Arc, LazyLock};

use futures_util::{SinkExt, StreamExt};
use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tokio_tungstenite::{Connector, MaybeTlsStream, WebSocketStream, connect_async_tls_with_config};

use super::Error;
use crate::wire::MAX_FRAME_BYTES;

/// The default of 128 KiB would be most of a bot's memory.
const READ_BUFFER_BYTES: usize = 2 << 10;

/// Where a [`Client`](crate::Client) connects. It is made from a `ws://` or `wss://` URL, or from a `&Link`.
#[derive(Clone, Debug)]
pub struct Target(Way);

#[derive(Clone, Debug)]
enum Way {
    Url(String),
    #[cfg(feature = "server")]
    Link(crate::Link),
}

impl From<&str> for Target {
    fn from(url: &str) -> Self {
        Self(Way::Url(url.into()))
    }
}

impl From<&String> for Target {
    fn from(url: &String) -> Self {
        url.as_str().into()
    }
}

impl From<String> for Target {
    fn from(url: String) -> Self {
        Self(Way::Url(url))
    }
}

#[cfg(feature = "server")]
impl From<&crate::Link> for Target {
    fn from(link: &crate::Link) -> Self {
        Self(Way::Link(link.clone()))
    }
}

impl Target {
    pub(super) fn check(&self) -> Result<(), Error> {
        match &self.0 {
            Way::Url(url) if !url.starts_with("ws://") && !url.starts_with("wss://") => {
                Err(Error::invalid(format!("the URL is {url:?}, but must start with ws:// or wss://")))
            }
            _ => Ok(()),
        }
    }

    #[cfg(feature = "server")]
    pub(super) fn seed(&self) -> Option<u64> {
        if let Way::Link(link) = &self.0 { Some(link.next_seed()) } else { None }
    }

    /// A link has one server at a time, whatever the address.
    pub(super) async fn dial(&self, address: Option<&str>, tls: Option<&Arc<ClientConfig>>) -> Result<Socket, String> {
        let url = match (&self.0, address) {
            (Way::Url(url), Some(address)) => resolve(url, address)?,
            (Way::Url(url), None) => url.clone(),
            #[cfg(feature = "server")]
            (Way::Link(link), _) => return Ok(Socket::Pipe(link.open())),
        };
        let connector = match tls {
            _ if url.starts_with("ws://") => Connector::Plain,
            Some(tls) => Connector::Rustls(tls.clone()),
            None => Connector::Rustls(SYSTEM_TLS.clone()?),
        };
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_write_buffer_size(8 * MAX_FRAME_BYTES)
            .max_frame_size(Some(MAX_FRAME_BYTES))
            .max_message_size(Some(MAX_FRAME_BYTES));
        match connect_async_tls_with_config(&url, Some(config), true, Some(connector)).await {
            Ok((socket, _)) => Ok(Socket::Web(Box::new(socket))),
            Err(error) => Err(format!("{}: {error}", url.split('?').next().unwrap_or_default())),
        }
    }
}

/// It names its provider, since rustls panics if a program has linked two and chosen neither.
static SYSTEM_TLS: LazyLock<Result<Arc<ClientConfig>, String>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(deprecated, reason = "the other provider needs a C++ toolchain; a program that has installed it gets it")]
    let provider =
        CryptoProvider::get_default().cloned().unwrap_or_else(|| rustls::crypto::ring::default_provider().into());
    let builder = ClientConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
});

/// A node's URL. What its address leaves out, the scheme or the path, is as in the URL that the client began with.
fn resolve(url: &str, address: &str) -> Result<String, String> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("ws", url));
    let path = rest.find('/').map_or("", |at| &rest[at..]);
    let (node_scheme, node) = match address.split_once("://") {
        None => (scheme, address),
        Some(("wss" | "https", node)) => ("wss", node),
        Some(("ws" | "http", node)) if scheme == "ws" => ("ws", node),
        Some(_) => return Err(format!("the node {address:?} is no WebSocket's, or would get the token without TLS")),
    };
    let node = node.trim_end_matches('/');
    Ok(format!("{node_scheme}://{node}{}", if node.contains('/') { "" } else { path }))
}

pub(super) enum Socket {
    Web(Box<WebSocketStream<MaybeTlsStream<TcpStream>>>),
    #[cfg(feature = "server")]
    Pipe(crate::Pipe),
}

impl Socket {
    pub async fn send(&mut self, bytes: Vec<u8>) -> Result<(), String> {
        match self {
            Self::Web(socket) => socket.send(Message::binary(bytes)).await.map_err(|error| error.to_string()),
            #[cfg(feature = "server")]
            Self::Pipe(pipe) => {
                pipe.send(bytes).await;
                Ok(())
            }
        }
    }

    /// Cancel safe.
    pub async fn recv(&mut self) -> Result<Vec<u8>, String> {
        match self {
            Self::Web(socket) => loop {
                match socket.next().await {
                    Some(Ok(message @ (Message::Binary(_) | Message::Text(_)))) => {
                        return Ok(message.into_data().into());
                    }
                    Some(Ok(Message::Close(_))) | None => return Err("the server has closed the connection".into()),
                    Some(Ok(_)) => {}
                    Some(Err(error)) => return Err(error.to_string()),
                }
            },
            #[cfg(feature = "server")]
            Self::Pipe(pipe) => pipe.recv().await.ok_or_else(|| "the link has closed the connection".into()),
        }
    }

    /// Reads on until the server has closed too. Closing with unread bytes would reset the connection, and lose the last sent.
    pub async fn close(mut self) {
        match &mut self {
            Self::Web(socket) => {
                socket.as_mut().close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() })).await.ok();
                while let Some(Ok(_)) = socket.next().await {}
            }
            #[cfg(feature = "server")]
            Self::Pipe(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn a_nodes_address_takes_what_it_lacks_from_the_first_url() {
        assert_eq!(resolve("wss://a/play", "b:81").unwrap(), "wss://b:81/play");
        assert_eq!(resolve("ws://a/play?x=1", "http://b/").unwrap(), "ws://b/play?x=1");
        assert_eq!(resolve("ws://a/play", "https://b/2/play").unwrap(), "wss://b/2/play");
        assert!(resolve("wss://a/play", "ws://b").unwrap_err().contains("without TLS"));
    }
}
