//! A turn-based game on demand: after the first, a frame runs only for a move, or for a turn that has timed out.
//!
//! Players take one to three sticks in turn, and whoever takes the last one wins.

use std::time::Duration;

use frameloop::{BoxError, Handle, Input, Loop, Stage, Tick};

const TURN: Duration = Duration::from_secs(1);
const MAX_TURNS: usize = 8;
const PLAYERS: [&str; 2] = ["red", "blue"];

struct Take {
    player: &'static str,
    sticks: u32,
}

struct Table {
    sticks: u32,
    turn: usize,
    turn_ends: Duration,
}

impl Table {
    fn player(&self) -> &'static str {
        PLAYERS[self.turn % 2]
    }

    fn play(&mut self, Take { player, sticks }: Take, tick: &mut Tick) {
        if player != self.player() || !(1..=self.sticks.min(3)).contains(&sticks) {
            return println!("{player} may not take {sticks} now");
        }
        self.sticks -= sticks;
        println!("{player} takes {sticks}, leaving {}", self.sticks);
        if self.sticks == 0 {
            println!("{player} wins");
            tick.stop();
        }
        self.next_turn(tick);
    }

    fn keep_time(&mut self, tick: &mut Tick) {
        if tick.elapsed() >= self.turn_ends {
            println!("{} runs out of time", self.player());
            self.next_turn(tick);
        }
        if self.turn >= MAX_TURNS && self.sticks > 0 {
            println!("the game is abandoned");
            tick.stop();
        }
        tick.wake_at(self.turn_ends);
    }

    fn next_turn(&mut self, tick: &Tick) {
        self.turn += 1;
        self.turn_ends = tick.elapsed() + TURN;
    }
}

async fn wait_for_turn(table: &Handle<Table>, turn: usize) -> Result<(), BoxError> {
    let mut frames = table.subscribe();
    while table.with(|table| table.turn).await? < turn {
        frames.recv().await?;
    }
    Ok(())
}

/// Makes these moves, each in the turn with its number.
pub async fn play(script: &[(usize, &'static str, u32)]) -> Result<(), BoxError> {
    let moves = Input::new("moves", 8);
    let game = Loop::builder(Table { sticks: 7, turn: 0, turn_ends: TURN })
        .on_demand()
        .on_input(Stage::Early, &moves, Table::play)
        .system(Stage::Late, "turn clock", Table::keep_time)
        .spawn()?;
    let table = game.handle();

    for &(turn, player, sticks) in script {
        wait_for_turn(&table, turn).await?;
        moves.send(Take { player, sticks }).await?;
    }
    game.join().await?;
    println!("the whole game took {} frames", table.status().frame());
    Ok(())
}

pub async fn run() -> Result<(), BoxError> {
    // Red sleeps through turn 0. The first frame, which runs unasked, has set the time to wake for that.
    play(&[(1, "blue", 2), (2, "red", 3), (3, "blue", 2)]).await
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
