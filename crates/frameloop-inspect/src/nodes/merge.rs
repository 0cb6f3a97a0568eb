//! The list of a whole cluster: by rank, then by node, so that every node gives the same pages.

use std::ops::Range;
use std::time::Duration;

use frameloop::BoxError;
use futures_util::future::{join, join_all};
use tokio::time::{Instant, timeout_at};

use super::others::Others;
use crate::cluster::RemoteNode;
use crate::loops::app::App;
use crate::loops::share::{Share, Wanted};

/// A node that has died is asked until its lease runs out, and the page takes 4 s of silence for a lost connection.
const FIRST_ROUND: Duration = Duration::from_millis(2_500);
const SECOND_ROUND: Duration = Duration::from_secs(1);

/// More than anyone reads.
const MAX_MISSING: usize = 16;

/// All the nodes' shares as one, and what it lacks.
pub(crate) async fn gather(app: &App, others: &Others, wanted: &Wanted) -> (Share, Vec<String>) {
    let deadline = Instant::now() + FIRST_ROUND;
    let limit = wanted.limit.unwrap_or_default();
    let ask = async |node: Option<&RemoteNode>, range: Range<usize>, deadline| {
        let mut wanted = wanted.clone();
        wanted.offset = range.start;
        wanted.limit = Some(range.len());
        let Some(node) = node else { return Ok(Share::of(app, &wanted).await) };
        let share = in_time(deadline, async { Ok(others.share(node, wanted).await?) }).await;
        share.map_err(|error| format!("The loops on {} are not listed: {error}.", node.name))
    };

    let cluster = others.cluster();
    let (nodes, missing) = join(in_time(deadline, cluster.others()), in_time(deadline, cluster.missing())).await;
    let (nodes, mut missing) = match nodes {
        Ok(nodes) => (nodes, missing.unwrap_or_else(|error| vec![format!("Loops may be missing: {error}.")])),
        Err(error) => (Vec::new(), vec![format!("Only this node's loops are listed: {error}.")]),
    };
    let mut nodes: Vec<_> = nodes.iter().map(Some).chain([None]).collect();
    nodes.sort_by_key(|node| node.map_or(app.node.as_deref(), |node| Some(node.name.as_str())));

    // The first page needs no second round. A later one needs the totals, to know which part of each share it holds.
    let first = if wanted.offset == 0 { limit } else { 0 };
    let mut silent = Vec::new();
    let mut heard = |share: Result<Share, String>| share.map_err(|cause| silent.push(cause)).unwrap_or_default();
    let shares = join_all(nodes.iter().map(|node| ask(*node, 0..first, deadline))).await;
    let mut shares: Vec<_> = shares.into_iter().map(&mut heard).collect();
    if wanted.offset > 0 {
        let ranges = ranges(&shares, wanted.offset, limit);
        let deadline = Instant::now() + SECOND_ROUND;
        let again = nodes.iter().zip(ranges).map(async |(node, range)| {
            if range.is_empty() { Ok(Share::default()) } else { ask(*node, range, deadline).await }
        });
        for (share, page) in shares.iter_mut().zip(join_all(again).await) {
            share.loops = heard(page).loops;
        }
    }

    missing.splice(..0, silent);
    if missing.len() > MAX_MISSING {
        let more = missing.drain(MAX_MISSING - 1..).count();
        missing.push(format!("There are {more} more like these."));
    }
    (sum(shares, limit), missing)
}

async fn in_time<T>(deadline: Instant, ask: impl Future<Output = Result<T, BoxError>>) -> Result<T, BoxError> {
    timeout_at(deadline, ask).await.map_err(|_| "no answer came in time")?
}

/// For each share, which of its loops are on this page of the whole.
fn ranges(shares: &[Share], offset: usize, limit: usize) -> Vec<Range<usize>> {
    let runs = shares.iter().enumerate();
    let mut runs: Vec<_> = runs.flat_map(|(at, share)| share.totals.iter().map(move |run| (run, at))).collect();
    runs.sort_by_key(|((rank, _), at)| (**rank, *at));
    let mut ranges = vec![0..0; shares.len()];
    let mut to_skip = offset;
    let mut to_take = limit;
    for ((_, &count), at) in runs {
        let skipped = count.min(to_skip);
        let taken = (count - skipped).min(to_take);
        to_skip -= skipped;
        to_take -= taken;
        ranges[at] = ranges[at].start + skipped..ranges[at].end + skipped + taken;
    }
    ranges
}

fn sum(shares: Vec<Share>, limit: usize) -> Share {
    let mut whole = Share::default();
    for Share { counts, totals, loops } in shares {
        whole.counts.all += counts.all;
        whole.counts.paused += counts.paused;
        whole.counts.unhealthy += counts.unhealthy;
        for (rank, count) in totals {
            *whole.totals.entry(rank).or_default() += count;
        }
        whole.loops.extend(loops);
    }
    whole.loops.sort_by_key(|(rank, _)| *rank);
    whole.loops.truncate(limit);
    whole
}
