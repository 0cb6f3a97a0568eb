use std::collections::BTreeMap;
use std::time::Duration;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use frameloop::{BoxError, Builder, Control, Host, Loop, Stage, StepInput, Tick};
use frameloop_net::{Admit, Hello, Net, Refusal, Serve, Server};
use serde::{Deserialize, Serialize};

const POINTS: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Game {
    runners: BTreeMap<u64, Runner>,
    it: Option<u64>,
    truce_ends: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Runner {
    x: f64,
    y: f64,
    score: u32,
}

fn steer(game: &mut Game, player: u64, control: Control<(i8, i8)>, _: &mut Tick) {
    match control {
        Control::Joined => {
            let x = 160.0 + 80.0 * game.runners.len() as f64;
            game.runners.insert(player, Runner { x, y: 250.0, score: 0 });
        }
        Control::Left => _ = game.runners.remove(&player),
        control => {
            let (Some(runner), Some((dx, dy))) = (game.runners.get_mut(&player), control.value()) else { return };
            runner.x = (runner.x + 4.0 * f64::from(dx.signum())).clamp(20.0, 780.0);
            runner.y = (runner.y + 4.0 * f64::from(dy.signum())).clamp(20.0, 480.0);
        }
    }
}

fn catch(game: &mut Game, tick: &mut Tick) {
    let Some((&it, &chaser)) = game.it.and_then(|it| game.runners.get_key_value(&it)) else {
        game.it = game.runners.keys().next().copied();
        return;
    };
    let touches = |runner: &Runner| (runner.x - chaser.x).hypot(runner.y - chaser.y) < 40.0;
    let caught = game.runners.iter().find(|(player, runner)| **player != it && touches(runner));
    if let Some((&caught, _)) = caught.filter(|_| tick.elapsed() >= game.truce_ends) {
        game.runners.entry(it).and_modify(|chaser| chaser.score += POINTS);
        game.it = Some(caught);
        game.truce_ends = tick.elapsed() + Duration::from_secs(2);
    }
}

fn game() -> Builder<Game> {
    let controls = StepInput::serializable("controls", 8);
    Loop::builder(Game::default())
        .name("tag")
        .game_version("1")
        .on_step_input(Stage::Fixed, &controls, steer)
        .system(Stage::Fixed, "catch", catch)
        .serve(Net::shared_view(Game::clone).controls(&controls))
}

async fn admit(hello: Hello) -> Result<Admit, Refusal> {
    Admit::guest(hello.token())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().init();
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7881".into());
    let listener = tokio::net::TcpListener::bind(address).await?;

    let host = Host::new();
    game().restore_if_exists("tag.snap").save_every(Duration::from_secs(1), "tag.snap").spawn_on(&host)?.detach();

    let app = Router::new()
        .route("/", get(Html(include_str!("../page/index.html"))))
        .route("/main.js", get(([("content-type", "text/javascript")], include_str!("../page/main.js"))))
        .nest("/play", Server::new(&host, admit).router());
    println!("play at http://{}/", listener.local_addr()?);
    tokio::spawn(frameloop_net::listen(listener, app));

    frameloop_net::stop_signal().await?;
    Ok(host.shutdown().await?)
}

#[cfg(test)]
mod tests {
    use frameloop_net::{Client, Link};
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_catch_scores_and_play_goes_on_through_a_deploy() -> Result<(), BoxError> {
        let (old_host, new_host) = (Host::new(), Host::new());
        let old = game().spawn_on(&old_host)?.detach();
        let link = Link::to(&Server::new(&old_host, admit)).delay(Duration::from_millis(50));
        let red = Client::<Game>::connect(&link, Hello::new("tag", "r".repeat(32))).await?;
        let blue = Client::<Game>::connect(&link, Hello::new("tag", "b".repeat(32))).await?;

        red.set_control(&(1, 0))?; // Through blue, and on to the wall.
        sleep(Duration::from_secs(5)).await;
        assert_eq!(red.view().it, blue.player());

        game().restore(old.snapshot_and_stop().await?).spawn_on(&new_host)?.detach();
        link.point_to(&Server::new(&new_host, admit));
        red.set_control(&(0, 1))?;
        sleep(Duration::from_secs(5)).await;
        let runner = blue.view().runners[&red.player().unwrap()];
        assert_eq!(runner, Runner { x: 780.0, y: 480.0, score: POINTS });
        Ok(())
    }
}
