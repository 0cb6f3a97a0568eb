//! A whole match: a lobby, a countdown, rounds, a kill feed, a ranking service, and a deploy in mid-round.

use std::collections::BTreeMap;
use std::time::Duration;

use frameloop::{BoxError, Builder, Cursor, Host, Input, Job, Loop, Output, Rate, Root, Stage, Tick};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::sleep;

const COUNTDOWN: Duration = Duration::from_secs(1);
const ROUNDS: u32 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    #[default]
    Lobby,
    Countdown(Duration),
    Round,
    Over,
}

#[derive(Default, Serialize, Deserialize)]
struct Game {
    phase: Phase,
    round: u32,
    health: BTreeMap<String, u32>,
    ratings: BTreeMap<String, u32>,
    unrated_kills: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Shot {
    by: String,
    at: String,
}

fn referee() -> Root<Game> {
    fn count_down(game: &mut Game, tick: &mut Tick) {
        game.phase = if game.round < ROUNDS { Phase::Countdown(tick.elapsed() + COUNTDOWN) } else { Phase::Over };
    }
    Root::<Game>::new("referee")
        .system(Stage::Fixed, "close-lobby", count_down)
        .run_if("close-lobby", |game| game.phase == Phase::Lobby && game.health.len() == 2)
        .system(Stage::Fixed, "start-round", |game, tick| {
            if matches!(game.phase, Phase::Countdown(until) if tick.elapsed() >= until) {
                game.health.values_mut().for_each(|health| *health = 2);
                (game.phase, game.round) = (Phase::Round, game.round + 1);
            }
        })
        .system(Stage::Fixed, "end-round", count_down)
        .run_if("end-round", |game| game.phase == Phase::Round && game.health.values().any(|health| *health == 0))
        .system(Stage::Fixed, "end-match", |_, tick| tick.stop())
        .run_if("end-match", |game| game.phase == Phase::Over && game.unrated_kills == 0)
}

/// Stands for a call to a database. A deploy can repeat it.
async fn rate_kill(kill: Shot) -> Result<u32, BoxError> {
    sleep(Duration::from_millis(1_500)).await;
    Ok(1_000 + 10 * kill.by.len() as u32)
}

fn combat() -> Root<Game> {
    let kills = Output::serializable("kills", 64);
    let ranking = Job::serializable("ranking", 16, rate_kill).with_timeout(Duration::from_secs(5));
    Root::<Game>::new("combat")
        .before("referee")
        .output(&kills)
        .on_answer(Stage::Fixed, &ranking, |game, kill, rating, _| {
            game.unrated_kills -= 1;
            game.ratings.extend(rating.ok().map(|rating| (kill.by, rating)));
        })
        .on_input(Stage::Fixed, &Input::serializable("shots", 256), move |game, shot: Shot, tick| {
            let can_shoot = game.phase == Phase::Round && game.health.get(&shot.by).is_some_and(|health| *health > 0);
            let Some(health @ 1..) = game.health.get_mut(&shot.at).filter(|_| can_shoot) else { return };
            *health -= 1;
            if *health == 0 {
                kills.send(tick, shot.clone());
                game.unrated_kills += u32::from(ranking.start(tick, shot).is_ok());
            }
        })
}

fn shooter(scoreboard: watch::Sender<String>) -> Builder<Game> {
    Loop::builder(Game::default())
        .name("duel")
        .game_version("shooter 1")
        .schedule("rules", Rate::hz(20))
        .on_input("rules", &Input::serializable("joins", 16), |game, player, _| _ = game.health.insert(player, 0))
        .run_if("input:joins", |game| game.health.len() < 2)
        .mount_on("rules", referee(), |game| game)
        .mount_on("rules", combat(), |game| game)
        .publish("scoreboard", move |Game { phase, round, health, ratings, .. }, _| {
            scoreboard.send_replace(format!("{phase:?} {round}, health {health:?}, ratings {ratings:?}"));
        })
}

/// A connection needs the host and the match's name, and nothing else.
async fn shoot(host: &Host, by: &str, at: &str) -> Result<(), BoxError> {
    let shots = host.find("duel").ok_or("the match is over")?.input("shots")?;
    Ok(shots.send(Shot { by: by.into(), at: at.into() }).await?)
}

/// Shows the kill feed until the loop ends, and returns the cursor to resume from.
fn follow_kills(host: &Host, from: Option<Cursor>) -> Result<tokio::task::JoinHandle<Cursor>, BoxError> {
    let kills = host.find("duel").ok_or("the match is over")?.output::<Shot>("kills")?;
    let mut feed = match from {
        Some(cursor) => kills.resume(cursor),
        None => kills.read_from(1),
    };
    Ok(tokio::spawn(async move {
        loop {
            match feed.recv().await {
                Ok(kill) => println!("kill {}: {} got {}", kill.number(), kill.value().by, kill.value().at),
                Err(error) if error.missed().is_some() => println!("{error}"),
                Err(_) => return feed.cursor(),
            }
        }
    }))
}

pub async fn run() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let (file, (scoreboard, view)) = (folder.path().join("duel.snap"), watch::channel(String::new()));

    let old = Host::new();
    let duel = shooter(scoreboard.clone()).restore_if_exists(&file).save_on_end(&file).spawn_on(&old)?.detach();
    let feed = follow_kills(&old, None)?;
    for player in ["red", "blue"] {
        duel.input("joins")?.send(String::from(player)).await?;
    }
    for (by, at, hits) in [("red", "blue", 2), ("blue", "red", 1)] {
        duel.sleep(COUNTDOWN + Duration::from_millis(200)).await?;
        println!("{}", *view.borrow());
        for _ in 0..hits {
            shoot(&old, by, at).await?;
        }
    }
    duel.sleep(Duration::from_millis(100)).await?;
    old.shutdown().await?;
    let resume_from = feed.await?;
    println!("deploy, with the first kill still being rated");

    let new = Host::new();
    let duel = shooter(scoreboard).restore_if_exists(&file).save_on_end(&file).spawn_on(&new)?.detach();
    let feed = follow_kills(&new, Some(resume_from))?;
    println!("{}", *view.borrow());
    shoot(&new, "blue", "red").await?;
    duel.ended().await?;
    feed.await?;
    println!("{}", *view.borrow());
    Ok(new.shutdown().await?)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
