//! A live run as a node of a cluster, from its flags to its last line.

mod first_room;

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use arena::room::{self, MAX_ROOMS, Match};
use arena::web;
use frameloop::{BoxError, Builder, Host};
use frameloop_cluster::{Drained, Error, MatchState, Node, Start, Store};
use frameloop_net::Server;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use self::first_room::FirstRoom;
use super::args::{DEFAULT_LEASE, ServeArgs};
use super::{Screen, console, files, listen, metrics, routes, signals};

/// The one kind of match that these nodes run.
const KIND: &str = "arena";
/// Each takes one of the database's few connections.
const CREATIONS_AT_ONCE: usize = 4;
/// How often a node that cannot leave looks for a new one.
const SURVEY_PERIOD: Duration = Duration::from_millis(500);

/// How a room begins. It is stored with the room, so it is the same on whichever node that starts.
#[derive(Serialize, Deserialize)]
struct Plan {
    seed: u64,
    bots: usize,
    /// From then on it keeps its own pause.
    paused: bool,
}

pub async fn run(url: &str, args: Arc<ServeArgs>, screen: &Screen) -> Result<()> {
    let stop = signals::listen()?;
    let host = Host::new();
    // Whatever can be refused comes before the join, which may give this node rooms.
    let token = args.make_token()?;
    let inspector = || routes::inspector(&host, &token, &args.hostname);
    drop(inspector().router()?);
    let listener = listen::bind(&args, screen).await?;
    files::make_flight_folder(&args)?;
    let (listening, metrics) = (listener.as_ref().map(TcpListener::local_addr).transpose()?, metrics::install()?);

    let lease = args.lease.unwrap_or(DEFAULT_LEASE);
    let first = FirstRoom::new(&host, lease);
    let join = async {
        let (flags, to_start, to_answer) = (args.clone(), first.clone(), first.clone());
        Node::builder(Store::connect(url).await?, &host)
            .address(address(&args, listening, screen))
            .lease(lease)
            .kind(KIND, move |start| builder(start, &flags, &to_start))
            .on_call(move |line| to_answer.clone().answer(line))
            .join()
            .await
    };
    let Some(node) = stop.run_until_cancelled(join).await else { return Ok(()) };
    let node = node.context("--cluster")?;
    let server = Server::on_node(&node, web::admit).max_connections(web::MAX_CLIENTS);

    let play = async {
        let private = routes::private(inspector().node(&node).router()?, metrics, &token);
        let Some(created) = stop.run_until_cancelled(create_rooms(&node, &args)).await else { return Ok(()) };
        created.context("cannot create the rooms")?;
        if let Some(listener) = listener {
            listen::serve(listener, web::router(&server).merge(routes::of_node(&node)).merge(private), &token, screen)?;
        }
        console::attend(screen, &stop, || first.status_line(), async |line| first.carry_out(&node, line).await).await
    };
    let played = tokio::select! {
        played = play => played,
        // Another node can drain this one, and the run then ends as it does after a signal.
        () = node.left() => Ok(()),
    };
    screen.close_prompt();

    let was_here = first.here();
    let drained = drain(&node, screen).await;
    let (report, ()) = tokio::join!(first.last_report(&node, was_here), server.see_off());
    if let Ok(Drained { moved, waiting, .. }) = &drained {
        screen.say(format_args!("left the cluster; rooms moved: {moved}, saved for the next node: {waiting}"));
    }
    report.inspect(|report| screen.report(report));
    drained?;
    played.and(screen.check())
}

/// An address with a path is that of the WebSocket. Without one, a client would take the path that it began with, which a proxy
/// in front of another node may have changed.
fn address(args: &ServeArgs, listening: Option<SocketAddr>, screen: &Screen) -> String {
    match (&args.advertise, listening) {
        (Some(url), _) => format!("{}/play", url.trim_end_matches('/')),
        (None, Some(address)) => format!("http://{address}"),
        (None, None) => {
            screen.warn("warning: with --no-listen, no player reaches the rooms that this node runs");
            String::new()
        }
    }
}

/// The node calls this for each room that is created here, moves here or is taken over.
fn builder(start: &Start, args: &ServeArgs, first: &FirstRoom) -> Result<Builder<Match>, BoxError> {
    let Plan { seed, bots, paused } = start.params()?;
    let number = room::number(start.name()).ok_or("a room's name must be like arena-1")?;
    // A checkpoint takes the place of the state, so a room that has one needs no bots.
    let builder = args.keep_past_in(number, room::builder(Match::new(seed, if start.is_new() { bots } else { 0 })));
    let builder = if paused { builder.paused() } else { builder };
    Ok(if number == 1 { first.follow(builder) } else { builder.idle_when_empty() })
}

/// Creates the rooms that the cluster lacks, each on the node that has the fewest.
async fn create_rooms(node: &Node, args: &ServeArgs) -> Result<(), Error> {
    let rooms = node.list("", MAX_ROOMS).await?;
    for room in rooms.iter().filter(|room| room.state != MatchState::Live) {
        let (name, cause) = (&room.name, room.problem.as_deref().unwrap_or("no cause is known"));
        tracing::warn!("{name} is marked as {} ({cause}): type `revive {name}` on a node's console", room.state);
    }
    let known: HashSet<_> = rooms.iter().map(|room| room.name.as_str()).collect();
    let lacking = (1..=args.rooms).filter(|number| !known.contains(room::name(*number).as_str()));
    let create = async |number| {
        let plan = Plan { seed: args.seed_of(number), bots: args.bots, paused: args.paused && number == 1 };
        node.spawn(KIND, &room::name(number), &plan).await.map(drop)
    };
    stream::iter(lacking).map(create).buffer_unordered(CREATIONS_AT_ONCE).try_collect().await
}

/// A room that the other nodes cannot restore goes on here, until a node joins that can, or a further signal comes.
async fn drain(node: &Node, screen: &Screen) -> Result<Drained> {
    let newest = async || node.nodes().await.ok()?.pop().map(|node| node.id);
    loop {
        let known = newest().await;
        let error = match node.drain().await {
            Err(error @ Error::NotMoved { .. }) => error,
            drained => return Ok(drained?),
        };
        // The signal that has begun the drain is over, so this hears only a further one.
        let again = signals::listen()?;
        screen.warn(format_args!(
            "warning: {error}. They move when a node joins that can take them; a further signal leaves without them"
        ));
        let newcomer = async {
            while newest().await <= known {
                tokio::time::sleep(SURVEY_PERIOD).await;
            }
        };
        if again.run_until_cancelled(newcomer).await.is_none() {
            return Ok(node.leave().await?);
        }
    }
}
