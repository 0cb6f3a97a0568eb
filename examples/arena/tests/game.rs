//! The game through its public API, with no loop around it.

use std::hash::Hasher;

use arena::game::*;
use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

const HZ: u32 = 120;
const DT: f32 = 1.0 / HZ as f32;
const ANN: PlayerId = PlayerId(7);

/// Runs the n-th physics step and whatever else is due with it. Kick-offs fall on even seconds.
fn step(world: &mut World, n: u32) -> bool {
    let goal = world.step_physics(DT);
    if n.is_multiple_of(HZ / 10) {
        world.think();
    }
    if n.is_multiple_of(HZ) {
        world.keep_score();
    }
    if n.is_multiple_of(2 * HZ) && world.view().waiting_for_kick_off {
        world.kick_off();
    }
    goal
}

fn play(world: &mut World, secs: u32) -> u32 {
    (1..=secs * HZ).map(|n| u32::from(step(world, n))).sum()
}

fn save(world: &World) -> Vec<u8> {
    postcard::to_stdvec(world).unwrap()
}

fn join(world: &mut World, player: PlayerId, name: &str) -> Result<(), Refusal> {
    world.apply(Action::Join { player, name: name.into() })
}

fn steer(world: &mut World, x: f32, y: f32) {
    world.apply(Action::Steer { player: ANN, x, y }).unwrap();
}

fn random_action(rng: &mut Pcg32) -> Action {
    let player = PlayerId(rng.next_u64() % 12);
    let [x, y] = [(); 2].map(|()| (rng.next_u32() % 21) as f32 / 10.0 - 1.0);
    match rng.next_u32() % 8 {
        0 | 1 => Action::Join { player, name: "guest".into() },
        2 => Action::Leave { player },
        3 => Action::Kick { player },
        _ => Action::Steer { player, x, y },
    }
}

fn alone() -> World {
    let mut world = World::new(1, 0);
    join(&mut world, ANN, "Ann").unwrap();
    world
}

fn distance(a: Point, b: Point) -> f32 {
    (a.x - b.x).hypot(a.y - b.y)
}

/// Steers the only player at a spot until it is nearer than `gap`.
fn walk_to(world: &mut World, spot: Point, gap: f32) {
    for _ in 0..20 * HZ {
        let at = world.view().players[0].position;
        if distance(at, spot) < gap {
            return steer(world, 0.0, 0.0);
        }
        steer(world, (spot.x - at.x) / 4.0, (spot.y - at.y) / 4.0);
        world.step_physics(DT);
    }
    panic!("never reached {spot:?}");
}

/// A world whose only player has just shot from the centre spot. Returns the score that this should make.
fn after_a_shot() -> (World, Score) {
    let mut world = alone();
    let (side, score) = match world.view().players[0].team {
        Team::Red => (-1.0, Score { red: 1, blue: 0 }),
        Team::Blue => (1.0, Score { red: 0, blue: 1 }),
    };
    walk_to(&mut world, Point { x: 1.3 * side, y: 0.0 }, 0.05);
    world.apply(Action::Kick { player: ANN }).unwrap();
    (world, score)
}

#[test]
fn a_world_can_be_sent_to_another_thread() {
    let world = World::new(1, DEFAULT_BOTS);
    assert_eq!(world.checksum(), std::thread::spawn(move || world.checksum()).join().unwrap());
}

#[test]
fn seeds_differ_from_the_start_even_on_an_empty_pitch() {
    for bots in [0, 1, DEFAULT_BOTS] {
        let checksums: std::collections::BTreeSet<_> = (0..20).map(|seed| World::new(seed, bots).checksum()).collect();
        assert_eq!(checksums.len(), 20);
    }
}

/// If this fails, saved matches and recordings from earlier releases no longer go on as they did.
#[test]
fn a_match_has_the_same_checksum_and_bytes_in_every_process() {
    let (mut world, mut rng) = (World::new(1, DEFAULT_BOTS), Pcg32::seed_from_u64(1));
    for n in 1..=10 * HZ {
        let _ = world.apply(random_action(&mut rng));
        step(&mut world, n);
    }
    let mut bytes = fnv::FnvHasher::default();
    bytes.write(&save(&world));
    assert_eq!((world.checksum(), bytes.finish()), (0xffdd_11c5_cfa1_59f2, 0xdffe_21d1_f97d_dcd5));
}

