//! A penalty shoot-out, with keepers who play through seats over links of differing quality.

use std::collections::BTreeMap;
use std::time::Duration;

use frameloop::{AnyHandle, BoxError, Control, Host, Input, Loop, Pacer, Rate, Seat, Stage, StepInput, Tick};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

/// How many steps the ball takes to the goal line.
const DISTANCE: u32 = 60;

/// How far a keeper can go from the middle of the goal. The first shot goes in beyond that.
const REACH: i32 = 20;

#[derive(Serialize, Deserialize)]
pub struct Pitch {
    conceded: u32,
    saved: u32,
    ball: Ball,
    /// Where each player stands on the goal line.
    keepers: BTreeMap<u64, i32>,
    last_shout: String,
}

#[derive(Serialize, Deserialize)]
struct Ball {
    to_go: u32,
    aim: i32,
}

impl Pitch {
    fn steer(&mut self, player: u64, control: Control<i8>, _: &mut Tick) {
        if control == Control::Left {
            self.keepers.remove(&player);
        } else {
            let place = self.keepers.entry(player).or_default();
            *place = (*place + i32::from(control.into_value().unwrap_or(0))).clamp(-REACH, REACH);
        }
    }

    fn roll(&mut self, _: &mut Tick) {
        self.ball.to_go -= 1;
        if self.ball.to_go == 0 {
            let is_saved = self.keepers.values().any(|place| place.abs_diff(self.ball.aim) <= 5);
            *(if is_saved { &mut self.saved } else { &mut self.conceded }) += 1;
            self.ball = Ball { to_go: DISTANCE, aim: (self.ball.aim + 47) % 61 - 30 };
        }
    }
}

pub fn spawn(name: &str, host: &Host) -> Result<AnyHandle, BoxError> {
    let (controls, shouts) = (StepInput::serializable("controls", 8), Input::serializable("shouts", 8));
    let controls = controls.with_linger(Duration::from_secs(3_600));
    let ball = Ball { to_go: DISTANCE, aim: 30 };
    let game =
        Loop::builder(Pitch { conceded: 0, saved: 0, ball, keepers: BTreeMap::new(), last_shout: String::new() })
            .name(name)
            .keep_past(Duration::from_secs(60))
            .schedule("physics", Rate::hz(60))
            .on_input(Stage::Early, &shouts, |pitch, shout, _| pitch.last_shout = shout)
            .on_step_input("physics", &controls, Pitch::steer)
            .system("physics", "roll", Pitch::roll);
    shouts.try_send("<b>Mine!</b>".to_owned())?;
    tokio::spawn(keep_goal(controls.join(7)?, send_well));
    tokio::spawn(keep_goal(controls.join(u64::MAX - 1)?, send_badly));
    // This one's connection is lost at once.
    drop(controls.join(9)?);
    Ok(game.spawn_on(host)?.handle().erase())
}

async fn keep_goal(seat: Seat<i8>, send: fn(&Seat<i8>, u64, i8)) {
    let (mut pacer, start) = (Pacer::new(), Instant::now());
    loop {
        pacer.observe(start.elapsed(), seat.timing());
        for _ in 0..20 {
            for step in pacer.due(start.elapsed()) {
                send(&seat, step, if step % 80 < 40 { 1 } else { -1 });
            }
            sleep(Duration::from_millis(5)).await;
        }
    }
}

fn send_well(seat: &Seat<i8>, step: u64, way: i8) {
    seat.send(step, way).ok();
}

/// Brings about every outcome once a second.
fn send_badly(seat: &Seat<i8>, step: u64, way: i8) {
    let steps = match step % 60 {
        0..20 => vec![],
        20 => vec![step - 8, step - 20, step + 1_000],
        _ => vec![step, step],
    };
    for step in steps {
        send_well(seat, step, way);
    }
}
