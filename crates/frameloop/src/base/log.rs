//! The only way to `tracing`. A subscriber can panic: the stock one does when its disk is full.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;

use tracing::level_filters::LevelFilter;

use super::fence::{catch, quietly};

/// How much of a panic's or an error's text is shown.
const MAX_MESSAGE_CHARS: usize = 2_000;

/// `log!(warn, ..)` is `tracing::warn!(..)` behind a fence.
macro_rules! log {
    ($level:ident, $($event:tt)+) => {
        $crate::base::fence::quietly(|| ::tracing::$level!($($event)+))
    };
}
pub(crate) use log;

/// `span!(..)` is `tracing::info_span!(..)` behind a fence, and `None` if nobody listens.
macro_rules! span {
    ($($span:tt)+) => {
        $crate::base::log::Span::new(|| ::tracing::info_span!(target: "frameloop::span", $($span)+))
    };
}
pub(crate) use span;

/// A span that is entered, left and closed behind a fence.
///
/// Whoever holds one must hold its parent for longer. Otherwise one drop closes both, and two panics there would abort.
pub(crate) struct Span(tracing::Span);

impl Span {
    #[inline]
    pub fn new(open: impl FnOnce() -> tracing::Span) -> Option<Self> {
        // With no subscriber, a span can still write to the `log` crate, as it is made and as it is dropped.
        if LevelFilter::current() < LevelFilter::INFO {
            return None;
        }
        catch(|| Some(open()).filter(|span| !span.is_disabled())).ok()?.map(Self)
    }

    pub fn id(&self) -> Option<tracing::Id> {
        self.0.id()
    }

    pub fn enter(&self) {
        self.tell(tracing::Dispatch::enter);
    }

    pub fn exit(&self) {
        self.tell(tracing::Dispatch::exit);
    }

    /// Runs `work` inside the span, if there is one.
    #[inline]
    pub fn within<T>(span: Option<&Self>, work: impl FnOnce() -> T) -> T {
        span.inspect(|span| span.enter());
        let output = work();
        span.inspect(|span| span.exit());
        output
    }

    /// Awaits `future` inside the span, if there is one.
    pub async fn scope<F: Future>(span: Option<&Self>, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|cx| Self::within(span, || future.as_mut().poll(cx))).await
    }

    fn tell(&self, what: fn(&tracing::Dispatch, &tracing::Id)) {
        quietly(|| self.0.with_subscriber(|(id, subscriber)| what(subscriber, id)).unwrap_or(()));
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        quietly(|| drop(std::mem::replace(&mut self.0, tracing::Span::none())));
    }
}

/// Text that may come from a player, made safe for a log line.
pub(crate) struct OneLine<'a>(pub &'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chars = self.0.chars();
        for c in chars.by_ref().take(MAX_MESSAGE_CHARS) {
            if c.is_control() { write!(f, "{}", c.escape_debug())? } else { write!(f, "{c}")? }
        }
        if chars.next().is_some() { f.write_str("…") } else { Ok(()) }
    }
}
