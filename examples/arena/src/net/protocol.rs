//! The JSON messages on a WebSocket.

use frameloop::{Event, Status};
use serde::{Deserialize, Serialize};

use crate::game::{self, PlayerId, PlayerView, Point, Score, Team};
use crate::room::{Goal, Scene};

/// From a client.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Key {
    Steer { x: f32, y: f32 },
    Kick,
}

/// To a client.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Update<'a> {
    Welcome { room: &'a str, player: Option<PlayerId>, pitch: Pitch },
    Pace(Pace),
    Goal { number: u64, time: f64, team: Team, score: Score },
    View { time: f64, score: Score, clock: u64, goal: bool, ball: [f32; 2], players: Vec<Row<'a>> },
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
}

impl Pace {
    pub fn of(status: &Status) -> Self {
        Self { paused: status.is_paused(), speed: status.speed(), rate: status.rate().as_hz() }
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

pub fn goal(event: &Event<Goal>) -> String {
    let Goal { time, team, score } = *event.value();
    encode(&Update::Goal { number: event.number(), time, team, score })
}

pub fn view(Scene { elapsed, view, message }: &Scene) -> &str {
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
