//! A loop's side of its clients. It knows nothing of sockets: each connection has a [`Line`], which the loop fills.
//!
//! | runs | in | does |
//! | --- | --- | --- |
//! | `door` | a command, between frames | lets a viewer in, so that a snapshot has all of a join or none of it |
//! | `show` | the loop's publisher | makes the views that connections have room for |
//! | `roster`, `mail` | just before an input's handler | give the game its arrivals, and the messages that are due |
//! | `aftermath` | the loop's end | keeps the last views for clients that are away then |
//! | `steward` | a task | does what is left when no frame comes, and wakes connections for events |

mod aftermath;
mod attach;
mod close;
mod door;
mod feed;
mod line;
mod mail;
mod net;
mod ports;
mod records;
mod roster;
mod show;
mod status;
mod steward;
mod told;
mod values;

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use frameloop::{AnyHandle, WeakHandle};
use tokio::sync::Notify;
use tokio::time::Instant;

pub(crate) use self::aftermath::Endings;
use self::aftermath::{LastView, Life, Notice};
use self::attach::Fit;
pub(crate) use self::close::Close;
pub(crate) use self::door::{Guest, Joined, Visit};
pub(crate) use self::feed::Feed;
pub(crate) use self::line::{Closing, Line, Shown};
use self::net::Rules;
pub use self::net::{Net, Serve};
pub(crate) use self::ports::{AnySeat, AnyView, fenced};
pub(crate) use self::records::Who;
use self::roster::Roster;
use self::show::Moment;
pub use self::status::{ConnectionStatus, RoomStatus};
pub use self::values::{Arrival, Message, Viewer};
use crate::tools::{lock, one_line, random_id};
use crate::wire::Pace;

/// What [`Serve::serve`] attaches to a loop.
pub(crate) struct Room {
    rules: Rules,
    /// Set once the loop has passed its checks.
    fit: OnceLock<Fit>,
    handle: OnceLock<WeakHandle<dyn Any>>,
    /// Where its end is noted, for clients that are away then.
    notice: OnceLock<Notice>,
    /// Tells this stretch of the match from those in other processes, and from a new match of the same name.
    run: u64,
    made_at: Instant,
    /// The player, or with `None` the watcher, whom it was made for and has turned out.
    made_in_vain_for: OnceLock<Option<u64>>,
    /// The branch whose controls are taken without a further look, or `u64::MAX` while the loop stands in its past.
    open_branch: AtomicU64,
    inner: Mutex<Inner>,
    steward: Notify,
    closed: Notify,
}

/// It is locked before a line, and never while the view's function runs.
#[derive(Default)]
struct Inner {
    roster: Roster,
    moment: Moment,
    pace: Pace,
    /// The branch and the outputs of a snapshot that has been loaded, until the first publish.
    restored: Option<(u64, Vec<String>)>,
    /// When the steward next looks by itself. It is `None` if that is never.
    next_look: Option<Instant>,
    has_steward: bool,
    /// The steward keeps the loop from idling.
    is_staying: bool,
    /// The earliest time at which the steward asks for another frame.
    next_request: Option<Instant>,
    /// Set if it is to end when it stays empty.
    ends_when_empty: bool,
    empty_since: Option<Instant>,
    life: Life,
    /// Once the match has finished.
    last_views: HashMap<Viewer, LastView>,
    failures: u64,
    problem: Option<String>,
}

impl Room {
    fn new(rules: Rules) -> Self {
        Self {
            rules,
            fit: OnceLock::new(),
            handle: OnceLock::new(),
            notice: OnceLock::new(),
            run: random_id(),
            made_at: Instant::now(),
            made_in_vain_for: OnceLock::new(),
            open_branch: AtomicU64::new(0),
            inner: Mutex::default(),
            steward: Notify::new(),
            closed: Notify::new(),
        }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        lock(&self.inner)
    }

    fn fit(&self) -> &Fit {
        self.fit.get_or_init(Fit::default)
    }

    fn handle(&self) -> Option<AnyHandle> {
        self.handle.get()?.upgrade()
    }

    pub fn run(&self) -> u64 {
        self.run
    }

    pub fn is_on_demand(&self) -> bool {
        self.fit().is_on_demand
    }

    pub fn view_period(&self) -> std::time::Duration {
        self.rules.view_period
    }

    pub fn max_view_bytes(&self) -> usize {
        self.rules.max_view_bytes
    }

    /// Whether a control for this branch is for frames that still count.
    pub fn takes_controls(&self, branch: u64, seat: &dyn AnySeat) -> bool {
        // A branch starts with a command, which the publisher hears of only with the next frame.
        let open = self.open_branch.load(Ordering::Relaxed);
        open == branch || branch == seat.timing().branch() && self.inner().moment.stamp.branch < branch
    }

    /// Notes that the game has failed a viewer. The problem may tell of hidden things, so it is for operators alone.
    pub fn note_failure(&self, viewer: Viewer, problem: &str) {
        let problem = format!("{viewer}: {}", one_line(problem));
        let mut inner = self.inner();
        inner.failures += 1;
        // Clients can bring it about as often as they like.
        if inner.failures.is_power_of_two() {
            tracing::error!("loop" = self.name(), run = self.run, failures = inner.failures, "{problem}");
        }
        metrics::counter!("frameloop_net_failures_total").increment(1);
        inner.problem = Some(problem);
    }
}
