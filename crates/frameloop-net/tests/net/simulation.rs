//! Real clients and servers on links that are cut and stalled, through pauses, rewinds, hand-overs, upgrades and crashes, all
//! chosen by a seed. `FRAMELOOP_SEEDS` says how many seeds run, and `FRAMELOOP_SEED` the first.

mod check;
mod game;

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use frameloop::replay::Snapshot;
use frameloop::{Host, Loop};
use frameloop_net::{Client, ClientState, Error, Link, Server};

use self::check::{Seen, Truth};
use self::game::{Bug, Event, State, View, game};
use crate::rig::{Outcome, admit, join, ms, wait};

struct Actor {
    /// `None` for a watcher.
    player: Option<u64>,
    link: Link,
    client: Client<View>,
    seen: Seen,
}

struct World {
    dice: Rng,
    bug: Option<Bug>,
    truth: Arc<Mutex<Truth>>,
    game: Loop<State>,
    server: Server,
    version: u64,
    /// With the count of events then.
    checkpoint: Option<(Snapshot, usize)>,
    actors: Vec<Actor>,
    story: Vec<String>,
}

impl World {
    fn new(seed: u64, bug: Option<Bug>) -> Outcome<Self> {
        let host = Host::new();
        let truth = Arc::<Mutex<Truth>>::default();
        let game = game(0, &truth, bug).spawn_on(&host)?;
        let server = Server::new(&host, admit);
        let dice = Rng::with_seed(seed);
        Ok(Self { dice, bug, truth, game, server, version: 0, checkpoint: None, actors: Vec::new(), story: Vec::new() })
    }

    async fn add_actor(&mut self) -> Outcome {
        let player = (self.actors.len() != 1).then_some(self.actors.len() as u64 + 1);
        let delay = self.dice.u64(..60);
        let link = Link::to(&self.server).delay(ms(delay)).jitter(ms(self.dice.u64(..=delay))).seed(self.dice.u64(..));
        let not_before = self.truth.lock().unwrap().events.len();
        let client: Client<View> = join(&link, &player.map_or("watch".into(), |player| player.to_string())).await?;
        if player.is_some() {
            client.set_control(&1)?;
        }
        let seen = Seen::new(not_before..self.truth.lock().unwrap().events.len());
        self.actors.push(Actor { player, link, client, seen });
        Ok(())
    }

    fn go_on_from(&mut self, snapshot: Snapshot) -> Outcome {
        let host = Host::new();
        self.server = Server::new(&host, admit);
        self.game = game(self.version, &self.truth, self.bug).restore(snapshot).spawn_on(&host)?;
        for actor in &self.actors {
            actor.link.point_to(&self.server);
        }
        Ok(())
    }

    async fn act(&mut self) -> Outcome {
        let handle = self.game.handle();
        let index = self.dice.usize(..self.actors.len());
        let actor = &mut self.actors[index];
        let deed = match self.dice.u8(..32) {
            0..13 if actor.player.is_some() => {
                for _ in 0..self.dice.u8(1..8) {
                    for _ in 0..self.dice.u8(..3) {
                        actor.client.send("notes", &actor.seen.notes)?;
                        actor.seen.notes += 1;
                    }
                    let order = (actor.seen.sent.len() as u64, self.dice.u64(..4));
                    if self.dice.bool() {
                        actor.client.send("say", &order)?
                    } else {
                        actor.client.act("say", &order).map(drop)?
                    }
                    actor.seen.sent.push(self.truth.lock().unwrap().setbacks);
                }
                "sends"
            }
            13..17 => {
                actor.link.cut();
                "is cut"
            }
            17..20 => {
                actor.link.stall(ms(if self.dice.u8(..16) == 0 { 5_500 } else { self.dice.u64(..600) }));
                "is stalled"
            }
            20 | 21 => {
                if handle.status().is_paused() {
                    handle.resume().await?
                } else {
                    handle.pause().await?
                };
                "pause or resume"
            }
            22 | 23 => {
                let past = handle.pause().await?.past().ok_or("there is no past")?;
                handle.rewind_to(self.dice.u64(past)).await?;
                self.truth.lock().unwrap().setbacks += 1;
                if self.dice.bool() {
                    handle.resume().await?;
                }
                "rewind"
            }
            24..27 => {
                let snapshot = handle.snapshot_and_stop().await?;
                self.version += u64::from(self.dice.bool());
                // As in a cluster, this is also the checkpoint until the next.
                self.checkpoint = Some((snapshot.clone(), self.truth.lock().unwrap().events.len()));
                self.go_on_from(snapshot)?;
                "hand-over"
            }
            27 | 28 => {
                let snapshot = handle.snapshot().await?;
                self.checkpoint = Some((snapshot, self.truth.lock().unwrap().events.len()));
                "checkpoint"
            }
            29 | 30 if self.checkpoint.is_some() => {
                for actor in &self.actors {
                    actor.link.cut();
                }
                handle.abandon();
                handle.ended().await?;
                let (snapshot, events) = self.checkpoint.clone().ok_or("there is no checkpoint")?;
                self.go_on_from(snapshot)?;
                let status = self.game.handle().status();
                let say = status.ports().iter().find(|port| port.name() == "say").ok_or("there is no input")?;
                self.truth.lock().unwrap().crash(events, say.depth());
                "crash"
            }
            _ if self.actors.len() < 4 => {
                self.add_actor().await?;
                "another joins"
            }
            _ => "nothing",
        };
        self.story.push(format!("{index}: {deed}"));
        Ok(())
    }

