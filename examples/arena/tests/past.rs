//! Rewinds of a room, against what was seen live.

use std::sync::Arc;
use std::time::Duration;

use arena::game::{Action, DEFAULT_BOTS, PlayerId};
use arena::room::{CONSOLE_PLAYER, Command, DEFAULT_PAST, Kick, Match, Profile, Rewind, Room, Wiring};
use frameloop::{Loop, Seat};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

async fn open(state: Match) -> (Loop<Match>, Room) {
    let wiring = Wiring::default();
    let game = wiring.builder(state).keep_past(DEFAULT_PAST).paused().spawn().unwrap();
    let room = wiring.open(game.handle()).await.unwrap();
    (game, room)
}

/// A match in which guests come, go, chase the ball and miss steps, and the console joins in.
struct Play {
    room: Room,
    dice: Pcg32,
    seats: [Option<Seat<Command>>; 3],
    /// By frame, on the branch that the match is on.
    checksums: Vec<u64>,
}

impl Play {
    fn below(&mut self, limit: u64) -> u64 {
        self.dice.next_u64() % limit
    }

    async fn checksum(&self) -> u64 {
        self.room.handle.with(|state| state.world.checksum()).await.unwrap()
    }

    async fn frames(&mut self, count: u64) {
        self.checksums.truncate(self.room.handle.status().frame() as usize + 1);
        for _ in 0..count {
            (0..self.seats.len()).for_each(|index| self.move_guest(index));
            self.move_console();
            // Now and then a frame is late, and holds more steps.
            let steps = if self.below(20) == 0 { 7 } else { 2 };
            self.room.handle.advance_steps("physics", steps).await.unwrap();
            self.checksums.push(self.checksum().await);
        }
    }

    fn move_guest(&mut self, index: usize) {
        let (player, roll) = (PlayerId(index as u64 + 1), self.below(300));
        let scene = self.room.scenes.borrow().clone();
        match (&self.seats[index], roll) {
            (None, 0..10) => self.seats[index] = Some(self.room.controls.join(player.0).unwrap()),
            (Some(_), 0) => self.seats[index].take().unwrap().leave(),
            (Some(_), 1) => self.seats[index] = None,
            (Some(seat), 60..) => {
                let (ball, at) = (scene.view.ball, scene.player(player).map(|player| player.position));
                let step = scene.step.number + roll % 3;
                let steer = at.map(|at| [ball.x - at.x, ball.y - at.y]).unwrap_or_default();
                let kick = Some(Kick { step: step / 30 * 30, seen: scene.elapsed.as_secs_f64() - 0.2 });
                let profile =
                    at.is_none().then(|| Arc::new(Profile { name: "Ann".into(), team: None, proof: [0; 16] }));
                seat.send(step, Command { steer, kick, profile }).unwrap();
            }
            _ => {}
        }
    }

    fn move_console(&mut self) {
        let player = CONSOLE_PLAYER;
        let action = match self.below(200) {
            0 => Action::Leave { player },
            1..4 => Action::Join { player, name: "Console".into() },
            4..10 => Action::Kick { player },
            roll @ 10..19 => Action::Steer { player, x: (roll % 3) as f32 - 1.0, y: (roll / 3) as f32 - 4.0 },
            _ => return,
        };
        self.room.actions.try_send(action).unwrap();
    }
}

/// `ARENA_REWINDS=10000` makes a longer run of it.
#[tokio::test(start_paused = true)]
async fn seeded_rewinds_come_to_the_checksums_that_were_seen_live() {
    let rewinds = std::env::var("ARENA_REWINDS").map_or(300, |count| count.parse().unwrap());
    let (_game, room) = open(Match::new(5, DEFAULT_BOTS)).await;
    let mut play = Play { room, dice: Pcg32::seed_from_u64(1), seats: Default::default(), checksums: Vec::new() };
    play.checksums.push(play.checksum().await);
    play.frames(4_500).await;
    assert!(*play.room.handle.status().past().unwrap().start() > 0, "the oldest frames have been let go");

    let mut branches = 0;
    for round in 1..=rewinds {
        let (first, last) = play.room.handle.status().past().unwrap().into_inner();
        assert_eq!(last as usize + 1, play.checksums.len());
        let goes_on = round % 10 == 0;
        let frame = if goes_on { last - 1 - play.below(200) } else { first + play.below(last - first + 1) };
        assert_eq!(play.room.handle.rewind_to(frame).await.unwrap().frame(), frame);
        assert_eq!(play.checksum().await, play.checksums[frame as usize], "round {round}, frame {frame}");
        if goes_on {
            play.frames(150).await;
            branches += 1;
        }
    }
    assert_eq!(play.room.handle.status().branch(), branches);
    assert!(play.room.goals.last_number() >= 2, "goals and kick-offs were among those frames");
}

#[tokio::test(start_paused = true)]
async fn scenes_tell_of_each_jump_in_the_past_and_of_nothing_else() {
    let (_game, Room { handle, scenes, .. }) = open(Match::new(1, 0)).await;
    let secs = Duration::from_secs;
    let rewind = |number, frame, undone| Some(Rewind { number, frame, elapsed: secs(frame), undone: secs(undone) });
    let play = async |frames| {
        for _ in 0..frames {
            handle.advance(secs(1)).await.unwrap();
        }
    };
    play(5).await;
    handle.update(|state| state.world.kick_off()).await.unwrap();
    assert_eq!(scenes.borrow().rewind, None);

    for (number, frame, undone) in [(1, 2, 3), (2, 3, 2), (3, 5, 0), (4, 0, 5)] {
        handle.rewind_to(frame).await.unwrap();
        assert_eq!(scenes.borrow().rewind, rewind(number, frame, undone));
    }
    play(3).await;
    assert_eq!(scenes.borrow().rewind, rewind(4, 0, 5));
    handle.rewind_to(2).await.unwrap();
    assert_eq!(scenes.borrow().rewind, rewind(5, 2, 1));

    // A branch that has had no frame.
    handle.resume().await.unwrap();
    handle.pause().await.unwrap();
    handle.rewind_to(1).await.unwrap();
    assert_eq!(scenes.borrow().rewind, rewind(6, 1, 1));
}
