//! The POST routes.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use frameloop::{AnyHandle, Error, Mode, Rate, Status};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;

use crate::app::App;
use crate::refusal::Refusal;
use crate::request::{Fields, Target};
use crate::view::StatusView;

/// An interrupt has no reply, so its effect is looked for this often.
const INTERRUPT_POLL: Duration = Duration::from_millis(2);

type Shared = State<Arc<App>>;
type Answer = Result<Json<StatusView>, Refusal>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Advance {
    delta: Option<Value>,
    frames: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetRate {
    rate: Value,
    schedule: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetSpeed {
    speed: Value,
}

async fn run(app: &App, handle: &AnyHandle, command: impl Future<Output = Result<Status, Error>>) -> Answer {
    Ok(Json(app.view(handle, &app.waiting.ask(handle, command).await?)))
}

pub(crate) async fn pause(State(app): Shared, Target(handle): Target, _: Fields<Nothing>) -> Answer {
    run(&app, &handle, handle.pause()).await
}

pub(crate) async fn resume(State(app): Shared, Target(handle): Target, _: Fields<Nothing>) -> Answer {
    run(&app, &handle, handle.resume()).await
}

pub(crate) async fn advance(State(app): Shared, Target(handle): Target, Fields(body): Fields<Advance>) -> Answer {
    match (body.delta, body.frames) {
        (Some(delta), None) => run(&app, &handle, handle.advance(parse_delta(&delta)?)).await,
        (None, Some(frames)) => {
            let wrong = || Refusal::bad(format_args!("frames is {frames}, but must be a whole number, 0 or more"));
            run(&app, &handle, handle.advance_frames(frames.as_u64().ok_or_else(wrong)?)).await
        }
        _ => Err(Refusal::bad(r#"give exactly one of delta and frames, like {"delta": "100ms"} or {"frames": 3}"#)),
    }
}

fn parse_delta(delta: &Value) -> Result<Duration, Refusal> {
    let parsed = match delta.as_str().map(|text| text.trim().parse::<SignedDuration>()) {
        Some(Ok(signed)) => Duration::try_from(signed).map_err(|_| "it is negative".into()),
        Some(Err(error)) => Err(error.to_string()),
        None => Err("it must be text with a unit".into()),
    };
    parsed.map_err(|problem| {
        Refusal::bad(format_args!(
            r#"the delta {delta} is not a duration: {problem} (write it like "100ms" or "1.5s")"#
        ))
    })
}

pub(crate) async fn rate(State(app): Shared, Target(handle): Target, Fields(body): Fields<SetRate>) -> Answer {
    let text = match (body.rate.as_f64(), body.rate) {
        (Some(hz), _) => hz.to_string(),
        (_, Value::String(text)) => text,
        (_, other) => return Err(Refusal::bad(format_args!("rate is {other}, but must be a number or text"))),
    };
    let rate: Rate = text.parse().map_err(Refusal::bad)?;
    match body.schedule {
        Some(schedule) => run(&app, &handle, handle.set_schedule_rate(schedule, rate)).await,
        None => run(&app, &handle, handle.set_rate(rate)).await,
    }
}

pub(crate) async fn speed(State(app): Shared, Target(handle): Target, Fields(body): Fields<SetSpeed>) -> Answer {
    let wrong = || Refusal::bad(format_args!("speed is {}, but must be a number", body.speed));
    run(&app, &handle, handle.set_speed(body.speed.as_f64().ok_or_else(wrong)?)).await
}

/// It takes no place among the waiting, since it is what frees them.
pub(crate) async fn interrupt(State(app): Shared, Target(handle): Target, _: Fields<Nothing>) -> Answer {
    let before = handle.status();
    if before.mode() == Mode::Ended {
        return Err(Refusal::conflict("the loop has ended"));
    }
    handle.interrupt();
    let cut = async {
        loop {
            let status = handle.status();
            if status.advancing_to().is_none_or(|end| Some(end) != before.advancing_to()) {
                return status;
            }
            tokio::time::sleep(INTERRUPT_POLL).await;
        }
    };
    let status = tokio::time::timeout(app.waiting.patience(), cut).await.map_err(|_| app.waiting.gave_up(&handle))?;
    Ok(Json(app.view(&handle, &status)))
}
