use std::fmt;

/// What a client says about itself: the room that it wants, and a token that tells the server who it is.
///
/// The server's `admit` gets it for every connection, with what the HTTP request adds.
#[derive(Clone)]
pub struct Hello {
    pub(crate) room: String,
    pub(crate) token: String,
    #[cfg(feature = "server")]
    pub(crate) origin: Box<Origin>,
}

/// Where a connection comes from.
#[cfg(feature = "server")]
#[derive(Clone, Default)]
pub(crate) struct Origin {
    pub headers: axum::http::HeaderMap,
    pub address: Option<std::net::SocketAddr>,
}

impl Hello {
    /// Asks for this room. If the server chooses the room, the name may be empty.
    pub fn new(room: impl Into<String>, token: impl Into<String>) -> Self {
        Self {
            room: room.into(),
            token: token.into(),
            #[cfg(feature = "server")]
            origin: Box::default(),
        }
    }

    /// The room that the client asks for. In a reconnect, it is the one that it was in.
    pub fn room(&self) -> &str {
        &self.room
    }

    /// The client's token. It travels in the first message, so it is in no URL and no proxy's log.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The headers of the WebSocket's request.
    ///
    /// A browser sends its cookies even when another site's page connects. So `Cookie` and `Authorization` are left out if the
    /// request's `Origin` is neither its `Host` nor [trusted](crate::Server::trust_origin).
    #[cfg(feature = "server")]
    pub fn headers(&self) -> &axum::http::HeaderMap {
        &self.origin.headers
    }

    /// The other end of the TCP connection, under [`listen`](crate::listen) or axum's `ConnectInfo`.
    #[cfg(feature = "server")]
    pub fn address(&self) -> Option<std::net::SocketAddr> {
        self.origin.address
    }
}

/// Leaves the token out.
impl fmt::Debug for Hello {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hello").field("room", &self.room).finish_non_exhaustive()
    }
}
