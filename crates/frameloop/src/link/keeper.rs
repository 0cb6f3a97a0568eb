use crate::base::wait::BoxFuture;
use crate::model::{EndReason, Ending, Error};

/// What a loop asks of its keeper, apart from storing its snapshots. The user's code is behind a fence.
pub(crate) trait AskKeeper: Send + Sync {
    #[cfg_attr(not(feature = "replay"), expect(dead_code))]
    fn reserve_branch(&self, branch: u64) -> BoxFuture<'_, Result<(), Error>>;

    fn confirm_end<'a>(&'a self, ending: &'a Ending, save_error: Option<&'a Error>) -> BoxFuture<'a, EndReason>;
}
