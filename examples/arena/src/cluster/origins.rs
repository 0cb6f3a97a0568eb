//! The origins of the cluster's own pages.
//!
//! A page outlives the node that served it, and follows its room to nodes that started later. So a node remembers the
//! addresses of those that have left, and hands them down to those that join.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::Uri;
use tokio::sync::Notify;
use tokio::time::Instant;

/// How long after its node has left a page is still let in.
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
/// Beyond this many, the one that left first is forgotten.
const MAX_KEPT: usize = 1_024;

/// Each origin, with how much longer it is to be kept.
pub type Heritage = Vec<(String, Duration)>;

pub struct Origins {
    hostnames: Vec<String>,
    kept_until: Mutex<HashMap<String, Instant>>,
    news: Notify,
}

impl Origins {
    pub fn new(own_address: &str, hostnames: Vec<String>) -> Self {
        let origins = Self { hostnames, kept_until: Mutex::default(), news: Notify::new() };
        origins.see([own_address]);
        origins
    }

    /// Takes the addresses of nodes that are there now.
    pub fn see<'a>(&self, addresses: impl IntoIterator<Item = &'a str>) {
        self.keep(addresses.into_iter().map(|address| (address, KEPT_FOR)));
    }

    pub fn inherit(&self, heritage: &Heritage) {
        self.keep(heritage.iter().map(|(origin, span)| (origin.as_str(), *span)));
        self.news.notify_one();
    }

    /// Waits until another node has been in touch.
    pub async fn news(&self) {
        self.news.notified().await;
    }

    pub fn heritage(&self) -> Heritage {
        let now = Instant::now();
        self.lock().iter().map(|(origin, until)| (origin.clone(), until.saturating_duration_since(now))).collect()
    }

    pub fn knows(&self, origin: &str) -> bool {
        let Some((host, origin)) = normal(origin) else { return false };
        self.hostnames.iter().any(|name| name.eq_ignore_ascii_case(&host))
            || self.lock().get(&origin).is_some_and(|until| *until > Instant::now())
    }

    fn keep<'a>(&self, addresses: impl Iterator<Item = (&'a str, Duration)>) {
        let (now, mut kept) = (Instant::now(), self.lock());
        for ((_, origin), span) in addresses.filter_map(|(address, span)| Some((normal(address)?, span))) {
            let until = kept.entry(origin).or_insert(now);
            *until = (now + span.min(KEPT_FOR)).max(*until);
        }
        if kept.len() > MAX_KEPT {
            let mut all: Vec<_> = kept.drain().collect();
            all.sort_unstable_by_key(|(_, until)| *until);
            kept.extend(all.into_iter().rev().take(MAX_KEPT));
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        self.kept_until.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A URL's host, and its origin in one spelling. People open a node on 127.0.0.1 as localhost too.
fn normal(url: &str) -> Option<(String, String)> {
    let url: Uri = url.to_ascii_lowercase().parse().ok()?;
    let (scheme, host) = (url.scheme_str()?, url.host()?);
    let port = url
        .port_u16()
        .or([("http", 80), ("https", 443)].iter().find(|known| known.0 == scheme).map(|known| known.1))?;
    let is_own_machine = ["127.0.0.1", "[::1]", "0.0.0.0", "[::]"].contains(&host);
    Some((host.into(), format!("{scheme}://{}:{port}", if is_own_machine { "localhost" } else { host })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_a_node_in_each_spelling_of_its_origin_and_nothing_like_it() {
        let origins = Origins::new("https://One.example:443/node-1", vec!["play.example".into()]);
        origins.see(["http://127.0.0.1:7878", ""]);
        for known in ["https://one.example", "http://localhost:7878", "http://[::1]:7878", "https://play.example:8443"]
        {
            assert!(origins.knows(known), "{known}");
        }
        let alike = ["http://one.example", "https://one.example:444", "https://one.example.net", "http://localhost"];
        for unknown in alike.into_iter().chain(["https://a.play.example", "null", ""]) {
            assert!(!origins.knows(unknown), "{unknown}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_node_that_has_left_is_forgotten_after_a_day_however_often_it_is_handed_down() {
        let (first, second) = (Origins::new("http://first", Vec::new()), Origins::new("http://second", Vec::new()));
        tokio::time::advance(KEPT_FOR - Duration::from_secs(1)).await;
        second.inherit(&first.heritage());
        assert!(second.knows("http://first"));
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(!second.knows("http://first"));
    }

    #[tokio::test(start_paused = true)]
    async fn beyond_the_bound_the_one_that_left_first_is_forgotten() {
        let origins = Origins::new("http://first", Vec::new());
        for port in 1..=MAX_KEPT {
            tokio::time::advance(Duration::from_secs(1)).await;
            origins.see([format!("http://later:{port}").as_str()]);
        }
        assert_eq!((origins.knows("http://first"), origins.knows("http://later:1")), (false, true));
    }
}
