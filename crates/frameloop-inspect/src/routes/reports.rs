//! What a loop's attachments report, such as a room's connections. Reading them costs time for each row, so they are no part of
//! the status.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::Uri;
use frameloop::Report;
use serde::Serialize;

use crate::loops::app::App;
use crate::refusal::Refusal;
use crate::request::{InPath, PageQuery, Target, page_limit, query};

#[derive(Serialize)]
pub(crate) struct Page {
    offset: usize,
    limit: usize,
    reports: Vec<ReportView>,
}

#[derive(Serialize)]
struct ReportView {
    title: String,
    problem: Option<String>,
    columns: Vec<String>,
    total: usize,
    rows: Vec<RowView>,
}

#[derive(Serialize)]
struct RowView {
    label: String,
    figures: Vec<Option<f64>>,
}

pub(crate) async fn list(State(app): State<Arc<App>>, path: InPath, uri: Uri) -> Result<Json<Page>, Refusal> {
    let PageQuery { name, offset, limit } = query(&uri)?;
    let limit = page_limit(limit)?;
    let Target(handle) = path.find(&app, name)?.try_into()?;
    let view = |Report { title, columns, rows, problem, .. }| {
        let total = rows.len();
        let rows = rows.into_iter().skip(offset).take(limit).map(|(label, figures)| RowView { label, figures });
        ReportView { title, problem, columns, total, rows: rows.collect() }
    };
    Ok(Json(Page { offset, limit, reports: handle.reports().into_iter().map(view).collect() }))
}
