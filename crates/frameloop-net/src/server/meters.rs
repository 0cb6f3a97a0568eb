//! The metrics of connections. They are sums over all, since a series for each would have no bound.

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

use super::socket::End;
use crate::ConnectionStatus;
use crate::wire::Why;

pub(super) fn describe() {
    describe_gauge!("frameloop_net_connections", "Connections that are in a room");
    describe_histogram!("frameloop_net_round_trip_seconds", "Time from sending a view to hearing that it has come");
    for (name, help) in [
        ("frameloop_net_sent_bytes_total", "Bytes sent to clients, without WebSocket's framing"),
        ("frameloop_net_received_bytes_total", "Bytes received from clients, without WebSocket's framing"),
        ("frameloop_net_views_total", "Views sent"),
        ("frameloop_net_skipped_views_total", "Views that slow clients were spared"),
        ("frameloop_net_missed_steps_total", "Steps without a fresh control from a connected player"),
        ("frameloop_net_closes_total", "Connections that have ended, by why"),
        ("frameloop_net_failures_total", "Views and events that could not be made or sent"),
    ] {
        describe_counter!(name, help);
    }
    count_connections(0.0);
}

pub(super) fn count_connections(change: f64) {
    gauge!("frameloop_net_connections").increment(change);
}

/// Reports what has happened between two statuses of one connection.
pub(super) fn report(before: &ConnectionStatus, now: &ConnectionStatus) {
    counter!("frameloop_net_sent_bytes_total").increment(now.bytes_sent - before.bytes_sent);
    counter!("frameloop_net_received_bytes_total").increment(now.bytes_received - before.bytes_received);
    counter!("frameloop_net_views_total").increment(now.views - before.views);
    counter!("frameloop_net_skipped_views_total").increment(now.skipped_views - before.skipped_views);
    counter!("frameloop_net_missed_steps_total").increment(now.missed_steps.saturating_sub(before.missed_steps));
    if let Some(round_trip) = now.round_trip.filter(|_| now.views > before.views) {
        histogram!("frameloop_net_round_trip_seconds").record(round_trip);
    }
}

pub(super) fn count_end(end: &End) {
    let why = match end {
        End::Gone => "gone",
        End::Close(close) => match close.why {
            Why::Again => "again",
            Why::Over => "over",
            Why::Refused => "refused",
            Why::Replaced => "replaced",
            Why::Failed => "failed",
        },
        #[cfg(feature = "cluster")]
        End::Redirect { .. } => "redirected",
    };
    counter!("frameloop_net_closes_total", "why" => why).increment(1);
}
