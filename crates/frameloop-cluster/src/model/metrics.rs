//! The series that a node reports through the `metrics` crate.

use metrics::{Unit, describe_counter, describe_gauge, describe_histogram};

pub(crate) const MATCHES: &str = "frameloop_cluster_matches";
pub(crate) const READY: &str = "frameloop_cluster_ready";
pub(crate) const WAITING_CHECKPOINTS: &str = "frameloop_cluster_waiting_checkpoints";
pub(crate) const CHECKPOINTS: &str = "frameloop_cluster_checkpoints_total";
pub(crate) const CHECKPOINT_BYTES: &str = "frameloop_cluster_checkpoint_bytes_total";
pub(crate) const MOVES: &str = "frameloop_cluster_moves_total";
pub(crate) const TAKEOVERS: &str = "frameloop_cluster_takeovers_total";
pub(crate) const LOST: &str = "frameloop_cluster_lost_matches_total";
pub(crate) const SET_ASIDE: &str = "frameloop_cluster_set_aside_total";
pub(crate) const SLEEPS: &str = "frameloop_cluster_sleeps_total";
pub(crate) const WAKES: &str = "frameloop_cluster_wakes_total";
pub(crate) const DELIVERIES: &str = "frameloop_cluster_deliveries_total";
pub(crate) const FAILED_DELIVERIES: &str = "frameloop_cluster_failed_deliveries_total";
pub(crate) const PENDING_RESULTS: &str = "frameloop_cluster_pending_results";
pub(crate) const DATABASE_ERRORS: &str = "frameloop_cluster_database_errors_total";
pub(crate) const RENEWAL: &str = "frameloop_cluster_renewal_seconds";
pub(crate) const MOVE: &str = "frameloop_cluster_move_seconds";

/// Series start at zero, so that the first increase shows in a rate. Calling it again serves a recorder that came late.
pub(crate) fn describe() {
    describe_gauge!(MATCHES, Unit::Count, "Matches on this node");
    describe_gauge!(READY, Unit::Count, "1 while this node has its lease and is not draining");
    describe_gauge!(WAITING_CHECKPOINTS, Unit::Count, "Matches whose latest checkpoint is not yet in the database");
    describe_gauge!(
        PENDING_RESULTS,
        Unit::Count,
        "Undelivered results in the cluster, of the kinds that this node delivers"
    );
    for (name, unit, help) in [
        (CHECKPOINTS, Unit::Count, "Periodic checkpoints written"),
        (CHECKPOINT_BYTES, Unit::Bytes, "Bytes in the periodic checkpoints written"),
        (MOVES, Unit::Count, "Matches that this node has moved to another"),
        (TAKEOVERS, Unit::Count, "Matches without a node that this node has started"),
        (LOST, Unit::Count, "Matches that this node ended unsaved, because they were no longer its own"),
        (SET_ASIDE, Unit::Count, "Matches that this node has set aside"),
        (SLEEPS, Unit::Count, "Matches that this node has put to sleep"),
        (WAKES, Unit::Count, "Sleeping matches that this node has woken, here or on another"),
        (DELIVERIES, Unit::Count, "Results that this node has delivered"),
        (FAILED_DELIVERIES, Unit::Count, "Tries to deliver a result that failed on this node"),
        (DATABASE_ERRORS, Unit::Count, "Statements that failed or were not answered"),
    ] {
        describe_counter!(name, unit, help);
        metrics::counter!(name).increment(0);
    }
    for (name, help) in [
        (RENEWAL, "Time from sending a renewal of the lease to its acknowledgement"),
        (MOVE, "Time from asking a match to stop until its new node has confirmed it"),
    ] {
        describe_histogram!(name, Unit::Seconds, help);
        drop(metrics::histogram!(name));
    }
}
