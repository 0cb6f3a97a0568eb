//! A game for eight, and a server of it in a child process, with every setting at its default.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use frameloop::{Builder, Control, Host, Loop, Stage, StepInput};
use frameloop_net::{Admit, Hello, Net, Quantized, Refusal, Serve, Server, listen};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use crate::os;

pub const ROOM_SIZE: u64 = 8;

pub type State = BTreeMap<u64, [f32; 2]>;
pub type View = BTreeMap<u64, [Quantized<100>; 2]>;

pub fn game() -> Builder<State> {
    let controls = StepInput::<[f32; 2]>::serializable("controls", ROOM_SIZE as usize);
    let view = |state: &State, _| View::from_iter(state.iter().map(|(id, place)| (*id, place.map(Quantized::from))));
    let builder = Loop::builder(State::new()).serve(Net::view(view).controls(&controls));
    builder.on_step_input(Stage::Fixed, &controls, |state, player, control, tick| match control {
        Control::Left => drop(state.remove(&player)),
        control => {
            let place = state.entry(player).or_default();
            for (place, speed) in place.iter_mut().zip(control.into_value().unwrap_or_default()) {
                *place += speed * tick.delta_secs() as f32;
            }
        }
    })
}

pub async fn admit(hello: Hello) -> Result<Admit, Refusal> {
    hello.token().parse().map(Admit::player).map_err(|_| Refusal::new("a token is a player's number"))
}

/// Since the server started.
#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub resident_kib: f64,
    pub cpu_s: f64,
    pub dropped_s: f64,
    pub fresh_steps: u64,
    pub missed_steps: u64,
    pub present: usize,
}

/// Prints its URL, then its figures for each line that it reads, and ends with its parent.
pub fn serve_rooms() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let _entered = runtime.enter();
    let host = Host::new();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    println!("ws://{}/play", listener.local_addr()?);
    let router = Server::new(&host, admit).rooms(|_| Ok(game())).router();
    runtime.spawn(listen(listener, axum::Router::new().nest("/play", router)));
    for _ in std::io::stdin().lines() {
        let seats = Vec::from_iter(host.loops().iter().flat_map(|room| room.seats()));
        let figures = Figures {
            resident_kib: os::resident_kib()?,
            cpu_s: cpu_time::ProcessTime::now().as_duration().as_secs_f64(),
            dropped_s: host.stats().dropped().as_secs_f64(),
            fresh_steps: seats.iter().map(|seat| seat.fresh()).sum(),
            missed_steps: seats.iter().map(|seat| seat.missed()).sum(),
            present: host.loops().iter().map(|room| room.status().present()).sum(),
        };
        println!("{}", serde_json::to_string(&figures)?);
    }
    std::process::exit(0)
}

pub struct Process {
    pub url: String,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub fn start() -> Result<Self> {
        let mut child =
            Command::new(os::own_program()?).arg("rooms").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        Ok(Self { url: lines.next().context("the server has not started")??, child, lines })
    }

    pub fn figures(&mut self) -> Result<Figures> {
        self.child.stdin.as_mut().context("no pipe")?.write_all(b"\n")?;
        Ok(serde_json::from_str(&self.lines.next().context("the server has ended")??)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
