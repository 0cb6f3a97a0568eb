//! Accepts connections. With `axum::serve`, someone who has no token could use up the game's file descriptors.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

/// Room for every stream and for a loop's whole queue, and well below the usual 1,024 open files.
const MAX_CONNECTIONS: usize = 256;

/// How long a connection may take to send a request's head, and may idle between two requests.
const HEAD_PATIENCE: Duration = Duration::from_secs(10);

/// A failure to accept, such as for lack of files, would repeat at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until the future is dropped. Connections beyond the limit wait for their turn.
pub(crate) async fn serve(listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_PATIENCE)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            connection.await.ok();
            drop(place);
        });
    }
}
