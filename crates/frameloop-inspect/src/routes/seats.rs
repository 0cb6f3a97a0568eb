//! The seats of a loop's step inputs. Reading them costs time for each, so they are no part of the status.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::Uri;
use frameloop::SeatStatus;
use serde::{Deserialize, Serialize};

use crate::loops::app::App;
use crate::refusal::Refusal;
use crate::request::{InPath, Target, page_limit, query};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: Option<String>,
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
    order: Option<Sort>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sort {
    /// By the share of steps missed, the worst first.
    Missed,
}

#[derive(Serialize)]
pub(crate) struct Page {
    total: usize,
    offset: usize,
    limit: usize,
    seats: Vec<SeatView>,
}

#[derive(Serialize)]
struct SeatView {
    port: String,
    /// As text, since JavaScript rounds a number over 2^53.
    player: String,
    held: bool,
    buffered: usize,
    early_ns: Option<i64>,
    fresh: u64,
    late: u64,
    repeated: u64,
    missing: u64,
    missed: u64,
    stale: u64,
    replaced: u64,
    refused: u64,
}

impl SeatView {
    fn new(seat: &SeatStatus) -> Self {
        Self {
            port: seat.port().into(),
            player: seat.player().to_string(),
            held: seat.is_held(),
            buffered: seat.buffered(),
            early_ns: seat.early_secs().map(|secs| (secs * 1e9).round() as i64),
            fresh: seat.fresh(),
            late: seat.late(),
            repeated: seat.repeated(),
            missing: seat.missing(),
            missed: seat.missed(),
            stale: seat.stale(),
            replaced: seat.replaced(),
            refused: seat.refused(),
        }
    }
}

pub(crate) async fn list(State(app): State<Arc<App>>, path: InPath, uri: Uri) -> Result<Json<Page>, Refusal> {
    let Wanted { name, offset, limit, order } = query(&uri)?;
    let limit = page_limit(limit)?;
    let Target(handle) = path.find(&app, name)?.try_into()?;
    let mut all = handle.seats();
    if let Some(Sort::Missed) = order {
        let share = |seat: &SeatStatus| seat.missed() as f64 / (seat.missed() as f64 + seat.fresh() as f64).max(1.0);
        all.sort_by(|a, b| share(b).total_cmp(&share(a)));
    }
    let seats = all.iter().skip(offset).take(limit).map(SeatView::new).collect();
    Ok(Json(Page { total: all.len(), offset, limit, seats }))
}
