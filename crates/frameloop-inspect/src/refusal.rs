use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use frameloop::{CutBy, Error};
use serde::Serialize;

use crate::view::ns;

/// A request that is turned down, with its cause.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{error}")]
pub(crate) struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<Cut>,
}

/// Tells an advance that was cut short, which is often what its sender wanted, from one that went wrong.
#[derive(Clone, Debug, Serialize)]
struct Cut {
    by: &'static str,
    elapsed_ns: u64,
}

impl Refusal {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, error: cause.to_string(), cut: None }
    }

    /// The request is wrong whatever the loop is doing.
    pub fn bad(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    /// The loop is in no condition to do it.
    pub fn conflict(cause: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, cause)
    }

    pub fn forbidden(cause: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, cause)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Time(_) => Self::bad(error),
            Error::Fault(fault) => Self::conflict(format_args!("a fault has ended or paused the loop: {fault}")),
            Error::AdvanceCut { by, elapsed, .. } => {
                let by = match by {
                    CutBy::Interrupt => "interrupt",
                    CutBy::Pause => "pause",
                    _ => "end",
                };
                Self { cut: Some(Cut { by, elapsed_ns: ns(elapsed) }), ..Self::conflict(error) }
            }
            _ => Self::conflict(error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