#[test]
fn a_restored_world_goes_on_bit_for_bit_through_joins_leaves_and_kick_offs() {
    let mut goals = 0;
    for (seed, bots, secs) in [(1, 1, 12), (2, DEFAULT_BOTS, 12), (3, DEFAULT_BOTS, 12), (4, 30, 5), (5, MAX_BOTS, 2)] {
        let (mut kept, mut restored) = (World::new(seed, bots), World::new(seed, bots));
        let mut rng = Pcg32::seed_from_u64(seed);
        for n in 1..=secs * HZ {
            if rng.next_u32().is_multiple_of(4) {
                let action = random_action(&mut rng);
                assert_eq!(kept.apply(action.clone()), restored.apply(action));
            }
            if rng.next_u32().is_multiple_of(16) || n == 1 || n % (2 * HZ) == 1 {
                let bytes = save(&restored);
                assert!(bytes == save(&kept), "seed {seed} differs before step {n}");
                restored = postcard::from_bytes(&bytes).unwrap();
            }
            let goal = step(&mut kept, n);
            assert_eq!(step(&mut restored, n), goal);
            goals += u32::from(goal);
        }
        assert_eq!(restored.checksum(), kept.checksum());
    }
    assert!(goals > 0, "no kick-off was covered");
}

#[test]
fn bots_of_both_teams_score() {
    for bots in [1, 2, DEFAULT_BOTS] {
        let mut total = Score::default();
        for seed in 0..8 {
            let mut world = World::new(seed, bots);
            let goals = play(&mut world, 40);
            let Score { red, blue } = world.view().score;
            assert_eq!(red + blue, goals);
            total = Score { red: total.red + red, blue: total.blue + blue };
        }
        assert!(total.red > 0 && total.blue > 0 && total.red + total.blue >= 8, "{bots} bots: {total:?}");
    }
}

#[test]
fn the_most_bots_still_score() {
    let mut world = World::new(1, MAX_BOTS);
    assert!((1..=60 * HZ).any(|n| step(&mut world, n)));
}

#[test]
fn an_empty_pitch_stays_still_while_the_clock_runs() {
    let mut world = World::new(1, 0);
    play(&mut world, 10);
    assert_eq!(world.view(), View { clock_secs: 10, ..View::default() });
}

#[test]
fn a_goal_counts_once_stops_play_and_reaches_the_scoreboard_even_after_kick_off() {
    let (mut world, score) = after_a_shot();
    assert_eq!((0..5 * HZ).filter(|_| world.step_physics(DT)).count(), 1);
    assert_eq!((world.view().waiting_for_kick_off, world.view().score), (true, Score::default()));

    world.kick_off();
    world.keep_score();
    let view = world.view();
    assert_eq!((view.waiting_for_kick_off, view.score, view.ball), (false, score, Point::default()));
}

#[test]
fn long_steps_miss_no_goal_and_senseless_ones_do_nothing() {
    let (mut world, _) = after_a_shot();
    let before = save(&world);
    assert_eq!([0.0, -1.0, f32::NAN].map(|dt| world.step_physics(dt)), [false; 3]);
    assert!(save(&world) == before);
    assert_eq!([1.0, f32::MAX, f32::INFINITY, 1.0].map(|dt| world.step_physics(dt)), [false, false, true, false]);
}

#[test]
fn a_kick_from_afar_does_nothing() {
    let mut world = alone();
    world.apply(Action::Kick { player: ANN }).unwrap();
    play(&mut world, 1);
    walk_to(&mut world, Point::default(), 1.4);
    play(&mut world, 1);
    assert_eq!(world.view().ball, Point::default());
}

#[test]
fn a_ball_that_is_held_up_is_dropped_on_the_halfway_line() {
    let mut world = alone();
    walk_to(&mut world, Point::default(), 2.9);
    play(&mut world, 3);
    assert_eq!(world.view().ball, Point::default());
    play(&mut world, 1);
    let ball = world.view().ball;
    assert!(ball.x == 0.0 && ball.y != 0.0, "{ball:?}");
}

#[test]
fn a_full_house_lines_up_in_even_teams_without_touching() {
    let mut world = World::new(1, usize::MAX);
    for id in 0..MAX_HUMANS as u64 {
        join(&mut world, PlayerId(id), "guest").unwrap();
    }
    assert_eq!(join(&mut world, PlayerId(u64::MAX), "late"), Err(Refusal::Full));
    world.kick_off();

    let players = world.view().players;
    assert_eq!(players.len(), MAX_BOTS + MAX_HUMANS);
    assert_eq!(players.iter().filter(|player| player.team == Team::Red).count(), players.len() / 2);
    for (index, player) in players.iter().enumerate() {
        assert_eq!(player.position.x < 0.0, player.team == Team::Red);
        assert!(players[..index].iter().all(|other| distance(other.position, player.position) >= 2.0 * PLAYER_RADIUS));
    }
}

#[test]
fn a_crowd_cannot_push_anyone_through_a_wall() {
    let mut world = World::new(1, 0);
    for player in (0..MAX_HUMANS as u64).map(PlayerId) {
        join(&mut world, player, "guest").unwrap();
        world.apply(Action::Steer { player, x: 1.0, y: 1.0 }).unwrap();
    }
    play(&mut world, 5);
    let view = world.view();
    for Point { x, y } in view.players.iter().map(|player| player.position).chain([view.ball]) {
        let on_pitch = x < PITCH_LENGTH / 2.0 && y < PITCH_WIDTH / 2.0;
        let in_goal = x < PITCH_LENGTH / 2.0 + GOAL_DEPTH && y.abs() < GOAL_WIDTH / 2.0;
        assert!((on_pitch || in_goal) && x + y < (PITCH_LENGTH + PITCH_WIDTH) / 2.0 - CORNER_CUT, "({x}, {y})");
    }
}

