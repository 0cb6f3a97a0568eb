//! What the simulator cannot reach, since it needs real threads: heavy and blocking loops, `own_thread`, rings that are stuck,
//! and hand-overs that race senders and frames.
//!
//! A seed fixes what is done, and the threads decide when. So it asserts only what holds at any speed, and waits for
//! events, never for a time. `FRAMELOOP_STRESS_SEEDS` sets how many seeds run.

#[expect(dead_code, reason = "the simulator uses the rest")]
#[path = "../simulator/dice.rs"]
mod dice;
mod game;
mod room;

use std::time::Duration;

use frameloop::{BoxError, Host};
use frameloop_tests::{Outcome, alive_tasks, ms, run_in_real_time, secs};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::dice::Dice;
use crate::game::Placement;
use crate::room::Room;

const DEFAULT_SEEDS: u64 = 3;

/// Over the 25 ms from which a system counts as blocking.
const BLOCK: Duration = ms(30);

/// Over the 20 µs from which a loop is timed in every frame.
const HEAVY: Duration = Duration::from_micros(50);

#[test]
fn loops_of_every_kind_lose_nothing_to_commands_and_hand_overs() -> Outcome {
    each_seed(async |host, dice| {
        let mut rooms = JoinSet::new();
        for placement in [Placement::Shared, Placement::Shared, Placement::MayBlock, Placement::OwnThread].repeat(2) {
            let (mut room, mut dice) = (Room::open(host, placement, dice)?, Dice(dice.roll()));
            rooms.spawn(async move {
                for _ in 0..6 {
                    room.set_cost(dice.pick(&[Duration::ZERO, HEAVY]));
                    room.run_frames(20).await?;
                    room.meddle(&mut dice, 10).await?;
                }
                room.close().await
            });
        }
        rooms.join_all().await.into_iter().collect()
    })
}

#[test]
fn a_loop_that_blocks_loses_nothing_on_its_way_to_the_pool_and_back() -> Outcome {
    each_seed(async |host, dice| {
        let mut rooms = open_rooms(host, 4, dice)?;
        for _ in 0..2 {
            let room = &mut rooms[dice.index(4)];
            while !room.is_on_pool() {
                room.block_once(BLOCK);
                room.run_frames(2).await?;
            }
            room.meddle(dice, 5).await?;
            // Advances count as good behaviour.
            while room.is_on_pool() {
                room.handle().pause().await?;
                room.handle().advance(secs(6)).await?;
                room.handle().resume().await?;
            }
            room.meddle(dice, 5).await?;
        }
        close_rooms(rooms).await
    })
}

#[test]
fn loops_that_are_taken_back_from_a_stuck_ring_lose_nothing() -> Outcome {
    each_seed(async |host, dice| {
        let mut rooms = open_rooms(host, 12, dice)?;
        while rooms.len() > 6 {
            // They were opened together, and so mostly share a batch.
            let stuck = rooms.swap_remove(dice.index(rooms.len()));
            let release = stuck.hang();

            while stuck.handle().health().busy_for() < ms(1) {
                sleep(ms(1)).await;
            }
            for room in &mut rooms {
                room.run_frames(3).await?;
                room.meddle(dice, 2).await?;
            }
            drop(release);
            stuck.close().await?;
        }
        close_rooms(rooms).await
    })
}

fn each_seed(test: impl AsyncFn(&Host, &mut Dice) -> Outcome) -> Outcome {
    let seeds = std::env::var("FRAMELOOP_STRESS_SEEDS").map_or(Ok(DEFAULT_SEEDS), |count| count.parse())?;
    for seed in 0..seeds {
        println!("seed {seed}");
        run_in_real_time(async {
            let host = Host::new();
            test(&host, &mut Dice(seed)).await?;
            host.shutdown().await?;
            // A task is counted for a moment after it has been joined. One that is left runs into the time limit.
            while alive_tasks() > 0 {
                sleep(ms(1)).await;
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn open_rooms(host: &Host, count: usize, dice: &mut Dice) -> Result<Vec<Room>, BoxError> {
    (0..count).map(|_| Room::open(host, Placement::Shared, dice)).collect()
}

async fn close_rooms(rooms: Vec<Room>) -> Outcome {
    for room in rooms {
        room.close().await?;
    }
    Ok(())
}
