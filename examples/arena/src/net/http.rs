//! Accepts connections. `axum::serve` would take any number, and let each wait for ever.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// Not counting WebSockets. Both limits together stay below the usual 1,024 open files, so a save can still be made.
const MAX_CONNECTIONS: usize = 256;
/// How long a connection may take to send a request, and may idle between two.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// A failure to accept, such as for lack of files, would repeat at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until the future is dropped. Connections beyond the limit wait for their turn.
pub async fn serve(listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        // Views are small and must leave at once.
        stream.set_nodelay(true).ok();
        let service = TowerToHyperService::new(router.clone());
        let connection = (http1::Builder::new().timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT))
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move {
            connection.with_upgrades().await.ok();
            drop(place);
        });
    }
}
