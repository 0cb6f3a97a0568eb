//! Rewinds of a room, against what was seen live.

use std::time::Duration;

use arena::game::{Action, DEFAULT_BOTS};
use arena::room::{self, CONSOLE_PLAYER, DEFAULT_PAST, Goal, Match, Profile, Request, Steering, View};
use frameloop::{Handle, Seat};
use frameloop_net::{Arrival, Message, Viewer};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

/// A match in which guests come, go, chase the ball and miss steps, and the console joins in.
struct Play {
    handle: Handle<Match>,
    dice: Pcg32,
    seats: [Option<Seat<Steering>>; 3],
    /// By frame, on the branch that the match is on.
    checksums: Vec<u64>,
}

impl Play {
    fn below(&mut self, limit: u64) -> u64 {
        self.dice.next_u64() % limit
    }

    async fn checksum(&self) -> u64 {
        self.handle.with(|state| state.world.checksum()).await.unwrap()
    }

    async fn frames(&mut self, count: u64) {
        self.checksums.truncate(self.handle.status().frame() as usize + 1);
        for _ in 0..count {
            for index in 0..self.seats.len() {
                self.move_guest(index).await;
            }
            self.move_console();
            // Now and then a frame is late, and holds more steps.
            let steps = if self.below(20) == 0 { 7 } else { 2 };
            self.handle.advance_steps("physics", steps).await.unwrap();
            self.checksums.push(self.checksum().await);
        }
    }

    async fn move_guest(&mut self, index: usize) {
        let (player, roll, handle) = (index as u64 + 1, self.below(300), &self.handle);
        let tell = |arrival: Arrival<Profile>| handle.input("arrivals").unwrap().try_send(arrival).unwrap();
        match (&self.seats[index], roll) {
            (None, 0..10) => {
                tell(Arrival::Came { player, data: Profile::default() });
                self.seats[index] = Some(handle.step_input("steering").unwrap().join(player).unwrap());
            }
            (Some(_), 0) => {
                tell(Arrival::Left { player });
                self.seats[index].take().unwrap().leave();
            }
            (Some(_), 1) => self.seats[index] = None,
            (Some(_), 2..20) => {
                let seen = handle.status().elapsed().saturating_sub(Duration::from_millis(200));
                handle.input("requests").unwrap().try_send(Message::new(player, seen, Request::Kick)).unwrap();
            }
            (Some(seat), 60..) => {
                let View { ball, me, .. } =
                    handle.with(move |it| View::of(it, Viewer::of_player(player))).await.unwrap();
                let steer = me.map(|me| [0, 1].map(|axis| ball[axis].get() - me.at[axis])).unwrap_or_default();
                seat.send(handle.status().steps("physics").unwrap() + roll % 3, steer).unwrap();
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
        self.handle.input("actions").unwrap().try_send(action).unwrap();
    }
}

/// `ARENA_REWINDS=10000` makes a longer run of it.
#[tokio::test(start_paused = true)]
async fn seeded_rewinds_come_to_the_checksums_that_were_seen_live() {
    let rewinds = std::env::var("ARENA_REWINDS").map_or(40, |count| count.parse().unwrap());
    let handle = room::builder(Match::new(5, DEFAULT_BOTS)).keep_past(DEFAULT_PAST).paused().spawn().unwrap().detach();
    let mut play = Play { handle, dice: Pcg32::seed_from_u64(1), seats: Default::default(), checksums: Vec::new() };
    play.checksums.push(play.checksum().await);
    play.frames(4_500).await;
    assert!(*play.handle.status().past().unwrap().start() > 0, "the oldest frames have been let go");

    let mut branches = 0;
    for round in 1..=rewinds {
        let (first, last) = play.handle.status().past().unwrap().into_inner();
        assert_eq!(last as usize + 1, play.checksums.len());
        let goes_on = round % 10 == 0;
        let frame = if goes_on { last - 1 - play.below(200) } else { first + play.below(last - first + 1) };
        assert_eq!(play.handle.rewind_to(frame).await.unwrap().frame(), frame);
        assert_eq!(play.checksum().await, play.checksums[frame as usize], "round {round}, frame {frame}");
        if goes_on {
            play.frames(150).await;
            branches += 1;
        }
    }
    assert_eq!(play.handle.status().branch(), branches);
    assert!(
        play.handle.output::<Goal>("goals").unwrap().last_number() >= 2,
        "goals and kick-offs were among those frames"
    );
}
