//! The way in: who may ask, the page's files, and a server of the inspector's own.

mod connections;
pub(crate) mod guard;
pub(crate) mod page;
pub(crate) mod token;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::mpsc;
use std::{io, thread};

use axum::Router;
use tokio_util::sync::CancellationToken;

use self::token::Token;

/// An inspector on a thread of its own, from [`Inspector::serve`](crate::Inspector::serve).
///
/// Dropping this leaves it serving until the process ends.
#[derive(Debug)]
pub struct Server {
    addr: SocketAddr,
    token: Token,
    cancel: CancellationToken,
    thread: thread::JoinHandle<()>,
}

impl Server {
    pub(crate) fn start(router: Router, addr: SocketAddr, token: Token, cancel: CancellationToken) -> io::Result<Self> {
        let listener = TcpListener::bind(addr)?;
        listener.set_nonblocking(true)?;
        let addr = listener.local_addr()?;
        let (started, start) = mpsc::sync_channel(1);
        let cancelled = cancel.clone();
        // The runtime is made on the new thread, since one cannot be dropped in the async code that may be calling.
        let thread =
            thread::Builder::new().name("frameloop-inspect".into()).spawn(move || match prepare(listener) {
                Ok((runtime, listener)) => {
                    started.send(Ok(())).ok();
                    runtime.block_on(cancelled.run_until_cancelled(connections::serve(listener, router)));
                }
                Err(error) => drop(started.send(Err(error))),
            })?;
        start.recv().map_err(io::Error::other)??;
        Ok(Self { addr, token, cancel, thread })
    }

    /// The address that it listens on.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// The token that it asks for, whether it was given that or made it.
    pub fn token(&self) -> &Token {
        &self.token
    }

    /// The link that opens the page in a browser on this machine.
    ///
    /// It carries the token that the server made, as in `http://127.0.0.1:7879/#token=TOKEN`, so whoever reads it gets
    /// in. A token that you gave is [left out](Token::link), and the page asks for it.
    pub fn url(&self) -> String {
        let mut addr = self.addr;
        if addr.ip().is_unspecified() {
            addr.set_ip(if addr.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        self.token.link(&format!("http://{addr}/"))
    }

    /// Closes the port and every connection. It blocks for the moment that this takes, and waits for no client or loop.
    pub fn stop(self) {
        self.cancel.cancel();
        self.thread.join().ok();
    }
}

fn prepare(listener: TcpListener) -> io::Result<(tokio::runtime::Runtime, tokio::net::TcpListener)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    Ok((runtime, listener))
}
