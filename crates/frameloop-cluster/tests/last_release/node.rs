//! A node of the last release, which `.ci/last-release` builds against that. It answers each line of its input with one.

use frameloop::{BoxError, Host, Input, Loop, Rate};
use frameloop_cluster::{Node, Store};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};

#[derive(Default, Serialize, Deserialize)]
struct Count {
    steps: u64,
    values: Vec<u64>,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let host = Host::new();
    let store = Store::connect(&std::env::args().nth(1).ok_or("it needs the database's URL")?).await?;
    let node = Node::builder(store, &host)
        .max_saved_bytes(1_000)
        .kind("auction", |_| Ok(Loop::builder(Vec::<u64>::new()).on_demand()))
        .kind("count", |start| {
            let builder = Loop::builder(Count::default())
                .schedule("count", Rate::hz(60))
                .on_input("count", &Input::serializable("values", 64), |count, value, _| count.values.push(value))
                .system("count", "add", |count, _| count.steps += 1);
            Ok(if start.params()? { builder.paused() } else { builder })
        })
        .join()
        .await?;
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let (command, name) = line.split_once(' ').unwrap_or((&line, ""));
        match obey(&node, &host, command, name).await {
            Ok(()) => println!("ok"),
            Err(error) => println!("{error}"),
        }
    }
    Ok(())
}

async fn obey(node: &Node, host: &Host, command: &str, name: &str) -> Result<(), BoxError> {
    match command {
        "spawn" => drop(node.spawn("count", name, &true).await?),
        "step" => drop(node.remote(name).advance_frames(1).await?),
        "stop" => drop(node.remote(name).stop().await?),
        "grow" => {
            let handle = host.find(name).and_then(|handle| handle.downcast::<Count>()).ok_or("not here")?;
            handle.update(|count| count.values = vec![7; 2_000]).await?;
        }
        "give_up" => node.give_up(name).await?.then_some(()).ok_or("not given up")?,
        "remove" => node.remove(name).await?.then_some(()).ok_or("not removed")?,
        "revive" => node.revive(name).await?,
        "drain" => node.drain().await.map(drop)?,
        _ => return Err("no such command".into()),
    }
    Ok(())
}
