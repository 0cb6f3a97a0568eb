use std::convert::Infallible;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use super::lobby::Lobby;

/// Of connections that are not WebSockets.
const MAX_CONNECTIONS: usize = 1_024;

/// How long a connection may take to send a request's head, and may idle between two requests.
const HEAD_PATIENCE: Duration = Duration::from_secs(10);

const MAX_HEAD_BYTES: usize = 32 << 10;

/// A failure to accept, such as for lack of files, would repeat at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

/// The same when no connection can make way. Each try can take a descriptor that a save has just freed for itself.
const FULL_RETRY: Duration = Duration::from_secs(1);

/// Serves an axum app until the future is dropped, with the limits that `axum::serve` lacks.
///
/// A request's head has 10 s and 32 KiB. Of the connections that are not WebSockets 1,024 are kept, and a further one closes the
/// oldest, as does a lack of file descriptors. So clients that idle or never read cannot keep others out. It also turns Nagle's
/// algorithm off, which would hold small packets back, and tells handlers the peer's address through `ConnectInfo<SocketAddr>`.
///
/// It does no TLS: for `wss`, put a proxy in front.
///
/// ```no_run
/// # async fn run(server: frameloop_net::Server) -> std::io::Result<()> {
/// let app = axum::Router::new().nest("/play", server.router());
/// frameloop_net::listen(tokio::net::TcpListener::bind("0.0.0.0:8080").await?, app).await;
/// # Ok(()) }
/// ```
pub async fn listen(listener: TcpListener, app: Router) -> Infallible {
    let lobby = Arc::new(Lobby::new(MAX_CONNECTIONS));
    let app = TowerToHyperService::new(app);
    loop {
        let (stream, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
            Err(_) => {
                tokio::time::sleep(if lobby.make_way() { ACCEPT_RETRY } else { FULL_RETRY }).await;
                continue;
            }
        };
        stream.set_nodelay(true).ok();
        let app = app.clone();
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(ConnectInfo(address));
            app.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_PATIENCE)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        let mut place = lobby.enter();
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = place.lost() => {}
            }
        });
    }
}
