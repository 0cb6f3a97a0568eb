//! Guests in a room, under paused time and with no sockets.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use arena::game::{Action, PlayerId, PlayerView, Point, Team, World};
use arena::room::{Command, Kick, Match, Profile, Room, Wiring};
use frameloop::replay::{Recorder, Recording};
use frameloop::{Loop, Pacer, Seat};
use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

const GUEST: PlayerId = PlayerId(7);
const RIVAL: PlayerId = PlayerId(0);

async fn open(state: Match, recorder: Option<&Recorder>) -> (Loop<Match>, Room) {
    let wiring = Wiring::default();
    let builder = recorder.into_iter().fold(wiring.builder(state).paused(), |builder, to| builder.record(to));
    let game = builder.spawn().unwrap();
    let room = wiring.open(game.handle()).await.unwrap();
    (game, room)
}

fn profile(name: &str) -> Option<Arc<Profile>> {
    Some(Arc::new(Profile { name: name.into(), team: None, proof: [0; 16] }))
}

/// Steers the rival and the guest to a spot each, and stops them.
fn walk(world: &mut World, steps: u32, spots: [(f32, f32); 2]) {
    for left in (0..steps).rev() {
        for (PlayerView { human, position: at, .. }, (x, y)) in world.view().players.into_iter().zip(spots) {
            let haste = if left > 0 { 0.3 } else { 0.0 };
            world
                .apply(Action::Steer { player: human.unwrap().id, x: (x - at.x) * haste, y: (y - at.y) * haste })
                .unwrap();
        }
        world.step_physics(1.0 / 120.0);
    }
}

/// The guest stands below the ball and the rival to its left, both within reach. One second has been played.
async fn around_the_ball(gap: f32) -> (Loop<Match>, Room, Seat<Command>) {
    let mut state = Match::new(1, 0);
    state.world.introduce(RIVAL, "Rival", Some(Team::Red)).unwrap();
    let (game, room) = open(state, None).await;
    let place = move |state: &mut Match| {
        state.world.introduce(GUEST, "Guest", Some(Team::Blue)).unwrap();
        walk(&mut state.world, 1_200, [(-8.0, 0.0), (0.0, 8.0)]);
        walk(&mut state.world, 240, [(-1.4, 0.0), (0.0, gap)]);
    };
    room.handle.update(place).await.unwrap();
    let seat = room.controls.join(GUEST.0).unwrap();
    room.handle.advance_steps("physics", 120).await.unwrap();
    (game, room, seat)
}

fn ball(room: &Room) -> Point {
    room.scenes.borrow().view.ball
}

/// The rival kicks the ball along x at 1 s. This many steps later, the guest kicks at the ball of the time `seen`.
async fn is_deflected(steps: u64, seen: f64) -> bool {
    let (_game, room, seat) = around_the_ball(1.4).await;
    room.actions.try_send(Action::Kick { player: RIVAL }).unwrap();
    let step = room.handle.advance_steps("physics", steps).await.unwrap().steps("physics").unwrap() + 1;
    assert!(ball(&room).x > 5.0 && ball(&room).y.abs() < 0.1, "{:?}", ball(&room));
    seat.send(step, Command { kick: Some(Kick { step, seen }), ..Command::default() }).unwrap();
    room.handle.advance_steps("physics", 30).await.unwrap();
    ball(&room).y < -3.0
}

