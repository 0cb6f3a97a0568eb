//! Rooms on a cluster: nodes in this process, and in processes of their own, which are this test program started again.

use std::process::Stdio;
use std::time::Duration;

use frameloop::{Host, Stage};
use frameloop_cluster::{MatchState, Node, Store};
use frameloop_net::{Client, ClientState, Error, Hello, Link, Server, listen};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use crate::rig::*;

const DATABASE: &str = "FRAMELOOP_NET_DATABASE";

/// Returns the node, and its URL.
async fn start_node(database: &str) -> Outcome<(Node, String)> {
    let host = Host::new();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    let builder = Node::builder(Store::connect(database).await?, &host).address(&address);
    // Only a node in a process of its own is killed, and waited for.
    let lease = if std::env::var_os(DATABASE).is_some() { 3_000 } else { 10_000 };
    let builder = builder.lease(ms(lease)).checkpoint_every(ms(200)).sleep_after(ms(200));

    let node = builder
        .kind("action", |_| Ok(game()))
        .kind("race", |_| {
            Ok(game().system(Stage::Late, "finish", |world, tick| {
                if world.places.values().any(|place| *place >= 99) {
                    tick.stop();
                }
            }))
        })
        .kind("turns", |_| Ok(game_with(|net| net.linger(ms(100))).on_demand()))
        .join()
        .await?;
    let server = Server::on_node(&node, |hello: Hello| async move {
        let kind = hello.room().split('-').next().unwrap_or_default().to_owned();
        let admit = admit(hello).await?;
        Ok(if kind == "unknown" { admit } else { admit.or_spawn(kind, ()) })
    });
    tokio::spawn(listen(listener, axum::Router::new().nest("/play", server.router())));
    Ok((node, format!("ws://{address}/play")))
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            wait(20).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap_or_else(|_| panic!("never: {what}"));
}

fn database(folder: &tempfile::TempDir) -> String {
    format!("sqlite:{}", folder.path().join("cluster.db").display())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_match_is_spawned_found_from_any_node_put_to_sleep_and_woken() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (first, first_url) = start_node(&database(&folder)).await?;
    let (_second, second_url) = start_node(&database(&folder)).await?;
    let connect =
        async |url: &str, room: &str, token: &str| Client::<Places>::connect(url, Hello::new(room, token)).await;
    assert!(matches!(connect(&first_url, "turns-1", "a guess").await, Err(Error::Refused { .. })));
    assert_eq!(
        connect(&first_url, "unknown", "1").await.unwrap_err().to_string(),
        "refused: there is no room named \"unknown\""
    );
    assert_eq!(first.find("turns-1").await?, None);

    let red = connect(&first_url, "turns-1", "1").await?;
    let mut blue = connect(&second_url, "turns-1", "2").await?;
    red.send("say", &(2, "hello"))?;
    assert_eq!(blue.recv::<Said>("said").await?.1, "hello");
    red.leave().await?;
    drop(blue);
    until("it sleeps", async || first.find("turns-1").await.unwrap().unwrap().state == MatchState::Asleep).await;

    let mut again = connect(&second_url, "turns-1", "1").await?;
    again.send("say", &(0, "awake"))?;
    assert_eq!(again.recv::<Said>("said").await?.1, "awake");
    first.remote("turns-1").stop().await?;
    assert_eq!(again.ended().await.to_string(), "the match is over");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_is_away_at_the_end_is_sent_on_to_the_node_that_can_show_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (first, _) = start_node(&database(&folder)).await?;
    first.spawn("race", "room", &()).await?;
    let (second, _) = start_node(&database(&folder)).await?;
    let link = Link::to(&Server::on_node(&first, admit));
    let client: Client<Places> = join(&link, "1").await?;
    link.point_to(&Server::new(&Host::new(), admit));
    link.cut();

    let room = first.host().find("room").and_then(|room| room.downcast::<World>()).ok_or("it is not here")?;
    room.update(|world| world.places.insert(9, 99)).await?;
    until("it has finished", async || first.find("room").await.unwrap().unwrap().state == MatchState::Finished).await;

    // A link takes no notice of a redirect's address, so the client comes to the second node again.
    let problem = || client.status().problem.unwrap_or_default();
    first.serve("frameloop-net/end", |_| std::future::pending());
    link.point_to(&Server::on_node(&second, admit));
    until("it is told to wait for a silent node", async || problem().contains("does not answer")).await;
    let answering = Server::on_node(&first, admit);
    until("it is sent on", async || problem().contains("another node")).await;
    link.point_to(&answering);
    assert!(matches!(client.ended().await, Error::Over { .. }));
    assert_eq!(client.view().get(&9), Some(&99));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_without_a_server_keeps_no_client_from_hearing_that_its_match_is_over() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (first, _) = start_node(&database(&folder)).await?;
    first.spawn("action", "room", &()).await?;
    let link = Link::to(&Server::on_node(&first, admit));
    let client: Client<Places> = join(&link, "1").await?;
    link.point_to(&Server::new(&Host::new(), admit));
    link.cut();
    first.remote("room").stop().await?;
    first.drain().await?;

    let store = Store::connect(&database(&folder)).await?;
    let _serverless = Node::builder(store, &Host::new()).address("admin.example").join().await?;
    let (second, _) = start_node(&database(&folder)).await?;
    link.point_to(&Server::on_node(&second, admit));
    assert_eq!(tokio::time::timeout(ms(60_000), client.ended()).await?.to_string(), "the match is over");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn players_who_may_go_to_any_room_meet_though_another_node_has_fewer_matches() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (first, _) = start_node(&database(&folder)).await?;
    first.spawn("action", "busy", &()).await?;
    let (_second, _) = start_node(&database(&folder)).await?;
    let any = async |hello| Ok(admit(hello).await?.in_any_room("open-").or_spawn("action", ()));
    let link = Link::to(&Server::on_node(&first, any));
    let _clients: [Client<Places>; 2] = [join(&link, "1").await?, join(&link, "2").await?];
    assert_eq!((first.list("", 10).await?.len(), first.host().len()), (2, 2));
    Ok(())
}

