//! Who may ask, and the headers that confine what a browser does with the answer.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::page;
use super::token::Token;
use crate::error::Error;
use crate::refusal::Refusal;

const ANSWER_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(crate) struct Guard {
    token: Token,
    hostnames: Vec<String>,
}

pub(crate) async fn layer(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let mut response = match guard.check(&parts) {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in ANSWER_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Guard {
    pub fn new(token: Token, hostnames: Vec<String>) -> Result<Self, Error> {
        let is_bare = |name: &str| name.parse::<Authority>().is_ok_and(|parsed| parsed.host() == name);
        match hostnames.iter().find(|name| !is_bare(name)) {
            Some(name) => Err(Error::BadHostname { name: name.clone() }),
            None => Ok(Self { token, hostnames }),
        }
    }

    fn check(&self, request: &Parts) -> Result<(), Refusal> {
        let host = self.check_host(request)?;
        check_origin(request, host)?;
        // The page's files hold nothing of the game, and a link from anywhere may lead to them.
        if page::is_file(request.uri.path()) {
            return Ok(());
        }
        check_site(request)?;
        self.token.check(&request.headers)
    }

    fn check_host<'a>(&self, request: &'a Parts) -> Result<&'a str, Refusal> {
        // HTTP/2 has no Host header, and carries the same in the URI.
        let in_uri = request.uri.authority().map(Authority::as_str);
        let in_headers = request.headers.get_all(header::HOST).iter().map(|host| host.to_str().unwrap_or_default());
        let hosts: Vec<_> = in_uri.into_iter().chain(in_headers).collect();
        match (hosts.iter().find(|host| !self.knows(host)), hosts.first()) {
            (None, Some(host)) => Ok(host),
            (None, None) => Err(Refusal::forbidden("the request has no Host header")),
            (Some(host), _) => Err(Refusal::forbidden(format_args!(
                "the Host header {host:?} is foreign: use localhost, or name it in Inspector::allow_hostname"
            ))),
        }
    }

    fn knows(&self, host: &str) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.eq_ignore_ascii_case("localhost")
            || self.hostnames.iter().any(|known| known.eq_ignore_ascii_case(name))
    }
}

fn check_origin(request: &Parts, host: &str) -> Result<(), Refusal> {
    let is_own = |origin: &&HeaderValue| {
        let parts = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        matches!(parts, Some(("http" | "https", authority)) if authority.eq_ignore_ascii_case(host))
    };
    match request.headers.get_all(header::ORIGIN).iter().find(|origin| !is_own(origin)) {
        Some(origin) => Err(Refusal::forbidden(format_args!("requests from another origin are refused: {origin:?}"))),
        None => Ok(()),
    }
}

/// A browser leaves `Origin` out of some GET requests from other pages, but not this header.
fn check_site(request: &Parts) -> Result<(), Refusal> {
    match request.headers.get("sec-fetch-site") {
        Some(site) if site != "same-origin" && site != "none" => Err(Refusal::forbidden(format_args!(
            "requests from another origin are refused: Sec-Fetch-Site is {site:?}"
        ))),
        _ => Ok(()),
    }
}
