//! The JSON messages on a WebSocket.

use frameloop::{Cursor, Event, Mode, Seat, Status, Timing};
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use crate::cluster::Place;
use crate::game::{self, PlayerId, PlayerView, Point, Score, Team};
use crate::room::{Command, Goal, Kick, NoSeat, Rewind, Scene};

/// From a client that sends keys.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Key {
    Steer { x: f32, y: f32 },
    Kick,
}

/// From a guest.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    Join {
        secret: Identity,
        #[serde(default)]
        name: String,
        team: Option<Team>,
    },
    Leave,
    /// The same command for `count` steps in a row.
    Input {
        step: u64,
        count: u64,
        x: f32,
        y: f32,
        kick: Option<Kick>,
    },
}

/// To a client. Those from `Seat` on go to guests alone.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Update<'a> {
    Welcome { room: &'a str, player: Option<PlayerId>, pitch: Pitch },
    Pace(Pace),
    Goal { number: u64, cursor: String, time: f64, team: Team, score: Score },
    View { time: f64, score: Score, clock: u64, goal: bool, ball: [f32; 2], players: Vec<Row<'a>> },
    Moved(&'a Place),
    Seat { player: PlayerId, name: &'a str, run_speed: f32, acceleration: f32 },
    NoSeat { why: NoSeat },
    Timing { timing: Timing, steps: u64, missed: u64 },
    You { step: u64, step_secs: f32, at: [f32; 2], velocity: [f32; 2] },
    Rewind { frame: u64, time: f64, undone: f64 },
    Nodes { addresses: &'a [String] },
    Beat,
}

/// A player's id, team, x, y, and for a human their id and name. An array is a third of the size of an object.
type Row<'a> = (u64, Team, f32, f32, Option<(PlayerId, &'a str)>);

#[derive(Serialize)]
struct Pitch {
    length: f32,
    width: f32,
    goal_width: f32,
    goal_depth: f32,
    corner_cut: f32,
    player_radius: f32,
    ball_radius: f32,
}

/// How time passes. It is sent apart from views, because a paused loop publishes none.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Pace {
    paused: bool,
    speed: f64,
    rate: f64,
    /// The node may have lost its lease, so the match stands still until that is known.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    gated: bool,
}

impl Pace {
    pub fn of(status: &Status) -> Self {
        let gated = status.mode() == Mode::Gated;
        Self { paused: status.is_paused(), speed: status.speed(), rate: status.rate().as_hz(), gated }
    }

    pub fn message(self) -> String {
        encode(&Update::Pace(self))
    }
}

pub fn welcome(room: &str, player: Option<PlayerId>) -> String {
    let pitch = Pitch {
        length: game::PITCH_LENGTH,
        width: game::PITCH_WIDTH,
        goal_width: game::GOAL_WIDTH,
        goal_depth: game::GOAL_DEPTH,
        corner_cut: game::CORNER_CUT,
        player_radius: game::PLAYER_RADIUS,
        ball_radius: game::BALL_RADIUS,
    };
    encode(&Update::Welcome { room, player, pitch })
}

pub fn goal(event: &Event<Goal>, cursor: Cursor) -> String {
    let Goal { time, team, score } = *event.value();
    encode(&Update::Goal { number: event.number(), cursor: cursor.to_string(), time, team, score })
}

pub fn view(Scene { elapsed, view, message, .. }: &Scene) -> &str {
    message.get_or_init(|| {
        encode(&Update::View {
            time: elapsed.as_secs_f64(),
            score: view.score,
            clock: view.clock_secs,
            goal: view.waiting_for_kick_off,
            ball: to_centimetre(view.ball),
            players: view.players.iter().map(row).collect(),
        })
    })
}

pub fn seat(player: PlayerId, name: &str) -> String {
    encode(&Update::Seat { player, name, run_speed: game::RUN_SPEED, acceleration: game::ACCELERATION })
}

pub fn no_seat(why: NoSeat) -> String {
    encode(&Update::NoSeat { why })
}

pub fn timing(seat: &Seat<Command>) -> String {
    let (fresh, missed) = seat.status().map(|status| (status.fresh(), status.missed())).unwrap_or_default();
    encode(&Update::Timing { timing: seat.timing(), steps: fresh + missed, missed })
}

pub fn you(scene: &Scene, player: &PlayerView) -> String {
    let [at, velocity] = [player.position, player.velocity].map(|Point { x, y }| [x, y]);
    encode(&Update::You { step: scene.step.number, step_secs: scene.step.secs, at, velocity })
}

pub fn rewind(Rewind { frame, elapsed, undone, .. }: Rewind) -> String {
    encode(&Update::Rewind { frame, time: elapsed.as_secs_f64(), undone: undone.as_secs_f64() })
}

pub fn moved(place: &Place) -> String {
    encode(&Update::Moved(place))
}

pub fn nodes(addresses: &[String]) -> String {
    encode(&Update::Nodes { addresses })
}

pub fn beat() -> String {
    encode(&Update::Beat)
}

fn row(player: &PlayerView) -> Row<'_> {
    let [x, y] = to_centimetre(player.position);
    (player.id, player.team, x, y, player.human.as_ref().map(|human| (human.id, human.name.as_str())))
}

fn to_centimetre(Point { x, y }: Point) -> [f32; 2] {
    [x, y].map(|metres| (metres * 100.0).round() / 100.0)
}

fn encode(update: &Update) -> String {
    serde_json::to_string(update).expect("plain data always serialises")
}
