//! The list of a whole cluster: by rank, then by name, so that every node gives the same pages.

use std::ops::Range;
use std::time::Duration;

use frameloop::BoxError;
use futures_util::future::{join, join_all};
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::others::Others;
use crate::cluster::RemoteNode;
use crate::loops::app::App;
use crate::loops::natural;
use crate::loops::share::{Detail, Named, Rank, Share, Wanted};

/// A node that has died is asked until its lease runs out, and the page takes 4 s of silence for a lost connection.
const FIRST_ROUND: Duration = Duration::from_millis(2_500);
const SECOND_ROUND: Duration = Duration::from_secs(1);

/// More than anyone reads.
const MAX_MISSING: usize = 16;

/// All the nodes' shares as one, and what it lacks.
pub(crate) async fn gather(app: &App, others: &Others, wanted: &Wanted) -> (Share, Vec<String>) {
    let deadline = Instant::now() + FIRST_ROUND;
    let limit = wanted.limit.unwrap_or_default();
    let ask = async |node: Option<&RemoteNode>, range: Range<usize>, detail, deadline| {
        let mut wanted = wanted.clone();
        wanted.offset = range.start;
        wanted.limit = Some(range.len());
        let Some(node) = node else { return Ok(Share::of(app, &wanted, detail).await) };
        let share = in_time(deadline, async { Ok(others.share(node, wanted, detail).await?) }).await;
        share.map_err(|error| format!("The loops on {} are not listed: {error}.", node.name))
    };

    let cluster = others.cluster();
    let (nodes, missing) = join(in_time(deadline, cluster.others()), in_time(deadline, cluster.missing())).await;
    let (nodes, mut missing) = match nodes {
        Ok(nodes) => (nodes, missing.unwrap_or_else(|error| vec![format!("Loops may be missing: {error}.")])),
        Err(error) => (Vec::new(), vec![format!("Only this node's loops are listed: {error}.")]),
    };
    let mut nodes: Vec<_> = nodes.iter().map(Some).chain([None]).collect();
    let name_of = |node: Option<&RemoteNode>| node.map_or(app.node.clone(), |node| Some(node.name.clone()));
    nodes.sort_by_key(|node| name_of(*node));
    if let Some(only) = &wanted.node {
        nodes.retain(|node| name_of(*node) == wanted.node);
        if nodes.is_empty() {
            missing.insert(0, format!("No node is named {only}."));
        }
    }

    // The first page needs no second round. A later one needs the names up to its end, to know which part of each share it holds.
    let first = 0..wanted.offset.saturating_add(limit);
    let detail = if wanted.offset == 0 { Detail::Status } else { Detail::Name };
    let mut silent = Vec::new();
    let mut heard = |share: Result<Share, String>| share.map_err(|cause| silent.push(cause)).unwrap_or_default();
    let shares = join_all(nodes.iter().map(|node| ask(*node, first.clone(), detail, deadline))).await;
    let mut shares: Vec<_> = shares.into_iter().map(&mut heard).collect();
    if wanted.offset > 0 {
        let ranges = ranges(&shares, wanted.offset, limit);
        let deadline = Instant::now() + SECOND_ROUND;
        let again = nodes.iter().zip(ranges).map(async |(node, range)| {
            if range.is_empty() { Ok(Share::default()) } else { ask(*node, range, Detail::Status, deadline).await }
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
    (sum(&shares, limit), missing)
}

async fn in_time<T>(deadline: Instant, ask: impl Future<Output = Result<T, BoxError>>) -> Result<T, BoxError> {
    timeout_at(deadline, ask).await.map_err(|_| "no answer came in time")?
}

/// The loops of all shares in the list's order, each with the position of its share.
fn in_order(shares: &[Share]) -> impl Iterator<Item = (usize, &(Rank, Box<RawValue>))> {
    let mut loops = Vec::new();
    for (at, share) in shares.iter().enumerate() {
        for entry in &share.loops {
            let Named { name } = serde_json::from_str(entry.1.get()).unwrap_or_default();
            loops.push((name, at, entry));
        }
    }
    loops.sort_by(|(a, _, (a_rank, _)), (b, _, (b_rank, _))| a_rank.cmp(b_rank).then_with(|| natural::compare(a, b)));
    loops.into_iter().map(|(_, at, entry)| (at, entry))
}

/// For each share, which of its loops are on this page of the whole.
fn ranges(shares: &[Share], offset: usize, limit: usize) -> Vec<Range<usize>> {
    let mut ranges = vec![0..0; shares.len()];
    for (position, (at, _)) in in_order(shares).take(offset.saturating_add(limit)).enumerate() {
        ranges[at].start += usize::from(position < offset);
        ranges[at].end += 1;
    }
    ranges
}

fn sum(shares: &[Share], limit: usize) -> Share {
    let loops = in_order(shares).take(limit).map(|(_, entry)| entry.clone()).collect();
    let mut whole = Share { loops, ..Share::default() };
    for Share { counts, totals, .. } in shares {
        whole.counts.all += counts.all;
        whole.counts.paused += counts.paused;
        whole.counts.unhealthy += counts.unhealthy;
        for (rank, count) in totals {
            *whole.totals.entry(*rank).or_default() += count;
        }
    }
    whole
}