#[tokio::test(start_paused = true)]
async fn a_kick_is_judged_against_the_ball_that_the_player_saw_up_to_half_a_second_ago() {
    assert!(is_deflected(36, 0.99).await);
    assert!(!is_deflected(36, 1.3).await, "it saw the ball go");
    assert!(!is_deflected(72, 0.99).await, "that is too long ago");
    assert!(is_deflected(36, 0.0).await, "the oldest ball that counts was still there");
    for absurd in [f64::NAN, f64::INFINITY, -1.0, 1e300] {
        assert!(!is_deflected(36, absurd).await, "{absurd}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_kick_that_is_repeated_is_taken_once() {
    let (_game, room, seat) = around_the_ball(2.0).await;
    let run_up = async |first_step: u64, kick_step| {
        for step in first_step..first_step + 60 {
            let kick = Some(Kick { step: kick_step, seen: f64::MAX });
            seat.send(step, Command { steer: [0.0, -0.17], kick, profile: None }).unwrap();
        }
        room.handle.advance_steps("physics", 60).await.unwrap();
    };
    run_up(121, 121).await;
    assert_eq!(ball(&room), Point::default(), "the kick was over when the ball came within reach");
    run_up(181, 181).await;
    assert!(ball(&room).y < -5.0);
}

#[tokio::test(start_paused = true)]
async fn a_ball_that_was_put_elsewhere_cannot_be_kicked_where_it_was() {
    let (_game, room, seat) = around_the_ball(1.4).await;
    // Players who only stand by the ball have it taken away.
    while ball(&room) == Point::default() {
        room.handle.advance_steps("physics", 1).await.unwrap();
    }
    let (dropped, step) = (ball(&room), room.scenes.borrow().step.number + 1);
    assert!((dropped.y - 1.4).abs() > 1.5, "{dropped:?} is within reach");
    seat.send(step, Command { kick: Some(Kick { step, seen: 0.0 }), ..Command::default() }).unwrap();
    room.handle.advance_steps("physics", 30).await.unwrap();
    assert_eq!(ball(&room), dropped);
}

#[test]
fn a_guest_gets_the_team_of_their_wish_until_it_is_two_ahead() {
    let mut world = World::new(1, 0);
    (1..=3).for_each(|id| world.introduce(PlayerId(id), "Guest", Some(Team::Blue)).unwrap());
    world.introduce(PlayerId(1), "Ann", Some(Team::Red)).unwrap();
    let players: Vec<_> = world.view().players.into_iter().map(|it| (it.team, it.human.unwrap().name)).collect();
    assert_eq!(players, [(Team::Blue, "Ann".into()), (Team::Blue, "Guest".into()), (Team::Red, "Guest".into())]);
}

#[tokio::test(start_paused = true)]
async fn the_balls_past_adds_about_a_kilobyte_to_a_save() {
    let (_game, room) = open(Match::new(1, 6), None).await;
    room.handle.advance(Duration::from_secs(5)).await.unwrap();
    let extra =
        |state: &Match| postcard::to_stdvec(state).unwrap().len() - postcard::to_stdvec(&state.world).unwrap().len();
    assert!(room.handle.with(extra).await.unwrap() < 1_000);
}

#[tokio::test(start_paused = true)]
async fn a_match_played_at_200_ms_of_round_trip_replays_to_the_same_checksum() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("match.rec");
    let (game, room) = open(Match::new(3, 2), Some(&Recorder::create(&path).unwrap())).await;
    let seat = room.controls.join(GUEST.0).unwrap();
    room.handle.resume().await.unwrap();

    let (mut pacer, mut dice) = (Pacer::new(), Pcg32::seed_from_u64(1));
    let (mut up, mut down) = (VecDeque::new(), VecDeque::new());
    for now_ms in 0..20_000 {
        tokio::time::sleep(Duration::from_millis(1)).await;
        let (now, due_ms) = (Duration::from_millis(now_ms), now_ms + 80 + dice.next_u64() % 41);
        if now_ms % 100 == 0 {
            down.push_back((due_ms, seat.timing()));
        }
        // A hiccup of the link, for the recording to hold late, repeated and missing steps too.
        while up.front().is_some_and(|(due_ms, _, _)| *due_ms <= now_ms) && !(9_000..9_400).contains(&now_ms) {
            let (_, step, command) = up.pop_front().unwrap();
            seat.send(step, command).unwrap();
        }
        while down.front().is_some_and(|(due_ms, _)| *due_ms <= now_ms) {
            pacer.observe(now, down.pop_front().unwrap().1);
        }
        let scene = room.scenes.borrow().clone();
        let (ball, at) = (scene.view.ball, scene.player(GUEST).map(|player| player.position));
        for step in pacer.due(now) {
            let steer = at.map(|at| [ball.x - at.x, ball.y - at.y]).unwrap_or_default();
            let kick = Some(Kick { step: step / 30 * 30, seen: scene.elapsed.as_secs_f64() - 0.1 });
            up.push_back((due_ms, step, Command { steer, kick, profile: profile("Ann").filter(|_| at.is_none()) }));
        }
    }
    let counts = seat.status().unwrap();
    assert!(counts.fresh() > 2_200 && [counts.late(), counts.repeated(), counts.missing()].iter().all(|n| *n > 0));
    assert!((190..230).contains(&pacer.round_trip().unwrap().as_millis()), "{:?}", pacer.round_trip());
    let live = game.shutdown().await.unwrap().world;
    assert_eq!(live.view().players[2].human.as_ref().unwrap().name, "Ann");

    let mut replay = Wiring::default().builder(Match::new(0, 0)).replay(Recording::open(&path).unwrap()).unwrap();
    replay.run().await.unwrap();
    assert_eq!(replay.handle().with(|state| state.world.checksum()).await.unwrap(), live.checksum());
}
