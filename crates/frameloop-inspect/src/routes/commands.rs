//! The POST routes, and the route that gives their answers later.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use frameloop::{AnyHandle, Mode, Rate};
use serde::Deserialize;
use serde_json::Value;

use super::compare;
use super::delta;
use crate::loops::app::App;
use crate::loops::order::Order;
use crate::loops::tickets::{self, Done, PrefersTicket, Slot};
use crate::nodes::others::Others;
use crate::refusal::Refusal;
use crate::request::{Fields, Target};

/// An interrupt has no reply, so its effect is looked for this often.
const INTERRUPT_POLL: Duration = Duration::from_millis(2);

/// A loop rounds its speed to millionths, so anything slower would freeze it.
const SLOWEST: f64 = 0.000_001;

type HttpResult = Result<Response, Refusal>;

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rewind {
    frame: Value,
    #[serde(default)]
    compare: bool,
}

/// The loop that a command is for, and how its sender wants the answer.
pub(crate) struct Addressee {
    app: Arc<App>,
    handle: AnyHandle,
    prefers_ticket: bool,
}

impl FromRequestParts<Arc<App>> for Addressee {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let Target(handle) = Target::from_request_parts(parts, app).await?;
        let Ok(PrefersTicket(prefers_ticket)) = PrefersTicket::from_request_parts(parts, app).await;
        Ok(Self { app: app.clone(), handle, prefers_ticket })
    }
}

impl Addressee {
    async fn give(self, order: Order) -> HttpResult {
        let app = self.app.clone();
        let handle = self.handle.clone();
        self.answer(async move {
            let status = app.waiting.command(&handle, &order).await?;
            Ok(Json(Done { status: app.view(&handle, &status), changes: None }))
        })
        .await
    }

    async fn answer(self, command: impl Future<Output = tickets::Answer> + Send + 'static) -> HttpResult {
        Ok(if self.prefers_ticket {
            self.app.tickets.answer_or_issue(command).await
        } else {
            command.await.into_response()
        })
    }
}

pub(crate) async fn pause(to: Addressee, _: Fields<Nothing>) -> HttpResult {
    to.give(Order::Pause).await
}

pub(crate) async fn resume(to: Addressee, _: Fields<Nothing>) -> HttpResult {
    to.give(Order::Resume).await
}

pub(crate) async fn advance(to: Addressee, Fields(body): Fields<Advance>) -> HttpResult {
    match (body.delta, body.frames) {
        (Some(delta), None) => to.give(Order::Advance(delta::parse(&delta)?)).await,
        (None, Some(frames)) => to.give(Order::AdvanceFrames(whole_number("frames", &frames)?)).await,
        _ => Err(Refusal::bad(r#"give exactly one of delta and frames, like {"delta": "100ms"} or {"frames": 3}"#)),
    }
}

fn whole_number(field: &str, value: &Value) -> Result<u64, Refusal> {
    value
        .as_u64()
        .ok_or_else(|| Refusal::bad(format_args!("{field} is {value}, but must be a whole number, 0 or more")))
}

pub(crate) async fn rate(to: Addressee, Fields(body): Fields<SetRate>) -> HttpResult {
    let text = match (body.rate.as_f64(), body.rate) {
        (Some(hz), _) => hz.to_string(),
        (_, Value::String(text)) => text,
        (_, other) => return Err(Refusal::bad(format_args!("rate is {other}, but must be a number or text"))),
    };
    let rate: Rate = text.parse().map_err(Refusal::bad)?;
    to.give(body.schedule.map_or(Order::Rate(rate), |schedule| Order::ScheduleRate(schedule, rate))).await
}

pub(crate) async fn speed(to: Addressee, Fields(body): Fields<SetSpeed>) -> HttpResult {
    let wrong = || Refusal::bad(format_args!("speed is {}, but must be a number", body.speed));
    let speed = body.speed.as_f64().ok_or_else(wrong)?;
    if speed > 0.0 && speed < SLOWEST {
        return Err(Refusal::bad(format_args!("the speed {speed} is too small: the slowest above 0 is {SLOWEST}")));
    }
    to.give(Order::Speed(speed)).await
}

pub(crate) async fn rewind(to: Addressee, Fields(body): Fields<Rewind>) -> HttpResult {
    let frame = whole_number("frame", &body.frame)?;
    if !body.compare {
        return to.give(Order::Rewind(frame)).await;
    }
    to.app.states.require(&to.handle)?;
    let command = compare::rewind(to.app.clone(), to.handle.clone(), frame);
    to.answer(command).await
}

/// It takes no place among the waiting, since it is what frees them.
pub(crate) async fn interrupt(to: Addressee, _: Fields<Nothing>) -> HttpResult {
    let Addressee { app, handle, prefers_ticket } = to;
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
    match tokio::time::timeout(if prefers_ticket { tickets::PROMPT } else { app.waiting.patience() }, cut).await {
        Ok(status) => Ok(Json(app.view(&handle, &status)).into_response()),
        Err(_) if prefers_ticket => Ok(tickets::accepted(None)),
        Err(_) => Err(app.waiting.gave_up(&handle)),
    }
}

#[derive(Deserialize)]
pub(crate) struct TicketInPath {
    ticket_number: u64,
}

pub(crate) async fn redeem(
    State(app): State<Arc<App>>,
    others: Option<Extension<Others>>,
    path: Result<Path<TicketInPath>, PathRejection>,
) -> HttpResult {
    let ticket = path.map_err(|_| Refusal::bad("a ticket is a whole number"))?.ticket_number;
    let answer = match (app.tickets.slot(ticket)?, others) {
        (Slot::Here(answer), _) => answer.borrow().clone().map(IntoResponse::into_response),
        (Slot::Elsewhere(node, theirs), Some(others)) => {
            let _place = others.enter()?;
            Some(others.redeem(&node, theirs).await?).filter(|answer| answer.status() != StatusCode::ACCEPTED)
        }
        (Slot::Elsewhere(..), None) => return Err(Refusal::bad("a ticket is passed on only once")),
    };
    Ok(answer.unwrap_or_else(|| tickets::accepted(Some(ticket))))
}
