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
    for (command, body, ticket) in
        [("advance", r#"{"frames": 9}"#, json!(1)), ("pause", "", json!(2)), ("interrupt", "", json!(null))]
    {
        let reply = post(&client, command, body).await;
        assert_eq!((reply.code, reply.json), (202, json!({ "ticket": ticket })));
    }
    let waiting = json!([
        { "command": "advance by 9 frames", "waited_ns": 600_000_000 },
        { "command": "pause", "waited_ns": 400_000_000 },
    ]);
    assert_eq!(client.get("/api/loops/room/frames").await.ok()["waiting"], waiting);
    assert_eq!(client.get("/api/tickets/2").await.code, 202);

    go_on.notify_one();
    sleep(ms(1)).await;
    client.get("/api/tickets/1").await.refused(409, "it was interrupted");
    assert_eq!(client.get("/api/tickets/2").await.ok()["frame"], 1);
    assert_eq!(client.get("/api/loops/room/frames").await.ok().get("waiting"), None);
}

#[tokio::test(start_paused = true)]
async fn the_last_256_tickets_are_kept() {
    let (builder, go_on) = hanging("room");
    let game = builder.paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    for _ in 0..257 {
        assert_eq!(post(&client, "advance", r#"{"frames": 1}"#).await.code, 202);
        go_on.notify_one();
    }
    client.get("/api/tickets/1").await.refused(404, "only 256 are kept");
    assert_eq!(client.get("/api/tickets/2").await.ok()["frame"], 2);
}
