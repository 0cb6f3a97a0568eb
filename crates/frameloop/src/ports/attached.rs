//! An attachment as its loop sees it: a port that has no values, and comes after all others.

use std::sync::Arc;

use super::{Encoder, Loading, Port, PortBase, PortData, Saveable};
use crate::base::fence;
use crate::base::log::log;
use crate::model::{AnyValue, EndReason, PortKind, ReplayError};

/// Files list an attachment as an output whose name starts with this.
pub(crate) const ATTACHMENT_PREFIX: &str = "attachment:";

/// The part of an attachment that concerns a port.
pub(crate) trait Attach: std::any::Any + Send + Sync {
    fn save(&self) -> Vec<u8>;
    fn load(&self, saved: &[u8]);
    fn closed(&self, reason: EndReason);
}

pub(crate) struct Attached {
    base: PortBase,
    pub inner: Arc<dyn Attach>,
}

impl Attached {
    pub fn new(name: &str, inner: Arc<dyn Attach>) -> Self {
        Self { base: PortBase::new::<()>(PortKind::Output, &format!("{ATTACHMENT_PREFIX}{name}"), 1, None), inner }
    }

    fn fenced(&self, call: impl FnOnce()) {
        if let Err(panic) = fence::catch(call) {
            log!(error, "the {} {panic}", self.base.name);
        }
    }
}

impl Port for Attached {
    fn base(&self) -> &PortBase {
        &self.base
    }

    fn depth(&self) -> usize {
        0
    }

    fn seal(&self, reason: EndReason) {
        self.fenced(|| self.inner.closed(reason));
    }

    fn close(&self) {}

    fn attached(&self) -> Option<&Attached> {
        Some(self)
    }
}

impl Saveable for Attached {
    /// The counts are the number of bytes, and then the bytes in eights.
    fn save(&self, saved: &mut PortData, _: &mut Encoder<'_>) -> Result<(), ReplayError> {
        let bytes = fence::catch(|| self.inner.save()).map_err(|panic| format!("its save {panic}"));
        let mut bytes = bytes.map_err(ReplayError::unsaveable(format!("the {}", self.base.name)))?;
        saved.counts = vec![bytes.len() as u64];
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        saved.counts.extend(bytes.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word)));
        Ok(())
    }

    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError> {
        let Some((length, words)) = data.counts.split_first() else { return Ok(Box::new(|| {})) };
        let mut bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        bytes.truncate(usize::try_from(*length).unwrap_or(usize::MAX));
        Ok(Box::new(move || self.fenced(|| self.inner.load(&bytes))))
    }
}
