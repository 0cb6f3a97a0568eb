//! The address to serve on.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use anyhow::{Context, Result, ensure};
use arena::net;
use axum::Router;
use tokio::net::TcpListener;

use super::Screen;
use super::args::ServeArgs;

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7878));

pub async fn bind(args: &ServeArgs, screen: &Screen) -> Result<Option<TcpListener>> {
    if args.no_listen {
        return Ok(None);
    }
    let address = match args.listen {
        Some(address) => address,
        // Scripts that never think of the network can then run several arenas at once.
        None => match TcpListener::bind(DEFAULT_ADDRESS).await {
            Ok(listener) => return Ok(Some(listener)),
            Err(error) => {
                screen.warn(format_args!("warning: cannot listen on {DEFAULT_ADDRESS} ({error}): taking a free port"));
                SocketAddr::new(DEFAULT_ADDRESS.ip(), 0)
            }
        },
    };
    ensure!(
        address.ip().to_canonical().is_loopback() || args.token.is_some(),
        "the inspector controls the match, so on {address} it needs a token: set ARENA_TOKEN or --token"
    );
    Ok(Some(TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?))
}

/// Serves until the process ends, and says where.
pub fn serve(listener: TcpListener, router: Router, screen: &Screen) -> Result<()> {
    let address = listener.local_addr()?;
    tokio::spawn(net::serve(listener, router));
    screen.say(format_args!("game:      http://{address}/\ninspector: http://{address}/inspect/"));
    Ok(())
}
