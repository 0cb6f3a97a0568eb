//! Guests in a room, under paused time and with no sockets.

use std::time::Duration;

use arena::game::{Action, PlayerId, PlayerView, Point, Team, World};
use arena::room::{self, DEFAULT_PAST, Goal, Match, Profile, Request, View};
use arena::web;
use frameloop::replay::{Recorder, Recording};
use frameloop::{Builder, Handle, Host, Loop};
use frameloop_net::{Arrival, Client, Error, Hello, Link, Message, Server};
use serde_json::json;
use tokio::time::sleep;

const GUEST: PlayerId = PlayerId(7);
const RIVAL: PlayerId = room::CONSOLE_PLAYER;

/// The first room, paused, and a link to it.
fn serve(builder: Builder<Match>) -> (Loop<Match>, Handle<Match>, Link) {
    let host = Host::new();
    let game = builder.name("arena-1").paused().spawn_on(&host).unwrap();
    let handle = game.handle();
    (game, handle, Link::to(&Server::new(&host, web::admit)))
}

async fn try_to_join(link: &Link, secret: usize, name: &str) -> Result<Client<View>, Error> {
    Client::connect(link, Hello::new("", json!({ "secret": format!("{secret:032}"), "name": name }).to_string())).await
}

async fn join(link: &Link, secret: usize, name: &str) -> Client<View> {
    try_to_join(link, secret, name).await.unwrap()
}

