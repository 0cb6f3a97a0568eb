//! A live run as a node of a cluster, from its flags to its last line.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use arena::cluster::{Attend, Cluster, Equip, Plan, Settings};
use arena::game::Score;
use arena::net::{self, Lobby};
use arena::room::{self, Room};
use frameloop::Host;
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::args::{DEFAULT_LEASE, ServeArgs};
use super::command::{Command, HELP};
use super::desk::{Desk, Outcome};
use super::report::{self, Report};
use super::{Screen, console, files, listen, signals};

const CLUSTER_HELP: &str =
    "revive arena-2  let a room that has failed, or was set aside, go on from its last checkpoint";

/// How long the last line waits for a first room on another node.
const LAST_LINE_PATIENCE: Duration = Duration::from_secs(1);

/// The checksum and the score with which the first room last left this node.
type Parting = watch::Sender<Option<(u64, Score)>>;

pub async fn run(url: &str, args: Arc<ServeArgs>, screen: &Screen) -> Result<()> {
    let stop = signals::listen()?;
    let host = Host::new();
    // Whatever can be refused comes before the join, which may give this node rooms.
    let token = args.make_token()?;
    let inspector = || net::inspector(&host, &token, &args.hostname);
    drop(inspector().router()?);
    let listener = listen::bind(&args, screen).await?;
    files::make_flight_folder(&args)?;
    let (listening, metrics) = (listener.as_ref().map(TcpListener::local_addr).transpose()?, net::install_metrics()?);

    let parting = Parting::default();
    let settings = Settings {
        address: address(&args, listening, screen),
        lease: args.lease.unwrap_or(DEFAULT_LEASE),
        hostnames: args.hostname.clone(),
        equip: equip(args.clone(), parting.clone()),
        attend: attend(),
    };
    let Some(cluster) = stop.run_until_cancelled(Cluster::join(url, &host, settings)).await else { return Ok(()) };
    let cluster = cluster.context("--cluster")?;
    // Another node can drain this one, and the run then ends as it does after a signal.
    tokio::spawn({
        let node = cluster.node().clone();
        let stop = stop.clone();
        async move {
            node.left().await;
            stop.cancel();
        }
    });
    net::use_ids_of_node(cluster.node().id().into());
    let lobby = Lobby::from(cluster.clone());

    let played = async {
        let router = net::router(lobby.clone(), inspector().node(cluster.node()).router()?, metrics, &token);
        let plan = |number| Plan { seed: args.seed_of(number), bots: args.bots, paused: args.paused && number == 1 };
        let Some(created) = stop.run_until_cancelled(cluster.create_rooms(args.rooms, plan)).await else {
            return Ok(());
        };
        created.context("cannot create the rooms")?;
        if let Some(listener) = listener {
            listen::serve(listener, router, &token, screen)?;
        }
        console::attend(screen, &stop, || status_line(&cluster, &host), async |line| carry_out(&cluster, line).await)
            .await
    };
    let played = played.await;
    screen.close_prompt();

    let first = cluster.resident(&room::name(1));
    let drained = cluster.drain(|error| {
        // The signal that has begun the drain is over, so this hears only a further one.
        let again = signals::listen();
        screen.warn(format_args!(
            "warning: {error}. They move when a node joins that can take them; a further signal leaves without them"
        ));
        async move {
            if let Ok(again) = again {
                again.cancelled().await;
            }
        }
    });
    let drained = drained.await;
    let (report, ()) = tokio::join!(last_report(&cluster, first, &parting), lobby.see_off());
    if let Ok(drained) = &drained {
        let (moved, left) = (drained.moved, drained.waiting);
        screen.say(format_args!("left the cluster; rooms moved: {moved}, saved for the next node: {left}"));
    }
    report.inspect(|report| screen.report(report));
    drained?;
    played.and(screen.check())
}

fn address(args: &ServeArgs, listening: Option<SocketAddr>, screen: &Screen) -> String {
    match (&args.advertise, listening) {
        (Some(url), _) => url.clone(),
        (None, Some(address)) => format!("http://{address}"),
        (None, None) => {
            screen.warn("warning: with --no-listen, no player reaches the rooms that this node runs");
            String::new()
        }
    }
}

fn equip(args: Arc<ServeArgs>, parting: Parting) -> Equip {
    Box::new(move |number, builder| {
        let (builder, parting) = (args.keep_past_in(number, builder), parting.clone());
        if number > 1 {
            return builder;
        }
        builder.on_end(move |state, _| {
            parting.send_replace(Some((state.world.checksum(), state.world.view().score)));
            async { Ok(()) }
        })
    })
}

/// All the nodes' consoles share one desk, so that their actions have one bound.
fn attend() -> Attend {
    let kept = Mutex::new(None::<Desk>);
    Box::new(move |room: Room, line: String| {
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|desk| desk.room.handle != room.handle);
        let desk = kept.get_or_insert_with(|| Desk::new(room)).clone();
        async move {
            let done = async { desk.carry_out(line.parse()?).await.map_err(|error| error.to_string()) }.await;
            serde_json::to_vec(&done).ok().filter(|_| !matches!(done, Ok(Outcome::Gone)))
        }
        .boxed()
    })
}

/// The console acts on the first room, whichever node has it.
async fn carry_out(cluster: &Cluster, line: &str) -> Result<Outcome> {
    if let ["revive", names @ ..] = &line.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ensure!(names.len() == 1, "`revive` needs the name of one room, as in `revive arena-2`");
        cluster.node().revive(names[0]).await?;
        return Ok(Outcome::Nothing);
    }
    match line.parse().map_err(|cause: String| anyhow!(cause))? {
        Command::Quit => Ok(Outcome::Quit),
        Command::Help => Ok(Outcome::Say(format!("{HELP}\n{CLUSTER_HELP}"))),
        _ => {
            let answer = cluster.tell(&room::name(1), line).await.map_err(|error| anyhow!(error))?;
            let done: Result<Outcome, String> =
                serde_json::from_slice(&answer).context("the node's answer is unreadable")?;
            done.map_err(|cause| anyhow!(cause))
        }
    }
}

fn status_line(cluster: &Cluster, host: &Host) -> String {
    let name = room::name(1);
    let first =
        cluster.resident(&name).map_or(format!("{name} is not on this node"), |room| report::status_line(&room));
    format!("{first}  rooms here: {}{}", host.len(), report::unsaved_rooms(host))
}

/// The first room as it left this node, or else as it stands on its own.
async fn last_report(cluster: &Cluster, first: Option<Room>, parting: &Parting) -> Option<Report> {
    let report = async {
        let Some(room) = first else {
            let Ok(Outcome::Report(report)) = carry_out(cluster, "status").await else { return None };
            return Some(report);
        };
        room.handle.ended().await.ok()?;
        let (checksum, score) = (*parting.borrow())?;
        Some(Report::of(&room.handle.status(), checksum, score))
    };
    tokio::time::timeout(LAST_LINE_PATIENCE, report).await.ok().flatten()
}
