use serde_json::json;
use tokio::time::sleep;

use crate::util::*;

async fn post(client: &Client, command: &str, body: &str) -> Reply {
    let request = request("POST", &format!("/api/loops/room/{command}"), body.to_owned());
    client.send(with_header(request, "prefer", "wait=1, Respond-Async")).await
}

#[tokio::test(start_paused = true)]
async fn a_prompt_answer_needs_no_ticket() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    post(&client, "advance", r#"{"frames": 1}"#).await.refused(409, "not paused");
    assert_eq!(post(&client, "pause", "").await.ok()["paused"], true);
    client.get("/api/tickets/1").await.refused(404, "no ticket 1");
    client.get("/api/tickets/one").await.refused(400, "a ticket is a whole number");
}

#[tokio::test(start_paused = true)]
async fn slow_commands_get_tickets_are_listed_as_waiting_and_answer_later() {
    let (builder, go_on) = hanging("room");
    let game = builder.paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    let advance = post(&client, "advance", r#"{"frames": 9}"#).await.ticket();
    let pause = post(&client, "pause", "").await.ticket();
    let interrupt = post(&client, "interrupt", "").await;
    assert_eq!((interrupt.code, interrupt.json), (202, json!({ "ticket": null })));
    let waiting = json!([
        { "command": "advance by 9 frames", "waited_ns": 600_000_000 },
        { "command": "pause", "waited_ns": 400_000_000 },
    ]);
    assert_eq!(client.get("/api/loops/room/frames").await.ok()["waiting"], waiting);
    assert_eq!(client.get(&pause).await.code, 202);

    go_on.notify_one();
    sleep(ms(1)).await;
    client.get(&advance).await.refused(409, "it was interrupted");
    assert_eq!(client.get(&pause).await.ok()["frame"], 1);
    assert_eq!(client.get("/api/loops/room/frames").await.ok().get("waiting"), None);
}

#[tokio::test(start_paused = true)]
async fn the_last_256_tickets_are_kept() {
    let (builder, go_on) = hanging("room");
    let game = builder.paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    let mut tickets = Vec::new();
    for _ in 0..257 {
        tickets.push(post(&client, "advance", r#"{"frames": 1}"#).await.ticket());
        go_on.notify_one();
    }
    client.get(&tickets[0]).await.refused(404, "only 256 are kept");
    assert_eq!(client.get(&tickets[1]).await.ok()["frame"], 2);
}

#[tokio::test(start_paused = true)]
async fn another_run_of_the_server_knows_no_ticket_and_no_watch_of_this_one() {
    let (builder, _go_on) = hanging("room");
    let game = builder.paused().spawn().unwrap();
    let mut seen = Vec::new();
    for client in [Client::of_loop(&game), Client::of_loop(&game)] {
        let ticket = post(&client, "advance", r#"{"frames": 1}"#).await.ticket();
        seen.push((client.get("/api/loops/room/frames").await.ok()["watch"].clone(), ticket, client));
    }
    assert_ne!(seen[0].0, seen[1].0);
    seen[1].2.get(&seen[0].1).await.refused(404, "no ticket");
}
