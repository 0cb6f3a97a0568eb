//! The console's commands, from text.

use std::str::FromStr;
use std::time::Duration;

use frameloop::Rate;

use super::duration;

pub const HELP: &str = "\
pause           stop the match
resume          let it go on
rate 30         set the frames a second; the schedules keep their rates
speed 2         set the simulated seconds a real second
advance 250ms   while paused, run one frame of this length
frames 10       while paused, run this many frames
rewind 600      while paused, go back to this frame; going on from there drops the later ones
steer left      join, and run left, right, up, down or along X Y, until `steer stop`
kick            kick the ball, if it is within reach
leave           take your player off the pitch
status          show the frame, the time, the steps and the checksum
help            show this list
quit            end the match";

#[derive(Debug, PartialEq)]
pub enum Command {
    Pause,
    Resume,
    Rate(Rate),
    Speed(f64),
    Advance(Duration),
    Frames(u64),
    Rewind(u64),
    Steer(f32, f32),
    Kick,
    Leave,
    Status,
    Help,
    Quit,
}

impl FromStr for Command {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let line = line.trim().to_lowercase();
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
        let rest = rest.trim();
        let bare = |command| match rest {
            "" => Ok(command),
            _ => Err(format!("`{word}` takes no value, but got {rest:?}")),
        };
        let value = |example| match rest {
            "" => Err(format!("`{word}` needs a value, as in `{word} {example}`")),
            _ => Ok(rest),
        };
        let not = |what| format!("{rest:?} is not {what}");
        match word {
            "pause" => bare(Self::Pause),
            "resume" => bare(Self::Resume),
            "rate" => value("30")?.parse::<Rate>().map(Self::Rate).map_err(|error| error.to_string()),
            "speed" => match value("2")?.trim_end_matches(['x', '×']).trim_end().parse() {
                Ok(speed) if speed > 0.0 && speed < 0.000_001 => Err(not("a speed (the slowest above 0 is 0.000001)")),
                Ok(speed) => Ok(Self::Speed(speed)),
                Err(_) => Err(not("a speed (write it like 2 or 0.25)")),
            },
            "advance" => duration::parse(value("250ms")?).map(Self::Advance),
            "frames" => {
                value("10")?.parse().map(Self::Frames).map_err(|_| not("a count (write a whole number, like 10)"))
            }
            "rewind" => (value("600")?.parse().map(Self::Rewind))
                .map_err(|_| not("a frame's number (write a whole number, like 600)")),
            "steer" => direction(value("left")?)
                .ok_or_else(|| not("a direction (write left, right, up, down, stop, or two numbers like 1 -0.5)")),
            "kick" => bare(Self::Kick),
            "leave" => bare(Self::Leave),
            "status" => bare(Self::Status),
            "help" | "?" => bare(Self::Help),
            "quit" | "exit" => bare(Self::Quit),
            _ => Err(format!("no command named {word:?} (type `help` for the list)")),
        }
    }
}

fn direction(text: &str) -> Option<Command> {
    let number = |text: &str| text.trim().parse().ok().filter(|number: &f32| number.is_finite());
    let (x, y) = match text {
        "left" => (-1.0, 0.0),
        "right" => (1.0, 0.0),
        "up" => (0.0, -1.0),
        "down" => (0.0, 1.0),
        "stop" => (0.0, 0.0),
        _ => text.split_once(char::is_whitespace).and_then(|(x, y)| number(x).zip(number(y)))?,
    };
    Some(Command::Steer(x, y))
}