/// Says its URL, and drains at the first byte on its input. It ends with the test that started it.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "the child process of another test"]
async fn node_process() -> Outcome {
    let Ok(database) = std::env::var(DATABASE) else { return Ok(()) };
    let (node, url) = start_node(&database).await?;
    println!("\n{url}");
    if tokio::io::stdin().read_u8().await.is_ok() {
        node.drain().await?;
    }
    std::process::exit(0)
}

async fn start_process(database: &str) -> Outcome<(Child, String)> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--exact", "cluster::node_process", "--ignored", "--nocapture"]).env(DATABASE, database);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut lines = BufReader::new(child.stdout.as_mut().ok_or("it has no output")?).lines();
    while let Some(line) = lines.next_line().await? {
        if line.starts_with("ws://") {
            return Ok((child, line));
        }
    }
    Err("the node has not started".into())
}

/// Each bot says this, and waits to hear it from all, and to have moved.
async fn play_a_round(bots: &mut [Client<Places>], round: &str) -> Outcome {
    for (player, bot) in (1..).zip(&*bots) {
        bot.send("say", &(0, format!("{round} {player}")))?;
    }
    for (player, bot) in (1..).zip(bots) {
        let mut texts = Vec::new();
        while texts.len() < 3 {
            texts.push(tokio::time::timeout(Duration::from_secs(60), bot.recv::<Said>("said")).await??.1);
        }
        texts.sort();
        assert_eq!(texts, [1, 2, 3].map(|player| format!("{round} {player}")));
        let place = |bot: &Client<Places>| bot.view().get(&player).copied().unwrap_or(0);
        let before = place(bot);
        until("the bot moves", async || place(bot) > before + 10).await;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn bots_play_on_while_their_node_is_drained_and_the_next_is_killed() -> Outcome {
    let folder = tempfile::tempdir()?;
    let database = database(&folder);
    let (mut first, url) = start_process(&database).await?;
    let mut bots = Vec::new();
    for player in 1..=3 {
        let bot = Client::<Places>::connect(&url, Hello::new("action-1", player.to_string())).await?;
        bot.set_control(&1)?;
        bots.push(bot);
    }
    play_a_round(&mut bots, "first").await?;

    // The drain begins as soon as there is somewhere to go.
    let (mut second, _) = start_process(&database).await?;
    first.stdin.as_mut().ok_or("it has no input")?.write_all(b"d").await?;
    play_a_round(&mut bots, "during the drain").await?;
    assert!(first.wait().await?.success());
    play_a_round(&mut bots, "after the drain").await?;
    assert!(bots.iter().all(|bot| bot.status().times_gone_back == 0 && bot.status().dropped_messages == 0));

    let (_third, _) = start_process(&database).await?;
    // Clients hear of a new node within a second or two.
    wait(3_000).await;
    second.kill().await?;
    until("they notice", async || bots.iter().all(|bot| bot.status().state != ClientState::Playing)).await;
    play_a_round(&mut bots, "after the kill").await?;
    assert!(bots.iter().all(|bot| bot.status().times_gone_back == 1));
    Ok(())
}