#[test]
fn a_newcomer_joins_the_smaller_team_under_a_fresh_id() {
    let mut world = World::new(1, 1);
    join(&mut world, ANN, "Ann").unwrap();
    world.apply(Action::Leave { player: ANN }).unwrap();
    join(&mut world, ANN, "Ann").unwrap();

    let [bot, human] = world.view().players.try_into().unwrap();
    assert_ne!(bot.team, human.team);
    assert_eq!((bot.id, bot.human), (0, None));
    assert_eq!((human.id, human.human), (2, Some(Human { id: ANN, name: "Ann".into() })));
}

#[test]
fn coming_and_going_does_not_grow_the_world() {
    let mut world = alone();
    let mut size_after = |rounds| {
        for _ in 0..rounds {
            world.apply(Action::Leave { player: ANN }).unwrap();
            join(&mut world, ANN, "Ann").unwrap();
            world.step_physics(DT);
        }
        save(&world).len()
    };
    let (early, late) = (size_after(1_000), size_after(10_000));
    // Counters take more bytes as they rise, and the player may or may not stand near a wall.
    assert!(late < early + 500, "{early} bytes grew to {late}");
}

#[test]
fn a_leaver_is_out_of_the_way_and_a_newcomer_is_solid() {
    let mut world = alone();
    walk_to(&mut world, Point::default(), 0.5);
    world.apply(Action::Leave { player: ANN }).unwrap();
    world.kick_off();
    play(&mut world, 1);
    assert_eq!(world.view().ball, Point::default());

    join(&mut world, ANN, "Ann").unwrap();
    walk_to(&mut world, Point::default(), 0.5);
    assert_ne!(world.view().ball, Point::default());
}

#[test]
fn refused_actions_change_nothing() {
    let mut world = alone();
    let (before, player) = (save(&world), PlayerId(8));
    assert_eq!(join(&mut world, ANN, "again"), Err(Refusal::AlreadyJoined(ANN)));
    for action in [Action::Leave { player }, Action::Kick { player }, Action::Steer { player, x: 1.0, y: 0.0 }] {
        assert_eq!(world.apply(action).unwrap_err().to_string(), "player 8 is not in the match: join first");
    }
    assert!(save(&world) == before);
}

#[test]
fn names_are_short_printable_and_never_empty() {
    let long = "é".repeat(10_000);
    let cases =
        [(" A\u{1b}n\r\nn\u{202e} ", "Ann"), (" \0\t", "Player"), ("<b>", "<b>"), (&long, &"é".repeat(MAX_NAME_CHARS))];
    for (given, shown) in cases {
        let mut world = World::new(1, 0);
        join(&mut world, ANN, given).unwrap();
        assert_eq!(&*world.view().players[0].human.as_ref().unwrap().name, shown);
    }
}

#[test]
fn huge_steering_is_full_speed_and_non_finite_steering_stops() {
    let steered = |x, y| {
        let mut world = alone();
        steer(&mut world, x, y);
        world.checksum()
    };
    assert_ne!(steered(1.0, -1.0), steered(0.0, 0.0));
    assert_eq!(steered(f32::MAX, f32::MIN), steered(1.0, -1.0));
    assert_eq!(steered(f32::NAN, 1.0), steered(0.0, 0.0));
    assert_eq!(steered(1.0, f32::INFINITY), steered(0.0, 0.0));
}

mod names {
    fn clean(name: &str) -> String {
        arena::game::Name::try_from(name.to_owned()).unwrap().into()
    }

    const FAMILY: &str = "👨‍👩‍👧‍👦";

    #[test]
    fn a_name_is_cut_after_16_graphemes_however_long_they_are() {
        for grapheme in ["a", "e\u{301}", "😀", "🇳🇴", FAMILY, "👩🏽‍❤️‍💋‍👨🏿"] {
            assert_eq!(clean(&grapheme.repeat(20)), grapheme.repeat(16));
        }
        assert_eq!(clean(&format!("Z{}oe", "\u{301}".repeat(500))), "Zoe");
    }

    #[test]
    fn what_cannot_be_seen_is_no_name() {
        for name in
            ["", " \t", "\u{200b}", "\u{200d}\u{feff}\u{2060}", "\u{3164} \u{115f}", "\u{2800}", "\u{ad}\u{301}"]
        {
            assert_eq!(clean(name), "Player", "{name:?}");
        }
        assert_eq!(clean("\u{200b} A\u{202e}n\u{200b}n \u{a0} <b>\n"), "Ann <b>");
    }
}
