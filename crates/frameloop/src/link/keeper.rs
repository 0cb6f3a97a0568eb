use super::Link;
use crate::base::wait::BoxFuture;
use crate::model::{EndReason, Ending, Error};

/// What a loop asks of its keeper, apart from storing its snapshots. The user's code is behind a fence.
pub(crate) trait AskKeeper: Send + Sync {
    #[cfg_attr(not(feature = "replay"), expect(dead_code))]
    fn reserve_branch(&self, branch: u64) -> BoxFuture<'_, Result<(), Error>>;

    fn confirm_end<'a>(&'a self, ending: &'a Ending, save_error: Option<&'a Error>) -> BoxFuture<'a, EndReason>;
}

impl Link {
    /// Lets the loop's keeper, if it has one, say what has become of the match.
    pub async fn confirm_end(&self, ending: &mut Ending, save_error: Option<&Error>) {
        if let Some(keeper) = &self.about.keeper {
            ending.reason = keeper.confirm_end(ending, save_error).await;
            self.life.revise(ending);
        }
    }
}
