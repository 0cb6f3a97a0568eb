//! How a node gets its connections to PostgreSQL.

use frameloop_cluster::{MatchState, Store};

use crate::rig::{
    Database, HOUR, Local, Outcome, Proxy, RUNNING, Server, assert_says, auction, counter, ms, runs_on, until,
    until_match, until_state,
};

/// The recipe in the manual, for the name `localhost`.
const CERTIFY: &str = "
    openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=game-ca -keyout ca.key -out ca.crt
    openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=localhost -keyout server.key -out server.crt \
        -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";

fn certified() -> Outcome<Server> {
    let server = Server::new()?;
    server.shell(CERTIFY)?;
    server.restart_with_tls().map(|()| server)
}

fn url(server: &Server, host: &str, mode: &str, authority: &str) -> String {
    format!("{}?{mode}&sslrootcert={}", server.url().replace("127.0.0.1", host), server.file(authority))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn postgres_must_show_the_certificate_that_the_url_asks_for() -> Outcome {
    let server = certified()?;
    server.shell("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=stranger -keyout wrong.key -out wrong.crt")?;
    for mode in ["", "sslmode=require", "sslmode=verify-ca", "sslmode=verify-full"] {
        Store::connect(&url(&server, "localhost", mode, "ca.crt")).await?;
        assert_says(Store::connect(&url(&server, "localhost", mode, "wrong.crt")).await, "UnknownIssuer");
    }
    Store::connect(&url(&server, "127.0.0.1", "sslmode=verify-ca", "ca.crt")).await?;
    assert_says(
        Store::connect(&url(&server, "127.0.0.1", "sslmode=verify-full", "ca.crt")).await,
        "not valid for name",
    );
    assert_says(Store::connect(&format!("{}?sslmode=disable", server.url())).await, "no encryption");

    // The two kinds of certificate that psql takes and the manual warns of.
    server.shell(&CERTIFY.replace("-addext subjectAltName=DNS:localhost", ""))?;
    server.restart_with_tls()?;
    assert_says(Store::connect(&url(&server, "localhost", "", "ca.crt")).await, "not valid for name");
    server.shell("cp ca.crt server.crt && cp ca.key server.key")?;
    server.restart_with_tls()?;
    assert_says(Store::connect(&url(&server, "localhost", "sslmode=verify-ca", "ca.crt")).await, "CaUsedAsEndEntity");
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn postgres_is_reached_again_after_its_authority_was_rotated() -> Outcome {
    let server = certified()?;
    let url = url(&server, "localhost", "sslmode=verify-full", "ca.crt");
    let node = Local::at(&url, |node| node.kind("count", counter)).await?;
    node.spawn("count", "one", RUNNING).await?;
    server.shell(CERTIFY)?;
    server.restart_with_tls()?;
    until_match(&node, "one", |info| info.node == Some(node.id())).await?;
    runs_on(&*Local::at(&url, |node| node).await?, "one", node.id()).await?;
    assert_eq!(node.drain().await?.waiting, 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn postgres_serves_a_role_that_may_create_nothing_once_the_schema_is_current() -> Outcome {
    let database = Database::postgres().await?;
    let role = format!("game_{}", std::process::id());
    database.execute(&format!("CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")).await?;
    let url = database.url.replace("postgres@", &format!("{role}@"));
    assert_says(Store::connect(&url).await, "permission denied");

    Store::connect(&database.url).await?;
    database.execute(&format!("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")).await?;
    let node = Local::at(&url, |node| {
        node.sleep_after(ms(20)).kind("auction", auction).on_finished("auction", async |_| Ok(()))
    });
    let node = node.await?;
    node.spawn("auction", "one", HOUR).await?;
    until_state(&node, "one", MatchState::Asleep).await?;
    node.remote("one").stop().await?;
    until("it is delivered", async || node.remove("one").await.ok()).await.map(drop)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs PostgreSQL"]
async fn postgres_is_reached_again_although_connecting_takes_longer_than_a_statement_may() -> Outcome {
    let database = Database::postgres().await?;
    let proxy = Proxy::to(&database.url).await?;
    let node = Local::at(&proxy.url, |node| node.lease(ms(2_000)).kind("count", counter)).await?;
    node.spawn("count", "one", RUNNING).await?;
    proxy.cut_and_delay(ms(2_200));
    until("it doubts its lease", async || (!node.is_ready()).then_some(())).await?;
    until("it has its lease again", async || node.is_ready().then_some(())).await?;
    runs_on(&*Local::with(&database, |node| node).await?, "one", node.id()).await
}