    /// Looks at each client in each frame's time.
    async fn pass(&mut self, millis: u64) -> Outcome {
        for slice in (0..=millis).step_by(50) {
            wait((millis - slice).min(50)).await;
            for Actor { player, client, seen, .. } in &mut self.actors {
                seen.note_view(*player, &client.view(), &client.status(), &self.truth.lock().unwrap())?;
                loop {
                    match client.try_recv::<Event>("said") {
                        Ok(Some(event)) => seen.events.push(Some(event)),
                        Ok(None) => break,
                        Err(Error::Missed { .. }) => seen.events.push(None),
                        Err(error) => return Err(error.into()),
                    }
                }
            }
        }
        Ok(())
    }

    async fn play(&mut self) -> Outcome {
        self.add_actor().await?;
        self.add_actor().await?;
        for _ in 0..16 {
            self.act().await?;
            let most = if self.dice.bool() { 30 } else { 200 };
            let millis = self.dice.u64(..most);
            self.pass(millis).await?;
        }

        self.game.handle().resume().await?;
        let mut calm = 0;
        for _ in 0..200 {
            let now = self.game.handle().status().elapsed();
            let is_there = |actor: &Actor| {
                let status = actor.client.status();
                let is_fresh = status.elapsed <= now && now - status.elapsed < ms(250);
                status.state == ClientState::Playing && status.waiting_messages == 0 && is_fresh
            };
            calm = if self.actors.iter().all(is_there) { calm + 1 } else { 0 };
            if calm > 6 {
                break;
            }
            self.pass(99).await?;
        }
        if calm <= 6 {
            return Err("the clients have not all come back".into());
        }
        let elapsed = self.game.handle().pause().await?.elapsed();
        self.pass(400).await?;
        let state = self.game.handle().with(State::clone).await?;
        check::check_state(&state, self.actors.iter().filter_map(|actor| actor.player))?;
        for Actor { player, client, seen, .. } in &self.actors {
            let status = client.status();
            if *client.view() != game::view(&state, *player) || status.elapsed.as_micros() != elapsed.as_micros() {
                return Err(format!("{player:?} does not have the latest view").into());
            }
            seen.check(*player, &status, &state, &self.truth.lock().unwrap())?;
        }
        Ok(())
    }
}

fn run(seed: u64, bug: Option<Bug>) -> Result<(), String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let mut world = World::new(seed, bug).map_err(|error| error.to_string())?;
        let played = world.play().await;
        played.map_err(|error| format!("seed {seed}: {error}\n{:?}", world.story))
    })
}

#[test]
fn clients_see_whole_views_and_nothing_is_lost_or_doubled() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = setting("FRAMELOOP_SEED", 0);
    let failures = (first..first + setting("FRAMELOOP_SEEDS", 50)).filter_map(|seed| run(seed, None).err());
    let failures = Vec::from_iter(failures.take(5));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_checks_catch_planted_bugs() {
    let bugs = [
        (Bug::HandlesTwice, "handled twice or out of order"),
        (Bug::LosesAMessage, "was never handled"),
        (Bug::LeaksAnEvent, "is for another"),
        (Bug::LosesAnEvent, "with no notice"),
        (Bug::TearsAView, "a view that the server did not make"),
        (Bug::ForgetsAnArrival, "before it came"),
    ];
    for (bug, expected) in bugs {
        let is_caught = |seed| run(seed, Some(bug)).is_err_and(|error| error.contains(expected));
        assert!((0..60).any(is_caught), "{bug:?} is not caught");
    }
}
