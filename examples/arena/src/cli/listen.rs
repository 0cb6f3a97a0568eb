//! The address to serve on.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};

use anyhow::{Context, Result};
use axum::Router;
use frameloop_inspect::Token;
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
    Ok(Some(TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?))
}

/// Serves until the process ends, and says where.
pub fn serve(listener: TcpListener, router: Router, token: &Token, screen: &Screen) -> Result<()> {
    let mut address = listener.local_addr()?;
    // A browser cannot open an address that stands for all of them.
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    tokio::spawn(frameloop_net::listen(listener, router));
    let inspector = token.link(&format!("http://{address}/inspect/"));
    screen.say(format_args!("game:      http://{address}/\ninspector: {inspector}"));
    Ok(())
}
