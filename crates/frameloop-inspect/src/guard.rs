//! Who may ask, and the headers that confine what a browser does with the answer.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, Version, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::error::{Error, MIN_TOKEN_CHARS};
use crate::page;
use crate::refusal::Refusal;

/// A proxy on this machine makes every peer look like loopback. These give most of them away.
const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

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
    token: Option<String>,
    hostnames: Vec<String>,
}

pub(crate) async fn layer(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let peer = ConnectInfo::<SocketAddr>::from_request_parts(&mut parts, &()).await.ok().map(|info| info.0.ip());
    let mut response = match guard.check(&parts, peer) {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in ANSWER_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Guard {
    pub fn new(token: Option<String>, hostnames: Vec<String>) -> Result<Self, Error> {
        let is_good = |token: &str| token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|c| c.is_ascii_graphic());
        if !token.as_deref().is_none_or(is_good) {
            return Err(Error::BadToken {});
        }
        let is_bare = |name: &str| name.parse::<Authority>().is_ok_and(|parsed| parsed.host() == name);
        match hostnames.iter().find(|name| !is_bare(name)) {
            Some(name) => Err(Error::BadHostname { name: name.clone() }),
            None => Ok(Self { token, hostnames }),
        }
    }

    fn check(&self, request: &Parts, peer: Option<IpAddr>) -> Result<(), Refusal> {
        if self.token.is_none() {
            check_local(request, peer)?;
        }
        let host = self.check_host(request)?;
        check_origin(request, host)?;
        // The page's files hold nothing of the game, and a link from anywhere may lead to them.
        if page::is_file(request.uri.path()) {
            return Ok(());
        }
        check_site(request)?;
        self.token.as_deref().map_or(Ok(()), |token| check_token(request, token))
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
        let is_ours = |ip: IpAddr| self.token.is_some() || ip.to_canonical().is_loopback() || ip.is_unspecified();
        name.trim_matches(['[', ']']).parse().is_ok_and(is_ours)
            || name.eq_ignore_ascii_case("localhost")
            || self.hostnames.iter().any(|known| known.eq_ignore_ascii_case(name))
    }
}

fn check_local(request: &Parts, peer: Option<IpAddr>) -> Result<(), Refusal> {
    let Some(peer) = peer else {
        return Err(Refusal::forbidden(
            "the inspector cannot see the peer's address: serve with \
             into_make_service_with_connect_info::<SocketAddr>(), or give the inspector a token",
        ));
    };
    if !peer.to_canonical().is_loopback() {
        return Err(Refusal::forbidden("the inspector has no token, so it answers on loopback only"));
    }
    match sign_of_proxy(request) {
        Some(sign) => Err(Refusal::forbidden(format_args!(
            "the inspector has no token, so it refuses a request that came through a proxy ({sign}): give it a token"
        ))),
        None => Ok(()),
    }
}

/// Each sign is one that the proxy itself makes, so that its client cannot leave it out.
fn sign_of_proxy(request: &Parts) -> Option<String> {
    if let Some(name) = PROXY_HEADERS.into_iter().find(|name| request.headers.contains_key(*name)) {
        return Some(format!("it has the header {name}"));
    }
    let connection = request.headers.get(header::CONNECTION)?;
    // A script that speaks HTTP/1.0 has no need of this header, and nginx adds it unless told not to.
    if request.version == Version::HTTP_10 {
        return Some("it is HTTP/1.0 with a Connection header, as nginx sends by default".into());
    }
    // No route here is a WebSocket. A client that offers HTTP/2 lists more than this one word.
    let is_upgrade = connection.as_bytes().eq_ignore_ascii_case(b"upgrade");
    is_upgrade.then(|| "it has Connection: upgrade, as a proxy for WebSockets sends".into())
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

fn check_token(request: &Parts, token: &str) -> Result<(), Refusal> {
    let given = request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let cause = match given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, given)) if given.trim().as_bytes().ct_eq(token.as_bytes()).into() => return Ok(()),
        Some(_) => "the token is wrong",
        None => "a token is needed: send the header Authorization: Bearer TOKEN",
    };
    Err(Refusal::new(StatusCode::UNAUTHORIZED, cause))
}
