use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use frameloop::Error;

/// A request that is turned down, with its cause.
#[derive(Debug)]
pub(crate) struct Refusal(StatusCode, String);

impl Refusal {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self(status, cause.to_string())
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
            _ => Self::conflict(error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(serde_json::json!({ "error": self.1 }))).into_response();
        if self.0 == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
