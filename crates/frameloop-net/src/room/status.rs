use std::time::Duration;

use frameloop::{Handle, Report};

use super::{Room, Viewer};

/// Who is connected to a room, and what has gone wrong there. The inspector shows the same.
///
/// # Metrics
///
/// The `metrics` crate gets the sums over all connections, under names that start with `frameloop_net_`:
///
/// | name | kind | what |
/// | --- | --- | --- |
/// | `connections` | gauge | those that are in a room |
/// | `sent_bytes_total`, `received_bytes_total` | counters | without WebSocket's framing |
/// | `views_total`, `skipped_views_total` | counters | views sent, and those that a slow client was spared |
/// | `missed_steps_total` | counter | steps without a fresh control from a connected player |
/// | `round_trip_seconds` | histogram | of each connection, twice a second |
/// | `closes_total` | counter, by `why` | `gone`, `again`, `redirected`, `over`, `refused`, `replaced` or `failed` |
/// | `failures_total` | counter | views and events that could not be made or sent |
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RoomStatus {
    /// The players in the order of their numbers, and then the watchers.
    pub connections: Vec<ConnectionStatus>,
    /// The players who have no connection, and keep their place for now.
    pub absent: Vec<u64>,
    /// How often a view or an event could not be made or sent.
    pub failures: u64,
    /// The latest of those, with its viewer and its cause.
    pub problem: Option<String>,
}

/// One connection in a [`RoomStatus`]. Its counts start with it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ConnectionStatus {
    /// Whose it is.
    pub viewer: Viewer,
    /// The usual time from sending a view to hearing that it has come, once that is known.
    pub round_trip: Option<Duration>,
    /// Without WebSocket's framing.
    pub bytes_sent: u64,
    /// Without WebSocket's framing.
    pub bytes_received: u64,
    /// How many views it has been sent.
    pub views: u64,
    /// How many it has been spared, since it had no room for them.
    pub skipped_views: u64,
    /// How many steps had no fresh control from it.
    pub missed_steps: u64,
}

impl ConnectionStatus {
    pub(super) fn new(viewer: Viewer) -> Self {
        Self { viewer, round_trip: None, bytes_sent: 0, bytes_received: 0, views: 0, skipped_views: 0, missed_steps: 0 }
    }
}

impl RoomStatus {
    /// That of this loop, if it is a room. It never waits for the loop.
    pub fn of<S: ?Sized>(handle: &Handle<S>) -> Option<Self> {
        Some(handle.attachment::<Room>()?.status())
    }

    pub(super) fn report(self) -> Report {
        let row = |connection: ConnectionStatus| {
            let ConnectionStatus { viewer, round_trip, bytes_sent, bytes_received, views, .. } = connection;
            let counts = [bytes_sent, bytes_received, views, connection.skipped_views, connection.missed_steps];
            let round_trip = round_trip.map(|time| time.as_secs_f64() * 1e3);
            (viewer.to_string(), [round_trip].into_iter().chain(counts.map(|count| Some(count as f64))).collect())
        };
        let columns = ["Round trip, ms", "Bytes sent", "Bytes received", "Views", "Skipped views", "Missed steps"];
        let absent = self.absent.iter().map(|player| (format!("player {player}, away"), vec![None; columns.len()]));
        let mut report = Report::default();
        report.title = "Connections".into();
        report.columns = columns.map(String::from).into();
        report.rows = self.connections.into_iter().map(row).chain(absent).collect();
        report.problem = self.problem.map(|problem| format!("{problem} (failure {})", self.failures));
        report
    }
}

impl Room {
    pub(super) fn status(&self) -> RoomStatus {
        let inner = self.inner();
        let absent = inner.roster.players.iter().filter(|(_, player)| player.line.is_none() && !player.is_leaving);
        RoomStatus {
            connections: inner
                .roster
                .lines()
                .filter(|_| !inner.life.is_closed())
                .map(|line| line.slot().status.clone())
                .collect(),
            absent: absent.map(|(id, _)| *id).collect(),
            failures: inner.failures,
            problem: inner.problem.clone(),
        }
    }
}