async fn names(handle: &Handle<Match>) -> Vec<String> {
    let players = handle.with(|state| state.world.view().players).await.unwrap();
    players.into_iter().filter_map(|player| Some(player.human?.name.to_string())).collect()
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
async fn around_the_ball() -> (Loop<Match>, Handle<Match>) {
    let mut state = Match::new(1, 0);
    state.world.introduce(RIVAL, "Rival", Some(Team::Red)).unwrap();
    let (game, handle, _) = serve(room::builder(state));
    let data = Profile { team: Some(Team::Blue), ..Profile::default() };
    handle.input("arrivals").unwrap().try_send(Arrival::Came { player: GUEST.0, data }).unwrap();
    handle.advance(Duration::ZERO).await.unwrap();
    let place = |state: &mut Match| {
        walk(&mut state.world, 1_200, [(-8.0, 0.0), (0.0, 8.0)]);
        walk(&mut state.world, 240, [(-1.4, 0.0), (0.0, 1.4)]);
    };
    handle.update(place).await.unwrap();
    handle.advance_steps("physics", 120).await.unwrap();
    (game, handle)
}

async fn ball(handle: &Handle<Match>) -> Point {
    handle.with(|state| state.world.ball()).await.unwrap()
}

async fn kick_at_ball_of(seen: f64, handle: &Handle<Match>) -> Point {
    let kick = Message::new(GUEST.0, Duration::from_secs_f64(seen), Request::Kick);
    handle.input("requests").unwrap().try_send(kick).unwrap();
    handle.advance_steps("physics", 30).await.unwrap();
    ball(handle).await
}

/// The rival kicks the ball along x at 1 s. This many steps later, the guest kicks at the ball of the time `seen`.
async fn is_deflected(steps: u64, seen: f64) -> bool {
    let (_game, handle) = around_the_ball().await;
    handle.input("actions").unwrap().try_send(Action::Kick { player: RIVAL }).unwrap();
    handle.advance_steps("physics", steps).await.unwrap();
    let rolled = ball(&handle).await;
    assert!(rolled.x > 5.0 && rolled.y.abs() < 0.1, "{rolled:?}");
    kick_at_ball_of(seen, &handle).await.y < -3.0
}

#[tokio::test(start_paused = true)]
async fn a_kick_is_judged_against_the_ball_that_the_player_saw_up_to_half_a_second_ago() {
    assert!(is_deflected(36, 0.99).await);
    assert!(!is_deflected(36, 1.3).await, "it saw the ball go");
    assert!(!is_deflected(72, 0.99).await, "that is too long ago");
    assert!(is_deflected(36, 0.0).await, "the oldest ball that counts was still there");
    assert!(!is_deflected(36, 1e9).await, "a time to come counts as now");
}

#[tokio::test(start_paused = true)]
async fn a_ball_that_was_put_elsewhere_cannot_be_kicked_where_it_was() {
    let (_game, handle) = around_the_ball().await;
    // Players who only stand by the ball have it taken away.
    while ball(&handle).await == Point::default() {
        handle.advance_steps("physics", 1).await.unwrap();
    }
    let dropped = ball(&handle).await;
    assert!((dropped.y - 1.4).abs() > 1.5, "{dropped:?} is within reach");
    assert_eq!(kick_at_ball_of(0.0, &handle).await, dropped);
}

#[test]
fn a_guest_gets_the_team_of_their_wish_until_it_is_two_ahead() {
    let mut world = World::new(1, 0);
    (1..=3).for_each(|id| world.introduce(PlayerId(id), "Guest", Some(Team::Blue)).unwrap());
    world.introduce(PlayerId(1), "Ann", Some(Team::Red)).unwrap();
    let players: Vec<_> = world.view().players.into_iter().map(|it| (it.team, it.human.unwrap().name)).collect();
    assert_eq!(players, [(Team::Blue, "Ann".into()), (Team::Blue, "Guest".into()), (Team::Red, "Guest".into())]);
    let before = world.checksum();
    world.change_team(PlayerId(3), Some(Team::Blue));
    assert_eq!(world.checksum(), before, "blue would be too far ahead");
    world.change_team(PlayerId(1), Some(Team::Red));
    let ann = world.view().players.pop().unwrap();
    assert_eq!((ann.team, &*ann.human.unwrap().name), (Team::Red, "Ann"));
}

#[tokio::test(start_paused = true)]
async fn a_secret_brings_back_the_same_player_and_replaces_the_earlier_client() {
    let (_game, handle, link) = serve(room::builder(Match::new(1, 0)));
    let mut first = join(&link, 1, "<b>Ann\n").await;
    handle.advance_frames(1).await.unwrap();
    let me = first.changed().await.unwrap().me.clone().unwrap();

    let (second, stranger) = (join(&link, 1, "Ann").await, join(&link, 2, "\u{200b}").await);
    assert!(matches!(first.ended().await, Error::Replaced { .. }) && second.player() == first.player());
    assert_eq!((second.view().me.as_ref(), &stranger.view().me), (Some(&me), &None));
    handle.advance_frames(1).await.unwrap();
    assert_eq!(names(&handle).await, ["<b>Ann", "Player"]);

    let name = "Anna\u{202e}".to_owned().try_into().unwrap();
    second.send("requests", &Request::Profile(Profile { name, team: None })).unwrap();
    sleep(Duration::from_millis(100)).await;
    handle.advance_frames(1).await.unwrap();
    assert_eq!(names(&handle).await, ["Anna", "Player"]);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_is_no_ticket_is_refused_with_the_cause() {
    let (_game, _, link) = serve(room::builder(Match::new(1, 0)));
    let long_name = json!({ "secret": "0".repeat(32), "name": "x".repeat(1_025) }).to_string();
    for (token, cause) in [("Ann", "is JSON"), (r#"{"secret":"password"}"#, "32 bytes"), (&long_name, "1024 bytes")] {
        let refusal = Client::<View>::connect(&link, Hello::new("", token)).await.unwrap_err();
        assert!(matches!(refusal, Error::Refused { .. }) && refusal.to_string().contains(cause), "{refusal}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_guest_is_kept_for_ten_seconds_and_one_who_leaves_is_not() {
    let (_game, handle, link) = serve(room::builder(Match::new(1, 0)));
    let (lost, leaver) = (join(&link, 1, "lost").await, join(&link, 2, "leaver").await);
    handle.resume().await.unwrap();
    sleep(Duration::from_secs(1)).await;
    leaver.leave().await.unwrap();
    drop(lost);
    sleep(Duration::from_millis(9_900)).await;
    assert_eq!(names(&handle).await, ["lost"]);
    sleep(Duration::from_millis(300)).await;
    assert_eq!(names(&handle).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_room_holds_255_guests_and_a_watcher_still_gets_in() {
    let (_game, _, link) = serve(room::builder(Match::new(1, 0)));
    let mut guests = futures_util::future::join_all((0..255).map(|secret| join(&link, secret, ""))).await;
    assert!(try_to_join(&link, 255, "").await.unwrap_err().to_string().contains("the room is full"));
    assert_eq!(Client::<View>::connect(&link, Hello::new("", "")).await.unwrap().player(), None);
    guests.pop().unwrap().leave().await.unwrap();
    sleep(Duration::from_millis(100)).await;
    join(&link, 255, "").await;
}

#[tokio::test(start_paused = true)]
async fn steering_that_is_no_number_stops_the_player() {
    let (_game, handle, link) = serve(room::builder(Match::new(1, 0)));
    let ann = join(&link, 1, "Ann").await;
    handle.resume().await.unwrap();
    for (steering, velocity) in [([0.0, 1e30], [0.0, 9.0]), ([f32::NAN, 1.0], [0.0, 0.0])] {
        ann.set_control(&steering).unwrap();
        sleep(Duration::from_millis(600)).await;
        assert_eq!(ann.view().me.as_ref().unwrap().velocity.map(f32::round), velocity);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_rewind_those_who_came_since_come_again_and_those_who_went_go_again() {
    let (_game, handle, link) = serve(room::builder(Match::new(1, 0)).keep_past(DEFAULT_PAST));
    let bob = join(&link, 1, "Bob").await;
    handle.advance_frames(60).await.unwrap();
    let ann = join(&link, 2, "Ann").await;
    bob.leave().await.unwrap();
    sleep(Duration::from_millis(100)).await;
    handle.advance_frames(60).await.unwrap();
    sleep(Duration::from_millis(100)).await;

    handle.rewind_to(30).await.unwrap();
    sleep(Duration::from_millis(100)).await;
    assert_eq!((names(&handle).await, &ann.view().me, ann.status().times_gone_back), (vec!["Bob".into()], &None, 1));
    handle.advance_frames(1).await.unwrap();
    assert_eq!(names(&handle).await, ["Ann"]);
}

#[tokio::test(start_paused = true)]
async fn a_watcher_hears_each_goal_and_sees_the_last() {
    let (_game, handle, link) = serve(room::builder(Match::new(1, 2)));
    let mut watcher = Client::<View>::connect(&link, Hello::new("", "")).await.unwrap();
    handle.advance(Duration::from_secs(60)).await.unwrap();
    let (view, mut goals) = (watcher.changed().await.unwrap(), Vec::new());
    sleep(Duration::from_millis(100)).await;
    while let Some(goal) = watcher.try_recv::<Goal>("goals").unwrap() {
        goals.push(goal);
        assert_eq!((goal.score.red + goal.score.blue) as usize, goals.len());
    }
    assert!(goals.len() >= 2);
    assert_eq!(view.last_goal, goals.pop());
}

#[tokio::test(start_paused = true)]
async fn a_match_played_at_200_ms_of_round_trip_replays_to_the_same_checksum() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("match.rec");
    let (game, handle, link) = serve(room::builder(Match::new(3, 2)).record(&Recorder::create(&path).unwrap()));
    let link = link.delay(Duration::from_millis(90)).jitter(Duration::from_millis(20));
    let mut ann = join(&link, 1, "Ann").await;
    handle.resume().await.unwrap();
    for number in 0..600 {
        let (view, shown) = (ann.changed().await.unwrap(), ann.smoothed());
        let Some(me) = &view.me else { continue };
        ann.set_control(&[0, 1].map(|axis| shown.ball[axis].get() - me.at[axis])).unwrap();
        if number % 8 == 0 {
            ann.act("requests", &Request::Kick).unwrap();
        }
        // For the recording to hold late, repeated and missing steps too.
        if number == 300 {
            link.stall(Duration::from_millis(600));
        }
    }
    let counts = handle.seats().remove(0);
    assert!(counts.fresh() > 2_200 && counts.repeated() > 0 && counts.missing() > 0, "{counts:?}");
    assert!((180..240).contains(&ann.status().round_trip.unwrap().as_millis()), "{:?}", ann.status());
    let live = game.shutdown().await.unwrap().world;

    let mut replay = room::builder(Match::new(0, 0)).replay(Recording::open(&path).unwrap()).unwrap();
    replay.run().await.unwrap();
    assert_eq!(replay.handle().with(|state| state.world.checksum()).await.unwrap(), live.checksum());
}
