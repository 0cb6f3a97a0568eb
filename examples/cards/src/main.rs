//! Briscola for two, in a browser: `cargo run -p cards`.

mod ledger;
mod rules;
mod table;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::{Json, Router};
use clap::Parser;
use frameloop::{BoxError, Host};
use frameloop_cluster::{Finished, Node, Store};
use frameloop_net::{Admit, Hello, Refusal, Server};
use tokio::net::TcpListener;

use crate::ledger::{Entry, Ledger};

/// Briscola for two, in a browser.
#[derive(Parser)]
struct Args {
    /// Where to listen. For a phone on your network, use 0.0.0.0:7880.
    #[arg(long, default_value = "127.0.0.1:7880")]
    listen: SocketAddr,
    /// The SQLite file that holds the matches and the ledger.
    #[arg(long, default_value = "cards.db")]
    database: PathBuf,
}

/// A token is a secret that the browser has made up, a space and a name. Nobody needs an account.
async fn admit(hello: Hello) -> Result<Admit, Refusal> {
    let (secret, name) = hello.token().split_once(' ').unwrap_or((hello.token(), ""));
    let name: String = name.trim().chars().filter(|letter| !letter.is_control()).take(20).collect();
    Ok(Admit::guest(secret)?.with(if name.is_empty() { "Guest" } else { &name }).or_spawn("briscola", ()))
}

async fn result(State(ledger): State<Ledger>, Path(room): Path<String>) -> Result<Json<Vec<Entry>>, StatusCode> {
    ledger.entries(&room).await.map(Json).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
}

fn page() -> Router {
    let mut router = Router::new();
    for (path, kind, text) in [
        ("/", "text/html", include_str!("../page/index.html")),
        ("/style.css", "text/css", include_str!("../page/style.css")),
        ("/main.js", "text/javascript", include_str!("../page/main.js")),
        ("/felt.js", "text/javascript", include_str!("../page/felt.js")),
    ] {
        router = router.route(path, get(([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text)));
    }
    router
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_max_level(tracing_subscriber::filter::LevelFilter::WARN).init();
    let Args { listen, database } = Args::parse();
    let listener = TcpListener::bind(listen).await.map_err(|error| format!("cannot listen on {listen}: {error}"))?;
    let store = Store::connect(&format!("sqlite:{}", database.display())).await?;
    let ledger = Ledger::open(&database).await?;

    let bank = ledger.clone();
    let node = Node::builder(store, &Host::new())
        .kind("briscola", |_| Ok(table::builder(rules::shuffled()?)))
        .on_finished("briscola", move |result: Finished| {
            let bank = bank.clone();
            async move { bank.pay(result.id(), result.name(), &result.state()?).await }
        })
        .sleep_after(Duration::from_secs(10))
        // A crash loses this much, and only a table where something has happened is saved.
        .checkpoint_every(Duration::from_millis(200));
    let node = node.join().await?;

    let results = Router::new().route("/results/{room}", get(result)).with_state(ledger);
    let server = Server::on_node(&node, admit);
    let app = page().merge(results).nest("/play", server.router());
    println!("play at http://{}/", listener.local_addr()?);
    tokio::spawn(frameloop_net::listen(listener, app));
    frameloop_net::stop_signal().await?;
    node.drain().await?;
    server.see_off().await;
    Ok(())
}
