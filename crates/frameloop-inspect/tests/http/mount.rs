use axum::Router;
use axum::routing::get;
use frameloop::Host;
use frameloop_inspect::Inspector;

use crate::util::*;

/// The text between each `before` and the next quote.
fn quoted_after<'a>(text: &'a str, before: &str) -> Vec<&'a str> {
    text.split(before).skip(1).filter_map(|rest| rest.split('"').next()).collect()
}

async fn file(client: &Client, path: &str) -> String {
    let response = client.raw(unsigned("GET", path, "")).await;
    assert_eq!(response.status(), 200, "{path}");
    text(response).await
}

/// Fetches the page and every file that it leads to, resolving links as a browser does.
async fn load_page(client: &Client, path: &str) {
    let resolve = |from: &str, link: &str| format!("{}/{link}", from.rsplit_once('/').unwrap().0);
    let page = file(client, path).await;
    let mut paths: Vec<_> = quoted_after(&page, "=\"./").into_iter().map(|link| resolve(path, link)).collect();
    let mut next = 0;
    while let Some(path) = paths.get(next).cloned() {
        let source = file(client, &path).await;
        let code = source.lines().filter(|line| !line.starts_with("/**"));
        for import in code.flat_map(|line| quoted_after(line, " from \"./")).map(|link| resolve(&path, link)) {
            if !paths.contains(&import) {
                paths.push(import);
            }
        }
        next += 1;
    }
    assert!(paths.iter().any(|path| path.ends_with("/page/dom.js")), "{paths:?}");
}

#[tokio::test(start_paused = true)]
async fn it_works_under_any_prefix_with_or_without_the_slash() {
    let game = room("room").spawn().unwrap();
    let inspector = Client::of_loop(&game);
    load_page(&inspector, "/").await;
    for (pattern, prefix) in [("/inspect", "/inspect"), ("/games/{name}/tools", "/games/7/tools")] {
        let own = Router::new().route("/", get("the game"));
        let client = Client(own.nest_service(pattern, inspector.0.clone()));
        load_page(&client, prefix).await;
        load_page(&client, &format!("{prefix}/")).await;
        client.get(&format!("{prefix}/healthz")).await.ok();
        assert_eq!(client.get(&format!("{prefix}/api/loops/room")).await.ok()["name"], "room");
        client.get(&format!("{prefix}/nowhere")).await.refused(404, "no route");
        assert_eq!(
            text(client.raw(with_header(request("GET", "/", ""), "host", "game.example")).await).await,
            "the game"
        );
    }
}

#[tokio::test]
async fn plain_nest_serves_the_page_at_the_prefix_as_written() {
    for prefix in ["/inspect", "/inspect/"] {
        let client = Client(Router::new().nest(prefix, Inspector::new().token(TOKEN).router().unwrap()));
        load_page(&client, prefix).await;
        client.send(unsigned("GET", "/inspect/api/loops", "")).await.refused(401, "a token is needed");
    }
}

#[tokio::test]
async fn a_prefix_stays_text_in_the_page() {
    let client = Client(Router::new().nest_service("/{any}", Inspector::new().token(TOKEN).router().unwrap()));
    assert!(file(&client, "/a\"b&c").await.contains(r#"src="./a&quot;b&amp;c/page/main.js""#));
}

#[tokio::test(start_paused = true)]
async fn any_name_can_be_reached() {
    let host = Host::new();
    let client = Client::of_host(&host);
    for name in
        ["eu/west/1", "room/pause", "a b+c", "\"it's\"", "<img src=x>", "部屋 🎲", "100%2F?#", "a\nb", "..", "-"]
    {
        let game = room(name).spawn_on(&host).unwrap();
        let encoded: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let status = client.send(request("POST", &format!("/api/loops/{encoded}/pause"), "")).await.ok();
        assert_eq!(status["name"], name);
        assert!(game.handle().status().is_paused());
        assert_eq!(client.get(&format!("/api/loops/-?name={encoded}")).await.ok(), status);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_route_or_method_is_refused_in_json() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    client.post("explode", "").await.refused(404, r#"no route "/api/loops/room/explode""#);
    client.get("/page/../Cargo.toml").await.refused(404, "no route");
    for (method, path) in [("GET", "/api/loops/room/pause"), ("DELETE", "/api/loops/room"), ("POST", "/")] {
        client.send(request(method, path, "")).await.refused(405, &format!("the method {method} is not allowed"));
    }
    assert!(!game.handle().status().is_paused());
}
